//! Apache ORC.
//!
//! Streams are decoded here, a block at a time. The reader of the orc-rust crate holds a whole stripe twice
//! over, and allocates whatever a stream claims.

mod decoder;
mod proto;
mod runs;
mod schema;
mod stream;
mod time;

use std::collections::HashMap;
use std::ops::Range;

use super::codec::BlockCodec;
use super::errors::{encrypted, require};
use super::{ColumnInfo, ColumnReader, ColumnarFile, Fault, Result, Source, values};
use crate::format::typed::{Bounds, StoredType, TextArray, TimeUnit};
use decoder::FieldDecoder;
use proto::{CompressionKind, StreamKind};
use schema::Field;
use stream::{Compression, Stream};

const USUAL_BLOCK: u64 = 256 << 10;

/// What a nested value, or a string without statistics, is taken to need.
const GUESSED_BYTES: usize = 24;

/// Earlier writers gave wrong statistics for stripes.
const FIRST_SOUND_WRITER: u32 = 1;

pub(super) struct OrcFile {
    compression: Compression,
    /// Whether it is of the version after 0.12, which holds short decimals as integers.
    has_short_decimals: bool,
    columns: Vec<ColumnInfo>,
    fields: Vec<Field>,
    stripes: Vec<proto::StripeInformation>,
    rows: Vec<u64>,
    /// For each stripe, those of each column. It is empty if there are none to trust.
    bounds: Vec<Vec<Bounds>>,
}

/// One stripe, with its footer.
struct Stripe<'a> {
    source: &'a Source,
    compression: Compression,
    has_short_decimals: bool,
    footer: proto::StripeFooter,
    /// Where each field's streams are.
    streams: HashMap<(usize, StreamKind), Range<u64>>,
}

impl Stripe<'_> {
    fn has_stream(&self, field: usize, kind: StreamKind) -> bool {
        self.streams.get(&(field, kind)).is_some_and(|bytes| !bytes.is_empty())
    }

    /// A stream that is absent is empty.
    fn stream(&self, field: usize, kind: StreamKind) -> Stream {
        let bytes = self.streams.get(&(field, kind)).cloned().unwrap_or_default();
        Stream::new(self.source, self.compression, bytes)
    }
}

fn message<T: prost::Message + Default>(stream: Stream) -> Result<T> {
    T::decode(&stream.read_to_end()?[..]).map_err(|_| Fault::corrupt("a footer is unreadable"))
}

impl OrcFile {
    pub fn open(source: &Source) -> Result<Self> {
        let tail = source.read(source.len().saturating_sub(256)..source.len())?;
        let (&len, tail) = tail.split_last().ok_or(Fault::Cut)?;
        let postscript = tail.len().checked_sub(len.into()).map(|start| &tail[start..]);
        let postscript = postscript.and_then(|bytes| prost::Message::decode(bytes).ok());
        // The first files had no magic bytes here.
        let is_whole = |own: &proto::PostScript| {
            own.footer_length.is_some() && own.magic.as_ref().is_none_or(|magic| magic == "ORC")
        };
        let postscript = postscript.filter(is_whole).ok_or(Fault::Cut)?;
        let compression = compression(&postscript, source)?;
        let before =
            |end: u64, len: u64| end.checked_sub(len).map(|start| start..end).ok_or(Fault::Cut);
        let footer_bytes = before(source.len() - 1 - u64::from(len), postscript.footer_length())?;
        let statistics = before(footer_bytes.start, postscript.metadata_length())?;
        source.will_read(std::iter::once(statistics.start..footer_bytes.end));
        let footer: proto::Footer = message(Stream::new(source, compression, footer_bytes))?;
        if footer.encryption.as_ref().is_some_and(|own| !own.variants.is_empty()) {
            return Err(encrypted());
        }
        let rows = Vec::from_iter(footer.stripes.iter().map(|stripe| stripe.number_of_rows()));
        let total = rows.iter().try_fold(0u64, |sum, &rows| sum.checked_add(rows));
        require(total == Some(footer.number_of_rows()), "its stripes do not add up to its rows")?;

        let root = Field::read(&footer.types, 0, 0)?;
        let (names, fields) = match root.kind {
            proto::TypeKind::Struct => (footer.types[0].field_names.clone(), root.children),
            _ => (vec!["_col0".into()], vec![root]),
        };
        let mut file = Self {
            compression,
            has_short_decimals: postscript.version == [1, 9999],
            columns: Vec::new(),
            fields,
            stripes: footer.stripes.clone(),
            rows,
            bounds: Vec::new(),
        };
        file.settle_time_units(source)?;
        let column = |(name, field): (String, &Field)| ColumnInfo {
            name,
            stored: field.stored.clone(),
            value_bytes: value_bytes(field, &footer),
        };
        file.columns = names.into_iter().zip(&file.fields).map(column).collect();
        if postscript.writer_version() >= FIRST_SOUND_WRITER
            && let Ok(proto::Metadata { stripe_stats }) =
                message(Stream::new(source, compression, statistics))
            && stripe_stats.len() == file.stripes.len()
        {
            let of_stripe = |stripe: &proto::StripeStatistics| {
                let of_field = |field: &Field| match stripe.col_stats.get(field.number) {
                    Some(own) => bounds(own, &field.stored),
                    None => Bounds::UNKNOWN,
                };
                file.fields.iter().map(of_field).collect()
            };
            file.bounds = stripe_stats.iter().map(of_stripe).collect();
        }
        Ok(file)
    }

    /// Gives the timestamp columns whose first rows have no nanoseconds the unit that holds every year.
    fn settle_time_units(&mut self, source: &Source) -> Result<()> {
        let is_timestamp = |field: &Field| matches!(field.stored, StoredType::Timestamp { .. });
        let first = self.rows.iter().position(|&rows| rows > 0);
        let first = first.filter(|_| self.fields.iter().any(is_timestamp));
        let stripe = first.map(|first| self.stripe(source, first)).transpose()?;
        for field in self.fields.iter_mut().filter(|field| is_timestamp(field)) {
            let look =
                |stripe| FieldDecoder::new(field, stripe)?.has_nanoseconds(values::UNIT_SAMPLE);
            let has_nanoseconds = stripe.as_ref().map(look).transpose()? == Some(true);
            if let (StoredType::Timestamp { unit, .. }, false) =
                (&mut field.stored, has_nanoseconds)
            {
                *unit = TimeUnit::Microsecond;
            }
        }
        Ok(())
    }

    fn stripe<'a>(&self, source: &'a Source, index: usize) -> Result<Stripe<'a>> {
        let (Self { compression, has_short_decimals, .. }, info) = (self, &self.stripes[index]);
        let body =
            source.range(info.offset(), info.index_length().saturating_add(info.data_length()))?;
        let footer = source.range(body.end, info.footer_length())?;
        source.will_read(std::iter::once(footer.clone()));
        let footer: proto::StripeFooter = message(Stream::new(source, *compression, footer))?;
        let (mut streams, mut start) = (HashMap::new(), body.start);
        for stream in &footer.streams {
            let bytes = source.range(start, stream.length())?;
            require(bytes.end <= body.end, "a stream is longer than its stripe")?;
            start = bytes.end;
            let kind = StreamKind::try_from(stream.kind.unwrap_or(0)).ok();
            streams.extend(kind.map(|kind| ((stream.column() as usize, kind), bytes)));
        }
        Ok(Stripe {
            source,
            compression: *compression,
            has_short_decimals: *has_short_decimals,
            footer,
            streams,
        })
    }
}

impl ColumnarFile for OrcFile {
    fn columns(&self) -> &[ColumnInfo] {
        &self.columns
    }

    fn row_groups(&self) -> &[u64] {
        &self.rows
    }

    fn can_seek(&self) -> bool {
        false
    }

    fn memory(&self) -> usize {
        256 * (self.fields.len() + 1) * (self.stripes.len() + 1)
    }

    fn bounds(&self, group: usize, column: usize) -> Bounds {
        self.bounds.get(group).map_or(Bounds::UNKNOWN, |stripe| stripe[column].clone())
    }

    /// Only a stripe's own footer tells where each column is. So this is that footer, and the stripe's
    /// data too if all columns are wanted.
    fn byte_ranges(&self, group: usize, columns: &[usize]) -> Vec<Range<u64>> {
        let stripe = &self.stripes[group];
        let data = stripe.offset().saturating_add(stripe.index_length());
        let footer = data.saturating_add(stripe.data_length());
        let start = if columns.len() == self.fields.len() { data } else { footer };
        std::iter::once(start..footer.saturating_add(stripe.footer_length())).collect()
    }

    fn readers(
        &self,
        source: &Source,
        group: usize,
        columns: &[usize],
    ) -> Result<Vec<Box<dyn ColumnReader>>> {
        let stripe = self.stripe(source, group)?;
        let is_wanted = |number: usize| {
            let column = self.fields.partition_point(|field| field.end <= number);
            columns.binary_search(&column).is_ok()
        };
        let wanted = stripe.streams.iter().filter(|stream| is_wanted(stream.0.0));
        let mut wanted = Vec::from_iter(wanted.map(|stream| stream.1.clone()));
        wanted.sort_by_key(|bytes| bytes.start);
        source.will_read(wanted.into_iter());
        let reader =
            |&column: &usize| Ok(Box::new(FieldDecoder::new(&self.fields[column], &stripe)?) as _);
        columns.iter().map(reader).collect()
    }
}

fn compression(postscript: &proto::PostScript, source: &Source) -> Result<Compression> {
    let codec = match CompressionKind::try_from(postscript.compression.unwrap_or(0)) {
        Ok(CompressionKind::None) => return Ok(Compression(BlockCodec::None, 0)),
        Ok(CompressionKind::Zlib) => BlockCodec::Deflate,
        Ok(CompressionKind::Snappy) => BlockCodec::Snappy,
        Ok(CompressionKind::Lzo) => BlockCodec::Lzo,
        Ok(CompressionKind::Lz4) => BlockCodec::Lz4,
        Ok(CompressionKind::Zstd) => BlockCodec::Zstd,
        Err(_) => {
            let why = "bykey does not know its codec; write it again with zlib, Snappy or zstd";
            return Err(Fault::Refused(why.into()));
        }
    };
    Ok(Compression(codec, source.allow(postscript.compression_block_size.unwrap_or(USUAL_BLOCK))?))
}

/// Roughly the bytes of one value of `field`.
fn value_bytes(field: &Field, footer: &proto::Footer) -> usize {
    if !values::has_varying_size(&field.stored) {
        return values::usual_bytes(&field.stored);
    }
    let own = footer.statistics.get(field.number);
    let sum = own.and_then(|own| own.string_statistics.as_ref()?.sum);
    let mean = sum.map(|sum| sum.max(0) as u64 / footer.number_of_rows().max(1));
    mean.map_or(GUESSED_BYTES * (field.end - field.number), |mean| mean.min(1 << 20) as usize + 8)
}

fn bounds(own: &proto::ColumnStatistics, stored: &StoredType) -> Bounds {
    let range = || {
        let lanes = match *stored {
            StoredType::Integer { .. } => {
                let own = own.int_statistics.as_ref()?;
                [own.minimum?, own.maximum?]
            }
            StoredType::Date => {
                let own = own.date_statistics.as_ref()?;
                [own.minimum?.into(), own.maximum?.into()]
            }
            StoredType::Float { bits } => {
                let own = own.double_statistics.as_ref()?;
                [own.minimum?, own.maximum?].map(|end| match bits {
                    64 => end.to_bits() as i64,
                    _ => values::widen_float(end as f32),
                })
            }
            StoredType::Text => {
                let own = own.string_statistics.as_ref()?;
                let ends = [own.minimum.as_ref()?, own.maximum.as_ref()?];
                let raw = TextArray::build(2, |row, out| out.extend(ends[row].as_bytes()));
                return Some(values::byte_strings(raw, stored));
            }
            _ => return None,
        };
        Some(values::integers(lanes.into(), stored))
    };
    Bounds {
        range: range().and_then(|ends| values::range(ends, stored, true)),
        may_have_nulls: own.has_null != Some(false),
        may_have_values: own.number_of_values != Some(0),
    }
}
