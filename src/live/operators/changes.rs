//! What a step does to a reducer's rows, on its way to an output.

use std::cell::OnceCell;
use std::rc::Rc;

use corosensei::CoroutineResult;
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::generic::Operator;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::change_encoder::{ChangeEncoder, chunk};
use super::change_record::{buffer_changes, changed_line, push_change};
use super::consolidate::Consolidator;
use super::delta_reducer::DeltaReducer;
use super::{Kept, StepKind};
use crate::dataflow::{Epoch, Exchange, Graph, RangePlanner, RowStream};
use crate::files::{Output, Rows};
use crate::format::text::Cell;
use crate::key::Field;
use crate::live::state::{Pass, PresentTags, Sign, Status};
use crate::memory::Buffer;
use crate::{KeyLayout, Partition, Result, RowWriter};

type RowCells = Vec<Vec<u8>>;

/// The rows that a step removes from a reducer's result, and those that it adds.
#[must_use]
pub struct Changes<'scope> {
    pub(super) kept: Kept<'scope>,
    pub(super) reducer: DeltaReducer,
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

    /// Writes them to the step's `output` as `bykey diff` would, in order of their groups.
    pub fn sink(self, partition: Partition, output: &Output) -> Result<()> {
        match self.kept.graph.step_mode()?.kind {
            StepKind::Load | StepKind::Replay => {}
            StepKind::SetAside => self.set_aside(),
            kind @ (StepKind::Update | StepKind::Batch) => self.update(kind, partition, output),
        }
        Ok(())
    }

    /// Sets the whole result aside, for the next update to retract.
    fn set_aside(self) {
        let Self { kept: Kept { state, deltas, .. }, reducer } = self;
        let mut reducer = Some(reducer);
        deltas.sink(Pipeline, "Set the result aside", move |(input, _)| {
            input.for_each(|_, deltas| {
                let result = deltas.pop().map(|delta| delta.whole(Status::Retracted));
                state.set_aside_results.borrow_mut().extend(reducer.take().zip(result));
            })
        });
    }

    fn update(self, kind: StepKind, partition: Partition, output: &Output) {
        let Self { kept: Kept { graph, state, layout, deltas }, reducer } = self;
        let context = graph.context.clone();
        let mut operator = OperatorBuilder::new("Reduce before and after".into(), graph.scope);
        let mut input = operator.new_input(deltas, Pipeline);
        let (mut port, stream) = operator.new_output::<Rows>();
        let (records, demand) = RowStream::paced(&graph, &operator, stream);
        let (changes_layout, planner) = (layout.of_changes(), Rc::new(OnceCell::new()));
        let set_aside = state.set_aside_results.borrow_mut().pop_front();
        let is_whole = kind == StepKind::Batch || set_aside.is_some();
        let encoder = ChangeEncoder { context: context.clone(), layout, dialect: output.dialect() };
        let (mut waiting, mut walk) = (Some((encoder, set_aside, reducer)), None);
        let own_planner = Rc::clone(&planner);
        operator.build(move |mut capabilities| {
            move |_| {
                context.attempt(|| {
                    let mut arrived = None;
                    input.for_each(|_, deltas| arrived = deltas.pop());
                    if let Some(delta) = arrived {
                        let (encoder, set_aside, reducer) =
                            waiting.take().expect("a step has one delta");
                        let delta = if is_whole { delta.whole(Status::Inserted) } else { delta };
                        let tasks: Vec<_> =
                            set_aside.into_iter().chain([(reducer, delta)]).collect();
                        let planner: &Rc<RangePlanner> =
                            own_planner.get().expect("the job has not failed");
                        encoder.sample(&tasks, planner)?;
                        walk = Some(encoder.start(tasks)?);
                    }
                    match walk.as_mut().filter(|_| demand.is_open()).map(|walk| walk.resume(())) {
                        Some(CoroutineResult::Yield(mut records)) => {
                            port.activate().give(&capabilities[0], &mut records);
                            demand.produced();
                        }
                        Some(CoroutineResult::Return(outcome)) => {
                            outcome?;
                            walk = None;
                            capabilities.clear();
                        }
                        None => {}
                    }
                    Ok(())
                })
            }
        });
        let exchange = Exchange { is_foreseen: true, ..ordering(records, changes_layout) };
        write(exchange.partition(partition, output), kind, output).map(|own| planner.set(own));
    }
}

impl<'scope> Graph<'scope> {
    /// Writes the `changes` that [standing](Self::standing) operators made to the step's `output`. A row
    /// is its cells, and the first `keys` of them order the rows, as text.
    pub fn sink_changes(
        &self,
        changes: Stream<'scope, Epoch, Vec<(RowCells, isize)>>,
        keys: usize,
        partition: Partition,
        output: &Output,
    ) -> Result<()> {
        let (kind, context) = (self.step_mode()?.kind, self.context.clone());
        if !kind.writes() {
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
        write(ordering(records, layout).partition(partition, output), kind, output);
        Ok(())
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

/// Adds up equal lines and writes them. Returns the exchange's planner, unless the job has failed.
fn write(exchange: Exchange<'_>, kind: StepKind, output: &Output) -> Option<Rc<RangePlanner>> {
    let arranged = exchange.arrange();
    let (planner, spool) = (arranged.planner.clone(), arranged.graph.spool());
    let mut consolidator = if kind == StepKind::Update {
        Consolidator::new(spool)
    } else {
        Consolidator::plain(spool)
    };
    arranged
        .reduce_streaming(output.dialect(), move |group, out| {
            consolidator.reduce(group, changed_line, out)
        })
        .sink(output);
    planner
}
