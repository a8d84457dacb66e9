//! A pick whose rank and cell are so short that it lies in its group's own words. A better row then
//! replaces it without a visit to the heap.
//!
//! ```text
//! 1 │ rank's length:4 │ cell's bytes:56 │ their length:3
//! 1 │ rank's length:4 │ number's units:54 │ scale:5
//! ```

use crate::batch::{Subset, select};
use crate::copy;
use crate::exec::rows::Encoding;
use crate::expr::{Attribute, Batch, DataType, Number, Value, Values};
use crate::shuffle::Padded;

const MARK: u64 = 1 << 63;
const CELL_BITS: u32 = 59;
const SCALE_BITS: u32 = 5;

/// What the cell of a brief pick is.
#[derive(Clone, Copy)]
pub(super) enum BriefCell {
    /// The bytes of a text's cell, which the output spells alike.
    Spelled,
    Number(DataType),
}

/// Whether a group's `place` is a brief pick.
#[inline(always)]
pub(super) fn is_brief(place: u64) -> bool {
    place >= MARK
}

/// The brief pick of a `cell` that [`BriefCell::read`] has given, whose rank has at most eight bytes.
#[inline(always)]
pub(super) fn pick(cell: u64, rank_len: u32) -> u64 {
    MARK | u64::from(rank_len) << CELL_BITS | cell
}

#[inline(always)]
pub(super) fn rank_len(pick: u64) -> usize {
    ((pick ^ MARK) >> CELL_BITS) as usize
}

impl BriefCell {
    /// For values of `data_type`, which may be this `column` of a text, if any of them can be brief.
    pub fn of(
        data_type: DataType,
        column: Option<(u32, DataType)>,
        encoding: &Encoding,
    ) -> Option<Self> {
        match data_type {
            DataType::Number | DataType::Date | DataType::Timestamp => {
                Some(Self::Number(data_type))
            }
            DataType::Cell if !encoding.is_packed() => {
                column.filter(|column| column.0 != Attribute::LINE).map(|_| Self::Spelled)
            }
            _ => None,
        }
    }

    /// Shows `take` each of `rows` whose value in `slot` is brief, and the bits of that. Returns the rows
    /// that it has taken.
    #[inline(always)]
    pub fn read(
        (batch, slot): (&Batch<'_>, usize),
        rows: Subset,
        encoding: &Encoding,
        mut take: impl FnMut(usize, u64) -> bool,
    ) -> Subset {
        let vector = batch.vector(slot);
        match (&vector.values, batch.text()) {
            (Values::Cells(cells), Some(text)) if text.row(0).spans_read_as(encoding.dialect) => {
                select(
                    rows & !cells.unusual,
                    #[inline(always)]
                    |at| {
                        let cell = Padded::at(&cells.raw.bytes, cells.raw.places.get(at));
                        cell.len() < 8 && take(at, cell.head()[0] << 3 | cell.len() as u64)
                    },
                )
            }
            (Values::Numbers(numbers), _) => select(
                rows & vector.valid & !numbers.wide,
                #[inline(always)]
                |at| {
                    let (units, spare) = (numbers.units[at], 64 - CELL_BITS + SCALE_BITS);
                    let bits = (units << spare) as u64 >> (64 - CELL_BITS);
                    units << spare >> spare == units
                        && take(at, bits | u64::from(numbers.scales[at]))
                },
            ),
            _ => 0,
        }
    }

    /// Appends the cell of `pick`, as [`Encoding::carry_slot`] would have.
    #[inline(always)]
    pub fn append(self, pick: u64, encoding: &Encoding, out: &mut Vec<u8>) {
        match self {
            Self::Spelled => copy::append_first(out, (pick >> 3).to_le_bytes(), pick as usize % 8),
            Self::Number(data_type) => {
                let units = (pick << (64 - CELL_BITS)) as i64 >> (64 - CELL_BITS + SCALE_BITS);
                let number = Number::Small { units, scale: pick as u8 % (1 << SCALE_BITS) };
                encoding.carry(&Value::of_number(number, data_type), out);
            }
        }
    }
}
