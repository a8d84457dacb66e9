//! Runs of records that each have a signed count. Together, some such runs are a multiset.
//!
//! ```text
//! key      group │ whatever orders the group's rows │ the row
//! value    the count: one byte, or else eight
//! ```

use std::rc::Rc;

use super::block_store::BlockStore;
use super::run::SortedRun;
use super::run_builder::{KeepPolicy, RunBuilder};
use crate::memory::free_if_long;
use crate::shuffle::{HEADER, Header, PADDING, Record};
use crate::{Result, copy};

#[inline(always)]
pub(super) fn count_of(record: Record<'_>) -> i64 {
    match record.value() {
        &[count] => (count as i8).into(),
        count => i64::from_le_bytes(count.try_into().expect("a count has one byte or eight")),
    }
}

/// Makes a run of keys that come in order. It adds up the counts of equal ones, and drops those of 0.
pub(crate) struct CountedRunBuilder {
    builder: RunBuilder,
    /// Room for a header, and the last key.
    record: Vec<u8>,
    group_len: usize,
    count: i64,
}

impl CountedRunBuilder {
    /// For about `bytes` of records. It may keep only the `first` keys of each group.
    pub fn new(block_store: &Rc<BlockStore>, bytes: u64, first: Option<usize>) -> Self {
        let keep_policy = first.map_or(KeepPolicy::All, KeepPolicy::First);
        let builder = RunBuilder::new(block_store, bytes, keep_policy, None);
        Self { builder, record: vec![0; HEADER], group_len: 0, count: 0 }
    }

    /// Adds `count` to `key`, whose first `group_len` bytes are its group.
    #[inline(always)]
    pub fn push(&mut self, key: &[u8], group_len: usize, count: i64) -> Result<()> {
        debug_assert!(self.record[HEADER..] <= *key);
        if self.record[HEADER..] != *key {
            self.flush()?;
            self.record.clear();
            free_if_long(&mut self.record);
            self.record.extend_from_slice(&[0; HEADER]);
            copy::append(&mut self.record, key);
        }
        (self.group_len, self.count) = (group_len, self.count + count);
        Ok(())
    }

    /// The run, unless it is empty.
    pub fn finish(mut self) -> Result<Option<Rc<SortedRun>>> {
        self.flush()?;
        Ok(self.builder.finish()?.map(Rc::new))
    }

    #[inline(always)]
    fn flush(&mut self) -> Result<()> {
        let (count, record) = (std::mem::take(&mut self.count), &mut self.record);
        let key_len = record.len() - HEADER;
        match i8::try_from(count) {
            Ok(0) => return Ok(()),
            Ok(count) => record.push(count as u8),
            Err(_) => record.extend_from_slice(&count.to_le_bytes()),
        }
        let len = record.len() - HEADER;
        Header { len, key_len, mark: self.group_len, shared: false, tag: 0 }.write(record, 0);
        record.extend_from_slice(&[0; PADDING]);
        self.builder.push(Record::at(record, 0))
    }
}
