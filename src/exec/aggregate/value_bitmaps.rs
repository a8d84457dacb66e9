//! Remembers which small natural numbers each of a few groups has had, without hashing them.

use crate::batch::{BATCH, Lanes, Subset, members, select, subset};
use crate::cpu::with_bit_instructions;
use crate::exec::keys::EncodedKeys;

/// A batch with a later group is left to the hash table. Where groups are many, each has few values, and
/// those take less room there.
const MOST_GROUPS: usize = 64;

/// With more, the bitmaps would miss the cache as often as a hash table does.
const MOST_BYTES: usize = 16 << 20;

pub(super) struct ValueBitmaps {
    /// By a group's number, a bit for each value.
    bitmaps: [Vec<u64>; MOST_GROUPS],
    most_words: usize,
    spare_words: usize,
}

impl ValueBitmaps {
    /// They take at most `bytes` together.
    pub fn new(bytes: usize) -> Self {
        let most_words = bytes.min(MOST_BYTES) / size_of::<u64>();
        Self { bitmaps: [const { Vec::new() }; _], most_words, spare_words: most_words }
    }

    /// Notes the `values` of some `rows` under the numbers of their `groups`. Returns the rows that it has
    /// noted, and those of them whose groups have had their values before.
    #[inline(never)]
    pub fn note(
        &mut self,
        rows: Subset,
        groups: &Lanes<u32>,
        values: &EncodedKeys,
    ) -> (Subset, Subset) {
        if rows == 0 || rows & subset(|at| groups[at] as usize >= MOST_GROUPS) != 0 {
            return (0, 0);
        }
        let Some((values, small)) = values.naturals(self.most_words as u32 * u64::BITS) else {
            return (0, 0);
        };
        let place =
            |at: usize| (groups[at] as usize % MOST_GROUPS, (values[at] / u64::BITS) as usize);
        with_bit_instructions(
            #[inline(always)]
            || {
                let noted = select(
                    rows & small,
                    #[inline(always)]
                    |at| {
                        let (group, word) = place(at);
                        crate::memory::prefetch_at(&self.bitmaps[group], word);
                        word < self.bitmaps[group].len() || self.grow(group, word + 1)
                    },
                );
                let mut repeats = 0;
                for at in members(noted).map(|at| at % BATCH) {
                    let ((group, word), bit) = (place(at), values[at] % u64::BITS);
                    let word = &mut self.bitmaps[group][word];
                    repeats |= (*word >> bit & 1) << at;
                    *word |= 1 << bit;
                }
                (noted, repeats)
            },
        )
    }

    /// Gives the bitmap of `group` so many `words` or a few more, if there is room.
    #[cold]
    fn grow(&mut self, group: usize, words: usize) -> bool {
        let bitmap = &mut self.bitmaps[group];
        let more = words + words / 8 - bitmap.len();
        let Some(spare_words) = self.spare_words.checked_sub(more) else { return false };
        bitmap.reserve_exact(more);
        bitmap.resize(bitmap.len() + more, 0);
        self.spare_words = spare_words;
        true
    }

    pub fn clear(&mut self) {
        (self.bitmaps, self.spare_words) = ([const { Vec::new() }; _], self.most_words);
    }
}
