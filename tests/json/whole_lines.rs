//! JSON to JSON keeps each line's bytes where the row is whole.

use crate::late_keys::large;
use crate::{assert_prints, with};

const LINES: [&str; 3] = [
    "{\"k\": 2,\t\"s\": \"a\\tb\\\\N\", \"o\": {\"x\": 1.50}}\n",
    " {\"s\":\"\\u00e9\",\"k\":1e0} \n",
    "{\"o\":{\"x\":0},\"k\":2}\n",
];

#[test]
fn whole_rows_keep_their_bytes() {
    let scratch = with(&[("a.jsonl", &LINES.concat().replace('\n', "\r\n")), ("b.csv", "k\n2\n")]);
    let cases: [(&str, &[usize]); 15] = [
        ("cat a.jsonl", &[0, 1, 2]),
        ("cat a.jsonl --where 'k = 2' --limit 1", &[0]),
        ("sort a.jsonl -k k", &[1, 0, 2]),
        ("sort a.jsonl -k o.x --processes 2", &[2, 0, 1]),
        ("sort a.jsonl a.jsonl -u", &[1, 0, 2]),
        ("sort a.jsonl -k k:desc -o out.jsonl.gz && gzip -d < out.jsonl.gz", &[0, 2, 1]),
        ("group a.jsonl -k k --order-by o.x --first 1", &[1, 2]),
        ("join a.jsonl b.csv -k k --how semi", &[0, 2]),
        ("join a.jsonl b.csv -k k --how semi --keep-order --where 'o.x > 1'", &[0]),
        ("join a.jsonl b.csv -k k --how anti", &[1]),
        ("sql \"SELECT * FROM 'a.jsonl' ORDER BY o.x DESC LIMIT 2\"", &[0, 2]),
        ("sql \"SELECT * FROM '-' WHERE k = 1\" < <(cat a.jsonl)", &[1]),
        ("sql \"SELECT * FROM 'a.jsonl' WHERE k IN (SELECT k FROM 'b.csv') ORDER BY s\"", &[0, 2]),
        ("sql \"SELECT * FROM 'a.jsonl' WHERE k < (SELECT max(k) FROM 'a.jsonl')\"", &[1]),
        (
            "sql \"SELECT * FROM 'a.jsonl' QUALIFY row_number() OVER (PARTITION BY k ORDER BY s) = 1 ORDER BY k\"",
            &[1, 0],
        ),
    ];
    for (command, lines) in cases {
        let expected = String::from_iter(lines.iter().map(|&line| LINES[line]));
        assert_prints(&scratch, &[(&format!("$BYKEY {command}"), &expected)]);
    }
}

#[test]
fn other_rows_are_written_anew() {
    let scratch = with(&[("a.jsonl", LINES[1]), ("t/day=1/a.jsonl", LINES[1])]);
    assert_prints(
        &scratch,
        &[
            ("$BYKEY cat a.jsonl --set k=2", "{\"s\":\"é\",\"k\":2}\n"),
            ("$BYKEY cat a.jsonl --select s,k", "{\"s\":\"é\",\"k\":1e0}\n"),
            ("$BYKEY sql \"SELECT * RENAME (s AS t) FROM 'a.jsonl'\"", "{\"t\":\"é\",\"k\":1e0}\n"),
            ("$BYKEY cat t | grep -c day", "1\n"),
        ],
    );
}

#[test]
fn a_late_key_passes_through_a_pipe() {
    let late = "{\"late\":[1],\"id\":2,\"none\":5}\n";
    let sorted = "$BYKEY sort -k id:desc --limit 1 < <(cat a.jsonl)";
    assert_prints(&large(late.trim_end()), &[(sorted, late)]);
}
