//! An output, and the way from a worker's text to its files.
//!
//! ```text
//! piece ─► wait for its turn ─► [reducer] ─► cut into blocks ─► encode ─► storage
//!          order.rs             reducer.rs   part.rs            format/
//! ```

mod column_type;
mod encoding;
mod format;
mod options;
mod order;
mod part;
mod partition_by;
mod reducer;
mod segment;
mod sequenced;
mod shape;

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

pub use column_type::ColumnType;
use encoding::FileEncoding;
pub(crate) use format::TypedOutput;
pub use options::WriteOptions;
pub(crate) use order::OutputPiece;
use order::PartQueue;
pub(crate) use partition_by::{PartitionBy, append_other_cells};
pub(crate) use segment::Segment;
pub use shape::Shape;

use super::Input;
use super::input::Skipped;
use crate::format::text::Dialect;
use crate::storage::{self, OutputCommitter, OutputRole, Target};
use crate::{Abort, Result};

/// How often a reducer's line is held on its way into a container.
const LINE_COPIES: usize = 5;

/// Where a job's rows go: standard output, a file, or a directory of parts. Clones share it.
#[derive(Clone)]
pub struct Output(Arc<OutputState>);

struct OutputState {
    target: Target,
    /// Set in each process that writes any of it.
    committer: OnceLock<Box<dyn OutputCommitter>>,
    encoding: Arc<FileEncoding>,
    partition_by: Option<Arc<PartitionBy>>,
    reducer: Option<String>,
    keeps_comments: bool,
    row_limit: usize,
    /// A partitioned output has one, for the large partitions of this process.
    parts: Vec<PartQueue>,
    /// Whether this process has begun to write it.
    has_rows: AtomicBool,
    abort: Abort,
}

impl Output {
    /// Settles the output's format and place, and touches nothing.
    pub(crate) fn plan(
        path: Option<&Path>,
        options: &WriteOptions,
        shape: &Shape,
        row_limit: usize,
        abort: Abort,
    ) -> Result<Self> {
        // An unknown scheme is reported before any fault in the options.
        path.map(storage::of).transpose()?;
        let partition_by = options.partition_by(shape)?;
        let encoding = Arc::new(options.encoding(path, shape, partition_by.as_ref())?);
        let target = options.target(path, &encoding)?;
        let count = if let Target::Parts { count: Some(count), .. } = target { count } else { 1 };
        let (parts, reducer) =
            ((0..count).map(|_| PartQueue::default()).collect(), shape.reducer.clone());
        Ok(Self(Arc::new(OutputState {
            target,
            committer: OnceLock::new(),
            encoding,
            partition_by,
            reducer,
            keeps_comments: options.keeps_comments(path, shape),
            row_limit,
            parts,
            has_rows: false.into(),
            abort,
        })))
    }

    /// Makes ready to write, and returns where other processes' parts go. Only the reader of a job's
    /// main output may leave early. `for_other_users` if some of the processes run as such.
    pub(crate) fn prepare(&self, is_main: bool, for_other_users: bool) -> Result<Option<&Path>> {
        let role = if is_main { OutputRole::Main } else { OutputRole::Secondary };
        let committer = self.0.target.create(role)?;
        if for_other_users {
            committer.admit_other_users()?;
        }
        Ok(self.0.committer.get_or_init(|| committer).staging())
    }

    /// Makes ready to write parts to process 0's `staging`.
    pub(crate) fn attach(&self, staging: &Path) -> Result<()> {
        let committer = self.0.target.storage()?.attach(&self.0.target, staging)?;
        self.0.committer.get_or_init(|| committer);
        Ok(())
    }

    /// Refuses to replace a file of `input` that has lines which the job does not pass on.
    pub(crate) fn check_replacing(&self, input: &Input, skipped: Skipped) -> Result<()> {
        let Some(path) = self.0.target.path() else {
            return Ok(());
        };
        // Without a rename, a commit that is interrupted leaves neither the old parts nor the new ones.
        if matches!(self.0.target, Target::Parts { overwrite: true, .. })
            && !self.0.target.storage()?.can_rename()
            && input.reads_from(path)
        {
            return Err(crate::Error::Usage(format!(
                "{} holds an input of this job, and S3 cannot replace a directory in one step; write \
                 to another directory",
                path.display()
            )));
        }
        input.check_replaceable(path, self.0.keeps_comments, skipped)
    }

    /// The dialect in which it takes rows. Rows in any other are converted.
    pub fn dialect(&self) -> Dialect {
        self.0.encoding.dialect
    }

    /// Whether it is JSON Lines that takes each row as one ready line. See [`Shape::copying_lines`].
    pub fn copies_lines(&self) -> bool {
        self.0.encoding.copies_lines
    }

    /// Its format, if that has typed columns.
    pub(crate) fn typed(&self) -> Option<&TypedOutput> {
        self.0.encoding.format.as_ref()?.typed()
    }

    /// The columns that name its directories, if it is partitioned.
    pub(crate) fn partition_by(&self) -> Option<&Arc<PartitionBy>> {
        self.0.partition_by.as_ref()
    }

    /// How many parts it has. Under `--partition-by` it has one, which its sink divides among the partitions.
    pub fn parts(&self) -> usize {
        self.0.parts.len()
    }

    pub(crate) fn crlf(&self) -> bool {
        self.0.encoding.crlf
    }

    pub(crate) fn is_stdout(&self) -> bool {
        self.0.target == Target::Stdout
    }

    /// Whether a part goes through a process that takes one core at most.
    pub(crate) fn has_reducer(&self) -> bool {
        self.0.reducer.is_some()
    }

    /// The memory that each worker needs for encoding it.
    pub(crate) fn encoder_memory(&self) -> usize {
        let lines = LINE_COPIES * self.line_limit().unwrap_or(0);
        let format = self.0.encoding.format.as_ref();
        format.map_or(0, |format| 3 * format::BLOCK + format.memory() + lines)
    }

    /// The longest line that a reducer may print, where its lines are held whole.
    fn line_limit(&self) -> Option<usize> {
        (self.has_reducer() && self.0.encoding.needs_whole_rows()).then_some(self.0.row_limit)
    }

    pub(crate) fn describe(&self) -> String {
        let place = match &self.0.target {
            Target::Stdout => "standard output".into(),
            Target::File(path) => path.display().to_string(),
            Target::Parts { dir, count: Some(1), .. } => format!("1 part in {}", dir.display()),
            Target::Parts { dir, count: Some(count), .. } => {
                format!("{count} parts in {}", dir.display())
            }
            Target::Parts { dir, count: None, .. } => {
                let columns = self.partition_by().map(|own| own.describe()).unwrap_or_default();
                format!("partitions by {columns} in {}", dir.display())
            }
        };
        self.0.reducer.iter().fold(place, |place, command| format!("{place}, through `{command}`"))
    }

    pub(crate) fn target(&self) -> &Target {
        &self.0.target
    }

    /// Tells the committing process of this one's finished parts. `all_gather` exchanges a value with all
    /// processes.
    pub(crate) fn hand_over(
        &self,
        all_gather: impl FnOnce(&Vec<u8>) -> Result<Vec<Vec<u8>>>,
    ) -> Result<()> {
        let Some(committer) = self.0.committer.get() else {
            return all_gather(&Vec::new()).map(drop);
        };
        all_gather(&committer.hand_over()?)?.iter().try_for_each(|handed| committer.adopt(handed))
    }

    /// The committer's [receipt](OutputCommitter::receipt).
    pub(crate) fn receipt(&self) -> Result<Vec<u8>> {
        self.0.committer.get().map_or(Ok(Vec::new()), |committer| committer.receipt())
    }

    /// Puts the result in its place. Process 0 does this, once all have finished.
    pub(crate) fn commit(&self) -> Result<()> {
        self.0.committer.get().map_or(Ok(()), |committer| committer.commit())
    }

    /// Whether discarding it now leaves no trace, so that it can be written again.
    pub(crate) fn can_start_again(&self) -> bool {
        match self.is_stdout() {
            true => !self.0.has_rows.load(Relaxed),
            false => self.0.committer.get().is_none_or(|committer| committer.is_staged()),
        }
    }

    /// Removes whatever was staged.
    pub(crate) fn discard(&self) {
        self.0.committer.get().into_iter().for_each(|committer| committer.discard());
    }
}
