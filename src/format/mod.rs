//! Bytes to rows and back.

pub mod codec;
pub mod hadoop;
mod refused;
pub mod text;

pub use refused::refused_kind;
