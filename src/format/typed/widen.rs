//! Gives values the form that they have in a wider type, so that equal values of two files print alike.

use super::{ArrayValues, ColumnArray, StoredType, TextArray};
use crate::format::json;
use crate::key::print;

/// A decimal of up to this many digits is printed as a float inside JSON, since a float holds it.
pub(crate) const DIGITS_OF_FLOAT: u8 = 15;

/// The greatest scale of [`ArrayValues::Numbers`].
pub(crate) const MOST_SCALE: u8 = 18;

impl ColumnArray {
    /// Makes its `len` values those of the type `wider`, which their own [widens](StoredType::widened) to.
    /// Values that have that type stay as they are.
    pub fn widen(&mut self, len: usize, wider: &StoredType) {
        use ArrayValues::*;
        let printed = |append: &dyn Fn(&[u8], &mut Vec<u8>)| {
            let mut own = Vec::new();
            TextArray::build(len, |row, out| {
                if self.is_valid(row) {
                    own.clear();
                    self.print(row, &mut own);
                    append(&own, out);
                }
            })
        };
        self.values = match (&self.values, wider) {
            (Numbers { units, scale: 0 }, StoredType::Float { .. }) => {
                Floats(units.iter().map(|&units| units as f64).collect())
            }
            (Dates(days), StoredType::Timestamp { .. }) => {
                let micros = days.iter().map(|days| days.wrapping_mul(print::DAY)).collect();
                Timestamps { micros, is_zoned: false }
            }
            (Numbers { scale: own, .. }, StoredType::Decimal { scale, .. }) if own >= scale => {
                return;
            }
            (Numbers { units, scale: own }, &StoredType::Decimal { scale, .. })
                if scale <= MOST_SCALE
                    && let factor = 10i64.pow((scale - own).into())
                    && let Some(units) =
                        units.iter().map(|own| own.checked_mul(factor)).collect() =>
            {
                Numbers { units, scale }
            }
            (Numbers { .. } | Digits(_), &StoredType::Decimal { scale, .. }) => {
                Digits(printed(&|digits, out| push_with_scale(digits, scale, out)))
            }
            (Texts(_), StoredType::List(_) | StoredType::Map(..) | StoredType::Struct(_)) => {
                Texts(printed(&|value, out| push_widened_json(value, wider, out)))
            }
            _ => return,
        };
    }
}

/// Appends the `digits` of a number with `scale` decimal places, or as many more as it needs.
pub(crate) fn push_with_scale(digits: &[u8], scale: u8, out: &mut Vec<u8>) {
    let (whole, fraction) = digits.split_at(memchr::memchr(b'.', digits).unwrap_or(digits.len()));
    let fraction = fraction.get(1..).unwrap_or_default();
    let needed = fraction.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1);
    let places = needed.max(scale.into());
    out.extend_from_slice(whole);
    out.extend((places > 0).then_some(b'.'));
    out.extend(fraction.iter().copied().chain(std::iter::repeat(b'0')).take(places));
}

/// Appends a well-formed JSON `value` as a reader prints one of the type `wider`. A struct gets all its
/// fields in their order, and then any others that the value has.
pub(crate) fn push_widened_json(value: &[u8], wider: &StoredType, out: &mut Vec<u8>) {
    use StoredType::*;
    let push_key = |key: &[u8], out: &mut Vec<u8>| {
        json::write_string(key, out);
        out.push(b':');
    };
    let is_plain_number = || value.iter().all(|byte| matches!(byte, b'-' | b'.' | b'0'..=b'9'));
    let close = match (wider, value[0]) {
        (List(item), b'[') => {
            out.push(b'[');
            for start in json::items(value, 0) {
                let end = json::value_end(value, start).unwrap_or(value.len());
                push_widened_json(&value[start..end], item, out);
                out.push(b',');
            }
            b']'
        }
        (Map(_, item), b'{') => {
            out.push(b'{');
            for (key, place) in json::members(value) {
                push_key(&key, out);
                push_widened_json(&value[place], item, out);
                out.push(b',');
            }
            b'}'
        }
        (Struct(fields), b'{') => {
            let mut members = Vec::from_iter(json::members(value));
            out.push(b'{');
            for (name, field) in fields {
                let at = members.iter().position(|member| *member.0 == *name.as_bytes());
                push_key(name.as_bytes(), out);
                push_widened_json(
                    at.map_or(b"null", |at| &value[members.remove(at).1]),
                    field,
                    out,
                );
                out.push(b',');
            }
            for (key, place) in members {
                push_key(&key, out);
                out.extend_from_slice(&value[place]);
                out.push(b',');
            }
            b'}'
        }
        (Float { .. } | Decimal { precision: ..=DIGITS_OF_FLOAT, .. }, _) if is_plain_number() => {
            return push_with_scale(value, 1, out);
        }
        (&Decimal { scale, .. }, _) if is_plain_number() => {
            return push_with_scale(value, scale, out);
        }
        (Timestamp { .. }, b'"') if value.len() == "\"2016-11-26\"".len() && value[5] == b'-' => {
            out.extend_from_slice(&value[..value.len() - 1]);
            return out.extend_from_slice(b" 00:00:00\"");
        }
        _ => return out.extend_from_slice(value),
    };
    out.pop_if(|last| *last == b',');
    out.push(close);
}
