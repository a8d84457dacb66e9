//! Turns a plan into operators. It picks each join's strategy, and carries only the columns that are read.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::explain::Names;
use super::live::LiveLowering;
use super::metering::Metered;
use super::operator::{Build, Explained, Operator};
use super::pipeline::PipelineBuilder;
use super::rows::{Encoding, RowEncoder};
use super::sources::{CachedRows, Project, UserSteps, ValuesOperator};
use super::window::FilteredWindow;
use crate::dataflow::RowCache;
use crate::expr::{Attribute, Expr, SlotTable, TextRules, packed};
use crate::format::text::Dialect;
use crate::key::Notation;
use crate::live::Retention;
use crate::plan::{ConstantRows, Join, MapReduce, Plan, Shared, Sort, SortKey};
use crate::{Job, KeyLayout, Output, Partition, Result};

/// The attributes that are read above a node.
pub(super) type Needed = BTreeSet<Attribute>;

/// Where a node stands in its plan.
#[derive(Clone, Copy)]
pub(super) struct Position {
    /// Whether anything above it can tell the order of its rows.
    pub is_ordered: bool,
    /// Whether no exchange lies between it and the output, so that it must share its rows among the parts.
    pub is_last: bool,
}

/// The rows that are wanted of a node.
#[derive(Clone)]
pub(super) struct Request {
    pub columns: Vec<Expr>,
    pub dialect: Dialect,
    pub position: Position,
}

impl Request {
    pub fn packed(columns: &[Attribute], position: Position) -> Self {
        Self {
            columns: columns.iter().map(|&column| column.into()).collect(),
            dialect: Dialect::PACKED,
            position,
        }
    }

    /// The attributes that its columns and some `other` expressions read.
    pub fn with_exprs<'e>(&'e self, other: impl IntoIterator<Item = &'e Expr>) -> Needed {
        self.columns.iter().chain(other).flat_map(Expr::attributes).collect()
    }

    /// The position of the input of an exchange.
    pub fn below(&self, is_ordered: bool) -> Position {
        Position { is_ordered, is_last: false }
    }
}

/// Rows that several nodes read.
#[derive(Default)]
struct SharedRows {
    columns: Needed,
    is_ordered: bool,
    cache: Option<Arc<RowCache>>,
}

pub(super) struct Lowering<'a> {
    pub job: &'a Job,
    pub output: &'a Output,
    partition: Partition,
    pub notation: Notation,
    pub is_live: bool,
    /// Set if the rows between stages are signed changes.
    pub live: Option<LiveLowering>,
    pub names: Names,
    exchanges: Cell<usize>,
    shared: RefCell<HashMap<*const Plan, SharedRows>>,
    /// For the join that notes if it has no match, whether it has one.
    pub has_matched: Arc<AtomicBool>,
}

impl<'a> Lowering<'a> {
    pub fn new(
        job: &'a Job,
        plan: &Plan,
        output: &'a Output,
        partition: Partition,
        is_live: bool,
    ) -> Self {
        let notation =
            plan.scans().first().map(|scan| scan.input.notation().clone()).unwrap_or_default();
        let (exchanges, shared, has_matched) = Default::default();
        let lowering = Self {
            job,
            output,
            partition,
            notation,
            is_live,
            live: None,
            names: Names::of(plan),
            exchanges,
            shared,
            has_matched,
        };
        lowering.find_shared(plan, true);
        lowering
    }

    /// Notes what each use of shared rows in `plan` needs of them.
    fn find_shared(&self, plan: &Plan, is_ordered: bool) {
        if let Plan::Shared(Shared { input, columns }) = plan {
            let mut all = self.shared.borrow_mut();
            let is_new = !all.contains_key(&Arc::as_ptr(input));
            let rows = all.entry(Arc::as_ptr(input)).or_default();
            rows.columns.extend(columns.iter().map(|column| column.1));
            let is_news = is_new || (is_ordered && !rows.is_ordered);
            rows.is_ordered |= is_ordered;
            drop(all);
            if is_news {
                self.find_shared(input, is_ordered);
            }
        }
        for (input, is_ordered) in
            plan.inputs().into_iter().zip(plan.needs_input_orders(is_ordered))
        {
            self.find_shared(input, is_ordered);
        }
    }

    /// A plan of the `needed` columns of `plan`, which are computed once however often it is lowered.
    pub fn keep(&self, plan: &Plan, needed: Needed, is_ordered: bool) -> Plan {
        let input = Arc::new(plan.clone());
        let columns = needed.iter().map(|&column| (column, column)).collect();
        let rows = SharedRows { columns: needed, is_ordered, ..SharedRows::default() };
        self.shared.borrow_mut().insert(Arc::as_ptr(&input), rows);
        Plan::Shared(Shared { input, columns })
    }

    /// The operator that writes the rows of `plan` as they are requested.
    pub fn operator(&self, plan: &Plan, request: &Request) -> Result<Box<dyn Operator>> {
        self.unmetered(plan, request).map(Metered::boxed)
    }

    fn unmetered(&self, plan: &Plan, request: &Request) -> Result<Box<dyn Operator>> {
        let are_attributes = request.columns.iter().all(|column| column.as_attribute().is_some());
        if let Some(filtered) = FilteredWindow::of(plan)
            && filtered.rest.is_none()
            && are_attributes
        {
            return self.window(&filtered, request);
        }
        match plan {
            Plan::Join(join) if self.joins_directly(join, request) => {
                return self.join(join, request);
            }
            Plan::Compute(compute)
                if request.with_exprs([]).iter().all(|&own| compute.input.provides(own)) =>
            {
                return self.operator(&compute.input, request);
            }
            Plan::Sort(_) | Plan::Union(_) | Plan::Difference(_) => {}
            Plan::Aggregation(_) if are_attributes => {}
            _ => {
                let mut pipeline = self.pipeline(plan, request.with_exprs([]), request.position)?;
                let encoder =
                    RowEncoder::new(&request.columns, &self.encoding(request), &mut pipeline)?;
                return Ok(Box::new(Project {
                    pipeline: pipeline.finish(),
                    encoder,
                    dialect: request.dialect,
                }));
            }
        }
        self.count_exchange();
        match plan {
            Plan::Sort(sort) => self.sort(sort, request),
            Plan::Union(union) => self.union(union, request),
            Plan::Difference(difference) => self.difference(difference, request),
            Plan::Aggregation(aggregation) => self.aggregation(aggregation, request),
            _ => unreachable!("the others have returned"),
        }
    }

    /// The rows of `plan` as batches that have the `needed` attributes, for more steps to follow.
    pub fn pipeline(
        &self,
        plan: &Plan,
        mut needed: Needed,
        position: Position,
    ) -> Result<PipelineBuilder> {
        if let Some(filtered) = FilteredWindow::of(plan) {
            return self.window_pipeline(&filtered, needed, position);
        }
        match plan {
            Plan::Scan(scan) => self.placed_scan(scan, None, &needed, position),
            Plan::Values(values) => Ok(self.values(values)),
            Plan::Filter(filter) => {
                needed.extend(filter.condition.attributes());
                let mut pipeline = match &filter.input {
                    Plan::Scan(scan) => {
                        self.placed_scan(scan, Some(&filter.condition), &needed, position)
                    }
                    input => self.pipeline(input, needed, position),
                }?;
                self.filter(&mut pipeline, &filter.condition)?;
                Ok(pipeline)
            }
            Plan::Compute(compute) => {
                let used: Vec<_> =
                    compute.columns.iter().filter(|column| needed.remove(&column.0)).collect();
                needed.extend(used.iter().flat_map(|column| column.1.attributes()));
                let mut pipeline = self.pipeline(&compute.input, needed, position)?;
                used.into_iter()
                    .for_each(|(attribute, expr)| pipeline.define(*attribute, expr.clone()));
                Ok(pipeline)
            }
            Plan::Join(join) => self.join_pipeline(join, needed, position),
            Plan::Sort(sort) if self.live.is_some() && sort.keeps_all() => {
                self.pipeline(&sort.input, needed, position)
            }
            Plan::Window(_) => unreachable!("a window has returned"),
            // The kept rows are not divided into parts.
            Plan::Shared(_) if position.is_last && self.output.parts() > 1 => {
                let sort = Sort::new(plan.clone(), Vec::new());
                self.pipeline(&Plan::Sort(sort.into()), needed, position)
            }
            Plan::Shared(shared) => self.shared(shared),
            Plan::MapReduce(steps) => self.map_reduce(steps, &needed),
            Plan::Sort(_) | Plan::Union(_) | Plan::Difference(_) | Plan::Aggregation(_) => {
                let columns = Vec::from_iter(needed);
                let operator = self.operator(plan, &Request::packed(&columns, position))?;
                Ok(PipelineBuilder::of_packed(operator, self.slot_table(), &columns))
            }
        }
    }

    /// Keeps the rows of `pipeline` for which `condition` is true.
    pub fn filter(&self, pipeline: &mut PipelineBuilder, condition: &Expr) -> Result<()> {
        pipeline.begin(Explained::new(format!("Filter {}", self.names.expr(condition)), []));
        pipeline.filter(condition)
    }

    fn values(&self, ConstantRows { attributes, rows }: &ConstantRows) -> PipelineBuilder {
        let mut text = Vec::new();
        for row in rows {
            let Ok(()) = Dialect::PACKED.push_each(row, &mut text, |value, out| {
                packed::push_value(value, out);
                Ok::<_, std::convert::Infallible>(())
            });
            text.push(b'\n');
        }
        PipelineBuilder::of_packed(
            Box::new(ValuesOperator { rows: text, count: rows.len(), is_live: self.is_live }),
            self.slot_table(),
            attributes,
        )
    }

    fn shared(&self, Shared { input, columns }: &Shared) -> Result<PipelineBuilder> {
        let kept =
            Vec::from_iter(self.shared.borrow()[&Arc::as_ptr(input)].columns.iter().copied());
        let source = match &self.live {
            Some(live) => self.shared_changes(live, input, &kept)?,
            None => self.cached(input, &kept)?,
        };
        let mut pipeline = PipelineBuilder::of_packed(source, self.slot_table(), &kept);
        let renamed = columns.iter().filter(|(own, source)| own != source);
        renamed.for_each(|&(own, source)| pipeline.define(own, source.into()));
        Ok(pipeline)
    }

    /// The `kept` columns of shared rows. Their first use computes them, in a dataflow of their own.
    fn cached(&self, input: &Arc<Plan>, kept: &[Attribute]) -> Result<Box<dyn Operator>> {
        let (is_ordered, cache) = {
            let rows = &self.shared.borrow()[&Arc::as_ptr(input)];
            (rows.is_ordered, rows.cache.clone())
        };
        let mut explained = Explained::new("Read the rows that were computed once, and kept", []);
        let cache = match cache {
            Some(cache) => cache,
            None => {
                let operator = self.operator(
                    input,
                    &Request::packed(kept, Position { is_ordered, is_last: false }),
                )?;
                explained =
                    Explained::passing("Compute once, and keep for each use", operator.explain());
                let cache = RowCache::new(self.job);
                let filled = Arc::clone(&cache);
                self.prelude(&explained, move |build| {
                    operator.rows(build).map(|rows| rows.cache(&filled))
                })?;
                self.shared
                    .borrow_mut()
                    .entry(Arc::as_ptr(input))
                    .or_default()
                    .cache
                    .insert(cache)
                    .clone()
            }
        };
        Ok(Box::new(CachedRows { cache, explained }))
    }

    fn map_reduce(&self, steps: &MapReduce, needed: &Needed) -> Result<PipelineBuilder> {
        let position = Position { is_ordered: true, is_last: false };
        // The steps may get cells that the output cannot hold, and must be able to tell nulls.
        let dialect = Some(self.output.dialect()).filter(|own| own.quoted).unwrap_or(Dialect::CSV);
        let input = |(plan, columns): &(Plan, Vec<Expr>)| {
            self.operator(plan, &Request { columns: columns.clone(), dialect, position })
        };
        let source = UserSteps {
            inputs: steps.inputs.iter().map(input).collect::<Result<_>>()?,
            build: Arc::clone(&steps.build),
        };
        let table = SlotTable {
            text: TextRules { pads: true, ..TextRules::default() },
            ..self.slot_table()
        };
        PipelineBuilder::of_text(
            Box::new(source),
            table,
            steps.relation,
            &Vec::from_iter(needed.iter().copied()),
        )
    }

    /// Runs a dataflow that prepares an `operator` for later ones. Under `--explain` nothing runs.
    pub fn prelude(
        &self,
        operator: &Explained,
        add: impl Fn(&Build<'_, '_>) -> Result<()> + Send + Sync + 'static,
    ) -> Result<()> {
        let (output, meter) = (self.output.clone(), Arc::clone(&operator.meter));
        match self.job.is_explaining() {
            true => Ok(()),
            false => self.job.prelude(move |graph| {
                graph.charging(&meter, || add(&Build::new(graph, &output, true)))
            }),
        }
    }

    /// The layout of a key whose groups are by `keys`, each in the order of `order_by`.
    pub fn layout(&self, keys: &[SortKey], order_by: &[SortKey]) -> KeyLayout {
        let layout = super::keys::layout(keys, order_by, &self.notation);
        if self.live.is_some() { layout.closed() } else { layout }
    }

    /// In a live plan, what a stage that reduces whole groups keeps of its `inputs`.
    pub fn retentions(&self, inputs: &[&Plan]) -> Option<Vec<Retention>> {
        self.live.as_ref().map(|live| live.retentions(inputs))
    }

    pub fn count_exchange(&self) {
        self.exchanges.set(self.exchanges.get() + 1);
    }

    pub fn has_several_exchanges(&self) -> bool {
        self.exchanges.get() > 1
    }

    /// How an exchange shares its groups among the output's parts, if it is the last.
    pub fn partition(&self, request: &Request) -> Option<Partition> {
        request.position.is_last.then(|| self.partition.clone())
    }

    pub fn encoding(&self, request: &Request) -> Encoding {
        Encoding {
            dialect: request.dialect,
            carried: self.output.dialect(),
            notation: self.notation.clone(),
        }
    }

    pub fn slot_table(&self) -> SlotTable {
        SlotTable {
            notation: self.notation.clone(),
            carried: self.output.dialect(),
            ..SlotTable::default()
        }
    }

    /// Where `join` says that it has met a match.
    pub fn match_flag(&self, join: &Join) -> Arc<AtomicBool> {
        if join.notes_no_match { Arc::clone(&self.has_matched) } else { Arc::default() }
    }
}
