//! The name of a partition directory, `NAME=VALUE`, as Hive and Spark spell it.

/// The value of the partition whose column is null.
const DEFAULT_PARTITION: &[u8] = b"__HIVE_DEFAULT_PARTITION__";

/// What Hive escapes besides control characters.
const RESERVED: &[u8] = b"\"#%'*/:=?\\{[]^";

/// The name of the directory for the rows whose `column` has `value`, or is null. It is one component of
/// a path, whatever the value holds.
///
/// [`parse`] gives both back. So the empty string is `NAME=`, where Hive would write a null.
pub(crate) fn format(column: &[u8], value: Option<&[u8]>) -> Vec<u8> {
    let mut name = Vec::new();
    // Listings leave out a name that starts with either of these.
    escape(column, matches!(column, [b'_' | b'.', ..]), &mut name);
    name.push(b'=');
    match value {
        Some(value) => escape(value, value == DEFAULT_PARTITION, &mut name),
        None => name.extend_from_slice(DEFAULT_PARTITION),
    }
    name
}

/// The column and the value of a directory with this `name`, if it is a partition. A null is `None`.
pub(crate) fn parse(name: &[u8]) -> Option<(Vec<u8>, Option<Vec<u8>>)> {
    let at = memchr::memchr(b'=', name).filter(|&at| at > 0)?;
    let (column, value) = (&name[..at], &name[at + 1..]);
    Some((unescape(column), (value != DEFAULT_PARTITION).then(|| unescape(value))))
}

fn escape(text: &[u8], escapes_first: bool, out: &mut Vec<u8>) {
    // HDFS and S3 take only names in UTF-8.
    let is_utf8 = str::from_utf8(text).is_ok();
    for (at, &byte) in text.iter().enumerate() {
        let is_special = byte.is_ascii_control() || RESERVED.contains(&byte);
        if is_special || !(is_utf8 || byte.is_ascii()) || (escapes_first && at == 0) {
            out.extend_from_slice(percent_encoding::percent_encode_byte(byte).as_bytes());
        } else {
            out.push(byte);
        }
    }
}

/// A `%` without two hexadecimal digits stands for itself, as it does in Hive.
fn unescape(text: &[u8]) -> Vec<u8> {
    percent_encoding::percent_decode(text).collect()
}

#[cfg(test)]
mod tests {
    use super::{format, parse};

    #[test]
    fn names_are_spelled_as_hive_does_and_read_back() {
        let cases: [(&str, Option<&str>, &str); 8] = [
            ("dt", Some("2016-11-26 10:00"), "dt=2016-11-26 10%3A00"),
            ("k", Some("../x"), "k=..%2Fx"),
            ("a=b", Some("50%\n\0é+"), "a%3Db=50%25%0A%00é+"),
            ("k", Some("{[^]}"), "k=%7B%5B%5E%5D}"),
            ("k", None, "k=__HIVE_DEFAULT_PARTITION__"),
            ("k", Some("__HIVE_DEFAULT_PARTITION__"), "k=%5F_HIVE_DEFAULT_PARTITION__"),
            ("k", Some(""), "k="),
            ("_id", Some("_1"), "%5Fid=_1"),
        ];
        for (column, value, name) in cases {
            assert_eq!(format(column.as_bytes(), value.map(str::as_bytes)), name.as_bytes());
            assert_eq!(parse(name.as_bytes()), Some((column.into(), value.map(Vec::from))));
        }
        assert_eq!(format(b"k", Some(b"caf\xe9")), b"k=caf%E9");
        assert_eq!(parse(b"k=5%=%zz%3a"), Some(("k".into(), Some("5%=%zz:".into()))));
        assert_eq!((parse(b"20161126"), parse(b"=x")), (None, None));
    }
}
