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

#[test]
fn help_and_man_pages_have_examples() {
    for command in ["sort", "join", "group", "diff", "cat"] {
        assert!(with_rows().bykey(&format!("{command} --help")).ok().starts_with("Examples:"));
        let page = with_rows().bykey(&format!("man {command}")).ok();
        assert!(page.split_once(".SH EXAMPLES").unwrap().1.contains(&format!("bykey {command} ")));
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
