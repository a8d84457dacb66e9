//! What a mapper emits its records into.

use super::KeyLayout;
use super::record::{HEADER, Header};
use super::stage::Stage;
use crate::cpu::with_bit_instructions;
use crate::format::text::{Cell, Dialect, Row, unescape};
use crate::key::{Field, KeyType, Presence, encode_plain_integer};
use crate::{Result, copy};

/// Takes a mapper's records: Hadoop's `context.write`.
pub struct Emitter {
    layout: KeyLayout,
    bare: bool,
    /// Whether it descends, if the key is one number.
    lone_number: Option<bool>,
    tag: usize,
    /// The last key cell that had doubled quotes.
    unescaped: Vec<u8>,
    pub(crate) stage: Stage,
}

impl Emitter {
    pub(crate) fn new(layout: KeyLayout, tag: usize) -> Self {
        let lone_number = match layout.fields[..] {
            [Field { kind: KeyType::Num, descending }] if layout.grouping == 1 => Some(descending),
            _ => None,
        };
        Self {
            bare: layout.is_bare(),
            lone_number,
            layout,
            tag,
            unescaped: Vec::new(),
            stage: Stage::default(),
        }
    }

    /// Emits `value` under a key of one cell for each field of the layout.
    #[inline(always)]
    pub fn emit(&mut self, key: &[Cell<'_>], value: &[u8]) -> Result<()> {
        let mut record = self.record();
        for cell in key {
            record.cell(*cell)?;
        }
        record.value(value)
    }

    /// Whether the key is one number.
    pub(crate) fn is_one_number(&self) -> bool {
        self.lone_number.is_some()
    }

    /// Emits whole `rows` under their cell in `column`, while that is a plain integer, the row is no
    /// wider than any `width`, and the stage is not `full_at`. Returns where the row that stopped it starts.
    ///
    /// Such rows are short, so what [`emit`](Self::emit) decides anew for each is most of their cost.
    #[inline(never)]
    pub(crate) fn emit_integer_rows<'r>(
        &mut self,
        rows: impl Iterator<Item = Row<'r>>,
        (column, width): (usize, Option<usize>),
        full_at: usize,
    ) -> Option<usize> {
        let (descending, tag) = (self.lone_number.expect("the key is one number"), self.tag);
        let own = &mut self.stage;
        with_bit_instructions(
            #[inline(always)]
            move || {
                // A local stage keeps its lengths in registers.
                let (mut stage, mut stopped_at) = (std::mem::take(own), None);
                for row in rows {
                    let fits = stage.weight() < full_at
                        && !width.is_some_and(|width| row.is_wider_than(width));
                    if fits
                        && let Some(cell) = row.span(column, column)
                        && let Some(key) = encode_plain_integer(cell, descending)
                        && stage.push_short(key, row.bytes(), tag)
                    {
                        continue;
                    }
                    stopped_at = Some(row.offset());
                    break;
                }
                *own = stage;
                stopped_at
            },
        )
    }

    /// As [`emit`](Self::emit), with a value of `cells` as `dialect` spells them.
    #[inline(always)]
    pub fn emit_cells(
        &mut self,
        key: &[Cell<'_>],
        cells: &[Cell<'_>],
        dialect: Dialect,
    ) -> Result<()> {
        let mut record = self.record();
        for cell in key {
            record.cell(*cell)?;
        }
        record.value_with(|value| {
            for (nth, cell) in cells.iter().enumerate() {
                if nth > 0 {
                    value.push(dialect.separator);
                }
                cell.write(dialect, value)?;
            }
            Ok(())
        })
    }

    /// Starts a record whose key is given a field at a time. One that gets no value is dropped.
    #[inline(always)]
    pub fn record<'c>(&mut self) -> RecordBuilder<'_, 'c> {
        let (start, tag) = (self.stage.open(), self.tag);
        RecordBuilder { emitter: self, start, fields: 0, group_len: 0, tag, bare_key: b"" }
    }
}

/// One record on its way into an [`Emitter`]: each field of the key in order, then the value.
#[must_use]
pub struct RecordBuilder<'e, 'c> {
    emitter: &'e mut Emitter,
    start: usize,
    /// How many fields have been given.
    fields: usize,
    group_len: usize,
    tag: usize,
    /// A key that has not been copied yet, because the value may hold it.
    bare_key: &'c [u8],
}

impl<'c> RecordBuilder<'_, 'c> {
    /// Reads `cell` as the key's next field. A cell that is not of the field's type rejects the row.
    #[inline(always)]
    pub fn cell(&mut self, cell: Cell<'c>) -> Result<Presence> {
        let Emitter { layout, stage, bare, unescaped, .. } = &mut *self.emitter;
        let mut presence = Presence::Present;
        if *bare {
            match cell.plain_text() {
                Some(text) => self.bare_key = text,
                None => stage.bytes.append(&mut unescape(cell.raw())),
            }
        } else {
            let text = match cell.plain_text() {
                Some(text) => text,
                None => {
                    *unescaped = unescape(cell.raw());
                    unescaped
                }
            };
            presence = match layout.field(self.fields, None)?.encode(
                text,
                &layout.notation,
                &mut stage.bytes,
            ) {
                Ok(presence) => presence,
                Err(unreadable) => return Err(cell.reject(unreadable.describe(text))),
            };
        }
        self.end_field();
        Ok(presence)
    }

    /// Gives the key's next field, a `num`.
    #[inline(always)]
    pub fn int(&mut self, number: i64) -> Result<()> {
        self.emitter
            .layout
            .field(self.fields, Some(KeyType::Num))?
            .encode_int(number, &mut self.emitter.stage.bytes);
        self.end_field();
        Ok(())
    }

    /// Gives the key's next field, a `time`.
    #[inline(always)]
    pub fn instant(&mut self, instant: jiff::Timestamp) -> Result<()> {
        self.emitter
            .layout
            .field(self.fields, Some(KeyType::Time))?
            .encode_instant(instant, &mut self.emitter.stage.bytes);
        self.end_field();
        Ok(())
    }

    /// Replaces the [tag](super::Record::tag) that the reducer sees. The order of records stays.
    #[inline(always)]
    pub fn tag(&mut self, tag: usize) {
        self.tag = tag;
    }

    /// Emits the record with `value`.
    #[inline(always)]
    pub fn value(self, value: &[u8]) -> Result<()> {
        let key = self.bare_key;
        let key_start = key.as_ptr().addr().wrapping_sub(value.as_ptr().addr());
        if key_start < value.len() && key.len() <= value.len() - key_start && self.fields == 1 {
            let stage = &mut self.emitter.stage;
            copy::append(&mut stage.bytes, value);
            let (len, key_len, tag) = (value.len(), key.len(), self.tag);
            stage.close(self.start, Header { len, key_len, mark: key_start, shared: true, tag });
            return Ok(());
        }
        self.value_with(
            #[inline(always)]
            |bytes| {
                copy::append(bytes, value);
                Ok(())
            },
        )
    }

    /// Emits the record with the value that `write` appends. It must leave earlier bytes alone.
    #[inline(always)]
    pub fn value_with(self, write: impl FnOnce(&mut Vec<u8>) -> Result<()>) -> Result<()> {
        let Emitter { layout, stage, bare, .. } = self.emitter;
        if self.fields != layout.fields.len() {
            return Err(layout.misfit());
        }
        if *bare {
            copy::append(&mut stage.bytes, self.bare_key);
        }
        let key_len = stage.bytes.len() - self.start - HEADER;
        write(&mut stage.bytes)?;
        let len = stage.bytes.len() - self.start - HEADER;
        let mark = if *bare { key_len } else { self.group_len };
        stage.close(self.start, Header { len, key_len, mark, shared: false, tag: self.tag });
        Ok(())
    }

    #[inline(always)]
    fn end_field(&mut self) {
        self.fields += 1;
        if self.fields == self.emitter.layout.grouping {
            self.group_len = self.emitter.stage.bytes.len() - self.start - HEADER;
        }
    }
}
