//! Short cells as machine words, so that they are read and written without a loop.

use wide::bytemuck::cast_slice_mut;

use crate::batch::Lanes;

/// `byte` in each of a word's eight bytes.
pub const fn repeated(byte: u8) -> u64 {
    u64::from_ne_bytes([byte; 8])
}

/// The eight bytes from `at`, the first one lowest.
#[inline(always)]
pub fn word_at(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap())
}

/// Up to eight bytes, the first one lowest, and zeros above them.
#[inline(always)]
pub fn short_word(bytes: &[u8]) -> u64 {
    let len = bytes.len();
    if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        u64::from(u32::from_le_bytes(*first))
            | u64::from(u32::from_le_bytes(*last)) << (8 * (len - 4))
    } else if len > 0 {
        let placed = |at: usize| u64::from(bytes[at]) << (8 * at);
        placed(0) | placed(len / 2) | placed(len - 1)
    } else {
        0
    }
}

/// The bytes after the last whole word, as [`short_word`] gives them.
#[inline(always)]
pub fn last_word(bytes: &[u8]) -> u64 {
    match bytes.len().checked_sub(8) {
        Some(at) => word_at(bytes, at) >> 8 >> (56 - 8 * (bytes.len() % 8)),
        None => short_word(bytes),
    }
}

/// ASCII digits become 0 to 9, and zero bytes stay.
#[inline(always)]
pub fn digit_values(word: u64) -> u64 {
    word & repeated(0x0f)
}

/// The top bit of each byte that is over 9. Bytes above one that is over 137 may be marked too.
#[inline(always)]
pub fn over_nine(digits: u64) -> u64 {
    (digits.wrapping_add(repeated(0x76)) | digits) & repeated(0x80)
}

/// Each byte becomes the two-digit number that its digit and the next one make.
#[inline(always)]
pub fn digit_pairs(digits: u64) -> u64 {
    digits.wrapping_mul(10).wrapping_add(digits >> 8)
}

/// The number that eight digits make, the most significant one in the lowest byte.
#[inline(always)]
pub fn eight_digits(digits: u64) -> u64 {
    let pairs = digits.wrapping_mul(10 << 8 | 1) >> 8 & 0x00ff_00ff_00ff_00ff;
    let fours = pairs.wrapping_mul(100 << 16 | 1) >> 16 & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// Replaces each of `words` by what `finish` makes of its place and its [`eight_digits`].
///
/// Each step has lanes just wide enough for it, since most processors cannot multiply vectors of words.
#[inline(always)]
pub fn eight_digits_of_each(words: &mut Lanes<u64>, finish: impl Fn(usize, u64) -> u64) {
    for two in cast_slice_mut::<_, u16>(words) {
        *two = two.wrapping_mul(10 << 8 | 1) >> 8;
    }
    for pairs in cast_slice_mut::<_, u32>(words) {
        *pairs = pairs.wrapping_mul(100 << 16 | 1) >> 16;
    }
    for (at, fours) in words.iter_mut().enumerate() {
        *fours = finish(at, u64::from(*fours as u32) * 10_000 + (*fours >> 32));
    }
}

/// The reverse of [`eight_digits`], for a `number` under 10^8.
#[inline(always)]
pub fn spread_digits(number: u64) -> u64 {
    /// Two looks in here are quicker than a chain of divisions.
    static FOUR_DIGITS: [u32; 10_000] = {
        let (mut table, mut n) = ([0; 10_000], 0);
        while n < 10_000 {
            table[n] = u32::from_le_bytes([
                (n / 1000) as u8,
                (n / 100 % 10) as u8,
                (n / 10 % 10) as u8,
                (n % 10) as u8,
            ]);
            n += 1;
        }
        table
    };
    let number = number as u32;
    let (high, low) = ((number / 10_000) as usize, (number % 10_000) as usize);
    u64::from(FOUR_DIGITS[high]) | u64::from(FOUR_DIGITS[low]) << 32
}

/// Replaces each of `numbers` by its [`spread_digits`], in steps like those of [`eight_digits_of_each`].
#[inline(always)]
pub fn spread_digits_of_each(numbers: &mut Lanes<u64>) {
    // These products and shifts divide each part by 10,000, by 100 and by 10.
    for number in numbers.iter_mut() {
        let high = (u64::from(*number as u32) * 3_518_437_209) >> 45;
        *number = high | number.wrapping_sub(high * 10_000) << 32;
    }
    for four in cast_slice_mut::<_, u32>(numbers) {
        let hundreds = (u32::from(*four as u16) * 5243) >> 19;
        *four = hundreds | four.wrapping_sub(hundreds * 100) << 16;
    }
    for pair in cast_slice_mut::<_, u16>(numbers) {
        let tens = pair.wrapping_mul(103) >> 10;
        *pair = tens | pair.wrapping_sub(tens * 10) << 8;
    }
}

/// All ones if `invert`, for an exclusive or.
#[inline(always)]
pub fn mask(invert: bool) -> u64 {
    u64::from(invert).wrapping_neg()
}

/// Reverses the order of a prefix-free encoding.
#[inline]
pub fn invert(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = !*byte);
}
