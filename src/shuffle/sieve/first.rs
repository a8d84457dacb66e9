//! Drops records that cannot be among the first few of their group.

use super::super::record::{Padded, Record};
use super::super::stage::Stage;
use super::Sieve;
use super::table::{Partial, Policy, Table};
use crate::Result;

/// Remembers for each group how its best records' order keys begin. It holds no record back.
pub(crate) struct FirstRows {
    table: Table,
    best: Best,
}

/// A group's value is `count` words, ascending; unused ones are all ones.
struct Best {
    count: usize,
}

impl FirstRows {
    /// Past this many for a group, the words would cost more than they save.
    pub const MOST: usize = 32;

    /// `count` is from 1 to [`MOST`](Self::MOST).
    pub fn new(count: usize, bytes: usize) -> Self {
        Self { table: Table::new(bytes), best: Best { count } }
    }
}

impl Policy for Best {
    const SELDOM_KEEPS: bool = false;

    #[inline(always)]
    fn key(record: Record<'_>) -> Padded<'_> {
        record.padded_group()
    }

    #[inline(always)]
    fn admit(&mut self, record: Record<'_>, value: &mut Vec<u8>) -> bool {
        value.extend_from_slice(&Self::offer(record).word().to_ne_bytes());
        value.resize(value.len() + (self.count - 1) * 8, 0xff);
        true
    }

    #[inline(always)]
    fn offer(record: Record<'_>) -> Padded<'_> {
        record.padded_key().after(record.padded_group().len())
    }

    #[inline(always)]
    fn meet(&mut self, order: Padded<'_>, held: &mut Partial<'_>) -> Result<bool> {
        let mut word = order.word();
        let is_exact = order.len() <= 8 && word != u64::MAX;
        let best = held.as_chunks_mut::<8>().0;
        let worst = u64::from_ne_bytes(best[best.len() - 1]);
        // A tie goes to the earlier record, which this is not.
        let stays = (word < worst) | ((word == worst) & !is_exact);
        for place in best {
            let other = u64::from_ne_bytes(*place);
            (*place, word) = (word.min(other).to_ne_bytes(), word.max(other));
        }
        Ok(stays)
    }
}

impl Sieve for FirstRows {
    fn sift(&mut self, stage: &mut Stage) -> Result<()> {
        self.table.sift(stage, &mut self.best)
    }

    fn is_full(&self) -> bool {
        self.table.is_stale
    }

    fn drain(&mut self, _stage: &mut Stage, _most: usize) -> bool {
        self.table.clear();
        false
    }
}
