//! Which format an output gets, and what its columns are called.

use parquet::basic::Compression;

use crate::{assert_writes, columns, open, rows, with};

#[test]
fn the_format_is_the_first_inputs_unless_text_is_wanted() {
    let scratch = with(&[("a.csv", "k,v\n1,\n")]);
    for name in ["a.parquet", "a.arrow", "a.arrows", "a.jsonl"] {
        scratch.bykey(&format!("cat a.csv --header -o {name}")).ok();
    }
    assert!(
        scratch.read("a.arrow").starts_with(b"ARROW1")
            && scratch.read("a.arrow").ends_with(b"ARROW1")
    );
    assert_eq!(
        scratch.bykey("cat a.arrow --output-format arrow").run().ok_bytes(),
        scratch.read("a.arrows")
    );
    for (input, like) in
        [("a.parquet", "a.parquet"), ("a.arrow", "a.arrows"), ("a.jsonl", "a.jsonl")]
    {
        scratch.bykey(&format!("cat {input} -o copy")).ok();
        assert_eq!(scratch.read("copy"), scratch.read(like), "{input}");
        assert_eq!(scratch.bykey(&format!("group {input} -k k --exec cat")).ok(), "1\t\\N\n");
    }
    for input in ["a.parquet", "a.arrow"] {
        scratch.bykey(&format!("cat {input} -o copy.txt")).ok();
        assert_eq!(
            [scratch.bykey(&format!("cat {input}")).ok(), scratch.text("copy.txt")],
            ["k\tv\n1\t\\N\n"; 2]
        );
    }
    assert_eq!(scratch.bykey("cat a.jsonl").ok(), "{\"k\":1,\"v\":null}\n");
}

#[test]
fn a_csvs_first_row_names_the_columns_if_it_can() {
    let scratch =
        with(&[("a.csv", "k,v\n1,x\n"), ("data.csv", "1,x\n"), ("odd.csv", "a,,a,a_2\n1,2,3,4\n")]);
    for job in ["cat a.csv", "sort a.csv -k 1", "group a.csv -k 1 --first 1"] {
        let outcome = scratch.bykey(&format!("{job} -o a.parquet")).run();
        assert!(outcome.status.success() && outcome.stderr.contains("--no-header"), "{outcome}");
        assert_eq!(columns(&scratch, "a.parquet"), "k:Int64 v:Utf8");
    }
    assert_writes(&scratch, "cat a.csv --no-header", "c1:Utf8 c2:Utf8", &["k|v", "1|x"]);
    scratch.bykey("cat data.csv -o a.parquet").fails(2, &["--header", "--no-header"]);
    assert_writes(
        &scratch,
        "cat odd.csv --header",
        "a:Int64 c2:Int64 a_3:Int64 a_2:Int64",
        &["1|2|3|4"],
    );
    assert_writes(&scratch, "sql \"select c2 as x from 'data.csv'\" --no-header", "x:Utf8", &["x"]);
    assert_writes(&scratch, "cat a.csv --header --where 'k = 2'", "k:Int64 v:Utf8", &[]);
    assert_writes(&scratch, "cat a.csv --schema k:int,v", "k:Int32 v:Utf8", &["1|x"]);
    let headless = [
        ("cat data.csv --set twice=2*c1", "c1:Int64 c2:Utf8 twice:Int64", "1|x|2"),
        ("group data.csv -k 2 --agg count,total=sum:1", "c1:Utf8 count:Int64 total:Int64", "x|1|1"),
        ("join data.csv data.csv -k 1 --schema k:int,v", "k:Int32 v:Utf8 v_2:Utf8", "1|x|x"),
        ("join data.csv data.csv -k k --schema k:int,v", "k:Int32 v:Utf8 v_right:Utf8", "1|x|x"),
    ];
    for (job, expected, row) in headless {
        assert_writes(&scratch, &format!("{job} --no-header"), expected, &[row]);
    }
    scratch.write("short.tsv", "1\ta\n2\n");
    assert_writes(&scratch, "cat short.tsv", "c1:Int64 c2:Utf8", &["1|a", "2|NULL"]);
    scratch.write("empty", "");
    assert_writes(&scratch, "cat empty", "", &[]);
}

#[test]
fn pages_and_buffers_are_compressed_as_asked() {
    let scratch = with(&[("a.csv", &format!("k\n{}", "some text\n".repeat(1000)))]);
    let codecs = [
        ("", Compression::SNAPPY),
        ("--compress zstd", Compression::ZSTD(Default::default())),
        ("--compress gzip", Compression::GZIP(Default::default())),
        ("--compress lz4", Compression::LZ4_RAW),
    ];
    for (flag, expected) in codecs {
        scratch.bykey(&format!("cat a.csv --header -o a.parquet {flag}")).ok();
        assert_eq!(
            open(&scratch, "a.parquet").metadata().row_group(0).column(0).compression(),
            expected
        );
        assert_eq!(rows(&scratch, "a.parquet"), ["some text"; 1000]);
    }
    for codec in ["zstd", "lz4"] {
        scratch.bykey(&format!("cat a.csv --header -o a.arrow --compress {codec}")).ok();
        assert!(scratch.read("a.arrow").len() < 9000);
        assert_eq!(scratch.bykey("cat a.arrow").ok(), scratch.text("a.csv"));
    }
    scratch.bykey("cat a.csv --header -o parts.jsonl --parts 1 --compress gzip").ok();
    assert_eq!(scratch.list("parts.jsonl"), ["_SUCCESS", "part-r-00000.gz"]);
    assert_eq!(scratch.bykey("cat parts.jsonl --output-format csv").ok(), scratch.text("a.csv"));
}
