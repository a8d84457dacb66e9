//! bykey's batch and batcher for differential dataflow's arrangements.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use differential_dataflow::batcher::{Batcher, Extract};
use differential_dataflow::trace::implementations::spine_fueled::{Merger, SpineBatch};
use timely::progress::frontier::{Antichain, AntichainRef};

use super::Epoch;
use super::block::ShuffleBlock;
use super::flow::SendCredit;
use super::graph::WorkerContext;
use crate::shuffle::{Store, Stretch, range_count};
use crate::{Error, Result};

/// One worker's records of some epochs, by range. A range is sorted when it is read.
#[derive(Clone)]
pub(crate) struct Batch(pub Vec<(Epoch, Rc<Store>)>);

impl SpineBatch for Batch {
    type Time = Epoch;
    type Merger = Concatenation;

    fn len(&self) -> usize {
        self.0.len()
    }
}

/// Stores need no merging: two batches are their epochs in a row.
pub(crate) struct Concatenation(Batch);

impl Merger<Batch> for Concatenation {
    fn new(earlier: &Batch, later: &Batch, _since: AntichainRef<'_, Epoch>) -> Self {
        Self(Batch([&earlier.0[..], &later.0].concat()))
    }

    fn work(&mut self, _earlier: &Batch, _later: &Batch, _fuel: &mut isize) {}

    fn done(self) -> Option<Batch> {
        Some(self.0)
    }
}

/// Puts pages in the store of their epoch, and hands a store over once its epoch has ended.
pub(super) struct PageBatcher {
    context: Rc<WorkerContext>,
    /// One for each mapper.
    windows: Vec<Rc<SendCredit>>,
    stores: BTreeMap<Epoch, Rc<Store>>,
    earliest: Antichain<Epoch>,
}

impl PageBatcher {
    pub fn new(context: Rc<WorkerContext>, windows: Vec<Rc<SendCredit>>) -> Self {
        Self { context, windows, stores: BTreeMap::new(), earliest: Antichain::new() }
    }

    fn take(&mut self, block: &mut ShuffleBlock) -> Result<()> {
        let (page, span, meter) = (block.take_bytes()?, block.span, self.context.meter());
        let window = self.windows.get(span.part).filter(|_| block.sender < self.context.peers);
        let window = window
            .ok_or_else(|| Error::Cluster("another process sent rows of another graph".into()))?;
        let new_store = || Store::new(&self.context.workspace, range_count(&page));
        let (store, len) = (self.stores.entry(block.epoch).or_insert_with(new_store), page.len());
        let added =
            store.insert(Stretch { lane: span.part as u64, from: span.from, to: span.to }, page)?;
        window.acknowledge(block.sender, len);
        meter.rows_arranged.fetch_add(block.rows, Relaxed);
        meter.bytes_arranged.fetch_add(added, Relaxed);
        Ok(())
    }
}

impl Batcher<ShuffleBlock> for PageBatcher {
    fn insert(&mut self, block: &mut ShuffleBlock) {
        self.context.clone().attempt(|| self.take(block));
    }
}

impl Extract for PageBatcher {
    type Time = Epoch;
    type Output = Batch;

    fn extract<'a>(
        &'a mut self,
        upper: AntichainRef<'_, Epoch>,
    ) -> (Option<Batch>, AntichainRef<'a, Epoch>) {
        let ended: Vec<_> =
            self.stores.extract_if(.., |epoch, _| !upper.less_equal(epoch)).collect();
        self.earliest = self.stores.keys().next().copied().into_iter().collect();
        self.context.end_reading();
        ((!ended.is_empty()).then_some(Batch(ended)), self.earliest.borrow())
    }
}
