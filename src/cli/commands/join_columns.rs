//! The columns of a join's output, and where each comes from.

use std::collections::{HashMap, HashSet};

use crate::format::text::{Cell, Dialect, Line};
use crate::key::{Column, ColumnNames, KeySpec, fold_name};
use crate::plan::{How, Side};
use crate::{Error, Input, Result, Shape};

/// The output's columns, and their names.
pub(super) struct JoinColumns {
    /// The input of each, and its place there.
    pub columns: Vec<(Side, usize)>,
    header: Option<Line>,
}

impl JoinColumns {
    /// `inputs` and `keys` are by [`Side`]. `left_specs` are the left keys as the user gave them.
    pub fn new(
        how: How,
        inputs: [&Input; 2],
        keys: &[Vec<usize>; 2],
        left_specs: &[KeySpec],
        select: &[Column],
    ) -> Result<Self> {
        let ([right, left], [right_keys, left_keys]) = (inputs, keys);
        // An input with no rows still has its key columns.
        let left_width =
            left.width().unwrap_or(0).max(left_keys.iter().max().map_or(0, |last| last + 1));
        let right_width = right.width().filter(|_| how.has_pairs()).unwrap_or(0);
        let mut columns: Vec<(Side, usize)> =
            (0..left_width).map(|column| (Side::Left, column)).collect();
        columns.extend(
            (0..right_width)
                .filter(|column| !right_keys.contains(column))
                .map(|column| (Side::Right, column)),
        );

        let mut names = names(&columns, inputs, keys);
        if !select.is_empty() {
            // An input that has shown no columns may have any. It has no rows, so they are null.
            let unseen = match (left.width(), right.width()) {
                (None, _) => Some((Side::Left, left_width)),
                (_, None) if how.has_pairs() => Some((Side::Right, 0)),
                _ => None,
            };
            let texts: Option<ColumnNames> = names
                .as_ref()
                .map(|names| names.iter().map(|name| name.0.clone()).collect::<Vec<_>>().into());
            let find = |column: &Column| {
                let problem = match column.resolve(texts.as_ref()) {
                    Ok(index) if index < columns.len() => {
                        let name = names.as_ref().map(|names| names[index].clone());
                        return Ok((columns[index], name.unwrap_or_default()));
                    }
                    Ok(_) => format!("--select {column}: the join has {} column(s)", columns.len()),
                    Err(problem) => format!("--select: {problem}"),
                };
                let is_ambiguous =
                    texts.iter().flat_map(|texts| texts.iter()).any(|name| column.matches(name));
                let null = unseen.filter(|_| !is_ambiguous).ok_or(Error::Usage(problem))?;
                let Column::Name(name) = column else { return Ok((null, Name::default())) };
                let key = left_specs.iter().position(|key| key.column.matches(name.as_bytes()));
                let place = key.map_or(null, |nth| (Side::Left, left_keys[nth]));
                Ok((place, (name.clone().into_bytes(), None)))
            };
            let (picked, picked_names) = select.iter().map(find).collect::<Result<_>>()?;
            (columns, names) = (picked, names.and(Some(picked_names)));
        }

        let header = names
            .filter(|_| left.header().or(right.header()).is_some())
            .map(|names| header(&names, left.dialect()));
        Ok(Self { columns, header })
    }

    pub fn shape(&self, left: &Input) -> Shape {
        Shape::extending(left).columns(self.columns.len()).header(self.header.clone())
    }
}

/// A column's name, and its header cell if that has the name unchanged.
type Name<'a> = (Vec<u8>, Option<Cell<'a>>);

/// The names of `columns`, if the inputs have any. One that is taken gets `_right` on the right.
fn names<'a>(
    columns: &[(Side, usize)],
    inputs: [&'a Input; 2],
    keys: &[Vec<usize>; 2],
) -> Option<Vec<Name<'a>>> {
    inputs[0].names().or(inputs[1].names())?;
    let cells =
        inputs.map(|input| input.names().map_or(Vec::new(), |names| names.row().cells().collect()));
    let cell = |side: Side, column: usize| cells[side as usize].get(column).copied();
    let (mut names, mut taken): (Vec<Name<'a>>, _) = (Vec::new(), HashSet::new());
    let mut suffix_counts = HashMap::new();
    for &(side, column) in columns {
        let key = keys[side as usize].iter().position(|&key| key == column);
        let cell =
            cell(side, column).or_else(|| cell(Side::Right, keys[Side::Right as usize][key?]));
        let mut name = (cell.map_or_else(Vec::new, |cell| cell.text().into_owned()), cell);
        // A name that many columns have goes on from the suffixes that the last of them got.
        let suffixes: &mut usize = suffix_counts.entry(fold_name(&name.0)).or_default();
        let len = name.0.len();
        while !taken.insert(fold_name(&name.0)) && side == Side::Right && len > 0 {
            *suffixes += 1;
            name = ([&name.0[..len], &b"_right".repeat(*suffixes)].concat(), None);
        }
        names.push(name);
    }
    Some(names)
}

/// The header of `names`. It keeps their spelling where the left input's dialect can hold them all.
fn header(names: &[Name<'_>], dialect: Dialect) -> Line {
    let mut text = Vec::new();
    let write =
        |(name, cell): &Name<'_>, text: &mut _| cell.unwrap_or(name.into()).write(dialect, text);
    match dialect.push_each(names, &mut text, write) {
        Ok(()) => (text, dialect).into(),
        Err(_) => Line::of_cells(names.iter().map(|name| &name.0)),
    }
}
