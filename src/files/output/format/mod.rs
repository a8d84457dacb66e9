//! How each file format is written. A new format implements [`OutputFormat`] and [`BlockEncoder`] or
//! [`FileEncoder`], and is chosen in `WriteOptions::encoding`. Plain text needs neither, since its rows are its bytes.
//!
//! An output's text is cut into blocks by its own bytes alone, so a file is the same whichever workers
//! encode it.

mod compressed;
mod hadoop;
mod table;
mod typed;

use std::io;
use std::sync::Arc;

pub(super) use hadoop::{ContainerOutput, Packing};
pub(super) use table::TableOutput;
pub(crate) use typed::TypedOutput;

use super::sequenced::{OpenFile, Sequenced};
use crate::format::text::{Dialect, Scan};
use crate::memory::Buffer;
use crate::{Abort, Error, Result};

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
    fn start_file(&self, text: &[u8], abort: &Abort) -> Arc<dyn FileEncoder>;

    /// Itself, if it has typed columns. It then takes only whole rows, which may be packed.
    fn typed(&self) -> Option<&TypedOutput> {
        None
    }
}

/// Text that has its place in a file.
pub(super) struct Block {
    pub text: Buffer,
    /// Counted from 0.
    pub number: u64,
    /// The last block may be empty.
    pub is_last: bool,
}

/// Encodes and writes the blocks of one file. Workers call it side by side.
pub(super) trait FileEncoder: Send + Sync {
    /// Takes neighbouring `blocks`. Some thread is at work on each earlier one. After the last, `file` is finished.
    fn write(&self, blocks: Vec<Block>, file: &Sequenced<OpenFile>) -> Result<()>;
}

impl<Encoder: BlockEncoder> FileEncoder for Encoder {
    fn write(&self, blocks: Vec<Block>, file: &Sequenced<OpenFile>) -> Result<()> {
        let encode = |block: &mut Block, out: &mut _| {
            self.encode(&block.text, block.number, out).map_err(unencodable)
        };
        write_each(blocks, file, encode, |out| self.footer(out).map_err(unencodable))
    }
}

/// Writes what `encode` appends for each of `blocks` in its turn, and after the last what `footer` does.
fn write_each(
    blocks: Vec<Block>,
    file: &Sequenced<OpenFile>,
    encode: impl Fn(&mut Block, &mut Vec<u8>) -> Result<()>,
    footer: impl Fn(&mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    let (mut blocks, mut waiting, mut bytes) = (blocks.into_iter(), Vec::new(), 0);
    while let Some(mut block) = blocks.next() {
        let mut encoded = Buffer::reused();
        encode(&mut block, &mut encoded)?;
        // Small blocks are all encoded before the first waits for its turn, or workers would take turns at encoding.
        bytes += encoded.len();
        waiting.push(Block { text: encoded, ..block });
        if bytes < 3 * BLOCK
            && blocks.as_slice().first().is_some_and(|next| next.text.len() < BLOCK / 2)
        {
            continue;
        }
        for Block { mut text, number, is_last } in waiting.drain(..) {
            file.in_turn(number, |file| {
                if is_last {
                    footer(&mut text)?;
                }
                file.put(&text, is_last)
            })?;
        }
        bytes = 0;
    }
    Ok(())
}

fn unencodable(cause: io::Error) -> Error {
    Error::Output(format!("cannot encode the output: {cause}"))
}

/// A [`FileEncoder`] that encodes each block by itself.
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
