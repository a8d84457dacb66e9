//! Process 0's part in a live job: it decides which epoch is next, and keeps the journal.

use std::path::{Path, PathBuf};

use super::epochs::{SUCCESS, is_ready, list};
use super::fingerprint::{Fingerprint, checksum};
use super::journal::{Entry, Identity, Journal};
use super::step::{Spelling, spelling};
use super::watch::Watch;
use super::windows::{Arrival, Windows};
use crate::files::input::Heading;
use crate::{Error, IoContext, Job, Result};

pub(super) struct Schedule {
    inputs: Vec<PathBuf>,
    journal: Journal,
    watch: Watch,
    /// Those of the epoch that is next, from before any of its files was opened.
    fingerprints: Vec<Option<Fingerprint>>,
    /// Whether the user has been told of a wait.
    has_noted: bool,
}

impl Schedule {
    pub fn open(
        inputs: Vec<PathBuf>,
        output: &Path,
        settings: Vec<(String, String)>,
    ) -> Result<Self> {
        let identity = Identity::new(&inputs, settings)?;
        let full = std::path::absolute(output).cannot(|| format!("write {}", output.display()))?;
        // The output need not exist yet.
        let nearest = full.ancestors().find_map(|dir| dir.canonicalize().ok()).unwrap_or_default();
        for input in &inputs {
            list(input)?;
            if input.canonicalize().is_ok_and(|input| nearest.starts_with(input)) {
                return Err(Error::Usage(format!(
                    "-o is an input or lies inside one, {}; name a directory outside it",
                    input.display()
                )));
            }
        }
        let journal = Journal::open(output, &identity)?;
        Ok(Self {
            inputs,
            journal,
            watch: Watch::new(),
            fingerprints: Vec::new(),
            has_noted: false,
        })
    }

    /// The committed epochs, and the inputs' columns and the directory's format if those have shown any.
    pub fn past(&self) -> (Vec<Arrival>, Vec<Option<Heading>>, Option<Spelling>) {
        let entries = &self.journal.entries;
        let arrival = |entry: &Entry| Arrival {
            name: entry.epoch.clone(),
            is_in: entry.inputs.iter().map(Option::is_some).collect(),
        };
        let headed = entries.iter().rfind(|entry| !entry.headings.is_empty());
        let headings = headed.map_or_else(|| vec![None; self.inputs.len()], |e| e.headings.clone());
        let first = entries.iter().find_map(|entry| spelling(&entry.headings));
        (entries.iter().map(arrival).collect(), headings, first)
    }

    /// Checks that the inputs have what the `windows` should hold, as it was, and no more.
    pub fn verify(&mut self, windows: &Windows) -> Result<()> {
        for (at, input) in self.inputs.iter().enumerate() {
            let entries = self.journal.entries.iter().rev();
            let read = entries.filter_map(|entry| Some((entry, entry.inputs[at]?)));
            for (entry, fingerprint) in read.take(windows.held(at).len()) {
                let epoch = input.join(&entry.epoch);
                let problem = if !is_ready(&epoch)? {
                    format!("is gone, or has lost its {SUCCESS}")
                } else if !fingerprint.fits(&epoch, entry.checksums.get(at).copied().flatten())? {
                    "has changed since it was read".into()
                } else {
                    continue;
                };
                return Err(Error::input(
                    epoch.display(),
                    format!(
                        "this epoch {problem}, and the window still needs it; put it back as it \
                         was, or start again with a new output directory"
                    ),
                ));
            }
        }
        self.look(windows).map(drop)
    }

    /// Waits for the epoch after those in `windows`. `None` if it is past `until`.
    pub fn next(
        &mut self,
        windows: &Windows,
        until: Option<&str>,
        job: &Job,
    ) -> Result<Option<Arrival>> {
        let mut seen = None;
        let arrival = loop {
            job.process.abort.check()?;
            // A look may miss an epoch that gets ready just before a later one that it sees.
            match self.look(windows)? {
                Some(arrival) if seen.as_ref() == Some(&arrival) => break arrival,
                Some(arrival) => seen = Some(arrival),
                None => {
                    if let Some(until) = until.filter(|_| !self.has_noted) {
                        self.note_wait(windows, until, job)?;
                    }
                    self.watch.wait();
                }
            }
        };
        if until.is_some_and(|until| arrival.name.as_str() > until) {
            return Ok(None);
        }
        let fingerprint = |(input, is_in): (&PathBuf, &bool)| {
            is_in.then(|| Fingerprint::of(&input.join(&arrival.name))).transpose()
        };
        self.fingerprints =
            self.inputs.iter().zip(&arrival.is_in).map(fingerprint).collect::<Result<_>>()?;
        Ok(Some(arrival))
    }

    /// Names a file for lack of which a job that was meant to end cannot go on.
    fn note_wait(&mut self, windows: &Windows, until: &str, job: &Job) -> Result<()> {
        for input in &self.inputs {
            let mut names = list(input)?;
            names.retain(|name| Some(name.as_str()) > windows.last());
            if !names.iter().any(|name| is_ready(&input.join(name)).unwrap_or(false)) {
                let name = names.first().map_or(until, |first| until.min(first));
                job.note(&format!("waiting for {}", input.join(name).join(SUCCESS).display()));
                self.has_noted = true;
                break;
            }
        }
        Ok(())
    }

    /// Notes that `epoch` is about to run, with the inputs' `headings` if any is new.
    pub fn begin(&mut self, epoch: &str, headings: Vec<Option<Heading>>) -> Result<()> {
        let inputs = self.fingerprints.clone();
        self.journal.begin(Entry { epoch: epoch.into(), inputs, headings, checksums: Vec::new() })
    }

    /// Notes that `epoch` has been written, and shows it to readers.
    pub fn commit(&mut self, epoch: &str) -> Result<()> {
        self.journal.commit()?;
        // Without a checksum, as when the files are already gone, only the same times will do.
        let sum = |(input, then): (&PathBuf, &Option<Fingerprint>)| {
            let dir = input.join(epoch);
            let sum = then.and_then(|_| checksum(&dir).ok());
            sum.filter(|_| Fingerprint::of(&dir).ok() == *then)
        };
        self.journal
            .add_checksums(self.inputs.iter().zip(&self.fingerprints).map(sum).collect())?;
        let inputs = &self.inputs;
        self.watch.remove(|dir| {
            !inputs.iter().any(|input| input == dir) && dir.file_name() <= Some(epoch.as_ref())
        });
        Ok(())
    }

    /// The next epoch, if it can run: each input has it or a later one ready.
    fn look(&mut self, windows: &Windows) -> Result<Option<Arrival>> {
        let mut firsts = Vec::new();
        for (at, input) in self.inputs.iter().enumerate() {
            self.watch.add(input);
            let mut first = None;
            for name in list(input)? {
                let is_new = Some(name.as_str()) > windows.last();
                if !is_new && !windows.has_missed(at, &name) {
                    continue;
                }
                let epoch = input.join(&name);
                if !is_ready(&epoch)? {
                    self.watch.add(&epoch);
                    if !is_ready(&epoch)? {
                        continue;
                    }
                }
                if !is_new {
                    return Err(late(&epoch, windows));
                }
                first = Some(name);
                break;
            }
            firsts.push(first);
        }
        // `None` is the least.
        let Some(name) = firsts.iter().min().cloned().flatten() else { return Ok(None) };
        let is_in = firsts.iter().map(|first| first.as_ref() == Some(&name)).collect();
        Ok(Some(Arrival { name, is_in }))
    }
}

fn late(epoch: &Path, windows: &Windows) -> Error {
    let problem = format!(
        "this epoch is late: the job has already run {} without it; move its files into an epoch that \
         is yet to run, or start again with a new output directory",
        windows.last().unwrap_or_default()
    );
    Error::input(epoch.display(), problem)
}
