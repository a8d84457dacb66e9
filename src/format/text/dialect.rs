//! How cells are laid out in a line.

use wide::u8x16;

use super::{Variant, escape};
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
    /// How it departs from plain delimited text.
    #[serde(default)]
    pub variant: Variant,
}

impl Default for Dialect {
    fn default() -> Self {
        Self::TSV
    }
}

impl Dialect {
    /// Tab-separated text.
    pub const TSV: Self =
        Self { separator: b'\t', quoted: false, hive: false, variant: Variant::PLAIN };
    /// RFC 4180.
    pub const CSV: Self = Self { separator: b',', quoted: true, ..Self::TSV };
    /// Hive's text tables.
    pub const HIVE: Self = Self { separator: 1, hive: true, ..Self::TSV };
    /// Rows of RCFile and SequenceFile while they are in the engine. Their cells may hold any byte.
    pub const CONTAINER: Self = Self { quoted: true, hive: true, ..Self::TSV };

    /// Rows of typed values between the stages of a plan. They are written as text is, and never scanned.
    pub(crate) const PACKED: Self = Self { variant: Variant::PACKED, ..Self::TSV };
    pub(crate) const PACKED_NULL: u8 = 0xff;

    /// Whether every integer reads back as one cell without quotes.
    #[inline(always)]
    pub(crate) fn holds_integers_bare(self) -> bool {
        !matches!(self.separator, b'-' | b'0'..=b'9')
    }

    /// Whether `text` reads back as one cell without quotes.
    #[inline(always)]
    pub fn holds_bare(self, text: &[u8]) -> bool {
        if !self.variant.is_plain() && !self.variant_holds_bare(text) {
            return false;
        }
        match self {
            _ if self.ends_rows_at_cr() => !has_any(text, [self.separator, b'\n', b'\r']),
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

    /// Whether the first `len` of `bytes`, at least one, are surely [held bare](Self::holds_bare).
    #[inline(always)]
    pub(crate) fn holds_first_bare(self, bytes: [u8; 16], len: usize) -> bool {
        let found = found_in(bytes, [self.separator, b'\n', b'\r', b'"', b'\\']).to_bitmask();
        self.variant.is_plain() && found.trailing_zeros() as usize >= len
    }

    /// Whether it is Hive's own text, which Hive divides into rows at any CR too.
    #[inline(always)]
    pub(crate) fn ends_rows_at_cr(self) -> bool {
        !self.quoted && self.hive && self.separator != b'\t'
    }

    #[cold]
    fn variant_holds_bare(self, text: &[u8]) -> bool {
        let has = |variant| self.variant.has(variant);
        !(has(Variant::SPACED) && self.quoted && text.starts_with(b" ")
            || has(Variant::BLANKS) && (text.is_empty() || has_any(text, [b' ', b'\t']))
            || has(Variant::ESCAPED) && text != NULL && has_any(text, [b'\\', b'\r']))
    }

    /// Appends `text` as one cell. Returns false, and appends nothing, if this dialect cannot hold it.
    #[inline(always)]
    #[must_use]
    pub fn push_cell(self, text: &[u8], line: &mut Vec<u8>) -> bool {
        if self.holds_bare(text) {
            copy::append(line, text);
        } else if self.variant.has(Variant::ESCAPED) {
            escape::encode(text, self, line);
        } else if self.quoted {
            Self::push_quoted(text, line);
        } else {
            return false;
        }
        true
    }

    /// Appends what stands between two cells.
    #[inline(always)]
    pub fn push_separator(self, line: &mut Vec<u8>) {
        line.push(self.separator);
        if self.variant.has(Variant::SPACED) {
            std::hint::cold_path();
            line.push(b' ');
        }
    }

    /// Appends each of `cells` by `write`, with separators between them.
    #[inline(always)]
    pub(crate) fn push_each<T, E>(
        self,
        cells: impl IntoIterator<Item = T>,
        line: &mut Vec<u8>,
        mut write: impl FnMut(T, &mut Vec<u8>) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut is_first = true;
        for cell in cells {
            if !std::mem::take(&mut is_first) {
                self.push_separator(line);
            }
            write(cell, line)?;
        }
        Ok(())
    }

    /// Quotes the row at `start` of `text` if it is one empty cell, since a blank line is read as no row.
    #[inline(always)]
    pub(crate) fn keep_row_visible(self, start: usize, text: &mut Vec<u8>) {
        if text.len() == start && self.quoted {
            text.extend_from_slice(b"\"\"");
        }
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
        self.variant == other.variant && self.has_punctuation_of(other)
    }

    /// As [`reads_as`](Self::reads_as), but for the variants.
    #[inline(always)]
    pub(super) fn has_punctuation_of(self, other: Self) -> bool {
        self.separator == other.separator
            && self.quoted == other.quoted
            && (!self.quoted || self.hive == other.hive)
    }

    /// Whether a row may hold an LF, so that only a scan can tell where rows end.
    #[inline]
    pub(crate) fn has_multiline_rows(self) -> bool {
        self.quoted || self.variant.has(Variant::ESCAPED)
    }

    /// This dialect without some `variants`.
    #[inline(always)]
    pub(crate) fn without(self, variants: Variant) -> Self {
        Self { variant: self.variant.without(variants), ..self }
    }

    /// This dialect with some more `variants`.
    pub(crate) fn with(self, variants: Variant) -> Self {
        Self { variant: self.variant | variants, ..self }
    }

    /// This dialect with backslash escapes. Unless it has quotes, it tells NULL from the empty string
    /// as databases do.
    pub(crate) fn escaped(self) -> Self {
        Self { hive: self.hive || !self.quoted, ..self.with(Variant::ESCAPED) }
    }

    /// The cell that fills a short row: an empty one, if the dialect has such a thing.
    pub(crate) fn padding(self) -> &'static [u8] {
        if self.variant.has(Variant::BLANKS) { NULL } else { b"" }
    }

    /// The cell that stands for no value.
    pub fn null(self) -> &'static [u8] {
        match self {
            Self::PACKED => &[Self::PACKED_NULL],
            Self { hive: true, .. } => NULL,
            _ => self.padding(),
        }
    }
}

#[inline(never)]
fn double_quotes(text: &[u8], line: &mut Vec<u8>) {
    for piece in text.split_inclusive(|&byte| byte == b'"') {
        copy::append(line, piece);
        line.extend(piece.last().filter(|&&byte| byte == b'"'));
    }
}

/// All ones for each of `bytes` that is `wanted`.
#[inline(always)]
fn found_in<const N: usize>(bytes: [u8; 16], wanted: [u8; N]) -> u8x16 {
    let (bytes, mut found) = (u8x16::from_array(bytes), u8x16::ZERO);
    for byte in wanted {
        found |= bytes.simd_eq(u8x16::splat(byte));
    }
    found
}

/// Whether `text` holds any of the `wanted` bytes. A cell is too short for a call to `memchr` to pay.
#[inline(always)]
fn has_any<const N: usize>(text: &[u8], wanted: [u8; N]) -> bool {
    let found = match (text.len(), text.last_chunk()) {
        (0, _) => return false,
        (_, Some(&last)) => text
            .as_chunks()
            .0
            .iter()
            .fold(found_in(last, wanted), |found, &more| found | found_in(more, wanted)),
        (len @ ..4, _) => {
            let few = u32::from_le_bytes([text[0], text[len / 2], text[len - 1], text[0]]);
            found_in(wide::bytemuck::cast([few; 4]), wanted)
        }
        (len, _) => {
            let piece = |at: usize| u32::from_le_bytes(text[at..at + 4].try_into().unwrap());
            let [first, second, third, last] = four_pieces(len, 4);
            found_in(
                wide::bytemuck::cast([piece(first), piece(second), piece(third), piece(last)]),
                wanted,
            )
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
