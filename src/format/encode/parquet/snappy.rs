//! Snappy for pages of plain 64-bit values.
//!
//! Such values mostly share their high bytes with the one before. Snappy's own search finds that too, but spends a
//! hash and a missed branch on each value. This writes the same format from one comparison a value.

use super::thrift::push_varint;

const WORD: usize = size_of::<i64>();

/// The shortest copy, and the bytes of its tag and offset.
const LEAST_COPY: usize = 4;
const COPY_BYTES: usize = 2;

/// How many values show whether it pays.
const SAMPLE: usize = 256;

/// How many low bytes of `word` must be written out after `before`.
#[inline(always)]
fn fresh_bytes(before: i64, word: i64) -> usize {
    let shared = (before ^ word).leading_zeros() as usize / 8;
    if shared < LEAST_COPY { WORD } else { WORD - shared }
}

/// Whether most of the first `words` share enough with the one before.
pub(super) fn suits(words: &[i64]) -> bool {
    let pairs = words[..words.len().min(SAMPLE)].windows(2);
    8 * pairs.clone().filter(|pair| fresh_bytes(pair[0], pair[1]) == WORD).count() < pairs.len()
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
    let mut end = start.len();
    for pair in words.windows(2) {
        let (fresh, room) =
            (fresh_bytes(pair[0], pair[1]), &mut out[end..end + 1 + WORD + COPY_BYTES]);
        room[0] = (fresh as u8).wrapping_sub(1) << 2;
        room[1..=WORD].copy_from_slice(&pair[1].to_le_bytes());
        let literal = fresh + usize::from(fresh > 0);
        let copy = ((WORD - LEAST_COPY) as u8).wrapping_sub(fresh as u8) << 2 | 1;
        room[literal..literal + COPY_BYTES].copy_from_slice(&[copy, WORD as u8]);
        end += literal + if fresh < WORD { COPY_BYTES } else { 0 };
    }
    end
}

#[cfg(test)]
mod tests {
    #[test]
    fn snappy_reads_back_any_words() {
        let (mut random, mut out) = (fastrand::Rng::with_seed(1), Vec::new());
        for len in 1..200 {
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
