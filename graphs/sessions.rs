//! The secondary sort with a reducer of one's own: each user's events in time order, cut at pauses.

use std::path::PathBuf;

use bykey::jiff::{SignedDuration, Span, SpanRelativeTo, Timestamp};
use bykey::key::{Field, Presence};
use bykey::{Error, Job, KeyLayout, Needs, Partition, Result, RowWriter, Shape, cli};

const TOO_LATE: &str = "an event's time is past the limit, 9999-12-30 22:00 UTC";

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

fn duration(text: &str) -> Result<SignedDuration, &'static str> {
    let span = text.parse::<Span>().ok().filter(|span| !span.is_negative());
    let gap = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok());
    gap.ok_or("give a length of time with its unit, such as 30m")
}

fn main() -> std::process::ExitCode {
    cli::graph(sessions)
}

fn sessions(job: &Job, args: Args, flags: cli::Flags) -> Result<()> {
    let input = job.input(&[args.events], &flags.read, &Needs::columns([0, 1]))?;
    let shape = Shape::with_columns(&input, &["user", "start", "end", "events"]);
    let output = job.output(Some(&args.output), &flags.write, &shape)?;
    let key = KeyLayout::group_by([Field::TEXT]).order_by([Field::TIME]).notation(input.notation());
    job.dataflow(move |graph| {
        let (dialect, key, mut end) = (output.dialect(), key.clone(), Vec::new());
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
            let (mut last, mut events) = (Timestamp::MIN, 0_u64);
            while let Some(event) = group.next_record()? {
                let time = key.instant(event.key(), 1).ok_or_else(|| Error::custom(TOO_LATE))?;
                if events > 0 && time.duration_since(last) > args.gap {
                    end_session(&end, std::mem::take(&mut events), out)?;
                }
                if events == 0 {
                    out.field(&key, event.key(), 0)?;
                    out.value(event);
                }
                event.value().clone_into(&mut end);
                (last, events) = (time, events + 1);
            }
            end_session(&end, events, out)
        });
        sessions.sink(&output);
        Ok(())
    })
    .map(drop)
}

fn end_session(end: &[u8], events: u64, out: &mut RowWriter<'_>) -> Result<()> {
    out.spelled(end);
    out.int(events).map(|()| out.end_row())
}
