//! What a mapper emits its records into.

use super::KeyLayout;
use super::map_output::MapOutput;
use super::record::{HEADER, Header, PADDING, Padded};
use crate::batch::{BATCH, Places, Subset, select};
use crate::cpu::with_bit_instructions;
use crate::format::text::{Cell, Dialect};
use crate::key::{Codes, CompositeCodes, KeyType, Presence};
use crate::{Result, copy};

/// Takes a mapper's records: Hadoop's `context.write`.
pub struct Emitter {
    layout: KeyLayout,
    bare: bool,
    tag: usize,
    pub(crate) map_output: MapOutput,
    /// The most that a mapper which copies cells any number of times may make of one row.
    pub(crate) state_limit: usize,
}

/// The keys of a batch's rows.
#[derive(Clone, Copy)]
pub(crate) enum BatchKeys<'a> {
    /// Each is at most a word.
    Encoded(&'a Codes),
    Composite(&'a CompositeCodes),
    /// Each is bare, and a piece of its value.
    Within(&'a Places),
    /// Bare keys in a padded buffer of their own.
    Apart(&'a [u8], &'a Places),
}

/// A padded buffer and where the values of a batch's rows are in it, unless they are all empty.
pub(crate) type BatchValues<'a> = Option<(&'a [u8], &'a Places)>;

impl BatchKeys<'_> {
    /// The most bytes of a key that lies [apart](Self::Apart), which is enough for a UUID.
    pub const LONGEST_APART: usize = 40;

    /// The first [word](Padded::word) of the key of the row `at`, whose value is in `text`.
    #[inline(always)]
    fn word(self, at: usize, text: &[u8]) -> u64 {
        match self {
            Self::Encoded(codes) => codes.words[at],
            Self::Composite(codes) => codes.words[0][at],
            Self::Within(keys) => Padded::at(text, keys.get(at)).word(),
            Self::Apart(bytes, keys) => Padded::at(bytes, keys.get(at)).word(),
        }
    }
}

impl Emitter {
    pub(crate) fn new(layout: KeyLayout, tag: usize) -> Self {
        let (bare, map_output) = (layout.is_bare(), MapOutput::default());
        Self { bare, layout, tag, map_output, state_limit: usize::MAX }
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

    pub(crate) fn layout(&self) -> &KeyLayout {
        &self.layout
    }

    /// Whether its records can have the short headers of [`emit_batch`](Self::emit_batch).
    #[inline(always)]
    pub(crate) fn takes_batches(&self) -> bool {
        self.tag <= Header::MOST_SHORT_TAG
    }

    /// Emits the encoded key and the value that `write` appends. That returns the lengths of the group key
    /// and the key.
    #[inline(always)]
    pub(crate) fn emit_with(&mut self, write: impl FnOnce(&mut Vec<u8>) -> (usize, usize)) {
        self.map_output.push_with(self.tag, write);
    }

    /// As [`emit_with`](Self::emit_with), for a `write` that may change the tag, drop the record or fail.
    #[inline(always)]
    pub(crate) fn try_emit(
        &mut self,
        write: impl FnOnce(&mut usize, &mut Vec<u8>) -> Result<Option<(usize, usize)>>,
    ) -> Result<()> {
        let (map_output, mut tag) = (&mut self.map_output, self.tag);
        let start = map_output.open();
        match write(&mut tag, &mut map_output.bytes) {
            Ok(Some((mark, key_len))) => {
                let len = map_output.bytes.len() - start - HEADER;
                map_output.close(start, Header { len, key_len, mark, shared: false, tag });
                Ok(())
            }
            other => {
                map_output.bytes.truncate(start);
                other.map(drop)
            }
        }
    }

    /// Emits `value` under a bare `key`, if that is a piece of it.
    #[inline(always)]
    pub(crate) fn emit_if_within(&mut self, key: &[u8], value: &[u8]) -> bool {
        let Some(key_start) = start_within(key, value) else { return false };
        let start = self.map_output.open();
        self.map_output.close_shared(start, value, key_start..key_start + key.len(), self.tag);
        true
    }

    /// Emits the `values` of some `rows` of a batch under `keys`. No record needs a long header.
    #[inline(always)]
    pub(crate) fn emit_batch(
        &mut self,
        rows: Subset,
        keys: BatchKeys<'_>,
        values: BatchValues<'_>,
    ) {
        match values {
            Some(values) => self.emit_rows::<true>(rows, keys, values),
            None => self.emit_rows::<false>(rows, keys, (&[0; PADDING], &Places::EMPTY)),
        }
    }

    /// If set, any record whose key starts with a greater word is dropped, so its value need not be made.
    #[inline(always)]
    pub(crate) fn last_word(&self) -> Option<u64> {
        self.map_output.last_word
    }

    #[inline(never)]
    fn emit_rows<const HAS_VALUES: bool>(
        &mut self,
        rows: Subset,
        keys: BatchKeys<'_>,
        (text, values): (&[u8], &Places),
    ) {
        let rows = match self.map_output.last_word {
            Some(last) => select(rows, |at| keys.word(at, text) <= last),
            None => rows,
        };
        let (map_output, tag) = (&mut self.map_output, self.tag);
        let value = move |at| Padded::at(text, if HAS_VALUES { values.get(at) } else { (0, 0) });
        with_bit_instructions(
            #[inline(always)]
            move || match keys {
                BatchKeys::Encoded(Codes { words, lens }) => {
                    let header = move |at: usize| {
                        let key_len = lens[at % BATCH] as usize;
                        Header {
                            len: key_len + value(at).len(),
                            key_len,
                            mark: key_len,
                            shared: false,
                            tag,
                        }
                    };
                    map_output.push_batch::<_, HAS_VALUES>(
                        rows,
                        header,
                        move |at| [words[at % BATCH]],
                        value,
                    );
                }
                BatchKeys::Composite(CompositeCodes { words: [high, low], lens, group_lens }) => {
                    let header = move |at: usize| {
                        let (key_len, mark) =
                            (lens[at % BATCH] as usize, group_lens[at % BATCH] as usize);
                        Header { len: key_len + value(at).len(), key_len, mark, shared: false, tag }
                    };
                    map_output.push_batch::<_, HAS_VALUES>(
                        rows,
                        header,
                        move |at| [high[at % BATCH], low[at % BATCH]],
                        value,
                    );
                }
                BatchKeys::Apart(bytes, keys) => {
                    let header = move |at: usize| {
                        let key_len = keys.get(at).1 as usize;
                        Header {
                            len: key_len + value(at).len(),
                            key_len,
                            mark: key_len,
                            shared: false,
                            tag,
                        }
                    };
                    // What follows a shorter key is overwritten by its value.
                    let key = move |at: usize| {
                        let key = &bytes[keys.get(at).0 as usize..][..BatchKeys::LONGEST_APART];
                        std::array::from_fn(|word| u64::from_be_bytes(key.as_chunks().0[word]))
                    };
                    map_output.push_batch::<{ BatchKeys::LONGEST_APART / 8 }, HAS_VALUES>(
                        rows, header, key, value,
                    );
                }
                BatchKeys::Within(keys) => {
                    let header = move |at: usize| {
                        let ((start, len), (key_start, key_len)) = (values.get(at), keys.get(at));
                        let mark = (key_start - start) as usize;
                        Header {
                            len: len as usize,
                            key_len: key_len as usize,
                            mark,
                            shared: true,
                            tag,
                        }
                    };
                    map_output.push_batch::<_, HAS_VALUES>(rows, header, |_| [], value);
                }
            },
        );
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
            dialect.push_each(cells, value, |cell, value| cell.write(dialect, value))
        })
    }

    /// Starts a record whose key is given a field at a time. One that gets no value is dropped.
    #[inline(always)]
    pub fn record<'c>(&mut self) -> RecordBuilder<'_, 'c> {
        let (start, tag) = (self.map_output.open(), self.tag);
        RecordBuilder { emitter: self, start, fields: 0, group_len: 0, tag, bare_key: b"" }
    }
}

/// Where `piece` starts in `whole`, if it is a piece of that very memory.
#[inline(always)]
fn start_within(piece: &[u8], whole: &[u8]) -> Option<usize> {
    let start = piece.as_ptr().addr().wrapping_sub(whole.as_ptr().addr());
    (start < whole.len() && piece.len() <= whole.len() - start).then_some(start)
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
        let Emitter { layout, map_output, bare, .. } = &mut *self.emitter;
        let mut presence = Presence::Present;
        if *bare {
            match cell.plain_text() {
                Some(text) => self.bare_key = text,
                None => map_output.bytes.append(&mut cell.unescaped()),
            }
        } else {
            let (field, notation) = (layout.field(self.fields, None)?, &layout.notation);
            presence = match cell.encode(field, notation, &mut map_output.bytes) {
                Ok(presence) => presence,
                Err(unreadable) => return Err(cell.unreadable(unreadable)),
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
            .encode_int(number, &mut self.emitter.map_output.bytes);
        self.end_field();
        Ok(())
    }

    /// Gives the key's next field, a `time`.
    #[inline(always)]
    pub fn instant(&mut self, instant: jiff::Timestamp) -> Result<()> {
        self.emitter
            .layout
            .field(self.fields, Some(KeyType::Time))?
            .encode_instant(instant, &mut self.emitter.map_output.bytes);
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
        if let Some(start) = start_within(key, value).filter(|_| self.fields == 1) {
            self.emitter.map_output.close_shared(
                self.start,
                value,
                start..start + key.len(),
                self.tag,
            );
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
        let Emitter { layout, map_output, bare, .. } = self.emitter;
        if self.fields != layout.fields.len() {
            return Err(layout.misfit());
        }
        if *bare {
            copy::append(&mut map_output.bytes, self.bare_key);
        }
        let key_len = map_output.bytes.len() - self.start - HEADER;
        write(&mut map_output.bytes).inspect_err(|_| map_output.bytes.truncate(self.start))?;
        let len = map_output.bytes.len() - self.start - HEADER;
        let mark = if *bare { key_len } else { self.group_len };
        map_output.close(self.start, Header { len, key_len, mark, shared: false, tag: self.tag });
        Ok(())
    }

    #[inline(always)]
    fn end_field(&mut self) {
        self.fields += 1;
        if self.fields == self.emitter.layout.grouping {
            self.group_len = self.emitter.map_output.bytes.len() - self.start - HEADER;
        }
    }
}
