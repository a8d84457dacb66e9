//! The `bykey` command.

use std::io::Write;

use clap::CommandFactory;

use super::{gnu, manual};
use crate::jobs::{Cat, Diff, GroupBy, Join, Sort};
use crate::{Error, IoContext, Job, Result, Running};

/// Sort, group and join files of any size by key, on threads, processes or hosts
#[derive(clap::Parser)]
#[command(name = "bykey", version, max_term_width = 110)]
#[command(before_help = "Examples:
  bykey sort sales.csv -k amount:num:desc -o sorted.csv
  bykey join orders.tsv customers.tsv -k 2 --right-key 1
  bykey group events/ -k user --agg count,max:time:time")]
pub struct Bykey {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Sort rows by key; rows with equal keys stay in input order
    #[group(skip)]
    Sort {
        #[command(flatten)]
        sort: Sort,

        #[command(flatten)]
        running: Running,
    },
    /// Join two inputs by key
    #[group(skip)]
    Join {
        #[command(flatten)]
        join: Join,
        #[command(flatten)]
        running: Running,
    },
    /// Group rows by key, order each group, and reduce it
    #[group(skip)]
    Group {
        #[command(flatten)]
        group: GroupBy,
        #[command(flatten)]
        running: Running,
    },
    /// Write the rows that two inputs do not hold equally often, each behind a signed count
    #[group(skip)]
    Diff {
        #[command(flatten)]
        diff: Diff,
        #[command(flatten)]
        running: Running,
    },
    /// Read any format and write any format, in input order
    #[group(skip)]
    Cat {
        #[command(flatten)]
        cat: Cat,
        #[command(flatten)]
        running: Running,
    },
    /// Print a shell's completion script
    #[command(before_help = "Examples:\n  source <(bykey completions bash)")]
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
    /// Print the man page of bykey, or of one command
    #[command(
        before_help = "Examples:\n  bykey man sort | man -l -\n  mkdir -p ~/.local/share/man/man1 && cd ~/.local/share/man/man1\n  bykey man > bykey.1; for c in sort join group diff cat; do bykey man $c > bykey-$c.1; done"
    )]
    Man {
        /// sort, join, group, diff or cat [default: bykey itself]
        command: Option<String>,
    },
}

impl Bykey {
    /// Runs the command.
    pub fn run(self) -> Result<()> {
        match self.command {
            Command::Sort { sort, running } => Job::run(&running, |job| sort.run(job)),
            Command::Join { join, running } => {
                gnu::refuse_field_list(join.files.output.as_deref())?;
                Job::run(&running, |job| join.run(job))
            }
            Command::Group { group, running } => Job::run(&running, |job| group.run(job)),
            Command::Diff { diff, running } => Job::run(&running, |job| diff.run(job)),
            Command::Cat { cat, running } => Job::run(&running, |job| cat.run(job)),
            Command::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "bykey", &mut script);
                print(&script)
            }
            Command::Man { command: name } => {
                let (mut all, mut page) = (Self::command(), Vec::new());
                all.build();
                let command = name.as_ref().map_or(Some(&all), |name| all.find_subcommand(name));
                let command = command.ok_or_else(|| {
                    Error::Usage("there is no such command; see bykey --help".into())
                })?;
                manual::render(command, &mut page).cannot(|| "make the man page".into())?;
                print(&page)
            }
        }
    }
}

fn print(text: &[u8]) -> Result<()> {
    match std::io::stdout().write_all(text) {
        Err(cause) if cause.kind() == std::io::ErrorKind::BrokenPipe => Err(Error::OutputClosed),
        written => written.cannot(|| "write to standard output".into()),
    }
}
