//! Makes a run of records that come in key order.

use std::rc::Rc;

use super::super::record::{HEADER, Header, PADDING, Padded, Record, shared_prefix};
use super::run::{Block, FENCE, MARK, OFFSET_MASK, Run, mark_of};
use super::shelf::Shelf;
use crate::Result;

/// A seek reads through about half of this many bytes.
const BYTES_FOR_A_MARK: usize = 256;

/// A larger run has larger blocks, so that its index stays small.
const USUAL_BLOCKS: u64 = 16 << 10;

/// How much of a group a reducer needs.
pub(crate) enum Digest {
    All,
    /// Its first records.
    First(usize),
    /// One value for each key.
    Folded(Rc<dyn Fold>),
}

/// A combiner whose values outlive their epoch.
pub(crate) trait Fold {
    /// Merges `value` into `held`, which has the same key.
    fn fold(&self, held: &mut Vec<u8>, value: &[u8]);

    /// Makes `held`, which is all of a key's values of one epoch, rank after those of earlier ones.
    fn date(&self, held: &mut [u8], epoch: u64);
}

pub(crate) struct RunBuilder {
    run: Run,
    block_size: usize,
    /// The block in hand: its records, where the last starts, and where the marked ones do.
    records: Vec<u8>,
    last: usize,
    marked: Vec<usize>,
    marks: Vec<u8>,
    digest: Digest,
    /// Set where the records are one epoch's, and not yet dated.
    epoch: Option<u64>,
    /// The group or key in hand with padding, and how many records it has had.
    key: Vec<u8>,
    count: usize,
    /// What a fold has made of them, and their group's length and tag.
    value: Vec<u8>,
    shape: (usize, usize),
}

impl RunBuilder {
    /// For about `bytes` of records, which are those of `epoch` or else of other runs.
    pub fn new(shelf: &Rc<Shelf>, bytes: u64, digest: Digest, epoch: Option<u64>) -> Self {
        let most = shelf.workspace.budget.range.min(OFFSET_MASK as usize / 2);
        let block_size = ((bytes / USUAL_BLOCKS) as usize).clamp(most / 32, most).max(256);
        Self {
            run: Run { shelf: Rc::clone(shelf), blocks: Vec::new(), fences: Vec::new(), bytes: 0 },
            block_size: block_size.next_power_of_two(),
            records: Vec::new(),
            last: 0,
            marked: Vec::new(),
            marks: Vec::new(),
            digest,
            epoch,
            key: vec![0; PADDING],
            count: 0,
            value: Vec::new(),
            shape: (0, 0),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, record: Record<'_>) -> Result<()> {
        match &self.digest {
            Digest::All => self.append(record),
            &Digest::First(most) => {
                if !self.is_in_hand(record.padded_group()) {
                    self.take_in_hand(record.group_key());
                }
                self.count += 1;
                if self.count <= most { self.append(record) } else { Ok(()) }
            }
            Digest::Folded(fold) if self.is_in_hand(record.padded_key()) => {
                fold.fold(&mut self.value, record.value());
                Ok(())
            }
            Digest::Folded(_) => {
                self.settle()?;
                self.take_in_hand(record.key());
                record.value().clone_into(&mut self.value);
                (self.count, self.shape) = (1, (record.group_key().len(), record.tag()));
                Ok(())
            }
        }
    }

    /// The run, unless it is empty.
    pub fn finish(mut self) -> Result<Option<Run>> {
        self.settle()?;
        self.end_block()?;
        self.run.blocks.shrink_to_fit();
        self.run.fences.extend_from_slice(&[0; PADDING]);
        self.run.fences.shrink_to_fit();
        Ok((self.run.bytes > 0).then_some(self.run))
    }

    #[inline(always)]
    fn is_in_hand(&self, key: Padded<'_>) -> bool {
        self.count > 0 && key.equals(Padded::new(&self.key, self.key.len() - PADDING))
    }

    #[inline(always)]
    fn take_in_hand(&mut self, key: &[u8]) {
        self.key.clear();
        self.key.extend_from_slice(key);
        self.key.extend_from_slice(&[0; PADDING]);
        self.count = 0;
    }

    /// Appends the folded record in hand, if there is one.
    fn settle(&mut self) -> Result<()> {
        let (Digest::Folded(fold), 1..) = (&self.digest, self.count) else { return Ok(()) };
        self.epoch.inspect(|&epoch| fold.date(&mut self.value, epoch));
        let (key_len, (mark, tag)) = (self.key.len() - PADDING, self.shape);
        let len = key_len + self.value.len();
        self.open(HEADER + len)?;
        self.records.extend_from_slice(&[0; HEADER]);
        self.records.extend_from_slice(&self.key[..key_len]);
        self.records.extend_from_slice(&self.value);
        Header { len, key_len, mark, shared: false, tag }.write(&mut self.records, self.last);
        Ok(())
    }

    #[inline(always)]
    fn append(&mut self, record: Record<'_>) -> Result<()> {
        self.open(record.size())?;
        record.append_to(&mut self.records);
        Ok(())
    }

    /// Makes room for a record of `size` bytes.
    #[inline(always)]
    fn open(&mut self, size: usize) -> Result<()> {
        if self.records.len() + size + (self.marked.len() + 1) * MARK + PADDING > self.block_size {
            self.end_block()?;
        }
        self.last = self.records.len();
        if self.marked.last().is_none_or(|marked| self.last - marked >= BYTES_FOR_A_MARK) {
            self.marked.push(self.last);
        }
        Ok(())
    }

    #[cold]
    fn end_block(&mut self) -> Result<()> {
        let Self { run, records, marks, .. } = self;
        let len = records.len();
        if len == 0 {
            return Ok(());
        }
        records.extend_from_slice(&[0; PADDING]);
        let key = |at: usize| Record::at(records, at).padded_group();
        let depth = shared_prefix(key(0).bytes(), key(self.last).bytes());
        marks.clear();
        for at in self.marked.drain(..) {
            marks.extend_from_slice(&(mark_of(key(at), depth) | at as u64).to_ne_bytes());
        }
        let fence = key(self.last).first(FENCE).bytes();
        run.blocks.push(Block {
            slot: run.shelf.put([marks, records])?,
            start: marks.len() as u32,
            end: (marks.len() + len) as u32,
            depth: depth as u32,
            fence_len: fence.len() as u32,
            fence_start: run.fences.len(),
        });
        run.fences.extend_from_slice(fence);
        run.bytes += len as u64;
        records.clear();
        records.shrink_to(2 * self.block_size);
        Ok(())
    }
}

impl Record<'_> {
    /// Appends the record with its header.
    #[inline(always)]
    pub(super) fn append_to(self, out: &mut Vec<u8>) {
        let start = out.len();
        out.extend_from_slice(&[0; HEADER]);
        self.padded_body().append_to(out);
        self.header.write(out, start);
    }
}
