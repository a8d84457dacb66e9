//! Hands the conditions that follow a scan, and the hash joins that drop its rows, to its reader.
//!
//! The pipeline still checks them all. So a row may pass here that does not there, and one that a condition
//! fails on does pass, for the pipeline to report.

use std::sync::{Arc, Mutex, OnceLock};

use super::bounds::{ColumnBounds, may_be_true};
use super::filter_stages::FilterStages;
use super::join::{JoinKeys, JoinTable, Probe};
use super::keys::{EncodedKeys, KeyEncoder};
use super::pipeline::{PipelineBuilder, Runner};
use super::sources::ValuesOperator;
use crate::expr::{Attribute, Batch, DataType, Expr, RelationId, SlotTable};
use crate::format::typed::{Bounds, ColumnChunk, ScanFilter, StoredType};
use crate::key::KeyType;
use crate::plan::{SortKey, TableScan};
use crate::{Input, KeyLayout, Result};

/// The [`ScanFilter`] of one scan. The lowering adds to it until the scan's first row is read.
pub(super) struct PushedFilter {
    relation: RelationId,
    input: Input,
    pushed: Mutex<Pushed>,
    prepared: OnceLock<Prepared>,
}

#[derive(Default)]
struct Pushed {
    conditions: Vec<Expr>,
    joins: Vec<RuntimeFilter>,
}

/// A hash join that drops the rows which have no match.
struct RuntimeFilter {
    keys: Vec<SortKey>,
    layout: KeyLayout,
    table: Arc<JoinTable>,
}

struct Prepared {
    conditions: Vec<Expr>,
    /// The joins whose keys are in the order of their columns, each with its columns.
    key_ranges: Vec<(Vec<Attribute>, EncodedKeys, Arc<JoinTable>)>,
    columns: Vec<usize>,
    stages: FilterStages,
    runner: Runner,
}

impl PushedFilter {
    /// For those `conditions` that read only columns of `scan`.
    pub fn new(scan: &TableScan, conditions: Vec<Expr>) -> Self {
        let (relation, input, prepared) = (scan.relation, scan.input.clone(), OnceLock::new());
        let filter = Self { relation, input, pushed: Mutex::default(), prepared };
        let own = conditions.into_iter().filter(|condition| filter.can_evaluate(condition));
        filter.pushed.lock().unwrap().conditions = own.collect();
        filter
    }

    /// Adds a join that drops the rows whose `keys` are null or not in `table`.
    pub fn add_join(&self, keys: Vec<SortKey>, layout: &KeyLayout, table: &Arc<JoinTable>) {
        if !keys.is_empty() && keys.iter().all(|key| self.can_evaluate(&key.expr)) {
            let join = RuntimeFilter { keys, layout: layout.clone(), table: Arc::clone(table) };
            self.pushed.lock().unwrap().joins.push(join);
        }
    }

    fn can_evaluate(&self, expr: &Expr) -> bool {
        let is_own =
            |own: &Attribute| own.relation == self.relation && own.index != Attribute::LINE;
        expr.attributes().iter().all(is_own)
    }

    /// Whether the order of a file's statistics is that of the values of `attribute`.
    fn has_bounds(&self, attribute: Attribute) -> bool {
        match self.input.stored_types().and_then(|types| types.get(attribute.index as usize)) {
            Some(StoredType::Text) => attribute.data_type == DataType::Text,
            Some(StoredType::Timestamp { .. }) => attribute.data_type == DataType::Timestamp,
            Some(stored) => {
                DataType::of_stored(stored) == Some(attribute.data_type)
                    && !attribute.data_type.is_text()
            }
            None => false,
        }
    }

    fn prepared(&self) -> &Prepared {
        let prepare = || self.prepare().expect("the pipeline has prepared the same expressions");
        self.prepared.get_or_init(prepare)
    }

    fn prepare(&self) -> Result<Prepared> {
        let Pushed { conditions, joins } = std::mem::take(&mut *self.pushed.lock().unwrap());
        let keys = joins.iter().flat_map(|join| &join.keys).map(|key| &key.expr);
        let mut needed = Vec::from_iter(conditions.iter().chain(keys).flat_map(Expr::attributes));
        needed.sort();
        needed.dedup();
        let mut columns = Vec::from_iter(needed.iter().map(|own| own.index as usize));
        columns.dedup();
        let table = SlotTable {
            declared: super::scan::declared(&self.input, &columns),
            notation: self.input.notation().clone(),
            ..SlotTable::default()
        };
        let source = Box::new(ValuesOperator::default());
        let mut pipeline = PipelineBuilder::of_columns(source, table, &needed);
        let mut stages = FilterStages::of_conditions(&conditions, &mut pipeline)?;
        let mut key_ranges = Vec::new();
        for RuntimeFilter { keys, layout, table } in joins {
            let encoder =
                EncodedKeys::new(KeyEncoder::new(&keys, layout.is_bare(), &mut pipeline)?);
            let attributes = keys.iter().map(|key| self.ordered_column(key)).collect::<Option<_>>();
            key_ranges.extend(attributes.map(|own| (own, encoder, Arc::clone(&table))));
            let strict = Vec::from_iter(keys.iter().map(|key| (key.clone(), true)));
            let probe = Probe::semi(JoinKeys::new(&strict, &layout, &mut pipeline)?, table);
            pipeline.probe(probe);
            stages.end_stage(keys.iter().map(|key| &key.expr), &pipeline);
        }
        Ok(Prepared { conditions, key_ranges, columns, stages, runner: pipeline.finish().runner })
    }

    /// The column that `key` is, if the encoded keys are in the order of that column's statistics.
    fn ordered_column(&self, key: &SortKey) -> Option<Attribute> {
        let attribute = key.expr.as_attribute().filter(|&own| self.has_bounds(own))?;
        let is_ordered = match attribute.data_type {
            // Statistics leave NaN out.
            DataType::Float => false,
            DataType::Text => key.field.kind == KeyType::Text,
            _ => true,
        };
        (is_ordered && !key.field.descending).then_some(attribute)
    }

    /// Whether any key of `table` lies between the least and the greatest values of some `columns`.
    fn overlaps(
        &self,
        (columns, keys, table): &(Vec<Attribute>, EncodedKeys, Arc<JoinTable>),
        bounds: &dyn Fn(usize) -> Bounds,
    ) -> bool {
        if table.is_empty() {
            return false;
        }
        let mut ends = ColumnChunk { len: 2, ..ColumnChunk::default() };
        for column in columns.iter().map(|own| own.index as usize) {
            let Bounds { range, may_have_values, .. } = bounds(column);
            let Some(range) = range.filter(|_| may_have_values) else { return may_have_values };
            ends.columns.resize(ends.columns.len().max(column + 1), Default::default());
            ends.columns[column] = range;
        }
        let (mut batch, mut keys) =
            (Batch::of_columns(self.prepared().runner.table(), &ends, 0), keys.clone());
        batch.advance(true);
        keys.read(&batch);
        if batch.live() & keys.all_are_valid != 0b11 {
            return true;
        }
        let [mut low, mut high] = [Vec::new(), Vec::new()];
        keys.append(0, &mut low);
        keys.append(1, &mut high);
        table.may_overlap(&[low, high])
    }
}

impl ScanFilter for PushedFilter {
    fn columns(&self) -> &[usize] {
        &self.prepared().columns
    }

    fn is_empty(&self) -> bool {
        self.prepared().runner.has_no_steps()
    }

    fn may_match(&self, bounds: &dyn Fn(usize) -> Bounds) -> bool {
        let Prepared { conditions, key_ranges, .. } = self.prepared();
        let of = |attribute: Attribute| match self.has_bounds(attribute) {
            true => ColumnBounds::new(bounds(attribute.index as usize), attribute.data_type),
            false => ColumnBounds::new(Bounds::UNKNOWN, attribute.data_type),
        };
        conditions.iter().all(|condition| may_be_true(condition, &of))
            && key_ranges.iter().all(|join| self.overlaps(join, bounds))
    }

    fn stages(&self) -> Vec<&[usize]> {
        self.prepared().stages.columns()
    }

    fn is_due(&self, stage: usize) -> bool {
        self.prepared().stages.is_due(stage)
    }

    fn select(&self, stage: usize, chunk: &ColumnChunk, passing: &mut [u64]) -> bool {
        let Prepared { stages, runner, .. } = self.prepared();
        stages.select(stage, runner, chunk, passing)
    }
}
