//! Sorts records that are only short keys of one length, as those of a file of numbers are.
//!
//! Such a record is known from its key's last word, so the words are sorted by themselves and written back.

use super::super::record::{HEADER, Record};
use super::radix;

const WORD: usize = size_of::<u64>();

/// The size of each record, if the first `len` of the padded `bytes` are such records, all with one header.
pub(super) fn record_size(bytes: &[u8], len: usize) -> Option<usize> {
    let first = (len > WORD + HEADER).then(|| Record::at(bytes, 0))?;
    let size = HEADER + first.header.key_len;
    let is_alike = |record: &[u8]| record.first_chunk::<HEADER>() == bytes.first_chunk();
    let is_key = first.size() == size && (HEADER + 1..=HEADER + WORD).contains(&size);
    (is_key && len.is_multiple_of(size) && bytes[..len].chunks_exact(size).all(is_alike))
        .then_some(size)
}

/// Sorts such records of `size`, which start `bytes`. `scratch` has a pair of words for each.
pub(super) fn sort(bytes: &mut [u8], size: usize, scratch: &mut [[u64; 2]]) {
    let count = scratch.len();
    let (keys, scratch) = scratch.as_flattened_mut().split_at_mut(count);
    let (header, unused) = (*bytes.first_chunk::<HEADER>().unwrap(), 8 * (HEADER + WORD - size));
    for (key, start) in keys.iter_mut().zip((HEADER..).step_by(size)) {
        *key = u64::from_be_bytes(bytes[start..start + WORD].try_into().unwrap()) >> unused;
    }
    radix::sort(keys, scratch);
    // Each word is written whole, over the start of what follows it.
    let after: [u8; WORD] = *bytes[count * size..].first_chunk().unwrap();
    for (key, start) in keys.iter().zip((0..).step_by(size)) {
        let record = &mut bytes[start..start + HEADER + WORD];
        record[..HEADER].copy_from_slice(&header);
        record[HEADER..].copy_from_slice(&(key << unused).to_be_bytes());
    }
    bytes[count * size..][..WORD].copy_from_slice(&after);
}
