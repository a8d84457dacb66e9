//! What the lowering does otherwise for a step of a live job.

use std::cell::RefCell;
use std::sync::Arc;

use foldhash::HashMap;

use super::input_of;
use crate::exec::lower::{Lowering, Needed, Position, Request};
use crate::exec::operator::{Build, Explained, Operator};
use crate::exec::pipeline::PipelineBuilder;
use crate::expr::{Attribute, Expr, RelationId, Slot, Value};
use crate::live::{Retention, Step, WindowBounds};
use crate::plan::{Plan, TableScan};
use crate::{Result, RowStream};

pub(in crate::exec) struct LiveLowering {
    /// The window of each scan.
    windows: HashMap<RelationId, WindowBounds>,
    shared: RefCell<HashMap<*const Plan, Arc<dyn Operator>>>,
}

impl LiveLowering {
    pub fn new(plan: &Plan, step: &Step<'_>) -> Result<Self> {
        let window =
            |scan: &TableScan| Ok((scan.relation, step.windows[input_of(scan, &step.inputs)?]));
        let windows = plan.scans().into_iter().map(window).collect::<Result<_>>()?;
        Ok(Self { windows, shared: RefCell::default() })
    }

    /// Whether the rows of `plan` can change after the first step.
    pub fn can_change(&self, plan: &Plan) -> bool {
        plan.scans().iter().any(|scan| !self.windows[&scan.relation].is_constant)
    }

    /// How a stage keeps all records of its `input`, if a later step can change them.
    pub fn retention(&self, input: &Plan) -> Retention {
        let window = match input.source() {
            Plan::Scan(scan) => Some(self.windows[&scan.relation]),
            Plan::Values(_) => Some(WindowBounds::default()),
            _ => None,
        };
        let is_shared = matches!(input.source(), Plan::Shared(_));
        Retention { window, is_shared, first: None, is_kept: self.can_change(input) }
    }

    /// As [`retention`](Self::retention), for a reducer that reads all `inputs` when any of them changes.
    pub fn retentions(&self, inputs: &[&Plan]) -> Vec<Retention> {
        let is_kept = inputs.iter().any(|input| self.can_change(input));
        inputs.iter().map(|input| Retention { is_kept, ..self.retention(input) }).collect()
    }
}

impl Lowering<'_> {
    /// As [`scan`](Self::scan). In a live plan it has each row's [place](TableScan::place) too.
    pub(in crate::exec) fn placed_scan(
        &self,
        scan: &TableScan,
        condition: Option<&Expr>,
        needed: &Needed,
        position: Position,
    ) -> Result<PipelineBuilder> {
        let Some(live) = &self.live else { return self.scan(scan, condition, needed, position) };
        let [epoch, offset] = scan.place();
        let cells = needed.iter().copied().filter(|&own| own != epoch && own != offset).collect();
        let mut pipeline = self.scan(scan, condition, &cells, position)?;
        pipeline.define(epoch, Value::from(live.windows[&scan.relation].arriving as i64).into());
        pipeline.table.add(offset, Slot::Position);
        Ok(pipeline)
    }

    /// The changes to the `columns` of a shared `plan`, which its first use computes.
    pub(in crate::exec) fn shared_changes(
        &self,
        live: &LiveLowering,
        plan: &Arc<Plan>,
        columns: &[Attribute],
    ) -> Result<Box<dyn Operator>> {
        let known = live.shared.borrow().get(&Arc::as_ptr(plan)).cloned();
        if let Some(operator) = known {
            let explained = Explained::new("Read the changes that were computed once", []);
            return Ok(Box::new(SharedChanges { operator, explained }));
        }
        let position = Position { is_ordered: false, is_last: false };
        let operator: Arc<dyn Operator> =
            self.operator(plan, &Request::packed(columns, position))?.into();
        live.shared.borrow_mut().insert(Arc::as_ptr(plan), Arc::clone(&operator));
        let explained = Explained::passing("Compute once, for each use", operator.explain());
        Ok(Box::new(SharedChanges { operator, explained }))
    }
}

/// One of several readers of an operator's changes.
struct SharedChanges {
    operator: Arc<dyn Operator>,
    explained: Explained,
}

impl Operator for SharedChanges {
    fn rows<'scope>(&self, build: &Build<'_, 'scope>) -> Result<RowStream<'scope>> {
        let key = Arc::as_ptr(&self.operator).addr();
        if let Some(rows) = build.shared.borrow().get(&key) {
            return Ok(rows.clone());
        }
        let rows = self.operator.rows(build)?;
        build.shared.borrow_mut().insert(key, rows.clone());
        Ok(rows)
    }

    fn explain(&self) -> Explained {
        self.explained.clone()
    }
}
