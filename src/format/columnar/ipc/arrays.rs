//! Turns Arrow's arrays into a chunk's.

use std::ops::Range;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int16Type, Int32Type, Int64Type, RunEndIndexType};
use arrow_array::{Array, ArrayRef, UInt64Array};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, IntervalDayTime, IntervalMonthDayNano, i256};
use arrow_data::ArrayData;
use arrow_schema::{DataType, IntervalUnit, UnionMode};

use crate::copy::PADDING;
use crate::format::columnar::json::{Child, Printer};
use crate::format::columnar::source::allow;
use crate::format::columnar::{ColumnReader, Fault, Result, count_of, values};
use crate::format::typed::{ArrayValues, ColumnArray, StoredType, TextArray};

const MILLIS_IN_DAY: i64 = crate::key::print::DAY / 1000;

/// One column of a record batch that is in memory.
pub(super) struct ArrayReader {
    pub array: ArrayRef,
    pub stored: StoredType,
    pub limit: usize,
}

impl ColumnReader for ArrayReader {
    fn rows_within(&mut self, rows: Range<u64>, bytes: usize) -> Result<usize> {
        let mut count = count_of(&rows);
        while count > 1 && varying_bytes(&self.array.slice(rows.start as usize, count)) > bytes {
            count /= 2;
        }
        Ok(count)
    }

    fn read(&mut self, rows: Range<u64>, only: Option<&[u32]>) -> Result<ColumnArray> {
        let array = self.array.slice(rows.start as usize, count_of(&rows));
        let all = convert(&array, &self.stored, self.limit)?;
        Ok(only.map(|only| all.take(only)).unwrap_or(all))
    }
}

/// Roughly the bytes of the strings and list items in `array`.
fn varying_bytes(array: &dyn Array) -> usize {
    use DataType::*;
    let data = array.to_data();
    match array.data_type() {
        Utf8 | LargeUtf8 | Binary | LargeBinary => Spans::of(&data).all().len(),
        Utf8View | BinaryView => {
            slice::<u128>(&data).iter().map(|&view| view as u32 as usize).sum()
        }
        FixedSizeBinary(len) => array.len() * *len as usize,
        Struct(_) => array.as_struct().columns().iter().map(|field| varying_bytes(field)).sum(),
        List(_) | LargeList(_) | Map(..) | FixedSizeList(..) | ListView(_) | LargeListView(_) => {
            let items = items_in(&data, Spans::of(&data).all());
            items.len().saturating_mul(8).saturating_add(varying_bytes(&items))
        }
        _ => 0,
    }
}

/// The values in the first buffer of `data`.
fn slice<T: ArrowNativeType>(data: &ArrayData) -> &[T] {
    &data.buffer(0)[..data.len()]
}

fn items_in(lists: &ArrayData, span: Range<usize>) -> ArrayRef {
    arrow_array::make_array(lists.child_data()[0].clone()).slice(span.start, span.len())
}

/// Where each row's bytes or items are.
struct Spans<'a>(&'a ArrayData);

impl<'a> Spans<'a> {
    fn of(data: &'a ArrayData) -> Self {
        Self(data)
    }

    fn get(&self, row: usize) -> Range<usize> {
        use DataType::*;
        let narrow = |buffer, at: usize| self.0.buffer::<i32>(buffer)[at] as usize;
        let wide = |buffer, at: usize| self.0.buffer::<i64>(buffer)[at] as usize;
        match *self.0.data_type() {
            LargeUtf8 | LargeBinary | LargeList(_) => wide(0, row)..wide(0, row + 1),
            ListView(_) => narrow(0, row)..narrow(0, row) + narrow(1, row),
            LargeListView(_) => wide(0, row)..wide(0, row) + wide(1, row),
            FixedSizeList(_, len) | FixedSizeBinary(len) => {
                let start = (self.0.offset() + row) * len as usize;
                start..start + len as usize
            }
            _ => narrow(0, row)..narrow(0, row + 1),
        }
    }

    /// The range that has those of all rows.
    fn all(&self) -> Range<usize> {
        let Some(last) = self.0.len().checked_sub(1) else { return 0..0 };
        if matches!(self.0.data_type(), DataType::ListView(_) | DataType::LargeListView(_)) {
            let join = |all: Range<usize>, own: Range<usize>| {
                all.start.min(own.start)..all.end.max(own.end)
            };
            return (0..last).map(|row| self.get(row)).fold(self.get(last), join);
        }
        self.get(0).start..self.get(last).end
    }
}

fn words(bits: &BooleanBuffer) -> Vec<u64> {
    bits.bit_chunks().iter_padded().take(bits.len().div_ceil(64)).collect()
}

/// The values of `array`, whose type is `stored`. No buffer that it makes is larger than `limit`.
pub(super) fn convert(array: &dyn Array, stored: &StoredType, limit: usize) -> Result<ColumnArray> {
    use DataType::*;
    let (data, len) = (array.to_data(), array.len());
    allow((len as u64).saturating_mul(8), limit)?;
    let valid = array.nulls().filter(|own| own.null_count() > 0).map(|own| words(own.inner()));
    let values = match (array.data_type(), stored) {
        (Dictionary(..), _) => return look_up(array, valid, stored, limit),
        (RunEndEncoded(ends, _), _) => {
            return match ends.data_type() {
                Int16 => expand_runs::<Int16Type>(array, stored, limit),
                Int32 => expand_runs::<Int32Type>(array, stored, limit),
                _ => expand_runs::<Int64Type>(array, stored, limit),
            };
        }
        (_, StoredType::List(_) | StoredType::Map(..) | StoredType::Struct(_)) => {
            return nested(array, stored, Printer { len, valid, limit });
        }
        (Null, _) => ArrayValues::Nulls,
        (Boolean, _) => ArrayValues::Booleans(words(array.as_boolean().values())),
        (Utf8 | Binary, _) => values::byte_strings(pieces::<i32>(&data, limit)?, stored),
        (LargeUtf8 | LargeBinary, _) => values::byte_strings(pieces::<i64>(&data, limit)?, stored),
        (Utf8View | BinaryView | FixedSizeBinary(_), _) => {
            allow(varying_bytes(array) as u64, limit)?;
            let (texts, bytes) = (array.as_string_view_opt(), array.as_binary_view_opt());
            let value = |row| match (texts, bytes) {
                (Some(texts), _) => texts.value(row).as_bytes(),
                (_, Some(bytes)) => bytes.value(row),
                _ => array.as_fixed_size_binary().value(row),
            };
            let raw = TextArray::build(len, |row, out| crate::copy::append(out, value(row)));
            values::byte_strings(raw, stored)
        }
        _ => fixed_width(&data, stored),
    };
    Ok(ColumnArray { valid, values })
}

fn pieces<Offset: ArrowNativeType>(data: &ArrayData, limit: usize) -> Result<TextArray> {
    let (span, offsets) = (Spans::of(data).all(), data.buffer::<Offset>(0));
    let mut bytes = Vec::with_capacity(allow(span.len() as u64, limit)? + PADDING);
    bytes.extend_from_slice(&data.buffers()[1][span.clone()]);
    bytes.extend_from_slice(&[0; PADDING]);
    let pairs = || offsets.windows(2).take(data.len());
    let starts = pairs().map(|pair| (pair[0].as_usize() - span.start) as u32).collect();
    let lens = pairs().map(|pair| (pair[1].as_usize() - pair[0].as_usize()) as u32).collect();
    Ok(TextArray { bytes: bytes.into(), starts, lens })
}

fn fixed_width(data: &ArrayData, stored: &StoredType) -> ArrayValues {
    use DataType::*;
    fn lanes<T: ArrowNativeType>(data: &ArrayData, lane: impl Fn(T) -> i64) -> Vec<i64> {
        slice(data).iter().map(|&value| lane(value)).collect()
    }
    fn decimals<T: ArrowNativeType + std::fmt::Display>(
        (data, scale): (&ArrayData, i8),
        narrow: impl Fn(T) -> Option<i64>,
    ) -> ArrayValues {
        let units = slice::<T>(data);
        values::decimals(units.len(), scale.into(), |row| units[row], narrow)
    }
    let len = data.len();
    let units = match *data.data_type() {
        Decimal32(_, scale) => return decimals::<i32>((data, scale), |units| Some(units.into())),
        Decimal64(_, scale) => return decimals::<i64>((data, scale), Some),
        Decimal128(_, scale) => return decimals::<i128>((data, scale), |own| own.try_into().ok()),
        Decimal256(_, scale) => {
            return decimals::<i256>((data, scale), |units| units.to_i128()?.try_into().ok());
        }
        Interval(IntervalUnit::YearMonth) => {
            return values::intervals(len, |row| [slice::<i32>(data)[row].into(), 0, 0]);
        }
        Interval(IntervalUnit::DayTime) => {
            return values::intervals(len, |row| {
                let IntervalDayTime { days, milliseconds } = slice(data)[row];
                [0, days.into(), i64::from(milliseconds) * 1_000_000]
            });
        }
        Interval(IntervalUnit::MonthDayNano) => {
            return values::intervals(len, |row| {
                let IntervalMonthDayNano { months, days, nanoseconds } = slice(data)[row];
                [months.into(), days.into(), nanoseconds]
            });
        }
        Int8 => lanes::<i8>(data, i64::from),
        Int16 => lanes::<i16>(data, i64::from),
        Int32 | Date32 | Time32(_) => lanes::<i32>(data, i64::from),
        UInt8 => lanes::<u8>(data, i64::from),
        UInt16 => lanes::<u16>(data, i64::from),
        UInt32 => lanes::<u32>(data, i64::from),
        Float16 => lanes(data, values::widen_half),
        Float32 => lanes(data, values::widen_float),
        Date64 => lanes::<i64>(data, |millis| millis.div_euclid(MILLIS_IN_DAY)),
        _ => slice(data).to_vec(),
    };
    values::integers(units, stored)
}

/// The values of a dictionary array, whose keys are `valid`.
fn look_up(
    array: &dyn Array,
    valid: Option<Vec<u64>>,
    stored: &StoredType,
    limit: usize,
) -> Result<ColumnArray> {
    let dictionary = array.as_any_dictionary();
    let mut entries = dictionary.values().clone();
    if entries.is_empty() {
        return Ok(ColumnArray::default());
    }
    let mut keys = dictionary.normalized_keys();
    // Of a large dictionary, only the entries that these rows use are converted.
    if entries.len() > keys.len() {
        let mut used = keys.clone();
        used.sort_unstable();
        used.dedup();
        keys.iter_mut().for_each(|key| *key = used.partition_point(|used| used < key));
        let used = UInt64Array::from_iter_values(used.into_iter().map(|key| key as u64));
        entries = arrow_select::take::take(&entries, &used, None).map_err(Fault::corrupt)?;
    }
    let keys = Vec::from_iter(keys.into_iter().map(|key| key as u32));
    let mut values = convert(&entries, stored, limit)?.take(&keys);
    if let Some(mut valid) = valid {
        valid.iter_mut().enumerate().for_each(|(at, word)| *word &= values.valid_word(at));
        values.valid = Some(valid);
    }
    Ok(values)
}

fn expand_runs<End: RunEndIndexType>(
    array: &dyn Array,
    stored: &StoredType,
    limit: usize,
) -> Result<ColumnArray> {
    let (runs, first) = (array.as_run::<End>(), array.as_run::<End>().get_start_physical_index());
    let run_of = |row| (runs.get_physical_index(row) - first) as u32;
    let places = Vec::from_iter((0..array.len()).map(run_of));
    let used = runs.values().slice(first, places.last().map_or(0, |&last| last as usize + 1));
    Ok(convert(&used, stored, limit)?.take(&places))
}

fn nested(array: &dyn Array, stored: &StoredType, printer: Printer) -> Result<ColumnArray> {
    let (data, limit) = (array.to_data(), printer.limit);
    let StoredType::Struct(fields) = stored else {
        let spans = Spans::of(&data);
        let (first, items) = (spans.all().start, items_in(&data, spans.all()));
        let span = |row| spans.get(row).start - first..spans.get(row).end - first;
        return match stored {
            StoredType::Map(key, value) => {
                let keys = convert(items.as_struct().column(0), key, limit)?;
                let values = convert(items.as_struct().column(1), value, limit)?;
                printer.maps(span, Child(&keys, key), Child(&values, value))
            }
            StoredType::List(item) => {
                printer.lists(span, Child(&convert(&items, item, limit)?, item))
            }
            _ => unreachable!("it is nested"),
        };
    };
    let convert_all = |arrays: &mut dyn Iterator<Item = &ArrayRef>| -> Result<Vec<ColumnArray>> {
        arrays.zip(fields).map(|(array, field)| convert(array, &field.1, limit)).collect()
    };
    let DataType::Union(variants, mode) = array.data_type() else {
        let arrays = convert_all(&mut array.as_struct().columns().iter())?;
        return printer.structs(|_| 0..fields.len(), |row| row, (fields, &arrays));
    };
    let union = array.as_union();
    let arrays = convert_all(&mut variants.iter().map(|(id, _)| union.child(id)))?;
    let variant = |row| variants.iter().take_while(|own| own.0 != union.type_id(row)).count();
    let place = |row| if *mode == UnionMode::Dense { union.value_offset(row) } else { row };
    printer.structs(|row| variant(row)..variant(row) + 1, place, (fields, &arrays))
}
