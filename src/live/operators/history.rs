//! The batch of a standing arrangement, its merger, and the tactic of the reduce that reads it.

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

use super::Standing;
use crate::dataflow::Epoch;
use crate::live::state::{Delta, Digest, Fold, Merge, Part, Run, Status};
use crate::{Abort, Result};

/// The bytes that count as one update to the spine, and take one unit of its fuel.
const UNIT: u64 = 1024;

/// Where one input's window stands in a round. An input's own epochs are counted from 0.
#[derive(Clone, Copy, Default)]
pub struct Tenure {
    /// The epoch that the round reads, if it reads any.
    pub(crate) arriving: u64,
    /// The oldest that stays, unless all do.
    pub(crate) oldest: Option<u64>,
    pub(crate) first: Option<usize>,
}

impl Tenure {
    /// Says that reducers read only the input's first `count` records of each group, so that no others
    /// need be kept.
    #[must_use]
    pub fn first(self, count: usize) -> Self {
        Self { first: Some(count), ..self }
    }

    pub(super) fn digest(self, fold: Option<&Rc<dyn Fold>>) -> Digest {
        let unfolded = || self.first.map_or(Digest::All, Digest::First);
        fold.cloned().map_or_else(unfolded, Digest::Folded)
    }
}

/// One tag's records of one epoch or, where none expire, of many.
struct Piece {
    tag: usize,
    /// Its input's epoch, where there is a window.
    epoch: Option<u64>,
    /// Taken when it expires, so that its memory does not wait for a merge.
    run: RefCell<Option<Rc<Run>>>,
}

/// One worker's records of some epochs.
#[derive(Clone)]
pub(super) struct History {
    /// Each tag's are oldest first.
    pieces: Vec<Rc<Piece>>,
    /// For each input, as of the last of the epochs.
    tenures: Vec<Tenure>,
    fold: Option<Rc<dyn Fold>>,
    abort: Abort,
}

impl History {
    /// One round's `runs`, each with its tag.
    pub fn new(
        runs: Vec<(usize, Run)>,
        tenures: Vec<Tenure>,
        fold: Option<Rc<dyn Fold>>,
        abort: Abort,
    ) -> Self {
        let pieces = runs.into_iter().map(|(tag, run)| {
            let Tenure { arriving, oldest, .. } = tenures[tag % tenures.len()];
            Rc::new(Piece { tag, epoch: oldest.map(|_| arriving), run: Some(Rc::new(run)).into() })
        });
        Self { pieces: pieces.collect(), tenures, fold, abort }
    }

    /// The runs that never expire. Only these are merged: the others are dropped whole.
    fn lasting(&self) -> impl Iterator<Item = (usize, Rc<Run>)> {
        let lasting = self.pieces.iter().filter(|piece| piece.epoch.is_none());
        lasting.filter_map(|piece| Some((piece.tag, piece.run.borrow().clone()?)))
    }
}

impl SpineBatch for History {
    type Time = Epoch;
    type Merger = Compaction;

    fn len(&self) -> usize {
        1 + (self.lasting().map(|(_, run)| run.bytes()).sum::<u64>() / UNIT) as usize
    }
}

pub(super) struct Compaction {
    merged: History,
    unfinished: Vec<(usize, Merge)>,
}

impl Compaction {
    fn merge(&mut self, bytes: &mut i64) -> Result<()> {
        while let Some((_, merge)) = self.unfinished.last_mut().filter(|_| *bytes > 0) {
            merge.work(bytes)?;
            if let Some((tag, merge)) = self.unfinished.pop_if(|_| *bytes > 0) {
                let run = merge.finish()?.map(Rc::new).into();
                self.merged.pieces.push(Rc::new(Piece { tag, epoch: None, run }));
            }
        }
        Ok(())
    }
}

impl Merger<History> for Compaction {
    fn new(earlier: &History, later: &History, _since: AntichainRef<'_, Epoch>) -> Self {
        let pair = |(tag, old): (usize, _)| {
            let (_, new) = later.lasting().find(|&(other, _)| other == tag)?;
            let digest = later.tenures[tag % later.tenures.len()].digest(later.fold.as_ref());
            Some((tag, Merge::new(old, new, digest)))
        };
        let unfinished: Vec<_> = earlier.lasting().filter_map(pair).collect();
        let is_kept = |piece: &&Rc<Piece>| {
            piece.run.borrow().is_some() && unfinished.iter().all(|&(tag, _)| tag != piece.tag)
        };
        let pieces = earlier.pieces.iter().chain(&later.pieces).filter(is_kept).cloned().collect();
        Self { merged: History { pieces, ..later.clone() }, unfinished }
    }

    fn work(&mut self, _earlier: &History, later: &History, fuel: &mut isize) {
        let mut bytes = (*fuel as i64).saturating_mul(UNIT as i64);
        let has_failed = later.abort.ok(self.merge(&mut bytes)).is_none();
        *fuel = isize::from(has_failed || self.unfinished.is_empty());
    }

    fn done(self) -> Option<History> {
        Some(self.merged).filter(|merged| !merged.pieces.is_empty())
    }
}

/// A round gives each worker one batch, already sorted.
#[derive(Default)]
struct Sorted(Option<History>);

impl Batcher<Vec<History>> for Sorted {
    fn insert(&mut self, batches: &mut Vec<History>) {
        self.0 = batches.pop();
    }
}

impl Extract for Sorted {
    type Time = Epoch;
    type Output = History;

    fn extract<'a>(
        &'a mut self,
        _upper: AntichainRef<'_, Epoch>,
    ) -> (Option<History>, AntichainRef<'a, Epoch>) {
        (self.0.take(), AntichainRef::new(&[]))
    }
}

/// The reduce's output, which the round takes out. Old results are computed again and never stored,
/// so the output's trace stays empty.
#[derive(Clone)]
struct Handover(Rc<Cell<Option<Delta>>>);

impl SpineBatch for Handover {
    type Time = Epoch;
    type Merger = Forget;

    fn len(&self) -> usize {
        1
    }
}

struct Forget;

impl Merger<Handover> for Forget {
    fn new(_earlier: &Handover, _later: &Handover, _since: AntichainRef<'_, Epoch>) -> Self {
        Self
    }

    fn work(&mut self, _earlier: &Handover, _later: &Handover, _fuel: &mut isize) {}

    fn done(self) -> Option<Handover> {
        None
    }
}

/// Says which runs go, come and stay. The round walks them at the pace of its output, which a reduce
/// cannot do, as it never pauses.
struct Revise;

impl ReduceTactic<Epoch, History, Handover> for Revise {
    fn retire(
        &mut self,
        earlier: Vec<History>,
        _outputs: Vec<Handover>,
        mut arrived: Vec<History>,
        lower: &Antichain<Epoch>,
        upper: &Antichain<Epoch>,
        _held: &Antichain<Epoch>,
    ) -> (Option<Span<Epoch, Handover>>, Antichain<Epoch>) {
        let Some(History { pieces, tenures, .. }) = arrived.pop() else {
            return (None, Antichain::new());
        };
        let part = |piece: &Piece, status| {
            let (tag, oldest) = (piece.tag, tenures[piece.tag % tenures.len()].oldest);
            Some(if piece.epoch < oldest {
                Part { run: piece.run.take()?, tag, status: Status::Retracted }
            } else {
                Part { run: piece.run.borrow().clone()?, tag, status }
            })
        };
        let held = earlier.iter().flat_map(|batch| &batch.pieces);
        let mut parts: Vec<Part> = held.filter_map(|piece| part(piece, Status::Stays)).collect();
        parts.extend(pieces.iter().filter_map(|piece| part(piece, Status::Inserted)));
        parts.sort_by_key(|part| part.tag % tenures.len());
        let description = Description::new(lower.clone(), upper.clone(), Antichain::from_elem(0));
        let handover = Handover(Rc::new(Some(Delta::Runs(parts)).into()));
        (Some(Span::new(description, Some(handover))), Antichain::new())
    }
}

/// Arranges each epoch's batch, and says what it does to the arrangement.
pub(super) fn revise<'s>(
    batches: Stream<'s, Epoch, Vec<History>>,
    standing: &Standing,
) -> Stream<'s, Epoch, Vec<Delta>> {
    let name = "Arrange across epochs";
    let arranged =
        arrange_core::<_, _, _, Spine<History>>(batches, Pipeline, name, |_, _| Sorted::default());
    // This reader holds merges back until the epoch has been answered.
    let mut brake = arranged.trace.clone();
    brake.set_logical_compaction(AntichainRef::new(&[]));
    standing.chores.borrow_mut().push(Box::new(move || {
        let mut upper = Antichain::new();
        brake.read_upper(&mut upper);
        brake.set_physical_compaction(upper.borrow());
    }));
    let name = "Reduce: find the runs that go, come and stay";
    let revised = reduce_with_tactic::<_, Spine<Handover>, _>(arranged, name, Revise);
    revised.stream.flat_map(|span| span.inner.and_then(|handover| handover.0.take()))
}
