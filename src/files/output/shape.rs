//! What a job says about its output.

use std::path::{Path, PathBuf};

use super::ColumnType;
use crate::files::Input;
use crate::format::Format;
use crate::format::encode::OutputColumn;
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
    /// The input whose cells the rows are made of, and whether they are its own rows.
    input: Option<Input>,
    pub(super) has_input_rows: bool,
    /// What a typed format calls the columns, where text has no header.
    pub(super) names: Option<Line>,
    /// Those of the first columns after any count.
    types: Vec<ColumnType>,
    /// Whether the first column is a count of changes.
    pub(super) is_counted: bool,
    pub(super) copies_lines: bool,
}

impl Shape {
    /// Rows with the columns, header and format of `input`.
    pub fn of(input: &Input) -> Self {
        let (header, hive) = (input.header().cloned(), input.options().hive.clone());
        let like = Some((input.format(), input.dialect()));
        let columns = input.width();
        Self { like, header, columns, hive, has_input_rows: true, ..Self::formatted_as(input) }
    }

    /// Rows in the format of `input`, with other columns and so far no header.
    pub fn formatted_as(input: &Input) -> Self {
        let dialect = input.dialect().without(Variant::SPACED | Variant::TERMINATED);
        Self {
            like: Some((input.format(), dialect)),
            escaped: input.options().escaped,
            input: Some(input.clone()),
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
        Self::formatted_as(input).named(names).header(header)
    }

    /// Gives the columns these `names` in Parquet, Arrow and JSON Lines, if there is no header to give any.
    #[must_use]
    pub fn named(self, names: &[impl AsRef<[u8]>]) -> Self {
        Self { names: Some(Line::of_cells(names)), ..self.columns(names.len()) }
    }

    /// Gives the first columns these `types` in Parquet, Arrow and JSON Lines. Any others are text, or in the
    /// shape [of an input](Self::of) have that input's types. A table or a query finds its own types.
    #[must_use]
    pub fn types(self, types: impl IntoIterator<Item = ColumnType>) -> Self {
        Self { types: types.into_iter().collect(), ..self }
    }

    /// The input whose cells the rows are made of.
    pub(super) fn input(&self) -> Option<&Input> {
        self.input.as_ref()
    }

    /// Whether its input has no row to show its columns.
    pub(super) fn has_unknown_columns(&self) -> bool {
        self.input().is_some_and(|input| input.width().is_none())
    }

    /// The columns after any count.
    pub(super) fn column_types(&self) -> Vec<OutputColumn> {
        let column = |place: usize| match (self.types.get(place), &self.input) {
            (Some(own), _) => own.clone(),
            (None, Some(input)) if self.has_input_rows => ColumnType::of(input, place),
            (None, input) => input.as_ref().map_or_else(ColumnType::text, ColumnType::text_of),
        };
        let count = self.columns.map(|count| count - usize::from(self.is_counted));
        let unknown = self.types.len().max(self.input.is_none().into());
        (0..count.unwrap_or(unknown)).map(|place| column(place).0).collect()
    }

    /// Says that the job can write each row as the line of JSON that it came as. If the output is JSON Lines,
    /// it then [takes such lines](super::Output::copies_lines) as they are, in place of cells.
    #[must_use]
    pub fn copying_lines(self) -> Self {
        Self { copies_lines: true, ..self }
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

    /// This shape behind a column of counts, which `prefix` adds to any names.
    pub(crate) fn with_first_column(&self, prefix: impl Fn(&Line) -> Line) -> Self {
        let types = || self.column_types().into_iter().map(ColumnType).collect();
        let names = self.names.as_ref().or(self
            .input
            .as_ref()
            .filter(|_| self.has_input_rows)
            .and_then(Input::names));
        Self {
            like: self.like,
            escaped: self.escaped,
            header: self.header.as_ref().map(&prefix),
            columns: self.columns.map(|columns| columns + 1),
            input: self.input.clone(),
            names: Some(names.map_or_else(|| prefix(&Line::of_cells([""])), &prefix)),
            types: if self.has_input_rows { types() } else { self.types.clone() },
            is_counted: true,
            ..Self::default()
        }
    }

    /// This shape in one of the outputs in `dir`, which all have one format: that which the name of `dir`
    /// says, or else `like` in place of an input's.
    pub(crate) fn within(self, dir: &Path, like: Option<(Format, Dialect)>) -> Self {
        let like = self.like.map(|own| like.unwrap_or(own));
        Self { like, named: Some(dir.to_owned()), ..self }
    }

    /// How many columns an RCFile or a typed file has, also where it has no row.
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
