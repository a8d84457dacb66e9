//! RCFiles and SequenceFiles as an [`OutputFormat`].

use std::io;
use std::sync::Arc;

use super::{BlockEncoder, FileEncoder, OutputFormat};
use crate::Abort;
use crate::format::codec::Codec;
use crate::format::hadoop::ContainerWriter;
use crate::format::text::{Dialect, Scan};

/// How lines become a container's rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::files::output) enum Packing {
    /// They are in [`Dialect::CONTAINER`] already.
    Ready,
    /// Each is split at its tabs.
    Cells,
    /// Each is one cell.
    Line,
}

pub(in crate::files::output) struct ContainerOutput {
    pub writer: ContainerWriter,
    pub codec: Option<Codec>,
    pub packing: Packing,
    /// The dialect of the text that is encoded.
    pub dialect: Dialect,
    /// `None` if each file's first row sets the number.
    pub columns: Option<usize>,
}

impl OutputFormat for ContainerOutput {
    fn extension(&self) -> &'static str {
        ""
    }

    fn row_dialect(&self) -> Option<Dialect> {
        Some(self.dialect)
    }

    fn memory(&self) -> usize {
        self.codec.map_or(0, |codec| codec.encoder_memory())
    }

    fn start_file(&self, text: &[u8], _: &Abort) -> Arc<dyn FileEncoder> {
        let columns = self.columns.unwrap_or_else(|| {
            let mut scan = Scan::default();
            let _ = scan.run(text, self.dialect);
            scan.rows(text).next().map_or(1, |row| row.width())
        });
        Arc::new(ContainerEncoder { writer: self.writer.clone(), packing: self.packing, columns })
    }
}

struct ContainerEncoder {
    writer: ContainerWriter,
    packing: Packing,
    columns: usize,
}

impl BlockEncoder for ContainerEncoder {
    fn encode(&self, text: &[u8], number: u64, out: &mut Vec<u8>) -> io::Result<()> {
        if number == 0 {
            out.extend(self.writer.header(self.columns));
        }
        match self.packing {
            _ if text.is_empty() => Ok(()),
            Packing::Ready => self.writer.encode(text, self.columns, out),
            packing => self.writer.encode(&pack(text, packing), self.columns, out),
        }
    }
}

fn pack(text: &[u8], packing: Packing) -> Vec<u8> {
    let (dialect, mut rows) = (Dialect::CONTAINER, Vec::with_capacity(text.len() + text.len() / 4));
    let mut start = 0;
    for end in
        memchr::memchr_iter(b'\n', text).chain((text.last() != Some(&b'\n')).then_some(text.len()))
    {
        let line = &text[std::mem::replace(&mut start, end + 1)..end];
        if packing == Packing::Line {
            Dialect::push_quoted(line, &mut rows);
        } else {
            for cell in line.split(|&byte| byte == b'\t') {
                assert!(dialect.push_cell(cell, &mut rows), "quotes hold any cell");
                rows.push(dialect.separator);
            }
            rows.pop();
        }
        rows.push(b'\n');
    }
    rows
}
