//! Operations on whole vectors. Each gives the values that [`Expr::value`] defines for one row.
//!
//! A kernel may compute all 64 lanes, and those that were not asked for hold anything. So its arithmetic
//! wraps, and it checks for overflow only in the rows that count.

mod compare;
mod merge;
pub(super) mod numbers;

use std::borrow::Cow;

pub(super) use compare::{ConstantSet, compare, compare_with};
pub(super) use merge::MergedVector;
pub(super) use numbers::convert;

#[cfg(doc)]
use super::Expr;
use super::functions::Arguments;
use super::{DataType, Numbers, Texts, Value, Values, Vector};
use crate::batch::{BATCH, Places, Subset, members};

/// A quicker way to compute a function, for the constants among its arguments.
///
/// A kernel of vectors gets rows where no argument is null, and gives no nulls. If it returns `None`, the
/// function is called row by row instead.
pub(super) enum Kernel {
    /// Of the first argument. Any others are constants, which it has compiled.
    Unary(Box<UnaryKernel>),
    /// As [`Unary`](Self::Unary), and it may give nulls.
    Nullable(Box<NullableKernel>),
    Binary(BinaryKernel),
    /// Of all arguments. If the function takes nulls, so does this.
    Variadic(Box<VariadicKernel>),
    /// Of one row, in place of the function's own body.
    Row(Box<RowKernel>),
}

type RowKernel = dyn Fn(Arguments<'_>) -> Result<Value, String> + Send + Sync;
type UnaryKernel = dyn for<'a> Fn(&Vector<'a>, Subset) -> Option<Values<'a>> + Send + Sync;
type NullableKernel = dyn for<'a> Fn(&Vector<'a>, Subset) -> Option<Vector<'a>> + Send + Sync;
type VariadicKernel =
    dyn Fn(&[Cow<'_, Vector<'_>>], Subset) -> Option<Values<'static>> + Send + Sync;
pub(super) type BinaryKernel = fn(&Vector<'_>, &Vector<'_>, Subset) -> Option<Values<'static>>;

impl Kernel {
    pub fn unary(
        kernel: impl for<'a> Fn(&Vector<'a>, Subset) -> Option<Values<'a>> + Send + Sync + 'static,
    ) -> Self {
        Self::Unary(Box::new(kernel))
    }

    pub fn nullable(
        kernel: impl for<'a> Fn(&Vector<'a>, Subset) -> Option<Vector<'a>> + Send + Sync + 'static,
    ) -> Self {
        Self::Nullable(Box::new(kernel))
    }

    pub fn variadic(
        kernel: impl Fn(&[Cow<'_, Vector<'_>>], Subset) -> Option<Values<'static>>
        + Send
        + Sync
        + 'static,
    ) -> Self {
        Self::Variadic(Box::new(kernel))
    }

    pub fn row(
        kernel: impl Fn(Arguments<'_>) -> Result<Value, String> + Send + Sync + 'static,
    ) -> Self {
        Self::Row(Box::new(kernel))
    }
}

impl<'a> Vector<'a> {
    /// `value` in every row.
    pub(super) fn constant(value: &Value, data_type: DataType) -> Self {
        let Value::Text(text) = value else {
            return Self::build(data_type, Subset::MAX, |_| value.clone());
        };
        let bytes = Texts::build(1, |_, out| out.extend_from_slice(text)).bytes;
        let places = Places { starts: [0; BATCH], lens: [text.len() as u32; BATCH] };
        Self { valid: Subset::MAX, values: Values::Texts(Texts { bytes, places: places.into() }) }
    }

    #[inline(always)]
    pub(super) fn booleans(valid: Subset, truths: Subset) -> Self {
        Self { valid, values: Values::Booleans(truths & valid) }
    }

    /// This vector, which is not of text, with what `value` gives in those of `rows` that are null.
    #[inline(always)]
    pub(super) fn completed(mut self, rows: Subset, mut value: impl FnMut(usize) -> Value) -> Self {
        for at in members(rows & !self.valid) {
            let value = value(at);
            match (&mut self.values, value.to_number()) {
                (_, None) => continue,
                (Values::Numbers(numbers), Some(number)) => numbers.set(at, number),
                (Values::Floats(floats), _) if let Value::Float(float) = value => {
                    floats[at] = float
                }
                (Values::Booleans(truths), _) if let Value::Boolean(truth) = value => {
                    *truths = *truths & !(1 << at) | Subset::from(truth) << at;
                }
                _ => unreachable!("the value has the vector's type"),
            }
            self.valid |= 1 << at;
        }
        self
    }

    #[inline(always)]
    pub(super) fn as_numbers(&self) -> Option<&Numbers<'a>> {
        if let Values::Numbers(numbers) = &self.values { Some(numbers) } else { None }
    }

    #[inline(always)]
    pub(super) fn as_texts(&self) -> Option<&Texts<'a>> {
        if let Values::Texts(texts) = &self.values { Some(texts) } else { None }
    }
}
