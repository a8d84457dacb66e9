//! Writes rows as JSON objects, one on each line.

use super::cells::{CellColumn, for_each_batch};
use super::numbers::{is_usual, printed, truth};
use super::{CellForm, Misfit, OutputColumn, OutputSchema, nested};
use crate::format::typed::StoredType;
use crate::key::print;
use crate::{Result, copy};

/// Encodes the rows of one output.
pub(crate) struct JsonLinesWriter {
    schema: OutputSchema,
    /// What stands before each column's value: `"id":` for the first, and `,"name":` for a later one.
    keys: Vec<Vec<u8>>,
}

impl JsonLinesWriter {
    pub fn new(schema: OutputSchema) -> Self {
        let key = |(place, column): (usize, &OutputColumn)| {
            let mut key = Vec::from_iter((place > 0).then_some(b','));
            push_string(column.name.as_bytes(), &mut key);
            key.push(b':');
            key
        };
        Self { keys: schema.columns.iter().enumerate().map(key).collect(), schema }
    }

    pub fn schema(&self) -> &OutputSchema {
        &self.schema
    }

    /// The bytes that a row of nulls takes.
    pub fn empty_row_len(&self) -> usize {
        self.keys.iter().map(|key| key.len() + b"null".len()).sum::<usize>() + b"{}\n".len()
    }

    /// Appends the lines of some `rows`.
    pub fn encode(&self, rows: &mut Vec<u8>, out: &mut Vec<u8>) -> Result<()> {
        let mut scratch = Vec::new();
        for_each_batch(&self.schema, rows, |text, columns, len| {
            for at in 0..len {
                out.push(b'{');
                for ((cells, column), key) in
                    columns.iter().zip(&self.schema.columns).zip(&self.keys)
                {
                    copy::append(out, key);
                    push_cell(column, (cells, text, at), &mut scratch, out)?;
                }
                out.extend_from_slice(b"}\n");
            }
            Ok(())
        })
    }
}

#[inline(always)]
fn push_cell(
    column: &OutputColumn,
    (cells, text, at): (&CellColumn, &[u8], usize),
    scratch: &mut Vec<u8>,
    out: &mut Vec<u8>,
) -> Result<()> {
    match column.form {
        _ if cells.valid >> at & 1 == 0 => out.extend_from_slice(b"null"),
        CellForm::Cell | CellForm::Text => return push_text(column, cells.get(text, at), out),
        CellForm::Boolean | CellForm::Number => cells.print(text, at, column.form, out),
        form => {
            scratch.clear();
            cells.print(text, at, form, scratch);
            return push_text(column, scratch, out);
        }
    }
    Ok(())
}

/// Appends the value that `text` is in a `column`.
#[inline(always)]
fn push_text(column: &OutputColumn, text: &[u8], out: &mut Vec<u8>) -> Result<()> {
    use StoredType::*;
    match &column.stored {
        Integer { .. } | Decimal { .. } | Float { .. } | JsonNumber => {
            if is_usual(text, &column.notation) {
                copy::append(out, text);
                return Ok(());
            }
            return push_number(column, text, out).map_err(|problem| column.misfit(text, &problem));
        }
        Boolean => {
            let truth = truth(text).map_err(|problem| column.misfit(text, &problem))?;
            out.extend_from_slice(
                truth.map_or(&b"null"[..], |truth| if truth { b"true" } else { b"false" }),
            );
        }
        _ if !text.is_ascii() && str::from_utf8(text).is_err() => {
            return Err(column.invalid_text(text));
        }
        // JSON has a line end only between its tokens.
        List(_) | Map(..) | Struct(_) | Json if nested::is_json(text) => {
            out.extend(text.iter().filter(|byte| !matches!(byte, b'\n' | b'\r')))
        }
        Timestamp { zone: Some(_), .. }
            if text.contains(&b':') && !text.ends_with(print::UTC.as_bytes()) =>
        {
            push_string(&[text, print::UTC.as_bytes()].concat(), out)
        }
        _ => push_string(text, out),
    }
    Ok(())
}

/// Appends a number that JSON spells differently. It has no infinity and no NaN, which get the words that
/// DuckDB and Python use.
#[cold]
fn push_number(column: &OutputColumn, text: &[u8], out: &mut Vec<u8>) -> Result<(), Misfit> {
    let digits = match column.is_nan(text) {
        true => b"NaN".into(),
        false => column.number(text)?.map_or(b"null".into(), |number| printed(&number)),
    };
    out.extend_from_slice(match &digits[..] {
        b"inf" => b"Infinity",
        b"-inf" => b"-Infinity",
        digits => digits,
    });
    Ok(())
}

/// Appends UTF-8 `text` as a string.
#[inline(always)]
fn push_string(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    if text.iter().fold(false, |found, &byte| found | needs_escape(byte)) {
        push_escaped(text, out);
    } else {
        copy::append(out, text);
    }
    out.push(b'"');
}

#[inline(always)]
fn needs_escape(byte: u8) -> bool {
    (byte < b' ') | (byte == b'"') | (byte == b'\\')
}

#[inline(never)]
fn push_escaped(text: &[u8], out: &mut Vec<u8>) {
    for &byte in text {
        match byte {
            _ if !needs_escape(byte) => out.push(byte),
            b'"' | b'\\' => out.extend_from_slice(&[b'\\', byte]),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            b'\t' => out.extend_from_slice(b"\\t"),
            _ => out.extend_from_slice(format!("\\u{byte:04x}").as_bytes()),
        }
    }
}
