//! Thrift's compact protocol, for the parts of a file that the library reads unchecked or not at all.

use crate::format::columnar::codec::{take, take_varint, unzigzag};
use crate::format::columnar::errors::require;
use crate::format::columnar::{Fault, Result};

const MOST_DEPTH: u8 = 32;

const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
const SHORT: u8 = 4;
const LONG: u8 = 6;
const DOUBLE: u8 = 7;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const SET: u8 = 10;
const MAP: u8 = 11;
const STRUCT: u8 = 12;
const UUID: u8 = 13;

/// A value that is next in some bytes. Exactly one of its methods must be called, to move past it.
pub(super) struct Value<'a, 'b> {
    bytes: &'b mut &'a [u8],
    kind: u8,
    depth: u8,
}

impl<'a, 'b> Value<'a, 'b> {
    /// The struct at the start of `bytes`.
    pub fn root(bytes: &'b mut &'a [u8]) -> Self {
        Self { bytes, kind: STRUCT, depth: 0 }
    }

    fn expect(&self, is_expected: bool) -> Result<()> {
        require(is_expected && self.depth < MOST_DEPTH, "a header has a field of the wrong type")
    }

    fn byte(&mut self) -> Result<u8> {
        Ok(take(self.bytes, 1)?[0])
    }

    fn child(&mut self, kind: u8) -> Value<'a, '_> {
        Value { bytes: self.bytes, kind, depth: self.depth + 1 }
    }

    /// An element of a list or a map. A boolean has a byte of its own there.
    fn element(&mut self, kind: u8) -> Result<Value<'a, '_>> {
        let kind = match kind {
            TRUE | FALSE if self.byte()? == TRUE => TRUE,
            TRUE | FALSE => FALSE,
            kind => kind,
        };
        Ok(self.child(kind))
    }

    pub fn boolean(self) -> Result<bool> {
        self.expect(matches!(self.kind, TRUE | FALSE)).map(|()| self.kind == TRUE)
    }

    pub fn integer(self) -> Result<i64> {
        self.expect(matches!(self.kind, SHORT..=LONG))?;
        take_varint(self.bytes).map(unzigzag)
    }

    /// An integer that counts something.
    pub fn size(self) -> Result<u64> {
        u64::try_from(self.integer()?).map_err(|_| Fault::corrupt("a size is negative"))
    }

    pub fn binary(self) -> Result<&'a [u8]> {
        self.expect(self.kind == BINARY)?;
        let len = take_varint(self.bytes)?;
        take(self.bytes, len as usize)
    }

    /// Shows `visit` the number and value of each field of a struct.
    pub fn fields(mut self, mut visit: impl FnMut(i64, Value<'a, '_>) -> Result<()>) -> Result<()> {
        self.expect(self.kind == STRUCT)?;
        let mut number = 0i64;
        loop {
            let header = self.byte()?;
            number = match header >> 4 {
                _ if header == 0 => return Ok(()),
                0 => unzigzag(take_varint(self.bytes)?),
                step => number.wrapping_add(step.into()),
            };
            visit(number, self.child(header & 15))?;
        }
    }

    /// What `read` makes of each element of a list.
    pub fn list<T>(mut self, mut read: impl FnMut(Value<'a, '_>) -> Result<T>) -> Result<Vec<T>> {
        self.expect(matches!(self.kind, LIST | SET))?;
        let header = self.byte()?;
        let len = if header >> 4 == 15 { take_varint(self.bytes)? } else { (header >> 4).into() };
        (0..len).map(|_| read(self.element(header & 15)?)).collect()
    }

    pub fn skip(mut self) -> Result<()> {
        match self.kind {
            TRUE | FALSE => Ok(()),
            BYTE => self.byte().map(drop),
            SHORT..=LONG => self.integer().map(drop),
            DOUBLE => take(self.bytes, 8).map(drop),
            UUID => take(self.bytes, 16).map(drop),
            BINARY => self.binary().map(drop),
            LIST | SET => self.list(|element| element.skip()).map(drop),
            MAP => {
                self.expect(true)?;
                let len = take_varint(self.bytes)?;
                let kinds = if len > 0 { self.byte()? } else { 0 };
                (0..len).try_for_each(|_| {
                    self.element(kinds >> 4)?.skip()?;
                    self.element(kinds & 15)?.skip()
                })
            }
            _ => self.fields(|_, field| field.skip()),
        }
    }
}
