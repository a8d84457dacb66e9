//! Evaluates an expression for some rows of a batch.

use std::borrow::Cow;

use super::functions::{self, Arguments, Overload};
use super::kernels::{self, ConstantSet, Kernel, MergedVector};
use super::{
    Batch, Comparison, DataType, Expr, ExprKind, Function, SlotTable, Texts, Value, Values, Vector,
    cast, read,
};
use crate::batch::Subset;
use crate::{Error, Result};

/// An expression that is ready to be evaluated on the batches of one pipeline. Workers share it.
pub(crate) enum Evaluator {
    Slot(usize),
    Constant(Box<Vector<'static>>),
    Call(Box<PreparedCall>),
}

/// An operation whose constant arguments, such as patterns, have been compiled.
pub(crate) struct PreparedCall {
    operation: Operation,
    arguments: Vec<Evaluator>,
    argument_types: Vec<DataType>,
    data_type: DataType,
}

/// The values of a condition: the rows where it is not null, and those of them where it is true.
#[derive(Clone, Copy)]
pub(super) struct Truths {
    valid: Subset,
    pub holds: Subset,
}

impl Truths {
    #[inline(always)]
    fn new(valid: Subset, holds: Subset) -> Self {
        Self { valid, holds: holds & valid }
    }
}

/// An operation that gives booleans.
enum Test {
    /// `AND`, where one false argument decides, or `OR`, where one true argument does.
    Junction {
        decisive: bool,
    },
    Not,
    Compare(Comparison),
    NotDistinct,
    IsNull,
    In,
    InConstants(ConstantSet),
}

enum Operation {
    Test(Test),
    Case,
    Coalesce,
    Cast { rejects: bool },
    Named(&'static Overload, Option<Kernel>),
}

impl Evaluator {
    /// For batches with the slots of `table`, which has every attribute of `expr`.
    pub fn new(expr: &Expr, table: &SlotTable) -> Result<Self> {
        let (function, mut arguments) = match &expr.kind {
            ExprKind::Attribute(attribute) => return Ok(Self::Slot(table.slot_of(*attribute))),
            ExprKind::Literal(value) => {
                return Ok(Self::Constant(Box::new(Vector::constant(value, expr.data_type))));
            }
            ExprKind::Call(function, arguments) => (*function, &arguments[..]),
        };
        let operation = match function {
            Function::And | Function::Or => {
                Operation::Test(Test::Junction { decisive: function == Function::Or })
            }
            Function::Not => Operation::Test(Test::Not),
            Function::Compare(comparison) => Operation::Test(Test::Compare(comparison)),
            Function::NotDistinct => Operation::Test(Test::NotDistinct),
            Function::IsNull => Operation::Test(Test::IsNull),
            Function::In => match ConstantSet::new(&arguments[1..]) {
                Some(set) => {
                    arguments = &arguments[..1];
                    Operation::Test(Test::InConstants(set))
                }
                None => Operation::Test(Test::In),
            },
            Function::Case => Operation::Case,
            Function::Coalesce => Operation::Coalesce,
            Function::Cast(_) => Operation::Cast { rejects: true },
            Function::TryCast(_) => Operation::Cast { rejects: false },
            Function::Named(name) => {
                let overload = functions::overload_for(name, arguments);
                Operation::Named(overload, (overload.prepare)(arguments).map_err(Error::custom)?)
            }
        };
        Ok(Self::Call(Box::new(PreparedCall {
            operation,
            arguments: arguments.iter().map(|own| Self::new(own, table)).collect::<Result<_>>()?,
            argument_types: arguments.iter().map(|argument| argument.data_type).collect(),
            data_type: expr.data_type,
        })))
    }

    /// The values for `rows`, which are live. A row whose value cannot be computed is rejected.
    #[inline(always)]
    pub fn evaluate<'b, 'a>(&'a self, batch: &'b Batch<'a>, rows: Subset) -> Cow<'b, Vector<'a>> {
        match self {
            Self::Slot(slot) => Cow::Borrowed(batch.vector(*slot)),
            Self::Constant(vector) => Cow::Borrowed(vector),
            Self::Call(call) => Cow::Owned(call.evaluate(batch, rows & batch.live())),
        }
    }

    /// As [`evaluate`](Self::evaluate), for a condition. Most need no vector, which is slow to move.
    #[inline]
    pub(super) fn test<'a>(&'a self, batch: &Batch<'a>, rows: Subset) -> Truths {
        if let Self::Call(call) = self
            && let Operation::Test(test) = &call.operation
        {
            return call.test(test, batch, rows & batch.live());
        }
        let vector = self.evaluate(batch, rows);
        Truths::new(vector.valid, vector.truths())
    }
}

/// Those of `rows` that have a value in `vector`. A row that an argument rejects may have none in the columns
/// that are read after that.
#[inline(always)]
fn known(vector: &Vector<'_>, batch: &Batch<'_>, rows: Subset) -> Subset {
    vector.valid & rows & batch.live()
}

// An argument is evaluated even when no row needs it. That reads its columns, so whether a bad cell
// there rejects its row does not depend on the other rows of the batch.
impl PreparedCall {
    fn test<'a>(&'a self, test: &Test, batch: &Batch<'a>, rows: Subset) -> Truths {
        let argument = |index: usize| self.arguments[index].evaluate(batch, rows);
        let known = |vector: &Vector<'_>| known(vector, batch, rows);
        match *test {
            Test::Junction { decisive } => {
                let (mut open, mut unknown) = (rows, 0);
                for argument in &self.arguments {
                    let Truths { valid, holds } = argument.test(batch, open);
                    open &= !if decisive { holds } else { valid ^ holds };
                    unknown |= !valid;
                }
                Truths::new(rows & !(open & unknown), if decisive { !open } else { open })
            }
            Test::Not => {
                let Truths { valid, holds } = self.arguments[0].test(batch, rows);
                Truths::new(valid & rows & batch.live(), !holds)
            }
            Test::Compare(comparison) => {
                if let [Evaluator::Slot(slot), Evaluator::Constant(b)] = &self.arguments[..] {
                    let a = batch.vector(*slot);
                    let valid = known(a) & b.valid;
                    return Truths::new(valid, kernels::compare_with(comparison, a, b, valid));
                }
                let (a, b) = (argument(0), argument(1));
                let valid = known(&a) & b.valid;
                Truths::new(valid, kernels::compare(comparison, &a, &b, valid))
            }
            Test::NotDistinct => {
                let (a, b) = (argument(0), argument(1));
                let equal = kernels::compare(Comparison::Equal, &a, &b, known(&a) & b.valid);
                Truths::new(rows, equal | !(a.valid | b.valid))
            }
            Test::IsNull => Truths::new(rows, !argument(0).valid),
            Test::In => {
                let (sought, mut found, mut valid) = (argument(0), 0, rows);
                for item in (1..self.arguments.len()).map(argument) {
                    let both = known(&sought) & item.valid;
                    found |= kernels::compare(Comparison::Equal, &sought, &item, both);
                    valid &= both;
                }
                Truths::new(found | valid, found)
            }
            Test::InConstants(ref set) => {
                let sought = argument(0);
                let found = set.find(&sought, known(&sought));
                Truths::new(if set.has_null { found } else { known(&sought) }, found)
            }
        }
    }

    pub(super) fn evaluate<'a>(&'a self, batch: &Batch<'a>, rows: Subset) -> Vector<'a> {
        let argument = |index: usize| self.arguments[index].evaluate(batch, rows);
        let known = |vector: &Vector<'_>| known(vector, batch, rows);
        match self.operation {
            Operation::Test(ref test) => {
                let Truths { valid, holds } = self.test(test, batch, rows);
                Vector { valid, values: Values::Booleans(holds) }
            }
            Operation::Case => {
                let (mut merged, mut open) = (MergedVector::new(self.data_type), rows);
                let (branches, otherwise) = self.arguments.as_chunks();
                for [condition, result] in branches {
                    let taken = condition.test(batch, open).holds & open;
                    merged.take(&result.evaluate(batch, taken), taken & batch.live());
                    open ^= taken;
                }
                merged.take(&otherwise[0].evaluate(batch, open), open & batch.live());
                merged.finish()
            }
            Operation::Coalesce => {
                let (mut merged, mut open) = (MergedVector::new(self.data_type), rows);
                for argument in &self.arguments {
                    let vector = argument.evaluate(batch, open);
                    merged.take(&vector, open & batch.live());
                    open &= !vector.valid;
                }
                merged.finish()
            }
            Operation::Cast { rejects } => {
                let vector = argument(0);
                self.cast(&vector, batch, known(&vector), rejects)
            }
            Operation::Named(_, Some(Kernel::Binary(kernel))) => {
                let (a, b) = (argument(0), argument(1));
                let valid = known(&a) & b.valid;
                match kernel(&a, &b, valid) {
                    Some(values) => Vector { valid, values },
                    None => self.row_by_row(&[Cow::Borrowed(&a), Cow::Borrowed(&b)], batch, rows),
                }
            }
            Operation::Named(_, Some(Kernel::Nullable(ref kernel))) => {
                let first = argument(0);
                kernel(&first, known(&first)).unwrap_or_else(|| {
                    let constants = (1..self.arguments.len()).map(argument);
                    let vectors: Vec<_> = [first].into_iter().chain(constants).collect();
                    self.row_by_row(&vectors, batch, rows)
                })
            }
            Operation::Named(_, ref kernel) => {
                if let Some(Kernel::Unary(kernel)) = kernel {
                    let first = argument(0);
                    let valid = known(&first);
                    if let Some(values) = kernel(&first, valid) {
                        return Vector { valid, values };
                    }
                    let constants = (1..self.arguments.len()).map(argument);
                    let vectors: Vec<_> = [first].into_iter().chain(constants).collect();
                    return self.row_by_row(&vectors, batch, rows);
                }
                let vectors: Vec<_> = (0..self.arguments.len()).map(argument).collect();
                self.row_by_row(&vectors, batch, rows)
            }
        }
    }

    /// Calls a named function on the values of each row, unless it has a kernel for all its `vectors`.
    #[inline(never)]
    fn row_by_row<'a>(
        &self,
        vectors: &[Cow<'_, Vector<'a>>],
        batch: &Batch<'a>,
        rows: Subset,
    ) -> Vector<'a> {
        let Operation::Named(overload, ref kernel) = self.operation else {
            unreachable!("it is named")
        };
        let valid = vectors.iter().fold(Subset::MAX, |valid, vector| valid & vector.valid);
        let rows = rows & batch.live() & if overload.takes_nulls { Subset::MAX } else { valid };
        if let Some(Kernel::Variadic(kernel)) = kernel
            && let Some(values) = kernel(vectors, rows)
        {
            return Vector { valid: rows, values };
        }
        let body = |values: Arguments<'_>| match kernel {
            Some(Kernel::Row(kernel)) => kernel(values),
            _ => (overload.body)(values),
        };
        let mut values = vec![Value::Null; vectors.len()];
        Vector::build(self.data_type, rows, |at| {
            for ((value, vector), &data_type) in
                values.iter_mut().zip(vectors).zip(&self.argument_types)
            {
                match (value, &vector.values) {
                    (Value::Text(buffer), Values::Texts(texts)) if vector.valid >> at & 1 == 1 => {
                        texts.get(at).clone_into(buffer);
                    }
                    (value, _) => *value = vector.value(at, data_type),
                }
            }
            body(Arguments(&values)).unwrap_or_else(|problem| {
                batch.reject(at, Error::bad_row(problem));
                Value::Null
            })
        })
    }

    /// Converts the `rows` of `vector`, which are valid.
    #[inline(never)]
    fn cast<'a>(
        &self,
        vector: &Vector<'a>,
        batch: &Batch<'a>,
        rows: Subset,
        rejects: bool,
    ) -> Vector<'a> {
        let (from, to, notation) = (self.argument_types[0], self.data_type, batch.notation());
        let failed = |at: usize, error: Error| {
            if rejects {
                batch.reject(at, error);
            }
            Value::Null
        };
        match &vector.values {
            Values::Cells(cells) if to == DataType::Text => read::texts(cells, rows),
            Values::Cells(cells) => {
                read::plain_values(&cells.raw, rows & !cells.unusual, to, notation).completed(
                    rows,
                    |at| match cells.get(at) {
                        cell if cell.is_null() => Value::Null,
                        cell => read::text_as(&cell.text(), to, notation)
                            .unwrap_or_else(|problem| failed(at, cell.reject(problem))),
                    },
                )
            }
            Values::Texts(_) if to == DataType::Text => vector.clone(),
            Values::Texts(texts) => {
                read::plain_values(texts, rows, to, notation).completed(rows, |at| {
                    read::text_as(texts.get(at), to, notation)
                        .unwrap_or_else(|problem| failed(at, Error::bad_row(problem)))
                })
            }
            _ if to == DataType::Text => {
                let write =
                    |at, out: &mut Vec<u8>| vector.value(at, from).write(notation.point(), out);
                Vector { valid: rows, values: Values::Texts(Texts::build(rows, write)) }
            }
            _ => kernels::convert(vector, from, to, rows).completed(rows, |at| {
                cast::cast(&vector.value(at, from), to, notation)
                    .unwrap_or_else(|problem| failed(at, Error::bad_row(problem)))
            }),
        }
    }
}
