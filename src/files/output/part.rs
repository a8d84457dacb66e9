//! Writes one file. Text comes in order; its blocks are encoded side by side and written in turn.

use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use bytesize::ByteSize;

use super::encoding::FileEncoding;
use super::format::{BLOCK, BlockEncoder, first_block};
use crate::memory::Buffer;
use crate::storage::PartFile;
use crate::{Abort, Error, Result};

pub(super) struct PartWriter {
    encoding: Arc<FileEncoding>,
    /// The longest line that a container takes. Only a reducer's lines have not been checked before.
    line_limit: Option<usize>,
    abort: Abort,
    uncut: Mutex<Uncut>,
    /// The file until it is finished, and the number of the block that it takes next.
    file: Mutex<(Option<Box<dyn PartFile>>, u64)>,
    turn_changed: Condvar,
}

#[derive(Default)]
struct Uncut {
    /// Text that is less than a block so far.
    text: Buffer,
    blocks: u64,
    /// Made when the first block is cut.
    encoder: Option<Arc<dyn BlockEncoder>>,
}

/// Text that has its place in the file, and is yet to be encoded.
#[must_use]
pub(super) struct TextBlock {
    text: Buffer,
    number: u64,
    encoder: Arc<dyn BlockEncoder>,
    is_last: bool,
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
        let (uncut, file) = (Mutex::new(uncut), Mutex::new((Some(file), 0)));
        Self { encoding, line_limit, abort, uncut, file, turn_changed: Condvar::new() }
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
            let file = &mut self.file.lock().unwrap().0;
            if !uncut.text.is_empty() {
                put(file, &std::mem::take(&mut uncut.text), false)?;
            }
            return put(file, text, is_last).map(|()| blocks);
        };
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
            let encoder =
                Arc::clone(uncut.encoder.get_or_insert_with(|| format.start_file(&uncut.text)));
            let (mut text, len) = (Buffer::reused(), cut.unwrap_or(uncut.text.len()));
            text.extend_from_slice(&uncut.text[len..]);
            std::mem::swap(&mut text, &mut uncut.text);
            text.truncate(len);
            text.shrink_to(len + BLOCK / 2);
            blocks.push(TextBlock { text, number: uncut.blocks, encoder, is_last: cut.is_none() });
            uncut.blocks += 1;
            if cut.is_none() {
                uncut.text = Buffer::default();
                return Ok(blocks);
            }
        }
    }

    /// Refuses a block of `len` bytes, which is one line if it is longer than usual, past the limit.
    fn check_line(&self, len: usize) -> Result<()> {
        let Some(limit) = self.line_limit.filter(|&limit| len > limit.max(BLOCK)) else {
            return Ok(());
        };
        Err(Error::Reducer(format!(
            "the reducer printed a line longer than {}, the most that a row may take; write text in \
             place of a container, raise --memory, or lower --workers",
            ByteSize(limit as u64)
        )))
    }

    /// Encodes `blocks`, and writes each once the one before it, which some thread is at work on, is in.
    pub fn write(&self, blocks: Vec<TextBlock>) -> Result<()> {
        for block in blocks {
            let mut encoded = Buffer::reused();
            block.encoder.encode(&block.text, block.number, &mut encoded).map_err(unencodable)?;
            let mut file = self.file.lock().unwrap();
            while file.1 != block.number {
                self.abort.check()?;
                file = self.turn_changed.wait_timeout(file, Duration::from_millis(50)).unwrap().0;
            }
            if block.is_last {
                block.encoder.footer(&mut encoded).map_err(unencodable)?;
            }
            put(&mut file.0, &encoded, block.is_last)?;
            file.1 += 1;
            self.turn_changed.notify_all();
        }
        Ok(())
    }
}

fn unencodable(cause: std::io::Error) -> Error {
    Error::Output(format!("cannot encode the output: {cause}"))
}

fn put(file: &mut Option<Box<dyn PartFile>>, bytes: &[u8], is_last: bool) -> Result<()> {
    file.as_mut().expect("nothing follows a part's last bytes").write_all(bytes)?;
    file.take_if(|_| is_last).map_or(Ok(()), PartFile::finish)
}
