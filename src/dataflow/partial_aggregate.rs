//! A mapper that aggregates rows in a table of its own, and emits a record for each group. It is
//! MapReduce's in-mapper combining.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use super::{Keyed, MapChunk, Overflow, Reject, RowStream};
use crate::Result;
use crate::files::Rows;
use crate::format::text::Scan;
use crate::shuffle::{Emitter, MapOutput, ShuffleFilter};

/// A table that stands for the records of the rows that have been added to it.
pub(crate) trait PartialAggregate {
    /// Whether it should be drained before the next chunk.
    fn is_full(&self) -> bool;

    /// Whether it holds a record that has not been drained. If not, it starts afresh.
    fn has_record(&mut self) -> bool;

    /// Appends that record's key and value, and returns the lengths of its group key and its key.
    fn drain_record(&mut self, body: &mut Vec<u8>) -> (usize, usize);
}

impl<'scope> RowStream<'scope> {
    /// Has `map` add each chunk to the table that `make_table` makes from the bytes that it may take.
    pub(crate) fn key_aggregating<T: PartialAggregate + 'static>(
        self,
        make_table: impl FnOnce(usize) -> T + 'static,
        mut map: impl FnMut(
            &mut T,
            &Rows,
            &mut Scan,
            (&mut Emitter, Overflow<'_>),
            Reject<'_>,
        ) -> Result<u64>
        + 'static,
    ) -> Keyed<'scope> {
        let table = Rc::new(OnceCell::<RefCell<T>>::new());
        let own = Rc::clone(&table);
        let map: MapChunk = Box::new(move |rows, scan, emitter, overflow, reject| {
            map(
                &mut own.get().expect("the exchange has made the table").borrow_mut(),
                rows,
                scan,
                (emitter, overflow),
                reject,
            )
        });
        Keyed::new(self, map).with_filter(
            "combine".into(),
            false,
            Box::new(move |_, tag, bytes| {
                table.get_or_init(|| RefCell::new(make_table(bytes)));
                Box::new(Drain { table, tag })
            }),
        )
    }
}

/// The table among its mapper's filters, so that it is drained when they are.
struct Drain<T> {
    table: Rc<OnceCell<RefCell<T>>>,
    tag: usize,
}

impl<T: PartialAggregate> ShuffleFilter for Drain<T> {
    fn apply(&mut self, _map_output: &mut MapOutput) -> Result<()> {
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.table.get().is_some_and(|table| table.borrow().is_full())
    }

    fn drain(&mut self, map_output: &mut MapOutput, most: usize) -> bool {
        let mut table = self.table.get().expect("the table was made with this").borrow_mut();
        while table.has_record() {
            map_output.push_with(self.tag, |body| table.drain_record(body));
            if map_output.weight() >= most {
                return true;
            }
        }
        false
    }
}
