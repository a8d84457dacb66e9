//! Opening a container and reading its rows.

use std::io::{self, BufRead};
use std::ops::Range;
use std::sync::Arc;

use super::body::Body;
use super::header::{ContainerHeader, ContainerLayout};
use super::rcfile::{self, ColumnDecoding};
use super::seqfile::{PairForm, Pairs};
use super::writer::SYNC;
use super::{ContainerKind, HiveOptions, Limits, seqfile};
use crate::format::counted::Counted;
use crate::format::fault::Fault;

/// What it takes to read any part of one RCFile or SequenceFile.
#[derive(Clone, Debug)]
pub(crate) struct Container {
    header: ContainerHeader,
    header_size: u64,
    cells: CellEncoding,
    /// The number of columns in `--schema`, if any. Narrower rows are padded with NULL, as in Hive.
    least_width: usize,
    limits: Limits,
}

/// How to read a file's cells.
#[derive(Clone, Debug)]
enum CellEncoding {
    /// A reading for each column of an RCFile.
    Columns(Arc<[ColumnDecoding]>),
    Pairs(PairForm),
}

/// What a container's header says, which takes no decompression to learn.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Outline {
    pub kind: ContainerKind,
    /// Only an RCFile records them.
    pub columns: Option<usize>,
    pub is_empty: bool,
}

impl Outline {
    /// Reads the header from the start of `input`.
    pub fn read(input: &mut dyn BufRead) -> io::Result<Self> {
        let header = read_header(&mut Counted::new(&mut *input, 0))?;
        let columns = match header.layout {
            ContainerLayout::Columns(columns) => Some(columns),
            ContainerLayout::Pairs { .. } => None,
        };
        Ok(Self { kind: header.kind(), columns, is_empty: input.fill_buf()?.is_empty() })
    }
}

fn read_header(input: &mut Counted<impl BufRead>) -> io::Result<ContainerHeader> {
    ContainerHeader::read(input).map_err(|fault| fault.at("header", input.offset()))
}

impl Container {
    /// Reads the header from the start of `input`, and the first rows if `options` leave open how
    /// to read them.
    pub fn open(
        input: &mut dyn BufRead,
        options: &HiveOptions,
        limits: Limits,
    ) -> io::Result<Self> {
        let mut input = Counted::new(input, 0);
        let header = read_header(&mut input)?;
        let header_size = input.offset();
        let width = options.schema.as_ref().map(|schema| schema.fields.len());
        let mut body = Body::new(input, header.sync, header_size, 0..u64::MAX);
        let cells = match header.layout {
            ContainerLayout::Columns(columns) => {
                rcfile::decide(&mut body, columns, header.codec, options, limits.memory)
                    .map(|readings| CellEncoding::Columns(readings.into()))
            }
            ContainerLayout::Pairs { key, value, in_blocks } => {
                let pairs = Pairs::new((key, value), in_blocks, header.codec, limits.memory)?;
                PairForm::decide(pairs, &mut body, header.sync == SYNC, width)
                    .map(CellEncoding::Pairs)
            }
        };
        let cells = cells.map_err(|fault| placed(fault, header.kind(), &body))?;
        Ok(Self { header, header_size, cells, least_width: width.unwrap_or(0), limits })
    }

    /// Which of the formats it is.
    pub fn kind(&self) -> ContainerKind {
        self.header.kind()
    }

    /// The number of columns, which only an RCFile records.
    pub fn columns(&self) -> Option<usize> {
        match &self.cells {
            CellEncoding::Columns(readings) => Some(readings.len()),
            CellEncoding::Pairs(_) => None,
        }
    }

    /// Whether it is known to store one cell for each row.
    pub(crate) fn has_one_column(&self) -> bool {
        self.columns() == Some(1)
            || matches!(self.cells, CellEncoding::Pairs(form) if form.has_one_column)
    }

    /// The codec of its pieces.
    #[cfg(test)]
    pub fn codec(&self) -> Option<crate::format::codec::Codec> {
        self.header.codec
    }

    /// The rows that belong to `span`. `input` runs from `span.start` to the end of the file.
    ///
    /// Spans that tile the file give each row once, in order. An RCFile's columns (from 0) that are
    /// not `wanted` are not decompressed, and their cells are empty.
    pub fn rows(
        &self,
        input: Box<dyn BufRead + Send>,
        span: Range<u64>,
        wanted: Option<&[usize]>,
    ) -> ContainerRows {
        let ContainerHeader { layout, codec, sync } = self.header;
        let Self { least_width, limits, .. } = *self;
        let reader = match (&self.cells, layout) {
            (CellEncoding::Columns(readings), _) => {
                rcfile::RcFileReader::new(readings.clone(), least_width, wanted, codec, limits)
                    .map(RowDecoder::RcFile)
            }
            (&CellEncoding::Pairs(form), ContainerLayout::Pairs { key, value, in_blocks }) => {
                Pairs::new((key, value), in_blocks, codec, limits.memory)
                    .map(|pairs| seqfile::SequenceFileReader {
                        pairs,
                        form,
                        least_width,
                        row_limit: limits.row,
                    })
                    .map(RowDecoder::SequenceFile)
            }
            (CellEncoding::Pairs(_), ContainerLayout::Columns(_)) => {
                unreachable!("the layout chose the cells")
            }
        };
        let body = Body::new(Counted::new(input, span.start), sync, self.header_size, span);
        ContainerRows { kind: self.kind(), body, reader }
    }
}

/// The rows of one span of a container.
pub(crate) struct ContainerRows {
    kind: ContainerKind,
    body: Body<Box<dyn BufRead + Send>>,
    /// An error stays, so that no later call reads on from the middle of a row group.
    reader: io::Result<RowDecoder>,
}

enum RowDecoder {
    RcFile(rcfile::RcFileReader),
    SequenceFile(seqfile::SequenceFileReader),
}

impl ContainerRows {
    /// Appends whole lines until `lines` holds about `target` bytes, and at least one line.
    ///
    /// Returns false once the span is exhausted; that call may have appended its last lines.
    pub fn fill(&mut self, lines: &mut Vec<u8>, target: usize) -> io::Result<bool> {
        let copy = |error: &io::Error| io::Error::new(error.kind(), error.to_string());
        let reader = self.reader.as_mut().map_err(|error| copy(error))?;
        let target = target.max(lines.len() + 1);
        while lines.len() < target {
            let more = match reader {
                RowDecoder::RcFile(reader) => {
                    reader.advance(&mut self.body, lines, target - lines.len())
                }
                RowDecoder::SequenceFile(reader) => reader.advance(&mut self.body, lines),
            };
            match more {
                Ok(true) => {}
                Ok(false) => return Ok(false),
                Err(fault) => {
                    let error = placed(fault, self.kind, &self.body);
                    self.reader = Err(copy(&error));
                    return Err(error);
                }
            }
        }
        Ok(true)
    }
}

/// Places a cut where the file ends, and any other fault at the start of its unit.
fn placed(fault: Fault, kind: ContainerKind, body: &Body<impl BufRead>) -> io::Error {
    let offset = if matches!(fault, Fault::Cut) { body.input.offset() } else { body.unit };
    fault.at(kind, offset)
}
