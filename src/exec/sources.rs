//! The operators that start a pipeline without an exchange, and the one that ends it without one.

use std::sync::Arc;

use super::operator::{Build, Explained, Operator};
use super::pipeline::Pipeline;
use super::rows::RowEncoder;
use crate::batch::members;
use crate::cpu::with_bit_instructions;
use crate::dataflow::RowCache;
use crate::files::Rows;
use crate::files::rows::Span;
use crate::format::text::Dialect;
use crate::memory::Buffer;
use crate::plan::BuildSteps;
use crate::shuffle::Padded;
use crate::{Result, RowStream};

/// Constant packed rows.
#[derive(Default)]
pub(super) struct ValuesOperator {
    pub rows: Vec<u8>,
    pub count: usize,
    /// Whether they are changes, which only a live job's first step has.
    pub is_live: bool,
}

impl ValuesOperator {
    /// One row of no columns.
    pub fn one_row() -> Self {
        Self { rows: b"\n".into(), count: 1, is_live: false }
    }
}

impl Operator for ValuesOperator {
    fn rows<'scope>(&self, build: &Build<'_, 'scope>) -> Result<RowStream<'scope>> {
        let mut text = Buffer::default();
        text.extend_from_slice(&self.rows);
        let span = Span {
            to: self.count as u64 + 1,
            opens_part: true,
            closes_part: true,
            ..Span::default()
        };
        let rows = Rows { text, dialect: Dialect::PACKED, span, ..Rows::default() };
        let is_new = !self.is_live || build.graph.is_first_step()?;
        let mut rows = Some(rows).filter(|_| is_new && build.graph.is_first_worker());
        Ok(build.graph.chunks("Values", move || Ok(rows.take())))
    }

    fn explain(&self) -> Explained {
        Explained::new(format!("{} constant row(s)", self.count), [])
    }
}

/// Reads packed rows that an earlier dataflow has computed.
pub(super) struct CachedRows {
    pub cache: Arc<RowCache>,
    pub explained: Explained,
}

impl Operator for CachedRows {
    fn rows<'scope>(&self, build: &Build<'_, 'scope>) -> Result<RowStream<'scope>> {
        Ok(build.graph.cached(&self.cache))
    }

    fn explain(&self) -> Explained {
        self.explained.clone()
    }
}

/// Runs a library user's own steps.
pub(super) struct UserSteps {
    pub inputs: Vec<Box<dyn Operator>>,
    pub build: Arc<BuildSteps>,
}

impl Operator for UserSteps {
    fn rows<'scope>(&self, build: &Build<'_, 'scope>) -> Result<RowStream<'scope>> {
        (self.build)(
            build.graph,
            self.inputs.iter().map(|input| input.rows(build)).collect::<Result<_>>()?,
        )
    }

    fn explain(&self) -> Explained {
        Explained::new(
            "The program's own MapReduce steps",
            self.inputs.iter().map(|input| input.explain()),
        )
    }
}

/// Writes the rows that come out of a pipeline, in their order.
pub(super) struct Project {
    pub pipeline: Pipeline,
    pub encoder: RowEncoder,
    pub dialect: Dialect,
}

impl Operator for Project {
    fn rows<'scope>(&self, build: &Build<'_, 'scope>) -> Result<RowStream<'scope>> {
        let ((rows, mut runner), mut encoder) = (self.pipeline.start(build)?, self.encoder.clone());
        Ok(rows.map_chunks("Project", self.dialect, move |rows, scan, reject, out| {
            runner.run(rows, scan, reject, |batch| {
                encoder.prepare(batch);
                // Rows that are ready and not few are copied in one loop.
                if let Some((bytes, places, ready)) = encoder.in_place(batch)
                    && batch.live() & !ready == 0
                    && batch.live().count_ones() > 8
                {
                    let values = members(batch.live()).map(|at| Padded::at(bytes, places.get(at)));
                    with_bit_instructions(
                        #[inline(always)]
                        || out.writer.lines(values),
                    );
                    out.pass_on_if_full(|| batch.position(batch.live().ilog2() as usize) + 1);
                    return Ok(());
                }
                for at in members(batch.live()) {
                    if let Err(error) = out.writer.all_or_none(
                        #[inline(always)]
                        |out| encoder.append(batch, at, out.next_cell()).map(|()| out.end_row()),
                    ) {
                        batch.reject(at, error);
                    }
                    out.pass_on_if_full(|| batch.position(at) + 1);
                }
                Ok(())
            })
        }))
    }

    fn explain(&self) -> Explained {
        self.pipeline.explained.clone()
    }
}
