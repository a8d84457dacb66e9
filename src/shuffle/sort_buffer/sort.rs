//! A stable sort of records by key, done on 64-bit entries.
//!
//! ```text
//! key      shared prefix │ 16 bytes: 8 6 1 0 3 ... │ the rest
//!                          only the bits that differ among these keys
//! entry                  │ packed key bits         │ record's offset │
//! ```
//!
//! Entries are sorted as numbers, so equal keys stay in offset order. Runs that tie on their packed
//! bits are sorted again by the bits that follow.

use std::ops::Range;

use super::super::record::{Padded, Record};
use super::{pack, radix};

/// Runs up to this long are sorted by comparing keys.
const FEW: usize = 6;

/// How to get from an entry to its key.
#[derive(Clone, Copy)]
pub(super) struct EntryKeys<'a> {
    pub bytes: &'a [u8],
    pub offset_mask: u64,
}

impl<'a> EntryKeys<'a> {
    #[inline(always)]
    pub fn of(self, entry: u64) -> Padded<'a> {
        Record::at(self.bytes, (entry & self.offset_mask) as usize).padded_key()
    }
}

/// Sorts `entries`, which are in offset order and whose keys share `depth` bytes. `scratch` is no shorter.
pub(super) fn sort(
    keys: EntryKeys<'_>,
    entries: &mut [u64],
    scratch: &mut [[u64; 2]],
    depth: usize,
) {
    let mut unsorted: Vec<(Range<usize>, usize)> = vec![(0..entries.len(), depth)];
    while let Some((span, depth)) = unsorted.pop() {
        let run = &mut entries[span.clone()];
        if run.len() <= FEW {
            insertion_sort(keys, run, depth);
            continue;
        }
        let Some(packed) = pack::pack(keys, run, &mut scratch[..span.len()], depth) else {
            continue;
        };
        radix::sort(run, &mut scratch.as_flattened_mut()[..span.len()]);
        if packed.is_whole_key {
            continue;
        }
        let ties = |a: u64, b: u64| a ^ b <= keys.offset_mask;
        let mut start = 0;
        while let Some(skipped) = run[start..].windows(2).position(|pair| ties(pair[0], pair[1])) {
            start += skipped;
            let len = run[start..].iter().take_while(|&&entry| ties(entry, run[start])).count();
            if len <= FEW {
                insertion_sort(keys, &mut run[start..start + len], packed.depth);
            } else {
                unsorted.push((span.start + start..span.start + start + len, packed.depth));
            }
            start += len;
        }
    }
}

#[inline(always)]
fn insertion_sort(keys: EntryKeys<'_>, run: &mut [u64], depth: usize) {
    for next in 1..run.len() {
        let (entry, mut at) = (run[next], next);
        let key = keys.of(entry);
        // Keys may end before `depth`, where they tie with longer ones that go on in zeros.
        let precedes = |other: Padded<'_>| {
            let from = depth.min(key.len()).min(other.len());
            key.after(from).precedes(other.after(from))
        };
        while at > 0 && precedes(keys.of(run[at - 1])) {
            run[at] = run[at - 1];
            at -= 1;
        }
        run[at] = entry;
    }
}
