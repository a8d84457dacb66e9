//! What a step does to a reducer's rows, on its way to an output.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::generic::Operator;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::change_encoder::{ChangeEncoder, chunk};
use super::change_record::{buffer_changes, changed_line, push_change};
use super::consolidate::Consolidator;
use super::delta_reducer::DeltaReducer;
use super::produce::produce;
use super::set_aside::SetAsideResult;
use super::{Kept, StepKind, StepMode};
use crate::dataflow::{Epoch, Exchange, Graph, Pausable, RangePlanner, RowStream};
use crate::files::{Output, Rows};
use crate::format::text::Cell;
use crate::key::Field;
use crate::live::state::{Delta, Pass, PresentTags, Sign, Status};
use crate::memory::Buffer;
use crate::{KeyLayout, Partition, Result, RowWriter};

type RowCells = Vec<Vec<u8>>;

/// The rows that a step removes from a reducer's result, and those that it adds.
#[must_use]
pub struct Changes<'scope> {
    pub(super) kept: Kept<'scope>,
    pub(super) reducer: DeltaReducer,
    /// Whether a snapshot has a group's rows as the reducer writes them, and not in the order of their lines.
    pub(super) is_in_reducer_order: bool,
}

/// How a step writes its records.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WrittenAs {
    /// Each line that is removed or added, behind its count.
    Counts,
    /// A whole result, with each group's lines in their order.
    Lines,
    /// A whole result, in the order of the records' keys.
    OrderedRows,
}

impl StepMode {
    fn written_as(self) -> WrittenAs {
        if self.kind == StepKind::Batch || self.is_snapshot {
            WrittenAs::Lines
        } else {
            WrittenAs::Counts
        }
    }
}

impl<'scope> Changes<'scope> {
    /// Has `passes` choose the records that the reducer sees, so that it can skip those whose rows
    /// cannot change.
    pub(crate) fn in_passes(
        mut self,
        passes: impl Fn(PresentTags, Sign) -> [Pass; 2] + 'static,
    ) -> Self {
        self.reducer.passes = Box::new(passes);
        self
    }

    /// Has a snapshot keep the order in which the reducer writes each group's rows.
    pub(crate) fn in_reducer_order(self) -> Self {
        Self { is_in_reducer_order: true, ..self }
    }

    /// Writes them to the step's `output` as `bykey diff` would, in order of their groups. Under `--snapshot`
    /// it writes the whole result.
    pub fn sink(self, partition: Partition, output: &Output) -> Result<()> {
        let mode = self.kept.graph.step_mode()?;
        match mode.kind {
            StepKind::SetAside if !mode.is_snapshot => self.set_aside(),
            StepKind::Load | StepKind::Replay | StepKind::SetAside => {}
            StepKind::Update | StepKind::Batch => self.update(mode, partition, output),
        }
        Ok(())
    }

    /// Sets the whole result aside, for the next update to retract.
    fn set_aside(self) {
        let Self { kept: Kept { state, deltas, layout, .. }, reducer, .. } = self;
        let mut reducer = Some(reducer);
        deltas.sink(Pipeline, "Set the result aside", move |(input, _)| {
            input.for_each(|_, deltas| {
                let result = deltas.pop().map(|delta| delta.whole(Status::Retracted));
                let result = reducer.take().zip(result).map(|(reducer, delta)| {
                    SetAsideResult::Reduced(reducer, delta, layout.clone())
                });
                state.set_aside_results.borrow_mut().extend(result);
            })
        });
    }

    fn update(self, mode: StepMode, partition: Partition, output: &Output) {
        let Self { kept: Kept { graph, state, layout, deltas }, reducer, is_in_reducer_order } =
            self;
        let written = match mode.written_as() {
            WrittenAs::Lines if is_in_reducer_order && mode.is_snapshot => WrittenAs::OrderedRows,
            written => written,
        };
        let (changes_layout, context) = (layout.of_changes(), graph.context.clone());
        let set_aside = state.set_aside_results.borrow_mut().pop_front();
        let is_whole = written != WrittenAs::Counts || set_aside.is_some();
        let encoder = ChangeEncoder { context, layout, dialect: output.dialect(), written };
        let start = move |delta: Delta, planner: &_| {
            let delta = if is_whole { delta.whole(Status::Inserted) } else { delta };
            encoder.start(set_aside, (reducer, delta), planner)
        };
        let name = "Reduce before and after";
        order_and_write(
            &graph,
            (name, deltas, start),
            (changes_layout, written),
            partition,
            output,
        );
    }
}

/// Sorts and writes the chunks of records that `start` makes of a step's one `item`. Their keys have `layout`.
/// `start` must give the planner a sample of their groups.
pub(super) fn order_and_write<'scope, T: Clone + 'static>(
    graph: &Graph<'scope>,
    (name, item, start): (
        &str,
        Stream<'scope, Epoch, Vec<T>>,
        impl FnOnce(T, &RangePlanner) -> Result<Pausable<Rows, Result<()>>> + 'static,
    ),
    (layout, written): (KeyLayout, WrittenAs),
    partition: Partition,
    output: &Output,
) {
    let planner = Rc::new(OnceCell::<Rc<RangePlanner>>::new());
    let own = Rc::clone(&planner);
    let start = move |item| start(item, own.get().expect("the job has not failed"));
    let exchange = ordering(produce(graph, name, item, start), layout);
    let exchange = Exchange { is_foreseen: true, ..exchange }.partition(partition, output);
    write(exchange, written, output).map(|own| planner.set(own));
}

impl<'scope> Graph<'scope> {
    /// Writes the `changes` that [standing](Self::standing) operators made to the step's `output`. A row
    /// is its cells, and the first `keys` of them order the rows, as text.
    ///
    /// Under `--snapshot` it writes all rows that the changes add up to, which it keeps outside `--memory`.
    pub fn sink_changes(
        &self,
        changes: Stream<'scope, Epoch, Vec<(RowCells, isize)>>,
        keys: usize,
        partition: Partition,
        output: &Output,
    ) -> Result<()> {
        let (mode, context) = (self.step_mode()?, self.context.clone());
        let changes = if mode.is_snapshot { self.added_up(changes, mode)? } else { changes };
        if !mode.kind.writes() {
            return Ok(());
        }
        let mut operator = OperatorBuilder::new("Format the changes".into(), self.scope);
        let mut input = operator.new_input(changes, Pipeline);
        let (mut port, stream) = operator.new_output::<Rows>();
        let (dialect, text) = (output.dialect(), KeyLayout::group_by([Field::TEXT]));
        let encode = move |(cells, count): (RowCells, isize), records: &mut Vec<u8>| {
            let (mut key, mut line) = (Vec::new(), RowWriter::whole(dialect));
            cells.iter().take(keys).for_each(|cell| text.close_group(cell, &mut key));
            line.row(cells.iter().map(Cell::from))?;
            let (line, sign) =
                (line.into_text(), if count < 0 { Sign::Removed } else { Sign::Added });
            (0..count.abs())
                .for_each(|_| push_change(&key, &line[..line.len() - 1], sign, records));
            Ok(())
        };
        let mut from = context.first_position();
        operator.build(move |_| {
            move |_| {
                input.for_each(|time, changes| {
                    context.attempt(|| {
                        let mut records = Buffer::default();
                        changes.drain(..).try_for_each(|change| encode(change, &mut records))?;
                        port.activate().give(&time, &mut chunk(records, &mut from));
                        Ok(())
                    })
                })
            }
        });
        let records = RowStream::unpaced(self, stream);
        let layout = KeyLayout::group_by(vec![Field::TEXT; keys]).of_changes();
        write(ordering(records, layout).partition(partition, output), mode.written_as(), output);
        Ok(())
    }

    /// In a step that writes, the sum of all `changes` that this worker has had.
    fn added_up(
        &self,
        changes: Stream<'scope, Epoch, Vec<(RowCells, isize)>>,
        mode: StepMode,
    ) -> Result<Stream<'scope, Epoch, Vec<(RowCells, isize)>>> {
        let rows = self.retained(RefCell::<BTreeMap<RowCells, isize>>::default)?;
        let mut operator = OperatorBuilder::new("Add up the changes".into(), self.scope);
        let mut input = operator.new_input(changes, Pipeline);
        let (mut port, stream) = operator.new_output::<Vec<(RowCells, isize)>>();
        operator.build(move |mut capabilities| {
            move |frontiers| {
                let mut rows = rows.borrow_mut();
                input.for_each(|_, changes| {
                    changes
                        .drain(..)
                        .for_each(|(row, count)| *rows.entry(row).or_default() += count)
                });
                if let Some(capability) = capabilities.pop_if(|_| frontiers[0].is_empty()) {
                    rows.retain(|_, count| *count != 0);
                    if mode.kind.writes() {
                        port.activate().give(&capability, &mut Vec::from_iter(rows.clone()));
                    }
                }
            }
        });
        Ok(stream)
    }
}

/// The exchange that sorts chunks of change `records`, and so brings equal lines together.
fn ordering(records: RowStream<'_>, layout: KeyLayout) -> Exchange<'_> {
    let graph = records.graph.clone();
    let mut keyed = records.key(|_, _| Ok(()));
    keyed.map = Box::new(|rows, _, emitter, overflow, _| {
        buffer_changes(&rows.text, &mut emitter.map_output, |map_output, offset| {
            if map_output.weight() < overflow.full_at {
                return Ok(());
            }
            (overflow.empty)(map_output, rows.span.from + offset as u64)
        })
        .map(|()| 0)
    });
    graph.exchange([keyed], layout)
}

/// Writes the records, where equal lines are added up. Returns the exchange's planner, unless the job has
/// failed.
fn write(exchange: Exchange<'_>, written: WrittenAs, output: &Output) -> Option<Rc<RangePlanner>> {
    let arranged = exchange.arrange();
    let (planner, spool) = (arranged.planner.clone(), arranged.graph.spool());
    let mut consolidator = match written {
        WrittenAs::Counts => Consolidator::new(spool),
        WrittenAs::Lines => Consolidator::plain(spool),
        WrittenAs::OrderedRows => {
            arranged.values(output.dialect()).sink(output);
            return planner;
        }
    };
    arranged
        .reduce_streaming(output.dialect(), move |group, out| {
            consolidator.reduce(group, changed_line, out)
        })
        .sink(output);
    planner
}
