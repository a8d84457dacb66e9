//! Each type prints as DuckDB prints it.

use std::sync::Arc;

use arrow_array::builder::{Float32Builder, MapBuilder, StringBuilder};
use arrow_array::types::{Int8Type, Int32Type};
use arrow_array::*;
use arrow_buffer::{IntervalMonthDayNano, i256};

use crate::support::Scratch;
use crate::{arrow_file, batch, cells, parquet};

#[test]
fn values_print_as_in_duckdb() {
    let mut maps = MapBuilder::new(None, StringBuilder::new(), Float32Builder::new());
    maps.keys().append_value("a\"\u{1f}");
    maps.values().append_value(1.1);
    maps.append(true).unwrap();
    let wide = Decimal256Array::from(vec![i256::from_i128(-5)]).with_precision_and_scale(50, 20);
    let long = Decimal128Array::from(vec![10i128.pow(30)]).with_precision_and_scale(38, 2);
    let lists = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1), None])]);
    let fields = StructArray::from(batch([("d", Arc::new(Date32Array::from(vec![1])))]));
    let nanos = TimestampNanosecondArray::from(vec![-1]).with_timezone("+08:00");
    let cases: [(ArrayRef, &str); 14] = [
        (Arc::new(UInt64Array::from(vec![u64::MAX])), "18446744073709551615"),
        (Arc::new(UInt32Array::from(vec![u32::MAX])), "4294967295"),
        (Arc::new(Float32Array::from(vec![0.1])), "0.1"),
        (Arc::new(wide.unwrap()), "-0.00000000000000000005"),
        (Arc::new(long.unwrap()), "10000000000000000000000000000.00"),
        (Arc::new(BinaryArray::from(vec![&b"a\xaa\\'"[..]])), r"a\xAA\x5C\x27"),
        (Arc::new(Time64NanosecondArray::from(vec![1])), "00:00:00.000000001"),
        (Arc::new(DurationSecondArray::from(vec![-360_001])), "-100:00:01"),
        (Arc::new(nanos), "1969-12-31 23:59:59.999999999+00"),
        (Arc::new(StringViewArray::from(vec!["longer than a view"])), "longer than a view"),
        (Arc::new(DictionaryArray::<Int8Type>::from_iter(["entry"])), "entry"),
        (Arc::new(lists), "[1,null]"),
        (Arc::new(fields), r#"{"d":"1970-01-02"}"#),
        (Arc::new(maps.finish()), r#"{"a\"\u001F":1.100000023841858}"#),
    ];
    let columns = cases.iter().enumerate().map(|(at, case)| (format!("c{at}"), case.0.clone()));
    let (table, scratch) = (RecordBatch::try_from_iter(columns).unwrap(), Scratch::new());
    let read = |file| cells(&scratch.bykey("cat --output-format csv").stdin(file).ok()).remove(1);
    for file in [parquet(&table), arrow_file(&[table])] {
        assert_eq!(read(file), Vec::from_iter(cases.iter().map(|case| case.1)));
    }
    let interval =
        IntervalMonthDayNanoArray::from(vec![IntervalMonthDayNano::new(-14, 1, 500_000_000)]);
    let file = arrow_file(&[batch([("i", Arc::new(interval))])]);
    assert_eq!(read(file), ["-1 year -2 months 1 day 00:00:00.5"]);
}
