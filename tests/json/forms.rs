//! The forms that JSON Lines come in, and what is not JSON Lines.

use crate::{assert_prints, script, with};

const ROWS: &str = r#"{"id":2,"name":"b","tags":[1, 2],"ok":true}
{"name":"a \"q\" \u00e9","id":10,"ok":null}
{"id":1.50,"name":"","tags":{"x":1},"ok":false}
"#;
const TABLE: &str = "id,name,tags,ok\n2,b,\"[1, 2]\",true\n10,\"a \"\"q\"\" é\",,\n1.50,\"\",\"{\"\"x\"\":1}\",false\n";

#[test]
fn every_way_of_saving_the_lines_gives_one_table() {
    let scratch = with(&[
        ("a.jsonl", ROWS),
        ("a.ndjson", ROWS),
        ("a.log", ROWS),
        ("crlf.jsonl", &ROWS.replace('\n', "\r\n")),
        ("marked", &format!("\u{feff}{}", ROWS.replace("\n{", "\n\u{feff}{"))),
        ("blank", &format!("\n{}", ROWS.replace('\n', " \n\n \t\r\n"))),
        ("open.json", ROWS.trim_end()),
        (
            "spaced",
            &ROWS.replace("\":", "\" :\t").replace("\"x\" :\t", "\"x\":").replace(",\"", " , \""),
        ),
        ("comments.jsonl", &format!("# made today\n{ROWS}# end\n")),
    ]);
    let utf16 = format!("\u{feff}{ROWS}");
    scratch.write("wide", Vec::from_iter(utf16.encode_utf16().flat_map(u16::to_le_bytes)));
    let files = [
        "a.jsonl",
        "a.ndjson",
        "a.log",
        "crlf.jsonl",
        "marked",
        "blank",
        "open.json",
        "spaced",
        "wide",
    ];
    for file in files {
        let scripts = [format!("csv cat {file}"), format!("gzip < {file} | csv cat")];
        assert_prints(&scratch, &scripts.each_ref().map(|script| (&**script, TABLE)));
    }
    scratch.write("footed.jsonl", format!("{ROWS}{{\"rows\":3}}\n\nend"));
    assert_prints(
        &scratch,
        &[
            ("csv cat comments.jsonl --comment '#'", TABLE),
            ("csv cat footed.jsonl --footer 2", TABLE),
        ],
    );
}

#[test]
fn values_have_their_types() {
    let numbers = "{\"n\":1e3}\n{\"n\":-0.5}\n{\"n\":123456789012345678901234567890}\n{\"n\":20}\n";
    let python = "{\"x\": NaN}\n{\"x\": -Infinity}\n{\"x\": 1.5}\n";
    let scratch = with(&[("a.jsonl", ROWS), ("n.jsonl", numbers), ("python.jsonl", python)]);
    assert_prints(
        &scratch,
        &[
            ("csv sort a.jsonl -k id --select id", "id\n1.50\n2\n10\n"),
            ("csv cat a.jsonl --where 'ok' --select name", "name\nb\n"),
            ("csv cat a.jsonl --where \"name = ''\" --select id", "id\n1.50\n"),
            ("csv cat a.jsonl --null b --where 'name IS NULL' --select id", "id\n2\n"),
            ("csv sort n.jsonl -k n", "n\n-0.5\n20\n1e3\n123456789012345678901234567890\n"),
            ("csv group n.jsonl --agg sum:n", "sum_n\n123456789012345678901234568909.5\n"),
            (
                "echo '{\"n\":\"n/a\"}' | cat - n.jsonl | csv sort -k n --null n/a --limit 2",
                "n\n-0.5\n20\n",
            ),
            ("csv cat python.jsonl", "x\nNaN\n-Infinity\n1.5\n"),
        ],
    );
}

#[test]
fn files_are_matched_by_their_exact_keys() {
    let scratch = with(&[
        ("in/1.jsonl", "{\"id\":1,\"v\":\"x\"}\n"),
        ("in/2.jsonl", ""),
        ("in/3", "{\"v\":7,\"ID\":\"c\",\"id\":3}\n{}\n"),
    ]);
    assert_prints(
        &scratch,
        &[
            ("csv cat in", "id,v,ID\n1,\"\"\"x\"\"\",\n3,7,c\n,,\n"),
            ("csv cat in --select ID,id", "ID,id\n,1\nc,3\n,\n"),
            ("csv cat in --schema v:string,more", "v,more,id,ID\nx,,1,\n7,,3,c\n,,,\n"),
        ],
    );
    let outcome = script(&scratch, "csv cat in --where \"v = 'x'\"").run();
    assert!(outcome.stderr.contains("--schema v:string"), "{outcome}");
}

#[test]
fn a_schema_gives_types() {
    let rows = "{\"userId\":\"7\",\"day\":\"2024-01-31\"}\n{\"userId\":8,\"day\":null}\n";
    let query = "csv sql 'SELECT userid + 1 AS n, day + 1 AS d FROM \"a.jsonl\"' --schema userid:int,day:date";
    assert_prints(&with(&[("a.jsonl", rows)]), &[(query, "n,d\n8,2024-02-01\n9,\n")]);
}

#[test]
fn text_that_holds_json_stays_text() {
    let (tsv, lines) = ("{\"b\":1}\t2\n{\"a\":1}\t1\n", "{\"b\":1}\n{\"a\":1}\n");
    let scratch =
        with(&[("cells", tsv), ("a.jsonl", lines), ("a.tsv", lines), ("log", "[b] x\n[a] y\n")]);
    assert_prints(
        &scratch,
        &[
            ("$BYKEY sort cells -k 2", "{\"a\":1}\t1\n{\"b\":1}\t2\n"),
            ("$BYKEY sort a.jsonl --format tsv", "{\"a\":1}\n{\"b\":1}\n"),
            ("$BYKEY sort a.tsv", "{\"a\":1}\n{\"b\":1}\n"),
            ("$BYKEY sort log", "[a] y\n[b] x\n"),
        ],
    );
}

#[test]
fn other_json_is_refused_with_a_way_out() {
    let scratch = with(&[
        ("array.json", "[{\"a\":1},{\"a\":2}]"),
        ("lines.jsonl", "[\n{\"a\":1},\n{\"a\":2}\n]\n"),
        ("pretty.json", "{\n  \"a\": 1\n}\n{\n  \"a\": 2\n}\n"),
    ]);
    scratch.bykey("cat array.json").fails(1, &["array.json", "one JSON array", "jq -c '.[]'"]);
    scratch.bykey("cat lines.jsonl").fails(1, &["one JSON array"]);
    scratch.bykey("cat pretty.json").fails(1, &["several lines", "jq -c .", "--format tsv"]);
    scratch.bykey("sort -k a").stdin(scratch.read("array.json")).fails(1, &["one JSON array"]);
    assert_eq!(scratch.bykey("cat pretty.json --format tsv").ok(), scratch.text("pretty.json"));
}

#[test]
fn a_graph_program_reads_the_keys_in_their_order() {
    let scratch = with(&[
        ("active.jsonl", "{\"imei\":\"1\"}\n{\"imei\":\"2\"\n{\"imei\":\"3\"}\n"),
        ("all.jsonl", "{\"imei\":\"3\",\"model\":\"c\"}\n{\"model\":\"b\",\"imei\":\"2\"}\n"),
    ]);
    let join = |flags: &str| {
        let arguments = format!("all.jsonl active.jsonl out --output-format tsv {flags}");
        scratch.program(env!("CARGO_BIN_EXE_imei_join"), &arguments).run()
    };
    join("").fails(1, &["active.jsonl, line 2", "ends inside"]);
    let outcome = join("--bad-rows bad");
    assert!(outcome.status.success(), "{outcome}");
    assert_eq!(scratch.text("bad"), "{\"imei\":\"2\"\n");
    assert_eq!(scratch.text("out"), "imei\twm\n3\tc\n");
}

#[test]
fn objects_without_keys_are_rows() {
    let scratch = with(&[("a.jsonl", "{}\n{}\n")]);
    for line in ["cat a.jsonl", "sql \"select * from 'a.jsonl'\""] {
        assert_eq!(scratch.bykey(line).ok(), "{}\n{}\n");
    }
    scratch.bykey("cat a.jsonl --set x=1").fails(1, &["a.jsonl", "no keys", "--schema"]);
    let named = scratch.bykey("cat a.jsonl --set x=1 --schema a").ok();
    assert_eq!(named, "{\"a\":null,\"x\":1}\n".repeat(2));
}
