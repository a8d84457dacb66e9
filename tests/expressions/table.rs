//! `--output-format table`.

use crate::support::Scratch;
use crate::{assert_prints, assert_writes, with_files};

#[test]
fn columns_are_aligned_by_their_width_on_a_terminal() {
    let scratch = with_files(&[
        ("t.csv", "city,n,note\n東京,1.5,\"a,b\"\nSa\u{303}o,-20,\n"),
        ("t", "a\t1\nbcd\t22\n"),
    ]);
    assert_prints(
        &scratch,
        &[
            (
                "cat t.csv --header --output-format table",
                "city    n  note\n----  ---  ----\n東京  1.5  a,b\nSa\u{303}o   -20\n",
            ),
            (
                "cat t.csv --output-format table",
                "city    n  note\n東京  1.5  a,b\nSa\u{303}o   -20\n",
            ),
            ("sort t -k 1:desc --output-format table", "bcd  22\na     1\n"),
            ("group t.csv --agg sum:n --output-format table", "sum_n\n-----\n-18.5\n"),
            ("join t t -k 1 --output-format table", "a     1   1\nbcd  22  22\n"),
            ("diff t t --output-format table", ""),
        ],
    );
}

#[test]
fn nothing_that_controls_a_terminal_is_written() {
    let cells = b"\"\x1b[2J\x07\",\"a\r\nb\tc\",\xff\xc2\x9b\xe2\x80\xae\x7f\n";
    let shown = Scratch::new()
        .bykey("cat --format csv --no-header --output-format table")
        .stdin(*cells)
        .ok();
    assert_eq!(shown, "\\x1b[2J\\x07  a\\r\\nb\\tc  \\xff\\u{9b}\\u{202e}\\x7f\n");
}

#[test]
fn a_long_result_is_aligned_by_pages_however_it_is_made() {
    let long = "w".repeat(100);
    let rows = [
        "a\tx\n".repeat(16_384),
        "abc\tx\na\tx\n".into(),
        "a\tx\n".repeat(20_000),
        format!("{long}\tx\n"),
    ];
    let scratch = with_files(&[("t", &rows.concat())]);
    let shown = scratch.bykey("cat t --output-format table").ok();
    let mut lines: Vec<_> = shown.lines().collect();
    assert_eq!(lines.len(), 36_387);
    lines.dedup();
    assert_eq!(
        lines,
        ["a  x", "abc  x", "a    x", &format!("{:60}  x", "a"), &format!("{long}  x")]
    );
    assert_writes(&scratch, "cat @t --output-format table", &shown, 0);
}

#[test]
fn flags_for_files_are_refused() {
    let scratch = with_files(&[("t", "a\n")]);
    scratch.bykey("cat t --output-format table --crlf").fails(2, &["--crlf"]);
    scratch.bykey("group t -k 1 --exec cat --output-format table").fails(2, &["reducer"]);
    scratch.bykey("cat t --format table").fails(2, &["tsv"]);
}
