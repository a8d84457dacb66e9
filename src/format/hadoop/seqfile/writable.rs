//! The Java classes that keys and values may have.

use crate::format::fault::Fault;
use crate::format::hadoop::binary::print;
use crate::format::hadoop::schema::HiveType;
use crate::format::wire::take_text;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Writable {
    Text,
    Bytes,
    Null,
    Boolean,
    Byte,
    Short,
    Int,
    Long,
    VarInt,
    Float,
    Double,
}

/// The first class of a kind is the one that we write.
const CLASSES: &[(Writable, &str)] = &[
    (Writable::Text, "org.apache.hadoop.io.Text"),
    (Writable::Bytes, "org.apache.hadoop.io.BytesWritable"),
    (Writable::Bytes, "org.apache.hadoop.hive.ql.io.HiveKey"),
    (Writable::Null, "org.apache.hadoop.io.NullWritable"),
    (Writable::Boolean, "org.apache.hadoop.io.BooleanWritable"),
    (Writable::Byte, "org.apache.hadoop.io.ByteWritable"),
    (Writable::Short, "org.apache.hadoop.io.ShortWritable"),
    (Writable::Int, "org.apache.hadoop.io.IntWritable"),
    (Writable::Long, "org.apache.hadoop.io.LongWritable"),
    (Writable::VarInt, "org.apache.hadoop.io.VLongWritable"),
    (Writable::VarInt, "org.apache.hadoop.io.VIntWritable"),
    (Writable::Float, "org.apache.hadoop.io.FloatWritable"),
    (Writable::Double, "org.apache.hadoop.io.DoubleWritable"),
];

impl Writable {
    pub fn of(class: &str) -> Result<Self, Fault> {
        let found = CLASSES.iter().find(|(_, known)| *known == class);
        found.map(|&(writable, _)| writable).ok_or_else(|| {
            Fault::Refused(format!(
                "it holds {class:.100}, and only Hadoop's Writables of text, bytes and numbers \
                 can be read; convert it with `hadoop fs -text`",
                class = class.escape_debug().to_string()
            ))
        })
    }

    pub fn class(self) -> &'static str {
        CLASSES.iter().find(|(known, _)| *known == self).expect("every kind has a class").1
    }

    /// The text of `stored`, which is printed into `scratch` if need be. `None` if it is invalid.
    #[inline(always)]
    pub(super) fn text<'a>(
        self,
        mut stored: &'a [u8],
        scratch: &'a mut Vec<u8>,
    ) -> Option<&'a [u8]> {
        match self {
            Self::Text => take_text(&mut stored).filter(|_| stored.is_empty()),
            Self::Bytes => {
                let (size, bytes) = stored.split_first_chunk()?;
                (u32::from_be_bytes(*size) as usize == bytes.len()).then_some(bytes)
            }
            _ if stored.is_empty() => (self == Self::Null).then_some(stored),
            _ => {
                scratch.clear();
                self.print_number(stored, scratch).map(|()| &scratch[..])
            }
        }
    }

    fn print_number(self, stored: &[u8], out: &mut Vec<u8>) -> Option<()> {
        let integer = match self {
            Self::Int => i32::from_be_bytes(stored.try_into().ok()?).into(),
            Self::Long => i64::from_be_bytes(stored.try_into().ok()?),
            // Hive stores these as Hadoop does.
            Self::Boolean => return print(HiveType::Boolean, stored, out),
            Self::Byte => return print(HiveType::TinyInt, stored, out),
            Self::Short => return print(HiveType::SmallInt, stored, out),
            Self::VarInt => return print(HiveType::BigInt, stored, out),
            Self::Float => return print(HiveType::Float, stored, out),
            Self::Double => return print(HiveType::Double, stored, out),
            Self::Text | Self::Bytes | Self::Null => return None,
        };
        out.extend_from_slice(itoa::Buffer::new().format(integer).as_bytes());
        Some(())
    }
}
