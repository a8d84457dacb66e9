//! Keeps a table up to date as epochs arrive.

use std::path::Path;

use super::{Table, TableOperation, TableReads};
use crate::live::{Follow, digest};
use crate::sql::{LiveStatement, LiveTable, RelationBuilder};
use crate::stack::with_deep_stack;
use crate::{Job, Result};

impl Table<'_> {
    /// As [`write`](Self::write), unless `follow` has `--follow`. Then the job stays up, and the directory
    /// `path` gets each epoch's change to the rows.
    ///
    /// A [read](Job::read) of a directory of epochs is followed, and any other is constant. `--window`
    /// has one length for all reads, or one for each, from left to right. The directory refuses a table
    /// that is made by other operations.
    pub fn follow(&self, follow: &Follow, path: impl AsRef<Path>) -> Result<()> {
        if !follow.follow {
            return self.write(path);
        }
        let (options, write) = (self.job.read_options(), self.job.write_options());
        self.job.run_guessing_types(|job| {
            with_deep_stack(0, || {
                let (mut tables, mut definition) = (Vec::new(), Vec::new());
                self.operation.describe(self.job, &mut tables, &mut definition)?;
                let live = LiveStatement {
                    follow,
                    tables,
                    mentioned: self.operation.mentioned.iter().cloned().collect(),
                    names_all: false,
                    output: Some(path.as_ref()),
                    write,
                    settings: vec![
                        ("command", "table".into()),
                        ("table digest", digest(definition)),
                    ],
                };
                RelationBuilder::follow(job, options, live, |builder| {
                    self.operation.relation(builder)
                })
            })
        })
    }
}

impl TableOperation {
    /// Adds the `tables` that it reads, and the `definition` of each operation that its rows come from.
    fn describe(
        &self,
        job: &Job,
        tables: &mut Vec<LiveTable>,
        definition: &mut Vec<String>,
    ) -> Result<()> {
        self.check_depth()?;
        self.inputs.iter().try_for_each(|input| input.describe(job, tables, definition))?;
        let (call, own) = match &self.reads {
            TableReads::Nothing => (&*self.call, Vec::new()),
            // The journal has the paths, and lets them move.
            TableReads::Files(table) => ("read", vec![LiveTable::clone(table)]),
            TableReads::Query { text, named } => {
                (&**text, LiveTable::all_in(job, text, job.read_options(), named)?)
            }
        };
        definition.extend([call.into(), self.details.clone()]);
        for table in own {
            let known = tables.iter().position(|other| other.is_same(&table));
            definition.push(format!("{} {}", known.unwrap_or(tables.len()), table.settings()));
            tables.extend(known.is_none().then_some(table));
        }
        Ok(())
    }
}
