//! Reads a little from all over an input, for the partitioner to choose its cuts by.

use std::collections::VecDeque;
use std::fs::File;
use std::ops::Range;
use std::sync::Arc;

use super::file::InputFile;
use super::read_ahead::keep_within;
use super::shares::Splits;
use super::{Input, Origin, text_size};
use crate::Result;
use crate::files::Rows;
use crate::format::text::{Line, Scan};
use crate::memory::{Arena, is_long};
use crate::storage::{self, ByteStream, RandomAccess};

/// A file that must be read from its start is sampled there, and only so many such files are.
const MOST_STREAMS: u64 = 16;

/// Each spot of a remote file is a request, so there are fewer, with more rows at each: one for this much
/// text, which takes several requests to read, and at least a few for each worker.
const TEXT_FOR_A_REMOTE_SPOT: u64 = 16 << 20;
const REMOTE_SPOTS_FOR_A_WORKER: u64 = 4;
const MOST_REMOTE_SPOTS: u64 = 64;

/// A thorough sample of a remote file has too many spots to hold at once, and takes this many at a time.
const SPOTS_IN_BATCH: u64 = 16;

/// Spots of a thorough sample that are no further apart are fetched with the text between them.
const NEAR_SPOTS: u64 = 256 << 10;

/// What usually holds the dictionary and the first page of a column in a row group.
const COLUMN_HEAD: u64 = 2 << 20;

/// How many remote files' samples are fetched side by side.
const FILES_AHEAD: usize = 64;

/// The text that is read for one spot of a container or a stream, and the most for one stream.
pub(super) const STREAM_SPOT: usize = 64 << 10;
const STREAM_HEAD: usize = 512 << 10;

/// How much is read of an input for a message, and how many rows of that are kept.
const FIRST_BYTES: usize = 16 << 10;
const FIRST_ROWS: usize = 200;

/// The places and the rows at each that estimates go by, and the least bytes of an input that needs them.
const SPREAD_SPOTS: u64 = 32;
const SPREAD_ROWS: usize = 16;
const LEAST_SPREAD_BYTES: u64 = 1 << 20;

/// How much is read of how many files for the types of their columns.
const TYPED_BYTES: usize = 64 << 10;
const TYPED_FILES: usize = 4;

/// A longer row is not sampled.
pub(super) const LONGEST_ROW: u64 = 1 << 20;

/// How one worker samples an input.
pub(crate) struct Sampling<'a> {
    /// The places to read at, over all workers, and the rows to read at each.
    pub spots: u64,
    pub rows: usize,
    /// Set where the sample must be true of the whole input, so that what has only a start is read
    /// through. It makes a file to keep a pipe's bytes in.
    pub thorough: Option<&'a dyn Fn() -> Result<File>>,
    /// The size to assume of a pipe that outlasts its sample.
    pub pipe_bytes: u64,
    pub arena: &'a Arena,
    pub worker: usize,
    pub peers: usize,
}

/// The part of an input that some sampled rows stand for.
pub(crate) struct StandsFor {
    /// How many rows each of them stands for.
    pub weight: f64,
    /// Where that part lies: in its file's text, or among the positions of the input's chunks.
    pub positions: Range<u64>,
}

impl Input {
    /// Roughly how many bytes of text it has, with `pipe_bytes` for each pipe.
    pub(crate) fn text_size(&self, pipe_bytes: u64) -> u64 {
        self.0.files.iter().map(|file| text_size(file).unwrap_or(pipe_bytes)).sum()
    }

    /// Some rows from its start, to show in a message. It has none if they cannot be read.
    pub(crate) fn first_rows(&self) -> &[Line] {
        self.0.first_rows.get_or_init(|| {
            let has_rows = |file: &InputFile| file.layout.width.is_some();
            let file = self.0.files.iter().position(has_rows);
            let mut lines = Vec::new();
            let mut keep = |rows: &Rows, _| keep_lines(rows, FIRST_ROWS, &mut lines);
            file.inspect(|&file| {
                _ = sample_start(&Origin::new(self, file), FIRST_BYTES, 0, &mut keep)
            });
            lines
        })
    }

    /// Rows from all over it for estimates, the same in every process. `None` if it is small or can be read
    /// only from its start, so that its [first rows](Self::first_rows) have to do.
    pub(crate) fn spread_rows(&self) -> Option<Vec<Line>> {
        let (files, mut lines) = (&self.0.files, Vec::new());
        if files.iter().any(|file| file.is_local) {
            return Some(lines);
        }
        if self.size()? < LEAST_SPREAD_BYTES || !files.iter().all(InputFile::has_line_splits) {
            return None;
        }
        let sampling = Sampling {
            spots: SPREAD_SPOTS,
            rows: SPREAD_ROWS,
            thorough: None,
            pipe_bytes: 0,
            arena: &Arena::new(0, 1).ok()?,
            worker: 0,
            peers: 1,
        };
        let mut keep = |_, rows: &Rows, _| keep_lines(rows, SPREAD_ROWS, &mut lines);
        self.sample_files(&sampling, &mut keep).ok()?;
        Some(lines)
    }

    /// Shows `visit` the first rows of its first few files. Returns whether those were all of its rows.
    pub(crate) fn sample_heads(&self, visit: &mut dyn FnMut(&Rows)) -> Result<bool> {
        let mut files =
            self.0.files.iter().enumerate().filter(|file| file.1.layout.width.is_some());
        let mut is_all = true;
        for (index, file) in files.by_ref().take(TYPED_FILES) {
            // A pipe cannot be read again if the sample misleads.
            let head = if file.size().is_some() { TYPED_BYTES } else { STREAM_HEAD };
            is_all &= sample_start(&Origin::new(self, index), head, 0, &mut |rows, _| visit(rows))?;
        }
        Ok(is_all && files.next().is_none())
    }

    /// Shows `visit` a few rows from all over it, on which to try the guesses from [its heads](Self::sample_heads).
    pub(crate) fn sample_spots(&self, arena: &Arena, visit: &mut dyn FnMut(&Rows)) -> Result<()> {
        let sampling = Sampling {
            spots: 16,
            rows: 16,
            thorough: None,
            pipe_bytes: 0,
            arena,
            worker: 0,
            peers: 1,
        };
        self.sample_files(&sampling, &mut |_, rows, _| visit(rows))
    }

    /// Shows `visit` this worker's share of the sample, for a job that reads `chunk` bytes at a time.
    /// Faults in the text are left for the real reading to report.
    pub(crate) fn sample(
        &self,
        sampling: &Sampling<'_>,
        chunk: usize,
        visit: &mut dyn FnMut(&Rows, StandsFor),
    ) -> Result<()> {
        let splits = Splits::new(self.clone(), self.chunk_size(chunk), 1);
        self.sample_files(sampling, &mut |file, rows, StandsFor { weight, positions }| {
            let [start, end] = [positions.start, positions.end].map(|at| splits.position(file, at));
            visit(rows, StandsFor { weight, positions: start..end });
        })
    }

    /// As [`sample`](Self::sample), with the index of the rows' file, and positions in that.
    fn sample_files(
        &self,
        sampling: &Sampling<'_>,
        visit: &mut dyn FnMut(usize, &Rows, StandsFor),
    ) -> Result<()> {
        let (mut probes, mut ahead) = (self.probes(sampling), VecDeque::new());
        loop {
            for (index, probe) in probes.by_ref().take(FILES_AHEAD - ahead.len()) {
                ahead.push_back((index, probe.fetch(&Origin::new(self, index), sampling), probe));
            }
            let Some((index, _fetched, probe)) = ahead.pop_front() else { return Ok(()) };
            let origin = Origin::new(self, index);
            let visit = &mut |rows: &Rows, stands_for| visit(index, rows, stands_for);
            match probe {
                Probe::All => sample_all(&origin, sampling, visit)?,
                Probe::Spots { offsets, bytes, gap } => {
                    sample_spots(&origin, &offsets, bytes, gap, visit)?;
                }
                Probe::Start { head, stands_for } => {
                    sample_start(&origin, head, stands_for, visit)?;
                }
            }
        }
    }

    /// The files that this worker samples, and what it reads of each.
    fn probes<'a>(&'a self, sampling: &'a Sampling<'_>) -> impl Iterator<Item = (usize, Probe)> {
        let total = self.text_size(sampling.pipe_bytes).max(1);
        // A sample that decides the parts must be the same wherever the files are.
        let is_sparing =
            sampling.thorough.is_none() && self.0.files.iter().any(InputFile::is_remote);
        let remote_spots = (total / TEXT_FOR_A_REMOTE_SPOT)
            .max(REMOTE_SPOTS_FOR_A_WORKER * sampling.peers as u64)
            .min(MOST_REMOTE_SPOTS);
        let text_spots = if is_sparing { sampling.spots.min(remote_spots) } else { sampling.spots };
        let rows = sampling.rows * sampling.spots.div_ceil(text_spots.max(1)) as usize;
        let (mut end, mut turn) = (0, 0);
        self.0.files.iter().enumerate().flat_map(move |(index, file)| {
            let (before, size) = (end, text_size(file).unwrap_or(sampling.pipe_bytes));
            end += size;
            let is_text = file.has_line_splits();
            let spots = if is_text { text_spots } else { sampling.spots.min(MOST_STREAMS) };
            // Spots are evenly spaced over the whole input; these fall in this file.
            let gap = (total / spots).max(1);
            let spots = (before + gap / 2) / gap..(before + size + gap / 2) / gap;
            let offsets = spots.clone().map(|spot| spot * gap + gap.div_ceil(2) - 1 - before);
            let mut is_mine = || {
                turn += 1;
                sampling.worker == if file.is_local { 0 } else { turn % sampling.peers }
            };
            let bytes = (rows * file.layout.row_bytes)
                .min(64 << 10)
                .max(2 * file.layout.row_bytes)
                .min(LONGEST_ROW as usize);
            let probe = if sampling.thorough.is_some() && (!is_text || gap < 4 * bytes as u64) {
                is_mine().then_some(Probe::All)
            } else if sampling.thorough.is_some() && file.is_splittable && file.is_remote() {
                let in_one_request = storage::buffers().request() / gap;
                let count = if gap <= NEAR_SPOTS { in_one_request } else { SPOTS_IN_BATCH };
                let offsets = Vec::from_iter(offsets);
                let batches = offsets.chunks(count as usize).filter(|_| is_mine());
                let probe = |offsets: &[u64]| Probe::Spots { offsets: offsets.into(), bytes, gap };
                return batches.map(|offsets| (index, probe(offsets))).collect();
            } else if file.is_splittable {
                let offsets: Vec<u64> = offsets.filter(|_| is_mine()).collect();
                (!offsets.is_empty()).then_some(Probe::Spots { offsets, bytes, gap })
            } else if (!spots.is_empty() || file.size().is_none()) && is_mine() {
                let (head, stands_for) = match (file.size(), spots.count()) {
                    (None, _) => (STREAM_HEAD, size),
                    (_, spots) => ((spots * STREAM_SPOT).min(STREAM_HEAD), spots as u64 * gap),
                };
                Some(Probe::Start { head, stands_for })
            } else {
                None
            };
            Vec::from_iter(probe.map(|probe| (index, probe)))
        })
    }
}

/// What is sampled of one file.
enum Probe {
    All,
    /// `bytes` at each of `offsets`, for `gap` bytes of the file.
    Spots {
        offsets: Vec<u64>,
        bytes: usize,
        gap: u64,
    },
    /// The first `head` bytes of a stream.
    Start {
        head: usize,
        stands_for: u64,
    },
}

impl Probe {
    /// Starts to fetch what it will read of `origin`'s file, if that is remote.
    fn fetch(&self, origin: &Origin, sampling: &Sampling<'_>) -> Option<Arc<dyn RandomAccess>> {
        let file = Some(origin.file()).filter(|file| file.is_remote())?;
        if !file.is_read_through() {
            let Self::Spots { offsets, .. } = self else { return None };
            let ranges_at = |&spot: &u64| file.format().ranges_of_sample(origin, spot);
            let mut groups = Vec::from_iter(offsets.iter().filter_map(ranges_at));
            for column in groups.iter_mut().flatten() {
                column.end = column.end.min(column.start.saturating_add(COLUMN_HEAD));
            }
            keep_within(&mut groups, storage::buffers().input_ahead());
            return file.fetch(&groups);
        }
        let (offsets, len) = match self {
            Self::All => (&[0][..], storage::buffers().request()),
            Self::Start { head, .. } => (&[0][..], *head as u64),
            Self::Spots { offsets, gap, .. }
                if sampling.thorough.is_some() && *gap <= NEAR_SPOTS =>
            {
                (&offsets[..], *gap)
            }
            // A spot grows to whole lines, and that of a container to a whole row group.
            Self::Spots { offsets, bytes, .. } if file.has_line_splits() => {
                (&offsets[..], (bytes + 8 * file.layout.row_bytes + (3 << 10)) as u64)
            }
            Self::Spots { offsets, gap, .. } => {
                (&offsets[..], storage::buffers().request().min(2 * gap))
            }
        };
        file.fetch(&[Vec::from_iter(
            offsets.iter().map(|offset| offset.saturating_sub(1)..offset + len),
        )])
    }
}

/// Adds up to `most` of `rows` to `lines`. Long ones are left out.
fn keep_lines(rows: &Rows, most: usize, lines: &mut Vec<Line>) {
    let mut scan = Scan::default();
    let all = rows.scanned(&mut scan).into_iter().flat_map(|scan| rows.all(scan));
    lines.extend(all.filter(|row| row.bytes().len() <= FIRST_BYTES).take(most).map(Line::from));
}

/// Whether a stream's sample may have `len` bytes.
fn is_sampled(len: usize) -> bool {
    len <= STREAM_HEAD + LONGEST_ROW as usize
}

/// Samples `bytes` at each of `offsets`, for `gap` bytes of the file.
fn sample_spots(
    origin: &Origin,
    offsets: &[u64],
    bytes: usize,
    gap: u64,
    visit: &mut dyn FnMut(&Rows, StandsFor),
) -> Result<()> {
    let file = origin.file();
    let mut slice = file.slice(0).map_err(|cause| file.error(cause))?;
    for &offset in offsets {
        let rows = file.format().sample(origin, &mut slice, offset..offset + gap, bytes)?;
        if let Some(rows) = rows.filter(|rows| rows.size() > 0) {
            let positions = offset.saturating_sub(gap / 2)..offset + gap / 2;
            visit(&rows, StandsFor { weight: gap as f64 / rows.size() as f64, positions });
        }
    }
    Ok(())
}

/// Samples the first `head` bytes of a stream. Returns whether that was all of it.
pub(super) fn sample_start(
    origin: &Origin,
    head: usize,
    stands_for: u64,
    visit: &mut dyn FnMut(&Rows, StandsFor),
) -> Result<bool> {
    let look = |reader: ByteStream| -> Result<(Option<Rows>, bool)> {
        let mut stream = origin.clone().reader(reader, 0..u64::MAX)?;
        Ok((stream.next(head, &is_sampled)?, stream.is_done()))
    };
    let file = origin.file();
    let (rows, is_all) =
        file.preview(&origin.input.0.reading, look).map_err(|cause| file.error(cause))??;
    let Some(rows) = rows else { return Ok(is_all) };
    let stands_for = if is_all && file.size().is_none() { rows.size() as u64 } else { stands_for };
    let weight = stands_for as f64 / rows.size().max(1) as f64;
    visit(&rows, StandsFor { weight, positions: 0..text_size(file).unwrap_or(stands_for) });
    Ok(is_all)
}

/// Samples every row of a file.
fn sample_all(
    origin: &Origin,
    sampling: &Sampling<'_>,
    visit: &mut dyn FnMut(&Rows, StandsFor),
) -> Result<()> {
    let (file, reading) = (origin.file(), &origin.input.0.reading);
    let mut end = 0;
    let mut visit = |rows: &Rows| {
        let start = end;
        end += rows.size() as u64;
        visit(rows, StandsFor { weight: 1.0, positions: start..end });
    };
    let look = |reader: ByteStream| -> Result<()> {
        let mut stream = origin.clone().reader(reader, 0..u64::MAX)?;
        while !stream.is_done() {
            reading.abort.check()?;
            if let Some(rows) = stream.next(STREAM_HEAD, &|len| !is_long(len))? {
                visit(&rows);
                continue;
            }
            sampling.arena.make_way_for(reading.limits.row);
            let _turn = sampling.arena.turn_for_long_rows();
            let rows = stream.next(STREAM_HEAD, &|_| true)?;
            rows.iter().for_each(&mut visit);
        }
        Ok(())
    };
    let looked = match sampling.thorough.filter(|_| file.size().is_none()) {
        Some(spool) => file.preview_spooled(reading, spool()?, look),
        None => file.preview(reading, look),
    };
    looked.map_err(|cause| file.error(cause))?
}
