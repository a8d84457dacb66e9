//! The `retention` program.

use std::collections::{BTreeMap, BTreeSet};

use crate::epochs::{Counts, apply, count, publish, result, total};
use crate::support::Scratch;

const RETENTION: &str = env!("CARGO_BIN_EXE_retention");

#[test]
fn agrees_with_a_model_in_batch_and_on_each_day() {
    let (scratch, mut random) = (Scratch::new(), fastrand::Rng::with_seed(1));
    // They cross a month's end, and lack a day.
    let days = (0..14).filter(|&day| day != 3);
    let name = |day: usize| (if day < 5 { 20161126 + day } else { 20161201 + day - 5 }).to_string();
    let (mut cohorts, mut active, mut reports) = (BTreeMap::new(), BTreeSet::new(), Vec::new());
    for day in days {
        let (mut all_rows, mut active_rows) = (String::new(), String::new());
        for _ in 0..if day == 0 { 0 } else { 60 } {
            let (imei, wm) = (random.u32(..300), ["app", "web", "a,\"b"][random.usize(..3)]);
            cohorts.entry(imei).or_insert((day, wm));
            all_rows += &format!("{imei}\t{wm}\n");
        }
        for imei in (0..if day < 2 { 0 } else { 150 }).map(|_| random.u32(..350)) {
            active.insert((imei, day));
            active_rows += &format!("{imei}\n");
        }
        publish(&scratch, &format!("all/{}", name(day)), all_rows);
        publish(&scratch, &format!("active/{}", name(day)), active_rows);
        let mut table = BTreeMap::<_, [u32; 8]>::new();
        for (&imei, &(first, wm)) in &cohorts {
            for (later, cell) in table.entry((first, wm)).or_default().iter_mut().enumerate() {
                *cell += u32::from(later == 0 || active.contains(&(imei, first + later)));
            }
        }
        let line = |((first, wm), row): ((usize, &str), [u32; 8])| {
            let cell =
                |later: usize| if first + later > day { "".into() } else { row[later].to_string() };
            format!("{}\t{wm}\t{}\n", name(first), Vec::from_iter((0..8).map(cell)).join("\t"))
        };
        reports.push((name(day), table.into_iter().map(line).collect::<String>()));
    }

    for running in ["-w 1", "-w 3", "--processes 2 -w 2"] {
        let report = scratch.program(RETENTION, &format!("all active - {running}")).ok();
        assert_eq!(report, reports.last().unwrap().1);
    }
    for (until, running) in [(6, "-w 2"), (9, "--processes 2 -w 1"), (13, "-w 1")] {
        let flags = format!("all active out --follow --until {} {running}", name(until));
        scratch.program(RETENTION, &flags).ok();
    }
    let mut sum = Counts::new();
    for (day, report) in reports {
        apply(&mut sum, &result(&scratch, &format!("out/{day}")));
        assert_eq!(sum, count(&report), "{day}");
    }
}

#[test]
fn a_day_is_null_until_active_has_it_or_a_later_one() {
    let scratch = Scratch::new();
    for (epoch, rows) in [
        ("all/20161126", "a\tweb\n"),
        ("active/20161126", "a\n"),
        ("all/20161127", ""),
        ("active/20161127", "b\n"),
        ("all/20161128", "c\tapp\n"),
    ] {
        publish(&scratch, epoch, rows);
    }
    let report = "20161126\tweb\t1\t0\t\t\t\t\t\t\n20161128\tapp\t1\t\t\t\t\t\t\t\n";
    assert_eq!(scratch.program(RETENTION, "all active -").ok(), report);
    let hive = scratch.program(RETENTION, "all active - --output-format hive").ok();
    assert!(hive.starts_with(&format!("20161126\x01web\x011\x010{}\n", "\x01\\N".repeat(6))));

    // Nobody is active on the 30th.
    publish(&scratch, "active/20161130", "");
    publish(&scratch, "all/20161130", "");
    scratch.program(RETENTION, "all active out --follow --until 20161130").ok();
    let report = "20161126\tweb\t1\t0\t0\t0\t0\t\t\t\n20161128\tapp\t1\t0\t0\t\t\t\t\t\n";
    assert_eq!(scratch.program(RETENTION, "all active -").ok(), report);
    assert_eq!(total(&scratch, "out"), count(report));
}

#[test]
fn refuses_a_directory_that_is_no_day() {
    let scratch = Scratch::new();
    publish(&scratch, "all/monday", "1\tapp\n");
    publish(&scratch, "active/monday", "1\n");
    scratch.program(RETENTION, "all active -").fails(1, &["monday", "20161126"]);
}

#[test]
fn without_follow_each_row_has_the_day_of_its_own_directory() {
    let scratch = Scratch::new();
    scratch.write("all/dt=2016-11-26/hour=1/part-0", "a\tweb\n");
    scratch.write("all/dt=2016-11-26/hour=2/part-0", "b\tweb\nno wm\n");
    scratch.write("all/dt=2016-11-27/_SUCCESS", "");
    scratch.write("all/dt=2016-11-28/part-0", "c\tapp\na\tapp\n");
    scratch.write("active/dt=2016-11-27/part-0", "a\nc\n");
    scratch.write("active/dt=2016-11-29/part-0", "a\nb\nc\n");
    let report = "2016-11-26\tweb\t2\t1\t0\t2\t\t\t\t\n2016-11-28\tapp\t1\t1\t\t\t\t\t\t\n";
    for running in ["-w 2", "--processes 2 -w 1"] {
        let flags = format!("all active - --bad-rows bad {running}");
        let outcome = scratch.program(RETENTION, &flags).run();
        assert!(outcome.status.success() && outcome.stdout == report.as_bytes(), "{outcome}");
        assert_eq!(scratch.text("bad"), "no wm\n");
    }
}

#[test]
fn a_directory_that_wrote_days_with_their_prefix_goes_on_without_it() {
    let scratch = Scratch::new();
    for day in ["dt=20161126", "dt=20161127"] {
        publish(&scratch, &format!("all/{day}"), "a\tweb\n");
        publish(&scratch, &format!("active/{day}"), "a\n");
    }
    // Make what version 2 of the journal left after the first day.
    scratch.program(RETENTION, "all active out --follow --until dt=20161126").ok();
    let script = r#"sed -i 's/"version":3/"version":2/' out/_journal
        sed -i 's/20161126/dt=&/' out/dt=20161126/part*"#;
    scratch.shell(script).ok();
    scratch.program(RETENTION, "all active out --follow --until dt=20161127").ok();
    assert_eq!(total(&scratch, "out"), count("20161126\tweb\t1\t1\t\t\t\t\t\t\n"));
}
