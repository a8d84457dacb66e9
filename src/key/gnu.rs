//! Recognises GNU sort's spelling of keys, to answer with bykey's.

use super::{Column, Field, KeySpec, KeyType};

/// One end of a GNU key: `FIELD[.CHARACTER][LETTERS]`.
struct GnuPosition<'a> {
    field: &'a str,
    has_character: bool,
    letters: &'a str,
}

impl<'a> GnuPosition<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let numbers = text.trim_end_matches(|letter| "bdfgiMhnRrV".contains(letter));
        let (field, character) = numbers.split_once('.').unwrap_or((numbers, "1"));
        (field.parse::<u32>().is_ok() && character.parse::<u32>().is_ok()).then(|| Self {
            field,
            has_character: numbers.contains('.'),
            letters: &text[numbers.len()..],
        })
    }
}

/// bykey's spelling of `name`, if it is a key of GNU sort's and more than a number.
pub fn advice(name: &str) -> Option<String> {
    let position = GnuPosition::parse(name)?;
    (position.field != name).then(|| respell(&position, &position))
}

/// A message if two keys in a row are really GNU's `-k START,END` on one field.
pub fn range_advice(start: &KeySpec, end: &KeySpec) -> Option<String> {
    let (first, last) = (start.column.to_string(), end.column.to_string());
    let (from, to) = (GnuPosition::parse(&first)?, GnuPosition::parse(&last)?);
    // Names such as 1.1 and 1.2, or 1d and 1h, can be a header's. Finding them there will tell.
    let two_names =
        matches!((&start.column, &end.column), (Column::Name(a), Column::Name(b)) if a != b);
    (start.field == Field::TEXT && end.field == Field::TEXT && from.field == to.field && !two_names)
        .then(|| {
            format!("-k {first},{last} names column {} twice; {}", from.field, respell(&from, &to))
        })
}

fn respell(start: &GnuPosition, end: &GnuPosition) -> String {
    let has = |letters: &str| {
        start.letters.chars().chain(end.letters.chars()).any(|letter| letters.contains(letter))
    };
    let kind = match (has("ng"), has("V"), has("f")) {
        (true, ..) => KeyType::Num,
        (_, true, _) => KeyType::Natural,
        (.., true) => KeyType::NoCase,
        _ => KeyType::Text,
    };
    let field = Field { kind, descending: has("r") };
    let key = KeySpec { column: Column::Name(start.field.to_owned()), field, has_type: true };
    let limit = if start.has_character || end.has_character {
        " (keys are whole columns, with no character positions)"
    } else if has("dihMR") {
        " (the types are text, nocase, natural, num and time)"
    } else {
        ""
    };
    format!("if that is GNU sort's spelling, bykey's is -k {key}{limit}")
}
