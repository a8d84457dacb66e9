//! Key prefixes that compare as one integer, so that a merge seldom reads whole keys.

use crate::shuffle::Padded;

/// A key's first 15 bytes, and then its length up to 16. If two prefixes differ, they order as their
/// keys do.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct KeyPrefix(u128);

impl KeyPrefix {
    /// No key's prefix is less than `LEAST`, or as great as `END`.
    pub const LEAST: Self = Self(0);
    pub const END: Self = Self(u128::MAX);

    const WHOLE_BYTES: usize = 15;

    #[inline(always)]
    pub fn of(key: Padded<'_>) -> Self {
        let [high, low] = key.first(Self::WHOLE_BYTES).words();
        let len = key.len().min(Self::WHOLE_BYTES + 1) as u64;
        Self(u128::from(high) << 64 | u128::from(low | len))
    }

    /// Whether it holds the whole key, so that equal prefixes mean equal keys.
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
    fn prefixes_order_as_their_keys_do() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..20_000 {
            let mut rooms = [[random.choice([0, 0xff]).unwrap(); 20 + PADDING]; 2];
            rooms.iter_mut().for_each(|room| room[random.usize(..30)] = random.u8(..2));
            let [a, b] = rooms.each_ref().map(|room| Padded::new(room, random.usize(..20)));
            let (ours, theirs) = (KeyPrefix::of(a), KeyPrefix::of(b));
            assert!(ours < KeyPrefix::END);
            if ours != theirs || ours.is_whole() {
                assert_eq!(ours.cmp(&theirs), a.bytes().cmp(b.bytes()));
            }
        }
    }
}
