//! One table in the forms in which spreadsheets and editors save it.

use crate::support::Scratch;
use crate::{script, with};

const TABLE: &str = "id,name,amount\n2,Bo,10\n1,Zoë,9.5\n";
const SORTED: &str = "id\tname\tamount\n1\tZoë\t9.5\n2\tBo\t10\n";

/// Checks that `bytes` give [`SORTED`] as a file and as a pipe, and that `titles` were skipped.
#[track_caller]
fn assert_reads(name: &str, bytes: impl AsRef<[u8]>, titles: usize) {
    let scratch = Scratch::new();
    scratch.write(name, &bytes);
    let format = if name.ends_with(".csv") { "--format csv" } else { "" };
    for input in [name, format] {
        let line = format!("sort {input} -k amount:num --select 1,2,3 --output-format tsv");
        let outcome = scratch.bykey(&line).stdin(bytes.as_ref()).run();
        let context = format!("{}\n{outcome}", bytes.as_ref().escape_ascii());
        assert_eq!(String::from_utf8_lossy(&outcome.stdout), SORTED, "{context}");
        match titles {
            0 => assert_eq!(outcome.stderr, "", "{context}"),
            _ => assert!(outcome.stderr.contains(&format!("skipped {titles} title")), "{context}"),
        }
    }
}

#[test]
fn separators_line_ends_and_marks_combine() {
    for (separator, end) in
        [",", ";", "\t", "|"].iter().flat_map(|s| ["\n", "\r\n", "\r"].map(|e| (s, e)))
    {
        let text = TABLE.replace(',', separator).replace('\n', end);
        assert_reads("a.csv", text.trim_end(), 0);
        assert_reads("a.csv", format!("{text}\n"), 0);
        assert_reads("a.csv", format!("\u{feff}sep={separator}{end}{text}{separator}{end}"), 0);
    }
}

#[test]
fn a_file_of_crs_may_have_other_line_ends_too() {
    assert_reads("a.csv", "id,name,amount\r2,Bo,\"10\"\r\n\"1\",Zoë,9.5\n", 0);
    assert_reads("a.csv", TABLE.replace('\n', "\r\r\n"), 0);
    let scratch = Scratch::new();
    let sorted = |text: &str| scratch.bykey("sort").stdin(text).ok();
    assert_eq!(sorted("c\rb\ra\r\n"), "a\nb\nc\n");
    assert_eq!(sorted("z\ry\rx\na\n"), "a\nz\ry\rx\n");
    assert_eq!(sorted("z\ry\n"), "z\ry\n");
}

#[test]
fn text_is_transcoded() {
    let text = format!("\u{feff}{}", TABLE.replace(',', "\t").replace('\n', "\r\n"));
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        assert_reads("a.txt", text.encode_utf16().flat_map(order).collect::<Vec<_>>(), 0);
    }
    let scratch = Scratch::new();
    scratch.write("a.csv", b"\xb3\xc7,n\n\xb1\xb1\x81\x7c,1\n");
    assert_eq!(scratch.bykey("sort a.csv -k 城 --encoding gbk").ok(), "城,n\n北亅,1\n");
    assert_eq!(scratch.bykey("cat a.csv -d ,").run().ok_bytes(), scratch.read("a.csv"));
}

#[test]
fn a_transcoded_file_is_read_in_splits() {
    let scratch = Scratch::new();
    // In GBK, the second byte of 亅 is `|`.
    for (name, separator) in [("a.csv", ','), ("b.csv", '|'), ("c.tsv", '\t')] {
        let cell = if separator == '\t' { "亅" } else { "\"北\n亅\"" };
        let rows: String = (0..300).map(|n| format!("{cell}{separator}城亅{n}\n")).collect();
        let table = format!("城{separator}北亅\n{rows}");
        scratch.write(name, encoding_rs::GBK.encode(&format!("北城\n\n{table}")).0);
        for budget in crate::support::budgets(3) {
            let line = format!("sort @{name} -k 城 -d '{separator}' --encoding gbk -o @out-{name}");
            crate::support::run_in_process(&scratch, &line, budget).unwrap();
            assert_eq!(scratch.text(&format!("out-{name}")), table, "{line}");
        }
    }
}

#[test]
fn titles_are_skipped_whatever_they_hold() {
    let titles = [
        ("Report\n\n", 1),
        ("Report,,\n,,\n", 1),
        ("Amount\n", 1),
        ("Amount,,\n", 1),
        ("Sorted by,amount\nOn,2024-01-01\n", 2),
        ("\"Q3\" report\n", 1),
        ("Sales\n\"Q3\n", 2),
        ("Person,Person,Money\n", 1),
        ("a;b;c\n", 1),
    ];
    for (title, lines) in titles {
        assert_reads("a.csv", format!("{title}{TABLE}"), lines);
        assert_reads("a.tsv", format!("{title}{TABLE}").replace(',', "\t"), lines);
    }
    assert_reads("a.csv", "\n".repeat(50_000) + TABLE, 0);
}

#[test]
fn a_value_is_not_taken_for_a_header_nor_a_title() {
    let scratch = with(&[
        ("words.csv", "term,count\nthe,9\nword,5\nzoo,1\n"),
        ("index.csv", ",word,n\n0,b,1\n1,word,2\n"),
        ("titled.csv", &format!("Report,,\n{TABLE}")),
    ]);
    scratch.bykey("sort words.csv -k word").fails(2, &["no column \"word\"", "term"]);
    assert_eq!(scratch.bykey("sort index.csv -k word").ok(), scratch.text("index.csv"));
    scratch.bykey("sort titled.csv -k 1 --header").fails(2, &["title", "by its name"]);
}

#[test]
fn a_quoted_header_makes_tab_separated_text_quoted() {
    assert_reads("a.tsv", "\"id\"\t\"name\"\t\"amount\"\n2\t\"Bo\"\t10\n1\t\"Zoë\"\t9.5\n", 0);
    let scratch =
        with(&[("r.tsv", "\"k\"\n\"b\tc\"\n\"a\"\n"), ("plain.tsv", "k\n\"b\n\"a\" x\n")]);
    scratch.bykey("sort r.tsv -k k -o out.tsv").ok();
    assert_eq!(scratch.text("out.tsv"), "\"k\"\n\"a\"\n\"b\tc\"\n");
    assert_eq!(scratch.bykey("sort plain.tsv -k k").ok(), "k\n\"a\" x\n\"b\n");
}

#[test]
fn decimal_commas_are_not_separators() {
    let files = [
        ("n;x\n10,5;a\n9,5;b\n", "-k n:num", "n;x\n9,5;b\n10,5;a\n"),
        ("n\n10,5\n9,5\n", "-k n:num", "n\n9,5\n10,5\n"),
        ("10,5;1\n9,5;2\n", "-k 1:num --no-header", "9,5;2\n10,5;1\n"),
        ("1,5\n1,25\n", "-k 1:num --no-header", "1,25\n1,5\n"),
        ("a,10\nb,9\n", "-k 2:num --no-header", "b,9\na,10\n"),
    ];
    for (text, flags, sorted) in files {
        let scratch = with(&[("a.csv", text)]);
        assert_eq!(scratch.bykey(&format!("sort a.csv {flags} --decimal-comma")).ok(), sorted);
    }
    let scratch = with(&[("a.csv", "10,5;1\n9,5;2\n")]);
    scratch.bykey("sort a.csv -k 1 --no-header").fails(2, &["','", "';'", "-d"]);
}

#[test]
fn whole_lines_are_not_taken_for_keys() {
    let scratch = with(&[("a.txt", "1,x\n2,y\n"), ("q.txt", "\"1\",\"x\"\n"), ("a.csv", TABLE)]);
    scratch.bykey("join a.txt a.txt -k 1").fails(2, &["a.txt", "-d ','"]);
    scratch.bykey("group q.txt -k 1 --first 1").fails(2, &["--format csv"]);
    let titled = format!("Report\n{}", TABLE.replace(',', ";"));
    scratch.bykey("join - a.csv --format csv -k 1 --header").stdin(titled).fails(2, &["';'"]);
    scratch.bykey("sort a.csv -k 1").fails(2, &["--header", "--no-header"]);
    assert_eq!(scratch.bykey("join a.txt a.txt -k 1 -d ,").ok(), "1,x,x\n2,y,y\n");
    assert_eq!(scratch.bykey("join a.txt a.txt -k 1 -d tab").ok(), "1,x\n2,y\n");
}

#[test]
fn files_of_one_input_are_aligned_by_name() {
    let scratch = with(&[
        ("in/0.csv", ""),
        ("in/1.csv", "k,a,b"),
        ("in/2.tsv", "B\tk\ta\nx,y\t2\n\t\t\nz\t1\tw\t\n"),
        ("in/deep/3.csv", "a;b;k;\r\"p\rq\";r;3;\r"),
        ("in/_SUCCESS", "junk"),
        ("in/.hidden/4.csv", "junk"),
        ("other.csv", "k,a,c\n"),
        ("wide.csv", "b,a,k\n1,2,3\n1,2,3,4\n"),
    ]);
    script(&scratch, "bykey cat in/2.tsv -o in/2.tsv.gz && rm in/2.tsv").ok();
    let sorted = scratch.bykey("sort in -k k --select k,a,b").ok();
    assert_eq!(sorted, "k,a,b\n1,w,z\n2,,\"x,y\"\n3,\"p\rq\",r\n");
    scratch.bykey("sort in other.csv -k k").fails(1, &["other.csv", "k, a, c", "in/1.csv"]);
    scratch.bykey("sort in wide.csv -k k").fails(1, &["wide.csv, line 3"]);
    assert_eq!(scratch.bykey("sort 'in/[01].csv' -k k").ok(), "k,a,b\n");
    scratch.bykey("sort 'in/*.xyz'").fails(1, &["in/*.xyz"]);
    scratch.bykey("sort absent").fails(1, &["absent"]);
}

#[test]
fn a_file_with_no_rows_is_an_empty_table() {
    for text in ["", "\n\n", "\u{feff}", ",,\r\n", "sep=;\n"] {
        let scratch = with(&[("a.csv", text), ("b.csv", TABLE)]);
        assert_eq!(scratch.bykey("sort a.csv -k id").ok(), "", "{text:?}");
        assert_eq!(scratch.bykey("join b.csv a.csv -k id --how anti --keep-order").ok(), TABLE);
    }
    let scratch = with(&[("a", "b\n\n\na\n")]);
    assert_eq!(scratch.bykey("sort a").ok(), "\n\na\nb\n");
    assert_eq!(scratch.bykey("sort a -k 1").ok(), "a\nb\n");
}

#[test]
fn a_first_row_of_many_lines_still_shows_its_separator() {
    let memo = "line, and more\n".repeat(9000);
    let scratch = with(&[("a.csv", &format!("2;\"{memo}\"\n1;x\n"))]);
    assert_eq!(scratch.bykey("sort a.csv -k 1 --no-header --select 1").ok(), "1\n2\n");
}

#[test]
fn ten_thousand_files_need_few_descriptors_and_one_note() {
    let scratch = Scratch::new();
    for file in 0..10_000 {
        scratch.write(&format!("in/{file:05}.csv"), format!("Title\nk,v\n{},{file}\n", file % 2));
    }
    let outcome = script(&scratch, "ulimit -n 64; bykey group in -k k --agg count,last:v").run();
    assert_eq!(outcome.stdout, b"k,count,last_v\n0,5000,9998\n1,5000,9999\n", "{outcome}");
    assert_eq!(outcome.stderr.lines().count(), 1, "{outcome}");
}
