//! Window functions, and their partitions, orders and frames.

use sqlparser::ast::{self, Spanned, WindowFrameBound, WindowFrameUnits};

use super::binder::Binder;
use super::calls::CallSyntax;
use super::expressions::{compare, integer, only_if, operator};
use super::relation::is_named;
use super::scope::fresh_attribute;
use super::{AggregateSet, errors};
use crate::Result;
use crate::expr::{Attribute, Comparison, DataType, Expr, Function, Value};
use crate::plan::{Aggregate, Frame, FrameBound, Plan, SortKey, Window, WindowFunction};

pub(super) const WINDOW_FUNCTIONS: [&str; 10] = [
    "row_number",
    "rank",
    "dense_rank",
    "percent_rank",
    "cume_dist",
    "ntile",
    "lag",
    "lead",
    "first_value",
    "last_value",
];

pub(super) const WHOLE_PARTITION: Frame =
    Frame { start: FrameBound::Unbounded, end: FrameBound::Unbounded };
const UP_TO_PEERS: Frame = Frame { start: FrameBound::Unbounded, end: FrameBound::Peers };

/// One window function, and the attribute that will have its value.
#[derive(Clone)]
pub(super) struct WindowStep {
    pub attribute: Attribute,
    pub partition_by: Vec<SortKey>,
    pub order_by: Vec<SortKey>,
    pub function: WindowFunction,
}

impl WindowStep {
    pub fn new(
        partition_by: Vec<SortKey>,
        order_by: Vec<SortKey>,
        function: WindowFunction,
    ) -> Self {
        let data_type = match &function {
            WindowFunction::Shift { value, .. } => value.data_type,
            WindowFunction::Aggregate(aggregate, _) => aggregate.data_type(),
            _ => DataType::Number,
        };
        Self { attribute: fresh_attribute(data_type), partition_by, order_by, function }
    }

    /// The same step in each group of `keys`.
    pub fn within(self, keys: &[SortKey]) -> Self {
        Self { partition_by: [keys, &self.partition_by].concat(), ..self }
    }

    /// Its value, once it or its like is among `steps`.
    pub fn add_to(self, steps: &mut Vec<Self>) -> Expr {
        let is_like = |other: &&Self| {
            (&other.partition_by, &other.order_by, &other.function)
                == (&self.partition_by, &self.order_by, &self.function)
        };
        let known = steps.iter().find(is_like).map(|other| other.attribute);
        let attribute = known.unwrap_or(self.attribute);
        steps.extend(known.is_none().then_some(self));
        attribute.into()
    }

    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.partition_by
            .iter_mut()
            .chain(&mut self.order_by)
            .map(|key| &mut key.expr)
            .chain(self.function.exprs_mut())
    }
}

/// The rows of `input` with the attributes of `steps`. Steps with one partition and order share a sort.
pub(super) fn add_windows(input: Plan, steps: impl IntoIterator<Item = WindowStep>) -> Plan {
    let mut windows: Vec<Window> = Vec::new();
    for WindowStep { attribute, partition_by, order_by, function } in steps {
        let read: Vec<_> = function.exprs().into_iter().flat_map(Expr::attributes).collect();
        let earliest = windows
            .iter()
            .rposition(|window| window.functions.iter().any(|own| read.contains(&own.0)))
            .map_or(0, |last| last + 1);
        match windows[earliest..]
            .iter_mut()
            .find(|window| window.partition_by == partition_by && window.order_by == order_by)
        {
            Some(window) => window.functions.push((attribute, function)),
            None => windows.push(Window {
                input: Plan::one_row(),
                partition_by,
                order_by,
                functions: vec![(attribute, function)],
            }),
        }
    }
    windows
        .into_iter()
        .fold(input, |input, window| Plan::Window(Box::new(Window { input, ..window })))
}

impl Binder<'_, '_> {
    pub(super) fn window_function(
        &mut self,
        syntax: &CallSyntax<'_>,
        function: &ast::Function,
        window: &ast::WindowType,
    ) -> Result<Expr> {
        let definitions = self.scope().named_windows.clone();
        let spec = match window {
            ast::WindowType::WindowSpec(spec) => self.whole_spec(spec, &definitions)?,
            ast::WindowType::NamedWindow(name) => self.named_spec(name, &definitions)?,
        };
        let partition: Vec<_> = self
            .exprs(&spec.partition_by)?
            .into_iter()
            .map(|expr| SortKey::new(expr, false))
            .collect();
        let order_by = self.sort_keys(&spec.order_by)?;
        let frame = self.frame(&spec, &order_by, function)?;
        let mut call = self.aggregate_call(syntax, function)?;
        let keys = partition.iter().chain(&order_by).map(|key| &key.expr);
        self.refuse_windows(call.exprs().chain(keys), function, "a window function")?;

        let name = &*syntax.name;
        if name.ends_with("_value") && name != "any_value" || !WINDOW_FUNCTIONS.contains(&name) {
            self.refuse(
                function,
                &[(!call.order_by.is_empty(), "ORDER BY inside an aggregate over a window")],
            )?;
            if WINDOW_FUNCTIONS.contains(&name) {
                call.name = name.replace("_value", "");
            }
            let mut aggregates = AggregateSet::over(order_by, frame);
            let value =
                aggregates.add(call).map_err(|problem| self.error(function.span(), problem))?;
            // A step that the scope has already is not computed again.
            let mut known: Vec<(Attribute, Expr)> = Vec::new();
            let renamed = |expr: &Expr, known: &[(Attribute, Expr)]| {
                expr.substitute(&|own| Some(known.iter().find(|pair| pair.0 == own)?.1.clone()))
            };
            for mut step in aggregates.into_windows(&partition) {
                step.exprs_mut().for_each(|expr| *expr = renamed(expr, &known));
                known.push((step.attribute, step.add_to(&mut self.scope().windows)));
            }
            return Ok(renamed(&value, &known));
        }
        self.refuse(
            function,
            &[
                (syntax.ignores_nulls, &format!("IGNORE NULLS in {name}")),
                (
                    call.is_distinct || call.filter.is_some() || !call.order_by.is_empty(),
                    &format!("DISTINCT, FILTER or ORDER BY in {name}"),
                ),
            ],
        )?;
        let ranking = self.ranking(syntax, call.arguments, function)?;
        let windows = &mut self.scope().windows;
        let mut add = |function| {
            WindowStep::new(partition.clone(), order_by.clone(), function).add_to(windows)
        };
        let (value, count) =
            (add(ranking), || WindowFunction::Aggregate(Aggregate::Count(None), WHOLE_PARTITION));
        Ok(match name {
            "cume_dist" => operator("/", [value, add(count())]),
            "percent_rank" => {
                let [before, others] =
                    [value, add(count())].map(|own| operator("-", [own, integer(1)]));
                operator("/", [before, operator("greatest", [others, integer(1)])])
            }
            _ => value,
        })
    }

    /// A function that ranks rows or reads another row, and so has no frame.
    fn ranking(
        &mut self,
        syntax: &CallSyntax<'_>,
        arguments: Vec<Expr>,
        place: &ast::Function,
    ) -> Result<WindowFunction> {
        let name = &*syntax.name;
        Ok(match (name, &arguments[..]) {
            ("row_number", []) => WindowFunction::RowNumber,
            ("rank" | "percent_rank", []) => WindowFunction::Rank,
            ("dense_rank", []) => WindowFunction::DenseRank,
            ("cume_dist", []) => WindowFunction::Aggregate(Aggregate::Count(None), UP_TO_PEERS),
            ("ntile", [_]) => match self.count(syntax.arguments[0], "the argument of ntile")? {
                Some(buckets @ 1..) => WindowFunction::Ntile(buckets as u64),
                _ => {
                    return Err(self.error(place.span(), "the argument of ntile must be 1 or more"));
                }
            },
            ("lag" | "lead", [value, options @ ..]) if options.len() <= 2 => {
                let what = format!("the offset of {name}");
                let rows = self
                    .value_of(options.first().unwrap_or(&integer(1)), place, &what)?
                    .to_string()
                    .parse::<i32>();
                let rows = i64::from(rows.map_err(|_| {
                    self.error(place.span(), format!("{what} must be a whole number"))
                })?);
                let default = options.get(1).cloned().unwrap_or(Value::Null.into());
                let common = self
                    .call(Function::Coalesce, vec![value.clone(), default.clone()], place)?
                    .data_type;
                let [value, default] = [value.clone(), default]
                    .map(|own| self.call(Function::Cast(common), vec![own], place));
                WindowFunction::Shift {
                    value: value?,
                    rows: if name == "lag" { -rows } else { rows },
                    default: default?,
                }
            }
            _ => {
                let expected = match name {
                    "lag" | "lead" => "a value, and optionally an offset and a default",
                    "ntile" => "the number of buckets",
                    _ => "no argument",
                };
                return Err(self.error(place.span(), format!("{name} takes {expected}")));
            }
        })
    }

    /// The window `name` among `definitions`, which may build on those before it.
    fn named_spec(
        &self,
        name: &ast::Ident,
        definitions: &[ast::NamedWindowDefinition],
    ) -> Result<ast::WindowSpec> {
        let Some(at) = definitions.iter().position(|own| is_named(&own.0.value, &name.value))
        else {
            let names: Vec<_> = definitions.iter().map(|own| &*own.0.value).collect();
            return Err(self.error(name.span, errors::unknown("window", &name.value, &names)));
        };
        match &definitions[at].1 {
            ast::NamedWindowExpr::NamedWindow(other) => self.named_spec(other, &definitions[..at]),
            ast::NamedWindowExpr::WindowSpec(spec) => self.whole_spec(spec, &definitions[..at]),
        }
    }

    /// `spec` with what it takes from the named window that it builds on.
    fn whole_spec(
        &self,
        spec: &ast::WindowSpec,
        definitions: &[ast::NamedWindowDefinition],
    ) -> Result<ast::WindowSpec> {
        let Some(name) = &spec.window_name else { return Ok(spec.clone()) };
        let (base, own) = (self.named_spec(name, definitions)?, spec.clone());
        if !own.partition_by.is_empty()
            || (!own.order_by.is_empty() && !base.order_by.is_empty())
            || (own.window_frame.is_some() && base.window_frame.is_some())
        {
            return Err(self.error(name.span, format!("a window that builds on {name} may only add an ORDER BY or a frame that it lacks")));
        }
        Ok(ast::WindowSpec {
            order_by: [base.order_by, own.order_by].concat(),
            window_frame: own.window_frame.or(base.window_frame),
            ..base
        })
    }

    fn frame(
        &mut self,
        spec: &ast::WindowSpec,
        order_by: &[SortKey],
        place: &ast::Function,
    ) -> Result<Frame> {
        let Some(ast::WindowFrame { units, start_bound: start, end_bound }) = &spec.window_frame
        else {
            return Ok(if order_by.is_empty() { WHOLE_PARTITION } else { UP_TO_PEERS });
        };
        self.refuse(place, &[(*units == WindowFrameUnits::Groups, "a GROUPS frame")])?;
        let end = end_bound.as_ref().unwrap_or(&WindowFrameBound::CurrentRow);
        if *start == WindowFrameBound::Following(None) || *end == WindowFrameBound::Preceding(None)
        {
            return Err(self.error(
                place.span(),
                "a frame cannot start at UNBOUNDED FOLLOWING, or end at UNBOUNDED PRECEDING",
            ));
        }
        let mut bound = |bound: &WindowFrameBound| {
            let is_preceding = matches!(bound, WindowFrameBound::Preceding(_));
            Ok::<_, crate::Error>(match (bound, units) {
                (WindowFrameBound::CurrentRow, WindowFrameUnits::Rows) => FrameBound::Rows(0),
                (WindowFrameBound::CurrentRow, _) => FrameBound::Peers,
                (WindowFrameBound::Preceding(None) | WindowFrameBound::Following(None), _) => {
                    FrameBound::Unbounded
                }
                (
                    WindowFrameBound::Preceding(Some(rows))
                    | WindowFrameBound::Following(Some(rows)),
                    WindowFrameUnits::Rows,
                ) => {
                    let count = self.count(rows, "the number of rows in a frame")?;
                    let count = count.ok_or_else(|| {
                        self.error(rows.span(), "the number of rows in a frame cannot be null")
                    })?;
                    FrameBound::Rows(if is_preceding { -count } else { count })
                }
                (
                    WindowFrameBound::Preceding(Some(distance))
                    | WindowFrameBound::Following(Some(distance)),
                    _,
                ) => {
                    // `NULLS FIRST` puts a key of its own before the one that was written.
                    let written = &order_by[order_by.len() - spec.order_by.len()..];
                    FrameBound::Value(self.range_bound(written, distance, is_preceding)?)
                }
            })
        };
        Ok(Frame { start: bound(start)?, end: bound(end)? })
    }

    /// The value of the one key of `order_by`, a `distance` before or after the row's own.
    fn range_bound(
        &mut self,
        order_by: &[SortKey],
        distance: &ast::Expr,
        is_preceding: bool,
    ) -> Result<Expr> {
        let [key] = order_by else {
            return Err(self.error(
                distance.span(),
                "a RANGE frame with a distance needs exactly one ORDER BY key",
            ));
        };
        if key.expr.data_type.is_text() {
            return Err(self.error(
                distance.span(),
                "a RANGE frame with a distance cannot be ordered by text; CAST the ORDER BY key",
            ));
        }
        let bound = self.expr(distance)?;
        let value = self.value_of(&bound, distance, "the distance of a frame")?;
        if value.is_null() || value.to_string().starts_with('-') {
            return Err(
                self.error(distance.span(), "the distance of a frame cannot be negative or null")
            );
        }
        let is_less = is_preceding != key.field.descending;
        let moved = self.call(
            Function::Named(if is_less { "-" } else { "+" }),
            vec![key.expr.clone(), bound],
            distance,
        )?;
        if moved.data_type == key.expr.data_type {
            return Ok(moved);
        }
        // A date that is moved by an interval is a timestamp, which is rounded towards the row's own date.
        let own = self.call(Function::Cast(key.expr.data_type), vec![moved.clone()], distance)?;
        if key.expr.data_type != DataType::Date || !is_less {
            return Ok(own);
        }
        let next = only_if(
            compare(own.clone(), Comparison::Less, moved),
            operator("+", [own.clone(), integer(1)]),
        );
        self.call(Function::Coalesce, vec![next, own], distance)
    }
}
