//! SequenceFile: pairs of a key and a value.
//!
//! ```text
//! record = i32 key size + stored value size, i32 key size, key, value    (only the value compressed)
//! block  = sync mark, vint records, then four of (vint stored size, compressed bytes):
//!          the keys' sizes, the keys, the values' sizes, the values
//! ```

mod form;
mod pairs;
mod read;
mod writable;
mod write;

pub(super) use form::PairForm;
pub(super) use pairs::Pairs;
pub(super) use read::SequenceFileReader;
pub(super) use writable::Writable;
pub(super) use write::encode;
