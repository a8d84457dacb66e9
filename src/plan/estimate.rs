//! Guesses at the size of a plan's rows. They depend on the plan and its inputs alone.
//!
//! A filter of a scan is tried on a sample of its rows. A join is taken to follow a foreign key: before any
//! filters, each row of one side has its key among those of the side with fewer different keys.

use std::sync::Arc;

use foldhash::HashMap;

use super::{How, Join, JoinKey, Plan, Side, TableScan};
use crate::expr::{Attribute, Comparison, Expr, ExprKind, Function, RelationId};

/// What a packed number takes, and a text of which nothing is known.
const NUMBER_BYTES: f64 = 8.0;
const TEXT_BYTES: f64 = 32.0;

/// The size that is assumed of a pipe. It is large, as a pipe cannot be read again if a guess is too low.
const PIPE: Estimate = Estimate { rows: 1e8, row_bytes: 100.0 };

/// The largest computed column that is traced back to its scan.
const MOST_TRACED_TERMS: usize = 64;

/// The shares of rows that conditions are taken to keep, where no sample tells.
const EQUALITY_SHARE: f64 = 0.1;
const OTHER_SHARE: f64 = 0.3;

/// Rough CPU times in nanoseconds, for rules that weigh one plan against another.
pub(super) mod cost {
    /// Starting one more dataflow.
    pub const DATAFLOW: f64 = 2e6;
    /// Taking a row through an exchange.
    pub const EXCHANGE: f64 = 60.0;
    /// Looking a row up in a small hash table.
    pub const PROBE: f64 = 2.0;
    /// Keeping a narrow row in a spill file, and reading it back for two uses.
    pub const KEEP_ROW: f64 = 60.0;

    /// Decoding a key and a filter's columns for one row of a columnar file.
    pub const DECODE_ROW: f64 = 20.0;

    /// Reading text and finding its cells, for each byte and each row.
    pub const READ_BYTE: f64 = 0.5;
    pub const READ_ROW: f64 = 10.0;

    /// Keeping one row of so many `columns` and `bytes` for some `uses`.
    pub fn keep(columns: usize, bytes: f64, uses: usize) -> f64 {
        columns as f64 * (6.0 + 2.0 * uses as f64) + bytes * (0.4 + 0.1 * uses as f64)
    }
}

/// Roughly how many rows a plan has, and how long they are.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// The rows.
    pub rows: f64,
    /// The bytes of the text that each comes from.
    pub row_bytes: f64,
}

impl Estimate {
    /// The bytes of all rows.
    pub fn bytes(self) -> f64 {
        self.rows * self.row_bytes
    }
}

impl Plan {
    /// Its size, unless it reads a pipe.
    pub fn estimate(&self) -> Option<Estimate> {
        self.is_repeatable().then(|| Estimator::default().estimate(self))
    }

    /// How many different combinations of values `exprs` have in it before any filter, if anything tells.
    pub(crate) fn distinct<'a>(&self, exprs: impl Iterator<Item = &'a Expr>) -> Option<f64> {
        let mut estimator = Estimator::default();
        self.is_repeatable().then(|| estimator.estimate(self))?;
        Some(estimator.distinct(exprs)).filter(|distinct| distinct.is_finite())
    }

    /// The size of its rows with only some `columns`, unless it reads a pipe.
    pub(crate) fn estimate_of<'a>(
        &self,
        columns: impl IntoIterator<Item = &'a Attribute>,
    ) -> Option<Estimate> {
        let mut estimator = Estimator::default();
        let whole = self.is_repeatable().then(|| estimator.estimate(self))?;
        Some(Estimate { row_bytes: estimator.width(columns).min(whole.row_bytes), ..whole })
    }
}

/// Estimates plans, and remembers where their attributes come from.
#[derive(Default)]
pub(super) struct Estimator {
    scans: HashMap<RelationId, TableScan>,
    /// For an attribute that is computed or renamed, its expression over those of scans and other nodes.
    definitions: HashMap<Attribute, Expr>,
    /// The rows of the nodes other than scans that define attributes.
    rows: HashMap<RelationId, f64>,
    /// It holds each shared plan, so that no other can get its address.
    shared: HashMap<*const Plan, (Arc<Plan>, Estimate)>,
}

impl Estimator {
    pub fn estimate(&mut self, plan: &Plan) -> Estimate {
        let inputs: Vec<_> = plan.inputs().into_iter().map(|input| self.estimate(input)).collect();
        let with_rows = |rows: f64| Estimate { rows: rows.max(1.0), ..inputs[0] };
        match plan {
            Plan::Scan(scan) => {
                self.scans.entry(scan.relation).or_insert_with(|| scan.clone());
                self.scan(scan)
            }
            Plan::Values(values) => {
                let rows = values.rows.len().max(1) as f64;
                self.rows.extend(values.attributes.first().map(|own| (own.relation, rows)));
                Estimate { rows, row_bytes: self.width(&values.attributes) }
            }
            Plan::Shared(shared) => {
                let key = Arc::as_ptr(&shared.input);
                if !self.shared.contains_key(&key) {
                    let size = self.estimate(&shared.input);
                    self.shared.insert(key, (Arc::clone(&shared.input), size));
                }
                shared.columns.iter().for_each(|&(own, source)| self.define(own, &source.into()));
                self.shared[&key].1
            }
            Plan::Filter(filter) => with_rows(
                inputs[0].rows * self.selectivity(std::slice::from_ref(&filter.condition)),
            ),
            Plan::Compute(compute) => {
                compute.columns.iter().for_each(|(own, expr)| self.define(*own, expr));
                inputs[0]
            }
            Plan::Window(_) => inputs[0],
            Plan::Aggregation(aggregation) => {
                let keys = aggregation.keys.iter().map(|key| &key.1.expr);
                let rows = inputs[0].rows.min(self.distinct(keys));
                aggregation.keys.iter().for_each(|(own, key)| self.define(*own, &key.expr));
                self.rows.extend(aggregation.attributes().map(|own| (own.relation, rows)));
                with_rows(rows)
            }
            Plan::Sort(sort) => {
                let groups = || self.distinct(sort.keys.iter().map(|key| &key.expr));
                let first = sort.first.map(|first| first as f64 * groups());
                let limits = first.into_iter().chain(sort.limit.map(|limit| limit as f64));
                with_rows(limits.fold(inputs[0].rows, f64::min))
            }
            Plan::Join(join) => self.join(join, inputs[0], inputs[1]),
            Plan::Union(_) | Plan::Difference(_) | Plan::MapReduce(_) if inputs.is_empty() => PIPE,
            Plan::Union(_) | Plan::Difference(_) | Plan::MapReduce(_) => {
                let rows = inputs.iter().map(|input| input.rows).sum();
                if let Plan::Union(union) = plan {
                    self.rows.extend(union.attributes.first().map(|own| (own.relation, rows)));
                }
                with_rows(rows)
            }
        }
    }

    pub fn scan(&self, scan: &TableScan) -> Estimate {
        scan.input.estimated_rows().map_or(PIPE, |rows| {
            let rows = rows.max(1) as f64;
            Estimate { rows, row_bytes: scan.input.text_size(0) as f64 / rows }
        })
    }

    /// What it [costs](cost) to read a few columns of `scan`.
    pub fn cost_of_scan(&self, scan: &TableScan) -> f64 {
        let size = self.scan(scan);
        match scan.is_columnar() {
            true => cost::DECODE_ROW * size.rows,
            false => cost::READ_BYTE * size.bytes() + cost::READ_ROW * size.rows,
        }
    }

    /// The size of a `join` whose inputs have been estimated at `left` and `right`.
    pub fn join(&self, join: &Join, left: Estimate, right: Estimate) -> Estimate {
        if join.mark.is_some() {
            return left;
        }
        let row_bytes = left.row_bytes + if join.how.has_pairs() { right.row_bytes } else { 0.0 };
        let passed = self.selectivity(join.condition.as_slice());
        let rows = match join.how {
            How::Semi => left.rows * self.matched_share(right.rows, &join.keys) * passed.sqrt(),
            // Few rows are left of an anti join that follows a foreign key, but it is asked for those.
            How::Anti => {
                left.rows * (1.0 - self.matched_share(right.rows, &join.keys)).max(OTHER_SHARE)
            }
            _ if join.as_of.is_some() => left.rows,
            how => {
                let kept = |side, rows| if how.keeps_unmatched(side) { rows } else { 0.0 };
                let pairs = self.pairs(left.rows, right.rows, &join.keys) * passed;
                pairs.max(kept(Side::Left, left.rows)).max(kept(Side::Right, right.rows))
            }
        };
        Estimate { rows: rows.clamp(1.0, 1e30), row_bytes }
    }

    /// How many pairs of rows have the same `keys`.
    pub fn pairs(&self, left: f64, right: f64, keys: &[JoinKey]) -> f64 {
        left * right / self.domain(keys).unwrap_or(left.min(right))
    }

    /// The share of left rows that have their `keys` among so many `right` rows.
    pub fn matched_share(&self, right: f64, keys: &[JoinKey]) -> f64 {
        self.domain(keys).map_or(1.0, |domain| (right / domain).min(1.0))
    }

    /// How many different `keys` both sides would have without their filters, if anything tells.
    fn domain(&self, keys: &[JoinKey]) -> Option<f64> {
        let left = self.distinct(keys.iter().map(|key| &key.left));
        Some(left.min(self.distinct(keys.iter().map(|key| &key.right))))
            .filter(|own| own.is_finite())
    }

    /// How many different combinations of values `exprs` have before any filter. Infinite if nothing tells.
    pub fn distinct<'a>(&self, exprs: impl Iterator<Item = &'a Expr>) -> f64 {
        // The columns of one relation have no more combinations than it has rows.
        let mut relations: Vec<(RelationId, f64)> = Vec::new();
        for expr in exprs.map(|expr| self.traced(expr)) {
            let is_sampled = self.sampled_by(&expr).is_some();
            let parts = if is_sampled {
                vec![expr]
            } else {
                expr.attributes().into_iter().map(Expr::from).collect()
            };
            for part in parts {
                let relation = part.attributes()[0].relation;
                let scanned = self.scans.get(&relation).map(|scan| self.scan(scan).rows);
                let rows = scanned.or(self.rows.get(&relation).copied()).unwrap_or(f64::INFINITY);
                let distinct =
                    self.sampled_by(&part).map_or(rows, |scan| scan.distinct(&part, rows));
                match relations.iter_mut().find(|own| own.0 == relation) {
                    Some((_, combinations)) => *combinations = rows.min(*combinations * distinct),
                    None => relations.push((relation, distinct)),
                }
            }
        }
        relations.iter().map(|own| own.1).product()
    }

    /// The share of rows for which all `conditions` are true.
    pub fn selectivity(&self, conditions: &[Expr]) -> f64 {
        let conjuncts = conditions.iter().flat_map(|own| self.traced(own).into_conjuncts());
        let conjuncts: Vec<_> = conjuncts.collect();
        let (mut share, mut sampled) = (1.0, Vec::<(&TableScan, Vec<&Expr>)>::new());
        for conjunct in &conjuncts {
            match self.sampled_by(conjunct) {
                Some(scan) => {
                    match sampled.iter_mut().find(|own| own.0.relation == scan.relation) {
                        Some((_, others)) => others.push(conjunct),
                        None => sampled.push((scan, vec![conjunct])),
                    }
                }
                None => share *= usual_share(conjunct),
            }
        }
        sampled.iter().fold(share, |share, (scan, conjuncts)| share * scan.selectivity(conjuncts))
    }

    /// The bytes of a row of `columns`.
    pub fn width<'a>(&self, columns: impl IntoIterator<Item = &'a Attribute>) -> f64 {
        let width = |&column: &Attribute| {
            if !column.data_type.is_text() {
                return NUMBER_BYTES;
            }
            let source =
                self.traced(&column.into()).attributes().first().copied().unwrap_or(column);
            self.scans.get(&source.relation).map_or(TEXT_BYTES, |scan| {
                scan.width(source).map_or_else(|| self.scan(scan).row_bytes, |bytes| bytes + 1.0)
            })
        };
        columns.into_iter().map(width).sum()
    }

    fn define(&mut self, attribute: Attribute, expr: &Expr) {
        let traced = self.traced(expr);
        if traced.size() <= MOST_TRACED_TERMS {
            self.definitions.insert(attribute, traced);
        }
    }

    fn traced(&self, expr: &Expr) -> Expr {
        expr.substitute(&|attribute| self.definitions.get(&attribute).cloned())
    }

    /// The scan on whose sample a traced `expr` can be evaluated.
    fn sampled_by(&self, expr: &Expr) -> Option<&TableScan> {
        self.scans.get(&expr.attributes().first()?.relation).filter(|scan| scan.can_sample(expr))
    }
}

/// The share of rows that conditions of this form tend to keep.
fn usual_share(condition: &Expr) -> f64 {
    let ExprKind::Call(function, arguments) = &condition.kind else { return 0.5 };
    let shares = arguments.iter().map(usual_share);
    match function {
        Function::And => shares.product(),
        Function::Or => 1.0 - shares.map(|share| 1.0 - share).product::<f64>(),
        Function::Not => 1.0 - shares.product::<f64>(),
        Function::Compare(Comparison::NotEqual) => 1.0 - EQUALITY_SHARE,
        Function::Compare(Comparison::Equal) | Function::NotDistinct | Function::IsNull => {
            EQUALITY_SHARE
        }
        Function::In => (EQUALITY_SHARE * (arguments.len() - 1) as f64).min(0.5),
        _ => OTHER_SHARE,
    }
}
