//! The join of a live plan, which pairs each input's change with the other input.
//!
//! A removed row loses its pairs with the other input as that was, and an added row gains those with it as
//! it is. A row that stays loses and gains its pairs with the other input's change. So every row that is
//! removed or added is one of the old result or the new, and no later expression sees any other.

use super::NULL_TAG;
use super::assemble::Assembler;
use super::condition::Condition;
use crate::Result;
use crate::live::{
    CountedRecord, MultisetReader, MultisetUpdate, Sign, SignedRowWriter, TouchedGroups,
};
use crate::plan::{How, Side};
use crate::shuffle::Padded;

pub(super) fn other(side: Side) -> Side {
    if side == Side::Left { Side::Right } else { Side::Left }
}

/// Whether a row of `side` can be a row by itself, depending on whether it has a match.
pub(super) fn stands_alone(assembler: &Assembler, side: Side) -> bool {
    assembler.how.keeps_unmatched(side) || (side == Side::Left && assembler.how == How::Semi)
}

pub(super) struct DeltaJoin {
    pub assembler: Assembler,
    pub condition: Option<Condition>,
}

/// One input's records, and its change alone.
struct JoinInput<'r> {
    all: MultisetReader<'r>,
    change: MultisetReader<'r>,
    /// The change to its rows whose keys match nothing.
    nulls: MultisetReader<'r>,
}

impl DeltaJoin {
    /// `updates` has a multiset for each tag.
    pub fn update(
        &mut self,
        updates: &[MultisetUpdate],
        out: &mut SignedRowWriter<'_>,
    ) -> Result<()> {
        let input = |side: Side| {
            let (own, nulls) = (&updates[side as usize], &updates[side as usize + NULL_TAG]);
            Result::Ok(JoinInput {
                all: own.read()?,
                change: own.read_change()?,
                nulls: nulls.read_change()?,
            })
        };
        let (mut left, mut right) = (input(Side::Left)?, input(Side::Right)?);
        let mut groups = TouchedGroups::new(updates)?;
        while groups.advance()? {
            if self.assembler.how.has_pairs() {
                self.update_pairs(&groups, (&mut left, &mut right), out)?;
            }
            if stands_alone(&self.assembler, Side::Left) {
                self.update_lone_rows(&groups, Side::Left, (&mut left, &mut right), out)?;
            }
            if stands_alone(&self.assembler, Side::Right) {
                self.update_lone_rows(&groups, Side::Right, (&mut right, &mut left), out)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn update_pairs(
        &mut self,
        groups: &TouchedGroups<'_>,
        (left, right): (&mut JoinInput<'_>, &mut JoinInput<'_>),
        out: &mut SignedRowWriter<'_>,
    ) -> Result<()> {
        let key = groups.key();
        if groups.is_changed_in(Side::Left as usize) && right.all.has(key)? {
            left.change.open(key)?;
            while let Some(own) = left.change.next()? {
                let (sign, count) = own.signed_change();
                let pairs = |right: &CountedRecord<'_>| (sign, count * right.count(sign));
                self.pair(own.rest(), (&mut right.all, key), pairs, out)?;
            }
        }
        if groups.is_changed_in(Side::Right as usize) && left.all.had(key)? {
            while let Some(own) = left.all.next()? {
                let pairs = |right: &CountedRecord<'_>| {
                    let (sign, count) = right.signed_change();
                    (sign, count * own.staying())
                };
                if own.staying() > 0 {
                    self.pair(own.rest(), (&mut right.change, key), pairs, out)?;
                }
            }
        }
        Ok(())
    }

    /// Removes or adds as many `pairs` of a `left` value and each of the `rights` of a `key` that matches it.
    #[inline(always)]
    fn pair(
        &mut self,
        left: &[u8],
        (rights, key): (&mut MultisetReader<'_>, Padded<'_>),
        pairs: impl Fn(&CountedRecord<'_>) -> (Sign, u64),
        out: &mut SignedRowWriter<'_>,
    ) -> Result<()> {
        let Self { assembler, condition } = self;
        let mut write = |signed_count: usize, right: &[u8]| {
            let change = (Sign::BOTH[signed_count & 1], signed_count as u64 >> 1);
            out.repeat(change, |out| assembler.write(&[], Some(left), Some(right), out));
        };
        rights.open(key)?;
        while let Some(right) = rights.next()? {
            let (sign, count) = pairs(&right);
            let signed_count = (count as usize) << 1 | sign as usize;
            match condition {
                _ if count == 0 => {}
                Some(condition) => {
                    condition.offer(left, (signed_count, right.rest()), &mut write)?
                }
                None => write(signed_count, right.rest()),
            }
        }
        condition.iter_mut().try_for_each(|condition| condition.flush(&mut write))
    }

    /// Updates what the rows of `side` are by themselves.
    #[inline(never)]
    fn update_lone_rows(
        &mut self,
        groups: &TouchedGroups<'_>,
        side: Side,
        (own, others): (&mut JoinInput<'_>, &mut JoinInput<'_>),
        out: &mut SignedRowWriter<'_>,
    ) -> Result<()> {
        let key = groups.key();
        if groups.is_changed_in(side as usize + NULL_TAG) {
            own.nulls.open(key)?;
            while let Some(row) = own.nulls.next()? {
                self.write_alone((side, row.rest()), false, row.signed_change(), out);
            }
        }
        // With no condition, all rows of a key have a match or none has.
        let (mut known, has_condition) = ([None; 2], self.condition.is_some());
        let mut is_matched = |join: &mut Self, value: &[u8], sign: Sign| {
            let is_matched = match known[sign as usize].filter(|_| !has_condition) {
                Some(is_matched) => is_matched,
                None => join.matches_any((side, value), (&mut others.all, key), Some(sign))?,
            };
            Result::Ok(*known[sign as usize].insert(is_matched))
        };
        if groups.is_changed_in(side as usize) {
            own.change.open(key)?;
            while let Some(row) = own.change.next()? {
                let is_matched = is_matched(self, row.rest(), row.signed_change().0)?;
                self.write_alone((side, row.rest()), is_matched, row.signed_change(), out);
            }
        }
        if !groups.is_changed_in(other(side) as usize) || !own.all.had(key)? {
            return Ok(());
        }
        while let Some(row) = own.all.next()? {
            let (value, count) = (row.rest(), row.staying());
            if count == 0
                || (has_condition
                    && !self.matches_any((side, value), (&mut others.change, key), None)?)
            {
                continue;
            }
            let was_matched = is_matched(self, value, Sign::Removed)?;
            if was_matched != is_matched(self, value, Sign::Added)? {
                self.write_alone((side, value), was_matched, (Sign::Removed, count), out);
                self.write_alone((side, value), !was_matched, (Sign::Added, count), out);
            } else if !has_condition {
                break;
            }
        }
        Ok(())
    }

    /// Whether a `value` of `side` matches any of the `others` of a `key`, on one side of the change or either.
    fn matches_any(
        &mut self,
        (side, value): (Side, &[u8]),
        (others, key): (&mut MultisetReader<'_>, Padded<'_>),
        sign: Option<Sign>,
    ) -> Result<bool> {
        let mut is_matched = false;
        others.open(key)?;
        while !is_matched && let Some(other) = others.next()? {
            let [left, right] =
                if side == Side::Left { [value, other.rest()] } else { [other.rest(), value] };
            match &mut self.condition {
                _ if sign.is_some_and(|sign| other.count(sign) == 0) => {}
                Some(condition) => {
                    condition.offer(left, (0, right), &mut |_, _| is_matched = true)?
                }
                None => is_matched = true,
            }
        }
        self.condition.iter_mut().try_for_each(|own| own.flush(&mut |_, _| is_matched = true))?;
        Ok(is_matched)
    }

    #[inline(always)]
    fn write_alone(
        &self,
        (side, value): (Side, &[u8]),
        is_matched: bool,
        change: (Sign, u64),
        out: &mut SignedRowWriter<'_>,
    ) {
        match side {
            Side::Left => {
                out.repeat(change, |out| self.assembler.end_left(&[], value, is_matched, out))
            }
            Side::Right if is_matched => {}
            Side::Right => {
                out.repeat(change, |out| self.assembler.write(&[], None, Some(value), out))
            }
        }
    }
}
