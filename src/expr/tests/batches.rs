//! Batches give the values that one row at a time does.

use fastrand::Rng;

use super::{TextTable, call, constant};
use crate::Error;
use crate::expr::DataType::{self, Boolean, Cell, Date, Float, Number, Text, Timestamp};
use crate::expr::{Comparison, Expr, Function, Value};
use crate::format::text::Dialect;
use crate::key::Notation;

/// Each column's type, and the cells that it holds besides nulls.
const COLUMNS: [(DataType, &[&str]); 11] = [
    (Number, &["0", "1", "2", "3", "-1", "-2", "5", "17"]),
    (Number, &["0.00", "0.05", "0.07", "-1.50", "21168.23", "1.00", "2.50"]),
    (Number, &["1", "1.0", "1.5", "-0.125", "0.000000001", "3000000000", "2.5", "1e3"]),
    (
        Number,
        &[
            "9223372036854775807",
            "-9223372036854775808",
            "4611686018427387904",
            "1",
            "-1",
            "3037000500",
        ],
    ),
    (Number, &["123456789012345678901234567890.5", "0.0000000000000000001", "1", "-7.25"]),
    (
        Float,
        &[
            "0.0",
            "-0.0",
            "1.5",
            "-2.5",
            "inf",
            "-inf",
            "1e300",
            "0.1",
            "0.30000000000000004",
            "1.2e-7",
        ],
    ),
    (
        Text,
        &[
            "a",
            "ab",
            "abab",
            "\"a,b\"",
            "\"a\"\"b\"",
            "é€a",
            "A%b_",
            " a ",
            "DELIVER IN PERSON",
            "DELIVER IN PERSOM",
        ],
    ),
    (Text, &["1", "007", "1.50", "x", "2020-02-29", "2020-02-29 10:00:00", "true", "\"12\"", "NA"]),
    (Date, &["1996-03-13", "2020-02-29", "1969-12-31", "9999-12-31", "0001-01-01", "2020-01-31"]),
    (
        Timestamp,
        &["1996-03-13", "2020-02-29 23:59:59", "1969-12-31T23:59:59.5Z", "2020-01-31 00:00:00"],
    ),
    (Boolean, &["true", "false"]),
];

const CONSTANTS: &[&str] = &[
    "null",
    "0",
    "1",
    "2",
    "-1",
    "3",
    "0.05",
    "1.50",
    "-3",
    "f:1.5",
    "f:nan",
    "b:true",
    "b:false",
    "'",
    "'a",
    "'b",
    "'ab",
    "'a%",
    "'%b",
    "'%a%b%",
    "'_b%",
    "'a%b",
    "'%",
    "'(a)(b)?",
    "'\\2\\1",
    "'g",
    "'é",
    "'month",
    "'week",
    "'%Y-%m-%d",
    "'DELIVER IN PERSON",
    "'2020-02-29",
    "d:1996-03-13",
    "t:2020-02-29 12:00:00",
    "t:2020-01-31",
    "i:1 day",
    "i:90 minutes",
    "m:1 month",
];

fn table(random: &mut Rng) -> TextTable {
    let mut text = Vec::new();
    for _ in 0..80 {
        for (data_type, cells) in COLUMNS {
            match random.u8(..12) {
                0 => {}
                1 if data_type == Text => text.extend(b"a\xe9\xa9b\xe2\x82"),
                _ => text.extend(random.choice(cells).unwrap().bytes()),
            }
            text.push(b',');
        }
        text.push(b'\n');
    }
    TextTable::new(text, Dialect::CSV, COLUMNS.len(), Notation::default())
}

fn leaf(table: &TextTable, random: &mut Rng) -> Expr {
    let column = random.usize(..COLUMNS.len());
    match random.u8(..10) {
        0..4 => constant(random.choice(CONSTANTS).unwrap()),
        4 => table.column(column, Cell),
        _ => table.column(column, COLUMNS[column].0),
    }
}

fn core_functions() -> Vec<Function> {
    use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
    use Function::{And, Case, Coalesce, In, IsNull, Not, NotDistinct, Or};
    let mut functions = vec![And, Or, Not, NotDistinct, IsNull, In, Case, Case, Coalesce];
    functions.extend(
        [Equal, NotEqual, Less, LessOrEqual, Greater, GreaterOrEqual].map(Function::Compare),
    );
    let types = [Boolean, Number, Float, Text, Date, Timestamp];
    functions.extend(types.into_iter().flat_map(|to| [Function::Cast(to), Function::TryCast(to)]));
    let operators =
        ["+", "-", "*", "/", "//", "%", "||", "negate", "like", "ilike", "rescale", "trim_scale"];
    functions.extend(operators.map(Function::Named));
    functions
}

/// A call of `function` whose arguments are `depth` calls deep at most.
fn random_call(function: Function, depth: u32, table: &TextTable, random: &mut Rng) -> Expr {
    for _ in 0..2000 {
        let count = *random.choice(&[0, 1, 1, 2, 2, 2, 3, 3, 4, 5, 6]).unwrap();
        let argument = |_| match depth > 0 && random.u8(..3) == 0 {
            true => random_call(random.choice(core_functions()).unwrap(), depth - 1, table, random),
            false => leaf(table, random),
        };
        let arguments: Vec<_> = (0..count).map(argument).collect();
        // A wide number of places or repeats would only be slow.
        let is_huge = |own: &Expr| own.attributes().iter().any(|own| matches!(own.index, 1..=5));
        let takes_size =
            matches!(function, Function::Named("rescale" | "repeat" | "lpad" | "rpad"));
        if !(takes_size && arguments.get(1).is_some_and(is_huge))
            && let Ok(expr) = Expr::call(function, arguments)
        {
            return expr;
        }
    }
    panic!("no arguments fit {function}")
}

/// All rows, about half, or a few.
fn rows(random: &mut Rng) -> u64 {
    match random.u8(..3) {
        0 => u64::MAX,
        1 => random.u64(..),
        _ => random.u64(..) & random.u64(..) & random.u64(..) & random.u64(..),
    }
}

#[test]
fn operators_agree_with_one_row_at_a_time() {
    let mut random = Rng::with_seed(1);
    let table = table(&mut random);
    for function in core_functions() {
        let valid = (0..36).map(|round| {
            table
                .check(&random_call(function, round % 3, &table, &mut random), || rows(&mut random))
        });
        assert!(valid.sum::<usize>() > 0, "{function} had no value");
    }
}

#[test]
fn functions_agree_with_one_row_at_a_time() {
    let mut random = Rng::with_seed(2);
    let table = table(&mut random);
    for name in Function::names()
        .into_iter()
        .filter(|&name| Function::named(name) == Some(Function::Named(name)))
    {
        for _ in 0..8 {
            let expr = random_call(Function::Named(name), 0, &table, &mut random);
            table.check(&expr, || rows(&mut random));
        }
    }
}

#[test]
fn arithmetic_and_comparisons_agree_for_every_pair_of_numeric_columns() {
    let mut random = Rng::with_seed(3);
    let table = table(&mut random);
    let column = |index: usize| table.column(index, COLUMNS[index].0);
    let functions = [Function::Compare(Comparison::Less), Function::Compare(Comparison::Equal)];
    for function in ["+", "-", "*", "/"].map(Function::Named).into_iter().chain(functions) {
        for (a, b) in (0..36).map(|pair| (pair / 6, pair % 6)) {
            let expr = Expr::call(function, vec![column(a), column(b)]).unwrap();
            assert!(table.check(&expr, || u64::MAX) > 0);
            // With one row in a batch, no neighbour's overflow hides that of the row.
            for at in 0..4 {
                table.check(&expr, || 1 << (at * 8));
            }
        }
    }
}

#[test]
fn lists_of_any_length_find_their_items() {
    let mut random = Rng::with_seed(4);
    let table = table(&mut random);
    for (index, (data_type, cells)) in COLUMNS.into_iter().enumerate() {
        for len in [1, 3, 40] {
            let item = |_| {
                let cell = cells[random.usize(..cells.len().div_ceil(2)) * 2];
                Expr::from(Value::from(cell)).cast(data_type).unwrap()
            };
            let mut arguments = vec![table.column(index, data_type)];
            arguments.extend((0..len).map(item));
            assert!(
                table.check(&Expr::call(Function::In, arguments.clone()).unwrap(), || u64::MAX) > 0
            );
            arguments.push(constant("null"));
            table.check(&Expr::call(Function::In, arguments).unwrap(), || u64::MAX);
        }
    }
}

#[test]
fn like_agrees_with_a_regular_expression() {
    let mut random = Rng::with_seed(5);
    let mut word = |letters: &[&str], longest: usize| -> String {
        (0..random.usize(1..=longest)).map(|_| *random.choice(letters).unwrap()).collect()
    };
    let text: String = (0..100).map(|_| word(&["a", "b", "é"], 7) + "\n").collect();
    let table = TextTable::new(text.into(), Dialect::TSV, 1, Notation::default());
    for _ in 0..120 {
        let pattern = word(&["a", "b", "é", "%", "%", "%", "_"], 5);
        let with = |name, pattern: &str| {
            call(name, [table.column(0, Text), Value::from(pattern).into()]).unwrap()
        };
        let regexp = with("regexp_full_match", &pattern.replace('%', ".*").replace('_', "."));
        let expected =
            table.evaluate(&regexp, || u64::MAX).into_iter().map(|row| Ok(row.unwrap().unwrap()));
        assert!(expected.eq(table.model(&with("like", &pattern))), "{pattern}");
        table.check(&with("like", &pattern), || u64::MAX);
    }
}

#[test]
fn an_error_rejects_only_the_rows_that_reach_it() {
    let table = TextTable::new(b"0\n4\n\\N\n-1\n".into(), Dialect::TSV, 1, Notation::default());
    let x = || table.column(0, Number);
    let is = |comparison, code| {
        Expr::call(Function::Compare(comparison), vec![x(), constant(code)]).unwrap()
    };
    let (fails, quotient) =
        (call("error", [constant("'no")]).unwrap(), call("//", [constant("8"), x()]).unwrap());
    let shown = |function, arguments: Vec<Expr>| {
        let rows =
            table.evaluate(&Expr::call(function, arguments).unwrap(), || u64::MAX).into_iter();
        let show = |row| match row {
            Some(Ok(value)) => Value::to_string(&value),
            Some(Err(Error::Row(bad))) => bad.problem,
            _ => panic!("a row has a value or is rejected"),
        };
        rows.map(show).collect::<Vec<_>>()
    };
    let branches = vec![
        is(Comparison::Greater, "0"),
        quotient,
        is(Comparison::Less, "0"),
        fails.clone(),
        constant("7"),
    ];
    assert_eq!(shown(Function::Case, branches), ["7", "2", "7", "no"]);
    assert_eq!(shown(Function::Coalesce, vec![x(), fails.clone()]), ["0", "4", "no", "-1"]);
    assert_eq!(
        shown(Function::And, vec![is(Comparison::Less, "0"), fails.clone()]),
        ["false", "false", "no", "no"]
    );
    assert_eq!(
        shown(Function::Or, vec![is(Comparison::Less, "0"), fails]),
        ["no", "no", "no", "true"]
    );
}

#[test]
fn compiled_constants_give_the_same_values() {
    let mut random = Rng::with_seed(6);
    let table = table(&mut random);
    let (text, time) = (table.column(6, Text), table.column(9, Timestamp));
    let calls: &[(&str, &[&str])] = &[
        ("substring", &["text", "2", "2"]),
        ("substring", &["text", "-2"]),
        ("left", &["text", "-1"]),
        ("right", &["text", "2"]),
        ("split_part", &["text", "'b", "-2"]),
        ("split_part", &["text", "'", "2"]),
        ("replace", &["text", "'ab", "'é"]),
        ("trim", &["text"]),
        ("rtrim", &["text", "'ab€"]),
        ("strpos", &["text", "'a"]),
        ("ends_with", &["text", "'ab"]),
        ("concat", &["text", "'-", "text"]),
        ("round", &["number", "1"]),
        ("trunc", &["float", "-1"]),
        ("+", &["time", "i:90 minutes"]),
        ("-", &["date", "number"]),
        ("contains", &["text", "'b"]),
        ("ilike", &["text", "'a!%B%", "'!"]),
        ("regexp_matches", &["text", "'^A", "'i"]),
        ("regexp_extract", &["text", "'a(.)", "1"]),
        ("regexp_replace", &["text", "'a(b)?", "'\\1\\1", "'g"]),
        ("strftime", &["time", "'%d %g"]),
        ("try_strptime", &["time", "'%c"]),
        ("date_trunc", &["'week", "time"]),
        ("date_diff", &["'month", "time", "d:2000-01-01"]),
    ];
    for &(name, codes) in calls {
        let arguments = codes.iter().map(|&code| match code {
            "text" => text.clone(),
            "time" => time.clone(),
            "number" => table.column(2, Number),
            "float" => table.column(5, Float),
            "date" => table.column(8, Date),
            code => constant(code),
        });
        assert!(table.check(&call(name, arguments.collect::<Vec<_>>()).unwrap(), || u64::MAX) > 0);
    }
}

#[test]
fn regexp_replace_finds_the_matches_that_the_library_does() {
    let mut random = Rng::with_seed(7);
    for _ in 0..300 {
        let text: String =
            (0..random.usize(..8)).map(|_| random.choice(['a', 'b', 'é']).unwrap()).collect();
        let pattern =
            random.choice(["", "a*", "b?", "a|", "^", "$", "ab", "^a", "é*", "|b"]).unwrap();
        let arguments = [&*text, pattern, "<\\0>", "g"].map(|own| Value::from(own).into());
        let replaced = call("regexp_replace", arguments)
            .unwrap()
            .value(&|_| Value::Null, &Notation::default());
        let expected = regex::Regex::new(pattern).unwrap().replace_all(&text, "<$0>");
        assert_eq!(replaced, Ok(Value::from(&*expected)), "{pattern} in {text}");
    }
}
