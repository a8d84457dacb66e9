//! The steps that a batch goes through between two exchanges: filters, computed columns and hash probes.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

use super::join::{JoinTable, Probe};
use super::metering::{Metered, StepGroup, StepMeters};
use super::operator::{Build, Explained, Operator};
use super::scan_filter::PushedFilter;
use crate::dataflow::{Reject, without_own_flag};
use crate::expr::{Attribute, Batch, DataType, Evaluator, Expr, RelationId, Slot, SlotTable};
use crate::files::Rows;
use crate::format::text::{Dialect, RowBatch, Rules, Scan};
use crate::format::typed::ColumnChunk;
use crate::key::HEADER_ADVICE;
use crate::{Error, Result, RowStream};

#[derive(Clone)]
enum PipelineStep {
    /// Reads the column in a slot for every row, so that no bad cell depends on a filter to be noticed.
    Read(usize),
    /// Keeps the rows for which the boolean in a slot is true.
    Filter(usize),
    Probe(Box<Probe>),
}

/// A pipeline that is being put together, from its source up.
pub(super) struct PipelineBuilder {
    source: Box<dyn Operator>,
    /// The relation whose columns the source has as text, unless its rows are packed.
    text: Option<RelationId>,
    pub table: SlotTable,
    steps: Vec<PipelineStep>,
    /// The expressions of attributes that have no slot yet.
    computed: foldhash::HashMap<Attribute, Expr>,
    /// The slots of expressions that are not attributes.
    exprs: foldhash::HashMap<Expr, usize>,
    /// What lets the reader of a typed file skip rows that the steps would drop.
    pub scan_filter: Option<Arc<PushedFilter>>,
    pub explained: Explained,
    /// The last one is still open, and takes any further steps.
    groups: Vec<StepGroup>,
}

impl PipelineBuilder {
    /// For the text of `relation`, of which `needed` is read.
    pub fn of_text(
        source: Box<dyn Operator>,
        table: SlotTable,
        relation: RelationId,
        needed: &[Attribute],
    ) -> Result<Self> {
        let mut pipeline = Self::new(source, table, Some(relation));
        for attribute in needed
            .iter()
            .filter(|needed| !matches!(needed.data_type, DataType::Text | DataType::Cell))
        {
            let slot = pipeline.slot(&(*attribute).into())?;
            pipeline.steps.push(PipelineStep::Read(slot));
        }
        Ok(pipeline)
    }

    /// For a typed file, of which `needed` is read.
    pub fn of_columns(source: Box<dyn Operator>, table: SlotTable, needed: &[Attribute]) -> Self {
        let mut pipeline = Self::new(source, table, None);
        pipeline.table.is_columnar = true;
        for &attribute in needed {
            let (column, table) = (attribute.index as usize, &mut pipeline.table);
            if attribute.index == Attribute::LINE {
                table.add(attribute, Slot::Line { is_carried: false });
                continue;
            }
            let slot = table.add(attribute, Slot::Stored(column, attribute.data_type));
            if !attribute.data_type.is_text() && table.declared.binary_search(&column).is_err() {
                pipeline.steps.push(PipelineStep::Read(slot));
            }
        }
        pipeline
    }

    /// For packed rows of `columns`.
    pub fn of_packed(
        source: Box<dyn Operator>,
        mut table: SlotTable,
        columns: &[Attribute],
    ) -> Self {
        table.add_packed(columns);
        Self::new(source, table, None)
    }

    fn new(source: Box<dyn Operator>, table: SlotTable, text: Option<RelationId>) -> Self {
        let source = Metered::boxed(source);
        let (explained, (steps, computed, exprs)) = (source.explain(), Default::default());
        let groups = vec![StepGroup { steps: 0..0, meter: Arc::clone(&explained.meter) }];
        Self { source, text, table, steps, computed, exprs, scan_filter: None, explained, groups }
    }

    /// Says that the next steps are an `operator` of their own, whose first input is the pipeline so far.
    pub fn begin(&mut self, operator: Explained) {
        let start = self.end_group();
        self.groups.push(StepGroup { steps: start..start, meter: Arc::clone(&operator.meter) });
        self.explained = operator.with_first_input(std::mem::take(&mut self.explained));
    }

    fn end_group(&mut self) -> usize {
        self.groups.last_mut().expect("the source has a group").steps.end = self.steps.len();
        self.steps.len()
    }

    /// Says how `attribute` is computed, should it be asked for.
    pub fn define(&mut self, attribute: Attribute, expr: Expr) {
        self.computed.insert(attribute, expr);
    }

    /// Keeps the rows for which `condition` is true.
    pub fn filter(&mut self, condition: &Expr) -> Result<()> {
        for conjunct in condition.clone().into_conjuncts() {
            // A slot is made for the rows that are live then, so each conjunct sees fewer.
            let slot = self.slot(&conjunct)?;
            self.steps.push(PipelineStep::Filter(slot));
        }
        Ok(())
    }

    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    pub fn probe(&mut self, probe: Probe) {
        self.steps.push(PipelineStep::Probe(probe.into()));
    }

    /// The column of the source's text that `expr` is, if it is one, and its type.
    pub fn text_column(&self, expr: &Expr) -> Option<(u32, DataType)> {
        let attribute = expr.as_attribute()?;
        match self.computed.get(&attribute) {
            Some(expr) => self.text_column(expr),
            None => (Some(attribute.relation) == self.text)
                .then_some((attribute.index, attribute.data_type)),
        }
    }

    /// The computed attributes that `columns` depend on, and whose expressions can fail.
    pub fn fallible_sources(&self, columns: &[Expr]) -> Vec<Expr> {
        let mut pending = Vec::from_iter(columns.iter().flat_map(Expr::attributes));
        let (mut seen, mut fallible) = (BTreeSet::new(), Vec::new());
        while let Some(attribute) = pending.pop() {
            if let Some(expr) = self.computed.get(&attribute).filter(|_| seen.insert(attribute)) {
                fallible.extend(expr.can_fail().then(|| attribute.into()));
                pending.extend(expr.attributes());
            }
        }
        fallible
    }

    /// The slot that has the values of `expr`.
    pub fn slot(&mut self, expr: &Expr) -> Result<usize> {
        if let Some(attribute) = expr.as_attribute() {
            return self.attribute_slot(attribute);
        }
        if let Some(&slot) = self.exprs.get(expr) {
            return Ok(slot);
        }
        for attribute in expr.attributes() {
            self.attribute_slot(attribute)?;
        }
        self.table.slots.push(Slot::Computed(Evaluator::new(expr, &self.table)?));
        self.exprs.insert(expr.clone(), self.table.slots.len() - 1);
        Ok(self.table.slots.len() - 1)
    }

    fn attribute_slot(&mut self, attribute: Attribute) -> Result<usize> {
        if let Some(&slot) = self.table.attributes.get(&attribute) {
            return Ok(slot);
        }
        if let Some(expr) = self.computed.get(&attribute).cloned() {
            let slot = self.slot(&expr)?;
            self.table.attributes.insert(attribute, slot);
            return Ok(slot);
        }
        let slot = match attribute {
            _ if Some(attribute.relation) != self.text => {
                return Err(Error::custom(format!(
                    "the plan reads {attribute:?} where no node provides it"
                )));
            }
            Attribute { index: Attribute::LINE, data_type, .. } => {
                Slot::Line { is_carried: data_type == DataType::Cell }
            }
            Attribute { index, data_type: DataType::Cell, .. } => Slot::Cells(index as usize),
            Attribute { data_type, .. } => Slot::Read(
                self.attribute_slot(Attribute { data_type: DataType::Cell, ..attribute })?,
                data_type,
            ),
        };
        Ok(self.table.add(attribute, slot))
    }

    pub fn finish(mut self) -> Pipeline {
        self.end_group();
        let Self { source, table, steps, explained, groups, .. } = self;
        Pipeline {
            source,
            runner: Runner { table: Arc::new(table), steps, wanted: usize::MAX, meters: None },
            groups,
            explained,
        }
    }
}

/// A source of rows, and the steps that follow it.
pub(super) struct Pipeline {
    source: Box<dyn Operator>,
    pub runner: Runner,
    pub explained: Explained,
    groups: Vec<StepGroup>,
}

impl Pipeline {
    /// The source's rows, and one worker's means of taking them through the steps.
    pub fn start<'scope>(&self, build: &Build<'_, 'scope>) -> Result<(RowStream<'scope>, Runner)> {
        Ok((self.source.rows(build)?, self.worker_runner(build)))
    }

    fn worker_runner(&self, build: &Build<'_, '_>) -> Runner {
        Runner { meters: StepMeters::new(&self.groups, build.graph), ..self.runner.clone() }
    }

    /// As [`start`](Self::start), where only the first `count` rows are wanted. With no step that could drop
    /// or check later rows, those are not read.
    pub fn start_for_first<'scope>(
        &self,
        count: usize,
        build: &Build<'_, 'scope>,
    ) -> Result<(RowStream<'scope>, Runner)> {
        match self.runner.steps.is_empty().then(|| self.source.first_rows(build)).flatten() {
            Some(rows) => Ok((rows, Runner { wanted: count, ..self.worker_runner(build) })),
            None => self.start(build),
        }
    }
}

/// Takes chunks through a pipeline's steps.
#[derive(Clone)]
pub(super) struct Runner {
    table: Arc<SlotTable>,
    steps: Vec<PipelineStep>,
    /// How many more rows it passes on.
    wanted: usize,
    meters: Option<StepMeters>,
}

impl Runner {
    /// Whether it passes on no more rows.
    pub fn is_done(&self) -> bool {
        self.wanted == 0
    }

    pub fn has_no_steps(&self) -> bool {
        self.steps.is_empty()
    }

    pub fn table(&self) -> &SlotTable {
        &self.table
    }

    /// Clears the bits of `passing` whose rows of `chunk` some of the `steps` drop. Stops and returns false if
    /// they reject a row.
    pub fn select(&self, steps: Range<usize>, chunk: &ColumnChunk, passing: &mut [u64]) -> bool {
        let (tables, mut own) = (self.probed_tables(), self.steps[steps.clone()].to_vec());
        let mut batch = Batch::of_columns(&self.table, chunk, 0);
        for rows in passing {
            batch.advance(true);
            batch.keep(*rows);
            apply(&mut own, &tables[steps.clone()], &mut batch);
            if batch.has_rejected() {
                return false;
            }
            *rows = batch.live();
        }
        true
    }

    /// The table of each step that has one. A batch borrows these, while the probes' buffers change.
    fn probed_tables(&self) -> Vec<Option<Arc<JoinTable>>> {
        let table = |step: &PipelineStep| match step {
            PipelineStep::Probe(probe) => Some(probe.table()),
            _ => None,
        };
        self.steps.iter().map(table).collect()
    }

    /// Shows `consume` each batch of `rows` that has any left after the steps. Rows that either rejects go to
    /// `reject`, in order. Returns the number of rows.
    #[inline(always)]
    pub fn run(
        &mut self,
        rows: &Rows,
        scan: &mut Scan,
        reject: Reject<'_>,
        mut consume: impl FnMut(&Batch<'_>) -> Result<()>,
    ) -> Result<u64> {
        let (table, mut count, keeps_blank) = (&*self.table, 0, rows.keeps_blank_lines());
        let tables = self.probed_tables();
        let mut batch = match (&rows.columns, rows.dialect) {
            (Some(columns), _) => Batch::of_columns(table, columns, rows.span.from),
            // An empty file may stand among typed ones.
            _ if table.is_columnar => return Ok(0),
            (_, Dialect::PACKED) => Batch::of_packed(table, &rows.text, rows.span.from),
            _ => {
                Batch::of_text(table, RowBatch::new(rows.scanned(scan)?, &rows.text, rows.rules()))
            }
        };
        while self.wanted > 0
            && let Some(len) = batch.advance(keeps_blank)
        {
            if self.wanted < len {
                batch.truncate(self.wanted);
            }
            count += len as u64;
            match &mut self.meters {
                None => apply(&mut self.steps, &tables, &mut batch),
                Some(meters) => meters.apply(&mut batch, &mut |steps, batch| {
                    apply(&mut self.steps[steps.clone()], &tables[steps], batch)
                }),
            }
            if batch.live() != 0 {
                consume(&batch)?;
            }
            if batch.has_rejected() {
                report(&batch, reject)?;
            }
            self.wanted = self.wanted.saturating_sub(batch.live().count_ones() as usize);
        }
        self.meters.iter_mut().for_each(|meters| meters.end_chunk(count));
        Ok(count)
    }
}

#[inline(always)]
fn apply<'a>(
    steps: &mut [PipelineStep],
    tables: &'a [Option<Arc<JoinTable>>],
    batch: &mut Batch<'a>,
) {
    for (step, table) in steps.iter_mut().zip(tables) {
        match step {
            _ if batch.live() == 0 => break,
            PipelineStep::Read(slot) => _ = batch.vector(*slot),
            PipelineStep::Filter(slot) => batch.keep(batch.truths(*slot)),
            PipelineStep::Probe(probe) => {
                probe.apply(table.as_ref().expect("a probe has a table"), batch)
            }
        }
    }
}

#[cold]
fn report(batch: &Batch<'_>, reject: Reject<'_>) -> Result<()> {
    batch.take_rejected().into_iter().try_for_each(|(at, error)| match (batch.text(), error) {
        (Some(rows), error) => reject(rows.row(at), error),
        (None, error) if let Some(line) = batch.stored_row(at) => {
            let rules = Rules { base: batch.position(at), columns: 0, has_cr: false };
            reject(line.row().placed(rules), error)
        }
        // A packed row is no line of any file, so it cannot be set aside.
        (None, Error::Row(bad)) => {
            Err(Error::custom(without_own_flag(&bad.problem).replacen(HEADER_ADVICE, "", 1)))
        }
        (None, error) => Err(error),
    })
}
