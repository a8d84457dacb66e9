//! The arrangement that lives across epochs.

use std::rc::Rc;

use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::history::{History, revise};
use super::reviser::Reviser;
use super::{Changes, Standing, Tenure};
use crate::dataflow::{Arranged, Epoch, Exchange, Graph, RangePlanner, WorkerContext, ranges_for};
use crate::format::text::Dialect;
use crate::live::state::{BlockStore, Delta, Fold, Pile, Run, RunBuilder};
use crate::shuffle::{Cursor, Group, KeyLayout, SortBuffer, SortedRange, Store};
use crate::{Error, Result, RowWriter};

/// Records of all epochs in their inputs' windows, in memory or spilled. Any number of reducers can
/// read them.
#[derive(Clone)]
#[must_use]
pub struct Kept<'scope> {
    pub(super) graph: Graph<'scope>,
    pub(super) standing: Rc<Standing>,
    pub(super) layout: KeyLayout,
    pub(super) deltas: Deltas<'scope>,
}

/// One for each round.
type Deltas<'scope> = Stream<'scope, Epoch, Vec<Delta>>;

impl<'scope> Exchange<'scope> {
    /// Adds a step's records to those of earlier steps, and drops those that have left their windows.
    ///
    /// There is one of `tenures` for each input of the exchange. A mapper that
    /// [changes](crate::RecordBuilder::tag) its tag adds a multiple of their number, and stays under 64.
    pub fn keep(self, tenures: &[Tenure]) -> Result<Kept<'scope>> {
        self.keep_folded(tenures, None)
    }

    /// As [`keep`](Self::keep), with the values of equal keys merged by any `fold`.
    pub(crate) fn keep_folded(
        self,
        tenures: &[Tenure],
        fold: Option<Rc<dyn Fold>>,
    ) -> Result<Kept<'scope>> {
        if tenures.len() != self.inputs.len() {
            return Err(Error::custom("`keep` takes one tenure for each input of its exchange"));
        }
        let (graph, layout) = (self.graph.clone(), self.layout.clone());
        graph.context.process.arena.expect_rounds();
        let deltas = match graph.round()?.piled_bytes {
            Some(bytes) => self.pile_up(bytes)?,
            None => self.keep_in_runs(tenures.to_vec(), fold)?,
        };
        Ok(Kept { standing: Standing::of(&graph)?, graph, layout, deltas })
    }

    /// Sorts the round's records, and adds them to a standing arrangement.
    fn keep_in_runs(
        self,
        tenures: Vec<Tenure>,
        fold: Option<Rc<dyn Fold>>,
    ) -> Result<Deltas<'scope>> {
        let arranged = self.by_worker(1).arrange();
        let (graph, planner) =
            (arranged.graph.clone(), arranged.planner.clone().ok_or(Error::Aborted)?);
        let (context, standing) = (graph.context.clone(), Standing::of(&graph)?);
        let block_store = Rc::clone(&standing.block_store);
        let sorted = arranged.when_whole("Sort the epoch", move |store| {
            let runs = store.map(|store| {
                sort(&context, &block_store, &planner, store, &tenures, fold.as_ref())
            });
            let runs = runs.transpose()?.unwrap_or_default();
            Ok(History::new(runs, tenures, fold, context.process.abort.clone()))
        });
        graph.through_standing(sorted, |batch, _| batch, |batches| revise(batches, &standing))
    }

    /// Adds the round's pages to those of earlier rounds, for about `bytes` in all.
    fn pile_up(self, bytes: u64) -> Result<Deltas<'scope>> {
        let context = &self.graph.context;
        let ranges = ranges_for(context, bytes).div_ceil(context.peers);
        let pile = self.graph.lasting(|| Pile(Store::new(&context.workspace, ranges)))?;
        let exchange = Self { store: Some(Rc::clone(&pile.0)), ..self.by_worker(ranges) };
        Ok(exchange.arrange().when_whole("Add to the earlier epochs", move |_| {
            pile.0.seal();
            Ok(Delta::Pile(Pile::clone(&pile)))
        }))
    }
}

impl<'scope> Arranged<'scope> {
    /// The one thing that `finish` makes once all records have arrived. It gets any store of them.
    fn when_whole<T: Clone + 'static>(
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

/// The records of `store` as a run for each tag that has any.
fn sort(
    context: &WorkerContext,
    block_store: &Rc<BlockStore>,
    planner: &RangePlanner,
    store: Rc<Store>,
    tenures: &[Tenure],
    fold: Option<&Rc<dyn Fold>>,
) -> Result<Vec<(usize, Run)>> {
    let ranges = planner.ranges().expect("records are sent once the ranges are known");
    let ranges = ranges.of(context.index);
    let bytes = (0..ranges.len()).map(|range| store.size(range)).sum();
    let (mut builders, mut sort_buffer) = (Vec::new(), SortBuffer::default());
    let ranges_of =
        |band: Rc<Store>| (0..band.ranges()).map(move |index| (Rc::clone(&band), index));
    for ((band, index), range) in store.into_bands()?.into_iter().flat_map(ranges_of).zip(ranges) {
        let mut sorted = SortedRange::new(&band, index, range.depth);
        Cursor::new(&mut sorted, &mut sort_buffer).for_each(|record| {
            while builders.len() <= record.tag() {
                if builders.len() == u64::BITS as usize {
                    return Err(Error::custom("a live job's tags must be under 64"));
                }
                let tenure = tenures[builders.len() % tenures.len()];
                let (digest, epoch) = (tenure.digest(fold), Some(tenure.arriving));
                builders.push(RunBuilder::new(block_store, bytes, digest, epoch));
            }
            builders[record.tag()].push(record)
        })?;
    }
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
    pub fn reduce(
        &self,
        dialect: Dialect,
        reduce: impl FnMut(&mut Group<'_, '_>, &mut RowWriter<'_>) -> Result<()> + 'static,
    ) -> Changes<'scope> {
        let budget = self.graph.context.process.budget;
        Changes { kept: self.clone(), reviser: Reviser::new(dialect, budget, reduce) }
    }
}
