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
        /// Run N worker threads; the default is one for each core.
        ///
        /// N is for each process. The default counts the cores that the process may use, and is
        /// lower if --memory is too small for so many.
        #[arg(short, long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=1024))]
        workers: Option<usize>,

        /// Use at most this much memory, such as 256M or 4G.
        ///
        /// SIZE limits the resident memory of each process, and rows that do not fit are spilled to
        /// disk. The default is half of the free memory.
        #[arg(short, long, value_name = "SIZE", value_parser = parse_size)]
        memory: Option<u64>,

        /// Spill rows to this directory. The default is TMPDIR, or /var/tmp if the temporary
        /// directory is itself in memory
        #[arg(long, value_name = "DIR", hide_short_help = true)]
        temp_dir: Option<PathBuf>,

        /// Write the rows that cannot be used to FILE, report their number and go on. By default
        /// such a row fails the job
        #[arg(long, value_name = "FILE", hide_short_help = true)]
        bad_rows: Option<PathBuf>,

        /// Write the job's statistics to FILE as JSON. They have totals of time, rows, bytes and
        /// peak memory, the rows and time of each operator, and the counts of each worker
        #[arg(long, value_name = "FILE", hide_short_help = true)]
        stats: Option<PathBuf>,

        /// Print the plan, and do not run it
        #[arg(long, value_enum, value_name = "AS", num_args = 0..=1, require_equals = true, default_missing_value = "text")]
        explain: Option<Explain>,

        /// Choose where the credentials for s3:// come from
        #[arg(long, value_enum, value_name = "FROM", default_value = "keys")]
        #[arg(hide_short_help = true)]
        s3_auth: S3Auth,

        /// Show no progress bar and no notes
        #[arg(short, long, hide_short_help = true)]
        quiet: bool,

        #[command(flatten)]
        cluster: ClusterOptions,

        ..Default::default()
    }
}

choices! {
    Explain {
        /// Print one operator on each line
        Text,
        /// Print a graph for Graphviz
        Dot,
    }
}

choices! {
    S3Auth {
        /// Use the AWS_* variables, or the profile in ~/.aws
        Keys,
        /// Use the role of the machine or container
        Instance,
        /// Use no credentials, as for a public bucket
        None,
    }
}

flags! {
    ClusterOptions {
        /// Run the job in N processes on this machine
        #[arg(long, value_name = "N", conflicts_with = "hosts", help_heading = "Processes and hosts")]
        #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_LOCAL_PROCESSES))]
        #[arg(hide_short_help = true)]
        processes: Option<usize>,

        /// Run the job on several machines. FILE has a HOST:PORT line for each process, and its
        /// first line is this machine
        #[arg(long, value_name = "FILE", help_heading = "Processes and hosts")]
        #[arg(hide_short_help = true)]
        hosts: Option<PathBuf>,

        /// Run only process I of --hosts, counting from 0, and start no others. This is for a
        /// scheduler that starts each process itself. Give all of them the same secret in
        /// BYKEY_SECRET
        #[arg(long, value_name = "I", requires = "hosts", help_heading = "Processes and hosts")]
        #[arg(hide_short_help = true)]
        process: Option<usize>,

        /// Start the processes of --hosts with COMMAND. The default is ssh
        #[arg(long, value_name = "COMMAND", requires = "hosts", conflicts_with = "process")]
        #[arg(help_heading = "Processes and hosts", hide_short_help = true)]
        remote_shell: Option<String>,

        /// Count a process as lost if it has not joined, or has been silent, for this long. The
        /// default is 30 seconds
        #[arg(long, value_name = "SECONDS", help_heading = "Processes and hosts")]
        #[arg(value_parser = clap::value_parser!(u64).range(1..=86_400), hide_short_help = true)]
        peer_timeout: Option<u64>,

        /// Run the job again, up to N times, if it loses a process. A lost host is left out of the
        /// next attempt. The default is 2
        #[arg(long, value_name = "N", conflicts_with = "process", help_heading = "Processes and hosts")]
        #[arg(hide_short_help = true)]
        retries: Option<usize>,

        ..Default::default()
    }
}
