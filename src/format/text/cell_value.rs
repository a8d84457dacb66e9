//! A cell as a value of a user's graph: parsed, copied, or sent to a reducer.

use std::fmt::Display;
use std::str::FromStr;

use super::cell::Form;
use super::{Cell, Dialect, Variant};
use crate::{Result, copy};

/// The bits of a serialized cell's first byte, of which the lowest two are its [`Form`].
const HAS_COLUMN: u8 = 4;
const OWN_DIALECT: u8 = 8;
const QUOTED: u8 = 16;
const HIVE: u8 = 32;

impl<'a> Cell<'a> {
    /// The cell's text as a `T`, by [`FromStr`]. Text that is no `T` rejects the cell's row.
    #[inline]
    pub fn parse<T: FromStr<Err: Display>>(&self) -> Result<T> {
        let text = self.text();
        let text = str::from_utf8(&text).map_err(|why| self.reject(why))?;
        text.parse().map_err(|why| self.reject(why))
    }

    /// Appends all that the cell's text and its NULLs depend on. That takes one byte more than the cell
    /// if it is in the `usual` dialect.
    #[inline(always)]
    pub(crate) fn serialize(&self, usual: Dialect, out: &mut Vec<u8>) {
        let bit = |is_set: bool, bit: u8| if is_set { bit } else { 0 };
        let flags = self.form as u8 | bit(self.column.is_some(), HAS_COLUMN);
        if self.dialect == usual {
            out.push(flags);
        } else {
            let Dialect { separator, quoted, hive, variant } = self.dialect;
            let flags = flags | OWN_DIALECT | bit(quoted, QUOTED) | bit(hive, HIVE);
            out.extend_from_slice(&[flags, separator, variant.0]);
        }
        copy::append(out, self.raw);
    }

    /// The cell that was [serialized](Self::serialize) as `bytes`. Which column it came from is lost.
    #[inline(always)]
    pub(crate) fn deserialize(bytes: &'a [u8], usual: Dialect) -> Self {
        let has = |bit: u8| bytes[0] & bit != 0;
        let (dialect, raw) = if has(OWN_DIALECT) {
            let (separator, variant) = (bytes[1], Variant(bytes[2]));
            (Dialect { separator, quoted: has(QUOTED), hive: has(HIVE), variant }, &bytes[3..])
        } else {
            (usual, &bytes[1..])
        };
        let forms = [Form::Plain, Form::MayDoubleQuotes, Form::Escaped, Form::Null];
        let form = forms[usize::from(bytes[0] & 3)];
        Self { raw, column: has(HAS_COLUMN).then_some(0), dialect, form }
    }
}

/// A copy of a [`Cell`], for a reducer that needs one after it has read the next. It starts as empty text.
#[derive(Clone)]
pub struct OwnedCell {
    raw: Vec<u8>,
    /// The cell without its bytes.
    rest: Cell<'static>,
}

impl Default for OwnedCell {
    fn default() -> Self {
        Self { raw: Vec::new(), rest: "".into() }
    }
}

impl OwnedCell {
    /// Copies `cell`, into the memory of the last one where it fits.
    #[inline(always)]
    pub fn set(&mut self, Cell { raw, column, dialect, form }: Cell<'_>) {
        self.raw.clear();
        copy::append(&mut self.raw, raw);
        self.rest = Cell { raw: b"", column, dialect, form };
    }

    /// The cell.
    #[inline(always)]
    pub fn get(&self) -> Cell<'_> {
        Cell { raw: &self.raw, ..self.rest }
    }
}
