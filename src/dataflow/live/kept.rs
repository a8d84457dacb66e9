//! The arrangement that lives across epochs.

use std::rc::Rc;

use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::super::cuts::Planner;
use super::super::graph::Context;
use super::super::{Arranged, Epoch, Exchange, Graph};
use super::history::{History, revise};
use super::reviser::Reviser;
use super::{Changes, Tenure};
use crate::format::text::Dialect;
use crate::shuffle::live::{Fold, Revision, Run, RunBuilder};
use crate::shuffle::{Cursor, Group, KeyLayout, Leaf, SortedRange, Store};
use crate::{Error, Result, RowWriter};

/// Records of all epochs in their inputs' windows, in memory or spilled. Any number of reducers can
/// read them.
#[derive(Clone)]
#[must_use]
pub struct Kept<'scope> {
    pub(super) graph: Graph<'scope>,
    pub(super) layout: KeyLayout,
    /// One for each round.
    pub(super) revisions: Stream<'scope, Epoch, Vec<Revision>>,
}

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
        let layout = self.layout.clone();
        let Arranged { graph, batches, planner } = self.by_worker().arrange();
        let planner = planner.ok_or(Error::Aborted)?;
        let mut operator = OperatorBuilder::new("Sort the epoch".into(), graph.scope);
        let mut input = operator.new_input(batches, Pipeline);
        let (mut output, sorted) = operator.new_output::<Vec<History>>();
        let (context, tenures, mut runs) = (graph.context.clone(), tenures.to_vec(), Vec::new());
        operator.build(move |mut capabilities| {
            move |frontiers| {
                input.for_each(|_, spans| {
                    for (_, store) in
                        spans.drain(..).filter_map(|span| span.inner).flat_map(|b| b.0)
                    {
                        context.attempt(|| {
                            sort(&context, &planner, &store, &tenures, fold.as_ref())
                                .map(|all| runs = all)
                        });
                    }
                });
                if let Some(capability) = capabilities.pop_if(|_| frontiers[0].is_empty()) {
                    let (runs, abort) = (std::mem::take(&mut runs), context.process.abort.clone());
                    let batch = History::new(runs, tenures.clone(), fold.clone(), abort);
                    output.activate().give(&capability, &mut vec![batch]);
                }
            }
        });
        let standing = &graph.context.standing;
        let revisions = graph.through_standing(
            sorted,
            |batch, _| batch,
            |batches| revise(batches, standing),
        )?;
        Ok(Kept { graph, layout, revisions })
    }
}

/// The records of `store` as a run for each tag that has any.
fn sort(
    context: &Context,
    planner: &Planner,
    store: &Rc<Store>,
    tenures: &[Tenure],
    fold: Option<&Rc<dyn Fold>>,
) -> Result<Vec<(usize, Run)>> {
    let ranges = planner.ranges().expect("records are sent once the ranges are known");
    let ranges = ranges.of(context.index);
    let bytes = (0..ranges.len()).map(|range| store.size(range)).sum();
    let (mut builders, mut leaf) = (Vec::new(), Leaf::default());
    for (index, range) in ranges.iter().enumerate() {
        let mut sorted = SortedRange::new(store, index, range.depth);
        Cursor::new(&mut sorted, &mut leaf).for_each(|record| {
            while builders.len() <= record.tag() {
                if builders.len() == u64::BITS as usize {
                    return Err(Error::custom("a live job's tags must be under 64"));
                }
                let tenure = tenures[builders.len() % tenures.len()];
                let (digest, epoch) = (tenure.digest(fold), Some(tenure.arriving));
                builders.push(RunBuilder::new(&context.standing.shelf, bytes, digest, epoch));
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
        let piece = self.graph.context.process.budget.chunk / 4;
        Changes { kept: self.clone(), reviser: Reviser::new(dialect, piece, reduce) }
    }
}
