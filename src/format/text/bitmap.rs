//! Marks on the bytes of a text.

use std::ops::Range;

use crate::batch::{BATCH, Lanes};
use crate::cpu::with_bit_instructions;

/// The bytes that one word of bits stands for.
pub(super) const WORD: usize = 64;

/// One bit for each byte of a text, and a word of zeros so that any bit starts a whole window.
#[derive(Clone, Debug, Default)]
pub(super) struct Bitmap(Vec<u8>);

impl Bitmap {
    /// How many bits [`window`](Self::window) gives: what one unaligned load always holds.
    pub const WINDOW: usize = 56;

    pub fn reset(&mut self, text_len: usize) {
        self.0.clear();
        self.0.resize((text_len / WORD + 2) * 8, 0);
    }

    #[inline(always)]
    pub fn words(&self, span: Range<usize>) -> &[[u8; 8]] {
        &self.0.as_chunks().0[span]
    }

    #[inline(always)]
    pub fn words_from(&mut self, first: usize) -> impl Iterator<Item = &mut [u8; 8]> {
        self.0.as_chunks_mut().0[first..].iter_mut()
    }

    pub fn clear(&mut self, bit: usize) {
        self.0[bit / 8] &= !(1 << (bit % 8));
    }

    pub fn clear_from(&mut self, bit: usize) {
        self.0[bit / 8] &= (1 << (bit % 8)) - 1;
        self.0[bit / 8 + 1..].fill(0);
    }

    /// The set bits, in order.
    #[inline(always)]
    pub fn ones(&self) -> impl Iterator<Item = usize> {
        let (words, mut next, mut bits) = (self.0.as_chunks().0, 0, 0_u64);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                while bits == 0 {
                    (bits, next) = (u64::from_le_bytes(*words.get(next)?), next + 1);
                }
                let at = (next - 1) * WORD + bits.trailing_zeros() as usize;
                bits &= bits - 1;
                Some(at)
            },
        )
    }

    pub fn last(&self) -> Option<usize> {
        let byte = self.0.iter().rposition(|&bits| bits != 0)?;
        Some(byte * 8 + self.0[byte].ilog2() as usize)
    }

    #[inline(always)]
    pub fn window(&self, from: usize) -> u64 {
        let bytes = self.0[from / 8..from / 8 + 8].try_into().unwrap();
        (u64::from_le_bytes(bytes) >> (from % 8)) & ((1 << Self::WINDOW) - 1)
    }

    /// Lists what follows each set bit from the start of `span` on, and returns how many there are: a
    /// batch or more, or else all up to about its end. There must be one, and `out` must have room for two
    /// batches and `AT_ONCE`, which is as many bits as most words have.
    #[inline(never)]
    pub fn list<const AT_ONCE: usize>(&self, span: Range<usize>, out: &mut [u32]) -> usize {
        with_bit_instructions(
            #[inline(always)]
            move || {
                let (mut count, mut skipped) = (0, span.start % WORD);
                for (word, at) in self.0.as_chunks().0[span.start / WORD..]
                    .iter()
                    .zip((span.start - skipped..).step_by(WORD))
                {
                    let mut bits =
                        u64::from_le_bytes(*word) & u64::MAX << std::mem::take(&mut skipped);
                    let (mut next, end) = (count, count + bits.count_ones() as usize);
                    // Several at a time, set or not, so that the loop is as long for most words.
                    loop {
                        for place in &mut out[next..next + AT_ONCE] {
                            (*place, bits) = (
                                at as u32 + 1 + bits.trailing_zeros(),
                                bits & bits.wrapping_sub(1),
                            );
                        }
                        next += AT_ONCE;
                        if bits == 0 {
                            break;
                        }
                    }
                    count = end;
                    if count >= BATCH || (at >= span.end && count > 0) {
                        break;
                    }
                }
                count
            },
        )
    }

    /// Counts set bits from the start of `span` to the end of its last word. Returns the count and the end of
    /// `span`, or else `most` and what follows that many bits.
    #[inline(always)]
    pub fn count_up_to(&self, span: Range<usize>, most: usize) -> (usize, usize) {
        let (first, mut count) = (span.start / WORD, 0);
        let mut unread = u64::MAX << (span.start % WORD);
        for (word, nth) in self.words(first..span.end.div_ceil(WORD)).iter().zip(first..) {
            let mut bits = u64::from_le_bytes(*word) & std::mem::replace(&mut unread, u64::MAX);
            count += bits.count_ones() as usize;
            if count >= most {
                for _ in most..count {
                    bits ^= 1 << bits.ilog2();
                }
                return (most, nth * WORD + bits.ilog2() as usize + 1);
            }
        }
        (count, span.end)
    }

    /// How many bits of `span` are set.
    #[inline(always)]
    pub fn count(&self, Range { start: mut at, end }: Range<usize>) -> usize {
        let mut count = 0;
        while end - at > Self::WINDOW {
            count += self.window(at).count_ones();
            at += Self::WINDOW;
        }
        (count + (self.window(at) & ((1 << (end - at)) - 1)).count_ones()) as usize
    }

    /// For each of the first `len` spans between rising `bounds`, how many bits are set. `None` if they
    /// are too long to be counted together.
    #[inline(always)]
    pub fn count_each(&self, bounds: &[u32], len: usize) -> Option<Lanes<u32>> {
        const MOST_WORDS: usize = 256;
        let first = bounds[0] as usize / WORD;
        let words = &self.0.as_chunks().0[first..=bounds[len] as usize / WORD];
        let (mut before, mut total) = ([0_u16; MOST_WORDS], 0);
        for (before, word) in before.get_mut(..words.len())?.iter_mut().zip(words) {
            *before = total;
            total += u64::from_le_bytes(*word).count_ones() as u16;
        }
        let rank = |bit: u32| {
            let nth = bit as usize / WORD - first;
            let below = u64::from_le_bytes(words[nth]) & !(u64::MAX << (bit % 64));
            u32::from(before[nth % MOST_WORDS]) + below.count_ones()
        };
        let (mut counts, mut start) = ([0; BATCH], rank(bounds[0]));
        for (count, &end) in counts.iter_mut().zip(&bounds[1..=len]) {
            let end = rank(end);
            (*count, start) = (end - start, end);
        }
        Some(counts)
    }

    /// The first set bit at or after `from`. There must be one.
    #[inline(always)]
    pub fn next(&self, mut from: usize) -> usize {
        loop {
            let bits = self.window(from);
            if bits != 0 {
                return from + bits.trailing_zeros() as usize;
            }
            from += Self::WINDOW;
        }
    }
}
