//! Inputs and outputs that follow the job's own read and write options.

use std::ops::Range;
use std::path::Path;

use super::Job;
use crate::Result;
use crate::files::{Input, Needs, Output, RightTable, Shape};
use crate::key::Column;

/// A column as a program gives it: a header name, an index from 0, or a [`Column`] from a flag.
// It is not `Into<Column>`, because clap would parse flags by `From<&str>` and take numbers for names.
pub trait IntoColumn {
    /// The column.
    fn into_column(self) -> Column;
}

impl IntoColumn for &str {
    fn into_column(self) -> Column {
        Column::Name(self.to_owned())
    }
}

impl IntoColumn for usize {
    fn into_column(self) -> Column {
        Column::Index(self)
    }
}

impl IntoColumn for Column {
    fn into_column(self) -> Column {
        self
    }
}

impl Job {
    /// Opens a file, a directory, a glob or a pipe with the job's [read options](Self::read_options).
    ///
    /// It also finds `columns`, which are header names or indexes from 0, and returns their indexes for
    /// [`Row::cell`](crate::Row::cell): `let (events, [user, time]) = job.open(path, ["user", "time"])?`.
    pub fn open<const N: usize>(
        &self,
        path: impl AsRef<Path>,
        columns: [impl IntoColumn; N],
    ) -> Result<(Input, [usize; N])> {
        self.open_columns(path.as_ref(), columns.map(IntoColumn::into_column), false)
    }

    /// As [`open`](Self::open), for a graph that reads only `columns`. A columnar file then skips the others.
    pub fn open_only<const N: usize>(
        &self,
        path: impl AsRef<Path>,
        columns: [impl IntoColumn; N],
    ) -> Result<(Input, [usize; N])> {
        self.open_columns(path.as_ref(), columns.map(IntoColumn::into_column), true)
    }

    fn open_columns<const N: usize>(
        &self,
        path: &Path,
        columns: [Column; N],
        nothing_else: bool,
    ) -> Result<(Input, [usize; N])> {
        let needs = Needs { columns: columns.to_vec(), nothing_else, ..Needs::columns([]) };
        let (input, mut indexes) =
            (self.input(&[path.into()], self.read_options(), &needs)?, [0; N]);
        for (index, column) in indexes.iter_mut().zip(&columns) {
            *index = input.column(column)?;
        }
        Ok((input, indexes))
    }

    /// Opens the two inputs of a join, and reads only some `columns` of each. `right` says how the second
    /// differs from the first. Their files together may show that they have headers.
    pub fn open_pair(
        &self,
        paths: [impl AsRef<Path>; 2],
        columns: [Range<usize>; 2],
        right: &RightTable,
    ) -> Result<[Input; 2]> {
        let (paths, needs) =
            (paths.map(|path| [path.as_ref().to_owned()]), columns.map(Needs::columns));
        let options = [self.read_options(), &right.options(self.read_options())];
        self.inputs([0, 1].map(|side| (&paths[side][..], options[side], &needs[side])))
    }

    /// An [output](Self::output) at `path`, or `-` for standard output, with the job's
    /// [write options](Self::write_options).
    pub fn create(&self, path: impl AsRef<Path>, shape: &Shape) -> Result<Output> {
        self.output(Some(path.as_ref()), self.write_options(), shape)
    }
}
