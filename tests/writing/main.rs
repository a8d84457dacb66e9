//! Writing Parquet, Arrow and JSON Lines, through the real programs.
#![cfg(feature = "parquet")]

#[path = "../support/mod.rs"]
mod support;

mod faults;
mod formats;
mod layout;
mod peers;
mod programs;
mod round_trips;
mod table;
mod types;

use std::fs::File;

use arrow_array::RecordBatchReader;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use support::Scratch;

/// A directory that holds `files`.
fn with(files: &[(&str, &str)]) -> Scratch {
    let scratch = Scratch::new();
    for (name, text) in files {
        scratch.write(name, text);
    }
    scratch
}

/// A Parquet file, opened by the `parquet` crate, which has no part in writing it.
#[track_caller]
fn open(scratch: &Scratch, name: &str) -> ParquetRecordBatchReaderBuilder<File> {
    ParquetRecordBatchReaderBuilder::try_new(File::open(scratch.path(name)).expect(name))
        .expect(name)
}

/// The columns of a Parquet file, as `id:Int64 name:Utf8`.
#[track_caller]
fn columns(scratch: &Scratch, name: &str) -> String {
    let schema = open(scratch, name).build().unwrap().schema();
    let column = |field: &arrow_schema::FieldRef| {
        format!("{}:{}", field.name(), field.data_type()).replace(' ', "")
    };
    Vec::from_iter(schema.fields().iter().map(column)).join(" ")
}

/// The rows of a Parquet file, as `1|a` or `2|NULL`.
#[track_caller]
fn rows(scratch: &Scratch, name: &str) -> Vec<String> {
    let (options, mut rows) = (FormatOptions::new().with_null("NULL"), Vec::new());
    for batch in open(scratch, name).build().unwrap().map(Result::unwrap) {
        let columns =
            batch.columns().iter().map(|column| ArrayFormatter::try_new(column, &options).unwrap());
        let columns = Vec::from_iter(columns);
        let row = |row| {
            Vec::from_iter(columns.iter().map(|column| column.value(row).to_string())).join("|")
        };
        rows.extend((0..batch.num_rows()).map(row));
    }
    rows
}

/// Runs a command `line` with `-o out.parquet`, and checks that file's columns and rows.
#[track_caller]
fn assert_writes(scratch: &Scratch, line: &str, expected_columns: &str, expected_rows: &[&str]) {
    scratch.bykey(&format!("{line} -q -o out.parquet")).ok();
    assert_eq!(columns(scratch, "out.parquet"), expected_columns, "{line}");
    assert_eq!(rows(scratch, "out.parquet"), expected_rows, "{line}");
}
