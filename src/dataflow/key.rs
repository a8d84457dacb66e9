//! The operator that runs a mapper, and deals its records into pages.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::channels::pushers::Output as Port;
use timely::dataflow::operators::Capability;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::cuts::Planner;
use super::flow::{Tap, Window};
use super::graph::Context;
use super::keyed::{MapChunk, Overflow};
use super::matching::Matching;
use super::parcel::Parcel;
use super::pause::pausable;
use super::stream::{Intake, Waiting};
use super::{Epoch, Keyed};
use crate::files::rows::Span;
use crate::files::{Input, Rows};
use crate::format::text::Scan;
use crate::shuffle::{Emitter, KeyLayout, Sample, Scatter, Sieve, Stage};
use crate::{Error, Result};

/// One mapper's place in its exchange.
pub(super) struct Lane {
    pub tag: usize,
    pub layout: KeyLayout,
    pub planner: Rc<Planner>,
    pub sieves: Vec<Box<dyn Sieve>>,
    /// The filter that this mapper's keys go into, and the one that it must wait for.
    pub fills: Option<Rc<Matching>>,
    pub awaits: Option<Rc<Matching>>,
    /// Whether another operator samples for it.
    pub is_foreseen: bool,
    /// The size at which a stage is sifted and sent.
    pub stage_bytes: usize,
    /// What it may have sent that its receivers have not yet dealt with.
    pub window_bytes: usize,
}

/// Makes `operator` map the rows of `keyed`. Returns its pages, and the window that they count against.
pub(super) fn add_key_operator<'scope>(
    mut operator: OperatorBuilder<'scope, Epoch>,
    keyed: Keyed<'scope>,
    lane: Lane,
) -> (Stream<'scope, Epoch, Parcel>, Rc<Window>) {
    let Keyed { rows, map, .. } = keyed;
    let (graph, address) = (rows.graph, operator.operator_info().address);
    let mut input = operator.new_input(rows.stream, Pipeline);
    let (port, pages) = operator.new_output();
    let intake = Intake::new(&graph, &mut operator);
    let context = graph.context.clone();
    let window = Window::new(graph.scope, address.clone(), lane.window_bytes);
    lane.planner.notify(graph.scope.activator_for(address));

    let mut emitter = Emitter::new(lane.layout.clone(), lane.tag);
    emitter.state_limit = context.process.budget.state_limit(context.commons.round.is_some());
    let dealer = Dealer {
        context: context.clone(),
        lane,
        port,
        window: Rc::clone(&window),
        scatter: Scatter::default(),
    };
    operator.build(move |capabilities| {
        let (tap, held) = (rows.valve.tap(), capabilities.into_iter().next());
        let has_sampled = dealer.lane.is_foreseen;
        let mut mapper = Mapper {
            map,
            emitter,
            intake,
            dealer,
            tap,
            input: rows.input,
            has_sampled,
            held,
            sifted_to: None,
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
                if !has_paused.get() {
                    pause(());
                }
            }
        });
        let mut mapping = context.process.abort.ok(mapping);
        move |frontiers| {
            frontier.set(Frontier(frontiers[0].frontier().first().copied()));
            mapping.iter_mut().for_each(|mapping| _ = mapping.resume(()));
        }
    });
    (pages, window)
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

struct Mapper {
    map: MapChunk,
    emitter: Emitter,
    intake: Intake,
    dealer: Dealer,
    tap: Tap,
    input: Option<Input>,
    has_sampled: bool,
    /// For the epoch in hand. It keeps the arrangement open until the ranges are known and the sieves
    /// are drained.
    held: Option<Capability<Epoch>>,
    /// Where the rows that the sieves have seen end, if they have seen any since they were drained.
    sifted_to: Option<u64>,
    is_draining: bool,
}

impl Mapper {
    /// It may `pause` until the operator is next woken.
    fn step(&mut self, frontier: Frontier, pause: &dyn Fn()) -> Result<()> {
        if self.dealer.lane.planner.ranges().is_none() {
            return self.sample(frontier);
        }
        if self.dealer.lane.awaits.as_ref().is_some_and(|matching| !matching.is_ready()) {
            return Ok(());
        }
        while self.dealer.window.is_open() {
            let epoch = self.held.as_ref().map(|held| *held.time());
            let next = self.intake.queue.front();
            // Sieves must see one epoch's rows, in order.
            let is_break = match next {
                Some(next) => {
                    Some(*next.capability.time()) != epoch
                        || Some(next.rows.span.from) < self.sifted_to
                }
                None => epoch.is_some_and(|epoch| !frontier.less_equal(&epoch)),
            };
            self.is_draining |= self.sifted_to.is_some()
                && (is_break || self.dealer.lane.sieves.iter().any(|sieve| sieve.is_full()));
            if self.is_draining {
                self.drain()?;
            } else if let Some(chunk) = self.intake.queue.pop_front() {
                self.map_chunks(chunk, pause)?;
            } else {
                self.held.take_if(|_| is_break);
                self.dealer
                    .lane
                    .fills
                    .take_if(|_| frontier.is_empty())
                    .inspect(|matching| matching.filled());
                self.tap.want();
                break;
            }
        }
        Ok(())
    }

    /// Maps `first` and the queued chunks that follow on from it, and sends their records.
    fn map_chunks(&mut self, first: Waiting, pause: &dyn Fn()) -> Result<()> {
        let Self { map, emitter, intake, dealer, .. } = self;
        let capability = &*self.held.insert(first.capability.clone());
        let full_at = dealer.lane.stage_bytes;
        emitter.stage.position = first.rows.span.from;
        let (workspace, mut next) = (Rc::clone(&dealer.context.workspace), Some(first));
        while let Some(chunk) = next {
            let end = chunk.rows.span.to;
            if chunk.rows.origin.is_some() {
                workspace.arena.make_way_for_lines(&chunk.rows.text);
            }
            let turn = workspace.make_way_for(chunk.rows.text.len())?;
            let mut empty = |stage: &mut Stage, position: u64| {
                // A chunk's records may be many times its size. Whoever has the turn at long rows must not wait.
                while turn.is_none() && !dealer.window.is_open() {
                    pause();
                }

                let outcome = dealer.sift_and_send(stage, position.min(end), capability);
                // What a combiner rejects is not the row that happens to be next.
                outcome.map_err(|error| {
                    if let Error::Row(bad) = error { Error::custom(bad) } else { error }
                })
            };
            intake.visit(&chunk, |rows, scan, reject| {
                map(
                    rows,
                    scan,
                    emitter,
                    Overflow { full_at, is_sample: false, empty: &mut empty },
                    reject,
                )
            })?;
            next = intake.queue.pop_front_if(|next| {
                next.rows.span.from == end && next.capability.time() == capability.time()
            });
            drop(chunk);
            if next.is_none() {
                empty(&mut emitter.stage, end)?;
                self.sifted_to = Some(end);
            }
        }
        Ok(())
    }

    /// Sends one stage of what the sieves hold.
    fn drain(&mut self) -> Result<()> {
        let (stage, most) = (&mut self.emitter.stage, self.dealer.context.process.budget.chunk * 2);
        self.is_draining = self.dealer.lane.sieves.iter_mut().any(|sieve| sieve.drain(stage, most));
        if !self.is_draining {
            self.sifted_to = None;
        }
        if stage.records.is_empty() {
            return Ok(());
        }
        stage.pad();
        // Past all input, where such stages adjoin one another.
        stage.position = u64::MAX;
        self.dealer.send(
            stage,
            u64::MAX,
            self.held.as_ref().expect("sieves are drained within their epoch"),
        )
    }

    /// Sends worker 0 a sample: of the whole input, or else of the first rows to arrive.
    fn sample(&mut self, frontier: Frontier) -> Result<()> {
        if self.has_sampled {
            return Ok(());
        }
        let Self { map, emitter, intake, dealer, input, .. } = self;
        let (context, planner) = (&dealer.context, &dealer.lane.planner);
        let (mut sample, chunk) = (planner.new_sample(), context.process.budget.chunk);
        let mut offer = |rows: &Rows, weight: f64| {
            sample_chunk(map, emitter, &mut intake.scan, rows, weight, &mut sample)
        };
        if let Some(input) = input {
            context.uncounted(|| {
                planner.sampling(input, |sampling| input.sample(sampling, &mut offer))
            })?;
        } else {
            let queued: usize = intake.queue.iter().map(|chunk| chunk.rows.text.len()).sum();
            let is_all = intake
                .queue
                .front()
                .map_or(frontier.is_empty(), |first| !frontier.less_equal(first.capability.time()));
            if queued < chunk / 8 && !is_all {
                self.tap.want();
                return Ok(());
            }
            let weight = if is_all {
                1.0
            } else {
                (context.commons.input_bytes as f64 / queued as f64).max(1.0)
            };
            context.uncounted(|| intake.queue.iter().for_each(|chunk| offer(&chunk.rows, weight)));
        }
        planner.submit(input.is_some(), sample);
        self.has_sampled = true;
        Ok(())
    }
}

/// Maps `rows` into `sample`. Rows that fail are left for the real run to report.
fn sample_chunk(
    map: &mut MapChunk,
    emitter: &mut Emitter,
    scan: &mut Scan,
    rows: &Rows,
    weight: f64,
    sample: &mut Sample,
) {
    let full_at = 1 << 20;
    let mut empty = |stage: &mut Stage, _| {
        stage.pad();
        sample.offer_groups(stage, weight);
        stage.clear(2 * full_at);
        Ok(())
    };
    let _ = map(
        rows,
        scan,
        emitter,
        Overflow { full_at, is_sample: true, empty: &mut empty },
        &mut |_, _| Ok(()),
    );
    let _ = empty(&mut emitter.stage, 0);
}

/// The way from a stage to the wire.
struct Dealer {
    context: Rc<Context>,
    lane: Lane,
    port: Port<Epoch, Parcel>,
    window: Rc<Window>,
    scatter: Scatter,
}

impl Dealer {
    fn sift_and_send(
        &mut self,
        stage: &mut Stage,
        end: u64,
        capability: &Capability<Epoch>,
    ) -> Result<()> {
        stage.pad();
        self.lane.sieves.iter_mut().try_for_each(|sieve| sieve.sift(stage))?;
        self.send(stage, end, capability)
    }

    /// Sends every worker its page of a padded stage, whose rows end at `end`. Empty pages go too,
    /// so that a receiver knows which of its pages adjoin.
    fn send(&mut self, stage: &mut Stage, end: u64, capability: &Capability<Epoch>) -> Result<()> {
        let Self { context, lane, port, window, scatter } = self;
        let (sender, epoch, meter) = (context.index, *capability.time(), context.meter());
        let span = Span { part: lane.tag, from: stage.position, to: end, ..Span::default() };
        let ranges = lane.planner.ranges().expect("nothing is mapped before the ranges are known");
        let mut session = port.activate();
        ranges.deal(stage, scatter, &context.process.arena, |receiver, page, rows| {
            window.charge(page.len());
            if receiver != sender {
                meter.rows_exchanged.fetch_add(rows as u64, Relaxed);
                meter.bytes_exchanged.fetch_add(page.len() as u64, Relaxed);
            }
            session.give(
                capability,
                &mut Parcel { sender, receiver, epoch, span, rows: rows as u64, bytes: Some(page) },
            );
        })?;
        stage.clear(lane.stage_bytes.max(context.process.budget.chunk) * 8 / 5);
        stage.position = end;
        Ok(())
    }
}
