//! Fills entries with the key bits that tell their keys apart.
//!
//! Digits and letters vary in few of their bits, so packing fits twice as much key in an entry.
//! Keys are taken to go on in zeros; of those that are then equal, the shorter is first.

use super::sort::Keys;

/// What is known of entries that tie after packing.
pub(super) struct Packed {
    /// Their keys share this many bytes.
    pub depth: usize,
    /// Their keys are equal.
    pub is_whole_key: bool,
}

/// Packs `run`, whose keys share `depth` bytes, with as many `words` to work in. Returns `None` if all keys are equal.
pub(super) fn pack(
    keys: Keys<'_>,
    run: &mut [u64],
    words: &mut [[u64; 2]],
    mut depth: usize,
) -> Option<Packed> {
    let room = keys.offset_mask.leading_zeros();
    loop {
        let Survey { varying, shortest, longest } = crate::cpu::with_bit_instructions(
            #[inline(always)]
            || survey(keys, run, words, depth),
        );
        let ends_here = longest <= depth + 16;
        if varying == 0 && ends_here {
            if shortest == longest {
                return None;
            }
            run.sort_by_key(|&entry| keys.of(entry).len());
            return None;
        }
        // Move the window up to the first byte that varies, unless it reaches the keys' end anyway.
        let shared = varying.leading_zeros() as usize / 8;
        if shared > 6 && !ends_here {
            depth += shared;
            continue;
        }
        let mut taken = varying;
        (room..varying.count_ones()).for_each(|_| taken &= taken - 1);
        fill(run, keys.offset_mask, words, [(taken >> 64) as u64, taken as u64]);
        let settled = (varying ^ taken).leading_zeros() as usize / 8;
        let is_whole_key =
            taken == varying && ends_here && (shortest == longest || longest <= depth);
        return Some(Packed { depth: depth + settled, is_whole_key });
    }
}

struct Survey {
    /// The bits of the 16 bytes at the depth that are not the same in all keys.
    varying: u128,
    shortest: usize,
    longest: usize,
}

/// Loads each key's 16 bytes at `depth` into `words`.
#[inline(always)]
fn survey(keys: Keys<'_>, run: &[u64], words: &mut [[u64; 2]], depth: usize) -> Survey {
    let (mut shortest, mut longest) = (usize::MAX, 0);
    for (&entry, words) in run.iter().zip(&mut *words) {
        let key = keys.of(entry);
        *words = key.after(depth).words();
        (shortest, longest) = (shortest.min(key.len()), longest.max(key.len()));
    }
    let first = words[0];
    let [high, low] = words.iter().fold([0; 2], |bits, words| {
        [bits[0] | (words[0] ^ first[0]), bits[1] | (words[1] ^ first[1])]
    });
    Survey { varying: u128::from(high) << 64 | u128::from(low), shortest, longest }
}

/// Puts the bits of `words` that are under `masks` at the top of their entries.
fn fill(run: &mut [u64], offset_mask: u64, words: &[[u64; 2]], masks: [u64; 2]) {
    #[cfg(target_arch = "x86_64")]
    if std::arch::is_x86_feature_detected!("bmi2") {
        // SAFETY: the processor has BMI2, as was just checked.
        return unsafe { fill_with_bmi2(run, offset_mask, words, masks) };
    }
    fill_by(run, offset_mask, words, masks, extract_portably);
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "bmi2")]
fn fill_with_bmi2(run: &mut [u64], offset_mask: u64, words: &[[u64; 2]], masks: [u64; 2]) {
    fill_by(run, offset_mask, words, masks, |word, mask| std::arch::x86_64::_pext_u64(word, mask));
}

#[inline(always)]
fn fill_by(
    run: &mut [u64],
    offset_mask: u64,
    words: &[[u64; 2]],
    masks: [u64; 2],
    extract: impl Fn(u64, u64) -> u64,
) {
    let [high_bits, low_bits] = masks.map(u64::count_ones);
    for (entry, &[high, low]) in run.iter_mut().zip(words) {
        let bits = extract(high, masks[0]) << low_bits | extract(low, masks[1]);
        *entry = bits << (64 - high_bits - low_bits) | *entry & offset_mask;
    }
}

/// The bits of `word` under `mask`, moved together. It takes a step for each run of ones.
#[inline(always)]
fn extract_portably(word: u64, mut mask: u64) -> u64 {
    let (mut packed, mut filled) = (0, 0);
    while mask != 0 {
        let start = mask.trailing_zeros();
        let rest = mask & mask.wrapping_add(1 << start);
        packed |= (word & (mask ^ rest)) >> (start - filled);
        filled += (mask >> start).trailing_ones();
        mask = rest;
    }
    packed
}

#[cfg(test)]
mod tests {
    #[test]
    fn portable_extraction_keeps_the_masked_bits_in_order() {
        let mut random = fastrand::Rng::with_seed(5);
        for _ in 0..2000 {
            let (word, mask) = (random.u64(..), random.u64(..) | random.u64(..));
            let kept = (0..64).rev().filter(|bit| mask >> bit & 1 == 1);
            let expected = kept.fold(0, |packed, bit| packed << 1 | word >> bit & 1);
            assert_eq!(super::extract_portably(word, mask), expected);
        }
    }
}
