//! Short stand-ins for long keys, by which a range is split without copying any key but one.
//!
//! A stand-in says on which side of the *pivot* a key lies, where it leaves the pivot, and how it goes
//! on from there. Stand-ins are in the order of their keys, and only the pivot's own is [`EQUAL`].

use std::cmp::Ordering;

use super::record::{PADDING, Padded, shared_prefix};

/// The bytes that are kept of a key, from where it leaves the pivot.
const KEPT: usize = 64;

const BEFORE: u8 = 0;
const EQUAL: u8 = 1;
const AFTER: u8 = 2;

pub(super) struct Pivot {
    key: Vec<u8>,
    stand_in: Vec<u8>,
}

impl Pivot {
    /// The cuts that give the pivot a range of its own, so that each range has fewer distinct keys.
    pub const CUTS: [[u8; 1]; 2] = [[EQUAL], [AFTER]];

    pub fn new(key: Vec<u8>) -> Self {
        Self { key, stand_in: Vec::new() }
    }

    pub fn stand_in(&mut self, key: &[u8]) -> Padded<'_> {
        let (shared, out) = (shared_prefix(key, &self.key), &mut self.stand_in);
        // Of two keys on one side, that which leaves the pivot later is nearer to it.
        let (side, distance) = match key.get(shared).cmp(&self.key.get(shared)) {
            Ordering::Less => (BEFORE, shared as u32),
            Ordering::Equal => (EQUAL, 0),
            Ordering::Greater => (AFTER, !(shared as u32)),
        };
        out.clear();
        out.push(side);
        out.extend_from_slice(&distance.to_be_bytes());
        out.extend_from_slice(&key[shared..key.len().min(shared + KEPT)]);
        out.extend_from_slice(&[0; PADDING]);
        Padded::new(out, out.len() - PADDING)
    }

    /// Whether `stand_in` is that of the pivot itself.
    pub fn is_own(stand_in: &[u8]) -> bool {
        stand_in[0] == EQUAL
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stand_ins_keep_the_order_of_their_keys() {
        let mut random = fastrand::Rng::with_seed(5);
        let pieces: [&[u8]; 4] = [b"\0", b"a", b"\xff", &[b'a'; 70]];
        for _ in 0..200 {
            let mut key = || -> Vec<u8> {
                (0..random.usize(..5)).flat_map(|_| pieces[random.usize(..4)]).copied().collect()
            };
            let mut keys: Vec<_> = (0..50).map(|_| key()).collect();
            let (own, mut pivot) = (keys[0].clone(), Pivot::new(keys[0].clone()));
            keys.sort();
            let stand_ins: Vec<_> =
                keys.iter().map(|key| pivot.stand_in(key).bytes().to_vec()).collect();
            assert!(stand_ins.is_sorted());
            for (key, stand_in) in keys.iter().zip(&stand_ins) {
                assert_eq!(Pivot::is_own(stand_in), *key == own);
            }
        }
    }
}
