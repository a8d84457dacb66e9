//! The ways in which a batch is added to its groups, each on the keys and numbers that call for it.

use std::collections::{BTreeMap, BTreeSet};

use bigdecimal::BigDecimal;
use fastrand::Rng;

use crate::support::{Scratch, assert_same, budgets, run_in_process, seeds};

/// The columns `k`, `v` and `t`. `k` and `v` are numbers or empty.
type Row = [String; 3];

fn number(text: &str) -> BigDecimal {
    text.parse().unwrap()
}

fn key(shape: u64, row: usize, rng: &mut Rng) -> String {
    match (shape % 7, rng.u8(..50)) {
        (0, _) => rng.u8(..4).to_string(),
        (1, _) => (row / 3 + rng.usize(..2)).to_string(),
        (2, 0) => String::new(),
        (2, 1) => format!("{}.0", rng.u8(..)),
        (2, 2) => format!("-{}", rng.u8(1..)),
        (2, 3) => format!("{}.25", rng.i8(..)),
        (2, _) => rng.u16(..300).to_string(),
        (3, _) => (1_u64 << rng.u8(..63)).to_string(),
        // Runs of a key, which come twice.
        (4 | 5, 0) => String::new(),
        (4, _) => (row % 700 / 5).to_string(),
        (5, _) => ((row % 700 / 3) << 40).to_string(),
        _ => rng.u8(..1 + (row / 200).min(200) as u8).to_string(),
    }
}

fn value(shape: u64, row: usize, rng: &mut Rng) -> String {
    let (units, places) = match (shape % 6, rng.u8(..100)) {
        (0, _) => (rng.i128(0..20), 0),
        (_, 0..5) => return String::new(),
        (1, _) => (rng.i128(-999..999), rng.i64(..).rem_euclid(4)),
        // Sums that overflow a word, and then get more decimal places.
        (2, _) => (rng.i128(0..1 << 62), i64::from(row > 700)),
        (3, _) => (rng.i128(-99..99), (row as i64 / 60).min(22)),
        (4, _) => (rng.i128(..) >> rng.u32(40..128), rng.i64(0..3)),
        _ => (rng.i128(0..100_000_000) >> rng.u32(..10), 0),
    };
    BigDecimal::new(units.into(), places).to_plain_string()
}

fn table(seed: u64, count: usize) -> (Scratch, Vec<Row>) {
    let rng = &mut Rng::with_seed(seed);
    let row = |row| {
        let text = "x".repeat(rng.usize(1..[3, 10, 40][seed as usize / 2 % 3]));
        [key(seed, row, rng), value(seed, row, rng), text]
    };
    let (rows, scratch): (Vec<_>, _) = ((0..count).map(row).collect(), Scratch::new());
    let text: String = rows.iter().map(|row| row.join(",") + "\n").collect();
    scratch.write("in.csv", format!("k,v,t\n{text}"));
    (scratch, rows)
}

/// The rows by `k`, with nulls last, and then by `t` if `has_text`.
fn groups(rows: &[Row], has_text: bool) -> Vec<Vec<&Row>> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for row @ [k, _, t] in rows {
        let key = (k.is_empty(), k.parse::<BigDecimal>().ok(), has_text.then_some(t));
        groups.entry(key).or_default().push(row);
    }
    groups.into_values().collect()
}

fn values<'r>(rows: &[&'r Row]) -> Vec<&'r str> {
    rows.iter().map(|row| &*row[1]).filter(|value| !value.is_empty()).collect()
}

fn sum(terms: &[&str]) -> String {
    let Some(places) = terms.iter().map(|term| number(term).fractional_digit_count()).max() else {
        return String::new();
    };
    terms.iter().map(|term| number(term)).sum::<BigDecimal>().with_scale(places).to_plain_string()
}

/// The first of the greatest values.
fn max(values: &[&str]) -> String {
    values.iter().rev().max_by_key(|value| number(value)).copied().unwrap_or("").into()
}

#[track_caller]
fn assert_rows(
    scratch: &Scratch,
    command: &str,
    rows: impl Iterator<Item = Vec<String>>,
    seed: u64,
) {
    let expected: String = rows.map(|cells| cells.join(",") + "\n").collect();
    let workers = 1 + seed as usize % 3;
    for budget in [0, 1 + seed as usize % 4].map(|nth| budgets(workers)[nth]) {
        let line = format!("{command} -q -w {workers} -o @out.csv");
        let context = format!("seed {seed}: {line}\n{budget:?}");
        run_in_process(scratch, &line, budget).expect(&context);
        let text = scratch.text("out.csv");
        assert_same(text.split_once('\n').unwrap().1.as_bytes(), expected.as_bytes(), &context);
    }
}

fn assert_query(seed: u64, count: usize) {
    let ((scratch, mut rows), has_text) = (table(seed, count), seed % 4 == 3);
    // This leaves many gaps in a batch, or few.
    let dropped = if seed % 5 < 2 { "xx" } else { "y" };
    rows.retain(|row| row[2] != dropped);
    let keys = if has_text { "k, t" } else { "k" };
    let query = format!(
        "select {keys}, count(v), sum(v), sum(v) filter (where t = 'x'), max(v), first(v), last(v), \
         quantile_cont(v, 0), quantile_cont(v, 1), count(distinct v) from t \
         where t <> '{dropped}' group by {keys}"
    );
    scratch.write("query.sql", query);
    let row = |rows: Vec<&Row>| {
        let (values, [k, _, t]) = (values(&rows), rows[0]);
        let short = self::values(&Vec::from_iter(rows.iter().copied().filter(|row| row[2] == "x")));
        let mut sorted = values.clone();
        sorted.sort_by_cached_key(|value| (number(value), value.len()));
        let mut cells = vec![k.trim_end_matches(".0").into()];
        cells.extend(has_text.then(|| t.clone()));
        cells.extend([values.len().to_string(), sum(&values), sum(&short), max(&values)]);
        cells.extend([rows[0], rows[rows.len() - 1]].map(|row| row[1].clone()));
        cells.extend([sorted.first(), sorted.last()].map(|own| own.copied().unwrap_or("").into()));
        cells.push(BTreeSet::from_iter(values.iter().map(|value| number(value))).len().to_string());
        cells
    };
    let command = format!("sql -f @query.sql --table t={}", scratch.path("in.csv").display());
    assert_rows(&scratch, &command, groups(&rows, has_text).into_iter().map(row), seed);
}

#[test]
fn typed_aggregates_agree_with_a_model() {
    seeds(42).for_each(|seed| assert_query(seed, 1500));
}

/// The table is drained as the keys move on.
#[test]
fn sorted_keys_over_several_chunks_are_grouped() {
    let scratch = Scratch::new();
    let (count, filler) = (24_000, "x".repeat(100));
    let text: String = (0..count).map(|row| format!("{},{row},{filler}\n", row / 4)).collect();
    scratch.write("in.csv", format!("k,v,t\n{text}0,1,x\n"));
    let row =
        |k: usize| [k, 16 * k + 6 + usize::from(k == 0), 4 * k].map(|own| own.to_string()).into();
    assert_rows(&scratch, "group @in.csv -k k:num --agg sum:v,first:v", (0..count / 4).map(row), 0);
}

#[test]
fn aggregates_of_cells_agree_with_a_model() {
    for seed in seeds(30) {
        let ((scratch, rows), has_text) = (table(seed, 1000), seed % 4 == 3);
        let keys = if has_text { "k:num,t" } else { "k:num" };
        let row = |rows: Vec<&Row>| {
            let (values, first, last) = (values(&rows), rows[0], rows[rows.len() - 1]);
            let mut cells = vec![first[0].clone()];
            cells.extend(has_text.then(|| first[2].clone()));
            cells.extend([sum(&values), max(&values), first[2].clone(), last[2].clone()]);
            cells
        };
        let command = format!("group @in.csv -k {keys} --agg sum:v,max:v,first:t,last:t");
        assert_rows(&scratch, &command, groups(&rows, has_text).into_iter().map(row), seed);
    }
}

/// Floats of few digits are found without printing them, and must meet those that were printed.
#[test]
fn floats_are_keys_and_terms_by_their_shortest_digits() {
    for seed in seeds(6) {
        let (mut rng, scratch) = (Rng::with_seed(seed), Scratch::new());
        let float = |_| {
            let float = (rng.i64(..) >> rng.u32(8..60)) as f64 / 10_f64.powi(rng.i32(0..12));
            format!("{float:e}")
        };
        let pool: Vec<_> = (0..100).map(float).collect();
        let floats: Vec<_> = (0..600).map(|_| &*pool[rng.usize(..pool.len())]).collect();
        scratch.write("in.csv", format!("v\n{}\n", floats.join("\n")));
        let mut counts = BTreeMap::<_, u64>::new();
        floats.iter().for_each(|float| *counts.entry(number(float)).or_default() += 1);
        let total: BigDecimal = floats.iter().map(|float| number(float)).sum();
        let table = format!("--table t={}", scratch.path("in.csv").display());
        let command = format!("sql -f @query.sql {table}");
        scratch.write("query.sql", "select count(*) from t group by v::double");
        assert_rows(&scratch, &command, counts.values().map(|count| vec![count.to_string()]), seed);
        let total: f64 = total.to_plain_string().parse().unwrap();
        scratch.write("query.sql", format!("select sum(v::double) = '{total:e}'::double from t"));
        assert_rows(&scratch, &command, [vec!["true".into()]].into_iter(), seed);
    }
}

/// A term with more decimal places comes when the sums of few groups, or of many, have no room for those.
#[test]
fn large_sums_take_a_term_of_a_greater_scale() {
    for count in [40, 500] {
        let (scratch, tiny) = (Scratch::new(), "0.00000000000000001");
        let rows = |term: &str| (0..count).map(|k| format!("{k},{term}\n")).collect::<String>();
        let terms = ["999", "0", "0", "0", tiny, tiny, tiny, tiny, "0.5", "1"];
        scratch.write("in.csv", format!("k,v\n{}", terms.map(rows).concat()));
        let expected = (0..count).map(|k| vec![k.to_string(), sum(&terms)]);
        assert_rows(&scratch, "group @in.csv -k k:num --agg sum:v", expected, 0);
    }
}

/// Of equal numbers, those with fewer decimal places come first.
#[test]
fn a_median_is_spelled_alike_in_any_order_of_rows() {
    for values in ["1.00\n1\n1.0", "1.0\n1.00\n1", "1\n1.0\n1.00"] {
        let scratch = Scratch::new();
        scratch.write("in.csv", format!("v\n{values}\n"));
        let expected = [["1", "1.0", "1.00"].map(String::from).into()].into_iter();
        assert_rows(&scratch, "group @in.csv --agg p0:v,median:v,p100:v", expected, 0);
    }
}
