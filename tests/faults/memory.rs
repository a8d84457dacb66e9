//! `--memory` bounds the peak resident size, whatever the input's shape.

use crate::rows;
use crate::support::{Outcome, Scratch, has_tool};

const MIB: usize = 1 << 20;

/// How much more an unoptimised program has resident when it sorts one line.
const UNOPTIMISED_CODE: usize = if cfg!(debug_assertions) { 8 * MIB } else { 0 };

/// Runs `script`, in which `$RUN` is the program, and asserts that it peaked within `most` bytes.
#[track_caller]
fn within(most: usize, scratch: &Scratch, script: &str) -> Outcome {
    if !has_tool("time") {
        return scratch.shell(&format!("RUN=$BYKEY; {script}")).run();
    }
    let outcome = scratch.shell(&format!("RUN=\"env time -f %M -o peak $BYKEY\"; {script}")).run();
    let peak = scratch.text("peak").lines().last().unwrap().parse::<usize>().unwrap() << 10;
    assert!(peak <= most + UNOPTIMISED_CODE, "{} MiB: {outcome}", peak / MIB);
    outcome
}

/// Checks that `script` prints `expected` under `--memory 64M` on two workers, which `$FLAGS` says.
#[track_caller]
fn check(scratch: &Scratch, script: &str, expected: &str) {
    let output = within(64 * MIB, scratch, &format!("FLAGS='-m 64M -w 2'; {script}")).ok();
    assert!(output == expected, "a wrong result: {script}");
}

#[test]
fn files_pipes_and_slow_readers() {
    let (scratch, (input, sorted)) = (Scratch::new(), rows(80_000, 1000));
    scratch.write("in", &input);
    check(&scratch, "cat in | $RUN sort $FLAGS | (sleep 2; cat)", &sorted);
    check(&scratch, "$RUN sort in -k 2 $FLAGS", &input);
    check(&scratch, "$RUN join in in -k 1 --keep-order --select 1,3 $FLAGS", &input);
    let parts = "$RUN sort in -o out --parts 1000 --partition hash --compress zstd $FLAGS";
    check(&scratch, &format!("{parts} && $BYKEY sort out"), &sorted);
    check(&scratch, "$RUN sort in --limit 3 --temp-dir /proc $FLAGS", &sorted[..3 * 1010]);
}

#[test]
fn records_many_times_the_size_of_their_rows() {
    let scratch = Scratch::new();
    scratch.write("in", (0..300_000).map(|n| format!("{n}\t7\t8\n")).collect::<String>());
    let each = |column| {
        ["sum", "min", "max", "first", "last"].map(|name| format!("{name}:{column}")).join(",")
    };
    let (lists, cells) =
        ([each(1), each(2), each(3)].join(","), "\t7".repeat(5) + &"\t8".repeat(5));
    let expected: String =
        (0..300_000).map(|n| format!("{n}{}{cells}\n", format!("\t{n}").repeat(5))).collect();
    check(&scratch, &format!("$RUN group in -k 1:num --agg {lists} $FLAGS"), &expected);
}

#[test]
fn rows_of_a_hundred_kilobytes() {
    let (scratch, (input, sorted)) = (Scratch::new(), rows(1000, 100_000));
    scratch.write("in", input);
    check(&scratch, "$RUN sort in -k 1 $FLAGS", &sorted);
}

#[test]
fn rows_as_long_as_the_limit_among_short_ones() {
    let (scratch, short) = (Scratch::new(), rows(30_000, 1000).0);
    let input = [&short, &rows(8, 8 * MIB - 9).0, &short].map(String::as_str).concat();
    scratch.write("in", &input);
    let mut lines: Vec<_> = input.split_inclusive('\n').collect();
    lines.sort_by_key(|line| &line[..8]);
    check(&scratch, "$RUN sort in -k 1 $FLAGS", &lines.concat());
    lines.sort();
    check(&scratch, "cat in | $RUN sort $FLAGS", &lines.concat());
}

/// `count` rows of nearly `len` bytes amid short ones, in which the long cell is `column` of two, and
/// the same in order.
fn with_long_cells(count: usize, len: usize, column: usize) -> (String, String) {
    let long = (0..count).map(|nth| {
        let mut cells = [format!("{}{}", "x".repeat(len - 64), nth * 5 % 8), nth.to_string()];
        cells.rotate_left(column);
        format!("{}\t{}\n", cells[0], cells[1])
    });
    let short = |from: usize| (from..from + 2000).map(|n| format!("{n:08}\t{n:0999}\n"));
    let mut lines: Vec<String> = short(0).chain(long).chain(short(2000)).collect();
    let input = lines.concat();
    lines.sort();
    (input, lines.concat())
}

#[test]
fn long_cells_in_composite_keys() {
    let scratch = Scratch::new();
    for column in [0, 1] {
        let (input, sorted) = with_long_cells(3, 8 * MIB, column);
        scratch.write("in", &input);
        check(&scratch, "$RUN sort in -k 1,2 $FLAGS", &sorted);
        check(&scratch, "gzip -1 < in | $RUN group -k 1,2 --first 1 $FLAGS", &sorted);
        check(&scratch, "cat in | $RUN join - in -k 1,2 $FLAGS", &sorted);
        check(&scratch, "$RUN diff in in $FLAGS", "");
    }
}

#[test]
fn many_workers_take_turns_at_long_rows() {
    let (scratch, (input, sorted)) = (Scratch::new(), with_long_cells(6, 16 * MIB, 1));
    scratch.write("in", &input);
    scratch.shell("mkdir gz; split -n l/8 --filter 'gzip -1 > $FILE.gz' in gz/").ok();
    for (job, expected) in [
        ("cat in", &input),
        ("cat gz", &input),
        ("sort gz -k 1", &sorted),
        ("sort in -k 1 --compress gzip | gzip -d", &sorted),
        ("sort in -k 1 --select 1,1,2 | cut -f 2-", &sorted),
        ("group in -k 1 --agg first:2", &sorted),
    ] {
        let script = format!("$RUN {}", job.replacen(' ', " -m 130M -w 6 ", 1));
        assert!(within(130 * MIB, &scratch, &script).ok() == *expected, "a wrong result: {job}");
    }
}

#[test]
fn many_workers_with_rows_of_a_few_chunks() {
    for len in [1_100_000, 2_900_000] {
        let (scratch, (input, sorted)) = (Scratch::new(), rows(150 * MIB / len, len));
        scratch.write("in", input);
        let joined = within(130 * MIB, &scratch, "$RUN join in in -k 1 -m 130M -w 6 | cut -f 1,3");
        assert!(joined.ok() == sorted);
    }
}

#[test]
fn readers_of_a_quoted_file_pause_behind_one_that_waits_for_its_turn() {
    let scratch = Scratch::new();
    let row = |nth: usize| match nth % 3 {
        0 => format!("{nth},\"{}\"\n", "a line\n".repeat(MIB)),
        1 => format!("{nth},\"{}\"\n", "x".repeat(7 * MIB)),
        _ => format!("{nth},\"two\nlines\"\n").repeat(60_000),
    };
    let input: String = (0..6).map(row).collect();
    scratch.write("in.csv", &input);
    let cat = within(90 * MIB, &scratch, "$RUN cat in.csv -m 90M -w 4");
    assert!(cat.ok() == input);
    assert!(scratch.bykey("sort in.csv -k 1 --no-header -m 90M -w 2 --processes 2").ok() == input);
}

#[test]
fn long_keys_that_differ_only_at_their_ends() {
    let scratch = Scratch::new();
    let line = |end: usize| format!("{}{end:04}\n", "x".repeat(400_000));
    scratch.write("in", (0..200).map(|nth| line(nth * 7 % 200)).collect::<String>());
    check(&scratch, "$RUN sort in $FLAGS", &(0..200).map(line).collect::<String>());
}

#[test]
fn a_hot_join_key_larger_than_memory() {
    let scratch = Scratch::new();
    let hot = format!("hot\t{}\n", "x".repeat(1000)).repeat(80_000);
    scratch.write("many", &hot);
    scratch.write("one", "hot\n");
    check(&scratch, "$RUN join one many -k 1 $FLAGS", &hot);
    check(&scratch, "$RUN join many one -k 1 $FLAGS", &hot);
}

#[test]
fn an_endless_row_is_refused_with_its_line() {
    let scratch = Scratch::new();
    scratch.write("head", rows(30_000, 1000).0);
    for script in [
        "$RUN sort -m 64M -w 2 < <(cat head /dev/zero)",
        "truncate -s 1G head; $RUN sort head -m 64M -w 2",
    ] {
        within(64 * MIB, &scratch, script).fails(1, &["line 30001", "--memory"]);
    }
}

#[test]
fn a_job_that_fits_takes_little_more_than_its_input() {
    let (scratch, (input, sorted)) = (Scratch::new(), rows(150_000, 1000));
    scratch.write("in", &input);
    let most = input.len() * 13 / 10 + 16 * 150_000;
    assert!(within(most, &scratch, "$RUN sort in -k 1 -m 1G -w 2 --temp-dir /proc").ok() == sorted);
}
