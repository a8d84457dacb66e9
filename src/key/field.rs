//! One field of a key: its type and direction, to bytes and back.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;

use super::number::ShortInteger;
use super::print::SECOND;
use super::{Notation, Unreadable, natural, number, text, time};

/// How a key's cells are compared.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum KeyType {
    /// By their bytes.
    #[default]
    Text,
    /// Case-folded, normalised and trimmed.
    NoCase,
    /// As exact decimal numbers.
    Num,
    /// As instants.
    Time,
    /// As text in which runs of digits are numbers, so that `chr2` is before `chr10`.
    Natural,
}

impl KeyType {
    /// Whether any cell is a value of this type, so that none is unreadable or missing.
    #[inline(always)]
    pub(crate) fn is_textual(self) -> bool {
        !matches!(self, Self::Num | Self::Time)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::NoCase => "nocase",
            Self::Num => "num",
            Self::Time => "time",
            Self::Natural => "natural",
        }
    }
}

impl FromStr for KeyType {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        [Self::Text, Self::NoCase, Self::Num, Self::Time, Self::Natural]
            .into_iter()
            .find(|kind| kind.name().eq_ignore_ascii_case(name))
            .ok_or_else(|| {
                format!("{name:?} is not a type; use text, nocase, natural, num or time")
            })
    }
}

impl fmt::Display for KeyType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Whether a cell held a value. Only `num` and `time` cells can be missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    /// It did.
    Present,
    /// It was empty, `\N`, `NULL`, `NA`, `NaN`, `n/a` or `#N/A`. It sorts last in both directions.
    Missing,
}

/// The type and direction of one field of a key.
///
/// The methods that read an encoding take bytes that begin with one made by the same field, and
/// ignore what follows it. They may panic on other bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Field {
    /// How cells are compared.
    pub kind: KeyType,
    /// Whether the largest comes first.
    pub descending: bool,
}

impl Field {
    /// Ascending bytes.
    pub const TEXT: Self = Self { kind: KeyType::Text, descending: false };
    /// Ascending text, whatever its case.
    pub const NOCASE: Self = Self { kind: KeyType::NoCase, descending: false };
    /// Ascending text, with its runs of digits as numbers.
    pub const NATURAL: Self = Self { kind: KeyType::Natural, descending: false };
    /// Ascending numbers.
    pub const NUM: Self = Self { kind: KeyType::Num, descending: false };
    /// Ascending instants.
    pub const TIME: Self = Self { kind: KeyType::Time, descending: false };

    /// The same type, with the largest first.
    #[must_use]
    pub const fn desc(self) -> Self {
        Self { descending: true, ..self }
    }

    /// Appends bytes that sort as `cell` should, or nothing if it is unreadable.
    #[inline(always)]
    pub fn encode(
        self,
        cell: &[u8],
        notation: &Notation,
        out: &mut Vec<u8>,
    ) -> Result<Presence, Unreadable> {
        match self.kind {
            KeyType::Text => text::encode(cell, self.descending, out),
            KeyType::NoCase => text::encode_folded(cell, self.descending, out),
            KeyType::Natural => natural::encode(cell, self.descending, out),
            KeyType::Num => return number::encode(cell, notation, self.descending, out),
            KeyType::Time => return time::encode(cell, notation, self.descending, out),
        }
        Ok(Presence::Present)
    }

    /// Appends the encoding of `value` in a `num` field.
    #[inline]
    pub fn encode_int(self, value: i64, out: &mut Vec<u8>) {
        debug_assert_eq!(self.kind, KeyType::Num);
        number::encode_int(value, self.descending, out);
    }

    /// Appends the encoding of `instant` in a `time` field.
    #[inline]
    pub fn encode_instant(self, instant: Timestamp, out: &mut Vec<u8>) {
        debug_assert_eq!(self.kind, KeyType::Time);
        number::encode_fixed(
            instant.as_second(),
            instant.subsec_nanosecond(),
            self.descending,
            out,
        );
    }

    /// As [`encode_instant`](Self::encode_instant), for microseconds since 1970.
    #[inline]
    pub(crate) fn encode_microseconds(self, micros: i64, out: &mut Vec<u8>) {
        let billionths = (micros % SECOND) as i32 * 1000;
        number::encode_fixed(micros / SECOND, billionths, self.descending, out);
    }

    /// Appends the encoding of `units / 10^scale` in a `num` field.
    #[inline(always)]
    pub(crate) fn encode_decimal(self, units: i64, scale: u8, out: &mut Vec<u8>) {
        match scale {
            0 => self.encode_int(units, out),
            _ => number::encode_scaled(units, scale, self.descending, out),
        }
    }

    /// The text that `encoded` is the whole encoding of, if that is only its bytes and an end.
    #[inline(always)]
    pub(crate) fn plain_text(self, encoded: &[u8]) -> Option<&[u8]> {
        text::plain(encoded).filter(|_| self == Self::TEXT)
    }

    /// As [`plain_text`](Self::plain_text), for a short encoding that only begins `encoded`. It gives the length.
    #[inline(always)]
    pub(crate) fn short_text_len(self, encoded: [u8; 16]) -> Option<usize> {
        if self == Self::TEXT { text::short_plain_len(encoded) } else { None }
    }

    /// The length of the encoding that `encoded` begins with.
    #[inline(always)]
    pub fn skip(self, encoded: &[u8]) -> usize {
        match self.kind {
            KeyType::Text | KeyType::NoCase => text::skip(encoded, self.descending),
            KeyType::Natural => natural::skip(encoded, self.descending),
            KeyType::Num | KeyType::Time => number::skip(encoded),
        }
    }

    /// Appends the value as text: the bytes, folded for `nocase`; a number without needless zeros;
    /// a time as RFC 3339 in UTC; nothing for a missing value.
    #[inline]
    pub fn canonical(self, encoded: &[u8], out: &mut Vec<u8>) {
        match self.kind {
            KeyType::Text | KeyType::NoCase => text::decode(encoded, self.descending, out),
            KeyType::Natural => natural::decode(encoded, self.descending, out),
            KeyType::Num => number::canonical(encoded, self.descending, out),
            KeyType::Time => time::canonical(encoded, self.descending, out),
        }
    }

    /// The value of a `num` field, if it is an integer that fits.
    #[inline(always)]
    pub fn decode_int(self, encoded: &[u8]) -> Option<i64> {
        if self.kind == KeyType::Num { number::decode_int(encoded, self.descending) } else { None }
    }

    /// As [`decode_int`](Self::decode_int), for an encoding that lies within the big-endian `word`. It also gives
    /// the encoding's length.
    #[inline(always)]
    pub(crate) fn decode_short_int(self, word: u64) -> Option<(i64, usize)> {
        let ShortInteger { magnitude, is_negative, len, is_valid } =
            number::decode_word(word, self.descending);
        let sign = -i64::from(is_negative);
        (is_valid && self.kind == KeyType::Num)
            .then_some(((magnitude as i64 ^ sign) - sign, len as usize))
    }

    /// The value of a `time` field, unless it is missing or past [`Timestamp::MAX`].
    #[inline]
    pub fn decode_instant(self, encoded: &[u8]) -> Option<Timestamp> {
        let (seconds, nanoseconds) = (self.kind == KeyType::Time)
            .then(|| number::decode_fixed(encoded, self.descending))??;
        Timestamp::new(seconds, nanoseconds).ok()
    }

    /// The reverse of [`encode_microseconds`](Self::encode_microseconds), unless the value is missing.
    pub(crate) fn decode_microseconds(self, encoded: &[u8]) -> Option<i64> {
        let (seconds, nanoseconds) = number::decode_fixed(encoded, self.descending)?;
        Some(seconds * SECOND + i64::from(nanoseconds / 1000))
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}{}", self.kind, if self.descending { ":desc" } else { "" })
    }
}
