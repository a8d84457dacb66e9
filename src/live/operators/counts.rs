//! Counts the values that reducers find, for standing dataflows.

use std::hash::Hash;

use foldhash::HashMap;
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::{Changes, Kept, StepKind};
use crate::dataflow::Epoch;
use crate::live::state::{Delta, Pass, Sign, Status};
use crate::{Group, Result, Row};

/// Takes the values that a reducer of [`Kept::counts`] finds.
pub struct Counts<D> {
    counts: HashMap<D, isize>,
    /// Whether the current group is shown as it was before the step, or as it is after it.
    sign: Sign,
}

impl<D: Clone + Eq + Hash> Counts<D> {
    /// Counts `value` once for the current group. Only a new value is cloned.
    #[inline(always)]
    pub fn add(&mut self, value: &D) {
        let change = self.sign.count();
        match self.counts.get_mut(value) {
            Some(count) => *count += change,
            None => _ = self.counts.insert(value.clone(), change),
        }
    }
}

impl<'scope> Kept<'scope> {
    /// The values that `find` adds for the groups, each with the step's change in its count, for
    /// [`Graph::standing`](crate::Graph::standing). It sees groups as [`reduce`](Self::reduce) shows them.
    ///
    /// A worker adds up equal values in memory, so there should be few different ones.
    pub fn counts<D: Clone + Eq + Hash + 'static>(
        &self,
        mut find: impl FnMut(&mut Group<'_, '_>, &mut Counts<D>) -> Result<()> + 'static,
    ) -> Result<Stream<'scope, Epoch, Vec<(D, isize)>>> {
        self.clone().count_with(move |delta, counts| {
            delta.walk(&|_, _| Pass::WHOLE, &mut |sign, cursor| {
                counts.sign = sign;
                cursor.for_each_group(
                    #[inline(always)]
                    |group| find(group, counts),
                )
            })
        })
    }

    /// Has `count` go through the records that standing dataflows have not yet been told of.
    fn count_with<D: Clone + 'static>(
        self,
        mut count: impl FnMut(&Delta, &mut Counts<D>) -> Result<()> + 'static,
    ) -> Result<Stream<'scope, Epoch, Vec<(D, isize)>>> {
        self.find_changes(move |delta| {
            let mut all = Counts { counts: HashMap::default(), sign: Sign::Added };
            count(delta, &mut all)?;
            Ok(all.counts.into_iter().filter(|&(_, count)| count != 0).collect())
        })
    }

    /// The changes that `find` makes of the records that standing dataflows have not yet been told of.
    pub(super) fn find_changes<D: Clone + 'static>(
        self,
        mut find: impl FnMut(&Delta) -> Result<Vec<(D, isize)>> + 'static,
    ) -> Result<Stream<'scope, Epoch, Vec<(D, isize)>>> {
        let Self { graph, deltas, .. } = self;
        let (kind, context) = (graph.step_mode()?.kind, graph.context);
        let name = "Reduce before and after, and count".into();
        let mut operator = OperatorBuilder::new(name, graph.scope);
        let mut input = operator.new_input(deltas, Pipeline);
        let (mut port, stream) = operator.new_output::<Vec<(D, isize)>>();
        let mut changes = move |delta: Delta| match kind {
            StepKind::Load | StepKind::SetAside => Ok(Vec::new()),
            StepKind::Replay | StepKind::Batch => find(&delta.whole(Status::Inserted)),
            StepKind::Update => find(&delta),
        };
        operator.build(move |_| {
            move |_| {
                input.for_each(|time, deltas| {
                    for delta in deltas.drain(..) {
                        context.attempt(|| {
                            changes(delta).map(|mut all| port.activate().give(&time, &mut all))
                        });
                    }
                })
            }
        });
        Ok(stream)
    }
}

impl<'scope> Changes<'scope> {
    /// As [`Kept::counts`], of what `read` makes of the rows.
    pub fn counts<D: Clone + Eq + Hash + 'static>(
        self,
        mut read: impl FnMut(&Row<'_>) -> Result<D> + 'static,
    ) -> Result<Stream<'scope, Epoch, Vec<(D, isize)>>> {
        let Self { kept, mut reducer, .. } = self;
        kept.count_with(move |delta, counts| {
            reducer.run(delta, &mut |_, row, sign| {
                counts.sign = sign;
                read(row).map(|value| counts.add(&value))
            })
        })
    }
}
