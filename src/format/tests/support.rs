//! Helpers, and a plain model of a table.

use std::io::{self, BufRead, BufReader, Cursor, Read};

use fastrand::Rng;

use crate::format::codec::Codec;
use crate::format::hadoop::{
    Container, ContainerKind, ContainerWriter, HiveOptions, Limits, Serde,
};

#[path = "../../../tests/support/absent.rs"]
mod absent;
pub use absent::{shared, skip};

pub const MEMORY: usize = 8 << 20;
pub const LIMITS: Limits = Limits { row: 1 << 20, memory: MEMORY };
pub const KINDS: [ContainerKind; 2] = [ContainerKind::RcFile, ContainerKind::SequenceFile];
pub const HADOOP_CODECS: [Option<Codec>; 7] = [
    None,
    Some(Codec::Deflate),
    Some(Codec::Gzip),
    Some(Codec::Bzip2),
    Some(Codec::Snappy),
    Some(Codec::HadoopLz4),
    Some(Codec::Zstd),
];

pub fn options(schema: Option<&str>, serde: Option<Serde>) -> HiveOptions {
    HiveOptions { schema: schema.map(|schema| schema.parse().unwrap()), serde }
}

/// A reader that gives out at most `step` bytes at a time.
pub fn reader(bytes: &[u8], step: usize) -> Box<dyn BufRead + Send> {
    Box::new(BufReader::with_capacity(step, Cursor::new(bytes.to_vec())))
}

pub fn compress(codec: Codec, plain: &[u8]) -> Vec<u8> {
    let mut stored = Vec::new();
    codec.compress(plain, &mut stored).unwrap();
    stored
}

pub fn decompress(codec: Codec, stored: &[u8]) -> io::Result<Vec<u8>> {
    let mut plain = Vec::new();
    codec.reader(reader(stored, 999), MEMORY)?.read_to_end(&mut plain)?;
    Ok(plain)
}

pub fn write(
    kind: ContainerKind,
    codec: Option<Codec>,
    options: &HiveOptions,
    columns: usize,
    pieces: &[impl AsRef<[u8]>],
) -> io::Result<Vec<u8>> {
    let writer = ContainerWriter::new(kind, codec, options).unwrap();
    let mut file = writer.header(columns);
    for piece in pieces {
        writer.encode(piece.as_ref(), columns, &mut file)?;
    }
    Ok(file)
}

pub fn read(file: &[u8], options: &HiveOptions) -> io::Result<Vec<u8>> {
    read_spans(file, options, &[], None)
}

/// Reads `file` in spans that meet at the sorted `cuts`.
pub fn read_spans(
    file: &[u8],
    options: &HiveOptions,
    cuts: &[usize],
    wanted: Option<&[usize]>,
) -> io::Result<Vec<u8>> {
    let container = Container::open(&mut &*file, options, LIMITS)?;
    let bounds = [&[0], cuts, &[file.len()]].concat();
    let mut lines = Vec::new();
    for span in bounds.windows(2) {
        let input = reader(&file[span[0]..], [4096, 1, 7, 50][span[0] % 4]);
        let mut rows = container.rows(input, span[0] as u64..span[1] as u64, wanted);
        loop {
            let target = lines.len() + [100_000, 1, 300][span[0] % 3];
            if !rows.fill(&mut lines, target)? {
                break;
            }
            assert_eq!(lines.last(), Some(&b'\n'));
        }
    }
    Ok(lines)
}

pub fn random_cuts(random: &mut Rng, size: usize) -> Vec<usize> {
    let mut cuts: Vec<_> = (0..random.usize(1..8)).map(|_| random.usize(..=size)).collect();
    cuts.sort();
    cuts
}

/// Rows of digits and letters.
pub fn random_text(random: &mut Rng, rows: usize) -> Vec<u8> {
    let row = |_| format!("{}\t{}\n", random.u64(..), "ab".repeat(random.usize(1..9)));
    (0..rows).map(row).collect::<String>().into_bytes()
}

/// A row's cells; `None` is NULL.
pub type ModelRow = Vec<Option<Vec<u8>>>;

pub fn random_row(random: &mut Rng, columns: usize) -> ModelRow {
    let pieces: [&[u8]; 10] =
        [b"a", b"b", b"07", b"\"", b"\t", b"\n", b"\r", b"\\", b"\xe9\xbf", &[b'w'; 31]];
    let variety = if random.bool() { 3 } else { pieces.len() };
    let cell = |_| {
        let text = (0..random.usize(..4)).flat_map(|_| pieces[random.usize(..variety)]);
        Some(text.copied().collect()).filter(|_| random.u8(..6) > 0)
    };
    (0..columns).map(cell).collect()
}

/// `rows` as the engine spells them.
pub fn lines_of(rows: &[ModelRow]) -> Vec<u8> {
    let spell = |cell: &Option<Vec<u8>>, alone: bool| match cell.as_deref() {
        None => b"\\N".to_vec(),
        Some(text)
            if text == b"\\N"
                || text.starts_with(b"\"")
                || text.iter().any(|byte| b"\t\n\r".contains(byte))
                || (alone && text.is_empty()) =>
        {
            let parts: Vec<_> = text.split(|&byte| byte == b'"').collect();
            [b"\"", &parts.join(&b"\"\""[..])[..], b"\""].concat()
        }
        Some(text) => text.to_vec(),
    };
    let mut lines = Vec::new();
    for row in rows {
        let cells: Vec<_> = row.iter().map(|cell| spell(cell, row.len() == 1)).collect();
        lines.extend(cells.join(&b'\t'));
        lines.push(b'\n');
    }
    lines
}

#[track_caller]
pub fn assert_same(actual: &[u8], expected: &[u8], context: impl std::fmt::Debug) {
    let lines = |text| <[u8]>::split_inclusive(text, |&byte| byte == b'\n');
    for (actual, expected) in lines(actual).zip(lines(expected)) {
        if actual != expected {
            panic!("{context:?}: {} is not {}", actual.escape_ascii(), expected.escape_ascii());
        }
    }
    assert_eq!(actual.len(), expected.len(), "{context:?}");
}

#[track_caller]
pub fn assert_refused<T>(result: io::Result<T>, words: &str) {
    let Err(error) = result else { panic!("no error that names {words}") };
    assert_eq!(error.kind(), io::ErrorKind::InvalidData, "{error}");
    assert!(error.to_string().contains(words), "{error}");
}
