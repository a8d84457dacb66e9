//! The batch and batcher of an arrangement that bykey's own reducers read. `trace` has those that
//! differential's operators read.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;

use differential_dataflow::batcher::{Batcher, Extract};
use differential_dataflow::trace::implementations::spine_fueled::{Merger, SpineBatch};
use timely::progress::frontier::{Antichain, AntichainRef};

use super::Epoch;
use super::block::{COPIES, ShuffleBlock};
use super::flow::SendCredit;
use super::graph::WorkerContext;
use crate::shuffle::{Store, Stretch, range_count};
use crate::{Error, Result};

/// One worker's records of some epochs, by range. A range is sorted when it is read.
#[derive(Clone)]
pub(crate) struct StoreBatch(pub Vec<(Epoch, Rc<Store>)>);

impl SpineBatch for StoreBatch {
    type Time = Epoch;
    type Merger = Concatenation;

    fn len(&self) -> usize {
        self.0.len()
    }
}

/// Stores need no merging: two batches are their epochs in a row.
pub(crate) struct Concatenation(StoreBatch);

impl Merger<StoreBatch> for Concatenation {
    fn new(earlier: &StoreBatch, later: &StoreBatch, _since: AntichainRef<'_, Epoch>) -> Self {
        Self(StoreBatch([&earlier.0[..], &later.0].concat()))
    }

    fn work(&mut self, _earlier: &StoreBatch, _later: &StoreBatch, _fuel: &mut isize) {}

    fn done(self) -> Option<StoreBatch> {
        Some(self.0)
    }
}

/// Puts pages in the store of their epoch, and hands a store over once its epoch has ended.
pub(super) struct PageBatcher {
    context: Rc<WorkerContext>,
    /// One for each mapper.
    send_credits: Vec<Rc<SendCredit>>,
    stores: BTreeMap<Epoch, Rc<Store>>,
    earliest: Antichain<Epoch>,
}

impl PageBatcher {
    pub fn new(context: Rc<WorkerContext>, send_credits: Vec<Rc<SendCredit>>) -> Self {
        Self { context, send_credits, stores: BTreeMap::new(), earliest: Antichain::new() }
    }

    fn take(&mut self, block: &mut ShuffleBlock) -> Result<()> {
        let send_credit = self
            .send_credits
            .get(block.span.part % COPIES)
            .filter(|_| block.sender < self.context.peers);
        let send_credit = send_credit.cloned().ok_or_else(|| {
            Error::Cluster(
                "another process sent rows that belong to a different graph; every process must \
                 run the same program with the same arguments"
                    .into(),
            )
        })?;
        let weight = block.weight();
        block.further.drain(..).try_for_each(|mut page| self.store(&mut page))?;
        self.store(block)?;
        send_credit.acknowledge(block.sender, weight);
        Ok(())
    }

    fn store(&mut self, block: &mut ShuffleBlock) -> Result<()> {
        let (page, span, meter) = (block.take_bytes()?, block.span, self.context.meter());
        let new_store = || Store::new(&self.context.workspace, range_count(&page));
        let store = self.stores.entry(block.epoch).or_insert_with(new_store);
        let added = store
            .insert(Stretch { mapper: span.part as u64, from: span.from, to: span.to }, page)?;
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
    type Output = StoreBatch;

    fn extract<'a>(
        &'a mut self,
        upper: AntichainRef<'_, Epoch>,
    ) -> (Option<StoreBatch>, AntichainRef<'a, Epoch>) {
        let ended: Vec<_> =
            self.stores.extract_if(.., |epoch, _| !upper.less_equal(epoch)).collect();
        self.earliest = self.stores.keys().next().copied().into_iter().collect();
        self.context.end_reading();
        ((!ended.is_empty()).then_some(StoreBatch(ended)), self.earliest.borrow())
    }
}
