//! Sleeps until a directory may have changed.

use std::path::Path;
use std::time::Duration;

use crate::storage::is_local;

/// How long a change goes unseen where the kernel does not report it, as on NFS.
const PAUSE: Duration = Duration::from_millis(250);

/// The same for HDFS and S3, where each look is a request.
const STORE_PAUSE: Duration = Duration::from_secs(1);

fn pause_for<'a>(mut inputs: impl Iterator<Item = &'a Path>) -> Duration {
    if inputs.all(is_local) { PAUSE } else { STORE_PAUSE }
}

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
        pause: Duration,
    }

    impl DirectoryWatch {
        pub fn new<'a>(inputs: impl Iterator<Item = &'a Path>) -> Self {
            let queue = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).ok();
            Self { queue, watched: BTreeMap::new(), pause: pause_for(inputs) }
        }

        /// Has a new name in `dir` end a wait.
        pub fn add(&mut self, dir: &Path) {
            let flags = WatchFlags::CREATE | WatchFlags::MOVED_TO;
            let queue = self.queue.as_ref().filter(|_| is_local(dir));
            let watch = queue.and_then(|queue| inotify::add_watch(queue, dir, flags).ok());
            self.watched.extend(watch.map(|watch| (dir.to_owned(), watch)));
        }

        /// Forgets the directories that `is_done` with.
        pub fn remove(&mut self, is_done: impl Fn(&Path) -> bool) {
            for (_, watch) in self.watched.extract_if(.., |dir, _| is_done(dir)) {
                let _ = self.queue.as_ref().map(|queue| inotify::remove_watch(queue, watch));
            }
        }

        pub fn wait(&mut self) {
            let Some(queue) = &self.queue else { return std::thread::sleep(self.pause) };
            let _ =
                poll(&mut [PollFd::new(queue, PollFlags::IN)], self.pause.try_into().ok().as_ref());
            while rustix::io::read(queue, &mut [0; 4096]).is_ok() {}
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

    pub fn remove(&mut self, _is_done: impl Fn(&Path) -> bool) {}

    pub fn wait(&mut self) {
        std::thread::sleep(self.0);
    }
}
