//! Finds which range a key belongs to.
//!
//! A tree of searches over numbers. Each node skips the prefix that its cuts share and compares
//! seven more bytes; only a key that ties with a longer cut goes down a level.

use super::record::{PADDING, Padded, shared_prefix};

/// Keys that are searched together, so that their loads overlap.
pub(super) const LANES: usize = 8;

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
    /// The distinct digits that follow the prefix, ascending.
    digits: Vec<u64>,
    /// `counts[i]`: the answer for a key that is past `i` digits.
    counts: Vec<u32>,
    /// For each digit of cuts that go on, the node that tells them apart; else 0.
    children: Vec<u32>,
}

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
            let mut node =
                Node { depth, prefix, counts: vec![span.start as u32], ..Node::default() };
            let mut passed = span.start;
            for alike in own.chunk_by(|a, b| digit_of(a) == digit_of(b)) {
                let goes_on = alike[0].len() > at + STRIDE;
                node.children.push(if goes_on { nodes.len() as u32 } else { 0 });
                if goes_on {
                    unbuilt.push((nodes.len(), passed..passed + alike.len(), at + STRIDE));
                    nodes.push(Node::default());
                }
                passed += alike.len();
                node.digits.push(digit_of(&alike[0]));
                node.counts.push(passed as u32);
            }
            nodes[index] = node;
        }
        Self { nodes }
    }

    /// How many cuts are at or before each key.
    #[inline(always)]
    pub fn classify(&self, keys: [Padded<'_>; LANES]) -> [u32; LANES] {
        let root = &self.nodes[0];
        let digits = keys.map(|key| root.digit(key));
        let passed = root.search(digits);
        std::array::from_fn(|lane| match root.child(digits[lane], passed[lane]) {
            0 => root.counts[passed[lane]],
            child => self.descend(child, keys[lane]),
        })
    }

    fn descend(&self, mut index: usize, key: Padded<'_>) -> u32 {
        loop {
            let node = &self.nodes[index];
            let digit = node.digit(key);
            let [passed] = node.search([digit]);
            index = node.child(digit, passed);
            if index == 0 {
                return node.counts[passed];
            }
        }
    }
}

impl Node {
    /// The key's digit, plus one. A key without the prefix gets a number before or after all digits.
    #[inline(always)]
    fn digit(&self, key: Padded<'_>) -> u64 {
        let (key, len) = (key.after(self.depth), self.prefix.len() - PADDING);
        if len > 0 {
            let prefix = Padded::new(&self.prefix, len);
            if !key.first(len).equals(prefix) {
                return if key.precedes(prefix) { 0 } else { u64::MAX };
            }
        }
        digit(key.after(len)) + 1
    }

    /// For each of [`digit`](Self::digit)'s numbers, how many digits are less. It takes no branch
    /// that depends on the keys.
    #[inline(always)]
    fn search<const N: usize>(&self, wanted: [u64; N]) -> [usize; N] {
        let (mut passed, mut span) = ([0; N], self.digits.len() + 1);
        while span > 1 {
            let half = span / 2;
            let probes = &self.digits[half - 1..];
            for lane in 0..N {
                let past = probes[passed[lane]] < wanted[lane];
                passed[lane] =
                    std::hint::select_unpredictable(past, passed[lane] + half, passed[lane]);
            }
            span -= half;
        }
        passed
    }

    #[inline(always)]
    fn child(&self, wanted: u64, passed: usize) -> usize {
        match self.digits.get(passed.wrapping_sub(1)) {
            Some(digit) if digit + 1 == wanted => self.children[passed - 1] as usize,
            _ => 0,
        }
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
                assert_eq!(
                    classifier.classify([Padded::new(&room, key.len()); LANES]),
                    [expected; LANES]
                );
            }
        }
    }
}
