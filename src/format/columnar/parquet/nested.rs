//! Assembles the rows of a nested column from the levels of its leaves, and prints them as JSON.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::leaf::{LeafReader, Slots};
use super::schema::{Leaf, Node, Shape};
use crate::format::columnar::errors::require;
use crate::format::columnar::json::Child;
use crate::format::columnar::source::allow;
use crate::format::columnar::{ColumnReader, Result, count_of, values};
use crate::format::json::write_string;
use crate::format::typed::{ArrayValues, ColumnArray, TextArray};

/// How many slots of a leaf are decoded at once.
const SLOTS_AT_ONCE: u64 = 512;

/// A place in the slots of one leaf.
pub(super) struct LeafCursor {
    leaf: Arc<Leaf>,
    reader: LeafReader,
    /// The slots after those in `slots`.
    unread: Range<u64>,
    slots: Slots,
    at: usize,
}

impl LeafCursor {
    /// The start of a column chunk that has this many `slots`.
    pub fn new(leaf: Arc<Leaf>, reader: LeafReader, slots: u64) -> Self {
        Self { leaf, reader, unread: 0..slots, slots: Slots::default(), at: 0 }
    }

    /// The repetition level of the next slot. At the end it is 0, as at the start of a row.
    #[inline]
    fn repetition(&mut self) -> Result<usize> {
        if self.at == self.slots.repetitions.len() && !self.unread.is_empty() {
            let Range { start, end } = self.unread;
            (self.slots, self.at) = Default::default();
            self.slots = self.reader.read_slots(start..end.min(start + SLOTS_AT_ONCE))?;
            self.unread.start += self.slots.repetitions.len() as u64;
        }
        Ok(self.slots.repetitions.get(self.at).map_or(0, |&level| level as usize))
    }

    #[inline]
    fn definition(&mut self) -> Result<usize> {
        self.repetition()?;
        require(self.at < self.slots.definitions.len(), "a nested column ends too early")?;
        Ok(self.slots.definitions[self.at] as usize)
    }

    /// Moves past the next slot, and returns its place in `slots`.
    #[inline]
    fn take(&mut self) -> Result<usize> {
        self.definition()?;
        self.at += 1;
        Ok(self.at - 1)
    }
}

pub(super) struct NestedReader {
    root: Arc<Node>,
    assembler: Assembler,
    /// The row at which the leaves stand.
    next_row: u64,
    /// The rows just before that which have not been asked for: their text, and the length of each.
    /// A null has none.
    printed: Vec<u8>,
    lens: VecDeque<usize>,
}

struct Assembler {
    cursors: Vec<LeafCursor>,
    first_leaf: usize,
    limit: usize,
}

impl NestedReader {
    pub fn new(root: Arc<Node>, cursors: Vec<LeafCursor>, limit: usize) -> Self {
        let assembler = Assembler { cursors, first_leaf: root.leaves.start, limit };
        Self { root, assembler, next_row: 0, printed: Vec::new(), lens: VecDeque::new() }
    }

    /// Makes `row` the first of the printed rows, or else the next to be printed.
    fn seek(&mut self, row: u64) -> Result<()> {
        let kept = self.next_row.saturating_sub(row) as usize;
        let passed: usize = self.lens.drain(..self.lens.len() - kept).sum();
        self.printed.drain(..passed);
        for cursor in &mut self.assembler.cursors {
            for _ in self.next_row..row {
                cursor.take()?;
                while cursor.repetition()? > 0 {
                    cursor.take()?;
                }
            }
        }
        self.next_row = self.next_row.max(row);
        Ok(())
    }

    fn print_row(&mut self) -> Result<()> {
        let start = self.printed.len();
        self.assembler.write(&self.root, &mut self.printed)?;
        if self.printed[start..] == *b"null" {
            self.printed.truncate(start);
        }
        for cursor in &mut self.assembler.cursors {
            require(cursor.repetition()? == 0, "the parts of a nested column disagree")?;
        }
        self.lens.push_back(self.printed.len() - start);
        self.next_row += 1;
        Ok(())
    }
}

impl Assembler {
    fn cursors(&mut self, node: &Node) -> &mut [LeafCursor] {
        &mut self.cursors[node.leaves.start - self.first_leaf..][..node.leaves.len()]
    }

    /// Appends the next value of `node`.
    fn write(&mut self, node: &Node, out: &mut Vec<u8>) -> Result<()> {
        allow(out.len() as u64, self.limit)?;
        let definition = self.cursors(node).first_mut().map(LeafCursor::definition).transpose()?;
        let is_empty = definition == Some(node.definition);
        let absent: &[u8] = match &node.shape {
            _ if definition < Some(node.definition) => b"null",
            Shape::List(..) if is_empty => b"[]",
            Shape::Map(..) if is_empty => b"{}",
            _ => return self.write_present(node, out),
        };
        out.extend_from_slice(absent);
        self.cursors(node).iter_mut().try_for_each(|cursor| cursor.take().map(drop))
    }

    fn write_present(&mut self, node: &Node, out: &mut Vec<u8>) -> Result<()> {
        match &node.shape {
            Shape::Leaf => self.write_leaf(node, |child, at| child.write(at, out))?,
            Shape::Struct(fields) => {
                for (index, (name, field)) in fields.iter().enumerate() {
                    out.push(if index == 0 { b'{' } else { b',' });
                    write_string(name.as_bytes(), out);
                    out.push(b':');
                    self.write(field, out)?;
                }
                out.push(b'}');
            }
            Shape::List(repetition, item) => {
                out.push(b'[');
                self.write(item, out)?;
                while self.cursors(node)[0].repetition()? == *repetition {
                    out.push(b',');
                    self.write(item, out)?;
                }
                out.push(b']');
            }
            Shape::Map(repetition, entry) => {
                out.push(b'{');
                self.write_entry(entry, out)?;
                while self.cursors(node)[0].repetition()? == *repetition {
                    out.push(b',');
                    self.write_entry(entry, out)?;
                }
                out.push(b'}');
            }
        }
        Ok(())
    }

    fn write_entry(&mut self, [key, value]: &[Node; 2], out: &mut Vec<u8>) -> Result<()> {
        if let Shape::Leaf = key.shape {
            self.write_leaf(key, |child, at| child.write_quoted(at, out))?;
        } else {
            let mut json = Vec::new();
            self.write(key, &mut json)?;
            write_string(&json, out);
        }
        out.push(b':');
        self.write(value, out)
    }

    fn write_leaf(&mut self, node: &Node, write: impl FnOnce(Child<'_>, usize)) -> Result<()> {
        let cursor = &mut self.cursors(node)[0];
        cursor.take().map(|at| write(Child(&cursor.slots.values, &cursor.leaf.stored), at))
    }
}

impl ColumnReader for NestedReader {
    /// Only printing the rows tells their size, so they are kept for the next call.
    fn rows_within(&mut self, rows: Range<u64>, bytes: usize) -> Result<usize> {
        self.seek(rows.start)?;
        while self.next_row < rows.end && (self.lens.is_empty() || self.printed.len() < bytes) {
            self.print_row()?;
        }
        Ok(self.lens.len().min(count_of(&rows)))
    }

    fn read(&mut self, rows: Range<u64>, only: Option<&[u32]>) -> Result<ColumnArray> {
        let (len, mut start) = (self.rows_within(rows.clone(), usize::MAX)?, 0);
        let texts = TextArray::build(len, |row, out| {
            out.extend_from_slice(&self.printed[start..][..self.lens[row]]);
            start += self.lens[row];
        });
        self.seek(rows.end)?;
        let valid = Some(values::bits(len, |row| texts.lens[row] > 0));
        let all = ColumnArray { valid, values: ArrayValues::Texts(texts) };
        Ok(only.map(|only| all.take(only)).unwrap_or(all))
    }

    fn memory(&self) -> usize {
        let leaves = self.assembler.cursors.iter().map(|cursor| cursor.reader.memory());
        leaves.sum::<usize>() + self.printed.capacity()
    }

    fn release(&mut self) {
        self.printed.shrink_to_fit();
        for cursor in &mut self.assembler.cursors {
            cursor.unread.start -= (cursor.slots.repetitions.len() - cursor.at) as u64;
            (cursor.slots, cursor.at) = Default::default();
            cursor.reader.release();
        }
    }
}
