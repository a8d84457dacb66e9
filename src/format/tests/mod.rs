//! Compression codecs and Hadoop's containers.

mod allocations;
mod codecs;
mod containers;
mod damage;
mod fixtures;
mod oracle;
mod serdes;
mod support;
