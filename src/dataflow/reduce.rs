//! The operator that walks an arrangement in key order.
//!
//! The walk runs on a stack of its own, so that it is plain code and can still be paused while the
//! output catches up. bykey's own reducers are paused anywhere, and a user's only between groups.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use corosensei::CoroutineResult;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::downstream::DialectChoice;
use super::flow::WalkTurns;
use super::graph::WorkerContext;
use super::pause::{Pausable, pausable};
use super::range_planner::RangePlanner;
use super::{Arranged, RowStream, RowWriter};
use crate::Result;
use crate::cpu::with_bit_instructions;
use crate::files::Rows;
use crate::files::rows::Span;
use crate::format::text::Dialect;
use crate::memory::{Buffer, Turns};
use crate::shuffle::{Cursor, Group, OwnRange, PADDING, SortBuffer, SortedRange, Spool, Store};

/// A range's rows have positions from its number shifted by this.
const RANGE_SHIFT: u32 = 45;

impl<'scope> Arranged<'scope> {
    /// Has `reduce` write rows in `dialect` for each group, in key order: Hadoop's `Reducer`.
    ///
    /// A call of `reduce` is never interrupted, so it may hold a lock. Its rows go to the output when it
    /// returns, and wait on disk if they are many.
    pub fn reduce(
        self,
        dialect: Dialect,
        reduce: impl FnMut(&mut Group<'_, '_>, &mut RowWriter<'_>) -> Result<()> + 'static,
    ) -> RowStream<'scope> {
        self.reduce_uninterrupted(DialectChoice::fixed(dialect), reduce)
    }

    pub(super) fn reduce_uninterrupted(
        self,
        dialect: Rc<DialectChoice>,
        mut reduce: impl FnMut(&mut Group<'_, '_>, &mut RowWriter<'_>) -> Result<()> + 'static,
    ) -> RowStream<'scope> {
        let workspace = Rc::clone(&self.graph.context.workspace);
        let walk = move |cursor: &mut Cursor<'_>, out: &mut RowWriter<'_>| {
            out.defer_pauses(Spool::new(&workspace));
            cursor.for_each_group(|group| reduce(group, out).and_then(|()| out.catch_up()))
        };
        self.add_walk("Reduce", dialect, Rc::new(RefCell::new(walk)))
    }

    /// As [`reduce`](Self::reduce), for a reducer that holds no lock. It is paused within a group, so
    /// a large group's rows stream to the output.
    pub(crate) fn reduce_streaming(
        self,
        dialect: Dialect,
        mut reduce: impl FnMut(&mut Group<'_, '_>, &mut RowWriter<'_>) -> Result<()> + 'static,
    ) -> RowStream<'scope> {
        self.walk("Reduce", dialect, move |cursor, out| {
            with_bit_instructions(
                #[inline(always)]
                || {
                    cursor.for_each_group(
                        #[inline(always)]
                        |group| reduce(group, out),
                    )
                },
            )
        })
    }

    /// The records' values in key order, as rows: the identity reducer.
    ///
    /// A value must be a row in `dialect`, or its mapper's [`row.bytes()`](crate::Row::bytes), which is
    /// converted to `dialect` for all readers of this arrangement.
    pub fn values(self, dialect: Dialect) -> RowStream<'scope> {
        // The values have only one dialect. The sink converts them for an output that wants another.
        let dialect = self.line_dialects.iter().find_map(|own| own.get()).unwrap_or(dialect);
        self.line_dialects.iter().for_each(|own| own.set(Some(dialect)));
        self.shown_as("sorting").walk("Values in key order", dialect, write_values)
    }

    /// Has `walk` write rows in `dialect` for each of this worker's ranges in turn. A range is some
    /// consecutive groups of one part. `walk` may be paused at the end of any row.
    pub(crate) fn walk(
        self,
        name: &str,
        dialect: Dialect,
        walk: impl FnMut(&mut Cursor<'_>, &mut RowWriter<'_>) -> Result<()> + 'static,
    ) -> RowStream<'scope> {
        self.add_walk(name, DialectChoice::fixed(dialect), Rc::new(RefCell::new(walk)))
    }

    pub(super) fn add_walk(
        self,
        name: &str,
        dialect: Rc<DialectChoice>,
        walk: Rc<RefCell<WalkRange>>,
    ) -> RowStream<'scope> {
        let Self { graph, batches, planner, activity, .. } = self;
        let mut operator = OperatorBuilder::new(name.into(), graph.scope);
        let mut input = operator.new_input(batches, Pipeline);
        let (mut output, stream) = operator.new_output::<Rows>();
        let activator = graph.scope.activator_for(operator.operator_info().address);
        let (mut rows, demand) = RowStream::paced(&graph, &operator, stream);
        rows.downstream.parts = planner.as_ref().map(|planner| Rc::clone(&planner.parts));
        let (context, mut walks) = (graph.context, VecDeque::new());
        let (turns, index) = (WalkTurns::new(&context), operator.operator_info().local_id);
        if activity.is_some() {
            context.process.stages.add_reducer(index);
        }
        operator.build(move |_| {
            move |_| {
                context.attempt(|| {
                    let mut stores = Vec::new();
                    input.for_each(|time, spans| {
                        let ended =
                            spans.drain(..).filter_map(|span| span.inner).flat_map(|batch| batch.0);
                        stores.extend(ended.map(|(epoch, store)| (time.delayed(&epoch, 0), store)));
                    });
                    for (capability, store) in stores {
                        if let Some(activity) = activity {
                            context.process.stages.start_reducer(index, activity);
                        }
                        let walker = RangeWalker {
                            context: context.clone(),
                            dialect: dialect.get(),
                            walk: Rc::clone(&walk),
                        };
                        let planner = planner.clone().expect("a refused exchange has no records");
                        walks.push_back((capability, walker.start(planner, store, turns.clone())?));
                    }
                    while let Some((capability, walk)) =
                        walks.front_mut().filter(|_| demand.is_open())
                    {
                        match walk.resume(()) {
                            CoroutineResult::Yield(None) => {
                                activator.activate_after(Turns::PAUSE);
                                return context.workspace.spill_if_needed();
                            }
                            CoroutineResult::Yield(Some(mut rows)) => {
                                output.activate().give(capability, &mut rows);
                                demand.produced();
                                break;
                            }
                            CoroutineResult::Return(outcome) => {
                                outcome?;
                                walks.pop_front();
                            }
                        }
                    }
                    Ok(())
                })
            }
        });
        rows
    }
}

/// Writes the value of each record that `cursor` has left as a row.
pub(crate) fn write_values(cursor: &mut Cursor<'_>, out: &mut RowWriter<'_>) -> Result<()> {
    cursor.for_each_buffer(|sort_buffer, first| {
        with_bit_instructions(
            #[inline(always)]
            || out.value_lines(sort_buffer.records_from(first)),
        );
        Ok(())
    })
}

type WalkRange = dyn FnMut(&mut Cursor<'_>, &mut RowWriter<'_>) -> Result<()>;

struct RangeWalker {
    context: Rc<WorkerContext>,
    dialect: Dialect,
    walk: Rc<RefCell<WalkRange>>,
}

impl RangeWalker {
    /// A walk over the ranges of `store` that pauses at each chunk of rows, and with none while it
    /// waits for its turn.
    fn start(
        self,
        planner: Rc<RangePlanner>,
        store: Rc<Store>,
        turns: WalkTurns,
    ) -> Result<Pausable<Option<Rows>, Result<()>>> {
        pausable(move |pause| {
            let ranges = planner.ranges().expect("records are sent once the ranges are known");
            let own_ranges = ranges.of(self.context.index);
            let sizes = (0..own_ranges.len()).map(|index| store.size(index));
            self.context.meter().bytes_to_reduce.fetch_add(sizes.clone().sum(), Relaxed);
            // A buffer that grew with each larger range would touch several times the memory.
            let most = self.context.process.budget.sort_buffer;
            let largest = (sizes.max().unwrap_or(0) as usize).min(most);
            let mut sort_buffer = SortBuffer::sorted(Vec::with_capacity(largest + PADDING));
            for (index, range) in own_ranges.iter().enumerate() {
                while !turns.may_enter(range.number, store.size(index)) {
                    pause(None);
                }
                let mut sorted =
                    SortedRange::new(&store, index, range.depth).after(&store, range.copies);
                self.walk_range(range, Cursor::new(&mut sorted, &mut sort_buffer), &|rows| {
                    pause(Some(rows))
                })?;
                self.context.meter().bytes_reduced.fetch_add(store.size(index), Relaxed);
            }
            turns.end_walk();
            Ok(())
        })
    }

    /// Every range yields at least its last chunk, so that whoever orders chunks can pass it.
    fn walk_range(
        &self,
        range: &OwnRange,
        mut cursor: Cursor<'_>,
        pause: &dyn Fn(Rows),
    ) -> Result<()> {
        cursor.state_limit = self.context.process.budget.state_limit(false);
        let start = |number: usize| (number as u64) << RANGE_SHIFT;
        let mut from = start(range.number);
        let mut pass_on = |text: Buffer, is_last: bool| {
            let to = if is_last { start(range.number + 1) } else { from + text.len() as u64 };
            let (opens_part, closes_part) =
                (range.opens_part && from == start(range.number), range.closes_part && is_last);
            let span = Span {
                part: range.part,
                from: std::mem::replace(&mut from, to),
                to,
                opens_part,
                closes_part,
            };
            pause(Rows { text, dialect: self.dialect, span, ..Rows::default() });
        };
        let mut when_full = |text| pass_on(text, false);
        let mut out = RowWriter::in_pieces(
            self.dialect,
            range.part,
            self.context.process.budget.chunk * 7 / 8,
            &mut when_full,
        );
        (self.walk.borrow_mut())(&mut cursor, &mut out)?;
        let rest = out.into_text();
        pass_on(rest, true);
        Ok(())
    }
}
