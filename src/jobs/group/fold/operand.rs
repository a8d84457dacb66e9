//! Some cells of a batch's rows, encoded so that their bytes order them.

use crate::batch::{BATCH, Places, Subset, members};
use crate::cpu::with_bit_instructions;
use crate::format::text::{Row, RowBatch};
use crate::jobs::group::state::try_encode;
use crate::key::{Codes, Field, Integers, KeyType, Notation};
use crate::shuffle::{PADDING, Padded};

/// Which cells make a pick's rank before its position, a group key, or a `distinct`'s value.
#[derive(PartialEq)]
pub(super) struct Cells {
    pub cells: Vec<(usize, Field)>,
    /// Whether a row whose first cell is missing or null has no operand.
    pub needs_value: bool,
}

/// The operands of a batch's rows. No operand is an empty one.
pub(super) struct Operand {
    of: Cells,
    pub codes: Codes,
    /// The operands that are longer than their words, and where.
    bytes: Vec<u8>,
    places: Places,
}

impl Operand {
    pub fn new(of: Cells) -> Self {
        Self { of, codes: Codes::EMPTY, bytes: Vec::new(), places: Places::EMPTY }
    }

    /// Encodes the cells of `rows`. A row with one that cannot be read is `left`.
    #[inline(never)]
    pub fn read(&mut self, rows: &RowBatch<'_>, left: &mut Subset, notation: &Notation) {
        let Self { of, codes, bytes, places } = self;
        let (&(column, field), others) = of.cells.split_first().expect("an operand has a cell");
        *left |= rows.find(column, column, places);
        let mut unread = rows.all() & !*left;
        match (field.kind, others) {
            (KeyType::Num, []) => {
                let mut integers = Integers::read(rows.text(), places);
                integers.encode(field.descending, codes);
                unread &= !integers.plain;
            }
            (KeyType::Text, []) => {
                unread &= !codes.encode_text(rows.text(), places, field.descending)
            }
            _ => {}
        }
        bytes.clear();
        with_bit_instructions(
            #[inline(always)]
            || {
                for at in members(unread) {
                    let (cell, start) = (rows.cell(places.get(at), column), bytes.len());
                    let has_value = try_encode(cell, field, notation, bytes).ok().filter(|_| {
                        others.is_empty()
                            || encode_all(rows.row(at), others, notation, bytes).is_some()
                    });
                    *left |= Subset::from(has_value.is_none()) << at;
                    let is_operand = has_value == Some(true) || !of.needs_value;
                    places.set(at, start..if is_operand { bytes.len() } else { start });
                }
                bytes.extend_from_slice(&[0; PADDING]);
                for at in members(unread) {
                    (codes.words[at], codes.lens[at]) =
                        (Padded::at(bytes, places.get(at)).word(), places.lens[at]);
                }
            },
        );
        members(*left).for_each(|at| codes.lens[at] = 0);
    }

    /// Appends the operand of the row `at`.
    #[inline(always)]
    pub fn append(&self, at: usize, out: &mut Vec<u8>) {
        let (word, len) = (self.codes.words[at % BATCH], self.codes.lens[at % BATCH] as usize);
        if len <= size_of_val(&word) {
            crate::copy::append_first(out, word.to_be_bytes(), len);
        } else {
            Padded::at(&self.bytes, self.places.get(at)).append_to(out);
        }
    }
}

#[inline(never)]
fn encode_all(
    row: Row<'_>,
    cells: &[(usize, Field)],
    notation: &Notation,
    out: &mut Vec<u8>,
) -> Option<()> {
    for &(column, field) in cells {
        try_encode(row.cell(column).ok()?, field, notation, out).ok()?;
    }
    Some(())
}
