//! Reads the text of a number without losing a digit in silence.

use bigdecimal::BigDecimal;

use super::{Misfit, OutputColumn};
use crate::key::{Decimal, Notation, is_missing, parse_truth};

/// Whether `text` is a number as JSON writes it. Such a number has no needless zero or plus sign in front.
#[inline]
pub(crate) fn is_json_number(text: &[u8]) -> bool {
    let digits = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let after_digits = |text: &'_ [u8], from: usize| {
        Some(digits(&text[from..])).filter(|&len| len > 0).map(|len| from + len)
    };
    let end = || {
        let start = usize::from(text.starts_with(b"-"));
        let mut end =
            after_digits(text, start).filter(|&end| text[start] != b'0' || end == start + 1)?;
        if text.get(end) == Some(&b'.') {
            end = after_digits(text, end + 1)?;
        }
        if let Some(b'e' | b'E') = text.get(end) {
            end = after_digits(
                text,
                end + 1 + usize::from(matches!(text.get(end + 1), Some(b'+' | b'-'))),
            )?;
        }
        Some(end)
    };
    end() == Some(text.len())
}

/// Whether `text` has a number's usual form, and means in `notation` what it does in JSON.
#[inline]
pub(crate) fn is_usual(text: &[u8], notation: &Notation) -> bool {
    is_json_number(text) && !(notation.decimal_comma && text.contains(&b'.'))
}

/// `number` in plain digits, or as `inf` or `-inf`.
pub(crate) fn printed(number: &Decimal) -> Vec<u8> {
    let mut text = Vec::new();
    number.write(&Notation::default(), &mut text);
    text
}

/// `number` in any size, unless it is infinite.
pub(crate) fn to_wide(number: &Decimal) -> Option<BigDecimal> {
    BigDecimal::parse_bytes(&printed(number), 10)
}

/// The float that is nearest to a number in its usual form, and whether it prints as the same number.
#[inline]
pub(crate) fn to_float(text: &[u8]) -> (f64, bool) {
    /// A float keeps any number of this many digits.
    const SAFE_DIGITS: usize = 15;
    let float = str::from_utf8(text).ok().and_then(|text| text.parse().ok()).unwrap_or(f64::NAN);
    let is_exact = match float {
        _ if !f64::is_finite(float) => text.ends_with(b"inf"),
        _ if float.is_normal() && text.len() <= SAFE_DIGITS => true,
        _ => significant_digits(text)
            .eq(significant_digits(ryu::Buffer::new().format_finite(float).as_bytes())),
    };
    (float, is_exact)
}

fn significant_digits(text: &[u8]) -> impl Iterator<Item = &u8> {
    let digits =
        &text[..text.iter().position(|byte| matches!(byte, b'e' | b'E')).unwrap_or(text.len())];
    let is_significant = |byte: &u8| matches!(byte, b'1'..=b'9');
    let end = digits.iter().rposition(is_significant).map_or(0, |last| last + 1);
    let start = digits.iter().position(is_significant).unwrap_or(0);
    digits[start..end].iter().filter(|&&byte| byte != b'.')
}

impl OutputColumn {
    /// Whether `text` is a float's NaN. In a column of a guessed type, it is a missing value.
    pub(super) fn is_nan(&self, text: &[u8]) -> bool {
        let word = text.trim_ascii();
        self.fits_guess.is_none()
            && self.stored.digits().is_none()
            && word.strip_prefix(b"-").unwrap_or(word).eq_ignore_ascii_case(b"nan")
    }

    /// The number in a cell's `text`, unless that is a missing value.
    pub(super) fn number(&self, text: &[u8]) -> Result<Option<Decimal>, Misfit> {
        if !is_usual(text, &self.notation) {
            self.check_guess(text)?;
        }
        Decimal::parse(text, &self.notation).map_err(|why| without_text(&why.describe(text), text))
    }
}

/// The boolean that `text` spells, unless it is a missing value.
pub(super) fn truth(text: &[u8]) -> Result<Option<bool>, Misfit> {
    match parse_truth(text.trim_ascii()) {
        None if !is_missing(text.trim_ascii()) => Err("is not true or false".into()),
        truth => Ok(truth),
    }
}

/// A `problem` that opens with the quoted `text`, without that.
pub(super) fn without_text(problem: &str, text: &[u8]) -> Misfit {
    problem.strip_prefix(&crate::key::quoted(text)).unwrap_or(problem).trim_start().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_jsons_own_numbers_are_usual() {
        for text in ["0", "-0", "10", "0.50", "1e5", "-1.5E-07", "1e+2"] {
            assert!(is_json_number(text.as_bytes()), "{text}");
        }
        for text in ["", "-", "007", "+1", "1.", ".5", "1e", "1e+", " 1", "1,5", "inf", "1.5.1"] {
            assert!(!is_json_number(text.as_bytes()), "{text}");
        }
    }

    #[test]
    fn a_float_is_exact_if_it_prints_as_the_same_number() {
        for text in [
            "0",
            "-0.0",
            "0.30000000000000004",
            "1.50000000000000000000",
            "1e300",
            "5e-324",
            "-inf",
        ] {
            assert!(to_float(text.as_bytes()).1, "{text}");
        }
        for text in ["9007199254740993", "0.10000000000000001", "1e400", "1e-400", "1.2345e-323"] {
            assert!(!to_float(text.as_bytes()).1, "{text}");
        }
    }
}
