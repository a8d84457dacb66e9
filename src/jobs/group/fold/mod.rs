//! Folds rows into one state for each group, a column at a time, so that a row costs no record.
//!
//! ```text
//! rows ─► keys ─► operands ─► groups' entries ─► each slot's words there ─► one record a group
//! ```
//!
//! Groups are found by how their keys are spelled, so a key is read only when it is new. `1` and `1.0`
//! are two groups here, and meet in the reducer. A row that is left to the mapper has group 0,
//! whose state is never read.

mod distinct;
mod operand;
mod picks;
mod spelling;
mod sums;

use super::Aggregation;
use super::aggregation::{Number, place_of};
use super::pick::Pick;
use super::state::{self, Slot};
use crate::batch::{Places, Subset, members, subset};
use crate::cpu::with_bit_instructions;
use crate::dataflow::Folder;
use crate::format::text::{Dialect, Row, RowBatch};
use crate::key::Field;
use crate::memory::{vacate, with_huge_pages};
use crate::shuffle::KeyIndex;
use crate::{Emitter, Result, copy};
use distinct::Distinct;
use operand::{Cells, Operand};
use picks::Picks;
use spelling::Spellings;
use sums::Sums;

/// The groups that one worker has met.
pub(super) struct Groups {
    plan: Aggregation,
    index: KeyIndex,
    /// How the rows that are held spell their keys; `None` while there are none.
    spellings: Option<Spellings>,
    /// Whether a chunk has come that spells them otherwise.
    has_other_dialect: bool,
    /// What each group's first row settles, group after group: the encoded key behind its length, and
    /// the picks of [`Column::First`].
    firsts: Vec<u8>,
    /// The other picks.
    heap: Vec<u8>,
    operands: Vec<Operand>,
    columns: Vec<Column>,
    distinct: Vec<Distinct>,
    /// A column that every row must have, and that nothing else looks for in every row.
    unread_column: Option<usize>,
    /// The last group that has been drained, and where the next starts in `firsts`.
    drained: (u32, usize),
}

/// One slot of all groups' states.
enum Column {
    /// In this word.
    Count(usize),
    /// The first row's cell in this column.
    First(usize),
    Sum(Box<Sums>),
    Pick(Picks),
}

impl Groups {
    /// A table that takes about `bytes` at most.
    pub fn new(plan: Aggregation, bytes: usize) -> Self {
        let share = bytes / (1 + plan.distinct.len());
        let (mut operands, mut fresh, mut unread_column) = (Vec::new(), Vec::new(), None);
        let mut operand = |value: Option<(usize, Field)>, order: &[(usize, Field)]| {
            let cells: Vec<_> = value.iter().chain(order).copied().collect();
            let of = Some(Cells { cells, needs_value: value.is_some() });
            of.filter(|of| !of.cells.is_empty()).map(|of| place_of(of, &mut operands))
        };
        let mut words = |more: &[u64]| {
            fresh.extend_from_slice(more);
            fresh.len() - more.len()
        };
        let columns = plan.slots.iter().map(|&slot| match slot {
            Slot::Count => Column::Count(words(&[0])),
            Slot::Sum { column } => Column::Sum(Box::new(Sums::new(column, words(&Sums::FRESH)))),
            Slot::Pick { column, by, highest } => {
                if by.is_none() && plan.keys.0.iter().all(|&key| key < column) {
                    unread_column = unread_column.max(Some(column));
                }
                match operand(by.map(|by| (column, by)), &plan.order_by) {
                    None if !highest => Column::First(column),
                    rank => Column::Pick(Picks::new(
                        column,
                        words(&Picks::FRESH),
                        rank,
                        highest,
                        plan.dialect,
                    )),
                }
            }
        });
        let columns: Vec<Column> = columns.collect();
        if !columns.iter().any(|column| matches!(column, Column::Pick(_))) {
            // No state needs these cells, but one that cannot be read still rejects its row.
            operand(None, &plan.order_by);
        }
        let key: Vec<_> =
            plan.keys.0.iter().copied().zip(plan.layout.fields().iter().copied()).collect();
        let distinct = plan.distinct.iter().zip(1..=Number::MAX).map(|(&value, number)| {
            let cells = [operand(None, &key), operand(Some(value), &[])];
            Distinct::new(number, cells.map(|cells| cells.expect("there is a cell")), share)
        });
        Self {
            distinct: distinct.collect(),
            index: KeyIndex::new(share, &fresh),
            spellings: None,
            has_other_dialect: false,
            firsts: with_huge_pages(share),
            heap: with_huge_pages(share),
            drained: (0, 0),
            plan,
            operands: operands.into_iter().map(Operand::new).collect(),
            columns,
            unread_column,
        }
    }

    /// Finds the rows' groups, and meanwhile reads all else that a row can be rejected for. Returns the
    /// rows that are `left` after that.
    #[inline(always)]
    fn find_groups(&mut self, rows: &RowBatch<'_>, mut left: Subset) -> Subset {
        let Self { plan, index, spellings, firsts, heap, operands, columns, .. } = self;
        let key = spellings.as_mut().expect("a chunk is open").read(rows, &mut left);
        index.seek(rows.len(), key);

        if let Some(column) = self.unread_column {
            left |= rows.find(column, column, &mut { Places::EMPTY });
        }
        operands.iter_mut().for_each(|operand| operand.read(rows, &mut left, &plan.notation));
        for column in columns.iter_mut() {
            match column {
                Column::Sum(sums) => sums.read(rows, &mut left, &plan.notation),
                Column::Pick(picks) => picks.keep(index, heap),
                _ => {}
            }
        }

        index.settle(
            key,
            #[inline(always)]
            |at| {
                let start = firsts.len();
                if left >> at & 1 == 1
                    || append_firsts(plan, columns, &rows.row(at), firsts).is_err()
                {
                    firsts.truncate(start);
                    return None;
                }
                Some(firsts.len() - start)
            },
        );
        let numbers = index.found().numbers;
        members(left).for_each(|at| numbers[at] = 0);
        subset(|at| numbers[at] == 0) & rows.all()
    }

    fn clear(&mut self) {
        (self.spellings, self.has_other_dialect, self.drained) = (None, false, (0, 0));
        self.index.clear();
        // The next groups may divide their memory among these otherwise.
        vacate(&mut self.firsts);
        vacate(&mut self.heap);
        self.distinct.iter_mut().for_each(Distinct::clear);
    }
}

const KEY_LENGTH: usize = size_of::<u32>();

/// Appends what a group's first `row` settles.
#[inline(always)]
fn append_firsts(
    plan: &Aggregation,
    columns: &[Column],
    row: &Row<'_>,
    out: &mut Vec<u8>,
) -> Result<()> {
    out.extend_from_slice(&[0; KEY_LENGTH]);
    let start = out.len();
    for (nth, &column) in plan.keys.0.iter().enumerate() {
        plan.layout.encode_cell(nth, row.cell(column)?, out)?;
    }
    let len = (out.len() - start) as u32;
    out[start - KEY_LENGTH..start].copy_from_slice(&len.to_ne_bytes());
    for column in columns {
        if let Column::First(column) = *column {
            state::close_pick(Pick::open(out), (row, row.cell(column)?), plan.dialect, out);
        }
    }
    Ok(())
}

impl Folder for Groups {
    fn opens_chunk(&mut self, dialect: Dialect) -> bool {
        let held = self.spellings.get_or_insert_with(|| Spellings::new(&self.plan.keys.0, dialect));
        self.has_other_dialect |= held.dialect != dialect;
        if self.has_other_dialect || self.index.is_resting() {
            return false;
        }
        self.distinct.iter_mut().for_each(Distinct::open_chunk);
        true
    }

    fn fold(&mut self, rows: &RowBatch<'_>, left: Subset, out: &mut Emitter) -> Result<Subset> {
        if self.index.is_overfull() {
            return Ok(rows.all());
        }
        let left = with_bit_instructions(
            #[inline(always)]
            || self.find_groups(rows, left),
        );
        let Self { index, heap, operands, columns, distinct, .. } = self;
        let (mut groups, mut taken) = (index.found(), 0);
        for column in columns {
            match column {
                &mut Column::Count(word) => {
                    for at in 0..groups.len {
                        groups.words(at, word, 1)[0] += 1;
                    }
                }
                Column::First(_) => {}
                Column::Sum(sums) => taken += sums.fold(groups.local(), left),
                Column::Pick(picks) => picks.fold((rows, left), groups.local(), operands, heap)?,
            }
        }
        for values in distinct {
            values.emit_new((rows, left), groups.numbers, operands, out)?;
        }
        index.charge(taken);
        Ok(left)
    }

    fn close_chunk(&mut self, folded: usize) {
        for column in &mut self.columns {
            if let Column::Pick(picks) = column {
                picks.keep(&mut self.index, &mut self.heap);
            }
        }
        self.index.judge(folded);
        self.distinct.iter_mut().for_each(Distinct::close_chunk);
    }

    fn is_full(&self) -> bool {
        self.has_other_dialect || self.index.is_stale()
    }

    fn has_record(&mut self) -> bool {
        let has_record = self.drained.0 as usize + 1 < self.index.end();
        if !has_record {
            self.clear();
        }
        has_record
    }

    #[inline(always)]
    fn drain_record(&mut self, body: &mut Vec<u8>) -> (usize, usize) {
        let (number, firsts) = (self.drained.0 + 1, &self.firsts[self.drained.1..]);
        let (key_len, firsts) = firsts.split_first_chunk().expect("each group has a key");
        let (key, mut firsts) = firsts.split_at(u32::from_ne_bytes(*key_len) as usize);
        copy::append(body, key);
        let key_end = self.plan.state_key_end();
        copy::append(body, key_end);
        let words = self.index.words(number as usize);
        for column in &mut self.columns {
            match column {
                Column::Count(word) => state::append_count(words[*word], body),
                Column::First(_) => {
                    copy::append(body, firsts.split_off(..Pick::at(firsts).size).unwrap())
                }
                Column::Sum(sums) => sums.append(number, words, body),
                Column::Pick(picks) => picks.append(words, &self.heap, body),
            }
        }
        self.drained = (number, self.firsts.len() - firsts.len());
        (key.len(), key.len() + key_end.len())
    }
}
