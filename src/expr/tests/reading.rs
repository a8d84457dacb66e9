//! Cells as values of a type.

use fastrand::Rng;

use super::TextTable;
use crate::expr::DataType::{self, Cell, Date, Float, Number, Text, Timestamp};
use crate::expr::calendar::{self, DAY, DAYS};
use crate::expr::read::{column_text_as, guess_type};
use crate::expr::{Expr, Function, Value};
use crate::format::text::Dialect;
use crate::key::Notation;
use crate::{BadRow, Error};

/// One column of the cells that `cell` makes, in which a byte now and then is wrong.
fn table(mut cell: impl FnMut(&mut Rng) -> String, seed: u64, notation: Notation) -> TextTable {
    let (mut random, mut text) = (Rng::with_seed(seed), Vec::new());
    for _ in 0..4000 {
        let mut cell = cell(&mut random).into_bytes();
        if !cell.is_empty() && random.u8(..5) == 0 {
            let at = random.usize(..cell.len());
            cell[at] = *random.choice(b"-.,0 :/9T\x80\xaf\xff").unwrap();
        }
        text.extend([&cell[..], b"\t\n"].concat());
    }
    TextTable::new(text, Dialect::TSV, 1, notation)
}

/// Checks a column that is read as `data_type`, and one that is cast to it.
fn check_as(table: &TextTable, data_type: DataType) {
    let try_cast = Expr::call(Function::TryCast(data_type), vec![table.column(0, Text)]).unwrap();
    for expr in
        [table.column(0, data_type), table.column(0, Cell).cast(data_type).unwrap(), try_cast]
    {
        assert!(table.check(&expr, || u64::MAX) > 300);
        table.check(&expr, || 0x0100_0020_0000_0401);
    }
}

#[test]
fn numbers_are_read_as_one_cell_is() {
    // Where no cell is longer than a word, a batch is read another way.
    for (decimal_comma, point, whole_digits, places) in
        [(false, ".", 18, 9), (true, ",", 18, 9), (false, ".", 4, 2)]
    {
        let number = |random: &mut Rng| {
            let mut digits = |most: usize| -> String {
                (0..random.usize(..=most))
                    .map(|_| random.choice("0001234567899".chars().collect::<Vec<_>>()).unwrap())
                    .collect()
            };
            let (short, long, fraction) = (digits(3), digits(whole_digits), digits(places));
            let (sign, whole) =
                (if random.bool() { "-" } else { "" }, if random.bool() { short } else { long });
            if random.bool() {
                format!("{sign}{whole}")
            } else {
                format!("{sign}{whole}{point}{fraction}")
            }
        };
        let table = table(number, 1, Notation { decimal_comma, ..Notation::default() });
        check_as(&table, Number);
        check_as(&table, Float);
    }
}

#[test]
fn times_are_read_as_one_cell_is() {
    let time = |random: &mut Rng| {
        let year = if random.bool() { random.u32(..10_000) } else { random.u32(..100) * 100 };
        let month = if random.bool() { random.u32(..14) } else { 2 };
        let day = if random.bool() { random.u32(..33) } else { random.u32(28..32) };
        let (hour, minute, second) = (random.u32(..25), random.u32(..61), random.u32(..61));
        let clock = format!(" {hour:02}:{minute:02}:{second:02}");
        format!("{year:04}-{month:02}-{day:02}{}", if random.bool() { "" } else { &clock })
    };
    let table = table(time, 2, Notation::default());
    check_as(&table, Date);
    check_as(&table, Timestamp);
}

#[test]
fn text_is_unquoted_and_nulls_are_those_of_the_dialect() {
    let cells = ["", "\"\"", "\\N", "\"\\N\"", "\\n", "a", "\"a b\"", "\"a\"\"b\"", "a\"b"];
    for (dialect, kinds) in [Dialect::CSV, Dialect::TSV, Dialect::HIVE, Dialect::CONTAINER]
        .into_iter()
        .flat_map(|dialect| [(dialect, 7), (dialect, cells.len())])
    {
        let line = |at: usize| [cells[at % kinds].as_bytes(), &[dialect.separator, b'\n']].concat();
        let table =
            TextTable::new((0..200).flat_map(line).collect(), dialect, 1, Notation::default());
        assert!(table.check(&table.column(0, Text), || u64::MAX) > 0);
        table.check(&Expr::call(Function::IsNull, vec![table.column(0, Cell)]).unwrap(), || {
            u64::MAX
        });
    }
}

#[test]
fn a_guessed_type_refuses_what_it_would_change_and_a_cast_reads_it() {
    for (cell, data_type, cast) in
        [("007", Number, "7"), ("2016-11-26 10:00:00", Date, "2016-11-26")]
    {
        let text = format!("some text before it\t{cell}\n").into();
        let table = TextTable::new(text, Dialect::TSV, 2, Notation::default());
        let first = |expr: Expr| table.evaluate(&expr, || 1).remove(0).unwrap();
        assert!(matches!(
            first(table.column(1, data_type)),
            Err(Error::Row(BadRow { column: Some(1), .. }))
        ));
        assert_eq!(
            first(table.column(1, Cell).cast(data_type).unwrap()).unwrap().to_string(),
            cast
        );
    }
}

#[test]
fn a_cell_is_read_by_its_guessed_type_and_by_wider_ones() {
    let guesses: [(Option<DataType>, &[&str]); 6] = [
        (None, &["", "NA", "\\N", " null ", "NaN"]),
        (Some(Number), &["0", "-0.5", "1e3", "20161126", "1,250.50", " 12 ", ".5"]),
        (Some(Float), &["inf", "-Infinity"]),
        (Some(Date), &["2016-11-26", "9999-12-31", "26 Nov 2016", "26.11.2016"]),
        (
            Some(Timestamp),
            &["2016-11-26 00:00:00", "2016-11-26T12:34:56.789+08:00", "20161126T123456"],
        ),
        (
            Some(Text),
            &[
                "007",
                "-01.5",
                "+4915112345",
                "1,250",
                "true",
                "2016-11",
                "1234-123",
                "May 2016",
                "2016-02-30",
                "2016-11-26 12:34:56.123456789",
            ],
        ),
    ];
    let notation = Notation::default();
    for (guess, cells) in guesses {
        for cell in cells.iter().map(|cell| cell.as_bytes()) {
            assert_eq!(guess_type(cell, &notation), guess, "{}", cell.escape_ascii());
            for data_type in [Number, Float, Date, Timestamp, Text] {
                let holds =
                    guess.is_none_or(|guess| DataType::common(guess, data_type) == Some(data_type));
                assert_eq!(
                    column_text_as(cell, data_type, &notation).is_ok(),
                    holds,
                    "{}",
                    cell.escape_ascii()
                );
            }
        }
    }
}

#[test]
fn days_have_the_calendar_s_dates() {
    let (first, last) = (jiff::civil::Date::MIN, jiff::civil::Date::MAX);
    assert_eq!(
        [first, last].map(|date| calendar::micros_of(date.into()) / DAY),
        [*DAYS.start(), *DAYS.end()]
    );
    for days in DAYS.step_by(97).chain(-800..800).chain([*DAYS.end()]) {
        let date = calendar::civil(days * DAY).date();
        assert_eq!(
            calendar::year_month_day(days),
            [date.year().into(), date.month().into(), i64::from(date.day())]
        );
        if date.year() > 0 {
            assert_eq!(Value::Date(days).to_string(), date.to_string());
        }
    }
}
