//! The reduce-side join. Both inputs go into one arrangement, where a key's right rows come before its
//! left rows. The reducer holds the right ones, and streams the left ones past them.

use super::assemble::Assembler;
use super::condition::Condition;
use super::delta::DeltaJoin;
use super::{NULL_TAG, live};
use crate::exec::mapper::Mapper;
use crate::exec::operator::{Build, Explained, Operator};
use crate::exec::pipeline::Pipeline;
use crate::format::text::Dialect;
use crate::live::{Changes, GroupView, Retention, WindowBounds};
use crate::plan::Side;
use crate::{Exchange, Group, KeyLayout, Partition, Result, RowStream, RowWriter, Spool};

const RIGHT: usize = Side::Right as usize;
const LEFT: usize = Side::Left as usize;
const NULL_RIGHT: usize = RIGHT + NULL_TAG;

pub(super) struct MergeJoin {
    /// By [`Side`], with roughly how many rows each has.
    pub sides: [(Pipeline, Mapper, Option<u64>); 2],
    /// By [`Side`], whether a row that matches nothing still gives a row.
    pub keeps_unmatched: [bool; 2],
    pub layout: KeyLayout,
    pub partition: Option<Partition>,
    pub dialect: Dialect,
    pub assembler: Assembler,
    pub condition: Option<Condition>,
    /// Whether a left row matches only the right row that comes last before it.
    pub is_as_of: bool,
    /// In a live plan, what it keeps of the records of each tag.
    pub retentions: Option<Vec<Retention>>,
    pub line: String,
}

impl MergeJoin {
    fn exchange<'scope>(
        &self,
        build: &Build<'_, 'scope>,
        partition: Option<&Partition>,
    ) -> Result<Exchange<'scope>> {
        let keyed = |(side, other): (Side, Side)| {
            let (pipeline, mapper, rows) = &self.sides[side as usize];
            let keyed = mapper.keyed(pipeline, build)?.estimated(*rows);
            Ok(if self.keeps_unmatched[side as usize] || self.layout.is_one_group() {
                keyed
            } else {
                keyed.within(other as usize)
            })
        };
        let inputs = [(Side::Right, Side::Left), (Side::Left, Side::Right)].map(keyed);
        Ok(build.exchange(inputs.into_iter().collect::<Result<Vec<_>>>()?, &self.layout, partition))
    }

    fn changed_rows<'scope>(
        &self,
        retentions: Vec<Retention>,
        build: &Build<'_, 'scope>,
    ) -> Result<RowStream<'scope>> {
        let stage = self.exchange(build, None)?.stage(retentions);
        if self.is_as_of {
            // A left key ends after its time and the field that orders the sides.
            let fields = [self.layout.fields().len(), self.layout.grouping_fields() + 2].map(Some);
            let view =
                GroupView { key_fields: [fields; 2].concat(), streamed_past: Some((LEFT, RIGHT)) };
            let mut joiner = self.reducer(build);
            return stage.reduce(view, move |group, out| joiner.reduce(group, out));
        }
        let mut join =
            DeltaJoin { assembler: self.assembler.clone(), condition: self.condition.clone() };
        stage.update("Join the changes", move |updates, out| join.update(updates, out))
    }

    fn reducer(&self, build: &Build<'_, '_>) -> Joiner {
        let (rights, null_rights) = (build.graph.spool(), build.graph.spool());
        let (assembler, condition) = (self.assembler.clone(), self.condition.clone());
        Joiner {
            assembler,
            condition,
            is_as_of: self.is_as_of,
            rights,
            null_rights,
            matched: Vec::new(),
        }
    }
}

impl Operator for MergeJoin {
    fn rows<'scope>(&self, build: &Build<'_, 'scope>) -> Result<RowStream<'scope>> {
        if let Some(retentions) = &self.retentions {
            return self.changed_rows(retentions.clone(), build);
        }
        // Only a reducer that sees all left rows of a key can tell which right rows have no match.
        let may_cut_lefts = !self.assembler.how.keeps_unmatched(Side::Right);
        let exchange = self.exchange(build, self.partition.as_ref())?;
        let groups = exchange.cutting_hot_keys(may_cut_lefts).arrange().shown_as("joining");
        let mut joiner = self.reducer(build);
        Ok(groups.reduce_streaming(
            self.dialect,
            #[inline(always)]
            move |group, out| joiner.reduce(group, out),
        ))
    }

    fn changes<'scope>(
        &self,
        build: &Build<'_, 'scope>,
        windows: &[WindowBounds],
    ) -> Result<Changes<'scope>> {
        let (mut joiner, how) = (self.reducer(build), self.assembler.how);
        let kept = self.exchange(build, None)?.keep(&[windows[1], windows[0]])?;
        let changes =
            kept.reduce_streaming(self.dialect, move |group, out| joiner.reduce(group, out));
        Ok(changes.in_passes(move |presence, sign| live::passes(how, presence, sign)))
    }

    fn explain(&self) -> Explained {
        Explained::new(&self.line, self.sides.iter().rev().map(|side| side.0.explained.clone()))
    }
}

/// Joins one key's rows.
struct Joiner {
    assembler: Assembler,
    condition: Option<Condition>,
    is_as_of: bool,
    rights: Spool,
    null_rights: Spool,
    /// Under a condition, a bit for each right row that has a match.
    matched: Vec<u64>,
}

impl Joiner {
    #[inline(always)]
    fn reduce(&mut self, group: &mut Group<'_, '_>, out: &mut RowWriter<'_>) -> Result<()> {
        let Self { assembler, condition, is_as_of, rights, null_rights, matched } = self;
        let (how, mut has_right, mut has_left) = (assembler.how, false, false);
        while let Some(record) = group.next_record()? {
            let (key, value) = (record.group_key(), record.value());
            match record.tag() {
                RIGHT => {
                    has_right = true;
                    if *is_as_of {
                        rights.clear();
                    }
                    if how.has_pairs() || condition.is_some() {
                        rights.push(value)?;
                    }
                }
                NULL_RIGHT => null_rights.push(value)?,
                LEFT if has_right && let Some(condition) = condition => {
                    join_where(condition, (key, value), (rights, matched), assembler, out)?
                }
                LEFT if has_right => {
                    has_left = true;
                    if how.has_pairs() {
                        rights.for_each(
                            #[inline(always)]
                            |right| {
                                assembler.write(key, Some(value), Some(right), out);
                                Ok(())
                            },
                        )?;
                    }
                    assembler.end_left(key, value, true, out);
                }
                _ => assembler.end_left(key, value, false, out),
            }
        }
        if how.keeps_unmatched(Side::Right) {
            let mut nth = 0;
            for unmatched in [&*rights, &*null_rights].into_iter().skip(usize::from(has_left)) {
                unmatched.for_each(|right| {
                    if matched.get(nth / 64).is_none_or(|bits| bits >> (nth % 64) & 1 == 0) {
                        assembler.write(&[], None, Some(right), out);
                    }
                    nth += 1;
                    Ok(())
                })?;
            }
            null_rights.clear();
            matched.clear();
        }
        rights.clear();
        Ok(())
    }
}

/// Joins a left value with those of the `rights` for which `condition` holds, and notes them in `matched`.
#[inline(never)]
fn join_where(
    condition: &mut Condition,
    (key, left): (&[u8], &[u8]),
    (rights, matched): (&Spool, &mut Vec<u64>),
    assembler: &Assembler,
    out: &mut RowWriter<'_>,
) -> Result<()> {
    let (how, is_matched, mut nth) = (assembler.how, std::cell::Cell::new(false), 0);
    let mut on_match = |nth: usize, right: &[u8]| {
        is_matched.set(true);
        if how.has_pairs() {
            assembler.write(key, Some(left), Some(right), out);
        }
        if how.keeps_unmatched(Side::Right) {
            matched.resize(matched.len().max(nth / 64 + 1), 0);
            matched[nth / 64] |= 1 << (nth % 64);
        }
    };
    let columns = &left[if assembler.place.is_some() { size_of::<u64>() } else { 0 }..];
    rights.for_each(|right| {
        nth += 1;
        // A semi or anti join needs only one match.
        if is_matched.get() && !how.has_pairs() {
            Ok(())
        } else {
            condition.offer(columns, (nth - 1, right), &mut on_match)
        }
    })?;
    condition.flush(&mut on_match)?;
    assembler.end_left(key, left, is_matched.get(), out);
    Ok(())
}
