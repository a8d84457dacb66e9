//! Joins. The lowering picks a hash join where the right input fits in memory, and a merge join otherwise.

mod assemble;
mod condition;
mod delta;
mod hash;
mod held;
mod keys;
mod live;
mod merge;
mod plain_rows;
mod row_check;
mod table;
mod values;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::lower::{Lowering, Needed, Position, Request};
use super::mapper::{Mapper, OnNull};
use super::operator::Operator;
use super::pipeline::{Pipeline, PipelineBuilder};
use super::rows::RowEncoder;
use super::sort::{KeptRows, SortOperator};
use crate::expr::{Attribute, Comparison, DataType, Evaluator, Expr, RelationId, Value};
use crate::format::text::Dialect;
use crate::key::Field;
use crate::live::Retention;
use crate::plan::{How, Join, JoinKey, JoinOrder, Plan, RangeCondition, Side, SortKey};
use crate::{KeyLayout, Partition, Result};
use assemble::{Assembler, PART_BYTES, Place};
use condition::Condition;
pub(super) use hash::Probe;
use held::{Held, Reduction};
pub(super) use keys::JoinKeys;
use merge::MergeJoin;
pub(super) use table::JoinTable;

/// Added to a side's tag for a row whose key matches nothing.
const NULL_TAG: usize = 2;

/// A join, with the columns that are wanted of it.
struct ProjectedJoin<'a> {
    join: &'a Join,
    /// The output's columns, as runs that each come from one side.
    runs: Vec<(Side, Vec<Attribute>)>,
    /// The right columns that only the condition reads, in a join that writes none.
    hidden: Vec<Attribute>,
    request: Request,
    layout: KeyLayout,
    has_matched: Arc<AtomicBool>,
    /// Whether it is a stage of a live plan.
    is_live: bool,
    /// Set if the keys of one input drop rows of the other before the join.
    reduction: Option<Reduction>,
    /// Set if left rows are looked up in the right input's ranges. Those comparisons are not in `join` then.
    range: Option<&'a RangeCondition>,
}

impl ProjectedJoin<'_> {
    fn input(&self, side: Side) -> &Plan {
        let kept = self.reduction.as_ref().and_then(|reduction| reduction.kept_input(side));
        kept.unwrap_or(if side == Side::Left { &self.join.left } else { &self.join.right })
    }

    fn keys(&self, side: Side) -> Vec<SortKey> {
        if let Some(RangeCondition { value, ends, .. }) = self.range {
            // A table and the rows that probe it have one layout.
            let key = |end: &Expr| {
                SortKey::new(if side == Side::Left { value } else { end }.clone(), false)
            };
            return ends.iter().map(|end| key(&end.expr)).collect();
        }
        let key = |key: &JoinKey| SortKey {
            expr: if side == Side::Left { &key.left } else { &key.right }.clone(),
            field: key.field,
        };
        let mut keys: Vec<_> = self.join.keys.iter().map(key).collect();
        keys.extend(self.join.as_of.iter().map(|as_of| {
            let descending = matches!(as_of.comparison, Comparison::Less | Comparison::LessOrEqual);
            SortKey { field: Field { descending, ..as_of.times.field }, ..key(&as_of.times) }
        }));
        // A live plan's records keep neither their tags' order nor their own, so the keys say both.
        if self.is_live && self.join.as_of.is_some() {
            let is_later = (side == Side::Left) != self.is_strictly_as_of();
            keys.push(SortKey::new(Value::from(i64::from(is_later)), false));
            keys.extend(
                self.join.right.tie_breakers().iter().filter(|_| side == Side::Right).cloned(),
            );
        }
        keys
    }

    /// Whether it is an as-of join where equal times do not match. A left row then goes before the right
    /// ones of its time.
    fn is_strictly_as_of(&self) -> bool {
        let comparison = self.join.as_of.as_ref().map(|as_of| as_of.comparison);
        matches!(comparison, Some(Comparison::Less | Comparison::Greater))
    }

    /// The columns in each segment of the values of `side`.
    fn segments(&self, side: Side) -> Vec<Vec<Expr>> {
        let stand_in = |left: &Attribute| {
            let right = self.join.stand_ins.iter().find(|pair| pair.0 == *left);
            right.map_or(Expr::null(DataType::Null), |pair| pair.1.into())
        };
        let segments = self.runs.iter().filter_map(|(own, columns)| match side {
            _ if *own == side => Some(columns.iter().map(|&column| column.into()).collect()),
            Side::Right if self.join.how.keeps_unmatched(side) => {
                Some(columns.iter().map(stand_in).collect())
            }
            _ => None,
        });
        let hidden = self.hidden.iter().map(|&column| column.into()).collect();
        segments.chain((side == Side::Right).then_some(hidden)).collect()
    }

    fn needed(&self, side: Side) -> Needed {
        let exprs =
            self.keys(side).into_iter().map(|key| key.expr).chain(self.segments(side).concat());
        exprs.flat_map(|expr| expr.attributes()).collect()
    }

    fn assembler(&self) -> Assembler {
        let runs: Vec<_> = self.runs.iter().map(|(side, columns)| (*side, columns.len())).collect();
        let mut assembler = Assembler::new(
            self.join.how,
            &runs,
            self.request.dialect,
            Arc::clone(&self.has_matched),
        );
        assembler.is_marked = self.join.mark.is_some();
        assembler
    }
}

impl Lowering<'_> {
    /// Whether a join can write the columns of `request` itself, without a pipeline after it.
    pub(super) fn joins_directly(&self, join: &Join, request: &Request) -> bool {
        // Other columns are packed, so that only the rows that match are printed. A live join has no later stage.
        let is_packed = request.dialect == Dialect::PACKED;
        let is_direct =
            |own: Attribute| own.data_type == DataType::Cell || self.is_live || is_packed;
        request.columns.iter().all(|column| column.as_attribute().is_some_and(is_direct))
            && join.condition.is_none()
            && join.mark.is_none()
            // Only a typed output takes packed rows from the last stage.
            && (!is_packed || request.position.is_last)
    }

    /// A join that [writes its columns itself](Self::joins_directly).
    pub(super) fn join(&self, join: &Join, request: &Request) -> Result<Box<dyn Operator>> {
        let columns: Vec<_> = request.columns.iter().filter_map(Expr::as_attribute).collect();
        let mut joining = self.joining(join, &columns, Vec::new(), request.clone());
        match self.hold_right(&mut joining)? {
            Some(rights) => self.hash_join(&joining, rights, false),
            None => self.merge_join(&joining),
        }
    }

    /// The rows of a join, with the `needed` columns.
    pub(super) fn join_pipeline(
        &self,
        join: &Join,
        needed: Needed,
        position: Position,
    ) -> Result<PipelineBuilder> {
        let range = join.range_condition(Side::Right).filter(|_| self.live.is_none());
        // A comparison of all pairs must fail for no row that the lookup passes, so it takes the same condition.
        let all_pairs = range.as_ref().map(|RangeCondition { comparisons, rest, .. }| Join {
            condition: Expr::all([comparisons].into_iter().chain(rest).cloned()),
            ..join.clone()
        });
        let join = all_pairs.as_ref().unwrap_or(join);
        // An inner join's condition is a filter, which sees the pairs a whole batch at a time.
        let filtered = |condition: Option<Expr>, filter: &Expr| {
            let pairs = Plan::Join(Box::new(Join { condition, ..join.clone() }));
            self.pipeline(&pairs.filter(filter.clone()), needed.clone(), position)
        };
        if let Some(range) = &range {
            if let (Some(rest), How::Inner) = (&range.rest, join.how) {
                return filtered(Some(range.comparisons.clone()), rest);
            }
            // With no keys, key order is the left input's.
            let rest =
                Join { condition: range.rest.clone(), order: JoinOrder::Left, ..join.clone() };
            let (mut joining, columns) = self.packed_joining(&rest, &needed, position);
            joining.range = Some(range);
            joining.layout = self.layout(&joining.keys(Side::Right), &[]);
            if let Some(held) = self.hold_right(&mut joining)? {
                return self.joined(&joining, Some(held), columns);
            }
        }
        if let (Some(condition), How::Inner, None) = (&join.condition, join.how, &join.as_of) {
            return filtered(None, condition);
        }
        let (mut joining, columns) = self.packed_joining(join, &needed, position);
        let held = self.hold_right(&mut joining)?;
        self.joined(&joining, held, columns)
    }

    /// A join that gives packed rows with the `needed` columns and those of its condition, and their order.
    fn packed_joining<'a>(
        &self,
        join: &'a Join,
        needed: &Needed,
        position: Position,
    ) -> (ProjectedJoin<'a>, Vec<Attribute>) {
        let mut needed = needed.clone();
        needed.extend(join.condition.iter().flat_map(Expr::attributes));
        let of = |plan: &Plan| {
            needed.iter().copied().filter(|&own| plan.provides(own)).collect::<Vec<_>>()
        };
        let (mut columns, mut rights) = (of(&join.left), of(&join.right));
        let hidden =
            if join.has_right_attributes() { Vec::new() } else { std::mem::take(&mut rights) };
        columns.extend(rights);
        (self.joining(join, &columns, hidden, Request::packed(&columns, position)), columns)
    }

    /// The rows of a join that gives packed rows of `columns`, and whose right input may be `held`.
    fn joined(
        &self,
        joining: &ProjectedJoin<'_>,
        held: Option<Held>,
        mut columns: Vec<Attribute>,
    ) -> Result<PipelineBuilder> {
        let join = joining.join;
        let operator = match held {
            Some(held) if held.table.has_unique_keys() || !join.how.has_pairs() => {
                columns.retain(|&column| !join.left.provides(column));
                return self.probe(joining, held, &columns);
            }
            Some(held) if !joining.request.position.is_ordered => {
                self.hash_join(joining, held, false)?
            }
            // Several pairs have one position, so only an output or a sort can keep them in order.
            Some(held) => {
                let placed = self.hash_join(joining, held, true)?;
                self.count_exchange();
                self.sort_by_place(placed, (Place::Left, false), &joining.request)?
            }
            None => self.merge_join(joining)?,
        };
        columns.extend(join.mark);
        Ok(PipelineBuilder::of_packed(operator, self.slot_table(), &columns))
    }

    fn joining<'a>(
        &self,
        join: &'a Join,
        columns: &[Attribute],
        hidden: Vec<Attribute>,
        request: Request,
    ) -> ProjectedJoin<'a> {
        let side =
            |column: &Attribute| if join.left.provides(*column) { Side::Left } else { Side::Right };
        let runs = columns
            .chunk_by(|one, other| side(one) == side(other))
            .map(|run| (side(&run[0]), run.to_vec()));
        let mut joining = ProjectedJoin {
            join,
            runs: runs.collect(),
            hidden,
            request,
            layout: KeyLayout::default(),
            has_matched: self.match_flag(join),
            is_live: self.live.is_some(),
            reduction: None,
            range: None,
        };
        let keys = joining.keys(if joining.is_live { Side::Right } else { Side::Left });
        joining.layout = self.layout(&keys[..join.keys.len()], &keys[join.keys.len()..]);
        joining
    }

    fn segment_encoders(
        &self,
        joining: &ProjectedJoin<'_>,
        side: Side,
        pipeline: &mut PipelineBuilder,
    ) -> Result<Vec<RowEncoder>> {
        let encoding = self.encoding(&joining.request);
        let encoder = |columns: &Vec<Expr>| RowEncoder::new(columns, &encoding, pipeline);
        joining.segments(side).iter().map(encoder).collect()
    }

    /// The pipeline and the mapper of one `side`.
    fn side(
        &self,
        joining: &ProjectedJoin<'_>,
        side: Side,
        position: Position,
    ) -> Result<(Pipeline, Mapper)> {
        let (join, mut pipeline) = (joining.join, self.input(joining, side, position)?);
        let segments = self.segment_encoders(joining, side, &mut pipeline)?;
        let mut mapper =
            Mapper::new(&joining.keys(side), &joining.layout, segments, &mut pipeline)?;
        mapper.strict_fields = join
            .keys
            .iter()
            .map(|key| !key.matches_nulls)
            .chain(join.as_of.iter().map(|_| true))
            .collect();
        if join.keeps_unmatched(side) {
            mapper.on_null = OnNull::Tag(side as usize + NULL_TAG);
        }
        if joining.is_strictly_as_of() && !joining.is_live {
            mapper.key_end = if side == Side::Left { &[0] } else { &[1] };
        }
        Ok((pipeline.finish(), mapper))
    }

    fn merge_join(&self, joining: &ProjectedJoin<'_>) -> Result<Box<dyn Operator>> {
        let (join, request) = (joining.join, &joining.request);
        let mut assembler = joining.assembler();
        assembler.place = match join.order {
            _ if !request.position.is_ordered || joining.is_live => None,
            JoinOrder::Left => Some(Place::Left),
            JoinOrder::Key | JoinOrder::Any => join.as_of.as_ref().map(|_| Place::KeyThenLeft),
        };
        let side = |side: Side| {
            let is_ordered = join.needs_input_order(side, request.position.is_ordered);
            let (pipeline, mut mapper) =
                self.side(joining, side, Position { is_ordered, is_last: false })?;
            mapper.is_positioned = assembler.place.is_some() && side == Side::Left;
            let estimate = (!self.is_live).then(|| joining.estimate(side)).flatten();
            Ok::<_, crate::Error>((pipeline, mapper, estimate.map(|own| own.rows as u64)))
        };
        let place = assembler.place;
        let merge = Box::new(MergeJoin {
            sides: [side(Side::Right)?, side(Side::Left)?],
            keeps_unmatched: [Side::Right, Side::Left].map(|side| join.keeps_unmatched(side)),
            layout: joining.layout.clone(),
            partition: self.partition(request),
            dialect: if place.is_some() { Dialect::PACKED } else { request.dialect },
            retentions: self.join_retentions(joining, &assembler),
            assembler,
            condition: join
                .condition
                .as_ref()
                .map(|condition| self.condition(joining, condition))
                .transpose()?,
            is_as_of: join.as_of.is_some(),
            line: self.describe_join(joining, if joining.is_live { LIVE } else { MERGE }),
        });
        self.count_exchange();
        match place {
            // Key order says nothing of positions.
            Some(place) => self.sort_by_place(merge, (place, place == Place::Left), request),
            None => Ok(merge),
        }
    }

    /// In a live plan, what a join keeps of the records of each tag.
    fn join_retentions(
        &self,
        joining: &ProjectedJoin<'_>,
        assembler: &Assembler,
    ) -> Option<Vec<Retention>> {
        let live = self.live.as_ref()?;
        let of_side = |side: Side| {
            let (own, other) = (joining.input(side), delta::other(side));
            // An input is looked up when the other changes, and to tell if a row of that still has a match.
            let reads_own = joining.join.as_of.is_some() || delta::stands_alone(assembler, other);
            let is_kept =
                live.can_change(joining.input(other)) || (reads_own && live.can_change(own));
            Retention { is_kept, ..live.retention(own) }
        };
        let sides = [Side::Right, Side::Left].map(of_side);
        Some([sides, sides.map(|own| Retention { is_kept: false, ..own })].concat())
    }

    fn condition(&self, joining: &ProjectedJoin<'_>, condition: &Expr) -> Result<Condition> {
        let of = |side| {
            joining
                .runs
                .iter()
                .filter(|run| run.0 == side)
                .flat_map(|run| run.1.clone())
                .collect::<Vec<_>>()
        };
        let (lefts, rights, mut table) =
            (of(Side::Left), [of(Side::Right), joining.hidden.clone()].concat(), self.slot_table());
        table.add_packed(&[&lefts[..], &rights].concat());
        let evaluator = Evaluator::new(condition, &table)?;
        let skips_left = joining.join.how.keeps_unmatched(Side::Right) && !lefts.is_empty();
        Ok(Condition::new(table, evaluator, [!lefts.is_empty(), !rights.is_empty()], skips_left))
    }

    /// Sorts the rows of a join by their places, within the parts that they are in. It `is_sampled_early` if
    /// its first rows have places from all over.
    fn sort_by_place(
        &self,
        join: Box<dyn Operator>,
        (place, is_sampled_early): (Place, bool),
        request: &Request,
    ) -> Result<Box<dyn Operator>> {
        let relation = RelationId::fresh();
        let [key, row] = [0, 1].map(|index| relation.attribute(index, DataType::Text));
        let mut pipeline = PipelineBuilder::of_packed(join, self.slot_table(), &[key, row]);
        let value = RowEncoder::of_written(pipeline.slot(&row.into())?, &self.encoding(request));
        let layout = KeyLayout::group_by([Field::TEXT]);
        let mapper = Mapper::new(&[SortKey::new(key, false)], &layout, vec![value], &mut pipeline)?;
        let cuts = (1..self.output.parts() as u32)
            .map(|part| part.to_be_bytes()[size_of::<u32>() - PART_BYTES..].to_vec());
        Ok(Box::new(SortOperator {
            inputs: vec![(pipeline.finish(), mapper)],
            layout,
            partition: self.partition(request).map(|_| Partition::Cuts(cuts.collect())),
            dialect: request.dialect,
            selection: KeptRows::default(),
            is_sampled_early,
            keeps_blank_lines: false,
            retentions: None,
            line: format!(
                "Sort {}into the left input's order",
                if place == Place::Left { "" } else { "each key's rows " }
            ),
        }))
    }

    fn describe_join(&self, joining: &ProjectedJoin<'_>, strategy: &str) -> String {
        let (join, names) = (joining.join, &self.names);
        let kind = match (join.mark, join.how, &join.as_of) {
            (Some(_), ..) => "Mark".into(),
            (_, how, Some(_)) => format!("{how:?} as-of"),
            (_, how, None) => format!("{how:?}"),
        };
        let keys = join
            .keys
            .iter()
            .map(|key| format!("{} = {}", names.expr(&key.left), names.expr(&key.right)));
        let conditions =
            joining.range.iter().map(|range| &range.comparisons).chain(&join.condition);
        let terms: Vec<_> = keys.chain(conditions.map(|condition| names.expr(condition))).collect();
        let on = if terms.is_empty() {
            "of all pairs".into()
        } else {
            format!("on {}", terms.join(" and "))
        };
        format!("{kind} join {on}; {strategy}")
    }
}

const LIVE: &str = "each input's change is looked up in the other";
const MERGE: &str =
    "merge: both inputs are sorted, and a Bloom filter of the smaller may drop rows of the larger";
