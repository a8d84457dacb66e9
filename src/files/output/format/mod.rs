//! How each file format is written. A new format implements [`OutputFormat`] and [`BlockEncoder`], and
//! is chosen in `WriteOptions::encoding`. Plain text needs neither, since its rows are its bytes.
//!
//! An output's text is cut into blocks by its own bytes alone, so a file is the same whichever workers
//! encode it.

mod compressed;
mod hadoop;

use std::io;
use std::sync::Arc;

pub(super) use hadoop::{ContainerOutput, Packing};

use crate::format::text::Dialect;

/// The text in a block, such as a compressed piece or a row group.
pub(super) const BLOCK: usize = 1 << 20;

/// Turns an output's text into files of one format: Hadoop's `OutputFormat`.
pub(super) trait OutputFormat: Send + Sync {
    /// What the names of part files end in: nothing, or such as `.gz`.
    fn extension(&self) -> &'static str;

    /// The dialect of the text, if each block must hold whole rows. Otherwise blocks end anywhere.
    fn row_dialect(&self) -> Option<Dialect>;

    /// The memory that encoding one block takes, besides copies of the block.
    fn memory(&self) -> usize;

    /// Starts a file whose first block begins `text`. A file of no rows has one empty block.
    fn start_file(&self, text: &[u8]) -> Arc<dyn BlockEncoder>;
}

/// Encodes the blocks of one file. Workers call it side by side, and write the results in order.
pub(super) trait BlockEncoder: Send + Sync {
    /// Appends the bytes of the block `text`, which has this `number` from 0. Block 0 brings any file
    /// header with it. The last block may be empty.
    fn encode(&self, text: &[u8], number: u64, out: &mut Vec<u8>) -> io::Result<()>;

    /// Appends what ends the file, once all its blocks have been encoded.
    fn footer(&self, _out: &mut Vec<u8>) -> io::Result<()> {
        Ok(())
    }
}
