//! Zip archives as directories.

use std::io::{Cursor, Write};

use zip::CompressionMethod::{self, Deflated, Stored};
use zip::write::{SimpleFileOptions, ZipWriter};

use crate::assert_prints;
use crate::support::{Scratch, assert_same};

pub fn archive(method: CompressionMethod, members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut writer = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        writer.start_file(*name, SimpleFileOptions::default().compression_method(method)).unwrap();
        writer.write_all(bytes).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

fn rows(count: usize) -> String {
    let mut random = fastrand::Rng::with_seed(1);
    (0..count).map(|at| format!("{at}\t{}\n", random.u64(..))).collect()
}

#[test]
fn an_archive_is_a_directory_without_its_hidden_files() {
    let members: [(&str, &[u8]); 8] = [
        ("t/dt=2/b.csv", b"v,id\ny,2\n"),
        ("t\\dt=1\\a.csv", b"id,v\n1,x\n"),
        ("t/dt=1/", b""),
        ("t/dt=1/empty.csv", b""),
        ("t/_SUCCESS", b"no row"),
        ("t/.DS_Store", b"no row"),
        ("__MACOSX/t/dt=2/b.csv", b"no row"),
        ("../../outside.csv", b"id,v\n0,w\n"),
    ];
    for method in [Stored, Deflated] {
        let (scratch, all) = (Scratch::new(), "id,v,dt\n0,w,\n1,x,1\n2,y,2\n");
        for name in ["a.zip", "download", "in/A.ZIP"] {
            scratch.write(name, archive(method, &members));
        }
        scratch.write("text.zip", "unpacked by a browser\n");
        scratch.write("empty.zip", archive(method, &[]));
        assert_prints(
            &scratch,
            &[
                ("cat a.zip", all),
                ("cat download", all),
                ("cat in empty.zip --processes 2", all),
                ("sql \"select v from 'a.zip' where dt = 2\"", "v\ny\n"),
                ("cat text.zip", "unpacked by a browser\n"),
            ],
        );
        assert_eq!(scratch.list(""), ["a.zip", "download", "empty.zip", "in", "text.zip"]);
    }
}

#[test]
fn members_of_any_format_give_the_rows_that_the_files_do() {
    let scratch = Scratch::new();
    scratch.write("rows.tsv", rows(200_000));
    for name in ["rows.rc", "rows.seq", "rows.tsv.gz"] {
        scratch.bykey(&format!("cat rows.tsv -o {name}")).ok();
    }
    scratch.write("rows.jsonl", "{\"a\":1}\n{\"b\":\"x\"}\n");
    for name in ["rows.tsv", "rows.rc", "rows.seq", "rows.tsv.gz", "rows.jsonl"] {
        let read = |input: &str| scratch.bykey(&format!("cat {input} --output-format tsv")).ok();
        let expected = read(name);
        for (method, running) in [(Stored, "-w 3"), (Deflated, "--processes 2 -w 2")] {
            scratch.write("a.zip", archive(method, &[(name, &scratch.read(name))]));
            assert_same(read(&format!("a.zip {running}")).as_bytes(), expected.as_bytes(), name);
        }
    }
}

#[test]
fn errors_name_the_archive_and_the_member() {
    let scratch = Scratch::new();
    let fails = |bytes: &[u8], words: &[&str]| {
        scratch.write("a.zip", bytes);
        scratch.bykey("sort a.zip -k 1:num -o out").fails(1, words);
        assert_eq!(scratch.list(""), ["a.zip"]);
    };
    fails(&archive(Deflated, &[("d/x", b"1\nword\n")]), &["a.zip/d/x, line 2", "word"]);
    fails(&archive(Stored, &[("[Content_Types].xml", b"")]), &["a.zip: ", "workbook", "export"]);
    fails(&archive(Stored, &[("mimetype", b""), ("content.xml", b"")]), &["workbook"]);

    let text = rows(20_000);
    let sound = archive(Stored, &[("x", text.as_bytes())]);
    let index = sound.windows(4).rposition(|bytes| bytes == b"PK\x01\x02").unwrap();
    let changed = |at: usize, byte: u8| [&sound[..at], &[byte], &sound[at + 1..]].concat();
    fails(&changed(index - 3, b'x'), &["a.zip/x: ", "checksum"]);
    fails(&changed(0, b'Q'), &["a.zip/x: ", "damaged"]);
    fails(&changed(index + 8, 1), &["a.zip/x: ", "encrypted"]);
    fails(&changed(index + 10, 12), &["a.zip/x: ", "other than Deflate"]);
    fails(&changed(index + 27, 0x7f), &["a.zip/x: ", "damaged"]);
    fails(&sound[..index], &["a.zip: ", "damaged or cut short"]);
    fails(&archive(Stored, &[("inner.zip", &sound)]), &["a.zip/inner.zip: ", "compressed again"]);
    scratch
        .bykey("cat")
        .stdin(sound)
        .fails(1, &["standard input", "from a pipe", "save the archive"]);
}

#[test]
fn any_damage_is_an_error_or_changes_no_row() {
    let (scratch, text) = (Scratch::new(), rows(300));
    scratch.write("rows", &text);
    scratch.bykey("cat rows -o rows.rc").ok();
    let sound = archive(Deflated, &[("a", text.as_bytes()), ("b", &scratch.read("rows.rc"))]);
    let mut random = fastrand::Rng::with_seed(1);
    for nth in 0..60 {
        // Half of the changes are to the index at the end.
        let at = random.usize(if nth % 2 == 0 { 4 } else { sound.len() - 120 }..sound.len());
        let mut bytes = sound.clone();
        bytes[at] ^= 1 << random.u8(..8);
        scratch.write("a.zip", bytes);
        let outcome = scratch.bykey("sort a.zip --output-format tsv").run();
        match outcome.status.success() {
            true => assert_eq!(outcome.stdout.len(), 2 * text.len(), "byte {at}: {outcome}"),
            false => _ = outcome.fails(1, &["a.zip"]),
        }
    }
}

#[test]
fn a_damaged_archive_in_a_pruned_directory_does_not_matter() {
    let scratch = Scratch::new();
    let sound = archive(Deflated, &[("a.csv", b"v\n1\n")]);
    scratch.write("t/dt=1/a.zip", &sound[..40]);
    scratch.write("t/dt=2/a.zip", sound);
    assert_prints(&scratch, &[("sql \"select * from 't' where dt = 2\"", "v,dt\n1,2\n")]);
}
