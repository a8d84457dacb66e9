//! Reads runs of counted records as one multiset, a group at a time.

use super::counted_run::count_of;
use super::delta::Sign;
use super::key_prefix::KeyPrefix;
use super::multiset::MultisetUpdate;
use super::run::{SortedRun, check_keys};
use super::run_reader::{RunPosition, RunReader};
use crate::Result;
use crate::shuffle::{HeldKey, Padded};

/// A run, and what its counts are multiplied by before the step and after it.
pub(super) struct WeightedRun<'r> {
    pub run: &'r SortedRun,
    pub tag: usize,
    pub weights: [i64; 2],
}

/// A record that the multiset has before the step, after it, or both.
#[derive(Clone, Copy)]
pub(crate) struct CountedRecord<'a> {
    pub key: Padded<'a>,
    pub group_len: usize,
    pub tag: usize,
    counts: [i64; 2],
}

impl<'a> CountedRecord<'a> {
    /// What follows the group in its key.
    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        self.key.after(self.group_len).bytes()
    }

    /// What the step adds to its count.
    #[inline(always)]
    pub fn change(&self) -> i64 {
        self.counts[1] - self.counts[0]
    }

    /// The sign and the size of that change.
    #[inline(always)]
    pub fn signed_change(&self) -> (Sign, u64) {
        (if self.change() < 0 { Sign::Removed } else { Sign::Added }, self.change().unsigned_abs())
    }

    /// Its count on one side of the change: before the step for removed rows, and after it for added ones.
    /// Where only a change is read, a removed record was there before and an added one is there after.
    #[inline(always)]
    pub fn count(&self, sign: Sign) -> u64 {
        (self.counts[sign as usize] - self.counts[1].min(0)) as u64
    }

    /// How many of it are there both before the step and after it.
    #[inline(always)]
    pub fn staying(&self) -> u64 {
        self.count(Sign::Removed).min(self.count(Sign::Added))
    }
}

struct Source<'r> {
    run: &'r SortedRun,
    reader: RunReader<'r>,
    tag: usize,
    weights: [i64; 2],
    /// Where the open group starts, if the run has it.
    start: RunPosition,
}

/// Reads groups in ascending order, each any number of times. A group's records come by key, and then by tag.
pub(crate) struct MultisetReader<'r> {
    sources: Vec<Source<'r>>,
    /// The open group and its prefix. With no prefix, none is open or all are.
    group: HeldKey,
    prefix: Option<KeyPrefix>,
    /// The runs that have that group, those with records of it left, and those at the last record shown.
    holders: Vec<usize>,
    unread: Vec<usize>,
    shown: Vec<usize>,
}

#[inline(always)]
fn is_at(reader: &RunReader<'_>, prefix: KeyPrefix, group: &HeldKey) -> bool {
    reader.prefix() == prefix && (prefix.is_whole() || reader.group().equals(group.get()))
}

impl<'r> MultisetReader<'r> {
    /// The `runs` come in order of their tags.
    pub(super) fn new(runs: impl IntoIterator<Item = WeightedRun<'r>>) -> Result<Self> {
        let (runs, start) = (Vec::from_iter(runs), RunPosition::default());
        if let Some(first) = runs.first() {
            let row_limit = first.run.block_store.workspace.budget.row;
            check_keys(runs.iter().map(|own| own.run.long_key), row_limit)?;
        }
        let source = |WeightedRun { run, tag, weights }| {
            Ok(Source { run, reader: RunReader::new(run, start)?, tag, weights, start })
        };
        let sources = runs.into_iter().map(source).collect::<Result<_>>()?;
        let (holders, unread, shown) = Default::default();
        Ok(Self { sources, group: HeldKey::new(), prefix: None, holders, unread, shown })
    }

    /// Has a new reader go through all groups.
    pub fn open_all(&mut self) {
        self.unread.extend(0..self.sources.len());
    }

    /// Moves to the start of `group`, which is the open one or a later one.
    #[inline(always)]
    pub fn open(&mut self, group: Padded<'_>) -> Result<()> {
        let prefix = KeyPrefix::of(group);
        if self.prefix == Some(prefix) && (prefix.is_whole() || group.equals(self.group.get())) {
            for &at in &self.holders {
                let Source { reader, start, .. } = &mut self.sources[at];
                reader.go_to(*start)?;
            }
        } else {
            self.seek(group, prefix)?;
        }
        self.shown.clear();
        self.unread.clear();
        self.holders.iter().for_each(|&at| self.unread.push(at));
        Ok(())
    }

    #[inline(never)]
    fn seek(&mut self, group: Padded<'_>, prefix: KeyPrefix) -> Result<()> {
        self.group.set(group);
        self.prefix = Some(prefix);
        self.holders.clear();
        for (at, Source { reader, start, .. }) in self.sources.iter_mut().enumerate() {
            if reader.prefix() < prefix || (reader.prefix() == prefix && !prefix.is_whole()) {
                reader.seek(group)?;
            }
            if is_at(reader, prefix, &self.group) {
                *start = reader.position();
                self.holders.push(at);
            }
        }
        Ok(())
    }

    /// Opens `group`, and returns whether any run has a record of it.
    #[inline(always)]
    pub fn has(&mut self, group: Padded<'_>) -> Result<bool> {
        self.open(group).map(|()| !self.holders.is_empty())
    }

    /// As [`has`](Self::has), for the runs from before the step.
    #[inline(always)]
    pub fn had(&mut self, group: Padded<'_>) -> Result<bool> {
        self.open(group).map(|()| self.holders.iter().any(|&at| self.sources[at].weights[0] != 0))
    }

    /// Of the group that has just been opened, shows only the change to the records of `tag`.
    pub fn skip_unchanged(&mut self, tag: usize) {
        self.unread.retain(|&at| self.sources[at].tag != tag || self.sources[at].weights[0] == 0);
    }

    /// The open group's next record.
    #[inline(always)]
    pub fn next(&mut self) -> Result<Option<CountedRecord<'_>>> {
        let mut counts = [0; 2];
        while counts == [0; 2] {
            self.step()?;
            if !self.find_least() {
                return Ok(None);
            }
            for &at in &self.shown {
                let Source { reader, weights, .. } = &self.sources[at];
                let count = count_of(reader.record());
                counts = [counts[0] + count * weights[0], counts[1] + count * weights[1]];
            }
            if counts == [0; 2] {
                // The oldest of the runs has to be merged with the later ones for this record to go.
                let Source { run, reader, .. } = &self.sources[self.shown[0]];
                run.wasted.set(run.wasted.get() + reader.record().size() as u64);
            }
        }
        let Source { reader, tag, .. } = &self.sources[self.shown[0]];
        let (key, group_len) = (reader.record().padded_key(), reader.group().len());
        Ok(Some(CountedRecord { key, group_len, tag: *tag, counts }))
    }

    /// Moves past the last record shown.
    #[inline(always)]
    fn step(&mut self) -> Result<()> {
        while let Some(at) = self.shown.pop() {
            let reader = &mut self.sources[at].reader;
            reader.step()?;
            let has_more = match self.prefix {
                Some(prefix) => is_at(reader, prefix, &self.group),
                None => reader.prefix() != KeyPrefix::END,
            };
            if !has_more {
                self.unread.retain(|&other| other != at);
            }
        }
        Ok(())
    }

    /// Lists the runs that are at the least record in `shown`, and returns whether there is one.
    #[inline(always)]
    fn find_least(&mut self) -> bool {
        let Some((&first, others)) = self.unread.split_first() else { return false };
        let mut least = &self.sources[first];
        self.shown.push(first);
        for &at in others {
            let rival = &self.sources[at];
            let order = rival.reader.prefix().cmp(&least.reader.prefix()).then_with(|| {
                let [ours, theirs] = [rival, least].map(|own| own.reader.record().key());
                ours.cmp(theirs).then(rival.tag.cmp(&least.tag))
            });
            if order.is_lt() {
                self.shown.clear();
                least = rival;
            }
            if order.is_le() {
                self.shown.push(at);
            }
        }
        true
    }
}

/// The groups in which a step changes any of some multisets, in order.
pub(crate) struct TouchedGroups<'r> {
    /// For each multiset, its change if it has one, and whether that is at the current group.
    changes: Vec<(Option<RunReader<'r>>, bool)>,
    group: HeldKey,
    prefix: KeyPrefix,
}

impl<'r> TouchedGroups<'r> {
    pub fn new(updates: &'r [MultisetUpdate]) -> Result<Self> {
        let change = |update: &'r MultisetUpdate| {
            let reader =
                update.change.as_ref().map(|run| RunReader::new(run, RunPosition::default()));
            Ok((reader.transpose()?, false))
        };
        let changes = updates.iter().map(change).collect::<Result<_>>()?;
        Ok(Self { changes, group: HeldKey::new(), prefix: KeyPrefix::END })
    }

    /// Moves to the next group, and returns whether there is one.
    #[inline(always)]
    pub fn advance(&mut self) -> Result<bool> {
        let Self { changes, group, prefix } = self;
        for (reader, has_group) in &mut *changes {
            while let Some(own) = reader.as_mut().filter(|_| *has_group) {
                own.step()?;
                *has_group = is_at(own, *prefix, group);
            }
            reader.take_if(|own| own.prefix() == KeyPrefix::END);
        }
        let readers = changes.iter().filter_map(|change| change.0.as_ref());
        let least = readers.min_by(|a, b| {
            let by_whole_keys = || a.group().bytes().cmp(b.group().bytes());
            a.prefix().cmp(&b.prefix()).then_with(by_whole_keys)
        });
        let Some(least) = least else { return Ok(false) };
        group.set(least.group());
        *prefix = least.prefix();
        for (reader, has_group) in changes {
            *has_group = reader.as_ref().is_some_and(|own| is_at(own, *prefix, group));
        }
        Ok(true)
    }

    #[inline(always)]
    pub fn key(&self) -> Padded<'_> {
        self.group.get()
    }

    /// Whether the step changes the group in the multiset at `index`.
    #[inline(always)]
    pub fn is_changed_in(&self, index: usize) -> bool {
        self.changes[index].1
    }
}
