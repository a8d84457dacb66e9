//! The values that a mapper can emit, and their bytes in a record.

use std::borrow::Cow;

use jiff::Timestamp;

use crate::format::text::{Cell, Dialect, Row};
use crate::{Result, copy};

/// What a mapper can emit as a value: Hadoop's `Writable`.
///
/// | the mapper emits | its [`ValueType`] | the reducer gets |
/// |---|---|---|
/// | `()`, `bool`, `i64`, `f64`, [`Timestamp`] | the same | the same |
/// | `&str`, `String` | `String` | `&str` |
/// | `&[u8]`, `Vec<u8>`, `cell.text()` | `Vec<u8>` | `&[u8]` |
/// | a [`Cell`] | `Cell<'static>` | the cell, with its quotes and its way to spell NULL |
/// | a [`Row`], [`row.first_cells(n)`](Row::first_cells), an array of cells | `RowValue<'static>` | a [`RowValue`] |
/// | a tuple of these | a tuple | a tuple |
pub trait ToValue {
    /// The type that all of one mapper's values must share.
    type Type: ValueType;

    /// Appends the value's bytes. The rows that it reaches are in `dialect`.
    #[doc(hidden)]
    fn append(&self, dialect: Dialect, out: &mut Vec<u8>) -> Result<()>;

    /// Those bytes, if they exist already. A key that lies within them is then stored only once.
    #[doc(hidden)]
    #[inline(always)]
    fn as_slice(&self, _dialect: Dialect) -> Option<&[u8]> {
        None
    }
}

/// The type of a mapper's values. [`ToValue`] lists them.
pub trait ValueType: 'static {
    /// A value as a reducer gets it. It borrows its record, which the next record may replace.
    type Item<'a>;

    /// The length of every value, if all have the same.
    #[doc(hidden)]
    const SIZE: Option<usize> = None;

    /// Reads all the `bytes` that [`ToValue::append`] appended.
    #[doc(hidden)]
    fn read(bytes: &[u8], dialect: Dialect) -> Self::Item<'_>;
}

/// Cells that a mapper has made ready for the output. A reducer passes them to
/// [`RowWriter::write`](crate::RowWriter::write), which only has to copy them.
#[derive(Clone, Copy)]
pub struct RowValue<'a>(pub(super) &'a [u8]);

/// The start of a row, as a [value](ToValue).
pub struct FirstCells<'r, 'a>(&'r Row<'a>, usize);

impl<'a> Row<'a> {
    /// The first `count` cells, to be emitted as a value. The row must have them, as for [`cell`](Self::cell).
    #[inline(always)]
    pub fn first_cells(&self, count: usize) -> FirstCells<'_, 'a> {
        FirstCells(self, count)
    }
}

impl<T: ToValue + ?Sized> ToValue for &T {
    type Type = T::Type;

    #[inline(always)]
    fn append(&self, dialect: Dialect, out: &mut Vec<u8>) -> Result<()> {
        T::append(self, dialect, out)
    }

    #[inline(always)]
    fn as_slice(&self, dialect: Dialect) -> Option<&[u8]> {
        T::as_slice(self, dialect)
    }
}

macro_rules! fixed_size {
    ($type:ty, $size:literal, $to_bytes:expr, $from_bytes:expr) => {
        impl ToValue for $type {
            type Type = Self;

            #[inline(always)]
            fn append(&self, _: Dialect, out: &mut Vec<u8>) -> Result<()> {
                let to_bytes: fn(Self) -> [u8; $size] = $to_bytes;
                out.extend_from_slice(&to_bytes(*self));
                Ok(())
            }
        }

        impl ValueType for $type {
            type Item<'a> = Self;
            const SIZE: Option<usize> = Some($size);

            #[inline(always)]
            fn read(bytes: &[u8], _: Dialect) -> Self {
                let from_bytes: fn([u8; $size]) -> Self = $from_bytes;
                from_bytes(bytes.try_into().expect("a value is read as the type that wrote it"))
            }
        }
    };
}

fixed_size!((), 0, |()| [], |[]| ());
fixed_size!(bool, 1, |value| [value.into()], |[byte]| byte != 0);
fixed_size!(i64, 8, i64::to_le_bytes, i64::from_le_bytes);
fixed_size!(f64, 8, f64::to_le_bytes, f64::from_le_bytes);
fixed_size!(Timestamp, 16, |time| time.as_nanosecond().to_le_bytes(), |bytes| {
    Timestamp::from_nanosecond(i128::from_le_bytes(bytes)).expect("it was a timestamp")
});

macro_rules! byte_strings {
    ($($type:ty => $value_type:ty),*) => {$(
        impl ToValue for $type {
            type Type = $value_type;

            #[inline(always)]
            fn append(&self, _: Dialect, out: &mut Vec<u8>) -> Result<()> {
                copy::append(out, self.as_ref());
                Ok(())
            }

            #[inline(always)]
            fn as_slice(&self, _: Dialect) -> Option<&[u8]> {
                Some(self.as_ref())
            }
        }
    )*};
}

byte_strings!(str => String, String => String);
byte_strings!([u8] => Vec<u8>, Vec<u8> => Vec<u8>, Cow<'_, [u8]> => Vec<u8>);

impl ValueType for String {
    type Item<'a> = &'a str;

    #[inline(always)]
    fn read(bytes: &[u8], _: Dialect) -> &str {
        str::from_utf8(bytes).expect("it was a string")
    }
}

impl ValueType for Vec<u8> {
    type Item<'a> = &'a [u8];

    #[inline(always)]
    fn read(bytes: &[u8], _: Dialect) -> &[u8] {
        bytes
    }
}

impl ToValue for Cell<'_> {
    type Type = Cell<'static>;

    #[inline(always)]
    fn append(&self, dialect: Dialect, out: &mut Vec<u8>) -> Result<()> {
        self.serialize(dialect, out);
        Ok(())
    }
}

impl ValueType for Cell<'static> {
    type Item<'a> = Cell<'a>;

    #[inline(always)]
    fn read(bytes: &[u8], dialect: Dialect) -> Cell<'_> {
        Cell::deserialize(bytes, dialect)
    }
}

impl ToValue for Row<'_> {
    type Type = RowValue<'static>;

    #[inline(always)]
    fn append(&self, dialect: Dialect, out: &mut Vec<u8>) -> Result<()> {
        match self.as_slice(dialect) {
            Some(line) => line.append(dialect, out),
            None => self.convert(dialect, out),
        }
    }

    #[inline(always)]
    fn as_slice(&self, dialect: Dialect) -> Option<&[u8]> {
        self.reads_as(dialect).then(|| self.bytes())
    }
}

impl ToValue for FirstCells<'_, '_> {
    type Type = RowValue<'static>;

    #[inline(never)]
    fn append(&self, dialect: Dialect, out: &mut Vec<u8>) -> Result<()> {
        dialect.push_each(0..self.1, out, |column, out| self.0.cell(column)?.write(dialect, out))
    }

    #[inline(always)]
    fn as_slice(&self, dialect: Dialect) -> Option<&[u8]> {
        let Self(row, count) = *self;
        if count > 0 && row.spans_read_as(dialect) { row.span(0, count - 1) } else { None }
    }
}

impl<const N: usize> ToValue for [Cell<'_>; N] {
    type Type = RowValue<'static>;

    #[inline(always)]
    fn append(&self, dialect: Dialect, out: &mut Vec<u8>) -> Result<()> {
        dialect.push_each(self, out, |cell, out| cell.write(dialect, out))
    }
}

impl ValueType for RowValue<'static> {
    type Item<'a> = RowValue<'a>;

    #[inline(always)]
    fn read(bytes: &[u8], _: Dialect) -> RowValue<'_> {
        RowValue(bytes)
    }
}

/// Appends an item of a tuple, behind its length unless its type tells that.
#[inline(always)]
fn append_item<T: ToValue>(item: &T, dialect: Dialect, out: &mut Vec<u8>) -> Result<()> {
    if T::Type::SIZE.is_some() {
        return item.append(dialect, out);
    }
    let start = out.len();
    out.extend_from_slice(&[0; 4]);
    item.append(dialect, out)?;
    let len = (out.len() - start - 4) as u32;
    out[start..start + 4].copy_from_slice(&len.to_le_bytes());
    Ok(())
}

#[inline(always)]
fn read_item<'a, T: ValueType>(rest: &mut &'a [u8], dialect: Dialect) -> T::Item<'a> {
    let mut take = |len: usize| rest.split_off(..len).expect("a tuple holds all of its items");
    let len = T::SIZE.unwrap_or_else(|| u32::from_le_bytes(take(4).try_into().unwrap()) as usize);
    T::read(take(len), dialect)
}

macro_rules! tuple {
    ($($item:ident $index:tt),*) => {
        impl<$($item: ToValue),*> ToValue for ($($item,)*) {
            type Type = ($($item::Type,)*);

            #[inline(always)]
            fn append(&self, dialect: Dialect, out: &mut Vec<u8>) -> Result<()> {
                $(append_item(&self.$index, dialect, out)?;)*
                Ok(())
            }
        }

        impl<$($item: ValueType),*> ValueType for ($($item,)*) {
            type Item<'a> = ($($item::Item<'a>,)*);

            #[inline(always)]
            fn read(mut bytes: &[u8], dialect: Dialect) -> Self::Item<'_> {
                ($(read_item::<$item>(&mut bytes, dialect),)*)
            }
        }
    };
}

for_each_tuple!(tuple);
