//! Decides whether CSV files have a header where no flag and no column name says so.

use super::file::InputFile;
use crate::format::text::sniff::is_number;
use crate::key::fold_name;
use crate::{Error, Result};

/// The presumption that a job's text files all start with a header. It holds if there are several, and
/// all begin with the same cells in any order, none of them empty or a number. One file is enough
/// if the output names its columns.
pub(super) struct PresumedHeader {
    /// The CSV file that raised the question.
    csv: String,
    /// The first file's cells, folded and sorted.
    cells: Option<Vec<Vec<u8>>>,
    files: usize,
    writes_names: bool,
}

impl PresumedHeader {
    pub fn new(csv: String, writes_names: bool) -> Self {
        Self { csv, cells: None, files: 0, writes_names }
    }

    /// Checks the first row of one more `file`.
    pub fn admit(&mut self, file: &InputFile) -> Result<()> {
        let Some(header) = file.layout.findings.names.as_ref().filter(|_| file.layout.has_header)
        else {
            return Ok(());
        };
        let mut cells: Vec<_> = header.names().iter().map(|name| fold_name(name)).collect();
        cells.sort();
        self.files += 1;
        let are_names = cells.iter().all(|cell| !cell.is_empty() && !is_number(cell));
        let is_same = *self.cells.get_or_insert_with(|| cells.clone()) == cells;
        if are_names && is_same { Ok(()) } else { Err(self.question()) }
    }

    /// Checks that the files were enough to tell, and returns any note for the user.
    pub fn confirm(&self) -> Result<Option<String>> {
        match self.files {
            1 if self.writes_names => Ok(Some(format!(
                "{}: took its first row for the columns' names; give --no-header if it is data",
                self.csv
            ))),
            1 => Err(self.question()),
            _ => Ok(None),
        }
    }

    fn question(&self) -> Error {
        Error::Usage(format!(
            "{}: its first row may be a header or data; give --header or --no-header",
            self.csv
        ))
    }
}
