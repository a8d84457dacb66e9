//! `LIKE` and `ILIKE`.

use memchr::memmem::Finder;

use super::characters::{self, characters, first_len, in_case, lower};
use super::texts::test_kernel;
use super::{Arguments, Overload, define, has_varying_options, with_constant_options};
use crate::batch::select;
use crate::expr::DataType::{Boolean, Text};
use crate::expr::kernels::Kernel;
use crate::expr::{Expr, Values};
use crate::key::quoted;

pub const OVERLOADS: &[Overload] = &[
    define("like", &[Text, Text, Text], Boolean, |a| {
        Ok(matches(&parse(a, false)?, a.text(0)).into())
    })
    .optional(1)
    .fallible_if(may_be_malformed)
    .prepared(|arguments| with_constant_options(arguments, |a| test_kernel(matcher(a, false)?))),
    define("ilike", &[Text, Text, Text], Boolean, |a| {
        Ok(matches(&parse(a, true)?, &in_case(a.text(0), lower)).into())
    })
    .optional(1)
    .fallible_if(may_be_malformed)
    .prepared(|arguments| {
        with_constant_options(arguments, |a| {
            let is_match = matcher(a, true)?;
            Ok(Some(Kernel::unary(move |vector, rows| {
                let (texts, mut lowered) = (vector.as_texts()?, Vec::new());
                Some(Values::Booleans(select(rows, |at| {
                    lowered.clear();
                    lower(texts.get(at), &mut lowered);
                    is_match(&lowered)
                })))
            })))
        })
    }),
];

#[derive(PartialEq)]
enum PatternPart {
    Literal(Vec<u8>),
    /// `_`.
    AnyCharacter,
    /// `%`.
    AnyText,
}

fn may_be_malformed(arguments: &[Expr]) -> bool {
    arguments.len() == 3 && has_varying_options(arguments)
}

fn parse(a: Arguments<'_>, ignores_case: bool) -> Result<Vec<PatternPart>, String> {
    let (pattern, escape) = (a.text(1), a.text_or(2, b""));
    if characters::count(escape) > 1 {
        return Err(format!(
            "the ESCAPE of LIKE must be one character, and {} is not",
            quoted(escape)
        ));
    }
    let (mut parts, mut rest) = (Vec::new(), characters(pattern));
    while let Some(next) = rest.next() {
        let literal = match next {
            _ if next == escape => rest.next().ok_or_else(|| {
                format!(
                    "the pattern {} ends in its ESCAPE character; double that to match it",
                    quoted(pattern)
                )
            })?,
            b"%" | b"_" => {
                parts.push(if next == b"%" {
                    PatternPart::AnyText
                } else {
                    PatternPart::AnyCharacter
                });
                continue;
            }
            _ => next,
        };
        let literal = if ignores_case { in_case(literal, lower) } else { literal.into() };
        match parts.last_mut() {
            Some(PatternPart::Literal(before)) => before.extend(literal),
            _ => parts.push(PatternPart::Literal(literal)),
        }
    }
    Ok(parts)
}

/// On a mismatch only the latest `%` takes one more character, so the time is at most the product of the lengths.
fn matches<'a>(mut pattern: &[PatternPart], mut text: &'a [u8]) -> bool {
    let mut retry: Option<(&[PatternPart], &'a [u8])> = None;
    loop {
        (pattern, text) = match (pattern, &mut retry) {
            ([], _) if text.is_empty() => return true,
            ([PatternPart::AnyText], _) => return true,
            ([PatternPart::AnyText, rest @ ..], retry) => *retry.insert((rest, text)),
            ([PatternPart::AnyCharacter, rest @ ..], _) if !text.is_empty() => {
                (rest, &text[first_len(text)..])
            }
            ([PatternPart::Literal(literal), rest @ ..], _) if text.starts_with(literal) => {
                (rest, &text[literal.len()..])
            }
            (_, Some((rest, from @ [_, ..]))) => {
                *from = &from[first_len(from)..];
                (*rest, *from)
            }
            _ => return false,
        };
    }
}

/// The test for a constant pattern. If it `ignores_case`, it takes texts in lower case.
fn matcher(a: Arguments<'_>, ignores_case: bool) -> Result<impl Fn(&[u8]) -> bool + use<>, String> {
    let pattern = parse(a, ignores_case)?;
    // A search for bytes that are not UTF-8 could find them in the middle of a character.
    let is_pieces = pattern.contains(&PatternPart::AnyText)
        && !pattern.contains(&PatternPart::AnyCharacter)
        && str::from_utf8(a.text(1)).is_ok();
    let literal = |part: &PatternPart| match part {
        PatternPart::Literal(literal) => literal.clone(),
        _ => Vec::new(),
    };
    let [prefix, suffix] =
        [pattern.first(), pattern.last()].map(|end| end.map(literal).unwrap_or_default());
    let inner =
        pattern.get(1..pattern.len().saturating_sub(1)).unwrap_or_default().iter().map(literal);
    let finders: Vec<_> = inner
        .filter(|piece| !piece.is_empty())
        .map(|piece| Finder::new(&piece).into_owned())
        .collect();
    Ok(move |text: &[u8]| {
        if !is_pieces {
            return matches(&pattern, text);
        }
        // Most texts differ at an end, and that is found without a call.
        let has_ends = text.len() >= prefix.len() + suffix.len()
            && prefix.first().is_none_or(|&first| text[0] == first && text.starts_with(&prefix))
            && suffix
                .last()
                .is_none_or(|&last| text[text.len() - 1] == last && text.ends_with(&suffix));
        has_ends
            && finders
                .iter()
                .try_fold(&text[prefix.len()..text.len() - suffix.len()], |rest, finder| {
                    Some(&rest[finder.find(rest)? + finder.needle().len()..])
                })
                .is_some()
    })
}
