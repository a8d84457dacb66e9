//! Process 0's part in a live job: it decides which epoch is next, and keeps the journal.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::fingerprint::{EpochFiles, Fingerprint};
use super::journal::{EpochEntry, FIRST_TYPED_VERSION, JobIdentity, Journal, VERSION};
use super::listing::{CachedListing, SUCCESS, is_ready, list};
use super::recheck::Recheck;
use super::settle::{CopyProgress, CopySigns, Settling};
use super::source::Source;
use super::until::Until;
use super::watch::DirectoryWatch;
use super::windows::{Arrival, Windows};
use crate::live::step::{DirectoryFormat, directory_format};
use crate::live::tables::Columns;
use crate::{Error, IoContext, Job, Result, storage};

/// An epoch of up to this many bytes gets its checksums before readers see it, since they take little
/// time.
const SMALL_EPOCH: u64 = 256 << 10;

pub(crate) struct Schedule {
    inputs: Vec<Source>,
    journal: Journal,
    watch: DirectoryWatch,
    listings: Vec<CachedListing>,
    recheck: Recheck,
    /// The next epoch's fingerprints, from before any of its files was opened.
    fingerprints: Vec<Option<Fingerprint>>,
    /// The files for which the user has been told that the job waits.
    noted: Vec<PathBuf>,
}

/// What the journal says of the committed epochs.
#[derive(Serialize, Deserialize)]
pub(crate) struct CommittedEpochs {
    pub arrivals: Vec<Arrival>,
    pub(in crate::live) columns: Columns,
    /// Whether columns get types. They stay text in a directory whose first epochs compared them as text.
    pub has_types: bool,
    /// As [`ReadContext::is_verbatim`](crate::files::input::ReadContext::is_verbatim).
    pub is_verbatim: bool,
    /// As [`Journal::ignores_extension`].
    pub ignores_extension: bool,
    /// The directory's format, once it has one.
    pub format: Option<DirectoryFormat>,
    /// The journal's version when the last was written.
    pub version: u32,
}

impl Schedule {
    pub fn open(
        inputs: Vec<Source>,
        output: &Path,
        settings: Vec<(String, String)>,
    ) -> Result<Self> {
        let identity = JobIdentity::new(&inputs, settings)?;
        let canonical = |path: &Path| storage::of(path).ok()?.canonical(path).ok();
        let full = match storage::is_local(output) {
            true => std::path::absolute(output).cannot(|| format!("write {}", output.display()))?,
            false => output.into(),
        };
        // The output need not exist yet.
        let nearest = full.ancestors().find_map(canonical).unwrap_or_default();
        inputs.iter().try_for_each(|source| source.epochs().map(drop))?;
        for input in inputs.iter().flat_map(Source::paths) {
            if canonical(input).is_some_and(|input| nearest.starts_with(input)) {
                return Err(Error::Usage(format!(
                    "-o is an input or lies inside one, {}; name a directory outside it",
                    input.display()
                )));
            }
        }
        let journal = Journal::open(output, &identity)?;
        Ok(Self {
            recheck: Recheck::new(inputs.clone()),
            watch: DirectoryWatch::new(inputs.iter().filter_map(Source::directory)),
            listings: inputs.iter().map(|_| CachedListing::default()).collect(),
            inputs,
            journal,
            fingerprints: Vec::new(),
            noted: Vec::new(),
        })
    }

    pub fn past(&self) -> CommittedEpochs {
        let entries = &self.journal.entries;
        let arrival = |entry: &EpochEntry| Arrival {
            name: entry.epoch.clone(),
            is_in: entry.inputs.iter().map(Option::is_some).collect(),
        };
        let mut columns = Columns::unknown(self.inputs.len());
        if let Some(entry) = entries.iter().rfind(|entry| !entry.schemas.is_empty()) {
            columns.schemas.clone_from(&entry.schemas);
        }
        if let Some(entry) = entries.iter().rfind(|entry| !entry.types.is_empty()) {
            columns.types.clone_from(&entry.types);
        }
        CommittedEpochs {
            arrivals: entries.iter().map(arrival).collect(),
            columns,
            has_types: entries.first().is_none_or(|first| first.version >= FIRST_TYPED_VERSION),
            is_verbatim: entries.first().is_some_and(|first| first.version == 1),
            ignores_extension: self.journal.ignores_extension,
            format: entries.iter().find_map(|own| own.format.or(directory_format(&own.schemas))),
            version: entries.last().map_or(VERSION, |entry| entry.version),
        }
    }

    pub fn epochs(&self) -> usize {
        self.journal.entries.len()
    }

    /// Checks that the inputs have what the `windows` should hold, as it was, and no more.
    pub fn verify(&mut self, windows: &Windows) -> Result<()> {
        self.recheck.all(windows, &mut self.journal.entries)?;
        // A kill may have come between the last commit and its checksums.
        if self.journal.entries.last().is_some_and(|last| last.checksums.is_empty()) {
            self.add_checksums()?;
        }
        self.look(windows).map(drop)
    }

    /// Refuses an `until` that is written neither as `epoch` is, nor as any other.
    pub fn check_until(&self, until: Until<'_>, epoch: &str) -> Result<()> {
        let entries = self.journal.entries.iter().rev();
        if until.is_like(epoch) || entries.map(|entry| &entry.epoch).any(|e| until.is_like(e)) {
            return Ok(());
        }
        for input in &self.inputs {
            if input.epochs()?.iter().any(|name| until.is_like(name)) {
                return Ok(());
            }
        }
        Err(Error::Usage(format!(
            "--until {:?} cannot be compared with the epochs' names; write it as they are, as in \
             --until {epoch:?}",
            until.0
        )))
    }

    /// Waits for the epoch after those in `windows`. `None` if it is past `until`.
    pub fn next(
        &mut self,
        windows: &Windows,
        until: Option<Until<'_>>,
        job: &Job,
    ) -> Result<Option<Arrival>> {
        let (mut seen, mut settling) = (None, Settling::default());
        loop {
            job.process.abort.check()?;
            // A look may miss an epoch that gets ready just before a later one that it sees.
            match self.look(windows)? {
                Some(arrival) if seen.as_ref() == Some(&arrival) => {
                    if let Some(until) = until
                        && self.stops_before(&arrival.name, until, job)?
                    {
                        return Ok(None);
                    }
                    self.recheck.before(&arrival, windows, &mut self.journal.entries)?;
                    if self.take(&arrival, &mut settling, job)? {
                        return Ok(Some(arrival));
                    }
                }
                Some(arrival) => {
                    seen = Some(arrival);
                    continue;
                }
                None => {
                    self.note_wait(windows, until, job)?;
                    self.recheck.sweep(windows, &mut self.journal.entries)?;
                }
            }
            self.watch.wait();
        }
    }

    fn stops_before(&self, epoch: &str, until: Until<'_>, job: &Job) -> Result<bool> {
        self.check_until(until, epoch)?;
        let is_later = until.place(epoch).is_gt();
        if is_later && self.journal.entries.is_empty() {
            job.note(&format!("no epoch ran: the first, {epoch}, is after --until {}", until.0));
        }
        Ok(is_later)
    }

    /// Takes the fingerprints of `arrival`, unless its files are still coming.
    fn take(&mut self, arrival: &Arrival, settling: &mut Settling, job: &Job) -> Result<bool> {
        let inputs = self.inputs.iter().zip(&arrival.is_in);
        let inputs = inputs.map(|(source, is_in)| is_in.then_some(source));
        // The fingerprints are taken first, so that a file that arrives after the check below counts as
        // a change.
        let fingerprint = |source: &Source| Fingerprint::of(&source.paths_of(&arrival.name));
        let fingerprints: Result<_> =
            inputs.clone().map(|source| source.map(fingerprint).transpose()).collect();
        let mut is_complete = true;
        for dir in inputs.flatten().filter_map(Source::directory) {
            match settling.progress(&dir.join(&arrival.name)) {
                CopyProgress::Complete => continue,
                CopyProgress::Stalled(file) if !self.noted.contains(&file) => {
                    job.note(&format!(
                        "waiting for the copy that is writing {}; if that has ended, copy the epoch \
                         again or remove this file",
                        file.display()
                    ));
                    self.noted.push(file);
                }
                CopyProgress::Stalled(_) | CopyProgress::Arriving => {}
            }
            is_complete = false;
        }
        if is_complete {
            self.fingerprints = fingerprints?;
        }
        Ok(is_complete)
    }

    /// Names a `_SUCCESS` that the job waits for: once for each input whose epochs all lack theirs, and
    /// otherwise at the first wait of a job that was meant to end.
    fn note_wait(&mut self, windows: &Windows, until: Option<Until<'_>>, job: &Job) -> Result<()> {
        let mut awaited = None;
        for (source, last) in self.inputs.iter().zip(windows.lasts()) {
            let Some(input) = source.directory() else { continue };
            let may_be_new = last.is_none() && !self.noted.iter().any(|f| f.starts_with(input));
            if !may_be_new && (until.is_none() || !self.noted.is_empty()) {
                continue;
            }
            let mut names = list(input)?;
            names.retain(|name| last.is_none() || Some(name.as_str()) > windows.last());
            if names.iter().any(|name| is_ready(&input.join(name)).unwrap_or(false)) {
                continue;
            }
            let success = |name: &str| input.join(name).join(SUCCESS);
            match (names.first(), until) {
                (Some(first), _) if may_be_new => {
                    job.note(&format!(
                        "waiting for {}; no epoch in {} has a {SUCCESS}, and an epoch runs only \
                         once it has one",
                        success(first).display(),
                        input.display()
                    ));
                    self.noted.push(success(first));
                }
                (first, Some(until)) if awaited.is_none() => {
                    let name = until.name(first.map(String::as_str).or(last));
                    awaited = Some(success(first.map_or(&name, |first| first.min(&name))));
                }
                _ => {}
            }
        }
        if let Some(file) = awaited.filter(|_| self.noted.is_empty()) {
            job.note(&format!("waiting for {}", file.display()));
            self.noted.push(file);
        }
        Ok(())
    }

    /// Notes that `epoch` is about to run, with the inputs' `schemas` and `types`. Each is empty unless
    /// the epoch adds to it.
    pub(in crate::live) fn begin(
        &mut self,
        epoch: &str,
        Columns { schemas, types }: Columns,
        format: Option<DirectoryFormat>,
    ) -> Result<()> {
        let (epoch, inputs) = (epoch.into(), self.fingerprints.clone());
        self.journal.begin(EpochEntry {
            epoch,
            version: VERSION,
            inputs,
            schemas,
            types,
            format,
            checksums: Vec::new(),
        })
    }

    /// Whether an epoch can still be withheld from readers once it has been written.
    pub fn hides_epochs(&self) -> bool {
        self.journal.hides_epochs()
    }

    /// Checks that the inputs' `epoch` is still what it was before any of its files was opened.
    pub fn confirm(&self, epoch: &str) -> Result<()> {
        for (input, then) in self.inputs.iter().zip(&self.fingerprints) {
            let paths = input.paths_of(epoch);
            let is_being_copied =
                || input.directory().is_some() && CopySigns::of(&paths[0]).temporary.is_some();
            if then.is_some_and(|then| !then.still_describes(&paths) || is_being_copied()) {
                let (place, kind) = input.describe(epoch);
                let problem = format!(
                    "this {kind} has changed while it was being read, and so was not committed; \
                     start the job again once all its files are there"
                );
                return Err(Error::input(place, problem));
            }
        }
        Ok(())
    }

    /// Notes that the epoch that has begun is written.
    pub fn commit(&mut self) -> Result<()> {
        self.journal.commit()
    }

    /// Shows the committed `epoch` to readers.
    pub fn publish(&mut self, epoch: &str) -> Result<()> {
        // Readers do not wait for the second reading of a large epoch.
        if self.fingerprints.iter().flatten().map(|then| then.bytes).sum::<u64>() > SMALL_EPOCH {
            self.journal.publish()?;
            self.add_checksums()?;
        } else {
            self.add_checksums()?;
            self.journal.publish()?;
        }
        let inputs = &self.inputs;
        self.watch.remove(|dir| {
            !inputs.iter().any(|input| input.directory() == Some(dir))
                && dir.file_name() <= Some(epoch.as_ref())
        });
        Ok(())
    }

    fn add_checksums(&mut self) -> Result<()> {
        let last = self.journal.entries.last().expect("an epoch is committed");
        // Without a checksum, as when the files have already changed, only the same times will do.
        let sum = |(input, then): (&Source, &Option<Fingerprint>)| {
            let paths = input.paths_of(&last.epoch);
            let then = then.filter(|then| then.still_describes(&paths))?;
            EpochFiles::of(&paths).ok()?.checksum().ok().filter(|_| then.still_describes(&paths))
        };
        self.journal.add_checksums(self.inputs.iter().zip(&last.inputs).map(sum).collect())
    }

    /// The next epoch, if it can run: each directory of epochs has it or a later one ready. The
    /// constant tables come with the first.
    fn look(&mut self, windows: &Windows) -> Result<Option<Arrival>> {
        let mut firsts = Vec::new();
        for (at, source) in self.inputs.iter().enumerate() {
            let Some(input) = source.directory() else {
                firsts.push(None);
                continue;
            };
            let mut first = None;
            for name in self.listings[at].list(input, &mut self.watch)? {
                let is_new = Some(name.as_str()) > windows.last();
                if !is_new && !windows.has_missed(at, name) {
                    continue;
                }
                let epoch = input.join(name);
                if !is_ready(&epoch)? {
                    self.watch.add(&epoch);
                    if !is_ready(&epoch)? {
                        continue;
                    }
                }
                if !is_new {
                    return Err(late(&epoch, windows));
                }
                first = Some(name.clone());
                break;
            }
            firsts.push(Some(first));
        }
        // `None` is the least.
        let Some(name) = firsts.iter().flatten().min().cloned().flatten() else { return Ok(None) };
        let is_in = |first: &Option<Option<String>>| match first {
            Some(first) => first.as_ref() == Some(&name),
            None => windows.last().is_none(),
        };
        Ok(Some(Arrival { is_in: firsts.iter().map(is_in).collect(), name }))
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
