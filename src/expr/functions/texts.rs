//! Functions of text.

use std::ops::Range;

use memchr::memmem::{self, Finder};

use super::characters::{characters, count, in_case, lower, span, upper};
use super::{Arguments, Computed, Overload, Prepared, define, with_constant_options};
use crate::batch::{Subset, members, select};
use crate::copy;
use crate::expr::DataType::{Boolean, Number, Text};
use crate::expr::kernels::Kernel;
use crate::expr::kernels::numbers::each_number;
use crate::expr::{Expr, Texts, Value, Values, Vector};

pub const OVERLOADS: &[Overload] = &[
    define("||", &[Text, Text], Text, |a| join(a, &a, b"")).prepared(concat_kernel),
    define("concat", &[Text], Text, |a| join(a, &a, b""))
        .variadic()
        .with_nulls()
        .prepared(concat_kernel),
    define("concat_ws", &[Text, Text], Text, |a| match &a[0] {
        Value::Text(separator) => join(a, &a[1..], separator),
        _ => Ok(Value::Null),
    })
    .variadic()
    .with_nulls(),
    define("length", &[Text], Number, |a| Ok((count(a.text(0)) as i64).into()))
        .prepared(|_| count_kernel(count)),
    define("strlen", &[Text], Number, |a| Ok((a.text(0).len() as i64).into()))
        .prepared(|_| count_kernel(<[u8]>::len)),
    define("lower", &[Text], Text, |a| text(in_case(a.text(0), lower)))
        .prepared(|_| case_kernel(lower)),
    define("upper", &[Text], Text, |a| text(in_case(a.text(0), upper)))
        .prepared(|_| case_kernel(upper)),
    trimming::<true, true>("trim"),
    trimming::<true, false>("ltrim"),
    trimming::<false, true>("rtrim"),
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
    define("right", &[Text, Number], Text, |a| text(&a.text(0)[right(a.text(0), a.integer(1))]))
        .prepared(|arguments| {
            with_constant_options(arguments, |a| {
                let len = a.integer(1);
                piece_kernel(move |text| right(text, len))
            })
        }),
    define("split_part", &[Text, Text, Number], Text, |a| {
        text(&a.text(0)[split_part(a.text(0), &Finder::new(a.text(1)), a.integer(2))])
    })
    .prepared(|arguments| {
        with_constant_options(arguments, |a| {
            let (separator, place) = (Finder::new(a.text(1)).into_owned(), a.integer(2));
            piece_kernel(move |text| split_part(text, &separator, place))
        })
    }),
    define("replace", &[Text, Text, Text], Text, |a| {
        join_pieces(
            a,
            split(a.text(0), &Finder::new(a.text(1))).map(|piece| &a.text(0)[piece]),
            a.text(2),
        )
    })
    .prepared(|arguments| {
        with_constant_options(arguments, |a| {
            let (old, new) = (Finder::new(a.text(1)).into_owned(), a.text(2).to_vec());
            rewrite_kernel(move |text, out| {
                append_joined(split(text, &old).map(|piece| &text[piece]), (&new, text.len()), out)
            })
        })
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
        Ok((position(a.text(0), &Finder::new(a.text(1))) as i64).into())
    })
    .prepared(|arguments| {
        with_constant_options(arguments, |a| {
            let piece = Finder::new(a.text(1)).into_owned();
            count_kernel(move |text| position(text, &piece))
        })
    }),
    define("contains", &[Text, Text], Boolean, |a| {
        Ok(memmem::find(a.text(0), a.text(1)).is_some().into())
    })
    .prepared(|arguments| {
        with_constant_options(arguments, |a| {
            let finder = Finder::new(a.text(1)).into_owned();
            test_kernel(move |text| finder.find(text).is_some())
        })
    }),
    define("starts_with", &[Text, Text], Boolean, |a| Ok(a.text(0).starts_with(a.text(1)).into()))
        .prepared(|arguments| end_kernel(arguments, <[u8]>::starts_with)),
    define("ends_with", &[Text, Text], Boolean, |a| Ok(a.text(0).ends_with(a.text(1)).into()))
        .prepared(|arguments| end_kernel(arguments, <[u8]>::ends_with)),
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
#[inline]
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

/// The kernel of a function that picks a piece of a text.
fn piece_kernel(piece: impl Fn(&[u8]) -> Range<usize> + Send + Sync + 'static) -> Prepared {
    Ok(Some(Kernel::unary(move |vector, rows| each_piece(vector, rows, &piece))))
}

/// A `piece` of each text in `rows`. It moves the places, and copies no input.
pub fn each_piece<'a>(
    vector: &Vector<'a>,
    rows: Subset,
    mut piece: impl FnMut(&[u8]) -> Range<usize>,
) -> Option<Values<'a>> {
    let texts = vector.as_texts()?;
    let mut pieces = texts.clone();
    for at in members(rows) {
        let (start, piece) = (texts.places.get(at).0 as usize, piece(texts.get(at)));
        pieces.places.set(at, start + piece.start..start + piece.end);
    }
    Some(Values::Texts(pieces))
}

/// The kernel of a function that appends a new text for each one. Where it fails, the rows are computed one by one.
fn rewrite_kernel(
    rewrite: impl Fn(&[u8], &mut Vec<u8>) -> Result<(), String> + Send + Sync + 'static,
) -> Prepared {
    Ok(Some(Kernel::unary(move |vector, rows| {
        let texts = vector.as_texts()?;
        each_text(rows, |at, out| rewrite(texts.get(at), out))
    })))
}

/// The texts that `append` writes for `rows`, unless it fails for any.
pub fn each_text(
    rows: Subset,
    mut append: impl FnMut(usize, &mut Vec<u8>) -> Result<(), String>,
) -> Option<Values<'static>> {
    let mut fits = true;
    let texts = Texts::build(rows, |at, out| fits = fits && append(at, out).is_ok());
    fits.then_some(Values::Texts(texts))
}

fn case_kernel(change: impl Fn(&[u8], &mut Vec<u8>) + Send + Sync + 'static) -> Prepared {
    rewrite_kernel(move |text, out| {
        change(text, out);
        Ok(())
    })
}

fn count_kernel(count: impl Fn(&[u8]) -> usize + Send + Sync + 'static) -> Prepared {
    Ok(Some(Kernel::unary(move |vector, rows| {
        let texts = vector.as_texts()?;
        each_number(rows, |at| Some((count(texts.get(at)) as i64).into()))
    })))
}

fn end_kernel(arguments: &[Expr], has_end: fn(&[u8], &[u8]) -> bool) -> Prepared {
    with_constant_options(arguments, |a| {
        let end = a.text(1).to_vec();
        test_kernel(move |text| has_end(text, &end))
    })
}

fn concat_kernel(_: &[Expr]) -> Prepared {
    Ok(Some(Kernel::variadic(|vectors, rows| {
        let texts = vectors
            .iter()
            .map(|own| Some((own.as_texts()?, own.valid)))
            .collect::<Option<Vec<_>>>()?;
        each_text(rows, |at, out| {
            let present = texts.iter().filter(|(_, valid)| valid >> at & 1 == 1);
            append_joined(present.map(|(texts, _)| texts.get(at)), (b"", 0), out)
        })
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
    let mut joined = Vec::new();
    append_joined(pieces, (separator, a.longest_text()), &mut joined)?;
    text(joined)
}

/// Appends `pieces` with a `separator` between them, for arguments of at most `longest` bytes.
#[inline(always)]
fn append_joined<'a>(
    pieces: impl Iterator<Item = &'a [u8]>,
    (separator, longest): (&[u8], usize),
    out: &mut Vec<u8>,
) -> Result<(), String> {
    let start = out.len();
    for (index, piece) in pieces.enumerate() {
        copy::append(out, if index > 0 { separator } else { b"" });
        copy::append(out, piece);
        check_len(out.len() - start, longest)?;
    }
    Ok(())
}

/// Where the pieces of `text` are between the occurrences of a `separator`. An empty one occurs nowhere.
#[inline(always)]
fn split(text: &[u8], separator: &Finder<'_>) -> impl Iterator<Item = Range<usize>> {
    let (len, mut next) = (separator.needle().len(), Some(0));
    std::iter::from_fn(move || {
        let start = next?;
        let end = separator.find(&text[start..]).filter(|_| len > 0).map(|found| start + found);
        next = end.map(|end| end + len);
        Some(start..end.unwrap_or(text.len()))
    })
}

/// A `place` counts from 1, or back from the end if it is negative. An empty `separator` splits `text` into characters.
#[inline]
fn split_part(text: &[u8], separator: &Finder<'_>, place: i64) -> Range<usize> {
    let is_by_character = separator.needle().is_empty();
    let index = match place {
        0.. => place - 1,
        _ if is_by_character => count(text) as i64 + place,
        _ => split(text, separator).count() as i64 + place,
    };
    match index.try_into() {
        Ok(_) if is_by_character => span(text, index, index + 1),
        Ok(index) => split(text, separator).nth(index).unwrap_or(0..0),
        Err(_) => 0..0,
    }
}

/// The number of the character where `piece` first occurs, counted from 1, or else 0.
#[inline]
fn position(text: &[u8], piece: &Finder<'_>) -> usize {
    piece.find(text).map_or(0, |at| count(&text[..at]) + 1)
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

#[inline]
fn right(text: &[u8], len: i64) -> Range<usize> {
    span(text, if len < 0 { len.saturating_neg() } else { count(text) as i64 - len }, i64::MAX)
}

/// The function that trims the `START` of a text, its `END` or both.
const fn trimming<const START: bool, const END: bool>(name: &'static str) -> Overload {
    define(name, &[Text, Text], Text, |a| {
        text(&a.text(0)[trim(a.text(0), (a.len() > 1).then(|| a.text(1)), START, END)])
    })
    .optional(1)
    .prepared(|arguments| {
        with_constant_options(arguments, |a| {
            let dropped = (a.len() > 1).then(|| a.text(1).to_vec());
            piece_kernel(move |text| trim(text, dropped.as_deref(), START, END))
        })
    })
}

/// What is left of `whole` without the `dropped` characters at its ends, or else without spaces.
fn trim(whole: &[u8], dropped: Option<&[u8]>, trims_start: bool, trims_end: bool) -> Range<usize> {
    let is_dropped = |own: &[u8]| match dropped {
        Some(dropped) => characters(dropped).any(|dropped| dropped == own),
        None if own.is_ascii() => own == b" ",
        // Unicode's spaces. Tabs and line ends are not among them.
        None => str::from_utf8(own).is_ok_and(|own| {
            own.starts_with(|own: char| {
                own.is_whitespace() && !own.is_control() && !matches!(own, '\u{2028}' | '\u{2029}')
            })
        }),
    };
    let start: usize =
        characters(whole).take_while(|own| trims_start && is_dropped(own)).map(<[u8]>::len).sum();
    if !trims_end {
        return start..whole.len();
    }
    // An ASCII byte is a whole character, so the search can start after the last one that is kept.
    let kept = whole[start..].iter().rposition(|&byte| byte.is_ascii() && !is_dropped(&[byte]));
    let dropped_at_end = characters(&whole[kept.map_or(start, |at| start + at + 1)..])
        .fold(0, |len, own| if is_dropped(own) { len + own.len() } else { 0 });
    start..whole.len() - dropped_at_end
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
