//! Jobs compare a typed column by its values, whichever formats and types hold them.

use std::sync::Arc;

use arrow_array::{
    ArrayRef, Date32Array, Decimal128Array, DurationMicrosecondArray, DurationNanosecondArray,
    Float64Array, Int32Array, Int64Array, RecordBatch, StringArray, StructArray,
    Time64MicrosecondArray, TimestampMicrosecondArray, TimestampNanosecondArray,
};
use fastrand::Rng;
use parquet::file::properties::WriterProperties;

use crate::support::{Scratch, seeds};
use crate::{arrow_file, batch, parquet, parquet_with, pieces};

const HOUR: i64 = 3_600_000_000;
const DAY: i64 = 24 * HOUR;

fn ids(len: usize) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(0..len as i64))
}

fn decimals(units: impl IntoIterator<Item = Option<i128>>, precision: u8, scale: i8) -> ArrayRef {
    Arc::new(Decimal128Array::from_iter(units).with_precision_and_scale(precision, scale).unwrap())
}

fn strings<const N: usize>(texts: [Option<&str>; N]) -> ArrayRef {
    Arc::new(StringArray::from_iter(texts))
}

/// Makes a column of values that are given by their ranks.
type Ranked = fn(&[Option<usize>]) -> ArrayRef;

fn pick<T: Copy>(ranks: &[Option<usize>], values: [T; 5]) -> impl Iterator<Item = Option<T>> {
    ranks.iter().map(move |rank| rank.map(|rank| values[rank]))
}

const TYPES: [Ranked; 9] = [
    |ranks| Arc::new(Int64Array::from_iter(pick(ranks, [i64::MIN, -1, 9, 10, i64::MAX]))),
    |ranks| {
        Arc::new(Float64Array::from_iter(pick(ranks, [-1.5, -0., 9., f64::INFINITY, f64::NAN])))
    },
    |ranks| decimals(pick(ranks, [-150, 0, 900, 1000, 10i128.pow(30)]), 38, 2),
    |ranks| Arc::new(StringArray::from_iter(pick(ranks, ["", "NA", "\\N", "a\tb\n", "é"]))),
    |ranks| Arc::new(Date32Array::from_iter(pick(ranks, [-719_162, -1, 0, 17_131, 2_932_896]))),
    |ranks| {
        let times = TimestampMicrosecondArray::from_iter(pick(ranks, [-DAY, -1, 0, 1, DAY]));
        Arc::new(times.with_timezone("+08:00"))
    },
    |ranks| Arc::new(TimestampNanosecondArray::from_iter(pick(ranks, [-1, 0, 1, 10, 1000]))),
    |ranks| Arc::new(Time64MicrosecondArray::from_iter(pick(ranks, [0, 1, 10, HOUR, 10 * HOUR]))),
    |ranks| {
        let micros = pick(ranks, [-HOUR, -5, 0, 20 * HOUR, 100 * HOUR]);
        Arc::new(DurationMicrosecondArray::from_iter(micros))
    },
];

/// Writes a table of `id` and `k` as `name`, in a random format and in small pieces. Returns the ranks of `k`.
fn write_random(
    scratch: &Scratch,
    name: &str,
    column: Ranked,
    random: &mut Rng,
) -> Vec<Option<usize>> {
    let len = random.usize(1..90);
    let ranks = Vec::from_iter((0..len).map(|_| Some(random.usize(..6)).filter(|&rank| rank < 5)));
    let (table, rows) = (batch([("id", ids(len)), ("k", column(&ranks))]), random.usize(1..70));
    let properties = WriterProperties::builder().set_max_row_group_row_count(Some(rows));
    let file = match random.bool() {
        true => parquet_with(&table, properties),
        false => arrow_file(&pieces(&table, rows)),
    };
    scratch.write(name, file);
    ranks
}

#[test]
fn keys_of_each_type_sort_group_and_join_as_their_ranks_do() {
    let scratch = Scratch::new();
    for seed in seeds(TYPES.len() as u64) {
        let (random, column) = (&mut Rng::with_seed(seed), TYPES[seed as usize % TYPES.len()]);
        let [left, right] = ["a", "b"].map(|name| write_random(&scratch, name, column, random));
        let check = |line: &str, expected: Vec<usize>| {
            let text = scratch.bykey(line).ok();
            let numbers = text.lines().skip(1).flat_map(|row| row.split('\t'));
            let actual = Vec::from_iter(numbers.map(|number| number.parse::<usize>().unwrap()));
            assert_eq!(actual, expected, "seed {seed}: {line}");
        };
        let sorted_by = |rank: fn(usize) -> usize| {
            let mut ids = Vec::from_iter(0..left.len());
            ids.sort_by_key(|&id| left[id].map_or(usize::MAX, rank));
            ids
        };
        let sorted = sorted_by(|rank| rank);
        check("sort a -k k --select id", sorted.clone());
        check("sql \"select id from 'a' order by k, id\"", sorted.clone());
        check("sort a -k k:desc --select id", sorted_by(|rank| 5 - rank));
        let groups = || sorted.chunk_by(|&one, &other| left[one] == left[other]);
        check("sort a -u -k k --select id", groups().map(|group| group[0]).collect());
        check("group a -k k --agg n=count --select n", groups().map(<[_]>::len).collect());

        let (left, right) = (&left, &right);
        let pairs = (0..left.len()).flat_map(|id| {
            let is_match = move |other: &usize| left[id].is_some() && right[*other] == left[id];
            (0..right.len()).filter(is_match).flat_map(move |other| [id, other])
        });
        check("join a b -k k --keep-order --select id,id_right", pairs.collect());
        let latest = (0..left.len()).filter_map(|id| {
            let earlier =
                (0..right.len()).filter(|&own| right[own].is_some() && right[own] <= left[id]);
            Some([id, earlier.max_by_key(|&own| right[own])?])
        });
        check("join a b --asof k --keep-order --select id,id_right", latest.flatten().collect());

        for copy in ["a.csv", "a.jsonl", "a.parquet"] {
            scratch.bykey(&format!("cat a -o {copy}")).ok();
            for flags in ["", "-k k", "-k id --columns"] {
                check(&format!("diff a {copy} {flags}"), Vec::new());
            }
        }
    }
}

/// The same row in narrow types and in wider ones, and then a row that differs.
fn narrow_and_wide() -> [RecordBatch; 2] {
    let whole = || Arc::new(Int32Array::from(vec![1, 2])) as ArrayRef;
    let floats = || Arc::new(Float64Array::from(vec![1., 2.5])) as ArrayRef;
    let object = |fields: RecordBatch| Arc::new(StructArray::from(fields)) as ArrayRef;
    let narrow = batch([
        ("id", ids(2)),
        ("d", decimals([Some(15), Some(20)], 3, 1)),
        ("long", whole()),
        ("f", whole()),
        ("t", Arc::new(Date32Array::from(vec![0, -1]))),
        ("s", object(batch([("a", whole())]))),
    ]);
    let wide = batch([
        ("id", ids(2)),
        ("d", decimals([Some(1500), Some(2001)], 9, 3)),
        ("long", decimals([Some(10i128.pow(19)), None], 38, 19)),
        ("f", floats()),
        ("t", Arc::new(TimestampMicrosecondArray::from(vec![0, -HOUR]))),
        ("s", object(batch([("b", strings([None, Some("x")])), ("a", floats())]))),
    ]);
    [narrow, wide]
}

#[test]
fn equal_values_of_narrow_and_wide_files_are_one_value() {
    let (scratch, [narrow, wide]) = (Scratch::new(), narrow_and_wide());
    scratch.write("t/narrow", parquet(&narrow));
    scratch.write("t/wide", parquet(&wide));
    for key in ["d:text", "long:text", "f:text", "t:text", "s"] {
        let line = format!("group t -k {key} --where id=0 --agg n=count --select n");
        assert_eq!(scratch.bykey(&line).ok(), "n\n2\n", "{key}");
    }
    scratch.bykey("cat t -o all.parquet").ok();
    assert_eq!(scratch.bykey("cat t").ok(), scratch.bykey("cat all.parquet").ok());

    for inputs in ["t/narrow t/wide", "t/wide t/narrow"] {
        let count =
            |flags| scratch.bykey(&format!("diff {inputs} {flags}")).ok().lines().count() - 1;
        assert_eq!([count("--where id=0"), count(""), count("-k id --columns")], [0, 2, 5]);
    }

    scratch.bykey("join t/narrow t/wide -k f --how full --select f -o joined.jsonl").ok();
    assert_eq!(scratch.text("joined.jsonl"), "{\"f\":1.0}\n{\"f\":2.0}\n{\"f\":2.5}\n");
}

#[test]
fn diff_tells_null_from_any_string_in_any_output() {
    let scratch = Scratch::new();
    let table = |texts| parquet(&batch([("id", ids(3)), ("s", strings(texts))]));
    scratch.write("old", table([None, None, Some("a\nb")]));
    scratch.write("new", table([Some(""), Some("\\N"), Some("a\nb")]));
    for (flags, expected) in [
        ("", "diff\tid\ts\n-1\t0\t\\N\n+1\t0\t\n-1\t1\t\\N\n+1\t1\t\\N\n"),
        ("--output-format csv", "diff,id,s\n-1,0,\n+1,0,\"\"\n-1,1,\n+1,1,\\N\n"),
        ("--output-format csv --limit 2", "diff,id,s\n-1,0,\n+1,0,\"\"\n"),
        ("--output-format csv --columns", "id,column,old,new\n0,s,,\"\"\n1,s,,\\N\n"),
    ] {
        assert_eq!(scratch.bykey(&format!("diff old new -k id {flags}")).ok(), expected, "{flags}");
    }
}

#[test]
fn a_text_equals_the_typed_file_that_was_made_of_it() {
    let scratch = Scratch::new();
    let text = "id,price,at,note\n1,1.5,2016-11-26T08:00:00+08:00,\n2,NA,,NA\n3,2.25,,x\n";
    scratch.write("a.csv", text);
    scratch.bykey("cat a.csv --header -o a.parquet").ok();
    assert_eq!(scratch.bykey("diff a.csv a.parquet").ok(), "diff,id,price,at,note\n");
    scratch.write("b.csv", text.replace("2.25", "2.251").replace("2,NA", "2,oops"));
    assert_eq!(
        scratch.bykey("diff b.csv a.parquet -k id --columns").ok(),
        "id,column,old,new\n2,price,oops,\n3,price,2.251,2.25\n"
    );
}

#[test]
fn constants_are_read_as_nanosecond_timestamps_and_times() {
    let scratch = Scratch::new();
    let instants = TimestampNanosecondArray::from(vec![-1, 0, 1]).with_timezone("UTC");
    let times = Time64MicrosecondArray::from(vec![8 * HOUR, 9 * HOUR, 10 * HOUR]);
    scratch.write(
        "t",
        parquet(&batch([("id", ids(3)), ("ns", Arc::new(instants)), ("tm", Arc::new(times))])),
    );
    for (condition, ids) in [
        ("ns > '1970-01-01'", "2\n"),
        ("ns <= '1970-01-01T08:00:00+08:00'", "0\n1\n"),
        ("ns in ('1970-01-01 00:00:00.000000001', '1970-01-01')", "1\n2\n"),
        ("tm between '9:00' and '10:00'", "1\n2\n"),
    ] {
        let expected = format!("id\n{ids}");
        assert_eq!(scratch.bykey("cat t --select id --where").arg(condition).ok(), expected);
        let query = format!(
            "with u as (select * from 't') select id from u where {condition} and id in (select id from u) order by id"
        );
        assert_eq!(scratch.bykey("sql").arg(query).ok(), expected, "{condition}");
    }
}

#[test]
fn durations_keep_their_nanoseconds_and_are_intervals_in_sql() {
    let scratch = Scratch::new();
    let nanos = DurationNanosecondArray::from(vec![2, 100_000 * HOUR, 1, -1, 20_000 * HOUR]);
    let micros = DurationMicrosecondArray::from(vec![0, 100 * HOUR, 0, -HOUR, 20 * HOUR]);
    let table = batch([("id", ids(5)), ("ns", Arc::new(nanos)), ("us", Arc::new(micros))]);
    scratch.write("t", parquet(&table));
    assert_eq!(scratch.bykey("sort t -k ns --select id").ok(), "id\n3\n2\n0\n4\n1\n");
    assert_eq!(scratch.bykey("group t --agg n=max:us").ok(), "n\n100:00:00\n");
    let query = "sql \"select id from 't' where us + interval 1 hour > interval 1 day\"";
    assert_eq!(scratch.bykey(query).ok(), "id\n1\n");
}

#[test]
fn a_right_key_of_text_leaves_the_left_one_its_zone() {
    let scratch = Scratch::new();
    let times = TimestampMicrosecondArray::from(vec![0]).with_timezone("UTC");
    scratch.write("a", parquet(&batch([("t", Arc::new(times))])));
    scratch.write("b.csv", "t\n2016-11-26\n");
    let joined = scratch.bykey("join a b.csv -k t --how full").ok();
    assert_eq!(joined, "t\n1970-01-01 00:00:00+00\n2016-11-26\n");
}

#[test]
fn a_bad_row_of_a_typed_file_is_no_header() {
    let scratch = Scratch::new();
    scratch.write("t", parquet(&batch([("s", strings([Some("a\nb")]))])));
    let message = scratch.bykey("group t --agg sum:s --bad-rows bad").run().stderr;
    assert!(message.contains("is not a number") && !message.contains("--header"), "{message}");
}

#[test]
fn a_first_look_at_a_csv_needs_no_flag() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "id,name\n1,Ann\n2,Bob\n");
    assert!(scratch.bykey("cat a.csv --limit 1").run().stderr.contains("took its first row"));
    assert_eq!(scratch.bykey("cat a.csv --limit 1 --quiet").ok(), "id,name\n1,Ann\n");
}

#[test]
fn orc_is_not_offered_as_an_output() {
    let scratch = Scratch::new();
    let message = scratch.bykey("cat --output-format none").fails(2, &["parquet"]);
    assert!(!message.contains("orc"), "{message}");
    scratch.bykey("cat --output-format orc").stdin("a\n").fails(2, &["--output-format parquet"]);
}
