//! A result whose plan is about to change, which the next update retracts whole.
//!
//! The new plan may end in another kind of sink, or have keys of other types. The old rows then go under
//! missing keys.

use super::delta_reducer::DeltaReducer;
use super::result::ResultRows;
use crate::live::state::Delta;
use crate::{Dialect, KeyLayout, Result};

pub(super) enum SetAsideResult {
    /// What a reducer makes of records whose keys have a layout.
    Reduced(DeltaReducer, Delta, KeyLayout),
    /// The rows that a plan's last stage has kept.
    Kept(ResultRows),
}

impl SetAsideResult {
    /// Shows `visit` each of its rows, as a line of the output, which has `dialect`.
    pub fn for_each_line(self, dialect: Dialect, mut visit: impl FnMut(&[u8])) -> Result<()> {
        match self {
            Self::Reduced(mut reducer, delta, _) => {
                let mut scratch = Vec::new();
                reducer.run(&delta, &mut |_, row, _| {
                    row.spelled(dialect, &mut scratch).map(&mut visit)
                })
            }
            Self::Kept(rows) => rows.for_each(|_, line, _| visit(line)),
        }
    }
}

impl KeyLayout {
    /// Appends the key of the group whose fields all have `cell`. An empty one is missing in any type.
    #[inline(always)]
    pub(super) fn push_group_of(&self, cell: &[u8], out: &mut Vec<u8>) {
        for field in &self.fields()[..self.grouping] {
            let _ = field.encode(cell, &self.notation, out);
        }
    }
}
