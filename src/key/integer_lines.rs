//! Prints a batch of encoded integers, one to a line.

use super::number::{ShortInteger, decode_word};
use super::words::{repeated, spread_digits_of_each};
use crate::batch::{BATCH, Lanes, subset_by_words};
use crate::cpu::with_wide_vectors;

/// Magnitudes under this are exact as floats, which processors can divide in vectors.
pub(crate) const SHORT_INTEGERS: u64 = 1 << 52;

/// A sign, sixteen digits and a line end.
const LONGEST_LINE: usize = 18;

/// Appends a line for each of the first `words` that are [short integers](SHORT_INTEGERS) as a `num` field
/// encodes them. Returns how many those are.
#[inline(never)]
pub(crate) fn write_integer_lines(
    words: &Lanes<u64>,
    descending: bool,
    out: &mut Vec<u8>,
) -> usize {
    with_wide_vectors(
        #[inline(always)]
        || {
            let (mut fronts, mut backs, mut signs) = ([0; BATCH], [0; BATCH], [0_u64; BATCH]);
            let short = subset_by_words(
                #[inline(always)]
                |at| {
                    let ShortInteger { magnitude, is_negative, is_valid: is_integer, .. } =
                        decode_word(words[at], descending);
                    (fronts[at], backs[at]) = halves(magnitude % SHORT_INTEGERS);
                    signs[at] = is_negative.into();
                    is_integer & (magnitude < SHORT_INTEGERS)
                },
            );
            spread_digits_of_each(&mut fronts);
            spread_digits_of_each(&mut backs);
            // The lines are written from the last, so that each covers the zeros before the next.
            let (count, mut text) =
                (short.trailing_ones() as usize, [0; (BATCH + 1) * LONGEST_LINE]);
            let mut start = text.len();
            for at in (0..count).rev() {
                let (front, back) = (fronts[at], backs[at]);
                let last_zeros = 64 + (back | 1 << 56).trailing_zeros();
                let zeros = if front == 0 { last_zeros } else { front.trailing_zeros() } / 8;
                let line = &mut text[start - LONGEST_LINE..start];
                line[1..9].copy_from_slice(&(front | repeated(b'0')).to_le_bytes());
                line[9..17].copy_from_slice(&(back | repeated(b'0')).to_le_bytes());
                (line[zeros as usize], line[17]) = (b'-', b'\n');
                start -= 17 - zeros as usize + signs[at] as usize;
            }
            out.extend_from_slice(&text[start..]);
            count
        },
    )
}

/// The numbers that the first eight and the last eight of the sixteen digits of a short `magnitude` make.
#[inline(always)]
fn halves(magnitude: u64) -> (u64, u64) {
    const OFFSET: f64 = SHORT_INTEGERS as f64;
    let float = f64::from_bits(OFFSET.to_bits() | magnitude) - OFFSET;
    let high = ((float / 1e8).floor() + OFFSET).to_bits() ^ OFFSET.to_bits();
    (high, magnitude - u64::from(high as u32) * 100_000_000)
}
