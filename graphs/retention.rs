//! The report that the daily join feeds: how many of each day's new devices came back.
//!
//! ```text
//! ALL ────┐              ┌─► reduce: a device's cohort ───────┐
//!         ├─► keep, by ──┤                                    ├─► count ─► reduce ─► sink
//! ACTIVE ─┘   imei       └─► reduce: the days that it is back ┘   (differential dataflow's own)
//! ```

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::ExitCode;

use bykey::key::Field;
use bykey::live::{Follow, LiveJob, Step};
use bykey::{Dialect, Error, Group, KeyLayout, Line, Needs, Partition, Result, Row, Shape};
use differential_dataflow::VecCollection;
use jiff::civil::Date;
use timely::dataflow::operators::Concat;

/// Write cohort day, wm, devices, and how many of them were active on each of the next seven days
///
/// A device's cohort is the first day that it is in ALL, with that row's wm.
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

const DAYS: usize = 7;

/// An input's tag is its place in the exchange, so each group shows its ALL rows first.
const ALL: usize = 0;

/// A day's name and a wm.
type Cohort = [Vec<u8>; 2];

/// A device's mark in its cohort's column: 0 for being there, or the days after which it was active.
type Mark = (Cohort, usize);

fn main() -> ExitCode {
    bykey::cli::graph(|job, args: Args, flags| {
        let live = LiveJob {
            inputs: vec![
                (args.all, &flags.read, Needs::columns([0, 1])),
                (args.active, &flags.read, Needs::columns([0])),
            ],
            output: Some(&args.output),
            write: &flags.write,
            settings: vec![("command", "retention".into())],
        };
        let mut names = BTreeMap::new();
        args.follow.run(job, &live, |step| {
            let today = step.epoch.map_or(Ok(0), day_number)?;
            names.extend(step.epoch.map(|name| (today, name.to_owned())));
            add_day(step, today, names.clone())
        })
    })
}

/// A record's value is the number of its day and, in ALL, its wm.
fn add_day(step: &Step<'_>, today: i32, names: BTreeMap<i32, String>) -> Result<()> {
    let (all, active) = (step.inputs[0].clone(), step.inputs[1].clone());
    let days = (1..=DAYS).map(|day| format!("day_{day}"));
    let columns = ["cohort", "wm", "devices"].map(String::from).into_iter().chain(days);
    let header = all.header().map(|_| Line::of_cells(columns));
    let output = step.output(&Shape::formatted_as(&all).columns(3 + DAYS).header(header))?;
    let tenures = [step.tenures[0].first(1), step.tenures[1]];
    step.dataflow(move |graph| {
        let dated = |input, has_wm: bool| {
            graph.source(input).key(move |row, out| {
                let (imei, mut record) = (row.cell(0)?, out.record());
                if imei.is_null() {
                    return Ok(());
                }
                record.cell(imei)?;
                record.value_with(|value| {
                    value.extend_from_slice(&today.to_le_bytes());
                    if has_wm {
                        value.extend_from_slice(&row.cell(1)?.text());
                    }
                    Ok(())
                })
            })
        };
        let devices = graph
            .exchange(
                [dated(&all, true), dated(&active, false)],
                KeyLayout::group_by([Field::TEXT]),
            )
            .keep(&tenures)?;

        // Both reducers read the one arrangement.
        let marks = |find: fn(&mut Group<'_, '_>, i32) -> Result<u8>| {
            let (names, mut wm) = (names.clone(), Vec::new());
            let rows = devices.reduce(Dialect::CONTAINER, move |group, out| {
                let Some(first) = group.next_record()?.filter(|record| record.tag() == ALL) else {
                    return Ok(());
                };
                let cohort = day_of(first.value());
                first.value()[size_of::<i32>()..].clone_into(&mut wm);
                let columns = find(group, cohort)?;
                let mut marked = (0..=DAYS as u8).filter(|column| columns >> column & 1 == 1);
                marked.try_for_each(|column| {
                    out.row([names[&cohort].as_bytes(), &wm, &[b'0' + column]])
                })
            });
            rows.counts(read_mark)
        };
        let marks = marks(|_, _| Ok(1))?.concat(marks(returns)?);
        graph.sink_changes(graph.standing(marks, table)?, 2, Partition::Hash, &output)
    })
}

/// The days after `cohort` on which a device was active, a bit each.
fn returns(group: &mut Group<'_, '_>, cohort: i32) -> Result<u8> {
    let mut columns = 0;
    while let Some(record) = group.next_record()? {
        let later = day_of(record.value()) - cohort;
        if record.tag() != ALL && (1..=DAYS as i32).contains(&later) {
            columns |= 1 << later;
        }
    }
    Ok(columns)
}

fn read_mark(row: &Row<'_>) -> Result<Mark> {
    let cohort = [row.cell(0)?, row.cell(1)?].map(|cell| cell.text().into_owned());
    Ok((cohort, usize::from(row.cell(2)?.raw()[0] - b'0')))
}

/// A row for each cohort, from stock operators.
fn table(
    marks: VecCollection<'_, bykey::Epoch, Mark>,
) -> VecCollection<'_, bykey::Epoch, Vec<Vec<u8>>> {
    let counts = marks.count().map(|((cohort, column), count)| (cohort, (column, count)));
    let rows = counts.reduce(|_, columns, rows| {
        let mut row = [0; 1 + DAYS];
        columns.iter().for_each(|&(&(column, count), _)| row[column] = count);
        rows.push((row, 1));
    });
    rows.map(|(cohort, row)| cohort.into_iter().chain(row.map(|n| n.to_string().into())).collect())
}

fn day_of(value: &[u8]) -> i32 {
    i32::from_le_bytes(*value.first_chunk().expect("a value starts with its day"))
}

/// The days from 1970 to `20161126`, `2016-11-26` or Hive's `dt=20161126`.
fn day_number(name: &str) -> Result<i32> {
    let refuse =
        |_| Error::custom(format!("{name:?} is no day; name the directories as in 20161126"));
    let date: Date = name.rsplit('=').next().unwrap_or(name).parse().map_err(refuse)?;
    Ok((date - Date::constant(1970, 1, 1)).get_days())
}
