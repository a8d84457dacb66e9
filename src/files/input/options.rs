//! What users and jobs say about how to read.

use encoding_rs::Encoding;

use crate::format::hadoop::{HiveOptions, HiveSchema, Serde};
use crate::format::{Delimiter, Format};
use crate::key::{Column, Notation};

/// How inputs are read. Each field is the flag of its name. By default all is detected from the files.
#[derive(Clone, Default)]
pub struct ReadOptions {
    /// The format, in place of the one that magic bytes, the extension and the first rows show.
    pub format: Option<Format>,
    /// What divides the cells. Setting it does not turn on quoting.
    pub delimiter: Option<Delimiter>,
    /// Each file starts with a header.
    pub header: bool,
    /// No file has a header.
    pub no_header: bool,
    /// Lines that start with this prefix are skipped.
    pub comment: Option<String>,
    /// How many rows to drop from the end of each text file.
    pub footer: Option<usize>,
    /// Backslash escapes are read and written.
    pub escaped: bool,
    /// Backslashes are plain text, even before a separator or a line end.
    pub no_escapes: bool,
    /// Further cell texts that mean null.
    pub nulls: Vec<String>,
    /// The encoding from which text is converted to UTF-8.
    pub encoding: Option<&'static Encoding>,
    /// How numbers and times are written.
    pub notation: Notation,
    /// The columns of Hive tables.
    pub hive: HiveOptions,
}

/// How a join's second table is read, where it is not like the first.
#[derive(Clone, Default)]
pub struct RightTable {
    /// Its columns, if they are not the first table's.
    pub right_schema: Option<HiveSchema>,
    /// How it stores its cells, if not as the first table does.
    pub right_serde: Option<Serde>,
}

impl RightTable {
    /// How the second table is read, where the first is read with `left`.
    pub fn options(&self, left: &ReadOptions) -> ReadOptions {
        let schema = self.right_schema.as_ref().or(left.hive.schema.as_ref()).cloned();
        let hive = HiveOptions { schema, serde: self.right_serde.or(left.hive.serde) };
        ReadOptions { hive, ..left.clone() }
    }
}

/// What a job does with an input's cells. It settles what a file's first rows leave open.
#[derive(Clone, Default)]
pub struct Needs {
    /// The columns that the job keys by or computes on. A name among them means there is a header.
    pub columns: Vec<Column>,
    /// Whether the job names a column elsewhere, which also means there is a header.
    pub header: bool,
    /// Names that the job uses elsewhere, which may be another input's. They mean that there is a header, unless
    /// all are those of partition directories.
    pub other_names: Vec<String>,
    /// For SQL, the names in the query, of which any may be this input's columns. Hive's text then has no
    /// header unless the user says so.
    pub possible_names: Option<Vec<String>>,
    /// Whether it reads no other column, so that a columnar file need not decode the others. Asking a
    /// [`Row`](crate::Row) of such a file for one of them fails the job.
    pub nothing_else: bool,
    /// Whether its result has only columns that it names, so that it does not miss a JSON key that is no
    /// column. `nothing_else` implies this.
    pub names_all: bool,
    /// Whether it matches rows by key, where a whole line taken for a key would go unnoticed.
    pub matches_keys: bool,
    /// Whether blank lines are rows.
    pub blank_lines: bool,
    /// How often the job copies one cell into a key or a row. Past two, the row limit falls in proportion.
    pub copies: usize,
    /// Whether it copies rows in order to one text, where a header may pass as a row.
    pub copies_text: bool,
    /// Whether its output names its columns, so that a CSV's first row is taken for a header if it can be one.
    pub writes_names: bool,
}

impl Needs {
    /// For a job that groups or joins, and reads only `columns`, counted from 0.
    pub fn columns(columns: impl IntoIterator<Item = usize>) -> Self {
        let columns = columns.into_iter().map(Column::Index).collect();
        Self { columns, nothing_else: true, matches_keys: true, ..Self::default() }
    }

    /// The names by which the job may mean the input's columns.
    pub(crate) fn names(&self) -> Vec<String> {
        let named = self.named().into_iter().map(|column| column.to_string());
        let others = self.other_names.iter().chain(self.possible_names.iter().flatten());
        named.chain(others.cloned()).collect()
    }

    pub(super) fn named(&self) -> Vec<Column> {
        self.columns.iter().filter(|column| matches!(column, Column::Name(_))).cloned().collect()
    }
}
