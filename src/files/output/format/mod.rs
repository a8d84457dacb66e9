//! How each file format is written. A new format implements [`OutputFormat`] and [`BlockEncoder`], and
//! is chosen in `WriteOptions::encoding`. Plain text needs neither, since its rows are its bytes.
//!
//! An output's text is cut into blocks by its own bytes alone, so a file is the same whichever workers
//! encode it.

mod compressed;
mod hadoop;
mod table;

use std::io;
use std::sync::Arc;

pub(super) use hadoop::{ContainerOutput, Packing};
pub(super) use table::TableOutput;

use crate::format::text::{Dialect, Scan};

/// The text in a block, such as a compressed piece or a row group.
pub(super) const BLOCK: usize = 1 << 20;

/// Turns an output's text into files of one format: Hadoop's `OutputFormat`.
pub(super) trait OutputFormat: Send + Sync {
    /// What the names of part files end in: nothing, or such as `.gz`.
    fn extension(&self) -> &'static str;

    /// The dialect of the text, if each block must hold whole rows. Otherwise blocks end anywhere.
    fn row_dialect(&self) -> Option<Dialect>;

    /// The text in each of its blocks, which is at most [`BLOCK`].
    fn block_size(&self) -> usize {
        BLOCK
    }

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

/// The length of the first block of `text`, if more text could not change it. If the `format` needs whole
/// rows, the block ends where a row does.
pub(super) fn first_block(text: &[u8], format: &dyn OutputFormat) -> Option<usize> {
    let most = text.get(..format.block_size())?;
    let Some(dialect) = format.row_dialect() else { return Some(most.len()) };
    let mut scan = Scan::default();
    // Rows that we formatted ourselves are well formed.
    let _ = scan.run(most, dialect);
    if scan.whole_len() > 0 {
        return Some(scan.whole_len());
    }
    let _ = scan.run(text, dialect);
    scan.rows(text).next().map(|row| row.bytes().len() + 1)
}
