//! Dataflows that stand while rounds come and go, and the way into and out of them.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, VecDeque};
use std::rc::Rc;

use differential_dataflow::{AsCollection, Data, VecCollection};
use timely::container::CapacityContainerBuilder;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::generic::Operator;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use timely::dataflow::operators::vec::{Map, ToStream};
use timely::dataflow::{InputHandle, Stream};
use timely::scheduling::Activator;
use timely::worker::Worker;

use super::reviser::Reviser;
use super::{Purpose, Round};
use crate::dataflow::{Epoch, Graph, Resident};
use crate::live::state::{BlockStore, Delta};
use crate::{Error, Result};

/// What one worker keeps for as long as its job runs.
pub(crate) struct Standing {
    /// The round that is being built or run.
    round: Cell<Round>,
    /// How many of `lasting` that round has asked for.
    next_lasting: Cell<usize>,
    pub(super) block_store: Rc<BlockStore>,
    /// The [`Section`]s and piles, in the order in which every round asks for them.
    lasting: RefCell<Vec<Rc<dyn Any>>>,
    /// The sections' numbers.
    dataflows: RefCell<Vec<usize>>,
    /// What is done between rounds.
    pub(super) chores: RefCell<Vec<Box<dyn FnMut()>>>,
    /// For each sink, a result that its next answer takes back.
    pub(super) withdrawn: RefCell<VecDeque<(Reviser, Delta)>>,
}

/// The two ends of a standing dataflow.
struct Section<A: Clone + 'static, B> {
    dataflow: usize,
    entrance: RefCell<InputHandle<Epoch, CapacityContainerBuilder<Vec<A>>>>,
    exit: Rc<Exit<B>>,
}

struct Exit<B> {
    items: RefCell<Vec<B>>,
    /// The first epoch that may have more to come.
    frontier: Cell<Epoch>,
    /// The round's operator.
    reader: RefCell<Option<Activator>>,
}

impl Standing {
    /// Readies the worker's state for `round`, whose `graph` is about to be built.
    pub fn begin(graph: &Graph<'_>, round: Round) {
        let standing = graph.context.state.resident_or(|| {
            let (next_lasting, lasting, dataflows, chores, withdrawn) = Default::default();
            let (round, block_store) =
                (Cell::new(round), BlockStore::new(&graph.context.workspace));
            Self { round, next_lasting, block_store, lasting, dataflows, chores, withdrawn }
        });
        if round.starts_over {
            standing.clear(&mut graph.scope.worker().clone());
        }
        standing.round.set(round);
        standing.next_lasting.set(0);
    }

    /// The state of the worker that builds `graph`.
    pub fn of(graph: &Graph<'_>) -> Result<Rc<Self>> {
        let refuse = || Error::custom("only the dataflow of a live job's step keeps state");
        graph.context.state.resident().ok_or_else(refuse)
    }
}

impl Resident for Standing {
    fn tidy(&self) {
        self.chores.borrow_mut().iter_mut().for_each(|chore| chore());
    }

    fn clear(&self, worker: &mut Worker) {
        self.chores.take();
        self.dataflows.take().into_iter().for_each(|dataflow| worker.drop_dataflow(dataflow));
        self.lasting.take();
    }
}

impl<'scope> Graph<'scope> {
    /// Takes a round's `changes` through differential dataflow's own operators, which keep their state
    /// from epoch to epoch. Only the first round calls `build`.
    ///
    /// That state is outside `--memory` and never spills, so it suits what reducers have made small.
    pub fn standing<A: Data, B: Data>(
        &self,
        changes: Stream<'scope, Epoch, Vec<(A, isize)>>,
        build: impl for<'s> FnOnce(VecCollection<'s, Epoch, A>) -> VecCollection<'s, Epoch, B>,
    ) -> Result<Stream<'scope, Epoch, Vec<(B, isize)>>> {
        let date = |(data, count), epoch| (data, epoch, count);
        self.through_standing(changes, date, |updates| {
            build(updates.as_collection()).inner.map(|(data, _, count)| (data, count))
        })
    }

    /// How `facts` differ from those of the last step, for [`standing`](Self::standing). They are what a
    /// job knows without reading rows, such as the date. Every worker must give the same.
    pub fn facts<D: Data>(
        &self,
        facts: BTreeSet<D>,
    ) -> Result<Stream<'scope, Epoch, Vec<(D, isize)>>> {
        let shown = self.lasting(RefCell::<BTreeSet<D>>::default)?;
        let is_silent = matches!(self.round()?.purpose, Purpose::Load | Purpose::Withdraw);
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
        date: impl Fn(I, Epoch) -> A + 'static,
        build: impl for<'s> FnOnce(Stream<'s, Epoch, Vec<A>>) -> Stream<'s, Epoch, Vec<B>>,
    ) -> Result<Stream<'scope, Epoch, Vec<B>>> {
        let standing = Standing::of(self)?;
        let section = self.lasting(|| self.section(&standing, build))?;
        let name = format!("Through standing dataflow {}", section.dataflow);
        let mut operator = OperatorBuilder::new(name, self.scope);
        let mut input = operator.new_input(items, Pipeline);
        let (mut output, stream) = operator.new_output::<Vec<B>>();
        let activator = self.scope.activator_for(operator.operator_info().address);
        section.exit.reader.replace(Some(activator));
        let epoch = *section.entrance.borrow().time();
        operator.build(move |mut capabilities| {
            move |frontiers| {
                let (mut entrance, exit) = (section.entrance.borrow_mut(), &section.exit);
                input.for_each(|_, items| {
                    items.drain(..).for_each(|item| entrance.send(date(item, epoch)));
                });
                if frontiers[0].is_empty() {
                    entrance.advance_to(epoch + 1);
                }
                if let Some(capability) = capabilities.pop_if(|_| exit.frontier.get() > epoch) {
                    output.activate().give(&capability, &mut exit.items.take());
                    exit.reader.take();
                }
            }
        });
        Ok(stream)
    }

    fn section<A: Clone + 'static, B: Clone + 'static>(
        &self,
        standing: &Standing,
        build: impl for<'s> FnOnce(Stream<'s, Epoch, Vec<A>>) -> Stream<'s, Epoch, Vec<B>>,
    ) -> Section<A, B> {
        let mut worker = self.scope.worker().clone();
        let (dataflow, mut entrance) = (worker.next_dataflow_index(), InputHandle::new());
        let (items, frontier, reader) = Default::default();
        let exit = Rc::new(Exit { items, frontier, reader });
        let own = Rc::clone(&exit);
        worker.dataflow(|scope| {
            build(entrance.to_stream(scope)).sink(
                Pipeline,
                "To the round",
                move |(input, upper)| {
                    input.for_each(|_, items| own.items.borrow_mut().append(items));
                    own.frontier.set(upper.frontier().first().copied().unwrap_or(Epoch::MAX));
                    own.reader.borrow().iter().for_each(Activator::activate);
                },
            );
        });
        standing.dataflows.borrow_mut().push(dataflow);
        Section { dataflow, entrance: entrance.into(), exit }
    }

    /// What the first round had `make` at this point of building its graph.
    pub(super) fn lasting<T: 'static>(&self, make: impl FnOnce() -> T) -> Result<Rc<T>> {
        let standing = Standing::of(self)?;
        let nth = standing.next_lasting.replace(standing.next_lasting.get() + 1);
        if nth == standing.lasting.borrow().len() {
            let made = Rc::new(make());
            standing.lasting.borrow_mut().push(made);
        }
        let differs = |_| Error::custom("every epoch of a live job must build the same graph");
        Rc::clone(&standing.lasting.borrow()[nth]).downcast().map_err(differs)
    }

    pub(super) fn round(&self) -> Result<Round> {
        Standing::of(self).map(|standing| standing.round.get())
    }
}
