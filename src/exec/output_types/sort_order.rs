//! The order of a plan's rows, as far as a file can state it in terms of its columns' own types.

use super::trace::Traced;
use crate::expr::{Attribute, DataType};
use crate::format::encode::SortColumn;
use crate::format::typed::StoredType;
use crate::key::{Field, KeyType};
use crate::plan::{JoinOrder, Plan, Side, SortKey};

/// One key of a plan's order.
struct Key {
    /// The attribute that is the key, unless it is computed.
    attribute: Option<Attribute>,
    field: Field,
    puts_nulls_last: bool,
}

/// The first of the output's `columns` by which the rows of `plan` are sorted.
pub(super) fn of(plan: &Plan, columns: &[Traced]) -> Vec<SortColumn> {
    let stated = |Key { attribute, field, puts_nulls_last }| {
        let key: Attribute = attribute?;
        // A text's column may be sorted by its values and written as its cells.
        let is_key = |own: Attribute| (own.relation, own.index) == (key.relation, key.index);
        let column = columns.iter().position(|column| column.attribute.is_some_and(is_key))?;
        let written = &columns[column].column;
        let is_same_order = match (&written.stored, field.kind) {
            (StoredType::Text, KeyType::Text) => key.data_type.is_text(),
            (_, KeyType::Num) if key.data_type == DataType::Boolean => true,
            (StoredType::Integer { .. } | StoredType::Decimal { .. }, KeyType::Num) => true,
            // Numbers that are rounded to one float would be out of order in the next key.
            (StoredType::Float { bits: 64 }, KeyType::Num) => {
                key.data_type == DataType::Float || !written.may_round
            }
            (StoredType::Date | StoredType::Timestamp { .. }, KeyType::Time) => true,
            (StoredType::Date | StoredType::Timestamp { .. }, KeyType::Num) => {
                !key.data_type.is_text()
            }
            _ => false,
        };
        let puts_nulls_last = puts_nulls_last && key.data_type != DataType::Cell;
        is_same_order.then_some(SortColumn {
            column,
            descending: field.descending,
            puts_nulls_last,
        })
    };
    keys(plan).into_iter().map_while(stated).collect()
}

fn keys(plan: &Plan) -> Vec<Key> {
    let key = |key: &SortKey| Key {
        attribute: key.expr.as_attribute(),
        field: key.field,
        puts_nulls_last: true,
    };
    match plan {
        Plan::Filter(_) | Plan::Compute(_) => keys(plan.inputs()[0]),
        Plan::Sort(sort) if sort.keys.is_empty() && sort.order_by.is_empty() => keys(&sort.input),
        Plan::Sort(sort) => sort.keys.iter().chain(&sort.order_by).map(key).collect(),
        Plan::Window(window) => {
            window.partition_by.iter().chain(&window.order_by).map(key).collect()
        }
        Plan::Aggregation(aggregation) => aggregation
            .keys
            .iter()
            .map(|(own, by)| Key { attribute: Some(*own), ..key(by) })
            .collect(),
        Plan::Join(join)
            if join.order == JoinOrder::Key && !join.how.keeps_unmatched(Side::Right) =>
        {
            let keys = join.keys.iter();
            keys.map(|key| Key {
                attribute: key.left.as_attribute(),
                field: key.field,
                puts_nulls_last: false,
            })
            .collect()
        }
        _ => Vec::new(),
    }
}
