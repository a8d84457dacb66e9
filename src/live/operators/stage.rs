//! One stage of a plan that is kept up to date. Changes to its inputs come in, and changes to its rows go out.
//!
//! ```text
//! signed rows ─► mapper ═► sort ─► counted runs ─► the stage's operator ─► signed rows
//!                   by hash        of each input
//! ```
//!
//! *Signed rows* are chunks of packed rows, where all of a chunk are removed or all are added. A removed
//! row has the very bytes that it was added with, and was part of the stage's result before the step.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use super::kept::for_each_range;
use super::produce::produce;
use super::{LiveState, StepKind, WindowBounds};
use crate::dataflow::{Epoch, Exchange, Graph, Keyed, Overflow, RowStream, pausable};
use crate::files::Rows;
use crate::files::rows::Span;
use crate::key::Field;
use crate::live::state::{CountedRunBuilder, Multiset, MultisetUpdate, Sign};
use crate::memory::Buffer;
use crate::shuffle::{Cursor, MapOutput};
use crate::{Dialect, Error, KeyLayout, Result, RowWriter};

/// The part that a chunk of removed rows has in its span. Rows that a scan reads are in part 0.
const REMOVED_PART: usize = 1;

/// A step that reads fewer chunks of text than this samples nothing, and sorts each worker's records at once.
const LEAST_SAMPLED_CHUNKS: u64 = 8;

/// What a stage keeps of one of its multisets.
#[derive(Clone, Copy, Default)]
pub(crate) struct Retention {
    /// The window of the scan whose rows make its records. They are then retracted by the epoch. With
    /// none, they come from an earlier stage, which retracts them.
    pub window: Option<WindowBounds>,
    /// Whether other stages read the same rows.
    pub is_shared: bool,
    /// How many records of each group are read, if not all are.
    pub first: Option<usize>,
    /// Whether later steps read its records. Otherwise the stage sees only each step's change.
    pub is_kept: bool,
}

/// Adds sorted records to the builders of a stage's multisets.
type Collect = Box<dyn FnMut(&mut Cursor<'_>, &mut [CountedRunBuilder]) -> Result<()>>;

/// A step's one item: what it does to each of a stage's multisets.
pub(super) type Updates<'scope> =
    timely::dataflow::Stream<'scope, Epoch, Vec<Rc<[MultisetUpdate]>>>;

#[must_use]
pub(crate) struct Stage<'scope> {
    pub(super) exchange: Exchange<'scope>,
    pub(super) retentions: Vec<Retention>,
    collect: Collect,
}

impl<'scope> Exchange<'scope> {
    /// The stage that keeps the records of signed rows, in the multiset that each one's tag names. Its
    /// layout must be [closed](KeyLayout::closed). A record's key there is its key and then its value.
    pub(crate) fn stage(mut self, retentions: Vec<Retention>) -> Stage<'scope> {
        if let [Retention { window: Some(_), first: Some(first), .. }] = retentions[..]
            && is_large_step(&self.graph)
        {
            self.inputs = self.inputs.into_iter().map(|keyed| keyed.first(first)).collect();
        }
        self.signed(false).stage_with(retentions, collect_signed)
    }

    /// As [`stage`](Self::stage), where each record is a group by itself, so that all workers get a share.
    pub(crate) fn ungrouped_stage(self, retentions: Vec<Retention>) -> Stage<'scope> {
        let layout = KeyLayout::group_by([Field::TEXT]);
        Self { layout, ..self }.signed(true).stage_with(retentions, collect_signed)
    }

    /// The stage whose multisets get what `collect` makes of the records, which are those of added rows.
    pub(crate) fn stage_with(
        self,
        retentions: Vec<Retention>,
        collect: impl FnMut(&mut Cursor<'_>, &mut [CountedRunBuilder]) -> Result<()> + 'static,
    ) -> Stage<'scope> {
        Stage { exchange: self, retentions, collect: Box::new(collect) }
    }

    fn signed(mut self, is_ungrouped: bool) -> Self {
        self.inputs = self.inputs.into_iter().map(|keyed| signed(keyed, is_ungrouped)).collect();
        self
    }
}

fn is_large_step(graph: &Graph<'_>) -> bool {
    graph.context.input_bytes() >= LEAST_SAMPLED_CHUNKS * graph.context.process.budget.chunk as u64
}

/// Has the mapper of `keyed` make each record all key, with its row's sign in its tag.
fn signed(mut keyed: Keyed<'_>, is_ungrouped: bool) -> Keyed<'_> {
    let mut map = keyed.map;
    keyed.map = Box::new(move |rows, scan, emitter, overflow, reject| {
        let (is_removed, mut done) =
            (rows.span.part == REMOVED_PART, emitter.map_output.records.len());
        let Overflow { full_at, is_sample, empty } = overflow;
        let mut sign_and_empty = |map_output: &mut MapOutput, position| {
            map_output.sign_records(done, is_removed, is_ungrouped);
            let outcome = empty(map_output, position);
            done = map_output.records.len();
            outcome
        };
        let overflow = Overflow { full_at, is_sample, empty: &mut sign_and_empty };
        let count = map(rows, scan, emitter, overflow, reject);
        emitter.map_output.sign_records(done, is_removed, is_ungrouped);
        count
    });
    keyed
}

fn collect_signed(cursor: &mut Cursor<'_>, builders: &mut [CountedRunBuilder]) -> Result<()> {
    cursor.for_each(|record| {
        let count = if record.tag() & 1 == 1 { -1 } else { 1 };
        builders[record.tag() >> 1].push(record.key(), record.group_key().len(), count)
    })
}

/// Takes the packed rows that a stage removes and adds.
pub(crate) struct SignedRowWriter<'a>([RowWriter<'a>; 2]);

impl<'a> SignedRowWriter<'a> {
    #[inline(always)]
    pub fn side(&mut self, sign: Sign) -> &mut RowWriter<'a> {
        &mut self.0[sign as usize]
    }

    /// Removes or adds `count` copies of what `write` writes.
    #[inline(always)]
    pub fn repeat(
        &mut self,
        (sign, count): (Sign, u64),
        mut write: impl FnMut(&mut RowWriter<'a>),
    ) {
        (0..count).for_each(|_| write(self.side(sign)));
    }
}

impl<'scope> Stage<'scope> {
    /// The signed rows that `update` writes, given what the step does to each multiset.
    pub fn update(
        self,
        name: &str,
        update: impl FnOnce(&[MultisetUpdate], &mut SignedRowWriter<'_>) -> Result<()> + 'static,
    ) -> Result<RowStream<'scope>> {
        let graph = self.exchange.graph.clone();
        let (from, piece) =
            (graph.context.first_position(), graph.context.process.budget.chunk / 2);
        Ok(produce(&graph, name, self.updates()?, move |updates| {
            pausable(move |pause| {
                let from = Cell::new(from);
                let send = |text: Buffer, part: usize| {
                    if !text.is_empty() {
                        let to = from.get() + text.len() as u64;
                        let span = Span { part, from: from.replace(to), to, ..Span::default() };
                        pause(Rows { text, dialect: Dialect::PACKED, span, ..Rows::default() });
                    }
                };
                let (mut remove, mut add) = (|text| send(text, REMOVED_PART), |text| send(text, 0));
                let mut out = SignedRowWriter([
                    RowWriter::in_pieces(Dialect::PACKED, 0, piece, &mut remove),
                    RowWriter::in_pieces(Dialect::PACKED, 0, piece, &mut add),
                ]);
                update(&updates, &mut out)?;
                let [removed, added] = out.0.map(RowWriter::into_text);
                send(removed, REMOVED_PART);
                send(added, 0);
                Ok(())
            })
        }))
    }

    /// The changes to all multisets, whose keys are packed rows, as they are.
    pub fn pass_on(self) -> Result<RowStream<'scope>> {
        self.update("Pass the changes on", |updates, out| {
            for update in updates {
                let mut change = update.read_change()?;
                change.open_all();
                while let Some(record) = change.next()? {
                    out.repeat(record.signed_change(), |out| out.line(record.key.bytes()));
                }
            }
            Ok(())
        })
    }

    /// Sorts the step's records, and adds them to the multisets.
    ///
    /// While a restart loads epochs, their records only wait, and its replay then shows them all at once.
    /// So no expression sees a mix of epochs that the job never had.
    pub(super) fn updates(self) -> Result<Updates<'scope>> {
        let Self { exchange, retentions, mut collect } = self;
        let graph = exchange.graph.clone();
        let (context, state) = (graph.context.clone(), LiveState::of(&graph)?);
        let multisets = graph.retained(|| new_multisets(&graph, &state, &retentions))?;
        let is_loading = graph.step_mode()?.kind == StepKind::Load;

        context.process.arena.expect_rounds();
        // The rows of an earlier stage come in its key order, so only a scan has a fair sample.
        let is_sampled =
            is_large_step(&graph) && retentions.iter().any(|retention| retention.window.is_some());
        // A mapper that waited for its turn would hold back the other readers of shared rows.
        let takes_turns = retentions.iter().all(|retention| !retention.is_shared);
        let arranged =
            Exchange { is_foreseen: !is_sampled, takes_turns, ..exchange }.by_worker(1).arrange();
        let planner = arranged.planner.clone().ok_or(Error::Aborted)?;
        if !is_sampled && planner.ranges().is_none() {
            planner.submit(true, planner.new_sample());
        }
        Ok(arranged.when_complete("Sort the change", move |store| {
            if let Some(store) = store {
                let bytes = (0..store.ranges()).map(|range| store.size(range)).sum();
                // An epoch is retracted whole, so none of its later records can ever be among the first.
                let builder = |own: &Retention| {
                    CountedRunBuilder::new(&state.block_store, bytes, own.window.and(own.first))
                };
                let mut builders: Vec<_> = retentions.iter().map(builder).collect();
                for_each_range(&context, &planner, store, |cursor| collect(cursor, &mut builders))?;
                for ((builder, own), multiset) in
                    builders.into_iter().zip(&retentions).zip(&*multisets)
                {
                    let epoch =
                        own.window.and_then(|window| window.oldest.and(Some(window.arriving)));
                    builder
                        .finish()?
                        .into_iter()
                        .for_each(|run| multiset.borrow_mut().receive(run, epoch));
                }
            }
            let update = |(multiset, own): (_, &Retention)| match is_loading {
                true => Ok(MultisetUpdate::unchanged(multiset)),
                false => MultisetUpdate::new(
                    multiset,
                    own.window.and_then(|own| own.oldest),
                    own.is_kept,
                ),
            };
            multisets.iter().zip(&retentions).map(update).collect()
        }))
    }
}

/// Empty multisets, which are compacted between steps.
fn new_multisets(
    graph: &Graph<'_>,
    state: &LiveState,
    retentions: &[Retention],
) -> Vec<Rc<RefCell<Multiset>>> {
    let new = |own: &Retention| {
        let only_grows = own.window.is_some_and(|window| window.oldest.is_none());
        Multiset::new(&state.block_store, own.first.filter(|_| only_grows))
    };
    let multisets: Vec<_> = retentions.iter().map(new).collect();
    let (compacted, abort) = (multisets.clone(), graph.context.process.abort.clone());
    state.idle_tasks.borrow_mut().push(Box::new(move || {
        abort.ok(compacted.iter().try_for_each(|multiset| multiset.borrow_mut().compact()));
    }));
    multisets
}

impl Graph<'_> {
    /// Whether this is the first step since the state was empty. Constant rows are added in it.
    pub(crate) fn is_first_step(&self) -> Result<bool> {
        Ok(self.retained(|| Cell::new(true))?.replace(false))
    }
}
