//! A stream of rows with its mapper, before it is given to an exchange.

use std::cell::Cell;
use std::rc::Rc;

use super::RowStream;
use super::stream::Reject;
use crate::Result;
use crate::files::rows::{Filled, visit_each};
use crate::files::{Input, Rows};
use crate::format::text::{Dialect, Row, Scan};
use crate::shuffle::{
    Combine, Emitter, FirstRows, KeyLayout, MapOutput, Partial, ShuffleFilter, TopRows,
};

/// Lets a mapper flush its map output between rows. Once that has `full_at` bytes, `empty` is called with
/// it and the next row's position.
pub(crate) struct Overflow<'a> {
    pub full_at: usize,
    /// Whether the rows are a sample, of which nothing may be held back.
    pub is_sample: bool,
    pub empty: &'a mut dyn FnMut(&mut MapOutput, u64) -> Result<()>,
}

impl Overflow<'_> {
    /// Empties the map output if it is full, before the row at `position`.
    #[inline(always)]
    pub fn make_room(&mut self, emitter: &mut Emitter, position: u64) -> Result<()> {
        if emitter.map_output.weight() >= self.full_at {
            (self.empty)(&mut emitter.map_output, position)?;
        }
        Ok(())
    }
}

/// A mapper, run over a whole chunk so that it is inlined in the loop. It returns the number of rows.
/// The chunk's text ends in padding, unless it is a sample of an input.
pub(crate) type MapChunk =
    Box<dyn FnMut(&Rows, &mut Scan, &mut Emitter, Overflow<'_>, Reject<'_>) -> Result<u64>>;

/// Makes a filter from the key's layout, the mapper's tag and the bytes that it may take.
type MakeFilter = Box<dyn FnOnce(&KeyLayout, usize, usize) -> Box<dyn ShuffleFilter>>;

/// A combiner or filter that reduces a mapper's records before the exchange.
pub(super) struct FilterFactory {
    pub name: String,
    pub make: MakeFilter,
    /// Whether the exchange must have one range.
    pub gathers: bool,
}

/// Rows and the mapper that keys them: one of the inputs of [`Graph::exchange`](super::Graph::exchange).
#[must_use]
pub struct Keyed<'scope> {
    pub(super) rows: RowStream<'scope>,
    pub(crate) map: MapChunk,
    pub(super) filter_factory: Option<FilterFactory>,
    /// The tag of the mapper whose groups this one's records must be in.
    pub(super) within: Option<usize>,
    /// Roughly how many records it makes.
    pub(super) estimate: Option<u64>,
    /// Set if the values are written as rows of this dialect, by [`Arranged::values`](super::Arranged::values).
    pub(super) line_dialect: Rc<Cell<Option<Dialect>>>,
}

impl<'scope> RowStream<'scope> {
    /// Has `map` emit any number of keyed records for each row: [`pairs`](Self::pairs), for values that
    /// are plain bytes.
    ///
    /// It is also run on a sample of the rows, so it should have no effect but on its emitter and on
    /// [counters](super::Graph::counter). An [`Error::Row`](crate::Error::Row) from it, such as a
    /// cell that is not of its key's type, gets the row's file and line.
    ///
    /// ```
    /// use bykey::{KeyLayout, Trial, key::Field};
    ///
    /// let by_age = Trial::on(["ann\t31\nbob\t9\n"]).run(|graph, [people], output| {
    ///     let keyed = graph.source(people).key(|row, out| out.emit(&[row.cell(1)?], row.bytes()));
    ///     let sorted = graph.exchange([keyed], KeyLayout::group_by([Field::NUM])).arrange();
    ///     sorted.values(output.dialect()).sink(output);
    /// });
    /// assert_eq!(by_age.unwrap().parts, ["bob\t9\nann\t31\n"]);
    /// ```
    pub fn key(
        self,
        mut map: impl FnMut(&Row<'_>, &mut Emitter) -> Result<()> + 'static,
    ) -> Keyed<'scope> {
        let line_dialect = Rc::<Cell<Option<Dialect>>>::default();
        let wanted = Rc::clone(&line_dialect);
        let map: MapChunk = Box::new(move |rows, scan, emitter, mut overflow, reject| {
            let scan = rows.scanned(scan)?;
            let other_dialect =
                wanted.get().filter(|&wanted| !rows.dialect.reads_as(wanted) || scan.is_pruned());
            map_rows(
                rows.all(scan),
                #[inline(always)]
                |row, out| {
                    let first = out.map_output.records.len();
                    map(row, out)?;
                    other_dialect
                        .map_or(Ok(()), |to| convert_lines(row, to, first, &mut out.map_output))
                },
                emitter,
                &mut overflow,
                reject,
            )
        });
        Keyed { line_dialect, ..Keyed::new(self, map) }
    }
}

/// Converts to `dialect` the value of each record from `first` on that is the whole line of `row`.
#[inline(never)]
fn convert_lines(
    row: &Row<'_>,
    dialect: Dialect,
    first: usize,
    records: &mut MapOutput,
) -> Result<()> {
    for index in (first..records.records.len()).filter(|_| !row.reads_as(dialect)) {
        let entry = records.records[index];
        if !records.bytes[..(entry.start + entry.size) as usize].ends_with(row.bytes()) {
            continue;
        }
        records.pad();
        let record = entry.record(&records.bytes);
        if record.value() == row.bytes() {
            let (mut body, lens) =
                (record.key().to_vec(), (record.group_key().len(), record.key().len()));
            let mut line = Vec::new();
            body.extend_from_slice(row.spelled(dialect, &mut line)?);
            records.push_with(record.tag(), |bytes| {
                bytes.append(&mut body);
                lens
            });
            records.records.swap_remove(index);
        }
    }
    Ok(())
}

/// Runs `map` on `rows`, and returns how many there were.
#[inline(always)]
pub(super) fn map_rows(
    rows: Filled<'_>,
    mut map: impl FnMut(&Row<'_>, &mut Emitter) -> Result<()>,
    emitter: &mut Emitter,
    overflow: &mut Overflow<'_>,
    reject: Reject<'_>,
) -> Result<u64> {
    visit_each(
        rows,
        #[inline(always)]
        |row| {
            overflow.make_room(emitter, row.position())?;
            let before = emitter.map_output.records.len();
            match map(row, emitter) {
                Ok(()) => Ok(()),
                Err(error) => {
                    emitter.map_output.records.truncate(before);
                    Err(error)
                }
            }
        },
        reject,
    )
}

impl<'scope> Keyed<'scope> {
    pub(crate) fn new(rows: RowStream<'scope>, map: MapChunk) -> Self {
        let estimate = rows.input.as_ref().and_then(Input::estimated_rows);
        Self {
            rows,
            map,
            filter_factory: None,
            within: None,
            estimate,
            line_dialect: Rc::default(),
        }
    }

    /// Says roughly how many records it makes, if that is known.
    pub(crate) fn estimated(self, estimate: Option<u64>) -> Self {
        Self { estimate, ..self }
    }

    /// Has `fold` merge the values of equal keys before the exchange: Hadoop's combiner.
    ///
    /// It is used only while keys repeat, on any of a key's values in any order, and what it makes
    /// reaches the reducer in any order and with the mapper's own tag. The reducer must give the
    /// same result whether or not it ran.
    ///
    /// ```
    /// use bykey::{KeyLayout, Trial, key::Field};
    ///
    /// let longest = Trial::on(["a\tx\nb\tyy\na\tzzz\n"]).run(|graph, [input], output| {
    ///     let rows = graph.source(input).key(|row, out| out.emit(&[row.cell(0)?], row.bytes()));
    ///     // Equal lengths are told apart by their bytes, so that the order of calls does not matter.
    ///     let beats = |new: &[u8], held: &[u8]| (new.len(), new) > (held.len(), held);
    ///     let rows = rows.combine(move |held, new| Ok(if beats(new, held) { held.set(new) }));
    ///     let groups = graph.exchange([rows], KeyLayout::group_by([Field::TEXT])).arrange();
    ///     let best = groups.reduce(output.dialect(), move |group, out| {
    ///         let mut best = Vec::new();
    ///         while let Some(record) = group.next_record()? {
    ///             if beats(record.value(), &best) {
    ///                 record.value().clone_into(&mut best);
    ///             }
    ///         }
    ///         Ok(out.line(&best))
    ///     });
    ///     best.sink(output);
    /// });
    /// assert_eq!(longest.unwrap().parts, ["a\tzzz\nb\tyy\n"]);
    /// ```
    pub fn combine(
        self,
        fold: impl FnMut(&mut Partial<'_>, &[u8]) -> Result<()> + 'static,
    ) -> Self {
        self.with_filter(
            "combine".into(),
            false,
            Box::new(|_, tag, bytes| Box::new(Combine::new(fold, tag, bytes))),
        )
    }

    /// Says that the reducer reads only each group's first `count` records, so that others may be
    /// dropped before the exchange. Beside a combiner it does nothing, since a combiner needs every record.
    pub fn first(self, count: usize) -> Self {
        if !(1..=FirstRows::MOST).contains(&count) || self.filter_factory.is_some() {
            return self;
        }
        let make: MakeFilter = Box::new(move |_, _, bytes| Box::new(FirstRows::new(count, bytes)));
        self.with_filter(format!("keep each group's first {count}"), false, make)
    }

    /// Says that only the first `count` records, or groups if `distinct`, of the whole order are read.
    /// All records then go to one range, and the layout no longer reads their keys.
    pub(crate) fn top(self, count: usize, distinct: bool) -> Self {
        let make: MakeFilter = Box::new(move |layout, _, bytes| {
            Box::new(TopRows::new(count, distinct, layout.is_bare(), bytes / 4))
        });
        self.with_filter(format!("keep the first {count}"), true, make)
    }

    /// Says that a group matters only if mapper `tag` emits into it too, as in an inner join.
    ///
    /// If that mapper's input is the smaller, it is read first, and most of this one's other records
    /// are dropped before the exchange.
    pub fn within(self, tag: usize) -> Self {
        Self { within: Some(tag), ..self }
    }

    pub(super) fn with_filter(self, name: String, gathers: bool, make: MakeFilter) -> Self {
        Self { filter_factory: Some(FilterFactory { name, make, gathers }), ..self }
    }
}
