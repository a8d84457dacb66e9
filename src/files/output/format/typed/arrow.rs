//! Arrow's IPC streams and files.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use super::{StartWriter, TypedWriter, lacks_codec};
use crate::files::output::format::{BLOCK, Block, FileEncoder, write_each};
use crate::files::output::sequenced::{OpenFile, Sequenced};
use crate::format::codec::Codec;
use crate::format::encode::OutputSchema;
use crate::format::encode::arrow::{ArrowWriter, BatchSize, compression};
use crate::{Abort, Result};

pub(super) fn start(codec: Option<Codec>, path: Option<&Path>) -> Result<Box<StartWriter>> {
    let known =
        |codec| compression(codec).ok_or_else(|| lacks_codec("Arrow", codec, "zstd or lz4"));
    let compression = codec.map(known).transpose()?;
    let is_file = path.map(Codec::strip_extension).is_some_and(|path| {
        path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("arrow"))
    });
    Ok(Box::new(move |schema| Arc::new(ArrowWriter::new(schema, compression, is_file))))
}

impl TypedWriter for ArrowWriter {
    fn schema(&self) -> &OutputSchema {
        self.schema()
    }

    fn start_file(self: Arc<Self>, _: &Abort) -> Arc<dyn FileEncoder> {
        Arc::new(ArrowFile { writer: self, batches: Mutex::default() })
    }

    /// A null takes a byte of the rows, and eight or more in a batch.
    fn block_size(&self) -> usize {
        BLOCK / 4
    }
}

struct ArrowFile {
    writer: Arc<ArrowWriter>,
    /// By block, if the file ends in an index of them.
    batches: Mutex<BTreeMap<u64, BatchSize>>,
}

impl FileEncoder for ArrowFile {
    fn write(&self, blocks: Vec<Block>, file: &Sequenced<OpenFile>) -> Result<()> {
        let encode = |Block { text, number, .. }: &mut Block, out: &mut Vec<u8>| {
            if *number == 0 {
                out.extend_from_slice(self.writer.header());
            }
            let size = (!text.is_empty()).then(|| self.writer.encode(text, out)).transpose()?;
            let indexed = size.filter(|_| self.writer.is_file()).map(|size| (*number, size));
            self.batches.lock().unwrap().extend(indexed);
            Ok(())
        };
        write_each(blocks, file, encode, |out| {
            self.writer.footer(self.batches.lock().unwrap().values().copied(), out);
            Ok(())
        })
    }
}
