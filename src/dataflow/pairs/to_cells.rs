//! The values that can be written in a row.

use std::borrow::Cow;

use jiff::Timestamp;

use super::{KeyField, KeyRef, RowValue};
use crate::Result;
use crate::dataflow::RowWriter;
use crate::format::text::{Cell, OwnedCell, Row};

/// What [`RowWriter::write`] turns into one or more cells: text, numbers, times, cells, rows, keys, a
/// reducer's values, and tuples of these. `None` is NULL.
pub trait ToCells {
    /// Adds the cells to the current row of `out`.
    fn add_to(&self, out: &mut RowWriter<'_>) -> Result<()>;
}

impl RowWriter<'_> {
    /// Adds `cells` to the current row, and ends that row: `out.write((key, count))`.
    #[inline(always)]
    pub fn write(&mut self, cells: impl ToCells) -> Result<()> {
        cells.add_to(self).map(|()| self.end_row())
    }

    /// Adds `cells` to the current row, which [`write`](Self::write) or [`end_row`](Self::end_row) ends.
    #[inline(always)]
    pub fn add(&mut self, cells: impl ToCells) -> Result<()> {
        cells.add_to(self)
    }
}

macro_rules! to_cells {
    ($($type:ty),* => |$value:ident, $out:ident| $add:expr) => {$(
        impl ToCells for $type {
            #[inline(always)]
            fn add_to(&self, $out: &mut RowWriter<'_>) -> Result<()> {
                let $value = self;
                $add
            }
        }
    )*};
}

to_cells!(str, String, [u8], Vec<u8>, Cow<'_, [u8]> => |text, out| out.cell(text));
to_cells!(i32, u32, i64, u64, i128, isize, usize => |number, out| out.int(*number));
to_cells!(bool, f64, Timestamp => |value, out| out.cell(&value.to_string()));
to_cells!(Cell<'_> => |cell, out| out.cell(*cell));
to_cells!(OwnedCell => |cell, out| out.cell(cell.get()));
to_cells!(Row<'_> => |row, out| row.cells().try_for_each(|cell| out.cell(cell)));
to_cells!(KeyRef<'_> => |key, out| {
    for index in 0..key.fields {
        out.field(key.layout, key.bytes, index)?;
    }
    Ok(())
});
to_cells!(KeyField<'_> => |field, out| {
    let KeyField(key, index) = *field;
    key.check(index, None).and_then(|()| out.field(key.layout, key.bytes, index))
});
to_cells!(RowValue<'_> => |cells, out| {
    out.spelled(cells.0);
    Ok(())
});

impl<T: ToCells + ?Sized> ToCells for &T {
    #[inline(always)]
    fn add_to(&self, out: &mut RowWriter<'_>) -> Result<()> {
        T::add_to(self, out)
    }
}

impl<T: ToCells> ToCells for Option<T> {
    #[inline(always)]
    fn add_to(&self, out: &mut RowWriter<'_>) -> Result<()> {
        match self {
            Some(value) => return value.add_to(out),
            None => out.spelled(out.dialect().null()),
        }
        Ok(())
    }
}

macro_rules! tuple {
    ($($item:ident $index:tt),*) => {
        impl<$($item: ToCells),*> ToCells for ($($item,)*) {
            #[inline(always)]
            fn add_to(&self, out: &mut RowWriter<'_>) -> Result<()> {
                $(self.$index.add_to(out)?;)*
                Ok(())
            }
        }
    };
}

for_each_tuple!(tuple);
