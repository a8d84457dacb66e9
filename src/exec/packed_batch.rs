//! Packs all rows of a batch a column at a time, so that a column's type is looked at once.

use super::batch_rows::{BatchRows, Cursors, copy_cell};
use crate::batch::{BATCH, Lanes, Subset, lanes, subset};
use crate::cpu::with_bit_instructions;
use crate::expr::{Batch, Texts, Values, Vector, packed};
use crate::format::packed::{LONG, NULL};
use crate::format::text::Dialect;

const SEPARATOR: u8 = Dialect::PACKED.separator;

/// The most bytes of a number's cell with its separator, and those that a short text's adds to its own.
const NUMBER_BYTES: u32 = 11;
const TEXT_BYTES: u32 = 2;

/// Packs the values in some `slots` of the live rows, but for the rows with a long text or a wide number.
#[inline(never)]
pub(super) fn pack(
    batch: &Batch<'_>,
    slots: impl Iterator<Item = usize> + Clone,
    out: &mut BatchRows,
) {
    let vectors = slots.map(|slot| batch.vector(slot));
    let (mut rows, mut room) = (batch.live(), [0; BATCH]);
    for vector in vectors.clone() {
        let most: Lanes<u32> = match &vector.values {
            Values::Texts(Texts { places, .. }) => {
                rows &= subset(|at| places.lens[at] < LONG.into());
                places.lens.map(|len| len.min(LONG.into()) + TEXT_BYTES)
            }
            Values::Numbers(numbers) => {
                rows &= !numbers.wide;
                [NUMBER_BYTES; BATCH]
            }
            Values::Booleans(_) | Values::Floats(_) => [NUMBER_BYTES; BATCH],
            Values::Cells(_) => return out.clear(),
        };
        room = lanes(|at| room[at] + most[at]);
    }
    out.fill(rows, &room, |cursors| {
        for vector in vectors {
            with_bit_instructions(
                #[inline(always)]
                || push_column(cursors, vector, rows),
            );
        }
    });
}

#[inline(always)]
fn push_column(cursors: &mut Cursors<'_>, vector: &Vector<'_>, rows: Subset) {
    let valid = rows & vector.valid;
    match &vector.values {
        Values::Texts(texts) => {
            let (bytes, places) = (&*texts.bytes, &*texts.places);
            cursors.push(
                valid,
                #[inline(always)]
                |at, room| {
                    room[0] = places.lens[at] as u8;
                    1 + copy_cell((bytes, places.get(at)), SEPARATOR, &mut room[1..])
                },
            )
        }
        Values::Numbers(own) => {
            let units = &*own.units;
            push_numbers(cursors, valid, |at| (units[at], own.scales[at]))
        }
        Values::Floats(own) => push_numbers(cursors, valid, |at| (own[at].to_bits() as i64, 0)),
        Values::Booleans(own) => push_numbers(cursors, valid, |at| ((own >> at & 1) as i64, 0)),
        Values::Cells(_) => unreachable!("cells are not packed by the batch"),
    }
    cursors.push(rows & !valid, |_, room| {
        room[..2].copy_from_slice(&[NULL, SEPARATOR]);
        2
    });
}

#[inline(always)]
fn push_numbers(cursors: &mut Cursors<'_>, rows: Subset, number: impl Fn(usize) -> (i64, u8)) {
    cursors.push(
        rows,
        #[inline(always)]
        |at, room| {
            let ((units, scale), cell) = (number(at), room.first_chunk_mut().expect("it has room"));
            let len = packed::write_small(units, scale, cell);
            cell[len % cell.len()] = SEPARATOR;
            len + 1
        },
    );
}
