//! Ways to send fewer records: each looks at a stage before the exchange, and drops or holds some.

mod bloom;
mod combine;
mod first;
mod table;
mod top;

pub(crate) use bloom::Bloom;
pub(crate) use combine::Combine;
pub(crate) use first::FirstRows;
pub use table::Partial;
pub(crate) use top::TopRows;

use super::record::Padded;
use super::stage::Stage;
use crate::Result;

/// How many records ahead of the one in hand a sieve asks the cache for.
const LOOKAHEAD: usize = 16;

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

/// Rests a sieve that does not pay, for longer each time.
#[derive(Default)]
struct Backoff {
    stages_to_skip: u32,
    failures: u32,
}

impl Backoff {
    fn is_resting(&mut self) -> bool {
        let resting = self.stages_to_skip > 0;
        self.stages_to_skip -= u32::from(resting);
        resting
    }

    fn judge(&mut self, paid: bool) {
        self.failures = if paid { 0 } else { (self.failures + 1).min(4) };
        self.stages_to_skip = (1 << (2 * self.failures)) - 1;
    }
}

/// A hash that is the same on every machine, as processes share filters.
#[inline(always)]
fn hash(key: Padded<'_>) -> u64 {
    let fold = |a: u64, b: u64| {
        let product = u128::from(a) * u128::from(b);
        (product >> 64) as u64 ^ product as u64
    };
    let add =
        |hash: u64, [first, second]: [u64; 2]| fold(first ^ 0xe703_7ed1_a0b4_28db, second ^ hash);
    let mut hash = add(0xa076_1d64_78bd_642f ^ key.len() as u64, key.head());
    if key.len() > 16 {
        std::hint::cold_path();
        hash = (16..key.len()).step_by(16).fold(hash, |hash, at| add(hash, key.after(at).head()));
    }
    fold(hash, 0x8ebc_6af0_9c88_c6e3)
}
