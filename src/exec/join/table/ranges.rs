//! Turns a join on `value BETWEEN low AND high` into a lookup by key.
//!
//! The ends of all ranges cut the values into *segments*. A right row gets the key of each segment that its
//! range covers, and a left row that of the segment with its value.
//!
//! ```text
//! ranges     [ a ......... )
//!                  [ b ............ ]
//! segments 0 │ 1: a │ 2: a b │ 3: b │ 4
//! ```

use std::cmp::Ordering;
use std::ops::Range;

use super::rows::{Row, Rows};
use crate::KeyLayout;
use crate::batch::{BATCH, Lanes, Places, lanes, members};
use crate::cpu::with_wide_vectors;
use crate::exec::join::keys::{KeyWords, WordForm};
use crate::shuffle::{DigitSearch, PADDING, Padded};

/// What follows an encoded value, so that a cut sorts before or after the value itself.
const BEFORE: u8 = 0;
const AT: u8 = 1;
const AFTER: u8 = 2;

/// The most bytes of two integers' cuts, where their key is a word.
const WORD_CUT_BYTES: usize = 2 * 10;

/// What a cut takes beside its bytes: its first word, and its place in two lists.
const CUT_BYTES: usize = DigitSearch::BYTES_FOR_A_NUMBER + 2 * size_of::<(u32, u32)>();

/// Where the segments of some ranges begin.
pub(super) struct Segments {
    /// Two fields of one type: a range's ends, or a value twice.
    layout: KeyLayout,
    /// The distinct cuts in order, as their first words and their places in `bytes`.
    words: DigitSearch,
    places: Vec<(u32, u32)>,
    bytes: Vec<u8>,
}

impl Segments {
    /// Those of the ranges that are the keys of `rows`, and a row for each segment of each range, in the order of
    /// `runs`. It is `None` if it would take more than `room`, where a new row takes `row_bytes`.
    pub fn cut(
        (rows, runs): (&Rows, &[Range<usize>]),
        (layout, are_inclusive): (&KeyLayout, [bool; 2]),
        (room, row_bytes): (usize, usize),
    ) -> Option<(Self, Vec<Row>)> {
        let key_bytes =
            |row: &Row| rows.spelling(row.span).map_or(WORD_CUT_BYTES, |key| key.len() + 2);
        let (count, cut_bytes) =
            (2 * rows.rows.len(), rows.rows.iter().map(key_bytes).sum::<usize>());
        let room = room.checked_sub(cut_bytes + count * CUT_BYTES)?;
        let (mut bytes, mut ends) =
            (Vec::with_capacity(cut_bytes + PADDING), Vec::with_capacity(count));
        let marks = [[AFTER, BEFORE], [BEFORE, AFTER]];
        let (form, field, mut key) = (WordForm::of(layout), layout.fields()[0], Vec::new());
        let ordered = || runs.iter().flat_map(|run| &rows.rows[run.clone()]);
        for row in ordered() {
            key.clear();
            form.restore((row.word, rows.spelling(row.span)), layout, &mut key);
            let (low, high) = key.split_at(field.skip(&key));
            for (nth, end) in [low, high].into_iter().enumerate() {
                ends.push((bytes.len() as u32, end.len() as u32 + 1));
                bytes.extend_from_slice(end);
                bytes.push(marks[nth][usize::from(are_inclusive[nth])]);
            }
        }
        bytes.extend_from_slice(&[0; PADDING]);
        let (cut, mut places) = (|place| Padded::at(&bytes, place), ends.clone());
        places.sort_unstable_by(|&a, &b| order(cut(a), cut(b)));
        places.dedup_by(|a, b| cut(*a).equals(cut(*b)));
        let words = DigitSearch::new(places.iter().map(|&place| cut(place).word()).collect());
        let own = Self { layout: layout.clone(), words, places, bytes };
        // A range covers the segments from the one after its low cut to the one before its high cut.
        for end in &mut ends {
            let cut = Padded::at(&own.bytes, *end);
            end.0 = own.segment_of(cut, own.words.count_below(&[cut.word()])[0]) + 1;
        }
        let covered = || ends.as_chunks().0.iter().map(|[low, high]| low.0..high.0);
        let count = covered().map(|segments| segments.len()).sum::<usize>();
        let mut keyed = (count <= room / row_bytes).then(|| Vec::with_capacity(count))?;
        for (row, segments) in ordered().zip(covered()) {
            keyed.extend(
                segments.map(|segment| Row { word: segment.into(), span: row.span.unspelled() }),
            );
        }
        Some((own, keyed))
    }

    pub fn memory(&self) -> usize {
        self.places.capacity() * CUT_BYTES + self.bytes.len()
    }

    /// How many cuts precede `place`, where so many have a `lesser` first word.
    #[inline(always)]
    fn segment_of(&self, place: Padded<'_>, lesser: u32) -> u32 {
        if self.words.after(lesser) != place.word() {
            return lesser;
        }
        let next = place.word().checked_add(1);
        let end =
            next.map_or(self.places.len(), |next| self.words.count_below(&[next])[0] as usize);
        let alike = &self.places[lesser as usize..end];
        lesser + alike.partition_point(|&cut| Padded::at(&self.bytes, cut).precedes(place)) as u32
    }

    /// The segment of each row's value.
    #[inline(never)]
    pub fn find(&self, values: &KeyWords<'_>) -> Lanes<u64> {
        let (form, field) = (WordForm::of(&self.layout), self.layout.fields()[0]);
        let (mut bytes, mut places) = (Vec::with_capacity(BATCH * WORD_CUT_BYTES), Places::EMPTY);
        for at in members(values.rows) {
            let start = bytes.len();
            form.restore((values.words[at], values.spelling(at)), &self.layout, &mut bytes);
            bytes.truncate(start + field.skip(&bytes[start..]));
            bytes.push(AT);
            places.set(at, start..bytes.len());
        }
        bytes.extend_from_slice(&[0; PADDING]);
        let place = |at: usize| Padded::at(&bytes, places.get(at));
        let words = lanes(|at| place(at).word());
        let mut segments = with_wide_vectors(
            #[inline(always)]
            || self.words.count_below(&words),
        );
        members(values.rows).for_each(|at| segments[at] = self.segment_of(place(at), segments[at]));
        segments.map(u64::from)
    }
}

fn order(a: Padded<'_>, b: Padded<'_>) -> Ordering {
    a.word().cmp(&b.word()).then_with(|| a.bytes().cmp(b.bytes()))
}
