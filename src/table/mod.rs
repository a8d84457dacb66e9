//! The table API: filters, joins, groups and sorts of named columns.
//!
//! A [`Table`] only describes its rows. [`Table::write`] opens the inputs, builds one [plan](crate::plan) by
//! the rules of [SQL](crate::sql), and runs it. The [crate's front page](crate#tables) has an example, and
//! `docs/library.md` is the guide.

mod aggregates;
mod columns;
mod group;
mod join;
mod keys;
mod live;
mod map_reduce;
mod read;
mod rows;
mod run;

use std::collections::BTreeSet;
use std::rc::Rc;

pub use crate::plan::How;
use crate::sql::{LiveTable, Relation, RelationBuilder};
use crate::{Error, Job, Result};
pub use aggregates::{
    AggregateColumn, aggregate_expr, count, count_distinct, first, last, max, mean, median, min,
    sum,
};
pub use group::GroupBy;
pub use join::{JoinOn, on};

/// How many operations may follow one another. Planning them recurses.
const MOST_DEPTH: usize = 500;

/// Rows with named columns, as the operations that make them. [`Job::read`] gives one.
///
/// An operation cannot fail: a mistake in any of them is reported by [`write`](Self::write). A clone is a
/// second use of the rows, which computes them again unless they are [cached](Self::cache).
#[derive(Clone)]
#[must_use = "a table computes nothing until it is written"]
pub struct Table<'job> {
    job: &'job Job,
    operation: Rc<TableOperation>,
}

/// Makes an operation's rows of those of its inputs. It is called again if a column's type proves wider.
type Apply = dyn Fn(&mut RelationBuilder<'_, '_>, Vec<Relation>) -> Result<Relation>;

struct TableOperation {
    /// How the program called it, for errors.
    call: String,
    /// The arguments that `call` leaves out. A live job's identity has both, so neither may be reworded.
    details: String,
    reads: TableReads,
    inputs: Vec<Rc<TableOperation>>,
    apply: Box<Apply>,
    /// The names by which it and all operations below it may mean columns.
    mentioned: BTreeSet<String>,
    depth: usize,
}

/// The files that an operation opens itself.
enum TableReads {
    Nothing,
    Files(Box<LiveTable>),
    /// Those of a query, whose `named` tables are the operation's inputs.
    Query {
        text: String,
        named: Vec<String>,
    },
}

impl<'job> Table<'job> {
    fn new<const N: usize>(
        job: &'job Job,
        call: String,
        inputs: impl IntoIterator<Item = Self>,
        mentioned: impl IntoIterator<Item = String>,
        apply: impl Fn(&mut RelationBuilder<'_, '_>, [Relation; N]) -> Result<Relation> + 'static,
    ) -> Self {
        let inputs: Vec<_> = inputs.into_iter().map(|input| input.operation).collect();
        let below = inputs.iter().flat_map(|input| input.mentioned.iter().cloned());
        let operation = TableOperation {
            call,
            details: String::new(),
            reads: TableReads::Nothing,
            mentioned: below.chain(mentioned).collect(),
            depth: 1 + inputs.iter().map(|input| input.depth).max().unwrap_or(0),
            inputs,
            apply: Box::new(move |builder, inputs| {
                apply(
                    builder,
                    inputs.try_into().unwrap_or_else(|_| unreachable!("it has N inputs")),
                )
            }),
        };
        Self { job, operation: Rc::new(operation) }
    }

    /// Completes the description of an operation that has just been made.
    fn described(mut self, details: String, reads: TableReads) -> Self {
        let operation = Rc::get_mut(&mut self.operation).expect("the operation is new");
        (operation.details, operation.reads) = (details, reads);
        self
    }

    /// The table that an operation makes of this one.
    fn then(
        self,
        call: String,
        mentioned: impl IntoIterator<Item = String>,
        apply: impl Fn(&mut RelationBuilder<'_, '_>, Relation) -> Result<Relation> + 'static,
    ) -> Self {
        Self::new(self.job, call, [self], mentioned, move |builder, [input]| apply(builder, input))
    }
}

impl TableOperation {
    fn check_depth(&self) -> Result<()> {
        if self.depth > MOST_DEPTH {
            return Err(Error::Usage(format!(
                "the table has more than {MOST_DEPTH} operations one after another, which is the limit; \
                 write a part of it to a file first"
            )));
        }
        Ok(())
    }

    fn relation(&self, builder: &mut RelationBuilder<'_, '_>) -> Result<Relation> {
        self.check_depth()?;
        let inputs = self.inputs.iter().map(|input| input.relation(builder));
        let inputs = inputs.collect::<Result<_>>()?;
        (self.apply)(builder, inputs).and_then(Relation::check_size).map_err(|error| match error {
            Error::Usage(problem) => {
                Error::Usage(format!("{}: {problem}", crate::storage::without_secrets(&self.call)))
            }
            other => other,
        })
    }
}

fn strings(texts: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    texts.into_iter().map(|text| text.as_ref().to_owned()).collect()
}
