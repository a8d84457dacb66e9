//! Decodes one field of one stripe from its streams.

use std::ops::Range;

use super::Stripe;
use super::proto::StreamKind::{Data, DictionaryData, Length, Present, Secondary};
use super::proto::{EncodingKind, TypeKind as Kind};
use super::runs::{Encoding, Runs};
use super::schema::Field;
use super::stream::{SLACK, Stream};
use super::time::WriterZone;
use crate::copy::PADDING;
use crate::format::columnar::codec::ends_early;
use crate::format::columnar::errors::require;
use crate::format::columnar::json::{Child, Printer};
use crate::format::columnar::source::allow;
use crate::format::columnar::{ColumnReader, Fault, Result, count_of, count_within, values};
use crate::format::typed::{ArrayValues, ColumnArray, StoredType, TextArray};

/// How many rows, and how many bytes of them, are decoded at once only to be skipped.
const SKIPPED_AT_ONCE: (u64, usize) = (4 << 10, 256 << 10);

/// What an item of a list is taken to need.
const ITEM_BYTES: usize = 16;

pub(super) struct FieldDecoder {
    stored: StoredType,
    present: Option<Runs>,
    values: Values,
    children: Vec<Self>,
    limit: usize,
    /// For a column, the row that is next.
    next_row: u64,
}

/// The streams of the values that are not null.
enum Values {
    Integers(Runs),
    Floats(Stream),
    /// Their lengths and their bytes.
    Strings(Runs, Stream),
    Dictionary(Runs, Box<Dictionary>),
    /// Their scales and their units.
    Decimals(Runs, Stream),
    /// Their seconds and their nanoseconds.
    Timestamps(Runs, Box<Runs>, WriterZone),
    /// The lengths of lists or maps.
    Lengths(Runs),
    /// Which variant each union has.
    Tags(Runs),
    Struct,
}

struct Dictionary {
    len: usize,
    /// Its lengths and its bytes, at their start.
    streams: (Runs, Stream),
    entries: Option<ColumnArray>,
}

impl FieldDecoder {
    pub fn new(field: &Field, stripe: &Stripe<'_>) -> Result<Self> {
        let encoding = stripe.footer.columns.get(field.number);
        let encoding = encoding.ok_or_else(|| Fault::corrupt("a column has no encoding"))?;
        let is_old = matches!(encoding.kind(), EncodingKind::Direct | EncodingKind::Dictionary);
        let is_direct = matches!(encoding.kind(), EncodingKind::Direct | EncodingKind::DirectV2);
        let stream = |kind| stripe.stream(field.number, kind);
        let version = if is_old { Encoding::Version1 } else { Encoding::Version2 };
        let signed = |kind| Runs::new(stream(kind), version(true));
        let unsigned = |kind| Runs::new(stream(kind), version(false));
        let values = match field.kind {
            Kind::Boolean => Values::Integers(Runs::new(stream(Data), Encoding::Bits)),
            Kind::Byte => Values::Integers(Runs::new(stream(Data), Encoding::Bytes)),
            Kind::Short | Kind::Int | Kind::Long | Kind::Date => Values::Integers(signed(Data)),
            Kind::Float | Kind::Double => Values::Floats(stream(Data)),
            Kind::Decimal
                if stripe.has_short_decimals
                    && matches!(field.stored, StoredType::Decimal { precision: ..=18, .. }) =>
            {
                Values::Integers(Runs::new(stream(Data), Encoding::Version2(true)))
            }
            Kind::Decimal => Values::Decimals(signed(Secondary), stream(Data)),
            Kind::Timestamp | Kind::TimestampInstant => {
                let name = if field.kind == Kind::Timestamp {
                    stripe.footer.writer_timezone()
                } else {
                    ""
                };
                Values::Timestamps(signed(Data), unsigned(Secondary).into(), WriterZone::new(name)?)
            }
            Kind::List | Kind::Map => Values::Lengths(unsigned(Length)),
            Kind::Union => Values::Tags(Runs::new(stream(Data), Encoding::Bytes)),
            Kind::Struct => Values::Struct,
            _ if is_direct => Values::Strings(unsigned(Length), stream(Data)),
            _ => {
                let len = encoding.dictionary_size() as usize;
                let streams = (unsigned(Length), stream(DictionaryData));
                Values::Dictionary(
                    unsigned(Data),
                    Dictionary { len, streams, entries: None }.into(),
                )
            }
        };
        let has_nulls = stripe.has_stream(field.number, Present);
        let children = field.children.iter().map(|child| Self::new(child, stripe));
        Ok(Self {
            stored: field.stored.clone(),
            present: has_nulls.then(|| Runs::new(stream(Present), Encoding::Bits)),
            values,
            children: children.collect::<Result<_>>()?,
            limit: stripe.source.limit,
            next_row: 0,
        })
    }

    /// Whether any of its next `count` timestamps has digits past the microseconds.
    pub fn has_nanoseconds(&mut self, count: usize) -> Result<bool> {
        let Values::Timestamps(_, nanos, zone) = &mut self.values else { return Ok(false) };
        Ok(nanos.peek(count)?.iter().any(|&nanos| zone.instant(0, nanos).nanos % 1000 != 0))
    }

    /// The next `count` values, or `only` some of them.
    fn decode(&mut self, count: usize, only: Option<&[u32]>) -> Result<ColumnArray> {
        allow((count as u64).saturating_mul(8), self.limit)?;
        let present = self.present.as_mut().map(|present| present.read(count)).transpose()?;
        let Some(present) = present.filter(|present| present.contains(&0)) else {
            let all = self.decode_present(count)?;
            return Ok(only.map(|only| all.take(only)).unwrap_or(all));
        };
        let mut len = 0;
        let places = Vec::from_iter(present.iter().map(|&is_present| {
            len += is_present as u32;
            len.saturating_sub(1)
        }));
        let valid = Some(values::bits(count, |row| present[row] != 0));
        if len == 0 {
            return Ok(ColumnArray::default());
        }
        let mut all = ColumnArray { valid, ..self.decode_present(len as usize)?.take(&places) };
        if let ArrayValues::Texts(texts) = &mut all.values {
            texts
                .lens
                .iter_mut()
                .zip(&present)
                .for_each(|(len, &is_present)| *len *= is_present as u32);
        }
        Ok(only.map(|only| all.take(only)).unwrap_or(all))
    }

    /// The next `len` values that are not null.
    fn decode_present(&mut self, len: usize) -> Result<ColumnArray> {
        let Self { stored, children, limit, .. } = self;
        let (stored, printer) = (&*stored, Printer { len, valid: None, limit: *limit });
        let values = match &mut self.values {
            Values::Integers(runs) => values::integers(runs.read(len)?, stored),
            Values::Floats(stream) => values::integers(floats(stream, len, stored)?, stored),
            Values::Strings(lengths, bytes) => {
                values::byte_strings(strings(lengths, bytes, len, *limit)?, stored)
            }
            Values::Dictionary(indices, dictionary) => {
                return dictionary.look_up(&indices.read(len)?, stored, *limit);
            }
            Values::Decimals(scales, units) => decimals(&scales.read(len)?, units, stored)?,
            Values::Timestamps(seconds, nanos, zone) => {
                let (seconds, nanos) = (seconds.read(len)?, nanos.read(len)?);
                values::instants(len, stored, |row| zone.instant(seconds[row], nanos[row]))?
            }
            Values::Lengths(lengths) => {
                let (starts, lens, total) = spans(&lengths.read(len)?, *limit)?;
                let span = |row: usize| starts[row] as usize..(starts[row] + lens[row]) as usize;
                let arrays = decode_each(children, |_| total)?;
                let child = |at: usize| Child(&arrays[at], &children[at].stored);
                return match arrays.len() {
                    1 => printer.lists(span, child(0)),
                    _ => printer.maps(span, child(0), child(1)),
                };
            }
            Values::Tags(tags) => {
                let tags =
                    Vec::from_iter(tags.read(len)?.into_iter().map(|tag| tag as u8 as usize));
                require(tags.iter().all(|&tag| tag < children.len()), "a union lacks a variant")?;
                let mut counts = vec![0; children.len()];
                let places = Vec::from_iter(tags.iter().map(|&tag| {
                    counts[tag] += 1;
                    counts[tag] - 1
                }));
                let arrays = decode_each(children, |tag| counts[tag])?;
                let variant = |row: usize| tags[row]..tags[row] + 1;
                return printer.structs(variant, |row| places[row], (fields(stored), &arrays));
            }
            Values::Struct => {
                let arrays = decode_each(children, |_| len)?;
                return printer.structs(|_| 0..arrays.len(), |row| row, (fields(stored), &arrays));
            }
        };
        Ok(ColumnArray { valid: None, values })
    }

    /// How many of the next `count` rows are sure to fit in `bytes`.
    fn count_within(&mut self, count: usize, bytes: usize) -> Result<usize> {
        let (lengths, unit) = match &mut self.values {
            Values::Strings(lengths, _) => (lengths.peek(count)?, 1),
            Values::Lengths(lengths) => (lengths.peek(count)?, ITEM_BYTES),
            Values::Struct | Values::Tags(_) => {
                let mut children = self.children.iter_mut();
                return children.try_fold(count, |count, child| child.count_within(count, bytes));
            }
            _ => return Ok(count),
        };
        let sizes = lengths.iter().map(|&len| (len as usize).saturating_mul(unit));
        let fitting = count_within(sizes, bytes);
        Ok(if fitting >= lengths.len() { count } else { fitting })
    }

    fn skip_to(&mut self, row: u64) -> Result<()> {
        while self.next_row < row {
            let count = (row - self.next_row).min(SKIPPED_AT_ONCE.0) as usize;
            let count = self.count_within(count, SKIPPED_AT_ONCE.1)?;
            self.decode(count, Some(&[]))?;
            self.next_row += count as u64;
        }
        Ok(())
    }
}

impl Values {
    fn memory(&self) -> usize {
        match self {
            Self::Integers(runs) | Self::Lengths(runs) | Self::Tags(runs) => runs.stream.memory(),
            Self::Floats(stream) => stream.memory(),
            Self::Strings(runs, bytes) | Self::Decimals(runs, bytes) => {
                runs.stream.memory() + bytes.memory()
            }
            Self::Dictionary(runs, own) => {
                let texts = own.entries.as_ref().and_then(ColumnArray::texts);
                runs.stream.memory() + texts.map_or(0, |texts| texts.bytes.len() + 8 * own.len)
            }
            Self::Timestamps(seconds, nanos, _) => seconds.stream.memory() + nanos.stream.memory(),
            Self::Struct => 0,
        }
    }

    fn release(&mut self) {
        let (first, second) = match self {
            Self::Integers(runs) | Self::Lengths(runs) | Self::Tags(runs) => {
                (&mut runs.stream, None)
            }
            Self::Floats(stream) => (stream, None),
            Self::Strings(runs, bytes) | Self::Decimals(runs, bytes) => {
                (&mut runs.stream, Some(bytes))
            }
            Self::Dictionary(runs, dictionary) => {
                dictionary.entries = None;
                (&mut runs.stream, None)
            }
            Self::Timestamps(seconds, nanos, _) => (&mut seconds.stream, Some(&mut nanos.stream)),
            Self::Struct => return,
        };
        std::iter::once(first).chain(second).for_each(Stream::release);
    }
}

impl ColumnReader for FieldDecoder {
    fn rows_within(&mut self, rows: Range<u64>, bytes: usize) -> Result<usize> {
        self.skip_to(rows.start)?;
        self.count_within(count_of(&rows), bytes)
    }

    fn read(&mut self, rows: Range<u64>, only: Option<&[u32]>) -> Result<ColumnArray> {
        self.skip_to(rows.start)?;
        self.next_row = rows.end;
        self.decode(count_of(&rows), only)
    }

    fn memory(&self) -> usize {
        let present = self.present.as_ref().map_or(0, |present| present.stream.memory());
        present + self.values.memory() + self.children.iter().map(Self::memory).sum::<usize>()
    }

    fn release(&mut self) {
        self.present.iter_mut().for_each(|present| present.stream.release());
        self.values.release();
        self.children.iter_mut().for_each(Self::release);
    }
}

impl Dictionary {
    fn look_up(
        &mut self,
        indices: &[i64],
        stored: &StoredType,
        limit: usize,
    ) -> Result<ColumnArray> {
        let are_known =
            indices.iter().fold(true, |all, &index| all & ((index as u64) < self.len as u64));
        require(are_known, "a dictionary index is out of range")?;
        let entries = match &mut self.entries {
            Some(entries) => entries,
            absent => {
                allow(16 * self.len as u64, limit)?;
                let (mut lengths, mut bytes) = self.streams.clone();
                let raw = strings(&mut lengths, &mut bytes, self.len, limit)?;
                absent
                    .insert(ColumnArray { valid: None, values: values::byte_strings(raw, stored) })
            }
        };
        Ok(entries.take(&Vec::from_iter(indices.iter().map(|&index| index as u32))))
    }
}

fn fields(stored: &StoredType) -> &[(String, StoredType)] {
    if let StoredType::Struct(fields) = stored { fields } else { &[] }
}

fn decode_each(
    children: &mut [FieldDecoder],
    count: impl Fn(usize) -> usize,
) -> Result<Vec<ColumnArray>> {
    children.iter_mut().enumerate().map(|(at, child)| child.decode(count(at), None)).collect()
}

/// The starts and lengths of adjoining pieces of these `lengths`, and their sum.
fn spans(lengths: &[i64], limit: usize) -> Result<(Vec<u32>, Vec<u32>, usize)> {
    let total =
        allow(lengths.iter().fold(0, |sum: u64, &len| sum.saturating_add(len as u64)), limit)?;
    let (lens, mut end) = (Vec::from_iter(lengths.iter().map(|&len| len as u32)), 0);
    let starts = lens.iter().map(|len| {
        end += len;
        end - len
    });
    Ok((starts.collect(), lens, total))
}

fn strings(lengths: &mut Runs, stream: &mut Stream, len: usize, limit: usize) -> Result<TextArray> {
    let (starts, lens, total) = spans(&lengths.read(len)?, limit)?;
    let mut bytes = Vec::with_capacity(total + PADDING);
    stream.append(total, &mut bytes)?;
    bytes.extend_from_slice(&[0; PADDING]);
    Ok(TextArray { bytes: bytes.into(), starts, lens })
}

fn floats(stream: &mut Stream, len: usize, stored: &StoredType) -> Result<Vec<i64>> {
    let is_double = *stored == StoredType::Float { bits: 64 };
    let mut bytes = Vec::new();
    stream.append(len * if is_double { 8 } else { 4 }, &mut bytes)?;
    let widen = |&raw: &[u8; 4]| values::widen_float(f32::from_le_bytes(raw));
    Ok(match is_double {
        true => bytes.as_chunks().0.iter().map(|&raw| i64::from_le_bytes(raw)).collect(),
        false => bytes.as_chunks().0.iter().map(widen).collect(),
    })
}

/// Decimals whose units are integers of any length, and have these `scales`.
fn decimals(scales: &[i64], stream: &mut Stream, stored: &StoredType) -> Result<ArrayValues> {
    /// The bytes of 128 bits, at seven to a byte.
    const LONGEST: usize = 19;
    let scale = i64::from(stored.digits().map_or(0, |digits| digits.1));
    let mut units = Vec::with_capacity(scales.len());
    for scales in scales.chunks(256) {
        let padded = stream.peek(LONGEST * scales.len())?;
        let (bytes, mut at) = (&padded[..padded.len() - SLACK], 0);
        for &own in scales {
            let (start, mut raw) = (at, 0u128);
            while at == start || bytes[at - 1] >= 0x80 {
                let byte = bytes.get(at).filter(|_| at - start < LONGEST).ok_or_else(ends_early)?;
                raw |= u128::from(byte & 0x7f) << (7 * (at - start));
                at += 1;
            }
            let value = (raw >> 1) as i128 ^ -((raw & 1) as i128);
            units.push(if own == scale { value } else { rescale(value, own, scale)? });
        }
        stream.consume(at)?;
    }
    Ok(values::decimals(units.len(), scale as i16, |row| units[row], |own| own.try_into().ok()))
}

fn rescale(units: i128, from: i64, to: i64) -> Result<i128> {
    let factor =
        u32::try_from(from.abs_diff(to)).ok().and_then(|places| 10i128.checked_pow(places));
    let exact = factor.and_then(|factor| match from < to {
        true => units.checked_mul(factor),
        false => (units % factor == 0).then(|| units / factor),
    });
    exact.ok_or_else(|| Fault::corrupt("a decimal does not fit its column's precision and scale"))
}
