//! Guesses at the size of a plan's rows. They depend on the plan and its inputs alone.

use super::{How, Plan};
use crate::expr::{Attribute, DataType};

/// The share of rows that a condition is taken to keep.
const SELECTIVITY: f64 = 0.3;

/// What a packed number takes.
const NUMBER_BYTES: f64 = 8.0;

/// Roughly how many rows a plan has, and how long they are.
#[derive(Clone, Copy, Debug)]
pub struct Estimate {
    /// The rows.
    pub rows: f64,
    /// The bytes of the text that each comes from.
    pub row_bytes: f64,
}

impl Estimate {
    /// The bytes of all rows.
    pub fn bytes(self) -> f64 {
        self.rows * self.row_bytes
    }

    /// The same rows with only some `columns`.
    pub(crate) fn of_columns<'a>(self, columns: impl IntoIterator<Item = &'a Attribute>) -> Self {
        let bytes = |column: &Attribute| {
            if matches!(column.data_type, DataType::Text | DataType::Cell) {
                self.row_bytes
            } else {
                NUMBER_BYTES
            }
        };
        Self { row_bytes: columns.into_iter().map(bytes).sum::<f64>().min(self.row_bytes), ..self }
    }
}

impl Plan {
    /// Its size, unless it reads a pipe.
    pub fn estimate(&self) -> Option<Estimate> {
        let inputs = self.inputs().into_iter().map(Self::estimate).collect::<Option<Vec<_>>>()?;
        let with_rows = |rows: f64| Estimate { rows: rows.max(1.0), ..inputs[0] };
        Some(match self {
            Self::Scan(scan) => {
                let rows = scan.input.estimated_rows()?.max(1) as f64;
                Estimate { rows, row_bytes: scan.input.text_size(0) as f64 / rows }
            }
            Self::Values(values) => Estimate {
                rows: values.rows.len() as f64,
                row_bytes: NUMBER_BYTES * values.attributes.len() as f64,
            },
            Self::Shared(shared) => shared.input.estimate()?,
            Self::Filter(_) => with_rows(inputs[0].rows * SELECTIVITY),
            Self::Compute(_) | Self::Window(_) => inputs[0],
            Self::Aggregation(aggregation) => with_rows(if aggregation.keys.is_empty() {
                1.0
            } else {
                inputs[0].rows * SELECTIVITY
            }),
            Self::Sort(sort) => {
                with_rows(inputs[0].rows.min(sort.limit.map_or(f64::MAX, |limit| limit as f64)))
            }
            Self::Join(join) if matches!(join.how, How::Semi | How::Anti) => inputs[0],
            Self::Join(join) => {
                let (left, right) = (inputs[0], inputs[1]);
                let rows = if join.keys.is_empty() {
                    left.rows * right.rows
                } else {
                    left.rows.max(right.rows)
                };
                Estimate { rows, row_bytes: left.row_bytes + right.row_bytes }
            }
            Self::Union(_) | Self::Difference(_) | Self::MapReduce(_) => {
                inputs.first()?;
                with_rows(inputs.iter().map(|input| input.rows).sum())
            }
        })
    }
}
