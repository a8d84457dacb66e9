//! Where a chunk came from, so that an error can name its file and line.
//!
//! Lines before a split are counted only when an error needs them.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use super::file::InputFile;
use super::format::ChunkReader;
use super::{Input, WRONG_GUESS};
use crate::format::text::{CellRules, Dialect, Row, Scan};
use crate::key::HEADER_ADVICE;
use crate::storage::ByteStream;
use crate::{Error, Result};

/// `problem` without the advice to give `--header`, which may be its only advice.
fn without_header_advice(problem: &str) -> String {
    let only = format!("; give {}", HEADER_ADVICE.trim_end_matches(", or "));
    problem.strip_suffix(&only).unwrap_or(problem).replacen(HEADER_ADVICE, "", 1)
}

/// The place of a chunk's first row.
#[derive(Clone)]
pub(crate) struct Origin {
    pub(super) input: Input,
    pub(super) file: usize,
    /// The chunk starts `lines` lines after this offset of the file.
    pub(super) offset: u64,
    pub(super) lines: u64,
    /// For each line that was taken out of the chunk, how many of its remaining lines stand before that.
    pub(super) dropped: Vec<u32>,
    /// Whether any row may end in the CR of a CRLF.
    pub has_cr: bool,
    /// Whether the reader has left the cells of some columns empty, as not [wanted](Self::wanted).
    pub(super) is_pruned: bool,
    /// The chunk's share of its file's text size, unless that is the length of its text.
    pub size: Option<usize>,
    /// How many lines of JSON the chunk has, until they are decoded.
    pub(super) undecoded_lines: Option<usize>,
    /// Whether any row [stands for a line](Self::push_fault) that could not be read.
    pub(super) has_faults: bool,
}

impl Origin {
    /// The start of one of the files of `input`.
    pub(super) fn new(input: &Input, file: usize) -> Self {
        Self {
            input: input.clone(),
            file,
            offset: 0,
            lines: 0,
            dropped: Vec::new(),
            has_cr: true,
            is_pruned: false,
            size: None,
            undecoded_lines: None,
            has_faults: false,
        }
    }

    /// A reader of `split` of its file, whose `bytes` start at the split.
    pub(super) fn reader(
        self,
        bytes: ByteStream,
        split: Range<u64>,
    ) -> Result<Box<dyn ChunkReader>> {
        self.file().format().reader(self, bytes, split)
    }

    /// Where the columns that the job reads are in its file. `None` is all of them.
    pub(super) fn wanted(&self) -> Option<Vec<usize>> {
        let columns = &self.input.1.as_ref()?.columns;
        Some(columns.iter().map(|&column| self.file().place_of(column)).collect())
    }

    /// What the user and the job have said of the cells.
    pub fn cell_rules(&self) -> Option<&Arc<CellRules>> {
        let projection = self.input.1.as_ref().filter(|_| self.is_pruned);
        let guard = projection.and_then(|projection| projection.guard.as_ref());
        guard.or(self.input.0.cell_rules.as_ref())
    }

    /// The name of the epoch that its file is in, if its input was opened as epochs.
    pub fn epoch(&self) -> Option<&str> {
        let epochs = &self.input.0.epochs;
        let started = epochs.partition_point(|&(first_file, _)| first_file <= self.file);
        Some(&epochs[..started].last()?.1)
    }

    pub(super) fn file(&self) -> &InputFile {
        &self.input.0.files[self.file]
    }

    /// How many columns the header promises (0 without one), and whether blank lines are rows.
    pub fn rules(&self) -> (usize, bool) {
        let (input, file) = (&self.input.0, self.file());
        let names = input.names.as_ref().filter(|_| file.layout.has_header);
        let columns = names.map_or(0, |names| names.len() - self.input.spared_columns());
        (columns, input.blank_lines || !file.layout.format.is_text() || self.is_partitioned_part())
    }

    /// Whether a job wrote its file into a partition. A row whose cells are all empty still has its
    /// directory's values there.
    fn is_partitioned_part(&self) -> bool {
        !self.input.partition_columns().is_empty()
            && (self.file().path().file_name())
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"part-r-"))
    }

    /// The lines from its offset to the row that follows the text `before` in the chunk.
    pub(super) fn lines_to(&self, before: &[u8]) -> u64 {
        let kept = count_lines(before, self.file().layout.dialect);
        self.lines + kept + self.dropped.partition_point(|&above| u64::from(above) <= kept) as u64
    }

    /// The error for the row that follows the text `before` in the chunk.
    #[cold]
    pub fn error(&self, before: &[u8], column: Option<usize>, problem: impl Display) -> Error {
        let file = self.file();
        let line = match if self.offset == 0 { Ok(0) } else { file.format().count_before(self) } {
            Ok(lines) => lines + self.lines_to(before) + 1,
            Err(cause) => return file.error(cause),
        };
        let unit = if file.format().has_lines() { "line" } else { "row" };
        let mut place = format!("{}, {unit} {line}", file.name());
        if let Some(column) = column {
            place +=
                &format!(", column {}", file.place_of(column).checked_add(1).unwrap_or(column + 1));
            if let Some(name) = self.input.0.names.as_ref().and_then(|names| names.get(column))
                && !name.is_empty()
            {
                place += &format!(" ({})", String::from_utf8_lossy(name));
            }
        }
        let mut problem = problem.to_string();
        if let Some(column) = column.filter(|_| problem.ends_with(WRONG_GUESS)) {
            problem += &self.wrong_guess_advice(column);
        }
        match file.layout.has_header {
            true => Error::input(place, without_header_advice(&problem)),
            false => Error::input(place, problem),
        }
    }

    /// Marks the row that `text` ends with as standing for a `line` that has a `problem`. The row gets two
    /// cells past the header's last, so every mapper rejects it in its turn.
    pub(super) fn push_fault(&mut self, line: &[u8], problem: &str, text: &mut Vec<u8>) {
        for cell in [problem.as_bytes(), line] {
            text.push(Dialect::CONTAINER.separator);
            Dialect::push_quoted(cell, text);
        }
        self.has_faults = true;
    }

    /// The line that `row` stands for and its error, if it is a [fault](Self::push_fault).
    pub fn fault(&self, row: &Row<'_>) -> Option<(Vec<u8>, Error)> {
        let width = self.input.width().filter(|_| self.has_faults)?;
        let [problem, line] = [row.get(width)?, row.get(width + 1)?].map(|cell| cell.text());
        Some((line.into_owned(), Error::bad_row(String::from_utf8_lossy(&problem))))
    }

    /// The error for a row that is past the limit.
    #[cold]
    pub(super) fn too_long(&self, before: &[u8]) -> Error {
        let limit = bytesize::ByteSize(self.input.0.reading.limits.row as u64);
        let layout = &self.file().layout;
        let or_quote = if layout.dialect.quoted && layout.format.is_text() {
            ", or a quote in it is never closed"
        } else {
            ""
        };
        let problem = format!(
            "the row that begins here is longer than {limit}{or_quote}; raise --memory or lower --workers: a row may take 1/32 of a worker's share of memory, up to 64 MiB"
        );
        self.error(before, None, problem)
    }

    /// The error for a last row that ends inside quotes.
    #[cold]
    pub(super) fn unclosed(&self, before: &[u8]) -> Error {
        let problem = match self.file().layout.dialect {
            Dialect { quoted: false, .. } => {
                "the row that begins here ends in a backslash that escapes nothing; the file may \
                 be cut short"
            }
            _ if self.input.options().escaped => {
                "a quote in the row that begins here is never closed"
            }
            _ => {
                "a quote in the row that begins here is never closed; give --escaped if the file \
                 writes a quote inside a cell as \\\""
            }
        };
        self.error(before, None, problem)
    }
}

/// The lines of a text file in `text`, or the rows of a container.
pub(super) fn count_lines(text: &[u8], dialect: Dialect) -> u64 {
    if dialect == Dialect::CONTAINER && memchr::memchr(b'"', text).is_some() {
        let mut scan = Scan::default();
        let _ = scan.run(text, Dialect::CONTAINER);
        return scan.rows(text).count() as u64;
    }
    memchr::memchr_iter(b'\n', text).count() as u64
}
