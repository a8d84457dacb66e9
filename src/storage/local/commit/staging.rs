//! The hidden directory in which a result waits.
//!
//! ```text
//! .NAME.bykey/      one name for each output, so the next run finds it without a search
//!     lock          held while its run lives
//!     new-RANDOM    the result; a dead run's other processes do not know the next run's name
//!     old           what the result is replacing, where that takes more than one step
//! ```

use std::ffi::OsStr;
use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::place::{if_found, parent, same_file};
use super::signals::registry;

const LOCK: &str = "lock";
const NEW: &str = "new-";
pub const OLD: &str = "old";
/// How long a lock is waited for. A killed run keeps it until its memory has been freed.
const PATIENCE: Duration = Duration::from_secs(2);
/// How often, and at what pace, a removal is tried while files are still being added or closed.
const REMOVAL_TRIES: usize = 100;
const REMOVAL_PAUSE: Duration = Duration::from_millis(5);

/// The staging directory next to an output.
pub fn beside(output: &Path) -> PathBuf {
    let name = output.file_name().unwrap_or_default().to_string_lossy();
    // Names have at most 255 bytes.
    parent(output).join(format!(".{}.bykey", &name[..name.floor_char_boundary(240)]))
}

/// Everything that a staging directory added to the file system.
#[derive(Debug)]
pub struct Footprint {
    dir: PathBuf,
    lock: File,
    /// The parents that were missing, innermost first.
    made_parents: Vec<PathBuf>,
}

impl Footprint {
    pub fn remove(self) {
        // An old result that could not be put back waits here for the next run.
        if self.dir.join(OLD).exists() {
            return;
        }
        // Workers may still be adding parts. The lock goes last, and then only what is empty.
        if !keep_trying(|| clear(&self.dir).is_ok()) {
            return;
        }
        let path = self.dir.join(LOCK);
        let _ = fs::remove_file(&path);
        // NFS and FUSE keep an open file under a hidden name, until a moment after it is closed.
        drop(self.lock);
        // A lock that is there again is the next run's.
        keep_trying(|| if_found(fs::remove_dir(&self.dir)).is_ok() || path.exists());
        let _ = self.made_parents.iter().try_for_each(fs::remove_dir);
    }
}

/// Whether `is_done` came to hold.
fn keep_trying(is_done: impl Fn() -> bool) -> bool {
    (0..REMOVAL_TRIES).any(|tries| {
        if tries > 0 {
            std::thread::sleep(REMOVAL_PAUSE);
        }
        is_done()
    })
}

/// Removes the results in a staging directory, and nothing that bykey does not put there.
fn clear(dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if is_new(&entry.file_name()) {
            let is_dir = entry.file_type()?.is_dir();
            if is_dir { fs::remove_dir_all(entry.path()) } else { fs::remove_file(entry.path()) }?;
        }
    }
    Ok(())
}

fn is_new(name: &OsStr) -> bool {
    name.as_bytes()
        .strip_prefix(NEW.as_bytes())
        .is_some_and(|random| random.len() == 16 && random.iter().all(u8::is_ascii_hexdigit))
}

/// A locked staging directory, which is removed when this is dropped.
#[derive(Debug)]
pub struct Staging {
    dir: PathBuf,
    /// Where this run's result goes. Nothing is there yet.
    pub new: PathBuf,
}

impl Staging {
    /// Makes `dir` and its parents, or takes it over from a run that has died.
    pub fn claim(dir: &Path) -> io::Result<Self> {
        let deadline = Instant::now() + PATIENCE;
        let missing = dir.ancestors().skip(1).take_while(|parent| !parent.exists());
        let made_parents = missing.map(Path::to_owned).collect();
        loop {
            let mut registry = registry();
            registry.watch()?;
            if let Some(lock) = if_found(try_lock(dir))?.flatten() {
                registry.live.push(Footprint { dir: dir.into(), lock, made_parents });
                break;
            }
            drop(registry);
            if Instant::now() > deadline {
                return Err(io::Error::other(format!(
                    "another run is writing it and holds {}; wait for that run, or write elsewhere",
                    dir.display()
                )));
            }
            std::thread::sleep(Duration::from_millis(10));
        }
        let new = dir.join(format!("{NEW}{:016x}", RandomState::new().hash_one(())));
        let staging = Self { dir: dir.into(), new };
        // The other processes of a run that has just died may still be adding parts.
        if !keep_trying(|| clear(dir).is_ok()) {
            clear(dir)?;
        }
        Ok(staging)
    }

    /// Claims `dir` only if a run has left it.
    pub fn claim_leftover(dir: &Path) -> io::Result<Option<Self>> {
        dir.exists().then(|| Self::claim(dir)).transpose()
    }

    /// Has `create` put something at [`new`](Self::new), but not behind the back of a signal's clean-up.
    pub fn create<T>(&self, create: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
        let _no_clean_up = registry();
        create(&self.new)
    }

    /// Lets any user reach [`new`](Self::new) who has been told its name. Nobody else can list it.
    pub fn allow_search(&self) -> io::Result<()> {
        let mode = fs::metadata(&self.dir)?.mode();
        set_mode(&self.dir, mode | 0o011)
    }

    /// Marks the old result for removal in one step, so that half of it is never put back.
    pub fn give_up_old(&self) -> io::Result<()> {
        fs::rename(self.path(OLD), &self.new)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        let mut registry = registry();
        registry.live.extract_if(.., |live| live.dir == self.dir).for_each(Footprint::remove);
    }
}

/// A file system without modes shows one for all, and may refuse to set even that.
pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
    if fs::metadata(path)?.mode() == mode {
        return Ok(());
    }
    fs::set_permissions(path, fs::Permissions::from_mode(mode & 0o7777))
}

/// A mount may show this user's files under another owner, as NFS does root's. A new file tells which.
fn is_own_directory(dir: &Path) -> io::Result<bool> {
    let found = fs::symlink_metadata(dir)?;
    let shown_user = || tempfile::tempfile_in(parent(dir))?.metadata().map(|probe| probe.uid());
    Ok(found.is_dir()
        && (found.uid() == rustix::process::geteuid().as_raw()
            || shown_user().is_ok_and(|user| user == found.uid())))
}

/// `None`, or an absent path, means that another run has the directory or has just removed it.
fn try_lock(dir: &Path) -> io::Result<Option<File>> {
    fs::create_dir_all(parent(dir))?;
    match fs::DirBuilder::new().mode(0o700).create(dir) {
        Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
            if !is_own_directory(dir)? {
                return Err(io::Error::other(format!(
                    "{} is in the way and is not this user's directory; remove it if no run uses it",
                    dir.display()
                )));
            }
        }
        made => made?,
    }
    let path = dir.join(LOCK);
    let lock = File::options().append(true).create(true).mode(0o600).open(&path)?;
    match lock.try_lock() {
        Ok(()) => Ok(same_file(&lock.metadata()?, &fs::metadata(path)?).then_some(lock)),
        Err(TryLockError::WouldBlock) => Ok(None),
        // On a file system without locks, only a lock file that no run has marked is free.
        Err(TryLockError::Error(cause)) if lock.metadata()?.len() > 0 => Err(io::Error::other(
            format!("{} cannot be locked ({cause}); remove it if no run uses it", dir.display()),
        )),
        Err(TryLockError::Error(_)) => lock.set_len(1).map(|()| Some(lock)),
    }
}
