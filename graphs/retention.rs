//! The report that the daily join feeds: how many of each day's new devices came back.

use std::path::PathBuf;

use bykey::live::{Follow, LiveJob, Step, day_number};
use bykey::{Emitter, Group, KeyLayout, Needs, Partition, Result, Row, Shape, key::Field};

/// Write cohort day, wm, devices, and how many of them were active on each of the next seven days
///
/// A device's cohort is the first day that it is in ALL, with that row's wm. A day after the last
/// in ACTIVE has not come, and its count is null.
#[derive(clap::Parser)]
#[command(name = "retention", version)]
#[command(before_help = "Examples:
  retention all_imei active_imei report.tsv
  retention all_imei active_imei changes --follow")]
struct Args {
    /// A directory of days, such as 20161126, with rows of imei, wm
    all: PathBuf,
    /// A directory of days with the active imeis
    active: PathBuf,
    /// A file, a directory with --parts or --follow, or - for standard output
    output: PathBuf,
    #[command(flatten)]
    follow: Follow,
}

const COLUMNS: [&str; 10] =
    ["cohort", "wm", "devices", "day_1", "day_2", "day_3", "day_4", "day_5", "day_6", "day_7"];

fn main() -> std::process::ExitCode {
    bykey::cli::program(|job, args: Args| {
        let inputs = [(args.all, Needs::columns([0, 1])), (args.active, Needs::columns([0]))];
        args.follow.run(job, &LiveJob::new(job, "retention", inputs, &args.output), report)
    })
}

fn report(step: &Step<'_>) -> Result<()> {
    let (inputs, windows) = (step.inputs.clone(), [step.windows[0].first(1), step.windows[1]]);
    let output = step.output(&Shape::with_columns(&inputs[0], &COLUMNS))?;
    let (days, latest) = (step.days()?, step.latest[1].map_or(Ok(i32::MIN), day_number)?);
    // Under version 1 of the journal, a day that had not come was written as 0.
    let latest = if step.journal_version == 1 { i32::MAX } else { latest };
    step.dataflow(move |graph| {
        let all = graph.source(&inputs[0]).key_with_epoch(day_number, by_imei::<true>);
        let active = graph.source(&inputs[1]).key_with_epoch(day_number, by_imei::<false>);
        let devices = graph.exchange([all, active], KeyLayout::group_by([Field::TEXT]));
        let cohorts = devices.keep(&windows)?.totals(activity)?;
        let age = |day| latest.saturating_sub(day).clamp(0, 7) as usize;
        let days = days.iter().map(|(&day, name)| (day, (name.clone(), age(day))));
        let nulls = std::iter::repeat(output.dialect().null().to_vec());
        let rows = graph.standing_with(cohorts, days, |cohorts, days| {
            let cohorts = cohorts.map(|((day, wm), counts)| (day, (wm, counts)));
            cohorts.join_map(days, move |_, (wm, counts), (name, age)| {
                let counts = counts[..=*age].iter().map(|count| count.to_string().into());
                let cells = [name.clone().into(), wm.clone()].into_iter().chain(counts);
                cells.chain(nulls.clone()).take(COLUMNS.len()).collect()
            })
        })?;
        graph.sink_changes(rows, 2, Partition::Hash, &output)
    })
}

/// Emits a row's imei with its day and, in ALL, its wm.
#[inline(always)]
fn by_imei<const IS_ALL: bool>(row: &Row<'_>, day: i32, out: &mut Emitter) -> Result<()> {
    let (imei, mut record) = (row.cell(0)?, out.record());
    if imei.is_null() {
        return Ok(());
    }
    record.cell(imei)?;
    record.value_with(|value| {
        value.extend_from_slice(&day.to_le_bytes());
        IS_ALL.then(|| row.cell(1)).transpose()?.inspect(|wm| value.extend_from_slice(&wm.text()));
        Ok(())
    })
}

/// Sets a device's cohort. Returns 1 for being in it, and for each of the next days that it was active.
fn activity(device: &mut Group<'_, '_>, cohort: &mut (i32, Vec<u8>)) -> Result<[isize; 8]> {
    let mut days = [0; 8];
    while let Some(record) = device.next_record()? {
        let (day, wm) = record.value().split_first_chunk().expect("a value starts with its day");
        let day = i32::from_le_bytes(*day);
        match (record.tag(), days[0], day - cohort.0) {
            (0, 0, _) => {
                days[0] = 1;
                cohort.0 = day;
                wm.clone_into(&mut cohort.1)
            }
            (1, 1, later @ 1..=7) => days[later as usize] = 1,
            _ => {}
        }
    }
    Ok(days)
}
