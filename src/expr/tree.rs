//! Expressions whose columns have been found and whose types have been checked.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::{DataType, Value};

/// Names the node of a plan that defines some attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct RelationId(u32);

impl RelationId {
    /// One that no other node has.
    pub fn fresh() -> Self {
        static NEXT: AtomicU32 = AtomicU32::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }

    /// Its attribute at `index`.
    pub fn attribute(self, index: usize, data_type: DataType) -> Attribute {
        Attribute { relation: self, index: index as u32, data_type }
    }
}

/// A column of a plan. It means the same in every node above the one that defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Attribute {
    /// The node that defines it.
    pub relation: RelationId,
    /// Its place there. In a scan that is the file's column, which may be read as several types.
    pub index: u32,
    /// Its type.
    pub data_type: DataType,
}

impl Attribute {
    /// The index of a scan's whole row, as one [cell](DataType::Cell).
    pub const LINE: u32 = u32::MAX;
}

/// An expression over the attributes of a plan.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Expr {
    /// What it computes.
    pub kind: ExprKind,
    /// The type of its values.
    pub data_type: DataType,
}

/// The forms of an [`Expr`].
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ExprKind {
    /// A column.
    Attribute(Attribute),
    /// A constant.
    Literal(Value),
    /// An operator or a function, with arguments of the types that it takes. [`Expr::call`] makes one.
    Call(Function, Vec<Expr>),
}

/// An operator or a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    /// `a AND b AND ...`, in three-valued logic.
    And,
    /// `a OR b OR ...`, in three-valued logic.
    Or,
    /// `NOT a`.
    Not,
    /// `a < b` and the like, which are null if either side is.
    Compare(Comparison),
    /// `a IS NOT DISTINCT FROM b`.
    NotDistinct,
    /// `a IS NULL`.
    IsNull,
    /// `a IN (b, c, ...)`.
    In,
    /// `CASE WHEN a THEN b WHEN c THEN d ... ELSE z END`. The last argument is always the `ELSE`.
    Case,
    /// `COALESCE(a, b, ...)`.
    Coalesce,
    /// `CAST(a AS type)`. A value that is not of the type rejects its row.
    Cast(DataType),
    /// `TRY_CAST(a AS type)`. A value that is not of the type is null.
    TryCast(DataType),
    /// Any other operator or function, by its symbol or its name in lower case: `+`, `like`, `substring`.
    Named(&'static str),
}

/// How two values are compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

impl Comparison {
    /// The one that holds wherever this one is false.
    pub(crate) fn negated(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Less => Self::GreaterOrEqual,
            Self::LessOrEqual => Self::Greater,
            Self::Greater => Self::LessOrEqual,
            Self::GreaterOrEqual => Self::Less,
        }
    }

    /// The one that holds with the sides swapped.
    pub(crate) fn flipped(self) -> Self {
        match self {
            Self::Equal | Self::NotEqual => self,
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
        }
    }

    /// Whether it holds for a left side that has this `order` to the right side.
    #[inline(always)]
    pub fn holds(self, order: std::cmp::Ordering) -> bool {
        match self {
            Self::Equal => order.is_eq(),
            Self::NotEqual => order.is_ne(),
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }
}

impl From<Attribute> for Expr {
    fn from(attribute: Attribute) -> Self {
        Self { kind: ExprKind::Attribute(attribute), data_type: attribute.data_type }
    }
}

impl From<Value> for Expr {
    fn from(value: Value) -> Self {
        Self { data_type: value.data_type(), kind: ExprKind::Literal(value) }
    }
}

impl Expr {
    /// A null of some type.
    pub fn null(data_type: DataType) -> Self {
        Self { kind: ExprKind::Literal(Value::Null), data_type }
    }

    /// The attribute that it is, if it is no more than that.
    pub fn as_attribute(&self) -> Option<Attribute> {
        if let ExprKind::Attribute(attribute) = self.kind { Some(attribute) } else { None }
    }

    /// The constant that it is, if it is one.
    pub fn as_literal(&self) -> Option<&Value> {
        if let ExprKind::Literal(value) = &self.kind { Some(value) } else { None }
    }

    /// The arguments of a call; none for anything else.
    pub fn arguments(&self) -> &[Self] {
        if let ExprKind::Call(_, arguments) = &self.kind { arguments } else { &[] }
    }

    /// How many attributes, constants and calls it is made of.
    pub(crate) fn size(&self) -> usize {
        1 + self.arguments().iter().map(Self::size).sum::<usize>()
    }

    /// The attributes that it reads, with repeats.
    pub fn attributes(&self) -> Vec<Attribute> {
        let nested = self.arguments().iter().flat_map(Self::attributes);
        self.as_attribute().into_iter().chain(nested).collect()
    }

    /// This expression with each attribute for which `replace` has an expression of its type replaced.
    #[must_use]
    pub fn substitute(&self, replace: &impl Fn(Attribute) -> Option<Self>) -> Self {
        match &self.kind {
            ExprKind::Attribute(attribute) => replace(*attribute).unwrap_or_else(|| self.clone()),
            ExprKind::Literal(_) => self.clone(),
            ExprKind::Call(function, arguments) => {
                let arguments = arguments.iter().map(|argument| argument.substitute(replace));
                Self {
                    kind: ExprKind::Call(*function, arguments.collect()),
                    data_type: self.data_type,
                }
            }
        }
    }

    /// The conditions that it joins by `AND`, or else itself.
    pub fn into_conjuncts(self) -> Vec<Self> {
        match self.kind {
            ExprKind::Call(Function::And, parts) => {
                parts.into_iter().flat_map(Self::into_conjuncts).collect()
            }
            _ => vec![self],
        }
    }

    /// All of some boolean `conditions`, unless there are none.
    pub fn all(conditions: impl IntoIterator<Item = Self>) -> Option<Self> {
        let mut parts: Vec<Self> = conditions.into_iter().flat_map(Self::into_conjuncts).collect();
        if parts.len() < 2 {
            return parts.pop();
        }
        Some(Self { kind: ExprKind::Call(Function::And, parts), data_type: DataType::Boolean })
    }
}
