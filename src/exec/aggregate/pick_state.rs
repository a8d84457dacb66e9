//! The best cell so far of a `min`, `max`, `first` or `last`, and the rank that made it the best.
//!
//! ```text
//! size, rank's length, cell's length (a byte each) │ rank │ cell │ room to grow
//! ```
//!
//! Where the size does not fit, its byte is 0 and three `u32`s follow the header. A rank ends in its
//! row's position, so it has at least 8 bytes and no two are equal. An empty one means no cell.

const HEADER: usize = 3;
const LONG_HEADER: usize = HEADER + 12;

/// Sizes are multiples of this, so that a slightly longer cell takes the same place.
const STEP: usize = 4;

/// The lengths of the pick that some bytes begin with.
#[derive(Clone, Copy)]
pub(super) struct PickState {
    pub size: usize,
    header: usize,
    rank_len: usize,
    cell_len: usize,
}

impl PickState {
    /// Appends a pick of no cell, with room for a short one.
    #[inline(always)]
    pub fn append_none(out: &mut Vec<u8>) {
        let mut none = [0; 5 * STEP];
        none[0] = none.len() as u8;
        out.extend_from_slice(&none);
    }

    /// Appends a pick of `cell`, which will meet no rival.
    #[inline(always)]
    pub fn append_only(cell: &[u8], out: &mut Vec<u8>) {
        let start = Self::open(out);
        out.extend_from_slice(&[0; size_of::<u64>()]);
        let cell_start = out.len();
        crate::copy::append(out, cell);
        Self::close(out, start, cell_start);
    }

    /// Starts a pick, whose rank and cell are appended next. Returns where.
    #[inline(always)]
    pub fn open(out: &mut Vec<u8>) -> usize {
        out.extend_from_slice(&[0; HEADER]);
        out.len() - HEADER
    }

    /// Ends the pick that was opened at `start`.
    #[inline(always)]
    pub fn close(out: &mut Vec<u8>, start: usize, cell_start: usize) {
        let (rank_len, cell_len) = (cell_start - start - HEADER, out.len() - cell_start);
        let size = (out.len() - start).next_multiple_of(STEP);
        out.extend_from_slice(&[0; STEP]);
        out.truncate(start + size);
        if size > 0xff {
            lengthen(out, start, [size + LONG_HEADER - HEADER, rank_len, cell_len]);
        } else {
            out[start..start + HEADER]
                .copy_from_slice(&[size, rank_len, cell_len].map(|n| n as u8));
        }
    }

    #[inline(always)]
    pub fn at(bytes: &[u8]) -> Self {
        let [size, rank_len, cell_len] = [bytes[0], bytes[1], bytes[2]].map(usize::from);
        if size != 0 {
            return Self { size, header: HEADER, rank_len, cell_len };
        }
        std::hint::cold_path();
        let words = bytes[HEADER..LONG_HEADER].as_chunks().0;
        let [size, rank_len, cell_len] =
            [0, 1, 2].map(|nth| u32::from_le_bytes(words[nth]) as usize);
        Self { size, header: LONG_HEADER, rank_len, cell_len }
    }

    /// The cell of the pick in `bytes`, if it has one.
    #[inline(always)]
    pub fn cell(self, bytes: &[u8]) -> Option<&[u8]> {
        (self.rank_len > 0).then(|| &bytes[self.header + self.rank_len..][..self.cell_len])
    }

    /// Whether the pick in `bytes` is better than `other`: of lower rank, or with `highest` of higher.
    #[inline(always)]
    pub fn beats(self, bytes: &[u8], other: Self, other_bytes: &[u8], highest: bool) -> bool {
        let (ours, theirs) = (self.rank(bytes), other.rank(other_bytes));
        let (Some(&our_start), Some(&their_start)) = (ours.first_chunk(), theirs.first_chunk())
        else {
            return !ours.is_empty();
        };
        let (our_start, their_start) =
            (u64::from_be_bytes(our_start), u64::from_be_bytes(their_start));
        highest != if our_start == their_start { ours < theirs } else { our_start < their_start }
    }

    /// Copies the pick in `bytes` over `other`, which keeps its size. Returns false if it does not fit.
    #[inline(always)]
    pub fn replace(self, bytes: &[u8], other: Self, other_bytes: &mut [u8]) -> bool {
        let used = self.header + self.rank_len + self.cell_len;
        if used > other.size || self.header != other.header {
            return false;
        }
        let after_size = if self.header == HEADER { 1 } else { HEADER + 4 };
        crate::copy::overwrite(&mut other_bytes[after_size..], &bytes[after_size..used]);
        true
    }

    /// Makes the pick in `bytes` that of a row at `position`.
    pub fn set_position(self, bytes: &mut [u8], position: u64) {
        if let Some(own) = bytes[self.header..][..self.rank_len].last_chunk_mut() {
            *own = position.to_be_bytes();
        }
    }

    #[inline(always)]
    pub fn rank(self, bytes: &[u8]) -> &[u8] {
        &bytes[self.header..][..self.rank_len]
    }
}

/// Gives the pick at `start` a long header.
#[cold]
fn lengthen(out: &mut Vec<u8>, start: usize, lengths: [usize; 3]) {
    let words = lengths.map(|len| u32::try_from(len).expect("a row is under 4 GiB").to_le_bytes());
    out.splice(start + HEADER..start + HEADER, words.as_flattened().iter().copied());
}
