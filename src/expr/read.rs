//! Reads cells and text as values of a type.

use super::value::DAY;
use super::{Batch, Cells, DataType, Number, Numbers, Texts, Value, Values, Vector};
use crate::batch::{Subset, members};
use crate::key::{Decimal, Field, Integers, Notation, Presence, quoted};

/// The values of `data_type` in the live rows of a vector of `cells`. One that is not of the type rejects its row.
pub(super) fn cells_as<'a>(
    batch: &Batch<'a>,
    cells: &Vector<'a>,
    data_type: DataType,
) -> Vector<'a> {
    let Values::Cells(cells) = &cells.values else { unreachable!("the slot holds cells") };
    let read = |at: usize| {
        let cell = cells.get(at);
        let value = if cell.is_null() {
            Ok(Value::Null)
        } else {
            text_as(&cell.text(), data_type, batch.notation())
        };
        value.unwrap_or_else(|problem| {
            batch.reject(at, cell.reject(problem));
            Value::Null
        })
    };
    match data_type {
        DataType::Text => texts(cells, batch.live()),
        DataType::Number => {
            let integers = Integers::read(&cells.raw.bytes, &cells.raw.places);
            let (mut numbers, mut valid) = (Numbers::integers(integers.values), Subset::MAX);
            for at in members(batch.live() & (!integers.plain | cells.unusual)) {
                match read(at) {
                    Value::Number(number) => numbers.set(at, number),
                    _ => valid ^= 1 << at,
                }
            }
            Vector { valid, values: Values::Numbers(numbers) }
        }
        _ => Vector::build(data_type, batch.live(), read),
    }
}

/// The text of the `cells` in some `rows`.
pub(super) fn texts<'a>(cells: &Cells<'a>, rows: Subset) -> Vector<'a> {
    let valid =
        members(rows).fold(0, |valid, at| valid | Subset::from(!cells.get(at).is_null()) << at);
    let texts = if cells.may_be_quoted() || cells.unusual & rows != 0 {
        Texts::build(rows, |at, out| out.extend_from_slice(&cells.get(at).text()))
    } else {
        cells.raw.clone()
    };
    Vector { valid, values: Values::Texts(texts) }
}

/// The value of `data_type` that `text` spells, or what is wrong with it. A missing number or time is null.
pub(super) fn text_as(
    text: &[u8],
    data_type: DataType,
    notation: &Notation,
) -> Result<Value, String> {
    let not_one = || format!("{} is not a {data_type}", quoted(text));
    match data_type {
        DataType::Number => {
            match Decimal::parse(text, notation).map_err(|why| why.describe(text))? {
                Some(sum) => Number::of_sum(&sum).map(Value::Number).ok_or_else(not_one),
                None => Ok(Value::Null),
            }
        }
        DataType::Date | DataType::Timestamp => {
            let mut key = Vec::new();
            if Field::TIME.encode(text, notation, &mut key).map_err(|why| why.describe(text))?
                == Presence::Missing
            {
                return Ok(Value::Null);
            }
            let micros = Field::TIME.decode_instant(&key).ok_or_else(not_one)?.as_microsecond();
            Ok(if data_type == DataType::Date {
                Value::Date(micros.div_euclid(DAY))
            } else {
                Value::Timestamp(micros)
            })
        }
        DataType::Text | DataType::Cell => Ok(Value::Text(text.into())),
        _ => Err(not_one()),
    }
}
