//! Packs all rows of a batch a column at a time, so that a column's type is looked at once.

use crate::batch::{BATCH, Lanes, Places, Subset, lanes, members, subset};
use crate::expr::{Batch, Texts, Values, packed};
use crate::format::packed::{LONG, NULL};
use crate::format::text::Dialect;
use crate::shuffle::PADDING;

const SEPARATOR: u8 = Dialect::PACKED.separator;

/// The most bytes of a number's cell with its separator, and those that a short text's adds to its own.
const NUMBER_BYTES: u32 = 11;
const TEXT_BYTES: u32 = 2;

/// Texts are copied in steps of this size.
const STEP: usize = PADDING / 2;

/// With more columns the rows would not stay in cache.
const MOST_COLUMNS: usize = 64;

/// The packed rows of one batch, without their line ends.
#[derive(Clone)]
pub(super) struct PackedBatch {
    /// [`PADDING`] follows each row, since cells are written at fixed sizes.
    pub bytes: Vec<u8>,
    pub places: Places,
    /// The rows that it has. Those with a long text or a wide number are left to be written one by one.
    pub rows: Subset,
}

impl PackedBatch {
    /// For rows of so many `columns`, if it can serve those.
    pub fn new(columns: usize) -> Option<Self> {
        let empty = Self { bytes: Vec::new(), places: Places::EMPTY, rows: 0 };
        (1..=MOST_COLUMNS).contains(&columns).then_some(empty)
    }

    /// Packs the values in some `slots` of the live rows.
    #[inline(never)]
    pub fn pack(&mut self, batch: &Batch<'_>, slots: impl Iterator<Item = usize> + Clone) {
        let vectors = slots.map(|slot| batch.vector(slot));
        let (mut rows, mut room) = (batch.live(), [PADDING as u32; BATCH]);
        for vector in vectors.clone() {
            let most: Lanes<u32> = match &vector.values {
                Values::Texts(Texts { places, .. }) => {
                    rows &= subset(|at| places.lens[at] < LONG.into());
                    places.lens.map(|len| len.min(LONG.into()) + TEXT_BYTES)
                }
                Values::Numbers(numbers) => {
                    rows &= !numbers.wide;
                    [NUMBER_BYTES; BATCH]
                }
                Values::Booleans(_) | Values::Floats(_) => [NUMBER_BYTES; BATCH],
                Values::Cells(_) => return self.rows = 0,
            };
            room = lanes(|at| room[at] + most[at]);
        }
        let mut size = 0;
        for at in members(rows) {
            self.places.starts[at % BATCH] = size;
            size += room[at % BATCH];
        }
        if self.bytes.len() < size as usize {
            self.bytes.resize(size as usize, 0);
        }
        let mut cursors = Cursors { bytes: &mut self.bytes, ends: self.places.starts };
        for vector in vectors {
            let valid = rows & vector.valid;
            match &vector.values {
                Values::Texts(texts) => cursors.push_texts(valid, texts),
                Values::Numbers(own) => {
                    cursors.push_numbers(valid, |at| (own.units[at], own.scales[at]))
                }
                Values::Floats(own) => {
                    cursors.push_numbers(valid, |at| (own[at].to_bits() as i64, 0))
                }
                Values::Booleans(own) => {
                    cursors.push_numbers(valid, |at| ((own >> at & 1) as i64, 0))
                }
                Values::Cells(_) => unreachable!("cells have returned"),
            }
            members(rows & !valid).for_each(|at| cursors.push(at, [NULL, SEPARATOR], 2));
        }
        // The last cell has no separator.
        let (ends, starts) = (cursors.ends, &self.places.starts);
        self.places.lens = lanes(|at| (ends[at] - starts[at]).saturating_sub(1));
        self.rows = rows;
    }
}

/// Where each row's next cell goes.
struct Cursors<'a> {
    bytes: &'a mut [u8],
    ends: Lanes<u32>,
}

impl Cursors<'_> {
    /// Appends the first `len` of `bytes` to the row `at`.
    #[inline(always)]
    fn push<const N: usize>(&mut self, at: usize, bytes: [u8; N], len: usize) {
        let end = &mut self.ends[at % BATCH];
        self.bytes[*end as usize..][..N].copy_from_slice(&bytes);
        *end += len as u32;
    }

    #[inline(always)]
    fn push_numbers(&mut self, rows: Subset, number: impl Fn(usize) -> (i64, u8)) {
        for at in members(rows) {
            let ((units, scale), end) = (number(at % BATCH), &mut self.ends[at % BATCH]);
            let cell = self.bytes[*end as usize..].first_chunk_mut().expect("a row has room");
            let len = packed::write_small(units, scale, cell);
            cell[len % cell.len()] = SEPARATOR;
            *end += len as u32 + 1;
        }
    }

    #[inline(always)]
    fn push_texts(&mut self, rows: Subset, texts: &Texts<'_>) {
        let source: &[u8] = &texts.bytes;
        for at in members(rows) {
            let ((start, len), end) = (texts.places.get(at), &mut self.ends[at % BATCH]);
            let (text, len) = (&source[start as usize..], len as usize);
            let cell = &mut self.bytes[*end as usize..];
            let mut done = 0;
            while done == 0 || done < len {
                cell[1 + done..][..STEP].copy_from_slice(&text[done..][..STEP]);
                done += STEP;
            }
            (cell[0], cell[1 + len]) = (len as u8, SEPARATOR);
            *end += len as u32 + TEXT_BYTES;
        }
    }
}
