//! A total order across parts: numbers of any length, largest first.

use std::path::PathBuf;

use bykey::jobs::{Partitioning, Scheme};
use bykey::key::{Column, Field};
use bykey::{Job, KeyLayout, Needs, Result, Shape, cli};

/// Sort one number a line, descending, into range parts (three unless told)
#[derive(clap::Parser)]
#[command(name = "number_sort", version)]
#[command(before_help = "Examples:
  number_sort sorted a.txt b.txt
  number_sort bands numbers/ --cuts 99,50")]
struct Args {
    /// The directory of parts
    output: PathBuf,
    /// Files, directories, quoted globs or pipes
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// The first number of the second part, of the third and so on
    #[arg(long, value_name = "A,B", value_delimiter = ',', allow_hyphen_values = true)]
    cuts: Vec<String>,
}

fn main() -> std::process::ExitCode {
    cli::graph(sort)
}

fn sort(job: &Job, args: Args, mut flags: cli::Flags) -> Result<()> {
    let partitioning = Partitioning { cuts: args.cuts, partition: None };
    let partition = partitioning.resolve(Scheme::Range, &mut flags.write)?;
    flags.write.parts.get_or_insert(3);
    let needs = Needs { columns: vec![Column::Index(0)], ..Needs::default() };
    let input = job.input(&args.inputs, &flags.read, &needs)?;
    let output = job.output(Some(&args.output), &flags.write, &Shape::of(&input))?;
    let largest_first = KeyLayout::group_by([Field::NUM.desc()]).notation(input.notation());
    job.dataflow(move |graph| {
        let dialect = output.dialect();
        let numbers = graph.source(&input).key_by(0, dialect);
        let by_number = graph.exchange([numbers], largest_first.clone());
        let ranges = by_number.partition(partition.clone(), &output).arrange();
        ranges.values(dialect).sink(&output);
        Ok(())
    })
    .map(drop)
}
