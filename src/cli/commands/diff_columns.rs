//! `diff --columns`: which columns are compared, and the output's header.

use std::collections::HashMap;

use super::source::{NamedRows, header_line};
use crate::expr::{DataType, Expr};
use crate::format::text::{Cell, Line};
use crate::key::{Column, KeySpec, fold_name};
use crate::plan::CellComparison;
use crate::{Result, Shape};

/// The key columns and the compared columns of the old and the new input.
pub(super) struct ComparedColumns<'s> {
    sources: [&'s NamedRows; 2],
    keys: [Vec<usize>; 2],
    /// Each compared column's name, and its place in the inputs that have it.
    columns: Vec<(Vec<u8>, [Option<usize>; 2])>,
}

impl<'s> ComparedColumns<'s> {
    pub fn new(sources: [&'s NamedRows; 2], keys: &[KeySpec], select: &[Column]) -> Result<Self> {
        let keys = [sources[0].key_columns(keys)?, sources[1].key_columns(keys)?];
        let mut columns = paired(sources);
        let is_at = |places: &[Option<usize>; 2], side: usize, place| places[side] == Some(place);
        if select.is_empty() {
            let is_key = |places: &[Option<usize>; 2]| {
                (0..2).any(|side| keys[side].iter().any(|&key| is_at(places, side, key)))
            };
            // Rows that are only keys would otherwise come and go unseen.
            if !columns.iter().all(|column| is_key(&column.1)) {
                columns.retain(|column| !is_key(&column.1));
            }
            return Ok(Self { sources, keys, columns });
        }
        let mut selected = Vec::new();
        for column in select {
            let find = |side: usize| {
                let place = sources[side].column(column)?;
                Ok(columns.iter().find(|own| is_at(&own.1, side, place)).cloned())
            };
            selected.extend(match (find(0), find(1)) {
                (Ok(Some(found)), _) | (_, Ok(Some(found))) => Some(found),
                (Err(error), _) | (_, Err(error)) => return Err(error),
                _ if sources.iter().all(|source| source.width().is_none()) => None,
                _ => {
                    let problem = format!("--select {column}: neither input has that many columns");
                    return Err(crate::Error::Usage(problem));
                }
            });
        }
        Ok(Self { sources, keys, columns: selected })
    }

    /// The key's cells and then the compared ones, in the input at `side`.
    pub fn exprs(&self, side: usize) -> Vec<Expr> {
        let places = self.keys[side].iter().copied().map(Some);
        let places = places.chain(self.columns.iter().map(|column| column.1[side]));
        let cell = |place| self.sources[side].cell(place).into();
        places.map(|place| place.map_or(Expr::null(DataType::Text), cell)).collect()
    }

    pub fn comparison(&self) -> CellComparison {
        let columns = self.columns.iter();
        CellComparison {
            columns: columns
                .map(|(name, places)| (name.clone(), places.map(|own| own.is_some())))
                .collect(),
            input_names: self.sources.map(|source| source.input().name()),
        }
    }

    /// The output's shape, which follows the input at `side`.
    pub fn shape(&self, side: usize) -> Shape {
        const ADDED: [&str; 3] = ["column", "old", "new"];
        let (source, keys) = (self.sources[side], &self.keys[side]);
        let header = source.header().map(Line::row).map(|header| {
            let names = keys.iter().map(|&key| source.name(key).unwrap_or("".into()));
            let names: Vec<_> = names.chain(ADDED.map(Cell::from)).collect();
            header_line(&names, header.dialect())
        });
        let names = [vec![""; keys.len()], ADDED.into()].concat();
        Shape::formatted_as(source.input()).named(&names).header(header)
    }
}

/// All columns of both inputs: the old ones, and then those that only the new input has. They are paired by
/// name if both inputs have names, and otherwise by place.
fn paired(sources: [&NamedRows; 2]) -> Vec<(Vec<u8>, [Option<usize>; 2])> {
    let have_names = sources.iter().all(|source| source.names().is_some());
    let any_names = sources.iter().find_map(|source| source.names());
    let [old, new] = sources.map(|source| {
        let names = if have_names { source.names() } else { any_names };
        let names = names.map(Line::names).unwrap_or_default();
        let name = |place: usize| {
            let computed = source.computed_name(place).map(Vec::from);
            // Without a header, only partition columns may have names.
            let given =
                names.get(place).filter(|name| !name.is_empty() || source.header().is_some());
            given.cloned().or(computed).unwrap_or(format!("c{}", place + 1).into())
        };
        Vec::from_iter((0..source.width().unwrap_or(0)).map(name))
    });
    let mut free: HashMap<Vec<u8>, Vec<usize>> = HashMap::new();
    for (place, name) in new.iter().enumerate().rev() {
        free.entry(fold_name(name)).or_default().push(place);
    }
    let pair = |(place, name): (usize, Vec<u8>)| {
        let other = free.get_mut(&fold_name(&name)).and_then(Vec::pop);
        (name, [Some(place), other])
    };
    let mut columns: Vec<_> = old.into_iter().enumerate().map(pair).collect();
    let mut added: Vec<usize> = free.into_values().flatten().collect();
    added.sort_unstable();
    columns.extend(added.into_iter().map(|place| (new[place].clone(), [None, Some(place)])));
    columns
}
