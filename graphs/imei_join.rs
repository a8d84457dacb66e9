//! The classic reduce-side join: the channel of each device that was active on a day.

use std::path::PathBuf;

use bykey::key::Field;
use bykey::{Job, KeyLayout, Needs, Partition, Result, RightTable, Shape, cli};

/// Write imei and wm for each imei that is in both ALL and ACTIVE
#[derive(clap::Parser)]
#[command(name = "imei_join", version)]
#[command(before_help = "Examples:\n  imei_join all/20161126 active/20161126 joined --parts 3")]
struct Args {
    /// Rows of imei, wm; of an imei's rows the last counts
    all: PathBuf,
    /// The active imeis, with repeats
    active: PathBuf,
    /// A file, a directory with --parts, or - for standard output
    output: PathBuf,
    /// Write TEXT in place of wm
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    #[command(flatten)]
    second: RightTable,
}

/// An input's tag is its place in the exchange, so each group shows its ALL rows first.
const ALL: usize = 0;
const ACTIVE: usize = 1;

fn main() -> std::process::ExitCode {
    cli::graph(join)
}

fn join(job: &Job, args: Args, flags: cli::Flags) -> Result<()> {
    let columns = if args.label.is_some() { 0..1 } else { 0..2 };
    let [all, active] = job.inputs([
        (&[args.all], &flags.read, &Needs::columns(columns)),
        (&[args.active], &args.second.options(&flags.read), &Needs::columns([0])),
    ])?;
    let inputs = [all.clone(), active.clone()];
    let shape = Shape::with_columns(&all, &["imei", "wm"]).whole_lines();
    let output = job.output(Some(&args.output), &flags.write, &shape)?;
    let counters = job.dataflow(move |graph| {
        let (dialect, label) = (output.dialect(), args.label.clone());
        let (mut last, mut scratch, matches) = (Vec::new(), Vec::new(), graph.counter("joined"));
        let all = graph.source(&all).key(move |row, out| match (row.cell(0)?, &label) {
            (imei, _) if imei.is_null() => Ok(()),
            (imei, Some(label)) => out.emit_cells(&[imei], &[imei, label.into()], dialect),
            (imei, None) => out.emit(&[imei], row.leading(2, dialect, &mut scratch)?),
        });
        let active = graph.source(&active).key(|row, out| out.emit(&[row.cell(0)?], b""));
        let sides = [all.within(ACTIVE), active.within(ALL)];
        let by_imei = graph.exchange(sides, KeyLayout::group_by([Field::TEXT]));
        let groups = by_imei.partition(Partition::Hash, &output).arrange();
        let joined = groups.reduce(dialect, move |group, out| {
            last.clear();
            while let Some(record) = group.next_record()? {
                if record.tag() == ALL {
                    record.value().clone_into(&mut last);
                } else if !last.is_empty() {
                    out.line(&last);
                    matches.add(1);
                    break;
                }
            }
            Ok(())
        });
        joined.sink(&output);
        Ok(())
    })?;
    if counters.get("joined") == Some(&0) {
        job.note_no_match(inputs.each_ref().map(|input| (input, &[0][..])));
    }
    Ok(())
}
