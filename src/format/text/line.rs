//! A row that owns its bytes.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};

use super::{Dialect, Row, Scan};
use crate::key::fold_name;

/// One row kept apart from its text, such as a header.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "(Vec<u8>, Dialect)", into = "(Vec<u8>, Dialect)")]
pub struct Line {
    /// The row and an LF.
    text: Vec<u8>,
    scan: Scan,
}

impl Line {
    /// A row of `cells`.
    pub fn of_cells(cells: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let (dialect, mut text) = (Dialect::CONTAINER, Vec::new());
        for cell in cells {
            assert!(dialect.push_cell(cell.as_ref(), &mut text), "quotes hold any cell");
            text.push(dialect.separator);
        }
        text.pop();
        (text, dialect).into()
    }

    /// The row.
    pub fn row(&self) -> Row<'_> {
        Row::new(&self.scan, &self.text, 0..self.text.len() - 1, self.scan.cell_starts(0))
    }

    /// Where this header's columns are in `other`, or `None` if they are in the same places. Headers
    /// that differ in more than order give the start of a message.
    pub(crate) fn alignment(&self, other: &Self) -> Result<Option<Vec<usize>>, String> {
        let [wanted, found] = [self, other].map(|header| {
            // A spreadsheet may save unnamed, empty columns after the last.
            let mut names = header.names();
            while names.pop_if(|name| name.is_empty()).is_some() {}
            names
        });
        let order: Vec<usize> = Self::places(&wanted, &found).into_iter().flatten().collect();
        if order.len() != wanted.len() || order.len() != found.len() {
            let [found, wanted] = [found, wanted]
                .map(|names| String::from_utf8_lossy(&names.join(&b", "[..])).into_owned());
            return Err(format!("its header is {found:?}, not {wanted:?} as"));
        }
        Ok((!order.is_sorted()).then_some(order))
    }

    /// Where each of the `wanted` names is among those `found`, if it is there.
    pub(crate) fn places(wanted: &[Vec<u8>], found: &[Vec<u8>]) -> Vec<Option<usize>> {
        // Names that are exactly alike are paired first, each kind in its own order.
        let (mut order, mut is_taken) = (vec![None; wanted.len()], vec![false; found.len()]);
        for key in [<[u8]>::to_vec, fold_name] {
            let mut free: HashMap<Vec<u8>, Vec<usize>> = HashMap::new();
            for at in (0..found.len()).rev().filter(|&at| !is_taken[at]) {
                free.entry(key(&found[at])).or_default().push(at);
            }
            for (name, place) in wanted.iter().zip(&mut order).filter(|pair| pair.1.is_none()) {
                *place = free.get_mut(&key(name)).and_then(Vec::pop);
                place.inspect(|&at| is_taken[at] = true);
            }
        }
        order
    }

    /// Each cell's value.
    pub fn names(&self) -> Vec<Vec<u8>> {
        self.row().cells().map(|cell| cell.text().into_owned()).collect()
    }
}

/// From one well-formed row, without its line end.
impl From<(Vec<u8>, Dialect)> for Line {
    fn from((mut text, dialect): (Vec<u8>, Dialect)) -> Self {
        text.push(b'\n');
        let mut scan = Scan::default();
        scan.run(&text, dialect).expect("the row is well formed");
        Self { text, scan }
    }
}

impl From<Line> for (Vec<u8>, Dialect) {
    fn from(line: Line) -> Self {
        (line.row().bytes().to_vec(), line.scan.dialect)
    }
}

impl From<Row<'_>> for Line {
    fn from(row: Row<'_>) -> Self {
        (row.bytes().to_vec(), row.dialect()).into()
    }
}
