//! The operators whose state outlives an epoch.
//!
//! An epoch's files are read, and its changes written, by a dataflow of its own: a *round*. It has the
//! batch operators, and so samples its own ranges. State is in *standing* dataflows on the same
//! workers, where the epoch is the timestamp.
//!
//! ```text
//! round      source ─► key ─► exchange ─► sort ─┐                ┌─► reduce before and after ─► order ─► sink
//!                             by hash           │                │
//! standing                                      └─► arrange ─► reduce: the runs that go, come and stay
//! ```

mod change_record;
mod changes;
mod counts;
mod history;
mod kept;
mod reviser;
mod standing;
mod tally;
mod walker;

pub(crate) use change_record::changed_line;
pub use changes::Changes;
pub use counts::Counts;
pub use history::Tenure;
pub use kept::Kept;
pub(super) use standing::Standing;
pub(crate) use tally::{Tally, counted};

/// What one dataflow of a live job is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Purpose {
    /// To add an epoch to the arrangements, and no more.
    Load,
    /// To show standing operators all that has been loaded.
    Recall,
    /// To set the result aside, for the next answer to take back. Its columns are about to change.
    Withdraw,
    /// To add an epoch and write the change.
    Answer,
    /// To write the result of all that has been loaded, as a batch job does.
    Report,
}

/// One dataflow of a live job.
#[derive(Clone, Copy)]
pub(crate) struct Round {
    pub purpose: Purpose,
    /// Whether all state is dropped first.
    pub starts_over: bool,
    /// Whether it reads only what an earlier one has, whose bad rows the user knows of.
    pub is_repeat: bool,
    /// Where the job answers only once, and so piles its records up, the bytes of all its epochs' files.
    pub piled_bytes: Option<u64>,
}

impl Purpose {
    pub fn writes(self) -> bool {
        matches!(self, Self::Answer | Self::Report)
    }
}
