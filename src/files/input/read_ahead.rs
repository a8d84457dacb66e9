//! Fetches the splits of remote files before workers claim them.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::Input;
use super::file::InputFile;
use super::shares::Splits;
use crate::format::Format;
use crate::storage::{self, RandomAccess};

/// How far past its end the reader of a split usually looks for the end of its last row.
const OVERHANG: u64 = 16 << 10;

/// A file that is no larger is fetched whole, whatever its format.
const SMALL_FILE: u64 = 1 << 20;

/// The most windows that are ahead. Small files reach this before they reach the bound on bytes.
const MOST_WINDOWS: usize = 512;

/// Some splits of one file, whose bytes are being fetched. Dropping it frees them.
pub(super) struct FetchWindow {
    splits: Range<usize>,
    bytes: u64,
    _file: Option<Arc<dyn RandomAccess>>,
}

/// Keeps the next of some splits on their way.
pub(super) struct ReadAhead {
    /// The splits that are in no window yet, the first last.
    later: Vec<Range<usize>>,
    windows: VecDeque<Arc<FetchWindow>>,
}

impl InputFile {
    pub(super) fn is_remote(&self) -> bool {
        !storage::is_local(self.path())
    }

    /// Whether its reader needs all bytes of a split. That of a columnar format names the ranges of the
    /// wanted columns itself.
    pub(super) fn is_read_through(&self) -> bool {
        !self.is_splittable
            || !matches!(self.layout.format, Format::Parquet | Format::Orc)
            || self.size() <= Some(SMALL_FILE)
    }

    /// Starts to fetch `ranges`, which stay in memory until the result is dropped. A failure is left for
    /// their reader to meet.
    pub(super) fn fetch(&self, ranges: &[Range<u64>]) -> Option<Arc<dyn RandomAccess>> {
        let file = self.slice(0).ok()?.file;
        file.will_read(ranges);
        Some(file)
    }
}

impl ReadAhead {
    /// For `runs` of splits that are claimed in order. Each run is of one file.
    pub fn new(input: &Input, splits: &Splits, runs: &[Range<usize>]) -> Self {
        let is_remote = |run: &&Range<usize>| input.0.files[splits.locate(run.start).0].is_remote();
        Self {
            later: runs.iter().rev().filter(is_remote).cloned().collect(),
            windows: VecDeque::new(),
        }
    }

    /// Notes that `split` has been claimed, and fetches further ahead. Returns the split's window, which its
    /// reader keeps until it is done.
    pub fn claim(
        &mut self,
        input: &Input,
        splits: &Splits,
        split: usize,
    ) -> Option<Arc<FetchWindow>> {
        while !self.later.is_empty()
            && self.windows.len() < MOST_WINDOWS
            && self.windows.iter().map(|window| window.bytes).sum::<u64>()
                < storage::buffers().input_ahead()
        {
            let window = self.next_window(input, splits);
            self.windows.push_back(window.into());
        }
        let window = self.windows.front().filter(|window| window.splits.contains(&split)).cloned();
        self.windows.pop_front_if(|window| window.splits.end == split + 1);
        window
    }

    fn next_window(&mut self, input: &Input, splits: &Splits) -> FetchWindow {
        let run = self.later.last_mut().expect("some splits are left");
        let (first, request) = (run.start, storage::buffers().request());
        let (index, mut span) = splits.locate(first);
        let file = &input.0.files[index];
        run.start += 1;
        while run.start < run.end && span.end - span.start < request {
            span.end = splits.locate(run.start).1.end;
            run.start += 1;
        }
        let own = first..run.start;
        self.later.pop_if(|run| Range::is_empty(run));
        // A file that is read in order fetches the rest itself.
        let end = if file.is_splittable { span.end.saturating_add(OVERHANG) } else { 2 * request };
        let is_at_start = splits.opens_file(first) && span.start < OVERHANG;
        let range = if is_at_start { 0 } else { span.start - 1 }..end.min(file.size().unwrap_or(0));
        let bytes = range.end.saturating_sub(range.start);
        let _file = file.is_read_through().then(|| file.fetch(&[range])).flatten();
        FetchWindow { splits: own, bytes, _file }
    }
}
