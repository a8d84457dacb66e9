//! Lines to a row group.

use std::io;

use super::lengths;
use crate::format::codec::Codec;
use crate::format::hadoop::binary;
use crate::format::hadoop::lines::{for_each_cell, shown, text_of, unwritable};
use crate::format::hadoop::schema::HiveColumn;
use crate::format::wire::{push_fixed_size, push_size, push_text};

/// Each column takes about 140 bytes while a group is made, however little it holds. Without a limit, a
/// line of empty cells would take 140 times its length.
const MOST_COLUMNS: usize = 1 << 16;

#[derive(Clone, Default)]
struct ColumnWriter {
    bytes: Vec<u8>,
    lengths: lengths::Encoder,
}

/// Appends `lines` as one group: binary cells if there are `fields`, else text.
pub fn encode(
    lines: &[u8],
    width: usize,
    fields: Option<&[HiveColumn]>,
    codec: Option<Codec>,
    out: &mut Vec<u8>,
) -> io::Result<()> {
    if width > MOST_COLUMNS {
        return Err(unwritable(format!(
            "the result has {width} columns, and an RCFile may have {MOST_COLUMNS}; \
             write text or a SequenceFile"
        )));
    }
    let mut columns = vec![ColumnWriter::default(); width];
    let rows = for_each_cell(lines, width, |index, cell| {
        let ColumnWriter { bytes, lengths } = &mut columns[index];
        let start = bytes.len();
        match fields {
            None => bytes.extend_from_slice(&text_of(cell)?),
            Some(fields) => {
                if let Some(cell) = cell.filter(|cell| !cell.is_null()) {
                    let (field, text) = (&fields[index], cell.text());
                    binary::store(field.kind, &text, bytes).ok_or_else(|| misfit(field, &text))?;
                }
            }
        }
        lengths.push(bytes.len() - start);
        Ok(())
    })?;

    let stored = |plain: Vec<u8>| match codec {
        None => Ok(plain),
        Some(codec) => {
            let mut stored = Vec::new();
            codec.compress(&plain, &mut stored).map(|()| stored)
        }
    };
    let (mut key, mut values) = (Vec::new(), Vec::new());
    push_size(rows, &mut key);
    for ColumnWriter { bytes, lengths } in columns {
        let plain_size = bytes.len();
        let bytes = stored(bytes)?;
        push_size(bytes.len(), &mut key);
        push_size(plain_size, &mut key);
        push_text(&lengths.finish(), &mut key);
        values.push(bytes);
    }
    push_fixed_size(key.len() + values.iter().map(Vec::len).sum::<usize>(), out);
    push_fixed_size(key.len(), out);
    let key = stored(key)?;
    push_fixed_size(key.len(), out);
    std::iter::once(key).chain(values).for_each(|piece| out.extend_from_slice(&piece));
    Ok(())
}

#[cold]
fn misfit(HiveColumn { name, type_name, .. }: &HiveColumn, text: &[u8]) -> io::Error {
    let type_name = if type_name.is_empty() { "string" } else { type_name };
    unwritable(format!(
        "the cell {} does not fit column {name}, a binary {type_name}; \
         change --schema or write --serde text",
        shown(text)
    ))
}
