//! How `--memory` is shared out.

use bytesize::ByteSize;

use crate::{Error, Result};

const MIB: usize = 1 << 20;

/// The program, its stacks and the plan.
const PROCESS: usize = 10 * MIB;

/// What a job that runs much of the program has resident beyond that. The least budget has room for it.
const FURTHER_CODE: usize = 2 * MIB;

/// A worker's chunks, bitmaps, map output and unacknowledged pages. Its sort buffer comes on top.
const WORKER: usize = 10 * MIB;

/// The least with which a worker runs: its buffers, the smallest sort buffer and some of the arena.
const LEAST_FOR_WORKER: usize = 20 * MIB;

/// A worker's share of memory has room for this many of the longest row. A live join holds fourteen at
/// once, beside the runs that fill over half of the share.
const ROWS_FOR_WORKER: usize = 32;

/// The row limit of any budget. A worker's own buffers have room for the least.
const ROW_LIMITS: (usize, usize) = (5 * MIB / 4, 64 * MIB);

/// The sizes of everything in a process that grows with the data, in bytes.
///
/// [`Budget::new`] derives them from a memory limit. No size changes a job's result.
#[derive(Clone, Copy, Debug)]
pub struct Budget {
    /// Threads that run the graph.
    pub workers: usize,
    /// Arranged rows in memory; the rest are spilled.
    pub arena: usize,
    /// Text that a worker reads, maps or writes at a time.
    pub chunk: usize,
    /// What sampling aims to put in a range, so that it is sorted in cache.
    pub range: usize,
    /// The most that a worker sorts at once. A larger range is split again.
    pub sort_buffer: usize,
    /// The send credit: what a worker may have sent that its receivers have not yet acknowledged.
    pub window: usize,
    /// The longest row.
    pub row: usize,
}

/// The sizes of the buffers between a process and HDFS or S3, in bytes.
#[derive(Clone, Copy)]
pub(crate) struct TransferBuffers {
    /// Ranges that are fetched before a worker asks for them.
    pub read_ahead: usize,
    /// The starts of files, kept from when they were examined.
    pub file_heads: usize,
    /// Blocks on their way to a store.
    pub upload: usize,
}

impl TransferBuffers {
    pub const LEAST: Self = Self { read_ahead: 2 * MIB, file_heads: MIB, upload: 5 * MIB };

    /// The usual size of a request. Smaller ones cost the store more, and larger ones fewer in flight.
    pub fn request(&self) -> u64 {
        (self.read_ahead / 16).clamp(MIB, 4 * MIB) as u64
    }

    /// How far one input is fetched ahead. The rest is for a job's other inputs.
    pub fn input_ahead(&self) -> u64 {
        self.read_ahead as u64 / 2
    }

    /// How far a file that is read in order is fetched ahead. Each worker may be reading one.
    #[cfg(any(feature = "hdfs", feature = "s3"))]
    pub fn stream_ahead(&self) -> u64 {
        (self.read_ahead / 4).min(32 * MIB) as u64
    }

    /// How many connections may be fetching. Each has a buffer of up to half a megabyte.
    pub fn connections(&self) -> usize {
        (self.read_ahead / (MIB / 2)).clamp(8, 64)
    }
}

impl Budget {
    /// The most workers that `memory` can keep.
    pub fn most_workers(memory: usize) -> usize {
        memory.saturating_sub(PROCESS) / LEAST_FOR_WORKER
    }

    /// Shares out `memory`, of which the network takes `reserved`, or refuses it as too little.
    pub fn new(memory: usize, reserved: usize, workers: usize) -> Result<Self> {
        if workers > Self::most_workers(memory.saturating_sub(reserved)) {
            let needed = (PROCESS + reserved + workers * LEAST_FOR_WORKER).div_ceil(MIB);
            let fewer = if workers > 1 { ", or lower --workers" } else { "" };
            return Err(Error::Usage(format!(
                "{} of memory is too little for {workers} worker(s); give --memory {needed}M or more{fewer}",
                ByteSize(memory as u64)
            )));
        }
        let sort_buffer = (memory / workers / 16).clamp(MIB, 16 * MIB);
        // A sort buffer's sort entries take as much again as its records.
        let buffers = PROCESS + FURTHER_CODE + reserved + workers * (WORKER + 2 * sort_buffer);
        // A link's buffers are a megabyte each, and grow to hold the longest row that crosses it.
        let rows = workers * ROWS_FOR_WORKER + reserved / MIB;
        Ok(Self {
            workers,
            // The rest is slack for page tables, indexes and the allocator.
            arena: memory.saturating_sub(buffers) / 32 * 31,
            chunk: MIB,
            range: MIB / 2,
            sort_buffer,
            window: 2 * MIB,
            row: (memory / rows).clamp(ROW_LIMITS.0, ROW_LIMITS.1),
        })
    }

    /// The buffers of a job that uses HDFS or S3, which come out of the arena.
    pub(crate) fn transfer_buffers(&self) -> TransferBuffers {
        let least = TransferBuffers::LEAST;
        // Enough for each worker to move a gigabyte a second through round trips of 30 ms.
        let share = (self.arena / 6).min(64 * MIB * self.workers.min(16));
        TransferBuffers {
            read_ahead: share.max(least.read_ahead),
            file_heads: (share / 4).max(least.file_heads),
            upload: (share / 2).max(least.upload),
        }
    }

    /// All that a job takes for using HDFS or S3: those buffers, the clients, and for each worker the
    /// request that it waits for and the block that it fills.
    pub(crate) fn transfer_memory(&self) -> usize {
        const CLIENTS: usize = 12 * MIB;
        let buffers @ TransferBuffers { read_ahead, file_heads, upload } = self.transfer_buffers();
        let for_worker = buffers.request() as usize + TransferBuffers::LEAST.upload;
        CLIENTS
            + buffers.connections() * MIB / 2
            + read_ahead
            + file_heads
            + upload
            + self.workers * for_worker
    }

    /// Whether its slack is too little for the code that only runs before the workers start.
    pub(crate) fn is_tight(&self) -> bool {
        self.arena < 256 * MIB
    }

    /// Whether it is so near the least budget that the arena has nothing to give up.
    pub(crate) fn is_cramped(&self) -> bool {
        self.arena < 8 * self.workers * self.chunk
    }

    /// The most that a reducer may keep of one group's cells. A live job copies them twice as often.
    pub(crate) fn state_limit(&self, is_live: bool) -> usize {
        const HEADERS: usize = 4 << 10;
        self.row * if is_live { 2 } else { 4 } + HEADERS
    }
}
