//! Rows between two stages of a plan, or on their way to a typed output. They hold typed values, so nothing
//! is printed or scanned again.
//!
//! ```text
//! row     cell │ separator │ cell │ ... │ LF       a row of no columns is its LF alone
//! cell    length (a byte) │ bytes                  LONG and a u32 for a longer one; NULL alone for null
//! number  scale │ units, in as few bytes as hold them, little-endian; WIDE and digits for a wide one
//! ```
//!
//! The separators and LFs say nothing. They let one writer serve packed rows and text.

use super::text::Dialect;
use crate::batch::{Places, Subset};

pub(crate) const LONG: u8 = 0xfe;
pub(crate) const NULL: u8 = Dialect::PACKED_NULL;
pub(crate) const WIDE: u8 = 0xff;

/// The start and length of the bytes of the cell at `at`, and whether it is not null. The next cell
/// starts one byte after their end.
#[inline(always)]
pub(crate) fn cell_at(rows: &[u8], at: usize) -> (usize, usize, bool) {
    match rows[at] {
        LONG => {
            std::hint::cold_path();
            (at + 5, u32::from_le_bytes(rows[at + 1..at + 5].try_into().unwrap()) as usize, true)
        }
        len => (at + 1, if len == NULL { 0 } else { len.into() }, len != NULL),
    }
}

/// Notes where the cells of the row at `start` are, as the row `at` of a batch's `columns`, and marks those
/// that are not null. Returns where the row ends.
#[inline(always)]
pub(crate) fn index_row<'a>(
    rows: &[u8],
    mut start: usize,
    at: usize,
    columns: impl ExactSizeIterator<Item = (&'a mut Places, &'a mut Subset)>,
) -> usize {
    start += usize::from(columns.len() == 0);
    for (places, valid) in columns {
        let (from, len, is_valid) = cell_at(rows, start);
        places.set(at, from..from + len);
        *valid |= Subset::from(is_valid) << at;
        start = from + len + 1;
    }
    start
}

/// The units and the scale, which may be [`WIDE`], of the number in the `len` bytes at `start`. At least
/// eight bytes must follow their first.
#[inline(always)]
pub(crate) fn small_at(rows: &[u8], start: usize, len: usize) -> (i64, u8) {
    let bytes: &[u8; 9] = rows[start..start + 9].try_into().unwrap();
    let unused = 72_u32.wrapping_sub(8 * len as u32) % 64;
    (i64::from_le_bytes(bytes[1..].try_into().unwrap()) << unused >> unused, bytes[0])
}
