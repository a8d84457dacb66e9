//! Reads the keys of a batch's rows for a hash join, each as one word.
//!
//! A key that fits in a word is that word: an integer, a few small integers, or a text of up to 16 digits or
//! 7 bytes. Any other key is *spelled*. Its word is a hash, and its encoded bytes are compared too. Which kind a
//! key is depends on its value alone, so `7.0` meets `7`.

use rapidhash::v3::rapidhash_v3;

use crate::batch::{BATCH, Lanes, Places, Subset, members, select, subset};
use crate::cpu::with_wide_vectors;
use crate::exec::keys::{EncodedKeys, KeyEncoder};
use crate::exec::pipeline::PipelineBuilder;
use crate::expr::{Batch, Values};
use crate::key::{Integers, KeyType};
use crate::plan::SortKey;
use crate::shuffle::Padded;
use crate::{KeyLayout, Result};

/// The most integers that share a word.
const MOST_INTEGERS: usize = 4;

const MOST_DIGITS: usize = 16;

/// Any other text of up to this many bytes is its word's low bytes, under its length. No digits reach that high.
const MOST_BYTES: usize = 7;

/// For each length, how many shorter texts of digits there are. Adding that to a text's value keeps `07` apart
/// from `7`, and a run of numbers dense.
const SHORTER_TEXTS: [u64; MOST_DIGITS + 1] = {
    let (mut counts, mut len) = ([0; MOST_DIGITS + 1], 1);
    while len <= MOST_DIGITS {
        counts[len] = counts[len - 1] * 10 + 1;
        len += 1;
    }
    counts
};

/// Which keys of a layout fit in a word.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WordForm {
    /// Those whose fields are all integers of so many bits.
    Integers {
        bits: u32,
    },
    /// Short texts, and longer ones of digits.
    Text,
    None,
}

impl WordForm {
    pub fn of(layout: &KeyLayout) -> Self {
        let fields = layout.fields();
        if layout.is_bare() {
            Self::Text
        } else if fields.len() <= MOST_INTEGERS && fields.iter().all(|own| own.kind == KeyType::Num)
        {
            Self::Integers { bits: u64::BITS / fields.len().max(1) as u32 }
        } else {
            Self::None
        }
    }

    /// Appends the encoded key of a `word`, which may be the hash of a `spelling`.
    #[inline]
    pub fn restore(
        self,
        (word, spelling): (u64, Option<Padded<'_>>),
        layout: &KeyLayout,
        key: &mut Vec<u8>,
    ) {
        match spelling {
            Some(spelling) => spelling.append_to(key),
            None => self.encode(word, layout, key),
        }
    }

    /// Appends the encoded key that `word` is.
    pub fn encode(self, word: u64, layout: &KeyLayout, out: &mut Vec<u8>) {
        match self {
            Self::Integers { bits } => {
                for (index, field) in (1..).zip(layout.fields()) {
                    let highest = (word << (u64::BITS - index * bits)) as i64;
                    field.encode_int(highest >> (u64::BITS - bits), out);
                }
            }
            Self::Text if let [text @ .., len @ 1..=u8::MAX] = word.to_le_bytes() => {
                out.extend_from_slice(&text[..len.into()]);
            }
            Self::Text => {
                let len = SHORTER_TEXTS.partition_point(|&shorter| shorter <= word) - 1;
                out.extend(format!("{:0len$}", word - SHORTER_TEXTS[len]).bytes());
            }
            Self::None => unreachable!("all its keys are spelled"),
        }
    }
}

/// The keys of one batch.
pub(super) struct KeyWords<'k> {
    pub words: &'k Lanes<u64>,
    /// The live rows, but for those with a null that matches nothing.
    pub rows: Subset,
    pub spelled: Subset,
    bytes: &'k [u8],
    places: &'k Places,
}

impl<'k> KeyWords<'k> {
    /// The keys of some `rows`, none of which is spelled.
    #[inline(always)]
    pub fn of_words(words: &'k Lanes<u64>, rows: Subset) -> Self {
        Self { words, rows, spelled: 0, bytes: &[], places: &Places::EMPTY }
    }

    /// The encoded key of the row `at`, if that is spelled.
    #[inline(always)]
    pub fn spelling(&self, at: usize) -> Option<Padded<'_>> {
        (self.spelled >> at & 1 == 1).then(|| Padded::at(self.bytes, self.places.get(at)))
    }
}

/// Reads the keys of one input of a hash join.
#[derive(Clone)]
pub(in crate::exec) struct JoinKeys {
    layout: KeyLayout,
    form: WordForm,
    slots: Vec<usize>,
    encoded: EncodedKeys,
    nulls: Nulls,
    words: Lanes<u64>,
    /// Whether the last batch started with a text of digits.
    had_digits: bool,
}

/// The fields in which a null matches nothing.
#[derive(Clone)]
enum Nulls {
    AllStrict,
    NoneStrict,
    Strict(Box<EncodedKeys>),
}

impl JoinKeys {
    /// For `keys` of `layout`, each with whether a null there matches nothing.
    pub fn new(
        keys: &[(SortKey, bool)],
        layout: &KeyLayout,
        pipeline: &mut PipelineBuilder,
    ) -> Result<Self> {
        let all = Vec::from_iter(keys.iter().map(|key| key.0.clone()));
        let strict = Vec::from_iter(keys.iter().filter(|key| key.1).map(|key| key.0.clone()));
        let nulls = match strict.len() {
            len if len == all.len() => Nulls::AllStrict,
            0 => Nulls::NoneStrict,
            _ => Nulls::Strict(EncodedKeys::new(KeyEncoder::new(&strict, false, pipeline)?).into()),
        };
        Ok(Self {
            layout: layout.clone(),
            form: WordForm::of(layout),
            slots: all.iter().map(|key| pipeline.slot(&key.expr)).collect::<Result<_>>()?,
            encoded: EncodedKeys::new(KeyEncoder::new(&all, layout.is_bare(), pipeline)?),
            nulls,
            words: [0; BATCH],
            had_digits: true,
        })
    }

    /// Reads the live rows of `batch`, and rejects one whose key cannot be read.
    #[inline(always)]
    pub(super) fn read<'k>(&'k mut self, batch: &'k Batch<'_>) -> KeyWords<'k> {
        let (mut fitted, mut unmatched) = (0, 0);
        if let WordForm::Integers { bits } = self.form {
            (fitted, unmatched) = self.read_integers(batch, bits);
        }
        if batch.live() & !(fitted | unmatched) != 0 {
            return self.read_encoded(batch, fitted);
        }
        KeyWords::of_words(&self.words, batch.live() & fitted)
    }

    /// Makes the words of the keys that are plainly integers. Returns those rows, and some that match nothing.
    #[inline(never)]
    fn read_integers(&mut self, batch: &Batch<'_>, bits: u32) -> (Subset, Subset) {
        let (mut fitted, mut nulls, words) = (Subset::MAX, 0, &mut self.words);
        for (index, &slot) in self.slots.iter().enumerate() {
            let (vector, read);
            vector = batch.vector(slot);
            let integers: &Lanes<i64> = match &vector.values {
                Values::Numbers(numbers) => {
                    fitted &= vector.valid & !numbers.wide & subset(|at| numbers.scales[at] == 0);
                    &numbers.units
                }
                Values::Cells(cells) => {
                    read = Integers::read(&cells.raw.bytes, &cells.raw.places);
                    fitted &= read.plain & !cells.unusual;
                    &read.values
                }
                _ => return (0, 0),
            };
            nulls |= !vector.valid;
            fitted &= with_wide_vectors(
                #[inline(always)]
                || {
                    if bits == u64::BITS {
                        *words = crate::batch::lanes(|at| integers[at] as u64);
                        return Subset::MAX;
                    }
                    subset(
                        #[inline(always)]
                        |at| {
                            let fits;
                            (words[at], fits) = with_integer(words[at], index, bits, integers[at]);
                            fits
                        },
                    )
                },
            );
        }
        (fitted, if let Nulls::AllStrict = self.nulls { nulls } else { 0 })
    }

    /// Reads all keys but those that have been `fitted` from their encodings.
    #[inline(never)]
    fn read_encoded<'k>(&'k mut self, batch: &'k Batch<'_>, mut fitted: Subset) -> KeyWords<'k> {
        let Self { layout, form, encoded, nulls, words, had_digits, .. } = self;
        let (bytes, places, has_no_null) = encoded.read_padded(batch);
        let can_match = match nulls {
            Nulls::AllStrict => has_no_null,
            Nulls::NoneStrict => Subset::MAX,
            Nulls::Strict(fields) => fields.read_padded(batch).2,
        };
        let (rows, key) = (batch.live() & can_match, |at| Padded::at(bytes, places.get(at)));
        if *form == WordForm::Text && *had_digits {
            fitted = read_digits(bytes, places, words);
        }
        let word_of = |key: Padded<'_>| match *form {
            WordForm::Integers { bits } => (0..layout.fields().len()).try_fold(0, |word, index| {
                let (word, fits) = with_integer(word, index, bits, layout.int(key.bytes(), index)?);
                fits.then_some(word)
            }),
            WordForm::Text => digits_word(key.bytes()).or_else(|| short_word(key)),
            WordForm::None => None,
        };
        let spelled = select(rows & !fitted, |at| {
            let word = word_of(key(at));
            words[at] = word.unwrap_or_else(|| hash(key(at)));
            word.is_none()
        });
        let first = rows.trailing_zeros() as usize % BATCH;
        *had_digits = spelled >> first & 1 == 0 && words[first] >> (8 * MOST_BYTES) == 0;
        debug_assert!(members(rows & fitted).all(|at| word_of(key(at)) == Some(words[at])));
        KeyWords { words, rows, spelled, bytes, places }
    }
}

/// The `word` of some earlier integers with one more as its field `index`, and whether that fits in `bits`.
#[inline(always)]
fn with_integer(word: u64, index: usize, bits: u32, integer: i64) -> (u64, bool) {
    let (unused, earlier) = (u64::BITS - bits, if index == 0 { 0 } else { word });
    let field = (integer << unused) as u64 >> unused << (index as u32 * bits);
    (earlier | field, integer << unused >> unused == integer)
}

/// Makes the words of most texts of digits, and returns those rows.
#[inline(always)]
fn read_digits(bytes: &[u8], places: &Places, words: &mut Lanes<u64>) -> Subset {
    let Integers { values, plain, .. } = Integers::read(bytes, places);
    with_wide_vectors(
        #[inline(always)]
        || {
            plain
                & subset(
                    #[inline(always)]
                    |at| {
                        let shorter = SHORTER_TEXTS[(places.lens[at] as usize).min(MOST_DIGITS)];
                        words[at] = shorter.wrapping_add(values[at] as u64);
                        // Any other may have a sign.
                        values[at] > 0
                    },
                )
        },
    )
}

#[inline(always)]
fn digits_word(text: &[u8]) -> Option<u64> {
    let shorter = SHORTER_TEXTS.get(text.len()).filter(|_| !text.is_empty())?;
    let push =
        |value: u64, byte: &u8| byte.is_ascii_digit().then(|| value * 10 + u64::from(byte - b'0'));
    Some(shorter + text.iter().try_fold(0, push)?)
}

#[inline(always)]
fn short_word(text: Padded<'_>) -> Option<u64> {
    let word = text.head()[0] | (text.len() as u64) << (8 * MOST_BYTES);
    (1..=MOST_BYTES).contains(&text.len()).then_some(word)
}

#[inline(always)]
fn hash(key: Padded<'_>) -> u64 {
    if key.len() > size_of::<[u64; 2]>() {
        return rapidhash_v3(key.bytes());
    }
    let [first, second] = key.head();
    let product = u128::from(first ^ 0x2d35_8dcc_aa6c_78a5)
        * u128::from(second ^ 0x8bb8_4b93_962e_acc9 ^ (key.len() as u64) << 56);
    (product >> 64) as u64 ^ product as u64
}
