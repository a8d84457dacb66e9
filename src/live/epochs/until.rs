//! Compares epochs with `--until`.

use std::borrow::Cow;
use std::cmp::Ordering;

/// An epoch's name or, for names such as Hive's `dt=20161126`, the value alone.
#[derive(Clone, Copy)]
pub(crate) struct Until<'a>(pub &'a str);

impl Until<'_> {
    /// Whether `epoch` is before it, at it or after it.
    pub fn place(self, epoch: &str) -> Ordering {
        self.counterpart(epoch).as_ref().cmp(self.0.as_bytes())
    }

    /// Whether a job that has run the epoch `last` is to stop.
    pub fn is_reached(self, last: Option<&str>) -> bool {
        last.is_some_and(|last| self.place(last).is_ge())
    }

    /// Whether it is written as `epoch` is, so that their byte order means something. `2016-11-26` and
    /// `20161126` are not. A letter may stand for a digit, as in a last epoch that is named `end`.
    pub fn is_like(self, epoch: &str) -> bool {
        let (own, other) = (self.0.as_bytes(), self.counterpart(epoch));
        let is_alike = |(own, other): (&u8, &u8)| {
            own == other
                || (own.is_ascii_digit() && other.is_ascii_digit())
                || (own.is_ascii_alphabetic() && other.is_ascii_alphanumeric())
        };
        column(self.0).is_none_or(|own| column(epoch) == Some(own))
            && !own.is_empty()
            && own.iter().zip(other.iter()).all(is_alike)
    }

    /// The name of its epoch in an input that has `sibling`.
    pub fn name(self, sibling: Option<&str>) -> String {
        match sibling.and_then(column) {
            Some(column) if !self.0.contains('=') => format!("{column}={}", self.0),
            _ => self.0.into(),
        }
    }

    /// The part of `epoch` that it is compared with.
    fn counterpart(self, epoch: &str) -> Cow<'_, [u8]> {
        match epoch.split_once('=') {
            Some(_) if self.0.contains('=') => epoch.as_bytes().into(),
            Some((_, value)) if !self.0.contains('%') => unescape(value).into(),
            Some((_, value)) => value.as_bytes().into(),
            None => epoch.as_bytes().into(),
        }
    }
}

fn column(name: &str) -> Option<&str> {
    name.split_once('=').map(|(column, _)| column)
}

/// Hive writes `10:30` as `10%3A30` in a directory's name.
fn unescape(value: &str) -> Vec<u8> {
    let mut pieces = value.split('%');
    let mut bytes = Vec::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let escaped = piece.get(..2).and_then(|hex| u8::from_str_radix(hex, 16).ok());
        bytes.push(escaped.unwrap_or(b'%'));
        bytes.extend(piece.bytes().skip(escaped.map_or(0, |_| 2)));
    }
    bytes
}
