//! The formats that users name.

use std::path::Path;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::codec::Codec;
use super::text::{Dialect, Variant};

/// A file format, without its compression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    /// Delimited text with no quoting; tab-separated unless -d says otherwise
    Tsv,
    /// RFC 4180
    Csv,
    /// Hive's text tables: \x01 between cells, \N for NULL
    Hive,
    /// Hive's RCFile
    Rcfile,
    /// Hadoop's SequenceFile
    Seqfile,
    /// Aligned columns for a terminal, which are written and never read
    Table,
    /// Apache Parquet
    Parquet,
    /// Apache ORC, which is read and never written
    Orc,
    /// JSON Lines: one object on each line
    Jsonl,
    /// Apache Arrow's IPC files and streams
    Arrow,
}

impl Format {
    /// The format that the extension of `path` names, behind any codec's.
    pub fn from_extension(path: &Path) -> Option<Self> {
        match Codec::strip_extension(path).extension()?.to_ascii_lowercase().to_str()? {
            "tsv" | "tab" => Some(Self::Tsv),
            "csv" => Some(Self::Csv),
            "rc" | "rcfile" => Some(Self::Rcfile),
            "seq" | "seqfile" => Some(Self::Seqfile),
            "parquet" => Some(Self::Parquet),
            "orc" => Some(Self::Orc),
            "jsonl" | "ndjson" => Some(Self::Jsonl),
            "arrow" | "arrows" => Some(Self::Arrow),
            _ => None,
        }
    }

    /// The dialect of its rows, unless a separator is given.
    pub fn dialect(self) -> Dialect {
        match self {
            Self::Tsv => Dialect::TSV,
            Self::Csv | Self::Table => Dialect::CSV,
            Self::Hive => Dialect::HIVE,
            _ => Dialect::CONTAINER,
        }
    }

    /// Whether its files name their columns and have types.
    pub fn is_typed(self) -> bool {
        matches!(self, Self::Parquet | Self::Orc | Self::Jsonl | Self::Arrow)
    }

    /// Whether its files are lines of cells between separators.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Tsv | Self::Csv | Self::Hive | Self::Table)
    }
}

/// What divides the cells of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delimiter {
    /// Each one of this byte.
    Byte(u8),
    /// Runs of spaces and tabs, as in awk.
    Blanks,
}

impl Delimiter {
    /// `dialect` with its cells divided by this.
    pub(crate) fn dividing(self, dialect: Dialect) -> Dialect {
        match self {
            Self::Byte(separator) => Dialect { separator, ..dialect },
            Self::Blanks => Dialect { separator: b' ', ..dialect.with(Variant::BLANKS) },
        }
    }
}

impl FromStr for Delimiter {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text == "blank" { Ok(Self::Blanks) } else { parse_separator(text).map(Self::Byte) }
    }
}

/// Reads a separator from the command line: one byte, or `\t`, `tab`, `\x01`, `\001` or `\0`.
pub fn parse_separator(text: &str) -> Result<u8, String> {
    let escaped =
        |prefix: &str, radix: u32| u8::from_str_radix(text.strip_prefix(prefix)?, radix).ok();
    let byte = match text.as_bytes() {
        b"\\t" | b"tab" => Some(b'\t'),
        &[byte] => Some(byte),
        _ => escaped("\\x", 16).or_else(|| escaped("\\", 8)),
    };
    byte.filter(|byte| !b"\n\r\"".contains(byte)).ok_or_else(|| {
        "give one byte, such as ',', '\\t' or '\\x01', that is not a quote or a line end".into()
    })
}
