//! An exchange's messages do not shrink as workers are added.

use bykey::Budget;

use crate::support::{Scratch, assert_same, run_in_process};

#[test]
fn messages_follow_the_bytes_and_not_the_workers() {
    const CHUNK: usize = 20_000;
    let scratch = Scratch::new();
    let mut lines =
        Vec::from_iter((0..20_000).map(|row| format!("{:0199}\n", row * 7919 % 20_011)));
    scratch.write("in", lines.concat());
    lines.sort();
    let chunks = lines.concat().len() / CHUNK;
    for workers in [4, 16] {
        let usual = Budget::new(1 << 30, 0, workers).unwrap();
        let budget = Budget { chunk: CHUNK, range: CHUNK, ..usual };
        run_in_process(&scratch, "sort @in -q -o @out --stats @stats", budget).unwrap();
        assert_same(&scratch.read("out"), lines.concat().as_bytes(), "sort");
        let stats: serde_json::Value = serde_json::from_slice(&scratch.read("stats")).unwrap();
        let sent = |worker: &serde_json::Value| worker["messages_sent"].as_u64().unwrap() as usize;
        let messages: usize = stats["workers"].as_array().unwrap().iter().map(sent).sum();
        // Each worker may send every other a last, short one.
        let most = chunks / 4 + workers * workers;
        assert!((1..=most).contains(&messages), "{messages} messages of {workers} workers");
    }
}
