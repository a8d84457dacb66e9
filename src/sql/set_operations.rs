//! `UNION`, `INTERSECT`, `EXCEPT` and `VALUES`.

use sqlparser::ast::{self, SetOperator, SetQuantifier, Spanned};

use super::binder::{Binder, check_size};
use super::expressions::built;
use super::joins::{join_key, unordered};
use super::order::{Ordering, ascending};
use super::windows::{WindowStep, add_windows};
use super::{NamedColumn, Relation};
use crate::Result;
use crate::expr::{DataType, Expr, Function, RelationId};
use crate::plan::{ConstantRows, How, Plan, Union, WindowFunction};

/// The most inputs of one union. A longer chain becomes a tree.
const MOST_INPUTS: usize = 64;

impl Binder<'_, '_> {
    /// A chain of set operations, from left to right.
    pub(super) fn set_operations(&mut self, mut first: &ast::SetExpr) -> Result<Relation> {
        let mut links = Vec::new();
        while let ast::SetExpr::SetOperation { left, op, set_quantifier, right } = first {
            links.push((op, set_quantifier, &**right));
            first = left;
        }
        // The inputs of the union so far, and the types that hold their columns.
        let mut inputs = vec![self.body(first, &Ordering::default())?];
        let mut types: Vec<_> =
            inputs[0].columns.iter().map(|column| column.value.data_type).collect();
        while let Some((operator, quantifier, body)) = links.pop() {
            let is_all = match quantifier {
                SetQuantifier::All => true,
                SetQuantifier::Distinct | SetQuantifier::None => false,
                _ => return Err(self.unsupported(body.span(), format!("{operator} BY NAME"))),
            };
            let right = self.body(body, &Ordering::default())?;
            if right.columns.len() != types.len() {
                return Err(self.error(
                    body.span(),
                    format!(
                        "the left side of {operator} has {} column(s), but the right side has {}",
                        types.len(),
                        right.columns.len()
                    ),
                ));
            }
            let own_types = types.clone();
            self.widen(
                &mut types,
                right.columns.iter().map(|column| column.value.data_type),
                body,
            )?;
            if *operator != SetOperator::Union {
                let how = if *operator == SetOperator::Intersect { How::Semi } else { How::Anti };
                let left = union(inputs, &own_types);
                inputs = vec![compare_sets([left, right], &types, how, is_all)];
                check_size(&inputs[0].plan)?;
                continue;
            }
            inputs.push(right);
            // A later `UNION` removes the duplicates of all that is before it.
            let mut later = links.iter().rev().take_while(|link| *link.0 == SetOperator::Union);
            if !is_all && later.all(|link| *link.1 == SetQuantifier::All) {
                inputs = vec![distinct(union(inputs, &types))];
            }
        }
        Ok(union(inputs, &types))
    }

    fn widen(
        &self,
        types: &mut [DataType],
        others: impl Iterator<Item = DataType>,
        place: &impl Spanned,
    ) -> Result<()> {
        widen(types, others).map_err(|problem| self.error(place.span(), problem))
    }

    pub(super) fn values(&mut self, values: &ast::Values) -> Result<Relation> {
        let (mut types, mut bound) = (
            vec![DataType::Null; values.rows.first().map_or(0, |row| row.content.len())],
            Vec::new(),
        );
        for row in &values.rows {
            let exprs = self.within(Vec::new(), |binder| binder.exprs(&row.content))?;
            if exprs.len() != types.len() {
                return Err(self.error(
                    row.opening_token.0.span,
                    format!(
                        "this row has {} value(s), but the first has {}",
                        exprs.len(),
                        types.len()
                    ),
                ));
            }
            self.widen(&mut types, exprs.iter().map(|expr| expr.data_type), &row.opening_token.0)?;
            bound.push(exprs.into_iter().zip(&row.content));
        }
        let value = |((expr, place), &to): ((Expr, &ast::Expr), &DataType)| {
            self.value_of(&built(Function::Cast(to), [expr]), place, "each of VALUES")
        };
        let rows = bound
            .into_iter()
            .map(|row| row.zip(&types).map(value).collect())
            .collect::<Result<_>>()?;
        let relation = RelationId::fresh();
        let attributes: Vec<_> =
            types.iter().enumerate().map(|(index, &own)| relation.attribute(index, own)).collect();
        let columns = attributes
            .iter()
            .map(|&own| NamedColumn::new(format!("col{}", own.index), own))
            .collect();
        Ok(Relation { plan: Plan::Values(ConstantRows { attributes, rows }), columns })
    }
}

/// Widens the `types` of some columns to hold `others` too.
pub(super) fn widen(
    types: &mut [DataType],
    others: impl Iterator<Item = DataType>,
) -> Result<(), String> {
    for (index, (own, other)) in types.iter_mut().zip(others).enumerate() {
        let mixed =
            || format!("column {} mixes {own} and {other}; CAST them to one type", index + 1);
        *own = DataType::common(*own, other).ok_or_else(mixed)?;
    }
    Ok(())
}

/// The values of `relation` as `types`. A cell that becomes text is the text that its file has.
fn converted(relation: &Relation, types: &[DataType]) -> Vec<Expr> {
    let convert = |(column, &to): (&NamedColumn, &DataType)| {
        let becomes_text = to == DataType::Text && column.value.data_type != to;
        built(
            Function::Cast(to),
            [if becomes_text { column.output() } else { column.value.into() }],
        )
    };
    relation.columns.iter().zip(types).map(convert).collect()
}

/// The rows of each of `inputs` in turn. A column keeps its spelling if it has one in all of them.
pub(super) fn union(mut inputs: Vec<Relation>, types: &[DataType]) -> Relation {
    while inputs.len() > MOST_INPUTS {
        inputs = inputs.chunks(MOST_INPUTS).map(|some| union(some.to_vec(), types)).collect();
    }
    if inputs.len() == 1 && inputs[0].columns.iter().map(|column| &column.value.data_type).eq(types)
    {
        return inputs.remove(0);
    }
    let spelled: Vec<usize> = (0..types.len())
        .filter(|&at| inputs.iter().all(|input| input.columns[at].spelling.is_some()))
        .collect();
    let (relation, all_types) =
        (RelationId::fresh(), types.iter().copied().chain(spelled.iter().map(|_| DataType::Cell)));
    let attributes: Vec<_> =
        all_types.enumerate().map(|(index, own)| relation.attribute(index, own)).collect();
    let mut columns: Vec<_> = inputs[0]
        .columns
        .iter()
        .zip(&attributes)
        .map(|(column, &value)| NamedColumn::new(&column.name, value))
        .collect();
    spelled
        .iter()
        .zip(&attributes[types.len()..])
        .for_each(|(&at, &spelling)| columns[at].spelling = Some(spelling));
    let input = |input: Relation| {
        let exprs = converted(&input, types)
            .into_iter()
            .chain(spelled.iter().map(|&at| input.columns[at].output()))
            .collect();
        (input.plan, exprs)
    };
    Relation {
        plan: Plan::Union(Union { attributes, inputs: inputs.into_iter().map(input).collect() }),
        columns,
    }
}

pub(super) fn distinct(relation: Relation) -> Relation {
    let values = relation.values();
    Relation {
        plan: Ordering::default().apply_distinct(relation.plan, values, Vec::new()),
        ..relation
    }
}

/// The left rows that the right side has too, or that it lacks. With `is_all`, the n-th of several equal
/// rows matches only the n-th.
fn compare_sets(sides: [Relation; 2], types: &[DataType], how: How, is_all: bool) -> Relation {
    let own_columns = sides[0].columns.clone();
    let [(left, left_keys), (right, right_keys)] = sides.map(|side| {
        let values = converted(&side, types);
        let (plan, values) = side.plan.compute(values);
        let (mut keys, mut steps): (Vec<Expr>, _) =
            (values.into_iter().map(Expr::from).collect(), Vec::new());
        if is_all {
            keys.push(
                WindowStep::new(ascending(keys.clone()), Vec::new(), WindowFunction::RowNumber)
                    .add_to(&mut steps),
            );
        }
        (add_windows(plan, steps), keys)
    });
    let values = left_keys.iter().filter_map(Expr::as_attribute);
    let columns = own_columns
        .into_iter()
        .zip(values)
        .map(|(column, value)| NamedColumn { value, ..column })
        .collect();
    let keys = left_keys
        .into_iter()
        .zip(right_keys)
        .map(|(left, right)| join_key(left, right, true))
        .collect();
    let relation =
        Relation { plan: Plan::Join(unordered(left, right, how, keys, None).into()), columns };
    if is_all { relation } else { distinct(relation) }
}
