//! A stream of rows, and the operators that take it a row at a time.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use timely::communication::Pull;
use timely::dataflow::Stream;
use timely::dataflow::channels::Message;
use timely::dataflow::channels::pushers::Output as Port;
use timely::dataflow::operators::Capability;
use timely::dataflow::operators::generic::InputHandleCore;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::downstream::{DialectChoice, Downstream};
use super::flow::Demand;
use super::graph::WorkerContext;
use super::profile::Edge;
use super::{Epoch, Graph, RowWriter};
use crate::files::{Input, Rows};
use crate::format::text::{Dialect, Row, Scan};
use crate::memory::Buffer;
use crate::shuffle::PADDING;
use crate::{Error, Result};

/// Rows in a graph. A clone is a second reader of the same rows.
#[derive(Clone)]
#[must_use]
pub struct RowStream<'scope> {
    pub(crate) graph: Graph<'scope>,
    pub(crate) stream: Stream<'scope, Epoch, Rows>,
    pub(crate) demand: Rc<Demand>,
    /// The input that has these very rows, and so can be sampled for them.
    pub(crate) input: Option<Input>,
    pub(super) downstream: Downstream,
}

impl<'scope> RowStream<'scope> {
    /// The `stream` of an `operator` that makes a chunk whenever the demand signal that comes with it is open.
    pub(crate) fn paced(
        graph: &Graph<'scope>,
        operator: &OperatorBuilder<'scope, Epoch>,
        stream: Stream<'scope, Epoch, Rows>,
    ) -> (Self, Rc<Demand>) {
        let demand = Demand::new(graph.scope.activator_for(operator.operator_info().address));
        (Self { demand: Rc::clone(&demand), ..Self::unpaced(graph, stream) }, demand)
    }

    /// The `stream` of an operator that its readers cannot hold back.
    pub(crate) fn unpaced(graph: &Graph<'scope>, stream: Stream<'scope, Epoch, Rows>) -> Self {
        let (demand, downstream) = Default::default();
        Self { graph: graph.clone(), stream, demand, input: None, downstream }
    }

    pub(super) fn is_pipe(&self) -> bool {
        self.input.as_ref().is_some_and(|input| input.size().is_none())
    }

    /// The dialect that the rows' cells were read in, as far as that is known.
    pub(super) fn source_dialect(&self) -> Dialect {
        let made = self.downstream.dialect.as_ref().map(|dialect| dialect.get());
        self.input.as_ref().map(Input::dialect).or(made).unwrap_or_default()
    }

    /// Has `map` write any number of rows for each row, in the same order: a map-only job.
    pub fn flat_map(
        self,
        map: impl FnMut(&Row<'_>, &mut RowWriter<'_>) -> Result<()> + 'static,
    ) -> Self {
        let dialect = DialectChoice::new(self.source_dialect());
        self.map_rows(Rc::clone(&dialect), map).in_dialect_of_sink(dialect)
    }

    /// Lets a sink choose the `dialect` that the stream's operator writes.
    pub(super) fn in_dialect_of_sink(mut self, dialect: Rc<DialectChoice>) -> Self {
        self.downstream.dialect = Some(dialect);
        self
    }

    /// As [`flat_map`](Self::flat_map), for a `map` that formats cells itself, in `dialect`.
    pub fn map(
        self,
        dialect: Dialect,
        map: impl FnMut(&Row<'_>, &mut RowWriter<'_>) -> Result<()> + 'static,
    ) -> Self {
        self.map_rows(DialectChoice::fixed(dialect), map)
    }

    fn map_rows(
        self,
        dialect: Rc<DialectChoice>,
        mut map: impl FnMut(&Row<'_>, &mut RowWriter<'_>) -> Result<()> + 'static,
    ) -> Self {
        self.add_map("Map", dialect, move |rows, scan, reject, out| {
            let map_row = |row: &Row<'_>| {
                out.pass_on_if_full(|| row.position());
                out.writer.all_or_none(|out| map(row, out))
            };
            rows.visit(scan, map_row, reject)
        })
    }
}

/// A chunk in an operator's queue, with the capability to send the operator's results for it.
pub(super) struct Waiting {
    pub rows: Rows,
    pub capability: Capability<Epoch>,
    for_rejects: Option<Capability<Epoch>>,
}

/// Takes a row that a mapper rejects, and either fails the job or sets the row aside.
pub(crate) type Reject<'a> = &'a mut dyn FnMut(Row<'_>, Error) -> Result<()>;

/// The input side of an operator that calls a user's code on rows: its queue, and what becomes of
/// rows that the code rejects.
pub(super) struct Intake {
    pub queue: VecDeque<Waiting>,
    pub scan: Scan,
    context: Rc<WorkerContext>,
    /// The operator's second output, under `--bad-rows`.
    rejects: Option<Port<Epoch, Rows>>,
    /// The mapper's number, under which its bad rows are counted.
    mapper: usize,
    edge: Edge,
}

impl Intake {
    /// For an `operator` that has one output so far, and reads the operator with the index `producer`.
    pub fn new<'scope>(
        graph: &Graph<'scope>,
        operator: &mut OperatorBuilder<'scope, Epoch>,
        producer: usize,
    ) -> Self {
        let edge = Edge { producer, consumer: Some(operator.operator_info().local_id) };
        graph.context.count_rows(edge, 0);
        let mapper = graph.rejects.borrow().len();
        let rejects = graph.takes_rejects().then(|| {
            let (port, stream) = operator.new_output();
            graph.rejects.borrow_mut().push(RowStream::unpaced(graph, stream));
            port
        });
        Self {
            queue: VecDeque::new(),
            scan: Scan::default(),
            context: graph.context.clone(),
            rejects,
            mapper,
            edge,
        }
    }

    pub fn receive(
        &mut self,
        input: &mut InputHandleCore<Epoch, Rows, impl Pull<Message<Epoch, Rows>>>,
    ) {
        input.for_each(|time, rows| {
            let retain = |port| time.retain_least(port).expect("rows have a time");
            let for_rejects = self.rejects.is_some().then(|| retain(1));
            // Cells and records are loaded and copied at fixed sizes, which may pass the last row.
            rows.text.reserve_exact(PADDING);
            rows.text.extend_from_slice(&[0; PADDING]);
            self.queue.push_back(Waiting {
                rows: std::mem::take(rows),
                capability: retain(0),
                for_rejects,
            });
        });
    }

    /// Has `visit` go through the rows of `chunk` and count them. Those that it rejects fail the job
    /// with their place, or are set aside.
    pub fn visit(
        &mut self,
        chunk: &Waiting,
        visit: impl FnOnce(&Rows, &mut Scan, Reject<'_>) -> Result<u64>,
    ) -> Result<()> {
        let (rows, meter, mut rejected) = (&chunk.rows, self.context.meter(), Buffer::default());
        let bad_rows = self.context.process_context.bad_rows.as_ref();
        let mut entry = bad_rows.map(|bad_rows| bad_rows.entry(self.mapper));
        let count = visit(rows, &mut self.scan, &mut |row, error| {
            let (line, own) = rows.origin.as_ref().and_then(|origin| origin.fault(&row)).unzip();
            match (&mut entry, own.unwrap_or(error)) {
                (Some(entry), Error::Row(why)) => {
                    entry.reject(rows, &row, why);
                    rejected.extend_from_slice(line.as_deref().unwrap_or(row.bytes()));
                    rejected.push(b'\n');
                    Ok(())
                }
                (_, error) => Err(rows.locate(row, error)),
            }
        })?;
        if let Some(entry) = entry {
            meter.rows_rejected.fetch_add(entry.close(count), Relaxed);
        }
        self.context.count_rows(self.edge, count);
        if rows.origin.is_some() {
            meter.rows_read.fetch_add(count, Relaxed);
        }
        if let (Some(port), Some(capability), false) =
            (&mut self.rejects, &chunk.for_rejects, rejected.is_empty())
        {
            port.activate()
                .give(capability, &mut Rows { text: rejected, span: rows.span, ..Rows::default() });
        }
        Ok(())
    }
}
