//! A batch's cells that are plain integers or decimals, read all at once.

use super::Notation;
use super::numeral::sixteen_digits;
use super::tails::{LONGEST, read_tails};
use super::words::{over_nine, repeated};
use crate::batch::{BATCH, Lanes, Places, Subset, lanes};
use crate::cpu::with_wide_vectors;

/// Numbers such as `17` and `-21168.23`, as [`Decimal`](super::Decimal) reads them.
pub(crate) struct Decimals {
    /// The digits, without the point.
    pub units: Lanes<i64>,
    /// How many of them follow the point: at most 7, in any lane.
    pub scales: Lanes<u8>,
    /// The cells that were read. One with a needless zero in front, such as `007`, is not.
    pub plain: Subset,
}

impl Decimals {
    /// Reads the `cells` of `text` in some `rows`.
    #[inline(never)]
    pub fn read(text: &[u8], cells: &Places, rows: Subset, notation: &Notation) -> Self {
        let point = u64::from(notation.point() ^ b'0');
        with_wide_vectors(
            #[inline(always)]
            || {
                let (mut units, mut scales) = ([0; BATCH], [0; BATCH]);
                let plain = read_tails(
                    (text, cells),
                    rows,
                    #[inline(always)]
                    |at, (front, back), len| {
                        let is_plain;
                        (units[at], scales[at], is_plain) = parse(front, back, len, point);
                        is_plain
                    },
                );
                Self { units, scales: lanes(|at| scales[at] as u8), plain }
            },
        )
    }
}

/// The units and the scale in the last `len` bytes of two words, and whether they are a plain number.
/// It takes no branch.
#[inline(always)]
fn parse(front: u64, back: u64, len: u64, point: u64) -> (i64, u64, bool) {
    let byte_at = |at: u64| (if at < 8 { front } else { back }) >> (at % 8 * 8) & 0xff;
    let before = (LONGEST as u64).wrapping_sub(len);
    let negative = byte_at(before) == u64::from(b'-');
    let before_digits = before.wrapping_add(negative.into());
    let opens_with_zero = byte_at(before_digits) == u64::from(b'0');
    let kept = u64::MAX << (before_digits % 8 * 8);
    let (front_kept, back_kept) = if before_digits < 8 { (kept, u64::MAX) } else { (0, kept) };
    let (front, back) =
        ((front ^ repeated(b'0')) & front_kept, (back ^ repeated(b'0')) & back_kept);

    // The last byte that is no digit must be the point. The digits before it move up to take its place.
    let after_point = u64::from(over_nine(back).leading_zeros());
    let (has_point, scale) = (after_point < 64, after_point / 8 % 8);
    let is_point = (back >> (56 - 8 * scale) & 0xff == point) & (scale > 0);
    let fraction = !(u64::MAX >> (8 * scale));
    let joined = (front << 8, back & fraction | (back << 8 | front >> 56) & !fraction);
    let (front, back) = if has_point { joined } else { (front, back) };

    let whole_digits =
        (LONGEST as u64 - scale - u64::from(has_point)).wrapping_sub(before_digits) as i64;
    let is_plain = (before < LONGEST as u64)
        & (over_nine(front) | over_nine(back) == 0)
        & (is_point | !has_point)
        & (whole_digits > 0)
        & !(opens_with_zero & (whole_digits > 1));
    let (magnitude, sign) = (sixteen_digits(front, back) as i64, -i64::from(negative));
    ((magnitude ^ sign).wrapping_sub(sign), scale, is_plain)
}
