//! A batch's cells that are plain integers, read all at once.

use super::numeral::sixteen_digits;
use super::tails::{LONGEST, read_tails};
use super::words::{over_nine, repeated};
use crate::batch::{BATCH, Lanes, Places, Subset};
use crate::cpu::{Cpu, with_wide_vectors};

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
                let (mut values, mut is_padded) = ([0; BATCH], [0; BATCH]);
                let plain = read_tails(
                    (text, cells),
                    Subset::MAX,
                    &mut values,
                    #[inline(always)]
                    |at, (front, back), len| {
                        let (value, is_plain, opens_with_zero) = parse(front, back, len);
                        is_padded[at] = u8::from(opens_with_zero & (len > 1));
                        (value, is_plain)
                    },
                );
                Self { values, plain, unpadded: plain & Cpu::PLAIN.matches(&is_padded, 0) }
            },
        )
    }
}

/// The integer in the last `len` bytes of two words, whether they are one, and whether its first digit
/// is zero. It takes no branch.
#[inline(always)]
fn parse(front: u64, back: u64, len: u64) -> (i64, bool, bool) {
    let before = (LONGEST as u64).wrapping_sub(len);
    let negative =
        (if before < 8 { front } else { back }) >> (before % 8 * 8) & 0xff == u64::from(b'-');
    let before_digits = before.wrapping_add(negative.into());
    let kept = u64::MAX << (before_digits % 8 * 8);
    let (front_kept, back_kept) = if before_digits < 8 { (kept, u64::MAX) } else { (0, kept) };
    let (front, back) =
        ((front ^ repeated(b'0')) & front_kept, (back ^ repeated(b'0')) & back_kept);
    let (magnitude, sign) = (sixteen_digits(front, back) as i64, -i64::from(negative));
    let has_digits = (before | before_digits) < LONGEST as u64;
    let first = (if before_digits < 8 { front } else { back }) >> (before_digits % 8 * 8) & 0xff;
    ((magnitude ^ sign) - sign, has_digits & (over_nine(front) | over_nine(back) == 0), first == 0)
}

#[cfg(test)]
mod tests {
    use super::super::{Codes, Field, Notation};
    use super::*;

    #[test]
    fn agrees_with_the_reader_of_one_cell() {
        let mut random = fastrand::Rng::with_seed(7);
        for round in 0..300 {
            let (mut text, mut cells) = (b"0123456789-12345".to_vec(), Places::EMPTY);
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
