//! A result that is a directory of parts.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::place::{self, if_found, same_file};
use super::signals::registry;
use super::staging::{self, OLD, Staging};
use super::{partitions, system, unfinished};
use crate::storage::layout::{check_replaceable, is_part, is_partition, part_name};

const SUCCESS: &str = "_SUCCESS";
/// The staging directory inside an output directory that no rename can replace.
const INSIDE: &str = ".bykey";
/// Appears beside an old result once all of it has been moved aside.
const EMPTIED: &str = "emptied";
/// Syncs that wait together share the disk's flushes.
const SYNC_THREADS: usize = 8;

/// Syncs files and directories. Fails if one is absent.
fn sync_each(paths: &[PathBuf]) -> io::Result<()> {
    let threads = paths.len().div_ceil(4).clamp(1, SYNC_THREADS);
    let sync_share = |first: usize| {
        paths.iter().skip(first).step_by(threads).try_for_each(|path| {
            if path.file_name().is_some_and(is_partition) {
                return sync_names(path);
            }
            if_found(File::open(path))?.ok_or_else(unfinished)?.sync_data()
        })
    };
    std::thread::scope(|scope| {
        let others = (1..threads)
            .map(|first| std::thread::Builder::new().spawn_scoped(scope, move || sync_share(first)))
            .collect::<io::Result<Vec<_>>>()?;
        sync_share(0)?;
        others.into_iter().try_for_each(|other| other.join().expect("a sync does not panic"))
    })
}

/// Clears what a killed run left for the output `dir`, and returns the path of its `_SUCCESS`.
pub fn settle(dir: PathBuf, extension: &str) -> io::Result<PathBuf> {
    let output = OutputDir { dir, extension: extension.into(), overwrite: false };
    output.settle().map(|()| output.dir.join(SUCCESS))
}

#[derive(Debug)]
pub struct StagedParts {
    /// Where the parts wait.
    pub dir: PathBuf,
    count: Option<usize>,
    output: OutputDir,
    /// Whether the parts wait inside the output directory and are moved up one by one.
    inside: bool,
    staging: Staging,
    /// The mode that the result gets back, while other users may write its parts.
    own_mode: Option<u32>,
}

impl StagedParts {
    pub fn create(
        dir: &Path,
        count: Option<usize>,
        extension: &str,
        overwrite: bool,
    ) -> io::Result<Self> {
        let dir = place::follow_links(dir)?;
        let inside = match if_found(fs::metadata(&dir))? {
            None => false,
            Some(found) if !found.is_dir() => {
                return Err(io::Error::other("it is a file, and --parts writes a directory"));
            }
            Some(found) => {
                system::check_writable(&dir)?;
                // Replacing the working directory would leave the user's shell in a deleted one.
                fs::metadata(".").is_ok_and(|current| same_file(&current, &found))
                    || place::why_fixed(&dir, &found)?.is_some()
            }
        };
        Self::create_in(dir, count, extension, overwrite, inside)
    }

    pub fn create_in(
        dir: PathBuf,
        count: Option<usize>,
        extension: &str,
        overwrite: bool,
        inside: bool,
    ) -> io::Result<Self> {
        let output = OutputDir { dir, extension: extension.into(), overwrite };
        output.settle()?;
        output.replaceable(false)?;
        let place = if inside { output.dir.join(INSIDE) } else { staging::beside(&output.dir) };
        let staging = Staging::claim(&place)?;
        staging.create(|new| fs::create_dir(new))?;
        if !inside && let Some(old) = if_found(fs::metadata(&output.dir))? {
            place::inherit_access(&File::open(&staging.new)?, &output.dir, &old)?;
        }
        Ok(Self { dir: staging.new.clone(), count, output, inside, staging, own_mode: None })
    }

    /// Opens the parts' directory to every user. Its random name is what keeps strangers out.
    pub fn admit_other_users(&mut self) -> io::Result<()> {
        let mode = *self.own_mode.insert(fs::metadata(&self.dir)?.mode());
        staging::set_mode(&self.dir, mode | 0o777)?;
        self.staging.allow_search()
    }

    /// Adds `_SUCCESS` to the staged parts, unless they have it.
    pub fn mark_whole(&self) -> io::Result<File> {
        File::create(self.dir.join(SUCCESS))
    }

    pub fn publish(mut self) -> io::Result<()> {
        if let Some(mode) = self.own_mode {
            staging::set_mode(&self.dir, mode)?;
        }
        let part = |part| self.dir.join(part_name(part, &self.output.extension));
        sync_each(&match self.count {
            Some(count) => (0..count).map(part).collect(),
            None => partitions::gather(&self.dir)?,
        })?;
        self.mark_whole()?;
        sync_names(&self.dir)?;
        match self.replace_output() {
            // overlayfs cannot rename a directory of a lower layer, and says so only when asked to.
            Err(cause) if cause.kind() == io::ErrorKind::CrossesDevices && !self.inside => {
                let staging = Staging::claim(&self.output.dir.join(INSIDE))?;
                staging.create(|new| fs::rename(&self.dir, new))?;
                (self.dir, self.inside) = (staging.new.clone(), true);
                self.staging = staging;
                self.replace_output()
            }
            replaced => replaced,
        }
    }

    fn replace_output(&self) -> io::Result<()> {
        let Self { dir, output, staging, .. } = self;
        let _signals_wait = registry();
        let old = output.replaceable(self.inside)?;
        if self.inside {
            let moved = self.move_up(&old);
            // What cannot be settled now is left for the next run, and changes no outcome.
            let _ = output.settle_moves(staging);
            moved
        } else if old.is_empty() {
            fs::rename(dir, &output.dir)
        } else if system::exchange(dir, &output.dir)? {
            Ok(())
        } else {
            fs::rename(&output.dir, staging.path(OLD))?;
            let renamed = fs::rename(dir, &output.dir);
            let _ = output.settle_swap(staging);
            renamed
        }
    }

    /// `_SUCCESS` is the first to leave and the last to come, so it never marks a mixture.
    fn move_up(&self, old: &[OsString]) -> io::Result<()> {
        let (dir, aside) = (&self.output.dir, self.staging.path(OLD));
        fs::create_dir(&aside)?;
        old.iter().try_for_each(|name| fs::rename(dir.join(name), aside.join(name)))?;
        File::create_new(aside.join(EMPTIED))?;
        for name in self.output.list(&self.dir)?.result.iter().filter(|&name| name != SUCCESS) {
            fs::rename(self.dir.join(name), dir.join(name))?;
        }
        sync_names(dir)?;
        fs::rename(self.dir.join(SUCCESS), dir.join(SUCCESS))
    }
}

/// Some file systems cannot sync a directory, and keep its names in order without.
pub(crate) fn sync_names(dir: &Path) -> io::Result<()> {
    match File::open(dir)?.sync_all() {
        Err(cause)
            if matches!(cause.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) =>
        {
            Ok(())
        }
        synced => synced,
    }
}

/// The directory that the user named.
#[derive(Debug)]
struct OutputDir {
    dir: PathBuf,
    extension: String,
    overwrite: bool,
}

/// A directory's names.
#[derive(Default)]
struct DirEntries {
    /// `_SUCCESS` first, if it is there, and then the parts and partitions.
    result: Vec<OsString>,
    /// The paths that are no part of a result.
    strangers: Vec<OsString>,
}

impl OutputDir {
    fn list(&self, dir: &Path) -> io::Result<DirEntries> {
        let mut listing = DirEntries::default();
        for entry in if_found(fs::read_dir(dir))?.into_iter().flatten() {
            let entry = entry?;
            let (name, kind) = (entry.file_name(), entry.file_type()?);
            let stranger = if kind.is_dir() && is_partition(&name) {
                self.stranger_in(dir, &entry.path())?
            } else {
                let is_own = name == SUCCESS || is_part(name.as_ref(), &self.extension);
                (!kind.is_file() || !is_own).then(|| name.clone())
            };
            match stranger {
                Some(path) => listing.strangers.push(path),
                None => listing.result.push(name),
            }
        }
        listing.result.sort_unstable_by(|a, b| (a != SUCCESS, a).cmp(&(b != SUCCESS, b)));
        Ok(listing)
    }

    /// The path from `dir` of something in its `partition` that is neither a part nor a partition.
    fn stranger_in(&self, dir: &Path, partition: &Path) -> io::Result<Option<OsString>> {
        for entry in walkdir::WalkDir::new(partition) {
            let entry = entry?;
            let path = entry.path().strip_prefix(dir).expect("it was found there");
            let is_own = match entry.file_type() {
                kind if kind.is_dir() => is_partition(entry.file_name()),
                kind => kind.is_file() && is_part(path, &self.extension),
            };
            if !is_own {
                return Ok(Some(path.into()));
            }
        }
        Ok(None)
    }

    /// The files of the result that is to be replaced, or why the directory must be left alone.
    fn replaceable(&self, staged_inside: bool) -> io::Result<Vec<OsString>> {
        let DirEntries { result, strangers } = self.list(&self.dir)?;
        let stranger = strangers.iter().filter(|&name| !(staged_inside && name == INSIDE)).min();
        if stranger.is_some() || !result.is_empty() {
            let has_success = result.first().is_some_and(|first| first == SUCCESS);
            check_replaceable(stranger.map(Path::new), has_success, self.overwrite)?;
        }
        Ok(result)
    }

    /// Ends whatever a killed run had begun, and removes what it staged.
    fn settle(&self) -> io::Result<()> {
        if let Some(leftover) = Staging::claim_leftover(&staging::beside(&self.dir))? {
            self.settle_swap(&leftover)?;
        }
        if let Some(leftover) = Staging::claim_leftover(&self.dir.join(INSIDE))? {
            self.settle_moves(&leftover)?;
        }
        Ok(())
    }

    /// Ends a swap made by two renames: the old directory comes back unless a new one has come.
    fn settle_swap(&self, staging: &Staging) -> io::Result<()> {
        let old = staging.path(OLD);
        match (old.exists(), self.list(&self.dir)?.result.is_empty()) {
            (false, _) => Ok(()),
            (true, true) => fs::rename(old, &self.dir),
            (true, false) => staging.give_up_old(),
        }
    }

    /// Ends [`StagedParts::move_up`]: the old files come back unless the new `_SUCCESS` has come.
    /// It can be interrupted and run again.
    fn settle_moves(&self, staging: &Staging) -> io::Result<()> {
        let (dir, aside) = (&self.dir, staging.path(OLD));
        if !aside.exists() {
            return Ok(());
        }
        if aside.join(EMPTIED).exists() {
            if dir.join(SUCCESS).try_exists()? {
                return staging.give_up_old();
            }
            for name in self.list(dir)?.result {
                let remove = if is_partition(&name) { fs::remove_dir_all } else { fs::remove_file };
                remove(dir.join(name))?;
            }
            fs::remove_file(aside.join(EMPTIED))?;
        }
        for name in self.list(&aside)?.result.iter().rev() {
            fs::rename(aside.join(name), dir.join(name))?;
        }
        fs::remove_dir(aside)
    }
}
