//! Puts a joined row together from the values of its two records.
//!
//! The output's columns are runs that each come from one side. A mapper writes its side's runs as the
//! *segments* of its values, so that a join only copies. Where right rows with no match are written, a
//! right value has the left segments too: nulls, and what stands in for them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::plain_rows::PlainRows;
use crate::RowWriter;
use crate::exec::mapper::next_segment;
use crate::expr::packed;
use crate::format::text::Dialect;
use crate::plan::{How, Side};

/// The bytes of a part's number in a [`Place`].
pub(super) const PART_BYTES: usize = 3;

#[derive(Clone)]
struct Segment {
    side: Side,
    /// Whether it is the last in a left value, and in a right one.
    ends_left: bool,
    ends_right: bool,
    /// What stands in for a right segment where there is no right row.
    nulls: Vec<u8>,
}

/// What a later sort puts the rows in order by. Each is then a packed row of its place, and of itself.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    /// Its part, and its left row's position.
    Left,
    /// Its part, its key, and its left row's position.
    KeyThenLeft,
}

#[derive(Clone)]
pub(super) struct Assembler {
    pub how: How,
    segments: Vec<Segment>,
    /// Whether the columns are the left ones and then any right ones, as is usual.
    is_left_then_right: bool,
    dialect: Dialect,
    pub place: Option<Place>,
    /// Whether every left row is written, with whether it has a match.
    pub is_marked: bool,
    /// Whether this process has met a match.
    pub has_matched: Arc<AtomicBool>,
}

impl Assembler {
    /// For rows in `dialect` of `runs`, each with its side and number of columns.
    pub fn new(
        how: How,
        runs: &[(Side, usize)],
        dialect: Dialect,
        has_matched: Arc<AtomicBool>,
    ) -> Self {
        let (last_of, mut separator) =
            (|side: Side| runs.iter().rposition(|run| run.0 == side), Vec::new());
        dialect.push_separator(&mut separator);
        let segments = runs.iter().enumerate().map(|(at, &(side, columns))| Segment {
            side,
            ends_left: last_of(Side::Left) == Some(at),
            ends_right: if how.keeps_unmatched(Side::Right) {
                at + 1 == runs.len()
            } else {
                last_of(Side::Right) == Some(at)
            },
            nulls: vec![dialect.null(); columns].join(&separator[..]),
        });
        Self {
            how,
            segments: segments.collect(),
            is_left_then_right: matches!(
                runs,
                [(Side::Left, _)] | [(Side::Left, _), (Side::Right, _)]
            ),
            dialect,
            place: None,
            is_marked: false,
            has_matched,
        }
    }

    /// How its rows are written, if each is a left value beside any right one.
    pub fn plain_rows(&self) -> Option<PlainRows> {
        let mut separator = Vec::new();
        self.dialect.push_separator(&mut separator);
        let is_right_first = matches!(&self.segments[..], [first, _] if first.side == Side::Right);
        let is_plain = (self.is_left_then_right || is_right_first)
            && self.place.is_none()
            && !self.is_marked
            && !self.how.keeps_unmatched(Side::Right);
        let nulls =
            self.segments.iter().find(|own| own.side == Side::Right).map(|own| &own.nulls[..]);
        (is_plain && separator.len() == 1)
            .then(|| PlainRows::new(separator[0], nulls, is_right_first))
    }

    #[inline(always)]
    pub fn note_match(&self, is_matched: bool) {
        // Workers share the flag, so only the first match writes it.
        if is_matched && !self.has_matched.load(Relaxed) {
            self.has_matched.store(true, Relaxed);
        }
    }

    /// Writes what comes of a left row by itself, once its pairs have been written.
    #[inline(always)]
    pub fn end_left(&self, key: &[u8], left: &[u8], is_matched: bool, out: &mut RowWriter<'_>) {
        self.note_match(is_matched);
        if self.is_marked {
            self.write_with(key, (Some(left), None), Some(is_matched), out);
        } else if self.how.keeps_alone(is_matched) {
            self.write(key, Some(left), None, out);
        }
    }

    /// Writes the row of a `left` value, a `right` one or both, which have this group `key`.
    #[inline(always)]
    pub fn write(
        &self,
        key: &[u8],
        left: Option<&[u8]>,
        right: Option<&[u8]>,
        out: &mut RowWriter<'_>,
    ) {
        self.write_with(key, (left, right), None, out);
    }

    #[inline(always)]
    fn write_with(
        &self,
        key: &[u8],
        (mut left, mut right): (Option<&[u8]>, Option<&[u8]>),
        mark: Option<bool>,
        out: &mut RowWriter<'_>,
    ) {
        if let (Some(left), true) =
            (left, self.is_left_then_right && self.place.is_none() && mark.is_none())
        {
            out.spelled(left);
            if let Some(segment) = self.segments.get(1) {
                let right = right.map(|mut right| {
                    if self.how.keeps_unmatched(Side::Right) {
                        next_segment(&mut right, false);
                    }
                    right
                });
                out.spelled(right.unwrap_or(&segment.nulls));
            }
            return out.end_row();
        }
        let part = (out.part() as u32).to_be_bytes();
        let (row, mut cell) = (out.next_cell(), None);
        if let Some(place) = self.place {
            let position = left
                .as_mut()
                .and_then(|left| left.split_off(..size_of::<u64>()))
                .unwrap_or_default();
            let start = packed::open(row);
            for piece in [
                &part[part.len() - PART_BYTES..],
                if place == Place::Left { &[] } else { key },
                position,
            ] {
                crate::copy::append(row, piece);
            }
            packed::close(start, row);
            Dialect::PACKED.push_separator(row);
            cell = Some(packed::open(row));
        }
        let right_has_all = self.how.keeps_unmatched(Side::Right);
        for (nth, segment) in self.segments.iter().enumerate() {
            let in_right = segment.side == Side::Right || right_has_all;
            let of_right = right
                .as_mut()
                .filter(|_| in_right)
                .map(|right| next_segment(right, segment.ends_right));
            if nth > 0 {
                self.dialect.push_separator(row);
            }
            crate::copy::append(
                row,
                match &mut left {
                    Some(left) if segment.side == Side::Left => {
                        next_segment(left, segment.ends_left)
                    }
                    _ => of_right.unwrap_or(&segment.nulls),
                },
            );
        }
        if let Some(mark) = mark {
            if !self.segments.is_empty() {
                self.dialect.push_separator(row);
            }
            packed::push_small(mark.into(), 0, row);
        }
        cell.inspect(|&start| packed::close(start, row));
        out.end_row();
    }
}
