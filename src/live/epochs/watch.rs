//! Tells when a directory may have changed, and sleeps until one has.

use std::path::Path;
use std::time::Duration;

use crate::storage::is_local;

/// How long a change goes unseen where the kernel does not report it, as on NFS.
pub(super) const PAUSE: Duration = Duration::from_millis(250);

/// The same for HDFS and S3, where each look is a request.
const STORE_PAUSE: Duration = Duration::from_secs(1);

/// Stays the same for as long as a directory gains no name: how many the kernel has reported, and the
/// directory's change time, which shows what other hosts do.
pub(super) type DirectoryStamp = (u64, i64);

fn pause_for<'a>(mut inputs: impl Iterator<Item = &'a Path>) -> Duration {
    if inputs.all(is_local) { PAUSE } else { STORE_PAUSE }
}

#[cfg(target_os = "linux")]
pub(super) use inotify::DirectoryWatch;

#[cfg(target_os = "linux")]
mod inotify {
    use std::collections::BTreeMap;
    use std::mem::MaybeUninit;
    use std::os::fd::OwnedFd;
    use std::path::PathBuf;

    use rustix::event::{PollFd, PollFlags, poll};
    use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
    use rustix::fs::{Mode, OFlags};

    use super::*;
    use crate::storage::local::status;

    /// Only a hint: without it, as past the user's limit of watches, every wait takes the whole pause.
    pub struct DirectoryWatch {
        queue: Option<OwnedFd>,
        watched: BTreeMap<PathBuf, i32>,
        pause: Duration,
        /// How many new names have been read from the queue, for each watch.
        counts: BTreeMap<i32, u64>,
        /// Whether any has been read since the last wait.
        has_news: bool,
    }

    impl DirectoryWatch {
        pub fn new<'a>(inputs: impl Iterator<Item = &'a Path>) -> Self {
            let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
            Self {
                queue,
                watched: BTreeMap::new(),
                pause: pause_for(inputs),
                counts: BTreeMap::new(),
                has_news: false,
            }
        }

        /// Has a new name in `dir` end a wait.
        pub fn add(&mut self, dir: &Path) {
            let flags = WatchFlags::CREATE | WatchFlags::MOVED_TO;
            let queue = self.queue.as_ref().filter(|_| is_local(dir));
            let watch = queue.and_then(|queue| inotify::add_watch(queue, dir, flags).ok());
            if let Some(watch) = watch {
                self.watched.insert(dir.to_owned(), watch);
                self.counts.entry(watch).or_default();
            }
        }

        /// That of `dir` now, if it is watched.
        pub fn stamp(&mut self, dir: &Path) -> Option<DirectoryStamp> {
            self.read_queue();
            let count = *self.counts.get(self.watched.get(dir)?)?;
            // Opening it makes NFS ask the server, which a plain `stat` does not.
            let opened = rustix::fs::open(dir, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
            Some((count, status(&std::fs::File::from(opened.ok()?).metadata().ok()?).changed))
        }

        fn read_queue(&mut self) {
            let Some(queue) = &self.queue else { return };
            let mut buffer = [MaybeUninit::uninit(); 4096];
            let mut reader = inotify::Reader::new(queue, &mut buffer);
            while let Ok(event) = reader.next() {
                let has_overflowed = event.events().contains(ReadFlags::QUEUE_OVERFLOW);
                let watches = if has_overflowed { 0..=i32::MAX } else { event.wd()..=event.wd() };
                self.counts.range_mut(watches).for_each(|(_, count)| *count += 1);
                self.has_news = true;
            }
        }

        /// Forgets the directories that `is_done` with.
        pub fn remove(&mut self, is_done: impl Fn(&Path) -> bool) {
            for (_, watch) in self.watched.extract_if(.., |dir, _| is_done(dir)) {
                self.counts.remove(&watch);
                let _ = self.queue.as_ref().map(|queue| inotify::remove_watch(queue, watch));
            }
        }

        pub fn wait(&mut self) {
            let Some(queue) = &self.queue else { return std::thread::sleep(self.pause) };
            if !self.has_news {
                let pause = self.pause.try_into().ok();
                let _ = poll(&mut [PollFd::new(queue, PollFlags::IN)], pause.as_ref());
            }
            self.read_queue();
            self.has_news = false;
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) struct DirectoryWatch(Duration);

#[cfg(not(target_os = "linux"))]
impl DirectoryWatch {
    pub fn new<'a>(inputs: impl Iterator<Item = &'a Path>) -> Self {
        Self(pause_for(inputs))
    }

    pub fn add(&mut self, _dir: &Path) {}

    pub fn stamp(&mut self, _dir: &Path) -> Option<DirectoryStamp> {
        None
    }

    pub fn remove(&mut self, _is_done: impl Fn(&Path) -> bool) {}

    pub fn wait(&mut self) {
        std::thread::sleep(self.0);
    }
}
