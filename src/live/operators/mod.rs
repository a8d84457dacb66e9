//! The operators whose state outlives an epoch.
//!
//! Each step is a short dataflow of its own, which reads an epoch's files and writes its changes. It
//! uses the batch operators, and so samples its own ranges. The state is in *standing* dataflows, which
//! stay on the same workers from step to step and have the step's number as their timestamp.
//!
//! ```text
//! step       source ─► key ─► exchange ─► sort ─┐                ┌─► reduce before and after ─► order ─► sink
//!                             by hash           │                │
//! standing                                      └─► arrange ─► reduce: the runs that go, come and stay
//! ```
//!
//! That is one reducer over its inputs' epochs. A plan of several is a chain of `stage`s, which pass signed rows on.

mod arrangement;
mod change_encoder;
mod change_record;
mod changes;
mod consolidate;
mod counts;
mod delta_reducer;
mod epoch_mapper;
mod kept;
mod produce;
mod result;
mod set_aside;
mod stage;
mod stage_reducer;
mod standing;
mod totals;

pub use arrangement::WindowBounds;
pub use changes::Changes;
pub(crate) use consolidate::{Consolidator, counted};
pub use counts::Counts;
pub use kept::Kept;
pub(crate) use stage::{Retention, SignedRowWriter};
pub(crate) use stage_reducer::GroupView;
pub(super) use standing::LiveState;

/// What a step is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum StepKind {
    /// Adds a committed epoch to the arrangements again, and writes nothing.
    Load,
    /// Sends all that has been loaded through the standing dataflows, and writes nothing.
    Replay,
    /// Sets the result aside, because its columns are about to change. The next update retracts it.
    SetAside,
    /// Adds a new epoch and writes the change.
    Update,
    /// Without `--follow`: reads all epochs and writes their result.
    Batch,
}

/// What the operators need to know of their step.
#[derive(Clone, Copy)]
pub(crate) struct StepMode {
    pub kind: StepKind,
    /// Whether all state is dropped first.
    pub starts_over: bool,
    /// Whether an update writes the whole result, with no counts, in place of its change.
    pub is_snapshot: bool,
}

impl StepKind {
    pub fn writes(self) -> bool {
        matches!(self, Self::Update | Self::Batch)
    }
}

impl super::Step<'_> {
    /// Whether it is the only step of a job without `--follow`.
    pub(crate) fn is_batch(&self) -> bool {
        self.mode.kind == StepKind::Batch
    }

    pub(crate) fn is_snapshot(&self) -> bool {
        self.mode.is_snapshot
    }
}
