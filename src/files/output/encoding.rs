//! How an output's rows are formatted as text, and which format that text is then encoded in.

use super::format::OutputFormat;
use crate::format::text::Dialect;

/// The dialect of lines that are yet to be packed into a container, or have come out of one.
pub(super) const LINES: Dialect = Dialect { hive: true, ..Dialect::TSV };

/// All that decides the bytes of an output's files, besides its rows.
#[derive(Default)]
pub(super) struct FileEncoding {
    /// The dialect in which the output takes rows.
    pub dialect: Dialect,
    pub crlf: bool,
    /// The text before each file's first row.
    pub header: Vec<u8>,
    /// Whether its rows are ready lines of JSON.
    pub copies_lines: bool,
    /// `None` where the text is written as it is.
    pub format: Option<Box<dyn OutputFormat>>,
}

impl FileEncoding {
    /// What the names of part files end in.
    pub fn extension(&self) -> String {
        self.format.as_ref().map_or("", |format| format.extension()).into()
    }

    /// Whether a row must be held whole to be encoded.
    pub fn needs_whole_rows(&self) -> bool {
        self.format.as_ref().is_some_and(|format| format.row_dialect().is_some())
    }
}
