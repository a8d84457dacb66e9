//! However a table is stored, and whatever is skipped, a scan gives the rows of a plain model.

use std::sync::Arc;

use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, Float64Array, Int64Array, ListArray, RecordBatch, StringArray};
use fastrand::Rng;
use parquet::basic::{Compression, Encoding};
use parquet::file::properties::{EnabledStatistics, WriterProperties, WriterVersion};

use crate::support::{Scratch, assert_same, budgets, run_in_process, seeds};
use crate::{arrow_file, arrow_stream, batch, orc, parquet, parquet_with, pieces};

pub struct Row {
    id: i64,
    number: Option<i64>,
    float: Option<f64>,
    word: Option<String>,
}

pub fn random_rows(random: &mut Rng, count: i64) -> Vec<Row> {
    let (nulls, words) = (random.choice([0, 1, 50]).unwrap(), random.choice([3, 9999]).unwrap());
    let row = |id: i64| {
        let [a, b, c] = [(); 3].map(|()| random.u8(..100) >= nulls && id / 300 != 2);
        let float = if random.u8(..) == 0 { f64::NAN } else { id as f64 + 0.5 };
        Row {
            id,
            number: a.then(|| random.i64(..) >> random.choice([3, 58, 58, 58]).unwrap()),
            float: b.then_some(float),
            word: c.then(|| format!("word{:04}-{}", id / 400, random.u16(..words))),
        }
    };
    (0..count).map(row).collect()
}

pub fn table(rows: &[Row]) -> RecordBatch {
    batch([
        ("id", Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| row.id)))),
        ("n", Arc::new(Int64Array::from_iter(rows.iter().map(|row| row.number)))),
        ("f", Arc::new(Float64Array::from_iter(rows.iter().map(|row| row.float)))),
        ("w", Arc::new(StringArray::from_iter(rows.iter().map(|row| row.word.as_deref())))),
    ])
}

fn line(row: &Row) -> String {
    let number = row.number.map(|number| number.to_string()).unwrap_or_default();
    let float = row.float.map(|float| float.to_string().to_lowercase()).unwrap_or_default();
    format!("{},{number},{float},{}\n", row.id, row.word.as_deref().unwrap_or_default())
}

pub fn random_parquet(random: &mut Rng, table: &RecordBatch) -> Vec<u8> {
    use {Compression::*, EnabledStatistics as Statistics, Encoding::*};
    let (zstd, gzip) = (ZSTD(Default::default()), GZIP(Default::default()));
    let codecs = [UNCOMPRESSED, SNAPPY, zstd, gzip, LZ4, LZ4_RAW, BROTLI(Default::default())];
    let statistics = [Statistics::None, Statistics::Chunk, Statistics::Page, Statistics::Page];
    let versions = [WriterVersion::PARQUET_1_0, WriterVersion::PARQUET_2_0];
    let strings = [PLAIN, DELTA_BYTE_ARRAY, DELTA_LENGTH_BYTE_ARRAY];
    let numbers = [PLAIN, DELTA_BINARY_PACKED, BYTE_STREAM_SPLIT];
    let properties = WriterProperties::builder()
        .set_compression(random.choice(codecs).unwrap())
        .set_writer_version(random.choice(versions).unwrap())
        .set_statistics_enabled(random.choice(statistics).unwrap())
        .set_statistics_truncate_length(Some(random.usize(6..16)))
        .set_column_index_truncate_length(Some(random.usize(6..16)))
        .set_dictionary_enabled(random.bool())
        .set_dictionary_page_size_limit(random.usize(200..9000))
        .set_column_encoding("w".into(), random.choice(strings).unwrap())
        .set_column_encoding("n".into(), random.choice(numbers).unwrap())
        .set_write_batch_size(random.usize(7..99))
        .set_data_page_size_limit(random.usize(100..3000))
        .set_max_row_group_row_count(Some(random.usize(100..3000)));
    parquet_with(table, properties)
}

#[test]
fn filters_keep_the_rows_of_a_model() {
    type Holds = fn(&Row) -> bool;
    let conditions: [(&str, Holds); 13] = [
        ("id>=0", |_| true),
        ("id%97=3", |row| row.id % 97 == 3),
        ("id>1234", |row| row.id > 1234),
        ("n is null", |row| row.number.is_none()),
        ("w is not null", |row| row.word.is_some()),
        ("n=7", |row| row.number == Some(7)),
        ("f>1900", |row| row.float.is_some_and(|float| float > 1900. || float.is_nan())),
        ("f<250", |row| row.float.is_some_and(|float| float < 250.)),
        ("w>='word0004-1'", |row| row.word.as_deref() >= Some("word0004-1")),
        // These are several stages, of which each sees only the rows that the others have left.
        ("id<1500 and n>20 and id>=99.5 and f>400", |row| {
            (100..1500).contains(&row.id)
                && row.number > Some(20)
                && row.float.is_some_and(|float| float > 400. || float.is_nan())
        }),
        ("n<id and w in ('word0001-2', 'word0003-0', 'word0002-1234')", |row| {
            let words = ["word0001-2", "word0003-0", "word0002-1234"].map(Some);
            row.number.is_some_and(|number| number < row.id) && words.contains(&row.word.as_deref())
        }),
        ("w<>'word0000-1' and id<300 and n is not null", |row| {
            row.word.as_ref().is_some_and(|word| word != "word0000-1")
                && row.id < 300
                && row.number.is_some()
        }),
        ("n>3 and n<3 and f>0", |_| false),
    ];
    let scratch = Scratch::new();
    for seed in seeds(12) {
        let random = &mut Rng::with_seed(seed);
        let rows = random_rows(random, 2000);
        let (table, piece) = (table(&rows), random.usize(100..2000));
        let file = match seed % 6 {
            0 => orc(&pieces(&table, piece)),
            1 if random.bool() => arrow_file(&pieces(&table, piece)),
            1 => arrow_stream(&pieces(&table, piece)),
            _ => random_parquet(random, &table),
        };
        scratch.write("t", file);
        let expected = |holds: Holds| {
            format!(
                "id,n,f,w\n{}",
                String::from_iter(rows.iter().filter(|row| holds(row)).map(line))
            )
        };
        for (condition, holds) in conditions {
            let kept = scratch.bykey("cat t --output-format csv --where").arg(condition).ok();
            assert_same(
                kept.as_bytes(),
                expected(holds).as_bytes(),
                &format!("{seed}: {condition}"),
            );
        }
        for budget in budgets(2) {
            run_in_process(&scratch, "sort @t -k id --where id%97=3 -o @out.csv", budget).unwrap();
            assert_eq!(scratch.text("out.csv"), expected(|row| row.id % 97 == 3), "{seed}");
        }
    }
}

#[test]
fn a_later_condition_does_not_hide_a_row_that_an_earlier_one_fails_on() {
    let (scratch, rows) = (Scratch::new(), random_rows(&mut Rng::with_seed(1), 2000));
    scratch.write("t", parquet(&table(&rows)));
    // The planner would move a condition that cannot fail to the front.
    let condition = "cast(w as integer) > 0 and cast(cast(id as varchar) as integer) < 0";
    scratch.bykey("cat t --where").arg(condition).fails(1, &["word0000"]);
}

#[test]
fn columns_whose_pages_outgrow_the_memory_are_read_in_turn() {
    let rows = 0..5000i64;
    let column = |column: i64| -> (String, ArrayRef) {
        let values =
            rows.clone().map(|row| (row % 11 != column % 11).then_some(row * 7919 % 4999 * column));
        let array: ArrayRef = match column % 4 {
            0 => Arc::new(StringArray::from_iter(
                values.map(|own| own.map(|own| format!("{own:40}"))),
            )),
            _ => Arc::new(Int64Array::from_iter(values)),
        };
        (format!("c{column}"), array)
    };
    let lists = rows.clone().map(|row| Some((0..row % 4).map(move |item| Some(row + item))));
    let lists: ArrayRef = Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists));
    let flat = RecordBatch::try_from_iter((1..140).map(column)).unwrap();
    let nested = RecordBatch::try_from_iter((1..140).map(column).chain([("l".into(), lists)]));
    let scratch = Scratch::new();
    for (table, file) in
        [(flat.clone(), orc(&[flat])), nested.map(|own| (own.clone(), parquet(&own))).unwrap()]
    {
        scratch.write("t", file);
        scratch.write("whole", arrow_stream(&[table]));
        let cat = |more: &str| scratch.bykey(&format!("cat --where c1%9=1 {more}")).ok();
        assert_same(cat("t --memory 32M --workers 1").as_bytes(), cat("whole").as_bytes(), "tight");
    }
}

#[test]
fn workers_share_one_huge_row_group() {
    let ids = Int64Array::from_iter_values((0..2_200_000).map(|row| row / 1000));
    let properties = WriterProperties::builder().set_max_row_group_row_count(None);
    let scratch = Scratch::new();
    scratch.write("t", parquet_with(&batch([("id", Arc::new(ids))]), properties));
    let counts = scratch
        .bykey("group t -k id --agg count --workers 2 --where")
        .arg("id between 1099 and 1100");
    assert!(counts.ok().ends_with("\n1099\t1000\n1100\t1000\n"));
}

#[test]
fn pipes_and_compressed_files_are_read() {
    let rows = random_rows(&mut Rng::with_seed(1), 700);
    let (table, scratch) = (table(&rows), Scratch::new());
    let expected = format!("id,n,f,w\n{}", String::from_iter(rows.iter().map(line)));
    let batches = pieces(&table, 300);
    let joined = [arrow_stream(&batches[..1]), arrow_stream(&batches[1..])].concat();
    for file in [parquet(&table), orc(&batches), arrow_file(&batches), joined] {
        scratch.write("t.zst", zstd::encode_all(&file[..], 1).unwrap());
        assert_eq!(scratch.bykey("sort -k id --output-format csv").stdin(file).ok(), expected);
        assert_eq!(scratch.bykey("sort t.zst -k id --output-format csv").ok(), expected);
    }
}
