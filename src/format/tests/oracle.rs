//! Both directions against real Hadoop and Hive, in one Java process.

use std::fs::{self, File};
use std::process::Command;

use fastrand::Rng;

use super::support::*;
use crate::format::codec::Codec;
use crate::format::hadoop::ContainerKind::{RcFile, SequenceFile};
use crate::format::hadoop::Serde;

const SCHEMA: &str = "s:string,a:tinyint,b:smallint,i:int,n:bigint,f:float,x:double,y:boolean,\
                      d:date,t:timestamp,m:decimal(30,4),v:varchar(5),c:char(3),unset:string";
const COLUMNS: usize = 14;
/// Java has no Zstandard without Hadoop's native library.
const CODECS: [(Option<Codec>, &str); 6] = [
    (None, "none"),
    (Some(Codec::Deflate), "deflate"),
    (Some(Codec::Gzip), "gzip"),
    (Some(Codec::Bzip2), "bzip2"),
    (Some(Codec::Snappy), "snappy"),
    (Some(Codec::HadoopLz4), "lz4"),
];

/// Rows of [`SCHEMA`], spelled as Hive prints them.
fn typed_rows(random: &mut Rng, rows: usize) -> Vec<u8> {
    let mut row = || {
        let date =
            format!("{}-{:02}-{:02}", random.u32(1600..3000), random.u8(1..13), random.u8(1..29));
        let fraction = ["", ".5", ".000001", ".123456789"][random.usize(..4)];
        let cells = [
            "naïve".repeat(random.usize(..3)),
            random.i8(..).to_string(),
            random.i16(..).to_string(),
            (random.i32(..) >> random.u32(..32)).to_string(),
            (random.i64(..) >> random.u32(..64)).to_string(),
            format!("{}.25", random.i16(..)),
            ["1.0E7", "-2.5E-10", "0.001", "-0.0", "4.9E-324", "123456.789"][random.usize(..6)]
                .into(),
            random.bool().to_string(),
            date.clone(),
            format!("{date} 23:59:{:02}{fraction}", random.u8(..60)),
            format!("{}.{:02}00", random.i64(..) >> random.u32(..64), random.u8(..100) / 30 * 30),
            "北京".into(),
            "ab ".into(),
            "\\N".into(),
        ];
        cells.map(|cell| if random.u8(..9) == 0 { "\\N".into() } else { cell }).join("\t") + "\n"
    };
    (0..rows).map(|_| row()).collect::<String>().into_bytes()
}

#[test]
fn hadoop_and_we_read_each_others_files() {
    let Some(oracle) = shared("hadoop").map(|path| path.join("hadoop-oracle")) else {
        return;
    };
    // An empty batch only sets the oracle up.
    if !Command::new(&oracle).arg("batch").output().is_ok_and(|output| output.status.success()) {
        return skip("hadoop-oracle cannot run; it needs a JDK 17 and pip");
    }
    let scratch = tempfile::tempdir().unwrap();
    let save = |name: &str, bytes: &[u8]| fs::write(scratch.path().join(name), bytes).unwrap();
    let load = |name: &str| fs::read(scratch.path().join(name)).unwrap();
    let mut random = Rng::with_seed(1);
    // The long cell makes columns and values of several compressed blocks.
    let mut long: String = (0..300_000).map(|_| random.alphanumeric()).collect();
    long += &"\t\\N".repeat(COLUMNS - 1);
    let pieces = [
        typed_rows(&mut random, 300),
        vec![],
        (long + "\n").into_bytes(),
        typed_rows(&mut random, 50),
    ];
    let rows = pieces.concat();
    save("rows", &rows);

    let (text, binary) = (options(None, None), options(Some(SCHEMA), Some(Serde::Binary)));
    let binary_flags = format!("--serde binary --schema {SCHEMA}");
    let mut commands = Vec::new();
    let (mut printed, mut streams, mut containers) = (Vec::new(), Vec::new(), Vec::new());
    for (codec, name) in CODECS {
        let compression = if codec.is_some() { "block" } else { "none" };
        let seqfile_flags = format!("--key hive --compression {compression} --block-bytes 5000");
        let forms = [
            ("text", RcFile, &text, "rcfile", "", "--row-group-bytes 3000"),
            ("binary", RcFile, &binary, "rcfile", &binary_flags, "--row-group-bytes 3000"),
            ("seq", SequenceFile, &text, "seqfile", "", &seqfile_flags),
        ];
        for (form, kind, options, format, flags, write_flags) in forms {
            for (pieces, ours) in [(&pieces[..], "ours"), (&[], "empty")] {
                let file = format!("{ours}-{form}-{name}");
                save(&file, &write(kind, codec, options, COLUMNS, pieces).unwrap());
                commands.push(format!("read-{format} {file} {flags} --to {file}.out"));
                printed.push((file + ".out", pieces.concat()));
            }
            let file = format!("theirs-{form}-{name}");
            commands
                .push(format!("write-{format} rows {file} --codec {name} {flags} {write_flags}"));
            containers.push((file, options));
        }
        let Some(codec) = codec else { continue };
        for (pieces, ours) in [(&pieces[..], "ours"), (&[vec![]], "empty")] {
            let file = format!("{ours}-{name}");
            save(
                &file,
                &pieces.iter().flat_map(|piece| compress(codec, piece)).collect::<Vec<_>>(),
            );
            commands.push(format!("decompress --codec {name} {file} --to {file}.out"));
            printed.push((file + ".out", pieces.concat()));
        }
        commands.push(format!("compress --codec {name} rows theirs-{name} --write-bytes 330000"));
        streams.push((format!("theirs-{name}"), codec));
    }

    let line = |command: &String| command.split_whitespace().collect::<Vec<_>>().join("\t") + "\n";
    save("batch", commands.iter().map(line).collect::<String>().as_bytes());
    let batch = File::open(scratch.path().join("batch")).unwrap();
    let output =
        Command::new(oracle).arg("batch").current_dir(&scratch).stdin(batch).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));

    for (file, expected) in printed {
        assert_same(&load(&file), &expected, file);
    }
    for (file, codec) in streams {
        assert_same(&decompress(codec, &load(&file)).unwrap(), &rows, file);
    }
    for (file, options) in containers {
        let bytes = load(&file);
        let cuts = random_cuts(&mut random, bytes.len());
        assert_same(&read_spans(&bytes, options, &cuts, None).unwrap(), &rows, file);
    }
}
