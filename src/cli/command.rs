//! The `bykey` command.

use clap::CommandFactory;

use super::commands::{
    CatCommand, DiffCommand, GroupCommand, JoinCommand, SortCommand, SqlCommand,
};
use super::short_help::HELP_WIDTH;
use super::{habits, manual};
use crate::runtime::AfterCommit;
use crate::storage::local::print;
use crate::{Error, IoContext, Job, Result, Running};

/// Sort, group, join and query files of any size, on one machine or several.
///
/// bykey reads CSV, TSV, JSON Lines, Parquet, ORC, Arrow, Hive's text, RCFile and SequenceFile. It
/// also reads compressed files and zip archives. It writes all of these formats except ORC and zip.
///
/// A path can be local, or an hdfs:// or s3:// URL. A partition directory, such as dt=2016-11-26,
/// adds a column to the files below it.
///
/// Rows that do not fit in memory are spilled to disk. An output appears only when the whole job
/// has succeeded.
#[derive(clap::Parser)]
#[command(name = "bykey", version, max_term_width = HELP_WIDTH)]
#[command(after_help = r#"Examples:
  bykey sort sales.csv -k amount:num:desc -o sorted.csv
  bykey join orders.tsv customers.tsv -k 2 --right-key 1
  bykey group events/ -k user --agg count,max:time:time
  bykey cat hdfs:///warehouse/sales --where "dt = '2016-11-26'" -o day.parquet
  bykey sql "select class, count(*) from 'school.csv' group by class""#)]
pub struct Bykey {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Sort rows by key, as ORDER BY does.
    ///
    /// Rows with equal keys stay in input order.
    Sort(WithRunning<SortCommand>),
    /// Join two inputs on equal keys.
    ///
    /// An output row has the left row's columns, and then the right row's columns that are not
    /// keys. The result is in key order. Neither input needs to be sorted.
    Join(WithRunning<JoinCommand>),
    /// Group rows by key, and write aggregates, first rows or a reducer's output.
    ///
    /// Give one of --agg, --first and --exec. The groups are written in key order, and a group may
    /// be larger than memory.
    Group(WithRunning<GroupCommand>),
    /// Compare two inputs, and write the rows that were removed or added.
    ///
    /// The order of the inputs' rows does not matter. Each output row starts with a count: -1 means
    /// that NEW has one copy fewer of the row than OLD, and +2 that it has two more. The exit
    /// status is 0 whether or not the inputs differ.
    Diff(WithRunning<DiffCommand>),
    /// Print, filter or convert files, keeping the rows in input order.
    ///
    /// The output has one header, however many files are read. The output's extension, or --output-format,
    /// chooses its format.
    Cat(WithRunning<CatCommand>),
    /// Run a SQL query over files
    Sql(WithRunning<SqlCommand>),
    /// Print the script that completes bykey's flags in a shell
    #[command(after_help = "Examples:\n  source <(bykey completions bash)")]
    Completions {
        /// The shell that will read the script
        shell: clap_complete::Shell,
    },
    /// Print the man page of bykey, or of one command
    #[command(after_help = "Examples:
  bykey man sort | man -l -
  mkdir -p ~/.local/share/man/man1 && cd ~/.local/share/man/man1
  bykey man > bykey.1; for c in sort join group diff cat sql; do bykey man $c > bykey-$c.1; done")]
    Man {
        /// One of sort, join, group, diff, cat and sql. Without it, the page is that of bykey itself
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
