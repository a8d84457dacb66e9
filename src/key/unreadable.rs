//! Why a cell is no value of its type, and what to tell the user.

use super::decimal::{MOST_DIGITS, MOST_EXPONENT};
use super::numeral::{EXPONENT_DIGITS, Numeral};
use super::{Notation, calendar};

/// A cell is no value of its type. [`describe`](Self::describe) makes the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unreadable(Cause);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    NotANumber,
    NotACommaNumber,
    ExponentTooLong,
    TooLongToAdd,
    NotATime,
    NoSuchTime,
    NotInFormat,
}

impl From<Cause> for Unreadable {
    fn from(cause: Cause) -> Self {
        Self(cause)
    }
}

impl Unreadable {
    /// Shows the start of `cell`, what is wrong with it, and the way out.
    #[cold]
    pub fn describe(self, cell: &[u8]) -> String {
        let problem = match self.0 {
            Cause::NotANumber => format!("is not a number; {}", number_advice(cell)),
            Cause::NotACommaNumber => {
                "is not a number under --decimal-comma, which reads 1234,5 and 1.234,5".into()
            }
            Cause::ExponentTooLong => format!("has an exponent of over {EXPONENT_DIGITS} digits"),
            Cause::TooLongToAdd => format!(
                "is past the limit of exact sums: {MOST_DIGITS} digits and an exponent within \
                 ±{MOST_EXPONENT}"
            ),
            Cause::NotATime => time_advice(cell.trim_ascii()).into(),
            Cause::NoSuchTime => "is not a time that exists; if its parts are not in the order \
                year, month, day, give their pattern with --time-format"
                .into(),
            Cause::NotInFormat => "is not a time in the pattern of --time-format".into(),
        };
        format!("{} {problem}", quoted(cell))
    }
}

fn number_advice(cell: &[u8]) -> String {
    let is_number = |cell: &[u8], decimal_comma| {
        Numeral::parse(cell, &Notation { decimal_comma, time_format: None }).is_ok()
    };
    let without_commas: Vec<u8> = cell.iter().copied().filter(|&byte| byte != b',').collect();
    let trimmed = cell.trim_ascii();
    let first_break = trimmed.iter().position(|byte| b" ,;|".contains(byte));
    let separator =
        first_break.filter(|&at| is_number(&trimmed[..at], false)).map(|at| trimmed[at]);
    let advice = match separator {
        _ if is_number(cell, true) => {
            "pass --decimal-comma if 1.234,5 is how this input writes numbers, or else remove the \
             separators between thousands"
        }
        _ if is_number(&without_commas, false) => "remove the commas between thousands",
        _ if calendar::parse(trimmed).is_ok() => "use the type :time for dates and times",
        // As `uniq -c` and `wc` print. With -d ' ' alone, every key would be an empty cell.
        Some(b' ') if cell.starts_with(b" ") => {
            "if blanks divide the cells, strip the leading ones with sed 's/^ *//' and give -d ' '"
        }
        Some(separator) => {
            let separator = char::from(separator);
            return format!(
                "if {separator:?} divides the cells, give -d {separator:?}; else {OTHER_WAYS}"
            );
        }
        None => OTHER_WAYS,
    };
    advice.into()
}

const OTHER_WAYS: &str = "use the type :text, or --header if this row names the columns, or \
    --bad-rows FILE to set such rows aside";

fn time_advice(cell: &[u8]) -> &'static str {
    let digits = cell.iter().take_while(|byte| byte.is_ascii_digit()).count();
    match cell.get(digits) {
        Some(b'/' | b'.' | b'-') if matches!(digits, 1 | 2) => {
            "does not say which part is the day, the month and the year; give the order with \
             --time-format, such as '%d/%m/%Y' or '%m/%d/%Y'"
        }
        None | Some(b'.') if digits > 8 => {
            "is not a date; for Unix time use the type :num, or --time-format %s for seconds"
        }
        _ => {
            "is not a time like 2016-11-26 12:34:56+08:00; give its pattern with --time-format, or \
             --header if this row names the columns"
        }
    }
}

/// The start of a cell in quotes, safe to print on a terminal.
pub(super) fn quoted(cell: &[u8]) -> String {
    const LONGEST: usize = 60;
    let text = String::from_utf8_lossy(&cell[..cell.len().min(4 * LONGEST + 4)]);
    let start: String = text.chars().take(LONGEST).collect();
    format!("{start:?}{}", if start.len() < text.len() { "..." } else { "" })
}
