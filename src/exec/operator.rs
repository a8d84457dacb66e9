//! What a plan is lowered to: operators that each worker adds to its graph.

use std::cell::RefCell;
use std::sync::Arc;

use crate::live::{Changes, WindowBounds};
use crate::runtime::OperatorMeter;
use crate::{Exchange, Graph, KeyLayout, Keyed, Output, Partition, Result, RowStream};

/// One worker's graph, while a lowered plan is added to it.
pub(super) struct Build<'a, 'scope> {
    pub graph: &'a Graph<'scope>,
    pub output: &'a Output,
    /// Whether the plan has several exchanges, whose mappers must not all hold buffers at once.
    pub takes_turns: bool,
    /// In a live job, the changes of each operator that has several readers, by its address.
    pub shared: RefCell<foldhash::HashMap<usize, RowStream<'scope>>>,
}

impl<'a, 'scope> Build<'a, 'scope> {
    pub fn new(graph: &'a Graph<'scope>, output: &'a Output, takes_turns: bool) -> Self {
        Self { graph, output, takes_turns, shared: RefCell::default() }
    }

    /// The exchange of `inputs`. The last of a plan has the `partition` of the output.
    pub fn exchange(
        &self,
        inputs: impl IntoIterator<Item = Keyed<'scope>>,
        layout: &KeyLayout,
        partition: Option<&Partition>,
    ) -> Exchange<'scope> {
        let exchange = self.graph.exchange(inputs, layout.clone()).taking_turns(self.takes_turns);
        match partition {
            Some(partition) => exchange.partition(partition.clone(), self.output),
            None => exchange,
        }
    }
}

/// A node of a lowered plan. Workers share it.
pub(super) trait Operator: Send + Sync {
    /// Adds it and all below it to a graph, and returns its rows. In a live plan those are signed changes.
    fn rows<'scope>(&self, build: &Build<'_, 'scope>) -> Result<RowStream<'scope>>;

    /// As [`rows`](Self::rows), for a live job of this one stage: how a step changes them. There is one of
    /// `windows` for each scan, from left to right.
    fn changes<'scope>(
        &self,
        _build: &Build<'_, 'scope>,
        _windows: &[WindowBounds],
    ) -> Result<Changes<'scope>> {
        unreachable!("only a sort, an aggregation or a join is a live job's one stage")
    }

    /// Its rows in order on one worker, if it can stop as soon as no more are wanted.
    fn first_rows<'scope>(&self, _build: &Build<'_, 'scope>) -> Option<RowStream<'scope>> {
        None
    }

    fn explain(&self) -> Explained;
}

/// What `--explain` says of an operator and its inputs, and what `--stats` measures of them.
#[derive(Clone, Default)]
pub(super) struct Explained {
    pub line: String,
    pub inputs: Vec<Explained>,
    /// Clones share it.
    pub meter: Arc<OperatorMeter>,
    /// Whether it has the very rows of its one input.
    pub passes_all_rows: bool,
}

impl Explained {
    pub fn new(line: impl Into<String>, inputs: impl IntoIterator<Item = Self>) -> Self {
        Self { line: line.into(), inputs: inputs.into_iter().collect(), ..Self::default() }
    }

    /// For an operator that passes on all rows of its `input`.
    pub fn passing(line: impl Into<String>, input: Self) -> Self {
        Self { passes_all_rows: true, ..Self::new(line, [input]) }
    }

    /// The same operator, with one more input before its others.
    pub fn with_first_input(mut self, input: Self) -> Self {
        self.inputs.insert(0, input);
        self
    }
}
