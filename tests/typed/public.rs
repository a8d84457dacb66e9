//! Apache's own test files, against their expected values or else against the libraries' readers.

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::Value;

use crate::support::{Scratch, shared};
use crate::{arrow_stream, cells};

fn files(folder: &str) -> Vec<(String, PathBuf)> {
    let entries = shared(&format!("public/{folder}")).into_iter().flat_map(fs::read_dir).flatten();
    let paths = entries.map(|entry| entry.unwrap().path());
    let paths = paths.filter(|path| path.extension().is_some_and(|own| own == folder));
    paths.map(|path| (path.file_stem().unwrap().to_str().unwrap().to_owned(), path)).collect()
}

/// The header and the rows of the file at `path`.
fn read(scratch: &Scratch, path: &Path) -> Vec<Vec<String>> {
    cells(&scratch.bykey("cat --output-format csv").arg(path).ok())
}

fn assert_reads_as(scratch: &Scratch, path: &Path, batches: &[RecordBatch]) {
    let ours = read(scratch, path);
    if batches.is_empty() {
        return assert_eq!(ours.len(), 1, "{path:?}");
    }
    let theirs = read(scratch, &scratch.write("theirs.arrows", arrow_stream(batches)));
    assert_eq!(ours.len(), theirs.len(), "{path:?}");
    ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "{path:?}"));
}

#[test]
fn parquet_files_give_their_values() {
    let scratch = Scratch::new();
    for (name, path) in files("parquet") {
        let expected = path.with_file_name(format!("{name}_expect.csv"));
        match name.as_str() {
            // Its writer put a field of its own where the format has since put another.
            "dict-page-offset-zero" => {
                scratch.bykey("cat").arg(&path).fails(1, &[&name, "footer is unreadable"]);
            }
            "int96_from_spark" => {
                let first = scratch.bykey("cat --limit 3").arg(&path).ok();
                let times =
                    "2024-01-01 20:34:56.123456\n2024-01-01 01:00:00\n9999-12-31 03:00:00\n";
                assert_eq!(first, format!("a\n{times}"));
            }
            // The library takes timestamps with the old annotation for UTC, and DuckDB does not.
            "nested_structs.rust" => {
                let rows = read(&scratch, &path);
                assert!(rows[1][0].starts_with(r#"{"min":190406409000602,"max":190407175004000,"#));
            }
            // Its footer claims no rows, and the library believes that.
            "repeated_no_annotation" => {
                let rows = read(&scratch, &path);
                assert_eq!((rows.len(), &*rows[3][1]), (7, r#"{"phone":[]}"#));
            }
            _ if expected.exists() => {
                let expected = cells(&fs::read_to_string(expected).unwrap());
                assert_eq!(read(&scratch, &path)[1..], expected[1..], "{name}");
            }
            _ => {
                let builder = ParquetRecordBatchReaderBuilder::try_new(File::open(&path).unwrap());
                let batches = builder.unwrap().build().unwrap().map(Result::unwrap);
                assert_reads_as(&scratch, &path, &Vec::from_iter(batches));
            }
        }
    }
}

/// Whether `ours` is the value that ORC's own tool prints as `theirs`.
fn is_same(ours: &Value, theirs: &Value) -> bool {
    let parsed = |text: &str| serde_json::from_str::<Value>(text).ok();
    match (ours, theirs) {
        (Value::String(ours), Value::String(theirs)) => {
            ours == theirs || Some(ours.as_str()) == theirs.strip_suffix(".0")
        }
        (Value::String(ours), Value::Null) => ours.is_empty(),
        (Value::String(ours), Value::Array(bytes)) if bytes.iter().all(Value::is_u64) => {
            let print = |byte: &Value| match byte.as_u64().unwrap() as u8 {
                byte @ b' '..=b'~' if !b"\\'\"".contains(&byte) => char::from(byte).to_string(),
                byte => format!("\\x{byte:02X}"),
            };
            *ours == String::from_iter(bytes.iter().map(print)) || ["[]", "{}"].contains(&&**ours)
        }
        (Value::String(ours), _) => parsed(ours).is_some_and(|ours| is_same(&ours, theirs)),
        (Value::Number(ours), Value::Number(theirs)) => {
            ours == theirs || (ours.is_f64() && ours.as_f64() == theirs.as_f64())
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| is_same(a, b))
        }
        (Value::Object(ours), Value::Array(entries)) => {
            let is_there =
                |own: &Value| is_same(&ours[own["key"].as_str().unwrap()], &own["value"]);
            ours.len() == entries.len() && entries.iter().all(is_there)
        }
        (Value::Object(ours), Value::Object(union)) if union.contains_key("tag") => {
            is_same(&ours[&format!("field{}", union["tag"])], &union["value"])
        }
        (Value::Object(ours), Value::Object(theirs)) => {
            ours.len() == theirs.len() && theirs.iter().all(|(name, own)| is_same(&ours[name], own))
        }
        _ => ours == theirs,
    }
}

#[test]
fn orc_files_give_their_values() {
    let scratch = Scratch::new();
    for (name, path) in files("orc") {
        if let Ok(expected) = File::open(path.with_file_name(format!("expected/{name}.jsn.gz"))) {
            let expected = BufReader::new(flate2::read::GzDecoder::new(expected)).lines();
            let expected = Vec::from_iter(expected.map(Result::unwrap));
            // The reading machine's zone must not matter.
            let cat = scratch.bykey("cat --output-format csv").env("TZ", "Asia/Tokyo");
            let rows = cells(&cat.arg(&path).ok());
            assert_eq!(rows.len() - 1, expected.len(), "{name}");
            for (row, line) in rows[1..].iter().zip(&expected) {
                let theirs: Value = serde_json::from_str(line).unwrap();
                for (column, cell) in rows[0].iter().zip(row) {
                    let theirs = theirs.get(column).unwrap_or(&theirs);
                    // ORC's tool cuts Hive 0.11's decimals to six places, of the eighteen that are read.
                    let is_cut = name == "orc-file-11-format" && column == "decimal1";
                    let cell = &cell[..cell.len() - if is_cut { 12 } else { 0 }];
                    assert!(is_same(&cell.into(), theirs), "{name}: {cell} for {theirs}");
                }
            }
        } else if name == "demo-12-zlib" {
            let sums = "group --agg count --agg sum:_col0 --agg max:_col3";
            let sums = scratch.bykey(sums).arg(&path).ok();
            assert!(sums.ends_with("\n1920800\t1844737280400\tUnknown\n"), "{sums}");
        } else if name == "orc_no_format" {
            assert_eq!(read(&scratch, &path).len(), 6);
        } else if name == "decimal64_v2" {
            assert_eq!(read(&scratch, &path).len(), 11);
        } else {
            let reader = orc_rust::ArrowReaderBuilder::try_new(File::open(&path).unwrap()).unwrap();
            assert_reads_as(&scratch, &path, &Vec::from_iter(reader.build().map(Result::unwrap)));
        }
    }
}
