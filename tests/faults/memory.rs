//! `--memory` bounds the peak resident size, whatever the input's shape.

use std::sync::LazyLock;

use crate::rows;
use crate::support::{Outcome, Scratch, has_tool};

const MIB: usize = 1 << 20;

/// The row limit of small budgets, up to 40M a worker.
const LIMIT: usize = 5 * MIB / 4;

/// What an optimised program has resident when it sorts one line.
const OPTIMISED_CODE: usize = 9 * MIB;

/// How much more this program has, if it is unoptimised.
static UNOPTIMISED_CODE: LazyLock<usize> = LazyLock::new(|| {
    let scratch = Scratch::new();
    scratch.shell("echo a > in; env time -f %M -o peak $BYKEY sort in -m 30M -w 1").ok();
    if cfg!(debug_assertions) { peak(&scratch).saturating_sub(OPTIMISED_CODE) } else { 0 }
});

fn peak(scratch: &Scratch) -> usize {
    scratch.text("peak").lines().last().unwrap().parse::<usize>().unwrap() << 10
}

/// Runs `script`, in which `$RUN` is the program, and asserts that it peaked within `most` bytes.
#[track_caller]
fn within(most: usize, scratch: &Scratch, script: &str) -> Outcome {
    if !has_tool("time") {
        return scratch.shell(&format!("RUN=$BYKEY; {script}")).run();
    }
    let outcome = scratch.shell(&format!("RUN=\"env time -f %M -o peak $BYKEY\"; {script}")).run();
    let peak = peak(scratch);
    assert!(peak <= most + *UNOPTIMISED_CODE, "{} MiB: {outcome}", peak / MIB);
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
    let input = [&short, &rows(24, LIMIT - 9).0, &short].map(String::as_str).concat();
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
        let (input, sorted) = with_long_cells(8, LIMIT, column);
        scratch.write("in", &input);
        check(&scratch, "$RUN sort in -k 1,2 $FLAGS", &sorted);
        check(&scratch, "gzip -1 < in | $RUN group -k 1,2 --first 1 $FLAGS", &sorted);
        check(&scratch, "cat in | $RUN join - in -k 1,2 $FLAGS", &sorted);
        check(&scratch, "$RUN diff in in $FLAGS", "");
    }
}

#[test]
fn many_workers_take_turns_at_long_rows() {
    let (scratch, (input, sorted)) = (Scratch::new(), with_long_cells(8, LIMIT, 1));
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
fn many_workers_with_rows_of_about_a_chunk() {
    for len in [700_000, 1_300_000] {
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
        0 => format!("{nth},\"{}\"\n", "a line\n".repeat(LIMIT / 7 - 1)),
        1 => format!("{nth},\"{}\"\n", "x".repeat(LIMIT - 9)),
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

/// The least budgets of one worker and of several, and one whose row limit is its share's 32nd: the
/// bytes, the flags and the row limit.
const BUDGETS: [(usize, &str, usize); 3] = [
    (30 * MIB, "-m 30M -w 1", LIMIT),
    (70 * MIB, "-m 70M -w 3", LIMIT),
    (64 * MIB, "-m 64M -w 1", 2 * MIB),
];

/// A cell that makes a row of nearly `len` bytes. Such cells are in the order of `nth`.
fn long_cell(len: usize, nth: usize) -> String {
    format!("{}{nth:04}", "x".repeat(len - 24))
}

/// `row(nth)` for each of `range`.
fn lines(range: impl IntoIterator<Item = usize>, row: impl Fn(usize) -> String) -> String {
    range.into_iter().map(|nth| row(nth) + "\n").collect()
}

/// Checks that `bykey JOB` prints `expected` within a budget.
#[track_caller]
fn check_in((most, flags, _): (usize, &str, usize), scratch: &Scratch, job: &str, expected: &str) {
    let output = within(most, scratch, &format!("$RUN {job} {flags}")).ok();
    assert!(output == expected, "a wrong result: {job} {flags}");
}

#[test]
fn the_row_limit_is_a_share_of_each_workers_memory() {
    let limit = |memory: usize, workers| bykey::Budget::new(memory * MIB, 0, workers).unwrap().row;
    assert_eq!([limit(30, 1), limit(1290, 64)], [LIMIT; 2]);
    assert_eq!([limit(1024, 4), limit(4096, 2), limit(1 << 20, 2)], [8, 64, 64].map(|n| n * MIB));
    let scratch = Scratch::new();
    scratch.write("in", format!("a\n{}\n", "x".repeat(2 * MIB)));
    scratch.bykey("sort in -m 64M -w 2").fails(1, &["line 2", "--memory"]);
    assert!(scratch.bykey("sort in -m 64M -w 1").ok() == scratch.text("in"));
}

#[test]
fn diffs_of_rows_at_the_limit() {
    for budget @ (.., len) in BUDGETS {
        let scratch = Scratch::new();
        for (format, separator, quote) in [("tsv", '\t', ""), ("csv", ',', "\"\"")] {
            let cell = |nth| match quote {
                "" => long_cell(len, nth),
                _ => format!("\"{quote}{}\"", long_cell(len, nth)),
            };
            let row = |key: usize, nth| format!("{key}{separator}{}", cell(nth));
            scratch.write(&format!("old.{format}"), lines(0..6, |key| row(key, 2 * key)));
            scratch.write(&format!("new.{format}"), lines(0..6, |key| row(key, 2 * key + 1)));
            let expected = lines(0..12, |nth| {
                format!("{}{separator}{}", ["-1", "+1"][nth % 2], row(nth / 2, nth))
            });
            for keys in ["1", "1,2"] {
                let job = format!("diff old.{format} new.{format} --no-header -k {keys}");
                check_in(budget, &scratch, &job, &expected);
            }
        }
    }
}

#[test]
fn joins_that_keep_the_order_of_rows_at_the_limit() {
    for budget @ (.., len) in BUDGETS {
        let (scratch, cell) = (Scratch::new(), |key| long_cell(len, key));
        let keys = || (0..12).map(|nth| nth * 5 % 12);
        scratch.write("in", lines(keys(), |key| format!("{key}\t{}", cell(key))));
        let expected = lines(keys(), |key| format!("{key}\t{0}\t{0}", cell(key)));
        check_in(budget, &scratch, "join in in -k 1 --keep-order", &expected);
    }
}

#[test]
fn aggregates_of_a_long_cell_fit_or_are_refused() {
    for budget @ (most, flags, len) in BUDGETS {
        let (scratch, cell) = (Scratch::new(), |nth| long_cell(len, nth));
        scratch.write("in", lines(0..12, |nth| format!("{}\t{}", nth % 3, cell(nth))));
        let expected = lines(0..3, |key| format!("{key}\t{}\t{}", cell(key), cell(key + 9)));
        for picks in ["first:2,last:2", "min:2:text,max:2:text"] {
            check_in(budget, &scratch, &format!("group in -k 1 --agg {picks}"), &expected);
        }
        let all = "first:2,last:2,min:2:text,max:2:text,min:2:nocase,max:2:nocase,distinct:2";
        within(most, &scratch, &format!("$RUN group in -k 1 --agg {all} {flags}"))
            .fails(1, &["--agg", "--memory"]);
        scratch.bykey(&format!("group in -k 1 --agg {all} -m 256M -w 1")).ok();

        // Each row is the best in one column, so only the reducer meets all of the long cells.
        let row = |nth| format!("k{}{}{}", "\t".repeat(nth + 1), cell(nth), "\t".repeat(23 - nth));
        scratch.write("wide", lines(0..24, |nth| row(nth).replacen("xxxxxxxxxx", "", 1)));
        let each: Vec<_> = (2..26).map(|column| format!("max:{column}:text")).collect();
        within(most, &scratch, &format!("$RUN group wide -k 1 --agg {} {flags}", each.join(",")))
            .fails(1, &["--agg", "--memory"]);
    }
}

/// Writes epochs `0..count` of `rows` under `dir`, and returns the flags that follow them into `out`.
fn epochs(scratch: &Scratch, dir: &str, count: usize, rows: impl Fn(usize) -> String) -> String {
    for epoch in 0..count {
        scratch.write(&format!("{dir}/{epoch:02}/part"), rows(epoch));
        scratch.write(&format!("{dir}/{epoch:02}/_SUCCESS"), "");
    }
    format!("--follow --until {:02} -o out", count - 1)
}

#[test]
fn live_jobs_of_rows_at_the_limit() {
    for (most, flags, len) in BUDGETS {
        let (scratch, cell) = (Scratch::new(), |nth| long_cell(len, nth));
        let rows = |epoch| lines(0..4, |key| format!("{key}\t{}", cell(epoch)));
        let follow = epochs(&scratch, "in", 3, rows);
        let change = |copies: usize| {
            let row = |key, epoch| format!("{key}{}", format!("\t{}", cell(epoch)).repeat(copies));
            lines(0..4, |key| format!("-1\t{}\n+1\t{}", row(key, 1), row(key, 2)))
        };
        for (job, copies) in [("join in in --window 1", 2), ("group in --agg max:2:text", 1)] {
            let script =
                format!("rm -rf out; $RUN {job} -k 1 {follow} {flags} && cat out/02/part*");
            assert!(within(most, &scratch, &script).ok() == change(copies), "{script}");
        }
        let job = format!("group in -k 1,2 --first 1 {follow}");
        within(most, &scratch, &format!("rm -rf out; $RUN {job} {flags}"))
            .fails(1, &["keys", "--memory"]);
        scratch.bykey(&format!("{job} -m 256M -w 1")).ok();
    }
}

#[test]
fn a_long_window_of_rows_at_the_limit() {
    let (scratch, row) = (Scratch::new(), |epoch| format!("k\t{}\n", long_cell(LIMIT, epoch)));
    let follow = epochs(&scratch, "in", 26, row);
    let job = format!("group in -k 1 --first 1 --window 25 {follow} -m 30M -w 1");
    let change = within(30 * MIB, &scratch, &format!("$RUN {job} && cat out/25/part*")).ok();
    assert!(change == format!("-1\t{}+1\t{}", row(0), row(1)));
}

#[test]
fn rows_at_the_limit_between_processes() {
    let (scratch, cell) = (Scratch::new(), |nth| long_cell(LIMIT, nth));
    let keys = || (0..24).map(|nth| nth * 7 % 24);
    scratch.write("in", lines(keys(), |key| format!("{key:02}\t{}", cell(key))));
    scratch.write("none", "");
    let joined = lines(keys(), |key| format!("{key:02}\t{0}\t{0}", cell(key)));
    let added = lines(0..24, |key| format!("+1\t{key:02}\t{}", cell(key)));
    // GNU time gives the largest of the processes.
    for budget in [
        (44 * MIB, "-m 44M -w 1 --processes 2", LIMIT),
        (86 * MIB, "-m 86M -w 2 --processes 3", LIMIT),
    ] {
        check_in(budget, &scratch, "join in in -k 1 --keep-order", &joined);
        check_in(budget, &scratch, "diff none in -k 1", &added);
    }
}

#[test]
fn a_hot_group_with_a_long_order_is_split_once() {
    let scratch = Scratch::new();
    let row = |nth: usize| format!("hot\t{nth:08}{}", "x".repeat(8000));
    scratch.write("in", lines((0..6000).map(|nth| nth * 3571 % 6000), row));
    scratch.write("none", "");
    let added = lines(0..6000, |nth| format!("+1\t{}", row(nth)));
    // Each copy of the long cell is written twice, and `diff` also holds back the rows that it adds.
    for (job, expected, copies) in [
        ("diff none in -k 1", &added, 3),
        ("group in -k 1 --order-by 2 --first 9999", &lines(0..6000, row), 4),
        ("group in -k 1 --agg distinct:2", &"hot\t6000\n".to_owned(), 2),
    ] {
        check_in(BUDGETS[0], &scratch, &format!("{job} --stats stats"), expected);
        let stats: serde_json::Value = serde_json::from_str(&scratch.text("stats")).unwrap();
        let spilled = stats["workers"][0]["bytes_spilled"].as_u64().unwrap() as usize;
        assert!(spilled < added.len() * copies * 11 / 10, "{job}: {spilled} of {}", added.len());
    }
}

#[test]
fn a_diff_of_short_rows_under_one_key() {
    let (scratch, row) = (Scratch::new(), |nth: usize| format!("hot\t{nth:040}"));
    scratch.write("old", lines(0..400_000, row));
    scratch.write("new", lines((1..=400_000).rev(), row));
    let expected = format!("-1\t{}\n+1\t{}\n", row(0), row(400_000));
    check_in((50 * MIB, "-m 50M -w 2", LIMIT), &scratch, "diff old new -k 1", &expected);
}

#[test]
fn a_reducers_line_in_a_container_has_the_row_limit() {
    let scratch = Scratch::new();
    scratch.write("in", "a\n");
    let job = |reducer: &str, output: &str| {
        let script = format!("$RUN group in -k 1 --exec '{reducer}' -o {output} -m 30M -w 1");
        within(30 * MIB, &scratch, &script)
    };
    scratch.write("longest", lines(0..9, |_| "x".repeat(LIMIT)));
    scratch.write("longer", "x".repeat(LIMIT + 1) + "\nshort\n");
    for output in ["out.rc", "out.seq"] {
        for reducer in ["cat /dev/zero", "cat longer"] {
            job(reducer, output).fails(1, &["reducer", "line", "--memory"]);
        }
        job("cat longest", output).ok();
        assert!(scratch.bykey(&format!("cat {output}")).ok() == scratch.text("longest"));
    }
    job("cat longer", "out.gz").ok();
}

#[test]
fn a_column_that_is_selected_many_times_lowers_the_row_limit() {
    let scratch = Scratch::new();
    let flags = format!("-k 1 --select {} -m 30M -w 1", ["2"; 32].join(","));
    for job in ["sort in", "join in in"] {
        scratch.write("in", format!("a\t{}\n", long_cell(LIMIT, 0)));
        within(30 * MIB, &scratch, &format!("$RUN {job} {flags}"))
            .fails(1, &["line 1", "--memory"]);
        scratch.write("in", format!("a\t{}\n", long_cell(LIMIT / 16, 0)));
        let output = within(30 * MIB, &scratch, &format!("$RUN {job} {flags}")).ok();
        assert!(output == [&long_cell(LIMIT / 16, 0)[..]; 32].join("\t") + "\n");
    }
}

#[test]
fn a_line_of_a_million_empty_cells_is_too_wide_for_an_rcfile() {
    let scratch = Scratch::new();
    scratch.write("one", "a\n");
    scratch.write("wider", "\t".repeat(1_000_000) + "\n");
    scratch.write("widest", "\t".repeat(65_535) + "\n");
    for job in ["cat INPUT", "group one -k 1 --exec 'cat INPUT'"] {
        let run = |input: &str, output: &str| {
            let script = format!("$RUN {} -o {output} -m 30M -w 1", job.replace("INPUT", input));
            within(30 * MIB, &scratch, &script)
        };
        run("wider", "out.rc").fails(1, &["1000001 columns", "SequenceFile"]);
        run("wider", "out.seq").ok();
        run("widest", "out.rc").ok();
        assert!(scratch.bykey("cat out.rc").ok() == scratch.text("widest"));
    }
}

#[test]
fn fifty_thousand_small_files() {
    // Their rows overflow what the list of files leaves of the arena.
    let (scratch, row) = (Scratch::new(), |key: usize| format!("{key:03}\t{:399}", "x"));
    let part = |nth: usize| format!("in/part-{nth:05}");
    for nth in 0..100 {
        scratch.write(&part(nth), row(nth) + "\n");
    }
    // Links are far quicker to make than files.
    for nth in 100..50_000 {
        std::fs::hard_link(scratch.path(&part(nth % 100)), scratch.path(&part(nth))).unwrap();
    }
    check_in(BUDGETS[0], &scratch, "sort in -k 1", &lines(0..50_000, |nth| row(nth / 500)));
}

#[test]
fn a_window_s_partition_and_frames_several_times_the_memory() {
    const ROWS: usize = 200_000;
    let scratch = Scratch::new();
    let line = |n: usize| format!("{n}\t{n:06}{}\n", "x".repeat(1000));
    scratch.write("in", (0..ROWS).rev().map(line).collect::<String>());
    let query = "SELECT c1, count(*) OVER whole, lead(c1, 90000, -1) OVER sorted, \
        first_value(c2) OVER (sorted ROWS 100000 PRECEDING) FROM 'in' \
        WINDOW sorted AS (ORDER BY c1), \
        whole AS (sorted ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)";
    let row = |n: usize| {
        let later = if n + 90_000 < ROWS { n as i64 + 90_000 } else { -1 };
        format!("{n}\t{ROWS}\t{later}\t{:06}\n", n.saturating_sub(100_000))
    };
    let expected: String = (0..ROWS).map(row).collect();
    check(&scratch, &format!("$RUN sql \"{query}\" --no-header $FLAGS | tr -d x"), &expected);
}

#[test]
fn typed_outputs_of_a_thousand_columns_and_of_many_parts() {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(1));
    // Cells of one or two digits grow the most on their way into columns.
    let row = |_| Vec::from_iter((0..1000).map(|_| random.u8(..20).to_string())).join("\t") + "\n";
    scratch.write("wide", String::from_iter((0..4000).map(row)));
    for output in ["out.parquet", "out.arrow", "out.jsonl"] {
        check(&scratch, &format!("$RUN sort wide -k 1:num -o {output} $FLAGS"), "");
    }
    // Row groups that do not compress wait on disk.
    let row = |_| String::from_iter((0..200).map(|_| random.alphanumeric())) + "\n";
    scratch.write("long", String::from_iter((0..300_000).map(row)));
    for parts in [2, 1000] {
        let job = format!("sort long --parts {parts} --output-format parquet -o parts{parts}");
        check(&scratch, &format!("ulimit -n 64; $RUN {job} $FLAGS"), "");
        assert_eq!(scratch.parts(&format!("parts{parts}")).len(), parts);
    }
}

/// A sum is kept in a word, at the scale of its column. The last terms have a scale where none of them fits.
#[test]
fn a_full_table_of_sums_and_then_terms_of_a_greater_scale() {
    let (scratch, columns, keys) = (Scratch::new(), 128, 1850);
    let row = |key: usize, term: &str| format!("{key}{}\n", format!("\t{term}").repeat(columns));
    let rows = |times| (0..keys).map(|key| row(key, "99").repeat(times)).collect::<String>();
    scratch.write("in", rows(2) + &rows(1) + &row(1, "0.00000000000000001").repeat(300));
    let sums = Vec::from_iter((2..columns + 2).map(|column| format!("sum:{column}"))).join(",");
    let script = format!("$RUN group in -k 1:num --agg {sums} -m 40M -w 1");
    let total = |key| row(key, if key == 1 { "297.00000000000000300" } else { "297" });
    let output = within(40 * MIB, &scratch, &script).ok();
    assert!(output == (0..keys).map(total).collect::<String>(), "a wrong result");
}
