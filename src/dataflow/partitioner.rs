//! The way from a map output to the wire.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use timely::bytes::arc::Bytes;
use timely::dataflow::channels::pushers::Output as Port;
use timely::dataflow::operators::Capability;

use super::Epoch;
use super::block::{COPIES, ShuffleBlock};
use super::flow::SendCredit;
use super::graph::WorkerContext;
use super::key::{MapperSpec, SampleSource};
use super::outbox::Outbox;
use super::profile::Edge;
use crate::Result;
use crate::files::rows::Span;
use crate::shuffle::{MapOutput, MapOutputQueue, Sample, Scatter};

/// Suspends the mapper until its operator is next woken. It is `None` where the mapper must not wait.
type Pause<'a> = Option<&'a dyn Fn()>;

/// The only epoch whose pages go by the outbox, since any worker must be able to send those.
const POOLED_EPOCH: Epoch = 0;

/// Filters one mapper's records, partitions them into pages, and sends those.
pub(super) struct Partitioner {
    pub context: Rc<WorkerContext>,
    pub spec: MapperSpec,
    pub unsent: Option<Unsent>,
    edge: Edge,
    port: Port<Epoch, ShuffleBlock>,
    credit: Rc<SendCredit>,
    scatter: Scatter,
    outbox: Arc<Outbox>,
    /// Held while the outbox may have pages of this worker's.
    pooling: Option<Capability<Epoch>>,
    /// The position of the latest pages that had no input between their ends.
    repeated_position: Option<u64>,
}

/// The records of a mapper that samples all of them.
pub(super) struct Unsent {
    pub queue: MapOutputQueue<(Span, Capability<Epoch>)>,
    /// It is submitted when the mapper's rows end.
    pub sample: Option<Sample>,
}

impl Partitioner {
    pub fn new(
        context: Rc<WorkerContext>,
        spec: MapperSpec,
        (port, edge): (Port<Epoch, ShuffleBlock>, Edge),
        credit: Rc<SendCredit>,
    ) -> Self {
        let unsent = matches!(spec.sample_source, SampleSource::AllRecords).then(|| Unsent {
            queue: MapOutputQueue::new(&context.workspace),
            sample: Some(spec.planner.new_sample()),
        });
        let process = &context.process;
        let outbox = context.shared(|| Outbox::new(process.budget, process.cluster.count()));
        Self {
            context,
            spec,
            unsent,
            edge,
            port,
            credit,
            scatter: Scatter::default(),
            outbox,
            pooling: None,
            repeated_position: None,
        }
    }

    /// Whether it has sent all that it was given.
    pub fn is_empty(&self) -> bool {
        self.unsent.is_none() && self.pooling.is_none()
    }

    /// Sends the outbox's full messages, and says whether there is credit left for another map output.
    pub fn may_send(&mut self) -> bool {
        self.send_pooled(false)
    }

    pub fn await_credit(&mut self, pause: Pause<'_>) {
        while let Some(pause) = pause.filter(|_| !self.may_send()) {
            pause();
        }
    }

    /// Sends what it can of the outbox, unless the mapper has `held` on to the epoch of those pages.
    pub fn empty_outbox(&mut self, held: Option<&Capability<Epoch>>) {
        if held.is_none_or(|held| *held.time() != POOLED_EPOCH) && self.send_pooled(true) {
            self.pooling = None;
        }
    }

    /// Sends the outbox's full messages or, with `flushes`, all. Returns whether the credit has lasted.
    fn send_pooled(&mut self, flushes: bool) -> bool {
        let Self { context, port, credit, outbox, pooling, .. } = self;
        let Some(capability) = pooling else { return credit.is_open() };
        let mut session = port.activate();
        while credit.is_open() {
            let Some(mut message) = outbox.take(flushes) else { return true };
            charge(&mut message, context, credit);
            session.give(capability, &mut message);
        }
        false
    }

    pub fn filter_and_send(
        &mut self,
        map_output: &mut MapOutput,
        end: u64,
        capability: &Capability<Epoch>,
        pause: Pause<'_>,
    ) -> Result<()> {
        map_output.pad();
        self.spec.filters.iter_mut().try_for_each(|filter| filter.apply(map_output))?;
        self.send(map_output, end, capability, pause)
    }

    /// Sends or keeps a padded map output, whose rows end at `end`.
    pub fn send(
        &mut self,
        map_output: &mut MapOutput,
        end: u64,
        capability: &Capability<Epoch>,
        pause: Pause<'_>,
    ) -> Result<()> {
        let span =
            Span { part: self.spec.tag, from: map_output.position, to: end, ..Span::default() };
        map_output.position = end;
        let Some(Unsent { queue, sample: Some(sample) }) = &mut self.unsent else {
            return self.send_pages(map_output, span, capability, pause);
        };
        let position = self.spec.among_pieces(span.from);
        sample.offer_groups(map_output, 1.0, position..position);
        queue.push(map_output, &mut self.scatter, (span, capability.clone()))?;
        self.clear(map_output);
        Ok(())
    }

    fn clear(&self, map_output: &mut MapOutput) {
        map_output.clear(self.spec.map_output_bytes.max(self.context.process.budget.chunk) * 8 / 5);
    }

    /// Sends every worker its page of a padded map output. Empty pages go too, so that a receiver knows
    /// which of its pages adjoin.
    pub fn send_pages(
        &mut self,
        map_output: &mut MapOutput,
        span: Span,
        capability: &Capability<Epoch>,
        pause: Pause<'_>,
    ) -> Result<()> {
        let (planner, context) = (Rc::clone(&self.spec.planner), Rc::clone(&self.context));
        let ranges = planner.ranges().expect("nothing is mapped before the ranges are known");
        let (arena, epoch) = (&context.process.arena, *capability.time());
        let block = |receiver, page: Bytes, rows: usize| {
            let (rows, bytes) = (rows as u64, Some(page));
            ShuffleBlock { receiver, epoch, span, rows, bytes, ..ShuffleBlock::default() }
        };
        let copied = ranges.assign(map_output, self.spec.among_pieces(span.from))?;
        // All workers' copies together may be many times the credit.
        for worker in (0..context.peers).filter(|_| !copied.is_empty()) {
            if let Some((page, rows)) =
                ranges.copy((map_output, &copied), worker, &mut self.scatter, arena)
            {
                let span = Span { part: span.part + COPIES, ..span };
                self.dispatch(vec![ShuffleBlock { span, ..block(worker, page, rows) }], capability);
                self.await_credit(pause);
            }
        }
        context.count_rows(self.edge, (copied.len() + map_output.records.len()) as u64);
        let mut pages = Vec::with_capacity(context.peers);
        ranges.partition(map_output, &mut self.scatter, arena, |worker, page, rows| {
            pages.push(block(worker, page, rows))
        });
        self.dispatch(pages, capability);
        self.clear(map_output);
        Ok(())
    }

    /// Sends some `pages` of one span, or puts them in the outbox.
    fn dispatch(&mut self, mut pages: Vec<ShuffleBlock>, capability: &Capability<Epoch>) {
        let Self { context, port, credit, outbox, pooling, repeated_position, .. } = self;
        let meter = context.meter();
        for page in pages.iter().filter(|page| page.receiver != context.index) {
            meter.rows_exchanged.fetch_add(page.rows, Relaxed);
            meter.bytes_exchanged.fetch_add(page.payload().len() as u64, Relaxed);
        }
        // Pooled pages may overtake each other. Those with no input between their ends are ordered by their
        // arrival, unless they come past all input. The next page must not pass them either, or a spill
        // could join it to an earlier page and leave no place for them.
        let Span { from, to, .. } = pages[0].span;
        if from >= to && from != u64::MAX {
            *repeated_position = Some(from);
        }
        if *capability.time() == POOLED_EPOCH && *repeated_position != Some(from) {
            pooling.get_or_insert_with(|| capability.clone());
            pages = outbox.add(pages);
        }
        let mut session = port.activate();
        for mut message in pages {
            charge(&mut message, context, credit);
            session.give(capability, &mut message);
        }
    }
}

/// Makes this worker the sender of `message`.
fn charge(message: &mut ShuffleBlock, context: &WorkerContext, credit: &SendCredit) {
    message.sender = context.index;
    credit.charge(message.weight());
    context.meter().messages_sent.fetch_add(1, Relaxed);
}
