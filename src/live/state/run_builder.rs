//! Makes a run of records that come in key order.

use std::rc::Rc;

use super::block_store::BlockStore;
use super::run::{FENCE, MARK, OFFSET_MASK, RunBlock, SortedRun, check_keys, mark_of};
use crate::memory::free_if_long;
use crate::shuffle::{HEADER, Header, HeldKey, PADDING, Padded, Record, shared_prefix};
use crate::{Result, copy};

/// A block has one mark for each this many bytes, so a seek scans half as many on average.
const BYTES_FOR_A_MARK: usize = 256;

/// A larger run has larger blocks, so that its index stays small.
const USUAL_BLOCKS: u64 = 16 << 10;

/// Which of a group's records a run keeps.
pub(crate) enum KeepPolicy {
    All,
    /// The first ones, up to this count.
    First(usize),
    /// One value for each key.
    Folded(Rc<dyn Fold>),
}

/// A combiner whose values outlive their epoch.
pub(crate) trait Fold {
    /// Merges `value` into `held`, the value so far of the same key.
    fn fold(&self, held: &mut Vec<u8>, value: &[u8]);

    /// Stamps `held`, a key's folded value of one `epoch`, so that aggregates such as `first` rank it
    /// after the values of earlier epochs.
    fn date(&self, held: &mut [u8], epoch: u64);
}

pub(crate) struct RunBuilder {
    run: SortedRun,
    block_size: usize,
    /// A folded value stops growing past this. The reducer refuses it then.
    state_limit: usize,
    /// The current block is the first `len` bytes. Its last record starts at `last`.
    records: Vec<u8>,
    len: usize,
    last: usize,
    /// For each [`BYTES_FOR_A_MARK`] of the block, the offset of the last record that starts in them,
    /// or 0.
    marked: Vec<u32>,
    marks: Vec<u8>,
    keep_policy: KeepPolicy,
    /// The records' epoch, unless they come from other runs and so have been stamped already.
    epoch: Option<u64>,
    /// The current group or key, and how many records it has had.
    key: HeldKey,
    count: usize,
    /// Their folded value, and in `shape` the length of their group key and their tag.
    value: Vec<u8>,
    shape: (usize, usize),
    folded: Vec<u8>,
}

impl RunBuilder {
    /// A builder for about `bytes` of records. They are those of `epoch`, or else those of other runs.
    pub fn new(
        block_store: &Rc<BlockStore>,
        bytes: u64,
        keep_policy: KeepPolicy,
        epoch: Option<u64>,
    ) -> Self {
        let most = block_store.workspace.budget.range.min(OFFSET_MASK as usize / 2);
        let block_size = ((bytes / USUAL_BLOCKS) as usize).clamp(most / 32, most).max(256);
        let block_size = block_size.next_power_of_two();
        let (blocks, fences) = Default::default();
        Self {
            run: SortedRun {
                block_store: Rc::clone(block_store),
                blocks,
                fences,
                bytes: 0,
                long_key: 0,
                wasted: 0.into(),
            },
            state_limit: block_store.workspace.budget.state_limit(true),
            block_size,
            records: vec![0; block_size],
            len: 0,
            last: 0,
            marked: vec![0; block_size / BYTES_FOR_A_MARK],
            marks: Vec::new(),
            keep_policy,
            epoch,
            key: HeldKey::new(),
            count: 0,
            value: Vec::new(),
            shape: (0, 0),
            folded: Vec::new(),
        }
    }

    #[inline(always)]
    pub fn push(&mut self, record: Record<'_>) -> Result<()> {
        match &self.keep_policy {
            KeepPolicy::All => self.append(record.encoded()),
            &KeepPolicy::First(most) => {
                if !self.is_current(record.padded_group()) {
                    self.key.set(record.padded_group());
                    self.count = 0;
                }
                self.count += 1;
                if self.count <= most { self.append(record.encoded()) } else { Ok(()) }
            }
            KeepPolicy::Folded(fold) if self.is_current(record.padded_key()) => {
                if self.value.len() <= self.state_limit {
                    fold.fold(&mut self.value, record.value());
                }
                Ok(())
            }
            KeepPolicy::Folded(_) => {
                self.flush_folded()?;
                self.key.set(record.padded_key());
                record.value().clone_into(&mut self.value);
                (self.count, self.shape) = (1, (record.group_key().len(), record.tag()));
                Ok(())
            }
        }
    }

    /// Whether it holds a long record. A merge must not pause then, or that memory would stay in use
    /// until a later epoch.
    pub fn holds_long_record(&self) -> bool {
        self.len.max(self.value.len() + self.key.get().len()) > self.block_size
    }

    /// Frees the buffers that long records have enlarged.
    pub fn shrink(&mut self) {
        self.key.shrink();
        self.value.shrink_to_fit();
        self.folded = Vec::new();
    }

    /// The run, unless it is empty.
    pub fn finish(mut self) -> Result<Option<SortedRun>> {
        self.flush_folded()?;
        self.end_block()?;
        self.run.blocks.shrink_to_fit();
        self.run.fences.extend_from_slice(&[0; PADDING]);
        self.run.fences.shrink_to_fit();
        Ok((self.run.bytes > 0).then_some(self.run))
    }

    #[inline(always)]
    fn is_current(&self, key: Padded<'_>) -> bool {
        self.count > 0 && key.equals(self.key.get())
    }

    /// Appends the current folded record, if there is one.
    fn flush_folded(&mut self) -> Result<()> {
        let (KeepPolicy::Folded(fold), 1..) = (&self.keep_policy, self.count) else {
            return Ok(());
        };
        self.epoch.inspect(|&epoch| fold.date(&mut self.value, epoch));
        let (key, (mark, tag)) = (self.key.get(), self.shape);
        let (key_len, mut folded) = (key.len(), std::mem::take(&mut self.folded));
        folded.clear();
        folded.extend_from_slice(&[0; HEADER]);
        key.append_to(&mut folded);
        copy::append(&mut folded, &self.value);
        let len = folded.len() - HEADER;
        Header { len, key_len, mark, shared: false, tag }.write(&mut folded, 0);
        folded.extend_from_slice(&[0; PADDING]);
        self.append(Padded::new(&folded, folded.len() - PADDING))?;
        free_if_long(&mut folded);
        self.folded = folded;
        Ok(())
    }

    /// Adds an encoded record to the current block. It is always noted in `marked`, which saves a
    /// branch.
    #[inline(always)]
    fn append(&mut self, record: Padded<'_>) -> Result<()> {
        let marks = (self.len / BYTES_FOR_A_MARK + 2) * MARK;
        if marks + self.len + record.len() + PADDING > self.block_size {
            self.end_block()?;
            self.run.long_key = self.run.long_key.max(record.record().key().len());
            check_keys([self.run.long_key].into_iter(), self.run.block_store.workspace.budget.row)?;
            self.records.resize(self.block_size.max(record.len() + PADDING), 0);
            self.records.shrink_to_fit();
        }
        let at = self.len;
        (self.last, self.len) = (at, at + record.len());
        self.marked[at / BYTES_FOR_A_MARK] = at as u32;
        record.copy_to(&mut self.records, at);
        Ok(())
    }

    #[cold]
    fn end_block(&mut self) -> Result<()> {
        let Self { run, marks, .. } = self;
        let len = std::mem::take(&mut self.len);
        if len == 0 {
            return Ok(());
        }
        let records = &self.records[..len + PADDING];
        let key = |at: usize| Record::at(records, at).padded_group();
        let depth = shared_prefix(key(0).bytes(), key(self.last).bytes());
        marks.clear();
        let later = self.marked.iter_mut().map(std::mem::take).filter(|&at| at > 0);
        for at in [0].into_iter().chain(later) {
            let mark = mark_of(key(at as usize), depth) | u64::from(at);
            marks.extend_from_slice(&mark.to_ne_bytes());
        }
        let fence = key(self.last).first(FENCE).bytes();
        run.blocks.push(RunBlock {
            slot: run.block_store.put([marks, records])?,
            start: marks.len() as u32,
            end: (marks.len() + len) as u32,
            depth: depth as u32,
            fence_len: fence.len() as u32,
            fence_start: run.fences.len(),
        });
        run.fences.extend_from_slice(fence);
        run.bytes += len as u64;
        Ok(())
    }
}
