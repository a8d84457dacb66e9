//! A stage that runs a batch job's reducer on each touched group, as it was and as it is.

use super::stage::Stage;
use crate::dataflow::RowStream;
use crate::live::state::{MultisetReader, MultisetUpdate, Sign, TouchedGroups};
use crate::shuffle::{Cursor, HEADER, Header, SortBuffer, SortedSource};
use crate::{Abort, Group, KeyLayout, Result, RowWriter};

/// How a reducer is shown the records of a stage's multisets.
#[derive(Clone)]
pub(crate) struct GroupView {
    /// For each tag, how many fields of the layout its keys have. With none, a record is all key.
    pub key_fields: Vec<Option<usize>>,
    /// Two tags, where a record of the first gives rows that depend only on it and on the last record of the
    /// second before it. Where that is as it was, the reducer sees only the changes to the first.
    pub streamed_past: Option<(usize, usize)>,
}

impl GroupView {
    /// For `inputs` whose keys have all fields of `layout`.
    pub fn of(layout: &KeyLayout, inputs: usize) -> Self {
        Self { key_fields: vec![Some(layout.fields().len()); inputs], streamed_past: None }
    }
}

impl<'scope> Stage<'scope> {
    /// Removes the packed rows that `reduce` writes for the touched groups as they were, and adds those that
    /// it writes for them as they are. Rows that are in both cancel in the next stage.
    pub fn reduce(
        self,
        view: GroupView,
        mut reduce: impl FnMut(&mut Group<'_, '_>, &mut RowWriter<'_>) -> Result<()> + 'static,
    ) -> Result<RowStream<'scope>> {
        let (layout, process) =
            (self.exchange.layout.clone(), &self.exchange.graph.context.process);
        let (budget, abort) = (process.budget, process.abort.clone());
        let first = self.retentions[0].first.map_or(u64::MAX, |first| first as u64);
        self.update("Reduce before and after", move |updates, out| {
            let mut sort_buffer = SortBuffer::default();
            for sign in Sign::BOTH {
                let mut source = GroupsOfOneSide {
                    groups: TouchedGroups::new(updates)?,
                    reader: MultisetUpdate::read_all(updates)?,
                    sign,
                    view: &view,
                    layout: &layout,
                    first,
                    wanted: 0,
                    is_unaffected: true,
                    record: Vec::new(),
                    copies: 0,
                    queue: Vec::new(),
                    full_at: (budget.range / 4).max(1),
                    abort: &abort,
                };
                let mut cursor = Cursor::new(&mut source, &mut sort_buffer);
                cursor.state_limit = budget.state_limit(true);
                cursor.for_each_group(|group| reduce(group, out.side(sign)))?;
            }
            Ok(())
        })
    }
}

/// The touched groups' records before the step or after it, as their mappers made them.
struct GroupsOfOneSide<'r> {
    groups: TouchedGroups<'r>,
    reader: MultisetReader<'r>,
    sign: Sign,
    view: &'r GroupView,
    layout: &'r KeyLayout,
    /// How many records of each group are shown, and how many more of the current one.
    first: u64,
    wanted: u64,
    /// Whether the last record that others are [streamed past](GroupView::streamed_past) is as it was.
    is_unaffected: bool,
    /// The current record, and how many more copies of it are shown.
    record: Vec<u8>,
    copies: u64,
    queue: Vec<u8>,
    full_at: usize,
    abort: &'r Abort,
}

impl GroupsOfOneSide<'_> {
    /// Moves to the next record that is shown, and returns whether there is one.
    #[inline(always)]
    fn advance(&mut self) -> Result<bool> {
        while self.copies == 0 {
            if self.wanted == 0 {
                if !self.groups.advance()? {
                    return Ok(false);
                }
                self.reader.open(self.groups.key())?;
                let streamed =
                    self.view.streamed_past.filter(|tags| !self.groups.is_changed_in(tags.1));
                streamed.inspect(|tags| self.reader.skip_unchanged(tags.0));
                (self.wanted, self.is_unaffected) = (self.first, true);
            }
            let Some(counted) = self.reader.next()? else {
                self.wanted = 0;
                continue;
            };
            self.copies = counted.count(self.sign).min(self.wanted);
            match self.view.streamed_past {
                Some((_, held)) if counted.tag == held => {
                    self.is_unaffected = counted.staying() > 0
                }
                Some(_) if self.is_unaffected => self.copies -= counted.staying(),
                _ => {}
            }
            self.wanted -= self.copies;
            if self.copies > 0 {
                let (body, tag, mark) = (counted.key.bytes(), counted.tag, counted.group_len);
                let fields = self.view.key_fields[tag];
                let value = fields.map_or(&[][..], |fields| self.layout.starting_at(body, fields));
                self.record.clear();
                self.record.extend_from_slice(&[0; HEADER]);
                counted.key.append_to(&mut self.record);
                let (len, key_len) = (body.len(), body.len() - value.len());
                Header { len, key_len, mark, shared: false, tag }.write(&mut self.record, 0);
            }
        }
        self.copies -= 1;
        Ok(true)
    }
}

impl SortedSource for GroupsOfOneSide<'_> {
    fn next(&mut self, sort_buffer: &mut SortBuffer) -> Result<bool> {
        self.abort.check()?;
        while self.queue.len() < self.full_at && self.advance()? {
            crate::copy::append(&mut self.queue, &self.record);
        }
        sort_buffer.take_sorted(&mut self.queue, 4 * self.full_at)
    }
}
