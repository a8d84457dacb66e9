//! Joins: their kinds, `ON`, `USING`, and `ASOF`.

use sqlparser::ast::{self, JoinConstraint, JoinOperator, Spanned};

use super::binder::Binder;
use super::expressions::matching;
use super::relation::{Visibility, is_named};
use super::{NamedColumn, Relation, errors, scope};
use crate::Result;
use crate::expr::{Attribute, Comparison, Expr, ExprKind, Function};
use crate::plan::{AsOf, How, Join, JoinKey, JoinOrder, Plan, SortKey};

/// A join in whichever order is cheapest.
pub(super) fn unordered(
    left: Plan,
    right: Plan,
    how: How,
    keys: Vec<JoinKey>,
    condition: Option<Expr>,
) -> Join {
    let condition = condition.filter(|condition| condition.as_literal() != Some(&true.into()));
    Join { condition, order: JoinOrder::Any, ..Join::new(left, right, how, keys) }
}

pub(super) fn join_key(left: Expr, right: Expr, matches_nulls: bool) -> JoinKey {
    JoinKey { field: SortKey::new(left.clone(), false).field, left, right, matches_nulls }
}

/// If `condition` compares something of the left side with something of the right, those two and how the
/// left one must compare.
pub(super) fn sides(
    condition: &Expr,
    is_left: &dyn Fn(Attribute) -> bool,
) -> Option<(JoinKey, Comparison)> {
    let (comparison, [a, b]) = (
        match &condition.kind {
            ExprKind::Call(Function::Compare(comparison), _) => *comparison,
            ExprKind::Call(Function::NotDistinct, _) => Comparison::Equal,
            _ => return None,
        },
        condition.arguments(),
    ) else {
        return None;
    };
    let is_all = |side: &Expr, left: bool| {
        let attributes = side.attributes();
        !attributes.is_empty() && attributes.into_iter().all(|own| is_left(own) == left)
    };
    let matches_nulls = matches!(condition.kind, ExprKind::Call(Function::NotDistinct, _));
    [(a, b, comparison), (b, a, comparison.flipped())]
        .into_iter()
        .find(|(left, right, _)| is_all(left, true) && is_all(right, false))
        .map(|(left, right, comparison)| {
            (join_key(left.clone(), right.clone(), matches_nulls), comparison)
        })
}

/// The equalities between the two sides among `conditions`, and the others.
pub(super) fn split_keys(
    conditions: Vec<Expr>,
    is_left: &dyn Fn(Attribute) -> bool,
) -> (Vec<JoinKey>, Vec<Expr>) {
    let (mut keys, mut others) = (Vec::new(), Vec::new());
    for condition in conditions {
        match sides(&condition, is_left) {
            Some((key, Comparison::Equal)) => keys.push(key),
            _ => others.push(condition),
        }
    }
    (keys, others)
}

/// The key by which a `left` value matches a `right` one, as in `USING`.
pub(crate) fn matching_key(left: Expr, right: Expr) -> Result<JoinKey, String> {
    let lefts = left.attributes();
    let key = sides(&matching(left, right)?, &|attribute| lefts.contains(&attribute));
    Ok(key.ok_or("it is always null, and so matches nothing")?.0)
}

/// The one column that a `left` key and its `right` one are in the rows of a `join`, unless that is the left one.
pub(crate) fn merged_column(
    join: &mut Plan,
    left: &NamedColumn,
    right: &NamedColumn,
    how: How,
) -> Result<Option<NamedColumn>, String> {
    Ok(match how {
        How::Right => Some(NamedColumn { name: left.name.clone(), ..right.shown() }),
        How::Full => {
            let either =
                Expr::call(Function::Coalesce, vec![left.value.into(), right.value.into()])?;
            let values;
            (*join, values) = join.take().compute([either]);
            Some(NamedColumn::new(&left.name, values[0]))
        }
        _ => None,
    })
}

impl Binder<'_, '_> {
    pub(super) fn join_clause(
        &mut self,
        left: Relation,
        right: Relation,
        join: &ast::Join,
    ) -> Result<Relation> {
        use JoinOperator as Kind;
        let (how, constraint) = match &join.join_operator {
            Kind::Join(on) | Kind::Inner(on) | Kind::CrossJoin(on) => (How::Inner, on),
            Kind::Left(on) | Kind::LeftOuter(on) => (How::Left, on),
            Kind::Right(on) | Kind::RightOuter(on) => (How::Right, on),
            Kind::FullOuter(on) => (How::Full, on),
            Kind::Semi(on) | Kind::LeftSemi(on) => (How::Semi, on),
            Kind::Anti(on) | Kind::LeftAnti(on) => (How::Anti, on),
            Kind::RightSemi(on) => {
                return self.join(right, left, How::Semi, (on, None), &join.relation);
            }
            Kind::RightAnti(on) => {
                return self.join(right, left, How::Anti, (on, None), &join.relation);
            }
            Kind::AsOf { match_condition, constraint } => {
                return self.join(
                    left,
                    right,
                    How::Left,
                    (constraint, Some(match_condition)),
                    &join.relation,
                );
            }
            Kind::CrossApply | Kind::OuterApply => {
                return Err(self.unsupported(join.span(), "APPLY"));
            }
            _ => return Err(self.unsupported(join.span(), "this kind of join")),
        };
        self.join(left, right, how, (constraint, None), &join.relation)
    }

    /// Joins by a `constraint`, and for an as-of join by a `match_condition`.
    pub(super) fn join(
        &mut self,
        mut left: Relation,
        mut right: Relation,
        how: How,
        (constraint, match_condition): (&JoinConstraint, Option<&ast::Expr>),
        place: &ast::TableFactor,
    ) -> Result<Relation> {
        let shared = self.shared_columns(&left.columns, &right.columns, constraint, place)?;
        let mut conditions = Vec::new();
        for &(own, other) in &shared {
            let equal = matching(left.columns[own].value.into(), right.columns[other].value.into());
            conditions.push(equal.map_err(|problem| {
                self.error(place.span(), format!("{}: {problem}", left.columns[own].name))
            })?);
        }
        let plan = self.within([&left.columns[..], &right.columns].concat(), |binder| {
            if let JoinConstraint::On(on) = constraint {
                conditions = binder.condition(on)?.into_conjuncts();
                binder.refuse_aggregates(&conditions, on, "ON")?;
            }
            let (mut left, mut right) = (left.plan.take(), right.plan.take());
            if let Some(match_condition) = match_condition {
                return binder.as_of_join(left, right, conditions, match_condition);
            }
            let has_subquery = |condition: &mut Expr| {
                condition.attributes().iter().any(|own| binder.scope().subqueries.contains_key(own))
            };
            let later = Expr::all(conditions.extract_if(.., has_subquery));
            match later {
                Some(later) if how == How::Inner => {
                    let mut plan = Plan::Join(
                        unordered(left, right, how, Vec::new(), Expr::all(conditions)).into(),
                    );
                    return binder.filter(&mut plan, later).map(|()| plan);
                }
                Some(mut later) => {
                    binder.join_subqueries_to_sides([&mut left, &mut right], &mut later, place)?;
                    conditions.push(later);
                }
                None => {}
            }
            Ok(Plan::Join(unordered(left, right, how, Vec::new(), Expr::all(conditions)).into()))
        })?;
        if !how.has_pairs() {
            return Ok(Relation { plan, columns: left.columns });
        }
        self.merge_columns(plan, [left.columns, right.columns], how, shared, place)
    }

    /// The positions of the columns that `USING` or `NATURAL` matches.
    fn shared_columns(
        &self,
        left: &[NamedColumn],
        right: &[NamedColumn],
        constraint: &JoinConstraint,
        place: &ast::TableFactor,
    ) -> Result<Vec<(usize, usize)>> {
        let mut names: Vec<ast::Ident> = match constraint {
            JoinConstraint::On(_) | JoinConstraint::None => return Ok(Vec::new()),
            JoinConstraint::UsingAlias(_, alias) => {
                return Err(self.unsupported(alias.span, "an alias after USING"));
            }
            JoinConstraint::Using(names) => {
                names.iter().map(|name| self.plain_name(name).cloned()).collect::<Result<_>>()?
            }
            JoinConstraint::Natural => {
                let is_shared = |own: &&NamedColumn| {
                    own.is_shown()
                        && right
                            .iter()
                            .any(|other| other.is_shown() && is_named(&own.name, &other.name))
                };
                left.iter()
                    .filter(is_shared)
                    .map(|column| ast::Ident::with_span(place.span(), &column.name))
                    .collect()
            }
        };
        names.dedup();
        if names.is_empty() {
            return Err(self.error(
                place.span(),
                "the tables of this NATURAL JOIN have no column in common; write ON, or CROSS JOIN",
            ));
        }
        let find = |columns: &[NamedColumn], name: &ast::Ident, side: &str| {
            let unknown = || {
                let names: Vec<_> = columns.iter().map(|column| &*column.name).collect();
                format!(
                    "on the {side} of the join, {}",
                    errors::unknown("column", &name.value, &names)
                )
            };
            scope::find(columns, None, &name.value)
                .and_then(|found| found.ok_or_else(unknown))
                .map_err(|problem| self.error(name.span, problem))
        };
        names
            .iter()
            .map(|name| Ok((find(left, name, "left")?, find(right, name, "right")?)))
            .collect()
    }

    /// The columns of both sides, with one for each `shared` pair, in the place of the left one.
    fn merge_columns(
        &mut self,
        mut plan: Plan,
        [mut left, mut right]: [Vec<NamedColumn>; 2],
        how: How,
        mut shared: Vec<(usize, usize)>,
        place: &ast::TableFactor,
    ) -> Result<Relation> {
        shared.sort_unstable();
        for (own, other) in shared.into_iter().rev() {
            let merged = merged_column(&mut plan, &left[own], &right[other], how)
                .map_err(|problem| self.error(place.span(), problem))?;
            right[other].visibility = Visibility::Qualified;
            left[own].visibility =
                if merged.is_some() { Visibility::Qualified } else { Visibility::Shown };
            left.splice(own..own, merged);
        }
        Ok(Relation { plan, columns: [left, right].concat() })
    }

    /// Joins each subquery of an outer join's `condition` with the side whose columns it reads.
    fn join_subqueries_to_sides(
        &mut self,
        sides: [&mut Plan; 2],
        condition: &mut Expr,
        place: &ast::TableFactor,
    ) -> Result<()> {
        for attribute in condition.attributes() {
            if self.scope().subqueries.contains_key(&attribute) {
                let read = self.scope().reads(&attribute.into());
                let [reads_left, reads_right] =
                    sides.each_ref().map(|side| read.iter().any(|&own| side.provides(own)));
                self.refuse(
                    place,
                    &[(
                        reads_left && reads_right,
                        "a subquery over both sides of an outer, semi or anti join, in its ON,",
                    )],
                )?;
                self.join_subquery(sides[usize::from(reads_right)], attribute)?;
            }
        }
        self.resolve(&mut Plan::one_row(), [condition])
    }

    fn as_of_join(
        &mut self,
        left: Plan,
        right: Plan,
        mut conditions: Vec<Expr>,
        match_condition: &ast::Expr,
    ) -> Result<Plan> {
        let is_left = |attribute| !right.provides(attribute);
        let times = self.expr(match_condition)?;
        self.refuse_aggregates([&times], match_condition, "MATCH_CONDITION")?;
        let has_subquery = !self.scope().subqueries.is_empty();
        self.refuse(
            match_condition,
            &[(has_subquery, "a subquery in the conditions of an ASOF JOIN")],
        )?;
        let Some((times, comparison)) = sides(&times, &is_left)
            .filter(|own| !matches!(own.1, Comparison::Equal | Comparison::NotEqual))
        else {
            return Err(self.error(
                match_condition.span(),
                "MATCH_CONDITION must compare a value of each table by >=, >, <= or <",
            ));
        };
        conditions.retain(|condition| condition.as_literal() != Some(&true.into()));
        let (keys, others) = split_keys(conditions, &is_left);
        self.refuse(
            match_condition,
            &[(
                !others.is_empty(),
                "an ASOF JOIN whose ON has anything but equalities between its tables",
            )],
        )?;
        Ok(Plan::Join(Box::new(Join {
            as_of: Some(AsOf { times, comparison }),
            ..unordered(left, right, How::Left, keys, None)
        })))
    }
}
