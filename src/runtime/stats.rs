//! What `--stats` reports.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Process;
use crate::Result;
use crate::cpu_time::{self, Lane};

/// One worker's counts. It adds to them a chunk at a time.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Meter {
    pub rows_read: AtomicU64,
    pub bytes_read: AtomicU64,
    pub rows_rejected: AtomicU64,
    /// What it sent to other workers.
    pub rows_exchanged: AtomicU64,
    pub bytes_exchanged: AtomicU64,
    /// The messages that it sent pages in, also to itself.
    pub messages_sent: AtomicU64,
    /// What it received, also from itself.
    pub rows_arranged: AtomicU64,
    pub bytes_arranged: AtomicU64,
    pub bytes_spilled: AtomicU64,
    /// All that its reducers have started on, and what they have got through.
    #[serde(skip)]
    pub bytes_to_reduce: AtomicU64,
    pub bytes_reduced: AtomicU64,
    /// What it made for outputs, before compression.
    pub rows_written: AtomicU64,
    pub bytes_written: AtomicU64,
    /// From the start until its first arrangement was whole, and from then until it had finished.
    pub read_seconds: Mutex<f64>,
    pub reduce_seconds: Mutex<f64>,
    pub counters: Mutex<BTreeMap<String, u64>>,
    /// Whether it is mapping a sample, whose rows it will map again.
    #[serde(skip)]
    pub is_sampling: AtomicBool,
}

impl Meter {
    /// The sum of one count over some `meters`.
    pub fn sum(meters: &[Self], count: fn(&Self) -> &AtomicU64) -> u64 {
        meters.iter().map(|meter| count(meter).load(Relaxed)).sum()
    }
}

/// The CPU time of one process. It is started and read on the job's own thread, which lists the inputs,
/// plans and commits while no worker runs.
pub(crate) struct CpuMeter {
    process_start: Duration,
    thread_start: Duration,
    /// The busiest lanes of the dataflows so far.
    lanes: Mutex<Duration>,
}

impl CpuMeter {
    pub fn start() -> Self {
        let (process_start, thread_start) = (cpu_time::of_process(), cpu_time::of_thread());
        Self { process_start, thread_start, lanes: Mutex::default() }
    }

    pub fn end_dataflow(&self) {
        *self.lanes.lock().unwrap() += Lane::take_longest();
    }

    /// All seconds so far, and those that only one thread could spend.
    fn read(&self) -> (f64, f64) {
        let serial = cpu_time::of_thread() - self.thread_start + *self.lanes.lock().unwrap();
        ((cpu_time::of_process() - self.process_start).as_secs_f64(), serial.as_secs_f64())
    }
}

/// What the workers of a process have measured of one operator of a plan. They add to it a chunk at a time.
#[derive(Default)]
pub(crate) struct OperatorMeter(Mutex<(Option<u64>, f64)>);

impl OperatorMeter {
    pub fn add_rows(&self, rows: u64) {
        *self.0.lock().unwrap().0.get_or_insert(0) += rows;
    }

    /// Negative `seconds` take back time that another operator has been charged.
    pub fn add_seconds(&self, seconds: f64) {
        self.0.lock().unwrap().1 += seconds;
    }

    /// Its rows, if anything counts them, and its seconds.
    pub fn read(&self) -> (Option<u64>, f64) {
        *self.0.lock().unwrap()
    }
}

/// One line of `--explain`, with what that operator has done.
#[derive(Serialize, Deserialize)]
pub(crate) struct OperatorStats {
    pub id: usize,
    pub name: String,
    /// The `id` of each operator that it reads.
    pub inputs: Vec<usize>,
    /// The rows that it has passed on, if anything counts them.
    pub rows: Option<u64>,
    /// How long workers have spent in it, without its inputs.
    pub seconds: f64,
}

impl OperatorStats {
    /// Adds to `sums` what another worker or process has measured of the same `operators`.
    pub fn add_all(sums: &mut Vec<Self>, operators: Vec<Self>) {
        if sums.is_empty() {
            return *sums = operators;
        }
        for (sum, other) in sums.iter_mut().zip(operators) {
            sum.rows = sum.rows.into_iter().chain(other.rows).reduce(|one, other| one + other);
            sum.seconds += other.seconds;
        }
    }
}

/// The sums over all workers and processes.
#[derive(Serialize)]
struct Totals {
    seconds: f64,
    rows_read: u64,
    bytes_read: u64,
    rows_rejected: u64,
    rows_written: u64,
    bytes_written: u64,
    bytes_exchanged: u64,
    bytes_spilled: u64,
    peak_memory: u64,
}

/// The counts of a whole job.
#[derive(Serialize)]
pub(crate) struct Stats {
    totals: Totals,
    /// Those of the last dataflow.
    operators: Vec<OperatorStats>,
    pub counters: BTreeMap<String, u64>,
    seconds: f64,
    cpu_seconds: f64,
    /// That of the process with the most, since processes run side by side.
    serial_cpu_seconds: f64,
    /// For each process.
    peak_memory: Vec<u64>,
    workers: Vec<Meter>,
}

impl Stats {
    /// Collects them from all processes, each of which thereby says that it has succeeded.
    pub fn gather(process: &Process, own_operators: Vec<OperatorStats>) -> Result<Self> {
        let (mut peak_memory, mut operators) = (Vec::new(), Vec::new());
        let (mut cpu_seconds, mut serial_cpu_seconds) = (0.0, 0.0);
        let own = (super::peak_memory(), process.cpu.read(), own_operators);
        for (peak, (cpu, serial_cpu), own) in process.cluster.all_gather(&own)? {
            cpu_seconds += cpu;
            serial_cpu_seconds = serial_cpu.max(serial_cpu_seconds);
            peak_memory.push(peak);
            OperatorStats::add_all(&mut operators, own);
        }
        for operator in &mut operators {
            // The time that is taken back from an operator is an estimate, and may be too much.
            operator.seconds = (operator.seconds.max(0.0) * 1e6).round() / 1e6;
        }
        let workers = process.cluster.all_gather(&process.meters)?.into_iter().flatten();
        let (workers, mut counters): (Vec<Meter>, _) = (workers.collect(), BTreeMap::new());
        for (name, count) in workers.iter().flat_map(|meter| meter.counters.lock().unwrap().clone())
        {
            *counters.entry(name).or_default() += count;
        }
        let seconds = process.started.elapsed().as_secs_f64();
        let totals = Totals {
            seconds,
            rows_read: Meter::sum(&workers, |meter| &meter.rows_read),
            bytes_read: Meter::sum(&workers, |meter| &meter.bytes_read),
            rows_rejected: Meter::sum(&workers, |meter| &meter.rows_rejected),
            rows_written: Meter::sum(&workers, |meter| &meter.rows_written),
            bytes_written: Meter::sum(&workers, |meter| &meter.bytes_written),
            bytes_exchanged: Meter::sum(&workers, |meter| &meter.bytes_exchanged),
            bytes_spilled: Meter::sum(&workers, |meter| &meter.bytes_spilled),
            peak_memory: peak_memory.iter().sum(),
        };
        Ok(Self {
            totals,
            operators,
            counters,
            seconds,
            cpu_seconds,
            serial_cpu_seconds,
            peak_memory,
            workers,
        })
    }
}
