//! Keeps the pages that samples have decompressed for the scan that follows.
//!
//! A sample needs a few rows from each of many row groups, but must decompress a whole page and dictionary for
//! them. In a file of few row groups that is most of the file.

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;

use crate::format::columnar::Source;

/// The pages of all files take at most this part of what one reader may take, which the budget's slack covers.
const KEPT_SHARE: usize = 64;

static KEPT_BYTES: AtomicUsize = AtomicUsize::new(0);

/// One file's pages, by their offsets.
#[derive(Default)]
pub(super) struct SampledPages(Mutex<foldhash::HashMap<u64, Bytes>>);

impl SampledPages {
    /// The page at `offset`, if a sample has read it. A scan takes it away.
    pub fn find(&self, source: &Source, offset: u64) -> Option<Bytes> {
        let mut pages = self.0.lock().unwrap();
        if source.is_sample {
            return pages.get(&offset).cloned();
        }
        pages.remove(&offset).inspect(release)
    }

    /// Keeps the `page` at `offset` if it was read for a sample, and there is room.
    pub fn offer(&self, source: &Source, offset: u64, page: &Bytes) {
        let add = |kept| Some(kept + page.len()).filter(|&sum| sum <= source.limit / KEPT_SHARE);
        if source.is_sample && KEPT_BYTES.fetch_update(Relaxed, Relaxed, add).is_ok() {
            self.0.lock().unwrap().insert(offset, page.clone()).inspect(release);
        }
    }
}

impl Drop for SampledPages {
    fn drop(&mut self) {
        self.0.get_mut().into_iter().flat_map(|pages| pages.values()).for_each(release);
    }
}

fn release(page: &Bytes) {
    KEPT_BYTES.fetch_sub(page.len(), Relaxed);
}
