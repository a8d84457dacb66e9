//! The ways in which a file departs from plain delimited text.

use std::ops::BitOr;

use super::Dialect;
use super::bitmap::WORD;
use crate::cpu::Cpu;

/// A set of departures from plain delimited text. Most files have none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Variant(pub(super) u8);

impl Variant {
    /// No departure.
    pub const PLAIN: Self = Self(0);
    /// Spaces after a separator are no part of the next cell.
    pub const SPACED: Self = Self(1);
    /// Runs of spaces and tabs divide cells, and those at either end of a row are ignored, as in awk.
    pub const BLANKS: Self = Self(2);
    /// A backslash escapes the byte after it, as in the dumps of databases.
    pub const ESCAPED: Self = Self(4);
    /// Each row ends in a separator, which starts no column.
    pub const TERMINATED: Self = Self(8);

    /// The rows are not text, but packed values on their way between two stages of a plan.
    pub(super) const PACKED: Self = Self(16);

    /// Whether it has any of `others`.
    #[inline(always)]
    pub const fn has(self, others: Self) -> bool {
        self.0 & others.0 != 0
    }

    /// Whether it has no departure.
    #[inline(always)]
    pub const fn is_plain(&self) -> bool {
        self.0 == 0
    }

    #[inline(always)]
    pub(crate) const fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }
}

impl BitOr for Variant {
    type Output = Self;

    #[inline(always)]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

/// Applies a variant to a scan, a word of 64 bytes at a time. Each mask has a bit for each byte.
pub(super) struct VariantScan<'a> {
    /// The text from the next word on.
    rest: &'a [u8],
    variant: Variant,
    /// The bytes of the next word that a backslash in this one escapes.
    carried_escapes: u64,
    /// Whether the last byte was a stop, or a space that follows one.
    after_boundary: bool,
}

impl<'a> VariantScan<'a> {
    pub fn new(text: &'a [u8], dialect: Dialect) -> Self {
        let after_boundary = dialect.variant.has(Variant::BLANKS);
        Self { rest: text, variant: dialect.variant, carried_escapes: 0, after_boundary }
    }

    /// Corrects the `stops` and `ends` of the next `word`. Returns its escaped bytes, and those after
    /// which a quote opens a cell.
    #[inline(always)]
    pub fn adjust(
        &mut self,
        word: &[u8; WORD],
        stops: &mut u64,
        ends: &mut u64,
        cpu: Cpu,
    ) -> (u64, u64) {
        let backslashes =
            if self.variant.has(Variant::ESCAPED) { cpu.matches(word, b'\\') } else { 0 };
        let escaped = self.escaped_by(backslashes);
        (*stops, *ends) = (*stops & !escaped, *ends & !escaped);
        let (mut boundaries, carry) = (*stops, u64::from(self.after_boundary));
        if self.variant.has(Variant::BLANKS) {
            boundaries |= cpu.matches(word, b'\t') & !escaped;
            *stops = *ends | boundaries & !(boundaries << 1 | carry);
        } else if self.variant.has(Variant::SPACED) {
            // Adding a run's first bit clears the whole run.
            let spaces = cpu.matches(word, b' ');
            boundaries |= spaces & !spaces.wrapping_add(((*stops & !*ends) << 1 | carry) & spaces);
        }
        let carried =
            if self.variant.has(Variant::BLANKS) { boundaries } else { boundaries & !*ends };
        self.after_boundary = carried >> 63 == 1;
        self.rest = self.rest.get(WORD..).unwrap_or_default();
        (escaped, boundaries)
    }

    #[inline(always)]
    fn escaped_by(&mut self, mut backslashes: u64) -> u64 {
        let mut escaped = u128::from(self.carried_escapes);
        loop {
            backslashes &= !(escaped as u64);
            if backslashes == 0 {
                self.carried_escapes = (escaped >> 64) as u64;
                return escaped as u64;
            }
            let at = backslashes.trailing_zeros();
            // An escaped line end stays one after a conversion to CRLF.
            let is_crlf = self.rest[at as usize + 1..].starts_with(b"\r\n");
            escaped |= if is_crlf { 0b110 } else { 0b10 } << at;
            backslashes &= backslashes - 1;
        }
    }
}
