//! Functions of regular expressions.

use std::ops::Range;

use regex::bytes::{CaptureLocations, Regex, RegexBuilder};

use super::texts::{check_len, each_piece, each_text, test_kernel, text};
use super::{Arguments, Overload, Prepared, define, has_varying_options, with_constant_options};
use crate::expr::DataType::{Boolean, Number, Text};
use crate::expr::Expr;
use crate::expr::kernels::Kernel;
use crate::key::quoted;

pub const OVERLOADS: &[Overload] = &[
    define("regexp_matches", &[Text, Text, Text], Boolean, |a| {
        Ok(compile(a, 2, false)?.is_match(a.text(0)).into())
    })
    .optional(1)
    .fallible_if(has_varying_options)
    .prepared(|arguments| match_kernel(arguments, false)),
    define("regexp_full_match", &[Text, Text, Text], Boolean, |a| {
        Ok(compile(a, 2, true)?.is_match(a.text(0)).into())
    })
    .optional(1)
    .fallible_if(has_varying_options)
    .prepared(|arguments| match_kernel(arguments, true)),
    define("regexp_extract", &[Text, Text, Number, Text], Text, |a| {
        let regex = compile(a, 3, false)?;
        text(
            &a.text(0)
                [extract((&regex, &mut regex.capture_locations()), a.integer_or(2, 0), a.text(0))],
        )
    })
    .optional(2)
    .fallible_if(has_varying_options)
    .prepared(|arguments| {
        with_constant_options(arguments, |a| {
            let (regex, group) = (compile(a, 3, false)?, a.integer_or(2, 0));
            Ok(Some(Kernel::unary(move |vector, rows| {
                let mut groups = regex.capture_locations();
                each_piece(vector, rows, |text| extract((&regex, &mut groups), group, text))
            })))
        })
    }),
    define("regexp_replace", &[Text, Text, Text, Text], Text, |a| {
        let (replacer, mut replaced) = (Replacer::new(a)?, Vec::new());
        replacer.replace(a.text(0), &mut replacer.regex.capture_locations(), &mut replaced)?;
        text(replaced)
    })
    .optional(1)
    .fallible_if(has_varying_options)
    .prepared(|arguments| with_constant_options(arguments, replace_kernel)),
];

/// Compiles the pattern in the second argument, with the letters of any argument at `options_at`.
fn compile(a: Arguments<'_>, options_at: usize, is_full: bool) -> Result<Regex, String> {
    let refuse = |why: &str| format!("{} is not a regular expression: {why}", quoted(a.text(1)));
    let options = a.text_or(options_at, b"");
    if let Some(&unknown) = options.iter().find(|letter| !b"cigslmnp ".contains(letter)) {
        return Err(format!(
            "{} is not an option of a regular expression; i ignores case, s lets . match a line end, l \
             takes the pattern literally, and g replaces every match",
            quoted(&[unknown])
        ));
    }
    let last_of = |letters: &[u8]| options.iter().rfind(|letter| letters.contains(letter)).copied();
    let build = |pattern: &str| {
        let mut builder = RegexBuilder::new(pattern);
        builder.case_insensitive(last_of(b"ci") == Some(b'i'));
        builder.dot_matches_new_line(last_of(b"smnp") == Some(b's'));
        // The message's last line has the cause. The others repeat the pattern.
        let cause = |error: regex::Error| {
            refuse(
                error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: "),
            )
        };
        builder.build().map_err(cause)
    };
    let pattern = str::from_utf8(a.text(1)).map_err(|_| refuse("it is not UTF-8"))?;
    let pattern =
        if options.contains(&b'l') { regex::escape(pattern) } else { with_ascii_classes(pattern) };
    let regex = build(&pattern)?;
    if is_full { build(&format!(r"\A(?:{pattern})\z")) } else { Ok(regex) }
}

/// The pattern with `\d`, `\s`, `\w` and `\b` held to ASCII, as they are in DuckDB.
fn with_ascii_classes(pattern: &str) -> String {
    let (mut changed, mut rest) = (String::new(), pattern.chars());
    while let Some(next) = rest.next() {
        match (next == '\\').then(|| rest.next()).flatten() {
            Some('d') => changed += "[[:digit:]]",
            Some('D') => changed += "[[:^digit:]]",
            Some('s') => changed += "[[:space:]]",
            Some('S') => changed += "[[:^space:]]",
            Some('w') => changed += "[[:word:]]",
            Some('W') => changed += "[[:^word:]]",
            Some('b') => changed += r"(?-u:\b)",
            // Here these would be the ends of a word.
            Some(mark @ ('<' | '>')) => changed.push(mark),
            escaped => changed.extend([next].into_iter().chain(escaped)),
        }
    }
    changed
}

fn match_kernel(arguments: &[Expr], is_full: bool) -> Prepared {
    with_constant_options(arguments, |a| {
        let regex = compile(a, 2, is_full)?;
        test_kernel(move |text| regex.is_match(text))
    })
}

/// Where the `group` of the first match is. It is empty if there is none.
///
/// A batch shares its `groups`. Each new one changes a count in the `regex`, which the workers would contend for.
fn extract(
    (regex, groups): (&Regex, &mut CaptureLocations),
    group: i64,
    text: &[u8],
) -> Range<usize> {
    let found = match group {
        0 => regex.find(text).map(|found| (found.start(), found.end())),
        _ => regex.captures_read(groups, text).and_then(|_| groups.get(group.try_into().ok()?)),
    };
    found.map_or(0..0, |(start, end)| start..end)
}

/// The arguments of `regexp_replace` after the first.
struct Replacer {
    regex: Regex,
    /// `\0` to `\9` in it stand for groups.
    replacement: Vec<u8>,
    most_matches: usize,
}

impl Replacer {
    fn new(a: Arguments<'_>) -> Result<Self, String> {
        let most_matches = if a.text_or(3, b"").contains(&b'g') { usize::MAX } else { 1 };
        Ok(Self { regex: compile(a, 3, false)?, replacement: a.text(2).into(), most_matches })
    }

    fn replace(
        &self,
        text: &[u8],
        groups: &mut CaptureLocations,
        out: &mut Vec<u8>,
    ) -> Result<(), String> {
        let (start, longest) = (out.len(), text.len().max(self.replacement.len()));
        let (mut matches, mut copied, mut from) = (0, 0, 0);
        while matches < self.most_matches
            && from <= text.len()
            && let Some(found) = self.regex.captures_read_at(groups, text, from)
        {
            from = found.end() + usize::from(found.is_empty());
            // An empty match must neither touch the last match nor tear a character.
            let is_torn = matches!(text.get(found.end()), Some(0x80..0xc0));
            if found.is_empty() && (is_torn || (matches > 0 && found.end() == copied)) {
                continue;
            }
            out.extend_from_slice(&text[copied..found.start()]);
            (matches, copied) = (matches + 1, found.end());
            let mut rest = &self.replacement[..];
            while !rest.is_empty() {
                let (piece, len) = match rest {
                    [b'\\', digit @ b'0'..=b'9', ..] => (
                        groups
                            .get((digit - b'0').into())
                            .map_or(&[][..], |(start, end)| &text[start..end]),
                        2,
                    ),
                    [b'\\', b'\\', ..] => (&rest[..1], 2),
                    _ => (&rest[..1], 1),
                };
                out.extend_from_slice(piece);
                check_len(out.len() - start, longest)?;
                rest = &rest[len..];
            }
        }
        out.extend_from_slice(&text[copied..]);
        check_len(out.len() - start, longest)
    }
}

fn replace_kernel(a: Arguments<'_>) -> Prepared {
    let replacer = Replacer::new(a)?;
    Ok(Some(Kernel::unary(move |vector, rows| {
        let (texts, mut groups) = (vector.as_texts()?, replacer.regex.capture_locations());
        each_text(rows, |at, out| replacer.replace(texts.get(at), &mut groups, out))
    })))
}
