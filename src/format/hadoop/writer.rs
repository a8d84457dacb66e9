//! Writing a container in pieces that any worker may encode.

use std::io;

use super::body::{SyncValue, mark_of};
use super::header::{ContainerHeader, ContainerLayout, codec_class};
use super::lines::unwritable;
use super::seqfile::Writable;
use super::{ContainerKind, HiveOptions, HiveSchema, Serde, rcfile, seqfile};
use crate::format::codec::Codec;

/// Fixed, so that the same rows give the same file. The tab and line feed keep it out of any cell
/// of tab-separated text. A reader also knows our own files by it.
pub(super) const SYNC: SyncValue = *b"\xc7\x1e\x9b\t\x52\xe4\x08\xad\n\x73\xd9\x36\x8c\xf1\x65\xba";

/// Encodes lines as an RCFile or a SequenceFile.
#[derive(Clone, Debug)]
pub(crate) struct ContainerWriter {
    kind: ContainerKind,
    codec: Option<Codec>,
    /// The types of an RCFile's binary cells; without them cells are text.
    binary: Option<HiveSchema>,
}

impl ContainerWriter {
    /// Fails, with a message for the user, on a codec that Hadoop lacks or on `--serde binary`
    /// without a schema. Either kind of LZ4 means Hadoop's.
    pub fn new(
        kind: ContainerKind,
        codec: Option<Codec>,
        options: &HiveOptions,
    ) -> Result<Self, String> {
        let codec = codec.map(|codec| if codec == Codec::Lz4 { Codec::HadoopLz4 } else { codec });
        if let Some(codec) = codec.filter(|&codec| codec_class(codec).is_none()) {
            return Err(format!(
                "Hadoop has no {codec} codec for its {kind}; \
                 use --compress deflate, gzip, bzip2, snappy, lz4 or zstd"
            ));
        }
        let binary = (kind == ContainerKind::RcFile && options.serde == Some(Serde::Binary))
            .then(|| options.schema.clone().ok_or(rcfile::NEEDS_SCHEMA))
            .transpose()?;
        Ok(Self { kind, codec, binary })
    }

    /// The start of a file whose rows have `columns` cells; by itself, a file of no rows.
    pub fn header(&self, columns: usize) -> Vec<u8> {
        let layout = match self.kind {
            ContainerKind::RcFile => ContainerLayout::Columns(columns.max(1)),
            ContainerKind::SequenceFile => ContainerLayout::Pairs {
                key: Writable::Bytes,
                value: Writable::Text,
                in_blocks: self.codec.is_some(),
            },
        };
        ContainerHeader { layout, codec: self.codec, sync: SYNC }.to_bytes()
    }

    /// Appends whole `lines`, about 1 MiB of them, as a self-contained piece of the file's body.
    ///
    /// Short rows are padded with NULL. A wider row, or a cell that the file cannot hold, is an
    /// error, after which `out` is as it was.
    pub fn encode(&self, lines: &[u8], columns: usize, out: &mut Vec<u8>) -> io::Result<()> {
        let start = out.len();
        self.append(lines, columns.max(1), out).inspect_err(|_| out.truncate(start))
    }

    fn append(&self, lines: &[u8], columns: usize, out: &mut Vec<u8>) -> io::Result<()> {
        if lines.is_empty() {
            return Ok(());
        }
        let fields = self.binary.as_ref().map(|schema| &schema.fields[..]);
        if let Some(fields) = fields.filter(|fields| fields.len() != columns) {
            return Err(unwritable(format!(
                "--serde binary writes the {} columns of --schema, and the result has {columns}; \
                 leave out --serde or write another format",
                fields.len()
            )));
        }
        let mark = mark_of(SYNC);
        out.extend(mark);
        let start = out.len();
        match self.kind {
            ContainerKind::RcFile => rcfile::encode(lines, columns, fields, self.codec, out)?,
            ContainerKind::SequenceFile => seqfile::encode(lines, columns, self.codec, out)?,
        }
        if i32::try_from(out.len() - start).is_err() {
            return Err(unwritable(
                "a row group would be larger than 2 GiB, which is the format's limit; write \
                 another format"
                    .into(),
            ));
        }
        // A reader that starts in the middle of the file would take it for the start of a piece.
        if memchr::memmem::find(&out[start..], &mark).is_some() {
            return Err(unwritable(
                "a cell holds the file's sync mark; write another format".into(),
            ));
        }
        Ok(())
    }
}
