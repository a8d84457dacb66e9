//! The columns of a typed output, and how its rows hold them.

use super::Misfit;
use crate::Error;
use crate::format::text::Dialect;
use crate::format::typed::StoredType;
use crate::key::{Notation, quoted};

/// All that an encoder knows of its rows.
#[derive(Clone)]
pub(crate) struct OutputSchema {
    pub columns: Vec<OutputColumn>,
    /// Whether the rows are [packed](crate::format::packed). Otherwise they are text.
    pub is_packed: bool,
    /// That of text rows, and of the cells that packed rows carry. It has no variants.
    pub dialect: Dialect,
    /// The order of the rows in each file.
    pub sorted_by: Vec<SortColumn>,
}

/// One column of a typed output.
#[derive(Clone)]
pub(crate) struct OutputColumn {
    /// Until the output has given its own names, that of the input's column, or nothing.
    pub name: String,
    pub stored: StoredType,
    pub form: CellForm,
    /// The texts that are null, besides the dialect's own null.
    pub null_texts: Vec<Vec<u8>>,
    /// How its cells write numbers and times.
    pub notation: Notation,
    /// Set if the type was guessed from cells. It tells whether a cell of an unusual form fits the guess.
    pub fits_guess: Option<fn(&[u8], &Notation) -> bool>,
    /// Whether a number may become the nearest float. Otherwise the float must print as the same number.
    pub may_round: bool,
    /// The way out for a value that does not fit the type.
    pub advice: String,
}

/// What a row holds for a column. Text rows hold only cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CellForm {
    /// A cell as the schema's dialect spells it.
    Cell,
    /// A string, or a value as it is printed.
    Text,
    Boolean,
    Number,
    Float,
    Date,
    Timestamp,
    /// A length of time.
    Microseconds,
    Months,
}

/// A column that the rows are sorted by.
#[derive(Clone, Copy)]
pub(crate) struct SortColumn {
    pub column: usize,
    pub descending: bool,
    /// If not, its nulls may be anywhere.
    pub puts_nulls_last: bool,
}

impl OutputColumn {
    /// Cells of the `stored` type, which are written in the usual way.
    pub fn of_cells(stored: StoredType) -> Self {
        Self {
            name: String::new(),
            stored,
            form: CellForm::Cell,
            null_texts: Vec::new(),
            notation: Notation::default(),
            fits_guess: None,
            may_round: true,
            advice: "write CSV or TSV, which hold any value".into(),
        }
    }

    /// Refuses a cell whose `text` shows that the column's type was guessed wrongly.
    pub(super) fn check_guess(&self, text: &[u8]) -> Result<(), Misfit> {
        match self.fits_guess {
            Some(fits) if !fits(text, &self.notation) => Err("is text".into()),
            _ => Ok(()),
        }
    }

    /// The error for a `value` that does not fit it.
    #[cold]
    pub(super) fn misfit(&self, value: &[u8], problem: &str) -> Error {
        let Self { name, stored, advice, .. } = self;
        Error::Output(format!(
            "cannot write the column {name:?} as {:.80}: {} {problem}; {advice}",
            stored.to_string(),
            quoted(value)
        ))
    }

    /// The error for a `text` that is not UTF-8.
    #[cold]
    pub(super) fn invalid_text(&self, text: &[u8]) -> Error {
        Error::Output(format!(
            "cannot write the column {:?}: \"{:.80}\" is not UTF-8; give the input's \
             --encoding, such as latin1, or write CSV or TSV, which hold any bytes",
            self.name,
            text.escape_ascii().to_string()
        ))
    }
}
