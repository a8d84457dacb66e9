//! Opening a container and reading its rows.

use std::io::{self, BufRead};
use std::ops::Range;
use std::sync::Arc;

use super::body::Body;
use super::header::{Header, Layout};
use super::rcfile::{self, Reading};
use super::{ContainerKind, HiveOptions, Limits, seqfile};
use crate::format::codec::Codec;
use crate::format::counted::Counted;
use crate::format::fault::Fault;

/// What it takes to read any part of one RCFile or SequenceFile.
#[derive(Clone, Debug)]
pub struct Container {
    header: Header,
    header_size: u64,
    /// One for each column of an RCFile.
    readings: Arc<[Reading]>,
    limits: Limits,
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
            Layout::Columns(columns) => Some(columns),
            Layout::Pairs { .. } => None,
        };
        Ok(Self { kind: header.kind(), columns, is_empty: input.fill_buf()?.is_empty() })
    }
}

fn read_header(input: &mut Counted<impl BufRead>) -> io::Result<Header> {
    Header::read(input).map_err(|fault| fault.at("header", input.offset()))
}

impl Container {
    /// Reads the header from the start of `input`, and an RCFile's first row group unless `options`
    /// name its serde.
    pub fn open(
        input: &mut dyn BufRead,
        options: &HiveOptions,
        limits: Limits,
    ) -> io::Result<Self> {
        let mut input = Counted::new(input, 0);
        let header = read_header(&mut input)?;
        let header_size = input.offset();
        let mut readings = Vec::new();
        if let Layout::Columns(columns) = header.layout {
            let mut body = Body::new(input, header.sync, header_size, 0..u64::MAX);
            readings = rcfile::decide(&mut body, columns, header.codec, options, limits.memory)
                .map_err(|fault| placed(fault, header.kind(), &body))?;
        }
        Ok(Self { header, header_size, readings: readings.into(), limits })
    }

    /// Which of the formats it is.
    pub fn kind(&self) -> ContainerKind {
        self.header.kind()
    }

    /// The number of columns, which only an RCFile records.
    pub fn columns(&self) -> Option<usize> {
        (self.kind() == ContainerKind::RcFile).then_some(self.readings.len())
    }

    /// The codec of its pieces.
    pub fn codec(&self) -> Option<Codec> {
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
        let Header { layout, codec, sync } = self.header;
        let reader = match layout {
            Layout::Columns(_) => {
                rcfile::Reader::new(self.readings.clone(), wanted, codec, self.limits)
                    .map(Reader::RcFile)
            }
            Layout::Pairs { key, value, in_blocks } => {
                seqfile::Reader::new((key, value), in_blocks, codec, self.limits)
                    .map(Reader::SequenceFile)
            }
        };
        let body = Body::new(Counted::new(input, span.start), sync, self.header_size, span);
        ContainerRows { kind: self.kind(), body, reader }
    }
}

/// The rows of one span of a container.
pub struct ContainerRows {
    kind: ContainerKind,
    body: Body<Box<dyn BufRead + Send>>,
    /// An error stays, so that no later call reads on from the middle of a row group.
    reader: io::Result<Reader>,
}

enum Reader {
    RcFile(rcfile::Reader),
    SequenceFile(seqfile::Reader),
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
                Reader::RcFile(reader) => {
                    reader.advance(&mut self.body, lines, target - lines.len())
                }
                Reader::SequenceFile(reader) => reader.advance(&mut self.body, lines),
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
