//! Decodes the messages that both forms of the format are made of.

use std::collections::HashMap;
use std::ops::Range;

use arrow_array::ArrayRef;
use arrow_buffer::Buffer;
use arrow_ipc::{Message, MetadataVersion};
use arrow_schema::{DataType, SchemaRef, UnionMode};

use super::CONTINUATION;
use super::arrays::ArrayReader;
use super::types::{children, stored_type};
use crate::format::columnar::errors::require;
use crate::format::columnar::source::allow;
use crate::format::columnar::{ColumnInfo, ColumnReader, Fault, Result, values};

/// What a string or a nested value is taken to need until one has been read.
const GUESSED_BYTES: usize = 24;

/// Fills a buffer from an offset of a message's body. The offsets only grow.
pub(super) type ReadBody<'a> = &'a mut dyn FnMut(u64, &mut [u8]) -> Result<()>;

pub(super) fn parse(message: &[u8]) -> Result<Message<'_>> {
    arrow_ipc::root_as_message(message).map_err(|_| Fault::corrupt("a message is unreadable"))
}

/// Parses a message that follows its length.
pub(in crate::format::columnar) fn parse_framed(bytes: &[u8]) -> Result<Message<'_>> {
    parse(bytes.strip_prefix(&CONTINUATION).unwrap_or(bytes).get(4..).unwrap_or_default())
}

pub(super) fn record_batch<'a>(message: &Message<'a>) -> Result<arrow_ipc::RecordBatch<'a>> {
    let batch = message.header_as_record_batch().filter(|batch| batch.length() >= 0);
    batch.ok_or_else(|| Fault::corrupt("a message is not the record batch that was expected"))
}

/// A schema, and the dictionaries that have been given for it.
pub(super) struct BatchDecoder {
    schema: SchemaRef,
    pub columns: Vec<ColumnInfo>,
    dictionaries: HashMap<i64, ArrayRef>,
}

impl BatchDecoder {
    pub fn new(schema: Option<arrow_ipc::Schema<'_>>) -> Result<Self> {
        let schema = schema.ok_or_else(|| Fault::corrupt("it has no schema"))?;
        if !schema.endianness().equals_to_target_endianness() {
            let why = "its byte order is not this machine's; write it as Parquet instead";
            return Err(Fault::Refused(why.into()));
        }
        let schema = arrow_ipc::convert::fb_to_schema(schema);
        let column = |field: &arrow_schema::FieldRef| {
            let stored = stored_type(field, 1)?;
            let varies = values::has_varying_size(&stored);
            let value_bytes = if varies { GUESSED_BYTES } else { values::usual_bytes(&stored) };
            Ok(ColumnInfo { name: field.name().clone(), stored, value_bytes })
        };
        let columns = schema.fields().iter().map(column).collect::<Result<_>>()?;
        Ok(Self { schema: schema.into(), columns, dictionaries: HashMap::new() })
    }

    pub fn has_metadata(&self, key: &str) -> bool {
        self.schema.metadata().contains_key(key)
    }

    pub fn memory(&self) -> usize {
        let dictionaries = self.dictionaries.values().map(|array| array.get_array_memory_size());
        256 * self.columns.len() + dictionaries.sum::<usize>()
    }

    pub fn add_dictionary(
        &mut self,
        message: Message<'_>,
        read: ReadBody,
        limit: usize,
    ) -> Result<()> {
        let batch = message.header_as_dictionary_batch();
        let (batch, data) = batch
            .and_then(|batch| Some((batch, batch.data()?)))
            .ok_or_else(|| Fault::corrupt("a message is not the dictionary that was expected"))?;
        let body = read_body(&message, &data, &buffers(&message, &data)?, read, limit)?;
        let (schema, version) = (&self.schema, message.version());
        arrow_ipc::reader::read_dictionary(&body, batch, schema, &mut self.dictionaries, &version)
            .map_err(Fault::corrupt)?;
        let own = self.dictionaries.get(&batch.id()).map(|array| array.to_data());
        allow(own.and_then(|data| data.get_slice_memory_size().ok()).unwrap_or(0) as u64, limit)?;
        Ok(())
    }

    /// Where the buffers of each column are in the body of a record batch.
    pub fn column_buffers(&self, message: &Message<'_>) -> Result<Vec<Vec<Range<u64>>>> {
        let batch = record_batch(message)?;
        let mut all = buffers(message, &batch)?.into_iter();
        let mut variadic = batch.variadicBufferCounts().into_iter().flatten();
        let column = |field: &arrow_schema::FieldRef| {
            let count = count_buffers(field.data_type(), message.version(), &mut variadic);
            require(count <= all.len(), "a record batch lacks some buffers")?;
            Ok(all.by_ref().take(count).collect())
        };
        self.schema.fields().iter().map(column).collect()
    }

    /// Reads `columns` of a record batch into memory. The other columns' bytes are not asked for.
    pub fn readers(
        &self,
        message: Message<'_>,
        columns: &[usize],
        read: ReadBody,
        limit: usize,
    ) -> Result<Vec<Box<dyn ColumnReader>>> {
        let (batch, buffers) = (record_batch(&message)?, self.column_buffers(&message)?);
        let wanted = Vec::from_iter(columns.iter().flat_map(|&column| buffers[column].clone()));
        let body = read_body(&message, &batch, &wanted, read, limit)?;
        let (schema, version) = (self.schema.clone(), message.version());
        let decode = arrow_ipc::reader::read_record_batch;
        let arrays = decode(&body, batch, schema, &self.dictionaries, Some(columns), &version);
        let reader = |(array, &column): (ArrayRef, &usize)| {
            Box::new(ArrayReader { array, stored: self.columns[column].stored.clone(), limit }) as _
        };
        let (_, arrays, _) = arrays.map_err(Fault::corrupt)?.into_parts();
        Ok(arrays.into_iter().zip(columns).map(reader).collect())
    }
}

fn count_buffers(
    data_type: &DataType,
    version: MetadataVersion,
    variadic: &mut dyn Iterator<Item = i64>,
) -> usize {
    use DataType::*;
    let own = match data_type {
        Null | RunEndEncoded(..) => 0,
        Struct(_) | FixedSizeList(..) => 1,
        Utf8 | LargeUtf8 | Binary | LargeBinary | ListView(_) | LargeListView(_) => 3,
        Utf8View | BinaryView => 2 + variadic.next().unwrap_or(0) as u32 as usize,
        Union(_, mode) => {
            1 + usize::from(version < MetadataVersion::V5) + usize::from(*mode == UnionMode::Dense)
        }
        _ => 2,
    };
    let children = children(data_type).into_iter();
    own + children.map(|child| count_buffers(child.data_type(), version, variadic)).sum::<usize>()
}

/// Where the buffers of `batch` are in the body of its `message`.
fn buffers(message: &Message<'_>, batch: &arrow_ipc::RecordBatch<'_>) -> Result<Vec<Range<u64>>> {
    let range = |buffer: &arrow_ipc::Buffer| {
        let (start, len) = (buffer.offset(), buffer.length());
        let is_inside =
            start >= 0 && (0..=message.bodyLength().saturating_sub(start)).contains(&len);
        require(is_inside, "a buffer lies outside its record batch")?;
        Ok(start as u64..(start + len) as u64)
    };
    batch.buffers().into_iter().flatten().map(range).collect()
}

/// A body in which only the `wanted` buffers are filled. The pages of the others are never touched.
fn read_body(
    message: &Message<'_>,
    batch: &arrow_ipc::RecordBatch<'_>,
    wanted: &[Range<u64>],
    read: ReadBody,
    limit: usize,
) -> Result<Buffer> {
    let mut wanted = Vec::from_iter(wanted.iter().filter(|buffer| !buffer.is_empty()).cloned());
    wanted.sort_by_key(|buffer| buffer.start);
    let sizes = wanted.iter().map(|buffer| buffer.end - buffer.start);
    let mut held = sizes.fold(0, u64::saturating_add);
    allow(held, limit)?;
    // Unlike `vec!`, this does not end the process if the size is absurd.
    let len = usize::try_from(message.bodyLength()).map_err(Fault::corrupt)?;
    Vec::<u8>::new().try_reserve_exact(len).map_err(|_| Fault::Memory)?;
    let (mut body, mut filled) = (vec![0u8; len], 0);
    for buffer in wanted {
        let (start, end) = (buffer.start as usize, buffer.end as usize);
        // Buffers may overlap.
        let unread = filled.max(start)..filled.max(end);
        filled = unread.end;
        read(unread.start as u64, &mut body[unread])?;
        if batch.compression().is_some() {
            let plain = body[start..end].first_chunk().map_or(0, |&len| i64::from_le_bytes(len));
            held = held.saturating_add(plain.max(0) as u64);
            allow(held, limit)?;
        }
    }
    Ok(Buffer::from_vec(body))
}
