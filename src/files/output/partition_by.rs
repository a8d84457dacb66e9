//! The columns of `--partition-by`: where they are in an output's rows, and the directories that they name.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;
use std::sync::OnceLock;

use super::{ColumnType, Shape};
use crate::format::encode::{OutputSchema, SortColumn};
use crate::format::partition_name;
use crate::format::text::{Dialect, Line, Row, Variant};
use crate::key::{Column, ColumnNames, same_name};
use crate::{Error, Result};

/// The most bytes in a directory's name, on Linux's file systems and in HDFS. A result on S3 keeps to it
/// too, so that it can be copied.
const LONGEST_NAME: usize = 255;

/// The columns whose values name an output's directories, and which its files leave out.
pub(crate) struct PartitionBy {
    given: Vec<Column>,
    /// That of the rows which the job makes, with these columns.
    shape: Shape,
    /// The columns in the order of the directories, or why they were not found.
    found: OnceLock<Result<Vec<PartitionColumn>, String>>,
    /// For a typed output, the columns of the rows which the job makes.
    row_schema: OnceLock<OutputSchema>,
}

pub(crate) struct PartitionColumn {
    /// Counted from 0.
    pub place: usize,
    name: Vec<u8>,
}

impl PartitionBy {
    pub(super) fn new(given: &[Column], shape: &Shape) -> Self {
        let (found, row_schema) = Default::default();
        Self { given: given.into(), shape: shape.clone(), found, row_schema }
    }

    /// The columns as the user gave them.
    pub(super) fn describe(&self) -> String {
        Vec::from_iter(self.given.iter().map(Column::to_string)).join(", ")
    }

    fn has_header(&self) -> bool {
        self.shape.header.is_some()
    }

    /// Finds the columns, unless that has been done. `carried` has a name, or an empty one, for each column
    /// after any count. It names those that the shape does not.
    pub fn settle(&self, carried: impl IntoIterator<Item = String>) -> Result<()> {
        let names = self.names(carried);
        let problem = match self.found.get_or_init(|| self.find(&names)) {
            // An empty input may have any columns. If there is a row after all, that fails.
            _ if self.shape.has_unknown_columns() => return Ok(()),
            Ok(found) if found.len() == names.len() => {
                "every column would become a directory name, so no column is left for the files; \
                 partition by fewer columns"
            }
            Ok(_) => return Ok(()),
            Err(problem) => problem,
        };
        Err(refusal(problem))
    }

    /// As [`settle`](Self::settle), with what the shape knows.
    pub fn settle_by_shape(&self, is_typed: bool) -> Result<()> {
        if self.found.get().is_some() && !self.has_header() {
            return Ok(());
        }
        let has_width = is_typed || self.shape.columns.is_some();
        let columns = if has_width { self.shape.column_types() } else { Vec::new() };
        self.settle(columns.into_iter().map(|column| column.name))
    }

    /// The name of each column, as far as the rows' width is known. Those that have none are `c1`, `c2` and
    /// so on, as in a typed file.
    fn names(&self, carried: impl IntoIterator<Item = String>) -> Vec<Vec<u8>> {
        let (shape, counts) = (&self.shape, usize::from(self.shape.is_counted));
        let line = shape.header.as_ref().or(shape.names.as_ref());
        let mut names = line.map(Line::names).unwrap_or_default();
        names.pop_if(|_| line.is_some_and(|line| line.row().is_terminated()));
        for (place, name) in (counts..).zip(carried).filter(|_| !self.has_header()) {
            names.resize(names.len().max(place + 1), Vec::new());
            if names[place].is_empty() {
                names[place] = name.into();
            }
        }
        for (place, name) in names.iter_mut().enumerate().filter(|own| own.1.is_empty()) {
            *name = format!("c{}", place + 1 - counts).into();
        }
        names
    }

    fn find(&self, names: &[Vec<u8>]) -> Result<Vec<PartitionColumn>, String> {
        let known = (!names.is_empty()).then(|| ColumnNames::from(names.to_vec()));
        let mut found: Vec<PartitionColumn> = Vec::new();
        for column in &self.given {
            let place = column.resolve(known.as_ref())?;
            let name = names.get(place).cloned().unwrap_or(format!("c{}", place + 1).into());
            let shown = String::from_utf8_lossy(&name);
            if found.iter().any(|earlier| earlier.place == place) {
                return Err(format!("the column {shown:?} is given twice"));
            }
            // A reader would take the files' column, and pass over the directories.
            if names.iter().filter(|other| same_name(other, &name)).count() > 1 {
                return Err(format!(
                    "several columns are named {shown:?}; rename or leave out all but one"
                ));
            }
            found.push(PartitionColumn { place, name });
        }
        Ok(found)
    }

    /// The columns, in the order of the directories.
    pub fn columns(&self) -> Result<&[PartitionColumn]> {
        let found = self.found.get().expect("the columns are settled before rows are written");
        found.as_deref().map_err(|problem| refusal(problem))
    }

    /// Their places in a row, from left to right.
    pub fn places(&self) -> Vec<usize> {
        let columns = self.columns().unwrap_or_default();
        let mut places = Vec::from_iter(columns.iter().map(|column| column.place));
        places.sort_unstable();
        places
    }

    /// The shape of text files and containers, which lack the columns.
    pub(super) fn shape_of_files(&self) -> Result<Shape> {
        let mut shape = self.shape.clone();
        if let Some(header) = &self.shape.header {
            self.found.get_or_init(|| self.find(&self.names([])));
            let (row, mut text) = (header.row(), Vec::new());
            append_other_cells(&row, &self.places(), row.dialect(), &mut text)?;
            shape.header = Some((text, row.dialect()).into());
        }
        shape.columns = shape.columns.map(|all| all.saturating_sub(self.given.len()).max(1));
        // The input's schema describes rows that have all columns.
        shape.hive = Default::default();
        Ok(shape)
    }

    /// The schema of typed files, which lack the columns, for `rows` that have them.
    pub(super) fn schema_of_files(&self, rows: OutputSchema) -> OutputSchema {
        let (rows, places) = (self.row_schema.get_or_init(|| rows), self.places());
        let place_in_file = |place| places.binary_search(&place).err().map(|before| place - before);
        let columns = rows.columns.iter().enumerate().filter(|own| place_in_file(own.0).is_some());
        // A partition column has one value in each file, so the keys after it are in order there.
        let sorted_by = rows.sorted_by.iter().filter_map(|key| {
            place_in_file(key.column).map(|column| SortColumn { column, ..*key })
        });
        OutputSchema {
            columns: columns.map(|own| own.1.clone()).collect(),
            sorted_by: sorted_by.collect(),
            ..*rows
        }
    }

    /// For a typed output whose columns are settled, those of the rows which the job makes.
    pub fn row_schema(&self) -> Option<&OutputSchema> {
        self.row_schema.get()
    }

    /// The texts that are null in the column at `place`, besides the dialect's own null.
    pub fn null_texts(&self, place: usize) -> Vec<Vec<u8>> {
        match self.row_schema().and_then(|schema| schema.columns.get(place)) {
            Some(column) => column.null_texts.clone(),
            None => {
                self.shape.input().map_or_else(ColumnType::text, ColumnType::text_of).0.null_texts
            }
        }
    }

    /// The directory, within the output, for rows that have these `values` in the columns.
    pub fn directory<'v>(
        &self,
        values: impl IntoIterator<Item = Option<&'v [u8]>>,
    ) -> Result<PathBuf> {
        let names = self.columns()?.iter().zip(values).map(|(column, value)| {
            let name = partition_name::format(&column.name, value);
            if name.len() > LONGEST_NAME {
                return Err(column.too_long(value));
            }
            Ok(OsString::from_vec(name))
        });
        names.collect()
    }
}

impl PartitionColumn {
    /// The error for a `value` that no directory's name can hold.
    #[cold]
    pub fn too_long(&self, value: Option<&[u8]>) -> Error {
        let name = partition_name::format(&self.name, value);
        Error::Output(format!(
            "--partition-by: the directory name \"{:.60}...\" has {} bytes, and a file system takes \
             {LONGEST_NAME} at most; partition by a shorter value, such as the first characters of this one",
            String::from_utf8_lossy(&name),
            name.len()
        ))
    }
}

fn refusal(problem: &str) -> Error {
    Error::Usage(format!("--partition-by: {problem}"))
}

/// Appends `row` as `dialect` spells it, without the cells at `places`, which ascend.
#[inline(always)]
pub(crate) fn append_other_cells(
    row: &Row<'_>,
    places: &[usize],
    dialect: Dialect,
    out: &mut Vec<u8>,
) -> Result<()> {
    if !dialect.variant.is_plain() || !row.reads_as(dialect) {
        return convert_other_cells(row, places, dialect, out);
    }
    let (line, start, mut from) = (row.bytes(), out.len(), 0);
    for &place in places {
        let Some(cell) = row.span(place, place) else { break };
        let at = cell.as_ptr().addr() - line.as_ptr().addr();
        crate::copy::append(out, &line[from..at]);
        from = at + cell.len() + 1;
    }
    match line.get(from..) {
        Some(rest) => crate::copy::append(out, rest),
        // The last cell is gone, and so the separator before it goes too.
        None => out.truncate(out.len().saturating_sub(1).max(start)),
    }
    Ok(())
}

#[inline(never)]
fn convert_other_cells(
    row: &Row<'_>,
    places: &[usize],
    dialect: Dialect,
    out: &mut Vec<u8>,
) -> Result<()> {
    let cells = row.cells().take(row.width() - usize::from(row.is_terminated())).enumerate();
    let others = cells.filter(|(place, _)| !places.contains(place));
    dialect.push_each(others, out, |(_, cell), out| cell.write(dialect, out))?;
    out.extend(dialect.variant.has(Variant::TERMINATED).then_some(dialect.separator));
    Ok(())
}
