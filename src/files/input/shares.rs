//! Numbers an input's splits, and shares them among processes and output parts.

use std::ops::Range;

use super::file::InputFile;
use super::{Input, text_size};
use crate::files::rows::Span;

/// The splits of an input, in order. A file that cannot be split is one.
pub(super) struct Splits {
    input: Input,
    chunk: u64,
    parts: usize,
    /// The number of each file's first split, and last the number of splits.
    firsts: Vec<usize>,
}

impl Splits {
    pub fn new(input: Input, chunk: usize, parts: usize) -> Self {
        let (chunk, mut firsts) = (chunk as u64, vec![0]);
        firsts.reserve_exact(input.0.files.len());
        for (index, file) in input.0.files.iter().enumerate() {
            let Range { start, end } = body(file);
            let count = step(file, chunk).map_or(1, |step| (end - start).div_ceil(step).max(1));
            firsts.push(firsts[index] + count as usize);
        }
        Self { input, chunk, parts, firsts }
    }

    /// The splits of `file`.
    pub fn of(&self, file: usize) -> Range<usize> {
        self.firsts[file]..self.firsts[file + 1]
    }

    pub fn opens_file(&self, split: usize) -> bool {
        self.firsts.binary_search(&split).is_ok()
    }

    /// The file of `split`, and its bytes there.
    pub fn locate(&self, split: usize) -> (usize, Range<u64>) {
        let index = self.firsts.partition_point(|&first| first <= split) - 1;
        let file = &self.input.0.files[index];
        let Some(step) = step(file, self.chunk) else { return (index, 0..u64::MAX) };
        let start = body(file).start + (split - self.firsts[index]) as u64 * step;
        (index, start..(start + step).min(body(file).end))
    }

    /// The splits that `process` reads, in runs. A run of remote splits is of one file. Processes get
    /// unbroken stretches of the input, of equal size, but process 0 gets what only it can open.
    pub fn share(&self, process: usize, processes: usize) -> Vec<Range<usize>> {
        let files = &self.input.0.files;
        let weight = |file: &InputFile| u128::from(text_size(file).unwrap_or(0)) + 1;
        let (total, mut before) = (files.iter().map(weight).sum::<u128>(), 0);
        let (mut runs, mut was_remote) = (Vec::<Range<usize>>::new(), false);
        for (index, file) in files.iter().enumerate() {
            let (splits, weight) = (self.of(index), weight(file));
            // A split belongs to the stretch that its middle lies in.
            let first_of = |process: usize| {
                let earlier = (total * process as u128 / processes as u128).saturating_sub(before);
                let count =
                    (2 * earlier.min(weight) * splits.len() as u128 + weight) / (2 * weight);
                splits.start + count as usize
            };
            let run = match file.is_local {
                false => first_of(process)..first_of(process + 1),
                true if process == 0 => splits,
                true => 0..0,
            };
            // The runs of local files are joined, since there may be a great many.
            let is_remote = file.is_remote();
            let is_joined = !std::mem::replace(&mut was_remote, is_remote) && !is_remote;
            match runs.last_mut().filter(|last| is_joined && last.end == run.start) {
                _ if run.is_empty() => {}
                Some(last) => last.end = run.end,
                None => runs.push(run),
            }
            before += weight;
        }
        runs
    }

    /// The first position in `split`. Each has the same room, so that positions need no knowledge of
    /// other splits' sizes.
    pub fn start(&self, split: usize) -> u64 {
        (1 << 63) / self.count() as u64 * split as u64
    }

    /// Roughly the position of the row that is `offset` bytes into the text of `file`.
    pub fn position(&self, file: usize, offset: u64) -> u64 {
        let (splits, file) = (self.of(file), &self.input.0.files[file]);
        let (start, end) = (self.start(splits.start), self.start(splits.end));
        let within = match text_size(file).filter(|_| file.is_splittable) {
            Some(size) => ((end - start) as f64 * offset as f64 / size.max(1) as f64) as u64,
            None => offset,
        };
        start + within.min(end - start)
    }

    fn count(&self) -> usize {
        self.firsts[self.firsts.len() - 1]
    }

    /// The span of the chunk that is `within` the text of `split`.
    pub fn span(&self, split: usize, within: Range<u64>, is_last: bool) -> Span {
        let (splits, start) = (self.count(), |split| self.start(split));
        let part = |split: usize| split * self.parts / splits;
        Span {
            part: part(split),
            from: start(split) + within.start,
            to: if is_last { start(split + 1) } else { start(split) + within.end },
            opens_part: within.start == 0 && (split == 0 || part(split - 1) != part(split)),
            closes_part: is_last && (split + 1 == splits || part(split + 1) != part(split)),
        }
    }
}

/// The bytes in a split of `file`, if it can be split.
fn step(file: &InputFile, chunk: u64) -> Option<u64> {
    file.is_splittable.then(|| file.format().split_size(chunk))
}

/// The bytes of a splittable file that hold its rows.
fn body(file: &InputFile) -> Range<u64> {
    file.rows_start..file.size().unwrap_or(0)
}
