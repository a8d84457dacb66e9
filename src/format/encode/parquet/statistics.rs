//! The least and the greatest value of a column in a row group, by which readers skip it.

use super::leaf::PlainValues;
use super::schema::{Leaf, Physical};
use super::thrift::Fields;
use crate::cpu::with_wide_vectors;
use crate::format::typed::StoredType;

/// The longest bound. A longer string is cut, so that the footer stays small.
const LONGEST: usize = 64;

#[derive(Clone, Default)]
pub(super) struct Statistics {
    pub nulls: u64,
    pub range: Range,
}

#[derive(Clone, Default)]
pub(super) enum Range {
    /// There is no value.
    #[default]
    Empty,
    /// The least and the greatest [`rank`].
    Words(i64, i64),
    /// The least and the greatest value, or a byte more than the longest bound of each. A decimal's sign is
    /// flipped, so that it compares as bytes.
    Bytes(Vec<u8>, Vec<u8>),
    /// The type has no order, or there is a NaN, on whose place readers disagree.
    Unordered,
}

/// The least and the greatest `rank` of some `words`.
#[inline(always)]
pub(super) fn extremes(words: &[i64], rank: impl Fn(i64) -> i64) -> (i64, i64) {
    with_wide_vectors(
        #[inline(always)]
        || {
            let (mut least, mut most) = (i64::MAX, i64::MIN);
            for &word in words {
                (least, most) = (least.min(rank(word)), most.max(rank(word)));
            }
            (least, most)
        },
    )
}

/// How a type's words are ordered.
#[derive(Clone, Copy)]
struct Order {
    /// The bits that a float lacks of 64.
    shift: u8,
    /// The bits to flip in any word, and those to flip in one whose sign is set.
    always: i64,
    if_negative: i64,
}

impl Order {
    fn of(stored: &StoredType) -> Self {
        let (shift, always, if_negative) = match *stored {
            StoredType::Float { bits } => (64 - bits, 0, i64::MAX),
            StoredType::Integer { is_signed: false, .. } => (0, i64::MIN, 0),
            _ => (0, 0, 0),
        };
        Self { shift, always, if_negative }
    }

    /// An integer that compares as the value in `word` does.
    #[inline(always)]
    fn rank(self, word: i64) -> i64 {
        let word = word << self.shift;
        word ^ self.always ^ (word >> 63 & self.if_negative)
    }

    fn word(self, rank: i64) -> i64 {
        ((rank ^ self.always ^ (rank >> 63 & self.if_negative)) as u64 >> self.shift) as i64
    }
}

impl Statistics {
    pub fn of(values: &PlainValues, nulls: usize, stored: &StoredType) -> Self {
        let range = match (values, stored) {
            _ if values.len() == 0 => Range::Empty,
            (_, StoredType::Interval) => Range::Unordered,
            (PlainValues::Words(words), _) => {
                let order = Order::of(stored);
                let (least, most) = extremes(words, |word| order.rank(word));
                let infinity = match stored {
                    StoredType::Float { bits: 16 } => 0x7c00 << 48,
                    StoredType::Float { bits: 32 } => 0x7f80 << 48,
                    StoredType::Float { .. } => 0x7ff0 << 48,
                    _ => i64::MAX,
                };
                if most > infinity || least < !infinity {
                    Range::Unordered
                } else {
                    Range::Words(least, most)
                }
            }
            (PlainValues::Bytes(values), _) => {
                let sign = if let StoredType::Decimal { .. } = stored { 0x80 } else { 0 };
                // Most values differ from both bounds in their first eight bytes.
                let key = |at| ((values.head(at) ^ u64::from(sign)).swap_bytes(), values.get(at));
                let (mut least, mut most) = (key(0), key(0));
                for own in (1..values.len()).map(key) {
                    if own.0 <= least.0 && own < least {
                        least = own;
                    } else if own.0 >= most.0 && own > most {
                        most = own;
                    }
                }
                let [least, most] = [least.1, most.1].map(|value| {
                    let mut bound = value[..value.len().min(LONGEST + 1)].to_vec();
                    bound.iter_mut().take(1).for_each(|first| *first ^= sign);
                    bound
                });
                Range::Bytes(least, most)
            }
        };
        Self { nulls: nulls as u64, range }
    }

    pub fn merge(&mut self, other: Self) {
        self.nulls += other.nulls;
        self.range = match (std::mem::take(&mut self.range), other.range) {
            (Range::Empty, range) | (range, Range::Empty) => range,
            (Range::Words(a, b), Range::Words(c, d)) => Range::Words(a.min(c), b.max(d)),
            (Range::Bytes(a, b), Range::Bytes(c, d)) => Range::Bytes(a.min(c), b.max(d)),
            _ => Range::Unordered,
        };
    }

    /// Adds the fields of Parquet's `Statistics`.
    pub fn write(&self, leaf: &Leaf, fields: &mut Fields<'_>) {
        fields.i64(3, self.nulls);
        if let Some([(least, is_least), (most, is_most)]) = self.bounds(leaf) {
            fields.binary(5, &most).binary(6, &least).bool(7, is_most).bool(8, is_least);
        }
    }

    /// The lower bound and the upper one, each with whether it is a value of the column.
    fn bounds(&self, Leaf { stored, physical, .. }: &Leaf) -> Option<[(Vec<u8>, bool); 2]> {
        match &self.range {
            &Range::Words(least, most) => {
                let order = Order::of(stored);
                let mut words = [order.word(least), order.word(most)];
                // The two zeros are equal, so the bounds must take in both.
                if let StoredType::Float { bits } = stored {
                    let negative_zero = 1 << (bits - 1);
                    words[0] = if words[0] == 0 { negative_zero } else { words[0] };
                    words[1] = if words[1] == negative_zero { 0 } else { words[1] };
                }
                let width = physical.width()?;
                Some(words.map(|word| (word.to_le_bytes()[..width].into(), true)))
            }
            Range::Bytes(least, most) if let Physical::Fixed(len) = physical => {
                let mut bounds = [least, most].map(|bound| (bound.clone(), true));
                if let StoredType::Decimal { .. } = stored {
                    bounds.iter_mut().for_each(|bound| bound.0[0] ^= 0x80);
                }
                (*len as usize <= LONGEST).then_some(bounds)
            }
            Range::Bytes(least, most) => {
                let is_text = !matches!(stored, StoredType::Binary(_));
                let upper = match most.len() <= LONGEST {
                    true => (most.clone(), true),
                    false => (successor(cut(most, is_text), is_text)?, false),
                };
                Some([(cut(least, is_text).into(), least.len() <= LONGEST), upper])
            }
            Range::Empty | Range::Unordered => None,
        }
    }
}

/// The start of `value` that a bound may hold.
fn cut(value: &[u8], is_text: bool) -> &[u8] {
    let start = &value[..value.len().min(LONGEST)];
    match start.utf8_chunks().next() {
        Some(chunk) if is_text => chunk.valid().as_bytes(),
        _ => start,
    }
}

/// A value that is greater than any that begins with `start`.
fn successor(start: &[u8], is_text: bool) -> Option<Vec<u8>> {
    if !is_text {
        let last = start.iter().rposition(|&byte| byte < u8::MAX)?;
        return Some([&start[..last], &[start[last] + 1]].concat());
    }
    let text = str::from_utf8(start).ok()?;
    let next =
        |(at, symbol)| Some(format!("{}{}", &text[..at], char::from_u32(symbol as u32 + 1)?));
    text.char_indices().rev().find_map(next).map(String::into_bytes)
}
