//! The operator that runs a mapper, and partitions its records into pages.

use std::cell::Cell;
use std::rc::Rc;

use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::Capability;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::block::ShuffleBlock;
use super::flow::{DemandHandle, SendCredit};
use super::keyed::{MapChunk, Overflow};
use super::mapper_turn::MapperTurn;
use super::partitioner::{Partitioner, Unsent};
use super::pause::pausable;
use super::profile::Edge;
use super::range_planner::RangePlanner;
use super::runtime_filter::RuntimeFilter;
use super::stream::{Intake, Waiting};
use super::{Epoch, Keyed};
use crate::files::input::StandsFor;
use crate::files::{Input, Rows};
use crate::format::text::Scan;
use crate::shuffle::{COPIED, Emitter, KeyLayout, MapOutput, Sample, ShuffleFilter};
use crate::{Error, Result};

/// Where a mapper takes the sample from which its exchange's ranges are chosen.
pub(super) enum SampleSource {
    /// Places all over its input.
    Input(Input),
    /// All of its records, which it keeps until the ranges are known.
    AllRecords,
    FirstRows,
    /// Another operator samples for it, or there is only one range.
    Elsewhere,
}

/// One mapper's place in its exchange.
pub(super) struct MapperSpec {
    pub tag: usize,
    /// Whether no mapper of the exchange has a higher tag.
    pub is_last: bool,
    pub layout: KeyLayout,
    pub planner: Rc<RangePlanner>,
    pub filters: Vec<Box<dyn ShuffleFilter>>,
    /// The filter that this mapper's keys go into, and the one that it must wait for.
    pub fills: Option<Rc<RuntimeFilter>>,
    pub awaits: Option<Rc<RuntimeFilter>>,
    pub sample_source: SampleSource,
    /// What it waits for before it maps, and before it sends records that it has kept.
    pub turn: Option<MapperTurn>,
    pub turn_to_send: Option<MapperTurn>,
    /// The size at which a map output is filtered and sent.
    pub map_output_bytes: usize,
    /// What it may have sent that its receivers have not yet dealt with.
    pub credit_bytes: usize,
}

impl MapperSpec {
    /// The position by which records at `position` of its input find their piece of a hot key.
    pub fn among_pieces(&self, position: u64) -> u64 {
        if self.is_last { position.min(COPIED - 1) } else { COPIED }
    }
}

/// Makes `operator` map the rows of `keyed`. Returns its pages, and the credit that they count against.
pub(super) fn add_key_operator<'scope>(
    mut operator: OperatorBuilder<'scope, Epoch>,
    keyed: Keyed<'scope>,
    spec: MapperSpec,
) -> (Stream<'scope, Epoch, ShuffleBlock>, Rc<SendCredit>) {
    let Keyed { rows, map, .. } = keyed;
    let (graph, address) = (rows.graph, operator.operator_info().address);
    let producer = rows.stream.name().node;
    let mut input = operator.new_input(rows.stream, Pipeline);
    let (port, pages) = operator.new_output();
    let intake = Intake::new(&graph, &mut operator, producer);
    let context = graph.context.clone();
    let credit = SendCredit::new(graph.scope, address.clone(), spec.credit_bytes);
    spec.planner.notify(graph.scope.activator_for(address));

    let mut emitter = Emitter::new(spec.layout.clone(), spec.tag);
    emitter.state_limit =
        context.process.budget.state_limit(context.process_context.increment.is_some());
    let edge = Edge { producer: operator.operator_info().local_id, consumer: None };
    context.count_rows(edge, 0);
    let partitioner = Partitioner::new(context.clone(), spec, (port, edge), Rc::clone(&credit));
    operator.build(move |capabilities| {
        let (demand_handle, held) = (rows.demand.demand_handle(), capabilities.into_iter().next());
        let mut mapper = MapOperator {
            map,
            emitter,
            intake,
            partitioner,
            demand_handle,
            held,
            filtered_to: None,
            is_draining: false,
        };
        let frontier = Rc::new(Cell::new(Frontier(None)));
        let (latest, own) = (Rc::clone(&frontier), Rc::clone(&context));
        let mapping = pausable(move |pause| {
            loop {
                // What came during a pause within the step has had its wake-up, so it is looked for at once.
                let (frontier, has_paused) = (latest.get(), Cell::new(false));
                mapper.intake.receive(&mut input);
                let pause_within = || {
                    has_paused.set(true);
                    pause(());
                };
                own.attempt(|| mapper.step(frontier, &pause_within));
                mapper.partitioner.empty_outbox(mapper.held.as_ref());
                let holds_nothing = mapper.held.is_none() && mapper.partitioner.is_empty();
                if frontier.is_empty() && holds_nothing && mapper.intake.queue.is_empty() {
                    return;
                }
                if !has_paused.get() {
                    pause(());
                }
            }
        });
        let mut mapping = context.process.abort.ok(mapping);
        move |frontiers| {
            frontier.set(Frontier(frontiers[0].frontier().first().copied()));
            mapping.take_if(|mapping| mapping.resume(()).as_return().is_some());
        }
    });
    (pages, credit)
}

/// The earliest epoch of which rows may still come.
#[derive(Clone, Copy)]
struct Frontier(Option<Epoch>);

impl Frontier {
    fn is_empty(self) -> bool {
        self.0.is_none()
    }

    fn less_equal(self, epoch: &Epoch) -> bool {
        self.0.is_some_and(|earliest| earliest <= *epoch)
    }
}

struct MapOperator {
    map: MapChunk,
    emitter: Emitter,
    intake: Intake,
    partitioner: Partitioner,
    demand_handle: DemandHandle,
    /// For the epoch in hand. It keeps the arrangement open until the ranges are known and the filters
    /// are drained.
    held: Option<Capability<Epoch>>,
    /// Where the rows that the filters have seen end, if they have seen any since they were drained.
    filtered_to: Option<u64>,
    is_draining: bool,
}

impl MapOperator {
    /// It may `pause` until the operator is next woken.
    fn step(&mut self, frontier: Frontier, pause: &dyn Fn()) -> Result<()> {
        match &self.partitioner.unsent {
            Some(Unsent { sample: None, .. }) => return self.send_kept(pause),
            None if self.partitioner.spec.planner.ranges().is_none() => {
                return self.sample(frontier);
            }
            _ if self.partitioner.spec.turn.as_ref().is_some_and(|turn| !turn.has_come()) => {
                return Ok(());
            }
            _ => {}
        }
        if self
            .partitioner
            .spec
            .awaits
            .as_ref()
            .is_some_and(|runtime_filter| !runtime_filter.is_ready())
        {
            return Ok(());
        }
        while self.partitioner.may_send() {
            let epoch = self.held.as_ref().map(|held| *held.time());
            let next = self.intake.queue.front();
            // Filters must see one epoch's rows, in order.
            let is_break = match next {
                Some(next) => {
                    Some(*next.capability.time()) != epoch
                        || Some(next.rows.span.from) < self.filtered_to
                }
                None => epoch.is_some_and(|epoch| !frontier.less_equal(&epoch)),
            };
            self.is_draining |= self.filtered_to.is_some()
                && (is_break
                    || self.partitioner.spec.filters.iter().any(|filter| filter.is_full()));
            if self.is_draining {
                self.drain()?;
            } else if let Some(chunk) = self.intake.queue.pop_front() {
                self.map_chunks(chunk, pause)?;
            } else {
                let Partitioner { unsent, spec, .. } = &mut self.partitioner;
                let sample = unsent
                    .as_mut()
                    .filter(|_| frontier.is_empty())
                    .and_then(|unsent| unsent.sample.take());
                if let Some(sample) = sample {
                    spec.planner.submit(true, sample);
                    spec.turn = None;
                }
                self.held.take_if(|_| is_break && unsent.is_none());
                self.partitioner
                    .spec
                    .fills
                    .take_if(|_| frontier.is_empty())
                    .inspect(|runtime_filter| runtime_filter.filled());
                self.demand_handle.want();
                break;
            }
        }
        Ok(())
    }

    /// Maps `first` and the queued chunks that follow on from it, and sends their records.
    fn map_chunks(&mut self, first: Waiting, pause: &dyn Fn()) -> Result<()> {
        let Self { map, emitter, intake, partitioner, .. } = self;
        let capability = &*self.held.insert(first.capability.clone());
        let full_at = partitioner.spec.map_output_bytes;
        // Bytes that grew to this size would touch twice the memory.
        emitter.map_output.bytes.reserve(full_at);
        emitter.map_output.position = first.rows.span.from;
        let (workspace, mut next) = (Rc::clone(&partitioner.context.workspace), Some(first));
        while let Some(chunk) = next {
            let end = chunk.rows.span.to;
            // Rows may outgrow their span. Only the chunk's last page reaches its end, so that a spill never joins
            // another worker's next page to this chunk's before all of those have arrived.
            let last = end.saturating_sub(1).max(chunk.rows.span.from);
            if chunk.rows.origin.is_some() {
                workspace.arena.make_way_for_lines(&chunk.rows.text);
            }
            let turn = workspace.make_way_for(chunk.rows.memory())?;
            let mut empty = |map_output: &mut MapOutput, position: u64| {
                // A chunk's records may be many times its size. Whoever has the turn at long rows must not wait.
                let pause = turn.is_none().then_some(pause);
                partitioner.await_credit(pause);
                let outcome = partitioner.filter_and_send(map_output, position, capability, pause);
                // What a combiner rejects is not the row that happens to be next.
                outcome.map_err(|error| {
                    if let Error::Row(bad) = error { Error::custom(bad) } else { error }
                })
            };
            intake.visit(&chunk, |rows, scan, reject| {
                let mut within = |map_output: &mut MapOutput, position: u64| {
                    empty(map_output, position.min(last))
                };
                map(
                    rows,
                    scan,
                    emitter,
                    Overflow { full_at, is_sample: false, empty: &mut within },
                    reject,
                )
            })?;
            next = intake.queue.pop_front_if(|next| {
                next.rows.span.from == end && next.capability.time() == capability.time()
            });
            drop(chunk);
            if next.is_none() {
                empty(&mut emitter.map_output, end)?;
                self.filtered_to = Some(end);
            }
        }
        Ok(())
    }

    /// Sends the records that it has kept, once the ranges are known.
    fn send_kept(&mut self, pause: &dyn Fn()) -> Result<()> {
        let Self { partitioner, emitter, .. } = self;
        let spec = &partitioner.spec;
        if spec.planner.ranges().is_none()
            || spec.turn_to_send.as_ref().is_some_and(|turn| !turn.has_come())
        {
            return Ok(());
        }
        while partitioner.may_send()
            && let Some(unsent) = &mut partitioner.unsent
        {
            match unsent.queue.pop(&mut emitter.map_output)? {
                Some((span, capability)) => partitioner.send_pages(
                    &mut emitter.map_output,
                    span,
                    &capability,
                    Some(pause),
                )?,
                None => (partitioner.unsent, self.held) = (None, None),
            }
        }
        Ok(())
    }

    /// Sends one map output of what the filters hold.
    fn drain(&mut self) -> Result<()> {
        let (map_output, most) =
            (&mut self.emitter.map_output, self.partitioner.context.process.budget.chunk * 2);
        self.is_draining =
            self.partitioner.spec.filters.iter_mut().any(|filter| filter.drain(map_output, most));
        if !self.is_draining {
            self.filtered_to = None;
        }
        if map_output.records.is_empty() {
            return Ok(());
        }
        map_output.pad();
        // Past all input, where such map outputs adjoin one another.
        map_output.position = u64::MAX;
        self.partitioner.send(
            map_output,
            u64::MAX,
            self.held.as_ref().expect("filters are drained within their epoch"),
            None,
        )
    }

    /// Sends worker 0 a sample: of the whole input, or else of the first rows to arrive.
    fn sample(&mut self, frontier: Frontier) -> Result<()> {
        let Self { map, emitter, intake, partitioner, .. } = self;
        let input = match &partitioner.spec.sample_source {
            SampleSource::Input(input) => Some(input),
            SampleSource::FirstRows => None,
            SampleSource::AllRecords | SampleSource::Elsewhere => return Ok(()),
        };
        let (context, planner) = (&partitioner.context, &partitioner.spec.planner);
        let (mut sample, chunk) = (planner.new_sample(), context.process.budget.chunk);
        let mut offer = |rows: &Rows, StandsFor { weight, positions }| {
            let [start, end] =
                [positions.start, positions.end].map(|at| partitioner.spec.among_pieces(at));
            let stands_for = StandsFor { weight, positions: start..end };
            sample_chunk(map, emitter, &mut intake.scan, rows, stands_for, &mut sample)
        };
        if let Some(input) = input {
            context.uncounted(|| {
                planner.sampling(input, |sampling| input.sample(sampling, chunk, &mut offer))
            })?;
        } else {
            let queued: usize = intake.queue.iter().map(|chunk| chunk.rows.memory()).sum();
            let is_all = intake
                .queue
                .front()
                .map_or(frontier.is_empty(), |first| !frontier.less_equal(first.capability.time()));
            if queued < chunk / 8 && !is_all {
                self.demand_handle.want();
                return Ok(());
            }
            let weight = if is_all {
                1.0
            } else {
                (context.process_context.input_bytes as f64 / queued as f64).max(1.0)
            };
            // Nothing tells where the later rows will lie.
            let offer = |chunk: &Waiting| offer(&chunk.rows, StandsFor { weight, positions: 0..0 });
            context.uncounted(|| intake.queue.iter().for_each(offer));
        }
        planner.submit(input.is_some(), sample);
        partitioner.spec.sample_source = SampleSource::Elsewhere;
        Ok(())
    }
}

/// Maps `rows` into `sample`. Rows that fail are left for the real run to report.
fn sample_chunk(
    map: &mut MapChunk,
    emitter: &mut Emitter,
    scan: &mut Scan,
    rows: &Rows,
    StandsFor { weight, positions }: StandsFor,
    sample: &mut Sample,
) {
    let full_at = 1 << 20;
    let mut empty = |map_output: &mut MapOutput, _| {
        map_output.pad();
        sample.offer_groups(map_output, weight, positions.clone());
        map_output.clear(2 * full_at);
        Ok(())
    };
    let _ = map(
        rows,
        scan,
        emitter,
        Overflow { full_at, is_sample: true, empty: &mut empty },
        &mut |_, _| Ok(()),
    );
    let _ = empty(&mut emitter.map_output, 0);
}
