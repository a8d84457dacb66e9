//! What lets a reader skip rows that the job would drop anyway.

use super::{ColumnArray, ColumnChunk};

/// What a file's statistics say of one column in a run of rows, such as a row group.
#[derive(Clone)]
pub(crate) struct Bounds {
    /// Two rows: no value is less than the first, or greater than the second. Neither need occur.
    pub range: Option<ColumnArray>,
    pub may_have_nulls: bool,
    pub may_have_values: bool,
}

impl Bounds {
    /// Those of a column that has no statistics.
    pub const UNKNOWN: Self = Self { range: None, may_have_nulls: true, may_have_values: true };
}

/// The conditions that follow a scan. The job checks them again, so a reader may ignore this.
pub(crate) trait ScanFilter: Send + Sync {
    /// The columns that it reads.
    fn columns(&self) -> &[usize];

    /// Whether it has no condition, so that all rows pass.
    fn is_empty(&self) -> bool;

    /// Whether any row may pass whose columns lie within their `bounds`.
    fn may_match(&self, bounds: &dyn Fn(usize) -> Bounds) -> bool;

    /// The columns of each *stage*: some of its conditions, for which the other columns need not be decoded.
    fn stages(&self) -> Vec<&[usize]>;

    /// Whether to run `stage` on the next chunk. One that drops few rows is switched off for a while.
    fn is_due(&self, stage: usize) -> bool;

    /// Clears the bits of `passing`, 64 to a word, whose rows of `chunk` fail `stage`. The chunk needs only that
    /// stage's columns. Returns false if a row has a bad value, which no later stage may hide.
    fn select(&self, stage: usize, chunk: &ColumnChunk, passing: &mut [u64]) -> bool;
}
