//! Dictionaries: one for each block's column, and one for each row group's, into which those are merged.

use super::leaf::PlainValues;
use super::schema::Physical;
use crate::format::encode::column::ByteValues;

/// The most entries. A reader's dictionary of more would no longer stay in its cache.
const MOST_ENTRIES: usize = 1 << 14;

/// A block may have this many entries however few its values, since its row group may have them already.
const FEW_ENTRIES: usize = 256;

/// If nearly all of this many first values differ, the others are not tried.
const TRIED: usize = 1024;

/// Integers that lie within this many of each other are looked up by their distance from the least.
const DIRECT_SPAN: u64 = 1 << 16;

/// What an entry takes besides its bytes, in a table that is a quarter full.
const ENTRY_OVERHEAD: usize = 48;

const NONE: u16 = u16::MAX;

/// The distinct values of a block's column.
pub(super) struct BlockDictionary {
    /// In the order in which they first occur.
    pub values: PlainValues,
    /// For each value of the column, its place among those.
    pub indices: Vec<u16>,
    /// Once it is merged, the place of each distinct value in the row group's dictionary.
    pub places: Vec<u16>,
}

impl BlockDictionary {
    /// The dictionary of `values`, unless too many of them differ.
    pub fn of(values: &PlainValues, physical: Physical) -> Option<Self> {
        if physical == Physical::Boolean {
            return None;
        }
        let (values, indices) = match values {
            PlainValues::Words(words) => {
                let (least, most) = super::statistics::extremes(words, |word| word);
                let mut distinct = Vec::new();
                let indices = if most.abs_diff(least) < DIRECT_SPAN.min(16 * words.len() as u64) {
                    let mut places = vec![NONE; most.abs_diff(least) as usize + 1];
                    indices(words.len(), |at| {
                        let place = &mut places[words[at].wrapping_sub(least) as usize];
                        if *place == NONE {
                            *place = distinct.len() as u16;
                            distinct.push(words[at]);
                        }
                        *place
                    })
                } else {
                    let mut table = Table::default();
                    indices(words.len(), |at| table.place_of_word(words[at], &mut distinct))
                };
                (PlainValues::Words(distinct), indices?)
            }
            PlainValues::Bytes(values) => {
                let (mut table, mut distinct) = (Table::default(), ByteValues::default());
                let indices =
                    indices(values.len(), |at| table.place_of_bytes(values, at, &mut distinct))?;
                distinct.pad();
                (PlainValues::Bytes(distinct), indices)
            }
        };
        Some(Self { values, indices, places: Vec::new() })
    }

    /// Whether it alone makes the column smaller.
    pub fn pays(&self) -> bool {
        (1..=self.indices.len() / 2).contains(&self.values.len())
    }
}

/// The `place` of each of `len` values, unless too many differ. A new value gets the next place.
#[inline(always)]
fn indices(len: usize, mut place: impl FnMut(usize) -> u16) -> Option<Vec<u16>> {
    let (mut indices, mut distinct) = (vec![0; len], 0);
    for (start, some) in (0..).step_by(TRIED).zip(indices.chunks_mut(TRIED)) {
        for (index, at) in some.iter_mut().zip(start..) {
            *index = place(at);
        }
        distinct = distinct.max(usize::from(*some.iter().max()?) + 1);
        let most = if start == 0 { TRIED - TRIED / 16 } else { MOST_ENTRIES };
        if distinct > most.min((len / 2).max(FEW_ENTRIES)) {
            return None;
        }
    }
    Some(indices)
}

/// The dictionary of a column in a row group.
pub(super) struct GroupDictionary {
    table: Table,
    pub values: PlainValues,
}

impl GroupDictionary {
    /// An empty one, for values of the same kind as `like`.
    pub fn new(like: &PlainValues) -> Self {
        let values = match like {
            PlainValues::Words(_) => PlainValues::Words(Vec::new()),
            PlainValues::Bytes(_) => PlainValues::Bytes(ByteValues::default()),
        };
        Self { table: Table::default(), values }
    }

    /// Roughly the bytes that it takes.
    pub fn memory(&self) -> usize {
        let bytes =
            if let PlainValues::Bytes(values) = &self.values { values.data.len() } else { 0 };
        bytes + self.values.len() * ENTRY_OVERHEAD
    }

    /// Adds the values of a `block`, and tells it their places. If it would grow by more than `room` bytes,
    /// it keeps its values as they were, returns false, and can take no further block.
    pub fn merge(&mut self, block: &mut BlockDictionary, room: usize) -> bool {
        let (len, memory, table) = (self.values.len(), self.memory(), &mut self.table);
        block.places = match (&block.values, &mut self.values) {
            (PlainValues::Words(words), PlainValues::Words(all)) => {
                words.iter().map(|&word| table.place_of_word(word, all)).collect()
            }
            (PlainValues::Bytes(values), PlainValues::Bytes(all)) => {
                (0..values.len()).map(|at| table.place_of_bytes(values, at, all)).collect()
            }
            _ => unreachable!("a column's values are of one kind"),
        };
        let fits = self.values.len() <= MOST_ENTRIES && self.memory() - memory <= room;
        match &mut self.values {
            _ if fits => return true,
            PlainValues::Words(words) => *words = words[..len].into(),
            PlainValues::Bytes(values) => {
                values.data = values.data[..values.offsets[len] as usize].into();
                values.offsets = values.offsets[..=len].into();
            }
        }
        self.table = Table::default();
        false
    }
}

/// Finds a value's place by a key of 64 bits, with linear probing.
struct Table {
    /// Its length is a power of two.
    slots: Vec<Slot>,
    len: usize,
}

#[derive(Clone, Copy)]
#[repr(C, packed(2))]
struct Slot {
    key: u64,
    place: u16,
}

impl Slot {
    const EMPTY: Self = Self { key: 0, place: NONE };
}

impl Default for Table {
    fn default() -> Self {
        Self { slots: vec![Slot::EMPTY; 64], len: 0 }
    }
}

impl Table {
    /// The place of `word` among the `distinct` ones, to which it is added if it is new.
    #[inline(always)]
    fn place_of_word(&mut self, word: i64, distinct: &mut Vec<i64>) -> u16 {
        self.find(word as u64, |_| true).unwrap_or_else(|slot| {
            distinct.push(word);
            self.insert(slot, word as u64)
        })
    }

    /// As [`place_of_word`](Self::place_of_word), for the value `at` among some padded `values`.
    #[inline(always)]
    fn place_of_bytes(&mut self, values: &ByteValues, at: usize, distinct: &mut ByteValues) -> u16 {
        let len = values.len_of(at);
        // A short value is its own key, with its length in the last byte.
        let (key, found);
        if len < size_of::<u64>() {
            key = values.head(at) | (len as u64) << 56;
            found = self.find(key, |_| true);
        } else {
            let value = values.get(at);
            key = rapidhash::v3::rapidhash_v3(value) | 0xff << 56;
            found = self.find(key, |place| distinct.get(place.into()) == value);
        }
        found.unwrap_or_else(|slot| {
            std::hint::cold_path();
            distinct.push(values.get(at));
            self.insert(slot, key)
        })
    }

    /// The place that has `key` and `is_same`, or else the free slot for it.
    #[inline(always)]
    fn find(&self, key: u64, is_same: impl Fn(u16) -> bool) -> Result<u16, usize> {
        const ODD: u128 = 0x9e37_79b9_7f4a_7c15;
        let product = u128::from(key) * ODD;
        let mut at =
            ((product as u64 ^ (product >> 64) as u64).wrapping_mul(ODD as u64) >> 40) as usize;
        loop {
            at &= self.slots.len() - 1;
            match self.slots[at] {
                Slot { place: NONE, .. } => return Err(at),
                slot if { slot.key } == key && is_same(slot.place) => return Ok(slot.place),
                _ => at += 1,
            }
        }
    }

    #[inline(never)]
    fn insert(&mut self, slot: usize, key: u64) -> u16 {
        let place = self.len as u16;
        (self.slots[slot], self.len) = (Slot { key, place }, self.len + 1);
        // A collision is a branch that is missed, so a small table stays nearly empty.
        if self.len * if self.len < FEW_ENTRIES { 8 } else { 2 } > self.slots.len() {
            let larger = vec![Slot::EMPTY; 2 * self.slots.len()];
            for slot in std::mem::replace(&mut self.slots, larger) {
                if let (Err(free), false) = (self.find(slot.key, |_| false), slot.place == NONE) {
                    self.slots[free] = slot;
                }
            }
        }
        place
    }
}
