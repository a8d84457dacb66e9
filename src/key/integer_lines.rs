//! Prints a batch of encoded integers, one to a line.

use super::number::decode_word;
use super::words::{compute_digits, repeated};
use crate::batch::{BATCH, Lanes, subset};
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
            let (mut fronts, mut backs) = ([0; BATCH], [0; BATCH]);
            let (mut lens, mut signs) = ([0_u64; BATCH], [0_u64; BATCH]);
            let short = subset(
                #[inline(always)]
                |at| {
                    let (magnitude, is_negative, is_integer) = decode_word(words[at], descending);
                    let (front, back) = all_digits(magnitude % SHORT_INTEGERS);
                    let last_zeros = 64 + (back | 1 << 56).trailing_zeros();
                    let zeros = if front == 0 { last_zeros } else { front.trailing_zeros() } / 8;
                    (fronts[at], backs[at]) = (front | repeated(b'0'), back | repeated(b'0'));
                    (lens[at], signs[at]) = (16 - u64::from(zeros), is_negative.into());
                    is_integer & (magnitude < SHORT_INTEGERS)
                },
            );
            // The lines are written from the last, so that each covers the zeros before the next.
            let (count, mut text) =
                (short.trailing_ones() as usize, [0; (BATCH + 1) * LONGEST_LINE]);
            let mut start = text.len();
            for at in (0..count).rev() {
                let line = &mut text[start - LONGEST_LINE..start];
                line[1..9].copy_from_slice(&fronts[at].to_le_bytes());
                line[9..17].copy_from_slice(&backs[at].to_le_bytes());
                (line[16 - lens[at] as usize], line[17]) = (b'-', b'\n');
                start -= (signs[at] + lens[at] + 1) as usize;
            }
            out.extend_from_slice(&text[start..]);
            count
        },
    )
}

/// The first eight and the last eight of the sixteen digits of a short `magnitude`.
#[inline(always)]
fn all_digits(magnitude: u64) -> (u64, u64) {
    const OFFSET: f64 = SHORT_INTEGERS as f64;
    let float = f64::from_bits(OFFSET.to_bits() | magnitude) - OFFSET;
    let high = ((float / 1e8).floor() + OFFSET).to_bits() ^ OFFSET.to_bits();
    (compute_digits(high), compute_digits(magnitude - high * 100_000_000))
}
