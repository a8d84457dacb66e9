//! Evaluates an expression for some rows of a batch.

use std::borrow::Cow;

use super::{Batch, Expr, ExprKind, SlotTable, Vector};
use crate::batch::Subset;
use crate::{Error, Result};

/// An expression that is ready to be evaluated on the batches of one pipeline. Workers share it.
pub(crate) enum Evaluator {
    Slot(usize),
    Constant(Box<Vector<'static>>),
}

impl Evaluator {
    /// For batches with the slots of `table`, which has every attribute of `expr`.
    pub fn new(expr: &Expr, table: &SlotTable) -> Result<Self> {
        match &expr.kind {
            ExprKind::Attribute(attribute) => Ok(Self::Slot(table.slot_of(*attribute))),
            ExprKind::Literal(value) => {
                Ok(Self::Constant(Box::new(Vector::build(expr.data_type, Subset::MAX, |_| {
                    value.clone()
                }))))
            }
            ExprKind::Call(function, _) => {
                Err(Error::custom(format!("{function:?} cannot be evaluated")))
            }
        }
    }

    /// The values for `rows`, which are live. A row whose value cannot be computed is rejected.
    #[inline]
    pub fn evaluate<'b, 'a>(&'a self, batch: &'b Batch<'a>, _rows: Subset) -> Cow<'b, Vector<'a>> {
        match self {
            Self::Slot(slot) => Cow::Borrowed(batch.vector(*slot)),
            Self::Constant(vector) => Cow::Borrowed(vector),
        }
    }
}
