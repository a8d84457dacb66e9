//! Chooses an exchange's ranges: workers send samples to worker 0, which sends all the same cuts.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use serde::{Deserialize, Serialize};
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::scheduling::Activator;

use super::Graph;
use super::downstream::PartCount;
use super::flow::Mailbox;
use super::graph::WorkerContext;
use crate::Result;
use crate::files::Input;
use crate::files::input::Sampling;
use crate::shuffle::{Cuts, KeyLayout, Partition, PieceLimits, Placement, Ranges, Sample};

/// The size that is assumed of a pipe.
pub(super) const PIPE_BYTES: u64 = 512 << 20;

/// With more ranges than this, a page gives each too few bytes to copy them quickly. The limit is
/// passed only to keep ranges within a sort buffer.
const USUAL_RANGES: u64 = 1024;
const MOST_RANGES: u64 = 4096;

const ROWS_AT_A_SPOT: usize = 16;
const MOST_SPOTS: u64 = 1536;

/// With this many sampled rows in each part, none is likely to be a fifth over the mean.
const SPOTS_FOR_A_PART: u64 = 48;

#[derive(Serialize, Deserialize)]
enum PlannerMessage {
    /// Whether it is of an input, which every worker samples, and not of a stream's first rows.
    Sample(bool, Sample),
    Cuts(Cuts),
}

/// One worker's knowledge of an exchange's ranges.
pub(crate) struct RangePlanner {
    context: Rc<WorkerContext>,
    layout: KeyLayout,
    partition: Partition,
    placement: Placement,
    /// It replaces the count in `placement`, since a sink may set it.
    pub parts: Rc<PartCount>,
    given_cuts: Vec<Vec<u8>>,
    cuts_hot_keys: bool,
    ranges: OnceCell<Ranges>,
    mailbox: OnceCell<Mailbox<PlannerMessage>>,
    /// The operators that wait for the ranges.
    waiting: RefCell<Vec<Activator>>,
    /// In worker 0, the samples so far, and how many of inputs are still to come.
    sample: RefCell<Option<Sample>>,
    missing: Cell<usize>,
}

impl RangePlanner {
    /// For an exchange of which `inputs` mappers can sample their input. With `one_range`, none samples.
    pub fn new(
        graph: &Graph<'_>,
        layout: KeyLayout,
        partition: Partition,
        placement: Placement,
        inputs: usize,
        one_range: bool,
        cuts_hot_keys: bool,
    ) -> Result<Rc<Self>> {
        let planner = Rc::new(Self {
            context: graph.context.clone(),
            given_cuts: partition.given_cuts(&layout, placement.parts)?,
            cuts_hot_keys: cuts_hot_keys && !layout.goes_past_group() && graph.context.peers > 1,
            layout,
            partition,
            placement,
            parts: PartCount::new(placement.parts),
            ranges: OnceCell::new(),
            mailbox: OnceCell::new(),
            waiting: RefCell::default(),
            sample: RefCell::default(),
            missing: Cell::new(inputs * graph.context.peers),
        });
        if one_range {
            planner.adopt(&Cuts::default());
            return Ok(planner);
        }
        let operator = OperatorBuilder::new("Sample: choose the ranges".into(), graph.scope);
        planner.mailbox.get_or_init(|| Mailbox::new(graph.scope, operator.operator_info().address));
        let own = Rc::clone(&planner);
        operator.build_reschedule(move |_| {
            move |_| {
                own.receive();
                own.ranges().is_none()
            }
        });
        Ok(planner)
    }

    pub fn ranges(&self) -> Option<&Ranges> {
        self.ranges.get()
    }

    /// Wakes `operator` when the ranges are known.
    pub fn notify(&self, operator: Activator) {
        self.waiting.borrow_mut().push(operator);
    }

    /// Whether the sample decides the parts, and must be good enough to balance them.
    fn balances_parts(&self) -> bool {
        self.parts.get() > 1 && matches!(self.partition, Partition::Range)
    }

    fn spots_for_parts(&self) -> u64 {
        if self.balances_parts() {
            (self.parts.get() as u64 * SPOTS_FOR_A_PART).max(MOST_SPOTS)
        } else {
            0
        }
    }

    /// An empty sample of the size that one worker may send.
    pub fn new_sample(&self) -> Sample {
        let keys = 2 * self.spots_for_parts().max(MOST_SPOTS) as usize * ROWS_AT_A_SPOT;
        let bytes = self.context.process.budget.sort_buffer.max(1 << 20);
        Sample::new(keys.min(bytes / 4), bytes)
    }

    /// Has `take` sample `input` in the way that suits this exchange.
    pub fn sampling<T>(&self, input: &Input, take: impl FnOnce(&Sampling<'_>) -> T) -> T {
        let WorkerContext { index, peers, workspace, .. } = &*self.context;
        let ranges = input.text_size(PIPE_BYTES) / workspace.budget.range as u64;
        let spool = || workspace.spill_file();
        let sampling = Sampling {
            spots: (ranges * 3).clamp(1, MOST_SPOTS).max(self.spots_for_parts()),
            rows: ROWS_AT_A_SPOT,
            thorough: self.balances_parts().then_some(&spool),
            pipe_bytes: PIPE_BYTES,
            arena: &workspace.arena,
            worker: *index,
            peers: *peers,
        };
        // Only a thorough sample may have one worker read a whole file.
        match self.balances_parts() {
            true => self.context.sampling.time(|| take(&sampling)),
            false => take(&sampling),
        }
    }

    pub fn submit(&self, is_of_input: bool, sample: Sample) {
        self.mailbox
            .get()
            .expect("only exchanges with many ranges sample")
            .send(0, PlannerMessage::Sample(is_of_input, sample));
    }

    fn receive(&self) {
        let mailbox = self.mailbox.get().expect("the operator has a mailbox");
        while let Some(message) = mailbox.receive().filter(|_| self.ranges().is_none()) {
            match message {
                PlannerMessage::Cuts(cuts) => self.adopt(&cuts),
                PlannerMessage::Sample(is_of_input, sample) => {
                    let mut all = self.sample.borrow_mut();
                    let all = all.get_or_insert_with(|| self.new_sample());
                    all.absorb(sample);
                    self.missing.set(self.missing.get() - usize::from(is_of_input));
                    // A worker may get none of a stream's rows until others move on, so those are not waited for.
                    if self.missing.get() == 0 {
                        let all = std::mem::replace(all, Sample::new(0, 0));
                        let cuts = self.context.sampling.time(|| self.choose(&all));
                        (1..self.context.peers).for_each(|worker| {
                            mailbox.send(worker, PlannerMessage::Cuts(cuts.clone()))
                        });
                        self.adopt(&cuts);
                    }
                }
            }
        }
    }

    fn choose(&self, sample: &Sample) -> Cuts {
        let ranges = ranges_for(&self.context, sample.bytes());
        let parts = self.parts.get();
        let (ranges, parts) =
            if self.partition.is_ordered() { (ranges, parts) } else { (ranges.div_ceil(parts), 1) };
        let mut cuts = sample.cuts(ranges, parts, self.given_cuts.clone());
        if self.cuts_hot_keys {
            // A chunk's records all go to one piece, so smaller pieces would often be empty.
            let chunks = sample.bytes() as usize / self.context.process.budget.chunk;
            let limits =
                PieceLimits { pieces: chunks.clamp(1, ranges), workers: self.context.peers };
            cuts.hot_keys = sample.hot_keys(&cuts, limits);
        }
        cuts
    }

    fn adopt(&self, cuts: &Cuts) {
        self.ranges.get_or_init(|| {
            let placement = Placement { parts: self.parts.get(), ..self.placement };
            Ranges::new(cuts, self.layout.clone(), self.partition.clone(), placement)
        });
        self.waiting.take().iter().for_each(Activator::activate);
    }
}

/// How many ranges suit `bytes` of records, among all workers.
pub(crate) fn ranges_for(context: &WorkerContext, bytes: u64) -> usize {
    let (budget, peers) = (context.process.budget, context.peers as u64);
    let usual = USUAL_RANGES
        .max(8 * peers)
        .max(bytes / (budget.sort_buffer as u64 / 3))
        .min(MOST_RANGES.max(8 * peers));
    bytes.div_ceil(budget.range as u64).clamp(1, usual) as usize
}
