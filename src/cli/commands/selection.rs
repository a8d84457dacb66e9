//! The columns that a command passes on.

use super::source::NamedRows;
use crate::expr::Expr;
use crate::format::text::Line;
use crate::key::Column;
use crate::{Result, Shape};

/// The columns of `--select`. With none, rows are passed on whole.
pub(super) struct Selection(pub Vec<usize>);

impl Selection {
    pub fn new(select: &[Column], source: &NamedRows) -> Result<Self> {
        select.iter().map(|column| source.column(column)).collect::<Result<_>>().map(Self)
    }

    /// The places of the selected columns, which are all of them if none is selected.
    pub fn places(&self, source: &NamedRows) -> Vec<usize> {
        if self.0.is_empty() { (0..source.width().unwrap_or(0)).collect() } else { self.0.clone() }
    }

    pub fn exprs(&self, source: &NamedRows) -> Vec<Expr> {
        match source.line().filter(|_| self.0.is_empty()) {
            Some(line) => vec![line.into()],
            None => {
                self.places(source).into_iter().map(|place| source.cell(place).into()).collect()
            }
        }
    }

    /// As [`shape`](Self::shape), for a batch job that writes these columns and no others. Whole rows of JSON
    /// then keep their bytes.
    pub fn copied_shape(&self, source: &NamedRows) -> Shape {
        let shape = self.shape(source);
        if self.0.is_empty() && source.json_line().is_some() {
            shape.copying_lines()
        } else {
            shape
        }
    }

    /// The shape of the selected columns of `source`.
    pub fn shape(&self, source: &NamedRows) -> Shape {
        let input = source.input();
        let computed = self
            .places(source)
            .into_iter()
            .map(|place| source.computed_name(place).unwrap_or_default());
        match (self.0.is_empty(), source.line()) {
            (true, Some(_)) => Shape::of(input),
            (true, None) => {
                let shape = Shape::extending(input).named(&Vec::from_iter(computed));
                shape.header(source.header().cloned())
            }
            (false, _) => {
                let header = source.header().map(|header| self.names(source, header));
                Shape::formatted_as(input).named(&Vec::from_iter(computed)).header(header)
            }
        }
    }

    /// The selected cells of a `header`, spelled as they were.
    fn names(&self, source: &NamedRows, header: &Line) -> Line {
        let (cells, dialect, mut text) =
            (Vec::from_iter(header.row().cells()), header.row().dialect(), Vec::new());
        let name = |place: usize| cells.get(place).copied().or_else(|| source.name(place));
        let written = dialect.push_each(&self.0, &mut text, |&place, text| match name(place) {
            Some(cell) => cell.write(dialect, text),
            None => {
                text.extend_from_slice(dialect.padding());
                Ok(())
            }
        });
        written.expect("a dialect holds its own cells");
        (text, dialect).into()
    }
}
