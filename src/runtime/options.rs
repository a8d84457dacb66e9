//! The flags that every program takes.

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;

use super::{ClusterOptions, parse_size};
use crate::memory::Budget;

/// Where and within what a job runs. None of these changes its result, but for `bad_rows`.
#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Running")]
pub struct Running {
    /// Threads in each process [default: the cores that it may use]
    #[arg(short, long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1024))]
    pub workers: Option<usize>,

    /// The most resident memory that a process takes, such as 256M or 4G [default: half of what is free]
    #[arg(short, long, value_name = "SIZE", value_parser = parse_size)]
    pub memory: Option<u64>,

    /// Where rows that do not fit are spilled [default: TMPDIR, or /var/tmp where that is in memory]
    #[arg(long, value_name = "DIR")]
    pub temp_dir: Option<PathBuf>,

    /// Write rows that cannot be used to FILE and report their count, instead of failing
    #[arg(long, value_name = "FILE")]
    pub bad_rows: Option<PathBuf>,

    /// Write rows, bytes, times and peak memory to FILE as JSON
    #[arg(long, value_name = "FILE")]
    pub stats: Option<PathBuf>,

    /// Print the dataflow graph that would run, and stop
    #[arg(long, value_enum, value_name = "AS", num_args = 0..=1, require_equals = true, default_missing_value = "text")]
    pub explain: Option<Explain>,

    /// Show no progress bar and no notes
    #[arg(short, long)]
    pub quiet: bool,

    /// Processes and hosts.
    #[command(flatten)]
    pub cluster: ClusterOptions,

    /// Sizes to use in place of those that `workers` and `memory` give.
    #[arg(skip)]
    pub budget: Option<Budget>,
}

/// How `--explain` prints a graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Explain {
    /// One operator a line
    Text,
    /// For Graphviz
    Dot,
}
