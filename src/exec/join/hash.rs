//! The hash join: an earlier dataflow puts the right input in memory, and left rows stream past it.
//!
//! Where a left row gives one row at most, it is probed within its batch, so that its other cells are read
//! only if it has a match. Otherwise its record is looked up, and each pair is written.

use std::sync::Arc;

use super::NULL_TAG;
use super::assemble::Assembler;
use crate::batch::{Subset, spread};
use crate::exec::keys::EncodedKeys;
use crate::exec::mapper::Mapper;
use crate::exec::operator::{Build, Explained, Operator};
use crate::exec::pipeline::Pipeline;
use crate::expr::Batch;
use crate::format::text::Dialect;
use crate::plan::How;
use crate::shuffle::{Lookup, Matches, PADDING, Padded};
use crate::{KeyLayout, Result, RowStream};

/// Writes a row for each pair.
pub(super) struct HashJoin {
    pub left: (Pipeline, Mapper),
    pub rights: Arc<Lookup>,
    pub layout: KeyLayout,
    pub dialect: Dialect,
    pub assembler: Assembler,
    pub explained: Explained,
}

impl Operator for HashJoin {
    fn rows<'scope>(&self, build: &Build<'_, 'scope>) -> Result<RowStream<'scope>> {
        let (keyed, assembler) = (self.left.1.keyed(&self.left.0, build)?, self.assembler.clone());
        Ok(keyed.look_up(
            (&self.rights, self.layout.clone()),
            self.dialect,
            #[inline(always)]
            move |left, rights, out| {
                let rights = if left.tag() < NULL_TAG { rights } else { Matches::default() };
                let is_matched = !rights.is_empty();
                if assembler.how.has_pairs() {
                    for right in rights {
                        assembler.write(&[], Some(left.value()), Some(right), &mut out.writer);
                        out.pass_on_if_full(|| 0);
                    }
                }
                assembler.end_left(&[], left.value(), is_matched, &mut out.writer);
                out.pass_on_if_full(|| 0);
            },
        ))
    }

    fn explain(&self) -> Explained {
        self.explained.clone()
    }
}

/// False and true as packed rows, and padding.
static MARKS: [u8; 8 + PADDING] = {
    let mut marks = [0; 8 + PADDING];
    (marks[0], marks[4], marks[6]) = (2, 2, 1);
    marks
};

/// A step of a pipeline that joins each row with one right row at most.
#[derive(Clone)]
pub(in crate::exec) struct Probe {
    pub(super) keys: EncodedKeys,
    pub(super) rights: Arc<Lookup>,
    pub(super) how: How,
    /// Whether a key with a null matches nothing.
    pub(super) is_strict: bool,
    /// The batch's source of packed rows that gets the right columns, or for a mark join the mark.
    pub(super) source: usize,
    pub(super) is_marked: bool,
}

impl Probe {
    /// One that keeps the rows whose `keys` are in `rights`. Its `source` of packed rows has no columns.
    pub fn semi(keys: EncodedKeys, rights: Arc<Lookup>, source: usize) -> Self {
        Self { keys, rights, how: How::Semi, is_strict: true, source, is_marked: false }
    }

    pub fn table(&self) -> Arc<Lookup> {
        Arc::clone(&self.rights)
    }

    /// `rights` is its [`table`](Self::table).
    #[inline(never)]
    pub fn apply<'a>(&mut self, rights: &'a Lookup, batch: &mut Batch<'a>) {
        let (bytes, places, has_no_null) = self.keys.read_padded(batch);
        let sought = batch.live() & if self.is_strict { has_no_null } else { Subset::MAX };
        let compact = places.compacted(sought);
        let (found, starts) = rights.first_values(
            sought.count_ones() as usize,
            #[inline(always)]
            |nth| Padded::at(bytes, compact.get(nth)),
        );
        let matched = spread(found, sought);
        if self.is_marked {
            return batch
                .attach(self.source, &MARKS, batch.live(), |at| 4 * (matched >> at & 1) as usize);
        }
        let kept = |is_matched: bool, rows: Subset| {
            if self.how.keeps_alone(is_matched) || (is_matched && self.how.has_pairs()) {
                rows
            } else {
                0
            }
        };
        batch.keep(kept(true, matched) | kept(false, !matched));
        let start = |at: usize| starts[(sought & ((1 << at) - 1)).count_ones() as usize] as usize;
        batch.attach(self.source, rights.values(), matched, start);
    }
}
