//! Values as Hive's `LazyBinaryColumnarSerDe` stores them. A cell of no bytes is NULL.

mod print;
mod store;

pub(super) use print::print;
pub(super) use store::store;

/// Stands for the empty string, and is not valid UTF-8.
pub(super) const EMPTY_STRING: u8 = 0xbf;

const SECONDS_A_DAY: i64 = 86_400;
/// A timestamp's first word holds this many bits of its seconds, under a flag that more follows.
const LOW_SECOND_BITS: u32 = 31;
const LOW_SECONDS: u32 = (1 << LOW_SECOND_BITS) - 1;
const EPOCH: jiff::civil::DateTime = jiff::civil::date(1970, 1, 1).at(0, 0, 0, 0);

/// A timestamp's nanoseconds are stored with their nine digits reversed, which drops the zeros.
fn reverse_nine_digits(mut value: i64) -> i64 {
    (0..9).fold(0, |reversed, _| {
        let digit = value % 10;
        value /= 10;
        reversed * 10 + digit
    })
}

/// The number of UTF-8 characters in `text`.
fn characters(text: &[u8]) -> usize {
    text.iter().filter(|&&byte| byte & 0xc0 != 0x80).count()
}
