//! Numbers, times and natural order as people write them, and the advice for cells that are not read.

use crate::support::Scratch;

fn with(rows: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("t", rows);
    scratch
}

#[test]
fn grouped_numbers_and_dotted_dates_need_no_flag() {
    let scratch = with(
        "a\t1,250.50\t26.11.2016\na\tn/a\t#N/A\na\t-1,250,000\t03.12.2016 08:00\na\t980\t4.3.2016\n",
    );
    let aggregates = "sum:2,min:2,max:2,min:3:time,max:3:time";
    assert_eq!(
        scratch.bykey(&format!("group t -k 1 --agg {aggregates}")).ok(),
        "a\t-1247769.50\t-1,250,000\t1,250.50\t4.3.2016\t03.12.2016 08:00\n"
    );
    assert_eq!(
        scratch.bykey("sort t -k 2:num --select 2").ok(),
        "-1,250,000\n980\n1,250.50\nn/a\n"
    );
}

#[test]
fn a_lone_comma_is_read_as_the_flags_say() {
    let scratch = with("a\t1,250\na\t2\n");
    let sum = |flags: &str| scratch.bykey(&format!("group t -k 1 --agg sum:2 {flags}"));
    sum("").fails(1, &["--thousands", "--decimal-comma"]);
    assert_eq!(sum("--thousands").ok(), "a\t1252\n");
    assert_eq!(sum("--decimal-comma").ok(), "a\t3,250\n");
    sum("--thousands --decimal-comma").fails(2, &["--thousands"]);
}

#[test]
fn natural_keys_work_wherever_keys_do() {
    let scratch = with("chr10\tx\nchr02\tx\nchr2\ty\nchrX\ty\nchr2\tx\n");
    let run = |line: &str| scratch.bykey(line).ok().replace('\t', ":").replace('\n', " ");
    assert_eq!(run("sort t -k 1:natural,2"), "chr2:x chr2:y chr02:x chr10:x chrX:y ");
    assert_eq!(run("sort t -k 2,1:natural:desc"), "chr10:x chr02:x chr2:x chrX:y chr2:y ");
    assert_eq!(run("group t -k 1:natural --agg count"), "chr2:2 chr02:1 chr10:1 chrX:1 ");
    assert_eq!(
        run("group t -k 2 --agg min:1:natural,max:1:natural,distinct:1:natural"),
        "x:chr2:chr10:3 y:chr2:chrX:2 "
    );
    scratch.write("wanted", "chr02\n");
    assert_eq!(run("join t wanted -k 1:natural"), "chr02:x ");

    run("sort t -k 1:natural --select 1 --cuts chr3 -o cut");
    assert_eq!(scratch.text_parts("cut"), ["chr2\nchr2\nchr02\n", "chr10\nchrX\n"]);
    let hashed = |kind: &str| {
        run(&format!("group t -k 1:{kind} --agg count --parts 7 -o {kind}"));
        scratch.text_parts(kind)
    };
    assert_eq!(hashed("natural"), hashed("text"));
}

#[test]
fn huge_and_tiny_terms_add_up_exactly() {
    let scratch = with(&"a\t1e8000\na\t-1e-8000\na\t1\n".repeat(1000));
    let (zeros, nines) = ("0".repeat(7997), "9".repeat(7997));
    let expected = format!("a\t1000{zeros}999.{nines}000\n");
    assert_eq!(scratch.bykey("group t -k 1 --agg sum:2").ok(), expected);
}

#[test]
fn advice_on_a_number_works_when_followed() {
    let (sort, sum) = ("sort -k 1:num", "group -k 1 --agg sum:1");
    for (rows, advice, flags) in [
        ("n\n1\n", "--header", "--header"),
        ("1\nx\n", "--bad-rows FILE", "--bad-rows bad"),
        ("1\n1e1234567890123456789\n", "--bad-rows FILE", "--bad-rows bad"),
        ("1.250,50\n", "--decimal-comma", "--decimal-comma"),
        ("1.250.000\n", "--decimal-comma", "--decimal-comma"),
        ("3,\"a,b\"\n", "--format csv", "--format csv --no-header"),
        ("3,5\n", "--format csv", "--format csv --no-header"),
        ("3|a\n", "-d '|'", "-d '|'"),
    ] {
        // `group` notices a separator before it reads any cell.
        for job in [sort, sum].into_iter().filter(|&job| job == sort || !rows.contains([',', '|']))
        {
            let scratch = Scratch::new();
            scratch.bykey(job).stdin(rows).fails(1, &[advice]);
            // A note on bad rows is no failure.
            let followed = scratch.shell(&format!("$BYKEY {job} {flags} 2>/dev/null"));
            assert_eq!(followed.stdin(rows).ok().lines().last().map(str::is_empty), Some(false));
        }
    }
    let scratch = Scratch::new();
    scratch.bykey(&format!("{sort} --decimal-comma")).stdin("1.5\n").fails(1, &["leave that flag"]);
    scratch.bykey(sort).stdin("v1.10\n").fails(1, &[":natural", ":text"]);
    scratch.bykey(sort).stdin("26.11.2016\n").fails(1, &["use the type :time"]);
    scratch.bykey(sum).stdin("1\n-\n").fails(1, &["--null '-'"]);
    scratch.bykey("group -k 1 --agg sum:1:num").stdin("1\n").fails(2, &["leave out :num"]);
    for (cell, flags) in [("x", ""), ("x", "--decimal-comma"), ("3 x", ""), ("2016-11-26", "")] {
        let message = scratch.bykey(&format!("{sum} {flags}")).stdin(cell).fails(1, &[cell]);
        assert!(!message.contains("use the type"), "{message}");
    }
}

#[test]
fn the_patterns_that_an_error_offers_read_its_cell() {
    for (cell, patterns) in [
        ("26/11/2016", &["%d/%m/%Y"][..]),
        ("03/04/2016", &["%d/%m/%Y", "%m/%d/%Y"]),
        ("26-11-2016 13:04:05", &["%d-%m-%Y %H:%M:%S"]),
        ("11/26/16 1:02 PM", &["%m/%d/%y %I:%M %p"]),
        ("11.26.2016", &["%m.%d.%Y"]),
        ("2016-26-11", &["%Y-%d-%m"]),
        ("1480163696", &["%s"]),
        ("1480163696.25", &["%s%.f"]),
        ("1480163696250", &[]),
    ] {
        let scratch = with(cell);
        let message = scratch.bykey("sort t -k 1:time").fails(1, &[cell]);
        let offered: Vec<_> = message.split('\'').skip(1).step_by(2).collect();
        assert_eq!(offered, patterns, "{message}");
        for pattern in offered {
            scratch.bykey(&format!("sort t -k 1:time --time-format '{pattern}'")).ok();
        }
    }
}
