//! Finds which range a key belongs to.
//!
//! A tree of searches over numbers. Each node skips the prefix that its cuts share and compares
//! seven more bytes; only a key that ties with a longer cut goes down a level.

use super::digit_search::DigitSearch;
use super::record::{PADDING, Padded, shared_prefix};
use crate::batch::{BATCH, Lanes};

/// The key bytes in a digit. Its last byte is the key's remaining length, up to one more.
const STRIDE: usize = 7;

/// Counts the cuts that are at or before a key.
pub(super) struct Classifier {
    /// The root is first.
    nodes: Vec<Node>,
}

#[derive(Default)]
struct Node {
    /// The key bytes that earlier nodes have compared.
    depth: usize,
    /// What all of this node's cuts have next, and padding.
    prefix: Vec<u8>,
    /// The distinct digits that follow the prefix.
    digits: DigitSearch,
    /// `outcomes[i]` is for a key that is past `i` digits.
    outcomes: Vec<Outcome>,
}

#[derive(Clone, Copy, Default)]
struct Outcome {
    /// The answer, unless the key's digit is `tie`, that of cuts which go on. `child` tells those apart.
    count: u32,
    child: u32,
    tie: u64,
}

/// A value that is never a key's digit.
const NO_TIE: u64 = u64::MAX - 1;

#[inline(always)]
fn digit(key: Padded<'_>) -> u64 {
    key.word() & !0xff | key.len().min(STRIDE + 1) as u64
}

impl Classifier {
    /// `cuts` ascend, and may repeat.
    pub fn new(cuts: &[Vec<u8>]) -> Self {
        let mut nodes = vec![Node::default()];
        let mut unbuilt = vec![(0, 0..cuts.len(), 0)];
        while let Some((index, span, depth)) = unbuilt.pop() {
            let own = &cuts[span.clone()];
            let shared = match own {
                [] => &[][..],
                [only] => &only[depth..],
                [first, .., last] => &first[depth..shared_prefix(first, last)],
            };
            // A short prefix is cheaper to carry in the digits than to check.
            let shared = if index == 0 && shared.len() < 3 { &[] } else { shared };
            let at = depth + shared.len();
            let digit_of = |cut: &Vec<u8>| {
                let (rest, mut room) = (&cut[at..cut.len().min(at + 8)], [0; 8 + PADDING]);
                room[..rest.len()].copy_from_slice(rest);
                digit(Padded::new(&room, rest.len()))
            };
            let prefix = [shared, &[0; PADDING]].concat();
            let (mut passed, mut digits) = (span.start, Vec::new());
            let mut outcomes = vec![Outcome { count: passed as u32, child: 0, tie: NO_TIE }];
            for alike in own.chunk_by(|a, b| digit_of(a) == digit_of(b)) {
                let (digit, goes_on) = (digit_of(&alike[0]), alike[0].len() > at + STRIDE);
                let (count, child) = ((passed + alike.len()) as u32, nodes.len() as u32);
                if goes_on {
                    unbuilt.push((nodes.len(), passed..passed + alike.len(), at + STRIDE));
                    nodes.push(Node::default());
                }
                outcomes.push(Outcome {
                    count,
                    child,
                    tie: if goes_on { digit + 1 } else { NO_TIE },
                });
                digits.push(digit);
                passed += alike.len();
            }
            nodes[index] = Node { depth, prefix, digits: DigitSearch::new(digits), outcomes };
        }
        Self { nodes }
    }

    /// For each of a batch of `len` keys, how many cuts are at or before it.
    #[inline(always)]
    pub fn count<'k>(&self, len: usize, key: impl Fn(usize) -> Padded<'k>) -> Lanes<u32> {
        let (root, len, mut digits) = (&self.nodes[0], len.min(BATCH), [0; BATCH]);
        if root.prefix.len() > PADDING {
            (0..len).for_each(|at| digits[at] = root.digit(key(at)));
        } else {
            (0..len).for_each(|at| digits[at] = digit(key(at)) + 1);
        }
        let (mut counts, outcomes) = (root.digits.count_below(&digits), &root.outcomes[..]);
        for at in 0..len {
            let Outcome { count, child, tie } = outcomes[counts[at] as usize];
            counts[at] = if tie == digits[at] { self.descend(child, key(at)) } else { count };
        }
        counts
    }

    /// As [`count`](Self::count), for one key.
    pub fn count_one(&self, key: Padded<'_>) -> u32 {
        self.descend(0, key)
    }

    fn descend(&self, mut index: u32, key: Padded<'_>) -> u32 {
        loop {
            let node = &self.nodes[index as usize];
            let digit = node.digit(key);
            let outcome = node.outcomes[node.digits.count_below(&[digit])[0] as usize];
            if outcome.tie != digit {
                return outcome.count;
            }
            index = outcome.child;
        }
    }
}

impl Node {
    /// The key's digit, plus one. A key without the prefix gets a number before or after all digits.
    #[inline(always)]
    fn digit(&self, key: Padded<'_>) -> u64 {
        let len = self.prefix.len() - PADDING;
        if len > 0 {
            let (key, prefix) = (key.after(self.depth), Padded::new(&self.prefix, len));
            if !key.first(len).equals(prefix) {
                return if key.precedes(prefix) { 0 } else { u64::MAX };
            }
        }
        digit(key.after(self.depth + len)) + 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_the_cuts_at_or_before_a_key() {
        let mut random = fastrand::Rng::with_seed(3);
        for round in 0..300 {
            let mut key = || -> Vec<u8> {
                let pieces: [&[u8]; 5] =
                    [b"\0", b"a", b"\xff", b"abcdefg", b"a long shared piece/"];
                let start = &b"http://"[..random.usize(6..8) * (round % 2)];
                let rest = (0..random.usize(..5)).flat_map(|_| pieces[random.usize(..5)]);
                start.iter().chain(rest).copied().collect()
            };
            let mut cuts: Vec<Vec<u8>> = (0..round % 40).map(|_| key()).collect();
            cuts.sort();
            let classifier = Classifier::new(&cuts);
            for key in (0..100).map(|_| key()) {
                let room = [&key[..], &[7; PADDING]].concat();
                let expected = cuts.iter().filter(|cut| **cut <= key).count() as u32;
                let found = classifier.count(1, |_| Padded::new(&room, key.len()))[0];
                assert_eq!(
                    (found, classifier.count_one(Padded::new(&room, key.len()))),
                    (expected, expected)
                );
            }
        }
    }
}
