//! Decodes one column chunk: a flat column, or one leaf of a nested column.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::encodings::{self, DELTA_BYTE_ARRAY, PLAIN, PLAIN_DICTIONARY, RLE, RLE_DICTIONARY};
use super::hybrid::{Hybrid, Selection};
use super::pages::{PageHeader, Pages};
use super::plain::{self, Physical, Plain};
use super::schema::Leaf;
use crate::copy::PADDING;
use crate::format::columnar::codec::ends_early;
use crate::format::columnar::errors::require;
use crate::format::columnar::{ColumnReader, Fault, MOST_DEPTH, Result, count_of, values};
use crate::format::typed::{ColumnArray, TextArray};

/// Each level, as the table that it is looked up in.
static LEVELS: [i64; MOST_DEPTH + 2] = {
    let (mut levels, mut level) = ([0; _], 0);
    while level < levels.len() {
        levels[level] = level as i64;
        level += 1;
    }
    levels
};

/// The most levels that are decoded at once only to be counted or skipped.
const LEVELS_AT_ONCE: usize = 8 << 10;

pub(super) struct LeafReader {
    leaf: Arc<Leaf>,
    pages: Pages,
    dictionary: Option<Dictionary>,
    page: Option<OpenPage>,
    /// The definition levels of the slots that were last decoded, unless they were one run of values.
    levels: Vec<i64>,
}

struct Dictionary {
    /// What the lanes point into, if they do.
    bytes: Bytes,
    lanes: Vec<i64>,
}

struct OpenPage {
    bytes: Bytes,
    unread: Range<u64>,
    repetitions: Hybrid,
    definitions: Hybrid,
    values: PageValues,
}

enum PageValues {
    Plain(Plain),
    /// Plain values in a buffer of their own.
    Rewritten(Plain, Bytes),
    Indices(Hybrid),
}

/// The slots that have been decoded for one array.
struct Output {
    len: usize,
    valid: Option<Vec<u64>>,
    /// The lanes after those in `parts`, and what they point into.
    lanes: Vec<i64>,
    bytes: Option<Bytes>,
    parts: Vec<TextArray>,
}

/// Some slots of a nested column's leaf.
#[derive(Default)]
pub(super) struct Slots {
    pub repetitions: Vec<i64>,
    pub definitions: Vec<i64>,
    pub values: ColumnArray,
}

impl Output {
    fn new(len: usize) -> Self {
        Self { len, valid: None, lanes: Vec::with_capacity(len), bytes: None, parts: Vec::new() }
    }

    fn filled(&self) -> usize {
        self.lanes.len() + self.parts.iter().map(|part| part.lens.len()).sum::<usize>()
    }

    /// Says that the next lanes point into `bytes`.
    fn borrow(&mut self, bytes: &Bytes) {
        if self.bytes.as_ref().is_none_or(|own| own.as_ptr() != bytes.as_ptr()) {
            self.end_part();
            self.bytes = Some(bytes.clone());
        }
    }

    fn end_part(&mut self) {
        if let Some(bytes) = self.bytes.take() {
            self.parts.push(plain::pieces(bytes, &self.lanes));
            self.lanes.clear();
        }
    }

    /// Spreads the last `present` lanes over `count` slots, of which the others are null.
    fn spread(&mut self, present: usize, count: usize, is_present: impl Fn(usize) -> bool) {
        let (first_row, first) = (self.filled() - present, self.lanes.len() - present);
        let valid = self.valid.get_or_insert_with(|| vec![u64::MAX; self.len.div_ceil(64)]);
        self.lanes.resize(first + count, 0);
        let (lanes, mut left) = (&mut self.lanes[first..], present);
        for at in (0..count).rev() {
            let (is_present, row) = (is_present(at), first_row + at);
            left -= usize::from(is_present);
            lanes[at] = lanes[left] & -i64::from(is_present);
            valid[row / 64] &= !(u64::from(!is_present) << (row % 64));
        }
    }

    fn into_texts(mut self) -> TextArray {
        self.end_part();
        if self.parts.len() == 1 { self.parts.remove(0) } else { TextArray::concat(&self.parts) }
    }

    fn finish(mut self, leaf: &Leaf) -> Result<ColumnArray> {
        let valid = self.valid.take();
        let values = match leaf.physical.borrows() {
            true => plain::from_bytes(self.into_texts(), &leaf.stored)?,
            false => values::integers(self.lanes, &leaf.stored),
        };
        Ok(ColumnArray { valid, values })
    }
}

impl LeafReader {
    pub fn new(leaf: Arc<Leaf>, pages: Pages) -> Self {
        Self { leaf, pages, dictionary: None, page: None, levels: Vec::new() }
    }

    /// Some of `slots`, from the first on, with their levels.
    pub fn read_slots(&mut self, slots: Range<u64>) -> Result<Slots> {
        let end = self.seek(slots.start)?.min(slots.end);
        let count = count_of(&(slots.start..end));
        let (mut out, mut repetitions) = (Output::new(count), Vec::new());
        self.decode(Selection::all(count), &mut out, &mut repetitions)?;
        let mut definitions = std::mem::take(&mut self.levels);
        repetitions.resize(count, 0);
        definitions.resize(count, self.leaf.most_definition as i64);
        Ok(Slots { repetitions, definitions, values: out.finish(&self.leaf)? })
    }

    /// The bytes of up to `count` slots at the start.
    pub fn first_bytes(&mut self, count: u64) -> Result<TextArray> {
        let count = self.seek(0)?.min(count) as usize;
        let mut out = Output::new(count);
        self.decode(Selection::all(count), &mut out, &mut Vec::new())?;
        Ok(out.into_texts())
    }

    /// Makes `slot` the next of the open page, and returns where that page ends.
    fn seek(&mut self, slot: u64) -> Result<u64> {
        if self.page.as_ref().is_none_or(|page| page.unread.end <= slot) {
            let header = self.pages.advance_to(slot)?;
            let spare = self.page.take().map(|page| page.bytes).unwrap_or_default();
            self.page = Some(self.open(&header, spare)?);
        }
        loop {
            let unread = &self.page.as_ref().expect("it was just opened").unread;
            match count_of(&(unread.start..slot)).min(LEVELS_AT_ONCE) {
                0 => return Ok(unread.end),
                count => {
                    self.decode(Selection::none(count), &mut Output::new(0), &mut Vec::new())?
                }
            }
        }
    }

    fn open(&mut self, header: &PageHeader, spare: Bytes) -> Result<OpenPage> {
        let bytes = self.pages.read(header, spare)?;
        let mut rest = 0..bytes.len() - PADDING;
        let mut levels = |kind: usize, most: usize| {
            let len = match header.level_lens {
                Some(lens) => lens[kind] as usize,
                None if most == 0 => 0,
                None if header.level_encodings[kind] == RLE => {
                    let len = bytes[rest.start..].first_chunk().expect("it is padded");
                    rest.start += 4;
                    u32::from_le_bytes(*len) as usize
                }
                None => return Err(encodings::unknown(header.level_encodings[kind])),
            };
            rest.start += len;
            require(rest.start <= rest.end, "a page's levels are longer than the page")?;
            Hybrid::new(rest.start - len..rest.start, (usize::BITS - most.leading_zeros()) as usize)
        };
        let repetitions = levels(0, self.leaf.most_repetition)?;
        let definitions = levels(1, self.leaf.most_definition)?;
        let physical = self.leaf.physical;
        let values = match header.encoding {
            PLAIN => PageValues::Plain(Plain::new(physical, rest)),
            PLAIN_DICTIONARY | RLE_DICTIONARY => {
                self.load_dictionary()?;
                // A page of nulls may lack even the width.
                let width = if rest.is_empty() { 0 } else { bytes[rest.start].into() };
                PageValues::Indices(Hybrid::new(rest.end.min(rest.start + 1)..rest.end, width)?)
            }
            encoding => {
                let count =
                    self.count_values(&bytes, definitions.clone(), count_of(&header.slots))?;
                let (encoded, source) = (&bytes[rest.start..], &self.pages.source);
                let plain = encodings::to_plain((encoding, physical), encoded, count, source)?;
                PageValues::Rewritten(Plain::new(physical, 0..plain.len() - PADDING), plain.into())
            }
        };
        Ok(OpenPage { bytes, unread: header.slots.clone(), repetitions, definitions, values })
    }

    /// How many of a page's `slots` are not null.
    fn count_values(&mut self, page: &[u8], mut levels: Hybrid, slots: usize) -> Result<usize> {
        let (most, mut values) = (self.leaf.most_definition, slots);
        if most == 0 || levels.skip_run_of(page, most, slots)? {
            return Ok(slots);
        }
        for first in (0..slots).step_by(LEVELS_AT_ONCE) {
            self.levels.clear();
            let next = Selection::all(LEVELS_AT_ONCE.min(slots - first));
            levels.look_up(page, next, &LEVELS[..=most], &mut self.levels)?;
            values -= self.levels.iter().filter(|&&level| level != most as i64).count();
        }
        Ok(values)
    }

    fn load_dictionary(&mut self) -> Result<()> {
        if self.dictionary.is_some() {
            return Ok(());
        }
        let header = self.pages.dictionary.clone();
        let header = header.ok_or_else(|| Fault::corrupt("a column lacks its dictionary"))?;
        if !matches!(header.encoding, PLAIN | PLAIN_DICTIONARY) {
            return Err(encodings::unknown(header.encoding));
        }
        let (bytes, physical) = (self.pages.read(&header, Bytes::new())?, self.leaf.physical);
        let (count, mut lanes) = (count_of(&header.slots), Vec::new());
        if physical != Physical::Bit && count > bytes.len() {
            return Err(ends_early());
        }
        self.pages.source.allow(8 * count as u64)?;
        let mut plain = Plain::new(physical, 0..bytes.len() - PADDING);
        plain.decode(&bytes, Selection::all(count), &mut lanes)?;
        let bytes = if physical.borrows() { bytes } else { Bytes::new() };
        self.dictionary = Some(Dictionary { bytes, lanes });
        Ok(())
    }

    /// Moves past some slots of the open page, and appends the `wanted` ones.
    fn decode(
        &mut self,
        wanted: Selection<'_>,
        out: &mut Output,
        repetitions: &mut Vec<i64>,
    ) -> Result<()> {
        let OpenPage { bytes, unread, repetitions: repetition_levels, definitions, values } =
            self.page.as_mut().expect("a page is open");
        let Leaf { physical, most_definition, most_repetition, .. } = *self.leaf;
        unread.start += wanted.count as u64;
        if most_repetition > 0 {
            repetition_levels.look_up(bytes, wanted, &LEVELS[..=most_repetition], repetitions)?;
        }
        let dictionary = self.dictionary.as_ref();
        let mut decode = |wanted: Selection<'_>, out: &mut Output| {
            let holder = match (&*values, dictionary) {
                (PageValues::Indices(_), Some(dictionary)) => &dictionary.bytes,
                (PageValues::Rewritten(_, own), _) => own,
                _ => &*bytes,
            };
            if physical.borrows() {
                out.borrow(holder);
            }
            match values {
                PageValues::Plain(plain) => plain.decode(bytes, wanted, &mut out.lanes),
                PageValues::Rewritten(plain, own) => plain.decode(own, wanted, &mut out.lanes),
                PageValues::Indices(indices) => {
                    let table = &dictionary.expect("it was loaded with the page").lanes;
                    indices.look_up(bytes, wanted, table, &mut out.lanes)
                }
            }
        };
        let (levels, count) = (&mut self.levels, wanted.count);
        levels.clear();
        if most_definition == 0 || definitions.skip_run_of(bytes, most_definition, count)? {
            return decode(wanted, out);
        }
        definitions.look_up(bytes, Selection::all(count), &LEVELS[..=most_definition], levels)?;
        let most = most_definition as i64;
        let present =
            |slots: Range<usize>| levels[slots].iter().filter(|&&own| own == most).count();
        let all_present = present(0..count);
        if all_present == count {
            return decode(wanted, out);
        }
        let Some(only) = wanted.only else {
            decode(Selection::all(all_present), out)?;
            out.spread(all_present, count, |at| levels[at] == most);
            return Ok(());
        };
        // Nulls take no room among the values, so a slot's place there is the number of values before it.
        let (mut places, mut passed, mut before) = (Vec::with_capacity(only.len()), 0, 0);
        for slot in only.iter().map(|&at| at as usize - wanted.base) {
            before += present(std::mem::replace(&mut passed, slot)..slot);
            places.extend((levels[slot] == most).then_some(before as u32));
        }
        decode(Selection { count: all_present, only: Some(&places), base: 0 }, out)?;
        out.spread(places.len(), only.len(), |at| levels[only[at] as usize - wanted.base] == most);
        Ok(())
    }
}

impl ColumnReader for LeafReader {
    /// Values are read in place, so only the pages after the first cost memory.
    fn rows_within(&mut self, rows: Range<u64>, bytes: usize) -> Result<usize> {
        if !self.leaf.physical.borrows() {
            return Ok(count_of(&rows));
        }
        let (mut end, mut left) = (self.pages.advance_to(rows.start)?.slots.end, bytes as u64);
        for distance in 1.. {
            if end >= rows.end {
                break;
            }
            let page = self.pages.ahead(distance)?;
            // Shared prefixes can make its values far larger than the page.
            if page.encoding == DELTA_BYTE_ARRAY {
                break;
            }
            if page.plain_len > left {
                end += count_of(&page.slots) as u64 * left / page.plain_len;
                break;
            }
            (end, left) = (page.slots.end, left - page.plain_len);
        }
        Ok(count_of(&(rows.start..end.min(rows.end))))
    }

    fn read(&mut self, rows: Range<u64>, only: Option<&[u32]>) -> Result<ColumnArray> {
        let mut wanted = Selection { count: count_of(&rows), only, base: 0 };
        let mut out = Output::new(wanted.len());
        while wanted.len() > 0 {
            // A page with no wanted row is not even read.
            if let Some(only) = wanted.only {
                wanted.split_off(only[0] as usize - wanted.base);
            }
            let row = rows.start + wanted.base as u64;
            let in_page = count_of(&(row..self.seek(row)?.min(rows.end)));
            self.decode(wanted.split_off(in_page), &mut out, &mut Vec::new())?;
        }
        out.finish(&self.leaf)
    }

    fn memory(&self) -> usize {
        let page = self.page.as_ref().map_or(0, |page| match &page.values {
            PageValues::Rewritten(_, own) => page.bytes.len() + own.len(),
            _ => page.bytes.len(),
        });
        let dictionary = self.dictionary.as_ref();
        let dictionary = dictionary.map_or(0, |own| own.bytes.len() + size_of_val(&own.lanes[..]));
        page + dictionary + self.pages.memory() + 8 * self.levels.capacity()
    }

    fn release(&mut self) {
        (self.page, self.dictionary, self.levels) = Default::default();
        self.pages.release();
    }
}
