//! Snappy for pages of plain 64-bit values.
//!
//! Such values mostly share their high bytes with a recent one. Snappy's own search finds that too, but spends a
//! hash and a missed branch on each value. This writes the same format from one comparison a value.

use super::thrift::push_varint;

const WORD: usize = size_of::<i64>();

/// The shortest copy, and the bytes of its tag and offset.
const LEAST_COPY: usize = 4;
const COPY_BYTES: usize = 2;

/// How many values show whether it pays.
const SAMPLE: usize = 256;

/// How many words back a copy of that size can start.
const REACH: usize = 255;

/// Finds a recent word that has the same high half as the next one.
struct Matcher<'a> {
    words: &'a [i64],
    /// For each value of the high half's lowest byte, the last word that had it.
    last: [u32; 256],
}

impl<'a> Matcher<'a> {
    fn new(words: &'a [i64]) -> Self {
        Self { words, last: [0; _] }
    }

    /// How many low bytes of the word `at` must be written out, and how many words back the others are. Words
    /// must be asked for in order, from the second on.
    #[inline(always)]
    fn find(&mut self, at: usize) -> (usize, usize) {
        let word = self.words[at];
        let last = &mut self.last[usize::from((word >> (8 * LEAST_COPY)) as u8)];
        let distance = (at - std::mem::replace(last, at as u32) as usize).min(REACH);
        let shared = (self.words[at - distance] ^ word).leading_zeros() as usize / 8;
        (if shared < LEAST_COPY { WORD } else { WORD - shared }, distance)
    }
}

/// Whether most of the first `words` share enough with a recent one.
pub(super) fn suits(words: &[i64]) -> bool {
    let (mut matcher, sample) = (Matcher::new(words), 1..words.len().min(SAMPLE));
    8 * sample.clone().filter(|&at| matcher.find(at).0 == WORD).count() < sample.len()
}

/// Compresses `head` and then `words`, which [suit](suits) it, to the start of `out`. Returns their length there.
pub(super) fn compress(head: &[u8], words: &[i64], out: &mut Vec<u8>) -> usize {
    const LITERAL_WITH_LENGTH: u8 = 63 << 2;
    let mut start = Vec::new();
    push_varint((head.len() + WORD * words.len()) as u64, &mut start);
    start.push(LITERAL_WITH_LENGTH);
    start.extend_from_slice(&((head.len() + WORD - 1) as u32).to_le_bytes());
    start.extend_from_slice(head);
    start.extend_from_slice(&words[0].to_le_bytes());
    out.resize(out.len().max(start.len() + (WORD + 1) * words.len() + COPY_BYTES), 0);
    out[..start.len()].copy_from_slice(&start);

    // A literal of the fresh bytes, and a copy of the others. Each is stored, and kept only if it has any bytes.
    let (mut matcher, mut end) = (Matcher::new(words), start.len());
    for (at, word) in words.iter().enumerate().skip(1) {
        let ((fresh, distance), room) =
            (matcher.find(at), &mut out[end..][..1 + WORD + COPY_BYTES]);
        room[0] = (fresh as u8).wrapping_sub(1) << 2;
        room[1..=WORD].copy_from_slice(&word.to_le_bytes());
        let literal = fresh + usize::from(fresh > 0);
        let [low, high] = ((distance * WORD) as u16).to_le_bytes();
        let tag = high << 5 | ((WORD - LEAST_COPY) as u8).wrapping_sub(fresh as u8) << 2 | 1;
        room[literal..literal + COPY_BYTES].copy_from_slice(&[tag, low]);
        end += literal + if fresh < WORD { COPY_BYTES } else { 0 };
    }
    end
}

#[cfg(test)]
mod tests {
    #[test]
    fn snappy_reads_back_any_words() {
        let (mut random, mut out) = (fastrand::Rng::with_seed(1), Vec::new());
        for len in (1..100).chain([1000, 5000]) {
            let words = Vec::from_iter(
                (0..len).map(|_| random.i64(..) >> random.u32(..64) >> random.u32(..64)),
            );
            let mut plain = vec![7; random.usize(..300)];
            let end = super::compress(&plain, &words, &mut out);
            plain.extend(words.iter().flat_map(|word| word.to_le_bytes()));
            assert_eq!(snap::raw::Decoder::new().decompress_vec(&out[..end]).unwrap(), plain);
        }
    }
}
