//! The nodes of a plan.

use std::sync::Arc;

use super::{Aggregation, Join, Statistics, Window};
use crate::expr::{Attribute, DataType, Expr, RelationId, Value};
use crate::format::Format;
use crate::key::{Field, KeyType};
use crate::{Graph, Input, Result, RowStream};

/// A tree of relational operators.
#[derive(Clone)]
#[allow(missing_docs)]
pub enum Plan {
    Scan(TableScan),
    Values(ConstantRows),
    Filter(Box<Filter>),
    Compute(Box<Compute>),
    Join(Box<Join>),
    Aggregation(Box<Aggregation>),
    Window(Box<Window>),
    Sort(Box<Sort>),
    Union(Union),
    Difference(Box<Difference>),
    Shared(Shared),
    MapReduce(MapReduce),
}

/// The rows of an input, in input order. It has an attribute of every type for each column, and
/// [`Attribute::LINE`].
#[derive(Clone)]
pub struct TableScan {
    /// Names its attributes.
    pub relation: RelationId,
    /// The files.
    pub input: Input,
    /// What `--explain` calls it.
    pub name: String,
    /// Whether a cell that a row lacks is null. Otherwise it is an error, unless a header or a schema names it.
    pub pads: bool,
    /// How many leading columns are never padded, since a key is among them.
    pub required_columns: usize,
    /// Whether a row with more cells than the input's first is an error.
    pub refuses_wider_rows: bool,
    /// What estimates have learnt of the input.
    pub statistics: Statistics,
}

impl TableScan {
    /// A scan that takes ragged rows as they are.
    pub fn new(input: &Input) -> Self {
        Self {
            relation: RelationId::fresh(),
            name: input.name(),
            input: input.clone(),
            pads: false,
            required_columns: 0,
            refuses_wider_rows: false,
            statistics: Statistics::default(),
        }
    }

    /// The cells of `column`, counted from 0, as the file spells them. A typed file's are usually values.
    pub fn cell(&self, column: usize) -> Attribute {
        let stored = self.input.stored_types().and_then(|types| types.get(column));
        let data_type = stored.and_then(DataType::of_stored);
        self.relation.attribute(column, data_type.unwrap_or(DataType::Cell))
    }

    /// Whether its reader decodes only the columns and the row groups that are needed.
    pub(super) fn is_columnar(&self) -> bool {
        matches!(self.input.format(), Format::Parquet | Format::Orc | Format::Arrow)
    }

    /// The whole row, as the file spells it.
    pub fn line(&self) -> Attribute {
        self.cell(Attribute::LINE as usize)
    }
}

/// Constant rows, in the order given.
#[derive(Clone)]
pub struct ConstantRows {
    /// Its attributes, which are of one relation and numbered from 0.
    pub attributes: Vec<Attribute>,
    /// Each has a value of the right type for each attribute.
    pub rows: Vec<Vec<Value>>,
}

/// The rows for which a condition is true, in their order.
#[derive(Clone)]
pub struct Filter {
    /// The rows.
    pub input: Plan,
    /// A boolean.
    pub condition: Expr,
}

/// The same rows with more attributes.
#[derive(Clone)]
pub struct Compute {
    /// The rows.
    pub input: Plan,
    /// Each new attribute, and its expression over those of the input.
    pub columns: Vec<(Attribute, Expr)>,
}

/// An expression that rows are ordered, grouped or matched by. Nulls come last in both directions.
///
/// A [cell](DataType::Cell) of a textual type is the exception: there null is the text that spells it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SortKey {
    /// The value.
    pub expr: Expr,
    /// The direction, and how text and cells are compared. Values of any other type have `num` here, though
    /// dates and timestamps may have `time`.
    pub field: Field,
}

impl SortKey {
    /// The usual order of the expression's type.
    pub fn new(expr: impl Into<Expr>, descending: bool) -> Self {
        let expr = expr.into();
        let is_text = matches!(expr.data_type, DataType::Text | DataType::Cell);
        Self {
            expr,
            field: Field { kind: if is_text { KeyType::Text } else { KeyType::Num }, descending },
        }
    }
}

/// The rows in the order of some keys, and then in their own order. With no keys it only limits them.
#[derive(Clone)]
pub struct Sort {
    /// The rows.
    pub input: Plan,
    /// The keys that make a group, which is never divided among parts.
    pub keys: Vec<SortKey>,
    /// The keys that order each group.
    pub order_by: Vec<SortKey>,
    /// How many rows of each group are kept.
    pub first: Option<usize>,
    /// How many of the remaining rows are dropped from the start.
    pub offset: usize,
    /// How many rows are kept after those.
    pub limit: Option<usize>,
}

impl Sort {
    /// All rows of `input` by `keys`.
    pub fn new(input: Plan, keys: Vec<SortKey>) -> Self {
        Self { input, keys, order_by: Vec::new(), first: None, offset: 0, limit: None }
    }
}

/// The rows of each input in turn. It has only its own attributes.
#[derive(Clone)]
pub struct Union {
    /// Its attributes, which are of one relation and numbered from 0.
    pub attributes: Vec<Attribute>,
    /// Each input, with an expression of the right type for each attribute.
    pub inputs: Vec<(Plan, Vec<Expr>)>,
}

/// The rows that two inputs do not hold equally often, by key and then by line. It has only its own attributes.
#[derive(Clone)]
pub struct Difference {
    /// The signed change in how often a row occurs, as text, and the row as one cell.
    pub attributes: [Attribute; 2],
    /// The old rows and the new, each with its keys and the columns that are compared.
    pub inputs: [(Plan, Vec<SortKey>, Vec<Expr>); 2],
    /// The columns of a header or a schema, up to which a missing cell counts as an empty or null one.
    pub width: Option<usize>,
    /// Set if it compares cells, and not whole rows.
    pub cells: Option<CellComparison>,
}

/// Makes a [`Difference`] have a row for each cell that differs between a key's old row and its new one.
///
/// Each input's columns are then a cell for each key, followed by the compared columns. The first attribute
/// is the key's cells, and the second is the column's name, its old cell and its new cell.
#[derive(Clone)]
pub struct CellComparison {
    /// Each compared column's name, and whether the old and the new input have it.
    pub columns: Vec<(Vec<u8>, [bool; 2])>,
    /// What the error for a repeated key calls each input.
    pub input_names: [String; 2],
}

/// One use of rows that are computed once and read several times, in their order. It has only its own attributes.
#[derive(Clone)]
pub struct Shared {
    /// All uses of the rows have the same plan here.
    pub input: Arc<Plan>,
    /// Each attribute of this use, and that of the input which it stands for.
    pub columns: Vec<(Attribute, Attribute)>,
}

/// Adds operators to a graph, from some streams of rows to one.
pub type BuildSteps = dyn for<'scope> Fn(&Graph<'scope>, Vec<RowStream<'scope>>) -> Result<RowStream<'scope>>
    + Send
    + Sync;

/// The rows of MapReduce steps that a library user wrote. It has attributes as a [`TableScan`] does, and no others.
#[derive(Clone)]
pub struct MapReduce {
    /// Names its attributes.
    pub relation: RelationId,
    /// Each input, with the columns that the steps get.
    pub inputs: Vec<(Plan, Vec<Expr>)>,
    /// The steps.
    pub build: Arc<BuildSteps>,
}

impl Plan {
    /// The rows for which a boolean `condition` is true.
    #[must_use]
    pub fn filter(self, condition: Expr) -> Self {
        Self::Filter(Box::new(Filter { input: self, condition }))
    }

    /// The same rows with an attribute for each of `exprs`. An expression that is an attribute stays that.
    pub fn compute(self, exprs: impl IntoIterator<Item = Expr>) -> (Self, Vec<Attribute>) {
        let (relation, mut columns) = (RelationId::fresh(), Vec::new());
        let mut define = |expr: Expr| {
            expr.as_attribute().unwrap_or_else(|| {
                columns.push((relation.attribute(columns.len(), expr.data_type), expr));
                columns[columns.len() - 1].0
            })
        };
        let attributes = exprs.into_iter().map(&mut define).collect();
        (
            if columns.is_empty() {
                self
            } else {
                Self::Compute(Box::new(Compute { input: self, columns }))
            },
            attributes,
        )
    }

    /// The plans that it reads. That of a [`Shared`] node is left out.
    pub fn inputs(&self) -> Vec<&Self> {
        match self {
            Self::Scan(_) | Self::Values(_) | Self::Shared(_) => Vec::new(),
            Self::Filter(filter) => vec![&filter.input],
            Self::Compute(compute) => vec![&compute.input],
            Self::Join(join) => vec![&join.left, &join.right],
            Self::Aggregation(aggregation) => vec![&aggregation.input],
            Self::Window(window) => vec![&window.input],
            Self::Sort(sort) => vec![&sort.input],
            Self::Union(Union { inputs, .. }) | Self::MapReduce(MapReduce { inputs, .. }) => {
                inputs.iter().map(|input| &input.0).collect()
            }
            Self::Difference(difference) => {
                difference.inputs.iter().map(|input| &input.0).collect()
            }
        }
    }

    /// Whether its rows have `attribute`.
    pub fn provides(&self, attribute: Attribute) -> bool {
        match self {
            Self::Scan(TableScan { relation, .. })
            | Self::MapReduce(MapReduce { relation, .. }) => *relation == attribute.relation,
            Self::Values(ConstantRows { attributes, .. })
            | Self::Union(Union { attributes, .. }) => attributes.contains(&attribute),
            Self::Filter(filter) => filter.input.provides(attribute),
            Self::Compute(compute) => {
                compute.columns.iter().any(|column| column.0 == attribute)
                    || compute.input.provides(attribute)
            }
            Self::Join(join) => {
                join.mark == Some(attribute)
                    || join.left.provides(attribute)
                    || (join.has_right_attributes() && join.right.provides(attribute))
            }
            Self::Aggregation(aggregation) => aggregation.attributes().any(|own| own == attribute),
            Self::Window(window) => {
                window.functions.iter().any(|function| function.0 == attribute)
                    || window.input.provides(attribute)
            }
            Self::Sort(sort) => sort.input.provides(attribute),
            Self::Difference(difference) => difference.attributes.contains(&attribute),
            Self::Shared(shared) => shared.columns.iter().any(|column| column.0 == attribute),
        }
    }
}
