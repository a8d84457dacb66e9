//! A file's parsed footer, which all its readers in a process share.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use crate::files::input::{Origin, ReadContext};
use crate::format::Format;
use crate::format::columnar::{self, ColumnarFile, Fault, Source, describe};
use crate::storage::{ByteStream, FileRange};

/// A row group of twice this many rows or more is read by several workers, each taking at least this many.
const SLICE_ROWS: u64 = 1 << 20;

/// Each slice walks the page headers before it, so a row group has no more than this.
const MOST_SLICES: u64 = 64;

/// The footers that are kept take this part of what a reader may take.
const KEPT_SHARE: usize = 4;

/// How many copies of compressed files are kept open.
const KEPT_SPOOLS: usize = 4;

/// Footers with their weights, the oldest first.
type Weighted = VecDeque<(Arc<Footer>, usize)>;

/// The footers that were last parsed, and the sum of their weights.
static KEPT: Mutex<(Weighted, usize)> = Mutex::new((VecDeque::new(), 0));

pub(super) struct Footer {
    pub file: Box<dyn ColumnarFile>,
    /// The first row of each row group, and last the number of rows.
    firsts: Vec<u64>,
    /// A copy of a file whose own bytes cannot be read in any order.
    spool: Option<FileRange>,
}

/// Some rows of one row group, counted from its start.
pub(super) struct Slice {
    pub group: usize,
    pub rows: Range<u64>,
}

impl Footer {
    pub fn read(format: Format, file: FileRange, reading: &ReadContext) -> io::Result<Self> {
        let source = Source { file, limit: reading.limits.memory, is_sample: false };
        let file = columnar::open(format, &source).map_err(|fault| describe(fault, format, ""))?;
        let mut firsts = vec![0u64];
        for &rows in file.row_groups() {
            let end = firsts[firsts.len() - 1].checked_add(rows).filter(|&end| end < 1 << 56);
            let too_many = || describe(Fault::corrupt("it claims too many rows"), format, "");
            firsts.push(end.ok_or_else(too_many)?);
        }
        Ok(Self { file, firsts, spool: None })
    }

    /// Copies `bytes` to a temporary file, since the footer comes last and is needed first.
    pub fn spool(
        format: Format,
        bytes: &mut ByteStream,
        reading: &ReadContext,
    ) -> io::Result<Self> {
        let dir = &reading.unpacked.dir;
        let mut copy = dir.create().map_err(io::Error::other)?;
        let (mut piece, mut end) = (vec![0; 256 << 10], 0);
        while let len @ 1.. = bytes.read(&mut piece)? {
            reading.abort.check().map_err(io::Error::other)?;
            dir.on_disk(copy.write_all(&piece[..len])).map_err(io::Error::other)?;
            end += len as u64;
        }
        let spool = FileRange { file: Arc::new(copy), offset: 0, end };
        Ok(Self { spool: Some(spool.clone()), ..Self::read(format, spool, reading)? })
    }

    /// Opens the file of `origin`, whose footer this is.
    pub fn source(&self, origin: &Origin, is_sample: bool) -> io::Result<Source> {
        let file = self.spool.clone().map_or_else(|| origin.file().slice(0), Ok)?;
        Ok(Source { file, limit: origin.input.0.reading.limits.memory, is_sample })
    }

    pub fn rows(&self) -> u64 {
        self.firsts[self.firsts.len() - 1]
    }

    pub fn first_row(&self, group: usize) -> u64 {
        self.firsts[group]
    }

    /// The row that is as far into the rows as `place` is into `size`.
    pub fn row_at(&self, place: u64, size: u64) -> u64 {
        let row = u128::from(place.min(size)) * u128::from(self.rows());
        row.div_ceil(size.max(1).into()) as u64
    }

    fn group_of(&self, row: u64) -> usize {
        self.firsts.partition_point(|&first| first <= row) - 1
    }

    /// The slices whose first rows are among these `rows` of the file. A slice is a whole row group,
    /// unless that is huge and small reads are `cheap`.
    pub fn slices(&self, rows: Range<u64>, cheap: bool) -> VecDeque<Slice> {
        let mut slices = VecDeque::new();
        let groups = self.file.row_groups().iter().enumerate().skip(self.group_of(rows.start));
        for (group, &len) in groups.take_while(|&(group, _)| self.firsts[group] < rows.end) {
            let is_cut = cheap && len >= 2 * SLICE_ROWS && self.file.can_seek();
            let count = if is_cut { (len / SLICE_ROWS).min(MOST_SLICES) } else { 1 };
            let all = (0..count).map(|slice| len * slice / count..len * (slice + 1) / count);
            let own = all.filter(|own| len > 0 && rows.contains(&(self.firsts[group] + own.start)));
            slices.extend(own.map(|rows| Slice { group, rows }));
        }
        slices
    }

    /// The rest of a row group from `row` of the file, or all of it if that row is costly to reach.
    pub fn slice_near(&self, row: u64, cheap: bool) -> Option<Slice> {
        let group = self.group_of(row);
        let end = *self.file.row_groups().get(group)?;
        let start = if cheap && self.file.can_seek() { row - self.firsts[group] } else { 0 };
        Some(Slice { group, rows: start..end })
    }
}

/// What a file keeps of its footer. All the footers of many files may not fit in memory, so the oldest
/// are dropped, and parsed again when they are needed.
#[derive(Default)]
pub(super) struct SharedFooter {
    footer: Mutex<Weak<Footer>>,
    /// A pipe cannot be read again.
    _of_pipe: Option<Arc<Footer>>,
}

impl SharedFooter {
    pub fn new(footer: Footer, is_pipe: bool, reading: &ReadContext) -> Self {
        let footer = if is_pipe { Arc::new(footer) } else { keep(footer, reading) };
        Self { footer: Arc::downgrade(&footer).into(), _of_pipe: is_pipe.then_some(footer) }
    }

    /// The footer of `origin`'s file, if it is at hand.
    pub fn if_kept(origin: &Origin) -> Option<Arc<Footer>> {
        origin.file().metadata(|| Ok(Self::default())).ok()?.footer.try_lock().ok()?.upgrade()
    }

    /// The footer of `origin`'s file.
    pub fn of(origin: &Origin) -> io::Result<Arc<Footer>> {
        let (file, reading) = (origin.file(), &origin.input.0.reading);
        let mut shared = file.metadata(|| Ok(Self::default()))?.footer.lock().unwrap();
        if let Some(footer) = shared.upgrade() {
            return Ok(footer);
        }
        let footer = match file.is_splittable {
            true => Footer::read(file.layout.format, file.slice(0)?, reading)?,
            false => {
                Footer::spool(file.layout.format, &mut file.decoded(reading, |_| ())?, reading)?
            }
        };
        let footer = keep(footer, reading);
        *shared = Arc::downgrade(&footer);
        Ok(footer)
    }
}

impl Drop for SharedFooter {
    fn drop(&mut self) {
        let Some(own) = self.footer.get_mut().ok().and_then(|own| own.upgrade()) else { return };
        let (footers, sum) = &mut *KEPT.lock().unwrap();
        if let Some(place) = footers.iter().position(|kept| Arc::ptr_eq(&kept.0, &own)) {
            *sum -= footers.remove(place).map_or(0, |kept| kept.1);
        }
    }
}

fn keep(footer: Footer, reading: &ReadContext) -> Arc<Footer> {
    let most = reading.columnar_memory() / KEPT_SHARE;
    let least_weight = if footer.spool.is_some() { most / KEPT_SPOOLS } else { 0 };
    let (weight, footer) = (footer.file.memory().max(least_weight), Arc::new(footer));
    let (footers, sum) = &mut *KEPT.lock().unwrap();
    *sum += weight;
    while *sum > most
        && let Some((_, weight)) = footers.pop_front()
    {
        *sum -= weight;
    }
    footers.push_back((Arc::clone(&footer), weight));
    footer
}
