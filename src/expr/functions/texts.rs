//! Functions of text.

use std::ops::Range;

use memchr::memmem;

use super::characters::{self, characters, count, span};
use super::{Arguments, Computed, Overload, Prepared, define, with_constant_options};
use crate::batch::{Subset, members, select};
use crate::expr::DataType::{Boolean, Number, Text};
use crate::expr::kernels::Kernel;
use crate::expr::{Expr, Value, Values, Vector};

pub const OVERLOADS: &[Overload] = &[
    define("||", &[Text, Text], Text, |a| join(a, &a, b"")),
    define("concat", &[Text], Text, |a| join(a, &a, b"")).variadic().with_nulls(),
    define("concat_ws", &[Text, Text], Text, |a| match &a[0] {
        Value::Text(separator) => join(a, &a[1..], separator),
        _ => Ok(Value::Null),
    })
    .variadic()
    .with_nulls(),
    define("length", &[Text], Number, |a| Ok((count(a.text(0)) as i64).into())),
    define("strlen", &[Text], Number, |a| Ok((a.text(0).len() as i64).into())),
    define("lower", &[Text], Text, |a| text(characters::lower(a.text(0)))),
    define("upper", &[Text], Text, |a| text(characters::upper(a.text(0)))),
    define("trim", &[Text, Text], Text, |a| trim(a, true, true)).optional(1),
    define("ltrim", &[Text, Text], Text, |a| trim(a, true, false)).optional(1),
    define("rtrim", &[Text, Text], Text, |a| trim(a, false, true)).optional(1),
    define("substring", &[Text, Number, Number], Text, |a| {
        text(&a.text(0)[substring(a.text(0), a.integer(1), a.integer_or(2, i64::MAX))])
    })
    .optional(1)
    .prepared(|arguments| {
        with_constant_options(arguments, |a| {
            let (start, len) = (a.integer(1), a.integer_or(2, i64::MAX));
            piece_kernel(move |text| substring(text, start, len))
        })
    }),
    define("left", &[Text, Number], Text, |a| text(&a.text(0)[left(a.text(0), a.integer(1))]))
        .prepared(|arguments| {
            with_constant_options(arguments, |a| {
                let len = a.integer(1);
                piece_kernel(move |text| left(text, len))
            })
        }),
    define("right", &[Text, Number], Text, |a| {
        let start = match a.integer(1) {
            len @ 0.. => count(a.text(0)) as i64 - len,
            dropped => dropped.saturating_neg(),
        };
        text(&a.text(0)[span(a.text(0), start, i64::MAX)])
    }),
    define("split_part", &[Text, Text, Number], Text, |a| {
        let parts: Vec<_> = match a.text(1) {
            [] => characters(a.text(0)).collect(),
            separator => split(a.text(0), separator).collect(),
        };
        let index = match a.integer(2) {
            place @ 0.. => place - 1,
            from_end => parts.len() as i64 + from_end,
        };
        text(
            index
                .try_into()
                .ok()
                .and_then(|index: usize| parts.get(index).copied())
                .unwrap_or_default(),
        )
    }),
    define("replace", &[Text, Text, Text], Text, |a| match a.text(1) {
        [] => Ok(a[0].clone()),
        old => join_pieces(a, split(a.text(0), old), a.text(2)),
    }),
    define("translate", &[Text, Text, Text], Text, |a| {
        let translated = characters(a.text(0)).map(|own| {
            let index = characters(a.text(1)).position(|old| old == own);
            index.map_or(own, |index| characters(a.text(2)).nth(index).unwrap_or_default())
        });
        join_pieces(a, translated, b"")
    }),
    define("reverse", &[Text], Text, |a| {
        join_pieces(a, characters(a.text(0)).collect::<Vec<_>>().into_iter().rev(), b"")
    }),
    define("repeat", &[Text, Number], Text, |a| {
        let times = a.integer(1).max(0) as usize;
        check_len(a.text(0).len().saturating_mul(times), a.longest_text())?;
        text(if a.text(0).is_empty() { Vec::new() } else { a.text(0).repeat(times) })
    }),
    define("lpad", &[Text, Number, Text], Text, |a| pad(a, true)).fallible_if(may_lack_padding),
    define("rpad", &[Text, Number, Text], Text, |a| pad(a, false)).fallible_if(may_lack_padding),
    define("strpos", &[Text, Text], Number, |a| {
        let found = memmem::find(a.text(0), a.text(1));
        Ok(found.map_or(0, |at| count(&a.text(0)[..at]) as i64 + 1).into())
    }),
    define("contains", &[Text, Text], Boolean, |a| {
        Ok(memmem::find(a.text(0), a.text(1)).is_some().into())
    })
    .prepared(|arguments| {
        with_constant_options(arguments, |a| {
            let finder = memmem::Finder::new(a.text(1)).into_owned();
            test_kernel(move |text| finder.find(text).is_some())
        })
    }),
    define("starts_with", &[Text, Text], Boolean, |a| Ok(a.text(0).starts_with(a.text(1)).into())),
    define("ends_with", &[Text, Text], Boolean, |a| Ok(a.text(0).ends_with(a.text(1)).into())),
    define("ascii", &[Text], Number, |a| Ok(first_code(a.text(0)).unwrap_or(0).into())),
    define("unicode", &[Text], Number, |a| Ok(first_code(a.text(0)).unwrap_or(-1).into())),
    define("chr", &[Number], Text, |a| {
        match a.integer(0).try_into().ok().and_then(char::from_u32) {
            Some(letter) => text(letter.to_string()),
            None => Err(format!("{} is not the code of a Unicode character", a[0])),
        }
    })
    .fallible(),
];

/// How much longer a computed text may be than the longest argument. A batch holds 64 such texts.
const MOST_GROWTH: usize = 256 << 10;

impl Arguments<'_> {
    pub(super) fn longest_text(self) -> usize {
        let len = |value: &Value| if let Value::Text(text) = value { text.len() } else { 0 };
        self.iter().map(len).max().unwrap_or(0)
    }
}

/// Refuses a text of `len` bytes that is computed from arguments of at most `longest` bytes.
pub fn check_len(len: usize, longest: usize) -> Result<(), String> {
    if len > longest + MOST_GROWTH {
        return Err(format!(
            "the computed text is too long: a function's result may be at most {} KiB longer than its \
             longest argument",
            MOST_GROWTH >> 10
        ));
    }
    Ok(())
}

pub fn text(bytes: impl Into<Vec<u8>>) -> Computed {
    Ok(Value::Text(bytes.into()))
}

/// The kernel of a function that tests a text.
pub fn test_kernel(test: impl Fn(&[u8]) -> bool + Send + Sync + 'static) -> Prepared {
    Ok(Some(Kernel::unary(move |vector, rows| {
        let texts = vector.as_texts()?;
        Some(Values::Booleans(select(rows, |at| test(texts.get(at)))))
    })))
}

/// The kernel of a function that picks a piece of a text. It moves the places, and copies no input.
pub fn piece_kernel(piece: impl Fn(&[u8]) -> Range<usize> + Send + Sync + 'static) -> Prepared {
    Ok(Some(Kernel::unary(move |vector: &Vector<'_>, rows: Subset| {
        let texts = vector.as_texts()?;
        let mut pieces = texts.clone();
        for at in members(rows) {
            let (start, piece) = (texts.places.get(at).0 as usize, piece(texts.get(at)));
            pieces.places.set(at, start + piece.start..start + piece.end);
        }
        Some(Values::Texts(pieces))
    })))
}

/// Those of the `values` that are not null, with a `separator` between them.
fn join(a: Arguments<'_>, values: &[Value], separator: &[u8]) -> Computed {
    let texts = values
        .iter()
        .filter_map(|value| if let Value::Text(text) = value { Some(&text[..]) } else { None });
    join_pieces(a, texts, separator)
}

fn join_pieces<'a>(
    a: Arguments<'_>,
    pieces: impl Iterator<Item = &'a [u8]>,
    separator: &[u8],
) -> Computed {
    let (mut joined, longest) = (Vec::new(), a.longest_text());
    for (index, piece) in pieces.enumerate() {
        joined.extend_from_slice(if index > 0 { separator } else { b"" });
        joined.extend_from_slice(piece);
        check_len(joined.len(), longest)?;
    }
    text(joined)
}

/// The pieces of `text` between the occurrences of a `separator`, which is not empty.
fn split<'a>(text: &'a [u8], separator: &'a [u8]) -> impl Iterator<Item = &'a [u8]> {
    let mut start = 0;
    memmem::find_iter(text, separator).chain([text.len()]).map(move |end| {
        let piece = &text[start..end];
        start = end + separator.len();
        piece
    })
}

/// A `start` counts from 1, or back from the end if it is negative. A negative `len` reaches back from it.
#[inline]
fn substring(text: &[u8], start: i64, len: i64) -> Range<usize> {
    let start = if start < 0 { count(text) as i64 + start } else { start - 1 };
    let other_end = start.saturating_add(len);
    span(text, start.min(other_end), start.max(other_end))
}

#[inline]
fn left(text: &[u8], len: i64) -> Range<usize> {
    span(text, 0, if len < 0 { count(text) as i64 + len } else { len })
}

fn trim(a: Arguments<'_>, trims_start: bool, trims_end: bool) -> Computed {
    let is_dropped = |own: &[u8]| match a.get(1) {
        Some(_) => characters(a.text(1)).any(|dropped| dropped == own),
        // Unicode's spaces. Tabs and line ends are not among them.
        None => {
            own == b" "
                || str::from_utf8(own).is_ok_and(|own| {
                    own.starts_with(|own: char| {
                        own.is_whitespace()
                            && !own.is_control()
                            && !matches!(own, '\u{2028}' | '\u{2029}')
                    })
                })
        }
    };
    let whole = a.text(0);
    let start: usize =
        characters(whole).take_while(|own| trims_start && is_dropped(own)).map(<[u8]>::len).sum();
    let dropped_at_end = characters(&whole[start..])
        .fold(0, |len, own| if trims_end && is_dropped(own) { len + own.len() } else { 0 });
    text(&whole[start..whole.len() - dropped_at_end])
}

fn pad(a: Arguments<'_>, pads_start: bool) -> Computed {
    let kept = &a.text(0)[span(a.text(0), 0, a.integer(1))];
    let lacking = a.integer(1).max(0) as usize - count(kept);
    if lacking > 0 && a.text(2).is_empty() {
        return Err(
            "a string cannot be padded with an empty string; give at least one character to pad \
             with"
                .into(),
        );
    }
    let padding = characters(a.text(2)).cycle().take(lacking);
    let (before, after) = if pads_start { (&b""[..], kept) } else { (kept, &b""[..]) };
    join_pieces(a, [before].into_iter().chain(padding).chain([after]), b"")
}

fn may_lack_padding(arguments: &[Expr]) -> bool {
    arguments[2].as_text().is_none_or(<[u8]>::is_empty)
}

/// The code of the first character, or its byte if it is not UTF-8.
fn first_code(text: &[u8]) -> Option<i64> {
    let first = characters(text).next()?;
    let letter = str::from_utf8(first).ok().and_then(|first| first.chars().next());
    Some(letter.map_or(first[0].into(), u32::from).into())
}
