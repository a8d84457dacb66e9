//! Fetches the splits of remote files before workers claim them.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use super::file::InputFile;
use super::shares::Splits;
use super::{Input, Origin};
use crate::format::Format;
use crate::storage::{self, RandomAccess};

/// How far past its end the reader of a split usually looks for the end of its last row.
const OVERHANG: u64 = 16 << 10;

/// The end of a columnar file that usually holds its footer.
const FOOTER: u64 = 128 << 10;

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
        !storage::is_local(&self.path())
    }

    /// Whether its reader needs all bytes of a split. That of a columnar format skips columns.
    pub(super) fn is_read_through(&self) -> bool {
        !self.is_splittable
            || !matches!(self.layout.format, Format::Parquet | Format::Orc)
            || self.size() <= Some(SMALL_FILE)
    }

    /// Starts to fetch each list of `ranges`. They stay in memory until the result is dropped. A failure is
    /// left for their reader to meet.
    pub(super) fn fetch(&self, ranges: &[Vec<Range<u64>>]) -> Option<Arc<dyn RandomAccess>> {
        let file = self.slice(0).ok()?.file;
        ranges.iter().for_each(|ranges| file.will_read(ranges));
        Some(file)
    }
}

/// Keeps as many row `groups` as have at most `most` bytes together, and returns their bytes. The reader of a
/// larger one fetches it itself, and frees it piece by piece.
pub(super) fn keep_within(groups: &mut Vec<Vec<Range<u64>>>, most: u64) -> u64 {
    let mut total = 0;
    groups.retain(|ranges| {
        let sum =
            ranges.iter().fold(total, |sum: u64, own| sum.saturating_add(own.end - own.start));
        total = if sum <= most { sum } else { total };
        sum <= most
    });
    total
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
        let size = file.size().unwrap_or(0);
        let only = |range: Range<u64>| vec![vec![range]];
        let mut ranges = if file.is_read_through() {
            // A file that is read in order fetches the rest itself.
            let end =
                if file.is_splittable { span.end.saturating_add(OVERHANG) } else { 2 * request };
            let is_at_start = splits.opens_file(first) && span.start < OVERHANG;
            only(if is_at_start { 0 } else { span.start - 1 }..end.min(size))
        } else {
            let footer = || only(size.saturating_sub(FOOTER)..size);
            let groups = file.format().ranges_of_split(&Origin::new(input, index), span.clone());
            groups.or_else(|| splits.opens_file(first).then(footer)).unwrap_or_default()
        };
        let most = if file.is_read_through() { u64::MAX } else { storage::buffers().input_ahead() };
        // A window that fetches little still counts, so that filters which tighten later can prune.
        let bytes = keep_within(&mut ranges, most).max((span.end.min(size) - span.start) / 8);
        FetchWindow { splits: own, bytes, _file: file.fetch(&ranges) }
    }
}
