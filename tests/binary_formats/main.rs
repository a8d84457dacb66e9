//! Compression codecs and Hadoop's containers, at the library's interface.

mod allocations;
mod codecs;
#[path = "../support/mod.rs"]
mod common;
mod containers;
mod damage;
mod fixtures;
mod oracle;
mod serdes;
mod support;
