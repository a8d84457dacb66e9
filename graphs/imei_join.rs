//! The classic reduce-side join: the channel of each device that was active on a day.

use std::path::PathBuf;

use bykey::{ColumnType, KeyLayout, Partition, RightTable, Shape, cli, key::Field};

/// Write imei and wm (the channel) once for each device that is in both ALL and ACTIVE
#[derive(clap::Parser)]
#[command(name = "imei_join", version)]
#[command(after_help = "Examples:\n  imei_join all/20161126 active/20161126 joined --parts 3")]
struct Args {
    /// All devices, as rows of imei and wm. If an imei has several rows, the last is used
    all: PathBuf,
    /// The imeis of the active devices, which may repeat
    active: PathBuf,
    /// Where to write: a file, a directory with --parts, or - for standard output
    output: PathBuf,
    /// Write TEXT in place of wm
    #[arg(long, value_name = "TEXT")]
    label: Option<String>,
    #[command(flatten)]
    second: RightTable,
}

fn main() -> std::process::ExitCode {
    cli::program(|job, args: Args| {
        let columns = [if args.label.is_some() { 0..1 } else { 0..2 }, 0..1];
        let inputs = job.open_pair([&args.all, &args.active], columns.clone(), &args.second)?;
        let types = columns[0].clone().map(|column| ColumnType::of(&inputs[0], column));
        let shape = Shape::with_columns(&inputs[0], &["imei", "wm"]).types(types).whole_lines();
        let (output, [all, active]) = (job.create(&args.output, &shape)?, inputs.clone());
        let counters = job.dataflow(move |graph| {
            let (label, imei) = (args.label.clone(), KeyLayout::group_by([Field::TEXT]));
            let all = graph.source(&all).pairs(move |row, out| match (row.cell(0)?, &label) {
                (imei, _) if imei.is_null() => Ok(()),
                (imei, Some(label)) => out.emit(imei, [imei, label.into()]),
                (imei, None) => out.emit(imei, row.first_cells(2)),
            });
            let active = graph.source(&active).pairs(|row, out| out.emit(row.cell(0)?, ()));
            let by_imei = all.cogroup(active).inner().exchange(imei);
            let devices = by_imei.partition(Partition::Hash, &output).arrange();
            devices.reduce(|_, (all, _), out| out.write(all.last()?)).sink(&output);
            Ok(())
        })?;
        if counters.get("joined") == Some(&0) {
            job.note_no_match(inputs.each_ref().map(|input| (input, &[0][..])));
        }
        Ok(())
    })
}
