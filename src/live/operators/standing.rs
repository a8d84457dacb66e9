//! Dataflows that stay from step to step, and how a step's data gets into and out of them.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use differential_dataflow::{AsCollection, Data, VecCollection};
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::Concat;
use timely::dataflow::operators::generic::Operator;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::dataflow::operators::vec::{Map, ToStream};
use timely::dataflow::{InputHandle, Stream};
use timely::scheduling::Activator;
use timely::worker::Worker;

use super::set_aside::SetAsideResult;
use super::{StepKind, StepMode};
use crate::dataflow::{Epoch, Graph, Resident};
use crate::live::state::BlockStore;
use crate::{Error, Result};

/// What one worker of a live job keeps from step to step.
pub(crate) struct LiveState {
    /// The step that is being built or run.
    mode: Cell<StepMode>,
    /// How many of `retained` that step has asked for so far.
    next_retained: Cell<usize>,
    pub(super) block_store: Rc<BlockStore>,
    /// The standing dataflows and the facts, in the order in which every step asks for them.
    retained: RefCell<Vec<Rc<dyn Any>>>,
    /// Timely's numbers for the standing dataflows.
    dataflows: RefCell<Vec<usize>>,
    /// The work that is done between steps, when no output waits for it.
    pub(super) idle_tasks: RefCell<Vec<Box<dyn FnMut()>>>,
    /// For each sink, a result that its next update retracts.
    pub(super) set_aside_results: RefCell<VecDeque<SetAsideResult>>,
}

/// The input and output of a standing dataflow.
struct StandingDataflow<A: Clone + 'static, B> {
    number: usize,
    sender: RefCell<InputHandle<Epoch, CapacityContainerBuilder<Vec<A>>>>,
    exit: Rc<StandingOutput<B>>,
}

struct StandingOutput<B> {
    items: RefCell<Vec<B>>,
    /// The first epoch that may have more to come.
    frontier: Cell<Epoch>,
    /// Wakes the step's operator that waits for these items.
    reader: RefCell<Option<Activator>>,
}

impl LiveState {
    /// Readies the worker's state for the step whose `graph` is about to be built.
    pub fn begin(graph: &Graph<'_>, mode: StepMode) {
        let state = graph.context.state.resident_or(|| {
            let (next_retained, retained, dataflows, idle_tasks, set_aside_results) =
                Default::default();
            let (mode, block_store) = (Cell::new(mode), BlockStore::new(&graph.context.workspace));
            Self {
                mode,
                next_retained,
                block_store,
                retained,
                dataflows,
                idle_tasks,
                set_aside_results,
            }
        });
        if mode.starts_over {
            state.clear(&mut graph.scope.worker().clone());
        }
        state.mode.set(mode);
        state.next_retained.set(0);
    }

    /// The state of the worker that builds `graph`.
    pub fn of(graph: &Graph<'_>) -> Result<Rc<Self>> {
        let refuse = || Error::custom("only the dataflow of a live job's step keeps state");
        graph.context.state.resident().ok_or_else(refuse)
    }
}

impl Resident for LiveState {
    fn tidy(&self) {
        self.idle_tasks.borrow_mut().iter_mut().for_each(|task| task());
    }

    fn clear(&self, worker: &mut Worker) {
        self.idle_tasks.take();
        self.dataflows.take().into_iter().for_each(|dataflow| worker.drop_dataflow(dataflow));
        self.retained.take();
    }
}

impl<'scope> Graph<'scope> {
    /// Takes a step's `changes` through differential dataflow's own operators, which keep their state
    /// from epoch to epoch. Only the first step calls `build`.
    ///
    /// That state is outside `--memory` and never spills, so it suits what reducers have made small.
    pub fn standing<A: Data, B: Data>(
        &self,
        changes: Stream<'scope, Epoch, Vec<(A, isize)>>,
        build: impl for<'s> FnOnce(VecCollection<'s, Epoch, A>) -> VecCollection<'s, Epoch, B>,
    ) -> Result<Stream<'scope, Epoch, Vec<(B, isize)>>> {
        let stamp = |(data, count), epoch| (data, epoch, count);
        let unstamp = |(data, _, count)| (data, count);
        if self.step_mode()?.kind == StepKind::Batch {
            // No step follows, so the operators can end with this dataflow.
            let updates = changes.map(move |change| stamp(change, 0));
            return Ok(build(updates.as_collection()).inner.map(unstamp));
        }
        self.through_standing(changes, stamp, |updates| {
            build(updates.as_collection()).inner.map(unstamp)
        })
    }

    /// As [`standing`](Self::standing), with a second collection that holds the step's
    /// [`facts`](Self::facts).
    pub fn standing_with<A: Data, F: Data, B: Data>(
        &self,
        changes: Stream<'scope, Epoch, Vec<(A, isize)>>,
        facts: impl IntoIterator<Item = F>,
        build: impl for<'s> FnOnce(
            VecCollection<'s, Epoch, A>,
            VecCollection<'s, Epoch, F>,
        ) -> VecCollection<'s, Epoch, B>,
    ) -> Result<Stream<'scope, Epoch, Vec<(B, isize)>>> {
        let changes = changes.map(|(data, count)| ((Some(data), None), count));
        let facts = self.facts(facts.into_iter().collect())?;
        let facts = facts.map(|(fact, count)| ((None, Some(fact)), count));
        self.standing(changes.concat(facts), |both| {
            build(both.clone().flat_map(|(data, _)| data), both.flat_map(|(_, fact)| fact))
        })
    }

    /// How `facts` differ from those of the last step, for [`standing`](Self::standing). They are what a
    /// job knows without reading rows, such as the date. Every worker must give the same.
    pub fn facts<D: Data>(
        &self,
        facts: BTreeSet<D>,
    ) -> Result<Stream<'scope, Epoch, Vec<(D, isize)>>> {
        let shown = self.retained(RefCell::<BTreeSet<D>>::default)?;
        let is_silent = matches!(self.step_mode()?.kind, StepKind::Load | StepKind::SetAside);
        let mut changes = Vec::new();
        if self.context.index == 0 && !is_silent {
            let (before, now) = (shown.replace(facts), shown.borrow());
            changes.extend(before.difference(&now).map(|fact| (fact.clone(), -1)));
            changes.extend(now.difference(&before).map(|fact| (fact.clone(), 1)));
        }
        Ok(changes.to_stream(self.scope))
    }

    /// Gives `items` to a standing dataflow as one epoch, and returns what that makes of it.
    pub(super) fn through_standing<I: Clone + 'static, A: Clone + 'static, B: Clone + 'static>(
        &self,
        items: Stream<'scope, Epoch, Vec<I>>,
        stamp: impl Fn(I, Epoch) -> A + 'static,
        build: impl for<'s> FnOnce(Stream<'s, Epoch, Vec<A>>) -> Stream<'s, Epoch, Vec<B>>,
    ) -> Result<Stream<'scope, Epoch, Vec<B>>> {
        let state = LiveState::of(self)?;
        let ends = self.retained(|| self.standing_dataflow(&state, build))?;
        let name = format!("Through standing dataflow {}", ends.number);
        let mut operator = OperatorBuilder::new(name, self.scope);
        let mut input = operator.new_input(items, Pipeline);
        let (mut output, stream) = operator.new_output::<Vec<B>>();
        let activator = self.scope.activator_for(operator.operator_info().address);
        ends.exit.reader.replace(Some(activator));
        let epoch = *ends.sender.borrow().time();
        operator.build(move |mut capabilities| {
            move |frontiers| {
                let (mut sender, exit) = (ends.sender.borrow_mut(), &ends.exit);
                input.for_each(|_, items| {
                    items.drain(..).for_each(|item| sender.send(stamp(item, epoch)));
                });
                if frontiers[0].is_empty() {
                    sender.advance_to(epoch + 1);
                }
                if let Some(capability) = capabilities.pop_if(|_| exit.frontier.get() > epoch) {
                    output.activate().give(&capability, &mut exit.items.take());
                    exit.reader.take();
                }
            }
        });
        Ok(stream)
    }

    fn standing_dataflow<A: Clone + 'static, B: Clone + 'static>(
        &self,
        state: &LiveState,
        build: impl for<'s> FnOnce(Stream<'s, Epoch, Vec<A>>) -> Stream<'s, Epoch, Vec<B>>,
    ) -> StandingDataflow<A, B> {
        let mut worker = self.scope.worker().clone();
        let (dataflow, mut sender) = (worker.next_dataflow_index(), InputHandle::new());
        let (items, frontier, reader) = Default::default();
        let exit = Rc::new(StandingOutput { items, frontier, reader });
        let own = Rc::clone(&exit);
        worker.dataflow(|scope| {
            build(sender.to_stream(scope)).sink(Pipeline, "To the step", move |(input, upper)| {
                input.for_each(|_, items| own.items.borrow_mut().append(items));
                own.frontier.set(upper.frontier().first().copied().unwrap_or(Epoch::MAX));
                own.reader.borrow().iter().for_each(Activator::activate);
            });
        });
        state.dataflows.borrow_mut().push(dataflow);
        StandingDataflow { number: dataflow, sender: sender.into(), exit }
    }

    /// The value that the first step had `make` at this point of building its graph.
    pub(super) fn retained<T: 'static>(&self, make: impl FnOnce() -> T) -> Result<Rc<T>> {
        let state = LiveState::of(self)?;
        let nth = state.next_retained.replace(state.next_retained.get() + 1);
        if nth == state.retained.borrow().len() {
            let made = Rc::new(make());
            state.retained.borrow_mut().push(made);
        }
        let differs = |_| Error::custom("every epoch of a live job must build the same graph");
        Rc::clone(&state.retained.borrow()[nth]).downcast().map_err(differs)
    }

    pub(super) fn step_mode(&self) -> Result<StepMode> {
        LiveState::of(self).map(|state| state.mode.get())
    }
}
