//! Takes a column apart into leaves, whose levels tell where nulls and lists are.

use super::dictionary::BlockDictionary;
use super::hybrid::{self, bit_width};
use super::schema::{Leaf, Physical};
use super::statistics::Statistics;
use crate::Result;
use crate::format::encode::OutputColumn;
use crate::format::encode::column::{ByteValues, Column, Values};
use crate::format::typed::StoredType;

/// What one block has of a leaf column.
pub(super) struct LeafValues {
    /// How many levels it has: one for each value, null and empty list.
    pub count: usize,
    /// The encoded levels, with which its page starts.
    pub levels: Vec<u8>,
    pub values: PlainValues,
    /// Set if the page refers to its row group's dictionary, or still may.
    pub dictionary: Option<BlockDictionary>,
    pub statistics: Statistics,
}

/// Values that are not null.
pub(super) enum PlainValues {
    /// A type that is narrower takes the first bytes of each.
    Words(Vec<i64>),
    Bytes(ByteValues),
}

impl PlainValues {
    pub fn len(&self) -> usize {
        match self {
            Self::Words(words) => words.len(),
            Self::Bytes(values) => values.len(),
        }
    }

    /// Roughly the bytes of its plain encoding.
    pub fn size(&self, physical: Physical) -> usize {
        match (self, physical.width()) {
            (Self::Bytes(values), None) => values.data.len() + values.len() * size_of::<u32>(),
            (_, width) => self.len() * width.unwrap_or(0),
        }
    }

    /// Appends its plain encoding.
    pub fn write(&self, physical: Physical, out: &mut Vec<u8>) {
        fn write_words<const N: usize>(words: &[i64], out: &mut Vec<u8>) {
            let start = out.len();
            out.resize(start + N * words.len(), 0);
            for (bytes, word) in out[start..].as_chunks_mut::<N>().0.iter_mut().zip(words) {
                bytes.copy_from_slice(&word.to_le_bytes()[..N]);
            }
        }
        out.reserve(self.size(physical));
        match (self, physical.width()) {
            (Self::Words(truths), Some(1)) => out.extend(
                truths
                    .chunks(8)
                    .map(|eight| eight.iter().rev().fold(0, |byte, &bit| byte << 1 | bit as u8)),
            ),
            (Self::Words(words), Some(2)) => write_words::<2>(words, out),
            (Self::Words(words), Some(4)) => write_words::<4>(words, out),
            (Self::Words(words), _) => write_words::<8>(words, out),
            (Self::Bytes(values), Some(width)) => {
                out.extend_from_slice(&values.data[..values.len() * width])
            }
            (Self::Bytes(values), None) => {
                for value in values.iter() {
                    out.extend_from_slice(&(value.len() as u32).to_le_bytes());
                    crate::copy::append(out, value);
                }
            }
        }
    }
}

/// A leaf's definition levels and repetition levels.
#[derive(Clone, Default)]
struct Levels(Vec<u16>, Vec<u16>);

/// Adds the leaves of `column` to those of the columns before it.
pub(super) fn add_leaves(
    column: Column,
    own: &OutputColumn,
    leaves: &[Leaf],
    added: &mut Vec<LeafValues>,
) -> Result<()> {
    let mut encoded = Vec::new();
    if let Values::Words(_) | Values::Bytes(_) = column.values {
        let mut levels = Vec::new();
        with_length(&mut levels, |out| match column.nulls() {
            0 => hybrid::push_run(1, column.len, 1, out),
            nulls if nulls == column.len => hybrid::push_run(0, nulls, 1, out),
            _ => hybrid::push_bits(&column.valid, column.len, out),
        });
        encoded.push((column.len, levels));
    } else {
        let mut all = vec![Levels::default(); count_leaves(&column)];
        (0..column.len).for_each(|row| {
            _ = add_levels((&column, &own.stored), row, Place::default(), &mut all)
        });
        for (Levels(definitions, repetitions), leaf) in all.into_iter().zip(&leaves[added.len()..])
        {
            let mut levels = Vec::new();
            for (own, most) in [(&repetitions, leaf.levels.1), (&definitions, leaf.levels.0)] {
                if most > 0 {
                    with_length(&mut levels, |out| {
                        hybrid::push_values(own, bit_width(most.into()), out)
                    });
                }
            }
            encoded.push((definitions.len(), levels));
        }
    }
    for (values, (count, levels)) in into_values(column).into_iter().zip(encoded) {
        let leaf = &leaves[added.len()];
        let values = in_parquets_form(values, leaf, own)?;
        let dictionary = BlockDictionary::of(&values, leaf.physical);
        let distinct = dictionary.as_ref().map_or(&values, |dictionary| &dictionary.values);
        let statistics = Statistics::of(distinct, count - values.len(), &leaf.stored);
        added.push(LeafValues { count, levels, values, dictionary, statistics });
    }
    Ok(())
}

fn with_length(out: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) {
    let start = out.len() + size_of::<u32>();
    out.resize(start, 0);
    write(out);
    let len = (out.len() - start) as u32;
    out[start - size_of::<u32>()..start].copy_from_slice(&len.to_le_bytes());
}

fn count_leaves(column: &Column) -> usize {
    match &column.values {
        Values::List { items, .. } => count_leaves(items),
        Values::Struct(fields) => fields.iter().map(count_leaves).sum(),
        _ => 1,
    }
}

fn into_values(column: Column) -> Vec<PlainValues> {
    match column.values {
        Values::Words(words) => vec![PlainValues::Words(words)],
        Values::Bytes(values) => vec![PlainValues::Bytes(values)],
        Values::List { items, .. } => into_values(*items),
        Values::Struct(fields) => fields.into_iter().flat_map(into_values).collect(),
    }
}

/// Where a value stands in its row.
#[derive(Clone, Copy, Default)]
struct Place {
    /// The definition level that it has if it is null.
    definition: u16,
    repetition: u16,
    /// How many lists it is in.
    depth: u16,
    /// Whether it is a map's key, which is never null and so adds no level.
    is_required: bool,
}

/// Adds the levels of one `row` of a column to the first of `levels`. Returns how many leaves it has.
fn add_levels(
    (column, stored): (&Column, &StoredType),
    row: usize,
    place: Place,
    levels: &mut [Levels],
) -> usize {
    let is_valid = column.is_valid(row);
    let definition = place.definition + u16::from(is_valid && !place.is_required);
    let inner = Place { definition, is_required: false, ..place };
    let of_fields = |fields: &mut dyn Iterator<Item = (&Column, &StoredType, bool)>,
                     row,
                     place: Place,
                     levels: &mut [Levels]| {
        fields.fold(0, |count, (column, stored, is_required)| {
            count
                + add_levels(
                    (column, stored),
                    row,
                    Place { is_required, ..place },
                    &mut levels[count..],
                )
        })
    };
    match (&column.values, stored) {
        (Values::Struct(columns), StoredType::Struct(fields)) if is_valid => {
            let mut fields =
                columns.iter().zip(fields).map(|(column, field)| (column, &field.1, false));
            return of_fields(&mut fields, row, inner, levels);
        }
        (Values::List { ends, items }, _) => {
            let start = row.checked_sub(1).map_or(0, |before| ends[before]) as usize;
            let (mut place, mut count) =
                (Place { definition: definition + 1, depth: place.depth + 1, ..inner }, 0);
            for item in start..ends[row] as usize {
                count = match (&items.values, stored) {
                    (Values::Struct(entry), StoredType::Map(key, value)) => {
                        let entry = [(&entry[0], &**key, true), (&entry[1], &**value, false)];
                        of_fields(&mut entry.into_iter(), item, place, levels)
                    }
                    (_, StoredType::List(own)) => add_levels((items, own), item, place, levels),
                    _ => unreachable!("only lists and maps have items"),
                };
                place.repetition = place.depth;
            }
            if count > 0 {
                return count;
            }
        }
        _ => {}
    }
    let count = count_leaves(column);
    for Levels(definitions, repetitions) in &mut levels[..count] {
        definitions.push(definition);
        repetitions.push(place.repetition);
    }
    count
}

/// Parquet has its wide decimals big-endian, and its intervals in milliseconds and without signs.
fn in_parquets_form(
    values: PlainValues,
    leaf: &Leaf,
    column: &OutputColumn,
) -> Result<PlainValues> {
    Ok(match (values, &leaf.stored, leaf.physical.width()) {
        (PlainValues::Bytes(mut values), StoredType::Decimal { .. }, Some(width)) => {
            let len = values.len();
            values.data.chunks_exact_mut(width).take(len).for_each(<[u8]>::reverse);
            PlainValues::Bytes(values)
        }
        (PlainValues::Bytes(values), StoredType::Interval, _) => {
            let mut intervals = ByteValues::default();
            for value in values.iter() {
                let (counts, nanos) =
                    value.split_last_chunk().expect("an interval ends in its nanoseconds");
                let nanos = i64::from_le_bytes(*nanos);
                let millis = u32::try_from(nanos / 1_000_000).ok();
                let is_negative = counts.chunks(4).any(|count| count[3] >= 0x80);
                let Some(millis) = millis.filter(|_| nanos % 1_000_000 == 0 && !is_negative) else {
                    return Err(crate::Error::Output(format!(
                        "cannot write the column {:?} as Parquet, whose intervals are never negative \
                         and have whole milliseconds; cast it to VARCHAR, or write Arrow",
                        column.name
                    )));
                };
                intervals.push(&[counts, &millis.to_le_bytes()].concat());
            }
            intervals.pad();
            PlainValues::Bytes(intervals)
        }
        (values, ..) => values,
    })
}
