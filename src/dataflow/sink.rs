//! The operators that take rows to an output: one finishes their text, and one, in the process that
//! owns their part, writes it.

mod partition_by;

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::block::{ShuffleBlock, to_receivers};
use super::flow::SendCredit;
use super::profile::Edge;
use super::{Epoch, Graph, RowStream, WorkerContext};
use crate::files::output::OutputPiece;
use crate::files::{Output, Rows};
use crate::format::text::{Dialect, Scan};
use crate::memory::{Budget, Buffer, SpillDir};
use crate::runtime::Process;
use crate::{Error, Result};

const MIB: usize = 1 << 20;

impl<'scope> RowStream<'scope> {
    /// Writes the rows to `output`, in their order: Hadoop's `OutputFormat`. An output takes one stream.
    pub fn sink(self, output: &Output) {
        let graph = self.graph.clone();
        graph.context.attempt(|| self.downstream.write_to(output));
        let mut rows = self;
        if let Some(partition_by) = output.partition_by() {
            let settled = partition_by.settle_by_shape(output.typed().is_some());
            if graph.context.process.abort.ok(settled).is_none() {
                return;
            }
            rows = rows.into_partitions(output, partition_by);
        }
        graph.context.attempt(|| make_room(&graph.context, output));
        let (pieces, credit) = rows.finish_text(output.clone());
        write(&graph, pieces, credit, output.clone());
    }

    fn finish_text(self, output: Output) -> (Stream<'scope, Epoch, ShuffleBlock>, Rc<SendCredit>) {
        let Self { graph, stream, demand, .. } = self;
        let mut operator =
            OperatorBuilder::new("Route each part to its process".into(), graph.scope);
        let edge = Edge {
            producer: stream.name().node,
            consumer: Some(operator.operator_info().local_id),
        };
        let count_written = graph.written_rows_counter(edge);
        let mut input = operator.new_input(stream, Pipeline);
        let (mut port, pieces) = operator.new_output();
        let (context, demand_handle) = (graph.context, demand.demand_handle());
        let credit = SendCredit::new(
            graph.scope,
            operator.operator_info().address,
            context.process.budget.window,
        );
        let own_credit = Rc::clone(&credit);
        operator.build(move |_| {
            move |_| {
                input.for_each(|time, rows| {
                    context.attempt(|| {
                        let is_packed = rows.dialect == Dialect::PACKED;
                        let (span, text) = (rows.span, final_text(std::mem::take(rows), &output)?);
                        let (process, meter) = (&context.process, context.meter());
                        let workers = process.budget.workers;
                        let receiver =
                            span.part % process.cluster.count() * workers + context.index % workers;
                        // A partition's rows have been counted, since not all of them come this way.
                        let is_counted = output.partition_by().is_some();
                        if process.counts_rows && !is_counted {
                            let count = match output.typed().filter(|_| is_packed) {
                                Some(typed) => typed.schema().count_packed_rows(&text),
                                None => memchr::memchr_iter(b'\n', &text).count(),
                            };
                            meter.rows_written.fetch_add(count as u64, Relaxed);
                            count_written(count as u64);
                        }
                        if !is_counted {
                            meter.bytes_written.fetch_add(text.len() as u64, Relaxed);
                        }
                        own_credit.charge(text.len());
                        let bytes = Some(text.freeze());
                        port.activate().give(
                            &time,
                            &mut ShuffleBlock {
                                sender: context.index,
                                receiver,
                                span,
                                bytes,
                                ..ShuffleBlock::default()
                            },
                        );
                        Ok(())
                    });
                });
                if own_credit.is_open() {
                    demand_handle.want();
                }
            }
        });
        (pieces, credit)
    }
}

/// Takes from the arena what a typed `output` needs besides its workers' blocks, or refuses too small a budget.
fn make_room(context: &WorkerContext, output: &Output) -> Result<()> {
    let Process { budget, cluster, temp_dir, .. } = &*context.process;
    let Some(typed) = output.typed().filter(|_| context.index.is_multiple_of(budget.workers))
    else {
        return Ok(());
    };
    // A part stays open only until the workers that are behind have passed it.
    let parts = if output.partition_by().is_some() { usize::MAX } else { output.parts() };
    let files = parts.div_ceil(cluster.count()).min(budget.workers + 1);
    let shared = typed.shared_memory(budget.workers, files);
    let needed = shared + budget.workers * output.encoder_memory();
    // Only a budget that a program has set by hand has an arena of less than a block.
    if (MIB..needed).contains(&budget.arena) {
        let reserved = cluster.memory_reserve(budget.workers);
        let is_enough = |&mib: &usize| {
            Budget::new(mib * MIB, reserved, budget.workers).is_ok_and(|own| own.arena >= needed)
        };
        return Err(Error::Usage(format!(
            "there is too little memory for {} worker(s) to write {} column(s) as {}; give --memory {}M or more{}",
            budget.workers,
            typed.schema().columns.len(),
            format!("{:?}", typed.format()).to_lowercase(),
            (1..).find(is_enough).unwrap_or_default(),
            if budget.workers > 1 { ", or lower --workers" } else { "" }
        )));
    }
    let spare = context.process_context.arena_bytes.saturating_sub(needed);
    let taken = typed.offer(spare / 4, files, &SpillDir(temp_dir.clone()));
    context.process_context.reserve(shared + taken);
    Ok(())
}

/// The rows in the output's dialect and with its line ends, unless they are packed.
fn final_text(rows: Rows, output: &Output) -> Result<Buffer> {
    let dialect = output.dialect();
    let is_ready = rows.origin.is_none() && rows.dialect.reads_as(dialect) && !output.crlf();
    if is_ready || rows.dialect == Dialect::PACKED {
        return Ok(rows.text);
    }
    let (mut text, mut scratch) = (Buffer::reused(), Vec::new());
    let end: &[u8] = if output.crlf() { b"\r\n" } else { b"\n" };
    let reformat = |row: &crate::format::text::Row<'_>| {
        text.extend_from_slice(row.spelled(dialect, &mut scratch)?);
        text.extend_from_slice(end);
        Ok(())
    };
    rows.visit(&mut Scan::default(), reformat, &mut |row, error| Err(rows.locate(row, error)))?;
    Ok(text)
}

fn write<'scope>(
    graph: &Graph<'scope>,
    pieces: Stream<'scope, Epoch, ShuffleBlock>,
    credit: Rc<SendCredit>,
    output: Output,
) {
    let mut operator = OperatorBuilder::new(format!("Sink: {}", output.describe()), graph.scope);
    let mut input = operator.new_input(pieces, to_receivers());
    let activator =
        graph.scope.worker().sync_activator_for(operator.operator_info().address.to_vec());
    // It fails only if this worker has ended, and then the worker holds no piece.
    let wake: Arc<dyn Fn() + Send + Sync> = Arc::new(move || _ = activator.activate());
    let (context, mut waiting_parts) = (graph.context.clone(), BTreeSet::new());
    operator.build_reschedule(move |_| {
        move |_| {
            input.for_each(|_, block| {
                context.attempt(|| {
                    let (span, maker, text) = (block.span, block.sender, block.take_bytes()?);
                    if maker >= context.peers {
                        return Err(Error::Cluster(
                            "another process sent rows that belong to a different graph; every \
                             process must run the same program with the same arguments"
                                .into(),
                        ));
                    }
                    waiting_parts.insert(span.part);
                    output.submit(OutputPiece {
                        span,
                        text,
                        maker,
                        holder: context.index,
                        wake: Arc::clone(&wake),
                    })
                });
            });
            context.attempt(|| {
                for part in waiting_parts.clone() {
                    let written = |piece: &OutputPiece| {
                        credit.acknowledge(piece.maker, piece.text.len());
                        if piece.holder != context.index {
                            (piece.wake)();
                        }
                    };
                    if !output.write_waiting(part, context.index, written)? {
                        waiting_parts.remove(&part);
                    }
                }
                Ok(())
            });
            !waiting_parts.is_empty()
        }
    });
}
