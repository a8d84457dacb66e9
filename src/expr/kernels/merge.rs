//! Puts one vector together from the rows of several, for `CASE` and `COALESCE`.

use crate::batch::{BATCH, Lanes, Places, Subset, members};
use crate::copy;
use crate::cpu::with_wide_vectors;
use crate::expr::{DataType, Numbers, Texts, Values, Vector};
use crate::shuffle::PADDING;

/// A vector whose rows are null until they are taken from another.
pub struct MergedVector(Vector<'static>);

impl MergedVector {
    #[inline]
    pub fn new(data_type: DataType) -> Self {
        let values = match data_type {
            DataType::Text => Values::Texts(Texts {
                bytes: Vec::with_capacity(2 << 10).into(),
                places: Places::EMPTY.into(),
            }),
            _ => Values::of_numbers(Numbers::integers([0; BATCH]), data_type),
        };
        Self(Vector { valid: 0, values })
    }

    /// Takes those of `rows` that are not null `from` a vector of the same type.
    pub fn take(&mut self, from: &Vector<'_>, rows: Subset) {
        let rows = rows & from.valid;
        self.0.valid |= rows;
        match (&mut self.0.values, &from.values) {
            _ if rows == 0 => {}
            (Values::Booleans(own), Values::Booleans(truths)) => *own |= truths & rows,
            (Values::Floats(own), Values::Floats(floats)) => blend(own, floats, rows),
            (Values::Numbers(own), Values::Numbers(numbers)) => {
                blend(&mut own.units, &numbers.units, rows);
                blend(&mut own.scales, &numbers.scales, rows);
                members(numbers.wide & rows).for_each(|at| own.set(at, numbers.get(at)));
            }
            (Values::Texts(Texts { bytes, places }), Values::Texts(texts)) => {
                let bytes = bytes.to_mut();
                for at in members(rows) {
                    let start = bytes.len();
                    copy::append(bytes, texts.get(at));
                    places.set(at, start..bytes.len());
                }
            }
            _ => unreachable!("both have one type, which is not that of cells"),
        }
    }

    #[inline]
    pub fn finish(mut self) -> Vector<'static> {
        if let Values::Texts(texts) = &mut self.0.values {
            texts.bytes.to_mut().extend_from_slice(&[0; PADDING]);
        }
        self.0
    }
}

#[inline(always)]
fn blend<T: Copy>(own: &mut Lanes<T>, other: &Lanes<T>, rows: Subset) {
    with_wide_vectors(
        #[inline(always)]
        || {
            for at in 0..BATCH {
                own[at] = std::hint::select_unpredictable(rows >> at & 1 == 1, other[at], own[at]);
            }
        },
    );
}
