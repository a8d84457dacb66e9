//! Three stages in one dataflow: a join, a group and a sort. The benchmark `three-stages` times it.

use std::path::PathBuf;

use bykey::table::{How, count, sum};

/// Write each user's name, number of events and total amount, the largest total first
#[derive(clap::Parser)]
struct Args {
    /// Rows of user, time, action and amount, with no header
    events: PathBuf,
    /// Rows of user and name, with no header
    users: PathBuf,
    /// A file, a directory with --parts, or - for standard output
    output: PathBuf,
}

fn main() -> std::process::ExitCode {
    bykey::cli::program(|job, args: Args| {
        let options = bykey::ReadOptions { no_header: true, ..job.read_options().clone() };
        let events = job.read_with([args.events], &options).rename("c4", "amount");
        let users = job.read_with([args.users], &options).rename("c2", "name");
        events
            .join(users, ["c1"], How::Inner)
            .group_by(["name"])
            .aggregate([count(), sum("amount").alias("total")])
            .sort(["total:desc"])
            .write(args.output)
    })
}
