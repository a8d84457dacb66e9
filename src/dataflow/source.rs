//! The operator that reads an input.

use std::cell::LazyCell;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};
use std::task::Poll;

use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::downstream::PartCount;
use super::{Graph, RowStream};
use crate::files::input::{SourceReader, SplitQueue};
use crate::files::{Input, Output, Rows};
use crate::memory::Turns;

impl<'scope> Graph<'scope> {
    /// The rows of `input`: Hadoop's `InputFormat`. Workers take its splits as they have time.
    pub fn source(&self, input: &Input) -> RowStream<'scope> {
        self.source_in_parts(input, 1, false)
    }

    /// As [`source`](Self::source), for rows that go to `output` in their own order: each part gets
    /// a run of the splits.
    pub fn source_for(&self, input: &Input, output: &Output) -> RowStream<'scope> {
        self.source_in_parts(input, output.parts(), false)
    }

    /// As [`source`](Self::source), for a reader that may want only the first rows. One worker reads them in order.
    pub(crate) fn serial_source(&self, input: &Input) -> RowStream<'scope> {
        self.source_in_parts(input, 1, true)
    }

    /// The chunks that `next` gives this worker, as they are wanted.
    pub(crate) fn chunks(
        &self,
        name: &str,
        mut next: impl FnMut() -> crate::Result<Option<Rows>> + 'static,
    ) -> RowStream<'scope> {
        let mut operator = OperatorBuilder::new(name.into(), self.scope);
        let (mut output, stream) = operator.new_output::<Rows>();
        let ((rows, demand), context) =
            (RowStream::paced(self, &operator, stream), self.context.clone());
        operator.build(move |mut capabilities| {
            move |_| {
                let Some(capability) = capabilities.first().filter(|_| demand.is_open()) else {
                    return;
                };
                match context.process.abort.ok(next()).flatten() {
                    Some(mut rows) => output.activate().give(capability, &mut rows),
                    None => capabilities.clear(),
                }
                demand.produced();
            }
        });
        rows
    }

    fn source_in_parts(&self, input: &Input, parts: usize, is_serial: bool) -> RowStream<'scope> {
        let (context, process) = (self.context.clone(), &self.context.process);
        let share =
            if is_serial { (0, 1) } else { (process.cluster.index(), process.cluster.count()) };
        let (feed, parts) = (context.shared(OnceLock::new), PartCount::new(parts));
        let (files, count, process) = (input.clone(), Rc::clone(&parts), Arc::clone(process));
        let worker = context.index % process.budget.workers;
        // It is made when the graph runs, since a sink may set the number of parts.
        let mut reader = LazyCell::new(move || {
            let (memory, progress) = ((process.budget, process.arena.clone()), &process.progress);
            let new =
                || Arc::new(SplitQueue::new(files, memory, count.get(), share, progress.clone()));
            SourceReader::new(Arc::clone(feed.get_or_init(new)), worker)
        });

        let mut operator =
            OperatorBuilder::new(format!("Source: {}", input.describe()), self.scope);
        context.process.stages.add_input(operator.operator_info().local_id, input.size());
        let (mut output, stream) = operator.new_output::<Rows>();
        let activator = self.scope.activator_for(operator.operator_info().address);
        let (rows, demand) = RowStream::paced(self, &operator, stream);
        let mut rows = RowStream { input: Some(input.clone()), ..rows };
        rows.downstream.parts = Some(parts);
        operator.build(move |mut capabilities| {
            move |_| {
                capabilities.pop_if(|_| demand.is_cancelled() || (is_serial && context.index > 0));
                let Some(capability) = capabilities.first().filter(|_| demand.is_open()) else {
                    return;
                };
                let mut is_done = false;
                context.attempt(|| {
                    let Poll::Ready(chunks) = reader.next()? else {
                        activator.activate_after(Turns::PAUSE);
                        return context.workspace.spill_if_needed();
                    };
                    is_done = chunks.is_empty();
                    for mut rows in chunks {
                        context.meter().bytes_read.fetch_add(rows.size() as u64, Relaxed);
                        output.activate().give(capability, &mut rows);
                    }
                    demand.produced();
                    Ok(())
                });
                capabilities.pop_if(|_| is_done);
            }
        });
        rows
    }
}
