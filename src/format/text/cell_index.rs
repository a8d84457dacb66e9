//! Lists where every cell of a batch ends, on processors that turn a word of bits into a list in one step.
//!
//! Where all rows have as many cells, as they usually do, a column is then every n-th entry of the list.

use super::Scan;
use crate::batch::{BATCH, Lanes, Places, lanes, subset};

/// The most entries: a batch of rows with about sixty cells each.
const ENTRIES: usize = 4096;

/// An entry has 16 bits: twice a cell's end, counted from the byte before the batch, plus one if its row ends
/// there too. The first entry is that byte's.
const ENTRY: usize = size_of::<u16>();

pub(super) struct CellIndex {
    /// The entries, and room to read the last together with one after it.
    entries: Box<[u8; ENTRY * (ENTRIES + 1)]>,
    /// Where the batch starts in its text.
    start: u32,
    /// How many cells each row has.
    width: usize,
}

impl CellIndex {
    /// `None` if this processor would be slow to fill it.
    pub fn new() -> Option<Self> {
        let new = || Self { entries: Box::new([0; _]), start: 0, width: 0 };
        crate::cpu::can_list_bits().then(new)
    }

    pub fn width(&self) -> usize {
        self.width
    }

    /// Lists the cells of the next rows from `start`, and sets where the row after each starts. Returns how many
    /// rows there are, unless they are too large or differ in width.
    #[inline(always)]
    pub fn fill(&mut self, scan: &Scan, start: usize, nexts: &mut Lanes<u32>) -> Option<usize> {
        let (rows, cells) = self.list(scan, start)?;
        (self.start, self.width) = (start as u32, cells / rows);
        let lasts = self.pairs(self.width - 1);
        *nexts = lanes(|at| self.start.wrapping_add(lasts[at] >> 17));
        let end_rows = subset(|at| lasts[at] >> 16 & 1 == 1).trailing_ones() as usize;
        (cells == rows * self.width && end_rows >= rows).then_some(rows)
    }

    /// The cells from `first` to `last`, which is less than the width, of `rows`.
    #[inline(always)]
    pub fn find(&self, first: usize, last: usize, rows: &Places, cells: &mut Places) {
        let firsts = self.pairs(first);
        let lasts = if first == last { firsts } else { self.pairs(last) };
        for at in 0..BATCH {
            let start = self.start.wrapping_add((firsts[at] & 0xffff) >> 1);
            let end = self.start.wrapping_add(lasts[at] >> 17).wrapping_sub(1);
            // A row ends before the CR of its CRLF.
            let end = end.min(rows.starts[at].wrapping_add(rows.lens[at]));
            (cells.starts[at], cells.lens[at]) = (start, end.saturating_sub(start));
        }
    }

    /// For each row, the entry before that of `column` in the low half, and its own in the high half.
    #[inline(always)]
    fn pairs(&self, column: usize) -> Lanes<u32> {
        lanes(
            #[inline(always)]
            |at| {
                let entry = (at as u32 * self.width as u32 + column as u32) as usize % ENTRIES;
                u32::from_le_bytes(
                    *self.entries[ENTRY * entry..].first_chunk().expect("it has room"),
                )
            },
        )
    }

    /// Fills in the entries of a batch of rows, and returns how many rows and cells there are.
    #[cfg(target_arch = "x86_64")]
    fn list(&mut self, scan: &Scan, start: usize) -> Option<(usize, usize)> {
        use std::arch::x86_64::*;

        use super::bitmap::WORD;

        #[target_feature(enable = "avx512f,avx512bw,avx512vbmi2,popcnt,lzcnt,bmi1,bmi2")]
        fn list(scan: &Scan, start: usize, entries: &mut [u8]) -> Option<(usize, usize)> {
            const MOST_WORDS: usize = (1 << 15) / WORD - 1;
            let doubled: [u8; WORD] = std::array::from_fn(|at| 2 * at as u8);
            // SAFETY: the load is of the array's 64 bytes.
            let doubled = unsafe { _mm512_loadu_si512(doubled.as_ptr().cast()) };
            let span = start / WORD..scan.whole_len().div_ceil(WORD);
            let words = scan.stops.words(span.clone()).zip(scan.ends.words(span.clone()));
            let mut base = _mm512_set1_epi16(2 * (1 - (start % WORD) as i16));
            let (mut rows, mut cells, mut unread) = (0, 0, u64::MAX << (start % WORD));
            for (nth, (stops, ends)) in words.take(MOST_WORDS).enumerate() {
                let (mut stops, mut ends) = (stops & unread, ends & unread);
                let is_last = rows + ends.count_ones() as usize >= BATCH || nth + 1 == span.len();
                if is_last {
                    ends = _pdep_u64(u64::MAX >> rows, ends);
                    stops &= u64::MAX >> ends.leading_zeros();
                }
                let marked = _mm512_mask_add_epi8(doubled, ends, doubled, _mm512_set1_epi8(1));
                let listed = _mm512_maskz_compress_epi8(stops, marked);
                let room = entries.get_mut(ENTRY * (1 + cells)..ENTRY * (1 + cells + WORD))?;
                let [front, back] = room.as_chunks_mut::<64>().0 else { unreachable!() };
                let store = |half: __m256i, out: &mut [u8; 64]| {
                    let own = _mm512_add_epi16(_mm512_cvtepu8_epi16(half), base);
                    // SAFETY: the store is to the array's 64 bytes.
                    unsafe { _mm512_storeu_si512(out.as_mut_ptr().cast(), own) }
                };
                store(_mm512_castsi512_si256(listed), front);
                if stops.count_ones() > 32 {
                    store(_mm512_extracti64x4_epi64::<1>(listed), back);
                }
                (rows, cells) =
                    (rows + ends.count_ones() as usize, cells + stops.count_ones() as usize);
                if is_last {
                    return Some((rows, cells));
                }
                (base, unread) =
                    (_mm512_add_epi16(base, _mm512_set1_epi16(2 * WORD as i16)), u64::MAX);
            }
            None
        }
        // SAFETY: an index is made only where the processor has these features.
        unsafe { list(scan, start, &mut self.entries[..ENTRY * ENTRIES]) }
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn list(&mut self, _: &Scan, _: usize) -> Option<(usize, usize)> {
        None
    }
}
