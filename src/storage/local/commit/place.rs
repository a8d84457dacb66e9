//! What an output path leads to, and whether a rename can replace it.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::{self, Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use rustix::io::Errno;

use super::system;
use crate::storage::{Target, attempt};

/// What the path of a single output is.
pub enum OutputFile {
    /// A device, a pipe or a descriptor of this process.
    Stream(File),
    /// The absolute path of a regular file, or of none yet. It is not a link.
    Regular(PathBuf),
}

impl OutputFile {
    pub fn of_file(given: &Path) -> io::Result<Self> {
        let path = follow_links(given)?;
        let found = if_found(fs::metadata(&path))?;
        if given.as_os_str().as_bytes().ends_with(b"/")
            || found.as_ref().is_some_and(Metadata::is_dir)
        {
            return Err(io::Error::other("it is a directory; name a file, or add --parts N"));
        }
        let file = match descriptor(&path) {
            Some(1) => duplicate(io::stdout()),
            Some(2) => duplicate(io::stderr()),
            Some(_) => File::options().append(true).open(&path),
            None if found.as_ref().is_some_and(|found| !found.is_file()) => {
                // The reader of a named pipe ends with its first writer.
                let is_pipe = found.is_some_and(|found| found.file_type().is_fifo());
                attempt::warn_of(|| is_pipe.then(|| has_written(&given.display().to_string())));
                File::options().write(true).open(&path)
            }
            None => return Ok(Self::Regular(path)),
        };
        file.map(Self::Stream)
    }
}

/// Whether what is written to the stream at `target` leaves the job. That is not so for `/dev/null`, nor
/// for a descriptor that this process opened itself.
pub fn has_reader(target: &Target) -> bool {
    let Some(path) = target.path().and_then(|path| follow_links(path).ok()) else { return true };
    // SAFETY: the call takes integers only, and changes nothing.
    let is_own = |fd: u32| unsafe { libc::fcntl(fd as _, libc::F_GETFD) } == libc::FD_CLOEXEC;
    path != Path::new("/dev/null") && !descriptor(&path).is_some_and(is_own)
}

/// Why a job that has begun to write the stream `name` cannot run again.
pub fn has_written(name: &str) -> String {
    format!("has already written to {name}, which cannot be taken back; name a file with -o")
}

/// A second descriptor for a standard stream, which shares its position.
pub fn duplicate(stream: impl AsFd) -> io::Result<File> {
    if rustix::fs::fcntl_getfl(&stream)? & OFlags::RWMODE == OFlags::RDONLY {
        return Err(io::Error::other("it is not open for writing"));
    }
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

/// The number in `/dev/fd/N` or `/proc/PID/fd/N`, which stand for an open file and not for a name.
fn descriptor(path: &Path) -> Option<u32> {
    let dir = path.parent()?;
    let listed = dir == Path::new("/dev/fd")
        || dir == Path::new(&format!("/proc/{}/fd", std::process::id()));
    listed.then(|| path.file_name()?.to_str()?.parse().ok())?
}

/// The absolute path at which `path` ends after any links, whether or not anything is there.
pub fn follow_links(path: &Path) -> io::Result<PathBuf> {
    const MOST_LINKS: usize = 40;
    let mut path = path::absolute(path)?;
    for _ in 0..MOST_LINKS {
        let (Some(dir), Some(name)) = (path.parent(), path.file_name()) else {
            return fs::canonicalize(path);
        };
        let dir = if_found(fs::canonicalize(dir))?.unwrap_or_else(|| dir.into());
        path = dir.join(name);
        if !path.is_symlink() || descriptor(&path).is_some() {
            return Ok(path);
        }
        path = dir.join(fs::read_link(&path)?);
    }
    Err(Errno::LOOP.into())
}

/// The directory that holds an absolute path.
pub fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// Why no rename can replace `path`, which exists.
pub fn why_fixed(path: &Path, found: &Metadata) -> io::Result<Option<&'static str>> {
    let dir = fs::metadata(parent(path))?;
    let user = rustix::process::geteuid().as_raw();
    let sticky = Mode::from_raw_mode(dir.mode() as _).contains(Mode::SVTX);
    Ok(if system::is_mount_point(path).unwrap_or(found.dev() != dir.dev()) {
        Some("it is a mount point")
    } else if system::check_writable(parent(path)).is_err() {
        Some("its directory is not writable")
    } else if sticky && ![0, found.uid(), dir.uid()].contains(&user) {
        Some("it belongs to another user")
    } else {
        None
    })
}

/// Lets those, and only those, use `new` who could use `old`.
pub fn inherit_access(new: &File, old_path: &Path, old: &Metadata) -> io::Result<()> {
    use std::os::unix::fs::{PermissionsExt, fchown};
    let mut mode = old.mode() & 0o7777;
    // Only root can give a file away, and only a member can give it to a group.
    if fchown(new, Some(old.uid()), None).is_err() {
        mode &= !0o4000;
    }
    if new.metadata()?.gid() != old.gid() && fchown(new, None, Some(old.gid())).is_err() {
        mode &= !0o2070 | (mode & 0o007) << 3;
    }
    system::copy_access_lists(old_path, new)?;
    // A file system without modes shows one for all, and may refuse to set even that.
    if new.metadata()?.mode() & 0o7777 != mode {
        new.set_permissions(fs::Permissions::from_mode(mode))?;
    }
    Ok(())
}

pub fn same_file(a: &Metadata, b: &Metadata) -> bool {
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

/// `None` where the path is absent.
pub fn if_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        result => result.map(Some),
    }
}
