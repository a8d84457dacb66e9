//! The system calls that only Linux has, and what other systems do instead.

use std::fs::File;
use std::io;
use std::os::fd::IntoRawFd;
use std::path::Path;

#[cfg(target_os = "linux")]
pub use linux::*;
#[cfg(not(target_os = "linux"))]
pub use portable::*;
use rustix::fs::{Access, CWD, RenameFlags};
use rustix::io::Errno;

pub fn check_writable(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::access(path, Access::WRITE_OK)?)
}

/// Closes `file` and reports what dropping it would ignore. NFS and FUSE may tell of a failed write or
/// a full quota only now. Linux asks them at each close, even that of a duplicate.
pub fn close(file: File) -> io::Result<()> {
    // SAFETY: `file` owned the descriptor, and nothing uses it again, whatever the call returns.
    match unsafe { libc::close(file.into_raw_fd()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Swaps two paths at once. `false` if the file system cannot.
pub fn exchange(a: &Path, b: &Path) -> io::Result<bool> {
    match rustix::fs::renameat_with(CWD, a, CWD, b, RenameFlags::EXCHANGE) {
        Ok(()) => Ok(true),
        Err(Errno::INVAL | Errno::NOSYS | Errno::NOTSUP) => Ok(false),
        Err(cause) => Err(cause.into()),
    }
}

#[cfg(target_os = "linux")]
mod linux {
    use std::fs::File;
    use std::io;
    use std::ops::Range;
    use std::os::fd::AsRawFd;
    use std::path::{Path, PathBuf};

    use rustix::fs::{
        AtFlags, CWD, FallocateFlags, Mode, OFlags, StatxAttributes, StatxFlags, XattrFlags,
    };
    use rustix::io::Errno;

    /// A file in `dir` that has no name until it is linked, if the file system has such files.
    pub fn unnamed_file(dir: &Path) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(dir, flags, Mode::from_raw_mode(0o666)).ok()?);
        handle(&file).exists().then_some(file)
    }

    pub fn link(unnamed: &File, path: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, handle(unnamed), CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn handle(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }

    /// Allocates the blocks for a large write at `offset`. ext4 would else reserve them one by one, which is
    /// a quarter of the time for which the write holds the file's lock. The write reports any failure.
    ///
    /// The write's tail is left to the next call. When a user renames an unsynced result over another file,
    /// ext4 writes the result out first only if some of its blocks are still unallocated (`auto_da_alloc`).
    pub fn preallocate(file: &File, offset: u64, len: usize) {
        const EXT4: u32 = 0xef53;
        // The largest block of ext4.
        const TAIL: u64 = 64 << 10;
        if len >= 256 << 10 && rustix::fs::fstatfs(file).is_ok_and(|own| own.f_type as u32 == EXT4)
        {
            let (start, end) = (offset.saturating_sub(TAIL), offset + len as u64 - TAIL);
            _ = rustix::fs::fallocate(file, FallocateFlags::KEEP_SIZE, start, end - start);
        }
    }

    /// Asks the disk to take these bytes, without waiting until it has.
    pub fn start_writeback(file: &File, bytes: Range<u64>) -> io::Result<()> {
        let (start, len) = (bytes.start as _, (bytes.end - bytes.start) as _);
        // SAFETY: the call takes integers only, and `file` keeps the descriptor open.
        let status = unsafe {
            libc::sync_file_range(file.as_raw_fd(), start, len, libc::SYNC_FILE_RANGE_WRITE)
        };
        let cause = io::Error::last_os_error();
        match Errno::from_io_error(&cause) {
            Some(Errno::IO | Errno::NOSPC | Errno::DQUOT) if status != 0 => Err(cause),
            // The sync that follows does the work where this hint is not understood.
            _ => Ok(()),
        }
    }

    /// `None` if the system does not tell.
    pub fn is_mount_point(path: &Path) -> Option<bool> {
        let found = rustix::fs::statx(CWD, path, AtFlags::empty(), StatxFlags::empty()).ok()?;
        let root = StatxAttributes::MOUNT_ROOT;
        found.stx_attributes_mask.contains(root).then(|| found.stx_attributes.contains(root))
    }

    pub fn copy_access_lists(from: &Path, to: &File) -> io::Result<()> {
        let mut list = vec![0; 1 << 16];
        for name in ["system.posix_acl_access", "system.posix_acl_default"] {
            match rustix::fs::getxattr(from, name, &mut list[..]) {
                Ok(len) => rustix::fs::fsetxattr(to, name, &list[..len], XattrFlags::empty())?,
                // `to` may have inherited one from its directory.
                Err(_) => drop(rustix::fs::fremovexattr(to, name)),
            }
        }
        Ok(())
    }
}

#[cfg(not(target_os = "linux"))]
mod portable {
    use std::fs::File;
    use std::io;
    use std::ops::Range;
    use std::path::Path;

    pub fn unnamed_file(_dir: &Path) -> Option<File> {
        None
    }

    pub fn link(_unnamed: &File, _path: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub fn preallocate(_file: &File, _offset: u64, _len: usize) {}

    pub fn start_writeback(_file: &File, _bytes: Range<u64>) -> io::Result<()> {
        Ok(())
    }

    pub fn is_mount_point(_path: &Path) -> Option<bool> {
        None
    }

    pub fn copy_access_lists(_from: &Path, _to: &File) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::os::unix::fs::MetadataExt;

    #[test]
    fn the_last_block_of_a_write_is_not_preallocated() {
        const LEN: usize = 1 << 20;
        let Some(file) = super::unnamed_file(&std::env::temp_dir()) else { return };
        super::preallocate(&file, 0, LEN);
        assert!(file.metadata().unwrap().blocks() * 512 < LEN as u64);
    }
}
