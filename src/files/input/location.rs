//! The place of a row, kept after its chunk has gone.

use std::fmt::Display;

use super::Origin;
use crate::Error;

/// Making one reads only the row's chunk. The lines before that are counted if it is reported.
pub(crate) struct RowLocation(Origin);

impl Origin {
    /// The place of the row that follows the text `before` in the chunk.
    pub fn mark(&self, before: &[u8]) -> RowLocation {
        RowLocation(Self { lines: self.lines_to(before), dropped: Vec::new(), ..self.clone() })
    }

    /// The place of the row that follows `count` rows or lines of the file, from the chunk's start.
    pub fn mark_row(&self, count: u64) -> RowLocation {
        RowLocation(Self { lines: self.lines + count, dropped: Vec::new(), ..self.clone() })
    }
}

impl RowLocation {
    /// As [`Origin::error`].
    pub fn error(&self, column: Option<usize>, problem: impl Display) -> Error {
        self.0.error(&[], column, problem)
    }

    /// What messages call all files of the row's input.
    pub fn input(&self) -> String {
        let input = &self.0.input;
        match input.0.files.len() - 1 {
            0 => self.0.file().name(),
            more => format!("{} and {more} more file(s)", input.0.files[0].name()),
        }
    }
}
