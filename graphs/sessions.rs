//! The secondary sort with a reducer of one's own: each user's events in time order, cut at pauses.

use std::path::PathBuf;

use bykey::jiff::{SignedDuration, Timestamp};
use bykey::{ColumnType, KeyLayout, OwnedCell, Partition, Shape, cli, key::Field, pairs::Required};

/// Write user, start, end and the number of events for each session, sorted by user and start
#[derive(clap::Parser)]
#[command(name = "sessions", version, after_help = "Examples:\n  sessions clicks/ - --gap 1h")]
struct Args {
    /// The events, in any order, as rows that start with a user and a time
    events: PathBuf,
    /// Where to write: a file, a directory with --parts, or - for standard output
    output: PathBuf,
    /// Start a session after a longer pause, such as 90s, 1h30m or 2d
    #[arg(long, default_value = "30m", value_parser = cli::duration)]
    gap: SignedDuration,
}

fn main() -> std::process::ExitCode {
    cli::program(|job, args: Args| {
        let (input, [user, time]) = job.open_only(&args.events, [0, 1])?;
        let shape = Shape::with_columns(&input, &["user", "start", "end", "events"]);
        let (of, n) = (|column| ColumnType::of(&input, column), ColumnType::integer());
        let output = job.create(&args.output, &shape.types([of(user), of(time), of(time), n]))?;
        job.dataflow(move |graph| {
            let events = graph.source(&input).pairs(move |row, out| {
                let time = row.cell(time)?;
                out.emit((row.cell(user)?, Required(time)), time)
            });
            let key = KeyLayout::group_by([Field::TEXT]).order_by([Field::TIME]);
            let users = events.exchange(key).partition(Partition::Range, &output).arrange();
            let (mut start, mut end) = (OwnedCell::default(), OwnedCell::default());
            let sessions = users.reduce(move |user, events, out| {
                let (mut last, mut count) = (Timestamp::MIN, 0_u64);
                while let Some((key, cell)) = events.next_with_key()? {
                    let time = key.time(1)?;
                    if count > 0 && time.duration_since(last) > args.gap {
                        out.write((user, &start, &end, std::mem::take(&mut count)))?;
                    }
                    if count == 0 {
                        start.set(cell);
                    }
                    end.set(cell);
                    (last, count) = (time, count + 1);
                }
                out.write((user, &start, &end, count))
            });
            sessions.sink(&output);
            Ok(())
        })
        .map(drop)
    })
}
