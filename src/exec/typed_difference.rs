//! How a difference compares cells if an input has types: by their values, whatever the output can tell apart.

use std::borrow::Cow;

use super::stored_spelling::spell_as;
use crate::Result;
use crate::expr::{Attribute, Expr};
use crate::format::Format;
use crate::format::text::{Cell, Dialect, NULL};
use crate::format::typed::StoredType;
use crate::key::{Notation, is_missing};
use crate::plan::{Difference, Plan};

/// Such rows are compared in this dialect, which holds any string and tells it from null.
pub(super) const COMPARED: Dialect = Dialect::CONTAINER;

/// Gives the cells of one input the spelling that equal cells of the other have.
#[derive(Clone)]
pub(super) struct CommonSpelling {
    /// For each column, the type to spell its cells in, if that is not their own.
    types: Vec<Option<StoredType>>,
    /// Whether either input is a text that has no empty string, but only null.
    empty_is_null: bool,
    is_text: bool,
    /// That of its cells, and the decimal point that the output has.
    notation: Notation,
    point: u8,
}

impl CommonSpelling {
    /// That of the old and of the new input, if either has types.
    pub fn of(difference: &Difference) -> Option<[Self; 2]> {
        let scans = difference.inputs.each_ref().map(|input| input.0.scans());
        let inputs = || scans.iter().flatten().map(|scan| &scan.input);
        inputs().find_map(|input| input.stored_types())?;
        let types = difference.inputs.each_ref().map(|input| stored_types(&input.0, &input.2));
        let empty_is_null = inputs().any(|input| input.takes_empty_for_null());
        Some([0, 1].map(|side| {
            let input = scans[side].first().map(|scan| &scan.input);
            let notation = input.map(|input| input.notation().clone()).unwrap_or_default();
            let is_json = input.is_some_and(|input| input.format() == Format::Jsonl);
            let common = |(place, other): (usize, &Option<&StoredType>)| {
                common_type(types[side].get(place).copied().flatten(), (*other)?, side == 0)
            };
            Self {
                types: types[1 - side].iter().enumerate().map(common).collect(),
                empty_is_null,
                is_text: input.is_some_and(|input| input.stored_types().is_none()),
                point: notation.point(),
                notation: Notation {
                    decimal_comma: notation.decimal_comma && !is_json,
                    ..notation
                },
            }
        }))
    }

    /// Whether its rows are written with that spelling already.
    pub fn changes_nothing(&self) -> bool {
        !self.is_text && !self.empty_is_null && self.types.iter().all(Option::is_none)
    }

    /// The text of a `cell` in `column`, unless it is null.
    pub fn text<'c>(&self, column: usize, cell: Cell<'c>) -> Option<Cow<'c, [u8]>> {
        let text = cell.text();
        if cell.is_null() || (self.empty_is_null && matches!(&*text, b"" | NULL)) {
            return None;
        }
        let Some(Some(stored)) = self.types.get(column) else { return Some(text) };
        if let Some(mut spelled) = spell_as(&text, stored, &self.notation) {
            if stored.digits().is_some() || matches!(stored, StoredType::Float { .. }) {
                spelled
                    .iter_mut()
                    .filter(|byte| **byte == b'.')
                    .for_each(|byte| *byte = self.point);
            }
            return Some(spelled.into());
        }
        let has_missing_values = self.is_text && stored.is_number_or_time();
        (!has_missing_values || !is_missing(text.trim_ascii())).then_some(text)
    }
}

/// The type that the file gives each of some `columns` of `plan`.
fn stored_types<'p>(plan: &'p Plan, columns: &[Expr]) -> Vec<Option<&'p StoredType>> {
    let scans = plan.scans();
    let stored = |Attribute { relation, index, .. }| {
        let scan = scans.iter().find(|scan| scan.relation == relation)?;
        scan.input.stored_types()?.get(index as usize)
    };
    columns.iter().map(|column| stored(column.as_attribute()?)).collect()
}

/// The type in which a column of its `own` type is spelled beside one of the `other`, if it is not its own.
fn common_type(own: Option<&StoredType>, other: &StoredType, is_old: bool) -> Option<StoredType> {
    use StoredType::{Float, Json, JsonNumber, Text};
    let common = match (own, other) {
        (None, _) => other.clone(),
        (_, Json | JsonNumber | Text) => return None,
        (Some(Json | JsonNumber | Text), _) => other.clone(),
        // Both inputs get a struct's fields in the old one's order.
        (Some(own), _)
            if let Some(wider) = if is_old { own.widened(other) } else { other.widened(own) } =>
        {
            wider
        }
        // A float cannot hold such numbers, but they can spell any float.
        (Some(Float { .. }), _) => other.clone(),
        _ => return None,
    };
    (own != Some(&common)).then_some(common)
}

/// Appends a `cell` that was [compared](COMPARED), for an output in `dialect`.
pub(super) fn write_compared(cell: Cell<'_>, dialect: Dialect, out: &mut Vec<u8>) -> Result<()> {
    if cell.is_null() {
        out.extend_from_slice(dialect.null());
        return Ok(());
    }
    cell.write(dialect, out)
}
