//! Reads the columns of a typed file as vectors.

use std::borrow::Cow;

use super::vector::{CellOrigin, Units, VectorPlace};
use super::{Batch, Cells, DataType, Numbers, Pooled, Texts, Values, Vector, read};
use crate::batch::{BATCH, Lanes, Places, Subset, select};
use crate::format::text::Dialect;
use crate::format::typed::{ArrayValues, ColumnArray, TextArray};
use crate::key::Notation;

/// Fills `place` with the values of `data_type` in the rows of `batch`, which start at the row `first` of `array`.
#[inline(always)]
pub(super) fn read<'a>(
    batch: &Batch<'a>,
    (array, first): (&'a ColumnArray, usize),
    (column, data_type): (usize, DataType),
    place: VectorPlace<'_, 'a>,
) {
    let (valid, len) = (array.valid_word(first / BATCH), batch.len());
    let vector = |values| Vector { valid, values };
    let (units, scale) = match (&array.values, data_type) {
        (ArrayValues::Numbers { units, scale }, DataType::Number) => (&units[first..], *scale),
        (ArrayValues::Dates(units), DataType::Date)
        | (ArrayValues::Timestamps { micros: units, .. }, DataType::Timestamp) => {
            (&units[first..], 0)
        }
        (ArrayValues::Floats(floats), DataType::Float) => {
            return place.fill(vector(Values::Floats(lanes(&floats[first..], len).into())));
        }
        (ArrayValues::Booleans(truths), DataType::Boolean) => {
            return place.fill(vector(Values::Booleans(truths[first / BATCH])));
        }
        (ArrayValues::Texts(array) | ArrayValues::Digits(array), DataType::Text) => {
            return place.fill(vector(Values::Texts(texts(array, first, len))));
        }
        (_, DataType::Text) => {
            let texts = Texts::build(valid & batch.live(), |at, out| array.print(first + at, out));
            return place.fill(vector(Values::Texts(texts)));
        }
        (_, DataType::Cell) => return place.fill(cells(batch, array, first)),
        (values, _) => {
            // Only a string can be in the user's notation.
            let (plain, is_string) = (Notation::default(), matches!(values, ArrayValues::Texts(_)));
            let notation = if is_string { batch.notation() } else { &plain };
            let is_declared = || batch.table().declared.binary_search(&column).is_ok();
            let cells = cells(batch, array, first);
            return read::cells_as(batch, &cells, (data_type, notation), is_declared, place);
        }
    };
    let units = match units.first_chunk() {
        Some(units) => Units::Stored(units),
        None => Units::Own(lanes(units, len).into()),
    };
    place.fill(vector(Values::Numbers(Numbers::of_scale(units, scale))));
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
