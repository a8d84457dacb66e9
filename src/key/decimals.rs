//! A batch's cells that are plain integers or decimals, read all at once.

use super::Notation;
use super::numeral::sixteen_digits;
use super::tails::{LONGEST, read_tails};
use super::words::{over_nine, repeated};
use crate::batch::{BATCH, Lanes, Places, Subset, lanes, subset};
use crate::cpu::with_wide_vectors;

/// Adding this to a float under 2^51 rounds it to an integer, which is then in the sum's low bits.
const ROUNDER: f64 = (3_u64 << 51) as f64;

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
                    &mut units,
                    #[inline(always)]
                    |at, (front, back), len| {
                        let (units, scale, is_plain) = parse(front, back, len, point);
                        scales[at] = scale as u8;
                        (units, is_plain)
                    },
                );
                Self { units, scales, plain }
            },
        )
    }

    /// The shortest decimals that read back as the `floats` in some `rows`, where those have few digits.
    ///
    /// No two decimals of up to 15 digits read as the same float, so the first one that does is the shortest.
    #[inline(never)]
    pub fn of_floats(floats: &Lanes<f64>, rows: Subset) -> Self {
        with_wide_vectors(
            #[inline(always)]
            || {
                let (mut own, mut power) =
                    (Self { units: [0; BATCH], scales: [0; BATCH], plain: 0 }, 1.0);
                for scale in 0..8 {
                    let units: Lanes<f64> = lanes(|at| floats[at] * power + ROUNDER);
                    let is_exact = |at: usize| {
                        let rounded = units[at] - ROUNDER;
                        (rounded.abs() < 1e15) & (rounded / power == floats[at])
                    };
                    let exact = subset(is_exact) & rows & !own.plain;
                    for (at, units) in units.iter().enumerate() {
                        let units = units.to_bits().wrapping_sub(ROUNDER.to_bits()) as i64;
                        own.units[at] |= units & -((exact >> at & 1) as i64);
                        own.scales[at] |= scale * (exact >> at & 1) as u8;
                    }
                    (own.plain, power) = (own.plain | exact, power * 10.0);
                    if own.plain == rows {
                        break;
                    }
                }
                own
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
