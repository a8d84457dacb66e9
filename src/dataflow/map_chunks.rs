//! The operator that turns each chunk of rows into others, in the same order and with no exchange.

use std::cell::Cell;
use std::rc::Rc;

use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::downstream::DialectChoice;
use super::stream::Intake;
use super::{Reject, RowStream, RowWriter, pausable};
use crate::Result;
use crate::files::Rows;
use crate::files::rows::Span;
use crate::format::text::{Dialect, Scan};

/// Takes the rows that come of one chunk.
pub(crate) struct ChunkOutput<'a> {
    pub writer: RowWriter<'static>,
    /// What is left of the chunk's span.
    span: Span,
    full_at: usize,
    /// It pauses the caller until the stream's readers want more.
    send: &'a mut dyn FnMut(Rows),
}

impl ChunkOutput<'_> {
    /// Sends the rows so far if they are a chunk's worth. Later ones come of rows from `position` on.
    #[inline(always)]
    pub fn pass_on_if_full(&mut self, position: impl FnOnce() -> u64) {
        if self.writer.text.len() >= self.full_at {
            self.pass_on(position());
        }
    }

    #[cold]
    fn pass_on(&mut self, position: u64) {
        // The last piece keeps a position, or the next chunk could pass it.
        let to = position.min(self.span.to.saturating_sub(1)).max(self.span.from);
        let (span, fresh) =
            (Span { to, closes_part: false, ..self.span }, RowWriter::whole(self.writer.dialect()));
        (self.span.from, self.span.opens_part) = (to, false);
        (self.send)(std::mem::replace(&mut self.writer, fresh).into_rows(span));
    }
}

impl RowStream<'_> {
    /// Has `map` write rows in `dialect` for each chunk. It returns how many rows the chunk has.
    pub(crate) fn map_chunks(
        self,
        name: &str,
        dialect: Dialect,
        map: impl FnMut(&Rows, &mut Scan, Reject<'_>, &mut ChunkOutput<'_>) -> Result<u64> + 'static,
    ) -> Self {
        self.add_map(name, DialectChoice::fixed(dialect), map)
    }

    pub(super) fn add_map(
        self,
        name: &str,
        dialect: Rc<DialectChoice>,
        mut map: impl FnMut(&Rows, &mut Scan, Reject<'_>, &mut ChunkOutput<'_>) -> Result<u64> + 'static,
    ) -> Self {
        let Self { graph, stream, demand: upstream, downstream, .. } = self;
        let mut operator = OperatorBuilder::new(name.into(), graph.scope);
        let producer = stream.name().node;
        let mut input = operator.new_input(stream, Pipeline);
        let (mut output, stream) = operator.new_output::<Rows>();
        let mut intake = Intake::new(&graph, &mut operator, producer);
        let (demand_handle, (mut mapped, demand)) =
            (upstream.demand_handle(), Self::paced(&graph, &operator, stream));
        mapped.downstream.parts = downstream.parts;
        let (context, has_ended) = (graph.context.clone(), Rc::new(Cell::new(false)));
        let (input_has_ended, full_at) =
            (Rc::clone(&has_ended), context.process.budget.chunk * 7 / 8);
        let mapping = pausable(move |pause| {
            loop {
                intake.receive(&mut input);
                let Some(chunk) = intake.queue.pop_front_if(|_| demand.is_open()) else {
                    if intake.queue.is_empty() && input_has_ended.get() {
                        return;
                    } else if demand.is_open() {
                        demand_handle.want();
                    }
                    pause(());
                    continue;
                };
                let mut send = |mut rows| {
                    output.activate().give(&chunk.capability, &mut rows);
                    demand.produced();
                };
                context.attempt(|| {
                    let mut send_and_wait = |rows| {
                        send(rows);
                        while !demand.is_open() {
                            pause(());
                        }
                    };
                    let writer = RowWriter::whole(dialect.get());
                    let mut out = ChunkOutput {
                        writer,
                        span: chunk.rows.span,
                        full_at,
                        send: &mut send_and_wait,
                    };
                    intake.visit(&chunk, |rows, scan, reject| map(rows, scan, reject, &mut out))?;
                    let last = out.writer.into_rows(out.span);
                    send(last);
                    Ok(())
                });
            }
        });
        let mut mapping = graph.context.process.abort.ok(mapping);
        operator.build(move |_| {
            move |frontiers| {
                has_ended.set(frontiers[0].frontier().is_empty());
                mapping.take_if(|mapping| mapping.resume(()).as_return().is_some());
            }
        });
        mapped
    }
}
