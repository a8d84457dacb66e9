//! The secondary sort with a reducer of one's own: each user's events in time order, cut at pauses.

use std::path::PathBuf;

use bykey::jiff::{SignedDuration, Span, SpanRelativeTo};
use bykey::key::{Field, Presence};
use bykey::{Error, Job, KeyLayout, Line, Needs, Partition, Result, Shape, cli};

/// Write user, start, end and events for each session, by user and start
#[derive(clap::Parser)]
#[command(name = "sessions", version, before_help = "Examples:\n  sessions clicks/ - --gap 1h")]
struct Args {
    /// Rows of user, time and any more, in any order
    events: PathBuf,
    /// A file, a directory with --parts, or - for standard output
    output: PathBuf,
    /// A longer pause than this starts a session: 90s, 30m, 1h30m, 2d
    #[arg(long, default_value = "30m", value_parser = duration)]
    gap: SignedDuration,
}

fn duration(text: &str) -> anyhow::Result<SignedDuration> {
    let span = text.parse::<Span>().ok().filter(|span| !span.is_negative());
    let gap = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    gap.ok_or_else(|| anyhow::anyhow!("give a length of time with its unit, such as 30m"))
}

fn main() -> std::process::ExitCode {
    cli::graph(sessions)
}

fn sessions(job: &Job, args: Args, flags: cli::Flags) -> Result<()> {
    let input = job.input(&[args.events], &flags.read, &Needs::columns([0, 1]))?;
    let header = input.header().map(|_| Line::of_cells(["user", "start", "end", "events"]));
    let shape = Shape::formatted_as(&input).columns(4).header(header);
    let output = job.output(Some(&args.output), &flags.write, &shape)?;
    let key = KeyLayout::group_by([Field::TEXT]).order_by([Field::TIME]).notation(input.notation());
    job.dataflow(move |graph| {
        let (dialect, key, mut user, mut end) = (output.dialect(), key.clone(), vec![], vec![]);
        let events = graph.source(&input).key(move |row, out| {
            let (time, mut record) = (row.cell(1)?, out.record());
            record.cell(row.cell(0)?)?;
            match record.cell(time)? {
                Presence::Present => record.value_with(|value| time.write(dialect, value)),
                Presence::Missing => Err(time.reject("the time is missing; see --bad-rows")),
            }
        });
        let users = graph.exchange([events], key.clone()).partition(Partition::Range, &output);
        let sessions = users.arrange().reduce(dialect, move |group, out| {
            user.clear();
            key.text(group.key(), 0, &mut user);
            let (mut previous, mut events) = (None, 0_u64);
            loop {
                let event = group.next_record()?;
                let time = event
                    .map(|event| key.instant(event.key(), 1).ok_or_else(too_late))
                    .transpose()?;
                if previous.is_some_and(|last| {
                    time.is_none_or(|time| time.duration_since(last) > args.gap)
                }) {
                    out.spelled(&end);
                    out.int(std::mem::take(&mut events))?;
                    out.end_row();
                }
                let Some(event) = event else { return Ok(()) };
                if events == 0 {
                    out.cell(&user)?;
                    out.value(event);
                }
                event.value().clone_into(&mut end);
                (previous, events) = (time, events + 1);
            }
        });
        sessions.sink(&output);
        Ok(())
    })
    .map(drop)
}

fn too_late() -> Error {
    Error::custom("an event's time is past 9999-12-30, the last that sessions can take")
}
