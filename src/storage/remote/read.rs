//! Reads a remote file through [extents](Extent) that are fetched ahead.
//!
//! A handle owns the extents that it asks for, and every handle on the same version reads from all of
//! them. So the split queue can fetch ahead on handles of its own, for readers that know nothing of it.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use super::extent::{Extent, Pool, Reservation};
use super::{RangeSource, Store};
use crate::storage::settings::buffers;
use crate::storage::{FileVersion, Opened, RandomAccess};

/// The least that a request fetches. It holds what detection reads of a file's start, or of its footer.
const LEAST_FETCH: u64 = 128 << 10;

/// Ranges that are nearer than this are fetched as one.
const LONGEST_GAP: u64 = 32 << 10;

/// Formats that are read from their end.
const MAGIC_OF_FOOTERS: [&[u8]; 3] = [b"PAR1", b"ORC", b"ARROW1"];

/// A handle fetches ahead after this many reads in order, which the reader of a text split never makes.
const READS_IN_ORDER: u32 = 8;

/// What one process knows of a remote file's version, beside its tag.
#[derive(Default)]
pub struct RemoteVersion {
    file: Mutex<Weak<SharedFile>>,
    /// What was fetched to open it, if there is room to keep that. A small file is then fetched only once.
    kept: Option<(Vec<Arc<Extent>>, Reservation)>,
}

/// What all handles on one version share.
struct SharedFile {
    source: Arc<dyn RangeSource>,
    /// What was fetched to open it.
    ends: Vec<Arc<Extent>>,
    extents: Mutex<Vec<(Range<u64>, Weak<Extent>)>>,
}

/// A file that has just been opened.
pub(super) struct OpenedFile(SharedFile);

pub(super) async fn open(store: &'static dyn Store, key: String) -> io::Result<OpenedFile> {
    let (source, head) = store.open(key, LEAST_FETCH).await?;
    let has_footer = MAGIC_OF_FOOTERS.iter().any(|magic| head.starts_with(magic));
    let tail = source.size().saturating_sub(LEAST_FETCH).max(head.len() as u64)..source.size();
    let mut ends = vec![Extent::ready(0, head)];
    if has_footer && !tail.is_empty() {
        ends.push(Extent::ready(tail.start, source.fetch(tail).await?));
    }
    Ok(OpenedFile(SharedFile { source, ends, extents: Mutex::default() }))
}

impl From<OpenedFile> for Opened {
    fn from(OpenedFile(file): OpenedFile) -> Self {
        static KEPT: Pool = Pool::new();
        const BOOKKEEPING: u64 = 512;
        let bytes: u64 = file.ends.iter().map(|end| end.range.end - end.range.start).sum();
        let room = KEPT.try_reserve((bytes + BOOKKEEPING) as usize, buffers().file_heads);
        let (kept, file) = (room.map(|room| (file.ends.clone(), room)), Arc::new(file));
        let own = RemoteVersion { file: Arc::downgrade(&file).into(), kept };
        let version = FileVersion::remote(file.source.size(), file.source.tag().into(), own);
        Self::File(Arc::new(RemoteFile { file, cursor: Mutex::default() }), version)
    }
}

pub(super) fn open_version(
    store: &'static dyn Store,
    key: String,
    version: &FileVersion,
) -> Arc<dyn RandomAccess> {
    let remote = version.remote.as_ref().expect("a remote file has a remote version");
    let mut shared = remote.own.file.lock().unwrap();
    let file = shared.upgrade().unwrap_or_else(|| {
        let source = store.reopen(key, version.size, remote.tag.clone());
        let ends = remote.own.kept.as_ref().map(|kept| kept.0.clone()).unwrap_or_default();
        Arc::new(SharedFile { source, ends, extents: Mutex::default() })
    });
    *shared = Arc::downgrade(&file);
    Arc::new(RemoteFile { file, cursor: Mutex::default() })
}

impl SharedFile {
    /// An extent that has all of `range`. One that has arrived is preferred.
    fn find(&self, range: Range<u64>) -> Option<Arc<Extent>> {
        let covers = |own: &Range<u64>| own.start <= range.start && range.end <= own.end;
        let extents = self.extents.lock().unwrap();
        let fetched = extents.iter().filter(|own| covers(&own.0)).filter_map(|own| own.1.upgrade());
        let ends = self.ends.iter().filter(|end| covers(&end.range)).cloned();
        ends.chain(fetched).min_by_key(|extent| !extent.is_ready())
    }

    /// Where the first extent after `offset` starts.
    fn next_start(&self, offset: u64) -> u64 {
        let extents = self.extents.lock().unwrap();
        let later = extents.iter().filter(|own| own.0.start > offset && own.1.strong_count() > 0);
        later.map(|own| own.0.start).min().unwrap_or(u64::MAX)
    }

    /// Extents that together have all of `range`, in order.
    fn find_all(&self, range: Range<u64>) -> Option<Vec<Arc<Extent>>> {
        let (mut found, mut next) = (Vec::new(), range.start);
        while next < range.end {
            let extent = self.find(next..range.end).or_else(|| self.find(next..next + 1))?;
            next = extent.range.end;
            found.push(extent);
        }
        Some(found)
    }

    /// Starts to fetch `range`, in pieces of equal size, and adds those to `held`.
    fn fetch(&self, range: Range<u64>, held: &mut Vec<Arc<Extent>>) {
        let len = range.end.min(self.source.size()).saturating_sub(range.start);
        // A range that is a little over the usual size is not worth a second request.
        let pieces = len.div_ceil(buffers().request() / 2 * 3);
        self.extents.lock().unwrap().retain(|own| own.1.strong_count() > 0);
        for piece in 0..pieces {
            let [start, end] = [piece, piece + 1].map(|piece| range.start + len * piece / pieces);
            held.extend(self.find_all(start..end).unwrap_or_else(|| {
                let extent = Extent::fetch(Arc::clone(&self.source), start..end);
                self.extents.lock().unwrap().push((start..end, Arc::downgrade(&extent)));
                vec![extent]
            }));
        }
    }
}

struct RemoteFile {
    file: Arc<SharedFile>,
    cursor: Mutex<Cursor>,
}

/// What one handle has read and asked for.
#[derive(Default)]
struct Cursor {
    /// The extents that its caller has named, and those that it has fetched by itself.
    named: Vec<Arc<Extent>>,
    guessed: Vec<Arc<Extent>>,
    /// The bytes that it has read in order, and in how many reads.
    run: Range<u64>,
    reads: u32,
    /// Where its fetches ahead of the run end.
    horizon: u64,
}

impl RemoteFile {
    /// Shows `copy` some of the `count` bytes at `offset`, and returns how many.
    fn read(&self, offset: u64, count: usize, copy: impl FnOnce(&[u8])) -> io::Result<usize> {
        let end = (offset + count as u64).min(self.file.source.size());
        if end <= offset {
            return Ok(0);
        }
        let extent = self.extent_for(offset..end);
        let [from, to] =
            [offset, end.min(extent.range.end)].map(|at| (at - extent.range.start) as usize);
        copy(&extent.bytes()?[from..to]);
        Ok(to - from)
    }

    /// The extent in which `wanted` starts. The handle lets go of what this read finishes, and fetches
    /// further ahead the longer it has read in order.
    fn extent_for(&self, wanted: Range<u64>) -> Arc<Extent> {
        let (file, cursor) = (&self.file, &mut *self.cursor.lock().unwrap());
        let is_in_order = wanted.start == cursor.run.end;
        if !is_in_order {
            (cursor.run.start, cursor.reads, cursor.horizon) = (wanted.start, 0, 0);
        }
        let (first_byte, mut has_missed) = (wanted.start..wanted.start + 1, false);
        let extent = file.find(first_byte).unwrap_or_else(|| {
            has_missed = true;
            // A read that starts just before an extent, as that of a CSV split may, does not fetch it again.
            cursor.horizon =
                wanted.end.max(wanted.start + LEAST_FETCH).min(file.next_start(wanted.start));
            cursor.guessed.clear();
            file.fetch(wanted.start..cursor.horizon, &mut cursor.guessed);
            Arc::clone(&cursor.guessed[0])
        });
        let end = wanted.end.min(extent.range.end);
        (cursor.run.end, cursor.reads) = (end, cursor.reads.saturating_add(1));
        for held in [&mut cursor.named, &mut cursor.guessed] {
            held.retain(|held| !(wanted.start < held.range.end && held.range.end <= end));
        }
        let run = wanted.start - cursor.run.start;
        if run >= LEAST_FETCH && (has_missed || cursor.reads >= READS_IN_ORDER) {
            let distance = (8 * run).min(buffers().stream_ahead());
            cursor.horizon = cursor.horizon.max(end);
            while cursor.horizon < (end + distance).min(file.source.size()) {
                let from = cursor.horizon;
                cursor.horizon = match file.find(from..from + 1) {
                    Some(known) => known.range.end,
                    None => {
                        let to = from + distance.min(buffers().request());
                        file.fetch(from..to, &mut cursor.guessed);
                        to
                    }
                };
            }
        }
        extent
    }
}

impl RandomAccess for RemoteFile {
    fn read_at(&self, offset: u64, out: &mut [u8]) -> io::Result<usize> {
        self.read(offset, out.len(), |bytes| out[..bytes.len()].copy_from_slice(bytes))
    }

    fn append_at(&self, offset: u64, count: usize, out: &mut Vec<u8>) -> io::Result<usize> {
        self.read(offset, count, |bytes| out.extend_from_slice(bytes))
    }

    fn will_read(&self, ranges: &[Range<u64>]) {
        let mut ranges = ranges.to_vec();
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, joined| {
            let is_near = next.start <= joined.end.saturating_add(LONGEST_GAP);
            joined.end = joined.end.max(if is_near { next.end } else { 0 });
            is_near
        });
        let named = &mut self.cursor.lock().unwrap().named;
        ranges.into_iter().for_each(|range| self.file.fetch(range, named));
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;
    use futures::FutureExt;

    use super::*;
    use crate::storage::FileRange;
    use crate::storage::remote::{Request, runtime};

    struct InMemory(Bytes);

    impl RangeSource for InMemory {
        fn size(&self) -> u64 {
            self.0.len() as u64
        }

        fn tag(&self) -> &str {
            ""
        }

        fn fetch(&self, range: Range<u64>) -> Request<'_, Bytes> {
            futures::future::ok(self.0.slice(range.start as usize..range.end as usize)).boxed()
        }
    }

    #[test]
    fn any_reads_and_hints_give_the_bytes_of_the_file_and_hold_none_afterwards() {
        runtime::start().unwrap();
        let mut all = vec![0; 6 << 20];
        fastrand::Rng::with_seed(0).fill(&mut all);
        let all = Bytes::from(all);
        for seed in 0..40 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut up_to = |most: usize| random.usize(..=most) >> random.usize(..8);
            let bytes = all.slice(..up_to(all.len()));
            let (source, end) = (Arc::new(InMemory(bytes.clone())), bytes.len() as u64);
            let file = Arc::new(SharedFile { source, ends: Vec::new(), extents: Mutex::default() });
            let open = || {
                let file =
                    Arc::new(RemoteFile { file: Arc::clone(&file), cursor: Mutex::default() });
                FileRange { file, offset: 0, end }
            };
            let mut handles = [open(), open(), open()];
            for step in 0..200 {
                let (handle, place) = (&mut handles[step % 3], up_to(bytes.len()) as u64);
                match up_to(1 << 20) % 16 {
                    1 => *handle = open(),
                    2 => handle.offset = place,
                    3 => {
                        handle.file.will_read(&[place..place + up_to(3 << 20) as u64, 0..place / 9])
                    }
                    _ => {
                        let (from, count) = (handle.offset as usize, up_to(1 << 19));
                        let mut read = Vec::new();
                        handle.append(count, &mut read).unwrap();
                        assert!(read == bytes[from..bytes.len().min(from + count)], "seed {seed}");
                    }
                }
            }
            drop(handles);
            assert!(file.extents.lock().unwrap().iter().all(|own| own.1.strong_count() == 0));
        }
    }
}
