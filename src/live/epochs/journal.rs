//! The record of which job made an output directory, and what each of its epochs read.
//!
//! It is one JSON value a line, and holds no rows. An epoch is written under a hidden name, and gets its
//! own only once its `commit` is on disk. So a restart does not depend on what readers have removed.
//!
//! | last epoch | a restart |
//! |---|---|
//! | begun | runs it again |
//! | committed, and hidden | gives it its name |
//! | committed | goes on |
//!
//! S3 cannot rename. There an epoch is written under its own name, and its `_SUCCESS` comes just before
//! its `commit`. A restart commits an epoch that has begun and has its `_SUCCESS`.
//!
//! Every version must open in every later release; `tests/live/journals` has examples of each.
//!
//! | version | adds |
//! |---|---|
//! | 2 | an epoch's `version`, a fingerprint's `ctime`, and `_bad-rows` beside the journal |
//! | 3 | the job's `constants`, and an epoch's `types` and `format` |
//!
//! An older journal takes the current version when its next epoch begins. Its release then refuses it,
//! for that would take back rows as it would have written them, and not as they were written.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;
use super::journal_file::{self, JournalFile};
use super::listing::is_ready;
use super::source::Source;
use crate::files::input::InputSchema;
use crate::format::Format;
use crate::live::step::DirectoryFormat;
use crate::live::tables::FixedTypes;
use crate::storage::local::if_found;
use crate::storage::{self, Storage};
use crate::{Error, IoContext, Result};

const NAME: &str = "_journal";
pub(crate) const VERSION: u32 = 3;

/// Before this version, columns had no types but those of `--schema`.
pub(super) const FIRST_TYPED_VERSION: u32 = 3;

/// The setting that holds the format which the directory's name says.
const EXTENSION: &str = "extension for format";

/// The journal's first line, which says what job the directory belongs to.
#[derive(Serialize, Deserialize)]
pub(super) struct JobIdentity {
    version: u32,
    /// Each input's path as it was given, and its full path. One of the two may change, so that a tree
    /// can be moved.
    inputs: Vec<[String; 2]>,
    /// Which inputs are constant tables. The first epoch has their fingerprints.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    constants: Vec<usize>,
    settings: Vec<(String, String)>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum JournalLine {
    Begin(EpochEntry),
    Commit,
    /// The checksum of each input's files in the last epoch. The files are read again for it, so it
    /// comes after the commit.
    Checksums(Vec<Option<u32>>),
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct EpochEntry {
    pub epoch: String,
    /// The journal's version when the epoch was written.
    #[serde(default = "first_version")]
    pub version: u32,
    /// `None` for an input that lacks the epoch.
    pub inputs: Vec<Option<Fingerprint>>,
    /// Each input's columns, in an epoch that is the first to show any input's.
    #[serde(default, rename = "headings", skip_serializing_if = "Vec::is_empty")]
    pub schemas: Vec<Option<InputSchema>>,
    /// Each input's types, in an epoch that fixes any column's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub types: Vec<FixedTypes>,
    /// The directory's format, if this epoch had to choose one although no input had shown columns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub format: Option<DirectoryFormat>,
    #[serde(skip)]
    pub checksums: Vec<Option<u32>>,
}

fn first_version() -> u32 {
    1
}

/// An output directory's journal, which one job at a time writes.
pub(super) struct Journal {
    dir: PathBuf,
    path: PathBuf,
    storage: &'static dyn Storage,
    file: Box<dyn JournalFile>,
    /// The first line with the current version, while the file has an older one.
    upgrade: Option<Vec<u8>>,
    /// Whether the directory's name says a format that it did not say to the release that began it.
    pub ignores_extension: bool,
    /// The committed epochs, and any that has begun.
    pub entries: Vec<EpochEntry>,
}

/// Where `epoch` of the output `dir` is written. In a storage that can rename, it waits there for its `commit`.
pub(crate) fn unpublished(dir: &Path, epoch: &str) -> Result<PathBuf> {
    let prefix = if storage::of(dir)?.can_rename() { "." } else { "" };
    Ok(dir.join(format!("{prefix}{epoch}")))
}

impl JobIdentity {
    pub fn new(inputs: &[Source], settings: Vec<(String, String)>) -> Result<Self> {
        let both = |source: &Source| {
            let mut full = Vec::new();
            for path in source.paths() {
                let found = match (storage::of(path)?.canonical(path), source) {
                    // A glob has no full path.
                    (Err(_), Source::Constant(_)) => path.clone(),
                    (found, _) => found.cannot(|| format!("read {}", path.display()))?,
                };
                full.push(found.display().to_string());
            }
            Ok([source.name(), full.join(", ")])
        };
        Ok(Self {
            version: VERSION,
            inputs: inputs.iter().map(both).collect::<Result<_>>()?,
            constants: (0..inputs.len()).filter(|&at| inputs[at].directory().is_none()).collect(),
            settings,
        })
    }

    /// Describes the first difference from the `earlier` job, if there is any outside the `ignored` setting.
    fn difference(&self, earlier: &Self, ignored: Option<&str>) -> Option<String> {
        let value = |identity: &Self, name: &str| {
            let found = identity.settings.iter().find(|setting| setting.0 == name);
            found.map_or_else(|| format!("no {name}"), |(name, value)| format!("{name} {value}"))
        };
        let names = self.settings.iter().chain(&earlier.settings);
        let names = names.filter(|(name, _)| Some(name.as_str()) != ignored);
        let settings = names.map(|(name, _)| (value(earlier, name), value(self, name)));
        let inputs = earlier.inputs.iter().zip(&self.inputs).filter(|(a, b)| a[0] != b[0]);
        let inputs =
            inputs.map(|(a, b)| (format!("the input {}", a[1]), format!("the input {}", b[1])));
        let kind = |identity: &Self, at: usize| {
            let is_constant = identity.constants.contains(&at);
            let kind = if is_constant { "constant table" } else { "directory of epochs" };
            format!("the {kind} {}", identity.inputs[at][0])
        };
        let kinds = (0..self.inputs.len().min(earlier.inputs.len()))
            .filter(|at| self.constants.contains(at) != earlier.constants.contains(at))
            .map(|at| (kind(earlier, at), kind(self, at)));
        let (then, now) = settings.chain(inputs).chain(kinds).find(|(then, now)| then != now)?;
        Some(format!("that job had {then}, and this one has {now}"))
    }
}

impl Journal {
    /// Takes `dir` for the job with `identity`, and settles its last epoch.
    pub fn open(dir: &Path, identity: &JobIdentity) -> Result<Self> {
        let (path, storage) = (dir.join(NAME), storage::of(dir)?);
        check_directory(storage, dir)?;
        let (file, text) =
            journal_file::open(storage, &path).map_err(|cause| failure(cause, dir))?;
        let (dir, entries) = (dir.to_owned(), Vec::new());
        let mut journal = Self {
            file,
            dir: dir.clone(),
            path,
            storage,
            upgrade: None,
            ignores_extension: false,
            entries,
        };
        // A kill may have cut the last line short.
        let mut lines = text.split_inclusive(|&byte| byte == b'\n').filter(|l| l.ends_with(b"\n"));
        let first = lines.next().unwrap_or_default();
        let earlier = (!first.is_empty()).then(|| journal.identity(first)).transpose()?;
        let (mut len, mut unsettled) = (first.len(), None);
        for line in lines {
            match (journal.parse(line)?, unsettled.take(), journal.entries.last_mut()) {
                (JournalLine::Begin(entry), None, _) => {
                    unsettled = Some(len);
                    journal.entries.push(entry);
                }
                (JournalLine::Commit, Some(_), _) => {}
                (JournalLine::Checksums(checksums), None, Some(last)) => last.checksums = checksums,
                _ => return Err(journal.damaged("its lines are out of order")),
            }
            len += line.len();
        }
        // On S3, and in early releases, an epoch appears before its `commit`.
        if let (Some(start), Some(last)) = (unsettled, journal.entries.last())
            && !is_ready(&dir.join(&last.epoch))?
        {
            journal.entries.pop();
            (len, unsettled) = (start, None);
        }

        let earlier = earlier.filter(|_| !journal.entries.is_empty());
        if let Some(JobIdentity { version: version @ ..VERSION, .. }) = earlier {
            // Only one digit differs, so the line is replaced in place and no kill can tear it.
            let [old, new] = [version, VERSION].map(|version| format!("\"version\":{version}"));
            journal.upgrade = Some(String::from_utf8_lossy(first).replacen(&old, &new, 1).into());
        }
        journal.ignores_extension = Format::from_extension(&dir).is_some_and(Format::is_typed)
            && earlier
                .as_ref()
                .is_some_and(|own| own.settings.iter().all(|own| own.0 != EXTENSION));
        let ignored = journal.ignores_extension.then_some(EXTENSION);
        if let Some(difference) = earlier.and_then(|earlier| identity.difference(&earlier, ignored))
        {
            return Err(Error::Output(format!(
                "{} was made by a different job: {difference}; run that job, or name a new directory",
                dir.display()
            )));
        }
        if journal.entries.iter().any(|entry| entry.inputs.len() != identity.inputs.len()) {
            return Err(journal.damaged("it has another number of inputs"));
        }
        let len = if journal.entries.is_empty() { 0 } else { len };
        journal.write(|file| file.truncate(len))?;
        if len == 0 {
            journal.append(identity)?;
        } else if unsettled.is_some() {
            journal.append(&JournalLine::Commit)?;
        } else if journal.is_hidden()? {
            journal.write(|file| file.sync())?;
            journal.publish()?;
        }
        Ok(journal)
    }

    /// Notes that an epoch is about to run, and clears what an earlier try at it wrote.
    pub fn begin(&mut self, entry: EpochEntry) -> Result<()> {
        if let Some(line) = self.upgrade.take() {
            self.write(|file| file.overwrite_start(&line))?;
        }
        self.append(&JournalLine::Begin(entry.clone()))?;
        self.entries.push(entry);
        if self.is_hidden()? {
            let hidden = unpublished(&self.dir, self.last_epoch())?;
            self.storage.remove_tree(&hidden).cannot(|| format!("clear {}", hidden.display()))?;
        }
        Ok(())
    }

    /// Notes that the last epoch has been written.
    pub fn commit(&mut self) -> Result<()> {
        // A `commit` must not outlast its directory if the power fails.
        self.write(|file| file.sync_directory())?;
        self.append(&JournalLine::Commit)?;
        self.write(|file| file.sync())
    }

    fn last_epoch(&self) -> &str {
        &self.entries.last().expect("an epoch has begun").epoch
    }

    /// Whether an epoch is hidden until it is [published](Self::publish).
    pub fn hides_epochs(&self) -> bool {
        self.storage.can_rename()
    }

    fn is_hidden(&self) -> Result<bool> {
        let hidden = unpublished(&self.dir, self.last_epoch())?;
        let status = self.hides_epochs().then(|| if_found(self.storage.stat(&hidden))).transpose();
        Ok(status.cannot(|| format!("look in {}", self.dir.display()))?.flatten().is_some())
    }

    /// Gives the last epoch its name, once its `commit` is on disk.
    pub fn publish(&self) -> Result<()> {
        if !self.hides_epochs() {
            return Ok(());
        }
        let (epoch, shown) = (self.last_epoch(), self.dir.join(self.last_epoch()));
        let renamed = self.storage.rename(&unpublished(&self.dir, epoch)?, &shown);
        renamed.cannot(|| format!("write {}", shown.display()))
    }

    pub fn add_checksums(&mut self, checksums: Vec<Option<u32>>) -> Result<()> {
        self.append(&JournalLine::Checksums(checksums.clone()))?;
        self.entries.last_mut().expect("an epoch has begun").checksums = checksums;
        Ok(())
    }

    fn append(&mut self, value: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(value).expect("a journal's lines are JSON") + "\n";
        self.write(|file| file.append(line.as_bytes()))
    }

    fn write(&mut self, change: impl FnOnce(&mut dyn JournalFile) -> io::Result<()>) -> Result<()> {
        change(&mut *self.file).map_err(|cause| failure(cause, &self.dir))
    }

    fn identity(&self, line: &[u8]) -> Result<JobIdentity> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        match self.parse(line)? {
            Versioned { version: 1..=VERSION } => self.parse(line),
            Versioned { version } => Err(Error::Output(format!(
                "{} has version {version}, and this bykey reads versions up to {VERSION}; use the \
                 bykey that wrote it, or name a new directory",
                self.path.display()
            ))),
        }
    }

    fn parse<T: serde::de::DeserializeOwned>(&self, line: &[u8]) -> Result<T> {
        serde_json::from_slice(line).map_err(|cause| self.damaged(cause))
    }

    fn damaged(&self, why: impl std::fmt::Display) -> Error {
        let path = self.path.display();
        Error::Output(format!("{path} is damaged ({why}); restore it, or name a new directory"))
    }
}

fn failure(cause: io::Error, dir: &Path) -> Error {
    match journal_file::rivalry(&cause, dir) {
        Some(problem) => Error::Output(problem),
        None => Error::Io { action: format!("write {}", dir.join(NAME).display()), cause },
    }
}

/// Refuses a `dir` that holds something else than a live job's output.
fn check_directory(storage: &dyn Storage, dir: &Path) -> Result<()> {
    let entries =
        if_found(storage.list_directory(dir)).cannot(|| format!("write {}", dir.display()))?;
    let mut names = entries.iter().flatten().map(|entry| &entry.0);
    if names.clone().any(|name| name == NAME) {
        return Ok(());
    }
    match names.find(|name| !name.as_encoded_bytes().starts_with(b".") && *name != "lost+found") {
        Some(name) => Err(Error::Output(format!(
            "{} is not the output of a live job, since it holds {name:?} and no {NAME}; name a \
             new or empty directory",
            dir.display()
        ))),
        None => Ok(()),
    }
}
