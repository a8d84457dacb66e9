//! Takes apart the JSON in which lists, maps and structs are carried.

use jiter::{Jiter, JiterError, Peek};

use super::Misfit;
use crate::format::typed::StoredType;

fn reader(json: &[u8]) -> Jiter<'_> {
    Jiter::new(json).with_allow_inf_nan()
}

fn not(what: &str) -> impl Fn(JiterError) -> Misfit {
    move |_| format!("is not {what} in JSON")
}

fn skip<'j>(reader: &mut Jiter<'j>, peek: Peek) -> Result<&'j [u8], JiterError> {
    let start = reader.current_index();
    reader.known_skip(peek).map(|()| reader.slice_to_current(start))
}

/// Whether `text` is one JSON value.
pub(super) fn is_json(text: &[u8]) -> bool {
    let mut reader = reader(text);
    reader.next_skip().and_then(|()| reader.finish()).is_ok()
}

/// Shows `visit` the JSON of each item of a list.
pub(crate) fn for_each_item(
    json: &[u8],
    mut visit: impl FnMut(&[u8]) -> Result<(), Misfit>,
) -> Result<(), Misfit> {
    let (mut reader, fault) = (reader(json), not("a list"));
    let mut next = reader.next_array().map_err(&fault)?;
    while let Some(peek) = next {
        visit(skip(&mut reader, peek).map_err(&fault)?)?;
        next = reader.array_step().map_err(&fault)?;
    }
    reader.finish().map_err(fault)
}

/// Shows `visit` the text of each key of an object, and the JSON of its value.
pub(crate) fn for_each_field(
    json: &[u8],
    mut visit: impl FnMut(&str, &[u8]) -> Result<(), Misfit>,
) -> Result<(), Misfit> {
    let (mut reader, fault, mut key) = (reader(json), not("an object"), String::new());
    let mut next = reader.next_object().map_err(&fault)?;
    while let Some(own) = next {
        own.clone_into(&mut key);
        visit(&key, reader.peek().and_then(|peek| skip(&mut reader, peek)).map_err(&fault)?)?;
        next = reader.next_key().map_err(&fault)?;
    }
    reader.finish().map_err(fault)
}

/// Gives `take` the text that a column of the `stored` type has for a `json` value, or `None` for null.
pub(crate) fn with_text<T>(
    json: &[u8],
    stored: &StoredType,
    take: impl FnOnce(Option<&[u8]>) -> Result<T, Misfit>,
) -> Result<T, Misfit> {
    match json {
        b"null" => take(None),
        [b'"', text @ .., b'"'] if *stored != StoredType::Json => match text.contains(&b'\\') {
            true => take(Some(reader(json).next_str().map_err(not("a string"))?.as_bytes())),
            false => take(Some(text)),
        },
        _ => take(Some(json)),
    }
}
