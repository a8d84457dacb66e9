//! A result on its way to a store: the steps that do not depend on which store it is.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::runtime::block_on;
use super::upload::{Blocks, Upload, Uploads, unfinished};
use super::{Request, Store, join, key_of};
use crate::storage::local::watch_signals;
use crate::storage::{OutputCommitter, PartFile, Target, layout};
use crate::{Error, IoContext, Result};

pub const SUCCESS: &str = "_SUCCESS";

/// A clean-up that takes longer than this is left to the next run.
const LONGEST_CLEAN_UP: Duration = Duration::from_secs(20);

/// How long a signal waits for a claim that is being made.
const LONGEST_WAIT_FOR_CLAIM: Duration = Duration::from_secs(2);

/// Where a result goes in its store.
pub struct OutputPlace {
    pub key: String,
    /// Whether it is a directory of parts, and not one file.
    pub is_directory: bool,
    extension: String,
    overwrite: bool,
}

impl OutputPlace {
    pub(super) fn of(target: &Target) -> io::Result<Self> {
        let key = key_of(target.path().expect("standard output is local"))?;
        Ok(match target.clone() {
            Target::Parts { extension, overwrite, .. } => {
                Self { key, is_directory: true, extension, overwrite }
            }
            _ => Self { key, is_directory: false, extension: String::new(), overwrite: true },
        })
    }

    /// Whether the file `name`, below the directory, may belong to a result.
    pub fn is_of_result(&self, name: &str) -> bool {
        name == SUCCESS || layout::is_part(Path::new(name), &self.extension)
    }

    /// Fails unless a directory that holds the files `names` may be replaced.
    pub fn check_replaceable<'a>(
        &self,
        names: impl Iterator<Item = &'a str> + Clone,
    ) -> io::Result<()> {
        let stranger = names.clone().filter(|name| !self.is_of_result(name)).min();
        let has_success = names.clone().any(|name| name == SUCCESS);
        match names.count() {
            0 => Ok(()),
            _ => layout::check_replaceable(stranger.map(Path::new), has_success, self.overwrite),
        }
    }
}

/// One run's files in a store, before they are published.
pub trait StagedOutput: Send + Sync {
    /// The name of the run, by which other processes attach.
    fn run(&self) -> &str;

    /// The size of a file's block number `block`, counted from 0.
    fn block_size(&self, block: usize) -> usize;

    /// Writes the file `name` where readers do not see it.
    fn upload<'a>(&'a self, name: String, blocks: &'a mut Blocks) -> Request<'a, Upload>;

    /// What shows, once the result is published, that it is this run's.
    fn evidence(&self) -> Request<'_, String>;

    /// Makes `files` the output, and gives up the claim.
    fn publish<'a>(&'a self, files: &'a [Upload]) -> Request<'a, ()>;

    /// Removes what this process has staged, and gives up any claim.
    fn discard(&self) -> Request<'_, ()>;
}

/// What another process needs to settle an interrupted commit.
#[derive(Serialize, Deserialize)]
pub struct Receipt {
    pub evidence: String,
    pub files: Vec<Upload>,
}

pub(super) struct RemoteCommitter {
    target: Target,
    /// The run, where other processes can attach to it.
    staging: Option<PathBuf>,
    is_attached: bool,
    pending: Arc<Pending>,
    /// The finished files of this process, and those that it has adopted.
    files: Mutex<Vec<Upload>>,
}

/// What a signal has to clean up.
struct Pending {
    url: PathBuf,
    /// `None` once committed or discarded.
    output: Mutex<Option<Arc<dyn StagedOutput>>>,
    uploads: Arc<Uploads>,
    is_created: AtomicBool,
    is_over: AtomicBool,
}

static PENDING: Mutex<Vec<Weak<Pending>>> = Mutex::new(Vec::new());

impl Pending {
    /// Lists a result for `url`, unless another result of this process is in its way.
    fn register(url: PathBuf, name: &str) -> Result<Arc<Self>> {
        watch_signals().cannot(|| format!("write {name}"))?;
        let mut all = PENDING.lock().unwrap();
        all.retain(|other| other.upgrade().is_some_and(|other| !other.is_over.load(SeqCst)));
        layout::check_apart(
            &url,
            all.iter().flat_map(Weak::upgrade).map(|it| it.url.clone()),
            name,
        )?;
        let (output, uploads, is_created, is_over) = Default::default();
        let pending = Arc::new(Self { url, output, uploads, is_created, is_over });
        all.push(Arc::downgrade(&pending));
        Ok(pending)
    }

    fn output(&self) -> MutexGuard<'_, Option<Arc<dyn StagedOutput>>> {
        self.output.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn discard(&self, output: &mut Option<Arc<dyn StagedOutput>>) {
        self.uploads.cancel();
        if let Some(output) = output.take() {
            _ = block_on(async { tokio::time::timeout(LONGEST_CLEAN_UP, output.discard()).await });
        }
        self.is_over.store(true, SeqCst);
    }
}

/// Discards every result of this process, which a signal is about to end. A commit that has begun is
/// finished first. The locks are never released, so nothing is staged or published after this.
pub fn discard_all() {
    let all = PENDING.lock().unwrap_or_else(PoisonError::into_inner);
    for pending in all.iter().flat_map(Weak::upgrade) {
        let started = Instant::now();
        while !pending.is_created.load(SeqCst) && started.elapsed() < LONGEST_WAIT_FOR_CLAIM {
            std::thread::sleep(Duration::from_millis(10));
        }
        if pending.is_created.load(SeqCst) {
            let mut output = pending.output();
            pending.discard(&mut output);
            std::mem::forget(output);
        }
    }
    std::mem::forget(all);
}

impl RemoteCommitter {
    /// Starts a run, or with `attach_to` joins that of another process.
    pub fn create(
        store: &'static dyn Store,
        target: &Target,
        attach_to: Option<String>,
    ) -> Result<Self> {
        let write = || format!("write {}", target.name());
        let place = OutputPlace::of(target).cannot(write)?;
        let pending = Pending::register(join(&store.root(), &place.key).into(), &target.name())?;
        let (is_directory, is_attached) = (place.is_directory, attach_to.is_some());
        let output = match attach_to {
            Some(run) => store.attach(place, run),
            None => block_on(store.create(place)).cannot(write)?,
        };
        let staging = is_directory.then(|| output.run().into());
        *pending.output() = Some(output);
        pending.is_created.store(true, SeqCst);
        Ok(Self { target: target.clone(), staging, is_attached, pending, files: Mutex::default() })
    }

    fn output(&self) -> Result<Arc<dyn StagedOutput>> {
        self.pending.output().clone().ok_or(Error::Aborted)
    }

    /// All files that it knows of, once this process's have reached the store.
    fn finished_files(&self) -> Result<MutexGuard<'_, Vec<Upload>>> {
        let mut files = self.files.lock().unwrap();
        files.extend(self.pending.uploads.wait()?);
        Ok(files)
    }

    fn named<T>(&self, outcome: io::Result<T>) -> Result<T> {
        outcome.cannot(|| format!("write {}", self.target.name()))
    }
}

impl OutputCommitter for RemoteCommitter {
    fn open_in(&self, partition: &Path, part: usize) -> Result<Box<dyn PartFile>> {
        let name = self.target.part_path(partition, part)?.into_os_string().into_string();
        let name = self.named(name.map_err(|name| {
            io::Error::other(format!("{name:?} is not UTF-8, as names in this store must be"))
        }))?;
        let url = join(self.target.name().trim_end_matches('/'), &name);
        Ok(self.pending.uploads.open(self.output()?, name, url))
    }

    fn staging(&self) -> Option<&Path> {
        self.staging.as_deref()
    }

    /// The store sees the launcher's credentials in every process, whichever user that runs as.
    fn admit_other_users(&self) -> Result<()> {
        Ok(())
    }

    fn hand_over(&self) -> Result<Vec<u8>> {
        let files = self.finished_files()?;
        let files = if self.is_attached { &files[..] } else { &[] };
        self.named(postcard::to_stdvec(files).map_err(io::Error::other))
    }

    fn adopt(&self, handed: &[u8]) -> Result<()> {
        if self.is_attached {
            // They are the committing process's now, which may be publishing them when this one ends.
            self.pending.output().take();
        } else if !handed.is_empty() {
            let files: Vec<Upload> =
                self.named(postcard::from_bytes(handed).map_err(io::Error::other))?;
            self.files.lock().unwrap().extend(files);
        }
        Ok(())
    }

    fn receipt(&self) -> Result<Vec<u8>> {
        let files = self.finished_files()?.clone();
        let evidence = self.named(block_on(self.output()?.evidence()))?;
        self.named(postcard::to_stdvec(&Receipt { evidence, files }).map_err(io::Error::other))
    }

    fn commit(&self) -> Result<()> {
        let files = self.finished_files()?;
        let count = if let Target::Parts { count, .. } = self.target { count } else { Some(1) };
        if count.is_some_and(|count| count != files.len()) {
            return self.named(Err(unfinished()));
        }
        let mut output = self.pending.output();
        self.named(block_on(output.as_ref().ok_or(Error::Aborted)?.publish(&files)))?;
        *output = None;
        self.pending.is_over.store(true, SeqCst);
        Ok(())
    }

    fn discard(&self) {
        self.pending.discard(&mut self.pending.output());
    }
}

impl Drop for RemoteCommitter {
    fn drop(&mut self) {
        self.discard();
    }
}
