//! A batch's cells that are plain integers, read all at once.

use super::cell_words::CellWords;
use crate::batch::{BATCH, Lanes, Places, Subset, subset_by_words};
use crate::cpu::with_wide_vectors;

/// Digits after an optional minus sign, as [`Decimal`](super::Decimal) and `num` keys read them.
pub(crate) struct Integers {
    pub values: Lanes<i64>,
    /// The cells that are such integers. Others may be too, and their values mean nothing.
    pub plain: Subset,
    /// Those of them that have no needless zero in front.
    pub unpadded: Subset,
}

impl Integers {
    /// Reads the `cells` of `text`.
    #[inline(never)]
    pub fn read(text: &[u8], cells: &Places) -> Self {
        with_wide_vectors(
            #[inline(always)]
            || {
                let (words, mut values) = (CellWords::read(text, cells, Subset::MAX), [0; BATCH]);
                let plain = words.read_all(&mut values, |_, _| true);
                let padded = subset_by_words(
                    #[inline(always)]
                    |at| words.get(at).opens_with_zero & (words.get(at).len > 1),
                );
                Self { values, plain, unpadded: plain & !padded }
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::super::cell_words::LONGEST;
    use super::super::{Codes, Field, Notation};
    use super::*;

    #[test]
    fn agrees_with_the_reader_of_one_cell() {
        let mut random = fastrand::Rng::with_seed(7);
        for round in 0..300 {
            let (mut text, mut cells) = (Vec::new(), Places::EMPTY);
            for at in 0..BATCH {
                let start = text.len();
                text.extend(random.bool().then_some(b'-'));
                text.extend((0..random.usize(..[8, 19, 19][round % 3])).map(|_| {
                    match random.u8(..40) {
                        0 => random.u8(..),
                        1..10 => b'0',
                        _ => random.u8(b'0'..=b'9'),
                    }
                }));
                cells.set(at, start..text.len());
            }
            text.extend(b"12345678");
            let (mut integers, mut codes) = (Integers::read(&text, &cells), Codes::EMPTY);
            let (plain, field) =
                (integers.plain, Field { descending: round % 2 == 1, ..Field::NUM });
            integers.plain &= codes.encode_numbers(&integers.values, &[0; BATCH], field.descending);
            for at in 0..BATCH {
                let cell = &text[cells.starts[at] as usize..][..cells.lens[at] as usize];
                let expected = str::from_utf8(cell).ok().and_then(|cell| cell.parse::<i64>().ok());
                let expected = expected.filter(|_| cell.len() <= LONGEST && cell[0] != b'+');
                assert_eq!((plain >> at & 1 == 1).then_some(integers.values[at]), expected);
                let is_printed = expected.is_some_and(|own| own.to_string().as_bytes() == cell);
                assert_eq!(integers.unpadded >> at & 1 == 1, is_printed);
                if integers.plain >> at & 1 == 1 {
                    let mut code = Vec::new();
                    field.encode(cell, &Notation::default(), &mut code).unwrap();
                    assert_eq!(code.len(), codes.lens[at] as usize);
                    code.resize(8, 0);
                    assert_eq!(code, codes.words[at].to_be_bytes());
                }
            }
        }
    }
}
