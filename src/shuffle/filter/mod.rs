//! Combiners and filters. Each sees a map output before the exchange, and drops or holds some of its records.

mod bloom;
mod combine;
mod first;
mod top;

pub(crate) use bloom::Bloom;
pub(crate) use combine::Combine;
pub use combine::Partial;
pub(crate) use first::FirstRows;
pub(crate) use top::TopRows;

use super::map_output::MapOutput;
use crate::Result;

/// Reduces the records that one worker sends. The job's result must not depend on which it removes.
pub(crate) trait ShuffleFilter {
    /// Removes records from a padded `map_output`. Map outputs come in input order until the next `drain`.
    fn apply(&mut self, map_output: &mut MapOutput) -> Result<()>;

    /// Whether it should be drained before the next map output.
    fn is_full(&self) -> bool {
        false
    }

    /// Moves about `most` bytes of what it holds to `map_output`. Returns false once it is empty.
    fn drain(&mut self, _map_output: &mut MapOutput, _most: usize) -> bool {
        false
    }
}
