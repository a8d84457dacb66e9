//! Window functions: a reducer over the secondary sort, which writes one row for each that it reads.
//!
//! ```text
//! partition keys │ order keys ─► carried columns │ each function's argument
//! ```
//!
//! The reducer reads a partition through several cursors that move forward, so its time is linear in the
//! rows whatever the frames. The rows between the first cursor and the last wait in memory, or else on disk.

mod argument;
mod distinct;
mod frame;
mod function;
mod limit;
mod partition;
mod sliding;
mod spill;

use super::lower::{Lowering, Needed, Position, Request};
use super::mapper::Mapper;
use super::operator::{Build, Explained, Operator};
use super::pipeline::{Pipeline, PipelineBuilder};
use super::rows::Encoding;
use crate::expr::Attribute;
use crate::live::{GroupView, Retention};
use crate::plan::{SortKey, Window, WindowFunction};
use crate::{Group, KeyLayout, Partition, Result, RowStream, RowWriter};
use argument::ArgumentEncoder;
use function::{ColumnPlanner, WindowColumn};
pub(super) use limit::FilteredWindow;
use partition::{PartitionBuffer, PartitionSpec};

/// What one exchange and its reducer compute.
struct WindowStage<'p> {
    partition_by: Vec<SortKey>,
    order_by: Vec<SortKey>,
    /// What orders peers, where the input's order does not.
    tie_breakers: Vec<SortKey>,
    functions: Vec<&'p (Attribute, WindowFunction)>,
    /// For each key whose distinct values are counted, the numbers of the rows where a row's value was last
    /// and will be next.
    repeats: Vec<(SortKey, [Attribute; 2])>,
    /// Whether peers come in an order that does not depend on how the job runs.
    is_ordered: bool,
    /// How many rows of each partition are written.
    first: Option<usize>,
    /// In a live plan, what it keeps of its input.
    retention: Option<Retention>,
    line: String,
}

impl WindowStage<'_> {
    fn new(partition_by: Vec<SortKey>, order_by: Vec<SortKey>, line: String) -> Self {
        let (tie_breakers, functions, repeats, first, retention) = Default::default();
        let is_ordered = true;
        Self {
            partition_by,
            order_by,
            tie_breakers,
            functions,
            repeats,
            is_ordered,
            first,
            retention,
            line,
        }
    }
}

struct WindowOperator {
    pipeline: Pipeline,
    mapper: Mapper<ArgumentEncoder>,
    layout: KeyLayout,
    partition: Option<Partition>,
    spec: PartitionSpec,
    columns: Vec<WindowColumn>,
    encoding: Encoding,
    first: Option<usize>,
    retention: Option<Retention>,
    line: String,
}

impl Lowering<'_> {
    /// The rows of a window that pass its filter, as batches.
    pub(super) fn window_pipeline(
        &self,
        filtered: &FilteredWindow<'_>,
        mut needed: Needed,
        position: Position,
    ) -> Result<PipelineBuilder> {
        needed.extend(filtered.rest.iter().flat_map(|rest| rest.attributes()));
        let columns = Vec::from_iter(needed);
        let operator = self.window(filtered, &Request::packed(&columns, position))?;
        let mut pipeline = PipelineBuilder::of_packed(operator, self.slot_table(), &columns);
        filtered.rest.iter().try_for_each(|rest| self.filter(&mut pipeline, rest))?;
        Ok(pipeline)
    }

    /// The first rows of a window's partitions, without the rest of its filter. The columns of the `request`
    /// must be attributes.
    pub(super) fn window(
        &self,
        &FilteredWindow { window, first, .. }: &FilteredWindow<'_>,
        request: &Request,
    ) -> Result<Box<dyn Operator>> {
        let mut needed = request.with_exprs([]);
        let functions: Vec<_> =
            window.functions.iter().filter(|function| needed.remove(&function.0)).collect();
        let tie_breakers = if self.live.is_some() { window.input.tie_breakers() } else { &[] };
        let keys = window.partition_by.iter().chain(&window.order_by).chain(tie_breakers);
        let keys = keys.map(|key| &key.expr);
        let arguments = functions.iter().flat_map(|function| function.1.exprs());
        needed.extend(keys.chain(arguments).flat_map(|expr| expr.attributes()));
        let is_ordered = window.needs_input_order(request.position.is_ordered);
        let pipeline = self.pipeline(&window.input, needed.clone(), request.below(is_ordered))?;

        let used = functions.iter().map(|function| function.0);
        let mut line = self.describe_window(window);
        line.extend((!functions.is_empty()).then(|| format!(": {}", self.names.list(used))));
        line.extend(first.map(|first| format!("; keep the first {first} of each partition")));
        let mut stage = WindowStage {
            functions,
            is_ordered: match self.live {
                Some(_) => !tie_breakers.is_empty(),
                None => is_ordered || window.input.is_always_ordered(),
            },
            tie_breakers: tie_breakers.into(),
            retention: self.live.as_ref().map(|live| live.retention(&window.input)),
            first,
            ..WindowStage::new(window.partition_by.clone(), window.order_by.clone(), line)
        };
        let pipeline = self.find_repeats(&mut stage, pipeline, needed)?;
        self.window_stage(stage, pipeline, request)
    }

    fn window_stage(
        &self,
        stage: WindowStage<'_>,
        mut pipeline: PipelineBuilder,
        request: &Request,
    ) -> Result<Box<dyn Operator>> {
        self.count_exchange();
        let order: Vec<_> = stage.order_by.iter().chain(&stage.tie_breakers).cloned().collect();
        let layout = self.layout(&stage.partition_by, &order);
        let encoding = self.encoding(request);
        let mut planner = ColumnPlanner::new(&stage, &encoding, &mut pipeline);
        let columns = planner.columns(&request.columns)?;
        let (arguments, spec) = planner.finish(&layout);
        let keys = [stage.partition_by, order].concat();
        let mapper = Mapper::new(&keys, &layout, arguments, &mut pipeline)?;
        Ok(Box::new(WindowOperator {
            pipeline: pipeline.finish(),
            mapper,
            layout,
            partition: self.partition(request),
            retention: stage.retention.map(|own| Retention {
                first: Some(spec.most_rows).filter(|&rows| rows < usize::MAX),
                ..own
            }),
            spec,
            columns,
            encoding,
            first: stage.first,
            line: stage.line,
        }))
    }

    fn describe_window(&self, Window { partition_by, order_by, .. }: &Window) -> String {
        let mut line = match &partition_by[..] {
            [] => "Window over all rows".into(),
            keys => format!("Window by {}", self.names.keys(keys)),
        };
        if !order_by.is_empty() {
            line += &format!(", sorted by {}", self.names.keys(order_by));
        }
        line
    }
}

impl Operator for WindowOperator {
    fn rows<'scope>(&self, build: &Build<'_, 'scope>) -> Result<RowStream<'scope>> {
        let keyed = self.mapper.keyed(&self.pipeline, build)?;
        let workspace = &build.graph.context.workspace;
        let mut buffer = PartitionBuffer::new(self.spec.clone(), workspace, self.columns.len());
        let (mut columns, encoding) = (self.columns.clone(), self.encoding.clone());
        let first = self.first.map_or(u64::MAX, |first| first as u64);
        let reduce = move |group: &mut Group<'_, '_>, out: &mut RowWriter<'_>| {
            let mut rows = buffer.open(group);
            while rows.written() < first && rows.advance()? {
                for column in &mut columns {
                    column.write(&mut rows, &encoding, out.next_cell())?;
                }
                out.end_row();
            }
            columns.iter_mut().for_each(WindowColumn::reset);
            Ok(())
        };
        if let Some(retention) = self.retention {
            let stage = build.exchange([keyed], &self.layout, None).stage(vec![retention]);
            return stage.reduce(GroupView::of(&self.layout, 1), reduce);
        }
        let exchange = build.exchange(
            [keyed.first(self.spec.most_rows)],
            &self.layout,
            self.partition.as_ref(),
        );
        Ok(exchange
            .arrange()
            .shown_as("computing windows")
            .reduce_streaming(self.encoding.dialect, reduce))
    }

    fn explain(&self) -> Explained {
        Explained::new(&self.line, [self.pipeline.explained.clone()])
    }
}
