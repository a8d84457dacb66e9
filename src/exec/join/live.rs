//! Which of a key's records a live join must read again.

use super::NULL_TAG;
use crate::live::{Pass, PresentTags, Sign, Status};
use crate::plan::{How, Side};

const RIGHT: u64 = 1 << Side::Right as usize;
const LEFT: u64 = 1 << Side::Left as usize;
const BOTH: u64 = RIGHT | LEFT;

/// Leaves out the pairs and the unmatched rows that stay, so that a frequent key costs what its
/// change does, and not its whole product.
#[inline]
pub(super) fn passes(how: How, presence: PresentTags, sign: Sign) -> [Pass; 2] {
    let (staying, changing) = (presence[Status::Stays as usize], presence[sign.status() as usize]);
    let ever = presence.into_iter().fold(0, |all, tags| all | tags) & BOTH;
    // Null keys match nothing, so each such row stands alone.
    let nulls = BOTH << NULL_TAG;
    let pass = |staying, changing| Pass { staying, changing };
    if staying & BOTH == BOTH {
        let lefts = if changing & LEFT == 0 { pass(0, nulls) } else { pass(RIGHT, u64::MAX) };
        let has_pairs = changing & RIGHT != 0 && how.has_pairs();
        return [lefts, if has_pairs { pass(LEFT, RIGHT) } else { Pass::default() }];
    }
    let only = match ever {
        BOTH => pass(BOTH, u64::MAX),
        LEFT if how.keeps_unmatched(Side::Left) => pass(0, u64::MAX),
        RIGHT if how.keeps_unmatched(Side::Right) => pass(0, u64::MAX),
        _ => pass(0, nulls),
    };
    [only, Pass::default()]
}
