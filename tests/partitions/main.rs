//! Reading and writing partition directories, and reading zip archives.

mod columns;
mod live;
#[cfg(feature = "parquet")]
mod parquet;
mod property;
mod pruning;
#[path = "../support/mod.rs"]
mod support;
mod typed;
mod writing;
mod zip;

use support::{assert_prints, with_files};
