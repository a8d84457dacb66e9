//! Calls by name: of scalar functions, of aggregates and of window functions.

use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArgumentClause, Spanned};

use super::aggregates::AGGREGATES;
use super::binder::Binder;
use super::expressions::row;
use super::synonyms::{self, SYNONYMS};
use super::windows::WINDOW_FUNCTIONS;
use super::{AggregateCall, errors};
use crate::Result;
use crate::expr::{Expr, Function, Value};

/// Functions whose values would make two runs of a query differ.
const UNREPEATABLE: [&str; 8] =
    ["random", "rand", "uuid", "now", "today", "current_date", "current_timestamp", "current_time"];

/// What stands between a call's parentheses.
#[derive(Default)]
pub(super) struct CallSyntax<'q> {
    pub name: String,
    pub arguments: Vec<&'q ast::Expr>,
    pub is_distinct: bool,
    pub order_by: &'q [ast::OrderByExpr],
    pub ignores_nulls: bool,
}

impl Binder<'_, '_> {
    pub(super) fn refuse_unrepeatable(&self, function: &ast::ObjectName) -> Result<()> {
        let name = self.plain_name(function)?;
        let lower = name.value.to_lowercase();
        if !UNREPEATABLE.contains(&&*lower) {
            return Ok(());
        }
        let problem = format!(
            "{lower} is not supported, since a query must give the same result whenever it runs; \
             pass a value as --param NAME=VALUE"
        );
        Err(self.error(name.span, problem))
    }

    pub(super) fn function(&mut self, function: &ast::Function) -> Result<Expr> {
        let name = self.plain_name(&function.name)?;
        let mut lower = name.value.to_lowercase();
        // Hive's name.
        if lower == "percentile" {
            lower = "quantile_cont".into();
        }
        let (is_aggregate, is_window) =
            (AGGREGATES.contains(&&*lower), WINDOW_FUNCTIONS.contains(&&*lower));
        let synonym = SYNONYMS.into_iter().find(|&own| own == lower);
        let scalar = synonym.map(Function::Named).or_else(|| Function::named(&lower));
        self.refuse_unrepeatable(&function.name)?;
        if !is_aggregate && !is_window && scalar.is_none() {
            let names = Function::names()
                .into_iter()
                .chain(AGGREGATES.iter().chain(&WINDOW_FUNCTIONS).chain(&SYNONYMS).copied());
            let advice =
                errors::nearest(&lower, names).map(|nearest| format!("; did you mean {nearest}?"));
            return Err(self.error(
                name.span,
                format!("{} {name}{}", errors::NO_FUNCTION, advice.unwrap_or_default()),
            ));
        }
        let syntax = self.call_syntax(lower, function)?;
        match (&function.over, scalar) {
            (Some(window), _) if is_aggregate || is_window => {
                self.window_function(&syntax, function, window)
            }
            (None, _) if is_aggregate => self.aggregate(&syntax, function),
            (_, None) => Err(self.error(
                name.span,
                format!("{name} is a window function; write OVER (...) after it"),
            )),
            (window, Some(scalar)) => {
                if window.is_some()
                    || syntax.is_distinct
                    || !syntax.order_by.is_empty()
                    || syntax.ignores_nulls
                    || function.filter.is_some()
                {
                    return Err(self.error(name.span, format!("{name} is not an aggregate, so it takes no OVER, DISTINCT, ORDER BY or \
                         FILTER")));
                }
                let arguments = self.exprs(syntax.arguments)?;
                match synonym {
                    Some(name) => {
                        self.checked(arguments, function, |all| synonyms::expand(name, all))
                    }
                    None => self.call(scalar, arguments, function),
                }
            }
        }
    }

    fn call_syntax<'q>(&self, name: String, function: &'q ast::Function) -> Result<CallSyntax<'q>> {
        let (ast::FunctionArguments::List(list), ast::FunctionArguments::None) =
            (&function.args, &function.parameters)
        else {
            return Err(self.unsupported(function.span(), format!("this form of {name}")));
        };
        let ignores =
            |treatment: &ast::NullTreatment| *treatment == ast::NullTreatment::IgnoreNulls;
        let mut syntax = CallSyntax {
            name,
            is_distinct: list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct),
            order_by: &function.within_group,
            ignores_nulls: function.null_treatment.as_ref().is_some_and(ignores),
            ..CallSyntax::default()
        };
        for argument in &list.args {
            match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => syntax.arguments.push(expr),
                FunctionArg::Unnamed(FunctionArgExpr::Wildcard)
                    if syntax.name == "count" && list.args.len() == 1 && !syntax.is_distinct => {}
                other => {
                    return Err(self.unsupported(
                        function.span(),
                        format!("the argument {other} of {}", syntax.name),
                    ));
                }
            }
        }
        for clause in &list.clauses {
            match clause {
                FunctionArgumentClause::OrderBy(order_by) if syntax.order_by.is_empty() => {
                    syntax.order_by = order_by
                }
                FunctionArgumentClause::IgnoreOrRespectNulls(treatment) => {
                    syntax.ignores_nulls = ignores(treatment)
                }
                other => {
                    return Err(self.unsupported(function.span(), format!("{other} in a call")));
                }
            }
        }
        Ok(syntax)
    }

    /// The arguments and clauses of an aggregate, which may be over a window.
    pub(super) fn aggregate_call(
        &mut self,
        syntax: &CallSyntax<'_>,
        function: &ast::Function,
    ) -> Result<AggregateCall> {
        let mut call = AggregateCall {
            is_distinct: syntax.is_distinct,
            ..AggregateCall::new(&syntax.name, [])
        };
        call.order_by = self.sort_keys(syntax.order_by)?;
        call.filter = function.filter.as_ref().map(|filter| self.condition(filter)).transpose()?;
        match (&*syntax.name, &syntax.arguments[..], syntax.order_by) {
            // A row is a value even where all its parts are null.
            ("count", [values], _) if syntax.is_distinct && row(values).len() > 1 => {
                (call.arguments, call.counts_null_parts) = (self.exprs(row(values))?, true);
            }
            ("percentile_cont", [fraction], [key]) => {
                let (value, mut fraction) = (self.expr(&key.expr)?, self.expr(fraction)?);
                if key.options.sort == Some(ast::OrderBySort::Desc) {
                    fraction = self.call(
                        Function::Named("-"),
                        vec![Value::from(1).into(), fraction],
                        function,
                    )?;
                }
                (call.name, call.arguments, call.order_by) =
                    ("quantile_cont".into(), vec![value, fraction], Vec::new());
            }
            (_, arguments, _) => call.arguments = self.exprs(arguments.iter().copied())?,
        }
        if syntax.ignores_nulls {
            call.ignore_nulls();
        }
        Ok(call)
    }

    fn aggregate(&mut self, syntax: &CallSyntax<'_>, function: &ast::Function) -> Result<Expr> {
        let was_in_aggregate = std::mem::replace(&mut self.scope().is_in_aggregate, true);
        let call = self.aggregate_call(syntax, function)?;
        self.scope().is_in_aggregate = was_in_aggregate;
        self.refuse_aggregates(call.exprs(), function, "the argument of an aggregate")?;
        let read: Vec<_> = call.exprs().flat_map(Expr::attributes).collect();
        let outer = self.scopes.iter().flat_map(|scope| &scope.outer_references);
        let is_outer = !read.is_empty()
            && read.iter().all(|own| outer.clone().any(|reference| reference.0 == *own));
        self.refuse(function, &[(is_outer, "an aggregate of only an outer query's columns")])?;
        let value = self.scope().aggregates.add(call);
        value.map_err(|problem| self.error(function.span(), problem))
    }
}
