//! What people type from habit either means what they expect or says what to type instead.

#[path = "support/mod.rs"]
mod support;

use support::Scratch;

fn with_rows() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("t", "b,2\na,10\n");
    scratch
}

#[test]
fn gnu_flags_get_bykeys_spelling() {
    for (command, advice) in [
        ("sort -n t", ":num"),
        ("sort -rn t", ":desc"),
        ("sort -k2,2n t", "-k 2:num"),
        ("sort -h t", "types"),
        ("sort -V t", ":natural"),
        ("sort -k2,2V t", "-k 2:natural"),
        ("sort -S 50% t", "--memory"),
        ("join -1 2 -2 1 t t", "--right-key"),
        ("join -a1 -k1 t t", "--how left"),
        ("join -k1 -o 1.1,2.2 t t", "--select"),
    ] {
        with_rows().bykey(command).fails(2, &[advice]);
    }
    with_rows().bykey("sort -h").stdin("1K\n").fails(2, &["-h"]);
}

#[test]
fn flags_of_other_tools_get_bykeys_spelling() {
    for (command, advice) in [
        ("sort t --by b", "write -k"),
        ("join t t --on b", "write -k"),
        ("sort t -k 1 --desc", ":desc"),
        ("cat t -H", "--no-header"),
        ("group t --sep , -k 1 --first 1", "write -d"),
        ("cat t --filter a=1", "--where"),
        ("sort t --add x=1", "--set"),
        ("cat t --head 3", "--limit"),
        ("join t t -k 1 --columns 1", "--select"),
        ("group t -k 1 --agg count --having count>1", "| bykey cat --where"),
        ("group t -k 1 --agg count --sort count", "| bykey sort -k"),
        ("group t -k 1 --agg avg:2", "write mean:2"),
        ("group t -k 1 --agg m=std:2", "write stddev:2"),
        ("group t -k 1 --agg 'sum(amount)'", "write sum:amount"),
        ("group t -k 1 --agg 'count(*)'", "write count"),
        ("group t -k 1 --agg 'count(distinct user)'", "write distinct:user"),
        ("group t -k 1 --agg p101:2", "p0 to p100"),
        ("group t -k 1 --agg mode:2", "median:COL"),
    ] {
        with_rows().bykey(command).fails(2, &[advice]);
    }
}

#[test]
fn a_number_before_other_cells_is_not_blamed_on_its_type() {
    let scratch = Scratch::new();
    let sort = |rows: &str| scratch.bykey("sort -k 1:num").stdin(rows);
    sort("3 pears\n10 figs\n").fails(1, &["-d ' '"]);
    sort("3;pears\n").fails(1, &["-d ';'"]);
    sort("      3 pears\n     10 figs\n").fails(1, &["-d blank"]);
    sort("3   pears\n10  figs\n").fails(1, &["-d blank"]);
}

#[test]
fn gnu_flags_that_exist_mean_the_same() {
    assert_eq!(with_rows().bykey("sort -t, -u -k2 t -q").ok(), "a,10\nb,2\n");
}

#[test]
fn explain_takes_a_form_or_leaves_a_file() {
    assert!(with_rows().bykey("sort --explain t").ok().contains("Scan t"));
    assert!(with_rows().bykey("sort --explain dot t").ok().starts_with("digraph"));
}

const COMMANDS: [&str; 6] = ["sort", "join", "group", "diff", "cat", "sql"];

/// Each program or command that runs a job, as a path and the words before its flags.
fn jobs() -> Vec<(&'static str, &'static str)> {
    let programs = [
        env!("CARGO_BIN_EXE_imei_join"),
        env!("CARGO_BIN_EXE_number_sort"),
        env!("CARGO_BIN_EXE_retention"),
        env!("CARGO_BIN_EXE_sessions"),
    ];
    let commands = COMMANDS.map(|command| (env!("CARGO_BIN_EXE_bykey"), command));
    commands.into_iter().chain(programs.map(|program| (program, ""))).collect()
}

/// What `flag` prints, which must end with examples. Rows on a pipe would make `sort -h` GNU's flag.
fn help((program, command): (&str, &str), flag: &str) -> String {
    let line = format!("\"$PROGRAM\" {command} {flag} </dev/null");
    let text = Scratch::new().shell(&line).env("PROGRAM", program).env("COLUMNS", "200").ok();
    let (_, examples) = text.split_once("\nExamples:\n").expect(&text);
    let name = program.rsplit('/').next().unwrap();
    assert!(examples.contains(&format!("{name} {command}")), "{text}");
    assert!(examples.lines().all(|line| line.starts_with("  ")), "{text}");
    text
}

#[test]
fn short_help_fits_on_one_screen_and_ends_with_examples() {
    let others = ["", "man", "completions"].map(|command| (env!("CARGO_BIN_EXE_bykey"), command));
    for job in jobs().into_iter().chain(others) {
        let text = help(job, "-h");
        assert!(text.lines().count() <= 40, "{text}");
        assert!(text.lines().all(|line| line.chars().count() <= 100), "{text}");
    }
}

#[test]
fn short_help_leaves_rare_flags_to_the_long_one() {
    for job in jobs() {
        let (short, long) = (help(job, "-h"), help(job, "--help"));
        assert!(short.contains("--memory") && short.contains("--help lists all"), "{short}");
        for flag in ["--retries", "--s3-auth", "--time-format", "--crlf", "--stats"] {
            assert!(long.contains(flag) && !short.contains(flag), "{flag} in {job:?}");
        }
    }
}

#[test]
fn man_pages_have_all_flags_and_their_examples_once() {
    for command in COMMANDS {
        let page = with_rows().bykey(&format!("man {command}")).ok();
        let (flags, examples) = page.split_once(".SH EXAMPLES").unwrap();
        assert!(flags.contains("retries") && !flags.contains("Examples:"), "{page}");
        assert!(examples.contains(&format!("bykey {command} ")), "{page}");
    }
    assert!(with_rows().bykey("completions bash").ok().contains("--right-key"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_standard_error_keeps_the_status() {
    assert_eq!(with_rows().shell("$BYKEY sort absent 2>/dev/full; echo $?").ok(), "1\n");
}

#[test]
fn text_is_not_written_under_another_formats_name() {
    with_rows().bykey("cat t -o t.avro").fails(2, &[".avro", "--output-format"]);
}

#[test]
fn a_group_without_a_reducer_or_a_key_says_what_to_add() {
    with_rows().bykey("group t -k 1").fails(2, &["what to write for each group", "--agg count"]);
    with_rows().bykey("group t --first 1").fails(2, &["need a key to group by"]);
}

#[test]
fn a_joined_column_of_an_input_without_a_header_is_named_as_in_expressions() {
    let scratch = Scratch::new();
    scratch.write("named.jsonl", "{\"id\":\"a\",\"n\":1}\n");
    scratch.write("plain", "a\x01x\x01y\n");
    let join = |flags| scratch.bykey(&format!("join {flags} -k 1 --output-format csv")).ok();
    assert_eq!(join("named.jsonl plain"), "id,n,c3,c4\na,1,x,y\n");
    assert_eq!(join("plain named.jsonl"), "id,c2,c3,n\na,x,y,1\n");
    assert_eq!(join("named.jsonl plain --where \"c4 = 'y'\" --select 1,3"), "id,c3\na,x\n");
}

#[test]
fn commands_of_other_tools_get_one_that_works() {
    let scratch = Scratch::new();
    scratch.write("FILE", "id\tname\tamount\n1\tann\t7\n");
    for word in ["head", "describe", "count", "convert", "filter", "cut", "uniq"] {
        let message = scratch.bykey(&format!("{word} FILE")).fails(2, &["has no command"]);
        scratch.bykey(message.split_once("write bykey ").unwrap().1).ok();
    }
    scratch.bykey("'select 1'").fails(2, &["bykey sql QUERY"]);
}

#[test]
fn a_descending_text_key_that_puts_missing_numbers_first_gets_a_note() {
    let notes = |key| {
        let sort = Scratch::new();
        sort.bykey(&format!("sort -k {key}")).stdin("a\t3750\nb\tNA\nc\t3800\n").run().stderr
    };
    assert!(notes("2:desc").contains("2:num:desc"));
    assert_eq!(notes("2"), "");
}
