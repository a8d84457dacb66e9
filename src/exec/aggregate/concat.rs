//! `string_agg`. A state lists its texts in any order, each behind its rank, and they are sorted at the end.
//!
//! ```text
//! length of the entries │ room │ entries │ room          entry: rank's length │ text's length │ rank │ text
//! ```

use super::accumulator::{Accumulator, GroupedRows, MergedSizes, Ranked};
use crate::batch::members;
use crate::exec::rows::Encoding;
use crate::expr::{Batch, Value, Values};
use crate::shuffle::Found;
use crate::{Result, copy};

/// Two `u32`s.
const HEADER: usize = 8;

/// A group's word is one more than its index in `lists`, or 0.
#[derive(Clone)]
pub(super) struct Concat {
    slot: usize,
    rank: Option<usize>,
    separator: Vec<u8>,
    lists: Vec<Vec<u8>>,
}

fn header(bytes: &[u8]) -> [usize; 2] {
    [0, 4].map(|at| u32::from_le_bytes(bytes[at..at + 4].try_into().unwrap()) as usize)
}

fn set_header(lengths: [usize; 2], bytes: &mut [u8]) {
    bytes[..HEADER].copy_from_slice(lengths.map(|len| (len as u32).to_le_bytes()).as_flattened());
}

/// Appends a header of `lengths`, and returns where it starts.
fn push_header(lengths: [usize; 2], out: &mut Vec<u8>) -> usize {
    let start = out.len();
    out.extend_from_slice(&[0; HEADER]);
    set_header(lengths, &mut out[start..]);
    start
}

#[inline]
pub(super) fn push_entry(append_rank: impl FnOnce(&mut Vec<u8>), text: &[u8], out: &mut Vec<u8>) {
    let start = push_header([0; 2], out);
    append_rank(out);
    set_header([out.len() - start - HEADER, text.len()], &mut out[start..]);
    copy::append(out, text);
}

pub(super) fn push_state(entries: [&[u8]; 2], room: usize, out: &mut Vec<u8>) {
    push_header([entries[0].len() + entries[1].len(), room], out);
    entries.into_iter().for_each(|piece| out.extend_from_slice(piece));
    out.resize(out.len() + room, 0);
}

/// Where each entry's rank and text are in the state that `bytes` starts with, in order of rank.
pub(super) fn sorted_entries(bytes: &[u8]) -> Vec<[std::ops::Range<usize>; 2]> {
    let (end, mut at, mut entries) = (HEADER + header(bytes)[0], HEADER, Vec::new());
    while at < end {
        let ([rank, text], start) = (header(&bytes[at..]), at + HEADER);
        at = start + rank + text;
        entries.push([start..start + rank, start + rank..at]);
    }
    entries.sort_by_key(|[rank, _]| &bytes[rank.clone()]);
    entries
}

/// Makes the `state` of one row say that the row is at `position`, which ends its entry's rank.
pub(super) fn set_row_position(state: &mut [u8], position: u64) {
    if header(state)[0] > 0 {
        let rank_end = 2 * HEADER + header(&state[HEADER..])[0];
        state[rank_end - 8..rank_end].copy_from_slice(&position.to_be_bytes());
    }
}

impl Concat {
    pub fn new(slot: usize, rank: Option<usize>, separator: Vec<u8>) -> Self {
        Self { slot, rank, separator, lists: Vec::new() }
    }

    /// Appends the entry of the row `at`, which is nothing if its text is null.
    fn append_entry(&self, input: Ranked<'_, '_>, at: usize, out: &mut Vec<u8>) {
        let vector = input.batch.vector(self.slot);
        if let (Values::Texts(texts), 1) = (&vector.values, vector.valid >> at & 1) {
            let append_rank = |out: &mut Vec<u8>| {
                self.rank.inspect(|&own| input.ranks[own].append(at, out));
                out.extend_from_slice(&input.batch.position(at).to_be_bytes());
            };
            push_entry(append_rank, texts.get(at), out);
        }
    }
}

impl Accumulator for Concat {
    fn fresh(&self) -> &'static [u64] {
        &[0]
    }

    fn read(&mut self, batch: &Batch<'_>) {
        batch.vector(self.slot);
    }

    fn update(
        &mut self,
        input: Ranked<'_, '_>,
        rows: GroupedRows<'_>,
        mut groups: Found<'_>,
        word: usize,
    ) -> usize {
        let (mut taken, mut entry) = (0, Vec::new());
        for at in members(rows.rows) {
            let [list] = groups.array(at, word);
            entry.clear();
            self.append_entry(input, at, &mut entry);
            if *list == 0 {
                self.lists.push(Vec::new());
                (*list, taken) = (self.lists.len() as u64, taken + 3 * size_of::<Vec<u8>>());
            }
            taken += 2 * entry.len();
            self.lists[*list as usize - 1].extend_from_slice(&entry);
        }
        taken
    }

    fn state(&mut self, _: u32, words: &[u64], out: &mut Vec<u8>) {
        let list =
            (words[0] as usize).checked_sub(1).map(|list| std::mem::take(&mut self.lists[list]));
        push_state([&list.unwrap_or_default(), &[]], 0, out);
    }

    fn row_state(&self, input: Ranked<'_, '_>, at: usize, out: &mut Vec<u8>) {
        let start = push_header([0; 2], out);
        self.append_entry(input, at, out);
        set_header([out.len() - start - HEADER, 0], &mut out[start..]);
    }

    fn clear(&mut self) {
        self.lists = Vec::new();
    }

    fn size(&self, bytes: &[u8]) -> usize {
        HEADER + header(bytes).iter().sum::<usize>()
    }

    fn merge(&self, held: &mut [u8], other: &[u8], grown: &mut Vec<u8>) -> MergedSizes {
        let ([len, room], more) = (header(held), &other[HEADER..][..header(other)[0]]);
        let merged = MergedSizes {
            held: self.size(held),
            other: self.size(other),
            has_grown: more.len() > room,
        };
        if merged.has_grown {
            // Room in proportion keeps many small merges linear.
            push_state([&held[HEADER..][..len], more], len / 4, grown);
        } else {
            held[HEADER + len..][..more.len()].copy_from_slice(more);
            set_header([len + more.len(), room - more.len()], held);
        }
        merged
    }

    fn finish(&self, bytes: &[u8], encoding: &Encoding, out: &mut Vec<u8>) -> Result<()> {
        let texts: Vec<_> =
            sorted_entries(bytes).into_iter().map(|[_, text]| &bytes[text]).collect();
        encoding.push_value(
            &if texts.is_empty() {
                Value::Null
            } else {
                Value::Text(texts.join(&self.separator[..]))
            },
            out,
        )
    }
}
