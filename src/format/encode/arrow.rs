//! Writes rows as Arrow's IPC stream or file. Each block is one record batch.

use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions, make_array};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer};
use arrow_data::ArrayData;
use arrow_ipc::convert::IpcSchemaEncoder;
use arrow_ipc::writer::{
    DictionaryTracker, EncodedData, IpcDataGenerator, IpcWriteOptions, write_message,
};
use arrow_ipc::{Block, CompressionType, FooterBuilder, MetadataVersion};
use arrow_schema::{ArrowError, DataType, Field, IntervalUnit, Schema};

use super::OutputSchema;
use super::column::{Column, Values, columns_of, item_type};
use super::scalars::{NARROW_DIGITS, WIDE_DIGITS};
use crate::format::codec::Codec;
use crate::format::typed::{StoredType, TimeUnit};
use crate::{Error, Result};

const MAGIC: &[u8] = b"ARROW1";
const ALIGNMENT: usize = 8;
const END_OF_STREAM: [u8; 8] = [0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0];

/// Encodes the files of one output.
pub(crate) struct ArrowWriter {
    schema: OutputSchema,
    fields: Arc<Schema>,
    options: IpcWriteOptions,
    /// Whether it writes the file format, which is the stream with an index of its batches.
    is_file: bool,
    header: Vec<u8>,
}

/// The lengths of a batch's metadata and of its body.
pub(crate) type BatchSize = (usize, usize);

/// The compression of buffers that `codec` stands for, if Arrow has it.
pub(crate) fn compression(codec: Codec) -> Option<CompressionType> {
    match codec {
        Codec::Zstd => Some(CompressionType::ZSTD),
        Codec::Lz4 => Some(CompressionType::LZ4_FRAME),
        _ => None,
    }
}

impl ArrowWriter {
    pub fn new(schema: OutputSchema, compression: Option<CompressionType>, is_file: bool) -> Self {
        let (fields, options) = (Arc::new(arrow_schema(&schema)), write_options());
        let mut header = if is_file { [MAGIC, &[0; 2]].concat() } else { Vec::new() };
        header.extend(schema_message(&fields));
        let options = options.try_with_compression(compression).expect("version 5 has compression");
        Self { schema, fields, options, is_file, header }
    }

    pub fn is_file(&self) -> bool {
        self.is_file
    }

    pub fn schema(&self) -> &OutputSchema {
        &self.schema
    }

    /// What each file starts with.
    pub fn header(&self) -> &[u8] {
        &self.header
    }

    /// Appends the record batch of some `rows`.
    pub fn encode(&self, rows: &mut Vec<u8>, out: &mut Vec<u8>) -> Result<BatchSize> {
        let (columns, len) = columns_of(&self.schema, rows)?;
        let arrays = columns.into_iter().zip(&self.schema.columns);
        let arrays = arrays.map(|(column, own)| array(column, &own.stored).map(make_array));
        let encode = || -> Result<EncodedData, ArrowError> {
            let options = RecordBatchOptions::new().with_row_count(Some(len));
            let arrays = arrays.collect::<Result<_, _>>()?;
            let batch =
                RecordBatch::try_new_with_options(Arc::clone(&self.fields), arrays, &options)?;
            let (tracker, context) = (&mut DictionaryTracker::new(false), &mut Default::default());
            Ok(IpcDataGenerator {}.encode(&batch, tracker, &self.options, context)?.1)
        };
        encode().and_then(|batch| write_message(out, batch, &self.options)).map_err(unencodable)
    }

    /// Appends what ends a file of these `batches`.
    pub fn footer(&self, batches: impl Iterator<Item = BatchSize>, out: &mut Vec<u8>) {
        out.extend_from_slice(&END_OF_STREAM);
        if !self.is_file {
            return;
        }
        let block = |offset: &mut usize, (metadata, body): BatchSize| {
            let start = std::mem::replace(offset, *offset + metadata + body);
            Some(Block::new(start as i64, metadata as i32, body as i64))
        };
        let mut builder = flatbuffers::FlatBufferBuilder::new();
        let dictionaries = builder.create_vector::<Block>(&[]);
        let batches =
            builder.create_vector(&Vec::from_iter(batches.scan(self.header.len(), block)));
        let schema = IpcSchemaEncoder::new().schema_to_fb_offset(&mut builder, &self.fields);
        let mut footer = FooterBuilder::new(&mut builder);
        footer.add_version(MetadataVersion::V5);
        footer.add_schema(schema);
        footer.add_dictionaries(dictionaries);
        footer.add_recordBatches(batches);
        let footer = footer.finish();
        builder.finish(footer, None);
        let footer = builder.finished_data();
        out.extend([footer, &(footer.len() as u32).to_le_bytes(), MAGIC].concat());
    }
}

fn unencodable(cause: ArrowError) -> Error {
    Error::Output(format!("cannot encode the output as Arrow: {cause}"))
}

fn write_options() -> IpcWriteOptions {
    IpcWriteOptions::try_new(ALIGNMENT, false, MetadataVersion::V5).expect("the options are valid")
}

pub(super) fn schema_message(schema: &Schema) -> Vec<u8> {
    let (options, tracker, mut message) =
        (write_options(), &mut DictionaryTracker::new(false), Vec::new());
    let encoded =
        IpcDataGenerator {}.schema_to_bytes_with_dictionary_tracker(schema, tracker, &options);
    write_message(&mut message, encoded, &options).expect("a vector takes all");
    message
}

pub(super) fn arrow_schema(schema: &OutputSchema) -> Schema {
    Schema::new(Vec::from_iter(
        schema.columns.iter().map(|column| field(&column.name, &column.stored)),
    ))
}

fn field(name: &str, stored: &StoredType) -> Field {
    let extension = match stored {
        StoredType::Uuid => Some("arrow.uuid"),
        StoredType::Json => Some("arrow.json"),
        _ => None,
    };
    let metadata = extension.into_iter().flat_map(|name| [("name", name), ("metadata", "")]);
    let metadata = metadata.map(|(key, value)| (format!("ARROW:extension:{key}"), value.into()));
    Field::new(name, data_type(stored), true)
        .with_metadata(metadata.collect::<std::collections::HashMap<_, _>>())
}

fn data_type(stored: &StoredType) -> DataType {
    use DataType as Arrow;
    use StoredType::*;
    let unit = |unit: &TimeUnit| match unit {
        TimeUnit::Second => arrow_schema::TimeUnit::Second,
        TimeUnit::Millisecond => arrow_schema::TimeUnit::Millisecond,
        TimeUnit::Microsecond => arrow_schema::TimeUnit::Microsecond,
        TimeUnit::Nanosecond => arrow_schema::TimeUnit::Nanosecond,
    };
    match stored {
        Null => Arrow::Null,
        Boolean => Arrow::Boolean,
        Integer { bits: 8, is_signed: true } => Arrow::Int8,
        Integer { bits: 16, is_signed: true } => Arrow::Int16,
        Integer { bits: 32, is_signed: true } => Arrow::Int32,
        Integer { is_signed: true, .. } => Arrow::Int64,
        Integer { bits: 8, .. } => Arrow::UInt8,
        Integer { bits: 16, .. } => Arrow::UInt16,
        Integer { bits: 32, .. } => Arrow::UInt32,
        Integer { .. } => Arrow::UInt64,
        Float { bits: 16 } => Arrow::Float16,
        Float { bits: 32 } => Arrow::Float32,
        Float { .. } => Arrow::Float64,
        &Decimal { precision: precision @ ..=WIDE_DIGITS, scale } => {
            Arrow::Decimal128(precision, scale as i8)
        }
        &Decimal { precision, scale } => Arrow::Decimal256(precision, scale as i8),
        Text | Json | JsonNumber => Arrow::Utf8,
        Binary(None) => Arrow::Binary,
        &Binary(Some(len)) => Arrow::FixedSizeBinary(len as i32),
        Uuid => Arrow::FixedSizeBinary(16),
        Date => Arrow::Date32,
        Time(own @ (TimeUnit::Second | TimeUnit::Millisecond)) => Arrow::Time32(unit(own)),
        Time(own) => Arrow::Time64(unit(own)),
        Timestamp { unit: own, zone } => {
            Arrow::Timestamp(unit(own), zone.as_deref().map(Into::into))
        }
        Duration(own) => Arrow::Duration(unit(own)),
        Interval => Arrow::Interval(IntervalUnit::MonthDayNano),
        List(item) => Arrow::List(field("item", item).into()),
        Map(key, value) => {
            let fields = vec![field("key", key).with_nullable(false), field("value", value)];
            Arrow::Map(Field::new("entries", Arrow::Struct(fields.into()), false).into(), false)
        }
        Struct(fields) => {
            Arrow::Struct(fields.iter().map(|(name, own)| field(name, own)).collect())
        }
    }
}

fn array(column: Column, stored: &StoredType) -> Result<ArrayData, ArrowError> {
    let (data_type, len) = (data_type(stored), column.len);
    let valid =
        BooleanBuffer::new(Buffer::from_iter(column.valid.iter().map(|word| word.to_le())), 0, len);
    let (nulls, width) = (NullBuffer::new(valid), data_type.primitive_width());
    let builder = ArrayData::builder(data_type.clone()).len(len);
    let builder = match (column.values, stored) {
        (_, StoredType::Null) => return builder.build(),
        (Values::Words(words), _) => builder.add_buffer(match width {
            None => {
                let mut words = words.into_iter();
                let truths = nulls.iter().map(|is_valid| is_valid && words.next() != Some(0));
                BooleanBuffer::from_iter(truths).into_inner()
            }
            Some(1) => spread(&words, &nulls, |word| word as i8),
            Some(2) => spread(&words, &nulls, |word| word as i16),
            Some(4) => spread(&words, &nulls, |word| word as i32),
            Some(8) if nulls.null_count() == 0 => Buffer::from_vec(words),
            Some(8) => spread(&words, &nulls, |word| word),
            Some(_) => {
                debug_assert!(matches!(
                    stored,
                    StoredType::Decimal { precision: ..=NARROW_DIGITS, .. }
                ));
                spread(&words, &nulls, i128::from)
            }
        }),
        (Values::Bytes(mut values), _) => {
            let width = if let DataType::FixedSizeBinary(len) = data_type {
                Some(len as usize)
            } else {
                width
            };
            if let Some(width) = width {
                let mut slots = vec![0_u8; len * width];
                for (row, value) in nulls.valid_indices().zip(values.iter()) {
                    slots[row * width..][..width].copy_from_slice(value);
                }
                builder.add_buffer(Buffer::from_slice_ref(slots))
            } else {
                let mut taken = 0;
                let ends = nulls.iter().map(|is_valid| {
                    taken += usize::from(is_valid);
                    values.offsets[taken]
                });
                let offsets = Buffer::from_iter([0].into_iter().chain(ends));
                values.data.truncate(values.offsets[values.len()] as usize);
                builder.add_buffer(offsets).add_buffer(Buffer::from_vec(values.data))
            }
        }
        (Values::List { ends, items }, _) => {
            let mut items = array(*items, &item_type(stored))?;
            if let DataType::Map(entries, _) = &data_type {
                items = items.into_builder().data_type(entries.data_type().clone()).build()?;
            }
            builder.add_buffer(Buffer::from_iter([0].into_iter().chain(ends))).add_child_data(items)
        }
        (Values::Struct(columns), StoredType::Struct(fields)) => {
            let arrays =
                columns.into_iter().zip(fields).map(|(column, field)| array(column, &field.1));
            builder.child_data(arrays.collect::<Result<_, _>>()?)
        }
        (Values::Struct(_), _) => unreachable!("only a struct has fields"),
    };
    builder.nulls(Some(nulls)).align_buffers(true).build()
}

/// A slot for each row, with the next of `words` in each that is not null.
fn spread<T: ArrowNativeType>(
    words: &[i64],
    nulls: &NullBuffer,
    narrow: impl Fn(i64) -> T,
) -> Buffer {
    if nulls.null_count() == 0 {
        return Buffer::from_vec(words.iter().map(|&word| narrow(word)).collect());
    }
    let mut slots = vec![T::default(); nulls.len()];
    nulls.valid_indices().zip(words).for_each(|(row, &word)| slots[row] = narrow(word));
    Buffer::from_vec(slots)
}
