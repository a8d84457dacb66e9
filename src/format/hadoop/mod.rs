//! Hive's RCFile and Hadoop's SequenceFile, read into and written from lines of text.
//!
//! The lines are in [`Dialect::CONTAINER`](super::text::Dialect::CONTAINER). Errors name a byte
//! offset and leave the file's name to the caller.

mod binary;
mod body;
mod buffer;
mod container;
mod header;
mod lines;
mod rcfile;
mod schema;
mod seqfile;
mod writer;

pub(crate) use container::{Container, ContainerRows, Outline};
pub(crate) use header::is_container;
pub(crate) use schema::HiveType;
pub use schema::{HiveOptions, HiveSchema, Serde};
pub(crate) use writer::ContainerWriter;

/// The two container formats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ContainerKind {
    /// Hive's columnar format.
    RcFile,
    /// Hadoop's format of keys and values.
    SequenceFile,
}

impl std::fmt::Display for ContainerKind {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(match self {
            Self::RcFile => "RCFile",
            Self::SequenceFile => "SequenceFile",
        })
    }
}

/// What a reader may take before it gives up.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Limits {
    /// The bytes of one line.
    pub row: usize,
    /// The bytes of one decompressed row group, block or record.
    pub memory: usize,
}
