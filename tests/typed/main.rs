//! Reading Parquet, ORC and Arrow, through the real programs. The libraries write the files.
#![cfg(all(feature = "parquet", feature = "orc"))]

#[path = "../support/mod.rs"]
mod support;

mod damage;
mod pitfalls;
mod plans;
mod public;
mod scans;
mod types;

use arrow_array::{ArrayRef, RecordBatch};
use parquet::file::properties::{WriterProperties, WriterPropertiesBuilder};

fn batch<const N: usize>(columns: [(&str, ArrayRef); N]) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

fn parquet_with(batch: &RecordBatch, properties: WriterPropertiesBuilder) -> Vec<u8> {
    let properties = Some(properties.build());
    let mut writer =
        parquet::arrow::ArrowWriter::try_new(Vec::new(), batch.schema(), properties).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn parquet(batch: &RecordBatch) -> Vec<u8> {
    parquet_with(batch, WriterProperties::builder())
}

/// A stripe for each of `batches`.
fn orc(batches: &[RecordBatch]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let builder = orc_rust::ArrowWriterBuilder::new(&mut bytes, batches[0].schema());
    let mut writer = builder.try_build().unwrap();
    for batch in batches {
        writer.write(batch).unwrap();
        writer.flush_stripe().unwrap();
    }
    writer.close().unwrap();
    bytes
}

fn arrow_stream(batches: &[RecordBatch]) -> Vec<u8> {
    let schema = batches[0].schema();
    let mut writer = arrow_ipc::writer::StreamWriter::try_new(Vec::new(), &schema).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.into_inner().unwrap()
}

fn arrow_file(batches: &[RecordBatch]) -> Vec<u8> {
    let lz4 = Some(arrow_ipc::CompressionType::LZ4_FRAME);
    let options = arrow_ipc::writer::IpcWriteOptions::default().try_with_compression(lz4).unwrap();
    let schema = batches[0].schema();
    let mut writer =
        arrow_ipc::writer::FileWriter::try_new_with_options(Vec::new(), &schema, options).unwrap();
    batches.iter().for_each(|batch| writer.write(batch).unwrap());
    writer.into_inner().unwrap()
}

/// `batch` in pieces of up to `rows`.
fn pieces(batch: &RecordBatch, rows: usize) -> Vec<RecordBatch> {
    let starts = (0..batch.num_rows()).step_by(rows);
    starts.map(|start| batch.slice(start, rows.min(batch.num_rows() - start))).collect()
}

/// The cells of CSV `text`.
fn cells(text: &str) -> Vec<Vec<String>> {
    let (mut rows, mut row, mut is_quoted, mut last) =
        (Vec::new(), vec![String::new()], false, ' ');
    for symbol in text.chars() {
        match symbol {
            '"' => {
                row.last_mut().unwrap().extend((!is_quoted && last == '"').then_some('"'));
                is_quoted = !is_quoted;
            }
            ',' if !is_quoted => row.push(String::new()),
            '\n' if !is_quoted => rows.push(std::mem::replace(&mut row, vec![String::new()])),
            _ => row.last_mut().unwrap().push(symbol),
        }
        last = symbol;
    }
    rows
}
