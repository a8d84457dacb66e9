//! The flags that say where a job runs, and within what limits.

use std::path::PathBuf;

use clap::builder::RangedU64ValueParser;

use crate::runtime::{ClusterOptions, Explain, Running, parse_size};
use crate::storage::S3Auth;

/// Each peer costs a process four threads, so one machine's threads grow with the square of this.
const MAX_LOCAL_PROCESSES: u64 = 64;

flags! {
    #[command(next_help_heading = "Running")]
    Running {
        /// Threads in each process [default: the cores that it may use]
        #[arg(short, long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1024))]
        workers: Option<usize>,

        /// The most resident memory that a process takes, such as 256M or 4G [default: half of what is free]
        #[arg(short, long, value_name = "SIZE", value_parser = parse_size)]
        memory: Option<u64>,

        /// Where rows that do not fit are spilled [default: TMPDIR, or /var/tmp where that is in memory]
        #[arg(long, value_name = "DIR")]
        temp_dir: Option<PathBuf>,

        /// Write rows that cannot be used to FILE and report their count, instead of failing
        #[arg(long, value_name = "FILE")]
        bad_rows: Option<PathBuf>,

        /// Write rows, bytes, times and peak memory to FILE as JSON
        #[arg(long, value_name = "FILE")]
        stats: Option<PathBuf>,

        /// Print the dataflow graph that would run, and stop
        #[arg(long, value_enum, value_name = "AS", num_args = 0..=1, require_equals = true, default_missing_value = "text")]
        explain: Option<Explain>,

        /// Where the credentials for s3:// come from
        #[arg(long, value_enum, value_name = "FROM", default_value = "keys")]
        s3_auth: S3Auth,

        /// Show no progress bar and no notes
        #[arg(short, long)]
        quiet: bool,

        #[command(flatten)]
        cluster: ClusterOptions,

        ..Default::default()
    }
}

choices! {
    Explain {
        /// One operator a line
        Text,
        /// For Graphviz
        Dot,
    }
}

choices! {
    S3Auth {
        /// The AWS_* variables, or the profile in ~/.aws
        Keys,
        /// The role of the machine or container
        Instance,
        /// Nowhere, for public buckets
        None,
    }
}

flags! {
    ClusterOptions {
        /// Start N processes on this machine
        #[arg(long, value_name = "N", conflicts_with = "hosts", help_heading = "Processes and hosts")]
        #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_LOCAL_PROCESSES))]
        processes: Option<usize>,

        /// Run a process on each host:port line of FILE; the first line is this machine
        #[arg(long, value_name = "FILE", help_heading = "Processes and hosts")]
        hosts: Option<PathBuf>,

        /// Be only process I of --hosts, from 0, and start no others; BYKEY_SECRET holds the job's secret
        #[arg(long, value_name = "I", requires = "hosts", help_heading = "Processes and hosts")]
        process: Option<usize>,

        /// Start the processes of --hosts with COMMAND [default: ssh]
        #[arg(long, value_name = "COMMAND", requires = "hosts", conflicts_with = "process")]
        #[arg(help_heading = "Processes and hosts")]
        remote_shell: Option<String>,

        /// Give up a process that has not joined, or has been silent, for this long [default: 30]
        #[arg(long, value_name = "SECONDS", help_heading = "Processes and hosts")]
        #[arg(value_parser = clap::value_parser!(u64).range(1..=86_400))]
        peer_timeout: Option<u64>,

        /// Run the job again, up to N times, when it loses a process; a lost host is left out [default: 2]
        #[arg(long, value_name = "N", conflicts_with = "process", help_heading = "Processes and hosts")]
        retries: Option<usize>,

        ..Default::default()
    }
}
