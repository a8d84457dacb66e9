//! Messages name the user's own columns, give a way out that works, and repeat no secret.

use crate::support::Scratch;
use crate::{small_tables, sql};

/// Rows whose second cell is a number, until long after the sample.
fn with_a_late_text(separator: char) -> String {
    let row = format!("{}{separator}1\n", "x".repeat(200));
    row.repeat(20_000) + &format!("y{separator}007\n")
}

#[test]
fn the_flags_for_a_wrong_guess_work_whatever_the_column_is_called() {
    for name in ["code", "post code", "a:b, (c"] {
        let (scratch, rows) = (Scratch::new(), with_a_late_text('\t'));
        scratch.write("in.tsv", format!("note\t{name}\n{rows}"));
        scratch.write("q.sql", format!("select min(\"{name}\") as least from '-'"));
        let run = |flags: &str| {
            let script = format!("cat in.tsv | \"$BYKEY\" sql -f q.sql {flags}");
            scratch.shell(&script).env("BYKEY", env!("CARGO_BIN_EXE_bykey"))
        };
        let message = run("").fails(1, &["line 20002", name]);
        assert!(!message.contains("live job") && !message.contains("--follow"), "{message}");
        let flags = message.split_once("as text, give ").unwrap().1.split_once(". ").unwrap().0;
        assert_eq!(run(flags).ok(), "least\n007\n");
    }
}

#[test]
fn a_wrong_guess_in_a_column_without_a_name_gets_its_number() {
    let (scratch, query) = (Scratch::new(), "select min(c2) from '-'");
    let run = |flags| sql(&scratch, query, flags).stdin(with_a_late_text('\t'));
    run("--no-header").fails(1, &["c2:string"]);
    run("--schema c1,c2").fails(1, &["write c2:string in --schema"]);
    assert_eq!(run("--schema c1,c2:string").ok(), "007\n");
}

#[test]
fn a_wrong_guess_in_a_live_job_asks_for_a_new_directory() {
    let scratch = Scratch::new();
    for (epoch, code) in [(1, "1"), (2, "007")] {
        scratch.write(&format!("in/{epoch}/a.csv"), format!("note,code\nx,{code}\n"));
        scratch.write(&format!("in/{epoch}/_SUCCESS"), "");
    }
    let run = |flags: &str| {
        sql(&scratch, "select min(code) from 'in'", &format!("--follow --until 2 {flags}"))
    };
    run("-o out").fails(1, &["--header --schema code:string", "new output directory"]);
    run("--header --schema code:string -o new").ok();
}

#[test]
fn each_signature_of_an_operator_is_listed_once() {
    let message = sql(&small_tables(), "select true + 1", "").fails(2, &["cannot take"]);
    let forms = message.lines().next().unwrap().split_once("it takes ").unwrap().1;
    let forms = Vec::from_iter(forms.split(" or "));
    assert_eq!(std::collections::HashSet::<_>::from_iter(&forms).len(), forms.len(), "{message}");
}

#[test]
fn a_long_constant_gets_no_advice_on_flags() {
    let query = format!("select * from t where k > '{}'", "x".repeat(100));
    let message = sql(&small_tables(), &query, "--tables tables").fails(2, &["is not a number"]);
    assert!(!message.contains("--"), "{message}");
}

#[test]
fn no_mistake_repeats_the_keys_in_a_url() {
    let scratch = small_tables();
    let url = "s3://AKIDEXAMPLE:hush/hush+hush@bucket/day";
    let long = format!("s3://AKIDEXAMPLE:{}@bucket/day", "hush".repeat(40));
    let signed = "https://bucket.example/day?X-Amz-Signature=hush";
    for url in [url, &long, signed] {
        for query in [
            format!("select from where '{url}'"),
            format!("selec * from '{url}'"),
            format!("select * from '{url}' where"),
            format!("select * from '{url}"),
            format!("select * from {url}"),
            format!("select * from t '{url}' '{url}'"),
            format!("select nope('{url}')"),
            format!("select * from t where k > '{url}'"),
            format!("select * from '{url}'"),
            format!("describe '{url}'"),
        ] {
            let message = sql(&scratch, &query, "--tables tables").fails(2, &[]);
            assert!(!message.contains("hush") && !message.contains("AKID"), "{message}");
        }
        for command in [
            "URL",
            "sql --table URL 'select * from nope'",
            "sql 'select 1' URL",
            "diff tables/t.csv tables/t.csv URL",
            "cat tables/t.csv --limit URL",
            "cat tables/t.csv --memory URL",
            "cat tables/t.csv --schema URL",
            "cat tables/t.csv --where URL",
            "cat tables/t.csv --select URL",
            "sort tables/t.csv -k URL",
            "group tables/t.csv --agg URL",
        ] {
            let message = scratch.bykey(&command.replace("URL", url)).fails(2, &[]);
            assert!(!message.contains("hush") && !message.contains("AKID"), "{message}");
        }
    }
}

#[test]
fn the_caret_stays_in_its_place_after_hidden_keys() {
    let message = sql(&Scratch::new(), "select 's3://id:hush@b', nope", "").fails(2, &[]);
    let lines = Vec::from_iter(message.lines());
    assert_eq!(lines[1].find("nope"), lines[2].find('^'), "{message}");
}

#[test]
fn a_path_without_quotes_is_told_to_get_them() {
    for query in [
        "from tables/t.csv",
        "select 1 from t join my-u using (k)",
        "describe /a/b",
        "from s3://b/k",
    ] {
        sql(&small_tables(), query, "").fails(2, &["syntax error", "path in single quotes"]);
    }
    let message = sql(&small_tables(), "select 1 from t where / 2", "").fails(2, &["syntax error"]);
    assert!(!message.contains("quotes"), "{message}");
}

#[test]
fn a_header_that_looks_like_data_gets_a_note() {
    let notes =
        |rows: &str, query, flags| sql(&Scratch::new(), query, flags).stdin(rows).run().stderr;
    let count = "select count(*) from '-'";
    assert!(
        notes("ann\t3\nbob\t4\n", count, "").contains("\"3\" looks like data; give --no-header")
    );
    assert_eq!(notes("ann\t3\nbob\t4\n", count, "--header"), "");
    assert_eq!(notes("ann\t3\nbob\t4\n", count, "--no-header"), "");
    assert_eq!(notes("user\tpages\nbob\t4\n", count, ""), "");
    assert_eq!(notes("land\t2016\nPeru\t4\n", "select land from '-'", ""), "");
}

#[test]
fn duckdbs_names_for_read_give_the_format() {
    let scratch = small_tables();
    scratch.write("commas.txt", "a,b\n1,\"x,y\"\n");
    scratch.write("objects.txt", "{\"a\":1}\n");
    scratch.bykey("cat tables/t.csv --header -o t.parquet").ok();
    let run = |query| sql(&scratch, query, "--output-format tsv").ok();
    assert_eq!(run("from read_csv('commas.txt', header = true)"), "a\tb\n1\tx,y\n");
    assert_eq!(run("select a from read_json_auto('objects.txt')"), "a\n1\n");
    assert_eq!(run("select max(id) as id from READ_PARQUET('t.parquet')"), "id\n6\n");
}
