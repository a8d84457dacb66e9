//! The report that the daily join feeds: how many of each day's new devices came back.
//!
//! ```text
//! ALL ────┐                                        (differential dataflow's own)
//!         ├─► keep, by imei ─► a device's marks ─► count ─► reduce ─► join ─► sink
//! ACTIVE ─┘                                   the days that have come ─┘
//! ```

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use bykey::key::Field;
use bykey::live::{Counts, Follow, LiveJob, Step};
use bykey::{Emitter, Epoch, Error, Group, KeyLayout, Needs, Partition, Result, Row, Shape};
use differential_dataflow::VecCollection;
use jiff::civil::Date;
use timely::dataflow::operators::Concat;
use timely::dataflow::operators::vec::Map;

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

const DAYS: usize = 7;
const COLUMNS: usize = 3 + DAYS;

/// An input's tag is its place in the exchange, so each group shows its ALL rows first.
const ALL: usize = 0;
const ACTIVE: usize = 1;

/// A day's name and a wm.
type Cohort = [Vec<u8>; 2];

/// A device's mark in a column of its cohort: 0 for being there, or the days after which it was active.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
struct Mark {
    day: i32,
    column: u32,
    wm: Vec<u8>,
}

/// What the table is made of.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fact {
    /// A mark in a column of a cohort.
    Mark(Cohort, usize),
    /// A day's name, and how many of the next `DAYS` have come.
    Age(Vec<u8>, usize),
}

/// Each day's directory name, by the day's number.
type DayNames = BTreeMap<i32, String>;

fn main() -> std::process::ExitCode {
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
        let mut names = DayNames::new();
        args.follow.run(job, &live, |step| {
            let today = step.epoch.map_or(Ok(0), day_number)?;
            names.extend(step.epoch.map(|name| (today, name.to_owned())));
            add_day(step, today, names.clone())
        })
    })
}

fn add_day(step: &Step<'_>, today: i32, names: DayNames) -> Result<()> {
    let (all, active) = (step.inputs[ALL].clone(), step.inputs[ACTIVE].clone());
    let days = (1..=DAYS).map(|day| format!("day_{day}"));
    let columns = ["cohort", "wm", "devices"].map(String::from).into_iter().chain(days);
    let output = step.output(&Shape::with_columns(&all, &Vec::from_iter(columns)))?;
    let tenures = [step.tenures[ALL].first(1), step.tenures[ACTIVE]];
    let ages = ages(step, &names)?;
    step.dataflow(move |graph| {
        let all = graph.source(&all).key(move |row, out| dated(row, today, Some(1), out));
        let active = graph.source(&active).key(move |row, out| dated(row, today, None, out));
        let by_imei = graph.exchange([all, active], KeyLayout::group_by([Field::TEXT]));
        let (mut mark, names) = (Mark::default(), names.clone());
        let marks =
            by_imei.keep(&tenures)?.counts(move |device, out| marks(device, &mut mark, out))?;
        let named = marks.map(move |(Mark { day, column, wm }, count)| {
            (Fact::Mark([names[&day].clone().into(), wm], column as usize), count)
        });
        let null = output.dialect().null();
        let rows = graph.standing(named.concat(graph.facts(ages.clone())?), table)?;
        let rows = rows.map(move |(mut cells, count)| {
            cells.resize(COLUMNS, null.into());
            (cells, count)
        });
        graph.sink_changes(rows, 2, Partition::Hash, &output)
    })
}

/// The age of each day that may have cohorts.
fn ages(step: &Step<'_>, names: &DayNames) -> Result<BTreeSet<Fact>> {
    let latest = match step.latest[ACTIVE] {
        // Epochs of that version hold a 0 for each day that had not come.
        _ if step.journal_version == 1 => i32::MAX,
        latest => latest.map_or(Ok(i32::MIN), day_number)?,
    };
    let age = |day: i32| latest.saturating_sub(day).clamp(0, DAYS as i32) as usize;
    Ok(names.iter().map(|(&day, name)| Fact::Age(name.clone().into(), age(day))).collect())
}

/// Emits a device with the number of its day and, where it has a column for that, its wm.
#[inline(always)]
fn dated(row: &Row<'_>, today: i32, wm: Option<usize>, out: &mut Emitter) -> Result<()> {
    let (imei, mut record) = (row.cell(0)?, out.record());
    if imei.is_null() {
        return Ok(());
    }
    record.cell(imei)?;
    record.value_with(|value| {
        value.extend_from_slice(&today.to_le_bytes());
        wm.map_or(Ok(()), |wm| row.cell(wm).map(|cell| value.extend_from_slice(&cell.text())))
    })
}

/// Counts the marks of a device, if it has a cohort. Each is made in `mark`, to spare an allocation.
fn marks(device: &mut Group<'_, '_>, mark: &mut Mark, out: &mut Counts<Mark>) -> Result<()> {
    let Some(first) = device.next_record()?.filter(|record| record.tag() == ALL) else {
        return Ok(());
    };
    mark.day = day_of(first.value());
    first.value()[size_of::<i32>()..].clone_into(&mut mark.wm);
    let mut columns = 1u32;
    while let Some(record) = device.next_record()? {
        let later = day_of(record.value()) - mark.day;
        let is_back = (record.tag() != ALL) & (1..=DAYS as i32).contains(&later);
        columns |= u32::from(is_back).wrapping_shl(later as u32);
    }
    while columns != 0 {
        mark.column = columns.trailing_zeros();
        columns &= columns - 1;
        out.add(mark);
    }
    Ok(())
}

/// A row for each cohort, up to the last day that has come, from stock operators.
fn table(facts: VecCollection<'_, Epoch, Fact>) -> VecCollection<'_, Epoch, Vec<Vec<u8>>> {
    let marks = facts.clone().flat_map(|fact| match fact {
        Fact::Mark(cohort, column) => Some((cohort, column)),
        Fact::Age(..) => None,
    });
    let ages = facts.flat_map(|fact| match fact {
        Fact::Age(day, age) => Some((day, age)),
        Fact::Mark(..) => None,
    });
    let counts = marks.count().map(|((cohort, column), count)| (cohort, (column, count)));
    let rows = counts.reduce(|_, columns, rows| {
        let mut row = [0; 1 + DAYS];
        columns.iter().for_each(|&(&(column, count), _)| row[column] = count);
        rows.push((row, 1));
    });
    rows.map(|([day, wm], row)| (day, (wm, row))).join_map(ages, |day, (wm, row), &age| {
        let counts = row[..=age].iter().map(|count| count.to_string().into());
        [day.clone(), wm.clone()].into_iter().chain(counts).collect()
    })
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
