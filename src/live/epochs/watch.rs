//! Sleeps until a directory may have changed.

use std::path::Path;
use std::time::Duration;

/// How long a change goes unseen where the kernel does not report it, as on NFS.
const PAUSE: Duration = Duration::from_millis(250);

#[cfg(target_os = "linux")]
pub(super) use inotify::DirectoryWatch;

#[cfg(target_os = "linux")]
mod inotify {
    use std::collections::BTreeMap;
    use std::os::fd::OwnedFd;
    use std::path::PathBuf;

    use rustix::event::{PollFd, PollFlags, poll};
    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

    use super::*;

    /// Only a hint: without it, as past the user's limit of watches, every wait takes the whole pause.
    pub struct DirectoryWatch {
        queue: Option<OwnedFd>,
        watched: BTreeMap<PathBuf, i32>,
    }

    impl DirectoryWatch {
        pub fn new() -> Self {
            let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
            Self { queue, watched: BTreeMap::new() }
        }

        /// Has a new name in `dir` end a wait.
        pub fn add(&mut self, dir: &Path) {
            let flags = WatchFlags::CREATE | WatchFlags::MOVED_TO;
            let watch = self.queue.as_ref().and_then(|q| inotify::add_watch(q, dir, flags).ok());
            self.watched.extend(watch.map(|watch| (dir.to_owned(), watch)));
        }

        /// Forgets the directories that `is_done` with.
        pub fn remove(&mut self, is_done: impl Fn(&Path) -> bool) {
            for (_, watch) in self.watched.extract_if(.., |dir, _| is_done(dir)) {
                let _ = self.queue.as_ref().map(|queue| inotify::remove_watch(queue, watch));
            }
        }

        pub fn wait(&mut self) {
            let Some(queue) = &self.queue else { return std::thread::sleep(PAUSE) };
            let _ = poll(&mut [PollFd::new(queue, PollFlags::IN)], PAUSE.try_into().ok().as_ref());
            while rustix::io::read(queue, &mut [0; 4096]).is_ok() {}
        }
    }
}

#[cfg(not(target_os = "linux"))]
pub(super) struct DirectoryWatch;

#[cfg(not(target_os = "linux"))]
impl DirectoryWatch {
    pub fn new() -> Self {
        Self
    }

    pub fn add(&mut self, _dir: &Path) {}

    pub fn remove(&mut self, _is_done: impl Fn(&Path) -> bool) {}

    pub fn wait(&mut self) {
        std::thread::sleep(PAUSE);
    }
}
