//! Runs a reducer on a delta's groups, and tells which group each row came from.

use std::cell::RefCell;
use std::rc::Rc;

use crate::format::text::{Dialect, Row, Scan};
use crate::live::state::{Delta, Pass, PresentTags, Sign};
use crate::memory::{Budget, Buffer};
use crate::shuffle::{Cursor, Spool, Workspace};
use crate::{Error, Group, Result, RowWriter};

type ReduceCursor =
    dyn FnMut(&mut Cursor<'_>, &mut RowWriter<'_>, &RefCell<GroupStarts>) -> Result<()>;

/// Takes a group's key, one of its rows, and whether that row is removed or added.
pub(super) type VisitRow<'a> = &'a mut dyn FnMut(&[u8], &Row<'_>, Sign) -> Result<()>;

pub(super) struct DeltaReducer {
    dialect: Dialect,
    /// How much text is written before its rows are passed on.
    piece: usize,
    walk: Box<ReduceCursor>,
    /// For a reducer that must not be paused within a group: where its rows wait until it returns.
    pub backlog_space: Option<Rc<Workspace>>,
    pub passes: Box<dyn Fn(PresentTags, Sign) -> [Pass; 2]>,
}

/// The groups that have rows in a writer's text.
#[derive(Default)]
struct GroupStarts {
    /// Where each group starts in the text, and where its key starts in `keys`.
    offsets: Vec<(usize, usize)>,
    keys: Vec<u8>,
}

impl DeltaReducer {
    pub fn new(
        dialect: Dialect,
        budget: Budget,
        mut reduce: impl FnMut(&mut Group<'_, '_>, &mut RowWriter<'_>) -> Result<()> + 'static,
    ) -> Self {
        let walk: Box<ReduceCursor> = Box::new(move |cursor, out, starts| {
            cursor.state_limit = budget.state_limit(true);
            cursor.for_each_group(|group| {
                starts.borrow_mut().add(out.text.len(), group.key());
                reduce(group, out)
            })
        });
        let passes = Box::new(|_, _| Pass::WHOLE);
        Self { dialect, piece: budget.chunk / 4, walk, backlog_space: None, passes }
    }

    /// Shows `visit` the rows that `delta` removes and adds, in no order. Many may cancel.
    pub fn run(&mut self, delta: &Delta, visit: VisitRow<'_>) -> Result<()> {
        let Self { dialect, piece, walk, backlog_space, passes } = self;
        let (starts, mut scan) = (RefCell::<GroupStarts>::default(), Scan::default());
        delta.walk(passes, &mut |sign, cursor| {
            let mut outcome = Ok(());
            let mut pass_on = |text: Buffer| {
                if outcome.is_ok() {
                    outcome = scan.run(&text, *dialect).map_err(Error::custom).and_then(|()| {
                        starts.borrow_mut().partition(scan.rows(&text), sign, &mut *visit)
                    });
                }
            };
            let mut out = RowWriter::in_pieces(*dialect, 0, *piece, &mut pass_on);
            if let Some(workspace) = backlog_space {
                out.defer_pauses(Spool::new(workspace));
            }
            walk(cursor, &mut out, &starts)?;
            let rest = out.into_text();
            pass_on(rest);
            outcome
        })
    }
}

impl GroupStarts {
    #[inline(always)]
    fn add(&mut self, offset: usize, key: &[u8]) {
        if let Some((_, start)) = self.offsets.pop_if(|last| last.0 == offset) {
            self.keys.truncate(start);
        }
        self.offsets.push((offset, self.keys.len()));
        self.keys.extend_from_slice(key);
    }

    /// Visits the text's `rows`, and keeps only the last group, which may go on in the next text.
    fn partition<'r>(
        &mut self,
        rows: impl Iterator<Item = Row<'r>>,
        sign: Sign,
        visit: VisitRow<'_>,
    ) -> Result<()> {
        let Some(&(_, last)) = self.offsets.last() else { return Ok(()) };
        self.offsets.push((usize::MAX, self.keys.len()));
        let mut nth = 0;
        for row in rows {
            while self.offsets[nth + 1].0 <= row.offset() {
                nth += 1;
            }
            visit(&self.keys[self.offsets[nth].1..self.offsets[nth + 1].1], &row, sign)?;
        }
        self.keys.drain(..last);
        self.offsets.clear();
        self.offsets.push((0, 0));
        Ok(())
    }
}
