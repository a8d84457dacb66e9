//! The exchange and the arrangement of typed pairs, and the reducer of one input.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::rc::Rc;

use super::group_values::{GroupValues, RecordFormat};
use super::mapper::PairMapper;
use super::{KeyRef, RowValue, ValueType};
use crate::Result;
use crate::dataflow::downstream::DialectChoice;
use crate::dataflow::{Arranged, Counter, Exchange, RowStream, RowWriter, write_values};
use crate::files::Output;
use crate::format::text::Dialect;
use crate::shuffle::{KeyLayout, Partition};

/// Marks an exchange that has one input, with values of type `V`. A cogroup has a tuple of types in its place.
pub struct ValuesOf<V>(PhantomData<V>);

/// Pairs on their way to the workers that own their keys.
#[must_use]
pub struct PairExchange<'scope, Inputs> {
    exchange: Exchange<'scope>,
    dialect: Rc<DialectChoice>,
    /// Set for an [inner](super::Cogroup::inner) cogroup. It counts the groups that every input has.
    pub(crate) joined: Option<Counter>,
    inputs: PhantomData<Inputs>,
}

/// Pairs that are sorted and grouped by key, in memory or spilled. A clone reads the same pairs.
#[must_use]
pub struct Grouped<'scope, Inputs> {
    pub(super) arranged: Arranged<'scope>,
    pub(super) dialect: Rc<DialectChoice>,
    pub(super) joined: Option<Counter>,
    inputs: PhantomData<Inputs>,
}

impl<Inputs> Clone for Grouped<'_, Inputs> {
    fn clone(&self) -> Self {
        let (arranged, dialect) = (self.arranged.clone(), Rc::clone(&self.dialect));
        Self { arranged, dialect, joined: self.joined.clone(), inputs: PhantomData }
    }
}

impl<'scope, Inputs> PairExchange<'scope, Inputs> {
    pub(super) fn new(mappers: Vec<PairMapper<'scope>>, mut layout: KeyLayout) -> Self {
        let first = &mappers[0].keyed.rows;
        let (graph, dialect) = (first.graph.clone(), DialectChoice::new(first.source_dialect()));
        if let Some(input) = mappers.iter().find_map(|mapper| mapper.keyed.rows.input.as_ref()) {
            layout = layout.or_notation(input.notation());
        }
        let inputs = mappers.into_iter().map(|mapper| {
            mapper.dialect.set(&dialect);
            mapper.keyed
        });
        let exchange = graph.exchange(inputs, layout);
        Self { exchange, dialect, joined: None, inputs: PhantomData }
    }

    /// Shares the groups among the parts of `output`: Hadoop's `Partitioner`. Without this, the parts of
    /// the output that the reducer is written to are key ranges.
    pub fn partition(self, partition: Partition, output: &Output) -> Self {
        Self { exchange: self.exchange.partition(partition, output), ..self }
    }

    /// The exchange of plain records, whose values are written for `dialect`.
    pub(crate) fn into_records(self, dialect: Dialect) -> Exchange<'scope> {
        self.dialect.request(dialect);
        self.exchange
    }

    /// Holds the pairs, spilling what does not fit, until all have arrived.
    pub fn arrange(self) -> Grouped<'scope, Inputs> {
        let Self { exchange, dialect, joined, inputs } = self;
        Grouped { arranged: exchange.arrange(), dialect, joined, inputs }
    }
}

impl<'scope, V: ValueType> Grouped<'scope, ValuesOf<V>> {
    /// Has `reduce` write rows for each key and its values, in key order: Hadoop's `Reducer`.
    ///
    /// The values stream, so a group may be larger than memory. They come in the order of the layout's
    /// `order_by` fields, and then in input order.
    ///
    /// A call of `reduce` is never interrupted, so it may hold a lock. Its rows go to the output when it
    /// returns, and wait on disk if they are many.
    pub fn reduce(
        self,
        mut reduce: impl FnMut(KeyRef<'_>, &mut GroupValues<'_, V>, &mut RowWriter<'_>) -> Result<()>
        + 'static,
    ) -> RowStream<'scope> {
        let (layout, mut key_copy) = (self.arranged.layout.clone(), Vec::new());
        let rows =
            self.arranged.reduce_uninterrupted(Rc::clone(&self.dialect), move |group, out| {
                let format = RecordFormat { layout: &layout, dialect: out.dialect() };
                let (key, mut values) = if let Some((buffer, records)) = group.in_buffer() {
                    (group.key(), GroupValues::in_buffer(format, buffer, records, 0))
                } else {
                    group.key().clone_into(&mut key_copy);
                    (&key_copy[..], GroupValues::streamed(format, group))
                };
                reduce(format.group_key(key), &mut values, out)
            });
        rows.in_dialect_of_sink(self.dialect)
    }
}

impl<'scope> Grouped<'scope, ValuesOf<RowValue<'static>>> {
    /// Each value as a row, in key order: the identity reducer.
    pub fn values(self) -> RowStream<'scope> {
        let walk = Rc::new(RefCell::new(write_values));
        let rows = self.arranged.add_walk("Values in key order", Rc::clone(&self.dialect), walk);
        rows.in_dialect_of_sink(self.dialect)
    }
}
