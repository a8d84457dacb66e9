//! The columns of `--agg`'s output, and their names.

use super::NamedAggregate;
use super::source::NamedRows;
use crate::format::text::{Cell, Line, Row};
use crate::key::{Column, ColumnNames, KeySpec};
use crate::{Error, Needs, Result, Shape};

/// What the flags ask for: the keys and then the aggregates, or those of them that are selected.
#[derive(Clone, Copy)]
pub(super) struct GroupColumns<'a> {
    pub keys: &'a [KeySpec],
    pub order_by: &'a [KeySpec],
    pub aggregates: &'a [NamedAggregate],
    pub select: &'a [Column],
}

impl GroupColumns<'_> {
    /// What it needs of its input.
    pub fn needs(self) -> Needs {
        let keys = self.keys.iter().chain(self.order_by).map(|key| &key.column);
        let aggregated = self.aggregates.iter().filter_map(|aggregate| aggregate.spec.parts().1);
        // `--select count` names no column of the input, and must not cost that its first row.
        let own = self.names(|column| Ok(column.to_string().into_bytes())).unwrap_or_default();
        let is_foreign = |column: &Column| {
            matches!(column, Column::Name(_)) && !own.iter().any(|name| column.matches(name))
        };
        Needs {
            columns: keys.chain(aggregated).cloned().collect(),
            header: self.select.iter().any(is_foreign),
            nothing_else: true,
            matches_keys: !self.keys.is_empty(),
            ..Needs::default()
        }
    }

    /// The output's shape. It has a header if `source` has.
    pub fn shape(self, source: &NamedRows) -> Result<Shape> {
        let (names, selected) = (self.names_in(source)?, self.selected(source)?);
        // With no header, a key keeps any name that its column has.
        let own = selected
            .iter()
            .map(|&place| if place < self.keys.len() { &[][..] } else { &names[place] });
        let shape = Shape::formatted_as(source.input()).named(&Vec::from_iter(own));
        let Some(header) = source.header().map(Line::row) else { return Ok(shape) };
        let (dialect, mut text) = (header.dialect(), Vec::new());
        dialect.push_each(selected, &mut text, |place, text| match self.keys.get(place) {
            Some(key) => name_of(source, header, &key.column)?.write(dialect, text),
            None => Cell::from(&names[place]).write(dialect, text),
        })?;
        Ok(shape.header(Some((text, dialect).into())))
    }

    /// Each output column's place among the keys and then the aggregates.
    pub(super) fn selected(self, source: &NamedRows) -> Result<Vec<usize>> {
        let (names, count) =
            (ColumnNames::from(self.names_in(source)?), self.keys.len() + self.aggregates.len());
        if self.select.is_empty() {
            return Ok((0..count).collect());
        }
        let place = |column: &Column| match column {
            Column::Index(index) if *index >= count && source.header().is_none() => {
                Err(format!("there is no column {column}, as there are only {count}"))
            }
            _ => column.resolve(Some(&names)),
        };
        self.select.iter().map(place).collect::<Result<_, _>>().map_err(|problem| {
            Error::Usage(format!(
                "with --agg, --select chooses among the keys and the aggregates: {problem}"
            ))
        })
    }

    fn names_in(self, source: &NamedRows) -> Result<Vec<Vec<u8>>> {
        self.names(|column| match source.header() {
            Some(header) => Ok(name_of(source, header.row(), column)?.text().into_owned()),
            None => Ok(column.to_string().into_bytes()),
        })
    }

    fn names(self, name_of: impl Fn(&Column) -> Result<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        let aggregates = self.aggregates.iter().map(|own| match (&own.name, own.spec.parts()) {
            (Some(name), _) => Ok(name.clone().into()),
            (_, (function, None)) => Ok(function.into()),
            (_, (function, Some(column))) => {
                Ok([function.as_bytes(), b"_", name_of(column)?.trim_ascii()].concat())
            }
        });
        self.keys.iter().map(|key| name_of(&key.column)).chain(aggregates).collect()
    }
}

/// The name of `column` in the `header` of `source`, or its own if it is a field.
fn name_of<'a>(source: &'a NamedRows, header: Row<'a>, column: &Column) -> Result<Cell<'a>> {
    let place = source.column(column)?;
    source.name(place).map_or_else(|| header.cell(place), Ok)
}
