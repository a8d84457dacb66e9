//! Keys in a form that a walk compares quickly.

use crate::shuffle::Padded;

/// A key's first 15 bytes, and then its length up to 16. Keys whose briefs differ order as those do.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Brief(u128);

impl Brief {
    /// No key's is less than the first, or as great as the second.
    pub const LEAST: Self = Self(0);
    pub const END: Self = Self(u128::MAX);

    const WHOLE_BYTES: usize = 15;

    #[inline(always)]
    pub fn of(key: Padded<'_>) -> Self {
        let [high, low] = key.first(Self::WHOLE_BYTES).words();
        let len = key.len().min(Self::WHOLE_BYTES + 1) as u64;
        Self(u128::from(high) << 64 | u128::from(low | len))
    }

    /// Whether only one key has it.
    #[inline(always)]
    pub fn is_whole(self) -> bool {
        usize::from(self.0 as u8) <= Self::WHOLE_BYTES
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shuffle::PADDING;

    #[test]
    fn briefs_order_as_their_keys_do() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..20_000 {
            let mut rooms = [[random.choice([0, 0xff]).unwrap(); 20 + PADDING]; 2];
            rooms.iter_mut().for_each(|room| room[random.usize(..30)] = random.u8(..2));
            let [a, b] = rooms.each_ref().map(|room| Padded::new(room, random.usize(..20)));
            let (ours, theirs) = (Brief::of(a), Brief::of(b));
            assert!(ours < Brief::END);
            if ours != theirs || ours.is_whole() {
                assert_eq!(ours.cmp(&theirs), a.bytes().cmp(b.bytes()));
            }
        }
    }
}
