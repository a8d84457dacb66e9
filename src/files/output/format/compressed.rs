//! Compressed text as an [`OutputFormat`]. Each block is a member or frame of its own.

use std::io;
use std::sync::Arc;

use super::{BlockEncoder, FileEncoder, OutputFormat};
use crate::Abort;
use crate::format::codec::Codec;
use crate::format::text::Dialect;

impl OutputFormat for Codec {
    fn extension(&self) -> &'static str {
        Codec::extension(*self)
    }

    fn row_dialect(&self) -> Option<Dialect> {
        None
    }

    fn memory(&self) -> usize {
        self.encoder_memory()
    }

    fn start_file(&self, _text: &[u8], _: &Abort) -> Arc<dyn FileEncoder> {
        Arc::new(*self)
    }
}

impl BlockEncoder for Codec {
    fn encode(&self, text: &[u8], number: u64, out: &mut Vec<u8>) -> io::Result<()> {
        // A file of no text still needs one member to be valid.
        if number == 0 || !text.is_empty() { self.compress(text, out) } else { Ok(()) }
    }
}
