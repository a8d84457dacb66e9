//! The map-side join: a first graph puts one input's groups in memory, where all workers of the
//! process look up the other's records as they come.

use std::sync::{Arc, RwLock};

use corosensei::CoroutineResult;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::keyed::{MapChunk, Overflow};
use super::pause::pausable;
use super::stream::{Intake, Waiting};
use super::{Arranged, Job, Keyed, RowStream, RowWriter};
use crate::Result;
use crate::files::rows::Span;
use crate::files::{Input, Rows};
use crate::format::text::Dialect;
use crate::shuffle::{Emitter, KeyIndex, KeyLayout, Lookup, MapOutput, Matches, Record};

/// Records are looked up when they take this much, so that they are still in cache.
const MAP_OUTPUT_BYTES: usize = 256 << 10;

/// The size that is assumed of a pipe that streams past: no less than any input that can be held.
const ENDLESS_PIPE: u64 = 1 << 40;

/// Workers add their groups in turn. Past this many, a second sort is soon faster.
const WORKERS_THAT_FILL: usize = 4;

/// Groups that one process holds. Clones share them.
#[derive(Clone)]
pub(crate) struct Held {
    lookup: Arc<RwLock<Lookup>>,
    bytes: usize,
}

impl Held {
    /// Room for the groups of `input`, if those are likely to fit and to be worth holding while `other`
    /// streams past. It must be possible to read `input` again, in case they do not.
    pub fn for_input(job: &Job, input: &Input, other: &Input) -> Option<Self> {
        let (budget, text, rows) =
            (job.process.budget, input.text_size(0), input.estimated_rows()?);
        let likely = (text + rows * Lookup::BYTES_FOR_A_ROW) as usize;
        let most = (budget.arena / 2).min(KeyIndex::MOST_BYTES);
        // The estimate may be low, and an index stops short of its bytes.
        let (fits, bytes) =
            (likely + likely / 3 <= most, most.min(2 * likely + budget.sort_buffer));
        let other_text = other.text_size(ENDLESS_PIPE).max(budget.chunk as u64);
        let pays = text * budget.workers.div_ceil(WORKERS_THAT_FILL) as u64 <= other_text;
        let is_alone = job.process.cluster.count() == 1 && job.running.bad_rows.is_none();
        let lookup = || Arc::new(RwLock::new(Lookup::new(bytes, rows as usize)));
        (fits && pays && is_alone).then(|| Self { lookup: lookup(), bytes })
    }

    /// Whether all groups have fitted.
    pub fn is_whole(&self) -> bool {
        self.lookup.read().unwrap().is_whole()
    }
}

impl Arranged<'_> {
    /// Puts the groups in `held`.
    pub(crate) fn hold(self, held: &Held) {
        let (process_context, held) =
            (Arc::clone(&self.graph.context.process_context), held.clone());
        self.graph.context.shared(|| process_context.reserve(held.bytes));
        let _no_rows = self.walk("Hold in memory by key", Dialect::TSV, move |cursor, _| {
            // A range's first sort buffer, which is usually all of it, is sorted before the lock is taken.
            let mut lookup = None;
            cursor.for_each_buffer(|sort_buffer, _| {
                lookup.get_or_insert_with(|| held.lookup.write().unwrap()).add(sort_buffer);
                Ok(())
            })
        });
    }
}

impl<'scope> Keyed<'scope> {
    /// Has `join` write rows in `dialect` for each record, in the input's order, from the values that are
    /// `held` for its group. Only a sink can take the rows, since several chunks may have one position.
    pub(crate) fn look_up(
        self,
        (held, layout): (&Held, KeyLayout),
        dialect: Dialect,
        join: impl FnMut(Record<'_>, Matches<'_>, &mut RowWriter<'_>) + 'static,
    ) -> RowStream<'scope> {
        let Self { rows: RowStream { graph, stream, demand: upstream, .. }, map, .. } = self;
        let mut operator = OperatorBuilder::new(format!("Look up: {layout}"), graph.scope);
        let mut input = operator.new_input(stream, Pipeline);
        let (mut output, stream) = operator.new_output::<Rows>();
        let intake = Intake::new(&graph, &mut operator);
        let (demand_handle, (joined, demand)) =
            (upstream.demand_handle(), RowStream::paced(&graph, &operator, stream));
        let (context, emitter, held) = (graph.context, Emitter::new(layout, 0), held.clone());
        let size = context.process.budget.chunk;
        let (mut idle, mut busy) =
            (Some(Prober { intake, map, emitter, held, join, dialect, size }), None);
        operator.build(move |_| {
            move |_| {
                context.attempt(|| {
                    while demand.is_open() {
                        if let Some(mut prober) = idle.take() {
                            prober.intake.receive(&mut input);
                            let Some(chunk) = prober.intake.queue.pop_front() else {
                                idle = Some(prober);
                                demand_handle.want();
                                break;
                            };
                            let capability = chunk.capability.clone();
                            busy = Some((
                                capability,
                                pausable(move |pause| prober.join_chunk(chunk, pause))?,
                            ));
                        }
                        let Some((capability, joining)) = &mut busy else { break };
                        let mut rows = match joining.resume(()) {
                            CoroutineResult::Yield(rows) => rows,
                            CoroutineResult::Return(outcome) => {
                                let (prober, rows) = outcome?;
                                idle = Some(prober);
                                rows
                            }
                        };
                        output.activate().give(capability, &mut rows);
                        demand.produced();
                        busy.take_if(|_| idle.is_some());
                    }
                    Ok(())
                });
            }
        });
        joined
    }
}

/// What joins one chunk after another. It moves to a stack of its own for each, to pause there.
struct Prober<F> {
    intake: Intake,
    map: MapChunk,
    emitter: Emitter,
    held: Held,
    join: F,
    dialect: Dialect,
    /// The size of the pieces of output.
    size: usize,
}

impl<F: FnMut(Record<'_>, Matches<'_>, &mut RowWriter<'_>)> Prober<F> {
    /// Returns itself and the chunk's last rows. Earlier ones start and end where the chunk starts.
    fn join_chunk(mut self, chunk: Waiting, pause: &dyn Fn(Rows)) -> Result<(Self, Rows)> {
        let Self { intake, map, emitter, held, join, dialect, size } = &mut self;
        let (mut span, dialect, lookup) = (chunk.rows.span, *dialect, held.lookup.read().unwrap());
        let mut pass_on = |text| {
            let opens_part = std::mem::take(&mut span.opens_part);
            let span = Span { to: span.from, opens_part, closes_part: false, ..span };
            pause(Rows { text, dialect, span, ..Rows::default() });
        };
        let mut out =
            RowWriter::in_pieces(dialect, chunk.rows.span.part, *size * 7 / 8, &mut pass_on);
        let mut empty = |map_output: &mut MapOutput, _| {
            map_output.pad();
            lookup.visit(
                map_output,
                #[inline(always)]
                |record, matches| join(record, matches, &mut out),
            );
            map_output.clear(4 * MAP_OUTPUT_BYTES);
            Ok(())
        };
        intake.visit(&chunk, |rows, scan, reject| {
            let overflow =
                Overflow { full_at: MAP_OUTPUT_BYTES, is_sample: false, empty: &mut empty };
            map(rows, scan, emitter, overflow, reject)
        })?;
        empty(&mut emitter.map_output, 0)?;
        let text = out.into_text();
        drop(lookup);
        Ok((self, Rows { text, dialect, span, ..Rows::default() }))
    }
}
