//! Finds one value inside a JSON text.

use std::ops::Range;

use super::syntax::{self, NO_CHARACTER, Next, next_key, skip_spaces, value_end};
use crate::format::typed::StoredType;
use crate::key::quoted;

/// The keys and indexes that lead to a value.
pub(crate) struct JsonPath(Vec<Step>);

enum Step {
    Key(Vec<u8>),
    /// A negative one counts from the end.
    Index(i64),
    /// In a JSON pointer, a number is a key of an object or an index of an array.
    Either(Vec<u8>, i64),
}

impl JsonPath {
    /// Reads `$.a."b c"[0]`, a JSON pointer such as `/a/0`, or one bare key.
    pub fn parse(text: &[u8]) -> Result<Self, String> {
        let steps = match text {
            [] => Some(Vec::new()),
            [b'$', rest @ ..] => steps(rest),
            [b'/', rest @ ..] => Some(rest.split(|&byte| byte == b'/').map(pointer_step).collect()),
            key => Some(vec![Step::Key(key.into())]),
        };
        steps.map(Self).ok_or_else(|| {
            format!("{} is not a JSON path to one value, such as '$.user.tags[0]'", quoted(text))
        })
    }

    /// The text of the path that leads through `keys`.
    pub fn spell<'k>(keys: impl IntoIterator<Item = &'k str>) -> String {
        let step = |key: &str| {
            let is_bare = key.chars().all(|own| own.is_alphanumeric() || own == '_');
            match is_bare && !key.is_empty() {
                true => format!(".{key}"),
                false => format!(".\"{}\"", key.replace('\\', "\\\\").replace('"', "\\\"")),
            }
        };
        ["$".into()].into_iter().chain(keys.into_iter().map(step)).collect::<String>()
    }

    /// The type of its value in a struct or a map of the `stored` type, if that has such a field.
    pub fn type_in<'t>(&self, stored: &'t StoredType) -> Option<&'t StoredType> {
        self.0.iter().try_fold(stored, |stored, step| match (stored, step) {
            (StoredType::Struct(fields), Step::Key(key)) => {
                fields.iter().find(|field| field.0.as_bytes() == key).map(|field| &field.1)
            }
            (StoredType::Map(_, value), Step::Key(_)) => Some(&**value),
            _ => None,
        })
    }

    /// Where its value is in `json`, unless that is null or absent. Of two keys that are alike, the first counts.
    #[inline]
    pub fn find(&self, json: &[u8]) -> Option<Range<usize>> {
        let mut at = skip_spaces(json, 0);
        for step in &self.0 {
            at = match (step, json.get(at)?) {
                (Step::Key(key) | Step::Either(key, _), b'{') => member(json, at, key)?,
                (Step::Index(index) | Step::Either(_, index), b'[') => item(json, at, *index)?,
                _ => return None,
            };
        }
        Some(at..value_end(json, at)?).filter(|_| json[at] != b'n')
    }
}

fn steps(mut text: &[u8]) -> Option<Vec<Step>> {
    let mut steps = Vec::new();
    loop {
        let (step, len) = match text {
            [] => return Some(steps),
            [b'.', b'"', rest @ ..] => {
                let (mut key, mut bytes) = (Vec::new(), rest.iter());
                loop {
                    match bytes.next()? {
                        b'"' => break (Step::Key(key), text.len() - bytes.len()),
                        b'\\' => key.push(*bytes.next()?),
                        byte => key.push(*byte),
                    }
                }
            }
            [b'.', rest @ ..] => {
                let key = rest.split(|byte| b".[".contains(byte)).next()?;
                (!key.is_empty() && key != b"*").then(|| (Step::Key(key.into()), key.len() + 1))?
            }
            [b'[', rest @ ..] => {
                let index = str::from_utf8(&rest[..memchr::memchr(b']', rest)?]).ok()?;
                let number = if index.starts_with("#-") { &index[1..] } else { index };
                (Step::Index(number.parse().ok()?), index.len() + 2)
            }
            _ => return None,
        };
        steps.push(step);
        text = &text[len..];
    }
}

fn pointer_step(text: &[u8]) -> Step {
    let key = String::from_utf8_lossy(text).replace("~1", "/").replace("~0", "~");
    match key.parse::<u32>() {
        Ok(index) => Step::Either(key.into(), index.into()),
        Err(_) => Step::Key(key.into()),
    }
}

/// Where the value of `wanted` starts in the object at `start`.
#[inline]
fn member(json: &[u8], start: usize, wanted: &[u8]) -> Option<usize> {
    let mut at = start;
    loop {
        let Next::Key(key, value) = next_key(json, at, at == start)? else { return None };
        if *key == *wanted {
            return Some(value);
        }
        at = value_end(json, value)?;
    }
}

/// Where each item starts in the array at `start`.
pub(crate) fn items(json: &[u8], start: usize) -> impl Iterator<Item = usize> {
    let first = Some(skip_spaces(json, start + 1)).filter(|&at| json.get(at) != Some(&b']'));
    let next = move |&at: &usize| {
        let mark = skip_spaces(json, value_end(json, at)?);
        (json.get(mark) == Some(&b',')).then(|| skip_spaces(json, mark + 1))
    };
    std::iter::successors(first, next)
}

/// Where the item at `index` starts in the array at `start`.
fn item(json: &[u8], start: usize, index: i64) -> Option<usize> {
    let items = || items(json, start);
    let nth = if index < 0 { items().count() as i64 + index } else { index };
    items().nth(nth.try_into().ok()?)
}

/// The text of a well-formed `value`: a string's characters, and any other value as it is written.
pub(crate) fn text_of(value: &[u8]) -> Result<Vec<u8>, String> {
    let mut text = Vec::new();
    match value[0] {
        b'"' => syntax::unescape(value, &mut text)
            .ok_or_else(|| format!("the string {} {NO_CHARACTER}", quoted(value)))?,
        _ => text.extend_from_slice(value),
    }
    Ok(text)
}
