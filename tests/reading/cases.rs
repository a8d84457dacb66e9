//! Small files that other tools have got wrong.

use crate::support::{Scratch, assert_same};
use crate::{index, script, with};

fn latin1(text: &serde_json::Value) -> Vec<u8> {
    text.as_str().unwrap().chars().map(|char| u8::try_from(char).unwrap()).collect()
}

#[test]
fn the_shared_cases_hold() {
    let cases = ["cases.json", "more-cases.json"].into_iter().filter_map(index);
    for case in cases.flat_map(|(cases, _)| cases) {
        let scratch = Scratch::new();
        for (name, text) in case["files"].as_object().unwrap() {
            scratch.write(name, latin1(text));
        }
        let command = case["command"].as_str().unwrap();
        let retention = format!("retention() {{ '{}' \"$@\"; }}", env!("CARGO_BIN_EXE_retention"));
        let outcome = script(&scratch, &format!("{retention}; {command}")).run();
        match case["error_names"].as_array() {
            Some(words) => {
                assert!(!outcome.status.success(), "{outcome}");
                let words: Vec<&str> = words.iter().flat_map(|word| word.as_str()).collect();
                let status = outcome.status.code().unwrap();
                outcome.fails(status, &words);
            }
            None => {
                let name = case["name"].as_str().unwrap();
                assert!(outcome.status.success(), "{outcome}");
                assert_same(&outcome.stdout, &latin1(&case["stdout"]), name);
            }
        }
    }
}

#[test]
fn a_cr_is_a_line_end_only_outside_quotes() {
    let scratch = with(&[("a.csv", "v,k\r\n\"1\r\n2\",b\r\n3\"x,\"a\"\r\n4,b")]);
    assert_eq!(scratch.bykey("sort a.csv -k k").ok(), "v,k\n3\"x,\"a\"\n\"1\r\n2\",b\n4,b\n");
    assert_eq!(scratch.bykey("group a.csv -k k --agg count").ok(), "k,count\n\"a\",1\nb,2\n");
}

#[test]
fn keys_are_exact_whatever_their_spelling() {
    let numbers = "9007199254740993\n9007199254740992\n-0e5\n+0\n";
    let times = "2020-01-01 00:30+01:00\n2019-12-31T23:45:00Z\n2019-12-31 18:00-05:00\n";
    let scratch = with(&[("n", numbers), ("t", times)]);
    let distinct = scratch.bykey("sort n -k 1:num --unique").ok();
    assert_eq!(distinct, "-0e5\n9007199254740992\n9007199254740993\n");
    let sorted = scratch.bykey("sort t -k 1:time").ok();
    assert_eq!(sorted, "2019-12-31 18:00-05:00\n2020-01-01 00:30+01:00\n2019-12-31T23:45:00Z\n");
}

#[test]
fn an_empty_key_is_null_but_in_hive_text() {
    let scratch = with(&[("tsv", "\t1\n\\N\t2\n"), ("hive", "\x011\n\\N\x012\n")]);
    assert_eq!(scratch.bykey("join tsv tsv -k 1").ok(), "");
    assert_eq!(
        scratch.bykey("join hive hive -k 1 --how left").ok(),
        "\x011\x011\n\\N\x012\x01\\N\n"
    );
}

#[test]
fn ragged_rows_never_shift_columns() {
    let scratch = with(&[
        ("short.csv", "k,a,b\n1,x\n2,y,z,,\n"),
        ("long.csv", "k,a\n\"1\n\",x\n2,y,z\n"),
        ("bare", "1\tx\n2\ty\tz\n"),
    ]);
    let joined = scratch.bykey("join short.csv short.csv -k k").ok();
    assert_eq!(joined, "k,a,b,a_right,b_right\n1,x,,x,\n2,y,z,y,z\n");
    scratch.bykey("sort long.csv -k k").fails(1, &["long.csv, line 4", "\"z\""]);
    scratch.bykey("sort bare -k 3").fails(1, &["bare, line 1", "column 3"]);
    scratch.bykey("join bare bare -k 1").fails(1, &["bare, line 2"]);
}

#[test]
fn a_name_that_two_columns_have_is_refused_only_as_a_key() {
    let scratch = with(&[("a.csv", "n,K,k \n2,a,b\n1,c,d\n")]);
    scratch.bykey("sort a.csv -k k").fails(2, &["2 and 3"]);
    assert_eq!(scratch.bykey("sort a.csv -k n").ok(), "n,K,k \n1,c,d\n2,a,b\n");
}

#[test]
fn every_member_of_a_compressed_file_is_read() {
    let scratch = with(&[("a", "b\n"), ("b", ""), ("c", "a\n")]);
    for codec in ["gzip", "zstd", "bzip2", "xz", "lz4"] {
        let pack = format!("for f in a b c; do bykey cat $f --compress {codec}; done");
        assert_eq!(script(&scratch, &format!("{pack} | bykey sort")).ok(), "a\nb\n", "{codec}");
    }
}

#[test]
fn an_input_may_be_the_output_and_outlives_a_failure() {
    let scratch = with(&[("a", "2\n1\n")]);
    scratch.bykey("group a -k 1 --exec 'cat; exit 7' -o a").fails(1, &["7"]);
    assert_eq!(scratch.text("a"), "2\n1\n");
    scratch.bykey("join a a -k 1 -o a").ok();
    assert_eq!(scratch.text("a"), "1\n2\n");
}

#[test]
fn lines_that_spaces_may_divide_are_keys_with_a_note() {
    let scratch = with(&[("spaced", "a 1\na 2\n"), ("cities", "New York\nOslo\n")]);
    for (line, stdout, is_noted) in [
        ("group spaced -k 1 --agg count", "a 1\t1\na 2\t1\n", true),
        ("join cities spaced -k 1", "", true),
        ("group spaced -k 1 --agg count -d ' '", "a 2\n", false),
        ("group spaced -k 1 --first 1 -d tab", "a 1\na 2\n", false),
        ("group spaced -k 'a 1' --first 1", "a 1\na 2\n", false),
        ("group cities -k 1 --first 1", "New York\nOslo\n", false),
        ("sort spaced -k 1", "a 1\na 2\n", false),
    ] {
        let outcome = scratch.bykey(line).run();
        assert_eq!(outcome.stderr.contains("note: spaced: "), is_noted, "{outcome}");
        assert_eq!(outcome.stderr.contains("-d blank"), is_noted, "{outcome}");
        assert_eq!((outcome.status.code(), &outcome.stdout[..]), (Some(0), stdout.as_bytes()));
    }
}

#[test]
fn a_pipe_that_is_named_twice_is_refused() {
    let scratch = with(&[("a", "1\n")]);
    for job in ["cat - -", "join - /dev/stdin -k 1", "diff /dev/stdin /dev/stdin"] {
        script(&scratch, &format!("cat a | bykey {job}")).fails(1, &["named twice"]);
    }
    assert_eq!(script(&scratch, "bykey cat - /dev/null - /dev/null < a").ok(), "1\n1\n");
}
