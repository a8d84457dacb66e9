//! Where a job runs: workers, memory, processes and hosts.

mod cluster;
mod limits;

pub use cluster::{Cluster, ClusterOptions};
pub use limits::{default_temp_dir, free_memory, open_file_limit, parse_size, peak_memory};
