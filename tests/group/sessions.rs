//! The program `sessions`.

use fastrand::Rng;

use crate::support::{Program, Scratch, assert_same, seeds};
use crate::table::time;

fn sessions(scratch: &Scratch, arguments: &str) -> Program {
    scratch.program(env!("CARGO_BIN_EXE_sessions"), arguments)
}

#[test]
fn sessions_match_the_model() {
    for seed in seeds(12) {
        let (rng, scratch) = (&mut Rng::with_seed(seed), Scratch::new());
        let (gap, flag) = rng.choice([(1800, ""), (0, "--gap 0s"), (5400, "--gap 1h30m")]).unwrap();
        let event = |_| {
            let seconds = rng.i64(0..100) * 900 + rng.i64(0..2);
            (format!("u{}", rng.u32(..150)), seconds, time(seconds, rng).0)
        };
        let mut events: Vec<_> = (0..4000).map(event).collect();
        let rows = events.iter().map(|(user, _, time)| format!("{user}\t{time}\tclick\n"));
        scratch.write("in", rows.collect::<String>());
        let running = rng.choice(["-w 1", "-w 3", "--processes 2 -w 2"]).unwrap();
        sessions(&scratch, &format!("in out --parts {} {flag} {running}", rng.u8(1..4))).ok();

        events.sort_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
        let expected: String = (events.chunk_by(|a, b| a.0 == b.0 && b.1 - a.1 <= gap))
            .map(|run| {
                format!("{}\t{}\t{}\t{}\n", run[0].0, run[0].2, run[run.len() - 1].2, run.len())
            })
            .collect();
        assert_same(&scratch.parts("out").concat(), expected.as_bytes(), &format!("seed {seed}"));
    }
}

#[test]
fn a_csv_file_gets_a_header_and_keeps_its_time_cells() {
    let scratch = Scratch::new();
    scratch.write("in.csv", "who,when\n\"a,b\",\"27/11/2016\"\n\"a,b\",26/11/2016\n");
    assert_eq!(
        sessions(&scratch, "in.csv - --header --gap 1d --time-format %d/%m/%Y").ok(),
        "user,start,end,events\n\"a,b\",26/11/2016,\"27/11/2016\",2\n"
    );
}

#[test]
fn a_missing_time_is_a_bad_row() {
    let scratch = Scratch::new();
    scratch.write("in", "a\t2016-11-26\na\t\n");
    sessions(&scratch, "in out").fails(1, &["in, line 2, column 2", "missing"]);
    assert_eq!(
        sessions(&scratch, "in - --bad-rows bad").run().stdout,
        b"a\t2016-11-26\t2016-11-26\t1\n"
    );
    assert_eq!(scratch.text("bad"), "a\t\n");
}

#[test]
fn the_gap_needs_a_unit_and_the_help_says_what_it_does() {
    let scratch = Scratch::new();
    for gap in ["30", "-5m", "1month"] {
        sessions(&scratch, &format!("in out --gap={gap}")).fails(2, &["such as 30m"]);
    }
    let help = sessions(&scratch, "--help").ok();
    assert!(help.contains("for each session") && help.contains("--memory"), "{help}");
}
