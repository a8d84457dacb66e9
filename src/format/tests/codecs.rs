//! Compressed streams.

use std::io::{Read, Seek, Write};
use std::path::Path;
use std::process::Command;

use fastrand::Rng;

use super::support::*;
use crate::format::codec::Codec;
use crate::format::refusal;

fn run(command: &str, input: &[u8]) -> Option<Vec<u8>> {
    let words: Vec<_> = command.split(' ').collect();
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(input).and_then(|()| file.rewind()).unwrap();
    let Ok(output) = Command::new(words[0]).args(&words[1..]).stdin(file).output() else {
        skip(&format!("{} is not installed", words[0]));
        return None;
    };
    assert!(output.status.success(), "{command}: {}", output.stderr.escape_ascii());
    Some(output.stdout)
}

fn in_pieces(codec: Codec, plain: &[u8]) -> Vec<u8> {
    let (first, second) = plain.split_at(plain.len() / 5);
    let mut stored = Vec::new();
    for piece in [b"", first, b"", second, b""] {
        codec.compress(piece, &mut stored).unwrap();
    }
    stored
}

#[test]
fn pieces_end_to_end_are_one_file() {
    let plain = random_text(&mut Rng::with_seed(1), 12_000);
    for codec in Codec::ALL {
        let stored = in_pieces(codec, &plain);
        let name = format!("part{}", codec.extension());
        assert_eq!(Codec::detect(&stored[..16], Path::new(&name)), Some(codec));
        assert!(stored == in_pieces(codec, &plain), "{codec} is not deterministic");
        assert_same(&decompress(codec, &stored).unwrap(), &plain, codec);
        assert_eq!(decompress(codec, &compress(codec, b"")).unwrap(), b"");

        let mut whole = vec![0; plain.len()];
        codec.reader(reader(&stored, 1), MEMORY).unwrap().read_exact(&mut whole).unwrap();
        assert_same(&whole, &plain, codec);
    }
}

#[test]
fn the_standard_programs_agree_both_ways() {
    let plain = random_text(&mut Rng::with_seed(2), 5_000);
    let programs = [
        (Codec::Gzip, "gzip", "-9"),
        (Codec::Zstd, "zstd", "-19"),
        (Codec::Bzip2, "bzip2", "-9"),
        (Codec::Xz, "xz", "-6"),
        (Codec::Lz4, "lz4", "-B4 -BD"),
    ];
    for (codec, program, flags) in programs {
        let Some(theirs) = run(&format!("{program} -c {flags}"), &plain) else { continue };
        assert_eq!(Codec::detect(&theirs, Path::new("-")), Some(codec));
        assert_same(&decompress(codec, &theirs.repeat(2)).unwrap(), &plain.repeat(2), codec);
        for plain in [&plain[..], b""] {
            let back = run(&format!("{program} -dc"), &in_pieces(codec, plain)).unwrap();
            assert_same(&back, plain, codec);
        }
    }
    if let Some(legacy) = run("lz4 -c -l", &plain) {
        assert_same(&decompress(Codec::Lz4, &legacy).unwrap(), &plain, "legacy lz4");
    }
}

#[test]
fn skips_padding_and_skippable_frames_but_no_other_tail() {
    let skippable = b"\x50\x2a\x4d\x18\x03\0\0\0abc";
    for codec in [Codec::Zstd, Codec::Lz4] {
        let stored = [skippable, &compress(codec, b"a\n")[..], skippable].concat();
        assert_eq!(decompress(codec, &stored.repeat(2)).unwrap(), b"a\na\n");
        assert_refused(decompress(codec, &stored[..stored.len() - 1]), "cut short");
    }
    for codec in [Codec::Gzip, Codec::Xz] {
        assert_eq!(
            decompress(codec, &[compress(codec, b"a\n"), vec![0; 2000]].concat()).unwrap(),
            b"a\n"
        );
    }
    let member = compress(Codec::Gzip, b"a\n");
    assert_refused(decompress(Codec::Gzip, &[&member[..], &[0; 8], &member].concat()), "zeros");
    for codec in Codec::ALL {
        let stored = [&compress(codec, b"a\n")[..], b"and then some text\n"].concat();
        assert_refused(decompress(codec, &stored), "at byte");
    }
}

#[test]
fn a_window_past_the_memory_is_refused() {
    let mut zstd = zstd::Encoder::new(Vec::new(), 1).unwrap();
    zstd.window_log(24).and_then(|()| zstd.write_all(b"a\n")).and_then(|()| zstd.flush()).unwrap();
    assert_refused(decompress(Codec::Zstd, &zstd.finish().unwrap()), "--memory");
    assert_refused(
        decompress(Codec::Xz, &liblzma::encode_all(&b"a\n"[..], 7).unwrap()),
        "--memory",
    );

    let plain = vec![0; MEMORY + 1];
    let snappy = snap::raw::Encoder::new().compress_vec(&plain).unwrap();
    for (codec, chunk) in
        [(Codec::Snappy, snappy), (Codec::HadoopLz4, lz4_flex::block::compress(&plain))]
    {
        let sizes = [plain.len(), chunk.len()].map(|size| (size as u32).to_be_bytes());
        assert_refused(decompress(codec, &[sizes.as_flattened(), &chunk].concat()), "--memory");
    }
}

#[test]
fn text_is_not_taken_for_a_binary_format() {
    let texts = [
        "",
        "BZh",
        "BZh91\tAY\n",
        "ORC\t1\n",
        "ORC\n",
        "ORCA,2\r\n",
        "PAR1\t北京\n",
        "PAR1\x01a\x02b\n",
        "Obj\x01x\n",
        "PK\t1\n",
        "SEQ\t1\n",
        "SEQ\x01a\n",
        "RCF\x01a\n",
        "RCF\x01\x01a\n",
    ];
    for text in texts.map(str::as_bytes) {
        assert_eq!(Codec::detect(text, Path::new("saved.gz")), None);
        assert_eq!(refusal(text, Path::new("a")), None);
        assert!(!crate::format::hadoop::is_container(text), "{}", text.escape_ascii());
    }
}

#[test]
fn other_formats_are_named_whatever_their_extension() {
    let heads: [(&[u8], _); 7] = [
        (b"PAR1\x15\x04\x15\x30", "Parquet"),
        (b"ORC\x0a\x06\x0a\x00\x12", "ORC"),
        (b"ORC\x11\x00\x00\x0a\x06", "ORC"),
        (b"Obj\x01\x04\x16avro.schema", "Avro"),
        (b"PK\x03\x04\x14\x00", "xlsx"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "xls"),
        (b"\xff\x06\0\0sNaPpY", "Snappy"),
    ];
    for (head, name) in heads {
        assert!(refusal(head, Path::new("a")).unwrap().kind.contains(name));
        assert_eq!(Codec::detect(head, Path::new("part.snappy")), None);
    }
    assert_eq!(Codec::detect(b"SEQ\x06\x19org", Path::new("part.snappy")), None);
}
