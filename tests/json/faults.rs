//! Lines that cannot be read.

use crate::support::Scratch;
use crate::{assert_prints, script, with};

const GOOD: &str = "{\"a\":1,\"b\":\"x\"}\n";

#[test]
fn a_bad_line_is_named_or_set_aside() {
    let deep = format!("{{\"a\":1,\"b\":{}1{}}}", "[".repeat(300), "]".repeat(300));
    let cases: [(&[u8], &str); 14] = [
        (b"{\"a\":1,\"b\":\"x", "ends inside"),
        (b"{\"a\":1,\"b\":[1,", "ends inside"),
        (b"{\"a\":01,\"b\":\"x\"}", "byte 7"),
        (b"{\"a\":1.,\"b\":\"x\"}", "invalid number"),
        (b"{\"a\":1,\"b\":\"x\",}", "trailing comma"),
        (b"{\"a\":1,\"b\":\"\\q\"}", "invalid escape"),
        (b"{\"a\":1,\"b\":\"\t\"}", "control character"),
        (b"{\"a\":1,\"b\":nullx}", "malformed"),
        (b"{\"a\":1,\"b\":\"\xe9\"}", "--encoding"),
        (b"{\"a\":1,\"b\":\"x\"}{\"a\":2}", "second JSON object"),
        (b"[1]", "an array, not a JSON object"),
        (b"WARN disk full", "\"WARN disk full\" is not"),
        (b"{\"a\":1,\"a\":2}", "two different values"),
        (deep.as_bytes(), "more than 200 deep"),
    ];
    let scratch = Scratch::new();
    for (line, problem) in cases {
        scratch.write("a.jsonl", [GOOD.as_bytes(), b"\n", line, b"\n", GOOD.as_bytes()].concat());
        scratch.bykey("group a.jsonl --agg sum:a").fails(1, &["a.jsonl, line 3", problem]);
        let query = "csv sql 'SELECT sum(a) AS n FROM \"a.jsonl\"' --bad-rows bad";
        assert_prints(&scratch, &[(query, "n\n2\n")]);
        assert_eq!(scratch.read("bad"), [line, b"\n"].concat());
    }
}

#[test]
fn what_the_job_does_not_read_need_only_be_json() {
    let rows = "{\"a\":1,\"a\":1,\"b\":\"cut \\ud83d\"}\n{\"a\":2,\"c\":1,\"c\":2}\n";
    let scratch = with(&[("a.jsonl", rows)]);
    assert_prints(&scratch, &[("csv cat a.jsonl --select a", "a\n1\n2\n")]);
    scratch.bykey("cat a.jsonl --select b").fails(1, &["line 1", "\"b\"", "unpaired surrogate"]);
}

#[test]
fn a_line_is_found_in_a_later_split() {
    let good = format!("{{\"a\":\"{}\\\"\"}}\n\n", "x".repeat(990)).repeat(2500);
    let scratch = with(&[("a.jsonl", &format!("{good}{{\"a\":}}\n{good}"))]);
    for line in ["csv sort a.jsonl -k a --workers 3", "csv sort -k a < <(cat a.jsonl)"] {
        script(&scratch, line).fails(1, &["line 5001:", "malformed"]);
    }
}

#[test]
fn a_line_may_not_pass_the_row_limit() {
    let long = format!("{GOOD}{GOOD}{{\"a\":1,\"b\":\"{}\"}}\n{GOOD}", "x".repeat(3 << 20));
    let scratch = with(&[("a.jsonl", &long)]);
    for input in ["a.jsonl", "<(cat a.jsonl)"] {
        let count = format!("csv group {input} --agg sum:a --workers 1 --memory");
        script(&scratch, &format!("{count} 40M")).fails(1, &["line 3:", "raise --memory"]);
        assert_prints(&scratch, &[(&format!("{count} 400M"), "sum_a\n4\n")]);
    }
}
