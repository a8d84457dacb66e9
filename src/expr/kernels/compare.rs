//! Comparisons of vectors, and `IN`.

use std::cmp::Ordering;
use std::slice::from_ref;

use crate::batch::{
    BATCH, Lanes, Places, Subset, lanes, select, subset, subset_by_words, words_at,
};
use crate::cpu::with_wide_vectors;
use crate::expr::value::float_rank;
use crate::expr::{Comparison, DataType, Expr, Texts, Value, Values, Vector};

/// Those of `rows`, where neither side is null, for which `comparison` holds.
pub fn compare(comparison: Comparison, a: &Vector<'_>, b: &Vector<'_>, rows: Subset) -> Subset {
    let holds = match (&a.values, &b.values) {
        _ if rows == 0 => 0,
        (Values::Numbers(a), Values::Numbers(b)) => a
            .with_aligned(
                b,
                rows,
                #[inline(always)]
                |a, b, _| Some(compare_integers(comparison, a, b)),
            )
            .unwrap_or_else(|| select(rows, |at| comparison.holds(a.get(at).compare(&b.get(at))))),
        (Values::Floats(a), Values::Floats(b)) => with_wide_vectors(
            #[inline(always)]
            || {
                compare_integers(
                    comparison,
                    &lanes(|at| float_rank(a[at])),
                    &lanes(|at| float_rank(b[at])),
                )
            },
        ),
        (Values::Texts(a), Values::Texts(b)) => match comparison {
            Comparison::Equal => equal_texts(a, b, rows),
            Comparison::NotEqual => !equal_texts(a, b, rows),
            _ => select(rows, |at| comparison.holds(a.get(at).cmp(b.get(at)))),
        },
        (Values::Booleans(a), Values::Booleans(b)) => {
            select(rows, |at| comparison.holds((a >> at & 1).cmp(&(b >> at & 1))))
        }
        _ => unreachable!("both sides have one type, which is not that of cells"),
    };
    holds & rows
}

/// As [`compare`], where `b` is one value in all rows. Most filters are that.
#[inline]
pub fn compare_with(
    comparison: Comparison,
    a: &Vector<'_>,
    b: &Vector<'_>,
    rows: Subset,
) -> Subset {
    match (&a.values, &b.values, comparison) {
        (Values::Numbers(numbers), Values::Numbers(constant), _)
            if constant.wide == 0
                && let Some(units) =
                    numbers.align_constant((constant.units[0], constant.scales[0]), rows) =>
        {
            rows & with_wide_vectors(
                #[inline(always)]
                || compare_integers(comparison, &numbers.units, &[units; BATCH]),
            )
        }
        (Values::Texts(texts), Values::Texts(_), Comparison::Equal) => {
            find_texts(texts, from_ref(b), rows)
        }
        (Values::Texts(texts), Values::Texts(_), Comparison::NotEqual) => {
            rows & !find_texts(texts, from_ref(b), rows)
        }
        _ => compare(comparison, a, b, rows),
    }
}

#[inline(always)]
fn compare_integers(comparison: Comparison, a: &Lanes<i64>, b: &Lanes<i64>) -> Subset {
    match comparison {
        Comparison::Equal => subset_by_words(|at| a[at] == b[at]),
        Comparison::NotEqual => subset_by_words(|at| a[at] != b[at]),
        Comparison::Less => subset_by_words(|at| a[at] < b[at]),
        Comparison::LessOrEqual => subset_by_words(|at| a[at] <= b[at]),
        Comparison::Greater => subset_by_words(|at| a[at] > b[at]),
        Comparison::GreaterOrEqual => subset_by_words(|at| a[at] >= b[at]),
    }
}

/// The first eight bytes of the text in row `at`, with zeros for those that it lacks.
#[inline(always)]
fn first_word(texts: &Texts<'_>, at: usize) -> u64 {
    let (start, len) = texts.places.get(at);
    word_at(&texts.bytes, start) & first_bytes(len)
}

#[inline(always)]
fn word_at(padded: &[u8], start: u32) -> u64 {
    u64::from_le_bytes(padded[start as usize..][..8].try_into().expect("texts are padded"))
}

/// The bits of a word that the first `len` bytes of a text fill.
#[inline(always)]
fn first_bytes(len: u32) -> u64 {
    !u64::MAX.unbounded_shl(8 * len.min(8))
}

#[inline(always)]
fn equal_texts(a: &Texts<'_>, b: &Texts<'_>, rows: Subset) -> Subset {
    with_wide_vectors(
        #[inline(always)]
        || {
            let as_long = subset(|at| a.places.lens[at] == b.places.lens[at]) & rows;
            let alike = select(as_long, |at| first_word(a, at) == first_word(b, at));
            let long = subset(|at| a.places.lens[at] > 8) & alike;
            alike ^ select(long, |at| a.get(at) != b.get(at))
        },
    )
}

/// Those of `rows` whose `texts` are among some constant `items`.
fn find_texts(texts: &Texts<'_>, items: &[Vector<'_>], rows: Subset) -> Subset {
    with_wide_vectors(
        #[inline(always)]
        || {
            let Places { starts, lens } = &*texts.places;
            let (words, mut found) = (words_at(&texts.bytes, starts, rows), 0);
            for item in items.iter().filter_map(Vector::as_texts) {
                let (word, text) = (first_word(item, 0), item.get(0));
                let kept = first_bytes(text.len() as u32);
                let alike =
                    subset(|at| (words[at] & kept == word) & (lens[at] == text.len() as u32))
                        & rows;
                found |= match text.len() {
                    ..=8 => alike,
                    // Two more words cover these, which is quicker than a call.
                    len @ ..=24 => {
                        let same_at = |at: usize, offset: u32| {
                            word_at(&texts.bytes, starts[at] + offset) == word_at(text, offset)
                        };
                        let last = len as u32 - 8;
                        select(alike, |at| same_at(at, last.min(8)) & same_at(at, last))
                    }
                    _ => select(alike, |at| texts.get(at) == text),
                };
            }
            found
        },
    )
}

/// The list of an `IN`, where all its items are constants.
pub struct ConstantSet {
    pub has_null: bool,
    /// The other items, in order.
    sorted: Vec<Value>,
    /// The same items, if they are so few that comparing with each is quicker than a search.
    few: Option<Vec<Vector<'static>>>,
    data_type: DataType,
}

impl ConstantSet {
    const MOST_FEW: usize = 16;

    pub fn new(items: &[Expr]) -> Option<Self> {
        let data_type = items.first()?.data_type;
        let mut sorted =
            items.iter().map(|item| item.as_literal().cloned()).collect::<Option<Vec<_>>>()?;
        sorted.retain(|value| !value.is_null());
        sorted.sort_by(order);
        let few = (sorted.len() <= Self::MOST_FEW)
            .then(|| sorted.iter().map(|value| Vector::constant(value, data_type)).collect());
        Some(Self { has_null: sorted.len() < items.len(), sorted, few, data_type })
    }

    /// Those of `rows`, which are not null, whose values in `sought` are in the set.
    pub fn find(&self, sought: &Vector<'_>, rows: Subset) -> Subset {
        match (&self.few, &sought.values) {
            (Some(items), Values::Texts(texts)) => find_texts(texts, items, rows),
            (Some(items), _) => items
                .iter()
                .fold(0, |found, item| found | compare_with(Comparison::Equal, sought, item, rows)),
            (None, Values::Texts(texts)) => select(rows, |at| {
                let order = |item: &Value| match item {
                    Value::Text(item) => item[..].cmp(texts.get(at)),
                    _ => unreachable!("the items are texts"),
                };
                self.sorted.binary_search_by(order).is_ok()
            }),
            (None, _) => select(rows, |at| {
                let value = sought.value(at, self.data_type);
                self.sorted.binary_search_by(|item| order(item, &value)).is_ok()
            }),
        }
    }
}

fn order(a: &Value, b: &Value) -> Ordering {
    a.compare(b).expect("neither is null")
}
