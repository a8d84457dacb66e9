//! Stops each file system call of some code, and lets a test fail it or act first.
//!
//! A seccomp filter sees raw system calls too, and holds for the thread that installs it and for the
//! threads and processes that it starts.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::mpsc::channel;

use libc::{c_int, c_long, sock_filter};
use rustix::event::{PollFd, PollFlags, poll};

use crate::support::skip;

const CALLS: &[c_long] = &[
    libc::SYS_openat,
    libc::SYS_statx,
    libc::SYS_getdents64,
    libc::SYS_read,
    libc::SYS_pread64,
    libc::SYS_lseek,
    libc::SYS_write,
    libc::SYS_writev,
    libc::SYS_pwrite64,
    libc::SYS_fsync,
    libc::SYS_fdatasync,
    libc::SYS_fchmod,
    libc::SYS_linkat,
    libc::SYS_mkdirat,
    libc::SYS_renameat2,
];

/// What the C library prefers where the machine has it.
#[cfg(target_arch = "x86_64")]
const OLDER_CALLS: &[c_long] =
    &[libc::SYS_open, libc::SYS_mkdir, libc::SYS_rename, libc::SYS_sync_file_range];
#[cfg(not(target_arch = "x86_64"))]
const OLDER_CALLS: &[c_long] = &[];

/// A system call that waits for a verdict.
#[derive(Clone, Copy, Debug)]
pub struct Call {
    pub number: c_long,
    pub thread: u32,
    /// The first, which is often a descriptor.
    pub argument: u64,
}

/// Runs `body`, and fails each call for which `judge` gives an error number. It returns once all
/// that `body` started has ended, or with a loud skip where the kernel has no such filters.
pub fn intercept<T: Send>(
    body: impl FnOnce() -> T + Send,
    judge: impl FnMut(Call) -> Option<c_int>,
) -> Option<T> {
    intercept_only(&[CALLS, OLDER_CALLS].concat(), body, judge)
}

/// As [`intercept`], for the system calls with these numbers.
pub fn intercept_only<T: Send>(
    calls: &[c_long],
    body: impl FnOnce() -> T + Send,
    mut judge: impl FnMut(Call) -> Option<c_int>,
) -> Option<T> {
    let (send, receive) = channel();
    std::thread::scope(|scope| {
        let filtered =
            scope.spawn(move || install(calls).map(|listener| send.send(listener)).map(|_| body()));
        if let Ok(listener) = receive.recv() {
            while answer(&listener, &mut judge) {}
        }
        let outcome = filtered.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        outcome.inspect_err(|cause| skip(&format!("no seccomp filter: {cause}"))).ok()
    })
}

fn install(calls: &[c_long]) -> std::io::Result<OwnedFd> {
    let step = |code: u32, k: u32, jf: u8| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = vec![step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
    for &call in calls {
        steps.push(step(libc::BPF_JMP | libc::BPF_JEQ, call as u32, 1));
        steps.push(step(libc::BPF_RET, libc::SECCOMP_RET_USER_NOTIF, 0));
    }
    steps.push(step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0));
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    let (mode, flags) = (libc::SECCOMP_SET_MODE_FILTER, libc::SECCOMP_FILTER_FLAG_NEW_LISTENER);
    // SAFETY: `program` outlives the call, which returns a descriptor that nobody else owns.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
        match libc::syscall(libc::SYS_seccomp, mode, flags, &program) {
            ..0 => Err(std::io::Error::last_os_error()),
            listener => Ok(OwnedFd::from_raw_fd(listener as c_int)),
        }
    }
}

/// Answers one call. Returns false once no thread is left under the filter.
fn answer(listener: &OwnedFd, judge: &mut impl FnMut(Call) -> Option<c_int>) -> bool {
    let mut ready = [PollFd::new(listener, PollFlags::IN)];
    rustix::io::retry_on_intr(|| poll(&mut ready, None)).unwrap();
    // SAFETY: zeros are a valid request, and each `ioctl` gets the structure that it is defined on.
    // They fail only if the caller has been killed or interrupted meanwhile.
    unsafe {
        let mut request: libc::seccomp_notif = std::mem::zeroed();
        if ready[0].revents().contains(PollFlags::IN)
            && libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut request) == 0
        {
            let (error, flags) = match judge(Call {
                number: request.data.nr.into(),
                thread: request.pid,
                argument: request.data.args[0],
            }) {
                Some(errno) => (-errno, 0),
                None => (0, libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32),
            };
            let response = libc::seccomp_notif_resp { id: request.id, val: 0, error, flags };
            libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &response);
        }
    }
    !ready[0].revents().contains(PollFlags::HUP)
}
