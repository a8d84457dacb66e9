//! A key of any length as two words.

use rapidhash::v3::rapidhash_v3;

use super::super::record::Padded;

/// The longest key that a head holds whole.
pub(super) const SHORT: usize = 15;
const LONG: u64 = 0xff << 56;

/// ```text
/// short   the key's bytes, zeros      │ its length:8
/// long    the key's hash:64 │ place:32 │ its length:24 │ ff
/// ```
#[derive(Clone, Copy, Default)]
pub(crate) struct KeyHead(pub [u64; 2]);

impl KeyHead {
    /// A head that [matches](Self::is_like) that of no key.
    pub const NONE: Self = Self([0, 0xfe << 56]);

    #[inline(always)]
    pub fn of(key: Padded<'_>) -> Self {
        if key.len() > SHORT {
            return Self([rapidhash_v3(key.bytes()), LONG | (key.len() as u64) << 32]);
        }
        let [first, second] = key.head();
        Self([first, second | (key.len() as u64) << 56])
    }

    /// It is the same on every machine, as processes share filters. It needs no product wider than a
    /// word, so that a batch is hashed in vectors.
    #[inline(always)]
    pub fn hash(self) -> u64 {
        let mix = |word: u64, factor: u64| {
            let product = word.wrapping_mul(factor);
            product ^ product >> 32
        };
        let mixed = mix(self.0[0], 0xe703_7ed1_a0b4_28db)
            .wrapping_add(mix(self.0[1], 0xa076_1d64_78bd_642f));
        mix(mixed, 0x8ebc_6af0_9c88_c6e3)
    }

    /// Whether the words are equal. For short keys that means that the keys are.
    #[inline(always)]
    pub fn is_like(self, other: Self) -> bool {
        (self.0[0] ^ other.0[0]) | (self.0[1] ^ other.0[1]) == 0
    }

    #[inline(always)]
    pub fn is_long(self) -> bool {
        self.0[1] >= LONG
    }

    /// The length of a long key, or else 0.
    #[inline(always)]
    pub fn long_len(self) -> usize {
        if self.is_long() { ((self.0[1] ^ LONG) >> 32) as usize } else { 0 }
    }

    /// A long key's head, with the `place` of its bytes. Unless that is 0, it is like no head of [`of`](Self::of).
    #[inline(always)]
    pub fn placed(self, place: u32) -> Self {
        Self([self.0[0], self.0[1] | u64::from(place)])
    }

    /// The reverse of [`placed`](Self::placed).
    #[inline(always)]
    pub fn unplaced(self) -> (Self, usize) {
        let place = if self.is_long() { self.0[1] as u32 } else { 0 };
        (Self([self.0[0], self.0[1] ^ u64::from(place)]), place as usize)
    }
}
