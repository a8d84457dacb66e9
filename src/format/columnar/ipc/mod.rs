//! Apache Arrow's IPC format: the file, which Feather is too, and the stream.

mod arrays;
mod batch;
mod file;
mod stream;
mod types;

pub(super) use file::IpcFile;
pub(crate) use stream::IpcStream;
#[cfg(feature = "parquet")]
pub(super) use {
    batch::parse_framed,
    types::{children, flat_type},
};

/// What stands before the length of each message.
const CONTINUATION: [u8; 4] = [0xff; 4];
