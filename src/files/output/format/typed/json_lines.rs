//! JSON Lines, which may be compressed as any text is.

use std::sync::Arc;

use super::{StartWriter, TypedWriter};
use crate::files::output::format::{
    BLOCK, Block, BlockEncoder, FileEncoder, unencodable, write_each,
};
use crate::files::output::sequenced::{OpenFile, Sequenced};
use crate::format::codec::Codec;
use crate::format::encode::OutputSchema;
use crate::format::encode::json_lines::JsonLinesWriter;
use crate::memory::Buffer;
use crate::{Abort, Result};

struct JsonLinesOutput {
    writer: JsonLinesWriter,
    codec: Option<Codec>,
}

pub(super) fn start(codec: Option<Codec>) -> Box<StartWriter> {
    Box::new(move |schema| {
        Arc::new(JsonLinesOutput { writer: JsonLinesWriter::new(schema), codec })
    })
}

impl TypedWriter for JsonLinesOutput {
    fn schema(&self) -> &OutputSchema {
        self.writer.schema()
    }

    fn start_file(self: Arc<Self>, _: &Abort) -> Arc<dyn FileEncoder> {
        self
    }

    /// A byte of the rows may be a whole cell, which gets its key. The lines are then two blocks at most.
    fn block_size(&self) -> usize {
        (2 * BLOCK * self.schema().columns.len() / self.writer.empty_row_len()).clamp(1, BLOCK / 4)
    }
}

impl FileEncoder for JsonLinesOutput {
    fn write(&self, blocks: Vec<Block>, file: &Sequenced<OpenFile>) -> Result<()> {
        let encode = |Block { text, number, .. }: &mut Block, out: &mut Vec<u8>| match self.codec {
            None => self.writer.encode(text, out),
            Some(codec) => {
                let mut lines = Buffer::reused();
                self.writer.encode(text, &mut lines)?;
                codec.encode(&lines, *number, out).map_err(unencodable)
            }
        };
        write_each(blocks, file, encode, |_| Ok(()))
    }
}
