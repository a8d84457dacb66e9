//! Where a job runs: workers, memory, processes and hosts.
