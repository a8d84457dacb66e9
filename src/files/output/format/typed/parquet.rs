//! Parquet files. Workers encode blocks side by side, and take turns to place them, keep them and write them.

use std::sync::Arc;

use super::staged::{Staged, Staging};
use super::{StartWriter, TypedWriter, lacks_codec};
use crate::files::output::format::{BLOCK, Block, FileEncoder};
use crate::files::output::sequenced::{OpenFile, Sequenced};
use crate::format::codec::Codec;
use crate::format::encode::OutputSchema;
use crate::format::encode::parquet::{
    ChunkPlace, Compression, MAGIC, Pages, ParquetWriter, RowGroup, RowGroupBuilder,
};
use crate::memory::{Buffer, SpillDir};
use crate::{Abort, Result};

/// What an open file keeps for each leaf column, besides its dictionary: statistics, and its pages' sizes.
const BYTES_FOR_LEAF: usize = 2 << 10;

struct ParquetOutput {
    writer: ParquetWriter,
    staging: Arc<Staging>,
}

pub(super) fn start(codec: Option<Codec>) -> Result<Box<StartWriter>> {
    let codec = codec.unwrap_or(Codec::Snappy);
    let compression = Compression::of(codec)
        .ok_or_else(|| lacks_codec("Parquet", codec, "snappy, zstd, gzip or lz4"))?;
    Ok(Box::new(move |schema| {
        Arc::new(ParquetOutput {
            writer: ParquetWriter::new(schema, compression),
            staging: Arc::default(),
        })
    }))
}

impl TypedWriter for ParquetOutput {
    fn schema(&self) -> &OutputSchema {
        self.writer.schema()
    }

    fn start_file(self: Arc<Self>, abort: &Abort) -> Arc<dyn FileEncoder> {
        Arc::new(ParquetFile {
            builder: Sequenced::new(Default::default(), abort.clone()),
            pages: Sequenced::new(GroupPages::new(&self.staging), abort.clone()),
            written: Written { len: 0, rows: 0, metadata: Staged::new(&self.staging) }.into(),
            output: self,
        })
    }

    fn file_memory(&self) -> usize {
        self.writer.dictionary_bytes() + self.writer.leaves() * BYTES_FOR_LEAF
    }

    fn offer(&self, room: usize, files: usize, spill_dir: &SpillDir) -> usize {
        // One row group is written while the next is encoded.
        let wanted = (files + 1) * (self.writer.row_group_bytes() + BLOCK);
        self.staging.limit.get_or_init(|| (room.min(wanted), spill_dir.clone())).0
    }
}

struct ParquetFile {
    output: Arc<ParquetOutput>,
    /// Taken by blocks in turn. It also counts the row groups that have ended.
    builder: Sequenced<(RowGroupBuilder, u64)>,
    /// Taken by blocks in turn.
    pages: Sequenced<GroupPages>,
    /// Locked only in the file's turn, which row groups take.
    written: std::sync::Mutex<Written>,
}

/// The pages of a row group's blocks.
struct GroupPages {
    bytes: Staged,
    /// For each block, its pages without their bytes.
    blocks: Vec<Pages>,
}

impl GroupPages {
    fn new(staging: &Arc<Staging>) -> Self {
        Self { bytes: Staged::new(staging), blocks: Vec::new() }
    }
}

/// What a file has so far.
struct Written {
    len: u64,
    rows: u64,
    /// That of each row group.
    metadata: Staged,
}

/// Gathers small pieces into large writes.
struct Outflow<'f> {
    file: &'f mut OpenFile,
    buffer: Buffer,
    /// Where the buffer starts in the file.
    start: u64,
}

impl Outflow<'_> {
    fn position(&self) -> u64 {
        self.start + self.buffer.len() as u64
    }

    fn copy(&mut self, from: &Staged, nth: usize, range: std::ops::Range<usize>) -> Result<()> {
        for start in range.clone().step_by(BLOCK / 2) {
            from.read(nth, start..range.end.min(start + BLOCK / 2), &mut self.buffer)?;
            if self.buffer.len() >= BLOCK / 2 {
                self.flush(false)?;
            }
        }
        Ok(())
    }

    fn flush(&mut self, is_last: bool) -> Result<()> {
        self.file.put(&self.buffer, is_last)?;
        self.start = self.position();
        self.buffer.clear();
        Ok(())
    }
}

impl FileEncoder for ParquetFile {
    fn write(&self, blocks: Vec<Block>, file: &Sequenced<OpenFile>) -> Result<()> {
        blocks.into_iter().try_for_each(|block| self.write_block(block, file))
    }
}

impl ParquetFile {
    fn write_block(
        &self,
        Block { mut text, number, is_last }: Block,
        file: &Sequenced<OpenFile>,
    ) -> Result<()> {
        let ParquetOutput { writer, staging } = &*self.output;
        let mut block = writer.block(&mut text)?;
        drop(text);
        let (group_number, group) = self.builder.in_turn(number, |(builder, groups)| {
            let group = builder.place(writer, &mut block, is_last);
            Ok((std::mem::replace(groups, *groups + u64::from(group.is_some())), group))
        })?;
        let mut pages = writer.data_pages(block)?;
        let ended = self.pages.in_turn(number, |kept| {
            kept.bytes.push(std::mem::take(&mut pages.bytes))?;
            kept.blocks.push(pages);
            Ok(group.map(|group| (group, std::mem::replace(kept, GroupPages::new(staging)))))
        })?;
        if ended.is_none() && !is_last {
            return Ok(());
        }
        let dictionaries =
            ended.as_ref().map(|ended| writer.dictionary_pages(&ended.0)).transpose()?;
        file.in_turn(group_number, |file| {
            let written = &mut *self.written.lock().unwrap();
            let mut out = Outflow { file, buffer: Buffer::reused(), start: written.len };
            if group_number == 0 {
                out.buffer.extend_from_slice(MAGIC);
            }
            if let Some(((group, pages), dictionaries)) = ended.zip(dictionaries) {
                written.rows += group.rows();
                written.metadata.push(self.write_group(
                    &group,
                    &dictionaries,
                    &pages,
                    &mut out,
                )?)?;
            }
            if is_last {
                self.write_footer(written, &mut out)?;
            }
            written.len = out.position();
            out.flush(is_last)
        })
    }

    /// Writes the pages of `group` column by column, and returns its metadata.
    fn write_group(
        &self,
        group: &RowGroup,
        dictionaries: &Pages,
        pages: &GroupPages,
        out: &mut Outflow<'_>,
    ) -> Result<Vec<u8>> {
        let write_chunk = |leaf: usize| {
            let (start, (dictionary, mut uncompressed)) = (out.position(), dictionaries.page(leaf));
            out.buffer.extend_from_slice(&dictionaries.bytes[dictionary]);
            let data = out.position();
            for (nth, (page, len)) in pages.blocks.iter().map(|block| block.page(leaf)).enumerate()
            {
                out.copy(&pages.bytes, nth, page)?;
                uncompressed += len;
            }
            Ok(ChunkPlace { start, data, end: out.position(), uncompressed })
        };
        let writer = &self.output.writer;
        let places = (0..writer.leaves()).map(write_chunk).collect::<Result<Vec<_>>>()?;
        Ok(writer.row_group_metadata(group, &places))
    }

    fn write_footer(
        &self,
        Written { rows, metadata, .. }: &Written,
        out: &mut Outflow<'_>,
    ) -> Result<()> {
        let (writer, start) = (&self.output.writer, out.position());
        out.buffer.extend(writer.footer_start(*rows, metadata.lens().len()));
        for (nth, len) in metadata.lens().enumerate() {
            out.copy(metadata, nth, 0..len)?;
        }
        let end = writer.footer_end(out.position() - start)?;
        out.buffer.extend(end);
        Ok(())
    }
}
