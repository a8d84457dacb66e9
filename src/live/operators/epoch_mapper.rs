//! A mapper that is told which epoch each row is from.

use std::cell::Cell;
use std::rc::Rc;

use crate::{Emitter, Error, Keyed, Result, Row, RowStream};

impl<'scope> RowStream<'scope> {
    /// As [`key`](Self::key), for the rows of a [`Step`](crate::live::Step)'s input. With each row, `map`
    /// gets what `parse` makes of the name of that row's epoch, such as its
    /// [`day_number`](crate::live::day_number).
    pub fn key_with_epoch<T: Copy + Default + 'static>(
        self,
        parse: impl Fn(&str) -> Result<T> + 'static,
        mut map: impl FnMut(&Row<'_>, T, &mut Emitter) -> Result<()> + 'static,
    ) -> Keyed<'scope> {
        let epoch = Rc::new(Cell::new(T::default()));
        let current = Rc::clone(&epoch);
        let mut keyed = self.key(
            #[inline(always)]
            move |row, out| map(row, current.get(), out),
        );
        let mut map_chunk = keyed.map;
        // A chunk's rows are all from one file, so the name is parsed once for each chunk.
        keyed.map = Box::new(move |rows, scan, emitter, overflow, reject| {
            let name = rows.origin.as_ref().and_then(|origin| origin.epoch()).ok_or_else(|| {
                Error::custom("`key_with_epoch` takes only the `source` of a live step's input")
            })?;
            epoch.set(parse(name)?);
            map_chunk(rows, scan, emitter, overflow, reject)
        });
        keyed
    }
}
