//! Binary operators. A long chain of them is read in a loop, and becomes a shallow tree.

use sqlparser::ast::{self, BinaryOperator as Operator, Spanned};

use super::binder::Binder;
use super::expressions::{bare, built, comparison, not, operator, row};
use crate::Result;
use crate::expr::{Comparison, DataType, Expr, Function};

/// A longer chain of an associative operator becomes a balanced tree.
const LONGEST_CHAIN: usize = 16;

/// The first operand of a chain of `operators`, and each further one with the operator before it.
fn chain<'e>(
    mut expr: &'e ast::Expr,
    operators: &[Operator],
) -> (&'e ast::Expr, Vec<(&'e Operator, &'e ast::Expr)>) {
    let mut rest = Vec::new();
    while let ast::Expr::BinaryOp { left, op, right } = expr
        && operators.contains(op)
    {
        rest.push((op, &**right));
        expr = left;
    }
    rest.reverse();
    (expr, rest)
}

/// The conditions that `expr` joins by `AND`.
pub(super) fn conjuncts(expr: &ast::Expr) -> Vec<&ast::Expr> {
    match chain(bare(expr), &[Operator::And]) {
        (only, rest) if rest.is_empty() => vec![only],
        (first, rest) => [first]
            .into_iter()
            .chain(rest.into_iter().map(|link| link.1))
            .flat_map(conjuncts)
            .collect(),
    }
}

fn balanced(name: &'static str, mut terms: Vec<Expr>) -> Expr {
    if terms.len() == 1 {
        return terms.remove(0);
    }
    let right = terms.split_off(terms.len() / 2);
    operator(name, [balanced(name, terms), balanced(name, right)])
}

impl Binder<'_, '_> {
    pub(super) fn binary(
        &mut self,
        left: &ast::Expr,
        op: &Operator,
        right: &ast::Expr,
        expr: &ast::Expr,
    ) -> Result<Expr> {
        if let Some(comparison) = comparison(op) {
            return self.compare_rows(left, comparison, right, expr);
        }
        let (name, is_negated) = match op {
            Operator::And | Operator::Or => {
                let (first, rest) = chain(expr, std::slice::from_ref(op));
                let function = if *op == Operator::And { Function::And } else { Function::Or };
                return self.apply(
                    function,
                    [first].into_iter().chain(rest.into_iter().map(|link| link.1)),
                    expr,
                );
            }
            Operator::Plus | Operator::Minus => {
                return self.chain(expr, &[Operator::Plus, Operator::Minus], DataType::Number);
            }
            Operator::StringConcat => {
                return self.chain(expr, &[Operator::StringConcat], DataType::Text);
            }
            Operator::Spaceship => return self.apply(Function::NotDistinct, [left, right], expr),
            Operator::Multiply => ("*", false),
            Operator::Divide => ("/", false),
            Operator::Modulo => ("%", false),
            Operator::DuckIntegerDivide => ("//", false),
            Operator::BitwiseXor => ("pow", false),
            Operator::PGRegexMatch | Operator::PGRegexNotMatch => {
                ("regexp_matches", *op == Operator::PGRegexNotMatch)
            }
            Operator::PGLikeMatch | Operator::PGNotLikeMatch => {
                ("like", *op == Operator::PGNotLikeMatch)
            }
            Operator::PGILikeMatch | Operator::PGNotILikeMatch => {
                ("ilike", *op == Operator::PGNotILikeMatch)
            }
            _ => return Err(self.unsupported(expr.span(), format!("the operator {op}"))),
        };
        let call = self.apply(Function::Named(name), [left, right], expr)?;
        Ok(if is_negated { not(call) } else { call })
    }

    /// A chain of `operators`, which may be regrouped if all its terms are of the `associative` type.
    fn chain(
        &mut self,
        expr: &ast::Expr,
        operators: &[Operator],
        associative: DataType,
    ) -> Result<Expr> {
        let (first, rest) = chain(expr, operators);
        let name = |op: &Operator| match op {
            Operator::Plus => "+",
            Operator::Minus => "-",
            _ => "||",
        };
        let (first, terms) = (self.expr(first)?, self.exprs(rest.iter().map(|link| link.1))?);
        let mut links = rest.iter().map(|link| name(link.0)).zip(terms.iter().cloned());
        let is_associative = associative == DataType::Text
            || terms.iter().chain([&first]).all(|term| term.data_type == associative);
        if terms.len() <= LONGEST_CHAIN || !is_associative {
            return links.try_fold(first, |all, (name, term)| {
                self.call(Function::Named(name), vec![all, term], expr)
            });
        }
        let signed =
            links.map(|(name, term)| if name == "-" { operator("negate", [term]) } else { term });
        self.checked([first].into_iter().chain(signed).collect(), expr, |terms| {
            Ok(balanced(name(&operators[0]), terms))
        })
    }

    /// Compares two values, or two rows of values from left to right.
    pub(super) fn compare_rows(
        &mut self,
        left: &ast::Expr,
        comparison: Comparison,
        right: &ast::Expr,
        place: &ast::Expr,
    ) -> Result<Expr> {
        let (left, right) = (self.exprs(row(left))?, self.exprs(row(right))?);
        if left.len() != right.len() {
            return Err(self.error(
                place.span(),
                format!(
                    "a row of {} values cannot be compared with one of {}",
                    left.len(),
                    right.len()
                ),
            ));
        }
        let mut result = None;
        for (left, right) in left.into_iter().zip(right).rev() {
            let mut compare = |comparison| {
                self.call(Function::Compare(comparison), vec![left.clone(), right.clone()], place)
            };
            let own = compare(comparison)?;
            result = Some(match (result, comparison) {
                (None, _) => own,
                (Some(rest), Comparison::Equal) => built(Function::And, [own, rest]),
                (Some(rest), Comparison::NotEqual) => built(Function::Or, [own, rest]),
                (Some(rest), _) => {
                    let arguments = vec![compare(Comparison::Equal)?, rest, own];
                    self.call(Function::Case, arguments, place)?
                }
            });
        }
        result.ok_or_else(|| self.unsupported(place.span(), "a row of no values"))
    }
}
