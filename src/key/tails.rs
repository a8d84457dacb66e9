//! The last bytes of a batch's cells, as words from which numbers are read.

use super::words::{eight_digits, over_nine, repeated, word_at};
use crate::batch::{BATCH, Lanes, Places, Subset, for_each, lanes, subset_of};

/// The longest cell that is read from its tail.
pub(super) const LONGEST: usize = 16;

/// Reads the `cells` of `text` in some `rows` into `values`, and returns the rows that it has read.
///
/// `read` gets a row's place, the sixteen bytes that end where its cell does as two words, and the cell's
/// length. Near the text's start, the words are zeros. It returns the value, and whether that is right.
/// It is not asked if all cells are short natural numbers with no needless zero, which is the usual case.
#[inline(always)]
pub(super) fn read_tails(
    (text, cells): (&[u8], &Places),
    rows: Subset,
    values: &mut Lanes<i64>,
    mut read: impl FnMut(usize, (u64, u64), u64) -> (i64, bool),
) -> Subset {
    let tail = |at: usize| {
        let from =
            cells.starts[at].wrapping_add(cells.lens[at]).wrapping_sub(LONGEST as u32) as usize;
        text.get(from..from + LONGEST)
    };
    let (mut backs, mut longest) = ([0; BATCH], 0);
    for (at, &len) in cells.lens.iter().enumerate() {
        longest = longest.max(len & (rows >> at & 1).wrapping_neg() as u32);
    }
    // Most columns have no cell over eight bytes, and then half of the work folds away.
    if longest <= 8 {
        for_each(
            rows,
            #[inline(always)]
            |at| backs[at] = tail(at).map_or(0, |bytes| word_at(bytes, 8)),
        );
        if rows.count_ones() > 8 && read_naturals((&backs, &cells.lens), rows, values) {
            return rows;
        }
        return subset_of(
            rows,
            #[inline(always)]
            |at| {
                let is_read;
                (values[at], is_read) = read(at, (0, backs[at]), cells.lens[at].min(8).into());
                is_read
            },
        );
    }
    let mut fronts = [0; BATCH];
    for_each(
        rows,
        #[inline(always)]
        |at| {
            if let Some(bytes) = tail(at) {
                (fronts[at], backs[at]) = (word_at(bytes, 0), word_at(bytes, 8));
            }
        },
    );
    subset_of(
        rows,
        #[inline(always)]
        |at| {
            let is_read;
            (values[at], is_read) = read(at, (fronts[at], backs[at]), cells.lens[at].into());
            is_read
        },
    )
}

/// Reads the last `lens` bytes of `words` into `values`, if they are natural numbers in all of `rows`.
#[inline(always)]
fn read_naturals(
    (words, lens): (&Lanes<u64>, &Lanes<u32>),
    rows: Subset,
    values: &mut Lanes<i64>,
) -> bool {
    let (mut digits, mut faults) = ([0; BATCH], 0);
    for (at, digits) in digits.iter_mut().enumerate() {
        let (len, word) = (u64::from(lens[at]), words[at] ^ repeated(b'0'));
        let before = len.wrapping_mul(8).wrapping_neg() % 64;
        *digits = word >> before << before;
        // The first digit, less the least that it may be.
        let first = (word >> before & 0xff).wrapping_sub(len.wrapping_sub(1).min(1));
        let fault = over_nine(*digits) | (first | len.wrapping_sub(1)) >> 63;
        faults |= fault & (rows >> at & 1).wrapping_neg();
    }
    if faults == 0 {
        *values = lanes(
            #[inline(always)]
            |at| eight_digits(digits[at]) as i64,
        );
    }
    faults == 0
}
