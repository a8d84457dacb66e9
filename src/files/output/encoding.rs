//! From an output's text to the bytes of its files.
//!
//! Text is cut into blocks by its own bytes alone, so that the file is the same whoever encodes them.

use std::io;

use crate::format::codec::Codec;
use crate::format::hadoop::ContainerWriter;
use crate::format::text::{Dialect, Scan};
use crate::{Error, Result};

/// The text in a compressed piece or a row group.
pub(super) const BLOCK: usize = 1 << 20;

/// The dialect of lines that are yet to be packed into a container, or have come out of one.
pub(super) const LINES: Dialect = Dialect { hive: true, ..Dialect::TSV };

/// How lines become a container's rows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Packing {
    /// They are in [`Dialect::CONTAINER`] already.
    Ready,
    /// Each is split at its tabs.
    Cells,
    /// Each is one cell.
    Line,
}

/// How an output's rows are spelled and encoded.
pub(super) struct Encoding {
    /// The dialect in which the output takes rows.
    pub dialect: Dialect,
    pub crlf: bool,
    /// What each text file starts with.
    pub header: Vec<u8>,
    pub codec: Option<Codec>,
    /// With the number of columns, unless each file's first row is to set it.
    pub container: Option<(ContainerWriter, Packing, Option<usize>)>,
}

impl Encoding {
    /// Whether text is written as it is.
    pub fn is_plain(&self) -> bool {
        self.codec.is_none() && self.container.is_none()
    }

    /// What part files' names end in: the codec of a text file.
    pub fn extension(&self) -> String {
        let codec = self.codec.filter(|_| self.container.is_none());
        codec.map_or("", Codec::extension).into()
    }

    /// The dialect of the text that is encoded, which a reducer need not have read.
    fn written_dialect(&self) -> Dialect {
        match self.container {
            Some((_, Packing::Cells, _)) => LINES,
            _ => self.dialect,
        }
    }

    /// The length of the first block of `text`, if more text could not change it.
    pub fn first_block(&self, text: &[u8]) -> Option<usize> {
        let most = text.get(..BLOCK)?;
        if self.container.is_none() {
            return Some(BLOCK);
        }
        let mut scan = Scan::default();
        // Rows that we spelled ourselves are well formed.
        let _ = scan.run(most, self.written_dialect());
        if scan.whole_len() > 0 {
            return Some(scan.whole_len());
        }
        let _ = scan.run(text, self.written_dialect());
        scan.rows(text).next().map(|row| row.bytes().len() + 1)
    }

    /// The number of columns of a container that starts with `text`.
    pub fn columns(&self, text: &[u8]) -> usize {
        let Some((_, _, columns)) = &self.container else { return 0 };
        columns.unwrap_or_else(|| {
            let mut scan = Scan::default();
            let _ = scan.run(text, self.written_dialect());
            scan.rows(text).next().map_or(1, |row| row.width())
        })
    }

    /// Appends the encoded block `text`.
    pub fn encode(
        &self,
        text: &[u8],
        is_first: bool,
        columns: usize,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let outcome = match (&self.container, self.codec) {
            (Some((writer, packing, _)), _) => {
                if is_first {
                    out.extend(writer.header(columns));
                }
                match packing {
                    _ if text.is_empty() => Ok(()),
                    Packing::Ready => writer.encode(text, columns, out),
                    packing => writer.encode(&pack(text, *packing), columns, out),
                }
            }
            (None, Some(codec)) if is_first || !text.is_empty() => codec.compress(text, out),
            (None, _) => Ok(()),
        };
        outcome
            .map_err(|cause: io::Error| Error::Output(format!("cannot encode the output: {cause}")))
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
