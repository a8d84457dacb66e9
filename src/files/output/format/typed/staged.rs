//! Encoded bytes that wait for the rest of their row group or their file: in memory, or else on disk.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use crate::Result;
use crate::memory::SpillDir;

/// What the files of one output share.
#[derive(Default)]
pub(super) struct Staging {
    /// The most bytes that wait in memory, and where any more do. Until it is set there is no limit.
    pub limit: OnceLock<(usize, SpillDir)>,
    held: AtomicUsize,
}

/// Some pieces of bytes.
pub(super) struct Staged {
    staging: Arc<Staging>,
    pieces: Vec<Piece>,
    /// The spill file and its length, once a piece has not fitted in memory.
    file: Option<(File, u64)>,
}

enum Piece {
    Held(Vec<u8>),
    Spilled(Range<u64>),
}

impl Staged {
    pub fn new(staging: &Arc<Staging>) -> Self {
        Self { staging: Arc::clone(staging), pieces: Vec::new(), file: None }
    }

    pub fn push(&mut self, bytes: Vec<u8>) -> Result<()> {
        let Staging { limit, held } = &*self.staging;
        let fits = |held: usize| {
            Some(held + bytes.len()).filter(|&sum| limit.get().is_none_or(|limit| sum <= limit.0))
        };
        let piece = match (held.try_update(Relaxed, Relaxed, fits), limit.get()) {
            (Err(_), Some((_, dir))) => {
                let (file, len) = match &mut self.file {
                    Some(open) => open,
                    none => none.insert((dir.create()?, 0)),
                };
                dir.on_disk(file.write_all_at(&bytes, *len))?;
                Piece::Spilled(std::mem::replace(len, *len + bytes.len() as u64)..*len)
            }
            _ => Piece::Held(bytes),
        };
        self.pieces.push(piece);
        Ok(())
    }

    /// The length of each piece.
    pub fn lens(&self) -> impl ExactSizeIterator<Item = usize> {
        self.pieces.iter().map(|piece| match piece {
            Piece::Held(bytes) => bytes.len(),
            Piece::Spilled(range) => (range.end - range.start) as usize,
        })
    }

    /// Appends a `range` of the `nth` piece.
    pub fn read(&self, nth: usize, range: Range<usize>, out: &mut Vec<u8>) -> Result<()> {
        match (&self.pieces[nth], &self.file, self.staging.limit.get()) {
            (Piece::Held(bytes), ..) => out.extend_from_slice(&bytes[range]),
            (Piece::Spilled(piece), Some((file, _)), Some((_, dir))) => {
                let start = out.len();
                out.resize(start + range.len(), 0);
                dir.on_disk(
                    file.read_exact_at(&mut out[start..], piece.start + range.start as u64),
                )?;
            }
            _ => unreachable!("a spilled piece has a file"),
        }
        Ok(())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        let held = self
            .pieces
            .iter()
            .map(|piece| if let Piece::Held(bytes) = piece { bytes.len() } else { 0 });
        self.staging.held.fetch_sub(held.sum(), Relaxed);
    }
}
