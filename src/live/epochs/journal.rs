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
//! Every version must open in every later release; `tests/live/journals` has examples of each.
//!
//! | version | adds |
//! |---|---|
//! | 2 | an epoch's `version`, a fingerprint's `ctime`, and `_bad-rows` beside the journal |
//! | 3 | the job's `constants`, and an epoch's `types` |
//!
//! An older journal takes the current version when its next epoch begins. Its release then refuses it,
//! for that would take back rows as it would have written them, and not as they were written.

use std::fs::{self, File, TryLockError};
use std::io::{Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::fingerprint::Fingerprint;
use super::listing::is_ready;
use super::source::Source;
use crate::files::input::InputSchema;
use crate::live::tables::FixedTypes;
use crate::storage::local::{if_found, sync_names};
use crate::{Error, IoContext, Result};

const NAME: &str = "_journal";
pub(crate) const VERSION: u32 = 3;

/// Before this version, columns had no types but those of `--schema`.
pub(super) const FIRST_TYPED_VERSION: u32 = 3;

/// How long the lock is waited for. A killed job keeps it until its memory has been freed.
const PATIENCE: Duration = Duration::from_secs(2);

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
    #[serde(skip)]
    pub checksums: Vec<Option<u32>>,
}

fn first_version() -> u32 {
    1
}

/// An output directory's journal, which is locked for as long as this lives.
pub(super) struct Journal {
    dir: PathBuf,
    path: PathBuf,
    file: File,
    /// The first line with the current version, while the file has an older one.
    upgrade: Option<Vec<u8>>,
    /// The committed epochs, and any that has begun.
    pub entries: Vec<EpochEntry>,
}

/// Where `epoch` of the output `dir` is written, and waits for its `commit`.
pub(crate) fn hidden(dir: &Path, epoch: &str) -> PathBuf {
    dir.join(format!(".{epoch}"))
}

impl JobIdentity {
    pub fn new(inputs: &[Source], settings: Vec<(String, String)>) -> Result<Self> {
        let both = |source: &Source| {
            let mut full = Vec::new();
            for path in source.paths() {
                let found = match (crate::storage::of(path)?.canonical(path), source) {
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

    /// Describes the first difference from the `earlier` job, if there is any.
    fn difference(&self, earlier: &Self) -> Option<String> {
        let value = |identity: &Self, name: &str| {
            let found = identity.settings.iter().find(|setting| setting.0 == name);
            found.map_or_else(|| format!("no {name}"), |(name, value)| format!("{name} {value}"))
        };
        let names = self.settings.iter().chain(&earlier.settings);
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
        Some(format!("that had {then}, and this has {now}"))
    }
}

impl Journal {
    /// Takes `dir` for the job with `identity`, and settles its last epoch.
    pub fn open(dir: &Path, identity: &JobIdentity) -> Result<Self> {
        let path = dir.join(NAME);
        let file = lock(dir, &path)?;
        let mut journal = Self { file, dir: dir.into(), path, upgrade: None, entries: Vec::new() };
        let mut text = Vec::new();
        journal
            .file
            .read_to_end(&mut text)
            .cannot(|| format!("read {}", journal.path.display()))?;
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
        // Earlier versions named an epoch before they wrote its `commit`.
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
        if let Some(difference) = earlier.and_then(|earlier| identity.difference(&earlier)) {
            return Err(Error::Output(format!(
                "{} was made by a different job: {difference}; run that job, or name a new directory",
                dir.display()
            )));
        }
        if journal.entries.iter().any(|entry| entry.inputs.len() != identity.inputs.len()) {
            return Err(journal.damaged("it has another number of inputs"));
        }
        let len = if journal.entries.is_empty() { 0 } else { len as u64 };
        journal.file.set_len(len).cannot(|| format!("write {}", journal.path.display()))?;
        if len == 0 {
            journal.append(identity)?;
        } else if unsettled.is_some() {
            journal.append(&JournalLine::Commit)?;
        } else if journal.is_hidden()? {
            journal.sync()?;
            journal.publish()?;
        }
        Ok(journal)
    }

    /// Notes that an epoch is about to run, and clears what an earlier try at it wrote.
    pub fn begin(&mut self, entry: EpochEntry) -> Result<()> {
        let hidden = hidden(&self.dir, &entry.epoch);
        if_found(fs::remove_dir_all(&hidden)).cannot(|| format!("clear {}", hidden.display()))?;
        if let Some(line) = self.upgrade.take() {
            // The journal's own descriptor can only append.
            let file = File::options().write(true).open(&self.path);
            file.and_then(|file| file.write_all_at(&line, 0))
                .cannot(|| format!("write {}", self.path.display()))?;
        }
        self.append(&JournalLine::Begin(entry.clone()))?;
        self.entries.push(entry);
        Ok(())
    }

    /// Notes that the last epoch has been written.
    pub fn commit(&mut self) -> Result<()> {
        // A `commit` must not outlast its directory if the power fails.
        sync_names(&self.dir).cannot(|| format!("write {}", self.dir.display()))?;
        self.append(&JournalLine::Commit)?;
        self.sync()
    }

    fn sync(&self) -> Result<()> {
        self.file.sync_data().cannot(|| format!("write {}", self.path.display()))
    }

    fn last_epoch(&self) -> &str {
        &self.entries.last().expect("an epoch has begun").epoch
    }

    fn is_hidden(&self) -> Result<bool> {
        let hidden = hidden(&self.dir, self.last_epoch());
        hidden.try_exists().cannot(|| format!("look in {}", self.dir.display()))
    }

    /// Gives the last epoch its name, once its `commit` is on disk.
    pub fn publish(&self) -> Result<()> {
        let (epoch, shown) = (self.last_epoch(), self.dir.join(self.last_epoch()));
        fs::rename(hidden(&self.dir, epoch), &shown).cannot(|| format!("write {}", shown.display()))
    }

    pub fn add_checksums(&mut self, checksums: Vec<Option<u32>>) -> Result<()> {
        self.append(&JournalLine::Checksums(checksums.clone()))?;
        self.entries.last_mut().expect("an epoch has begun").checksums = checksums;
        Ok(())
    }

    fn append(&mut self, value: &impl Serialize) -> Result<()> {
        let line = serde_json::to_string(value).expect("a journal's lines are JSON") + "\n";
        self.file.write_all(line.as_bytes()).cannot(|| format!("write {}", self.path.display()))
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

fn lock(dir: &Path, path: &Path) -> Result<File> {
    let cannot_write = || format!("write {}", dir.display());
    fs::create_dir_all(dir).cannot(cannot_write)?;
    let mut names = fs::read_dir(dir).cannot(cannot_write)?.flatten().map(|e| e.file_name());
    let stranger =
        names.find(|name| !name.as_encoded_bytes().starts_with(b".") && name != "lost+found");
    if let Some(name) = stranger.filter(|_| !path.exists()) {
        return Err(Error::Output(format!(
            "{} holds {name:?} and no live job's {NAME}; name a new or empty directory",
            dir.display()
        )));
    }
    let file =
        File::options().read(true).append(true).create(true).open(path).cannot(cannot_write)?;
    let deadline = Instant::now() + PATIENCE;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(cause)) => {
                return Err(cause).cannot(|| format!("lock {}", path.display()));
            }
            Err(TryLockError::WouldBlock) if Instant::now() > deadline => {
                return Err(Error::Output(format!(
                    "another job is writing {} and holds its lock; stop that job, or write elsewhere",
                    dir.display()
                )));
            }
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(10)),
        }
    }
}
