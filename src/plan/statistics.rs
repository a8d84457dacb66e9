//! What a sample of an input's rows says of its columns, and what its footers do.

use std::sync::{Arc, Mutex, OnceLock};

use foldhash::HashMap;

use super::TableScan;
use crate::expr::{Attribute, DataType, Expr, Number, Value, read};
use crate::format::text::Line;

/// A count in the sample says little until it is this high.
const TELLING_COUNT: usize = 4;

/// A column of integers whose range is at most this many times its rows is taken to fill it, as keys do.
const DENSE_RANGE: f64 = 16.0;

/// What has been learnt of a [`TableScan`]'s input. Nothing is read until it is asked for. Clones share it.
#[derive(Clone, Default)]
pub struct Statistics(Arc<Learnt>);

#[derive(Default)]
struct Learnt {
    /// Rows from all over the input, unless its first rows have to do.
    spread: OnceLock<Option<Vec<Line>>>,
    columns: Memo<(u32, DataType), Arc<[Value]>>,
    /// For a condition, whether it holds in each row of the sample.
    truths: Memo<Expr, Arc<[bool]>>,
    distinct: Memo<Expr, f64>,
    value_bytes: Memo<u32, Option<f64>>,
}

type Memo<K, V> = Mutex<HashMap<K, V>>;

fn remembered<K: Clone + Eq + std::hash::Hash, V: Clone>(
    memo: &Memo<K, V>,
    key: &K,
    make: impl FnOnce() -> V,
) -> V {
    let known = memo.lock().unwrap().get(key).cloned();
    known.unwrap_or_else(|| {
        let value = make();
        memo.lock().unwrap().insert(key.clone(), value.clone());
        value
    })
}

impl TableScan {
    fn sample(&self) -> &[Line] {
        let spread = self.statistics.0.spread.get_or_init(|| self.input.spread_rows());
        spread.as_deref().unwrap_or_else(|| self.input.first_rows())
    }

    /// Whether the sample can tell anything of `expr`. A regexp would be compiled again for each row.
    pub(super) fn can_sample(&self, expr: &Expr) -> bool {
        let is_cell =
            |own: &Attribute| own.relation == self.relation && own.index != Attribute::LINE;
        expr.attributes().iter().all(is_cell)
            && !expr.has_regexp()
            && (self.input.has_column_statistics() || !self.sample().is_empty())
    }

    fn read(&self, text: &[u8], attribute: Attribute) -> Option<Value> {
        read::text_as(text, attribute.data_type, self.input.notation()).ok()
    }

    /// A cell that cannot be read is null here.
    fn column(&self, attribute: Attribute) -> Arc<[Value]> {
        let index = attribute.index as usize;
        remembered(&self.statistics.0.columns, &(attribute.index, attribute.data_type), || {
            let value = |text: Option<&[u8]>| {
                text.and_then(|text| self.read(text, attribute)).unwrap_or(Value::Null)
            };
            if self.input.has_column_statistics() {
                let texts = self.input.first_values(index);
                return texts.iter().map(|text| value(text.as_deref())).collect();
            }
            let cells = self.sample().iter().map(|line| line.row().get(index));
            let texts = cells.map(|cell| cell.filter(|own| !own.is_null()).map(|own| own.text()));
            texts.map(|text| value(text.as_deref())).collect()
        })
    }

    fn values(&self, expr: &Expr) -> Vec<Value> {
        let columns = expr.attributes().into_iter().map(|own| (own, self.column(own)));
        let columns: HashMap<_, _> = columns.collect();
        let value =
            |row: usize| expr.value(&|own| columns[&own][row].clone(), self.input.notation());
        let rows = columns.values().map(|own| own.len()).min().unwrap_or(1);
        (0..rows).map(|row| value(row).unwrap_or(Value::Null)).collect()
    }

    /// The share of rows for which all `conjuncts` are true.
    pub(super) fn selectivity(&self, conjuncts: &[&Expr]) -> f64 {
        let truths = |&conjunct: &&Expr| {
            remembered(&self.statistics.0.truths, conjunct, || {
                self.values(conjunct).iter().map(|value| *value == true.into()).collect()
            })
        };
        let truths = Vec::from_iter(conjuncts.iter().map(truths));
        let rows = truths.iter().map(|own| own.len()).min().unwrap_or(0);
        let share = |count: usize| (count as f64).max(0.5) / rows.max(1) as f64;
        let passed = (0..rows).filter(|&row| truths.iter().all(|own| own[row])).count();
        if passed >= TELLING_COUNT {
            return share(passed);
        }
        // Too few rows pass to go by, so the conjuncts are taken to be independent.
        let each =
            truths.iter().map(|own| share(own[..rows].iter().filter(|&&truth| truth).count()));
        each.product::<f64>().min(share(passed + 1))
    }

    /// Roughly how many different values `expr` has in the input's `rows`. It is more often too high.
    pub(super) fn distinct(&self, expr: &Expr, rows: f64) -> f64 {
        remembered(&self.statistics.0.distinct, expr, || {
            if let Some(range) = self.stored_range(expr).filter(|&own| own <= DENSE_RANGE * rows) {
                return range.min(rows);
            }
            let mut values = self.values(expr);
            let sampled = values.len().max(1) as f64;
            values.retain(|value| !value.is_null());
            // Neighbouring rows with one value count once, as in a file that is sorted by it.
            values.dedup();
            let mut counts = HashMap::<&Value, usize>::default();
            values.iter().for_each(|value| *counts.entry(value).or_default() += 1);
            let seen = |times| counts.values().filter(|&&count| count == times).count() as f64;
            let mut distinct = rows * values.len() as f64 / sampled;
            if values.len() - counts.len() >= TELLING_COUNT {
                // Chao's estimate of the unseen values, from those seen once and twice.
                let unseen = seen(1) * (seen(1) - 1.0) / (2.0 * (seen(2) + 1.0));
                distinct = distinct.min(counts.len() as f64 + unseen);
            }
            // The first rows say nothing of the range of the later ones.
            let is_spread = self.statistics.0.spread.get().is_some_and(Option::is_some);
            distinct.min(whole_range(&values).filter(|_| is_spread).unwrap_or(f64::MAX)).max(1.0)
        })
    }

    /// How many integers or days the footers allow in `expr`, if that is a column of those.
    fn stored_range(&self, expr: &Expr) -> Option<f64> {
        let attribute = expr.as_attribute().filter(|own| {
            matches!(own.data_type, DataType::Number | DataType::Date)
                && self.input.has_column_statistics()
        })?;
        let texts = self.input.extreme_values(attribute.index as usize)?;
        whole_range(
            &texts.iter().map(|text| self.read(text, attribute)).collect::<Option<Vec<_>>>()?,
        )
    }

    /// The mean bytes of the cells of `attribute`, if the sample has any.
    pub(super) fn width(&self, attribute: Attribute) -> Option<f64> {
        if self.input.has_column_statistics() {
            return remembered(&self.statistics.0.value_bytes, &attribute.index, || {
                self.input.value_bytes(attribute.index as usize).map(|bytes| bytes as f64)
            });
        }
        let cells =
            self.sample().iter().filter_map(|line| line.row().get(attribute.index as usize));
        let (count, bytes) =
            cells.fold((0, 0), |(count, bytes), own| (count + 1, bytes + own.raw().len()));
        (count > 0).then(|| bytes as f64 / f64::from(count))
    }
}

/// How many integers or days lie between the least and the greatest of `values`, if all are such.
fn whole_range(values: &[Value]) -> Option<f64> {
    let whole = |value: &Value| match *value {
        Value::Number(Number::Small { units, scale: 0 }) | Value::Date(units) => Some(units),
        _ => None,
    };
    let wholes: Vec<i64> = values.iter().map(whole).collect::<Option<_>>()?;
    Some(wholes.iter().max()?.abs_diff(*wholes.iter().min()?) as f64 + 1.0)
}
