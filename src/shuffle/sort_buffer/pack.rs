//! Fills entries with the key bits that tell their keys apart.
//!
//! Digits and letters vary in few of their bits, so packing fits twice as much key in an entry.
//! Keys are taken to go on in zeros; of those that are then equal, the shorter is first.

use super::sort::EntryKeys;
use crate::cpu::{Cpu, with_bit_instructions};

/// What is known of entries that tie after packing.
pub(super) struct Packed {
    /// Their keys share this many bytes.
    pub depth: usize,
    /// Their keys are equal.
    pub is_whole_key: bool,
}

/// Packs `run`, whose keys share `depth` bytes, with as many `words` to work in. Returns `None` if all keys are equal.
pub(super) fn pack(
    keys: EntryKeys<'_>,
    run: &mut [u64],
    words: &mut [[u64; 2]],
    mut depth: usize,
) -> Option<Packed> {
    let room = keys.offset_mask.leading_zeros();
    loop {
        let KeySummary { varying, shortest, longest } = with_bit_instructions(
            #[inline(always)]
            || summarize(keys, run, words, depth),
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

struct KeySummary {
    /// The bits of the 16 bytes at the depth that are not the same in all keys.
    varying: u128,
    shortest: usize,
    longest: usize,
}

/// Loads each key's 16 bytes at `depth` into `words`.
#[inline(always)]
fn summarize(keys: EntryKeys<'_>, run: &[u64], words: &mut [[u64; 2]], depth: usize) -> KeySummary {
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
    KeySummary { varying: u128::from(high) << 64 | u128::from(low), shortest, longest }
}

/// Puts the bits of `words` that are under `masks` at the top of their entries.
fn fill(run: &mut [u64], offset_mask: u64, words: &[[u64; 2]], masks: [u64; 2]) {
    let [high_bits, low_bits] = masks.map(u64::count_ones);
    Cpu::best(
        #[inline(always)]
        move |cpu| {
            for (entry, &[high, low]) in run.iter_mut().zip(words) {
                let bits = cpu.extract(high, masks[0]) << low_bits | cpu.extract(low, masks[1]);
                *entry = bits << (64 - high_bits - low_bits) | *entry & offset_mask;
            }
        },
    );
}
