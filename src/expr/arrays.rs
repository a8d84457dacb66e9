//! Reads the columns of a typed file as vectors.

use std::borrow::Cow;

use super::vector::{CellOrigin, Units};
use super::{Batch, Cells, DataType, Numbers, Pooled, Texts, Values, Vector, read};
use crate::batch::{BATCH, Lanes, Places, Subset, select};
use crate::format::text::Dialect;
use crate::format::typed::{ArrayValues, ColumnArray, TextArray};
use crate::key::Notation;

/// The values of `data_type` in the rows of `batch`, which start at the row `first` of `array`.
#[inline(always)]
pub(super) fn vector<'a>(
    batch: &Batch<'a>,
    (array, first): (&'a ColumnArray, usize),
    (column, data_type): (usize, DataType),
) -> Vector<'a> {
    let (valid, len) = (array.valid_word(first / BATCH), batch.len());
    let numbers = |units: &'a [i64], scale| match units[first..].first_chunk() {
        Some(units) => Numbers::of_scale(Units::Stored(units), scale),
        None => Numbers::of_scale(Units::Own(lanes(&units[first..], len).into()), scale),
    };
    let values = match (&array.values, data_type) {
        (ArrayValues::Numbers { units, scale }, DataType::Number) => {
            Values::Numbers(numbers(units, *scale))
        }
        (ArrayValues::Dates(units), DataType::Date)
        | (ArrayValues::Timestamps { micros: units, .. }, DataType::Timestamp) => {
            Values::Numbers(numbers(units, 0))
        }
        (ArrayValues::Floats(floats), DataType::Float) => {
            Values::Floats(lanes(&floats[first..], len).into())
        }
        (ArrayValues::Booleans(truths), DataType::Boolean) => {
            Values::Booleans(truths[first / BATCH])
        }
        (ArrayValues::Texts(array) | ArrayValues::Digits(array), DataType::Text) => {
            Values::Texts(texts(array, first, len))
        }
        (_, DataType::Text) => Values::Texts(Texts::build(valid & batch.live(), |at, out| {
            array.print(first + at, out)
        })),
        (_, DataType::Cell) => return cells(batch, array, first),
        (values, _) => {
            // Only a string can be in the user's notation.
            let (plain, is_string) = (Notation::default(), matches!(values, ArrayValues::Texts(_)));
            let notation = if is_string { batch.notation() } else { &plain };
            let is_declared = || batch.table().declared.binary_search(&column).is_ok();
            let cells = cells(batch, array, first);
            return read::cells_as(batch, &cells, (data_type, notation), is_declared);
        }
    };
    Vector { valid, values }
}

/// The first `len` of `values`, and then zeros.
#[inline(always)]
fn lanes<T: Copy + Default>(values: &[T], len: usize) -> Lanes<T> {
    values.first_chunk().copied().unwrap_or_else(|| {
        let mut lanes = [T::default(); BATCH];
        lanes[..len].copy_from_slice(&values[..len]);
        lanes
    })
}

/// The `len` texts from the row `first` on.
#[inline(always)]
pub(super) fn texts(array: &TextArray, first: usize, len: usize) -> Texts<'_> {
    let mut places = Pooled::<Places>::spare();
    places.starts = lanes(&array.starts[first..], len);
    places.lens = lanes(&array.lens[first..], len);
    Texts { bytes: Cow::Borrowed(&array.bytes), places }
}

/// The values as they are printed.
fn cells<'a>(batch: &Batch<'a>, array: &'a ColumnArray, first: usize) -> Vector<'a> {
    let nulls = batch.live() & !array.valid_word(first / BATCH);
    let (raw, unusual) = match &array.values {
        ArrayValues::Digits(digits) if nulls == 0 => (texts(digits, first, batch.len()), 0),
        _ => {
            let raw = Texts::build(batch.live(), |at, out| array.push_cell(first + at, out));
            let quoted = select(batch.live(), |at| raw.get(at).starts_with(b"\""));
            (raw, nulls | quoted)
        }
    };
    let cells = Cells { raw, unusual, origin: CellOrigin::Packed(Dialect::CONTAINER) };
    Vector { valid: Subset::MAX, values: Values::Cells(cells) }
}
