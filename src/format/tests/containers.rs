//! Containers that we write, read back.

use fastrand::Rng;

use super::support::*;
use crate::format::codec::Codec;
use crate::format::hadoop::ContainerKind::{RcFile, SequenceFile};
use crate::format::hadoop::{Container, ContainerWriter, HiveOptions, Limits, Serde, is_container};

#[test]
fn any_spans_give_back_the_rows() {
    let mut random = Rng::with_seed(1);
    for round in 0..210 {
        let codec = HADOOP_CODECS[round % 7];
        let (kind, serde) =
            [(RcFile, Serde::Text), (RcFile, Serde::Binary), (SequenceFile, Serde::Text)]
                [round % 3];
        let columns = random.usize(1..5);
        let options = options(Some(&vec!["c:string"; columns].join(",")), Some(serde));
        let most = if round % 10 == 0 { 1500 } else { 12 };
        let mut pieces: Vec<Vec<ModelRow>> = (0..random.usize(..5))
            .map(|_| (0..random.usize(..most)).map(|_| random_row(&mut random, columns)).collect())
            .collect();
        if serde == Serde::Binary {
            pieces.push(vec![vec![Some(b"\\N".to_vec()); columns]]);
        }
        let lines: Vec<_> = pieces.iter().map(|rows| lines_of(rows)).collect();
        let file = write(kind, codec, &options, columns, &lines).unwrap();
        assert!(is_container(&file));
        let container = Container::open(&mut &*file, &options, LIMITS).unwrap();
        assert_eq!((container.kind(), container.codec()), (kind, codec));
        assert_eq!(container.columns(), (kind == RcFile).then_some(columns));

        let cuts = random_cuts(&mut random, file.len());
        assert_same(&read_spans(&file, &options, &cuts, None).unwrap(), &lines.concat(), round);
        if kind == RcFile {
            let wanted: Vec<_> = (0..columns).filter(|_| random.bool()).collect();
            let mut rows = pieces.concat();
            for (column, cell) in rows.iter_mut().flat_map(|row| row.iter_mut().enumerate()) {
                if !wanted.contains(&column) {
                    *cell = Some(Vec::new());
                }
            }
            let picked = read_spans(&file, &options, &cuts, Some(&wanted)).unwrap();
            assert_same(&picked, &lines_of(&rows), round);
        }
    }
}

#[test]
fn a_cell_reads_back_the_same_or_is_refused() {
    let pieces: [&[u8]; 10] =
        [b"a", b"\t", b"\n", b"\r", b"\"", b"\\N", b"\\", b"\x01", b"\xbf", b" "];
    let mut random = Rng::with_seed(3);
    for round in 0..6000 {
        let (kind, serde) =
            [(RcFile, Serde::Text), (RcFile, Serde::Binary), (SequenceFile, Serde::Text)]
                [round % 3];
        let (columns, height) = (random.usize(1..4), random.usize(1..4));
        let mut cell = |_| {
            let text = (0..random.usize(..3)).flat_map(|_| random.choice(pieces).unwrap());
            Some(text.copied().collect()).filter(|_| random.u8(..8) > 0)
        };
        let mut rows: Vec<ModelRow> =
            (0..height).map(|_| (0..columns).map(&mut cell).collect()).collect();
        let has_no_spelling = |cell: &Vec<u8>| match serde {
            Serde::Text => cell == b"\\N" || (kind == SequenceFile && cell.contains(&1)),
            Serde::Binary => cell == b"\xbf",
        };
        let under = |columns| options(Some(&vec!["c:string"; columns].join(",")), Some(serde));
        let written = write(kind, None, &under(columns), columns, &[lines_of(&rows)]);
        if rows.iter().flatten().flatten().any(has_no_spelling) {
            assert_refused(written, "write");
            continue;
        }
        let file = written.unwrap();
        if serde == Serde::Text {
            assert_same(
                &read(&file, &options(None, Some(serde))).unwrap(),
                &lines_of(&rows),
                round,
            );
        }
        for width in [columns, columns + 2] {
            rows.iter_mut().for_each(|row| row.resize(width, None));
            assert_same(&read(&file, &under(width)).unwrap(), &lines_of(&rows), round);
        }
    }
}

/// An uncompressed SequenceFile of `Text` values, each under the same stored `key` of `class`.
fn pairs((class, key): (&str, &[u8]), values: &[&str]) -> Vec<u8> {
    let mut file = b"SEQ\x06".to_vec();
    for class in [class, "Text"].map(|class| format!("org.apache.hadoop.io.{class}")) {
        file.push(class.len() as u8);
        file.extend(class.bytes());
    }
    file.extend([0; 22]);
    for value in values {
        file.extend(
            [key.len() + 1 + value.len(), key.len()]
                .map(|size| (size as u32).to_be_bytes())
                .concat(),
        );
        file.extend([key, &[value.len() as u8], value.as_bytes()].concat());
    }
    file
}

#[test]
fn a_sequence_files_first_records_say_how_it_is_divided() {
    let (hive, null) = (("BytesWritable", &[0; 4][..]), ("NullWritable", &[][..]));
    let (long, text) = (("LongWritable", &7_i64.to_be_bytes()[..]), ("Text", &b"\x01k"[..]));
    let check = |key: (&str, &[u8]), schema: Option<&str>, values: &[&str], lines: &str| {
        let read = read(&pairs(key, values), &options(schema, None)).unwrap();
        assert_same(&read, lines.as_bytes(), (key.0, schema, values));
    };
    for key in [hive, null, long, text] {
        // As Hive's LazySimpleSerDe reads them.
        check(key, Some("a"), &["x\ty", ""], "\"x\ty\"\n\"\"\n");
        check(key, Some("a,b"), &["x\ty", "x\x01y", ""], "\"x\ty\"\t\\N\nx\ty\n\t\\N\n");
        check(key, Some("a,b,c"), &["x\x01y"], "x\ty\t\\N\n");
        // A table whose fields are terminated by tabs.
        check(key, Some("a,b"), &["x\ty"], "x\ty\n");
        // Hive would drop the z.
        check(key, Some("a,b"), &["x\x01y\x01z"], "x\ty\tz\n");
    }
    check(long, Some("a,b,c"), &["x"], "x\t\\N\t\\N\n");
    check(long, Some("k,v"), &["x"], "7\tx\n");
    check(text, Some("k,v,w"), &["x\ty", "x"], "k\tx\ty\nk\tx\t\\N\n");
    check(text, Some("k,v,w"), &["x"], "k\tx\t\\N\n");
    check(long, Some("k,v"), &["x", "x\ty", "z"], "7\tx\n7\tx\ty\n7\tz\n");
    check(long, None, &["x\ty"], "7\tx\ty\n");
    check(hive, None, &["x\ty", "z\t"], "x\ty\nz\t\n");
    check(hive, None, &["x\ty", "z"], "\"x\ty\"\nz\n");
    check(hive, None, &["x\ty", "x\x01y"], "\"x\ty\"\nx\ty\n");
}

#[test]
fn a_span_may_start_at_every_byte() {
    let (plain, pieces) = (HiveOptions::default(), ["a\t1\nb\t2\n", "c\t3\n", "d\t4\n"]);
    for (kind, codec) in
        KINDS.into_iter().flat_map(|kind| [(kind, None), (kind, Some(Codec::Snappy))])
    {
        let file = write(kind, codec, &plain, 2, &pieces).unwrap();
        let every: Vec<_> = (0..=file.len()).collect();
        for cuts in every.chunks(1).chain([&every[..]]) {
            assert_eq!(read_spans(&file, &plain, cuts, None).unwrap(), pieces.concat().as_bytes());
        }
    }
}

#[test]
fn fill_stops_inside_a_group() {
    let (plain, lines) = (HiveOptions::default(), random_text(&mut Rng::with_seed(2), 5000));
    for kind in KINDS {
        let file = write(kind, Some(Codec::Snappy), &plain, 2, &[&lines]).unwrap();
        let container = Container::open(&mut &*file, &plain, LIMITS).unwrap();
        let mut some = Vec::new();
        assert!(
            container.rows(reader(&file, 99), 0..u64::MAX, None).fill(&mut some, 1000).unwrap()
        );
        assert!((1000..1050).contains(&some.len()) && lines.starts_with(&some));
    }
}

#[test]
fn an_unwanted_column_is_not_decompressed() {
    let text = options(None, Some(Serde::Text));
    let mut file = write(RcFile, Some(Codec::Gzip), &text, 2, &["a\tb\n"]).unwrap();
    *file.last_mut().unwrap() ^= 1;
    assert_refused(read(&file, &text), "corrupt");
    assert_eq!(read_spans(&file, &text, &[], Some(&[0])).unwrap(), b"a\t\n");
}

#[test]
fn rows_and_groups_past_the_limits_are_refused() {
    let (text, lines) = (options(None, Some(Serde::Text)), format!("a\t{}\n", "x".repeat(998)));
    for (kind, codec) in KINDS.into_iter().flat_map(|kind| HADOOP_CODECS.map(|codec| (kind, codec)))
    {
        let file = write(kind, codec, &text, 2, &[&lines]).unwrap();
        let read = |row, memory| {
            let container = Container::open(&mut &*file, &text, Limits { row, memory })?;
            let mut rows = container.rows(reader(&file, 99), 0..u64::MAX, None);
            let result = rows.fill(&mut Vec::new(), 1 << 20);
            assert_eq!(rows.fill(&mut Vec::new(), 1).is_err(), result.is_err());
            result
        };
        assert!(!read(1000, MEMORY).unwrap());
        assert_refused(read(999, MEMORY), "longer than the limit");
        assert_refused(read(1000, 900), "--memory");
    }
}

#[test]
fn the_writer_pads_short_rows_and_refuses_what_it_cannot_hold() {
    let plain = HiveOptions::default();
    for kind in KINDS {
        let file = write(kind, None, &plain, 3, &["a\n\"\"\n\tb\n"]).unwrap();
        assert_eq!(read(&file, &plain).unwrap(), b"a\t\\N\t\\N\n\t\\N\t\\N\n\tb\t\\N\n");
        assert_refused(write(kind, None, &plain, 1, &["a\tb\n"]), "2 cells");
        assert_refused(write(kind, None, &plain, 1, &["a\nb"]), "not complete");
        assert_refused(write(kind, None, &plain, 1, &["\"\\N\"\n"]), "NULL");
        assert!(ContainerWriter::new(kind, Some(Codec::Xz), &plain).unwrap_err().contains("xz"));
    }
    assert_refused(write(SequenceFile, None, &plain, 1, &["a\x01b\n"]), "\\x01");
    let untyped = ContainerWriter::new(RcFile, None, &options(None, Some(Serde::Binary)));
    assert!(untyped.unwrap_err().contains("--schema"));
}

#[test]
fn a_sync_mark_in_a_cell_is_refused() {
    let plain = HiveOptions::default();
    for kind in KINDS {
        let header = ContainerWriter::new(kind, None, &plain).unwrap().header(1);
        let mark = [&[0xff; 4], &header[header.len() - 16..]].concat();
        assert_refused(write(kind, None, &plain, 1, &[lines_of(&[vec![Some(mark)]])]), "sync mark");
    }
}

#[test]
fn reads_the_other_writables() {
    let file = |class: &str, value: &[u8]| {
        let mut file = b"SEQ\x06".to_vec();
        for class in ["NullWritable", class].map(|class| format!("org.apache.hadoop.io.{class}")) {
            file.push(class.len() as u8);
            file.extend(class.bytes());
        }
        [&file[..], &[0; 22], &[0, 0, 0, value.len() as u8, 0, 0, 0, 0], value].concat()
    };
    let cases: [(_, &[u8], _); 9] = [
        ("BooleanWritable", b"\x01", "true\n"),
        ("ByteWritable", b"\xff", "-1\n"),
        ("ShortWritable", b"\x01\x00", "256\n"),
        ("VIntWritable", b"\x87\x70", "-113\n"),
        ("VLongWritable", b"\x8f\x80", "128\n"),
        ("FloatWritable", b"\x3f\xc0\0\0", "1.5\n"),
        ("DoubleWritable", b"\0\0\0\0\0\0\0\x01", "4.9E-324\n"),
        ("NullWritable", b"", "\"\"\n"),
        ("Text", b"\x05a\t\"b\n", "a\t\"\"\"b\n\"\n"),
    ];
    let plain = HiveOptions::default();
    for (class, value, line) in cases {
        assert_same(&read(&file(class, value), &plain).unwrap(), line.as_bytes(), class);
    }
    assert_refused(read(&file("MapWritable", b""), &plain), "MapWritable");
    assert_refused(read(&file("IntWritable", b"\0"), &plain), "corrupt");
}
