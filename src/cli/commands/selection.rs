//! The columns that a command passes on.

use crate::expr::Expr;
use crate::format::text::Line;
use crate::key::Column;
use crate::plan::Scan;
use crate::{Input, Result, Shape};

/// The columns of `--select`. With none, rows are passed on whole.
pub(super) struct Selection(pub Vec<usize>);

impl Selection {
    pub fn new(select: &[Column], input: &Input) -> Result<Self> {
        select.iter().map(|column| input.column(column)).collect::<Result<_>>().map(Self)
    }

    pub fn exprs(&self, scan: &Scan) -> Vec<Expr> {
        let cells = self.0.iter().map(|&column| scan.cell(column));
        cells.chain(self.0.is_empty().then(|| scan.line())).map(Expr::from).collect()
    }

    /// The shape of the selected columns of `input`.
    pub fn shape(&self, input: &Input) -> Shape {
        if self.0.is_empty() {
            return Shape::of(input);
        }
        let header = input.header().map(|header| self.names(header));
        Shape::formatted_as(input).columns(self.0.len()).header(header)
    }

    /// The selected cells of a `header`, spelled as they were.
    fn names(&self, header: &Line) -> Line {
        let (cells, dialect, mut text) =
            (Vec::from_iter(header.row().cells()), header.row().dialect(), Vec::new());
        let written =
            dialect.push_each(&self.0, &mut text, |&column, text| match cells.get(column) {
                Some(cell) => cell.write(dialect, text),
                None => Ok(text.extend_from_slice(dialect.padding())),
            });
        written.expect("a dialect holds its own cells");
        (text, dialect).into()
    }
}
