//! The bridges between rows and the stock operators of timely and differential dataflow.

use differential_dataflow::{AsCollection, VecCollection};
use timely::dataflow::StreamVec;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use super::stream::Intake;
use super::{Epoch, Graph, RowStream, RowWriter};
use crate::files::Rows;
use crate::files::rows::Span;
use crate::format::text::{Dialect, Row};
use crate::key::Field;
use crate::{Error, KeyLayout, Result};

/// The dialect of an update on its way to the sort. Its cells are its count, and all its rows as one cell.
const CHANGES: Dialect = Dialect::CONTAINER;

impl<'scope> RowStream<'scope> {
    /// A timely stream of what `parse` makes of each row, for stock operators.
    ///
    /// An [`Error::Row`] from `parse` gets the row's file and line, or sets the row aside under
    /// `--bad-rows`. What stock operators hold is not spilled, nor counted against `--memory`.
    ///
    /// ```
    /// use bykey::Trial;
    /// use bykey::timely::dataflow::operators::vec::{Filter, Map};
    ///
    /// let lengths = Trial::on(["three\nto\nfour\n"]).run(|graph, [words], output| {
    ///     let lengths = graph.source(words).into_stream(|row| Ok(row.bytes().len()));
    ///     let doubled = lengths.filter(|length| *length > 2).map(|length| 2 * length);
    ///     graph.rows_of_stream(doubled, output.dialect(), |n, out| out.int(*n)).sink(output);
    /// });
    /// assert_eq!(lengths.unwrap().parts, ["10\n8\n"]);
    /// ```
    pub fn into_stream<T: 'static>(
        self,
        mut parse: impl FnMut(&Row<'_>) -> Result<T> + 'static,
    ) -> StreamVec<'scope, Epoch, T> {
        let Self { graph, stream, demand, .. } = self;
        let mut operator = OperatorBuilder::new("Parse rows".into(), graph.scope);
        let producer = stream.name().node;
        let mut input = operator.new_input(stream, Pipeline);
        let (mut output, items) = operator.new_output::<Vec<T>>();
        let (mut intake, demand_handle) =
            (Intake::new(&graph, &mut operator, producer), demand.demand_handle());
        let context = graph.context;
        operator.build(move |_| {
            move |_| {
                intake.receive(&mut input);
                context.attempt(|| {
                    while let Some(chunk) = intake.queue.pop_front() {
                        let mut items = Vec::new();
                        intake.visit(&chunk, |rows, scan, reject| {
                            rows.visit(scan, |row| parse(row).map(|item| items.push(item)), reject)
                        })?;
                        output.activate().give(&chunk.capability, &mut items);
                    }
                    Ok(())
                });
                demand_handle.want();
            }
        });
        items
    }

    /// As [`into_stream`](Self::into_stream), as a differential collection that has each item once.
    pub fn into_collection<T: 'static>(
        self,
        mut parse: impl FnMut(&Row<'_>) -> Result<T> + 'static,
    ) -> VecCollection<'scope, Epoch, T> {
        self.into_stream(move |row| Ok((parse(row)?, 0, 1))).as_collection()
    }
}

impl<'scope> Graph<'scope> {
    /// The rows that `write` writes in `dialect` for each item of a timely stream, of all times.
    ///
    /// Stock operators keep no order, so the items are sorted by the bytes of their rows. That keeps
    /// the result the same on any workers.
    pub fn rows_of_stream<T: 'static>(
        &self,
        items: StreamVec<'scope, Epoch, T>,
        dialect: Dialect,
        write: impl FnMut(&T, &mut RowWriter<'_>) -> Result<()> + 'static,
    ) -> RowStream<'scope> {
        self.sorted_rows(self.changes(items, |item| (item, 1), dialect, write), dialect)
    }

    /// As [`rows_of_stream`](Self::rows_of_stream), for what a differential collection holds in the
    /// end, each item as often as it is there. A negative count is an error.
    pub fn rows_of_collection<T: 'static>(
        &self,
        items: VecCollection<'scope, Epoch, T>,
        dialect: Dialect,
        write: impl FnMut(&T, &mut RowWriter<'_>) -> Result<()> + 'static,
    ) -> RowStream<'scope> {
        let changes = self.changes(items.inner, |(item, _, count)| (item, count), dialect, write);
        self.sorted_rows(changes, dialect)
    }

    /// A row of [`CHANGES`] for each update that has rows, all at the first time.
    fn changes<Update: 'static, T: 'static>(
        &self,
        updates: StreamVec<'scope, Epoch, Update>,
        counted: fn(Update) -> (T, isize),
        dialect: Dialect,
        mut write: impl FnMut(&T, &mut RowWriter<'_>) -> Result<()> + 'static,
    ) -> RowStream<'scope> {
        let mut operator = OperatorBuilder::new("Write rows".into(), self.scope);
        let mut input = operator.new_input(updates, Pipeline);
        let (mut output, stream) = operator.new_output::<Rows>();
        let (context, mut scratch) = (self.context.clone(), RowWriter::whole(dialect));
        let mut position = context.first_position();
        operator.build(move |mut capabilities| {
            move |frontiers| {
                let mut arrived = Vec::new();
                input.for_each(|_, updates| arrived.push(std::mem::take(updates)));
                let mut updates = arrived.into_iter().flatten().map(counted).peekable();
                context.attempt(|| {
                    while updates.peek().is_some() {
                        let (mut out, mut size) = (RowWriter::whole(CHANGES), 0);
                        while let Some((item, count)) =
                            updates.next_if(|_| size < context.process.budget.chunk)
                        {
                            if let [rows @ .., _] = scratch.text_of(|out| write(&item, out))? {
                                out.int(count)?;
                                out.row([rows])?;
                                size += rows.len() + 1;
                            }
                        }
                        let mut rows = out.into_rows(Span { from: position, ..Span::default() });
                        position += rows.text.len() as u64;
                        rows.span.to = position;
                        output.activate().give(&capabilities[0], &mut rows);
                    }
                    Ok(())
                });
                capabilities.pop_if(|_| frontiers[0].is_empty());
            }
        });
        RowStream::unpaced(self, stream)
    }

    fn sorted_rows(&self, changes: RowStream<'scope>, dialect: Dialect) -> RowStream<'scope> {
        let keyed = changes.key(|change, out| {
            let count = String::from_utf8_lossy(change.cell(0)?.raw()).parse::<i64>();
            out.emit(&[change.cell(1)?], &count.map_err(Error::custom)?.to_le_bytes())
        });
        let sorted = self.exchange([keyed.sum()], KeyLayout::group_by([Field::TEXT])).arrange();
        sorted.reduce_streaming(dialect, |group, out| {
            let total = group.sum()?;
            if total < 0 {
                let row = String::from_utf8_lossy(group.key());
                return Err(Error::custom(format!(
                    "a collection holds {row:?} {total} times, and a row with a negative count \
                     cannot be written"
                )));
            }
            (0..total).for_each(|_| out.line(group.key()));
            Ok(())
        })
    }
}
