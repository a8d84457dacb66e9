//! The columns of a join's output, and where each comes from.

use std::collections::{HashMap, HashSet};

use super::Expressions;
use super::source::{NamedRows, field_of, header_line};
use crate::expr::{Attribute, Expr};
use crate::format::text::Cell;
use crate::key::{Column, ColumnNames, KeySpec, fold_name};
use crate::plan::{How, Plan, Side};
use crate::sql::Relation;
use crate::{Error, Result, Shape};

/// The output's columns, and their names.
pub(super) struct JoinColumns<'s> {
    /// By [`Side`].
    sources: [&'s NamedRows; 2],
    /// The input of each joined column, and its place there.
    places: Vec<(Side, usize)>,
    /// What is written.
    columns: Vec<Expr>,
    /// Those of `columns`, if the inputs have any.
    names: Option<Vec<Name<'s>>>,
    /// The columns of `--set`, which have their names even where no other column has one.
    computed: Vec<(String, usize)>,
    /// An input that has shown no columns may have any. It has no rows, so they are this null one.
    unseen: Option<Attribute>,
}

impl<'s> JoinColumns<'s> {
    /// `sources` and `keys` are by [`Side`].
    pub fn new(how: How, sources: [&'s NamedRows; 2], keys: &[Vec<usize>; 2]) -> Self {
        let ([right, left], [right_keys, left_keys]) = (sources, keys);
        // An input with no rows still has its key columns.
        let last_key = left_keys.iter().filter(|&&key| !left.is_field(key)).max();
        let left_width = left.width().unwrap_or(0).max(last_key.map_or(0, |last| last + 1));
        // A field is no column of its own, so the right key that it matches is kept.
        let keys_in_left = right_keys.iter().zip(left_keys).filter(|pair| !left.is_field(*pair.1));
        let right_keys: Vec<usize> = keys_in_left.map(|pair| *pair.0).collect();
        let right_width = right.width().filter(|_| how.has_pairs()).unwrap_or(0);
        let rights = (0..right_width).filter(|column| !right_keys.contains(column));
        let places: Vec<_> = (0..left_width)
            .map(|column| (Side::Left, column))
            .chain(rights.map(|column| (Side::Right, column)))
            .collect();
        let computed = places.iter().enumerate().filter_map(|(nth, &(side, place))| {
            Some((sources[side as usize].computed_name(place)?.to_owned(), nth))
        });
        Self {
            sources,
            columns: places
                .iter()
                .map(|&(side, place)| sources[side as usize].cell(place).into())
                .collect(),
            names: names(&places, sources, keys),
            computed: computed.collect(),
            unseen: match (left.width(), right.width()) {
                (None, _) => Some(left.cell(left_width)),
                (_, None) if how.has_pairs() => Some(right.cell(0)),
                _ => None,
            },
            places,
        }
    }

    /// The rows of a `join` after `expressions`, whose columns it takes on.
    pub fn apply(&mut self, expressions: &Expressions, join: Plan) -> Result<Plan> {
        if expressions.is_empty() {
            return Ok(join);
        }
        let columns = self.places.iter().enumerate().map(|(nth, &(side, place))| {
            let name = self.names.as_ref().map(|names| &names[nth].0[..]);
            self.sources[side as usize].named(place, nth, name)
        });
        let relation = Relation { plan: join, columns: columns.collect() };
        let (plan, computed) = expressions.apply(relation, self.unseen.is_some())?;
        for column in computed {
            self.computed
                .push((column.name.clone(), column.replaces.unwrap_or(self.columns.len())));
            if let Some(place) = column.replaces {
                self.columns[place] = column.attribute.into();
                continue;
            }
            self.columns.push(column.attribute.into());
            self.names.iter_mut().for_each(|names| names.push((column.name.clone().into(), None)));
        }
        Ok(plan)
    }

    /// Keeps the columns of `select`, if there are any. The left keys are `left_specs`, at `left_keys`.
    pub fn select(
        &mut self,
        select: &[Column],
        left_specs: &[KeySpec],
        left_keys: &[usize],
    ) -> Result<()> {
        if select.is_empty() {
            return Ok(());
        }
        let Self { columns, names, computed, .. } = &*self;
        let texts: Option<ColumnNames> = names
            .as_ref()
            .map(|names| names.iter().map(|name| name.0.clone()).collect::<Vec<_>>().into());
        let find = |column: &Column| {
            let computed = computed.iter().find(|own| column.matches(own.0.as_bytes()));
            let problem =
                match computed.map_or_else(|| column.resolve(texts.as_ref()), |own| Ok(own.1)) {
                    Ok(index) if index < columns.len() => {
                        let name = names.as_ref().map(|names| names[index].clone());
                        return Ok((columns[index].clone(), name.unwrap_or_default()));
                    }
                    Ok(_) => format!("--select {column}: the join has {} column(s)", columns.len()),
                    Err(problem) => format!("--select: {problem}"),
                };
            let object = |name: &Column| {
                let index = name.resolve(texts.as_ref()).ok()?;
                let (side, place) = self.places.get(index)?;
                let object = self.sources[*side as usize].object(*place)?;
                (columns[index] == object.0.into()).then_some(object)
            };
            if let Some(field) = field_of(column, object) {
                return Ok((field?, (column.to_string().into_bytes(), None)));
            }
            let is_ambiguous =
                texts.iter().flat_map(|texts| texts.iter()).any(|name| column.matches(name));
            let null = self.unseen.filter(|_| !is_ambiguous).ok_or(Error::Usage(problem))?;
            let Column::Name(name) = column else { return Ok((null.into(), Name::default())) };
            let key = left_specs.iter().position(|key| key.column.matches(name.as_bytes()));
            let cell =
                key.map_or(null, |nth| self.sources[Side::Left as usize].cell(left_keys[nth]));
            Ok((cell.into(), (name.clone().into_bytes(), None)))
        };
        let (picked, picked_names) = select.iter().map(find).collect::<Result<_>>()?;
        (self.columns, self.names) = (picked, self.names.take().and(Some(picked_names)));
        Ok(())
    }

    pub fn exprs(&self) -> Vec<Expr> {
        self.columns.clone()
    }

    pub fn shape(&self) -> Shape {
        let [right, left] = self.sources;
        let names = self.names.as_ref().filter(|_| left.header().or(right.header()).is_some());
        let header = names.map(|names| {
            let cells = names.iter().map(|(name, cell)| cell.unwrap_or(name.into()));
            header_line(&Vec::from_iter(cells), left.input().dialect())
        });
        let names = Vec::from_iter(self.names.iter().flatten().map(|name| &name.0));
        Shape::extending(left.input()).named(&names).columns(self.columns.len()).header(header)
    }
}

/// A column's name, and its header cell if that has the name unchanged.
type Name<'a> = (Vec<u8>, Option<Cell<'a>>);

/// The names of `columns`, if the inputs have any. One that is taken gets `_right` on the right.
fn names<'a>(
    columns: &[(Side, usize)],
    inputs: [&'a NamedRows; 2],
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
        // A column of an input without a header has the name that expressions know it by.
        let unnamed = || match inputs[side as usize].computed_name(column) {
            Some(name) => name.into(),
            None => format!("c{}", names.len() + 1).into_bytes(),
        };
        let mut name = (cell.map_or_else(unnamed, |cell| cell.text().into_owned()), cell);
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
