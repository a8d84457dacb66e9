//! What `--stats` reports.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;

use serde::{Deserialize, Serialize};

use super::{Process, peak_memory};
use crate::Result;

/// One worker's counts. It adds to them a chunk at a time.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Meter {
    pub rows_read: AtomicU64,
    pub bytes_read: AtomicU64,
    pub rows_rejected: AtomicU64,
    /// What it sent to other workers.
    pub rows_exchanged: AtomicU64,
    pub bytes_exchanged: AtomicU64,
    /// What it received, also from itself.
    pub rows_arranged: AtomicU64,
    pub bytes_arranged: AtomicU64,
    pub bytes_spilled: AtomicU64,
    pub bytes_reduced: AtomicU64,
    /// What it made for outputs, before compression.
    pub rows_written: AtomicU64,
    pub bytes_written: AtomicU64,
    /// From the start until its first arrangement was whole, and from then until it had finished.
    pub read_seconds: Mutex<f64>,
    pub reduce_seconds: Mutex<f64>,
    pub counters: Mutex<BTreeMap<String, u64>>,
}

/// The counts of a whole job.
#[derive(Serialize)]
pub(crate) struct Stats {
    seconds: f64,
    /// For each process.
    peak_memory: Vec<u64>,
    workers: Vec<Meter>,
    pub counters: BTreeMap<String, u64>,
}

impl Stats {
    /// Collects them from all processes, each of which thereby says that it has succeeded.
    pub fn gather(process: &Process) -> Result<Self> {
        let peak_memory = process.cluster.all_gather(&peak_memory())?;
        let workers = process.cluster.all_gather(&process.meters)?.into_iter().flatten();
        let (workers, mut counters): (Vec<Meter>, _) = (workers.collect(), BTreeMap::new());
        for (name, count) in workers.iter().flat_map(|meter| meter.counters.lock().unwrap().clone())
        {
            *counters.entry(name).or_default() += count;
        }
        Ok(Self {
            seconds: process.started.elapsed().as_secs_f64(),
            peak_memory,
            workers,
            counters,
        })
    }
}
