//! What a file's first bytes say: its codec, or a binary format that must not be taken for text.

use std::path::Path;

use super::Format;
use super::codec::Codec;
use super::hadoop::is_container;

impl Codec {
    /// The codec of the file at `path`, given its first bytes (16 or more, unless it is shorter).
    ///
    /// Magic bytes decide. Hadoop's codecs have none and go by the extension, as does a file whose
    /// magic bytes are damaged.
    pub(crate) fn detect(head: &[u8], path: &Path) -> Option<Self> {
        let named = Self::from_extension(path);
        match head {
            [0x1f, 0x8b, ..] => Some(Self::Gzip),
            // With one byte damaged it is still no text, and the decoder will say so.
            [_, 0x8b, 8, ..] | [0x1f, _, 8, ..] if is_binary(head) => Some(Self::Gzip),
            [0x78, 0x9c | 0xda, ..] if is_binary(head) => Some(Self::Deflate),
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
            _ if is_container(head) || known_kind(head).is_some() => None,
            _ => Self::of_damaged_magic(head).or_else(|| match named? {
                Self::Lz4 => Some(Self::HadoopLz4),
                codec @ (Self::Snappy | Self::Deflate) => Some(codec),
                // Browsers unpack a download and keep its name, so text under such a name is text.
                codec => is_binary(head).then_some(codec),
            }),
        }
    }

    /// The codec whose magic bytes a binary `head` has but for one. Its decoder will report the damage.
    fn of_damaged_magic(head: &[u8]) -> Option<Self> {
        let differences = |magic: &[u8]| head.iter().zip(magic).filter(|(a, b)| a != b).count();
        let is_near = |magic: &[u8]| head.len() >= magic.len() && differences(magic) <= 1;
        // Its fourth byte is the level, and the ten together are no text.
        let mut bzip2 = *b"BZh91AY&SY";
        bzip2[3] = head.get(3).copied().unwrap_or_default();
        let others: [(&[u8], Self); 3] = [
            (b"\x28\xb5\x2f\xfd", Self::Zstd),
            (b"\xfd7zXZ\0", Self::Xz),
            (b"\x04\x22\x4d\x18", Self::Lz4),
        ];
        let other = others.into_iter().find(|(magic, _)| is_near(magic) && is_binary(head));
        is_near(&bzip2).then_some(Self::Bzip2).or(other.map(|(_, codec)| codec))
    }
}

impl Format {
    /// The columnar format of a file that starts with `head`.
    pub(crate) fn columnar_by_magic(head: &[u8]) -> Option<Self> {
        let start = &head[..head.len().min(WORD_CONTEXT)];
        // An ORC file that has no index goes on with compressed bytes, which may lack a control byte.
        let is_noise = || is_binary(head) && str::from_utf8(start).is_err();
        match head {
            [b'P', b'A', b'R', b'1' | b'E', ..] if is_binary(start) => Some(Self::Parquet),
            [b'O', b'R', b'C', ..] if is_binary(start) || is_noise() => Some(Self::Orc),
            [0xff, 0xff, 0xff, 0xff, _, _, _, 0, ..] => Some(Self::Arrow),
            _ => head.starts_with(b"ARROW1\0\0").then_some(Self::Arrow),
        }
    }
}

/// A kind of file that bykey does not read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// What it is, as in "a tar archive".
    pub kind: &'static str,
    /// How to get its rows.
    pub advice: &'static str,
}

const fn refuse(kind: &'static str, advice: &'static str) -> Refusal {
    Refusal { kind, advice }
}

const EXPORT: &str = "export it as CSV or TSV";
const UNPACK: &str = "unpack it, and give its files as the inputs";
const DECOMPRESS: &str = "decompress it into a pipe or a file";
const LZMA: Refusal = refuse("an lzma file", "decompress it with xz -d, into a pipe or a file");
const UTF_32: Refusal = refuse("UTF-32 text", "convert it with iconv -f UTF-32 -t UTF-8");

/// Magic bytes that no text starts with.
const CERTAIN: &[(&[u8], Refusal)] = &[
    (
        b"PK\x03\x04",
        refuse(
            "an xlsx or ods workbook, or a zip archive that comes from a pipe, is compressed \
             again or is not named .zip",
            "export a workbook as CSV or TSV, or save the archive as a file whose name ends in .zip",
        ),
    ),
    (b"PK\x05\x06", refuse("an empty zip archive", "leave it out")),
    (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", refuse("an xls workbook or another Office file", EXPORT)),
    (b"SQLite format 3\0", refuse("an SQLite database", EXPORT)),
    (b"\x89HDF\r\n\x1a\n", refuse("an HDF5 file", EXPORT)),
    (b"\x93NUMPY", refuse("a NumPy array", EXPORT)),
    (b"7z\xbc\xaf\x27\x1c", refuse("a 7z archive", UNPACK)),
    (b"Rar!\x1a\x07", refuse("a RAR archive", UNPACK)),
    (b"\x89LZO\0\r\n\x1a\n", refuse("an lzop file", DECOMPRESS)),
    (
        b"\xff\x06\0\0sNaPpY",
        refuse("a Snappy stream in the framing format, which is not Hadoop's", DECOMPRESS),
    ),
    (b"\xff\xfe\0\0", UTF_32),
    (b"\0\0\xfe\xff", UTF_32),
    (b"\x1f\x9d\x90", refuse("a file packed by compress (.Z)", DECOMPRESS)),
    (b"\x5d\0\0", LZMA),
];

/// Magic bytes that are also words, and so count only before binary data.
const WORDS: &[(&[u8], Refusal)] = &[
    (b"FEA1", refuse("a Feather file of version 1", "write it as version 2, which is Arrow's")),
    (b"LZIP", refuse("an lzip file", DECOMPRESS)),
];

/// How many bytes at a file's start say whether it has such a word or magic bytes.
const WORD_CONTEXT: usize = 24;

/// The extensions of codecs that bykey lacks, some of which have no magic bytes.
const OTHER_CODECS: [&str; 8] = ["lzma", "lz", "lzo", "lzo_deflate", "br", "z", "zz", "sz"];

const TAR_MAGIC_OFFSET: usize = 257;

/// Why the file at `path`, which starts with `head`, cannot be read. Give it 512 bytes.
pub fn refusal(head: &[u8], path: &Path) -> Option<Refusal> {
    let extension = path.extension().unwrap_or_default();
    let is_compressed = OTHER_CODECS.iter().any(|other| extension.eq_ignore_ascii_case(other));
    let by_name = refuse("compressed by a codec other than those of --compress", DECOMPRESS);
    let is_columnar =
        matches!(Format::from_extension(path), Some(Format::Parquet | Format::Orc | Format::Arrow));
    let damaged = refuse(
        "a binary file without the magic bytes of the format in its name",
        "copy or write it again",
    );
    let is_damaged = is_columnar && (is_binary(head) || matches!(head, b"PAR1" | b"ORC"));
    let by_name = (is_compressed && is_binary(head)).then_some(by_name);
    known_kind(head).or(by_name).or(is_damaged.then_some(damaged))
}

/// Why a file in a columnar `format` has not gone to its reader.
fn unread_columnar(format: Format) -> Refusal {
    match format {
        Format::Parquet if !cfg!(feature = "parquet") => {
            refuse("a Parquet file", "build bykey with the Cargo feature `parquet`")
        }
        Format::Orc if !cfg!(feature = "orc") => {
            refuse("an ORC file", "build bykey with the Cargo feature `orc`")
        }
        Format::Arrow if !cfg!(feature = "arrow") => {
            refuse("an Arrow file", "build bykey with the Cargo feature `arrow`")
        }
        Format::Parquet => refuse("a Parquet file taken for text", "leave out --format"),
        Format::Orc => refuse("an ORC file taken for text", "leave out --format"),
        _ => refuse("an Arrow file taken for text", "leave out --format"),
    }
}

fn known_kind(head: &[u8]) -> Option<Refusal> {
    let find = |table: &[(&[u8], Refusal)]| {
        table.iter().find(|(magic, _)| head.starts_with(magic)).map(|&(_, refusal)| refusal)
    };
    let tar = head.get(TAR_MAGIC_OFFSET..).unwrap_or_default();
    if let Some(format) = Format::columnar_by_magic(head) {
        Some(unread_columnar(format))
    } else if head.starts_with(b"Obj\x01") && memchr::memmem::find(head, b"avro.").is_some() {
        Some(refuse("an Avro file", EXPORT))
    } else if tar.starts_with(b"ustar\x0000") || tar.starts_with(b"ustar  \0") {
        Some(refuse("a tar archive", "unpack it with tar -xf, and give its files as the inputs"))
    } else {
        find(CERTAIN).or(find(WORDS).filter(|_| is_binary(&head[..head.len().min(WORD_CONTEXT)])))
    }
}

/// Whether `head` has a control byte that text does not use. UTF-16 that has a mark is text.
fn is_binary(head: &[u8]) -> bool {
    // Bytes 1 to 3 separate Hive's cells, and 28 to 31 are ASCII's own separators.
    encoding_rs::Encoding::for_bom(head).is_none()
        && head.iter().any(|byte| matches!(byte, 0 | 4..=8 | 14..=26))
}
