//! What a step does to a reducer's rows, on its way to an output.

use std::cell::OnceCell;
use std::rc::Rc;

use corosensei::CoroutineResult;
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::generic::Operator;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::change_record::{buffer_changes, changed_line, push_change};
use super::reviser::Reviser;
use super::tally::Tally;
use super::walker::{Walker, chunk};
use super::{Kept, Purpose};
use crate::dataflow::{Epoch, Exchange, Graph, RangePlanner, RowStream};
use crate::files::{Output, Rows};
use crate::format::text::Cell;
use crate::key::Field;
use crate::live::state::{Pass, Presence, Sign, Status};
use crate::memory::Buffer;
use crate::{KeyLayout, Partition, Result, RowWriter};

type Cells = Vec<Vec<u8>>;

/// The rows that a step removes from a reducer's result, and those that it adds.
#[must_use]
pub struct Changes<'scope> {
    pub(super) kept: Kept<'scope>,
    pub(super) reviser: Reviser,
}

impl<'scope> Changes<'scope> {
    /// Lets `passes` spare the reducer those records whose rows cannot change.
    pub(crate) fn in_passes(
        mut self,
        passes: impl Fn(Presence, Sign) -> [Pass; 2] + 'static,
    ) -> Self {
        self.reviser.passes = Box::new(passes);
        self
    }

    /// Writes them to the step's `output` as `bykey diff` would, in order of their groups.
    pub fn sink(self, partition: Partition, output: &Output) -> Result<()> {
        match self.kept.graph.round()?.purpose {
            Purpose::Load | Purpose::Recall => {}
            Purpose::Withdraw => self.withdraw(),
            purpose @ (Purpose::Answer | Purpose::Report) => {
                self.answer(purpose, partition, output)
            }
        }
        Ok(())
    }

    /// Sets the whole result aside, for the next answer to take back.
    fn withdraw(self) {
        let Self { kept: Kept { standing, deltas, .. }, reviser } = self;
        let mut reviser = Some(reviser);
        deltas.sink(Pipeline, "Set the result aside", move |(input, _)| {
            input.for_each(|_, deltas| {
                let result = deltas.pop().map(|delta| delta.whole(Status::Retracted));
                standing.withdrawn.borrow_mut().extend(reviser.take().zip(result));
            })
        });
    }

    fn answer(self, purpose: Purpose, partition: Partition, output: &Output) {
        let Self { kept: Kept { graph, standing, layout, deltas }, reviser } = self;
        let context = graph.context.clone();
        let mut operator = OperatorBuilder::new("Reduce before and after".into(), graph.scope);
        let mut input = operator.new_input(deltas, Pipeline);
        let (mut port, stream) = operator.new_output::<Rows>();
        let (records, demand) = RowStream::paced(&graph, &operator, stream);
        let (changes_layout, planner) = (layout.of_changes(), Rc::new(OnceCell::new()));
        let withdrawn = standing.withdrawn.borrow_mut().pop_front();
        let is_whole = purpose == Purpose::Report || withdrawn.is_some();
        let walker = Walker { context: context.clone(), layout, dialect: output.dialect() };
        let (mut waiting, mut walk) = (Some((walker, withdrawn, reviser)), None);
        let own_planner = Rc::clone(&planner);
        operator.build(move |mut capabilities| {
            move |_| {
                context.attempt(|| {
                    let mut arrived = None;
                    input.for_each(|_, deltas| arrived = deltas.pop());
                    if let Some(delta) = arrived {
                        let (walker, withdrawn, reviser) =
                            waiting.take().expect("a round has one revision");
                        let delta = if is_whole { delta.whole(Status::Inserted) } else { delta };
                        let tasks: Vec<_> =
                            withdrawn.into_iter().chain([(reviser, delta)]).collect();
                        let planner: &Rc<RangePlanner> =
                            own_planner.get().expect("the job has not failed");
                        walker.sample(&tasks, planner)?;
                        walk = Some(walker.start(tasks)?);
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
        write(exchange.partition(partition, output), purpose, output).map(|own| planner.set(own));
    }
}

impl<'scope> Graph<'scope> {
    /// Writes the `changes` that [standing](Self::standing) operators made to the step's `output`. A row
    /// is its cells, and the first `keys` of them order the rows, as text.
    pub fn sink_changes(
        &self,
        changes: Stream<'scope, Epoch, Vec<(Cells, isize)>>,
        keys: usize,
        partition: Partition,
        output: &Output,
    ) -> Result<()> {
        let (purpose, context) = (self.round()?.purpose, self.context.clone());
        if !purpose.writes() {
            return Ok(());
        }
        let mut operator = OperatorBuilder::new("Spell the changes".into(), self.scope);
        let mut input = operator.new_input(changes, Pipeline);
        let (mut port, stream) = operator.new_output::<Rows>();
        let (dialect, text) = (output.dialect(), KeyLayout::group_by([Field::TEXT]));
        let spell = move |(cells, count): (Cells, isize), records: &mut Vec<u8>| {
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
                        changes.drain(..).try_for_each(|change| spell(change, &mut records))?;
                        port.activate().give(&time, &mut chunk(records, &mut from));
                        Ok(())
                    })
                })
            }
        });
        let records = RowStream::unpaced(self, stream);
        let layout = KeyLayout::group_by(vec![Field::TEXT; keys]).of_changes();
        write(ordering(records, layout).partition(partition, output), purpose, output);
        Ok(())
    }
}

/// The exchange that brings equal lines of such chunks together.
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
fn write(exchange: Exchange<'_>, purpose: Purpose, output: &Output) -> Option<Rc<RangePlanner>> {
    let arranged = exchange.arrange();
    let (planner, spool) = (arranged.planner.clone(), arranged.graph.spool());
    let mut tally =
        if purpose == Purpose::Answer { Tally::new(spool) } else { Tally::plain(spool) };
    arranged
        .reduce_streaming(output.dialect(), move |group, out| {
            tally.reduce(group, changed_line, out)
        })
        .sink(output);
    planner
}
