//! The operator that reads an input.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::{Graph, RowStream};
use crate::files::input::{Feed, FeedReader};
use crate::files::{Input, Output, Rows};
use crate::memory::Turns;

impl<'scope> Graph<'scope> {
    /// The rows of `input`: Hadoop's `InputFormat`. Workers take its splits as they have time.
    pub fn source(&self, input: &Input) -> RowStream<'scope> {
        self.source_in_parts(input, 1)
    }

    /// As [`source`](Self::source), for rows that go to `output` in their own order: each part gets
    /// a run of the splits.
    pub fn source_for(&self, input: &Input, output: &Output) -> RowStream<'scope> {
        self.source_in_parts(input, output.parts())
    }

    fn source_in_parts(&self, input: &Input, parts: usize) -> RowStream<'scope> {
        let (context, process) = (self.context.clone(), &self.context.process);
        let share = (process.cluster.index(), process.cluster.count());
        let feed = context.shared(|| {
            Feed::new(
                input.clone(),
                (process.budget, process.arena.clone()),
                parts,
                share,
                Arc::clone(&process.progress),
            )
        });
        let mut reader = FeedReader::new(feed, context.index % process.budget.workers);

        let mut operator =
            OperatorBuilder::new(format!("Source: {}", input.describe()), self.scope);
        let (mut output, stream) = operator.new_output::<Rows>();
        let activator = self.scope.activator_for(operator.operator_info().address);
        let (rows, demand) = RowStream::paced(self, &operator, stream);
        let rows = RowStream { input: Some(input.clone()), ..rows };
        operator.build(move |mut capabilities| {
            move |_| {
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
                        context.meter().bytes_read.fetch_add(rows.text.len() as u64, Relaxed);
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
