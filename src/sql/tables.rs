//! The inputs that a query has opened. They outlast one binding of it, since a pipe opens only once.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::Arc;

use super::column_types::ColumnTypes;
use super::relation::{Visibility, column_names, is_named};
use super::unread_dates::UnreadDates;
use super::{Catalog, LiveTable, Relation, sharing};
use crate::expr::read::guess_type;
use crate::expr::{DataType, Expr};
use crate::live::StepTables;
use crate::plan::{Plan, Shared, TableScan};
use crate::{Input, Job, Needs, ReadOptions, Result};

/// An input's paths, and the options that `read(...)` gives.
pub(super) type TableSource = (Vec<PathBuf>, Vec<(String, String)>);

struct OpenTable {
    source: TableSource,
    input: Input,
    types: ColumnTypes,
    /// The one scan of a pipe.
    pipe: Option<(Arc<Plan>, Relation)>,
}

pub(super) struct Tables<'a> {
    pub job: &'a Job,
    pub catalog: &'a Catalog,
    /// The names that the query may mean columns by.
    mentioned: Vec<String>,
    /// As [`Needs::names_all`].
    pub names_all: bool,
    /// Whether the query is only described, which needs the types even of the columns that it copies.
    pub is_described: bool,
    open: Vec<OpenTable>,
    /// In a live job, its tables, and their inputs in this step.
    step: Option<(&'a [LiveTable], &'a StepTables<'a>)>,
}

/// What a query that has `mentioned` some names needs of a table that is read with `options`.
pub(super) fn needs(options: &ReadOptions, mentioned: &[String], names_all: bool) -> Needs {
    Needs {
        names_all,
        // A schema stands in for a header that is asked for.
        header: !options.no_header || options.hive.schema.is_some(),
        possible_names: Some(mentioned.into()),
        matches_keys: !mentioned.is_empty(),
        ..Needs::default()
    }
}

impl<'a> Tables<'a> {
    pub fn new(job: &'a Job, catalog: &'a Catalog, mentioned: Vec<String>) -> Self {
        Self {
            job,
            catalog,
            mentioned,
            names_all: false,
            is_described: false,
            open: Vec::new(),
            step: None,
        }
    }

    /// Has the `tables` of a live job be the inputs of one `step`.
    pub fn of_step(self, tables: &'a [LiveTable], step: &'a StepTables<'a>) -> Self {
        Self { step: Some((tables, step)), ..self }
    }

    pub fn is_live(&self) -> bool {
        self.step.is_some()
    }

    /// Has a live job keep the types that the plan was made with.
    pub fn fix_types(&self) {
        if let Some((_, step)) = self.step {
            self.open.iter().for_each(|table| table.types.fix(step, &table.input));
        }
    }

    /// Forgets the open tables, so that the job's next pass opens them anew.
    pub fn close(&mut self) {
        self.open.clear();
    }

    /// The input that the query names first.
    pub fn first(&self) -> Option<&Input> {
        self.open.first().map(|table| &table.input)
    }

    /// One use of the table at `source`, which is read with `options`.
    pub fn scan(&mut self, source: TableSource, options: &ReadOptions) -> Result<Relation> {
        let index = match self.open.iter().position(|table| table.source == source) {
            Some(index) => index,
            None => {
                let input = match self.step {
                    Some((tables, step)) => {
                        let at = tables.iter().position(|table| table.source == source);
                        step.inputs[at.expect("a live job has listed its tables")].clone()
                    }
                    None => {
                        let mut needs = needs(options, &self.mentioned, self.names_all);
                        // A whole line should no more pass for a described column than for a key.
                        needs.matches_keys |= self.is_described;
                        self.job.input(&source.0, options, &needs)?
                    }
                };
                let types = ColumnTypes::of(self.job, &input, self.step.map(|step| step.1))?;
                if !self.is_live() {
                    self.note_doubtful_header(&input, &types);
                }
                self.open.push(OpenTable { source, input, types, pipe: None });
                self.open.len() - 1
            }
        };
        let OpenTable { input, types, pipe, .. } = &mut self.open[index];
        let scan = || {
            Relation::of_scan(
                TableScan { pads: true, ..TableScan::new(input) },
                types,
                &self.mentioned,
            )
        };
        if input.is_presumed() {
            let mut relation = scan();
            let own = &mut relation.columns[..input.partition_columns().start];
            own.iter_mut().for_each(|column| column.visibility = Visibility::Presumed);
            return Ok(relation);
        }
        if input.size().is_some() {
            return Ok(scan());
        }
        let (plan, relation) = pipe.get_or_insert_with(|| {
            let relation = scan();
            (Arc::new(relation.plan.clone()), relation)
        });
        Ok(sharing::use_of(plan, &relation.columns))
    }

    /// Notes an assumed header that may be a row of data: the query uses none of its names, and one of them
    /// is a number or a time like the cells below it.
    fn note_doubtful_header(&self, input: &Input, types: &ColumnTypes) {
        if input.options().header || input.header().is_none() || input.stored_types().is_some() {
            return;
        }
        let names = column_names(input);
        if names.iter().any(|name| self.mentioned.iter().any(|used| is_named(used, name))) {
            return;
        }
        let is_value = |(column, name): &(usize, &String)| {
            let own = types.get(*column);
            !own.is_text() && guess_type(name.as_bytes(), input.notation()) == Some(own)
        };
        if let Some((_, name)) = names.iter().enumerate().find(is_value) {
            self.job.note(&format!(
                "{}: its first row was taken for a header, although {name:?} looks like data; give \
                 --no-header if it is data, or --header to silence this note",
                input.name()
            ));
        }
    }

    /// Settles the doubted types of the columns whose values `plan` and its `outputs` read. Returns whether
    /// any changed.
    pub fn settle_used(&mut self, plan: &Plan, outputs: &[Expr]) -> Result<bool> {
        let (mut read, mut nodes) =
            (HashSet::<_>::from_iter(outputs.iter().flat_map(Expr::attributes)), Vec::new());
        plan.visit(&mut |node| nodes.push(node));
        for node in nodes.into_iter().rev() {
            read.extend(match node {
                Plan::Shared(Shared { columns, .. }) => {
                    columns.iter().filter(|own| read.contains(&own.0)).map(|own| own.1).collect()
                }
                _ => node.reads(&|own| read.contains(own)),
            });
        }
        let (scans, mut has_changed) = (plan.scans(), false);
        for OpenTable { input, types, .. } in &mut self.open {
            let own: HashSet<_> = scans
                .iter()
                .filter(|scan| scan.input.is_same(input))
                .map(|scan| scan.relation)
                .collect();
            let values = read
                .iter()
                .filter(|read| own.contains(&read.relation) && read.data_type != DataType::Cell);
            let columns: HashSet<_> = values.map(|value| value.index as usize).collect();
            has_changed |= types.settle(self.job, input, |column| columns.contains(&column))?;
        }
        Ok(has_changed)
    }

    /// The attributes of the scans in `plan` that have unread dates.
    pub fn unread_dates(&self, plan: &Plan) -> UnreadDates<'_> {
        let (scans, mut found) = (plan.scans(), UnreadDates::default());
        for OpenTable { input, types, .. } in &self.open {
            for (column, name) in column_names(input).iter().enumerate() {
                let Some(problem) = types.unread_dates(column) else { continue };
                for scan in scans.iter().filter(|scan| scan.input.is_same(input)) {
                    let attribute = scan.relation.attribute(column, DataType::Text);
                    found.0.insert(attribute, (name.clone(), problem));
                }
            }
        }
        found
    }

    /// Settles the guessed types of all columns that the query mentions. Returns whether any changed.
    pub fn settle_mentioned(&mut self) -> Result<bool> {
        let mut has_changed = false;
        for OpenTable { input, types, .. } in &mut self.open {
            let names = column_names(input);
            let is_mentioned =
                |column: usize| self.mentioned.iter().any(|name| is_named(name, &names[column]));
            (0..names.len())
                .filter(|&column| is_mentioned(column))
                .for_each(|column| types.doubt(column));
            has_changed |= types.settle(self.job, input, is_mentioned)?;
        }
        Ok(has_changed)
    }
}
