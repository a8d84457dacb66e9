//! The arrangement: an exchange's records, held by differential dataflow for any number of readers.

use std::cell::Cell;
use std::rc::Rc;

use differential_dataflow::batcher::Batcher;
use differential_dataflow::operators::arrange::arrangement::arrange_core;
use differential_dataflow::operators::arrange::{self, TraceAgent};
use differential_dataflow::trace::implementations::spine_fueled::Spine;
use differential_dataflow::trace::{Span, Trace};
use timely::dataflow::Stream;
use timely::dataflow::operators::generic::operator::empty;

use super::batch::{PageBatcher, StoreBatch};
use super::block::{ShuffleBlock, to_receivers};
use super::exchange::Sent;
use super::range_planner::RangePlanner;
use super::{Epoch, Exchange, Graph};
use crate::Result;
use crate::format::text::Dialect;
use crate::shuffle::KeyLayout;

/// Records that are sorted and grouped by key, in memory or spilled. A clone reads the same records.
#[derive(Clone)]
#[must_use]
pub struct Arranged<'scope> {
    pub(crate) graph: Graph<'scope>,
    pub(super) layout: KeyLayout,
    pub(crate) batches: Stream<'scope, Epoch, Vec<Span<Epoch, StoreBatch>>>,
    /// `None` if the exchange was refused, which has failed the job.
    pub(crate) planner: Option<Rc<RangePlanner>>,
    /// For each mapper, where [`values`](Self::values) tells it the dialect of the rows.
    pub(super) line_dialects: Vec<Rc<Cell<Option<Dialect>>>>,
    /// What the progress bar says while a reducer reads it. With none, that reducer is not a stage.
    pub(super) activity: Option<&'static str>,
}

impl Arranged<'_> {
    /// Has the progress bar name its reducer's `activity`, such as "joining".
    pub(crate) fn shown_as(self, activity: &'static str) -> Self {
        Self { activity: self.activity.and(Some(activity)), ..self }
    }

    pub(super) fn unshown(self) -> Self {
        Self { activity: None, ..self }
    }
}

impl<'scope> Exchange<'scope> {
    /// Holds the records, spilling what does not fit, until all have arrived.
    pub fn arrange(self) -> Arranged<'scope> {
        let (graph, layout) = (self.graph.clone(), self.layout.clone());
        let line_dialects = self.inputs.iter().map(|keyed| keyed.line_dialect.clone()).collect();
        let arranged = self.arrange_with::<Spine<StoreBatch>, _>(|pages, _| pages);
        // Reducers take the batch from the stream. With no trace, its memory is free once they are done.
        let (batches, planner) = match graph.context.process.abort.ok(arranged) {
            Some((arranged, planner)) => (arranged.stream, Some(planner)),
            None => (empty(graph.scope), None),
        };
        Arranged { graph, layout, batches, planner, line_dialects, activity: Some("reducing") }
    }

    /// Adds differential's arrange operator, with the batcher that `batcher` makes of one for pages.
    pub(super) fn arrange_with<Tr, Ba>(
        self,
        batcher: impl FnOnce(PageBatcher, Rc<RangePlanner>) -> Ba,
    ) -> Result<(arrange::Arranged<'scope, TraceAgent<Tr>>, Rc<RangePlanner>)>
    where
        Tr: Trace<Time = Epoch> + 'static,
        Ba: Batcher<ShuffleBlock, Time = Epoch, Output = Tr::Batch> + 'static,
    {
        let context = Rc::clone(&self.graph.context);
        let Sent { pages, planner, credits, description } = self.send()?;
        let name = format!("Exchange and arrange: {description}");
        let arranged = arrange_core(pages, to_receivers(), &name, |_, _| {
            batcher(PageBatcher::new(context, credits), Rc::clone(&planner))
        });
        Ok((arranged, planner))
    }
}
