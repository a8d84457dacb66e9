//! Keys with so many records that their ranges are cut into *pieces*, by the records' positions in the input.
//!
//! A key's records keep their input order, so its pieces in a row are its range. Only an exchange's last
//! mapper is cut. What earlier mappers emit for the key, such as a join's right rows, comes before each piece.

use serde::{Deserialize, Serialize};

/// The position in a sample of a record that would be copied for every piece.
pub(crate) const COPIED: u64 = u64::MAX;

/// A key is cut only if it has this fraction of a worker's even share of the records.
const LEAST_OF_A_SHARE: f64 = 0.25;

/// A key that has a range of its own, in pieces.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct HotKey {
    /// How many of the [cuts](super::Cuts) are at or before it.
    pub span: usize,
    /// Ascending. Piece `i + 1` begins at `starts[i]`.
    pub starts: Vec<u64>,
}

/// How finely the records of an exchange may be cut.
#[derive(Clone, Copy)]
pub(crate) struct PieceLimits {
    /// How many pieces all records would make.
    pub pieces: usize,
    pub workers: usize,
}

impl HotKey {
    /// Cuts the key of `span`, if that is worth it. `sampled` has the position and weight of its records in
    /// a sample whose weight is `total`.
    pub(super) fn cut(
        span: usize,
        mut sampled: Vec<(u64, f64)>,
        total: f64,
        PieceLimits { pieces, workers }: PieceLimits,
    ) -> Option<Self> {
        let copied: f64 = sampled.extract_if(.., |own| own.0 == COPIED).map(|own| own.1).sum();
        let weight: f64 = sampled.iter().map(|own| own.1).sum();
        // Each worker gets the copied records, and each piece reads them. Neither may outweigh the rest.
        if weight < (total * LEAST_OF_A_SHARE / workers as f64).max(copied * workers as f64) {
            return None;
        }
        let piece = (total / pieces as f64).max(copied);
        sampled.sort_unstable_by_key(|own| own.0);
        let (mut starts, mut before) = (Vec::new(), 0.0);
        for alike in sampled.chunk_by(|one, other| one.0 == other.0) {
            if before >= piece * (starts.len() + 1) as f64 {
                starts.push(alike[0].0);
            }
            before += alike.iter().map(|own| own.1).sum::<f64>();
        }
        (!starts.is_empty()).then_some(Self { span, starts })
    }

    /// The piece of the records at `position`.
    pub(super) fn piece(&self, position: u64) -> usize {
        self.starts.partition_point(|&start| start <= position)
    }
}
