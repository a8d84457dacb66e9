//! Prints expressions as SQL.

use std::fmt;

use super::{Attribute, Comparison, Expr, ExprKind, Function, Value};

impl fmt::Display for Function {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::And => "AND",
            Self::Or => "OR",
            Self::Not => "NOT",
            Self::Compare(Comparison::Equal) => "=",
            Self::Compare(Comparison::NotEqual) => "<>",
            Self::Compare(Comparison::Less) => "<",
            Self::Compare(Comparison::LessOrEqual) => "<=",
            Self::Compare(Comparison::Greater) => ">",
            Self::Compare(Comparison::GreaterOrEqual) => ">=",
            Self::NotDistinct => "IS NOT DISTINCT FROM",
            Self::IsNull => "IS NULL",
            Self::In => "IN",
            Self::Case => "CASE",
            Self::Coalesce => "COALESCE",
            Self::Cast(_) => "CAST",
            Self::TryCast(_) => "TRY_CAST",
            Self::Named("like") => "LIKE",
            Self::Named("ilike") => "ILIKE",
            Self::Named(name) => name,
        })
    }
}

/// How tightly an operator holds its arguments, loosest first.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Precedence {
    Or,
    And,
    Not,
    Comparison,
    Concatenation,
    Sum,
    Product,
    Operand,
}

impl Expr {
    /// The expression as SQL, with the names of attributes that `name_of` gives.
    pub fn display(&self, name_of: &dyn Fn(Attribute) -> String) -> String {
        if let Some((object, path)) = self.as_field() {
            return object.display(name_of) + &String::from_utf8_lossy(path);
        }
        let (function, arguments) = match &self.kind {
            ExprKind::Attribute(attribute) => return name_of(*attribute),
            ExprKind::Literal(value) => return literal(value),
            ExprKind::Call(function, arguments) => (*function, arguments),
        };
        let precedence = self.precedence();
        let is_arithmetic = matches!(precedence, Precedence::Sum | Precedence::Product);
        let shown = arguments.iter().enumerate().map(|(index, argument)| {
            let (sql, own) = (argument.display(name_of), argument.precedence());
            let is_looser =
                own < precedence || (own == precedence && !(is_arithmetic && index == 0));
            if is_looser && precedence != Precedence::Operand { format!("({sql})") } else { sql }
        });
        match (function, &shown.collect::<Vec<_>>()[..]) {
            (Function::Not, [a]) => format!("NOT {a}"),
            (Function::IsNull, [a]) => format!("{a} IS NULL"),
            (Function::In, [a, list @ ..]) => format!("{a} IN ({})", list.join(", ")),
            (Function::Case, [branches @ .., otherwise]) => {
                let branch = |pair: &[String]| format!("WHEN {} THEN {} ", pair[0], pair[1]);
                let branches: String = branches.chunks(2).map(branch).collect();
                format!("CASE {branches}ELSE {otherwise} END")
            }
            (Function::Cast(to) | Function::TryCast(to), [a]) => {
                format!("{function}({a} AS {})", to.to_string().to_uppercase())
            }
            (Function::Named("negate"), [a]) => format!("-({a})"),
            (Function::Named("like" | "ilike"), [a, pattern, escape]) => {
                format!("{a} {function} {pattern} ESCAPE {escape}")
            }
            (_, shown) if precedence == Precedence::Operand => {
                format!("{function}({})", shown.join(", "))
            }
            (_, shown) => shown.join(&format!(" {function} ")),
        }
    }

    fn precedence(&self) -> Precedence {
        let ExprKind::Call(function, _) = self.kind else { return Precedence::Operand };
        match function {
            Function::Or => Precedence::Or,
            Function::And => Precedence::And,
            Function::Not => Precedence::Not,
            Function::Compare(_) | Function::NotDistinct | Function::IsNull | Function::In => {
                Precedence::Comparison
            }
            Function::Named("like" | "ilike") => Precedence::Comparison,
            Function::Named("||") => Precedence::Concatenation,
            Function::Named("+" | "-") => Precedence::Sum,
            Function::Named("*" | "/" | "//" | "%") => Precedence::Product,
            _ => Precedence::Operand,
        }
    }
}

fn literal(value: &Value) -> String {
    match value {
        Value::Null => "NULL".into(),
        Value::Boolean(_) | Value::Number(_) => value.to_string(),
        Value::Text(_) => format!("'{}'", value.to_string().replace('\'', "''")),
        _ => format!("{} '{value}'", value.data_type().to_string().to_uppercase()),
    }
}
