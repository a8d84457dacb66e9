//! Lists where every cell of a batch ends.
//!
//! Where all rows have as many cells, as they usually do, a column is then every n-th entry of the list.

use std::ops::Range;

use wide::bytemuck::cast_slice;
use wide::u16x8;

use super::Scan;
use super::bitmap::WORD;
use crate::batch::{BATCH, Lanes, Places, lanes};

/// The most entries: a batch of rows with about sixty cells each.
const ENTRIES: usize = 4096;

/// Room for the entries of three more rows, if those are not too wide.
const SLACK: usize = 4 * MOST_WIDTH;
const MOST_WIDTH: usize = ENTRIES / BATCH;

/// The most bytes that a batch may span, so that each entry fits.
const MOST_BYTES: usize = 32 << 10;

/// Without AVX-512 VBMI2, listing costs much for each byte. Rows of over 64 bytes repay that only if their
/// cells, with their separators, are on average no longer than this.
const LONGEST_MEAN_CELL: usize = 14;

/// For each value of a byte, the places of its set bits.
static SET_BITS: [u16x8; 256] = {
    let (mut table, mut byte) = ([u16x8::ZERO; 256], 0);
    while byte < table.len() {
        let (mut places, mut bits, mut count) = ([0; 8], byte, 0);
        while bits != 0 {
            places[count] = bits.trailing_zeros() as u16;
            (bits, count) = (bits & (bits - 1), count + 1);
        }
        (table[byte], byte) = (u16x8::from_array(places), byte + 1);
    }
    table
};

pub(super) struct CellIndex {
    /// From `first` on, where each cell starts, counted from the batch's start, and then where the next batch
    /// does. Some room follows, so that lanes are read four at a time.
    entries: Box<[u16; ENTRIES + SLACK]>,
    first: usize,
    /// Where the batch starts in its text.
    start: u32,
    /// How many cells each row has.
    width: usize,
    /// Whether the processor turns a word of bits into a list in one step.
    lists_words: bool,
    /// Whether the rows so far have repaid their listing.
    is_worthwhile: bool,
}

impl CellIndex {
    pub fn new() -> Self {
        let lists_words = crate::cpu::can_list_bits();
        Self {
            entries: Box::new([0; _]),
            first: 0,
            start: 0,
            width: 0,
            lists_words,
            is_worthwhile: true,
        }
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// Lists the cells of the next rows from `start` of the scanned `text`, and sets where the row after each
    /// starts. Returns how many rows there are, unless they are too large, differ in width, or are not worth listing.
    #[inline(always)]
    pub fn fill(
        &mut self,
        (scan, text): (&Scan, &[u8]),
        start: usize,
        nexts: &mut Lanes<u32>,
    ) -> Option<usize> {
        if !self.is_worthwhile {
            return None;
        }
        let span = start..scan.whole_len().min(start + MOST_BYTES);
        let (rows, end) = scan.ends.count_up_to(span, BATCH);
        if rows < BATCH && end < scan.whole_len() {
            return None;
        }
        let cells = self.list(scan, start..end)?;
        (self.start, self.width) = (start as u32, cells / rows);
        if cells != rows * self.width || self.width > MOST_WIDTH {
            return None;
        }
        let lasts = self.pairs(self.width - 1);
        *nexts = lanes(|at| self.start.wrapping_add(lasts[at] >> 16));
        // An LF that ends a cell ends its row.
        let mut others = 0;
        for &next in &nexts[..rows] {
            others |= text[next as usize - 1] ^ b'\n';
        }
        self.is_worthwhile =
            self.lists_words || end - start <= (rows * WORD).max(cells * LONGEST_MEAN_CELL);
        (others == 0).then_some(rows)
    }

    /// The cells from `first` to `last`, which is less than the width, of `rows`.
    #[inline(always)]
    pub fn find(&self, first: usize, last: usize, rows: &Places, cells: &mut Places) {
        let firsts = self.pairs(first);
        let lasts = if first == last { firsts } else { self.pairs(last) };
        for at in 0..BATCH {
            let start = self.start.wrapping_add(firsts[at] & 0xffff);
            let end = self.start.wrapping_add(lasts[at] >> 16).wrapping_sub(1);
            // A row ends before the CR of its CRLF.
            let end = end.min(rows.starts[at].wrapping_add(rows.lens[at]));
            (cells.starts[at], cells.lens[at]) = (start, end.saturating_sub(start));
        }
    }

    /// For each row, the entry of `column` in the low half, and the next one in the high half.
    #[inline(always)]
    fn pairs(&self, column: usize) -> Lanes<u32> {
        let (bytes, mut pairs) = (cast_slice::<_, u8>(&self.entries[..]), [0; BATCH]);
        let (step, mut at) = (2 * self.width, 2 * (self.first + column));
        for four in pairs.as_chunks_mut::<4>().0 {
            // Only lanes that are all past the last row can lie outside.
            let Some(bytes) = bytes.get(at..at + 3 * step + 4) else { break };
            for (nth, pair) in four.iter_mut().enumerate() {
                *pair = u32::from_le_bytes(*bytes[nth * step..].first_chunk().expect("it fits"));
            }
            at += 4 * step;
        }
        pairs
    }

    /// Fills in the entries of the whole rows in `span`, and returns how many cells they have, if those fit.
    #[inline(always)]
    fn list(&mut self, scan: &Scan, span: Range<usize>) -> Option<usize> {
        // Whole words are listed, with some cells of the rows before and after.
        let words = scan.stops.words(span.start / WORD..span.end.div_ceil(WORD));
        let (base, entries) =
            (1_u16.wrapping_sub((span.start % WORD) as u16), &mut self.entries[1..ENTRIES]);
        let listed = match self.lists_words {
            // SAFETY: the processor has these features, as `new` has checked.
            #[cfg(target_arch = "x86_64")]
            true => unsafe { list_by_words(words, base, entries) },
            _ => list_with(words, base, entries, list_by_bytes),
        }?;
        self.first = scan.stops.count(span.start / WORD * WORD..span.start);
        self.entries[self.first] = 0;
        Some(listed - self.first - scan.stops.count(span.end..span.end.next_multiple_of(WORD)))
    }
}

/// Has `list` put the places of each of the `words`' bits, plus a base, at the start of some room among the
/// `entries`. The first word has this `base`. Returns how many bits there are, if they fit.
#[inline(always)]
fn list_with(
    words: &[[u8; 8]],
    mut base: u16,
    entries: &mut [u16],
    list: impl Fn(&[u8; 8], u16, &mut [u16; WORD]) -> usize,
) -> Option<usize> {
    let mut count = 0;
    for word in words {
        count += list(word, base, entries.get_mut(count..count + WORD)?.first_chunk_mut()?);
        base = base.wrapping_add(WORD as u16);
    }
    Some(count)
}

#[inline(always)]
fn list_by_bytes(word: &[u8; 8], base: u16, room: &mut [u16; WORD]) -> usize {
    let (mut count, mut base) = (0, u16x8::splat(base));
    for bits in word {
        let bits = usize::from(*bits);
        room[count..count + 8].copy_from_slice(&(SET_BITS[bits] + base).to_array());
        (count, base) = (count + bits.count_ones() as usize, base + u16x8::splat(8));
    }
    count
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx512f,avx512bw,avx512vbmi2,popcnt,lzcnt,bmi1,bmi2")]
fn list_by_words(words: &[[u8; 8]], base: u16, entries: &mut [u16]) -> Option<usize> {
    use std::arch::x86_64::*;

    let places: [u8; WORD] = std::array::from_fn(|at| at as u8);
    // SAFETY: the load is of the array's 64 bytes.
    let places = unsafe { _mm512_loadu_si512(places.as_ptr().cast()) };
    list_with(words, base, entries, |word, base, room| {
        let stops = u64::from_le_bytes(*word);
        let listed = _mm512_maskz_compress_epi8(stops, places);
        let [front, back] = room.as_chunks_mut::<32>().0 else { unreachable!() };
        let store = |half: __m256i, out: &mut [u16; 32]| {
            let own = _mm512_add_epi16(_mm512_cvtepu8_epi16(half), _mm512_set1_epi16(base as i16));
            // SAFETY: the store is to the array's 64 bytes.
            unsafe { _mm512_storeu_si512(out.as_mut_ptr().cast(), own) }
        };
        store(_mm512_castsi512_si256(listed), front);
        if stops.count_ones() > 32 {
            store(_mm512_extracti64x4_epi64::<1>(listed), back);
        }
        stops.count_ones() as usize
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_lists_the_places_of_set_bits() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..200 {
            let mut word = || (random.u64(..) & random.u64(..) >> random.u32(..64)).to_le_bytes();
            let words = [word(), [0xff; 8], word(), [0; 8], word()];
            let is_set = |&at: &usize| words.as_flattened()[at / 8] >> (at % 8) & 1 == 1;
            let expected = Vec::from_iter((0..5 * WORD).filter(is_set).map(|at| at as u16 + 7));
            let mut entries = [0; 6 * WORD];
            let count = list_with(&words, 7, &mut entries, list_by_bytes).unwrap();
            assert_eq!(entries[..count], expected);
            assert_eq!(list_with(&words, 7, &mut entries[..2 * WORD - 1], list_by_bytes), None);
        }
    }
}
