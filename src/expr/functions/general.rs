//! Functions of values of any type.

use std::cmp::Ordering;

use super::{ANY, Arguments, Computed, Overload, define};
use crate::expr::DataType::{Null, Text};
use crate::expr::Value;

pub const OVERLOADS: &[Overload] = &[
    define("error", &[Text], Null, |a| Err(a[0].to_string())).fallible(),
    define("nullif", &[ANY, ANY], ANY, |a| {
        Ok(if a[0].compare(&a[1]) == Some(Ordering::Equal) { Value::Null } else { a[0].clone() })
    })
    .with_nulls(),
    define("greatest", &[ANY], ANY, |a| extreme(a, Ordering::Greater)).variadic().with_nulls(),
    define("least", &[ANY], ANY, |a| extreme(a, Ordering::Less)).variadic().with_nulls(),
];

/// The first of the values that no other has this `order` to. Nulls are left out.
fn extreme(values: Arguments<'_>, order: Ordering) -> Computed {
    let best = values.iter().fold(&Value::Null, |best, next| {
        if best.is_null() || next.compare(best) == Some(order) { next } else { best }
    });
    Ok(best.clone())
}
