//! How cells are laid out in a line.

use wide::u8x16;

use crate::copy::{self, four_pieces};

/// Hive's spelling of NULL.
pub const NULL: &[u8] = b"\\N";

/// How cells are laid out in a line.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
// One word, so that each cell copies it in one move.
#[repr(align(4))]
pub struct Dialect {
    /// The byte between cells.
    pub separator: u8,
    /// Whether a cell that opens with `"` is quoted, as in RFC 4180.
    pub quoted: bool,
    /// Whether `\N` alone is NULL, so that an empty cell is an empty string.
    pub hive: bool,
}

impl Default for Dialect {
    fn default() -> Self {
        Self::TSV
    }
}

impl Dialect {
    /// Tab-separated text.
    pub const TSV: Self = Self { separator: b'\t', quoted: false, hive: false };
    /// RFC 4180.
    pub const CSV: Self = Self { separator: b',', quoted: true, hive: false };
    /// Hive's text tables.
    pub const HIVE: Self = Self { separator: 1, quoted: false, hive: true };
    /// Rows of RCFile and SequenceFile while they are in the engine. Their cells may hold any byte.
    pub const CONTAINER: Self = Self { separator: b'\t', quoted: true, hive: true };

    /// Whether `text` reads back as one cell without quotes.
    #[inline(always)]
    pub fn holds_bare(self, text: &[u8]) -> bool {
        match self {
            // A CR that came to end a line would be read as half of a CRLF.
            Self { quoted: false, .. } => {
                !has_any(text, [self.separator, b'\n']) && !text.ends_with(b"\r")
            }
            // Other CSV readers want every quote quoted; only we read containers' rows.
            Self { hive: true, .. } => {
                !has_any(text, [self.separator, b'\n', b'\r']) && !text.starts_with(b"\"")
            }
            _ => !has_any(text, [self.separator, b'\n', b'\r', b'"']),
        }
    }

    /// Appends `text` as one cell. Returns false, and appends nothing, if this dialect cannot hold it.
    #[inline(always)]
    #[must_use]
    pub fn push_cell(self, text: &[u8], line: &mut Vec<u8>) -> bool {
        if self.holds_bare(text) {
            copy::append(line, text);
        } else if self.quoted {
            Self::push_quoted(text, line);
        } else {
            return false;
        }
        true
    }

    /// Appends `text` in quotes.
    #[inline(always)]
    pub fn push_quoted(text: &[u8], line: &mut Vec<u8>) {
        line.push(b'"');
        if has_any(text, [b'"']) {
            double_quotes(text, line);
        } else {
            copy::append(line, text);
        }
        line.push(b'"');
    }

    /// Whether a line of this dialect is, byte for byte, the same line in `other`.
    #[inline]
    pub fn reads_as(self, other: Self) -> bool {
        self.separator == other.separator
            && self.quoted == other.quoted
            && (!self.quoted || self.hive == other.hive)
    }

    /// The cell that stands for no value.
    pub fn null(self) -> &'static [u8] {
        if self.hive { NULL } else { b"" }
    }
}

#[inline(never)]
fn double_quotes(text: &[u8], line: &mut Vec<u8>) {
    for piece in text.split_inclusive(|&byte| byte == b'"') {
        copy::append(line, piece);
        line.extend(piece.last().filter(|&&byte| byte == b'"'));
    }
}

/// Whether `text` holds any of the `wanted` bytes. A cell is too short for a call to `memchr` to pay.
#[inline(always)]
fn has_any<const N: usize>(text: &[u8], wanted: [u8; N]) -> bool {
    let found_in = |bytes: [u8; 16]| {
        let bytes = u8x16::from_array(bytes);
        wanted.iter().fold(u8x16::ZERO, |found, &byte| found | bytes.simd_eq(u8x16::splat(byte)))
    };
    let found = match (text.len(), text.last_chunk()) {
        (0, _) => return false,
        (_, Some(&last)) => {
            text.as_chunks().0.iter().fold(found_in(last), |found, &more| found | found_in(more))
        }
        (len @ ..4, _) => {
            let few = u32::from_le_bytes([text[0], text[len / 2], text[len - 1], text[0]]);
            found_in(wide::bytemuck::cast([few; 4]))
        }
        (len, _) => {
            let piece = |at: usize| u32::from_le_bytes(text[at..at + 4].try_into().unwrap());
            let [first, second, third, last] = four_pieces(len, 4);
            found_in(wide::bytemuck::cast([piece(first), piece(second), piece(third), piece(last)]))
        }
    };
    found.to_bitmask() != 0
}

#[cfg(test)]
mod tests {
    #[test]
    fn finds_a_byte_at_any_place_in_a_text_of_any_length() {
        for len in 0..40 {
            assert!(!super::has_any(&vec![b'a'; len], [0, b',']));
            for at in 0..len {
                let mut text = vec![b'a'; len];
                text[at] = b',';
                assert!(super::has_any(&text, [0, b',']));
            }
        }
    }
}
