//! Why a cell is no value of its type, and what to tell the user.

use super::decimal::{MOST_DIGITS, MOST_EXPONENT};
use super::numeral::{EXPONENT_DIGITS, Numeral};
use super::{Notation, TimeFormat, calendar};

/// A cell is no value of its type. [`describe`](Self::describe) makes the message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Unreadable(Cause);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    NotANumber,
    NotACommaNumber,
    /// As the two above, in a sum, which takes no other type.
    NotATerm,
    NotACommaTerm,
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

const BAD_ROWS: &str = "--bad-rows FILE to set such rows aside";

impl Unreadable {
    /// The same fault in a term of a sum.
    pub(super) fn in_sum(self) -> Self {
        Self(match self.0 {
            Cause::NotANumber => Cause::NotATerm,
            Cause::NotACommaNumber => Cause::NotACommaTerm,
            cause => cause,
        })
    }

    /// Shows the start of `cell`, what is wrong with it, and the way out.
    #[cold]
    pub fn describe(self, cell: &[u8]) -> String {
        let is_key = !matches!(self.0, Cause::NotATerm | Cause::NotACommaTerm);
        let problem = match self.0 {
            Cause::NotANumber | Cause::NotATerm => number_problem(cell, is_key),
            Cause::NotACommaNumber | Cause::NotACommaTerm => format!(
                "is not a number under --decimal-comma, which reads 1234,5 and 1.234,5; {}",
                match is_number(cell, Notation::default()) {
                    true => "leave that flag out if this input's decimal mark is a dot".into(),
                    false => number_advice(cell, is_key),
                }
            ),
            Cause::ExponentTooLong => {
                format!("has an exponent of over {EXPONENT_DIGITS} digits; give {BAD_ROWS}")
            }
            Cause::TooLongToAdd => format!(
                "is past the limit of exact sums, {MOST_DIGITS} digits and an exponent within \
                 ±{MOST_EXPONENT}; give {BAD_ROWS}"
            ),
            Cause::NotATime => time_problem(cell),
            Cause::NoSuchTime => format!(
                "is not a time that exists; if its parts are in another order, give {}; else give {}",
                time_formats(cell).unwrap_or("their pattern with --time-format".into()),
                ways_to_skip(cell, false)
            ),
            Cause::NotInFormat => format!(
                "is not a time in the pattern of --time-format; change the pattern, or give {}",
                ways_to_skip(cell, true)
            ),
        };
        format!("{} {problem}", quoted(cell))
    }
}

fn is_number(cell: &[u8], notation: Notation) -> bool {
    Numeral::parse(cell, &notation).is_ok()
}

fn number_problem(cell: &[u8], is_key: bool) -> String {
    let with_thousands = is_number(cell, Notation { thousands: true, ..Notation::default() });
    let with_comma = is_number(cell, Notation { decimal_comma: true, ..Notation::default() });
    if with_thousands {
        "is ambiguous; give --thousands if its comma separates thousands, or --decimal-comma if \
         it is the decimal mark"
            .into()
    } else if with_comma && calendar::parse(cell.trim_ascii()).is_err() {
        let or_csv = if cell.contains(&b'.') { "" } else { ", or --format csv if it is CSV" };
        format!(
            "is not a number; give --decimal-comma if this input writes numbers as 1.234,5{or_csv}"
        )
    } else {
        format!("is not a number; {}", number_advice(cell, is_key))
    }
}

/// Only a key, a minimum or a maximum can be given another type.
fn number_advice(cell: &[u8], is_key: bool) -> String {
    let trimmed = cell.trim_ascii();
    if calendar::parse(trimmed).is_ok() {
        return match is_key {
            true => "use the type :time for dates and times".into(),
            false => "times cannot be added, but min and max take the type :time".into(),
        };
    }
    let retype = match is_key {
        true if cell.iter().any(u8::is_ascii_digit) => "use the type :natural or :text, or ",
        true => "use the type :text, or ",
        false => "",
    };
    let otherwise = format!("{retype}give {}", ways_to_skip(cell, true));
    let first_break = trimmed.iter().position(|byte| b" ,;|".contains(byte));
    let Some(at) = first_break.filter(|&at| is_number(&trimmed[..at], Notation::default())) else {
        return otherwise;
    };
    // As `uniq -c` and `wc` print. With -d ' ', these would make empty cells.
    let is_aligned = cell.starts_with(b" ") || cell.windows(2).any(|pair| pair == b"  ");
    let divide = match char::from(trimmed[at]) {
        ' ' if is_aligned => "if blanks divide the cells, give -d blank".into(),
        // -d ',' would divide quoted cells too.
        ',' => "if the input is CSV, give --format csv".into(),
        separator => format!("if {separator:?} divides the cells, give -d {separator:?}"),
    };
    format!("{divide}; else {otherwise}")
}

/// The part of a message that is left out where the input has a header.
pub(crate) const HEADER_ADVICE: &str = "--header if this row names the columns, or ";

/// The flags that get a job past `cell`.
fn ways_to_skip(cell: &[u8], may_be_name: bool) -> String {
    let mut ways = String::new();
    if may_be_name && cell.iter().any(|&byte| byte.is_ascii_alphabetic() || !byte.is_ascii()) {
        ways += HEADER_ADVICE;
    }
    // A marker is short, and its only digits are zeros, as in MySQL's 0000-00-00.
    let fits_marker = |letter: char| !matches!(letter, '1'..='9' | '\'') && !letter.is_control();
    if let Ok(marker) = str::from_utf8(cell)
        && marker.len() <= 20
        && marker.chars().all(fits_marker)
    {
        // Apart from its flag, a marker such as `--` would be read as a flag itself.
        let joint = if marker.len() > 1 && marker.starts_with('-') { '=' } else { ' ' };
        ways += &format!("--null{joint}'{marker}' if it stands for no value, or ");
    }
    ways + BAD_ROWS
}

fn time_problem(cell: &[u8]) -> String {
    let trimmed = cell.trim_ascii();
    let digits = trimmed.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let is_unix = digits > 8 && is_number(cell, Notation::default());
    match time_formats(cell) {
        Some(format) if is_unix => {
            format!("is not a date; for Unix time use the type :num, or give {format} for seconds")
        }
        None if is_unix => "is not a date; for Unix time use the type :num, since --time-format \
            reads it only in seconds"
            .into(),
        Some(formats) => format!(
            "is in a form that does not say which part is the day, the month and the year; \
             give {formats}"
        ),
        None => format!(
            "is not a time like 2016-11-26 12:34:56+08:00; give its pattern with --time-format, or {}",
            ways_to_skip(cell, true)
        ),
    }
}

/// The flag with each of the usual patterns that read `cell`, if any does.
fn time_formats(cell: &[u8]) -> Option<String> {
    const DATES: [&str; 6] =
        ["%d/%m/%Y", "%m/%d/%Y", "%Y/%d/%m", "%d/%m/%y", "%m/%d/%y", "%y/%m/%d"];
    const CLOCKS: [&str; 7] =
        ["", " %H:%M", " %H:%M:%S", " %H:%M:%S%.f", " %H:%M:%S %z", " %I:%M %p", " %I:%M:%S %p"];
    let cell = cell.trim_ascii();
    let reads = |pattern: &String| TimeFormat::reads(pattern, cell);
    let digits = cell.iter().take_while(|byte| byte.is_ascii_digit()).count();
    let patterns: Vec<String> = match cell.get(digits) {
        _ if digits > 8 => {
            ["%s", "%s%.f"].map(String::from).into_iter().filter(reads).take(1).collect()
        }
        Some(&mark @ (b'/' | b'.' | b'-')) => {
            let with_clock = |date: &str| {
                let date = date.replace('/', &char::from(mark).to_string());
                CLOCKS.iter().map(|clock| format!("{date}{clock}")).find(reads)
            };
            DATES.into_iter().filter_map(with_clock).collect()
        }
        _ => return None,
    };
    (!patterns.is_empty()).then(|| format!("--time-format '{}'", patterns.join("' or '")))
}

/// The start of a cell in quotes, safe to print on a terminal.
pub(crate) fn quoted(cell: &[u8]) -> String {
    const LONGEST: usize = 60;
    let text = String::from_utf8_lossy(&cell[..cell.len().min(4 * LONGEST + 4)]);
    let start: String = text.chars().take(LONGEST).collect();
    format!("{start:?}{}", if start.len() < text.len() { "..." } else { "" })
}
