//! A table from keys to a few words each, in bounded memory, that is probed a batch at a time.
//!
//! Keys are numbered from 1 as they first come. Frequent ones come early, so their entries share the cache.

mod head;
mod table;

pub(super) use head::KeyHead;
use table::KeyTable;
pub(crate) use table::{Found, KeyBatch};

use std::cell::Cell;

use super::backoff::Backoff;
use super::record::Padded;
use crate::batch::{BATCH, Lanes, Subset, members};

/// Numbers distinct keys, and tracks whether keys repeat often enough to be worth looking up.
pub(crate) struct KeyIndex {
    table: KeyTable,
    /// The current batch.
    probe: KeyBatch,
    /// The bytes in use, with those of its owner, and the limit at which it takes no new key.
    used: usize,
    limit: usize,
    /// The keys that were looked for since the last judgement, and how many of those it had.
    seen: usize,
    met: usize,
    /// The numbers under this were given before the last judgement.
    judged_end: usize,
    backoff: Backoff,
    is_stale: bool,
}

impl KeyIndex {
    /// A longer key gets no number.
    pub const LONGEST: usize = 1 << 12;

    /// A longer key lies outside its entry, and is slower to find.
    pub const LONGEST_INLINE: usize = head::SHORT;

    /// The largest size of an index, so that offsets into it and into its owner's bytes fit 32 bits.
    pub const MOST_BYTES: usize = 1 << 30;

    /// An index that takes about `bytes` at most, and gives each new key the words `fresh`.
    pub fn new(bytes: usize, fresh: &[u64]) -> Self {
        let (limit, (probe, backoff)) = (bytes.min(Self::MOST_BYTES) / 8 * 7, Default::default());
        let table = KeyTable::new(limit, fresh);
        let (used, seen, met, judged_end, is_stale) = Default::default();
        Self { table, probe, used, limit, seen, met, judged_end, backoff, is_stale }
    }

    /// Whether it takes so little of its memory that this is kept when it is cleared.
    pub fn is_slight(&self) -> bool {
        self.used < self.limit / 16
    }

    /// Forgets all keys.
    pub fn clear(&mut self) {
        if self.is_slight() {
            self.table.reuse()
        } else {
            self.table.clear()
        }
        (self.used, self.judged_end, self.is_stale) = (0, 0, false);
    }

    /// One more than the highest number.
    pub fn end(&self) -> usize {
        self.table.end
    }

    /// The words of key `number`, and any padding after them.
    #[inline(always)]
    pub fn words(&self, number: usize) -> &[u64] {
        self.table.words(number)
    }

    #[inline(always)]
    pub fn words_mut(&mut self, number: usize) -> &mut [u64] {
        self.table.words_mut(number)
    }

    /// For looking keys up, with probes of the caller's.
    #[inline(always)]
    pub fn table(&self) -> &KeyTable {
        &self.table
    }

    /// Starts on a batch of `len` keys. Other work that is done before [`settle`](Self::settle) hides
    /// the wait for their entries.
    #[inline(always)]
    pub fn seek<'k>(&mut self, len: usize, key: impl Fn(usize) -> Padded<'k>) {
        self.table.hash(&mut self.probe, len, key);
        self.table.guess(&mut self.probe);
    }

    /// Numbers the keys that were given to [`seek`](Self::seek), and returns the new ones.
    ///
    /// While there is room, `admit` is asked about each new key in turn. It refuses, or says how many
    /// bytes it has taken for it.
    #[inline(always)]
    pub fn settle<'k>(
        &mut self,
        key: impl Fn(usize) -> Padded<'k>,
        mut admit: impl FnMut(usize) -> Option<usize>,
    ) -> Subset {
        let (table, probe, mut new) = (&mut self.table, &mut self.probe, 0);
        (self.seen, self.met) = (self.seen + probe.len, self.met + probe.len);
        let doubtful = table.doubtful(probe);
        table.prefetch_long_keys(probe, doubtful);
        // Sorted input has runs of a new key, and a branch on each row of those would be hard to predict.
        let repeats =
            if doubtful.count_ones() as usize > BATCH / 2 { probe.repeats() & doubtful } else { 0 };
        for at in members(doubtful & !repeats) {
            let key = key(at);
            probe.numbers[at] = table.find(probe, at, key);
            if probe.numbers[at] != 0 {
                continue;
            }
            self.met -= 1;
            if self.used < self.limit
                && key.len() <= Self::LONGEST
                && let Some(taken) = admit(at)
            {
                self.used += taken + table.insert(probe, at, key);
                new |= 1 << at;
            }
        }
        members(repeats).for_each(|at| probe.numbers[at] = probe.numbers[at - 1]);
        new
    }

    /// Takes `numbers` for those of a batch of `len` rows, where `known` rows had theirs without being sought.
    #[inline(always)]
    pub fn set_numbers(&mut self, numbers: &Lanes<u32>, len: usize, known: usize) {
        (self.probe.numbers, self.probe.len) = (*numbers, len);
        (self.seen, self.met) = (self.seen + known, self.met + known);
    }

    /// Numbers the keys of all `items`, and shows `visit` each batch of them in turn.
    /// Later batches are already sought meanwhile, which hides the wait for memory.
    #[inline(always)]
    pub fn number_all<'k, T: Copy>(
        &mut self,
        items: &[Cell<T>],
        key: impl Fn(T) -> Padded<'k>,
        mut visit: impl FnMut(&[Cell<T>], Found<'_>),
    ) {
        let batch = |nth: usize| items.chunks(BATCH).nth(nth);
        let mut probes = <[KeyBatch; 3]>::default();
        for step in 0..items.len().div_ceil(BATCH) + 2 {
            if let Some(items) = batch(step) {
                self.table.hash(&mut probes[step % 3], items.len(), |at| key(items[at].get()));
            }
            if step >= 1 && batch(step - 1).is_some() {
                self.table.guess(&mut probes[(step - 1) % 3]);
            }
            if let Some(items) = step.checked_sub(2).and_then(batch) {
                std::mem::swap(&mut self.probe, &mut probes[(step - 2) % 3]);
                self.settle(|at| key(items[at].get()), |_| Some(0));
                visit(items, self.found());
            }
        }
    }

    /// The batch that has been [settled](Self::settle).
    #[inline(always)]
    pub fn found(&mut self) -> Found<'_> {
        self.table.found(&mut self.probe)
    }

    /// Notes that its owner has taken `bytes` more.
    #[inline(always)]
    pub fn charge(&mut self, bytes: usize) {
        self.used += bytes;
    }

    /// Whether its owner has taken all the memory that there is, and must take no more.
    pub fn is_overfull(&self) -> bool {
        self.used > self.limit + self.limit / 8
    }

    /// Whether it is overfull, or full of keys that no longer come.
    pub fn is_stale(&self) -> bool {
        self.is_stale || self.is_overfull()
    }

    /// Whether the next chunk's keys should not be looked up, because keys have lately hardly repeated.
    pub fn is_resting(&mut self) -> bool {
        self.backoff.is_resting()
    }

    /// How many keys it already had, since the last judgement.
    pub fn met(&self) -> usize {
        self.met
    }

    /// Decides after a chunk whether to switch off for a while. `spared` of its records did not have to be sent.
    pub fn judge(&mut self, spared: usize) {
        let (seen, met) = (std::mem::take(&mut self.seen), std::mem::take(&mut self.met));
        // While the index fills, few repeats are enough: if all keys fit, the share of repeats equals its fill.
        let fill = self.used.min(self.limit) as f64 / self.limit.max(1) as f64;
        let pays = met as f64 >= 0.3 * fill * seen as f64 && spared * 16 >= met;
        self.backoff.judge(pays);
        self.is_stale = (!pays && self.used >= self.limit) || self.has_moved_on(seen, met);
        self.judged_end = self.end();
    }

    /// Whether keys repeat, but only near one another, as in sorted input. The earlier ones then only take
    /// room in the cache.
    fn has_moved_on(&self, seen: usize, met: usize) -> bool {
        let (new, last) = (seen - met, &self.probe.numbers[..self.probe.len]);
        // A row that has been filtered out has no number.
        let numbered = last.iter().filter(|&&number| number != 0);
        let are_all_new = numbered.clone().all(|&number| number as usize >= self.judged_end);
        self.judged_end > 1
            && numbered.count() > BATCH / 4
            && are_all_new
            && new > 1 << 10
            && met > new
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::super::record::PADDING;
    use super::*;

    #[test]
    fn numbers_keys_in_the_order_in_which_they_first_come() {
        let mut random = fastrand::Rng::with_seed(6);
        let (mut index, mut model) = (KeyIndex::new(1 << 24, &[5]), HashMap::new());
        for _ in 0..500 {
            let mut key = || -> Vec<u8> {
                let zeros = random.usize(..24);
                (0..random.usize(..10)).map(|_| random.u8(..2)).chain(vec![0; zeros]).collect()
            };
            let rooms: Vec<_> = (0..50).map(|_| [key(), vec![9; PADDING]].concat()).collect();
            let key = |at: usize| Padded::new(&rooms[at], rooms[at].len() - PADDING);
            index.seek(rooms.len(), key);
            let new = index.settle(key, |at| (key(at).len() != 7).then_some(0));
            let mut found = index.found();
            for at in 0..rooms.len() {
                if key(at).len() == 7 {
                    assert_eq!(found.numbers[at], 0);
                    continue;
                }
                let next = model.len() as u32 + 1;
                let (number, word) = model.entry(key(at).bytes().to_vec()).or_insert((next, 5));
                assert_eq!((found.numbers[at], *found.array(at, 0)), (*number, [*word]));
                assert_eq!(new >> at & 1 == 1, *number == next);
                *word += 1;
                *found.array(at, 0) = [*word];
            }
        }
        assert!(model.len() > 3000);
    }
}
