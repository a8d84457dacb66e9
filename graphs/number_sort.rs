//! A total order across parts: numbers of any length, largest first.

use std::path::PathBuf;
use std::process::ExitCode;

use bykey::jobs::{Partitioning, Scheme};
use bykey::key::{Column, Field};
use bykey::{Job, KeyLayout, Needs, ReadOptions, Running, Shape, WriteOptions};

/// Sort one number a line, descending, into range parts (three unless told)
#[derive(clap::Parser)]
#[command(name = "number_sort", version, long_about = None)]
#[command(
    before_help = "Examples:\n  number_sort sorted a.txt b.txt\n  number_sort bands numbers/ --cuts 99,50"
)]
struct Args {
    /// The directory of parts
    output: PathBuf,
    /// Files, directories, quoted globs or pipes
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// The first number of the second part, of the third and so on
    #[arg(long, value_name = "A,B", value_delimiter = ',', allow_hyphen_values = true)]
    cuts: Vec<String>,
    #[command(flatten)]
    read: ReadOptions,
    #[command(flatten)]
    write: WriteOptions,
    #[command(flatten)]
    running: Running,
}

fn main() -> ExitCode {
    bykey::cli::main(|args: Args| Ok(Job::run(&args.running.clone(), |job| sort(job, args))?))
}

fn sort(job: &Job, mut args: Args) -> bykey::Result<()> {
    let partition = Partitioning { cuts: args.cuts, partition: None }
        .resolve(Scheme::Range, &mut args.write)?;
    args.write.parts.get_or_insert(3);
    let needs = Needs { columns: vec![Column::Index(0)], ..Needs::default() };
    let input = job.input(&args.inputs, &args.read, &needs)?;
    let output = job.output(Some(&args.output), &args.write, &Shape::of(&input))?;
    let largest_first = KeyLayout::group_by([Field::NUM.desc()]).notation(input.notation());
    job.dataflow(move |graph| {
        let (dialect, mut scratch) = (output.dialect(), Vec::new());
        let numbers = graph
            .source(&input)
            .key(move |row, out| out.emit(&[row.cell(0)?], row.spelled(dialect, &mut scratch)?));
        let ranges =
            graph.exchange([numbers], largest_first.clone()).partition(partition.clone(), &output);
        ranges.arrange().values(dialect).sink(&output);
        Ok(())
    })?;
    Ok(())
}
