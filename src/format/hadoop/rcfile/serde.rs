//! Which serde wrote a file, which it does not say, and so how to read each column.

use std::io::BufRead;

use super::group::RowGroup;
use crate::format::codec::Codec;
use crate::format::fault::Fault;
use crate::format::hadoop::binary::{self, EMPTY_STRING};
use crate::format::hadoop::body::Body;
use crate::format::hadoop::lines::{push_text_cell, shown};
use crate::format::hadoop::schema::{HiveColumn, HiveType};
use crate::format::hadoop::{HiveOptions, Serde};
use crate::format::text::NULL;

/// How one column's cells become text.
#[derive(Clone, Debug)]
pub enum ColumnDecoding {
    /// Text, on the user's word.
    Text,
    /// Taken for text. The binary serde's empty string would show that to be wrong.
    Strings,
    /// Taken for text, though the first rows would also fit binary numbers or times.
    Untyped,
    /// Strings of a table whose first rows read the same in both serdes.
    Either(HiveColumn),
    Binary(HiveColumn),
}

/// Decides how to read each of the file's `columns`, from the first row group unless `options` say.
pub fn decide(
    body: &mut Body<impl BufRead>,
    columns: usize,
    codec: Option<Codec>,
    options: &HiveOptions,
    memory: usize,
) -> Result<Vec<ColumnDecoding>, Fault> {
    // The schema's further columns are NULL.
    let fields = options
        .schema
        .as_ref()
        .map(|schema| schema.fields.get(..columns).unwrap_or(&schema.fields));
    let binary =
        |fields: &[HiveColumn]| fields.iter().cloned().map(ColumnDecoding::Binary).collect();
    let mut group = RowGroup::new(&vec![true; columns], codec, memory)?;
    // Writers of no rows often do not know the table's width.
    if body.input.at_end()? {
        return Ok(vec![ColumnDecoding::Text; columns]);
    }
    match (options.serde, fields) {
        // Hive would leave the file's further columns out, and so lose their cells.
        (_, Some(fields)) if fields.len() < columns => Err(Fault::Refused(format!(
            "it has {columns} columns and --schema has {}; list each of the file's columns, \
             and pick some with --select. A join's second table takes --right-schema",
            fields.len()
        ))),
        (Some(Serde::Text), _) => Ok(vec![ColumnDecoding::Text; columns]),
        (Some(Serde::Binary), Some(fields)) => Ok(binary(fields)),
        (Some(Serde::Binary), None) => Err(Fault::Refused(NEEDS_SCHEMA.into())),
        (None, None) => {
            group.read(body)?;
            let reading = |column| {
                let untyped = fits_a_binary_type(group.cells(column));
                let reading =
                    if untyped { ColumnDecoding::Untyped } else { ColumnDecoding::Strings };
                reading.is_verbatim(&group, column).map(|_| reading)
            };
            (0..columns).map(reading).collect()
        }
        (None, Some(fields)) => {
            group.read(body)?;
            let serde = infer(&group, fields)?;
            let reading = |(column, field): (usize, &HiveColumn)| {
                // A column that is a string only by default may be anything that its cells fit.
                let is_doubtful = !field.is_typed() && fits_a_binary_type(group.cells(column));
                let is_text = field.kind.is_textual() || field.kind == HiveType::Opaque;
                match serde {
                    Some(Serde::Text) if is_text && !is_doubtful => Ok(ColumnDecoding::Strings),
                    Some(Serde::Text) => Ok(ColumnDecoding::Untyped),
                    Some(Serde::Binary) if is_doubtful => Err(needs_type(field)),
                    Some(Serde::Binary) => Ok(ColumnDecoding::Binary(field.clone())),
                    None => Ok(ColumnDecoding::Either(field.clone())),
                }
            };
            fields.iter().enumerate().map(reading).collect()
        }
    }
}

pub const NEEDS_SCHEMA: &str =
    "--serde binary needs the columns' types, as in --schema 'imei:string,n:bigint'";

/// The only serde that can have written `group`, or `None` if it reads the same in both.
fn infer(group: &RowGroup, fields: &[HiveColumn]) -> Result<Option<Serde>, Fault> {
    let (mut differs, mut has_text_null) = (None, false);
    let mut scratch = Vec::new();
    // Numbers and times usually settle it at their first cell, so they go first.
    let mut order: Vec<_> = fields.iter().enumerate().collect();
    order.sort_by_key(|(_, field)| field.kind.is_textual());
    for (column, field) in order {
        for cell in group.cells(column) {
            match (field.kind, cell) {
                (HiveType::String, [EMPTY_STRING]) => return Ok(Some(Serde::Binary)),
                (kind, NULL) if kind.is_textual() || kind == HiveType::Opaque => {
                    has_text_null = true
                }
                (HiveType::String | HiveType::Varchar(_), [_, ..]) => {}
                (HiveType::Char(_) | HiveType::Opaque, _) | (_, []) => {
                    differs = differs.or(Some(column))
                }
                (kind, _) => {
                    scratch.clear();
                    let as_binary = binary::print(kind, cell, &mut scratch).is_some();
                    // Hive's text tables hold what was loaded, whether or not it fits the type.
                    let as_text = cell == NULL || binary::store(kind, cell, &mut scratch).is_some();
                    match (as_text, as_binary) {
                        (true, true) => differs = differs.or(Some(column)),
                        (false, true) if is_printable(cell) => differs = differs.or(Some(column)),
                        (false, true) => return Ok(Some(Serde::Binary)),
                        (_, false) if is_printable(cell) => return Ok(Some(Serde::Text)),
                        (_, false) => return Err(no_value_of(field, cell)),
                    }
                }
            }
        }
    }
    match differs {
        _ if has_text_null => Ok(Some(Serde::Text)),
        Some(column) => Err(undecided(column)),
        None => Ok(None),
    }
}

impl ColumnDecoding {
    /// Whether each cell of `column` is its own text. Fails where they show another serde.
    pub(super) fn is_verbatim(&self, group: &RowGroup, column: usize) -> Result<bool, Fault> {
        let (bytes, summary) = (group.bytes(column), group.columns[column].summary);
        let has_cell = |value: &[u8]| {
            memchr::memchr(value[0], bytes).is_some()
                && group.cells(column).any(|cell| cell == value)
        };
        let plain = match self {
            Self::Text => true,
            Self::Strings | Self::Untyped => {
                let untyped = matches!(self, Self::Untyped);
                if has_cell(&[EMPTY_STRING]) || (untyped && looks_binary(group, column)) {
                    return Err(Fault::Refused(format!(
                        "column {} holds binary cells (LazyBinaryColumnarSerDe); give --serde \
                         binary and --schema 'name:type,...', or --serde text if it is text",
                        column + 1
                    )));
                }
                true
            }
            Self::Either(field) | Self::Binary(field)
                if !field.is_typed() && looks_binary(group, column) =>
            {
                return Err(needs_type(field));
            }
            Self::Either(_) if summary.has_empty => return Err(undecided(column)),
            Self::Either(_) => !has_cell(&[EMPTY_STRING]),
            Self::Binary(field) => {
                matches!(field.kind, HiveType::String | HiveType::Varchar(_))
                    && !(summary.has_empty || has_cell(&[EMPTY_STRING]) || has_cell(NULL))
            }
        };
        Ok(plain
            && memchr::memchr3(b'\t', b'\n', b'\r', bytes).is_none()
            && memchr::memchr(b'"', bytes).is_none())
    }

    /// Appends `cell` to a line.
    #[inline(always)]
    pub(super) fn print(&self, cell: &[u8], line: &mut Vec<u8>) -> Result<(), Fault> {
        match self {
            Self::Binary(field) => {
                binary::print(field.kind, cell, line).ok_or_else(|| no_value_of(field, cell))?;
            }
            Self::Either(_) if cell == [EMPTY_STRING] => {}
            _ => push_text_cell(cell, line),
        }
        Ok(())
    }
}

fn is_printable(text: &[u8]) -> bool {
    text.iter().fold(true, |all, byte| all & matches!(byte, b' '..=b'~'))
}

/// Whether every cell is a value of one and the same binary type, strings aside.
fn fits_a_binary_type<'a>(cells: impl Iterator<Item = &'a [u8]> + Clone) -> bool {
    let mut scratch = Vec::new();
    let of_size = |size| cells.clone().all(|cell| cell.is_empty() || cell.len() == size);
    let of_type = |kind| {
        cells.clone().all(|cell| {
            scratch.clear();
            binary::print(kind, cell, &mut scratch).is_some()
        })
    };
    let decimal = HiveType::Decimal { precision: 38, scale: 0 };
    [1, 2, 4, 8].into_iter().any(of_size)
        || [HiveType::BigInt, HiveType::Timestamp, decimal].into_iter().any(of_type)
}

/// Whether a column of unknown type fits a binary one and has a cell that text would not have.
fn looks_binary(group: &RowGroup, column: usize) -> bool {
    // Tabs and line ends occur in text, and bytes 2 and 3 divide Hive's nested values.
    let is_control = |byte: &u8| matches!(byte, 0 | 4..=8 | 11 | 12 | 14..=31);
    let is_odd = |cell: &[u8]| match cell {
        [_] => !is_printable(cell),
        // One or two characters of GBK or EUC, which are likelier than only negative numbers.
        [0xa1..0xf8, _] | [0xa1..0xf8, _, _, _] if cell.iter().all(|&byte| byte > 0xa0) => false,
        _ => cell[0] <= 3 || cell.iter().any(is_control) || str::from_utf8(cell).is_err(),
    };
    !is_printable(group.bytes(column))
        && fits_a_binary_type(group.cells(column))
        && group.cells(column).any(|cell| !cell.is_empty() && is_odd(cell))
}

#[cold]
fn needs_type(HiveColumn { name, .. }: &HiveColumn) -> Fault {
    Fault::Refused(format!(
        "column {name} may hold binary numbers or times (LazyBinaryColumnarSerDe); give its type \
         in --schema, as in '{name}:bigint', or '{name}:string' if it is text"
    ))
}

#[cold]
fn undecided(column: usize) -> Fault {
    Fault::Refused(format!(
        "column {} reads differently as text and as binary cells, and the first rows do not show \
         which they are; give --serde text (ColumnarSerDe) or --serde binary \
         (LazyBinaryColumnarSerDe)",
        column + 1
    ))
}

#[cold]
fn no_value_of(HiveColumn { name, type_name, kind }: &HiveColumn, cell: &[u8]) -> Fault {
    Fault::Refused(if *kind == HiveType::Opaque {
        format!("column {name} is a {type_name}, which can be read only from a --serde text table")
    } else {
        let cell = shown(cell);
        format!(
            "the cell {cell} of column {name} is not a binary {type_name}; check --schema and \
             --serde"
        )
    })
}
