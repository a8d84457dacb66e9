//! The aggregation of a live plan. A step costs what it changes, however large the groups are.
//!
//! The accumulators' states are split up, so that each part can be retracted by itself:
//!
//! | part | record | kept |
//! |---|---|---|
//! | counts and sums | group │ totals | one record for each group |
//! | each pick, each `string_agg` | group │ rank │ cell | all, best first, so a pick reads one |
//! | each list with quantiles | group │ value | all, in order, and read up to the last quantile |
//! | each count of distinct values | group │ value | all, each as a group of its own, so it is looked up |
//!
//! Rows that come straight from a scan are aggregated as in a batch job first, since their epoch is retracted
//! whole. Rows of an earlier stage are retracted one by one, so each has ranks of its own.

mod records;
mod totals;
mod update;

use super::AggregateOperator;
use super::accumulator::AnyAccumulator;
use super::reducer::FinalAggregate;
use crate::exec::operator::{Build, Operator};
use crate::exec::sources::ValuesOperator;
use crate::live::Retention;
use crate::{Keyed, Result, RowStream};
use records::{collect_epoch, map_rows};
use update::DeltaAggregate;

/// The first multisets: the changes to counts and sums, a record that makes the one group of no keys, and
/// the totals. One for each ranked accumulator follows, one for each list with quantiles, and then two for
/// each count of distinct values.
const STATES: usize = 0;
const ONE_GROUP: usize = 1;
const TOTALS: usize = 2;
const RANKED: usize = 3;

/// The least memory for the table of a step's groups, and how much more it gets for each byte of text.
const LEAST_TABLE_BYTES: usize = 256 << 10;
const TABLE_BYTES_FOR_A_BYTE: usize = 8;

fn is_ranked(any: &AnyAccumulator) -> bool {
    matches!(any, AnyAccumulator::Pick(_) | AnyAccumulator::Concat(_))
}

impl AggregateOperator {
    /// How a step changes its rows. `input` says how the rows that it reads are retracted.
    pub(super) fn changed_rows<'scope>(
        &self,
        input: Retention,
        build: &Build<'_, 'scope>,
    ) -> Result<RowStream<'scope>> {
        let (accumulators, context) = (&self.table.accumulators, &build.graph.context);
        let (passing, made_here) = (Retention { is_kept: false, ..input }, Retention::default());
        let mut retentions = vec![passing, made_here, made_here];
        let first = |any: &AnyAccumulator| matches!(any, AnyAccumulator::Pick(_)).then_some(1);
        let ranked = accumulators.iter().filter(|any| is_ranked(any));
        retentions.extend(ranked.map(|any| Retention { first: first(any), ..input }));
        retentions.extend(self.table.quantiles.iter().map(|_| input));
        retentions.extend(self.table.distinct.iter().flat_map(|_| [passing, made_here]));

        let limit = context.process.budget.state_limit(true);
        let stage = if let Some(window) = input.window {
            let bytes = (context.input_bytes() as usize).saturating_mul(TABLE_BYTES_FOR_A_BYTE);
            let inputs = [self.keyed(build, bytes.max(LEAST_TABLE_BYTES))?];
            let exchange = build.exchange(self.with_one_group(inputs, build)?, &self.layout, None);
            exchange.stage_with(retentions, collect_epoch(&self.table, window.arriving, limit))
        } else {
            let (rows, runner) = self.pipeline.start(build)?;
            let inputs = [Keyed::new(rows, map_rows(self.table.clone(), runner))];
            build
                .exchange(self.with_one_group(inputs, build)?, &self.layout, None)
                .stage(retentions)
        };
        let aggregator = DeltaAggregate {
            accumulators: accumulators.clone(),
            distinct: self.table.distinct.len(),
            quantiles: self.table.quantiles.clone(),
            is_one_group: self.layout.is_one_group(),
            is_kept: input.is_kept,
            limit,
        };
        let mut writer = FinalAggregate::new(self);
        stage.update("Update the groups", move |updates, out| {
            aggregator.update(updates, &mut writer, out)
        })
    }

    /// `inputs`, and one that adds the group of no keys in the first step.
    fn with_one_group<'scope>(
        &self,
        inputs: [Keyed<'scope>; 1],
        build: &Build<'_, 'scope>,
    ) -> Result<Vec<Keyed<'scope>>> {
        let mut inputs = Vec::from(inputs);
        if self.layout.is_one_group() {
            let row = ValuesOperator { is_live: true, ..ValuesOperator::one_row() }.rows(build)?;
            inputs.push(Keyed::new(
                row,
                Box::new(|_, _, emitter, _, _| {
                    emitter.map_output.push(&[], &[], ONE_GROUP);
                    Ok(0)
                }),
            ));
        }
        Ok(inputs)
    }
}
