//! What the workers of one process share.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use super::stats::CpuMeter;
use super::{Cluster, Meter, Progress, Running, default_temp_dir, free_memory, open_file_limit};
use crate::memory::{Arena, Budget, Buffer};
use crate::{Abort, Error, Result, storage};

/// The descriptors that a process needs, and that each worker adds.
const FILES_FOR_PROCESS: u64 = 28;
const FILES_FOR_WORKER: u64 = 6;

/// What HDFS or S3 adds to the least budget: the clients, their connections and the smallest buffers.
const MEMORY_FOR_STORES: usize = 30 << 20;

/// One process of a job. All have the same budget.
pub(crate) struct Process {
    pub cluster: Arc<Cluster>,
    pub abort: Abort,
    pub budget: Budget,
    pub arena: Arena,
    pub temp_dir: PathBuf,
    pub started: Instant,
    pub cpu: CpuMeter,
    /// One for each of its workers.
    pub meters: Vec<Meter>,
    /// Whether `--stats` wants counts that take work of their own.
    pub counts_rows: bool,
    /// The raw input bytes that it has read.
    pub progress: Arc<AtomicU64>,
    pub stages: Progress,
}

impl Process {
    /// Agrees on a budget with the other processes: the least that any can afford.
    pub fn new(running: &Running, cluster: Arc<Cluster>, abort: Abort) -> Result<Self> {
        let (started, cpu) = (Instant::now(), CpuMeter::start());
        use_storage_settings(running, &cluster);
        let sharing = running.cluster.processes_here()?;
        let memory = running.memory.unwrap_or_else(|| free_memory() / 2 / sharing as u64) as usize;
        let workers = running.workers.unwrap_or_else(|| {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            let by_files = open_file_limit().saturating_sub(FILES_FOR_PROCESS) / FILES_FOR_WORKER;
            let for_stores = if expects_a_store() { MEMORY_FOR_STORES } else { 0 };
            let usable = memory.saturating_sub(cluster.memory_reserve(cores) + for_stores);
            (cores / sharing).min(Budget::most_workers(usable)).min(by_files as usize).max(1)
        });
        let offers = cluster.all_gather(&(workers, memory, running.stats.is_some()))?;
        // Process 0 writes the statistics, and the others may not have been given the flag.
        let counts_rows = offers[0].2;
        let (workers, memory) =
            offers.into_iter().fold((workers, memory), |a, b| (a.0.min(b.0), a.1.min(b.1)));
        let budget = running
            .budget
            .map_or_else(|| Budget::new(memory, cluster.memory_reserve(workers), workers), Ok)?;

        let temp_dir = running.temp_dir.clone().unwrap_or_else(default_temp_dir);
        if running.temp_dir.is_some() && !temp_dir.is_dir() {
            return Err(Error::Usage(format!(
                "--temp-dir {} is not a directory",
                temp_dir.display()
            )));
        }
        let with_stores =
            Budget::new(memory, cluster.memory_reserve(workers) + MEMORY_FOR_STORES, workers);
        let refusal = with_stores.err().filter(|_| running.budget.is_none());
        storage::set_buffers(budget.transfer_buffers(), refusal.map(|error| error.to_string()));
        Buffer::keep_spares_for(budget.workers);
        let (arena, meters) = (
            Arena::new(budget.arena, budget.workers)?,
            (0..budget.workers).map(|_| Meter::default()).collect(),
        );
        Ok(Self {
            cluster,
            abort,
            budget,
            arena,
            temp_dir,
            started,
            cpu,
            meters,
            counts_rows,
            progress: Arc::default(),
            stages: Progress::default(),
        })
    }

    /// Under a small budget, gives back the code and the freed heap of the steps so far.
    pub fn release_idle_memory(&self) {
        if self.budget.is_tight() {
            crate::memory::trim_heap();
            crate::memory::release_code_pages();
        }
    }

    /// The input bytes read, and the record bytes that reducers have started on and finished, in this process.
    pub fn advance(&self) -> [u64; 4] {
        let to_reduce = Meter::sum(&self.meters, |meter| &meter.bytes_to_reduce);
        let reduced = Meter::sum(&self.meters, |meter| &meter.bytes_reduced);
        [self.progress.load(Relaxed), to_reduce, reduced, 0]
    }
}

/// Whether the job seems to use HDFS or S3. The workers are counted before it opens anything.
fn expects_a_store() -> bool {
    storage::uses_a_store()
        || std::env::args_os().any(|word| storage::mentions_a_store(&word.to_string_lossy()))
}

/// Applies `--s3-auth`. A process that was launched on another host has none of the launcher's
/// environment, so it takes the settings for stores from process 0.
fn use_storage_settings(running: &Running, cluster: &Cluster) {
    storage::set_s3_auth(running.s3_auth);
    if running.cluster.hosts.is_some() && running.cluster.process.is_none() {
        cluster.share_storage_settings();
    }
}
