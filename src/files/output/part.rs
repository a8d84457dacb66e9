//! Writes one file. Text comes in order; its blocks are encoded side by side and written in turn.

use std::sync::{Arc, Mutex};

use bytesize::ByteSize;

use super::encoding::FileEncoding;
use super::format::{BLOCK, Block, FileEncoder, OutputFormat, first_block};
use super::sequenced::{OpenFile, Sequenced};
use crate::format::encode::OutputSchema;
use crate::memory::Buffer;
use crate::storage::PartFile;
use crate::{Abort, Error, Result};

pub(super) struct PartWriter {
    encoding: Arc<FileEncoding>,
    /// The longest line that a container takes. Only a reducer's lines have not been checked before.
    line_limit: Option<usize>,
    abort: Abort,
    uncut: Mutex<Uncut>,
    file: Sequenced<OpenFile>,
}

#[derive(Default)]
struct Uncut {
    /// Text that is less than a block so far.
    text: Buffer,
    blocks: u64,
    /// Made when the first block is cut.
    encoder: Option<Arc<dyn FileEncoder>>,
}

/// Text that has its place in the file, and is yet to be encoded.
#[must_use]
pub(super) struct TextBlock {
    block: Block,
    encoder: Arc<dyn FileEncoder>,
}

impl PartWriter {
    pub fn new(
        file: Box<dyn PartFile>,
        encoding: Arc<FileEncoding>,
        line_limit: Option<usize>,
        abort: Abort,
    ) -> Self {
        let mut uncut = Uncut::default();
        uncut.text.extend_from_slice(&encoding.header);
        let file = Sequenced::new(OpenFile(Some(file)), abort.clone());
        Self { encoding, line_limit, abort, uncut: Mutex::new(uncut), file }
    }

    /// Takes the next text. The caller must [`write`](Self::write) the blocks, and may first let the
    /// next caller in.
    pub fn accept(&self, text: &[u8], is_last: bool) -> Result<Vec<TextBlock>> {
        let (uncut, mut blocks) = (&mut *self.uncut.lock().unwrap(), Vec::new());
        // The header waits for the first row, so that a job with no rows out yet can start again.
        if text.is_empty() && !is_last {
            return Ok(blocks);
        }
        let Some(format) = &self.encoding.format else {
            return self.file.with(|file| {
                if !uncut.text.is_empty() {
                    file.put(&std::mem::take(&mut uncut.text), false)?;
                }
                file.put(text, is_last).map(|()| blocks)
            });
        };
        if let Some(typed) = format.typed() {
            return Ok(self.cut_rows(uncut, (&**format, typed.schema()), text, is_last));
        }
        let mut rest = text;
        // A reducer's long line comes in many pieces, and is scanned only once its end has come.
        if uncut.text.len() >= BLOCK && !is_last && memchr::memchr(b'\n', text).is_none() {
            uncut.text.extend_from_slice(text);
            return self.check_line(uncut.text.len()).map(|()| blocks);
        }
        loop {
            let cut = first_block(&uncut.text, &**format);
            self.check_line(cut.map_or(uncut.text.len(), |end| end - 1))?;
            if cut.is_none() && !rest.is_empty() {
                // Each cut copies what follows it, so a long text comes a little at a time. A
                // container's long row is scanned again after each step, so steps grow with it.
                let step = uncut.text.len().max(2 * BLOCK).min(rest.len());
                uncut.text.extend_from_slice(&rest[..step]);
                rest = &rest[step..];
                continue;
            }
            if cut.is_none() && !is_last {
                return Ok(blocks);
            }
            let (mut text, len) = (Buffer::reused(), cut.unwrap_or(uncut.text.len()));
            text.extend_from_slice(&uncut.text[len..]);
            std::mem::swap(&mut text, &mut uncut.text);
            text.truncate(len);
            text.shrink_to(len + BLOCK / 2);
            blocks.push(self.place(uncut, &**format, text, cut.is_none()));
            if cut.is_none() {
                uncut.text = Buffer::default();
                return Ok(blocks);
            }
        }
    }

    /// Takes whole `rows` of a typed output. A block ends with the row that fills it.
    fn cut_rows(
        &self,
        uncut: &mut Uncut,
        (format, schema): (&dyn OutputFormat, &OutputSchema),
        mut rows: &[u8],
        is_last: bool,
    ) -> Vec<TextBlock> {
        let (mut blocks, size) = (Vec::new(), format.block_size());
        while !rows.is_empty() {
            let lacking = size - uncut.text.len();
            let len =
                if rows.len() < lacking { rows.len() } else { schema.end_of_row_at(rows, lacking) };
            // A file of a few rows takes no large buffer.
            if uncut.text.is_empty() && size > BLOCK / 2 && !(is_last && len < size) {
                uncut.text = Buffer::reused();
                uncut.text.reserve(size + size / 8);
            }
            uncut.text.extend_from_slice(&rows[..len]);
            rows = &rows[len..];
            if len >= lacking {
                let text = std::mem::take(&mut uncut.text);
                blocks.push(self.place(uncut, format, text, false));
            }
        }
        if is_last {
            let text = std::mem::take(&mut uncut.text);
            blocks.push(self.place(uncut, format, text, true));
        }
        blocks
    }

    /// Makes `text` the file's next block.
    fn place(
        &self,
        uncut: &mut Uncut,
        format: &dyn OutputFormat,
        text: Buffer,
        is_last: bool,
    ) -> TextBlock {
        let encoder = uncut.encoder.get_or_insert_with(|| format.start_file(&text, &self.abort));
        uncut.blocks += 1;
        TextBlock {
            encoder: Arc::clone(encoder),
            block: Block { text, number: uncut.blocks - 1, is_last },
        }
    }

    /// Refuses a block of `len` bytes, which is one line if it is longer than usual, past the limit.
    fn check_line(&self, len: usize) -> Result<()> {
        let Some(limit) = self.line_limit.filter(|&limit| len > limit.max(BLOCK)) else {
            return Ok(());
        };
        Err(Error::Reducer(format!(
            "the reducer printed a line longer than {}, the most that a row may take; write a \
             text format instead of an RCFile or a SequenceFile, raise --memory, or lower \
             --workers",
            ByteSize(limit as u64)
        )))
    }

    /// Encodes `blocks`, and writes each once the one before it, which some thread is at work on, is in.
    pub fn write(&self, blocks: Vec<TextBlock>) -> Result<()> {
        let Some(encoder) = blocks.first().map(|first| Arc::clone(&first.encoder)) else {
            return Ok(());
        };
        encoder.write(blocks.into_iter().map(|own| own.block).collect(), &self.file)
    }
}
