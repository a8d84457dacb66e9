//! Inputs that are sockets, which the parent process has connected and names as `/dev/fd/N`.

use std::fs::File;
use std::os::fd::{BorrowedFd, RawFd};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use rustix::io::{FdFlags, fcntl_getfd};

/// The socket that `path` names, if this process has inherited it. Linux cannot open a socket by a path.
pub(super) fn inherited(path: &Path) -> Option<File> {
    let number: RawFd = path.strip_prefix("/dev/fd").ok()?.to_str()?.parse().ok()?;
    path.metadata().ok().filter(|found| found.file_type().is_socket())?;
    // SAFETY: the descriptor is open, as its metadata shows, and nothing closes one that was inherited.
    let socket = unsafe { BorrowedFd::borrow_raw(number) };
    // This process's own sockets all have the flag.
    fcntl_getfd(socket).ok().filter(|flags| !flags.contains(FdFlags::CLOEXEC))?;
    socket.try_clone_to_owned().ok().map(File::from)
}

/// Sends `message` to the writer of the input at `path`, if that is a socket. It may be lost or cut short.
#[cfg(feature = "arrow")]
pub(crate) fn tell_writer(path: &Path, message: &[u8]) {
    if let Some(socket) = inherited(path) {
        let _ = rustix::net::send(socket, message, rustix::net::SendFlags::DONTWAIT);
    }
}
