//! Checks that the epochs in the windows, and the constant tables, stay as they were read.

use std::path::Path;
use std::time::Instant;

use super::fingerprint::{EpochFiles, Fingerprint};
use super::journal::EpochEntry;
use super::listing::{SUCCESS, is_ready};
use super::source::Source;
use super::windows::{Arrival, Windows};
use crate::{Error, Result, storage};

/// The pace of the [`sweep`](Recheck::sweep), which keeps it to about a hundredth of a core.
const FILES_PER_SECOND: f64 = 4000.0;

/// The most files that one sweep checks, however long it has paused.
const FILES_AT_ONCE: f64 = 1000.0;

/// What listing a directory costs, in files.
const DIRECTORY: usize = 20;

/// The same in HDFS and S3, where requests are slow and may be charged for: ten seconds' worth.
const STORE_DIRECTORY: usize = 10 * FILES_PER_SECOND as usize;

const MOST_FILES_NAMED: usize = 20;

pub(super) struct Recheck {
    inputs: Vec<Source>,
    /// The input and the epoch that the sweep checked last.
    cursor: (usize, String),
    /// How many files the sweep could still check when it `paused`. A large epoch overdraws it.
    credit: f64,
    paused: Instant,
}

impl Recheck {
    pub fn new(inputs: Vec<Source>) -> Self {
        Self { inputs, cursor: Default::default(), credit: FILES_AT_ONCE, paused: Instant::now() }
    }

    /// Checks every epoch in the `windows`.
    pub fn all(&self, windows: &Windows, entries: &mut [EpochEntry]) -> Result<()> {
        for input in 0..self.inputs.len() {
            for epoch in windows.held(input) {
                self.check(input, epoch, entries)?;
            }
        }
        Ok(())
    }

    /// Checks the epochs that cannot wait for the sweep before `arrival` runs: each input's last, which
    /// late files are most likely to reach, and any that is about to leave its window.
    pub fn before(
        &mut self,
        arrival: &Arrival,
        windows: &Windows,
        entries: &mut [EpochEntry],
    ) -> Result<()> {
        let leaving = |input| windows.next_to_leave(input).filter(|_| arrival.is_in[input]);
        for (input, source) in self.inputs.iter().enumerate() {
            let Some(dir) = source.directory() else { continue };
            if let Some(epoch) = leaving(input) {
                // A writer may remove a snapshot as soon as it has finished the next.
                if is_ready(&dir.join(epoch))? {
                    self.check(input, epoch, entries)?;
                }
            }
            let last = windows.held(input).last().map(String::as_str);
            let is_due =
                |&last: &&str| Some(last) == windows.last() && Some(last) != leaving(input);
            if let Some(epoch) = last.filter(is_due) {
                self.check(input, epoch, entries)?;
            }
        }
        self.sweep_except(windows, entries, leaving)
    }

    /// Checks the next few epochs in the `windows`, in turn, so that its cost does not grow with them.
    pub fn sweep(&mut self, windows: &Windows, entries: &mut [EpochEntry]) -> Result<()> {
        self.sweep_except(windows, entries, |_| None)
    }

    fn sweep_except<'a>(
        &mut self,
        windows: &Windows,
        entries: &mut [EpochEntry],
        spared: impl Fn(usize) -> Option<&'a str>,
    ) -> Result<()> {
        let earned = self.paused.elapsed().as_secs_f64() * FILES_PER_SECOND;
        self.credit = FILES_AT_ONCE.min(self.credit + earned);
        let inputs = self.inputs.len();
        let mut unchecked: usize = (0..inputs).map(|input| windows.held(input).len()).sum();
        while unchecked > 0 && self.credit > 0.0 {
            let (input, held) = (self.cursor.0, windows.held(self.cursor.0));
            let Some(epoch) = held.get(held.partition_point(|name| *name <= self.cursor.1)) else {
                self.cursor = ((input + 1) % inputs, String::new());
                continue;
            };
            if spared(input) != Some(epoch) {
                let is_local =
                    self.inputs[input].paths().iter().all(|path| storage::is_local(path));
                let listing = if is_local { DIRECTORY } else { STORE_DIRECTORY };
                self.credit -= (listing + self.check(input, epoch, entries)?) as f64;
            }
            self.cursor.1.clone_from(epoch);
            unchecked -= 1;
        }
        self.paused = Instant::now();
        Ok(())
    }

    /// Returns the number of the epoch's files.
    fn check(&self, input: usize, epoch: &str, entries: &mut [EpochEntry]) -> Result<usize> {
        let entry = &mut entries[entries.partition_point(|entry| entry.epoch.as_str() < epoch)];
        let checksum = entry.checksums.get(input).copied().flatten();
        let then = entry.inputs[input].as_mut().expect("a window holds what has been read");
        let (source, paths) = (&self.inputs[input], self.inputs[input].paths_of(epoch));
        if source.directory().is_some() && !is_ready(&paths[0])? {
            let problem = format!("is gone, or has lost its {SUCCESS}");
            return Err(refusal(source, epoch, &problem, put_back(checksum)));
        }
        let now = EpochFiles::of(&paths)?;
        if !now.fits(*then, checksum)? {
            return Err(changed((source, epoch), &now, *then, checksum)?);
        }
        // New times cost a second reading, but only once.
        *then = now.fingerprint();
        Ok(now.len())
    }
}

fn changed(
    (source, epoch): (&Source, &str),
    now: &EpochFiles,
    then: Fingerprint,
    checksum: Option<u32>,
) -> Result<Error> {
    let (how, remedy) = match (now.added(then, checksum)?, now.touched(then)) {
        (Some(added), _) => (
            format!("these files were added: {}", named(&added)),
            "move the added files into an epoch that is yet to run",
        ),
        (None, touched) if touched.is_empty() => (
            format!("its files had {} bytes, and now have {}", then.bytes, now.fingerprint().bytes),
            put_back(checksum),
        ),
        (None, touched) => {
            (format!("these files are new or rewritten: {}", named(&touched)), put_back(checksum))
        }
    };
    Ok(refusal(source, epoch, &format!("has changed since it was read ({how})"), remedy))
}

fn put_back(checksum: Option<u32>) -> &'static str {
    match checksum {
        Some(_) => "put it back as it was, with any new rows in an epoch that is yet to run,",
        None => {
            "put it back as it was, modification times too, with any new rows in an epoch that is \
             yet to run,"
        }
    }
}

/// The `remedy` is that for an epoch.
fn refusal(source: &Source, epoch: &str, problem: &str, remedy: &str) -> Error {
    let (place, kind) = source.describe(epoch);
    let (needs, remedy) = match source {
        Source::Epochs(_) => ("the window still needs it", remedy),
        Source::Constant(_) => {
            ("the results so far were computed from it", "put it back as it was")
        }
    };
    let message = format!(
        "this {kind} {problem}, and {needs}; {remedy} and start the job again, or start over with a \
         new output directory"
    );
    Error::input(place, message)
}

fn named(files: &[&Path]) -> String {
    let names = files.iter().take(MOST_FILES_NAMED).map(|file| file.display().to_string());
    let more = files.len().saturating_sub(MOST_FILES_NAMED);
    names.chain((more > 0).then(|| format!("and {more} more"))).collect::<Vec<_>>().join(", ")
}
