//! How a file's pairs become rows, which it does not say.
//!
//! MapReduce jobs keep cells in both key and value, divided by tabs. Hive ignores the key, and divides
//! the value at its table's separator, which is `\x01` unless the table names another.

use std::io::BufRead;

use super::read::count_cells;
use super::{Pairs, Writable};
use crate::format::fault::Fault;
use crate::format::hadoop::body::Body;
use crate::format::text::Dialect;

/// The first records decide for the whole file: this many, or those that reach this size.
const FIRST_RECORDS: usize = 100;
const FIRST_BYTES: usize = 64 << 10;

const HIVE: u8 = Dialect::HIVE.separator;

#[derive(Clone, Copy, Debug)]
pub struct PairForm {
    /// Whether a row begins with its key, unless that is the empty `BytesWritable` that Hive writes.
    pub has_key: bool,
    /// What divides the value of a row without a key.
    pub separator: u8,
    /// Whether every row is known to be one cell.
    pub has_one_column: bool,
}

/// What the first records show.
#[derive(Default)]
struct PairStatistics {
    has_keys: bool,
    has_hive_separator: bool,
    /// How many cells tabs divide a key and a value into: medians, which a stray tab does not move.
    key_width: usize,
    value_width: usize,
    has_value_with_tab: bool,
    has_value_without_tab: bool,
}

impl PairStatistics {
    fn take(pairs: &mut Pairs, body: &mut Body<impl BufRead>) -> Result<Self, Fault> {
        let (mut statistics, mut size) = (Self::default(), 0);
        let (mut key_widths, mut value_widths) = (Vec::new(), Vec::new());
        while value_widths.len() < FIRST_RECORDS
            && size < FIRST_BYTES
            && let Some([key, value]) = pairs.next(body)?
        {
            statistics.has_keys |= !key.is_empty();
            statistics.has_hive_separator |= value.contains(&HIVE);
            key_widths.push(count_cells(key, b'\t'));
            value_widths.push(count_cells(value, b'\t'));
            size += key.len() + value.len();
        }
        statistics.has_value_with_tab = value_widths.iter().any(|&width| width > 1);
        statistics.has_value_without_tab = value_widths.contains(&1);
        Ok(Self { key_width: median(key_widths), value_width: median(value_widths), ..statistics })
    }
}

/// The lower median, or 0 of no widths.
fn median(mut widths: Vec<usize>) -> usize {
    widths.sort_unstable();
    widths.get(widths.len().saturating_sub(1) / 2).copied().unwrap_or(0)
}

impl PairForm {
    /// The form of a file that `is_ours` or not, under a schema of so many `columns`, if any.
    pub fn decide(
        mut pairs: Pairs,
        body: &mut Body<impl BufRead>,
        is_ours: bool,
        columns: Option<usize>,
    ) -> Result<Self, Fault> {
        let is_hives = pairs.key == Writable::Bytes;
        let tabbed =
            Self { has_key: pairs.key != Writable::Null, separator: b'\t', has_one_column: false };
        if pairs.value == Writable::Null || (columns.is_none() && !is_hives) {
            return Ok(tabbed);
        }
        let first = PairStatistics::take(&mut pairs, body)?;
        let has_key = columns.is_none_or(|columns| {
            // Where the schema is wider than both, a number is likelier an offset than a cell.
            let is_text = matches!(pairs.key, Writable::Text | Writable::Bytes);
            let has_room = columns == first.key_width + first.value_width
                || (is_text && columns > first.value_width);
            let is_named = first.has_keys || pairs.key == Writable::Text;
            is_named && has_room && !first.has_hive_separator
        });
        // Hive writes every column of a row, so one value without a tab shows that tabs are text.
        let has_tabbed_rows =
            first.has_value_with_tab && !(is_hives && first.has_value_without_tab);
        let is_tabbed =
            has_tabbed_rows && !first.has_hive_separator && !is_ours && columns != Some(1);
        Ok(Self {
            has_key,
            separator: if is_tabbed { b'\t' } else { HIVE },
            has_one_column: is_ours && !first.has_hive_separator,
        })
    }
}
