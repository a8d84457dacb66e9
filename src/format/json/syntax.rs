//! The pieces of JSON text: where its keys and values are, and what is wrong with a line.
//!
//! `NaN`, `Infinity` and `-Infinity` are numbers here, since Python writes them.

use std::borrow::Cow;
use std::ops::Range;

use jiter::{Jiter, JiterError, JiterErrorType, JsonErrorType};

/// How deep arrays and objects may nest in a value. It is jiter's limit.
const MOST_NESTING: usize = 200;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// A set of the kinds of JSON values. Null is the empty set.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(super) struct Kinds(u8);

impl Kinds {
    pub const NULL: Self = Self(0);
    pub const BOOLEAN: Self = Self(1);
    pub const NUMBER: Self = Self(2);
    pub const STRING: Self = Self(4);
    pub const ARRAY: Self = Self(8);
    pub const OBJECT: Self = Self(16);
    pub const ALL: Self = Self(31);

    /// The kind of the value that starts with `first`.
    pub fn of(first: u8) -> Self {
        match first {
            b'n' => Self::NULL,
            b't' | b'f' => Self::BOOLEAN,
            b'"' => Self::STRING,
            b'[' => Self::ARRAY,
            b'{' => Self::OBJECT,
            _ => Self::NUMBER,
        }
    }

    #[inline(always)]
    pub const fn with(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    #[inline(always)]
    pub fn includes(self, other: Self) -> bool {
        self.with(other) == self
    }

    /// What a message calls a value of one kind.
    pub fn name(self) -> &'static str {
        match self {
            Self::BOOLEAN => "true or false",
            Self::NUMBER => "a number",
            Self::STRING => "a string",
            Self::ARRAY => "an array",
            Self::OBJECT => "an object",
            _ => "null",
        }
    }
}

/// The first place from `at` on that is no space.
#[inline]
pub(super) fn skip_spaces(text: &[u8], mut at: usize) -> usize {
    while matches!(text.get(at), Some(b' ' | b'\t' | b'\r' | b'\n')) {
        at += 1;
    }
    at
}

/// The length of the value that `text` starts with.
#[inline]
fn value_len(text: &[u8]) -> Result<usize, JiterError> {
    skip(text).or_else(|error| if is_lone_surrogate(&error) { loosely(text) } else { Err(error) })
}

#[inline]
fn skip(text: &[u8]) -> Result<usize, JiterError> {
    let mut jiter = Jiter::new(text).with_allow_inf_nan();
    jiter.next_skip().map(|()| jiter.current_index())
}

fn is_lone_surrogate(error: &JiterError) -> bool {
    use JsonErrorType::{LoneLeadingSurrogateInHexEscape, UnexpectedEndOfHexEscape};
    matches!(
        error.error_type,
        JiterErrorType::JsonError(LoneLeadingSurrogateInHexEscape | UnexpectedEndOfHexEscape)
    )
}

/// As [`value_len`], where half of a surrogate pair is allowed. JSON allows that, and jiter does not.
#[cold]
fn loosely(text: &[u8]) -> Result<usize, JiterError> {
    let mut plain = text.to_vec();
    for at in memchr::memmem::find_iter(text, b"\\u") {
        if let Some(digit @ (b'd' | b'D')) = plain.get_mut(at + 2) {
            *digit = b'0';
        }
    }
    skip(&plain)
}

/// Where the value that starts at `at` ends, if it is well formed.
#[inline]
pub(crate) fn value_end(text: &[u8], at: usize) -> Option<usize> {
    Some(at + value_len(&text[at..]).ok()?)
}

/// Appends the text of a well-formed `string`, which is in its quotes. Half of a surrogate pair has none.
pub(super) fn unescape(string: &[u8], out: &mut Vec<u8>) -> Option<()> {
    out.extend_from_slice(Jiter::new(string).known_str().ok()?.as_bytes());
    Some(())
}

/// Whether a well-formed `value` is a string that is one of `nulls`.
pub(super) fn means_null(value: &[u8], nulls: &[String]) -> bool {
    let is_null = |text: &str| nulls.iter().any(|null| null == text);
    !nulls.is_empty() && Jiter::new(value).next_str().is_ok_and(is_null)
}

/// What is wrong with a string that [`unescape`] refuses.
pub(super) const NO_CHARACTER: &str = "has an unpaired surrogate (an escape from \\ud800 to \\udfff without its other half), which \
     is not a character";

/// What follows the start of an object, or one of its values.
pub(super) enum Next<'t> {
    /// A key, and where its value starts.
    Key(Cow<'t, [u8]>, usize),
    /// The place after the object.
    End(usize),
}

/// What follows at `at`, which is an object's start if `is_first`, and else the end of one of its values.
pub(super) fn next_key(text: &[u8], at: usize, is_first: bool) -> Option<Next<'_>> {
    let mark = skip_spaces(text, at);
    let start = skip_spaces(text, mark + 1);
    match (is_first, text.get(mark)?, text.get(start)) {
        (true, b'{', Some(b'}')) => return Some(Next::End(start + 1)),
        (false, b'}', _) => return Some(Next::End(mark + 1)),
        (true, b'{', Some(b'"')) | (false, b',', Some(b'"')) => {}
        _ => return None,
    }
    let end = value_end(text, start)?;
    let (mut key, mut unescaped) = (Cow::Borrowed(&text[start + 1..end - 1]), Vec::new());
    if key.contains(&b'\\') && unescape(&text[start..end], &mut unescaped).is_some() {
        key = unescaped.into();
    }
    let colon = skip_spaces(text, end);
    (text.get(colon) == Some(&b':')).then(|| Next::Key(key, skip_spaces(text, colon + 1)))
}

/// The keys of an `object` and where their values are, up to its end or any fault.
pub(crate) fn members(object: &[u8]) -> impl Iterator<Item = (Cow<'_, [u8]>, Range<usize>)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let Next::Key(key, start) = next_key(object, at, at == 0)? else { return None };
        at = value_end(object, start)?;
        Some((key, start..at))
    })
}

/// `line` without any byte-order mark, which files that were joined by `cat` have among their lines.
pub(crate) fn content(line: &[u8]) -> &[u8] {
    line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line)
}

/// Whether `line` is one well-formed object.
pub(crate) fn is_object(line: &[u8]) -> bool {
    line.get(skip_spaces(line, 0)) == Some(&b'{') && is_value(line)
}

/// Whether `text` is one well-formed value.
pub(crate) fn is_value(text: &[u8]) -> bool {
    value_end(text, 0).is_some_and(|end| skip_spaces(text, end) == text.len())
}

/// Whether a file that starts with `head` is JSON but not JSON Lines: an array, or an object of several lines.
pub(crate) fn is_document(head: &[u8]) -> bool {
    use JsonErrorType::*;
    let text = content(head).trim_ascii();
    let (value, rest) = match value_len(text) {
        Ok(len) => text.split_at(len),
        Err(JiterError {
            error_type:
                JiterErrorType::JsonError(
                    EofWhileParsingList
                    | EofWhileParsingObject
                    | EofWhileParsingString
                    | EofWhileParsingValue,
                ),
            ..
        }) => (text, &[][..]),
        Err(_) => return false,
    };
    match value.first() {
        Some(b'[') => rest.is_empty(),
        Some(b'{') => value.contains(&b'\n'),
        _ => false,
    }
}

/// Why `line` is not one well-formed object, unless it is.
#[cold]
pub(super) fn fault(line: &[u8]) -> Option<String> {
    let start = skip_spaces(line, 0);
    if let Err(error) = str::from_utf8(line) {
        let at = error.valid_up_to() + 1;
        return Some(format!("byte {at} is not UTF-8; name the file's encoding with --encoding"));
    }
    let checked = value_len(line).map(|end| skip_spaces(line, end));
    Some(match checked {
        Ok(end) if end == line.len() && line[start] == b'{' => return None,
        Ok(end) if end == line.len() => {
            format!("the line is {}, not a JSON object", Kinds::of(line[start]).name())
        }
        _ if line.get(start) != Some(&b'{') => {
            format!("the line {} is not a JSON object", crate::key::quoted(line))
        }
        Ok(end) if line[end] == b'{' => format!(
            "a second JSON object starts at byte {}; put each on its own line with jq -c .",
            end + 1
        ),
        Ok(end) => format!("there is more after the JSON object, at byte {}", end + 1),
        Err(JiterError {
            error_type: JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded),
            ..
        }) => format!("arrays and objects nest more than {MOST_NESTING} deep, which is the limit"),
        Err(error) if error.index >= line.len() => "the line ends inside its JSON object".into(),
        Err(error) => {
            format!("the JSON is malformed at byte {}: {}", error.index + 1, error.error_type)
        }
    })
}

/// Appends `text` as a string, with the escapes that DuckDB gives it.
pub(crate) fn write_string(text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    let is_special = |byte: &u8| matches!(byte, ..b' ' | b'"' | b'\\');
    for piece in text.split_inclusive(is_special) {
        let Some((&last, plain)) = piece.split_last().filter(|(last, _)| is_special(last)) else {
            out.extend_from_slice(piece);
            break;
        };
        out.extend_from_slice(plain);
        match b"\"\\\x08\x0c\n\r\t".iter().position(|&byte| byte == last) {
            Some(at) => out.extend_from_slice(&[b'\\', b"\"\\bfnrt"[at]]),
            None => out.extend_from_slice(format!("\\u{last:04X}").as_bytes()),
        }
    }
    out.push(b'"');
}
