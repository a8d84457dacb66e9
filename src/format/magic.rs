//! What a file's first bytes say: its codec, or a binary format that must not be taken for text.

use std::path::Path;

use super::codec::Codec;
use super::hadoop::is_container;

impl Codec {
    /// The codec of the file at `path`, given its first bytes (16 or more, unless it is shorter).
    ///
    /// Magic bytes decide. Hadoop's codecs have none and go by the extension.
    pub fn detect(head: &[u8], path: &Path) -> Option<Self> {
        let named = Self::from_extension(path);
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            [0x28, 0xb5, 0x2f, 0xfd, ..] => Some(Self::Zstd),
            [0xfd, b'7', b'z', b'X', b'Z', ..] => Some(Self::Xz),
            [0x04, 0x22, 0x4d, 0x18, ..] | [0x02, 0x21, 0x4c, 0x18, ..] => Some(Self::Lz4),
            // Zstandard and LZ4 share their skippable frames; pzstd starts with one.
            [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
                Some(if named == Some(Self::Lz4) { Self::Lz4 } else { Self::Zstd })
            }
            [b'B', b'Z', b'h', b'1'..=b'9', rest @ ..]
                if named == Some(Self::Bzip2)
                    || rest.starts_with(b"1AY&SY")
                    || rest.starts_with(b"\x17rE8P\x90") =>
            {
                Some(Self::Bzip2)
            }
            _ if is_container(head) || refused_kind(head).is_some() => None,
            _ => match named? {
                Self::Lz4 => Some(Self::HadoopLz4),
                codec @ (Self::Snappy | Self::Deflate) => Some(codec),
                _ => None,
            },
        }
    }
}

/// Magic bytes that no text starts with.
const CERTAIN: &[(&[u8], &str)] = &[
    (b"PK\x03\x04", "a zip archive or an xlsx or ods workbook"),
    (b"PK\x05\x06", "a zip archive"),
    (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", "an xls workbook or another Office file"),
    (b"SQLite format 3\0", "an SQLite database"),
    (b"ARROW1\0\0", "an Arrow (Feather) file"),
    (b"\x89HDF\r\n\x1a\n", "an HDF5 file"),
    (b"\x93NUMPY", "a NumPy array"),
    (b"7z\xbc\xaf\x27\x1c", "a 7z archive"),
    (b"Rar!\x1a\x07", "a RAR archive"),
    (b"\x89LZO\0\r\n\x1a\n", "an lzop file"),
    (b"\xff\x06\0\0sNaPpY", "a Snappy stream in the framing format, which is not Hadoop's"),
    (b"\xff\xfe\0\0", "UTF-32 text"),
    (b"\x1f\x9d\x90", "a file packed by compress (.Z)"),
];

/// Magic bytes that are also words, and so count only before binary data.
const WORDS: &[(&[u8], &str)] =
    &[(b"PAR1", "a Parquet file"), (b"PARE", "an encrypted Parquet file"), (b"ORC", "an ORC file")];

const TAR_MAGIC_OFFSET: usize = 257;

/// What kind of unreadable file starts with `head`, as in "a Parquet file". Give it 512 bytes.
pub fn refused_kind(head: &[u8]) -> Option<&'static str> {
    let find = |table: &[(&[u8], &'static str)]| {
        table.iter().find(|(magic, _)| head.starts_with(magic)).map(|&(_, kind)| kind)
    };
    let start = &head[..head.len().min(24)];
    // Bytes 1 to 3 separate Hive's cells, and 28 to 31 are ASCII's own separators.
    let binary = start.iter().any(|byte| matches!(byte, 0 | 4..=8 | 14..=26));
    let tar = head.get(TAR_MAGIC_OFFSET..).unwrap_or_default();
    if head.starts_with(b"Obj\x01") && memchr::memmem::find(head, b"avro.").is_some() {
        Some("an Avro file")
    } else if tar.starts_with(b"ustar\x0000") || tar.starts_with(b"ustar  \0") {
        Some("a tar archive")
    } else {
        find(CERTAIN).or(find(WORDS).filter(|_| binary))
    }
}
