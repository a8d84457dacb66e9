//! The name of a select item that has no alias, which is DuckDB's for the usual forms.

use sqlparser::ast::{
    self, BinaryOperator, Expr as Form, FunctionArg, FunctionArgExpr, UnaryOperator,
};

pub(super) fn default_name(expr: &Form) -> String {
    let infix = |left: &Form, operator: &str, right: &Form| {
        format!("({} {operator} {})", default_name(left), default_name(right))
    };
    let negated =
        |is_negated: bool, name: String| if is_negated { format!("(NOT {name})") } else { name };
    match expr {
        Form::Nested(inner) => default_name(inner),
        Form::BinaryOp { left, op: BinaryOperator::NotEq, right } => infix(left, "!=", right),
        Form::BinaryOp { left, op, right } => infix(left, &op.to_string(), right),
        Form::IsDistinctFrom(left, right) => infix(left, "IS DISTINCT FROM", right),
        Form::IsNotDistinctFrom(left, right) => infix(left, "IS NOT DISTINCT FROM", right),
        Form::Like { negated, expr, pattern, escape_char: None, .. } => {
            infix(expr, if *negated { "!~~" } else { "~~" }, pattern)
        }
        Form::ILike { negated, expr, pattern, escape_char: None, .. } => {
            infix(expr, if *negated { "!~~*" } else { "~~*" }, pattern)
        }
        Form::UnaryOp { op: UnaryOperator::Not, expr } => negated(true, default_name(expr)),
        Form::UnaryOp { op, expr } if !matches!(**expr, Form::Value(_)) => {
            format!("({op}({}))", default_name(expr))
        }
        Form::IsNull(value) => format!("({} IS NULL)", default_name(value)),
        Form::IsNotNull(value) => format!("({} IS NOT NULL)", default_name(value)),
        Form::In { expr, target: ast::InTarget::List(values), negated: is_negated, .. } => negated(
            *is_negated,
            format!("({} IN ({}))", default_name(expr), list(values.iter().map(default_name))),
        ),
        Form::Between { expr, negated: is_negated, low, high } => negated(
            *is_negated,
            format!(
                "({} BETWEEN {} AND {})",
                default_name(expr),
                default_name(low),
                default_name(high)
            ),
        ),
        Form::Cast {
            kind: ast::CastKind::Cast | ast::CastKind::DoubleColon,
            expr,
            data_type,
            ..
        } => {
            let data_type = if let ast::DataType::Int(_) = data_type {
                "INTEGER".into()
            } else {
                data_type.to_string()
            };
            format!("CAST({} AS {data_type})", default_name(expr))
        }
        Form::Extract { field, expr, .. } => {
            format!("date_part('{field}', {})", default_name(expr))
        }
        Form::Floor { expr, .. } => format!("floor({})", default_name(expr)),
        Form::Ceil { expr, .. } => format!("ceil({})", default_name(expr)),
        Form::Function(function) => call_name(function).unwrap_or_else(|| function.to_string()),
        other => other.to_string(),
    }
}

fn list(names: impl Iterator<Item = String>) -> String {
    names.collect::<Vec<_>>().join(", ")
}

fn call_name(function: &ast::Function) -> Option<String> {
    let ast::FunctionArguments::List(ast::FunctionArgumentList {
        duplicate_treatment,
        args,
        clauses,
    }) = &function.args
    else {
        return None;
    };
    let argument = |argument: &FunctionArg| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(default_name(expr)),
        _ => None,
    };
    let arguments = list(args.iter().filter_map(argument));
    let name = match function.name.to_string().to_lowercase().as_str() {
        "count" if arguments.is_empty() && function.over.is_none() => "count_star".into(),
        "coalesce" => "COALESCE".into(),
        name => name.to_owned(),
    };
    let distinct = if *duplicate_treatment == Some(ast::DuplicateTreatment::Distinct) {
        "DISTINCT "
    } else {
        ""
    };
    let clauses: String = clauses.iter().map(|clause| format!(" {clause}")).collect();
    let mut name = format!("{name}({distinct}{arguments}{clauses})");
    name.extend(
        function.filter.as_ref().map(|filter| format!(" FILTER (WHERE {})", default_name(filter))),
    );
    name.extend(function.over.as_ref().map(|window| format!(" OVER {window}")));
    function.within_group.is_empty().then_some(name)
}
