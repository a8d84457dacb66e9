//! The encoding of `natural`: two `text` encodings, of which the second only breaks ties.
//!
//! ```text
//! first   the cell, with each run of digits as a number
//! second  each run's count of leading zeros as a number, up to the last count that is not 0
//! number  its length, then its digits without leading zeros
//! length  one of the digits 1 to 8, or 9 and then the length as a number
//! ```
//! A number begins with a digit, so it stands among other bytes where its run did.

use super::numeral::split_digits;
use super::text::{self, END};
use super::words::{invert, mask};

/// Begins the length of a number of this many digits or more.
const LONG: u8 = 9;

#[inline(never)]
pub fn encode(cell: &[u8], descending: bool, out: &mut Vec<u8>) {
    let (start, mut rest, mut has_zeros) = (out.len(), cell, false);
    while let [first, after @ ..] = rest {
        if first.is_ascii_digit() {
            let run;
            (run, rest) = split_digits(rest);
            let zeros = leading_zeros(run);
            has_zeros |= zeros > 0;
            put_number(&run[zeros..], out);
        } else {
            text::push_escaped(*first, out);
            rest = after;
        }
    }
    out.push(END);
    if has_zeros {
        put_zeros(cell, out);
    }
    out.push(END);
    if descending {
        invert(&mut out[start..]);
    }
}

/// The zeros that `run` could lose and still be a number.
fn leading_zeros(run: &[u8]) -> usize {
    run[..run.len() - 1].iter().take_while(|&&digit| digit == b'0').count()
}

fn put_zeros(cell: &[u8], out: &mut Vec<u8>) {
    let mut end = out.len();
    let runs = cell.split(|byte| !byte.is_ascii_digit()).filter(|run| !run.is_empty());
    for zeros in runs.map(leading_zeros) {
        put_count(zeros, out);
        if zeros > 0 {
            end = out.len();
        }
    }
    out.truncate(end);
}

#[inline]
fn put_number(digits: &[u8], out: &mut Vec<u8>) {
    out.push(b'0' + digits.len().min(LONG.into()) as u8);
    if digits.len() >= LONG.into() {
        put_count(digits.len(), out);
    }
    out.extend_from_slice(digits);
}

fn put_count(count: usize, out: &mut Vec<u8>) {
    put_number(itoa::Buffer::new().format(count).as_bytes(), out);
}

#[inline(never)]
pub fn skip(encoded: &[u8], descending: bool) -> usize {
    let first = text::skip(encoded, descending);
    first + text::skip(&encoded[first..], descending)
}

#[inline(never)]
pub fn decode(encoded: &[u8], descending: bool, out: &mut Vec<u8>) {
    let flip = mask(descending) as u8;
    let text_at = |start: usize| {
        encoded[start..].iter().map(move |byte| byte ^ flip).take_while(|&byte| byte != END).fuse()
    };
    let (mut bytes, mut zeros) = (text_at(0), text_at(text::skip(encoded, descending)));
    while let Some(byte) = bytes.next() {
        if byte.is_ascii_digit() {
            out.extend(std::iter::repeat_n(b'0', take_count(&mut zeros)));
            let length = take_length(byte, &mut bytes);
            out.extend(bytes.by_ref().take(length));
        } else {
            out.push(text::unescape(byte, &mut bytes));
        }
    }
}

/// The length that begins with `first`.
fn take_length(first: u8, rest: &mut impl Iterator<Item = u8>) -> usize {
    match first - b'0' {
        LONG => take_count(rest),
        length => length.into(),
    }
}

/// The next number's value, or 0 at the end.
fn take_count(bytes: &mut impl Iterator<Item = u8>) -> usize {
    let length = bytes.next().map_or(0, |first| take_length(first, bytes));
    bytes.take(length).fold(0, |count, digit| count * 10 + usize::from(digit - b'0'))
}
