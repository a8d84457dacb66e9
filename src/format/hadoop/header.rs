//! The header that starts both formats.

use std::io::{BufRead, Read};

use super::ContainerKind;
use super::body::SyncValue;
use super::seqfile::Writable;
use crate::format::codec::Codec;
use crate::format::fault::Fault;
use crate::format::wire::{push_fixed_size, push_text, read_array, read_fixed_size, read_size};

const RCFILE_MAGIC: &[u8; 4] = b"RCF\x01";
const SEQFILE_MAGIC: &[u8; 4] = b"SEQ\x06";
/// The key class by which an old RCFile differs from a SequenceFile.
const RCFILE_KEY_CLASS: &str = "org.apache.hadoop.hive.ql.io.RCFile$KeyBuffer";
const COLUMNS_PROPERTY: &str = "hive.io.rcfile.column.number";
const CODEC_PACKAGE: &str = "org.apache.hadoop.io.compress.";
/// The first class of a codec is the one that we write.
const CODEC_CLASSES: [(Codec, &str); 7] = [
    (Codec::Deflate, "DefaultCodec"),
    (Codec::Deflate, "DeflateCodec"),
    (Codec::Gzip, "GzipCodec"),
    (Codec::Bzip2, "BZip2Codec"),
    (Codec::Snappy, "SnappyCodec"),
    (Codec::HadoopLz4, "Lz4Codec"),
    (Codec::Zstd, "ZStandardCodec"),
];
const MOST_COLUMNS: usize = 100_000;
const MOST_TEXT: usize = 1 << 20;

/// Whether a file that starts with `head` is an RCFile or a SequenceFile.
pub fn is_container(head: &[u8]) -> bool {
    match head {
        [b'S', b'E', b'Q', 4..=6, ..] => true,
        // Hive text whose first cell is `RCF` starts so too, but ends a line before any zero byte.
        [b'R', b'C', b'F', 1, rest @ ..] => {
            matches!(rest.first(), None | Some(0 | 1))
                && rest.iter().find(|byte| matches!(byte, 0 | b'\n')) != Some(&b'\n')
        }
        _ => false,
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct ContainerHeader {
    pub layout: ContainerLayout,
    pub codec: Option<Codec>,
    pub sync: SyncValue,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum ContainerLayout {
    Columns(usize),
    Pairs { key: Writable, value: Writable, in_blocks: bool },
}

impl ContainerHeader {
    pub fn kind(&self) -> ContainerKind {
        match self.layout {
            ContainerLayout::Columns(_) => ContainerKind::RcFile,
            ContainerLayout::Pairs { .. } => ContainerKind::SequenceFile,
        }
    }

    pub fn read(input: &mut impl BufRead) -> Result<Self, Fault> {
        let classes = match &read_array(input)? {
            RCFILE_MAGIC => None,
            SEQFILE_MAGIC => Some((read_string(input)?, read_string(input)?)),
            [b'S', b'E', b'Q', version @ ..6] => {
                return Err(Fault::Refused(format!(
                    "SequenceFile version {version} is not supported; rewrite it with Hadoop"
                )));
            }
            _ => {
                let cause = "it starts like neither an RCFile nor a SequenceFile; check --format";
                return Err(Fault::Refused(cause.into()));
            }
        };
        let compressed = read_bool(input)?;
        let in_blocks = classes.is_some() && read_bool(input)?;
        let codec = compressed.then(|| codec_of(&read_string(input)?)).transpose()?;
        if in_blocks && !compressed {
            return Err(Fault::corrupt(
                "its header says that it is block-compressed, but names no codec",
            ));
        }
        let mut columns = None;
        for _ in 0..read_fixed_size(input)? {
            let (name, value) = (read_string(input)?, read_string(input)?);
            if name == COLUMNS_PROPERTY {
                columns = value.parse().ok().filter(|&count| count <= MOST_COLUMNS);
            }
        }
        let layout = match classes.filter(|(key, _)| key != RCFILE_KEY_CLASS) {
            Some((key, value)) => ContainerLayout::Pairs {
                key: Writable::of(&key)?,
                value: Writable::of(&value)?,
                in_blocks,
            },
            None => ContainerLayout::Columns(columns.ok_or_else(|| {
                Fault::Corrupt(format!(
                    "its header has no column count, or one that is over {MOST_COLUMNS}"
                ))
            })?),
        };
        Ok(Self { layout, codec, sync: read_array(input)? })
    }

    pub fn to_bytes(self) -> Vec<u8> {
        let mut out = Vec::new();
        let compressed = u8::from(self.codec.is_some());
        match self.layout {
            ContainerLayout::Columns(_) => out.extend(RCFILE_MAGIC.iter().chain(&[compressed])),
            ContainerLayout::Pairs { key, value, in_blocks } => {
                out.extend(SEQFILE_MAGIC);
                push_text(key.class().as_bytes(), &mut out);
                push_text(value.class().as_bytes(), &mut out);
                out.extend([compressed, in_blocks.into()]);
            }
        }
        if let Some(class) = self.codec.and_then(codec_class) {
            push_text(class.as_bytes(), &mut out);
        }
        if let ContainerLayout::Columns(columns) = self.layout {
            push_fixed_size(1, &mut out);
            push_text(COLUMNS_PROPERTY.as_bytes(), &mut out);
            push_text(columns.to_string().as_bytes(), &mut out);
        } else {
            push_fixed_size(0, &mut out);
        }
        out.extend(self.sync);
        out
    }
}

/// The Java class for `codec`, if Hadoop has one.
pub(super) fn codec_class(codec: Codec) -> Option<String> {
    let (_, class) = CODEC_CLASSES.iter().find(|(known, _)| *known == codec)?;
    Some(format!("{CODEC_PACKAGE}{class}"))
}

fn codec_of(class: &str) -> Result<Codec, Fault> {
    let name = class.strip_prefix(CODEC_PACKAGE);
    let found = CODEC_CLASSES.iter().find(|(_, known)| Some(*known) == name);
    found.map(|&(codec, _)| codec).ok_or_else(|| {
        Fault::Refused(format!(
            "its codec {class:.100} is not supported; \
             rewrite it with deflate, gzip, bzip2, snappy, lz4 or zstd",
            class = class.escape_debug().to_string()
        ))
    })
}

fn read_bool(input: &mut impl Read) -> Result<bool, Fault> {
    match read_array(input)? {
        [byte @ (0 | 1)] => Ok(byte == 1),
        _ => Err(Fault::corrupt("a flag is neither 0 nor 1")),
    }
}

fn read_string(input: &mut impl Read) -> Result<String, Fault> {
    let size = read_size(input)?;
    if size > MOST_TEXT {
        return Err(Fault::corrupt("a name is longer than 1 MiB"));
    }
    let mut bytes = vec![0; size];
    input.read_exact(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
