//! The note on a key whose numbers are sorted as text.

use std::borrow::Cow;

use super::source::NamedRows;
use crate::format::typed::StoredType;
use crate::key::{Column, Field, KeySpec, KeyType, is_missing, quoted};
use crate::{Job, Result};

/// Notes a text key whose first cells are all numbers, if text would put them in another order.
pub(super) fn note_numbers_as_text(job: &Job, source: &NamedRows, keys: &[KeySpec]) -> Result<()> {
    let (input, columns) = (source.input(), source.key_columns(keys)?);
    let whole_line = [KeySpec { column: Column::Index(0), field: Field::TEXT, has_type: false }];
    let (keys, columns) = match source.width() {
        Some(1) if keys.is_empty() => (&whole_line[..], &[0][..]),
        _ => (keys, &columns[..]),
    };
    for (key, &column) in keys.iter().zip(columns).filter(|&(key, &column)| {
        let is_string = source.stored_type(column).is_none_or(|own| *own == StoredType::Text);
        key.field.kind == KeyType::Text && source.computed_name(column).is_none() && is_string
    }) {
        let cells = input.first_rows().iter().filter_map(|line| line.row().get(column));
        let numbers = cells.filter(|cell| !cell.is_null()).map(|cell| {
            let mut number = Vec::new();
            cell.encode(Field::NUM, input.notation(), &mut number).map(|_| (cell.text(), number))
        });
        let mut numbers: Vec<_> = numbers.collect::<Result<_, _>>().unwrap_or_default();
        numbers.sort();
        // A missing value, such as NA, comes last among numbers in both directions.
        let is_misplaced = |pair: &&[(Cow<'_, [u8]>, Vec<u8>)]| {
            pair[0].1 > pair[1].1
                || (key.field.descending && !is_missing(&pair[0].0) && is_missing(&pair[1].0))
        };
        if let Some(pair) = numbers.windows(2).find(is_misplaced) {
            let [first, second] = [&pair[0].0, &pair[1].0].map(|text| quoted(text));
            let numeric =
                KeySpec { field: Field { kind: KeyType::Num, ..key.field }, ..key.clone() };
            job.note(&format!(
                "column {} is sorted as text, where {first} is less than {second}; write the key as {numeric} to sort numbers",
                key.column
            ));
        }
    }
    Ok(())
}
