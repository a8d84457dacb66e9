//! A batch's cells that are ISO 8601 dates or timestamps, read all at once.

use super::words::{digit_pairs, over_nine};
use crate::batch::{BATCH, Lanes, Places, Subset, subset_of, words_at};
use crate::cpu::with_wide_vectors;

/// Dates such as `1996-03-13`, and timestamps such as `1996-03-13 12:34:56`.
pub(crate) struct Dates {
    /// Days or microseconds since 1970.
    pub units: Lanes<i64>,
    /// The cells that were read.
    pub plain: Subset,
}

impl Dates {
    /// Reads the `cells` of `text` in some `rows` as days.
    #[inline(never)]
    pub fn read_days(text: &[u8], cells: &Places, rows: Subset) -> Self {
        with_wide_vectors(
            #[inline(always)]
            || {
                let ([fronts, backs], mut units) = (words(text, cells, rows, [0, 2]), [0; BATCH]);
                let plain = subset_of(
                    rows,
                    #[inline(always)]
                    |at| {
                        let (days, is_date) = parse_date(fronts[at], backs[at]);
                        units[at] = days;
                        is_date & (cells.lens[at] == 10)
                    },
                );
                Self { units, plain }
            },
        )
    }

    /// Reads the `cells` of `text` in some `rows` as microseconds. A date alone is its midnight.
    #[inline(never)]
    pub fn read_microseconds(text: &[u8], cells: &Places, rows: Subset) -> Self {
        with_wide_vectors(
            #[inline(always)]
            || {
                let [fronts, backs, middles, clocks] = words(text, cells, rows, [0, 2, 10, 11]);
                let mut units = [0; BATCH];
                let plain = subset_of(
                    rows,
                    #[inline(always)]
                    |at| {
                        let (days, is_date) = parse_date(fronts[at], backs[at]);
                        let (seconds, is_clock) = parse_clock(clocks[at]);
                        let (len, middle) = (cells.lens[at], middles[at] as u8);
                        let has_clock =
                            (len == 19) & is_clock & ((middle == b' ') | (middle == b'T'));
                        let seconds = days * 86_400 + if has_clock { seconds } else { 0 };
                        units[at] = seconds.wrapping_mul(1_000_000);
                        is_date & (has_clock | (len == 10))
                    },
                );
                Self { units, plain }
            },
        )
    }
}

/// The words at some `offsets` from the start of each cell, or zeros where the text ends first.
#[inline(always)]
fn words<const N: usize>(
    text: &[u8],
    cells: &Places,
    rows: Subset,
    offsets: [usize; N],
) -> [Lanes<u64>; N] {
    let mut words = [[0; BATCH]; N];
    for (words, offset) in words.iter_mut().zip(offsets) {
        *words = words_at(text.get(offset..).unwrap_or_default(), &cells.starts, rows);
    }
    words
}

/// The two-digit number at each byte of `word`, and whether it has digits where `shape` has `0`, and the
/// other bytes of `shape`.
#[inline(always)]
fn pairs(word: u64, shape: &[u8; 8]) -> (impl Fn(u32) -> u32, bool) {
    let digits = word ^ u64::from_le_bytes(*shape);
    let punctuation = u64::from_le_bytes(shape.map(|byte| if byte == b'0' { 0 } else { 0xff }));
    let pair = move |at: u32| (digit_pairs(digits) >> (8 * at)) as u32 & 0xff;
    (pair, over_nine(digits) | digits & punctuation == 0)
}

/// The days since 1970 in the first and the last eight of ten bytes, and whether that date exists.
#[inline(always)]
fn parse_date(front: u64, back: u64) -> (i64, bool) {
    const MARCH_OF_YEAR_MINUS_400: i64 = -719_468 - 146_097;
    let ((front, front_fits), (back, back_fits)) =
        (pairs(front, b"0000-00-"), pairs(back, b"00-00-00"));
    let (century, year, month, day) = (front(0), back(0), back(3), back(6));
    let is_leap = (if year == 0 { century } else { year }) & 3 == 0;
    let length = if month == 2 { 28 + u32::from(is_leap) } else { 30 + ((month + month / 8) & 1) };
    let exists = (month.wrapping_sub(1) < 12) & (day.wrapping_sub(1) < length);
    // Years that begin in March end in their leap day. One more cycle keeps them positive.
    let year = century * 100 + year + 400 - u32::from(month < 3);
    let month = if month < 3 { month + 9 } else { month - 3 };
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day;
    (i64::from(days) - 1 + MARCH_OF_YEAR_MINUS_400, front_fits & back_fits & exists)
}

/// The seconds since midnight in `HH:MM:SS`, and whether the word is that.
#[inline(always)]
fn parse_clock(word: u64) -> (i64, bool) {
    let (pair, fits) = pairs(word, b"00:00:00");
    let (hour, minute, second) = (pair(0), pair(3), pair(6));
    (
        (hour * 3600 + minute * 60 + second).into(),
        fits & (hour < 24) & (minute < 60) & (second < 60),
    )
}
