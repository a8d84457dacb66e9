//! The memory of hash joins' tables, which comes out of the arena.

use super::Job;

/// How many times its likely size a table may come to take, if there is the memory.
const HEADROOM: usize = 8;

/// What has been set aside for one table while it is built.
pub(crate) struct TableRoom {
    /// The most that the table may take.
    pub limit: usize,
    /// What the arena has given up for it.
    reserved: usize,
}

impl TableRoom {
    /// The most that a further table of `job` may take. Processes share no table, and a dataflow that builds
    /// one sets no row aside.
    pub fn available(job: &Job) -> usize {
        let is_alone = job.process.cluster.count() == 1 && job.running.bad_rows.is_none();
        let free = (job.process.budget.arena / 2).saturating_sub(job.hash_tables.get());
        if is_alone { free } else { 0 }
    }

    /// Whether a table of `likely` bytes that cannot pass `most` is likely to fit, though the estimate be low.
    pub fn fits(job: &Job, likely: usize, most: usize) -> bool {
        likely.saturating_add(likely / 3) < most.min(Self::available(job))
    }

    /// Room for such a table, if it [fits](Self::fits). No other may be built until this is [kept](Self::keep).
    pub fn new(job: &Job, likely: usize, most: usize) -> Option<Self> {
        Self::fits(job, likely, most).then(|| {
            let wanted = HEADROOM * likely + job.process.budget.sort_buffer;
            let limit = wanted.min(most).min(Self::available(job));
            Self { limit, reserved: job.process.arena.reserve(limit) }
        })
    }

    /// Keeps the bytes that the table has `used`, and gives the arena back the others.
    pub fn keep(self, job: &Job, used: usize) {
        job.hash_tables.set(job.hash_tables.get() + used);
        job.process.arena.take_back(self.reserved.saturating_sub(used));
    }
}
