//! Prints lists, maps and structs as JSON, as DuckDB's `to_json` does.

use std::io::Write;
use std::ops::Range;

use super::Result;
use super::source::allow;
use super::values::put;
use crate::format::json::write_string;
use crate::format::typed::{ArrayValues, ColumnArray, DIGITS_OF_FLOAT, StoredType, TextArray};

/// The values inside a list, map or struct. Those that are nested themselves are JSON already.
#[derive(Clone, Copy)]
pub(super) struct Child<'a>(pub &'a ColumnArray, pub &'a StoredType);

impl Child<'_> {
    pub fn write(self, row: usize, out: &mut Vec<u8>) {
        use StoredType::*;
        let Self(array, stored) = self;
        match (stored, &array.values) {
            _ if !array.is_valid(row) => out.extend_from_slice(b"null"),
            (Float { bits: 64 }, ArrayValues::Floats(floats)) => write_float(floats[row], out),
            (_, ArrayValues::Floats(floats)) => write_float((floats[row] as f32).into(), out),
            (
                Decimal { precision: ..=DIGITS_OF_FLOAT, .. },
                ArrayValues::Numbers { units, scale },
            ) if units[row].unsigned_abs() < 10u64.pow(DIGITS_OF_FLOAT.into()) => {
                write_float(units[row] as f64 / 10u64.pow((*scale).into()) as f64, out)
            }
            (
                Boolean | Integer { .. } | Decimal { .. } | Json | List(_) | Map(..) | Struct(_),
                _,
            ) => array.print(row, out),
            _ => self.write_quoted(row, out),
        }
    }

    /// Appends a value's text as a string, which is how a map's key is written.
    pub fn write_quoted(self, row: usize, out: &mut Vec<u8>) {
        match &self.0.values {
            _ if !self.0.is_valid(row) => write_string(b"NULL", out),
            ArrayValues::Texts(texts) => write_string(texts.get(row), out),
            _ => {
                out.push(b'"');
                self.0.print(row, out);
                out.push(b'"');
            }
        }
    }
}

fn write_float(value: f64, out: &mut Vec<u8>) {
    if value.is_infinite() {
        out.extend_from_slice(if value < 0. { b"-Infinity" } else { b"Infinity" });
    } else if value == 0. || (1e-6..1e21).contains(&value.abs()) {
        put!(out, "{value}{}", if value.fract() == 0. { ".0" } else { "" });
    } else {
        put!(out, "{value:e}");
    }
}

/// Prints the `len` rows of a nested column that are `valid`, in no more than `limit` bytes.
pub(super) struct Printer {
    pub len: usize,
    pub valid: Option<Vec<u64>>,
    pub limit: usize,
}

impl Printer {
    /// Each row has the `items` in its `span`.
    pub fn lists(self, span: impl Fn(usize) -> Range<usize>, items: Child) -> Result<ColumnArray> {
        self.print(*b"[]", span, |_, item, out| items.write(item, out))
    }

    pub fn maps(
        self,
        span: impl Fn(usize) -> Range<usize>,
        keys: Child,
        values: Child,
    ) -> Result<ColumnArray> {
        self.print(*b"{}", span, |_, entry, out| {
            keys.write_quoted(entry, out);
            out.push(b':');
            values.write(entry, out);
        })
    }

    /// Each row has the `fields` in its `span`: all of a struct's, or one of a union's. `place` says where a
    /// row's value is in their `arrays`.
    pub fn structs(
        self,
        span: impl Fn(usize) -> Range<usize>,
        place: impl Fn(usize) -> usize,
        (fields, arrays): (&[(String, StoredType)], &[ColumnArray]),
    ) -> Result<ColumnArray> {
        self.print(*b"{}", span, |row, field, out| {
            write_string(fields[field].0.as_bytes(), out);
            out.push(b':');
            Child(&arrays[field], &fields[field].1).write(place(row), out);
        })
    }

    fn print(
        self,
        [open, close]: [u8; 2],
        span: impl Fn(usize) -> Range<usize>,
        write: impl Fn(usize, usize, &mut Vec<u8>),
    ) -> Result<ColumnArray> {
        let Self { len, valid, limit } = self;
        let texts = TextArray::try_build(len, |row, out| {
            if valid.as_ref().is_none_or(|valid| valid[row / 64] >> (row % 64) & 1 == 1) {
                out.push(open);
                for member in span(row) {
                    write(row, member, out);
                    out.push(b',');
                    allow(out.len() as u64, limit)?;
                }
                out.pop_if(|last| *last == b',');
                out.push(close);
            }
            Result::Ok(())
        })?;
        Ok(ColumnArray { valid, values: ArrayValues::Texts(texts) })
    }
}
