//! Pipes at either end of a job.

use std::os::fd::AsFd;

/// Lets a pipe hold the most that any user may ask for, so that its two ends wake less often. It
/// does nothing to other files.
#[cfg(target_os = "linux")]
pub fn grow(pipe: impl AsFd) {
    const SIZE: usize = 1 << 20;
    if rustix::pipe::fcntl_getpipe_size(&pipe).is_ok_and(|size| size < SIZE) {
        let _ = rustix::pipe::fcntl_setpipe_size(&pipe, SIZE);
    }
}

#[cfg(not(target_os = "linux"))]
pub fn grow(_pipe: impl AsFd) {}
