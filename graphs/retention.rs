//! The report that the daily join feeds: how many of each day's new devices came back.

use std::path::PathBuf;

use bykey::live::{Day, Follow, LiveJob, Step};
use bykey::{ColumnType, KeyLayout, Needs, Partition, Result, Shape, key::Field};

/// Count each day's new devices by channel (wm), and how many came back on each of the next 7 days
///
/// A row has the day, wm, the devices and seven counts. A device is new on its first day in ALL, and
/// has that row's wm. The count for a day after the last one in ACTIVE is null.
#[derive(clap::Parser)]
#[command(name = "retention", version)]
#[command(after_help = "Examples:
  retention all_imei active_imei report.tsv
  retention all_imei active_imei changes --follow")]
struct Args {
    /// A directory with rows of imei and wm in a subdirectory for each day, such as 20161126
    all: PathBuf,
    /// A directory with the active imeis in a subdirectory for each day
    active: PathBuf,
    /// Where to write: a file, a directory with --parts or --follow, or - for standard output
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
    let counts = COLUMNS[2..].iter().map(|_| ColumnType::integer());
    let types = [ColumnType::text(), ColumnType::of(&inputs[0], 1)].into_iter().chain(counts);
    let output = step.output(&Shape::with_columns(&inputs[0], &COLUMNS).types(types))?;
    let (days, version) = (step.days()?, step.journal_version);
    let latest = step.latest[1].map_or(Ok(Day::MIN), Day::parse)?;
    // Version 1 of the journal wrote 0 for a day to come. Versions 1 and 2 kept a day's `dt=`.
    let latest = if version == 1 { Day::MAX } else { latest };
    let start = move |name: &str| name.find('=').filter(|_| version >= 3).map_or(0, |at| at + 1);
    step.dataflow(move |graph| {
        let all = graph.source(&inputs[0]).pairs_with_epoch(Day::parse, |row, day, out| {
            let imei = row.cell(0)?;
            if imei.is_null() { Ok(()) } else { out.emit(imei, (day, row.cell(1)?.text())) }
        });
        let active = graph.source(&inputs[1]).pairs_with_epoch(Day::parse, |row, day, out| {
            let imei = row.cell(0)?;
            if imei.is_null() { Ok(()) } else { out.emit(imei, day) }
        });
        let devices = all.cogroup(active).exchange(KeyLayout::group_by([Field::TEXT]));
        let cohorts = devices.totals(&windows, |(all, active), cohort: &mut (Day, Vec<u8>)| {
            let Some((first, wm)) = all.next()? else { return Ok([0; 8]) };
            cohort.0 = first;
            wm.clone_into(&mut cohort.1);
            // Bit 0 counts the device itself, and bit N its activity N days later.
            let days = active.fold(1_u32, |days, day| days | 1 << day.since(first).clamp(0, 8))?;
            Ok(std::array::from_fn(|later| (days >> later & 1) as isize))
        })?;
        // A cohort's age is how many of its next seven days have come. The later ones are null.
        let age = |day| latest.since(day).clamp(0, 7) as usize;
        let days = days.iter().map(|(&day, name)| (day, (name[start(name)..].into(), age(day))));
        let nulls = std::iter::repeat(output.dialect().null().to_vec());
        let rows = graph.standing_with(cohorts, days, |cohorts, days| {
            let cohorts = cohorts.map(|((day, wm), counts)| (day, (wm, counts)));
            cohorts.join_map(days, move |_, (wm, counts), (name, age): &(String, _)| {
                let counts = counts[..=*age].iter().map(|count| count.to_string().into());
                let cells = [name.clone().into(), wm.clone()].into_iter().chain(counts);
                cells.chain(nulls.clone()).take(COLUMNS.len()).collect()
            })
        })?;
        graph.sink_changes(rows, 2, Partition::Hash, &output)
    })
}
