//! The records that one worker keeps for one input of a stage, and what a step does to them.
//!
//! Each step adds a run of signed counts. Between steps, runs of like size are merged, so a key is looked
//! up in a few runs however many epochs there have been, and a retracted record frees its space.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use super::block_store::BlockStore;
use super::counted_run::CountedRunBuilder;
use super::multiset_reader::{MultisetReader, WeightedRun};
use super::run::SortedRun;
use crate::Result;

/// A run is merged with the later ones unless it is over this many times as large as all of them.
const RUN_RATIO: u64 = 2;

pub(crate) struct Multiset {
    block_store: Rc<BlockStore>,
    /// The records after the last step, oldest run first.
    runs: Vec<Rc<SortedRun>>,
    /// Records that have arrived, and that the stage has not yet been shown.
    arrived: Vec<Rc<SortedRun>>,
    /// The records of each epoch that will leave its window, which are then retracted as they are.
    expiring: VecDeque<(u64, Rc<SortedRun>)>,
    /// If no record is ever retracted, how many of each group are read.
    first: Option<usize>,
}

/// A [`Multiset`] before and after a step.
pub(crate) struct MultisetUpdate {
    multiset: Rc<RefCell<Multiset>>,
    pub(super) before: Vec<Rc<SortedRun>>,
    pub(super) change: Option<Rc<SortedRun>>,
}

impl Multiset {
    /// An empty one. If no record is ever retracted, it may keep only the `first` of each group.
    pub fn new(block_store: &Rc<BlockStore>, first: Option<usize>) -> Rc<RefCell<Self>> {
        let (runs, arrived, expiring) = Default::default();
        let block_store = Rc::clone(block_store);
        Rc::new(Self { block_store, runs, arrived, expiring, first }.into())
    }

    /// Takes a `run` for the next update. If that has an `epoch`, it is retracted when the epoch expires.
    pub fn receive(&mut self, run: Rc<SortedRun>, epoch: Option<u64>) {
        self.expiring.extend(epoch.map(|epoch| (epoch, Rc::clone(&run))));
        self.arrived.push(run);
    }

    /// Merges the runs that are of like size, and any in which readers have passed more retracted records
    /// than a merge reads. The first records of a group in a sliding window are often retracted ones.
    pub fn compact(&mut self) -> Result<()> {
        for runs in [&mut self.runs, &mut self.arrived] {
            let wasteful = runs.iter().position(|run| run.wasted.get() > run.bytes());
            let mut from = wasteful.unwrap_or(runs.len());
            let mut bytes: u64 = runs[from..].iter().map(|run| run.bytes()).sum();
            while from > 0 && (bytes == 0 || runs[from - 1].bytes() <= RUN_RATIO * bytes) {
                from -= 1;
                bytes += runs[from].bytes();
            }
            let merged = merge(&runs.split_off(from), &[], self.first)?;
            runs.extend(merged);
        }
        Ok(())
    }
}

/// One run of the `added` records less the `removed` ones, unless none is left.
fn merge(
    added: &[Rc<SortedRun>],
    removed: &[Rc<SortedRun>],
    first: Option<usize>,
) -> Result<Option<Rc<SortedRun>>> {
    let block_store = match (added, removed) {
        ([] | [_], []) => return Ok(added.first().cloned()),
        ([run, ..], _) | (_, [run, ..]) => &run.block_store,
    };
    let bytes = added.iter().chain(removed).map(|run| run.bytes()).sum();
    let signed = added.iter().map(|run| (run, 1)).chain(removed.iter().map(|run| (run, -1)));
    let mut reader = MultisetReader::new(signed.map(|(run, sign)| WeightedRun {
        run,
        tag: 0,
        weights: [0, sign],
    }))?;
    let mut merged = CountedRunBuilder::new(block_store, bytes, first);
    reader.open_all();
    while let Some(entry) = reader.next()? {
        merged.push(entry.key.bytes(), entry.group_len, entry.change())?;
    }
    merged.finish()
}

impl MultisetUpdate {
    /// The update that leaves `multiset` as it is.
    pub fn unchanged(multiset: &Rc<RefCell<Multiset>>) -> Self {
        Self { multiset: Rc::clone(multiset), before: multiset.borrow().runs.clone(), change: None }
    }

    /// Adds the runs that `multiset` has received, and retracts the epochs before the `oldest`. Unless it
    /// `is_kept`, the multiset stays empty and only the change is of use.
    pub fn new(
        multiset: &Rc<RefCell<Multiset>>,
        oldest: Option<u64>,
        is_kept: bool,
    ) -> Result<Self> {
        let (unchanged, mut own) = (Self::unchanged(multiset), multiset.borrow_mut());
        let expired = own.expiring.partition_point(|&(epoch, _)| Some(epoch) < oldest);
        let expired: Vec<_> = own.expiring.drain(..expired).map(|(_, run)| run).collect();
        let change = merge(&std::mem::take(&mut own.arrived), &expired, own.first)?;
        own.runs.extend(change.clone().filter(|_| is_kept));
        Ok(Self { change, ..unchanged })
    }

    /// Reads the records of all `updates`, before and after the step. A record's tag is its update's place.
    pub fn read_all(updates: &[Self]) -> Result<MultisetReader<'_>> {
        MultisetReader::new(updates.iter().enumerate().flat_map(|(tag, update)| {
            let before =
                update.before.iter().map(move |run| WeightedRun { run, tag, weights: [1, 1] });
            before.chain(update.weighted_change(tag))
        }))
    }

    /// Reads its records, before and after the step.
    pub fn read(&self) -> Result<MultisetReader<'_>> {
        Self::read_all(std::slice::from_ref(self))
    }

    /// Reads only the records that the step removes and adds.
    pub fn read_change(&self) -> Result<MultisetReader<'_>> {
        MultisetReader::new(self.weighted_change(0))
    }

    fn weighted_change(&self, tag: usize) -> Option<WeightedRun<'_>> {
        self.change.as_ref().map(|run| WeightedRun { run, tag, weights: [0, 1] })
    }

    /// Shows `visit` some keys of the change, or of the `whole`, each with the bytes that it stands for.
    pub fn sample(&self, is_whole: bool, mut visit: impl FnMut(&[u8], f64)) -> Result<()> {
        let mut runs = self.before.iter().filter(|_| is_whole).chain(&self.change);
        runs.try_for_each(|run| {
            run.sample(super::delta::SAMPLED_KEYS, |record, bytes| visit(record.key(), bytes))
        })
    }

    /// A builder of changes that the stage itself makes to the multiset.
    pub fn builder(&self) -> CountedRunBuilder {
        let bytes = self.before.first().map_or(0, |run| run.bytes());
        CountedRunBuilder::new(&self.multiset.borrow().block_store, bytes, None)
    }

    /// Keeps what such a `builder` has been given, for later steps.
    pub fn keep(&self, builder: CountedRunBuilder) -> Result<()> {
        builder.finish().map(|run| self.multiset.borrow_mut().runs.extend(run))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::live::state::Sign;
    use crate::memory::{Arena, Budget};
    use crate::shuffle::{PADDING, Padded, Workspace};

    const WINDOW: u64 = 100;
    const EPOCH_ROWS: usize = 20;

    /// Each key is a group of one byte, its epoch and its number. So a group's first keys leave first.
    #[test]
    fn a_sliding_window_reads_as_its_model_and_its_state_stays_flat() {
        let budget = Budget { range: 4096, ..Budget::new(64 << 20, 0, 1).unwrap() };
        let arena = Arena::new(16 << 10, 1).unwrap();
        let workspace = Workspace::new(budget, arena, Default::default(), std::env::temp_dir());
        let block_store = BlockStore::new(&workspace);
        let (multiset, mut random) =
            (Multiset::new(&block_store, None), fastrand::Rng::with_seed(1));
        let (mut model, mut passed) = (BTreeMap::<[u8; 4], u64>::new(), 0);
        for epoch in 0..1000_u64 {
            let [high, low] = (epoch as u16).to_be_bytes();
            let mut keys = [(); EPOCH_ROWS].map(|()| [random.u8(..2), high, low, random.u8(..16)]);
            keys.sort();
            let mut builder = CountedRunBuilder::new(&block_store, 0, None);
            keys.iter().for_each(|key| builder.push(key, 1, 1).unwrap());
            multiset.borrow_mut().receive(builder.finish().unwrap().unwrap(), Some(epoch));

            let (before, oldest) = (model.clone(), (epoch + 1).saturating_sub(WINDOW));
            keys.into_iter().for_each(|key| *model.entry(key).or_default() += 1);
            model.retain(|key, _| u64::from(u16::from_be_bytes([key[1], key[2]])) >= oldest);
            let update = MultisetUpdate::new(&multiset, Some(oldest), true).unwrap();
            let wasted = || update.before.iter().map(|run| run.wasted.get()).sum::<u64>();
            passed -= wasted() as i64;
            for (sign, expected) in [(Sign::Removed, &before), (Sign::Added, &model)] {
                // Most steps read only the start of a group, as `min` does.
                let wanted = if epoch % 100 == 0 { usize::MAX } else { 1 };
                let (mut reader, mut read) = (update.read().unwrap(), Vec::new());
                reader.open(Padded::new(&[1; 1 + PADDING], 1)).unwrap();
                while read.len() < wanted
                    && let Some(record) = reader.next().unwrap()
                {
                    read.push((record.key.bytes().to_vec(), record.count(sign)));
                    read.pop_if(|last| last.1 == 0);
                }
                let expected =
                    expected.range([1, 0, 0, 0]..).map(|(key, &count)| (key.to_vec(), count));
                assert_eq!(read, Vec::from_iter(expected.take(wanted)), "epoch {epoch}");
            }
            passed += wasted() as i64;

            multiset.borrow_mut().compact().unwrap();
            let runs = &multiset.borrow().runs;
            let bytes: u64 = runs.iter().map(|run| run.bytes()).sum();
            assert!(
                runs.len() <= 7 && bytes <= 2 * 9 * WINDOW * EPOCH_ROWS as u64,
                "epoch {epoch}"
            );
        }
        // An epoch passes under a tenth of the window's bytes.
        assert!(passed / 1000 < 9 * WINDOW as i64 * EPOCH_ROWS as i64 / 10, "{passed}");
    }
}
