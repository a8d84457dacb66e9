//! Rows that one dataflow computes and later ones read. Each worker keeps its own in a spill file.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex};

use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::graph::WorkerContext;
use super::{Graph, Job, RowStream};
use crate::files::Rows;
use crate::files::rows::Span;
use crate::format::text::Dialect;
use crate::memory::Buffer;

/// The packed rows of each of the process's workers.
pub(crate) struct RowCache(Vec<Mutex<CachedChunks>>);

#[derive(Default)]
struct CachedChunks {
    file: Option<File>,
    /// Each one's span, and where it is in the file.
    chunks: Vec<(Span, std::ops::Range<u64>)>,
}

impl RowCache {
    pub fn new(job: &Job) -> Arc<Self> {
        Arc::new(Self((0..job.process.budget.workers).map(|_| Mutex::default()).collect()))
    }

    fn of(&self, worker: &WorkerContext) -> std::sync::MutexGuard<'_, CachedChunks> {
        self.0[worker.index % self.0.len()].lock().unwrap()
    }
}

impl RowStream<'_> {
    /// Puts the rows, which are packed, in `cache`.
    pub(crate) fn cache(self, cache: &Arc<RowCache>) {
        let (context, cache) = (self.graph.context.clone(), Arc::clone(cache));
        self.for_each_chunk("Keep for later dataflows", move |rows| {
            let (CachedChunks { file, chunks }, workspace) =
                (&mut *cache.of(&context), &context.workspace);
            let file = file
                .take()
                .map_or_else(|| workspace.spill_file(), Ok)
                .map(|own| file.insert(own))?;
            let start = chunks.last().map_or(0, |last| last.1.end);
            chunks.push((rows.span, start..start + rows.text.len() as u64));
            workspace.on_disk(file.write_all_at(&rows.text, start))
        });
    }

    /// Ends the stream in an operator of this `name`, which shows `visit` each chunk.
    pub(crate) fn for_each_chunk(
        self,
        name: &str,
        mut visit: impl FnMut(&Rows) -> crate::Result<()> + 'static,
    ) {
        let mut operator = OperatorBuilder::new(name.into(), self.graph.scope);
        let mut input = operator.new_input(self.stream, Pipeline);
        let (context, demand_handle) = (self.graph.context, self.demand.demand_handle());
        operator.build(move |_| {
            move |_| {
                input.for_each(|_, rows| context.attempt(|| visit(rows)));
                demand_handle.want();
            }
        });
    }
}

impl<'scope> Graph<'scope> {
    /// The rows that an earlier dataflow has put in `cache`, with the positions that they had.
    pub(crate) fn cached(&self, cache: &Arc<RowCache>) -> RowStream<'scope> {
        let (context, cache, mut next) = (self.context.clone(), Arc::clone(cache), 0);
        self.chunks("Read the kept rows", move || {
            let own = cache.of(&context);
            let Some((file, (span, extent))) = own.file.as_ref().zip(own.chunks.get(next)) else {
                return Ok(None);
            };
            let mut text = Buffer::reused();
            text.resize((extent.end - extent.start) as usize, 0);
            context.workspace.on_disk(file.read_exact_at(&mut text, extent.start))?;
            next += 1;
            Ok(Some(Rows { text, dialect: Dialect::PACKED, span: *span, ..Rows::default() }))
        })
    }
}
