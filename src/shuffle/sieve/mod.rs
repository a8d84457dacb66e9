//! Ways to send fewer records: each looks at a stage before the exchange, and drops or holds some.

mod bloom;
mod combine;
mod first;

mod top;

pub(crate) use bloom::Bloom;
pub(crate) use combine::Combine;
pub use combine::Partial;
pub(crate) use first::FirstRows;
pub(crate) use top::TopRows;

use super::stage::Stage;
use crate::Result;

/// Thins out one worker's records. The job's result must not depend on what it does.
pub(crate) trait Sieve {
    /// Removes records from a padded `stage`. Stages come in input order until the next `drain`.
    fn sift(&mut self, stage: &mut Stage) -> Result<()>;

    /// Whether it should be drained before the next stage.
    fn is_full(&self) -> bool {
        false
    }

    /// Moves about `most` bytes of what it holds to `stage`. Returns false once it has forgotten all.
    fn drain(&mut self, _stage: &mut Stage, _most: usize) -> bool {
        false
    }
}
