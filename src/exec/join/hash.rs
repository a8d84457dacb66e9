//! The hash join: an earlier dataflow puts the right input in memory, and left rows stream past it.
//!
//! A left row is probed within its batch, so its other cells are read only if it is kept. Where it gives one
//! row at most, it stays in that batch. Otherwise each pair is written.

use std::ops::Range;
use std::sync::Arc;

use super::assemble::Assembler;
use super::keys::JoinKeys;
use super::plain_rows::{PlainRows, RowQueue};
use super::row_check::RowCheck;
use super::table::{JoinTable, Matches, Span};
use super::values::ValueEncoder;
use crate::batch::{BATCH, Lanes, Subset, lanes, members, select};
use crate::dataflow::ChunkOutput;
use crate::exec::operator::{Build, Explained, Operator};
use crate::exec::pipeline::Pipeline;
use crate::expr::Batch;
use crate::format::text::Dialect;
use crate::plan::How;
use crate::shuffle::{PADDING, Padded};
use crate::{Result, RowStream};

/// The rows of a batch that a join of this kind has any row for, where those in `matched` have a match.
#[inline(always)]
fn kept(how: How, matched: Subset) -> Subset {
    let keeps_matched = how.has_pairs() || how.keeps_alone(true);
    (if keeps_matched { matched } else { 0 }) | if how.keeps_alone(false) { !matched } else { 0 }
}

/// Writes a row for each pair.
pub(super) struct HashJoin {
    pub left: Pipeline,
    pub pairs: PairWriter,
    pub dialect: Dialect,
    pub explained: Explained,
}

impl Operator for HashJoin {
    fn rows<'scope>(&self, build: &Build<'_, 'scope>) -> Result<RowStream<'scope>> {
        let ((rows, mut runner), mut pairs) = (self.left.start(build)?, self.pairs.clone());
        Ok(rows.map_chunks("Look up", self.dialect, move |rows, scan, reject, out| {
            runner.run(rows, scan, reject, |batch| {
                pairs.write(batch, out);
                Ok(())
            })
        }))
    }

    fn explain(&self) -> Explained {
        self.explained.clone()
    }
}

/// Joins the batches of a left input, and writes a row for each pair.
///
/// Several of the chunks that it writes may have one position, and only a sink keeps such chunks in order. If
/// another reader needs the order, each row gets a place to be sorted by: its left row's position, and then its
/// number among that row's pairs. The assembler takes those as a key and a position.
#[derive(Clone)]
pub(super) struct PairWriter {
    keys: JoinKeys,
    values: ValueEncoder,
    check: Option<RowCheck>,
    rights: Arc<JoinTable>,
    assembler: Assembler,
    plain: Option<PlainRows>,
    found: Lanes<Span>,
    scratch: Vec<u8>,
}

impl PairWriter {
    pub fn new(
        (keys, values, check): (JoinKeys, ValueEncoder, Option<RowCheck>),
        rights: Arc<JoinTable>,
        assembler: Assembler,
    ) -> Self {
        Self {
            keys,
            values,
            check,
            rights,
            plain: assembler.plain_rows(),
            assembler,
            found: [Span::default(); BATCH],
            scratch: Vec::new(),
        }
    }

    #[inline(never)]
    fn write(&mut self, batch: &Batch<'_>, out: &mut ChunkOutput<'_>) {
        let Self { keys, values, check, rights, assembler, plain, found, scratch } = self;
        let (keys, how) = (keys.read(batch), assembler.how);
        let matched =
            if how.has_pairs() { rights.find(&keys, found) } else { rights.contains(&keys) };
        assembler.note_match(matched != 0);
        let kept = kept(how, matched);
        if let (Some(check), 1..) = (check, batch.live() & !kept) {
            check.reject_bad(batch, keys.rows & !kept);
        }
        batch.keep(kept);
        if batch.live() == 0 {
            return;
        }
        values.prepare(batch);
        let (values, place_bytes) =
            (values.of(batch), assembler.place.map_or(0, |_| size_of::<u64>()));
        let mut queue = plain.as_ref().map(RowQueue::new);
        for at in members(batch.live()) {
            let is_matched = matched >> at & 1 == 1;
            let pairs = match is_matched && how.has_pairs() {
                true => rights.values(found[at % BATCH]),
                false => Matches::default(),
            };
            let in_place = values.in_place(at).filter(|_| place_bytes == 0);
            if let (Some(queue), Some(left)) = (&mut queue, in_place.filter(|left| left.len() > 0))
            {
                for right in pairs {
                    queue.push(left, Some(right), out);
                }
                if !(is_matched && how.has_pairs()) {
                    queue.push(left, None, out);
                }
                continue;
            }
            queue.iter_mut().for_each(|queue| queue.write(out));
            if in_place.is_none() {
                scratch.clear();
                scratch.resize(place_bytes, 0);
                if let Err(error) = values.append(at, scratch) {
                    batch.reject(at, error);
                    continue;
                }
            }
            let position = if place_bytes == 0 { [0; 8] } else { batch.position(at).to_be_bytes() };
            for (nth, right) in (0_u64..).zip(pairs) {
                if place_bytes > 0 {
                    scratch[..size_of_val(&nth)].copy_from_slice(&nth.to_be_bytes());
                }
                let left = in_place.map_or(&scratch[..], Padded::bytes);
                assembler.write(&position, Some(left), Some(right.bytes()), &mut out.writer);
                out.pass_on_if_full(|| 0);
            }
            if !(is_matched && how.has_pairs()) {
                let left = in_place.map_or(&scratch[..], Padded::bytes);
                assembler.end_left(&position, left, is_matched, &mut out.writer);
                out.pass_on_if_full(|| 0);
            }
        }
        queue.iter_mut().for_each(|queue| queue.write(out));
        crate::memory::free_if_long(scratch);
    }
}

/// False and true as packed rows, and padding.
static MARKS: [u8; 8 + PADDING] = {
    let mut marks = [0; 8 + PADDING];
    (marks[0], marks[4], marks[6]) = (2, 2, 1);
    marks
};

/// What a probe gives the rows that it keeps, in one of the batch's sources of packed rows.
#[derive(Clone, Copy)]
pub(super) enum Attached {
    Nothing,
    /// The columns of each one's match.
    Match {
        source: usize,
    },
    /// Whether each has a match. All rows are then kept.
    Mark {
        source: usize,
    },
}

/// What a match of a semi, anti or mark join must satisfy beside its key. It cannot fail.
#[derive(Clone)]
pub(super) struct MatchTest {
    /// The batch's source of packed rows for the right columns that it reads, and their slots.
    pub source: usize,
    pub columns: Range<usize>,
    /// The slot of the condition.
    pub slot: usize,
}

impl MatchTest {
    /// Those of `rows` for which any value of their `found` key passes. Each round tries one more value of each.
    #[inline(never)]
    fn passing<'a>(
        &self,
        rights: &'a JoinTable,
        (found, mut rows): (&Lanes<Span>, Subset),
        batch: &mut Batch<'a>,
    ) -> Subset {
        let (mut untried, mut starts, mut passed) = (lanes(|_| Matches::default()), [0; BATCH], 0);
        members(rows).for_each(|at| untried[at] = rights.values(found[at]));
        let bytes = rights.bytes();
        loop {
            rows = select(rows & !passed, |at| {
                untried[at].next().map(|value| starts[at] = value.place().0 as usize).is_some()
            });
            if rows == 0 {
                return passed;
            }
            batch.attach(self.source, bytes, rows, |at| starts[at % BATCH]);
            batch.forget(self.columns.clone());
            passed |= batch.truths(self.slot) & rows;
        }
    }
}

/// A step of a pipeline that joins each row with one right row at most.
#[derive(Clone)]
pub(in crate::exec) struct Probe {
    keys: JoinKeys,
    rights: Arc<JoinTable>,
    how: How,
    attached: Attached,
    pub(super) test: Option<MatchTest>,
    pub(super) check: Option<RowCheck>,
    found: Lanes<Span>,
}

impl Probe {
    pub(super) fn new(
        keys: JoinKeys,
        rights: Arc<JoinTable>,
        how: How,
        attached: Attached,
    ) -> Self {
        Self {
            keys,
            rights,
            how,
            attached,
            test: None,
            check: None,
            found: [Span::default(); BATCH],
        }
    }

    /// One that keeps the rows whose `keys` are in `rights`.
    pub fn semi(keys: JoinKeys, rights: Arc<JoinTable>) -> Self {
        Self::new(keys, rights, How::Semi, Attached::Nothing)
    }

    pub fn table(&self) -> Arc<JoinTable> {
        Arc::clone(&self.rights)
    }

    /// `rights` is its [`table`](Self::table).
    #[inline(never)]
    pub fn apply<'a>(&mut self, rights: &'a JoinTable, batch: &mut Batch<'a>) {
        let (keys, found) = (self.keys.read(batch), &mut self.found);
        if let Some(check) = &mut self.check {
            check.reject_bad(batch, keys.rows);
        }
        let matched = match (self.attached, &self.test) {
            (_, Some(test)) => {
                let matched = rights.find(&keys, found);
                test.passing(rights, (found, matched), batch)
            }
            (Attached::Match { .. }, _) => rights.find(&keys, found),
            _ => rights.contains(&keys),
        };
        if let Attached::Mark { source } = self.attached {
            return batch
                .attach(source, &MARKS, batch.live(), |at| 4 * (matched >> at & 1) as usize);
        }
        batch.keep(kept(self.how, matched));
        if let (Attached::Match { source }, 1..) = (self.attached, batch.live()) {
            batch.attach(source, rights.bytes(), matched, |at| found[at % BATCH].start as usize);
        }
    }
}
