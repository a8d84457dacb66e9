//! One key's values, as a reducer reads them.
//!
//! The usual group lies whole in a sort buffer, and is read in place. A group that may go on in the next
//! sort buffer streams. In a cogroup, such a group is first copied to a spool for each input.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};

use super::{KeyRef, ValueType};
use crate::Result;
use crate::dataflow::sum::narrow;
use crate::format::text::Dialect;
use crate::shuffle::{Group, KeyLayout, Record, SortBuffer, Spool, SpoolReader};

/// What it takes to read an arrangement's keys and values.
#[derive(Clone, Copy)]
pub(super) struct RecordFormat<'g> {
    pub layout: &'g KeyLayout,
    pub dialect: Dialect,
}

impl<'g> RecordFormat<'g> {
    #[inline(always)]
    pub fn group_key(self, bytes: &'g [u8]) -> KeyRef<'g> {
        KeyRef { layout: self.layout, bytes, fields: self.layout.grouping_fields() }
    }
}

/// A record's whole key, and its value.
type KeyAndValue<'a> = (&'a [u8], &'a [u8]);

/// A [`Group`] without its lifetimes, which would otherwise be part of every reducer's type.
pub(super) trait RecordStream {
    fn next_record(&mut self) -> Result<Option<Record<'_>>>;
}

impl RecordStream for Group<'_, '_> {
    fn next_record(&mut self) -> Result<Option<Record<'_>>> {
        Group::next_record(self)
    }
}

enum ValueSource<'g> {
    /// The records in `records` that have `tag`, from `next` on.
    Buffer {
        buffer: &'g SortBuffer,
        records: Range<usize>,
        tag: usize,
        next: usize,
    },
    Stream(&'g mut dyn RecordStream),
    /// Each record is its value, its key and the key's length.
    Spool(Box<SpoolReader<'g>>),
}

/// Adds `record` to `spool` as [`ValueSource::Spool`] reads it.
pub(super) fn spool_record(
    record: Record<'_>,
    spool: &mut Spool,
    scratch: &mut Vec<u8>,
) -> Result<()> {
    scratch.clear();
    for bytes in [record.value(), record.key(), &(record.key().len() as u32).to_le_bytes()] {
        scratch.extend_from_slice(bytes);
    }
    spool.push(scratch)
}

impl ValueSource<'_> {
    #[inline(always)]
    fn next(&mut self) -> Result<Option<KeyAndValue<'_>>> {
        let Self::Buffer { buffer, records, tag, next } = self else {
            return self.next_of_large_group();
        };
        while *next < records.end {
            let record = buffer.record(*next);
            *next += 1;
            if record.tag() == *tag {
                return Ok(Some((record.key(), record.value())));
            }
        }
        Ok(None)
    }

    #[inline(never)]
    fn next_of_large_group(&mut self) -> Result<Option<KeyAndValue<'_>>> {
        Ok(match self {
            Self::Buffer { .. } => unreachable!("`next` reads a buffer"),
            Self::Stream(group) => {
                group.next_record()?.map(|record| (record.key(), record.value()))
            }
            Self::Spool(reader) => reader.next_value()?.map(|bytes| {
                let (rest, key_len) = bytes.split_last_chunk().expect("`spool_record` wrote it");
                let (value, key) =
                    rest.split_at(rest.len() - u32::from_le_bytes(*key_len) as usize);
                (key, value)
            }),
        })
    }
}

/// The values of one key: the `Iterable` of a Hadoop reducer. Each borrows a buffer that the next may
/// replace, so copy what you keep. [`OwnedCell`](crate::OwnedCell) does that for a cell.
pub struct GroupValues<'g, V> {
    format: RecordFormat<'g>,
    source: ValueSource<'g>,
    /// A copy of the last value, where the source does not keep it.
    last: Vec<u8>,
    values: PhantomData<V>,
}

impl<'g, V: ValueType> GroupValues<'g, V> {
    #[inline(always)]
    fn new(format: RecordFormat<'g>, source: ValueSource<'g>) -> Self {
        Self { format, source, last: Vec::new(), values: PhantomData }
    }

    /// The values with `tag` among some `records` of `buffer`, of which the last has that tag.
    #[inline(always)]
    pub(super) fn in_buffer(
        format: RecordFormat<'g>,
        buffer: &'g SortBuffer,
        records: Range<usize>,
        tag: usize,
    ) -> Self {
        Self::new(format, ValueSource::Buffer { buffer, next: records.start, records, tag })
    }

    pub(super) fn streamed(format: RecordFormat<'g>, group: &'g mut dyn RecordStream) -> Self {
        Self::new(format, ValueSource::Stream(group))
    }

    pub(super) fn spooled(format: RecordFormat<'g>, spool: &'g Spool) -> Self {
        Self::new(format, ValueSource::Spool(Box::new(spool.reader())))
    }

    /// The next value. It is an error only if spilled values cannot be read.
    #[inline(always)]
    #[allow(clippy::should_implement_trait, reason = "an `Iterator` cannot lend its items")]
    pub fn next(&mut self) -> Result<Option<V::Item<'_>>> {
        let dialect = self.format.dialect;
        Ok(self.source.next()?.map(|(_, value)| V::read(value, dialect)))
    }

    /// The next value and its whole key, which has the layout's `order_by` fields too.
    #[inline(always)]
    pub fn next_with_key(&mut self) -> Result<Option<(KeyRef<'_>, V::Item<'_>)>> {
        let RecordFormat { layout, dialect } = self.format;
        let Some((bytes, value)) = self.source.next()? else { return Ok(None) };
        Ok(Some((KeyRef { layout, bytes, fields: layout.fields().len() }, V::read(value, dialect))))
    }

    /// Reads the remaining values, and returns the last.
    #[inline(always)]
    pub fn last(&mut self) -> Result<Option<V::Item<'_>>> {
        let dialect = self.format.dialect;
        if let ValueSource::Buffer { buffer, records, next, .. } = &mut self.source {
            let (buffer, has_any) = (*buffer, std::mem::replace(next, records.end) < records.end);
            return Ok(has_any.then(|| V::read(buffer.record(records.end - 1).value(), dialect)));
        }
        let mut has_any = false;
        while let Some((_, value)) = self.source.next()? {
            value.clone_into(&mut self.last);
            has_any = true;
        }
        Ok(has_any.then(|| V::read(&self.last, dialect)))
    }

    /// Reads the remaining values, and returns what `step` makes of `start` and each value in turn.
    #[inline(always)]
    pub fn fold<T>(&mut self, start: T, mut step: impl FnMut(T, V::Item<'_>) -> T) -> Result<T> {
        let mut result = start;
        while let Some(value) = self.next()? {
            result = step(result, value);
        }
        Ok(result)
    }

    /// Reads the remaining values, and returns how many there were.
    #[inline(always)]
    pub fn count(&mut self) -> Result<u64> {
        self.fold(0, |count, _| count + 1)
    }

    /// Reads the remaining values, and returns their sum. A sum that does not fit an `i64` is an error.
    #[inline(always)]
    pub fn sum(&mut self) -> Result<i64>
    where
        for<'a> V::Item<'a>: Into<i128>,
    {
        narrow(self.fold(0, |sum, value| sum + value.into())?)
    }
}

/// One input's values for one key of a cogroup. They are [`GroupValues`] that can be read again.
pub struct CogroupValues<'g, V> {
    pub(super) values: GroupValues<'g, V>,
    pub(super) len: usize,
}

impl<V> CogroupValues<'_, V> {
    /// How many values the input has for the key, including those that have been read.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the input lacks the key.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Starts again from the first value, as the inner loop of a join does.
    #[inline(always)]
    pub fn rewind(&mut self) {
        match &mut self.values.source {
            ValueSource::Buffer { records, next, .. } => *next = records.start,
            ValueSource::Spool(reader) => reader.rewind(),
            ValueSource::Stream(_) => unreachable!("a cogroup spools a group that streams"),
        }
    }
}

impl<'g, V> Deref for CogroupValues<'g, V> {
    type Target = GroupValues<'g, V>;

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.values
    }
}

impl<V> DerefMut for CogroupValues<'_, V> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.values
    }
}
