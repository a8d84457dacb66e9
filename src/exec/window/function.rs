//! The columns that a window's reducer writes: how each is planned, and how it is computed for a row.

use super::WindowStage;
use super::argument::{ArgumentEncoder, WindowArgument};
use super::distinct::SlidingDistinct;
use super::frame::{FrameEdge, FrameEdges};
use super::partition::{CURRENT, PartitionRows, PartitionSpec, RowReader};
use super::sliding::SlidingAggregate;
use crate::exec::pipeline::PipelineBuilder;
use crate::exec::rows::Encoding;
use crate::expr::{DataType, Expr, Value};
use crate::plan::{Aggregate, Frame, FrameBound, SortKey, WindowFunction};
use crate::{Error, KeyLayout, Result, copy};

/// One function, or some neighbouring columns that are only carried.
#[derive(Clone)]
pub(super) enum WindowColumn {
    Carried(RowReader),
    RowNumber,
    Rank,
    DenseRank,
    Ntile(u64),
    /// With no `default`, that is null.
    Shift {
        value: RowReader,
        offset: i64,
        default: Option<RowReader>,
    },
    /// `count(*)`.
    FrameSize(FrameEdges),
    Distinct(FrameEdges, SlidingDistinct),
    Aggregate(FrameEdges, Box<SlidingAggregate>),
}

impl WindowColumn {
    /// Appends its value for the current row.
    #[inline(always)]
    pub fn write(
        &mut self,
        rows: &mut PartitionRows<'_, '_, '_>,
        encoding: &Encoding,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        let index = rows.index();
        let integer = match self {
            Self::Carried(columns) => {
                copy::append(out, rows.argument(*columns, index)?);
                return Ok(());
            }
            Self::RowNumber => index + 1,
            Self::Rank => rows.first_peer() + 1,
            Self::DenseRank => rows.peer_groups(),
            Self::Ntile(tiles) => tile_of(index, rows.count_up_to(u64::MAX)?, *tiles) + 1,
            Self::Shift { value, offset, default } => {
                let cell = match (index.checked_add_signed(*offset), default) {
                    (Some(other), _) if rows.has(other)? => rows.argument(*value, other)?,
                    (_, Some(default)) => rows.argument(*default, index)?,
                    (_, None) => encoding.dialect.null(),
                };
                return encoding.push_carried(cell, out);
            }
            Self::FrameSize(edges) => edges.find(rows).map(|frame| frame.end - frame.start)?,
            Self::Distinct(edges, distinct) => {
                let frame = edges.find(rows)?;
                distinct.slide(rows, frame)?
            }
            Self::Aggregate(edges, aggregate) => {
                let frame = edges.find(rows)?;
                copy::append(out, aggregate.slide(rows, frame, encoding)?);
                return Ok(());
            }
        };
        encoding.push_integer(integer as i64, out)
    }

    /// Readies it for another partition.
    #[inline(always)]
    pub fn reset(&mut self) {
        match self {
            Self::FrameSize(edges) => edges.reset(),
            Self::Distinct(edges, distinct) => {
                edges.reset();
                distinct.reset();
            }
            Self::Aggregate(edges, aggregate) => {
                edges.reset();
                aggregate.reset();
            }
            _ => {}
        }
    }
}

/// Which of some `tiles`, from 0, has the row at `index` of `count`. The first tiles have one row more.
fn tile_of(index: u64, count: u64, tiles: u64) -> u64 {
    let (size, larger) = (count / tiles, count % tiles);
    match index.checked_sub(larger * (size + 1)) {
        Some(later) => larger + later / size,
        None => index / (size + 1),
    }
}

/// Whether `bound` may be earlier for a later time. A month before 30 March 23:00 is 28 February 23:00, and a
/// month before 31 March 01:00 is 28 February 01:00.
fn adds_months_to_time(bound: &Expr) -> bool {
    let has = |data_type| bound.arguments().iter().any(|own| own.data_type == data_type);
    (has(DataType::Months) && has(DataType::Timestamp))
        || bound.arguments().iter().any(adds_months_to_time)
}

/// Plans a stage's columns, and gathers the arguments and the cursors that they need.
pub(super) struct ColumnPlanner<'a> {
    stage: &'a WindowStage<'a>,
    encoding: &'a Encoding,
    pipeline: &'a mut PipelineBuilder,
    arguments: Vec<(WindowArgument, ArgumentEncoder)>,
    last_cursor: usize,
    rewinds: bool,
}

impl<'a> ColumnPlanner<'a> {
    pub fn new(
        stage: &'a WindowStage<'a>,
        encoding: &'a Encoding,
        pipeline: &'a mut PipelineBuilder,
    ) -> Self {
        Self {
            stage,
            encoding,
            pipeline,
            arguments: Vec::new(),
            last_cursor: CURRENT,
            rewinds: false,
        }
    }

    /// Each of `attributes` is a function's or the input's.
    pub fn columns(&mut self, attributes: &[Expr]) -> Result<Vec<WindowColumn>> {
        let functions = &self.stage.functions;
        let function = |column: &Expr| {
            functions.iter().find(|own| column.as_attribute() == Some(own.0)).map(|own| &own.1)
        };
        let runs = attributes.chunk_by(|a, b| function(a).is_none() && function(b).is_none());
        runs.map(|run| match function(&run[0]) {
            Some(function) => self.function(function),
            None => self.current(WindowArgument::Columns(run.into())).map(WindowColumn::Carried),
        })
        .collect()
    }

    /// The encoders of the arguments, and how the columns read a partition whose keys have `layout`.
    pub fn finish(self, layout: &KeyLayout) -> (Vec<ArgumentEncoder>, PartitionSpec) {
        let WindowStage { functions, tie_breakers, first, .. } = self.stage;
        let looks_ahead = functions.iter().any(|function| function.1.looks_ahead());
        let spec = PartitionSpec {
            arguments: self.arguments.len(),
            cursors: self.last_cursor + 1,
            tie_breakers: (!tie_breakers.is_empty())
                .then(|| (layout.clone(), layout.fields().len() - tie_breakers.len())),
            rewinds: self.rewinds,
            most_rows: first.filter(|_| !looks_ahead).unwrap_or(usize::MAX),
        };
        let encoder = |(_, encoder)| match encoder {
            ArgumentEncoder::State(own) if self.stage.retention.is_some() => {
                ArgumentEncoder::LiveState(own)
            }
            other => other,
        };
        (self.arguments.into_iter().map(encoder).collect(), spec)
    }

    fn function(&mut self, function: &WindowFunction) -> Result<WindowColumn> {
        Ok(match function {
            WindowFunction::RowNumber => WindowColumn::RowNumber,
            WindowFunction::Rank => WindowColumn::Rank,
            WindowFunction::DenseRank => WindowColumn::DenseRank,
            WindowFunction::Ntile(0) => {
                return Err(Error::Usage("ntile needs a number of tiles that is 1 or more".into()));
            }
            WindowFunction::Ntile(tiles) => WindowColumn::Ntile(*tiles),
            WindowFunction::Shift { value, rows, default } => WindowColumn::Shift {
                value: self.reader(WindowArgument::Value(value.clone()))?,
                offset: *rows,
                default: match default.as_literal() {
                    Some(Value::Null) => None,
                    _ => Some(self.current(WindowArgument::Value(default.clone()))?),
                },
            },
            WindowFunction::Aggregate(aggregate, frame) => self.aggregate(aggregate, frame)?,
        })
    }

    fn aggregate(&mut self, aggregate: &Aggregate, frame: &Frame) -> Result<WindowColumn> {
        let (start, end) = (self.edge(&frame.start, true)?, self.edge(&frame.end, false)?);
        let (edges, only_grows) = (FrameEdges { start, end }, frame.start == FrameBound::Unbounded);
        let (aggregate, is_mean) = match aggregate {
            Aggregate::Count(None) => return Ok(WindowColumn::FrameSize(edges)),
            Aggregate::CountDistinct(key) => {
                let repeats = self.stage.repeats.iter().find(|known| known.0 == *key);
                let repeats = repeats.expect("earlier stages have found them").1;
                let mut reader = || self.reader(WindowArgument::Repeats(key.clone(), repeats));
                let distinct =
                    SlidingDistinct::new(reader()?, (!only_grows).then(reader).transpose()?);
                return Ok(WindowColumn::Distinct(edges, distinct));
            }
            Aggregate::Mean(terms) => (Aggregate::Sum(terms.clone()), true),
            other => (other.clone(), false),
        };
        let states = self.reader(WindowArgument::State(aggregate))?;
        let ArgumentEncoder::State(aggregate) = &self.arguments[states.argument].1 else {
            unreachable!("an aggregate encodes its states")
        };
        let sliding = SlidingAggregate::new(aggregate.clone(), is_mean, states, only_grows);
        Ok(WindowColumn::Aggregate(edges, sliding.into()))
    }

    fn edge(&mut self, bound: &FrameBound, is_start: bool) -> Result<FrameEdge> {
        Ok(match (bound, is_start) {
            (FrameBound::Unbounded, true) => FrameEdge::First,
            (FrameBound::Unbounded, false) => FrameEdge::PastLast,
            (FrameBound::Rows(rows), _) => {
                FrameEdge::Offset(rows.saturating_add((!is_start).into()))
            }
            (FrameBound::Peers, true) => FrameEdge::FirstPeer,
            (FrameBound::Peers, false) if self.stage.order_by.is_empty() => FrameEdge::PastLast,
            (FrameBound::Peers, false) => FrameEdge::PastPeers { cursor: self.new_cursor(), at: 0 },
            (FrameBound::Value(bound), _) => {
                let may_move_back = adds_months_to_time(bound);
                self.rewinds |= may_move_back;
                let [keys, bound] = self.compared_keys(bound)?.map(WindowArgument::Keys);
                let (keys, bound) = (self.reader(keys)?, self.current(bound)?);
                FrameEdge::Value { keys, bound, is_start, may_move_back, at: 0, held: Vec::new() }
            }
        })
    }

    /// The order keys, and the same with `bound` in place of the last, in types whose encodings compare.
    fn compared_keys(&self, bound: &Expr) -> Result<[Vec<SortKey>; 2]> {
        let Some((last, leading)) = self.stage.order_by.split_last() else {
            return Err(Error::Usage("a RANGE frame with an offset needs an ORDER BY".into()));
        };
        let common = DataType::common(last.expr.data_type, bound.data_type);
        let [key, bound] = [&last.expr, bound].map(|expr| {
            let expr = match common.filter(|common| !common.is_text()) {
                Some(common) => expr.clone().cast(common).map_err(Error::Usage)?,
                None => expr.clone(),
            };
            Ok::<_, Error>([leading, &[SortKey { expr, field: last.field }]].concat())
        });
        Ok([key?, bound?])
    }

    /// Reads `argument` in the current row.
    fn current(&mut self, argument: WindowArgument) -> Result<RowReader> {
        let known = self.arguments.iter().position(|known| known.0 == argument);
        if known.is_none() {
            let is_ordered = self.stage.is_ordered;
            let encoder =
                ArgumentEncoder::new(&argument, is_ordered, self.encoding, self.pipeline)?;
            self.arguments.push((argument, encoder));
        }
        Ok(RowReader { cursor: CURRENT, argument: known.unwrap_or(self.arguments.len() - 1) })
    }

    /// Reads `argument` through a cursor of its own.
    fn reader(&mut self, argument: WindowArgument) -> Result<RowReader> {
        Ok(RowReader { cursor: self.new_cursor(), ..self.current(argument)? })
    }

    fn new_cursor(&mut self) -> usize {
        self.last_cursor += 1;
        self.last_cursor
    }
}
