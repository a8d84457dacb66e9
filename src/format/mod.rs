//! Bytes to rows and back.

pub mod codec;
mod counted;
mod fault;
pub mod hadoop;
mod kind;
mod magic;
pub mod text;
mod wire;

pub use kind::{Format, parse_separator};
pub use magic::refused_kind;
