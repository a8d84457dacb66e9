//! The `bykey` command.

use clap::CommandFactory;

use super::commands::{
    CatCommand, DiffCommand, GroupCommand, JoinCommand, SortCommand, SqlCommand,
};
use super::{habits, manual};
use crate::runtime::AfterCommit;
use crate::storage::local::print;
use crate::{Error, IoContext, Job, Result, Running};

/// Sort, group and join files of any size by key, on threads, processes or hosts
#[derive(clap::Parser)]
#[command(name = "bykey", version, max_term_width = 110)]
#[command(before_help = "Examples:
  bykey sort sales.csv -k amount:num:desc -o sorted.csv
  bykey join orders.tsv customers.tsv -k 2 --right-key 1
  bykey group events/ -k user --agg count,max:time:time
  bykey sql \"select class, count(*) from 'school.csv' group by class\"")]
pub struct Bykey {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Sort rows by key; rows with equal keys stay in input order
    Sort(WithRunning<SortCommand>),
    /// Join two inputs by key
    Join(WithRunning<JoinCommand>),
    /// Group rows by key, order each group, and reduce it
    Group(WithRunning<GroupCommand>),
    /// Write the rows that two inputs do not hold equally often, each behind a signed count
    Diff(WithRunning<DiffCommand>),
    /// Read any format and write any format, in input order
    Cat(WithRunning<CatCommand>),
    /// Run a SQL query over files
    Sql(WithRunning<SqlCommand>),
    /// Print a shell's completion script
    #[command(before_help = "Examples:\n  source <(bykey completions bash)")]
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
    /// Print the man page of bykey, or of one command
    #[command(
        before_help = "Examples:\n  bykey man sort | man -l -\n  mkdir -p ~/.local/share/man/man1 && cd ~/.local/share/man/man1\n  bykey man > bykey.1; for c in sort join group diff cat sql; do bykey man $c > bykey-$c.1; done"
    )]
    Man {
        /// sort, join, group, diff, cat or sql [default: bykey itself]
        command: Option<String>,
    },
}

/// A command's own flags, and those for running it.
#[derive(clap::Args)]
#[group(skip)]
struct WithRunning<Own: clap::Args> {
    #[command(flatten)]
    own: Own,
    #[command(flatten)]
    running: Running,
}

impl<Own: clap::Args + Clone> WithRunning<Own> {
    fn run(self, body: fn(Own, &Job) -> Result<()>) -> Result<()> {
        let passes = |job: &Job| job.in_pruning_passes(|| body(self.own.clone(), job));
        let job = || Job::run_restarting(&self.running, passes);
        self.running.supervise(AfterCommit::Nothing, job)
    }
}

impl Bykey {
    /// Runs the command.
    pub fn run(self) -> Result<()> {
        match self.command {
            Command::Sort(command) => command.run(SortCommand::run),
            Command::Join(command) => {
                habits::refuse_field_list(command.own.files.output.as_deref())?;
                command.run(JoinCommand::run)
            }
            Command::Group(command) => command.run(GroupCommand::run),
            Command::Diff(command) => command.run(DiffCommand::run),
            Command::Cat(command) => command.run(CatCommand::run),
            Command::Sql(WithRunning { own, running }) => {
                running.supervise(AfterCommit::Nothing, || own.run(&running))
            }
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
