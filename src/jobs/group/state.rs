//! What is known of some rows of a group: slots end to end. A row makes a state, and any two merge,
//! in any order, with the same result.

use super::pick::Pick;
use crate::format::text::{Cell, Dialect, Row};
use crate::key::{Decimal, Field, Notation, Presence, Unreadable};
use crate::{Error, Result, RowWriter};

/// Starts a cell that the output cannot hold, which is an error only if that cell is the one picked.
/// Only dialects without quotes refuse cells, and none of their cells has this byte.
const UNSPELLED: u8 = b'\n';

/// One piece of a state.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Slot {
    /// A `u64`.
    Count,
    /// The number of terms as a `u64`, and their [`Decimal`].
    Sum { column: usize },
    /// A [`Pick`] ranked by the cell under `by`, if any, and then by the row's place in its group.
    Pick { column: usize, by: Option<Field>, highest: bool },
}

/// What a row's state is made with, beside the row.
#[derive(Clone, Copy)]
pub(super) struct Making<'a> {
    /// The row's encoded `--order-by` cells.
    pub order: &'a [u8],
    pub notation: &'a Notation,
    /// The output's.
    pub dialect: Dialect,
}

/// How far a state may grow in its buffer. Each pick holds a cell, so nothing else bounds it.
#[derive(Clone, Copy)]
pub(super) struct Room {
    start: usize,
    limit: usize,
}

impl Room {
    #[inline(always)]
    pub fn after(start: usize, limit: usize) -> Self {
        Self { start, limit }
    }

    /// Refuses a `buffer` that has grown too far.
    #[inline(always)]
    pub fn check(self, buffer: &[u8]) -> Result<()> {
        #[cold]
        fn message(limit: usize) -> Box<dyn std::error::Error + Send + Sync> {
            let limit = bytesize::ByteSize(limit as u64);
            format!(
                "the cells that --agg keeps for one group take more than {limit}; raise --memory, \
                 lower --workers, or ask for fewer aggregates of long cells"
            )
            .into()
        }
        if buffer.len() - self.start > self.limit {
            return Err(Error::Custom(message(self.limit)));
        }
        Ok(())
    }
}

impl Slot {
    /// Appends the slot for `row` alone.
    #[inline(always)]
    pub fn append(self, row: &Row<'_>, making: Making<'_>, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Count => append_count(1, out),
            Self::Sum { column } => {
                let cell = row.cell(column)?;
                let term = match Decimal::parse(&cell.text(), making.notation) {
                    Ok(term) => term,
                    Err(unreadable) => return Err(cell.unreadable(unreadable)),
                };
                append_sum(u64::from(term.is_some()), &term.unwrap_or_default(), out);
            }
            Self::Pick { column, by, .. } => {
                let (cell, start) = (row.cell(column)?, Pick::open(out));
                if let Some(field) = by
                    && !encode(cell, field, making.notation, out)?
                {
                    out.truncate(start);
                    Pick::append_none(out);
                    return Ok(());
                }
                if !making.order.is_empty() {
                    out.extend_from_slice(making.order);
                }
                close_pick(start, (row, cell), making.dialect, out);
            }
        }
        Ok(())
    }

    /// The size of the slot that `bytes` begins with.
    #[inline(always)]
    pub fn size(self, bytes: &[u8]) -> usize {
        match self {
            Self::Count => 8,
            Self::Sum { .. } => sum(bytes).2,
            Self::Pick { .. } => Pick::at(bytes).size,
        }
    }
}

#[inline(always)]
pub(super) fn append_count(count: u64, out: &mut Vec<u8>) {
    out.extend_from_slice(&count.to_le_bytes());
}

#[inline(always)]
pub(super) fn append_sum(terms: u64, total: &Decimal, out: &mut Vec<u8>) {
    append_count(terms, out);
    total.store(out);
}

/// Ends the rank of the pick that was opened at `start` with the row's position, and adds the cell.
#[inline(always)]
pub(super) fn close_pick(
    start: usize,
    (row, cell): (&Row<'_>, Cell<'_>),
    dialect: Dialect,
    out: &mut Vec<u8>,
) {
    out.extend_from_slice(&row.position().to_be_bytes());
    let cell_start = out.len();
    if cell.write(dialect, out).is_err() {
        out.push(UNSPELLED);
        out.extend_from_slice(&cell.text());
    }
    Pick::close(out, start, cell_start);
}

/// Appends `cell` encoded as `field`. Returns whether it has a value: it is neither missing nor null.
#[inline(always)]
pub(super) fn try_encode(
    cell: Cell<'_>,
    field: Field,
    notation: &Notation,
    out: &mut Vec<u8>,
) -> Result<bool, Unreadable> {
    let presence = cell.encode(field, notation, out)?;
    Ok(if field.kind.is_textual() { !cell.is_null() } else { presence == Presence::Present })
}

/// As [`try_encode`], with an error that rejects the cell's row.
#[inline(always)]
pub(super) fn encode(
    cell: Cell<'_>,
    field: Field,
    notation: &Notation,
    out: &mut Vec<u8>,
) -> Result<bool> {
    match try_encode(cell, field, notation, out) {
        Ok(has_value) => Ok(has_value),
        Err(unreadable) => Err(cell.unreadable(unreadable)),
    }
}

/// The count that `bytes` begins with.
#[inline(always)]
pub(super) fn count(bytes: &[u8]) -> u64 {
    u64::from_le_bytes(bytes[..8].try_into().unwrap())
}

/// Adds the count that `new` begins with to that of `own`.
#[inline(always)]
fn add_count(own: &mut [u8], new: &[u8]) {
    let total = count(own) + count(new);
    own[..8].copy_from_slice(&total.to_le_bytes());
}

/// The number of terms, the sum and the size of the slot that `bytes` begins with.
#[inline(always)]
pub(super) fn sum(bytes: &[u8]) -> (u64, Decimal, usize) {
    let mut rest = &bytes[8..];
    (count(bytes), Decimal::load(&mut rest), bytes.len() - rest.len())
}

/// Writes the cell of the pick that `bytes` begins with.
#[inline(always)]
pub(super) fn write_pick(bytes: &[u8], out: &mut RowWriter<'_>) -> Result<()> {
    match Pick::at(bytes).cell(bytes).unwrap_or(out.dialect().null()) {
        [UNSPELLED, text @ ..] => return out.cell(text),
        cell => out.spelled(cell),
    }
    Ok(())
}

/// Merges states of one list of slots.
pub(super) struct Merger {
    slots: Vec<Slot>,
    grown: Vec<u8>,
    stored: Vec<u8>,
}

impl Merger {
    pub fn new(slots: &[Slot]) -> Self {
        Self { slots: slots.to_vec(), grown: Vec::new(), stored: Vec::new() }
    }

    /// Merges `new` into `held`. If a slot outgrows its place, the whole result is returned instead.
    #[inline(always)]
    pub fn merge(&mut self, held: &mut [u8], mut new: &[u8]) -> Option<&mut Vec<u8>> {
        // `held[..copied]` has been dealt with in `grown`.
        let (mut at, mut copied) = (0, 0);
        for slot in &self.slots {
            let own = &mut held[at..];
            let (own_size, new_size, outgrown) = match *slot {
                Slot::Count => {
                    add_count(own, new);
                    (8, 8, None)
                }
                Slot::Sum { .. }
                    if let Some(size) = Decimal::add_stored(&mut own[8..], &new[8..]) =>
                {
                    add_count(own, new);
                    (8 + size, 8 + size, None)
                }
                Slot::Sum { .. } => {
                    let (terms, mut total, own_size) = sum(own);
                    let (more, term, new_size) = sum(new);
                    total.add(&term);
                    self.stored.clear();
                    append_sum(terms + more, &total, &mut self.stored);
                    let fits = self.stored.len() == own_size;
                    if fits {
                        own[..own_size].copy_from_slice(&self.stored);
                    }
                    (own_size, new_size, (!fits).then_some(&self.stored[..]))
                }
                Slot::Pick { highest, .. } => {
                    let (best, rival) = (Pick::at(own), Pick::at(new));
                    let fits =
                        !rival.beats(new, best, own, highest) || rival.replace(new, best, own);
                    (best.size, rival.size, (!fits).then(|| &new[..rival.size]))
                }
            };
            if let Some(bytes) = outgrown {
                std::hint::cold_path();
                if copied == 0 {
                    self.grown.clear();
                }
                self.grown.extend_from_slice(&held[copied..at]);
                self.grown.extend_from_slice(bytes);
                copied = at + own_size;
            }
            (at, new) = (at + own_size, &new[new_size..]);
        }
        if copied == 0 {
            return None;
        }
        self.grown.extend_from_slice(&held[copied..]);
        Some(&mut self.grown)
    }
}
