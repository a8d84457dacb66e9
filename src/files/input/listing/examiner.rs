//! Examines many local files on several threads, for a caller that takes them in order.

use std::collections::VecDeque;
use std::thread;

use crate::files::input::file::InputFile;
use crate::files::input::found::FoundFile;
use crate::files::input::layout::SchemaDetector;
use crate::{IoContext, Result, storage};

/// How many files a thread examines at a time. Their findings wait in memory together.
const FILES_FOR_A_THREAD: usize = 64;

/// As much as a main thread usually has, since a file's types may be deeply nested.
const STACK_BYTES: usize = 8 << 20;

pub(super) struct Examiner<Detectors> {
    detectors: Detectors,
    threads: usize,
    examined: VecDeque<Result<InputFile>>,
}

impl<'a, Detectors: Iterator<Item = SchemaDetector<'a>>> Examiner<Detectors> {
    /// For the `detectors` of `files`, on at most `threads`.
    pub fn new(detectors: Detectors, files: &[&FoundFile], threads: usize) -> Self {
        // A pipe must not be opened early, and remote files are fetched ahead already.
        let is_plain = |file: &&FoundFile| {
            file.size.is_some() && file.entry.is_none() && storage::is_local(&file.path)
        };
        let most = if files.iter().all(is_plain) { files.len() / FILES_FOR_A_THREAD } else { 1 };
        Self { detectors, threads: threads.min(most), examined: VecDeque::new() }
    }

    /// The next file. Once one does not [lead](SchemaDetector::leads), no later one does.
    pub fn next(&mut self, leads: bool) -> Result<InputFile> {
        if leads || self.threads < 2 {
            let detector = self.detectors.next().expect("each file has a detector");
            return InputFile::examine(SchemaDetector { leads, ..detector });
        }
        if self.examined.is_empty() {
            self.examine_batch().cannot(|| "start the threads that examine files".into())?;
        }
        self.examined.pop_front().expect("each file has a detector")
    }

    fn examine_batch(&mut self) -> std::io::Result<()> {
        thread::scope(|scope| {
            let start = |_| {
                let own = Vec::from_iter(self.detectors.by_ref().take(FILES_FOR_A_THREAD));
                let examine = || Vec::from_iter(own.into_iter().map(InputFile::examine));
                thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, examine)
            };
            let threads = (0..self.threads).map(start).collect::<std::io::Result<Vec<_>>>()?;
            for thread in threads {
                let files = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
                self.examined.extend(files);
            }
            Ok(())
        })
    }
}
