//! Finds which range a key belongs to.
//!
//! A tree of searches over numbers. Each node skips the prefix that its cuts share and compares
//! seven more bytes; only a key that ties with a longer cut goes down a level.

use super::record::{PADDING, Padded, shared_prefix};

/// Keys that are searched together, so that their loads overlap.
const LANES: usize = 4;
const BATCH: usize = 16 * LANES;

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
    /// The distinct digits that follow the prefix, as a full search tree whose root is at 1.
    tree: Vec<u64>,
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

/// What no key's digit is.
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
            nodes[index] = Node { depth, prefix, tree: search_tree(&digits), outcomes };
        }
        Self { nodes }
    }

    /// Calls `visit` with each index below `count`, and the number of cuts at or before its `key`.
    #[inline(always)]
    pub fn classify<'k>(
        &self,
        count: usize,
        key: impl Fn(usize) -> Padded<'k>,
        mut visit: impl FnMut(usize, u32),
    ) {
        let root = &self.nodes[0];
        let mut digits = [0; BATCH];
        for first in (0..count).step_by(BATCH) {
            let len = BATCH.min(count - first);
            for (index, digit) in (first..).zip(&mut digits[..len]) {
                *digit = root.digit(key(index));
            }
            let mut passed = [0; BATCH];
            for (digits, passed) in
                digits.as_chunks::<LANES>().0.iter().zip(passed.as_chunks_mut().0)
            {
                *passed = root.search(digits);
            }
            for at in 0..len {
                let outcome = root.outcomes[passed[at]];
                let ties = outcome.tie == digits[at];
                visit(
                    first + at,
                    if ties { self.descend(outcome.child, key(first + at)) } else { outcome.count },
                );
            }
        }
    }

    fn descend(&self, mut index: u32, key: Padded<'_>) -> u32 {
        loop {
            let node = &self.nodes[index as usize];
            let digit = node.digit(key);
            let outcome = node.outcomes[node.search(&[digit])[0]];
            if outcome.tie != digit {
                return outcome.count;
            }
            index = outcome.child;
        }
    }
}

/// Lays out ascending `digits` level by level, filled up with the greatest number.
fn search_tree(digits: &[u64]) -> Vec<u64> {
    let len = (digits.len() + 1).next_power_of_two();
    let at = |place: usize| {
        let level = place.checked_ilog2()?;
        digits.get((2 * (place - (1 << level)) + 1) * (len >> (level + 1)) - 1).copied()
    };
    (0..len).map(|place| at(place).unwrap_or(u64::MAX)).collect()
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

    /// For each of [`digit`](Self::digit)'s numbers, how many digits are less. It takes no branch
    /// that depends on the keys.
    #[inline(always)]
    fn search<const N: usize>(&self, wanted: &[u64; N]) -> [usize; N] {
        let (tree, mut places) = (&self.tree[..], [1; N]);
        for _ in 0..tree.len().ilog2() {
            for lane in 0..N {
                // SAFETY: at level `l` a place is under 2^(l + 1), and there are log2(len) levels.
                let digit = unsafe { *tree.get_unchecked(places[lane]) };
                places[lane] = 2 * places[lane] + usize::from(digit < wanted[lane]);
            }
        }
        places.iter_mut().for_each(|place| *place -= tree.len());
        places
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
                let mut found = Vec::new();
                classifier.classify(
                    3,
                    |_| Padded::new(&room, key.len()),
                    |_, count| found.push(count),
                );
                assert_eq!(found, [expected; 3]);
            }
        }
    }
}
