//! The partitioner that Hadoop uses unless told otherwise.

use super::words::{last_word, repeated};

/// Hadoop's `Text.hashCode()`: from 1, `31 * hash + byte` for each byte, taken as signed.
///
/// ```
/// let mut hash = bykey::key::HadoopHash::default();
/// hash.write(b"a");
/// assert_eq!(hash.part(100), (31 + 97) % 100);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct HadoopHash(i32);

/// 31 to the powers 0 to 8.
const POWERS: [i32; 9] = {
    let mut powers = [1_i32; 9];
    let mut index = 1;
    while index < powers.len() {
        powers[index] = powers[index - 1].wrapping_mul(31);
        index += 1;
    }
    powers
};

impl Default for HadoopHash {
    fn default() -> Self {
        Self(1)
    }
}

impl HadoopHash {
    /// Adds the key's next bytes.
    #[inline]
    pub fn write(&mut self, bytes: &[u8]) {
        let (words, rest) = bytes.as_chunks::<8>();
        for word in words {
            self.advance(u64::from_le_bytes(*word), 8);
        }
        if !rest.is_empty() {
            // Leading zeros add nothing, so the last bytes are a word too.
            self.advance(last_word(bytes) << (64 - 8 * rest.len()), rest.len());
        }
    }

    /// Adds the `len` highest bytes of `word`, summed in lanes instead of one after another.
    #[inline(always)]
    fn advance(&mut self, word: u64, len: usize) {
        const BYTES: u64 = 0x00ff_00ff_00ff_00ff;
        const PAIRS: u64 = 0x0000_ffff_0000_ffff;
        // Each signed byte is taken as 128 more, so that no lane goes below zero.
        const EXCESS: i32 = 128_i32.wrapping_mul(((31_i64.pow(8) - 1) / 30) as i32);
        let word = word ^ repeated(0x80);
        let pairs = (word & BYTES) * 31 + (word >> 8 & BYTES);
        let fours = (pairs & PAIRS) * POWERS[2] as u64 + (pairs >> 16 & PAIRS);
        let sum = (fours as i32).wrapping_mul(POWERS[4]).wrapping_add((fours >> 32) as i32);
        self.0 = self.0.wrapping_mul(POWERS[len]).wrapping_add(sum.wrapping_sub(EXCESS));
    }

    /// The key's part, from 0, out of `parts`, which must not be zero.
    #[inline]
    pub fn part(self, parts: usize) -> usize {
        ((self.0 & i32::MAX) as u32 % u32::try_from(parts).unwrap_or(u32::MAX)) as usize
    }
}
