//! Bytes to rows and back.

pub mod codec;
pub mod hadoop;
mod kind;
mod refused;
pub mod text;

pub use kind::{Format, parse_separator};
pub use refused::refused_kind;
