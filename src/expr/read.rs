//! Reads cells and text as values of a type.
//!
//! `CAST` reads any text that spells a value. A column whose type was guessed is read more strictly, so
//! that a cell such as `007`, which the type would change, shows that the guess was wrong.

use jiff::{Span, SpanRelativeTo};

use super::calendar::{self, DAY};
use super::vector::VectorPlace;
use super::{Batch, Cells, DataType, Number, Numbers, Texts, Value, Values, Vector};
use crate::batch::{BATCH, Subset, members, subset, subset_by_words, words_at};
use crate::cpu::with_wide_vectors;
use crate::files::input::WRONG_GUESS;
use crate::key::{Dates, Decimal, Decimals, Notation, is_missing, parse_time, parse_truth, quoted};

/// What is wrong with a text, without the advice on flags that suits a cell of a file.
pub(crate) fn without_advice(problem: &str) -> &str {
    let value_end = problem.rfind("\" is not ").max(problem.rfind("\"... is not "));
    let advice = value_end.and_then(|start| Some(start + problem[start..].find("; ")?));
    advice.filter(|&at| problem[at..].contains(" --")).map_or(problem, |at| &problem[..at])
}

/// Fills `place` with the values in the live rows of a vector of `cells`. A cell that is not of `data_type`
/// rejects its row.
pub(super) fn cells_as<'a>(
    batch: &Batch<'a>,
    cells: &Vector<'a>,
    (data_type, notation): (DataType, &Notation),
    is_declared: impl Fn() -> bool,
    place: VectorPlace<'_, 'a>,
) {
    let Values::Cells(cells) = &cells.values else { unreachable!("the slot holds cells") };
    if data_type.is_text() {
        return place.fill(texts(cells, batch.live()));
    }
    let rows = batch.live() & !cells.unusual;
    let (numbers, valid) = plain_numbers(&cells.raw, rows, data_type, notation);
    if batch.live() & !valid == 0 && matches!(data_type, DataType::Number | DataType::Date) {
        return place.fill(Vector { valid, values: Values::Numbers(numbers) });
    }
    place.fill(of_plain_numbers((numbers, valid), data_type).completed(batch.live(), |at| {
        let cell = cells.get(at);
        if cell.is_null() {
            return Value::Null;
        }
        let value = match is_declared() {
            true => text_as(&cell.text(), data_type, notation),
            false => column_text_as(&cell.text(), data_type, notation)
                .map_err(|problem| format!("{}; {WRONG_GUESS}", without_advice(&problem))),
        };
        value.unwrap_or_else(|problem| {
            batch.reject(at, cell.reject(problem));
            Value::Null
        })
    }))
}

/// The values of `data_type`, which is not text, in those of `rows` whose `texts` have the usual form.
/// The other rows are null.
#[inline]
pub(super) fn plain_values(
    texts: &Texts<'_>,
    rows: Subset,
    data_type: DataType,
    notation: &Notation,
) -> Vector<'static> {
    of_plain_numbers(plain_numbers(texts, rows, data_type, notation), data_type)
}

/// The numbers that hold the [plain values](plain_values), and the rows that have one.
#[inline(always)]
fn plain_numbers(
    texts: &Texts<'_>,
    rows: Subset,
    data_type: DataType,
    notation: &Notation,
) -> (Numbers<'static>, Subset) {
    let (Texts { bytes, places }, is_iso) = (texts, notation.time_format.is_none());
    Numbers::filled(
        #[inline(always)]
        |units, scales| {
            let dates = match data_type {
                DataType::Number | DataType::Float => {
                    return Decimals::read_into((bytes, places), rows, notation, (units, scales));
                }
                DataType::Date if is_iso => Dates::read_days(bytes, places, rows),
                DataType::Timestamp if is_iso => Dates::read_microseconds(bytes, places, rows),
                _ => Dates { units: [0; BATCH], plain: 0 },
            };
            *units = dates.units;
            dates.plain
        },
    )
}

#[inline(always)]
fn of_plain_numbers((numbers, valid): (Numbers<'_>, Subset), data_type: DataType) -> Vector<'_> {
    if data_type == DataType::Float {
        // The units of `-0.0` have lost its sign.
        let (floats, exact) = numbers.to_floats(valid & subset(|at| numbers.units[at] != 0));
        return Vector { valid: exact, values: Values::Floats(floats.into()) };
    }
    Vector { valid, values: Values::of_numbers(numbers, data_type) }
}

/// The text of the `cells` in some `rows`.
pub(crate) fn texts<'a>(cells: &Cells<'a>, rows: Subset) -> Vector<'a> {
    let (bytes, places) = (&*cells.raw.bytes, &cells.raw.places);
    // Any other cell is its own text, and is not null.
    let special = with_wide_vectors(
        #[inline(always)]
        || {
            let starts = words_at(bytes, &places.starts, rows);
            subset_by_words(
                #[inline(always)]
                |at| (places.lens[at] == 0) | matches!(starts[at] as u8, b'"' | b'\\'),
            )
        },
    );
    let special = (special | cells.unusual) & rows;
    let (mut texts, mut valid, mut needs_copy) = (cells.raw.clone(), rows, false);
    for (at, cell) in members(special).map(|at| (at, cells.get(at))) {
        if cell.is_null() {
            valid ^= 1 << at;
        } else if let Some(text) = cell.plain_text() {
            let start = text.as_ptr().addr() - bytes.as_ptr().addr();
            texts.places.set(at, start..start + text.len());
        } else {
            needs_copy = true;
        }
    }
    if needs_copy {
        texts = Texts::build(valid, |at, out| out.extend_from_slice(&cells.get(at).text()));
    }
    Vector { valid, values: Values::Texts(texts) }
}

/// The value of `data_type` that `CAST` reads in `text`, or what is wrong with it. A missing value, such
/// as an empty text or `NA`, is null in every type but text.
pub(crate) fn text_as(
    text: &[u8],
    data_type: DataType,
    notation: &Notation,
) -> Result<Value, String> {
    let not_one = |what: &str| format!("{} is not {what}", quoted(text));
    let trimmed = text.trim_ascii();
    let is_any =
        |words: &[&str]| words.iter().any(|word| trimmed.eq_ignore_ascii_case(word.as_bytes()));
    match data_type {
        DataType::Text | DataType::Cell => Ok(Value::Text(text.into())),
        DataType::Float if is_any(&["nan", "-nan"]) => Ok(Value::Float(f64::NAN)),
        DataType::Number | DataType::Float => {
            let Some(sum) = Decimal::parse(text, notation).map_err(|why| why.describe(text))?
            else {
                return Ok(Value::Null);
            };
            let sign = if trimmed.starts_with(b"-") { -1.0 } else { 1.0 };
            match (Number::of_sum(&sum), data_type) {
                (Some(number), DataType::Number) => Ok(Value::Number(number)),
                (None, DataType::Number) => Err(not_one("an exact number; read it as DOUBLE")),
                (number, _) => Ok(Value::Float(
                    number.map_or(f64::INFINITY, |number| number.to_float()).copysign(sign),
                )),
            }
        }
        DataType::Date | DataType::Timestamp => {
            match parse_time(text, notation).map_err(|why| why.describe(text))? {
                Some(instant) => time_as(calendar::floor_micros(instant), data_type),
                None => Ok(Value::Null),
            }
        }
        _ if is_missing(trimmed) => Ok(Value::Null),
        DataType::Boolean => {
            parse_truth(trimmed).map(Value::from).ok_or_else(|| not_one("true or false"))
        }
        DataType::Interval => span(trimmed)
            .and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok())
            .and_then(|duration| duration.as_micros().try_into().ok())
            .map(Value::Interval)
            .ok_or_else(|| not_one("an interval of days or less, such as '1 day 02:30:00'")),
        DataType::Months => span(trimmed)
            .filter(|span| span.years(0).months(0).is_zero())
            .map(|span| {
                Value::Months(i64::from(span.get_years()) * 12 + i64::from(span.get_months()))
            })
            .ok_or_else(|| not_one("an interval of whole months, such as '1 year 2 months'")),
        DataType::Null => Err(not_one("null")),
    }
}

fn span(text: &[u8]) -> Option<Span> {
    str::from_utf8(text).ok()?.to_ascii_lowercase().parse().ok()
}

fn time_as(micros: i64, data_type: DataType) -> Result<Value, String> {
    match data_type {
        DataType::Date => calendar::checked_date(Some(micros.div_euclid(DAY))),
        _ => calendar::checked_timestamp(Some(micros)),
    }
}

/// The narrowest type of a column that may hold a cell with this `text`, or `None` for a missing value.
/// A column's type is the [common](DataType::common) type of its cells.
pub(crate) fn guess_type(text: &[u8], notation: &Notation) -> Option<DataType> {
    let fits = |&data_type: &DataType| column_text_as(text, data_type, notation).is_ok();
    let types = [DataType::Number, DataType::Float, DataType::Date, DataType::Timestamp];
    (!is_missing(text.trim_ascii())).then(|| types.into_iter().find(fits).unwrap_or(DataType::Text))
}

/// Whether a cell with this `text` surely leaves its column's guessed `data_type` as it is. This is quicker than
/// a [guess](guess_type), which builds an error message for each narrower type.
pub(crate) fn keeps_type(text: &[u8], data_type: DataType, notation: &Notation) -> bool {
    // In a pattern of the user's, a time may also be a number.
    matches!(data_type, DataType::Date | DataType::Timestamp)
        && notation.time_format.is_none()
        && column_text_as(text, data_type, notation).is_ok()
}

/// As [`text_as`], for a cell in a column whose type was guessed.
pub(super) fn column_text_as(
    text: &[u8],
    data_type: DataType,
    notation: &Notation,
) -> Result<Value, String> {
    let (trimmed, refuse) = (text.trim_ascii(), |why: &str| Err(format!("{} {why}", quoted(text))));
    match data_type {
        DataType::Number | DataType::Float => match trimmed {
            [b'+', ..] | [b'0', b'0'..=b'9', ..] | [b'-', b'0', b'0'..=b'9', ..] => {
                refuse("is text, since a number would lose the zero or the plus sign in front")
            }
            _ if is_missing(trimmed) => Ok(Value::Null),
            _ => text_as(text, data_type, notation),
        },
        DataType::Date | DataType::Timestamp => {
            let Some(instant) = parse_time(text, notation).map_err(|why| why.describe(text))?
            else {
                return Ok(Value::Null);
            };
            let micros = calendar::floor_micros(instant);
            if notation.time_format.is_none() && !names_a_day(trimmed) {
                refuse("is text, since it does not name a year, a month and a day")
            } else if instant.subsec_nanos() % 1000 != 0 {
                refuse("is text, since a timestamp would lose its digits past the microsecond")
            } else if data_type == DataType::Date && (micros % DAY != 0 || text.contains(&b':')) {
                refuse("is not a date, since it has a time of day")
            } else {
                time_as(micros, data_type)
            }
        }
        _ => text_as(text, data_type, notation),
    }
}

/// Whether a time has its day, as `2016-11-26` and `26 Nov 2016` do. Codes such as `2016-11` and
/// `1234-123` are times only when a query says so.
fn names_a_day(time: &[u8]) -> bool {
    let numbers = time.split(|byte| !byte.is_ascii_digit()).filter(|run| !run.is_empty());
    numbers.count() + usize::from(time.iter().any(u8::is_ascii_alphabetic)) >= 3
}
