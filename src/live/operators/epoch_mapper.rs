//! Mappers that are told which epoch each row is from.

use std::cell::Cell;
use std::rc::Rc;

use crate::dataflow::pairs::{PairEmitter, PairStream, ValueType};
use crate::{Emitter, Error, Keyed, Result, Row, RowStream};

impl<'scope> RowStream<'scope> {
    /// As [`key`](Self::key), for the rows of a [`Step`](crate::live::Step)'s input. With each row, `map`
    /// gets what `parse` makes of the name of that row's epoch, such as its
    /// [`Day`](crate::live::Day).
    pub fn key_with_epoch<T: Copy + Default + 'static>(
        self,
        parse: impl Fn(&str) -> Result<T> + 'static,
        mut map: impl FnMut(&Row<'_>, T, &mut Emitter) -> Result<()> + 'static,
    ) -> Keyed<'scope> {
        let epoch = Rc::new(Cell::new(T::default()));
        let current = Rc::clone(&epoch);
        let keyed = self.key(
            #[inline(always)]
            move |row, out| map(row, current.get(), out),
        );
        track_epoch(keyed, parse, epoch)
    }

    /// As [`key_with_epoch`](Self::key_with_epoch), for a mapper of typed [`pairs`](Self::pairs).
    pub fn pairs_with_epoch<T: Copy + Default + 'static, V: ValueType>(
        self,
        parse: impl Fn(&str) -> Result<T> + 'static,
        mut map: impl FnMut(&Row<'_>, T, &mut PairEmitter<'_, V>) -> Result<()> + 'static,
    ) -> PairStream<'scope, V> {
        let epoch = Rc::new(Cell::new(T::default()));
        let current = Rc::clone(&epoch);
        let pairs = self.pairs(
            #[inline(always)]
            move |row, out| map(row, current.get(), out),
        );
        pairs.with_keyed(|keyed| track_epoch(keyed, parse, epoch))
    }
}

/// Has the mapper of `keyed` set `epoch` before each chunk, whose rows are all from one file.
fn track_epoch<'scope, T: 'static>(
    mut keyed: Keyed<'scope>,
    parse: impl Fn(&str) -> Result<T> + 'static,
    epoch: Rc<Cell<T>>,
) -> Keyed<'scope> {
    let mut map_chunk = keyed.map;
    keyed.map = Box::new(move |rows, scan, emitter, overflow, reject| {
        let name = rows.origin.as_ref().and_then(|origin| origin.epoch()).ok_or_else(|| {
            Error::custom("only rows from the `source` of a live step's input have an epoch")
        })?;
        epoch.set(parse(name)?);
        map_chunk(rows, scan, emitter, overflow, reject)
    });
    keyed
}
