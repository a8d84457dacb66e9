//! The arrangement: an exchange's records, held by differential dataflow for any number of readers.

use std::cell::Cell;
use std::rc::Rc;

use differential_dataflow::operators::arrange::arrangement::arrange_core;
use differential_dataflow::trace::Span;
use differential_dataflow::trace::implementations::spine_fueled::Spine;
use timely::dataflow::Stream;
use timely::dataflow::operators::generic::operator::empty;

use super::batch::{Batch, PageBatcher};
use super::block::to_receivers;
use super::exchange::Sent;
use super::range_planner::RangePlanner;
use super::{Epoch, Exchange, Graph};
use crate::format::text::Dialect;

/// Records that are sorted and grouped by key, in memory or spilled. A clone reads the same records.
#[derive(Clone)]
#[must_use]
pub struct Arranged<'scope> {
    pub(crate) graph: Graph<'scope>,
    pub(crate) batches: Stream<'scope, Epoch, Vec<Span<Epoch, Batch>>>,
    /// `None` if the exchange was refused, which has failed the job.
    pub(crate) planner: Option<Rc<RangePlanner>>,
    /// For each mapper, where [`values`](Self::values) tells it the dialect of the rows.
    pub(super) line_dialects: Vec<Rc<Cell<Option<Dialect>>>>,
}

impl<'scope> Exchange<'scope> {
    /// Holds the records, spilling what does not fit, until all have arrived.
    pub fn arrange(self) -> Arranged<'scope> {
        let graph = self.graph.clone();
        let line_dialects = self.inputs.iter().map(|keyed| keyed.line_dialect.clone()).collect();
        let Some(Sent { pages, planner, windows, description }) =
            graph.context.process.abort.ok(self.send())
        else {
            return Arranged { batches: empty(graph.scope), graph, planner: None, line_dialects };
        };
        let (name, context) =
            (format!("Exchange and arrange: {description}"), graph.context.clone());
        let arranged =
            arrange_core::<_, _, _, Spine<Batch>>(pages, to_receivers(), &name, |_, _| {
                PageBatcher::new(context, windows)
            });
        Arranged { graph, batches: arranged.stream, planner: Some(planner), line_dialects }
    }
}
