//! A key as a mapper gives it, and as a reducer reads it.

use jiff::Timestamp;

use crate::format::text::Cell;
use crate::key::{KeyType, Presence};
use crate::shuffle::{KeyLayout, RecordBuilder};
use crate::{Error, Result};

/// What a mapper can emit as a key: one value for each field of the exchange's [`KeyLayout`].
///
/// A [`Cell`], a `&str` or a `&[u8]` is read as the field's type, and rejects its row if it is not of that
/// type. An `i64` fits a `num` field, and a [`Timestamp`] a `time` field. A tuple gives several fields,
/// and `()` none.
pub trait Key<'c> {
    /// Gives `record` the next fields of its key.
    #[doc(hidden)]
    fn encode(self, record: &mut RecordBuilder<'_, 'c>) -> Result<()>;
}

/// A cell of a [`Key`] that rejects its row if it is a missing number or time, such as an empty cell.
pub struct Required<'c>(pub Cell<'c>);

impl<'c> Key<'c> for Required<'c> {
    #[inline(always)]
    fn encode(self, record: &mut RecordBuilder<'_, 'c>) -> Result<()> {
        match record.cell(self.0)? {
            Presence::Present => Ok(()),
            Presence::Missing => Err(self.0.reject("the value is missing; see --bad-rows")),
        }
    }
}

impl<'c> Key<'c> for Cell<'c> {
    #[inline(always)]
    fn encode(self, record: &mut RecordBuilder<'_, 'c>) -> Result<()> {
        record.cell(self).map(drop)
    }
}

impl<'c, T: AsRef<[u8]> + ?Sized> Key<'c> for &'c T {
    #[inline(always)]
    fn encode(self, record: &mut RecordBuilder<'_, 'c>) -> Result<()> {
        record.cell(self.into()).map(drop)
    }
}

impl Key<'_> for i64 {
    #[inline(always)]
    fn encode(self, record: &mut RecordBuilder<'_, '_>) -> Result<()> {
        record.int(self)
    }
}

impl Key<'_> for Timestamp {
    #[inline(always)]
    fn encode(self, record: &mut RecordBuilder<'_, '_>) -> Result<()> {
        record.instant(self)
    }
}

impl Key<'_> for () {
    #[inline(always)]
    fn encode(self, _: &mut RecordBuilder<'_, '_>) -> Result<()> {
        Ok(())
    }
}

macro_rules! tuple {
    ($($item:ident $index:tt),*) => {
        impl<'c, $($item: Key<'c>),*> Key<'c> for ($($item,)*) {
            #[inline(always)]
            fn encode(self, record: &mut RecordBuilder<'_, 'c>) -> Result<()> {
                $(Key::encode(self.$index, record)?;)*
                Ok(())
            }
        }
    };
}

for_each_tuple!(tuple);

/// A group's key, or a record's key with the fields that order it. Fields are counted from 0.
///
/// In a [row](crate::RowWriter::write) it is one cell for each field. A number is written without
/// needless zeros, a time in RFC 3339, and `nocase` text in lower case.
#[derive(Clone, Copy)]
pub struct KeyRef<'a> {
    pub(super) layout: &'a KeyLayout,
    pub(super) bytes: &'a [u8],
    pub(super) fields: usize,
}

/// One field of a [`KeyRef`], to be [written](crate::RowWriter::write) as a cell.
#[derive(Clone, Copy)]
pub struct KeyField<'a>(pub(super) KeyRef<'a>, pub(super) usize);

impl<'a> KeyRef<'a> {
    /// The field at `index`, for a row.
    #[inline(always)]
    pub fn field(self, index: usize) -> KeyField<'a> {
        KeyField(self, index)
    }

    /// The text of the field at `index`.
    pub fn text(self, index: usize) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        self.check(index, None).map(|()| self.layout.text(self.bytes, index, &mut text))?;
        Ok(text)
    }

    /// The `num` field at `index`. It is an error if that is missing or is not an `i64`.
    #[inline(always)]
    pub fn int(self, index: usize) -> Result<i64> {
        self.check(index, Some(KeyType::Num))?;
        let number = self.layout.int(self.bytes, index);
        number.ok_or_else(|| self.unreadable(index, "is not a whole number that fits an i64"))
    }

    /// The `time` field at `index`. It is an error if that is missing or too late for a [`Timestamp`].
    #[inline(always)]
    pub fn time(self, index: usize) -> Result<Timestamp> {
        self.check(index, Some(KeyType::Time))?;
        let time = self.layout.instant(self.bytes, index);
        time.ok_or_else(|| self.unreadable(index, "is past the limit, 9999-12-30 22:00 UTC"))
    }

    /// Fails unless the key has a field at `index`, of any `kind` that is given.
    #[inline(always)]
    pub(super) fn check(self, index: usize, kind: Option<KeyType>) -> Result<()> {
        match self.layout.fields()[..self.fields].get(index) {
            Some(field) if kind.is_none_or(|kind| kind == field.kind) => Ok(()),
            _ => Err(self.no_such_field(index, kind)),
        }
    }

    #[cold]
    fn no_such_field(self, index: usize, kind: Option<KeyType>) -> Error {
        let kind = kind.map_or(String::new(), |kind| format!("{kind} "));
        Error::custom(format!(
            "a reducer asked for {kind}field {index} of a key that has the first {} field(s) of: {}. \
             Fields count from 0, and those of order_by come from next_with_key",
            self.fields, self.layout
        ))
    }

    #[cold]
    fn unreadable(self, index: usize, problem: &str) -> Error {
        Error::custom(match self.text(index).unwrap_or_default() {
            text if text.is_empty() => format!(
                "field {index} of a key is missing; emit its cell as Required(cell) to reject such rows"
            ),
            text => format!("the key {} {problem}", String::from_utf8_lossy(&text)),
        })
    }
}
