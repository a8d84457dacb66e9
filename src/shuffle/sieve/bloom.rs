//! Drops the records of one side of a join whose keys the other side surely lacks.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::super::backoff::Backoff;
use super::super::index::Head;
use super::super::stage::Stage;
use super::Sieve;
use crate::Result;
use crate::memory::{prefetch, with_huge_pages};

/// How many records ahead of the one in hand the cache is asked for.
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

    /// The sieve that keeps every record and adds its key.
    pub fn filler(&self) -> impl Sieve + use<> {
        Filler(self.clone(), Vec::new())
    }

    /// The sieve that drops records whose keys were not added.
    pub fn filter(&self) -> impl Sieve + use<> {
        Filter(self.clone(), Vec::new(), Backoff::default())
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

fn hash_groups(stage: &Stage, hashes: &mut Vec<u64>) {
    hashes.resize(stage.records.len(), 0);
    let bytes = &stage.bytes[..];
    for (staged, out) in stage.records.iter().zip(&mut hashes[..]) {
        *out = Head::of(staged.group(bytes)).hash();
    }
}

struct Filler(Bloom, Vec<u64>);

impl Sieve for Filler {
    fn sift(&mut self, stage: &mut Stage) -> Result<()> {
        hash_groups(stage, &mut self.1);
        self.0.probe(&self.1, |_, word, bits| {
            word.fetch_or(bits, Relaxed);
        });
        Ok(())
    }
}

struct Filter(Bloom, Vec<u64>, Backoff);

impl Sieve for Filter {
    fn sift(&mut self, stage: &mut Stage) -> Result<()> {
        let Self(bloom, hashes, backoff) = self;
        if backoff.is_resting() {
            return Ok(());
        }
        hash_groups(stage, hashes);
        let (records, mut kept) = (&mut stage.records[..], 0);
        bloom.probe(hashes, |at, word, bits| {
            records[kept] = records[at];
            kept += usize::from(word.load(Relaxed) & bits == bits);
        });
        backoff.judge(kept <= hashes.len() - hashes.len() / 8);
        stage.records.truncate(kept);
        Ok(())
    }
}
