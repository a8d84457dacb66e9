//! Brings keyed streams together, and sets how they are partitioned.

use std::rc::Rc;

use timely::dataflow::Stream;
use timely::dataflow::operators::Concatenate;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::block::ShuffleBlock;
use super::flow::SendCredit;
use super::key::{MapperSpec, SampleSource, add_key_operator};
use super::range_planner::RangePlanner;
use super::runtime_filter::RuntimeFilter;
use super::{Epoch, Graph, Keyed};
use crate::files::Output;
use crate::shuffle::{KeyIndex, KeyLayout, Partition, Placement};

/// What a worker's combiner may take however small the input is, if there is the memory.
const USUAL_FILTER_BYTES: u64 = 96 << 20;

/// Keyed streams on their way to the workers that own their keys.
#[must_use]
pub struct Exchange<'scope> {
    pub(crate) graph: Graph<'scope>,
    pub(crate) inputs: Vec<Keyed<'scope>>,
    pub(crate) layout: KeyLayout,
    pub(crate) partition: Partition,
    pub(crate) placement: Placement,
    /// Whether every worker gives the planner one sample in place of the mappers.
    pub(crate) is_foreseen: bool,
    /// Whether its mappers wait for all earlier ones of their worker.
    pub(crate) takes_turns: bool,
    /// Whether the first rows of an earlier stage are a fair sample of its keys.
    pub(crate) is_sampled_early: bool,
    /// See [`cutting_hot_keys`](Self::cutting_hot_keys).
    pub(crate) cuts_hot_keys: bool,
}

/// The sending half of an exchange, once it is in the graph.
pub(super) struct Sent<'scope> {
    pub pages: Stream<'scope, Epoch, ShuffleBlock>,
    pub planner: Rc<RangePlanner>,
    /// One for each mapper.
    pub credits: Vec<Rc<SendCredit>>,
    pub description: String,
}

impl<'scope> Graph<'scope> {
    /// Sends the records of `inputs`, whose keys have `layout`, to the workers that own their groups:
    /// Hadoop's shuffle, with `MultipleInputs`.
    ///
    /// An input's place in the list is its records' [tag](crate::Record::tag), and the last field of
    /// their key: records with equal keys come input by input, each in its own order.
    pub fn exchange(
        &self,
        inputs: impl IntoIterator<Item = Keyed<'scope>>,
        layout: KeyLayout,
    ) -> Exchange<'scope> {
        let process = &self.context.process;
        let placement = Placement {
            parts: 1,
            processes: process.cluster.count(),
            workers: process.budget.workers,
            whole_parts: false,
        };
        Exchange {
            graph: self.clone(),
            inputs: inputs.into_iter().collect(),
            layout,
            partition: Partition::Range,
            placement,
            is_foreseen: false,
            takes_turns: false,
            is_sampled_early: false,
            cuts_hot_keys: false,
        }
    }
}

impl<'scope> Exchange<'scope> {
    /// Shares the groups among the parts of `output`. Without this, the parts of the output that
    /// the reducer is written to are key ranges.
    pub fn partition(self, partition: Partition, output: &Output) -> Self {
        let placement = Placement {
            parts: output.parts(),
            whole_parts: output.has_reducer(),
            ..self.placement
        };
        Self { partition, placement, ..self }
    }

    /// For an exchange of a plan. There no stream has two readers, so a mapper can wait for earlier ones.
    pub(crate) fn taking_turns(self, takes_turns: bool) -> Self {
        Self { takes_turns, ..self }
    }

    pub(crate) fn sampled_early(self, is_sampled_early: bool) -> Self {
        Self { is_sampled_early, ..self }
    }

    /// Lets several workers share a frequent key. Its reducer then gets the key several times in a row, each
    /// time with a run of the last input's records, after all records of the other inputs.
    pub(crate) fn cutting_hot_keys(self, cuts_hot_keys: bool) -> Self {
        Self { cuts_hot_keys, ..self }
    }

    /// How each mapper gives its sample, where they start in this `order`.
    ///
    /// The rows of an earlier stage come in that stage's key order, so only all of them are a fair sample.
    /// Their mapper keeps its records until it has seen the last. So must any mapper that it waits for.
    fn sample_sources(&self, order: &[usize]) -> Vec<SampleSource> {
        let rows = |tag: usize| &self.inputs[tag].rows;
        let is_stage = |&tag: &usize| rows(tag).input.is_none();
        // A stock operator's rows may come round a loop, and then they do not end before some are sent.
        let can_wait = !self.is_sampled_early
            && self.graph.context.process_context.increment.is_none()
            && order.iter().all(|&tag| rows(tag).demand.is_paced());
        let source = |tag: usize| {
            let is_free = self.takes_turns && !rows(tag).is_pipe();
            let others = order.iter().skip_while(|&&other| is_free && other != tag);
            match &rows(tag).input {
                _ if self.is_foreseen => SampleSource::Elsewhere,
                _ if can_wait && others.into_iter().any(is_stage) => SampleSource::AllRecords,
                Some(input) => SampleSource::Input(input.clone()),
                None => SampleSource::FirstRows,
            }
        };
        (0..self.inputs.len()).map(source).collect()
    }

    /// Gives each worker `parts`, and each group the same one in every dataflow, whatever the ranges. It
    /// drops none for lack of a match, which may come later.
    pub(crate) fn by_worker(mut self, parts: usize) -> Self {
        self.inputs.iter_mut().for_each(|keyed| keyed.within = None);
        let parts = parts * self.graph.context.peers;
        let placement = Placement { parts, whole_parts: false, ..self.placement };
        Self { partition: Partition::custom(owner), placement, ..self }
    }

    /// Adds the operators that map, sample and send.
    pub(super) fn send(self) -> crate::Result<Sent<'scope>> {
        let filter = choose_filter(&self.graph, &self.inputs);
        let mut order: Vec<usize> = (0..self.inputs.len()).collect();
        order.sort_by_key(|&tag| filter.is_none_or(|filter| filter.filler != tag));
        let (mut sources, cuts_hot_keys) = (self.sample_sources(&order), self.cuts_hot_keys);
        let Self { graph, inputs, layout, partition, placement, is_foreseen, takes_turns, .. } =
            self;
        let description = format!("{layout}; {} {partition} part(s)", placement.parts);
        let gathers = inputs.iter().any(|keyed| {
            keyed.filter_factory.as_ref().is_some_and(|filter_factory| filter_factory.gathers)
        });
        let one_range = gathers || layout.is_one_group() || inputs.is_empty();
        if one_range {
            sources.fill_with(|| SampleSource::Elsewhere);
        }
        let is_awaited = |source: &&SampleSource| {
            matches!(source, SampleSource::Input(_) | SampleSource::AllRecords)
        };
        let sampled = if is_foreseen { 1 } else { sources.iter().filter(is_awaited).count() };
        let planner = RangePlanner::new(
            &graph,
            layout.clone(),
            partition,
            placement,
            sampled,
            one_range,
            cuts_hot_keys,
        )?;

        let names = inputs.iter().enumerate().map(|(tag, keyed)| {
            let filter_factory = keyed
                .filter_factory
                .iter()
                .map(|filter_factory| format!("; {}", filter_factory.name));
            let filtered = filter.filter(|filter| filter.filtered == tag);
            let filtering =
                filtered.map(|filter| format!("; drop keys that tag {} lacks", filter.filler));
            format!("Key: tag {tag}{}", filter_factory.chain(filtering).collect::<String>())
        });
        let operators: Vec<_> = names.map(|name| OperatorBuilder::new(name, graph.scope)).collect();
        let runtime_filter = filter.map(|filter| {
            (
                filter,
                RuntimeFilter::new(
                    &graph,
                    operators[filter.filtered].operator_info().address,
                    filter.bytes,
                ),
            )
        });

        // A pipe never waits, since its writer may feed another of the job's pipes too.
        order.retain(|&tag| takes_turns && !inputs[tag].rows.is_pipe());
        let take_turns = |wanted: &dyn Fn(usize) -> bool| {
            let mut turns: Vec<_> = inputs.iter().map(|_| None).collect();
            for &tag in order.iter().filter(|&&tag| wanted(tag)) {
                let operator = graph.scope.activator_for(operators[tag].operator_info().address);
                turns[tag] = Some(graph.context.mapper_turns.take(operator));
            }
            turns
        };
        let turns = take_turns(&|_| true)
            .into_iter()
            .zip(take_turns(&|tag| matches!(sources[tag], SampleSource::AllRecords)));

        let (mut streams, mut credits, budget) =
            (Vec::new(), Vec::new(), graph.context.process.budget);
        // A worker's buffers have room for one mapper. A large sort buffer, which is idle meanwhile, has for another.
        let sharing = inputs.len().div_ceil(1 + budget.sort_buffer / (4 * budget.chunk));
        // The least budgets have no arena to give up for the reducer that feeds a later stage.
        let sharing = if takes_turns && budget.is_cramped() { 3 * sharing } else { sharing };
        let count = inputs.len();
        let mappers = inputs.into_iter().zip(operators).zip(sources.into_iter().zip(turns));
        for (tag, ((mut keyed, operator), (sample_source, (turn, turn_to_send)))) in
            mappers.enumerate()
        {
            let has_turn = turn.is_some();
            let mut spec = MapperSpec {
                tag,
                is_last: tag + 1 == count,
                layout: layout.clone(),
                planner: Rc::clone(&planner),
                filters: Vec::new(),
                fills: None,
                awaits: None,
                sample_source,
                turn,
                turn_to_send,
                // Where hardly a record is sent, a map output need not fill pages, and had better stay in cache.
                map_output_bytes: if gathers {
                    budget.chunk / 8
                } else {
                    budget.chunk * 5 / 2 / sharing
                },
                // However many mappers share the send credit, each must be able to send.
                credit_bytes: budget.window.div_ceil(sharing),
            };
            match &runtime_filter {
                Some((filter, runtime_filter)) if filter.filler == tag => {
                    spec.filters.push(Box::new(runtime_filter.bloom().filler()));
                    spec.fills = Some(Rc::clone(runtime_filter));
                }
                Some((filter, runtime_filter)) if filter.filtered == tag => {
                    spec.filters.push(Box::new(runtime_filter.bloom().filter()));
                    spec.awaits = Some(Rc::clone(runtime_filter));
                }
                _ => {}
            }
            if let Some(filter_factory) = keyed.filter_factory.take() {
                let bytes = filter_bytes(&graph);
                let earlier =
                    if has_turn { graph.context.combiner_bytes.replace(bytes) } else { 0 };
                graph.context.process_context.reserve(bytes.saturating_sub(earlier));
                spec.filters.push((filter_factory.make)(&layout, tag, bytes));
            }
            let (pages, credit) = add_key_operator(operator, keyed, spec);
            streams.push(pages);
            credits.push(credit);
        }
        let pages =
            if streams.len() == 1 { streams.remove(0) } else { graph.scope.concatenate(streams) };
        Ok(Sent { pages, planner, credits, description })
    }
}

/// The memory for a worker's combiner. A table as large as the text that it stands for would be no
/// faster than sorting that.
fn filter_bytes(graph: &Graph<'_>) -> usize {
    let (budget, text) = (
        graph.context.process.budget,
        graph.context.process_context.input_bytes / graph.context.peers as u64,
    );
    let worthwhile = (text / 4 * 3).clamp(USUAL_FILTER_BYTES, KeyIndex::MOST_BYTES as u64);
    (graph.context.process_context.arena_bytes / 3 / budget.workers).min(worthwhile as usize)
}

/// Which of `parts` keeps the group `key`. It is the same on every machine.
fn owner(key: &[u8], parts: usize) -> usize {
    ((u128::from(rapidhash::v3::rapidhash_v3(key)) * parts as u128) >> 64) as usize
}

/// A filter of one mapper's records by another's keys.
#[derive(Clone, Copy)]
struct FilterSides {
    filler: usize,
    filtered: usize,
    bytes: usize,
}

/// Of the filters that [`Keyed::within`] allows, one whose keys come from the smaller input.
fn choose_filter(graph: &Graph<'_>, inputs: &[Keyed<'_>]) -> Option<FilterSides> {
    let rows = |tag: usize| inputs.get(tag)?.estimate;
    inputs.iter().enumerate().find_map(|(filtered, keyed)| {
        // A stream moves at the pace of its slowest reader, which may be the one that waits for its end.
        let filler = keyed.within.filter(|&tag| {
            tag != filtered
                && inputs.get(tag).is_some_and(|other| !other.rows.downstream.is_shared())
        })?;
        let keys = rows(filler).filter(|&keys| rows(filtered).is_none_or(|own| keys <= own))?;
        Some(FilterSides { filler, filtered, bytes: RuntimeFilter::size(graph, keys)? })
    })
}
