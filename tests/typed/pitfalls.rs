//! What other readers have got wrong.

use std::sync::Arc;

use arrow_array::{Decimal128Array, Int64Array, StringArray};
use parquet::data_type::{Int96, Int96Type};
use parquet::file::writer::SerializedFileWriter;

use crate::support::Scratch;
use crate::{batch, orc, parquet};

/// A file of INT96 timestamps, each a Julian day and nanoseconds.
fn int96(times: &[(u32, u32)]) -> Vec<u8> {
    let schema = parquet::schema::parser::parse_message_type("message m { required int96 t; }");
    let mut writer =
        SerializedFileWriter::new(Vec::new(), schema.unwrap().into(), Default::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    let mut column = group.next_column().unwrap().unwrap();
    let times = Vec::from_iter(times.iter().map(|&(day, nanos)| Int96::from(vec![nanos, 0, day])));
    column.typed::<Int96Type>().write_batch(&times, None, None).unwrap();
    column.close().unwrap();
    group.close().unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn int96_holds_every_year_and_is_never_cut() {
    let scratch = Scratch::new();
    scratch.write("years", int96(&[(5_373_484, 1000), (1_721_426, 0), (2_440_588, 0)]));
    assert_eq!(
        scratch.bykey("sort years -k t").ok(),
        "t\n0001-01-01 00:00:00\n1970-01-01 00:00:00\n9999-12-31 00:00:00.000001\n"
    );
    scratch.write("early", int96(&[(2_440_588, 7)]));
    assert_eq!(scratch.bykey("cat early").ok(), "t\n1970-01-01 00:00:00.000000007\n");
    scratch.write("late", int96(&[vec![(2_440_588, 0); 5000], vec![(2_440_588, 7)]].concat()));
    scratch.bykey("cat late -o out").fails(1, &["late", "column \"t\"", "nanoseconds"]);
}

#[test]
fn each_file_has_its_own_decimals_and_order_of_columns() {
    let decimal = |units, precision, scale| {
        Arc::new(
            Decimal128Array::from(vec![units]).with_precision_and_scale(precision, scale).unwrap(),
        )
    };
    let (id, scratch) = (|id| Arc::new(Int64Array::from(vec![id])), Scratch::new());
    scratch.write("a", parquet(&batch([("id", id(1)), ("d", decimal(15, 3, 1))])));
    scratch.write("b", parquet(&batch([("d", decimal(12_345_678, 20, 2)), ("id", id(2))])));
    scratch.write("c", parquet(&batch([("d", Arc::new(StringArray::from(vec!["x"])))])));
    for files in ["a b", "b a"] {
        let sum = scratch.bykey(&format!("group {files} --agg sum:d --where id>0")).ok();
        assert!(sum.ends_with("\n123458.28\n"), "{sum}");
    }
    scratch.bykey("cat a c").fails(1, &["c: ", "that of a"]);
}

#[test]
fn old_hives_columns_are_named_by_position() {
    let (id, scratch) = (|id| Arc::new(Int64Array::from(vec![id])), Scratch::new());
    scratch.write("t/old", orc(&[batch([("_col0", id(1)), ("_col1", id(2))])]));
    scratch.write("t/new", orc(&[batch([("b", id(4)), ("a", id(3))])]));
    assert_eq!(scratch.bykey("sort t --schema a,b -k a --select a,b").ok(), "a\tb\n1\t2\n3\t4\n");
    scratch.bykey("cat t").fails(1, &["t/old", "t/new", "--schema"]);
    scratch.bykey("cat t --schema a,c").fails(1, &["t/new", "the column \"c\""]);
}

#[test]
fn orcs_fractions_before_1970_follow_the_writers_zone() {
    // 1969-12-31 20:00:00.5 in Los Angeles is after 1970 in UTC, so Java does not round its seconds up.
    // Twelve hours earlier it does. The stream counts from 2015 in that zone.
    let stored = [-1_420_099_200 + 4 * 3600, -1_420_099_200 - 8 * 3600 + 1];
    let varint = |mut value: u64| {
        let bytes = std::iter::from_fn(move || {
            let byte = (value > 0).then_some(value as u8 & 0x7f | u8::from(value > 0x7f) << 7);
            value >>= 7;
            byte
        });
        Vec::from_iter(bytes)
    };
    let zigzag = |value: i64| varint((value << 1 ^ value >> 63) as u64);
    let seconds = [vec![0xfe], zigzag(stored[0]), zigzag(stored[1])].concat();
    let halves = [0xfe, 5 << 3 | 7, 5 << 3 | 7];

    use orc_rust::proto::*;
    use orc_rust_prost::Message;
    let stream = |kind: stream::Kind, len: usize| Stream {
        kind: Some(kind.into()),
        column: Some(0),
        length: Some(len as u64),
    };
    let stripe = StripeFooter {
        streams: vec![
            stream(stream::Kind::Data, seconds.len()),
            stream(stream::Kind::Secondary, 3),
        ],
        columns: vec![ColumnEncoding::default()],
        writer_timezone: Some("GMT-08:00".into()),
        ..Default::default()
    };
    let footer = Footer {
        stripes: vec![StripeInformation {
            offset: Some(4),
            data_length: Some(seconds.len() as u64 + 3),
            footer_length: Some(stripe.encoded_len() as u64),
            number_of_rows: Some(2),
            ..Default::default()
        }],
        types: vec![Type { kind: Some(r#type::Kind::Timestamp.into()), ..Default::default() }],
        number_of_rows: Some(2),
        ..Default::default()
    };
    let end = PostScript { footer_length: Some(footer.encoded_len() as u64), ..Default::default() };
    let tail = [stripe.encode_to_vec(), footer.encode_to_vec(), end.encode_to_vec()].concat();
    let file = [&b"ORC\0"[..], &seconds, &halves, &tail, &[end.encoded_len() as u8]].concat();
    let scratch = Scratch::new();
    let times = scratch.bykey("cat").env("TZ", "Asia/Tokyo").stdin(file).ok();
    assert_eq!(times, "_col0\n1969-12-31 20:00:00.5\n1969-12-31 08:00:00.5\n");
}
