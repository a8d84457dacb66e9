//! The written rows of one batch, which are put together a column at a time.

use crate::batch::{BATCH, Lanes, Places, Subset, for_each, lanes, members};
use crate::shuffle::PADDING;

/// Pieces are copied in steps of this size.
const STEP: usize = PADDING / 2;

/// Some rows of a batch, without their line ends.
#[derive(Clone)]
pub(super) struct BatchRows {
    /// It ends in [`PADDING`]. [`fill`](Self::fill) pads each row, since it writes cells at fixed sizes.
    bytes: Vec<u8>,
    places: Places,
    /// The rows that it has. The others are left to be written one by one.
    rows: Subset,
}

impl BatchRows {
    pub fn new() -> Box<Self> {
        Box::new(Self { bytes: Vec::new(), places: Places::EMPTY, rows: 0 })
    }

    /// Its padded buffer, where the rows are in that, and which rows it has.
    #[inline(always)]
    pub fn get(&self) -> (&[u8], &Places, Subset) {
        (&self.bytes, &self.places, self.rows)
    }

    pub fn clear(&mut self) {
        self.rows = 0;
    }

    /// Has `write` append cells to each of `rows`, which take at most their `room`. A separator of one byte must
    /// follow each cell, and the last one is dropped.
    #[inline(always)]
    pub fn fill(&mut self, rows: Subset, room: &Lanes<u32>, write: impl FnOnce(&mut Cursors<'_>)) {
        let mut size = 0;
        for at in members(rows) {
            self.places.starts[at % BATCH] = size;
            size += room[at % BATCH] + PADDING as u32;
        }
        if self.bytes.len() < size as usize {
            self.bytes.resize(size as usize, 0);
        }
        let mut cursors = Cursors { bytes: &mut self.bytes, ends: self.places.starts };
        write(&mut cursors);
        let (ends, starts) = (cursors.ends, &self.places.starts);
        self.places.lens = lanes(|at| (ends[at] - starts[at]).saturating_sub(1));
        self.rows = rows;
    }

    /// Has `write` append each of `rows` whole. It leaves out a row that fails, and all rows from the first
    /// that is over `longest` bytes.
    #[inline(always)]
    pub fn fill_each(
        &mut self,
        rows: Subset,
        longest: usize,
        mut write: impl FnMut(usize, &mut Vec<u8>) -> crate::Result<()>,
    ) {
        // A local vector keeps its length in a register.
        let (mut bytes, mut written) = (std::mem::take(&mut self.bytes), 0);
        bytes.clear();
        for at in members(rows) {
            let start = bytes.len();
            written |= Subset::from(write(at, &mut bytes).is_ok()) << at;
            if bytes.len() - start > longest {
                (bytes, written) = (bytes[..start].to_vec(), written & !(1 << at));
                break;
            }
            self.places.set(at, start..bytes.len());
        }
        bytes.extend_from_slice(&[0; PADDING]);
        (self.bytes, self.rows) = (bytes, written);
    }
}

/// Where each row's next cell goes.
pub(super) struct Cursors<'a> {
    bytes: &'a mut [u8],
    ends: Lanes<u32>,
}

impl Cursors<'_> {
    /// Has `write` fill the room at the end of each of `rows`, and say how many bytes count.
    #[inline(always)]
    pub fn push(&mut self, rows: Subset, write: impl Fn(usize, &mut [u8]) -> usize) {
        let (bytes, ends) = (&mut *self.bytes, &mut self.ends);
        for_each(
            rows,
            #[inline(always)]
            |at| ends[at] += write(at, &mut bytes[ends[at] as usize..]) as u32,
        );
    }
}

/// Copies the piece at `place` of a padded `source` to the start of a row's `room`, and then the `separator`.
/// Returns how many bytes those are.
#[inline(always)]
pub(super) fn copy_cell(
    (source, (start, len)): (&[u8], (u32, u32)),
    separator: u8,
    room: &mut [u8],
) -> usize {
    let (piece, len) = (&source[start as usize..], len as usize);
    room[..STEP].copy_from_slice(&piece[..STEP]);
    let mut done = STEP;
    while done < len {
        room[done..][..STEP].copy_from_slice(&piece[done..][..STEP]);
        done += STEP;
    }
    room[len] = separator;
    len + 1
}
