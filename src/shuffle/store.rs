//! One worker's records of one arrangement, by range, in memory or spilled.
//!
//! A store is a list of pages in input order. Spilling joins adjoining pages into one long page in
//! a file, range by range, so a range reads as the same bytes before and after.

use std::cell::{Cell, OnceCell, RefCell};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use timely::bytes::arc::Bytes;

use super::Workspace;
use super::page::{self, OFFSET, Stretch};
use crate::{Error, Result};

/// How many pages ahead of the one being copied a reader prefetches.
const LOOKAHEAD: usize = 16;

/// A large store is sorted in this many bands, so that only one band is in memory twice.
const BANDS: usize = 32;

/// A page this large is not copied from the heap to the heap. A smaller one is, since it may keep a
/// link's whole buffer in use.
const LARGE_PAGE: usize = 1 << 20;

/// Records by range. Within a range they are in input order.
pub(crate) struct Store {
    workspace: Rc<Workspace>,
    /// Ordered by stretch.
    pages: RefCell<Vec<(Stretch, PageLocation)>>,
    /// The bytes of each range.
    sizes: RefCell<Vec<u64>>,
    /// The bytes of the pages in memory.
    held: Cell<usize>,
    file: OnceCell<File>,
    /// Where the next spilled page will start. It tells a reader that the pages have changed.
    file_len: Cell<u64>,
}

enum PageLocation {
    Memory(Bytes),
    /// The page's offset in the file.
    Disk(u64),
}

impl PageLocation {
    fn in_memory(&self) -> Option<&[u8]> {
        match self {
            Self::Memory(page) => Some(page),
            Self::Disk(_) => None,
        }
    }
}

impl Store {
    pub fn new(workspace: &Rc<Workspace>, ranges: usize) -> Rc<Self> {
        let store = Rc::new(Self {
            workspace: Rc::clone(workspace),
            pages: RefCell::default(),
            sizes: RefCell::new(vec![0; ranges]),
            held: Cell::new(0),
            file: OnceCell::new(),
            file_len: Cell::new(0),
        });
        workspace.register(&store);
        store
    }

    pub fn ranges(&self) -> usize {
        self.sizes.borrow().len()
    }

    /// The bytes of the records in `range`.
    pub fn size(&self, range: usize) -> u64 {
        self.sizes.borrow()[range]
    }

    pub fn workspace(&self) -> &Rc<Workspace> {
        &self.workspace
    }

    pub(super) fn held(&self) -> usize {
        self.held.get()
    }

    /// Adds a page, and spills if memory is short. Returns the bytes of its records.
    pub fn insert(&self, stretch: Stretch, mut page: Bytes) -> Result<u64> {
        let mut sizes = self.sizes.borrow_mut();
        let (arena, len) = (&self.workspace.arena, page.len());
        let is_long = arena.make_way_for(len);
        if !arena.holds(&page) {
            if !page::is_sound(&page, sizes.len()) {
                return Err(Error::Cluster("another process sent a damaged page of rows".into()));
            }
            // A long page that has no room goes to disk as it is.
            if !(is_long && (arena.is_short() || arena.should_spill())) {
                let copy = |room: &mut [u8]| room.copy_from_slice(&page);
                page = match len {
                    ..LARGE_PAGE => arena.fill(len, copy),
                    _ => arena.try_fill(len, copy).unwrap_or(page),
                };
            }
        }
        sizes
            .iter_mut()
            .enumerate()
            .for_each(|(range, size)| *size += page::segment(&page, range).len() as u64);
        let added = page.len() - (sizes.len() + 1) * OFFSET;
        drop(sizes);

        if is_long && !arena.holds(&page) {
            self.place(stretch, PageLocation::Disk(self.append([&page[..]])?));
        } else {
            self.held.set(self.held.get() + len);
            self.place(stretch, PageLocation::Memory(page));
        }
        self.workspace.spill_if_needed().map(|()| added as u64)
    }

    /// Adds a page of one long `record` in `range`, on disk, without a copy in memory.
    pub(super) fn insert_long(&self, stretch: Stretch, range: usize, record: &[u8]) -> Result<()> {
        let (mut sizes, mut index, len) =
            (self.sizes.borrow_mut(), Vec::new(), record.len() as u64);
        sizes[range] += len;
        page::write_index((0..sizes.len()).map(|at| if at == range { len } else { 0 }), &mut index);
        self.place(stretch, PageLocation::Disk(self.append([&index, record])?));
        Ok(())
    }

    /// Moves the records of the first page, which has one range, to `out`.
    pub(super) fn take_first(&self, out: &mut Vec<u8>) -> Result<()> {
        match self.pages.borrow_mut().remove(0).1 {
            PageLocation::Memory(page) => {
                self.held.set(self.held() - page.len());
                out.extend_from_slice(page::segment(&page, 0));
                Ok(())
            }
            PageLocation::Disk(offset) => {
                let mut index = [0; 2 * OFFSET];
                self.read_at(&mut index, offset)?;
                let extent = page::extent(&index);
                out.resize((extent.end - extent.start) as usize, 0);
                self.read_at(out, offset + extent.start)
            }
        }
    }

    fn place(&self, stretch: Stretch, place: PageLocation) {
        let mut pages = self.pages.borrow_mut();
        let at = pages.partition_point(|(other, _)| *other <= stretch);
        pages.insert(at, (stretch, place));
    }

    /// Spills all pages as one run if memory is short. It is for a store that is filled in order and may
    /// have most of the arena, whose runs are then longer than a worker's share would make them.
    pub(super) fn spill_whole_if_tight(&self, coming: usize) -> Result<()> {
        let arena = &self.workspace.arena;
        if self.held() > arena.capacity() / self.workspace.budget.workers / 2
            && arena.should_spill_with(coming)
        {
            self.spill(self.held())?;
        }
        Ok(())
    }

    /// Moves about `amount` bytes to disk, in runs as long as can be, since a run costs a read for
    /// each range.
    pub(super) fn spill(&self, amount: usize) -> Result<()> {
        let enough = self.held().saturating_sub(amount / 2).max(self.held() / 2);
        while self.held() > enough {
            let run = self.longest_run(amount);
            let mut pages = self.pages.borrow_mut();
            let joined: Vec<&[u8]> =
                pages[run.clone()].iter().filter_map(|(_, place)| place.in_memory()).collect();
            let offset = self.write(&joined)?;
            self.held.set(self.held() - joined.iter().map(|page| page.len()).sum::<usize>());
            let stretch = Stretch { to: pages[run.end - 1].0.to, ..pages[run.start].0 };
            pages.splice(run, [(stretch, PageLocation::Disk(offset))]);
        }
        Ok(())
    }

    /// The largest run of adjoining pages in memory, cut off once it has `amount` bytes.
    fn longest_run(&self, amount: usize) -> Range<usize> {
        let pages = self.pages.borrow();
        let (mut best, mut start, mut bytes) = ((0, 0..0), 0, 0);
        for (at, (stretch, place)) in pages.iter().enumerate() {
            let Some(page) = place.in_memory() else {
                bytes = 0;
                continue;
            };
            if bytes == 0 || !pages[at - 1].0.adjoins(*stretch) {
                (start, bytes) = (at, 0);
            }
            bytes += page.len();
            if bytes > best.0 {
                best = (bytes, start..at + 1);
            }
            if bytes >= amount {
                break;
            }
        }
        best.1
    }

    /// Writes `pages` as one, and returns its offset.
    fn write(&self, pages: &[&[u8]]) -> Result<u64> {
        self.append(joined(pages, 0..self.ranges(), &mut Vec::new()))
    }

    /// Moves a large store's records to several, each with some of its ranges, in order. A reader that
    /// drops each in turn frees memory as it goes, which it cannot while every page has every range.
    pub fn into_bands(self: Rc<Self>) -> Result<Vec<Rc<Self>>> {
        let Workspace { arena, budget, .. } = &*self.workspace;
        if self.held() < 2 * BANDS * budget.range
            || self.file.get().is_some()
            || arena.should_spill()
        {
            return Ok(vec![self]);
        }
        let (count, mut index) = (self.ranges(), Vec::new());
        let width = count.div_ceil(BANDS);
        let spans = (0..count).step_by(width).map(|first| first..count.min(first + width));
        let bands: Vec<_> =
            spans.clone().map(|span| Self::new(&self.workspace, span.len())).collect();
        // A few pages at a time, whose place the next ones' copies take.
        let (mut pages, most) = (self.pages.take(), self.held.take() / BANDS);
        while !pages.is_empty() {
            let all = pages.iter().filter_map(|(_, place)| place.in_memory());
            let few = first_pages(all, most.min(BANDS * budget.range), <[u8]>::len);
            for (band, span) in bands.iter().zip(spans.clone()) {
                let share =
                    |page: &[u8]| span.clone().map(|at| page::segment(page, at).len()).sum();
                let mut rest = &few[..];
                while !rest.is_empty() {
                    // Sorted input gives one band all, and a long page would cost the arena capacity.
                    let some = first_pages(rest.iter().copied(), budget.chunk, share);
                    let pieces = joined(&some, span.clone(), &mut index);
                    let page = arena.fill(pieces.clone().map(<[u8]>::len).sum(), |mut room| {
                        pieces.for_each(|piece| _ = room.write(piece));
                    });
                    band.insert(Stretch::default(), page)?;
                    rest = &rest[some.len()..];
                }
            }
            pages.drain(..few.len());
        }
        Ok(bands)
    }

    /// Adds `pieces` to the file, and returns the offset of the first.
    fn append<'p>(&self, pieces: impl IntoIterator<Item = &'p [u8]>) -> Result<u64> {
        let file = match self.file.get() {
            Some(file) => file,
            None => {
                let file = self.workspace.spill_file()?;
                self.file.get_or_init(|| file)
            }
        };
        let (mut writer, mut written) = (BufWriter::with_capacity(256 << 10, file), 0);
        for bytes in pieces {
            self.workspace.on_disk(writer.write_all(bytes))?;
            written += bytes.len() as u64;
        }
        self.workspace.on_disk(writer.flush())?;
        self.workspace.spilled.set(self.workspace.spilled.get() + written);
        Ok(self.file_len.replace(self.file_len.get() + written))
    }

    fn read_at(&self, bytes: &mut [u8], offset: u64) -> Result<()> {
        let file = self.file.get().expect("a spilled page has a file");
        self.workspace.on_disk(file.read_exact_at(bytes, offset))
    }

    /// A reader of the records of `range`, once all pages are in.
    pub fn reader(self: &Rc<Self>, range: usize) -> RangeReader {
        let size = self.size(range);
        RangeReader {
            store: Rc::clone(self),
            range,
            size,
            done: 0,
            page: 0,
            skip: 0,
            seen: self.file_len.get(),
        }
    }
}

/// As many of `pages` as have a `size` of at `most` together, and at least one.
fn first_pages<'p>(
    pages: impl Iterator<Item = &'p [u8]>,
    most: usize,
    size: impl Fn(&[u8]) -> usize,
) -> Vec<&'p [u8]> {
    let mut total = 0;
    let fits = |&(nth, page): &(usize, &[u8])| {
        total += size(page);
        nth == 0 || total <= most
    };
    pages.enumerate().take_while(fits).map(|(_, page)| page).collect()
}

/// The pieces of one page that has `ranges` of all `pages`. The first is written in `index`.
fn joined<'p>(
    pages: &'p [&[u8]],
    ranges: Range<usize>,
    index: &'p mut Vec<u8>,
) -> impl Iterator<Item = &'p [u8]> + Clone {
    let segments = move |range| pages.iter().map(move |page| page::segment(page, range));
    index.clear();
    page::write_index(
        ranges.clone().map(|range| segments(range).map(|s| s.len() as u64).sum()),
        index,
    );
    [&index[..]].into_iter().chain(ranges.flat_map(segments))
}

/// The encoded records of one range, in input order.
#[derive(Clone)]
pub(crate) struct RangeReader {
    store: Rc<Store>,
    range: usize,
    size: u64,
    /// The bytes read so far. They end `skip` bytes after the start of the range in `page`.
    done: u64,
    page: usize,
    skip: u64,
    /// The store's `file_len` when `page` was found.
    seen: u64,
}

impl RangeReader {
    /// The bytes not yet read.
    pub fn left(&self) -> u64 {
        self.size - self.done
    }

    /// Fills `out`, which is no longer than what is left.
    pub fn read(&mut self, mut out: &mut [u8]) -> Result<()> {
        let store = &*self.store;
        store.workspace.abort.check()?;
        if self.seen != store.file_len.get() {
            (self.page, self.skip, self.seen) = (0, self.done, store.file_len.get());
        }
        self.done += out.len() as u64;
        let pages = store.pages.borrow();
        let in_memory = |at: usize| pages.get(at).and_then(|(_, place)| place.in_memory());
        while !out.is_empty() {
            // A page gives a range only a few cache lines, too few for the processor to see it coming.
            if let Some(page) = in_memory(self.page + LOOKAHEAD) {
                crate::memory::prefetch(&page[self.range * OFFSET]);
            }
            if let Some(page) = in_memory(self.page + LOOKAHEAD / 4) {
                page::segment(page, self.range)
                    .iter()
                    .step_by(64)
                    .take(24)
                    .for_each(crate::memory::prefetch);
            }
            let place = &pages[self.page].1;
            let extent = match place {
                PageLocation::Memory(page) => page::extent(&page[self.range * OFFSET..]),
                PageLocation::Disk(offset) => {
                    let mut index = [0; 2 * OFFSET];
                    store.read_at(&mut index, offset + (self.range * OFFSET) as u64)?;
                    page::extent(&index)
                }
            };
            let (start, len) = (extent.start + self.skip, extent.end - extent.start);
            let count = len.saturating_sub(self.skip).min(out.len() as u64) as usize;
            let piece = out.split_off_mut(..count).unwrap();
            match place {
                _ if count == 0 => {}
                PageLocation::Memory(page) => {
                    piece.copy_from_slice(&page[start as usize..][..count])
                }
                PageLocation::Disk(offset) => store.read_at(piece, offset + start)?,
            }
            self.skip += count as u64;
            if self.skip >= len {
                (self.page, self.skip) = (self.page + 1, self.skip - len);
            }
        }
        Ok(())
    }
}
