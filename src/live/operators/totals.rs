//! Sums over all groups, by a second key: a `GROUP BY` behind the reducer.

use std::hash::Hash;

use differential_dataflow::ExchangeData;
use foldhash::HashMap;
use timely::dataflow::Stream;

use super::{Kept, WindowBounds};
use crate::dataflow::Epoch;
use crate::dataflow::pairs::{CogroupValues, GroupSplitter, PairExchange, ValueType};
use crate::live::state::{Pass, Sign};
use crate::{Dialect, Group, Result};

/// The rows of a table of totals that a step removes and adds, each with the change in its count.
type TotalChanges<'scope, K, const N: usize> = Stream<'scope, Epoch, Vec<((K, [isize; N]), isize)>>;

impl<'scope> Kept<'scope> {
    /// Adds up `N` amounts for each key, over all groups, and returns how the step changes that table.
    /// A key whose totals are all 0 is not in it.
    ///
    /// `measure` returns a group's amounts, and sets the key that they count for. It writes over the last
    /// group's key, so that it need not allocate. It sees groups as [`reduce`](Self::reduce) shows them.
    ///
    /// The table is outside `--memory`, so there should be few keys.
    pub fn totals<K: ExchangeData + Hash + Default, const N: usize>(
        &self,
        mut measure: impl FnMut(&mut Group<'_, '_>, &mut K) -> Result<[isize; N]> + 'static,
    ) -> Result<TotalChanges<'scope, K, N>> {
        let amounts = self.clone().find_changes(move |delta| {
            let (mut sums, mut key) = (HashMap::<K, [isize; N]>::default(), K::default());
            delta.walk(&|_, _| Pass::WHOLE, &mut |sign, cursor| {
                cursor.for_each_group(
                    #[inline(always)]
                    |group| {
                        let amounts = measure(group, &mut key)?;
                        if amounts.iter().any(|&amount| amount != 0) {
                            match sums.get_mut(&key) {
                                Some(sums) => add(sums, amounts, sign),
                                None => {
                                    add(sums.entry(key.clone()).or_insert([0; N]), amounts, sign)
                                }
                            }
                        }
                        Ok(())
                    },
                )
            })?;
            let by_column = |(key, sums): (K, [isize; N])| {
                let changed = sums.into_iter().enumerate().filter(|&(_, sum)| sum != 0);
                changed.map(move |(column, sum)| ((key.clone(), column), sum))
            };
            Ok(sums.into_iter().flat_map(by_column).collect())
        })?;
        // An amount travels as the count of its key and column, which differential dataflow adds up.
        self.graph.standing(amounts, |amounts| {
            amounts.reduce(|_, columns, totals| {
                let mut row = [0; N];
                columns.iter().for_each(|&(&column, sum)| row[column] = sum);
                totals.push((row, 1));
            })
        })
    }
}

/// The dialect of kept values. It holds any cell, and does not depend on the files of an epoch.
const KEPT_DIALECT: Dialect = Dialect::CONTAINER;

macro_rules! cogroup_totals {
    ($count:literal: $($input:ident $tag:tt),*) => {
        impl<'scope, $($input: ValueType),*> PairExchange<'scope, ($($input,)*)> {
            /// [Keeps](crate::Exchange::keep) a live step's cogroup within its `windows`, and returns the
            /// changes to its [totals](Kept::totals). `measure` gets a tuple of each input's values.
            pub fn totals<K: ExchangeData + Hash + Default, const N: usize>(
                self,
                windows: &[WindowBounds],
                mut measure: impl FnMut(($(&mut CogroupValues<'_, $input>,)*), &mut K) -> Result<[isize; N]>
                + 'static,
            ) -> Result<TotalChanges<'scope, K, N>> {
                let is_inner = self.joined.is_some();
                let kept = self.into_records(KEPT_DIALECT).keep(windows)?;
                let mut splitter = GroupSplitter::<$count>::new(&kept.graph, kept.layout.clone());
                kept.totals(
                    #[inline(always)]
                    move |group, key| {
                        let group = splitter.split(group, KEPT_DIALECT)?;
                        if is_inner && group.counts.contains(&0) {
                            return Ok([0; N]);
                        }
                        measure(($(&mut group.values($tag),)*), key)
                    },
                )
            }
        }
    };
}

cogroup_totals!(2: A 0, B 1);
cogroup_totals!(3: A 0, B 1, C 2);
cogroup_totals!(4: A 0, B 1, C 2, D 3);

#[inline(always)]
fn add<const N: usize>(sums: &mut [isize; N], amounts: [isize; N], sign: Sign) {
    sums.iter_mut().zip(amounts).for_each(|(sum, amount)| *sum += sign.count() * amount);
}
