//! What a job says about its output.

use std::path::{Path, PathBuf};

use crate::files::Input;
use crate::format::Format;
use crate::format::hadoop::HiveOptions;
use crate::format::text::{Dialect, Line, Variant};

/// What a job knows of its output's rows before it runs.
#[derive(Clone, Default)]
pub struct Shape {
    /// The input's format, which the output has unless the user says otherwise.
    pub(super) like: Option<(Format, Dialect)>,
    /// The path whose extensions count in place of the output's own.
    pub(super) named: Option<PathBuf>,
    pub(super) header: Option<Line>,
    /// The lines above the header, where the output is in the input's own format.
    pub(super) comments: Vec<u8>,
    /// Whether the user asked for backslash escapes.
    pub(super) escaped: bool,
    pub(super) columns: Option<usize>,
    pub(super) hive: HiveOptions,
    pub(super) whole_lines: bool,
    pub(super) reducer: Option<String>,
}

impl Shape {
    /// Rows with the columns, header and format of `input`.
    pub fn of(input: &Input) -> Self {
        let (header, hive) = (input.header().cloned(), input.options().hive.clone());
        let like = Some((input.format(), input.dialect()));
        Self { like, header, columns: input.width(), hive, ..Self::formatted_as(input) }
    }

    /// Rows in the format of `input`, with other columns and so far no header.
    pub fn formatted_as(input: &Input) -> Self {
        let dialect = input.dialect().without(Variant::SPACED | Variant::TERMINATED);
        Self {
            like: Some((input.format(), dialect)),
            escaped: input.options().escaped,
            ..Self::default()
        }
    }

    /// As [`formatted_as`](Self::formatted_as), for rows that go on from those of `input`, and so keep
    /// any space after its separators.
    pub(crate) fn extending(input: &Input) -> Self {
        let like = Some((input.format(), input.dialect().without(Variant::TERMINATED)));
        Self { like, ..Self::formatted_as(input) }
    }

    /// Starts each file with the comments of `input`, if the output has that input's format.
    #[must_use]
    pub fn with_comments_of(self, input: &Input) -> Self {
        Self { comments: input.comments().to_vec(), ..self }
    }

    /// Rows in the format of `input` with these columns, under a header of their `names` if it has one.
    pub fn with_columns(input: &Input, names: &[impl AsRef<[u8]>]) -> Self {
        let header = input.header().map(|_| Line::of_cells(names));
        Self::formatted_as(input).columns(names.len()).header(header)
    }

    /// Starts each file with `header`, if there is one. Hadoop's containers never have one.
    #[must_use]
    pub fn header(self, header: Option<Line>) -> Self {
        Self {
            columns: header.as_ref().map(|header| header.row().width()).or(self.columns),
            header,
            ..self
        }
    }

    /// This shape behind one more column, which `prefix` adds to any header.
    pub(crate) fn with_first_column(&self, prefix: impl FnOnce(&Line) -> Line) -> Self {
        let (header, columns) =
            (self.header.as_ref().map(prefix), self.columns.map(|columns| columns + 1));
        Self { like: self.like, escaped: self.escaped, header, columns, ..Self::default() }
    }

    /// This shape in one of the outputs in `dir`, which all have one format: that which the name of `dir`
    /// says, or else `like` in place of an input's.
    pub(crate) fn within(self, dir: &Path, like: Option<(Format, Dialect)>) -> Self {
        let like = self.like.map(|own| like.unwrap_or(own));
        Self { like, named: Some(dir.to_owned()), ..self }
    }

    /// How many columns an RCFile has, also where it has no row.
    #[must_use]
    pub fn columns(self, columns: usize) -> Self {
        Self { columns: Some(columns), ..self }
    }

    /// Stores each row in a container as one cell that holds the tab-separated line, as MapReduce
    /// jobs do. Text is not affected.
    #[must_use]
    pub fn whole_lines(self) -> Self {
        Self { whole_lines: true, ..self }
    }

    /// Sends each part's rows, without a header, through the shell `command`; what that prints is the part.
    /// It reads the input's own text, or TSV for a container, however the output is written.
    #[must_use]
    pub fn through(self, command: impl Into<String>) -> Self {
        Self {
            like: self.like,
            escaped: self.escaped,
            reducer: Some(command.into()),
            ..Self::default()
        }
    }
}
