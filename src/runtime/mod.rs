//! Where a job runs: workers, memory, processes and hosts.

mod cluster;

pub use cluster::{Cluster, ClusterOptions};
