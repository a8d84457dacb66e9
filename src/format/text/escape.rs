//! Backslash escapes, as PostgreSQL, MySQL, Hive and Spark write them.

use super::{Dialect, Variant};

/// The value of a cell whose `text`, inside any quotes, has escapes or doubled quotes.
#[cold]
pub(super) fn decode(text: &[u8], is_quoted: bool, dialect: Dialect) -> Vec<u8> {
    let (mut value, mut rest) = (Vec::with_capacity(text.len()), text);
    let is_escaped = dialect.variant.has(Variant::ESCAPED);
    while let Some(at) = memchr::memchr2(b'"', b'\\', rest) {
        value.extend_from_slice(&rest[..at]);
        let pair = match rest[at..] {
            [b'"', b'"', ..] if is_quoted => Some(b'"'),
            [b'\\', next, ..] if is_escaped => escaped_byte(next, dialect),
            _ => None,
        };
        value.push(pair.unwrap_or(rest[at]));
        rest = &rest[at + 1 + usize::from(pair.is_some())..];
    }
    value.extend_from_slice(rest);
    value
}

/// The byte that a backslash and `next` stand for, unless the backslash is text.
fn escaped_byte(next: u8, dialect: Dialect) -> Option<u8> {
    Some(match next {
        _ if next == dialect.separator => next,
        b'\\' | b'"' | b'\n' | b'\r' => next,
        b'0' => 0,
        // Spark leaves the backslash of `C:\temp` alone, and no writer of CSV means a tab by it.
        _ if dialect.quoted => return None,
        b'b' => 8,
        b't' => b'\t',
        b'n' => b'\n',
        b'v' => 11,
        b'f' => 12,
        b'r' => b'\r',
        b'Z' => 26,
        _ => next,
    })
}

/// Appends `text` as one cell of an escaped `dialect`, in quotes if the dialect has them.
#[cold]
pub(super) fn encode(text: &[u8], dialect: Dialect, line: &mut Vec<u8>) {
    let quote = dialect.quoted.then_some(b'"');
    line.extend(quote);
    for &byte in text {
        match byte {
            b'\\' => line.extend_from_slice(b"\\\\"),
            b'"' if dialect.quoted => line.extend_from_slice(b"\\\""),
            _ if dialect.quoted => line.push(byte),
            b'\n' => line.extend_from_slice(b"\\n"),
            b'\r' => line.extend_from_slice(b"\\r"),
            b'\t' if dialect.separator == b'\t' => line.extend_from_slice(b"\\t"),
            _ if byte == dialect.separator => line.extend([b'\\', byte]),
            _ => line.push(byte),
        }
    }
    line.extend(quote);
}
