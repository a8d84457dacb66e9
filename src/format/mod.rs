//! Bytes to rows and back.

pub mod codec;
#[cfg(feature = "arrow")]
pub(crate) mod columnar;
mod counted;
pub(crate) mod encode;
pub(crate) mod encoding;
mod fault;
pub mod hadoop;
pub(crate) mod json;
mod kind;
mod magic;
pub(crate) mod packed;
pub(crate) mod partition_name;
#[cfg(test)]
mod tests;
pub mod text;
pub(crate) mod typed;
mod wire;

pub(crate) use kind::parse_separator;
pub use kind::{Delimiter, Format};
pub(crate) use magic::{Refusal, refusal};
