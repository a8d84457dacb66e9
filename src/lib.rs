//! Sort, group and join files of any size by key.

mod abort;
mod error;
pub mod files;
pub mod format;
pub mod key;
pub mod runtime;

pub use abort::Abort;
pub use error::{BadRow, Error, IoContext, Result};
