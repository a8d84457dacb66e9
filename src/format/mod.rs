//! Bytes to rows and back.

pub mod codec;
mod counted;
pub(crate) mod encoding;
mod fault;
pub mod hadoop;
mod kind;
mod magic;
pub mod text;
mod wire;

pub use kind::{Delimiter, Format, parse_separator};
pub use magic::{Refusal, refusal};
