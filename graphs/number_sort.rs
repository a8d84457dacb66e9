//! A total order across parts: numbers of any length, largest first.

use std::path::PathBuf;

use bykey::key::{Column, Field};
use bykey::{Job, KeyLayout, Needs, Partition, Result, Shape, cli};

/// Sort numbers, largest first, into three part files or as many as --parts or --cuts ask for
#[derive(clap::Parser)]
#[command(name = "number_sort", version)]
#[command(after_help = "Examples:
  number_sort sorted a.txt b.txt
  number_sort bands numbers/ --cuts 99,50")]
struct Args {
    /// The directory for the parts, which in order are the whole sorted result
    output: PathBuf,
    /// Files, directories, quoted globs or pipes, with one number on each line
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// Start the second part at A, the third at B, and so on
    #[arg(long, value_name = "A,B", value_delimiter = ',', allow_hyphen_values = true)]
    cuts: Vec<String>,
}

fn main() -> std::process::ExitCode {
    cli::program(sort)
}

fn sort(job: &Job, args: Args) -> Result<()> {
    let (partition, parts) = match args.cuts.len() {
        0 => (Partition::Range, 3),
        cuts => (Partition::Cuts(args.cuts.into_iter().map(Vec::from).collect()), cuts + 1),
    };
    let needs = Needs { columns: vec![Column::Index(0)], ..Needs::default() };
    let input = job.input(&args.inputs, job.read_options(), &needs)?;
    let mut options = job.write_options().clone();
    if options.partition_by.is_empty() {
        options.parts.get_or_insert(parts);
    }
    let output = job.output(Some(&args.output), &options, &Shape::of(&input))?;
    job.dataflow(move |graph| {
        let numbers = graph.source(&input).pairs_by(0);
        let largest_first = numbers.exchange(KeyLayout::group_by([Field::NUM.desc()]));
        let ranges = largest_first.partition(partition.clone(), &output).arrange();
        ranges.values().sink(&output);
        Ok(())
    })
    .map(drop)
}
