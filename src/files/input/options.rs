//! What users and jobs say about how to read.

use clap::builder::{NonEmptyStringValueParser, RangedU64ValueParser};
use encoding_rs::Encoding;

use crate::format::hadoop::{HiveOptions, Schema, Serde};
use crate::format::{Delimiter, Format};
use crate::key::{Column, Notation};

/// A reader holds this many rows back until it knows that they are not the last.
const MOST_FOOTER_ROWS: u64 = 1000;

/// The flags that say how inputs are read.
#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Input")]
pub struct ReadOptions {
    /// The inputs' format [default: by magic bytes, then csv for .csv, else tsv or hive]
    #[arg(long, value_enum)]
    pub format: Option<Format>,

    /// The byte between cells, such as ',' or '\x01', or `blank` for runs of spaces and tabs. It does
    /// not turn on quoting; --format csv does
    #[arg(short, long, visible_short_alias = 't', alias = "field-separator", value_name = "BYTE")]
    pub delimiter: Option<Delimiter>,

    /// Each file starts with a header. Naming a column says so too
    #[arg(long, conflicts_with = "no_header")]
    pub header: bool,

    /// No file has a header
    #[arg(long)]
    pub no_header: bool,

    /// Skip lines that start with PREFIX, wherever they are
    #[arg(long, value_name = "PREFIX", value_parser = NonEmptyStringValueParser::new(), allow_hyphen_values = true)]
    pub comment: Option<String>,

    /// Drop the last N rows of each text file. 0 says that a last row such as a total is data
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(..=MOST_FOOTER_ROWS))]
    pub footer: Option<usize>,

    /// Read and write backslash escapes, as in the dumps of PostgreSQL, MySQL, Hive and Spark
    #[arg(long, conflicts_with = "no_escapes")]
    pub escaped: bool,

    /// Backslashes are plain text, even before a separator or a line end
    #[arg(long)]
    pub no_escapes: bool,

    /// Take a cell that is TEXT for null; repeat for more
    #[arg(long = "null", value_name = "TEXT", allow_hyphen_values = true)]
    pub nulls: Vec<String>,

    /// Convert text from this encoding, such as gbk or windows-1252, to UTF-8
    #[arg(long, value_name = "NAME", value_parser = parse_encoding)]
    pub encoding: Option<&'static Encoding>,

    /// How cells spell numbers and times.
    #[command(flatten)]
    pub notation: Notation,

    /// The columns of Hive tables.
    #[command(flatten)]
    pub hive: HiveOptions,
}

/// The flags for a join's second table, where it is not like the first.
#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Input")]
pub struct RightTable {
    /// The second table's columns [default: those of --schema]
    #[arg(long, value_name = "COLUMNS")]
    pub right_schema: Option<Schema>,

    /// How the second table stores its cells [default: as --serde]
    #[arg(long, value_name = "SERDE")]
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

fn parse_encoding(name: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(name.as_bytes())
        .ok_or("use a name such as gbk, shift_jis or latin1")
}

/// What a job does with an input's cells. It settles what a file's first rows leave open.
#[derive(Clone, Default)]
pub struct Needs {
    /// The columns that the job keys by or computes on. A name among them means there is a header.
    pub columns: Vec<Column>,
    /// Whether the job names a column elsewhere, which also means there is a header.
    pub header: bool,
    /// Whether it reads no other column, so that a columnar file may leave the others empty.
    pub nothing_else: bool,
    /// Whether it matches rows by key, where a whole line taken for a key would go unnoticed.
    pub matches_keys: bool,
    /// Whether blank lines are rows.
    pub blank_lines: bool,
    /// How often the job copies one cell into a key or a row. Past two, the row limit falls in proportion.
    pub copies: usize,
    /// Whether it copies rows in order to one text, where a header may pass as a row.
    pub copies_text: bool,
}

impl Needs {
    /// For a job that groups or joins, and reads only `columns`, counted from 0.
    pub fn columns(columns: impl IntoIterator<Item = usize>) -> Self {
        let columns = columns.into_iter().map(Column::Index).collect();
        Self { columns, nothing_else: true, matches_keys: true, ..Self::default() }
    }

    pub(super) fn named(&self) -> Vec<Column> {
        self.columns.iter().filter(|column| matches!(column, Column::Name(_))).cloned().collect()
    }
}
