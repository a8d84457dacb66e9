//! A mapper that folds rows into a table of its own, a batch at a time, before they become records.
//! It is MapReduce's in-mapper combining.

use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

use super::keyed::{MapChunk, map_rows};
use super::{Keyed, RowStream};
use crate::Result;
use crate::batch::{Subset, runs};
use crate::format::text::{Dialect, Row, RowBatch};
use crate::shuffle::{Emitter, MapOutput, ShuffleFilter};

/// A table that stands for the records of the rows that have been folded into it.
pub(crate) trait Folder {
    /// Whether to try on a chunk in `dialect`. Chunks come in input order between drains.
    fn opens_chunk(&mut self, dialect: Dialect) -> bool;

    /// Folds the `rows` that it can, but none that are `left`, and returns those that are left after that.
    /// One that the mapper would reject must be among them.
    fn fold(&mut self, rows: &RowBatch<'_>, left: Subset, out: &mut Emitter) -> Result<Subset>;

    /// Ends a chunk that it tried, of which it has `folded` this many rows.
    fn close_chunk(&mut self, folded: usize);

    /// Whether it should be drained before the next chunk.
    fn is_full(&self) -> bool;

    /// Whether it holds a record that has not been drained. If not, it starts afresh.
    fn has_record(&mut self) -> bool;

    /// Appends that record's key and value, and returns the lengths of its group key and its key.
    fn drain_record(&mut self, body: &mut Vec<u8>) -> (usize, usize);
}

impl<'scope> RowStream<'scope> {
    /// As [`key`](Self::key), but `map` sees only the rows that the folder leaves. `folder` makes
    /// that from the bytes that it may take.
    pub(crate) fn key_folding<F: Folder + 'static>(
        self,
        mut map: impl FnMut(&Row<'_>, &mut Emitter) -> Result<()> + 'static,
        folder: impl FnOnce(usize) -> F + 'static,
    ) -> Keyed<'scope> {
        let shared = Rc::new(OnceCell::<RefCell<F>>::new());
        let own = Rc::clone(&shared);
        let map: MapChunk = Box::new(move |rows, scan, emitter, mut overflow, reject| {
            let (scan, rules) = (rows.scanned(scan)?, rows.rules());
            let mut map_lines = |lines, emitter: &mut _, overflow: &mut _| {
                map_rows(
                    rows.within(scan, rules, lines),
                    #[inline(always)]
                    |row, out| map(row, out),
                    emitter,
                    overflow,
                    reject,
                )
            };
            let mut folder = own.get().filter(|_| !overflow.is_sample).map(RefCell::borrow_mut);
            let Some(mut folder) = folder.take_if(|folder| folder.opens_chunk(scan.dialect()))
            else {
                return map_lines(0..scan.whole_len(), emitter, &mut overflow);
            };
            let (mut batch, mut folded, mut mapped) =
                (RowBatch::new(scan, &rows.text, rules), 0, 0);
            while let Some(odd) = batch.advance() {
                overflow.make_room(emitter, batch.position(0))?;
                let left = folder.fold(&batch, odd, emitter)?;
                folded += batch.len() - left.count_ones() as usize;
                for run in runs(left) {
                    mapped += map_lines(batch.lines(run), emitter, &mut overflow)?;
                }
            }
            folder.close_chunk(folded);
            Ok(folded as u64 + mapped)
        });
        Keyed::new(self, map).with_filter(
            "combine".into(),
            false,
            Box::new(move |_, tag, bytes| {
                shared.get_or_init(|| RefCell::new(folder(bytes)));
                Box::new(Drain { folder: shared, tag })
            }),
        )
    }
}

/// A folder among its mapper's filters, so that it is drained when they are.
struct Drain<F> {
    folder: Rc<OnceCell<RefCell<F>>>,
    tag: usize,
}

impl<F: Folder> ShuffleFilter for Drain<F> {
    fn apply(&mut self, _stage: &mut MapOutput) -> Result<()> {
        Ok(())
    }

    fn is_full(&self) -> bool {
        self.folder.get().is_some_and(|folder| folder.borrow().is_full())
    }

    fn drain(&mut self, map_output: &mut MapOutput, most: usize) -> bool {
        let mut folder = self.folder.get().expect("the folder was made with this").borrow_mut();
        while folder.has_record() {
            map_output.push_with(self.tag, |body| folder.drain_record(body));
            if map_output.weight() >= most {
                return true;
            }
        }
        false
    }
}
