//! Lowers what a join holds in memory: the right input of a hash join, and the keys of a far smaller input.
//!
//! Those keys are a *reduction*. They drop the rows of the larger input that match nothing, in its scan where that
//! can be. So a semi, anti or left join holds only the right rows that matter, and a merge join sorts only those.

use std::sync::Arc;

use super::ProjectedJoin;
use super::assemble::Place;
use super::delta::other;
use super::hash::{Attached, HashJoin, MatchTest, PairWriter, Probe};
use super::keys::JoinKeys;
use super::row_check::RowCheck;
use super::table::{JoinTable, TableBuilder, TableOptions};
use super::values::ValueEncoder;
use crate::Result;
use crate::dataflow::TableRoom;
use crate::exec::lower::{Lowering, Position};
use crate::exec::operator::{Explained, Operator};
use crate::exec::pipeline::PipelineBuilder;
use crate::expr::{Attribute, DataType};
use crate::plan::{Estimate, JoinOrder, Plan, Side, SortKey};

const HASH: &str = "hash: the second input is held in memory, and the first streams past it";
const RANGES: &str =
    "ranges: the second input is held in memory, and the first is looked up in its ranges";

/// A right input of more than this many times the left one's bytes is merged, since a Bloom filter may drop most of it.
const MOST_HELD_RATIO: f64 = 2.0;

/// A reduction pays if the larger input has this many times the rows of the smaller, and loses this share of them.
const LEAST_REDUCED_RATIO: f64 = 8.0;
const LEAST_DROPPED_SHARE: f64 = 0.6;

/// With fewer rows, an input is joined sooner than one more dataflow starts.
const LEAST_REDUCED_ROWS: f64 = 50_000.0;

/// An input that is in memory.
#[derive(Clone)]
pub(super) struct Held {
    pub table: Arc<JoinTable>,
    /// The operator that probes it, without its first input.
    explained: Explained,
}

/// The keys of a join's smaller input, which filter its other one.
pub(super) struct Reduction {
    smaller: Side,
    /// The smaller input's rows, if they were kept so that they are not computed again.
    kept: Option<Plan>,
    /// Unset if they proved too many.
    keys: Option<Held>,
    /// The share of the larger input's rows that is likely to be left.
    share: f64,
}

impl Reduction {
    pub fn kept_input(&self, side: Side) -> Option<&Plan> {
        self.kept.as_ref().filter(|_| side == self.smaller)
    }
}

impl ProjectedJoin<'_> {
    /// The keys of `side` that must be equal, each with whether a null there matches nothing.
    fn equal_keys(&self, side: Side) -> Vec<(SortKey, bool)> {
        let are_strict = self.join.keys.iter().map(|key| !key.matches_nulls);
        self.keys(side)
            .into_iter()
            .zip(are_strict.chain(self.range.iter().flat_map(|_| [true; 2])))
            .collect()
    }

    /// The keys that filter `side`, and the share of its rows that they leave.
    fn reducing_keys(&self, side: Side) -> Option<(&Held, f64)> {
        let reduction = self.reduction.as_ref().filter(|own| own.smaller != side)?;
        Some((reduction.keys.as_ref()?, reduction.share))
    }

    /// The size of what reaches the join of one input.
    pub(super) fn estimate(&self, side: Side) -> Option<Estimate> {
        let (size, keys) = (self.input(side).estimate()?, self.reducing_keys(side));
        Some(Estimate { rows: size.rows * keys.map_or(1.0, |keys| keys.1), ..size })
    }
}

impl Lowering<'_> {
    /// Makes the keys that the rows of `side` look up in `table`, and the check of those rows. If the join drops
    /// the rows that have no match, their scan may skip them.
    fn probing(
        &self,
        joining: &ProjectedJoin<'_>,
        (side, pipeline): (Side, &mut PipelineBuilder),
        table: &Arc<JoinTable>,
    ) -> Result<(JoinKeys, Option<RowCheck>)> {
        let (keys, check) = (joining.equal_keys(side), self.row_check(joining, side, pipeline)?);
        if let Some(filter) = &pipeline.scan_filter
            && !joining.join.keeps_unmatched(side)
            && keys.iter().all(|key| key.1)
            && joining.range.is_none()
        {
            filter.add_join(joining.keys(side), &joining.layout, table);
        }
        Ok((JoinKeys::new(&keys, &joining.layout, pipeline)?, check))
    }

    /// The rows of one input of a join, but for those that a reduction drops.
    pub(super) fn input(
        &self,
        joining: &ProjectedJoin<'_>,
        side: Side,
        position: Position,
    ) -> Result<PipelineBuilder> {
        let mut pipeline = self.pipeline(joining.input(side), joining.needed(side), position)?;
        if let Some((Held { table, explained }, _)) = joining.reducing_keys(side) {
            let (keys, check) = self.probing(joining, (side, &mut pipeline), table)?;
            let mut probe = Probe::semi(keys, Arc::clone(table));
            probe.check = check;
            pipeline.begin(explained.clone());
            pipeline.probe(probe);
        }
        Ok(pipeline)
    }

    /// Puts the right input in memory, if a hash join can serve and that input proves to fit. It also gives
    /// the join any reduction that pays, whichever way that is run.
    pub(super) fn hold_right(&self, joining: &mut ProjectedJoin<'_>) -> Result<Option<Held>> {
        let (join, Position { is_ordered, is_last }) = (joining.join, joining.request.position);
        // An exchange cuts an output's parts by a sample, which must be the same whatever fits in memory.
        let cuts_parts = is_last && self.output.parts() > 1;
        if self.is_live || join.as_of.is_some() || cuts_parts || TableRoom::available(self.job) == 0
        {
            return Ok(None);
        }
        self.reduce(joining, Side::Left)?;
        if !join.can_be_hashed() || (is_ordered && join.order != JoinOrder::Left) {
            return self.reduce(joining, Side::Right).map(|()| None);
        }
        let right = joining.input(Side::Right);
        let has_values = join.how.has_pairs() || join.condition.is_some();
        let sizes =
            right.estimate_of(&joining.needed(Side::Right)).zip(joining.estimate(Side::Right));
        // A pipe's size is not known, and is taken to be large.
        let most_bytes = joining.estimate(Side::Left).map_or(f64::MAX, |left| {
            (MOST_HELD_RATIO * left.bytes()).max(self.job.process.budget.chunk as f64)
        });
        let size = sizes.map(|(narrow, reduced)| Estimate { rows: reduced.rows, ..narrow });
        // No merge is quicker than a lookup in ranges.
        let size = size.filter(|size| size.bytes() <= most_bytes || joining.range.is_some());
        let Some(size) = size.filter(|&size| TableBuilder::fits(self.job, size)) else {
            return Ok(None);
        };
        let position = Position {
            is_ordered: join.needs_input_order(Side::Right, is_ordered),
            is_last: false,
        };
        let mut pipeline = self.input(joining, Side::Right, position)?;
        let values =
            ValueEncoder::new(self.segment_encoders(joining, Side::Right, &mut pipeline)?);
        let line = self.describe_join(joining, if joining.range.is_some() { RANGES } else { HASH });
        self.hold(joining, (Side::Right, pipeline, values), (size, has_values), line)
    }

    /// Lets the keys of one input drop rows of the other, if that input is far `smaller`.
    fn reduce(&self, joining: &mut ProjectedJoin<'_>, smaller: Side) -> Result<()> {
        let (join, larger) = (joining.join, other(smaller));
        if joining.reduction.is_some() || join.keys.is_empty() || join.keeps_unmatched(larger) {
            return Ok(());
        }
        let [own_keys, other_keys] = [smaller, larger].map(|side| joining.keys(side));
        let sizes = joining.estimate(smaller).zip(joining.estimate(larger));
        let sizes = sizes.filter(|(small, large)| {
            large.rows >= LEAST_REDUCED_ROWS.max(LEAST_REDUCED_RATIO * small.rows)
        });
        let distinct = || joining.input(larger).distinct(other_keys.iter().map(|key| &key.expr));
        let share = sizes.and_then(|(small, _)| Some(small.rows / distinct()?));
        let Some(share) = share.filter(|share| 1.0 - share >= LEAST_DROPPED_SHARE) else {
            return Ok(());
        };
        // A file is read again. Other rows are kept, unless they are whole lines, or an error in a key would
        // have to name its line.
        let (input, needed) = (joining.input(smaller), joining.needed(smaller));
        let is_kept = !matches!(input, Plan::Scan(_) | Plan::Shared(_));
        let can_fail = |key: &SortKey| key.expr.data_type == DataType::Cell || key.expr.can_fail();
        let has_lines = needed.iter().any(|column| column.index == Attribute::LINE);
        if is_kept && (has_lines || own_keys.iter().any(can_fail)) {
            return Ok(());
        }
        let key_columns = own_keys.iter().flat_map(|key| key.expr.attributes()).collect();
        let size = input.estimate_of(&key_columns);
        let Some(size) = size.filter(|&size| TableBuilder::fits(self.job, size)) else {
            return Ok(());
        };
        let is_ordered = join.needs_input_order(smaller, joining.request.position.is_ordered);
        let kept = is_kept.then(|| self.keep(input, needed, is_ordered));
        let position = Position { is_ordered: false, is_last: false };
        let pipeline = self.pipeline(kept.as_ref().unwrap_or(input), key_columns, position)?;
        let names = Vec::from_iter(other_keys.iter().map(|key| self.names.expr(&key.expr)));
        let line = format!(
            "Reduce by {}: only rows whose keys the second input has are passed on",
            names.join(", ")
        );
        let keys =
            self.hold(joining, (smaller, pipeline, ValueEncoder::default()), (size, false), line)?;
        joining.reduction = Some(Reduction { smaller, kept, keys, share });
        Ok(())
    }

    /// Runs a dataflow that puts the rows of one `side`, which have about this `size`, in a table. `line`
    /// explains the operator that probes them.
    fn hold(
        &self,
        joining: &ProjectedJoin<'_>,
        (side, mut pipeline, values): (Side, PipelineBuilder, ValueEncoder),
        (size, has_values): (Estimate, bool),
        line: String,
    ) -> Result<Option<Held>> {
        let scans = joining.input(other(side)).scans();
        let needs_key_range = scans.iter().any(|scan| scan.input.stored_types().is_some());
        let range_ends =
            joining.range.map(|range| range.ends.each_ref().map(|end| end.is_inclusive));
        let options = TableOptions {
            layout: joining.layout.clone(),
            has_values,
            needs_key_range,
            range_ends,
        };
        // The tables of the joins within `pipeline` may have taken the room.
        let Some(builder) = TableBuilder::new(self.job, size, options) else { return Ok(None) };
        let keys = JoinKeys::new(&joining.equal_keys(side), &joining.layout, &mut pipeline)?;
        let explained = Explained::new(line, [pipeline.explained.clone()]);
        self.prelude(&explained, builder.filler((pipeline.finish(), keys, values)))?;
        Ok(builder.finish(self.job).map(|table| Held { table, explained }))
    }

    /// The left input's pipeline with a probe of `held`, where a left row gives one row at most. It gains the
    /// `rights` columns.
    pub(super) fn probe(
        &self,
        joining: &ProjectedJoin<'_>,
        Held { table, explained }: Held,
        rights: &[Attribute],
    ) -> Result<PipelineBuilder> {
        let (join, mut left) =
            (joining.join, self.input(joining, Side::Left, joining.request.position)?);
        let (keys, check) = self.probing(joining, (Side::Left, &mut left), &table)?;
        let attached = match join.mark {
            Some(mark) => Attached::Mark { source: left.table.add_packed(&[mark]) },
            None if rights.is_empty() => Attached::Nothing,
            None => Attached::Match { source: left.table.add_packed(rights) },
        };
        let mut probe = Probe::new(keys, table, join.how, attached);
        probe.check = check;
        if let Some(condition) = &join.condition {
            let first = left.table.slots.len();
            let source = left.table.add_packed(&joining.hidden);
            let columns = first..left.table.slots.len();
            probe.test = Some(MatchTest { source, columns, slot: left.slot(condition)? });
        }
        left.begin(explained);
        left.probe(probe);
        Ok(left)
    }

    /// A hash join that writes each pair. If it `is_placed`, each row is a packed row of its place and itself.
    pub(super) fn hash_join(
        &self,
        joining: &ProjectedJoin<'_>,
        Held { table, explained }: Held,
        is_placed: bool,
    ) -> Result<Box<dyn Operator>> {
        let mut left = self.input(joining, Side::Left, joining.request.position)?;
        let (keys, check) = self.probing(joining, (Side::Left, &mut left), &table)?;
        let values = ValueEncoder::new(self.segment_encoders(joining, Side::Left, &mut left)?);
        let mut assembler = joining.assembler();
        assembler.place = is_placed.then_some(Place::KeyThenLeft);
        Ok(Box::new(HashJoin {
            explained: explained.with_first_input(left.explained.clone()),
            left: left.finish(),
            pairs: PairWriter::new((keys, values, check), table, assembler),
            dialect: joining.request.dialect,
        }))
    }
}
