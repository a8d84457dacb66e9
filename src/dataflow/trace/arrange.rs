//! Builds differential's arrangement from an exchange, or from the records of another arrangement.

use std::rc::Rc;

use differential_dataflow::batcher::{Batcher, Extract};
use timely::progress::frontier::AntichainRef;

use super::batch::{push_bytes, take_bytes};
use super::{Arrangement, TraceBatch};
use crate::dataflow::batch::PageBatcher;
use crate::dataflow::block::ShuffleBlock;
use crate::dataflow::keyed::MapChunk;
use crate::dataflow::{Arranged, Epoch, Exchange, Keyed, RangePlanner, WorkerContext};
use crate::format::text::Dialect;
use crate::key::Field;
use crate::shuffle::KeyLayout;

impl<'scope> Exchange<'scope> {
    /// Arranges the records for differential dataflow's own operators, spilling what does not fit.
    ///
    /// Each key goes to the worker that its hash names, whatever [`partition`](Self::partition) said. So
    /// any two such arrangements can be joined.
    pub fn into_differential(self) -> Arrangement<'scope> {
        if self.layout.escapes_text_key() {
            return self.arrange().into_differential();
        }
        let context = Rc::clone(&self.graph.context);
        let batcher = |pages, planner| SortingBatcher { pages, planner, context };
        let arranged = self.by_worker(1).arrange_with(batcher);
        arranged.expect("only given cuts can be refused, and a hash has none").0
    }
}

impl<'scope> Arranged<'scope> {
    /// These records, for differential dataflow's own operators. A clone can still go to
    /// [`reduce`](Self::reduce).
    ///
    /// The records are exchanged again, since those operators need each key on the worker that its hash
    /// names. If only they read the records, [`Exchange::into_differential`] saves that step.
    pub fn into_differential(self) -> Arrangement<'scope> {
        let (graph, layout, mut text) = (self.graph.clone(), self.layout.clone(), Vec::new());
        // These chunks are not text: each "row" is a key and a value behind their lengths.
        let records = self.walk("Read for differential", Dialect::TSV, move |cursor, out| {
            cursor.for_each(|record| {
                let mut key = record.group_key();
                if layout.escapes_text_key() {
                    text.clear();
                    layout.text(key, 0, &mut text);
                    key = &text;
                }
                let row = out.next_cell();
                push_bytes(key, row);
                push_bytes(record.value(), row);
                out.end_row();
                Ok(())
            })
        });
        let map: MapChunk = Box::new(|rows, _, emitter, mut overflow, _| {
            let mut at = 0;
            while at + crate::shuffle::PADDING < rows.text.len() {
                overflow.make_room(emitter, rows.span.from + at as u64)?;
                let [key, value] = [(); 2].map(|()| take_bytes(&rows.text, &mut at));
                emitter.map_output.push(&rows.text[key], &rows.text[value], 0);
                at += b"\n".len();
            }
            Ok(0)
        });
        // A single text field takes the encoded keys as they are.
        let layout = KeyLayout::group_by([Field::TEXT]);
        graph.exchange([Keyed::new(records, map)], layout).into_differential()
    }
}

/// Collects an exchange's pages, and sorts them into a batch once all have arrived.
struct SortingBatcher {
    pages: PageBatcher,
    planner: Rc<RangePlanner>,
    context: Rc<WorkerContext>,
}

impl Batcher<ShuffleBlock> for SortingBatcher {
    fn insert(&mut self, block: &mut ShuffleBlock) {
        self.pages.insert(block);
    }
}

impl Extract for SortingBatcher {
    type Time = Epoch;
    type Output = TraceBatch;

    fn extract<'a>(
        &'a mut self,
        upper: AntichainRef<'_, Epoch>,
    ) -> (Option<TraceBatch>, AntichainRef<'a, Epoch>) {
        let (stores, frontier) = self.pages.extract(upper);
        let batch = stores.and_then(|mut stores| {
            let (epoch, store) = stores.0.pop()?;
            let ranges = self.planner.ranges().expect("records are sent once the ranges are known");
            let sorted =
                TraceBatch::sort(&self.context, epoch, &store, ranges.of(self.context.index));
            self.context.process.abort.ok(sorted)
        });
        (batch, frontier)
    }
}
