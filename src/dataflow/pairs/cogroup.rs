//! Several inputs that are grouped by the same key, and the reducer that gets each one's values apart.

use std::marker::PhantomData;
use std::ops::Range;
use std::rc::Rc;

use super::group_values::{RecordFormat, spool_record};
use super::mapper::PairMapper;
use super::{CogroupValues, GroupValues, Grouped, KeyRef, PairExchange, PairStream, ValueType};
use crate::Result;
use crate::dataflow::{Graph, RowStream, RowWriter};
use crate::format::text::Dialect;
use crate::shuffle::{Group, KeyLayout, SortBuffer, Spool};

/// Two to four [`PairStream`] that are to be grouped by the same key: Spark's `cogroup`, and Hadoop's
/// `MultipleInputs`. `Inputs` is a tuple of their value types.
#[must_use]
pub struct Cogroup<'scope, Inputs> {
    mappers: Vec<PairMapper<'scope>>,
    is_inner: bool,
    inputs: PhantomData<Inputs>,
}

impl<'scope, A> PairStream<'scope, A> {
    /// Groups these pairs with those of `other`. The reducer gets the values of each input apart.
    ///
    /// ```
    /// use bykey::{KeyLayout, Trial, key::Field};
    ///
    /// let result = Trial::on(["ann\nbob\n", "bob\t2\nbob\t3\n"]).run(|graph, [users, orders], output| {
    ///     let users = graph.source(users).pairs(|row, out| out.emit(row.cell(0)?, ()));
    ///     let orders = graph.source(orders).pairs(|row, out| out.emit(row.cell(0)?, row.cell(1)?.parse::<i64>()?));
    ///     let by_user = users.cogroup(orders).exchange(KeyLayout::group_by([Field::TEXT])).arrange();
    ///     by_user.reduce(|user, (_, orders), out| out.write((user, orders.sum()?))).sink(output);
    /// });
    /// assert_eq!(result.unwrap().parts, ["ann\t0\nbob\t5\n"]);
    /// ```
    pub fn cogroup<B>(self, other: PairStream<'scope, B>) -> Cogroup<'scope, (A, B)> {
        Cogroup { mappers: vec![self.mapper, other.mapper], is_inner: false, inputs: PhantomData }
    }
}

impl<'scope, A, B> Cogroup<'scope, (A, B)> {
    /// Adds a third input.
    pub fn cogroup<C>(self, other: PairStream<'scope, C>) -> Cogroup<'scope, (A, B, C)> {
        self.with(other.mapper)
    }
}

impl<'scope, A, B, C> Cogroup<'scope, (A, B, C)> {
    /// Adds a fourth input.
    pub fn cogroup<D>(self, other: PairStream<'scope, D>) -> Cogroup<'scope, (A, B, C, D)> {
        self.with(other.mapper)
    }
}

impl<'scope, Inputs> Cogroup<'scope, Inputs> {
    fn with<More>(mut self, mapper: PairMapper<'scope>) -> Cogroup<'scope, More> {
        self.mappers.push(mapper);
        Cogroup { mappers: self.mappers, is_inner: self.is_inner, inputs: PhantomData }
    }

    /// Keeps only the keys that every input has, as an inner join does. The [counter](crate::Graph::counter)
    /// `joined` says how many there were.
    ///
    /// Where it can, bykey reads a smaller input first, and drops most of a larger one's other keys
    /// before the exchange.
    pub fn inner(self) -> Self {
        Self { is_inner: true, ..self }
    }

    /// As [`PairStream::exchange`], for all of the inputs.
    pub fn exchange(mut self, layout: KeyLayout) -> PairExchange<'scope, Inputs> {
        let joined = self.is_inner.then(|| self.mappers[0].keyed.rows.graph.counter("joined"));
        let count = self.mappers.len();
        for (tag, mapper) in self.mappers.iter_mut().enumerate().filter(|_| self.is_inner) {
            mapper.keyed.within = Some((tag + 1) % count);
        }
        let mut exchange = PairExchange::new(self.mappers, layout);
        exchange.joined = joined;
        exchange
    }
}

/// One group's records, by input.
pub(crate) struct SplitGroup<'g, const N: usize> {
    format: RecordFormat<'g>,
    key: &'g [u8],
    pub counts: [usize; N],
    /// The sort buffer that holds the group, and where each input's records start and end in it.
    buffered: Option<(&'g SortBuffer, [Range<usize>; N])>,
    /// The records, if no sort buffer holds them all.
    spools: &'g [Spool; N],
}

impl<'g, const N: usize> SplitGroup<'g, N> {
    #[inline(always)]
    pub fn values<V: ValueType>(&self, tag: usize) -> CogroupValues<'g, V> {
        let values = match &self.buffered {
            Some((buffer, spans)) => {
                GroupValues::in_buffer(self.format, buffer, spans[tag].clone(), tag)
            }
            None => GroupValues::spooled(self.format, &self.spools[tag]),
        };
        CogroupValues { values, len: self.counts[tag] }
    }
}

/// Copies each input's records of `group` to its spool, and returns their numbers.
#[cold]
fn spool_group<const N: usize>(
    group: &mut Group<'_, '_>,
    spools: &mut [Spool; N],
) -> Result<[usize; N]> {
    let (mut counts, mut scratch) = ([0; N], Vec::new());
    spools.iter_mut().for_each(Spool::clear);
    while let Some(record) = group.next_record()? {
        spool_record(record, &mut spools[record.tag()], &mut scratch)?;
        counts[record.tag()] += 1;
    }
    Ok(counts)
}

/// Divides groups by input.
pub(crate) struct GroupSplitter<const N: usize> {
    layout: KeyLayout,
    spools: [Spool; N],
}

impl<const N: usize> GroupSplitter<N> {
    pub fn new(graph: &Graph<'_>, layout: KeyLayout) -> Self {
        Self { layout, spools: [(); N].map(|()| graph.spool()) }
    }

    /// The records of `group`, whose values were written for `dialect`.
    #[inline(always)]
    pub fn split<'g>(
        &'g mut self,
        group: &'g mut Group<'_, '_>,
        dialect: Dialect,
    ) -> Result<SplitGroup<'g, N>> {
        let (mut counts, is_buffered) = ([0; N], group.in_buffer().is_some());
        if !is_buffered {
            counts = spool_group(group, &mut self.spools)?;
        }
        let buffered = group.in_buffer().filter(|_| is_buffered).map(|(buffer, records)| {
            let mut spans = [(); N].map(|()| records.start..records.start);
            for at in records {
                let tag = buffer.record(at).tag();
                spans[tag] = if counts[tag] == 0 { at } else { spans[tag].start }..at + 1;
                counts[tag] += 1;
            }
            (buffer, spans)
        });
        let format = RecordFormat { layout: &self.layout, dialect };
        Ok(SplitGroup { format, key: group.key(), counts, buffered, spools: &self.spools })
    }
}

impl<'scope, Inputs> Grouped<'scope, Inputs> {
    fn reduce_split<const N: usize>(
        self,
        mut reduce: impl FnMut(&SplitGroup<'_, N>, &mut RowWriter<'_>) -> Result<()> + 'static,
    ) -> RowStream<'scope> {
        let Self { arranged, dialect, joined, .. } = self;
        let mut splitter = GroupSplitter::new(&arranged.graph, arranged.layout.clone());
        let rows = arranged.reduce_uninterrupted(Rc::clone(&dialect), move |group, out| {
            // Most groups that an inner join drops have too few records to be worth splitting.
            if joined.is_some() && group.in_buffer().is_some_and(|(_, records)| records.len() < N) {
                return Ok(());
            }
            let group = splitter.split(group, out.dialect())?;
            if let Some(joined) = &joined {
                if group.counts.contains(&0) {
                    return Ok(());
                }
                joined.add(1);
            }
            reduce(&group, out)
        });
        rows.in_dialect_of_sink(dialect)
    }
}

macro_rules! reduce_inputs {
    ($count:literal: $($input:ident $tag:tt),*) => {
        impl<'scope, $($input: ValueType),*> Grouped<'scope, ($($input,)*)> {
            /// Has `reduce` write rows for each key and a tuple of each input's values, in key order.
            ///
            /// The inputs can be read in any order and any number of times, also in a group that is larger
            /// than memory. In all else it is like the `reduce` of one input.
            pub fn reduce(
                self,
                mut reduce: impl FnMut(
                    KeyRef<'_>,
                    ($(&mut CogroupValues<'_, $input>,)*),
                    &mut RowWriter<'_>,
                ) -> Result<()>
                + 'static,
            ) -> RowStream<'scope> {
                self.reduce_split::<$count>(
                    #[inline(always)]
                    move |group, out| {
                        reduce(group.format.group_key(group.key), ($(&mut group.values($tag),)*), out)
                    },
                )
            }
        }
    };
}

reduce_inputs!(2: A 0, B 1);
reduce_inputs!(3: A 0, B 1, C 2);
reduce_inputs!(4: A 0, B 1, C 2, D 3);
