//! How cells are laid out in a line.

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
    #[inline]
    pub fn holds_bare(self, text: &[u8]) -> bool {
        let special = |byte: u8| byte == self.separator || byte == b'\n';
        if !self.quoted {
            // A CR that came to end a line would be read as half of a CRLF.
            let last_is_cr = text.last() == Some(&b'\r');
            return !text.iter().fold(last_is_cr, |found, &byte| found | special(byte));
        }
        // Other CSV readers want every quote quoted; only we read containers' rows.
        let quote = if self.hive { text.first() == Some(&b'"') } else { text.contains(&b'"') };
        !text.iter().fold(quote, |found, &byte| found | special(byte) | (byte == b'\r'))
    }

    /// Appends `text` as one cell. Returns false, and appends nothing, if this dialect cannot hold it.
    #[inline]
    #[must_use]
    pub fn push_cell(self, text: &[u8], line: &mut Vec<u8>) -> bool {
        if self.holds_bare(text) {
            line.extend_from_slice(text);
        } else if self.quoted {
            Self::push_quoted(text, line);
        } else {
            return false;
        }
        true
    }

    /// Appends `text` in quotes.
    pub fn push_quoted(text: &[u8], line: &mut Vec<u8>) {
        line.push(b'"');
        for piece in text.split_inclusive(|&byte| byte == b'"') {
            line.extend_from_slice(piece);
            line.extend(piece.last().filter(|&&byte| byte == b'"'));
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
