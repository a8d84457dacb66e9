//! The arrangement that lives across epochs.

use std::rc::Rc;

use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::arrangement::{RunBatch, arrange_runs};
use super::delta_reducer::DeltaReducer;
use super::{Changes, LiveState, StepKind, WindowBounds};
use crate::dataflow::{Arranged, Epoch, Exchange, Graph, RangePlanner, WorkerContext, ranges_for};
use crate::format::text::Dialect;
use crate::live::state::{BlockStore, Delta, Fold, RunBuilder, SortedRun};
use crate::shuffle::{Cursor, Group, KeyLayout, SortBuffer, SortedRange, Store};
use crate::{Error, Result, RowWriter};

/// Records of all epochs in their inputs' windows, in memory or spilled. Any number of reducers can
/// read them.
#[derive(Clone)]
#[must_use]
pub struct Kept<'scope> {
    pub(super) graph: Graph<'scope>,
    pub(super) state: Rc<LiveState>,
    pub(super) layout: KeyLayout,
    pub(super) deltas: Deltas<'scope>,
}

/// A stream with one delta for each step.
type Deltas<'scope> = Stream<'scope, Epoch, Vec<Delta>>;

impl<'scope> Exchange<'scope> {
    /// Adds a step's records to those of earlier steps, and drops those that have left their windows.
    ///
    /// `windows` has the [window](crate::live::Step::windows) of each input of the exchange. A mapper
    /// that [changes](crate::RecordBuilder::tag) its tag must add a multiple of the number of inputs,
    /// and stay under 64.
    pub fn keep(self, windows: &[WindowBounds]) -> Result<Kept<'scope>> {
        self.keep_folded(windows, None)
    }

    /// As [`keep`](Self::keep), with the values of equal keys merged by any `fold`.
    pub(crate) fn keep_folded(
        self,
        windows: &[WindowBounds],
        fold: Option<Rc<dyn Fold>>,
    ) -> Result<Kept<'scope>> {
        if windows.len() != self.inputs.len() {
            return Err(Error::custom("`keep` takes one window for each input of its exchange"));
        }
        let (graph, layout) = (self.graph.clone(), self.layout.clone());
        let deltas = match graph.step_mode()?.kind {
            StepKind::Batch => self.arrange_once()?,
            _ => self.keep_in_runs(windows.to_vec(), fold)?,
        };
        Ok(Kept { state: LiveState::of(&graph)?, graph, layout, deltas })
    }

    /// Sorts the step's records, and adds them to a standing arrangement.
    fn keep_in_runs(
        self,
        windows: Vec<WindowBounds>,
        fold: Option<Rc<dyn Fold>>,
    ) -> Result<Deltas<'scope>> {
        self.graph.context.process.arena.expect_rounds();
        let arranged = self.by_worker(1).arrange();
        let (graph, planner) =
            (arranged.graph.clone(), arranged.planner.clone().ok_or(Error::Aborted)?);
        let (context, state) = (graph.context.clone(), LiveState::of(&graph)?);
        let block_store = Rc::clone(&state.block_store);
        let sorted = arranged.when_complete("Sort the epoch", move |store| {
            let runs = store.map(|store| {
                sort(&context, &block_store, &planner, store, &windows, fold.as_ref())
            });
            let runs = runs.transpose()?.unwrap_or_default();
            Ok(RunBatch::new(runs, windows, fold, context.process.abort.clone()))
        });
        graph.through_standing(sorted, |batch, _| batch, |batches| arrange_runs(batches, &state))
    }

    /// Arranges the records of all epochs as a batch job does, since no later step will add to them.
    fn arrange_once(self) -> Result<Deltas<'scope>> {
        let context = Rc::clone(&self.graph.context);
        let parts = ranges_for(&context, context.input_bytes()).div_ceil(context.peers);
        let arranged = self.by_worker(parts).arrange();
        let planner = arranged.planner.clone().ok_or(Error::Aborted)?;
        Ok(arranged.when_complete("Wait for all epochs", move |store| {
            let Some(store) = store else { return Ok(Delta::Runs(Vec::new())) };
            let ranges = planner.ranges().expect("records are sent once the ranges are known");
            let depths = ranges.of(context.index).iter().map(|range| range.depth).collect();
            Ok(Delta::Arranged { store, depths })
        }))
    }
}

impl<'scope> Arranged<'scope> {
    /// A stream of one item, which `finish` makes once all records have arrived. It gets their store,
    /// if there are any.
    pub(super) fn when_complete<T: Clone + 'static>(
        self,
        name: &str,
        finish: impl FnOnce(Option<Rc<Store>>) -> Result<T> + 'static,
    ) -> Stream<'scope, Epoch, Vec<T>> {
        let mut operator = OperatorBuilder::new(name.into(), self.graph.scope);
        let mut input = operator.new_input(self.batches, Pipeline);
        let (mut output, stream) = operator.new_output::<Vec<T>>();
        let context = self.graph.context;
        operator.build(move |mut capabilities| {
            let (mut waiting, mut stores) = (capabilities.pop().zip(Some(finish)), Vec::new());
            move |frontiers| {
                input.for_each(|_, spans| {
                    stores.extend(spans.drain(..).filter_map(|span| span.inner).flat_map(|b| b.0));
                });
                if let Some((capability, finish)) = waiting.take_if(|_| frontiers[0].is_empty()) {
                    context.attempt(|| {
                        let made = finish(stores.pop().map(|(_, store)| store))?;
                        output.activate().give(&capability, &mut vec![made]);
                        Ok(())
                    });
                }
            }
        });
        stream
    }
}

/// Sorts each of a worker's ranges of `store` in turn, and has `visit` go through it.
#[inline(always)]
pub(super) fn for_each_range(
    context: &WorkerContext,
    planner: &RangePlanner,
    store: Rc<Store>,
    mut visit: impl FnMut(&mut Cursor<'_>) -> Result<()>,
) -> Result<()> {
    let ranges = planner.ranges().expect("records are sent once the ranges are known");
    let mut sort_buffer = SortBuffer::default();
    let ranges_of =
        |band: Rc<Store>| (0..band.ranges()).map(move |index| (Rc::clone(&band), index));
    let bands = store.into_bands()?.into_iter().flat_map(ranges_of);
    bands.zip(ranges.of(context.index)).try_for_each(|((band, index), range)| {
        visit(&mut Cursor::new(&mut SortedRange::new(&band, index, range.depth), &mut sort_buffer))
    })
}

/// The records of `store` as a run for each tag that has any.
fn sort(
    context: &WorkerContext,
    block_store: &Rc<BlockStore>,
    planner: &RangePlanner,
    store: Rc<Store>,
    windows: &[WindowBounds],
    fold: Option<&Rc<dyn Fold>>,
) -> Result<Vec<(usize, SortedRun)>> {
    let (bytes, mut builders) =
        ((0..store.ranges()).map(|range| store.size(range)).sum(), Vec::new());
    for_each_range(context, planner, store, |cursor| {
        cursor.for_each(|record| {
            while builders.len() <= record.tag() {
                if builders.len() == u64::BITS as usize {
                    return Err(Error::custom(
                        "the tags of a live job's records must be less than 64",
                    ));
                }
                let window = windows[builders.len() % windows.len()];
                let (keep_policy, epoch) = (window.keep_policy(fold), Some(window.arriving));
                builders.push(RunBuilder::new(block_store, bytes, keep_policy, epoch));
            }
            builders[record.tag()].push(record)
        })
    })?;
    let finish = |(tag, builder): (usize, RunBuilder)| {
        builder.finish().map(|run| Some((tag, run?))).transpose()
    };
    builders.into_iter().enumerate().filter_map(finish).collect()
}

impl<'scope> Kept<'scope> {
    /// How the step changes the rows in `dialect` that `reduce` writes for the groups.
    ///
    /// It is a batch job's reducer, and is run on each group that the step touches, as that was and as
    /// it is. A group's equal keys come input by input, in order of epoch and then of input.
    ///
    /// A call of `reduce` is never interrupted, so it may hold a lock.
    pub fn reduce(
        &self,
        dialect: Dialect,
        mut reduce: impl FnMut(&mut Group<'_, '_>, &mut RowWriter<'_>) -> Result<()> + 'static,
    ) -> Changes<'scope> {
        let mut changes = self.reduce_streaming(dialect, move |group, out| {
            reduce(group, out).and_then(|()| out.catch_up())
        });
        changes.reducer.backlog_space = Some(Rc::clone(&self.graph.context.workspace));
        changes
    }

    /// As [`reduce`](Self::reduce), for a reducer that holds no lock, and so may be paused within a group.
    pub(crate) fn reduce_streaming(
        &self,
        dialect: Dialect,
        reduce: impl FnMut(&mut Group<'_, '_>, &mut RowWriter<'_>) -> Result<()> + 'static,
    ) -> Changes<'scope> {
        let budget = self.graph.context.process.budget;
        let reducer = DeltaReducer::new(dialect, budget, reduce);
        Changes { kept: self.clone(), reducer, is_in_reducer_order: false }
    }
}
