//! Errors that point at a place in the query, and offer the nearest name.

use sqlparser::tokenizer::Span;

use crate::Error;
use crate::storage::{redacted, starred};

/// Follows the name of a form that no query may have.
pub(super) const UNSUPPORTED: &str = "is not supported";

/// Comes before the name of a function that there is not.
pub(super) const NO_FUNCTION: &str = "there is no function";

/// How many characters of a long line are shown on each side of the place.
const CONTEXT: usize = 60;

/// How many names an error lists.
const MOST_LISTED: usize = 30;

/// The `problem`, above the line of `text` that has `span`, and carets under that.
pub(super) fn at(text: &str, span: Span, problem: impl std::fmt::Display) -> Error {
    let problem = redacted(&problem.to_string(), [text]);
    let number = span.start.line as usize;
    let Some(line) = number.checked_sub(1).and_then(|index| text.lines().nth(index)) else {
        return Error::Usage(problem);
    };
    let line: Vec<char> =
        starred(line).chars().map(|own| if own.is_control() { ' ' } else { own }).collect();
    let start = (span.start.column as usize).saturating_sub(1).min(line.len());
    let end =
        if span.end.line == span.start.line { span.end.column as usize - 1 } else { line.len() };
    let (from, to) = (start.saturating_sub(CONTEXT), line.len().min(start + CONTEXT));
    let dots = |is_cut: bool| if is_cut { "..." } else { "" };
    let before =
        format!("  line {number}: {}{}", dots(from > 0), String::from_iter(&line[from..start]));
    let after = String::from_iter(&line[start..to]) + dots(to < line.len());
    let carets = "^".repeat(end.min(to).saturating_sub(start).max(1));
    Error::Usage(format!(
        "{problem}\n{before}{after}\n{}{carets}",
        " ".repeat(before.chars().count())
    ))
}

/// The one of `names` that `wanted` may be a misspelling or a part of.
pub(super) fn nearest<'n>(
    wanted: &str,
    names: impl IntoIterator<Item = &'n str>,
) -> Option<&'n str> {
    let wanted = wanted.to_lowercase();
    let close = names.into_iter().filter_map(|name| {
        let lower = name.to_lowercase();
        let distance = strsim::damerau_levenshtein(&wanted, &lower);
        let is_part = wanted.len().min(lower.len()) >= 3
            && (lower.contains(&wanted) || wanted.contains(&lower));
        (is_part || distance <= (wanted.chars().count() + 1) / 3).then_some((distance, name))
    });
    close.min_by_key(|&(distance, _)| distance).map(|(_, name)| name)
}

/// Says that there is no `kind` of thing called `wanted`, and which of `names` there are.
pub(super) fn unknown(kind: &str, wanted: &str, names: &[&str]) -> String {
    let mut problem = format!("there is no {kind} {wanted:?}");
    if let Some(name) = nearest(wanted, names.iter().copied()) {
        problem += &format!("; did you mean {name:?}?");
    } else if !names.is_empty() {
        problem +=
            &format!("; the {kind}s are {}", names[..names.len().min(MOST_LISTED)].join(", "));
        problem.extend(
            names.len().checked_sub(MOST_LISTED + 1).map(|more| format!(" and {} more", more + 1)),
        );
    }
    problem
}

pub(super) fn too_deep() -> String {
    format!("the query is nested more than {} levels deep, which is the limit", super::MOST_NESTING)
}
