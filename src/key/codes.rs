//! The encodings of a batch's cells, where those are short.

use super::number::{ShortInteger, decode_word, integer_bytes, short_code};
use super::text::needs_escape;
use super::words::{mask, repeated, short_word};
use crate::batch::{
    BATCH, Lanes, Places, Subset, lanes, members, subset, subset_by_words, words_at,
};
use crate::cpu::with_wide_vectors;

/// How each row's encoding starts, and how long it is.
#[derive(Clone)]
pub(crate) struct Codes {
    /// The first eight bytes, as a big-endian number with zeros past the end.
    pub words: Lanes<u64>,
    pub lens: Lanes<u32>,
}

impl Codes {
    pub const EMPTY: Self = Self { words: [0; BATCH], lens: [0; BATCH] };

    /// The same `bytes`, eight at most, for every row.
    #[inline(always)]
    pub fn repeated(bytes: &[u8]) -> Self {
        Self { words: [short_word(bytes).swap_bytes(); BATCH], lens: [bytes.len() as u32; BATCH] }
    }

    /// Encodes as `num` those numbers of `units / 10^scale` that fit in a word, and returns them.
    #[inline(never)]
    pub fn encode_numbers(
        &mut self,
        units: &Lanes<i64>,
        scales: &Lanes<u8>,
        descending: bool,
    ) -> Subset {
        with_wide_vectors(
            #[inline(always)]
            || {
                let (mut words, mut lens) = ([0; BATCH], [0; BATCH]);
                let are_integers = *scales == [0; BATCH];
                let fit = match are_integers {
                    true => subset_by_words(
                        #[inline(always)]
                        |at| {
                            let (word, len) = short_code(
                                units[at].unsigned_abs(),
                                0,
                                (units[at] < 0) ^ descending,
                            );
                            (words[at], lens[at]) = (word, len as u32);
                            len <= 8
                        },
                    ),
                    false => subset_by_words(
                        #[inline(always)]
                        |at| {
                            let (integer, fraction, is_exact) =
                                split(units[at].unsigned_abs(), scales[at]);
                            let (word, len) =
                                short_code(integer, fraction, (units[at] < 0) ^ descending);
                            (words[at], lens[at]) = (word, len as u32);
                            (len <= 8) & is_exact
                        },
                    ),
                };
                *self = Self { words, lens };
                fit
            },
        )
    }

    /// Encodes as `num` those `integers` in some `rows` that take nine bytes. It appends their whole
    /// encodings to `bytes`, says where those are, and returns the rows that it has encoded.
    #[inline(never)]
    pub fn encode_long_integers(
        &mut self,
        (integers, rows): (&Lanes<i64>, Subset),
        descending: bool,
        (bytes, places): (&mut Vec<u8>, &mut Places),
    ) -> Subset {
        let (rows, mut all) = (
            rows & subset(|at| (1 << 55..1 << 63).contains(&integers[at].unsigned_abs())),
            [[0; 9]; BATCH],
        );
        for at in members(rows).map(|at| at % BATCH) {
            let (own, len) =
                integer_bytes(integers[at].unsigned_abs(), false, (integers[at] < 0) ^ descending);
            debug_assert_eq!(len, own.len());
            let start = bytes.len() + at * own.len();
            places.set(at, start..start + len);
            (all[at], self.lens[at]) = (own, len as u32);
            self.words[at] = u64::from_be_bytes(*own.first_chunk().expect("it has nine bytes"));
        }
        bytes.extend_from_slice(all.as_flattened());
        rows
    }

    /// The values of codes of `num`, and the rows where those are natural numbers under `end`.
    #[inline(never)]
    pub fn naturals(&self, descending: bool, end: u32) -> (Lanes<u32>, Subset) {
        with_wide_vectors(
            #[inline(always)]
            || {
                let mut naturals = [0; BATCH];
                let rows = subset_by_words(
                    #[inline(always)]
                    |at| {
                        let ShortInteger { magnitude, is_negative, is_valid, .. } =
                            decode_word(self.words[at], descending);
                        naturals[at] = magnitude as u32;
                        is_valid & !is_negative & (magnitude < end.into())
                    },
                );
                (naturals, rows)
            },
        )
    }

    /// Encodes as `text` those `cells` of `text` that fit in a word, and returns them. It passes over
    /// any that a format may read as other than their bytes: empty ones, and those that start with `"` or `\`.
    #[inline(never)]
    pub fn encode_text(&mut self, text: &[u8], cells: &Places, descending: bool) -> Subset {
        with_wide_vectors(
            #[inline(always)]
            || {
                // Near the text's end the word is zeros, which need escapes.
                let (mut words, mut lens) =
                    (words_at(text, &cells.starts, Subset::MAX), [0; BATCH]);
                let encoded = subset_by_words(
                    #[inline(always)]
                    |at| {
                        let (len, past_end) =
                            (cells.lens[at], u64::MAX << (cells.lens[at] % 8 * 8));
                        let (word, first) = (words[at] & !past_end, words[at] as u8);
                        // The zero above the last byte is the terminator.
                        words[at] = (word ^ mask(descending) & !(past_end << 8)).swap_bytes();
                        lens[at] = len.wrapping_add(1);
                        let is_plain =
                            needs_escape(word | repeated(b' ') & past_end) & repeated(0x80) == 0;
                        (1..8).contains(&len) & is_plain & (first != b'"') & (first != b'\\')
                    },
                );
                *self = Self { words, lens };
                encoded
            },
        )
    }
}

/// The encodings of keys of several fields, where those have sixteen bytes at most.
pub(crate) struct CompositeCodes {
    /// The first eight bytes and the next eight, as in [`Codes`].
    pub words: [Lanes<u64>; 2],
    pub lens: Lanes<u32>,
    /// The lengths of the fields that make the group.
    pub group_lens: Lanes<u32>,
}

impl CompositeCodes {
    /// The `fields` end to end, of which the first `grouping` make the group, and the rows that fit.
    #[inline(never)]
    pub fn of<'c>(fields: impl Iterator<Item = &'c Codes>, grouping: usize) -> (Self, Subset) {
        with_wide_vectors(
            #[inline(always)]
            || {
                let (mut high, mut low, mut lens, mut group_lens) =
                    ([0; BATCH], [0; BATCH], [0_u32; BATCH], [0; BATCH]);
                for (index, field) in fields.enumerate() {
                    for at in 0..BATCH {
                        let (word, shift) = (field.words[at], lens[at] % 8 * 8);
                        let (head, tail) = (word >> shift, word << 1 << (63 - shift));
                        high[at] |= if lens[at] < 8 { head } else { 0 };
                        low[at] |= if lens[at] < 8 { tail } else { head };
                        lens[at] = lens[at].wrapping_add(field.lens[at]);
                    }
                    if index < grouping {
                        group_lens = lens;
                    }
                }
                (Self { words: [high, low], lens, group_lens }, subset(|at| lens[at] <= 16))
            },
        )
    }

    /// Appends sixteen bytes for each row, and says where among those its key is.
    #[inline(never)]
    pub fn lay_out(&self, bytes: &mut Vec<u8>, places: &mut Places) {
        with_wide_vectors(
            #[inline(always)]
            || {
                let keys = lanes(|at| [self.words[0][at], self.words[1][at]].map(u64::to_be_bytes));
                let start = bytes.len() as u32;
                *places = Places { starts: lanes(|at| start + 16 * at as u32), lens: self.lens };
                bytes.extend_from_slice(keys.as_flattened().as_flattened());
            },
        );
    }
}

/// The integer part of `units / 10^scale`, its fraction as eight digits, and whether those are right.
/// Processors divide vectors only of floats, and those are exact below 2^52.
#[inline(always)]
fn split(units: u64, scale: u8) -> (u64, u32, bool) {
    const OFFSET: f64 = (1_u64 << 52) as f64;
    let integer = |float: f64| (float + OFFSET).to_bits() ^ OFFSET.to_bits();
    let factor = |bit: u8, factor: f64| if scale & bit == 0 { 1.0 } else { factor };
    let (float, power) = (
        f64::from_bits(OFFSET.to_bits() | units) - OFFSET,
        factor(1, 1e1) * factor(2, 1e2) * factor(4, 1e4),
    );
    let whole = (float / power).floor();
    (
        integer(whole),
        integer((float - whole * power) * (1e8 / power)) as u32,
        (units < 1 << 52) & (scale < 8),
    )
}

#[cfg(test)]
mod tests {
    use super::super::{Field, Notation};
    use super::*;

    #[test]
    fn numbers_agree_with_the_encoder_of_one_cell() {
        let (mut random, mut count) = (fastrand::Rng::with_seed(9), 0);
        for round in 0..400 {
            let scales: Lanes<u8> =
                std::array::from_fn(|_| random.u8(..if round < 50 { 1 } else { 10 }));
            let units: Lanes<i64> = std::array::from_fn(|_| {
                (random.i64(..) >> random.u32(..64)).saturating_mul(10_i64.pow(random.u32(..4)))
            });
            let (field, mut codes) =
                (Field { descending: round % 2 == 1, ..Field::NUM }, Codes::EMPTY);
            for at in crate::batch::members(codes.encode_numbers(&units, &scales, field.descending))
            {
                let (cell, mut code) = (format!("{}e-{}", units[at], scales[at]), Vec::new());
                field.encode(cell.as_bytes(), &Notation::default(), &mut code).unwrap();
                assert_eq!(code.len(), codes.lens[at] as usize, "{cell}");
                code.resize(8, 0);
                assert_eq!(code, codes.words[at].to_be_bytes(), "{cell}");
                count += 1;
            }
        }
        assert!(count > 10_000);
    }

    #[test]
    fn agrees_with_the_encoder_of_one_cell() {
        let (mut random, mut count) = (fastrand::Rng::with_seed(8), 0);
        for round in 0..100 {
            let (mut text, mut cells, mut codes) = (Vec::new(), Places::EMPTY, Codes::EMPTY);
            for at in 0..BATCH {
                let start = text.len();
                text.extend(
                    (0..random.usize(..10))
                        .map(|_| random.choice(*b"\0\x01\x02aaabbb\x80\xff").unwrap()),
                );
                cells.set(at, start..text.len());
            }
            let field = Field { descending: round % 2 == 1, ..Field::TEXT };
            for at in crate::batch::members(codes.encode_text(&text, &cells, field.descending)) {
                let (cell, mut code) =
                    (&text[cells.starts[at] as usize..][..cells.lens[at] as usize], Vec::new());
                field.encode(cell, &Notation::default(), &mut code).unwrap();
                assert_eq!(code.len(), codes.lens[at] as usize);
                code.resize(8, 0);
                assert_eq!(code, codes.words[at].to_be_bytes());
                count += 1;
            }
        }
        assert!(count > 1000);
    }
}
