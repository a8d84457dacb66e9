//! The standing arrangement of sorted runs, in differential dataflow's terms: its batch, its merger,
//! and the tactic of the reduce that reads it.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use differential_dataflow::batcher::{Batcher, Extract};
use differential_dataflow::operators::arrange::arrangement::arrange_core;
use differential_dataflow::operators::reduce::{ReduceTactic, reduce_with_tactic};
use differential_dataflow::trace::implementations::spine_fueled::{Merger, Spine, SpineBatch};
use differential_dataflow::trace::{Description, Span, TraceReader};
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::vec::Map;
use timely::progress::frontier::{Antichain, AntichainRef};

use super::LiveState;
use crate::dataflow::Epoch;
use crate::live::state::{Delta, DeltaRun, Fold, KeepPolicy, RunMerge, SortedRun, Status};
use crate::{Abort, Result};

/// The bytes that count as one update to the spine, and take one unit of its fuel.
const UNIT: u64 = 1024;

/// Where one input's window starts and ends in a step. An input's own epochs are counted from 0.
#[derive(Clone, Copy, Default)]
pub struct WindowBounds {
    /// The epoch that the step reads, if it reads any.
    pub(crate) arriving: u64,
    /// The oldest epoch that stays in the window. `None` if epochs never expire.
    pub(crate) oldest: Option<u64>,
    pub(crate) first: Option<usize>,
    /// Whether all of the input's rows come in the job's first step, or before a restart's replay.
    pub(crate) is_constant: bool,
}

impl WindowBounds {
    /// Says that reducers read only the input's first `count` records of each group, so that no others
    /// need be kept.
    #[must_use]
    pub fn first(self, count: usize) -> Self {
        Self { first: Some(count), ..self }
    }

    pub(super) fn keep_policy(self, fold: Option<&Rc<dyn Fold>>) -> KeepPolicy {
        let unfolded = || self.first.map_or(KeepPolicy::All, KeepPolicy::First);
        fold.cloned().map_or_else(unfolded, KeepPolicy::Folded)
    }
}

/// One tag's records of one epoch or, where none expire, of many.
struct TaggedRun {
    tag: usize,
    /// The run's epoch, if its input has a window.
    epoch: Option<u64>,
    /// Taken out when it expires, so that its memory is freed at once and not at the next merge.
    run: RefCell<Option<Rc<SortedRun>>>,
}

/// One worker's records of some epochs.
#[derive(Clone)]
pub(super) struct RunBatch {
    /// The runs of each tag are oldest first.
    tagged: Vec<Rc<TaggedRun>>,
    /// Each input's window after the last of these epochs.
    windows: Vec<WindowBounds>,
    fold: Option<Rc<dyn Fold>>,
    abort: Abort,
}

impl RunBatch {
    /// One step's `runs`, each with its tag.
    pub fn new(
        runs: Vec<(usize, SortedRun)>,
        windows: Vec<WindowBounds>,
        fold: Option<Rc<dyn Fold>>,
        abort: Abort,
    ) -> Self {
        let tagged = runs.into_iter().map(|(tag, run)| {
            let WindowBounds { arriving, oldest, .. } = windows[tag % windows.len()];
            Rc::new(TaggedRun {
                tag,
                epoch: oldest.map(|_| arriving),
                run: Some(Rc::new(run)).into(),
            })
        });
        Self { tagged: tagged.collect(), windows, fold, abort }
    }

    /// The runs that never expire. Only these are merged: the others are dropped whole.
    fn unexpiring(&self) -> impl Iterator<Item = (usize, Rc<SortedRun>)> {
        let unexpiring = self.tagged.iter().filter(|entry| entry.epoch.is_none());
        unexpiring.filter_map(|entry| Some((entry.tag, entry.run.borrow().clone()?)))
    }
}

impl SpineBatch for RunBatch {
    type Time = Epoch;
    type Merger = RunBatchMerger;

    fn len(&self) -> usize {
        1 + (self.unexpiring().map(|(_, run)| run.bytes()).sum::<u64>() / UNIT) as usize
    }
}

pub(super) struct RunBatchMerger {
    merged: RunBatch,
    unfinished: Vec<(usize, RunMerge)>,
}

impl RunBatchMerger {
    fn merge(&mut self, bytes: &mut i64) -> Result<()> {
        while let Some((_, merge)) = self.unfinished.last_mut().filter(|_| *bytes > 0) {
            merge.work(bytes)?;
            if let Some((tag, merge)) = self.unfinished.pop_if(|_| *bytes > 0) {
                let run = merge.finish()?.map(Rc::new).into();
                self.merged.tagged.push(Rc::new(TaggedRun { tag, epoch: None, run }));
            }
        }
        Ok(())
    }
}

impl Merger<RunBatch> for RunBatchMerger {
    fn new(earlier: &RunBatch, later: &RunBatch, _since: AntichainRef<'_, Epoch>) -> Self {
        let pair = |(tag, old): (usize, _)| {
            let (_, new) = later.unexpiring().find(|&(other, _)| other == tag)?;
            let keep_policy =
                later.windows[tag % later.windows.len()].keep_policy(later.fold.as_ref());
            Some((tag, RunMerge::new(old, new, keep_policy)))
        };
        let unfinished: Vec<_> = earlier.unexpiring().filter_map(pair).collect();
        let is_kept = |entry: &&Rc<TaggedRun>| {
            entry.run.borrow().is_some() && unfinished.iter().all(|&(tag, _)| tag != entry.tag)
        };
        let tagged = earlier.tagged.iter().chain(&later.tagged).filter(is_kept).cloned().collect();
        Self { merged: RunBatch { tagged, ..later.clone() }, unfinished }
    }

    fn work(&mut self, _earlier: &RunBatch, later: &RunBatch, fuel: &mut isize) {
        let mut bytes = (*fuel as i64).saturating_mul(UNIT as i64);
        let has_failed = later.abort.ok(self.merge(&mut bytes)).is_none();
        *fuel = isize::from(has_failed || self.unfinished.is_empty());
    }

    fn done(self) -> Option<RunBatch> {
        Some(self.merged).filter(|merged| !merged.tagged.is_empty())
    }
}

/// A step gives each worker one batch, already sorted.
#[derive(Default)]
struct PresortedBatcher(Option<RunBatch>);

impl Batcher<Vec<RunBatch>> for PresortedBatcher {
    fn insert(&mut self, batches: &mut Vec<RunBatch>) {
        self.0 = batches.pop();
    }
}

impl Extract for PresortedBatcher {
    type Time = Epoch;
    type Output = RunBatch;

    fn extract<'a>(
        &'a mut self,
        _upper: AntichainRef<'_, Epoch>,
    ) -> (Option<RunBatch>, AntichainRef<'a, Epoch>) {
        (self.0.take(), AntichainRef::new(&[]))
    }
}

/// The reduce's output batch, from which the step takes its delta. Old results are computed again and
/// never stored, so the output's trace stays empty.
#[derive(Clone)]
struct DeltaBatch(Rc<Cell<Option<Delta>>>);

impl SpineBatch for DeltaBatch {
    type Time = Epoch;
    type Merger = DiscardingMerger;

    fn len(&self) -> usize {
        1
    }
}

struct DiscardingMerger;

impl Merger<DeltaBatch> for DiscardingMerger {
    fn new(_earlier: &DeltaBatch, _later: &DeltaBatch, _since: AntichainRef<'_, Epoch>) -> Self {
        Self
    }

    fn work(&mut self, _earlier: &DeltaBatch, _later: &DeltaBatch, _fuel: &mut isize) {}

    fn done(self) -> Option<DeltaBatch> {
        None
    }
}

/// Only says which runs are retracted, are inserted and stay. The step then reduces their groups at the
/// pace of its output. A differential reduce could not do that, because it never pauses.
struct ClassifyRuns;

impl ReduceTactic<Epoch, RunBatch, DeltaBatch> for ClassifyRuns {
    fn retire(
        &mut self,
        earlier: Vec<RunBatch>,
        _outputs: Vec<DeltaBatch>,
        mut arrived: Vec<RunBatch>,
        lower: &Antichain<Epoch>,
        upper: &Antichain<Epoch>,
        _held: &Antichain<Epoch>,
    ) -> (Option<Span<Epoch, DeltaBatch>>, Antichain<Epoch>) {
        let Some(RunBatch { tagged, windows, .. }) = arrived.pop() else {
            return (None, Antichain::new());
        };
        let member = |entry: &TaggedRun, status| {
            let (tag, oldest) = (entry.tag, windows[entry.tag % windows.len()].oldest);
            Some(if entry.epoch < oldest {
                DeltaRun { run: entry.run.take()?, tag, status: Status::Retracted }
            } else {
                DeltaRun { run: entry.run.borrow().clone()?, tag, status }
            })
        };
        let held = earlier.iter().flat_map(|batch| &batch.tagged);
        let mut runs: Vec<DeltaRun> =
            held.filter_map(|entry| member(entry, Status::Stays)).collect();
        runs.extend(tagged.iter().filter_map(|entry| member(entry, Status::Inserted)));
        runs.sort_by_key(|member| member.tag % windows.len());
        let description = Description::new(lower.clone(), upper.clone(), Antichain::from_elem(0));
        let batch = DeltaBatch(Rc::new(Some(Delta::Runs(runs)).into()));
        (Some(Span::new(description, Some(batch))), Antichain::new())
    }
}

/// Arranges each step's batch, and returns the delta that it makes to the arrangement.
pub(super) fn arrange_runs<'s>(
    batches: Stream<'s, Epoch, Vec<RunBatch>>,
    state: &LiveState,
) -> Stream<'s, Epoch, Vec<Delta>> {
    let name = "Arrange across epochs";
    let arranged = arrange_core::<_, _, _, Spine<RunBatch>>(batches, Pipeline, name, |_, _| {
        PresortedBatcher::default()
    });
    // This handle on the trace holds merges back until the epoch's output has been committed.
    let mut merge_gate = arranged.trace.clone();
    merge_gate.set_logical_compaction(AntichainRef::new(&[]));
    state.idle_tasks.borrow_mut().push(Box::new(move || {
        let mut upper = Antichain::new();
        merge_gate.read_upper(&mut upper);
        merge_gate.set_physical_compaction(upper.borrow());
    }));
    let name = "Reduce: find the runs that go, come and stay";
    let classified = reduce_with_tactic::<_, Spine<DeltaBatch>, _>(arranged, name, ClassifyRuns);
    classified.stream.flat_map(|span| span.inner.and_then(|batch| batch.0.take()))
}
