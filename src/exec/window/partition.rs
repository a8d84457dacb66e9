//! The rows of one partition, read through several cursors that move forward.
//!
//! Rows are taken from the sort when a cursor asks for them, and dropped when all cursors have passed them.
//! They lie end to end, and an offset counts bytes from the partition's start:
//!
//! ```text
//! dropped │ in the file │ in memory │ not yet taken          row: value's length, is a first peer │ value
//! ```

use std::rc::Rc;

use super::spill::{SpillFile, SpillSpace};
use crate::exec::mapper::next_segment;
use crate::shuffle::{HeldKey, Workspace};
use crate::{Group, KeyLayout, Result};

/// A `u32`, whose lowest bit says that the row is the first of its peers.
const HEADER: usize = size_of::<u32>();

/// Rows are taken from the sort about this many bytes at a time, so that they are still in cache when read.
const TAKEN_AT_ONCE: usize = 16 << 10;

/// The most that a cursor reads from the file at a time, but for a longer row.
const READ_AT_ONCE: usize = 128 << 10;

/// The cursor that is at the current row.
pub(super) const CURRENT: usize = 0;

/// Reads one of the rows' arguments through one of the cursors.
#[derive(Clone, Copy)]
pub(super) struct RowReader {
    pub cursor: usize,
    pub argument: usize,
}

#[derive(Clone)]
pub(super) struct PartitionSpec {
    pub arguments: usize,
    pub cursors: usize,
    /// The layout of the keys, if their last fields only order peers, and the first of those.
    pub tie_breakers: Option<(KeyLayout, usize)>,
    /// Whether a cursor may move back. No row is then dropped.
    pub rewinds: bool,
    /// No function reads more rows of a partition than these.
    pub most_rows: usize,
}

#[derive(Clone, Default)]
struct RowCursor {
    index: u64,
    offset: u64,
    /// What it has read from the file, and the offset of that.
    block: Vec<u8>,
    block_start: u64,
}

/// What one worker keeps from partition to partition.
pub(super) struct PartitionBuffer {
    spec: PartitionSpec,
    space: SpillSpace,
    cursors: Vec<RowCursor>,
    memory: Vec<u8>,
    memory_limit: usize,
    memory_start: u64,
    file: SpillFile,
    file_start: u64,
    /// The indexes and offsets of some rows, where a cursor that moves back can start again.
    checkpoints: Vec<(u64, u64)>,
    /// The order keys of the last row that has been taken.
    last_order: HeldKey,
}

impl PartitionBuffer {
    /// For a reducer that writes some `columns`, each of which may have two stacks.
    pub fn new(spec: PartitionSpec, workspace: &Rc<Workspace>, columns: usize) -> Self {
        let memory_limit = workspace.budget.sort_buffer / 2;
        let share = memory_limit / (spec.cursors + 2 * columns);
        Self {
            space: SpillSpace { workspace: Rc::clone(workspace), share },
            cursors: vec![RowCursor::default(); spec.cursors],
            spec,
            memory: Vec::new(),
            memory_limit,
            memory_start: 0,
            file: SpillFile::default(),
            file_start: 0,
            checkpoints: Vec::new(),
            last_order: HeldKey::new(),
        }
    }

    /// Starts on the partition that is `group`, before its first row.
    #[inline(always)]
    pub fn open<'p, 'c, 'a>(
        &'p mut self,
        group: &'p mut Group<'c, 'a>,
    ) -> PartitionRows<'p, 'c, 'a> {
        for cursor in &mut self.cursors {
            (cursor.index, cursor.offset, cursor.block_start) = (0, 0, 0);
            cursor.block.clear();
        }
        self.memory.clear();
        self.file.clear();
        self.checkpoints.clear();
        (self.memory_start, self.file_start) = (0, 0);
        let (taken, is_whole, written, first_peer, peer_groups) = Default::default();
        PartitionRows { buffer: self, group, taken, is_whole, written, first_peer, peer_groups }
    }

    /// Before the row at `index` is taken, drops those that all cursors have passed, or spills if too many
    /// are left.
    fn make_room(&mut self, index: u64) -> Result<()> {
        let oldest = self.cursors.iter().map(|cursor| cursor.offset).min().unwrap_or(0);
        if self.spec.rewinds {
            // The gaps grow with the partition, so there are a few thousand at most.
            if self.checkpoints.last().is_none_or(|last| index - last.0 > index / 256) {
                self.checkpoints.push((index, self.memory_start + self.memory.len() as u64));
            }
        } else if let Some(passed) = oldest.checked_sub(self.memory_start) {
            // With no less dropped than moved, each byte pays for one move.
            if 2 * passed as usize >= self.memory.len() {
                self.memory.drain(..passed as usize);
                self.memory_start = oldest;
            }
            self.file_start = self.memory_start;
        }
        if self.memory.len() > self.memory_limit {
            let at = self.memory_start - self.file_start;
            self.file.write_at(&self.memory, at, &self.space.workspace)?;
            self.memory_start += self.memory.len() as u64;
            self.memory.clear();
        }
        Ok(())
    }

    /// Moves a cursor to the row at `index`, which has been taken. Returns whether that is the first of its
    /// peers, and its value.
    #[inline(always)]
    fn seek(&mut self, cursor: usize, index: u64) -> Result<(bool, &[u8])> {
        if index < self.cursors[cursor].index {
            self.rewind(cursor, index);
        }
        while self.cursors[cursor].index < index {
            let size = HEADER + self.row(cursor)?.1.len();
            let cursor = &mut self.cursors[cursor];
            (cursor.index, cursor.offset) = (cursor.index + 1, cursor.offset + size as u64);
        }
        self.row(cursor)
    }

    /// Moves a cursor back to the row at `index` or an earlier one.
    #[cold]
    fn rewind(&mut self, cursor: usize, index: u64) {
        assert!(self.spec.rewinds, "the row may have been dropped");
        let checkpoint = self.checkpoints.iter().rfind(|checkpoint| checkpoint.0 <= index);
        let (index, offset) = checkpoint.copied().unwrap_or_default();
        self.cursors[cursor] = RowCursor { index, offset, block: Vec::new(), block_start: offset };
    }

    #[inline(always)]
    fn row(&mut self, cursor: usize) -> Result<(bool, &[u8])> {
        let bytes = match self.cursors[cursor].offset.checked_sub(self.memory_start) {
            Some(at) => &self.memory[at as usize..],
            None => self.spilled_row(cursor)?,
        };
        let (is_first_peer, size) = header(bytes).expect("the row has been taken");
        Ok((is_first_peer, &bytes[HEADER..size]))
    }

    /// Bytes that start with the row at a cursor that is in the file.
    #[inline(never)]
    fn spilled_row(&mut self, cursor: usize) -> Result<&[u8]> {
        let RowCursor { offset, block, block_start, .. } = &mut self.cursors[cursor];
        loop {
            let at = ((*offset - *block_start) as usize).min(block.len());
            let size = header(&block[at..]).map_or(HEADER, |header| header.1);
            if at + size <= block.len() {
                return Ok(&block[at..]);
            }
            let len = size.max(self.space.share.min(READ_AT_ONCE)) as u64;
            let end = self.memory_start.min(*offset + len);
            let range = *offset - self.file_start..end - self.file_start;
            self.file.read(range, block, &self.space.workspace)?;
            *block_start = *offset;
        }
    }
}

/// Whether the row that `bytes` starts with is the first of its peers, and its size.
#[inline(always)]
fn header(bytes: &[u8]) -> Option<(bool, usize)> {
    let word = u32::from_le_bytes(*bytes.first_chunk()?);
    Some((word & 1 == 1, HEADER + (word >> 1) as usize))
}

/// One partition, and the row of it that is being written. Indexes count its rows from 0.
pub(super) struct PartitionRows<'p, 'c, 'a> {
    buffer: &'p mut PartitionBuffer,
    group: &'p mut Group<'c, 'a>,
    /// How many rows have been taken from the sort, and whether those are all.
    taken: u64,
    is_whole: bool,
    written: u64,
    first_peer: u64,
    peer_groups: u64,
}

impl PartitionRows<'_, '_, '_> {
    /// Makes the next row the current one, if there is one.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<bool> {
        if !self.has(self.written)? {
            return Ok(false);
        }
        if self.is_first_peer(CURRENT, self.written)? {
            (self.first_peer, self.peer_groups) = (self.written, self.peer_groups + 1);
        }
        self.written += 1;
        Ok(true)
    }

    /// The number of rows up to and with the current one.
    #[inline(always)]
    pub fn written(&self) -> u64 {
        self.written
    }

    /// The index of the current row.
    #[inline(always)]
    pub fn index(&self) -> u64 {
        self.written - 1
    }

    /// The index of the current row's first peer.
    #[inline(always)]
    pub fn first_peer(&self) -> u64 {
        self.first_peer
    }

    /// The number of different order keys up to and with the current row's.
    #[inline(always)]
    pub fn peer_groups(&self) -> u64 {
        self.peer_groups
    }

    /// Whether there is a row at `index`.
    #[inline(always)]
    pub fn has(&mut self, index: u64) -> Result<bool> {
        Ok(self.count_up_to(index + 1)? > index)
    }

    /// The number of rows, or `most` if there are more.
    #[inline(always)]
    pub fn count_up_to(&mut self, most: u64) -> Result<u64> {
        while self.taken < most && !self.is_whole {
            self.take_rows()?;
        }
        Ok(self.taken.min(most))
    }

    /// Moves a cursor to `index`, where a row is known to be, and returns whether that is the first of its peers.
    #[inline(always)]
    pub fn is_first_peer(&mut self, cursor: usize, index: u64) -> Result<bool> {
        Ok(self.buffer.seek(cursor, index)?.0)
    }

    /// Moves a reader to `index`, where a row is known to be, and returns its argument there.
    #[inline(always)]
    pub fn argument(&mut self, reader: RowReader, index: u64) -> Result<&[u8]> {
        let is_last = reader.argument + 1 == self.buffer.spec.arguments;
        let mut value = self.buffer.seek(reader.cursor, index)?.1;
        (0..reader.argument).for_each(|_| _ = next_segment(&mut value, false));
        Ok(next_segment(&mut value, is_last))
    }

    #[inline(always)]
    pub fn space(&self) -> &SpillSpace {
        &self.buffer.space
    }

    /// The most bytes that the state of an aggregate may take.
    #[inline(always)]
    pub fn state_limit(&self) -> usize {
        self.group.state_limit()
    }

    #[inline(never)]
    fn take_rows(&mut self) -> Result<()> {
        if self.taken > 0 {
            self.buffer.make_room(self.taken)?;
        }
        let PartitionBuffer { spec, memory, memory_limit, last_order, .. } = &mut *self.buffer;
        let full = memory.len() + TAKEN_AT_ONCE.min(*memory_limit / 2);
        while memory.len() <= full {
            let is_wanted = self.taken < spec.most_rows as u64;
            let Some(record) = self.group.next_record()?.filter(|_| is_wanted) else {
                self.is_whole = true;
                break;
            };
            let mut order = record.padded_key().after(record.padded_group().len());
            if let Some((layout, first)) = &spec.tie_breakers {
                order = order.first(order.len() - layout.starting_at(record.key(), *first).len());
            }
            let is_first_peer = self.taken == 0 || !order.equals(last_order.get());
            last_order.set(order);
            let word = (record.value().len() as u32) << 1 | u32::from(is_first_peer);
            memory.extend_from_slice(&word.to_le_bytes());
            record.padded_value().append_to(memory);
            self.taken += 1;
        }
        Ok(())
    }
}
