//! The mapper that emits typed values, and its combiners.

use std::cell::OnceCell;
use std::marker::PhantomData;
use std::rc::Rc;

use super::{Key, PairExchange, RowValue, ToValue, ValueType, ValuesOf};
use crate::Result;
use crate::dataflow::downstream::DialectChoice;
use crate::dataflow::keyed::{MapChunk, map_rows};
use crate::dataflow::sum::partial_sum;
use crate::dataflow::{Keyed, RowStream};
use crate::format::text::{Dialect, Row};
use crate::shuffle::{Emitter, KeyLayout};

/// Rows and the mapper that makes pairs of a key and a `V` from them.
#[must_use]
pub struct PairStream<'scope, V> {
    pub(super) mapper: PairMapper<'scope>,
    values: PhantomData<V>,
}

/// [`PairStream`] of any type.
pub(super) struct PairMapper<'scope> {
    pub keyed: Keyed<'scope>,
    pub dialect: DialectSlot,
}

/// The dialect of the reducer's rows. An exchange sets it, for all of its mappers alike.
#[derive(Clone, Default)]
pub(super) struct DialectSlot(Rc<OnceCell<Rc<DialectChoice>>>);

impl DialectSlot {
    pub fn set(&self, choice: &Rc<DialectChoice>) {
        self.0.get_or_init(|| Rc::clone(choice));
    }

    fn get(&self) -> Dialect {
        self.0.get().expect("only an exchange runs a mapper").get()
    }
}

/// Takes a mapper's pairs: Hadoop's `context.write`.
pub struct PairEmitter<'e, V> {
    emitter: &'e mut Emitter,
    dialect: Dialect,
    values: PhantomData<V>,
}

impl<V> PairEmitter<'_, V> {
    /// Emits `value` under `key`.
    #[inline(always)]
    pub fn emit<'c>(&mut self, key: impl Key<'c>, value: impl ToValue<Type = V>) -> Result<()> {
        let (mut record, dialect) = (self.emitter.record(), self.dialect);
        key.encode(&mut record)?;
        match value.as_slice(dialect) {
            Some(bytes) => record.value(bytes),
            None => record.value_with(
                #[inline(always)]
                |bytes| value.append(dialect, bytes),
            ),
        }
    }
}

impl<'scope> RowStream<'scope> {
    /// Has `map` emit any number of pairs of a key and a value for each row: Hadoop's `Mapper`.
    ///
    /// It is also run on a sample of the rows, so its only effects should be its pairs and its
    /// [counters](crate::Graph::counter). An [`Error::Row`](crate::Error::Row) from it, such as a cell
    /// that is not of its key's type, gets the row's file and line.
    ///
    /// ```
    /// use bykey::{KeyLayout, Trial, key::Field};
    ///
    /// let by_age = Trial::on(["ann\t31\nbob\t9\n"]).run(|graph, [people], output| {
    ///     let people = graph.source(people).pairs(|row, out| out.emit(row.cell(1)?, row));
    ///     people.exchange(KeyLayout::group_by([Field::NUM])).arrange().values().sink(output);
    /// });
    /// assert_eq!(by_age.unwrap().parts, ["bob\t9\nann\t31\n"]);
    /// ```
    pub fn pairs<V: ValueType>(
        self,
        mut map: impl FnMut(&Row<'_>, &mut PairEmitter<'_, V>) -> Result<()> + 'static,
    ) -> PairStream<'scope, V> {
        let slot = DialectSlot::default();
        let own = slot.clone();
        let map: MapChunk = Box::new(move |rows, scan, emitter, mut overflow, reject| {
            let dialect = own.get();
            map_rows(
                rows.all(rows.scanned(scan)?),
                #[inline(always)]
                |row, emitter| map(row, &mut PairEmitter { emitter, dialect, values: PhantomData }),
                emitter,
                &mut overflow,
                reject,
            )
        });
        PairStream::new(Keyed::new(self, map), slot)
    }

    /// The pairs of the mapper that `key` makes, whose values are whole rows in the dialect that it is told.
    pub(crate) fn row_pairs(
        self,
        key: impl FnOnce(Self, Box<dyn Fn() -> Dialect>) -> Keyed<'scope>,
    ) -> PairStream<'scope, RowValue<'static>> {
        let slot = DialectSlot::default();
        let own = slot.clone();
        PairStream::new(key(self, Box::new(move || own.get())), slot)
    }
}

impl<'scope, V: ValueType> PairStream<'scope, V> {
    /// Sends the pairs, whose keys have `layout`, to the workers that own their groups: Hadoop's shuffle.
    ///
    /// Numbers and times in keys are read in the input's notation, unless `layout` has its own.
    pub fn exchange(self, layout: KeyLayout) -> PairExchange<'scope, ValuesOf<V>> {
        PairExchange::new(vec![self.mapper], layout)
    }

    /// Has `fold` merge two values of equal keys into one before the exchange: Hadoop's combiner. It is
    /// for numbers, times and tuples of them.
    ///
    /// It runs on any of a key's values in any order, or not at all. The reducer must give the same
    /// result either way.
    pub fn combine(self, mut fold: impl FnMut(V, V) -> V + 'static) -> Self
    where
        V: ToValue<Type = V> + for<'a> ValueType<Item<'a> = V>,
    {
        // These types are the same in every dialect.
        let (mut bytes, any) = (Vec::new(), Dialect::default());
        self.with_keyed(|keyed| {
            keyed.combine(move |held, new| {
                bytes.clear();
                fold(V::read(held, any), V::read(new, any)).append(any, &mut bytes)?;
                held.set(&bytes);
                Ok(())
            })
        })
    }

    /// Says that the reducer reads only each group's first `count` values, so that others may be
    /// dropped before the exchange. Beside a combiner it does nothing, since a combiner needs every value.
    pub fn first(self, count: usize) -> Self {
        self.with_keyed(|keyed| keyed.first(count))
    }

    fn new(keyed: Keyed<'scope>, dialect: DialectSlot) -> Self {
        Self { mapper: PairMapper { keyed, dialect }, values: PhantomData }
    }

    pub(crate) fn with_keyed<W: ValueType>(
        self,
        change: impl FnOnce(Keyed<'scope>) -> Keyed<'scope>,
    ) -> PairStream<'scope, W> {
        PairStream::new(change(self.mapper.keyed), self.mapper.dialect)
    }
}

impl<'scope> PairStream<'scope, i64> {
    /// Adds up values of equal keys before the exchange. The reducer calls [`sum`](super::GroupValues::sum).
    pub fn sum(self) -> PairStream<'scope, PartialSum> {
        self.with_keyed(Keyed::sum)
    }
}

/// The [`ValueType`] of [`PairStream::sum`]. A reducer gets each partial sum as an `i128`.
pub enum PartialSum {}

impl ValueType for PartialSum {
    type Item<'a> = i128;

    #[inline(always)]
    fn read(bytes: &[u8], _: Dialect) -> i128 {
        partial_sum(bytes).expect("it was an i64, or a sum of them")
    }
}
