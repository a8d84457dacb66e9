//! Bytes to rows and back.

pub mod codec;
mod refused;
pub mod text;

pub use refused::refused_kind;
