//! Parquet's hybrid of runs and packed bits, in which it stores levels and a dictionary's indices.

use super::thrift::push_varint;

/// Values are packed eight at a time, and this many groups have a header of one byte.
const GROUP: usize = 8;
const MOST_GROUPS: usize = 63;

/// Shorter runs would save little, and slow a reader down.
const LEAST_RUN: usize = 4 * GROUP;

/// The bits that `most` takes.
pub(super) fn bit_width(most: usize) -> u32 {
    usize::BITS - most.leading_zeros()
}

pub(super) fn push_run(value: u16, len: usize, width: u32, out: &mut Vec<u8>) {
    push_varint((len as u64) << 1, out);
    out.extend_from_slice(&value.to_le_bytes()[..width.div_ceil(8) as usize]);
}

/// Appends `len` values of one bit, which are in `words`.
pub(super) fn push_bits(words: &[u64], len: usize, out: &mut Vec<u8>) {
    push_varint((len.div_ceil(GROUP) as u64) << 1 | 1, out);
    out.extend(words.iter().flat_map(|word| word.to_le_bytes()).take(len.div_ceil(GROUP)));
}

/// Appends `values` of `width` bits.
pub(super) fn push_values(mut values: &[u16], width: u32, out: &mut Vec<u8>) {
    let is_run = |values: &[u16]| {
        let run = values.first_chunk::<LEAST_RUN>();
        run.is_some_and(|run| run[0] == run[LEAST_RUN - 1] && *run == [run[0]; LEAST_RUN])
    };
    while let Some(&first) = values.first() {
        let len = if is_run(values) {
            let groups =
                values.as_chunks::<GROUP>().0.iter().take_while(|group| **group == [first; GROUP]);
            let whole = groups.count() * GROUP;
            let len = whole + values[whole..].iter().take_while(|&&value| value == first).count();
            push_run(first, len, width, out);
            len
        } else {
            let most = values.len().min(MOST_GROUPS * GROUP);
            let len =
                (GROUP..most).step_by(GROUP).find(|&at| is_run(&values[at..])).unwrap_or(most);
            push_packed(&values[..len], width, out);
            len
        };
        values = &values[len..];
    }
}

/// Only a page's last `values` may end inside a group.
#[inline]
fn push_packed(values: &[u16], width: u32, out: &mut Vec<u8>) {
    let (groups, rest) = values.as_chunks::<GROUP>();
    let mut last = [0; GROUP];
    last[..rest.len()].copy_from_slice(rest);
    let (count, bytes) = (values.len().div_ceil(GROUP), width as usize);
    out.push((count as u8) << 1 | 1);
    let mut packed = [0; (MOST_GROUPS + 2) * size_of::<u128>()];
    let four =
        |own: &[u16]| own.iter().rev().fold(0, |bits, &value| bits << width | u64::from(value));
    for (nth, group) in groups.iter().chain([&last]).enumerate() {
        let bits = u128::from(four(&group[..4])) | u128::from(four(&group[4..])) << (4 * width);
        packed[nth * bytes..][..size_of::<u128>()].copy_from_slice(&bits.to_le_bytes());
    }
    out.extend_from_slice(&packed[..count * bytes]);
}
