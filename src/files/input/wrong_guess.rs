//! What a job says when a cell does not fit the type that was guessed for its column.

use super::origin::Origin;
use crate::format::hadoop::HiveSchema;

/// Ends the problem with such a cell. A job knows by this that it may start again, whichever process met the cell.
pub(crate) const WRONG_GUESS: &str = "the column's type was guessed from its first rows";

const RESTARTS: &str =
    "If every input is a file and the output is given with -o, the job starts again by itself";

impl Origin {
    /// What follows [`WRONG_GUESS`] for a cell of `column`: the flags that read it as text.
    pub(super) fn wrong_guess_advice(&self, column: usize) -> String {
        let names = self.input.0.names.as_ref();
        let name = names.and_then(|names| names.get(column)).filter(|name| !name.is_empty());
        let how = match name.map(|name| String::from_utf8_lossy(name)) {
            Some(name) if self.input.options().hive.schema.is_some() => {
                format!("write {} in --schema", HiveSchema::declaration(&name))
            }
            Some(name) => {
                let header = if self.file().layout.has_header { "--header " } else { "" };
                format!("give {header}--schema {}", HiveSchema::declaration(&name))
            }
            None => {
                format!("list the columns in --schema, with c{}:string for this one", column + 1)
            }
        };
        match self.epoch() {
            Some(_) => format!(
                ", and a live job keeps that type. Correct the cell, or set its row aside with \
                 --bad-rows. To read the column as text, {how}, and start over with a new output \
                 directory"
            ),
            None => format!(". To read the column as text, {how}. {RESTARTS}"),
        }
    }
}

/// The advice where a typed output meets the cell, in its column `name`. The input may call that otherwise.
pub(crate) fn wrong_guess_in_output(name: &str) -> String {
    format!(
        "{WRONG_GUESS}. To read the input's column as text, declare it under its name there, as in \
         --header --schema {}. {RESTARTS}",
        HiveSchema::declaration(name)
    )
}
