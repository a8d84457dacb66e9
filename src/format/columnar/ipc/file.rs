//! An Arrow file, whose footer lists its record batches.

use std::io::Read;
use std::ops::Range;

use super::batch::{BatchDecoder, parse_framed, record_batch};
use crate::format::columnar::errors::require;
use crate::format::columnar::{ColumnInfo, ColumnReader, ColumnarFile, Fault, Result, Source};

const MAGIC: &[u8; 6] = b"ARROW1";

pub(in crate::format::columnar) struct IpcFile {
    decoder: BatchDecoder,
    batches: Vec<Block>,
    rows: Vec<u64>,
}

/// Where one message is.
struct Block {
    header: Range<u64>,
    body: Range<u64>,
}

impl Block {
    fn new(source: &Source, block: &arrow_ipc::Block) -> Result<Self> {
        let header = source.range(block.offset() as u64, block.metaDataLength() as u64)?;
        Ok(Self { body: source.range(header.end, block.bodyLength() as u64)?, header })
    }

    /// Hands its message to `decode`.
    fn with_message<T>(
        &self,
        source: &Source,
        decode: impl FnOnce(arrow_ipc::Message<'_>) -> Result<T>,
    ) -> Result<T> {
        let header = source.read(self.header.clone())?;
        let message = parse_framed(&header)?;
        let is_whole = message.bodyLength() as u64 <= self.body.end - self.body.start;
        require(is_whole, "a record batch is longer than the footer says")?;
        decode(message)
    }

    fn read_body(&self, source: &Source, offset: u64, out: &mut [u8]) -> Result<()> {
        Ok(source.slice(self.body.start + offset..self.body.end)?.read_exact(out)?)
    }
}

impl IpcFile {
    pub fn open(source: &Source) -> Result<Self> {
        let footer = source.footer(|tail| {
            let len = tail.strip_suffix(MAGIC).and_then(<[u8]>::last_chunk).ok_or(Fault::Cut)?;
            Ok(u64::from(u32::from_le_bytes(*len)) + 10)
        })?;
        let footer = arrow_ipc::root_as_footer(&footer[..footer.len() - 10])
            .map_err(|_| Fault::corrupt("its footer is unreadable"))?;
        let mut decoder = BatchDecoder::new(footer.schema())?;
        for block in footer.dictionaries().into_iter().flatten() {
            let block = Block::new(source, block)?;
            let read = &mut |offset, out: &mut [u8]| block.read_body(source, offset, out);
            block.with_message(source, |own| decoder.add_dictionary(own, read, source.limit))?;
        }
        let batches = footer.recordBatches().into_iter().flatten();
        let batches: Vec<_> = batches.map(|own| Block::new(source, own)).collect::<Result<_>>()?;
        source.will_read(batches.iter().map(|block| block.header.clone()));
        let rows = |block: &Block| {
            block.with_message(source, |message| Ok(record_batch(&message)?.length() as u64))
        };
        let rows = batches.iter().map(rows).collect::<Result<_>>()?;
        Ok(Self { decoder, batches, rows })
    }
}

impl ColumnarFile for IpcFile {
    fn columns(&self) -> &[ColumnInfo] {
        &self.decoder.columns
    }

    fn row_groups(&self) -> &[u64] {
        &self.rows
    }

    fn can_seek(&self) -> bool {
        false
    }

    fn memory(&self) -> usize {
        self.decoder.memory() + size_of_val(&self.batches[..])
    }

    fn readers(
        &self,
        source: &Source,
        group: usize,
        columns: &[usize],
    ) -> Result<Vec<Box<dyn ColumnReader>>> {
        let block = &self.batches[group];
        block.with_message(source, |message| {
            let (buffers, start) = (self.decoder.column_buffers(&message)?, block.body.start);
            let wanted = columns.iter().flat_map(|&column| &buffers[column]);
            source.will_read(wanted.map(|buffer| start + buffer.start..start + buffer.end));
            let read = &mut |offset, out: &mut [u8]| block.read_body(source, offset, out);
            self.decoder.readers(message, columns, read, source.limit)
        })
    }
}
