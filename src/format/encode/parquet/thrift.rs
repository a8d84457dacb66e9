//! Thrift's compact protocol, in which Parquet writes its metadata. Fields are numbered as in `parquet.thrift`.

/// The types of fields and of lists' items.
const TRUE: u8 = 1;
const FALSE: u8 = 2;
const BYTE: u8 = 3;
pub(super) const I32: u8 = 5;
const I64: u8 = 6;
pub(super) const BINARY: u8 = 8;
const LIST: u8 = 9;
pub(super) const STRUCT: u8 = 12;

/// Appends the fields of one struct, in the order of their numbers.
pub(super) struct Fields<'a> {
    out: &'a mut Vec<u8>,
    last: u8,
}

/// Appends a struct that has the fields which `write` adds.
pub(super) fn push_struct(out: &mut Vec<u8>, write: impl FnOnce(&mut Fields<'_>)) {
    write(&mut Fields::after(0, out));
    out.push(0);
}

#[inline]
pub(super) fn push_varint(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

pub(super) fn push_integer(number: i64, out: &mut Vec<u8>) {
    push_varint((number << 1 ^ number >> 63) as u64, out);
}

pub(super) fn push_binary(bytes: &[u8], out: &mut Vec<u8>) {
    push_varint(bytes.len() as u64, out);
    out.extend_from_slice(bytes);
}

impl<'a> Fields<'a> {
    /// Goes on with a struct whose `last` field has been written.
    pub fn after(last: u8, out: &'a mut Vec<u8>) -> Self {
        Self { out, last }
    }

    fn start(&mut self, field: u8, kind: u8) -> &mut Vec<u8> {
        match field - std::mem::replace(&mut self.last, field) {
            step @ 1..16 => self.out.push(step << 4 | kind),
            _ => self.out.extend_from_slice(&[kind, field << 1]),
        }
        self.out
    }

    pub fn bool(&mut self, field: u8, value: bool) -> &mut Self {
        self.start(field, if value { TRUE } else { FALSE });
        self
    }

    pub fn byte(&mut self, field: u8, value: u8) -> &mut Self {
        self.start(field, BYTE).push(value);
        self
    }

    pub fn i32(&mut self, field: u8, value: i32) -> &mut Self {
        push_integer(value.into(), self.start(field, I32));
        self
    }

    pub fn i64(&mut self, field: u8, value: u64) -> &mut Self {
        push_integer(value as i64, self.start(field, I64));
        self
    }

    pub fn binary(&mut self, field: u8, bytes: &[u8]) -> &mut Self {
        push_binary(bytes, self.start(field, BINARY));
        self
    }

    pub fn nested(&mut self, field: u8, write: impl FnOnce(&mut Fields<'_>)) -> &mut Self {
        push_struct(self.start(field, STRUCT), write);
        self
    }

    /// Adds a struct of no fields, which is how a union names a case.
    pub fn case(&mut self, field: u8) -> &mut Self {
        self.nested(field, |_| ())
    }

    /// Starts a list of `len` items of one `kind`, which the caller appends.
    pub fn list(&mut self, field: u8, kind: u8, len: usize) -> &mut Vec<u8> {
        let out = self.start(field, LIST);
        out.push((len.min(15) as u8) << 4 | kind);
        if len >= 15 {
            push_varint(len as u64, out);
        }
        out
    }
}
