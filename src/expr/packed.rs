//! Writes values as [packed rows](crate::format::packed), and reads them back.

use bigdecimal::BigDecimal;

use super::{Number, Value};
use crate::copy;
use crate::format::packed::{LONG, NULL};
pub(crate) use crate::format::packed::{WIDE, index_row, small_at};

/// Starts a cell whose bytes are appended next, and returns where.
#[inline(always)]
pub(crate) fn open(out: &mut Vec<u8>) -> usize {
    out.push(0);
    out.len() - 1
}

/// Ends the cell that was opened at `start`.
#[inline(always)]
pub(crate) fn close(start: usize, out: &mut Vec<u8>) {
    let len = out.len() - start - 1;
    if len < LONG.into() {
        out[start] = len as u8;
    } else {
        out[start] = LONG;
        out.splice(start + 1..start + 1, (len as u32).to_le_bytes());
    }
}

#[inline(always)]
pub(crate) fn push_null(out: &mut Vec<u8>) {
    out.push(NULL);
}

#[inline(always)]
pub(crate) fn push_bytes(bytes: &[u8], out: &mut Vec<u8>) {
    let start = open(out);
    copy::append(out, bytes);
    close(start, out);
}

#[inline(always)]
pub(crate) fn push_small(units: i64, scale: u8, out: &mut Vec<u8>) {
    let mut cell = [0; 16];
    let len = write_small(units, scale, &mut cell);
    copy::append_first(out, cell, len);
}

/// Starts `cell` with the cell of a small number, and returns the length of that.
#[inline(always)]
pub(crate) fn write_small(units: i64, scale: u8, cell: &mut [u8; 16]) -> usize {
    let len = 8 - ((units ^ units >> 63) << 1 | 1).leading_zeros() as usize / 8;
    (cell[0], cell[1]) = (len as u8 + 1, scale);
    cell[2..10].copy_from_slice(&units.to_le_bytes());
    2 + len
}

#[inline(always)]
pub(crate) fn push_number(number: &Number, out: &mut Vec<u8>) {
    if let Number::Small { units, scale } = *number {
        return push_small(units, scale, out);
    }
    let start = open(out);
    out.push(WIDE);
    number.write(b'.', out);
    close(start, out);
}

#[inline]
pub(crate) fn push_value(value: &Value, out: &mut Vec<u8>) {
    match (value, value.to_number()) {
        (Value::Text(text), _) => push_bytes(text, out),
        (_, Some(number)) => push_number(&number, out),
        (_, None) => push_null(out),
    }
}

/// The number in the `len` bytes at `start`, where at least eight bytes follow their first.
#[inline(always)]
pub(crate) fn number_at(rows: &[u8], start: usize, len: usize) -> Number {
    let (units, scale) = small_at(rows, start, len);
    if scale == WIDE {
        std::hint::cold_path();
        return BigDecimal::parse_bytes(&rows[start + 1..start + len], 10)
            .unwrap_or_default()
            .into();
    }
    Number::Small { units, scale }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::DataType;

    #[test]
    fn values_read_back_as_they_were() {
        let units = (0..64).flat_map(|bits| [1_i64 << bits, (1_i64 << bits).wrapping_sub(1)]);
        let mut values: Vec<Value> =
            units.flat_map(|units| [units, !units].map(Value::from)).collect();
        let wide: BigDecimal = "-123456789012345678901234567890.500".parse().unwrap();
        values.extend([
            Value::Number(wide.into()),
            Value::Number(Number::Small { units: -150, scale: 2 }),
        ]);
        values.extend([Value::Null, Value::Float(-0.1), Value::Date(-1), true.into()]);
        values.extend([0, 253, 254, 255, 70_000].map(|len| Value::Text(vec![0xff; len])));
        let mut row = Vec::new();
        for value in &values {
            push_value(value, &mut row);
            row.push(b'\t');
        }
        row.extend_from_slice(&[0; 8]);
        let mut at = 0;
        for value in values {
            let (start, len, is_valid) = crate::format::packed::cell_at(&row, at);
            let read = match value.data_type() {
                _ if !is_valid => Value::Null,
                DataType::Text => Value::Text(row[start..start + len].into()),
                data_type => Value::of_number(number_at(&row, start, len), data_type),
            };
            assert_eq!(read, value);
            at = start + len + 1;
        }
    }
}
