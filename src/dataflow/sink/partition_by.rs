//! The exchange before a partitioned output, which brings each partition's rows together.
//!
//! A row's key is its partition values, and its value is its other cells. The sort is stable, so each file has
//! its rows in the order of the stream. The worker that reduces a small partition writes its file. A large one
//! goes to the sink in [segments](Segment), so that all workers of the process encode it.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use crate::Result;
use crate::dataflow::keyed::map_rows;
use crate::dataflow::{Keyed, MapChunk, Overflow, RowStream, RowWriter, WorkerContext};
use crate::files::output::{PartitionBy, Segment, TypedOutput, append_other_cells};
use crate::files::{Output, Rows};
use crate::format::encode::{CellForm, print_packed};
use crate::format::packed;
use crate::format::text::{Cell, Dialect, Row};
use crate::format::typed::StoredType;
use crate::key::{Field, print};
use crate::memory::Buffer;
use crate::shuffle::{Emitter, Group, KeyLayout, PADDING};

/// In a key, each value follows its length, which is a byte. This stands there for a null.
const NULL: u8 = u8::MAX;

impl RowStream<'_> {
    /// Writes the small partitions of `output`, and returns the pieces of the others. Each process has one
    /// part of those.
    pub(super) fn into_partitions(self, output: &Output, partition_by: &Arc<PartitionBy>) -> Self {
        let (graph, context) = (self.graph.clone(), Rc::clone(&self.graph.context));
        if self.input.is_none() {
            // An earlier reducer holds its buffers beside this mapper's.
            let budget = context.process.budget;
            context.process_context.reserve(2 * budget.chunk + budget.sort_buffer);
        }
        let keyed = Keyed::new(self, RowSplitter::new(output, partition_by).into_mapper());
        let mut exchange = graph.exchange([keyed], KeyLayout::group_by([Field::TEXT]));
        exchange.placement.parts = exchange.placement.processes;
        let (output, partition_by) = (output.clone(), Arc::clone(partition_by));
        exchange.arrange().reduce_streaming(Dialect::PACKED, move |group, out| {
            write_partition(group, (&output, &partition_by), &context, out)
        })
    }
}

/// Writes the file of the partition `group` if that is small, and otherwise gives `out` its segments.
fn write_partition(
    group: &mut Group<'_, '_>,
    (output, partition_by): (&Output, &PartitionBy),
    context: &WorkerContext,
    out: &mut RowWriter<'_>,
) -> Result<()> {
    let directory = partition_by.directory(values_in(group.key()))?;
    let (mut rows, full_at) = (Buffer::reused(), context.process.budget.chunk * 7 / 8);
    let (mut count, mut bytes_sent) = (0, 0);
    while let Some(record) = group.next_record()? {
        let value = record.padded_value();
        count += 1;
        if rows.len() + value.len() < full_at {
            value.append_to(&mut rows);
            rows.push(b'\n');
        } else {
            Segment::append(&directory, &[&rows, value.bytes(), b"\n"], false, out.next_cell());
            bytes_sent += rows.len() + value.len() + 1;
            rows.clear();
            out.end_row();
        }
    }
    context.meter().rows_written.fetch_add(count, Relaxed);
    context.meter().bytes_written.fetch_add((bytes_sent + rows.len()) as u64, Relaxed);
    if bytes_sent == 0 {
        return output.write_partition(&directory, &rows);
    }
    Segment::append(&directory, &[&rows], true, out.next_cell());
    out.end_row();
    Ok(())
}

fn values_in(mut key: &[u8]) -> impl Iterator<Item = Option<&[u8]>> {
    std::iter::from_fn(move || match *key.split_off_first()? {
        NULL => Some(None),
        len => key.split_off(..len.into()).map(Some),
    })
}

/// Makes a record of each row.
struct RowSplitter {
    partition_by: Arc<PartitionBy>,
    /// In the order of the directories.
    columns: Vec<KeyColumn>,
    /// Those of the columns, ascending.
    places: Vec<usize>,
    dialect: Dialect,
    crlf: bool,
    is_typed: bool,
}

struct KeyColumn {
    place: usize,
    null_texts: Vec<Vec<u8>>,
    /// What a packed row holds for it, and whether that is a timestamp with a time zone.
    form: CellForm,
    is_zoned: bool,
}

impl RowSplitter {
    fn new(output: &Output, partition_by: &Arc<PartitionBy>) -> Self {
        // Asking for the files' schema settles that of the rows, if no plan has.
        let schema = output.typed().map(TypedOutput::schema).and(partition_by.row_schema());
        let column = |place: usize| {
            let typed = schema.and_then(|schema| schema.columns.get(place));
            let form = typed.map_or(CellForm::Cell, |typed| typed.form);
            let is_zoned = typed.is_some_and(|typed| {
                matches!(typed.stored, StoredType::Timestamp { zone: Some(_), .. })
            });
            KeyColumn { place, null_texts: partition_by.null_texts(place), form, is_zoned }
        };
        let columns = partition_by.columns().unwrap_or_default();
        Self {
            partition_by: Arc::clone(partition_by),
            columns: columns.iter().map(|own| column(own.place)).collect(),
            places: partition_by.places(),
            dialect: output.dialect(),
            crlf: output.crlf(),
            is_typed: output.typed().is_some(),
        }
    }

    fn into_mapper(self) -> MapChunk {
        Box::new(move |rows, scan, emitter, mut overflow, reject| {
            // Only a job that has no rows may lack the columns.
            if rows.text.len() > PADDING {
                self.partition_by.columns()?;
            }
            if rows.dialect == Dialect::PACKED {
                return self.map_packed(rows, emitter, &mut overflow);
            }
            map_rows(
                rows.all(rows.scanned(scan)?),
                #[inline(always)]
                |row, emitter| self.map_text(row, emitter),
                emitter,
                &mut overflow,
                reject,
            )
        })
    }

    #[inline(always)]
    fn map_text(&self, row: &Row<'_>, emitter: &mut Emitter) -> Result<()> {
        emitter.try_emit(
            #[inline(always)]
            |_, out| {
                let start = out.len();
                for (nth, column) in self.columns.iter().enumerate() {
                    let cell = row.get(column.place);
                    self.push_cell(nth, cell.filter(|own| own.raw() != row.dialect().null()), out)?;
                }
                let key_end = out.len();
                append_other_cells(row, &self.places, self.dialect, out)?;
                // To a typed output a blank line is a row, and quotes could make its null a string.
                if !self.is_typed {
                    self.dialect.keep_row_visible(key_end, out);
                }
                if self.crlf {
                    out.push(b'\r');
                }
                Ok(Some((key_end - start, key_end - start)))
            },
        )
    }

    fn map_packed(
        &self,
        rows: &Rows,
        emitter: &mut Emitter,
        overflow: &mut Overflow<'_>,
    ) -> Result<u64> {
        let schema = self.partition_by.row_schema().expect("only a typed output takes packed rows");
        let (text, mut printed) = (&rows.text[..], Vec::new());
        // Where each cell of the row starts, and where the next row does.
        let (mut starts, mut next, mut count) = (vec![0; schema.columns.len() + 1], 0, 0);
        while next + PADDING < text.len() {
            starts[0] = next;
            for start in &mut starts[1..] {
                let (from, len, _) = packed::cell_at(text, next);
                next = from + len + 1;
                *start = next;
            }
            overflow.make_room(emitter, rows.span.from + count)?;
            count += 1;
            emitter.try_emit(|_, out| {
                let start = out.len();
                for (nth, column) in self.columns.iter().enumerate() {
                    self.push_packed(nth, (text, starts[column.place]), &mut printed, out)?;
                }
                let (key_len, mut from) = (out.len() - start, starts[0]);
                for &place in &self.places {
                    crate::copy::append(out, &text[from..starts[place]]);
                    from = starts[place + 1];
                }
                crate::copy::append(out, &text[from..next]);
                // The reducer puts an LF in place of the last separator.
                out.truncate((out.len() - 1).max(start + key_len));
                Ok(Some((key_len, key_len)))
            })?;
        }
        Ok(count)
    }

    /// Appends to `key` the value of its `nth` column, which is packed `at` some place in `text`.
    #[inline(always)]
    fn push_packed(
        &self,
        nth: usize,
        (text, at): (&[u8], usize),
        printed: &mut Vec<u8>,
        key: &mut Vec<u8>,
    ) -> Result<()> {
        let (KeyColumn { form, is_zoned, .. }, (start, len, is_valid)) =
            (&self.columns[nth], packed::cell_at(text, at));
        if !is_valid || *form == CellForm::Cell {
            let raw = Some(&text[start..start + len]);
            let raw = raw.filter(|&raw| is_valid && raw != self.dialect.null());
            return self.push_cell(nth, raw.map(|raw| Cell::carried(raw, self.dialect)), key);
        }
        printed.clear();
        print_packed(text, start..start + len, *form, printed);
        if *is_zoned && *form == CellForm::Timestamp {
            printed.extend_from_slice(print::UTC.as_ref());
        }
        self.push_value(nth, printed, key)
    }

    /// Appends to `key` the `cell` of its `nth` column. No cell is a null.
    #[inline(always)]
    fn push_cell(&self, nth: usize, cell: Option<Cell<'_>>, key: &mut Vec<u8>) -> Result<()> {
        let null_texts = &self.columns[nth].null_texts;
        match cell.map(|cell| cell.text()) {
            Some(text) if !null_texts.iter().any(|null| **null == *text) => {
                self.push_value(nth, &text, key)
            }
            _ => {
                key.push(NULL);
                Ok(())
            }
        }
    }

    #[inline(always)]
    fn push_value(&self, nth: usize, value: &[u8], key: &mut Vec<u8>) -> Result<()> {
        if value.len() >= NULL.into() {
            return Err(self.partition_by.columns()?[nth].too_long(Some(value)));
        }
        key.push(value.len() as u8);
        crate::copy::append(key, value);
        Ok(())
    }
}
