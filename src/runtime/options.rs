//! The options that every job takes.

use std::path::PathBuf;

use super::ClusterOptions;
use crate::memory::Budget;
use crate::storage::S3Auth;

/// Where and within what a job runs. None of these changes its result, but for `bad_rows`.
#[derive(Clone, Default)]
pub struct Running {
    /// Threads in each process. The default is one for each core that it may use.
    pub workers: Option<usize>,
    /// The most resident bytes that a process takes. The default is half of what is free.
    pub memory: Option<u64>,
    /// Where rows are spilled. The default is `TMPDIR`, or `/var/tmp` where that is in memory.
    pub temp_dir: Option<PathBuf>,
    /// The file for rows that cannot be used. Without one, such a row fails the job.
    pub bad_rows: Option<PathBuf>,
    /// The file for row counts, times and peak memory, as JSON.
    pub stats: Option<PathBuf>,
    /// Prints what would run, instead of running it.
    pub explain: Option<Explain>,
    /// Hides the progress bar and notes.
    pub quiet: bool,
    /// Where the credentials for `s3://` come from.
    pub s3_auth: S3Auth,
    /// Processes and hosts.
    pub cluster: ClusterOptions,
    /// Sizes to use in place of those that `workers` and `memory` give.
    pub budget: Option<Budget>,
}

/// How `--explain` prints a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Explain {
    /// One operator a line
    Text,
    /// For Graphviz
    Dot,
}
