//! Where a job runs: workers, memory, processes and hosts.

mod cluster;
mod limits;
mod options;
mod process;
mod progress;
mod stats;
mod workers;

pub use cluster::ClusterOptions;
pub(crate) use cluster::{AfterCommit, Attempt, Cluster, Counters};
pub(crate) use limits::{default_temp_dir, free_memory, open_file_limit, parse_size, peak_memory};
pub use options::{Explain, Running};
pub(crate) use process::Process;
pub(crate) use progress::{DataflowRole, Progress, ProgressBar};
pub(crate) use stats::{Meter, OperatorMeter, OperatorStats, Stats};
pub(crate) use workers::run_workers;

pub use crate::storage::S3Auth;
