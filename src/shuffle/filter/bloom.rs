//! Drops the records of one side of a join whose keys the other side surely lacks.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::super::backoff::Backoff;
use super::super::index::KeyHead;
use super::super::map_output::MapOutput;
use super::ShuffleFilter;
use crate::Result;
use crate::memory::{prefetch, with_huge_pages};

/// How many records ahead of the current one the filter's words are prefetched.
const LOOKAHEAD: usize = 32;

/// A Bloom filter of group keys, each within one word. Clones share it.
#[derive(Clone)]
pub(crate) struct Bloom(Arc<Vec<AtomicU64>>);

impl Bloom {
    /// A word for every five keys lets about 2% of other keys through.
    pub fn bytes_for(keys: u64) -> usize {
        (keys as usize / 5).max(1 << 10) * size_of::<u64>()
    }

    pub fn new(bytes: usize) -> Self {
        let len = bytes.div_ceil(size_of::<u64>());
        let mut words = with_huge_pages(len);
        words.resize_with(len, AtomicU64::default);
        Self(Arc::new(words))
    }

    pub fn words(&self) -> &[AtomicU64] {
        &self.0
    }

    /// The filter that keeps every record and adds its key.
    pub fn filler(&self) -> impl ShuffleFilter + use<> {
        BloomBuilder(self.clone(), Vec::new())
    }

    /// The filter that drops records whose keys were not added.
    pub fn filter(&self) -> impl ShuffleFilter + use<> {
        BloomProbe(self.clone(), Vec::new(), Backoff::default())
    }

    /// Calls `visit` with each record's index, its word and its bits.
    #[inline(always)]
    fn probe(&self, hashes: &[u64], mut visit: impl FnMut(usize, &AtomicU64, u64)) {
        let words = self.words();
        let word = |hash: u64| &words[((u128::from(hash) * words.len() as u128) >> 64) as usize];
        for (at, &hash) in hashes.iter().enumerate() {
            if let Some(&ahead) = hashes.get(at + LOOKAHEAD) {
                prefetch(word(ahead));
            }
            let bits =
                [0, 6, 12, 18].iter().fold(0, |bits, shift| bits | 1 << (hash >> shift & 63));
            visit(at, word(hash), bits);
        }
    }
}

fn hash_groups(map_output: &MapOutput, hashes: &mut Vec<u64>) {
    hashes.resize(map_output.records.len(), 0);
    let bytes = &map_output.bytes[..];
    for (entry, out) in map_output.records.iter().zip(&mut hashes[..]) {
        *out = KeyHead::of(entry.group(bytes)).hash();
    }
}

struct BloomBuilder(Bloom, Vec<u64>);

impl ShuffleFilter for BloomBuilder {
    fn apply(&mut self, map_output: &mut MapOutput) -> Result<()> {
        hash_groups(map_output, &mut self.1);
        self.0.probe(&self.1, |_, word, bits| {
            word.fetch_or(bits, Relaxed);
        });
        Ok(())
    }
}

struct BloomProbe(Bloom, Vec<u64>, Backoff);

impl ShuffleFilter for BloomProbe {
    fn apply(&mut self, map_output: &mut MapOutput) -> Result<()> {
        let Self(bloom, hashes, backoff) = self;
        if backoff.is_resting() {
            return Ok(());
        }
        hash_groups(map_output, hashes);
        let (records, mut kept) = (&mut map_output.records[..], 0);
        bloom.probe(hashes, |at, word, bits| {
            records[kept] = records[at];
            kept += usize::from(word.load(Relaxed) & bits == bits);
        });
        backoff.judge(kept <= hashes.len() - hashes.len() / 8);
        map_output.records.truncate(kept);
        Ok(())
    }
}
