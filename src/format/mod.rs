//! Bytes to rows and back.

pub mod codec;
mod counted;
pub(crate) mod encoding;
mod fault;
pub mod hadoop;
mod kind;
mod magic;
#[cfg(test)]
mod tests;
pub mod text;
mod wire;

pub(crate) use kind::parse_separator;
pub use kind::{Delimiter, Format};
pub(crate) use magic::{Refusal, refusal};
