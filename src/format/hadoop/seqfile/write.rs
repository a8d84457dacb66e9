//! Lines to the records of a Hive table: an empty `BytesWritable` and a `Text` of `\x01`-divided cells.

use std::io;

use crate::format::codec::Codec;
use crate::format::hadoop::lines::{for_each_cell, shown, text_of, unwritable};
use crate::format::text::Dialect;
use crate::format::wire::{push_fixed_size, push_size, push_text};

const EMPTY_KEY: [u8; 4] = [0; 4];

/// Appends `lines` as plain records, or as one block if there is a `codec`.
pub fn encode(
    lines: &[u8],
    width: usize,
    codec: Option<Codec>,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    let Some(codec) = codec else {
        let rows = for_each_value(lines, width, |value| {
            push_fixed_size(EMPTY_KEY.len() + value.len(), out);
            push_fixed_size(EMPTY_KEY.len(), out);
            out.extend(EMPTY_KEY);
            out.extend_from_slice(value);
        });
        return rows.map(drop);
    };
    let (mut sizes, mut values) = (Vec::new(), Vec::new());
    let rows = for_each_value(lines, width, |value| {
        push_size(value.len(), &mut sizes);
        values.extend_from_slice(value);
    })?;
    push_size(rows, out);
    let mut stored = Vec::new();
    for plain in [vec![EMPTY_KEY.len() as u8; rows], EMPTY_KEY.repeat(rows), sizes, values] {
        stored.clear();
        codec.compress(&plain, &mut stored)?;
        push_text(&stored, out);
    }
    Ok(())
}

/// Calls `visit` with each row as a stored `Text`, and returns the number of rows.
fn for_each_value(lines: &[u8], width: usize, mut visit: impl FnMut(&[u8])) -> io::Result<usize> {
    let separator = Dialect::HIVE.separator;
    let (mut row, mut value) = (Vec::new(), Vec::new());
    for_each_cell(lines, width, |column, cell| {
        let text = text_of(cell)?;
        if text.contains(&separator) {
            return Err(unwritable(format!(
                "the cell {} holds \\x01, which divides a SequenceFile's cells; \
                 write an RCFile or CSV",
                shown(&text)
            )));
        }
        row.extend_from_slice(&text);
        if column + 1 < width {
            row.push(separator);
        } else {
            push_text(&row, &mut value);
            visit(&value);
            row.clear();
            value.clear();
        }
        Ok(())
    })
}
