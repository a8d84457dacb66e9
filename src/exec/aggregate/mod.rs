//! Grouping. Workers aggregate what they can before the exchange, and the reducer merges their states.
//!
//! To count distinct values or find quantiles without holding the values, a record's key goes on past its
//! group, and the sort puts the values in order:
//!
//! ```text
//! group │ 0 │       ─► states
//! group │ n │ value ─► nothing     for the n-th list of values
//! ```

mod accumulator;
mod brief_pick;
mod concat;
mod count;
mod direct_index;
mod distinct;
mod live;
mod long_sums;
mod partial;
mod pick;
mod pick_state;
mod quantile;
mod reducer;
mod single;
mod spelled_keys;
mod sum;
mod terms;
mod value_bitmaps;
mod values;

use std::cell::RefCell;
use std::rc::Rc;

use super::keys::{EncodedKeys, KeyEncoder};
use super::lower::{Lowering, Request};
use super::operator::{Build, Explained, Operator};
use super::pipeline::{Pipeline, PipelineBuilder};
use super::rows::Encoding;
use super::sources::ValuesOperator;
use crate::expr::{Attribute, DataType, Expr, FLOAT_RANK, Function};
use crate::key::Field;
use crate::live::{Changes, Fold, Retention, WindowBounds};
use crate::plan::{Aggregate, Aggregation, Pick, SortKey, Ties};
use crate::{Error, Exchange, KeyLayout, Keyed, Partition, Result, RowStream};
use accumulator::{Accumulator, AnyAccumulator, StateMerger, dispatch};
use brief_pick::BriefCell;
use partial::{GroupTable, TableSpec};
use quantile::QuantileList;
use reducer::{FinalAggregate, OutputColumn};
pub(super) use single::SingleAggregate;
use values::ListNumber;

struct AggregateOperator {
    pipeline: Pipeline,
    table: TableSpec,
    layout: KeyLayout,
    partition: Option<Partition>,
    columns: Vec<OutputColumn>,
    encoding: Encoding,
    /// In a live plan, how the rows that it reads are retracted.
    retention: Option<Retention>,
    line: String,
}

/// Where `item` is in `list`, to which it is added if it is new.
fn place_of<T: PartialEq>(item: T, list: &mut Vec<T>) -> usize {
    list.iter().position(|other| *other == item).unwrap_or_else(|| {
        list.push(item);
        list.len() - 1
    })
}

impl Lowering<'_> {
    /// The columns of the `request` must be attributes.
    pub(super) fn aggregation(
        &self,
        aggregation: &Aggregation,
        request: &Request,
    ) -> Result<Box<dyn Operator>> {
        let keys: Vec<SortKey> = aggregation.keys.iter().map(|key| key.1.clone()).collect();
        let (mut aggregates, mut distinct) = (Vec::new(), Vec::new());
        // The values that have quantiles, and those of each.
        let (mut sorted, mut quantiles) = (Vec::new(), Vec::<Vec<_>>::new());
        let is_summed = |terms: &Expr| {
            let is_written = |attribute: Attribute| request.columns.contains(&attribute.into());
            let sum = Aggregate::Sum(terms.clone());
            terms.data_type != DataType::Cell
                && aggregation.aggregates.iter().any(|own| own.1 == sum && is_written(own.0))
        };
        let column = |attribute: Attribute| {
            if let Some(index) = aggregation.keys.iter().position(|key| key.0 == attribute) {
                return OutputColumn::Key(index, attribute.data_type);
            }
            match &aggregation
                .aggregates
                .iter()
                .find(|own| own.0 == attribute)
                .expect("it is provided")
                .1
            {
                Aggregate::CountDistinct(value) => {
                    OutputColumn::Distinct(place_of(value.clone(), &mut distinct))
                }
                Aggregate::Mean(terms) => {
                    OutputColumn::Mean(place_of(Aggregate::Sum(terms.clone()), &mut aggregates))
                }
                Aggregate::Quantile(quantile) => {
                    let list = place_of(SortKey::new(quantile.value.clone(), false), &mut sorted);
                    quantiles.resize(sorted.len(), Vec::new());
                    OutputColumn::Quantile(list, place_of(quantile.clone(), &mut quantiles[list]))
                }
                // A sum counts its terms anyway.
                Aggregate::Count(Some(terms)) if is_summed(terms) => {
                    OutputColumn::Terms(place_of(Aggregate::Sum(terms.clone()), &mut aggregates))
                }
                other => OutputColumn::Value(place_of(other.clone(), &mut aggregates)),
            }
        };
        let columns = request.columns.iter().filter_map(Expr::as_attribute).map(column).collect();
        let count =
            |key: &SortKey| place_of(Aggregate::Count(Some(key.expr.clone())), &mut aggregates);
        let counts: Vec<_> = sorted.iter().map(count).collect();
        if distinct.len() + sorted.len() > ListNumber::MAX.into() {
            return Err(Error::Usage(format!(
                "a job can count the distinct values or find the quantiles of at most {} different \
                 columns; divide the aggregates among several jobs",
                ListNumber::MAX
            )));
        }
        let all_keys =
            keys.iter().chain(&distinct).chain(&aggregation.checked_keys).map(|key| &key.expr);
        let needed = all_keys
            .chain(aggregates.iter().flat_map(Aggregate::exprs))
            .flat_map(Expr::attributes)
            .collect();
        let mut pipeline = self.pipeline(
            &aggregation.input,
            needed,
            request.below(aggregation.needs_input_order()),
        )?;

        let mut layout = self.layout(&keys, &[]);
        if distinct.len() + sorted.len() > 0 {
            layout = layout.order_by([Field::TEXT]);
        }
        let key_columns: Option<Vec<usize>> = keys
            .iter()
            .map(|key| pipeline.text_column(&key.expr).map(|column| column.0 as usize))
            .collect();
        let key_columns = key_columns.filter(|columns| {
            !columns.is_empty() && !columns.contains(&(Attribute::LINE as usize))
        });
        let (encoding, mut ranks) = (self.encoding(request), Vec::new());
        // A live plan has already said which picks take the first row.
        let is_ordered = self.live.is_none()
            && (aggregation.needs_input_order() || aggregation.input.is_always_ordered());
        let mut make = |aggregate| {
            accumulator(aggregate, (&keys, is_ordered), &encoding, &mut ranks, &mut pipeline)
        };
        let accumulators = aggregates.iter().map(&mut make).collect::<Result<_>>()?;
        let distinct =
            distinct.into_iter().map(|value| place_of(vec![value], &mut ranks)).collect();
        let list = |((key, quantiles), count): ((SortKey, _), _)| {
            let (slot, field) = (pipeline.slot(&key.expr)?, key.field);
            Ok(QuantileList {
                slot,
                rank: place_of(vec![key], &mut ranks),
                count,
                field,
                quantiles,
            })
        };
        let quantiles =
            sorted.into_iter().zip(quantiles).zip(counts).map(list).collect::<Result<_>>()?;
        if !aggregation.checked_keys.is_empty()
            && !ranks.iter().any(|rank| rank.ends_with(&aggregation.checked_keys))
        {
            ranks.push(aggregation.checked_keys.clone());
        }
        let rank =
            |keys: &Vec<SortKey>| KeyEncoder::new(keys, false, &mut pipeline).map(EncodedKeys::new);
        let ranks = ranks.iter().map(rank).collect::<Result<_>>()?;
        let table = TableSpec {
            keys: KeyEncoder::new(&keys, layout.is_bare(), &mut pipeline)?,
            key_columns,
            ranks,
            accumulators,
            distinct,
            quantiles,
        };
        let by = if keys.is_empty() {
            "all rows".into()
        } else {
            format!("by {}", self.names.keys(&keys))
        };
        // The aggregates that keep a key's own text are no news to the user.
        let is_key = |aggregate: &Aggregate| match aggregate {
            Aggregate::Pick(pick) if pick.by.is_none() => {
                keys.iter().any(|key| self.names.expr(&key.expr) == self.names.expr(&pick.value))
            }
            _ => false,
        };
        let used = aggregation
            .aggregates
            .iter()
            .filter(|own| !is_key(&own.1))
            .map(|own| own.0)
            .filter(|own| request.columns.contains(&(*own).into()));
        let line = format!(
            "Aggregate {by}: {}; each worker aggregates its own rows first",
            self.names.list(used)
        );
        let (pipeline, partition) = (pipeline.finish(), self.partition(request));
        Ok(Box::new(AggregateOperator {
            pipeline,
            table,
            layout,
            partition,
            columns,
            encoding,
            retention: self.live.as_ref().map(|live| live.retention(&aggregation.input)),
            line,
        }))
    }
}

/// The accumulator of an `aggregate` of groups by `keys`, whose rows may come in their order. It adds what
/// it ranks rows by to `ranks`.
fn accumulator(
    aggregate: &Aggregate,
    (keys, is_ordered): (&[SortKey], bool),
    encoding: &Encoding,
    ranks: &mut Vec<Vec<SortKey>>,
    pipeline: &mut PipelineBuilder,
) -> Result<AnyAccumulator> {
    let mut rank = |keys: Vec<SortKey>| {
        (!keys.is_empty()).then(|| place_of(keys.into_iter().map(quick_rank).collect(), ranks))
    };
    Ok(match aggregate {
        Aggregate::Count(value) => AnyAccumulator::Count(count::Count::new(
            value.as_ref().map(|value| pipeline.slot(value)).transpose()?,
        )),
        Aggregate::Sum(terms) => AnyAccumulator::Sum(Box::new(sum::Sum::new(
            terms::Terms::new(terms, pipeline)?,
            aggregate.data_type(),
        ))),
        Aggregate::Pick(Pick { value, by, order_by, ties }) => {
            let rank = (rank(by.iter().chain(order_by).cloned().collect()), by.is_some());
            let ties = if *ties == Ties::Any && is_ordered { Ties::First } else { *ties };
            // A row that has a key's cell has all cells before it.
            let column = |expr| pipeline.text_column(expr).map(|column| column.0);
            let is_checked = column(value).is_some()
                && keys.iter().any(|key| column(&key.expr) >= column(value));
            let brief = BriefCell::of(value.data_type, pipeline.text_column(value), encoding);
            let value = (pipeline.slot(value)?, value.data_type);
            AnyAccumulator::Pick(Box::new(pick::Picker::new(
                (value, brief),
                rank,
                ties,
                is_checked,
                encoding,
            )))
        }
        Aggregate::Concat { value, separator, order_by } => AnyAccumulator::Concat(Box::new(
            concat::Concat::new(pipeline.slot(value)?, rank(order_by.clone()), separator.clone()),
        )),
        Aggregate::Mean(_) | Aggregate::CountDistinct(_) | Aggregate::Quantile(_) => {
            unreachable!("these have no accumulators of their own")
        }
    })
}

/// A key in the order of `key`, for a rank that is never read back. A float's own key is its decimal digits.
fn quick_rank(key: SortKey) -> SortKey {
    if key.expr.data_type != DataType::Float {
        return key;
    }
    let rank = Expr::call(Function::Named(FLOAT_RANK), vec![key.expr]).expect("it takes a float");
    SortKey { expr: rank, ..key }
}

impl AggregateOperator {
    /// The records of its input, which each worker aggregates in a table of at most `most_bytes`.
    fn keyed<'scope>(&self, build: &Build<'_, 'scope>, most_bytes: usize) -> Result<Keyed<'scope>> {
        let ((rows, mut runner), spec) = (self.pipeline.start(build)?, self.table.clone());
        Ok(rows.key_aggregating(
            move |bytes| GroupTable::new(spec, bytes.min(most_bytes)),
            move |table, rows, scan, (emitter, mut overflow), reject| {
                table.open_chunk(rows.dialect, overflow.is_sample);
                let count = runner
                    .run(rows, scan, reject, |batch| table.add(batch, emitter, &mut overflow))?;
                table.close_chunk();
                Ok(count)
            },
        ))
    }

    fn exchange<'scope>(
        &self,
        build: &Build<'_, 'scope>,
        partition: Option<&Partition>,
    ) -> Result<Exchange<'scope>> {
        let mut inputs = vec![self.keyed(build, usize::MAX)?];
        if self.layout.is_one_group() {
            // The one group has a row even if the input has none.
            let mut table = GroupTable::new(self.table.clone(), 0);
            let emit = move |_: &_,
                             _: &mut _,
                             emitter: &mut _,
                             _: crate::dataflow::Overflow<'_>,
                             _: crate::dataflow::Reject<'_>| {
                table.emit_empty(emitter);
                Ok(0)
            };
            inputs.push(Keyed::new(ValuesOperator::one_row().rows(build)?, Box::new(emit)));
        }
        Ok(build.exchange(inputs, &self.layout, partition))
    }
}

impl Operator for AggregateOperator {
    fn rows<'scope>(&self, build: &Build<'_, 'scope>) -> Result<RowStream<'scope>> {
        if let Some(retention) = self.retention {
            return self.changed_rows(retention, build);
        }
        let (groups, mut reducer) = (
            self.exchange(build, self.partition.as_ref())?.arrange().shown_as("aggregating"),
            FinalAggregate::new(self),
        );
        Ok(groups.reduce_streaming(
            self.encoding.dialect,
            #[inline(always)]
            move |group, out| reducer.reduce(group, out),
        ))
    }

    fn changes<'scope>(
        &self,
        build: &Build<'_, 'scope>,
        windows: &[WindowBounds],
    ) -> Result<Changes<'scope>> {
        let fold = StateFold(StateMerger::new(self.table.accumulators.clone()).into());
        let (kept, mut reducer) = (
            self.exchange(build, None)?.keep_folded(windows, Some(Rc::new(fold)))?,
            FinalAggregate::new(self),
        );
        Ok(kept
            .reduce_streaming(self.encoding.dialect, move |group, out| reducer.reduce(group, out)))
    }

    fn explain(&self) -> Explained {
        Explained::new(&self.line, [self.pipeline.explained.clone()])
    }
}

/// Merges the states that a live job keeps.
struct StateFold(RefCell<StateMerger>);

impl Fold for StateFold {
    fn fold(&self, held: &mut Vec<u8>, states: &[u8]) {
        if held.is_empty() {
            held.extend_from_slice(states);
        } else if !states.is_empty() {
            self.0.borrow_mut().merge(held, states);
        }
    }

    fn date(&self, mut states: &mut [u8], epoch: u64) {
        if states.is_empty() {
            return;
        }
        for any in &self.0.borrow().accumulators {
            dispatch!(any, own => own.set_position(states, epoch));
            let size = dispatch!(any, own => own.size(states));
            states = &mut states[size..];
        }
    }
}
