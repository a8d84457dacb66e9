//! `group` against a plain model, on random tables, flags, workers and budgets.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use bigdecimal::{BigDecimal, RoundingMode};
use fastrand::Rng;

use crate::support::{Scratch, assert_same, budgets, run_in_process, seeds};
use crate::table::{Cell, Format, Row, TYPES, Table, Value, name};

#[derive(Clone, Copy)]
struct Key {
    column: usize,
    descending: bool,
}

fn random_keys(count: usize, columns: usize, rng: &mut Rng) -> Vec<Key> {
    let columns = rng.choose_multiple(0..columns, count);
    columns.into_iter().map(|column| Key { column, descending: rng.u8(..3) == 0 }).collect()
}

fn flags(flag: &str, keys: &[Key]) -> String {
    let one = |key: &Key| {
        let direction = if key.descending { "desc" } else { "asc" };
        format!(" {flag} {}:{}:{direction}", key.column + 1, TYPES[key.column])
    };
    keys.iter().map(one).collect()
}

fn compare(a: &Row, b: &Row, keys: &[Key]) -> Ordering {
    let one = |key: &Key| {
        let (a, b) = (&a[key.column].value, &b[key.column].value);
        let is_reversed = key.descending && *a != Value::Missing && *b != Value::Missing;
        if is_reversed { b.cmp(a) } else { a.cmp(b) }
    };
    keys.iter().map(one).find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}

fn aggregate(function: &str, column: usize, group: &[Row], format: Format) -> String {
    let cells = || group.iter().map(|row| &row[column]).filter(|cell| !cell.is_null);
    let spelled = |cell: Option<&Cell>| cell.map_or(format.null().into(), |c| c.spelling.clone());
    let sum = || -> BigDecimal {
        let terms = cells().map(|cell| match &cell.value {
            Value::Number(number) => number,
            _ => panic!("only numbers are summed"),
        });
        let places = terms.clone().map(BigDecimal::fractional_digit_count).max().unwrap();
        terms.sum::<BigDecimal>().with_scale(places)
    };
    match function {
        "count" => group.len().to_string(),
        "sum" | "mean" if cells().count() == 0 => spelled(None),
        "sum" => sum().to_plain_string(),
        "mean" => (sum() / BigDecimal::from(cells().count() as u64))
            .with_scale_round(sum().fractional_digit_count() + 6, RoundingMode::HalfEven)
            .normalized()
            .to_plain_string(),
        "min" => spelled(cells().min_by(|a, b| a.value.cmp(&b.value))),
        "max" => spelled(cells().min_by(|a, b| b.value.cmp(&a.value))),
        "distinct" => cells().map(|cell| &cell.value).collect::<BTreeSet<_>>().len().to_string(),
        "first" => group[0][column].spelling.clone(),
        "last" => group[group.len() - 1][column].spelling.clone(),
        _ => panic!("{function} is no aggregate"),
    }
}

/// What is asked of each group.
enum Reducer {
    First(usize),
    Aggregates(Vec<(&'static str, usize)>),
}

impl Reducer {
    fn random_aggregates(rng: &mut Rng) -> Self {
        let functions = ["count", "sum", "mean", "min", "max", "distinct", "first", "last"];
        let count = rng.choice([1, 1, 2, 3, 8]).unwrap();
        let one = |_| match rng.choice(functions).unwrap() {
            function @ ("sum" | "mean") => (function, rng.choice([2, 4]).unwrap()),
            function => (function, rng.usize(..TYPES.len())),
        };
        Self::Aggregates((0..count).map(one).collect())
    }

    /// Its flag, and the names of its output's columns.
    fn describe(&self, keys: &[Key]) -> (String, Vec<String>) {
        let list = match self {
            Self::First(count) => {
                return (format!("--first {count}"), (0..TYPES.len()).map(name).collect());
            }
            Self::Aggregates(list) => list,
        };
        let (specs, names): (Vec<_>, Vec<_>) = (list.iter())
            .map(|&(function, column)| {
                let (spec, name) =
                    (format!("{function}:{}", column + 1), format!("{function}_{}", name(column)));
                match function {
                    "count" => ("count".into(), "count".into()),
                    "min" | "max" | "distinct" => (format!("{spec}:{}", TYPES[column]), name),
                    _ => (spec, name),
                }
            })
            .unzip();
        let names = keys.iter().map(|key| name(key.column)).chain(names).collect();
        (format!("--agg {}", specs.join(",")), names)
    }

    fn reduce(&self, group: &[Row], keys: &[Key], format: Format) -> Vec<Vec<String>> {
        match self {
            Self::First(count) => (group.iter().take(*count))
                .map(|row| row.iter().map(|cell| cell.spelling.clone()).collect())
                .collect(),
            Self::Aggregates(list) => {
                let list = keys.iter().map(|key| ("first", key.column)).chain(list.iter().copied());
                vec![list.map(|(function, at)| aggregate(function, at, group, format)).collect()]
            }
        }
    }
}

/// Hadoop's part for the grouping cells, where those are all text.
fn hash_part(row: &Row, keys: &[Key], parts: usize) -> Option<usize> {
    let text = |key: &Key| match &row[key.column].value {
        Value::Text(text) => Some(text.as_str()),
        _ => None,
    };
    let key = keys.iter().map(text).collect::<Option<Vec<_>>>()?.join("\t");
    let hash = key.bytes().fold(1_i32, |h, b| h.wrapping_mul(31).wrapping_add((b as i8).into()));
    keys.iter().all(|key| key.column < 2).then_some((hash & i32::MAX) as usize % parts)
}

fn check(seed: u64, on_processes: bool, reducer: impl FnOnce(&mut Rng) -> Reducer) {
    let (rng, scratch) = (&mut Rng::with_seed(seed), Scratch::new());
    let table = Table::random(rng);
    let (format, reading, reducer) = (table.format, table.write(&scratch, rng), reducer(rng));
    let keys = random_keys(rng.usize(1..=2), 4, rng);
    let order_by = random_keys(rng.usize(0..=2), TYPES.len(), rng);
    let (parts, is_hash) = (rng.choice([1, 1, 2, 5]).unwrap(), rng.bool());
    let (reducing, names) = reducer.describe(&keys);
    let mut line = format!(
        "group @in {reading}{}{} {reducing} -o @out --parts {parts} --partition {}",
        flags("-k", &keys),
        flags("--order-by", &order_by),
        if is_hash { "hash" } else { "range" }
    );
    let mut select: Vec<usize> = (0..names.len()).collect();
    if parts == 1 && rng.bool() {
        select = (0..rng.usize(1..4)).map(|_| rng.usize(..names.len())).collect();
        line.extend(select.iter().map(|column| format!(" --select {}", column + 1)));
    }
    let budget = budgets(rng.usize(1..=4))[rng.usize(..5)];
    let context = format!("seed {seed}: {line}\n{budget:?}");
    if on_processes {
        scratch.bykey(&format!("{} --processes 3 -w 2", line.replace('@', ""))).ok();
    } else {
        run_in_process(&scratch, &line, budget).expect(&context);
    }

    let header = format.header(&select.iter().map(|&at| names[at].clone()).collect::<Vec<_>>());
    let (actual, mut expected, mut part) = (scratch.text_parts("out"), vec![header; parts], 0);
    let mut rows = table.rows;
    rows.sort_by(|a, b| compare(a, b, &keys).then_with(|| compare(a, b, &order_by)));
    for group in rows.chunk_by(|a, b| compare(a, b, &keys).is_eq()) {
        let rows = reducer.reduce(group, &keys, format);
        let text: String =
            rows.iter().map(|r| format.line(select.iter().map(|&at| &r[at]))).collect();
        // Where the model cannot know the part, it is the one that has the group next.
        let has_it = |&part: &usize| {
            actual[part].get(expected[part].len()..).is_some_and(|rest| rest.starts_with(&text))
        };
        part = match is_hash {
            true => hash_part(&group[0], &keys, parts).or((0..parts).find(has_it)).unwrap_or(0),
            false => (part..parts).find(has_it).unwrap_or(part),
        };
        expected[part] += &text;
    }
    for (actual, expected) in actual.iter().zip(&expected) {
        assert_same(actual.as_bytes(), expected.as_bytes(), &context);
    }
}

fn random_first(rng: &mut Rng) -> Reducer {
    Reducer::First(rng.choice([0, 1, 1, 2, 3, 32, 33]).unwrap())
}

#[test]
fn first_rows_match_the_model() {
    seeds(100).for_each(|seed| check(seed, false, random_first));
}

#[test]
fn aggregates_match_the_model() {
    seeds(250).for_each(|seed| check(seed, false, Reducer::random_aggregates));
}

#[test]
fn processes_match_the_model() {
    for seed in seeds(8) {
        check(seed, true, random_first);
        check(seed, true, Reducer::random_aggregates);
    }
}
