//! Tells a job's processes apart, and signals one of them at a chosen system call of process 0.

use std::ffi::c_long;
use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use crate::intercept::{Call, intercept_only};

/// What a process of a launched job is there for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Supervisor,
    First,
    Other,
}

impl Role {
    /// `None` if the process or thread `id` has gone.
    pub fn of(id: i32) -> Option<Self> {
        let variables = fs::read(format!("/proc/{id}/environ")).ok().filter(|it| !it.is_empty())?;
        let has = |name: &[u8]| variables.split(|&byte| byte == 0).any(|it| it.starts_with(name));
        Some(match (has(b"BYKEY_LAUNCHED="), has(b"BYKEY_SUPERVISOR=")) {
            (true, _) => Self::Other,
            (false, true) => Self::First,
            (false, false) => Self::Supervisor,
        })
    }
}

/// Has `run` run a job with `--processes`. When its first process 0 makes the `nth` of its `calls`, the
/// process with `role` gets `signal`. Also returns those calls, or `None` where none can be intercepted.
pub fn lose_at_call<T: Send>(
    (calls, nth): (&[c_long], usize),
    (role, signal): (Role, Signal),
    run: impl FnOnce() -> T + Send,
) -> Option<(T, Vec<c_long>)> {
    let (mut seen, mut first) = (Vec::new(), None);
    let judge = |call: Call| {
        let thread = call.thread as i32;
        // The threads that carry heartbeats and rows would make the count vary.
        let name = fs::read_to_string(format!("/proc/{thread}/comm")).ok()?;
        let is_carrier = ["control", "timely", "supervisor"].iter().any(|it| name.starts_with(it));
        let process = process_of(thread).filter(|_| !is_carrier)?;
        if Role::of(thread)? == Role::First && *first.get_or_insert(process) == process {
            if seen.len() == nth {
                let victim = if role == Role::First { Some(process) } else { child_of(process) };
                victim.inspect(|&victim| _ = kill_process(victim, signal));
            }
            seen.push(call.number);
        }
        None
    };
    intercept_only(calls, run, judge).map(|outcome| (outcome, seen))
}

fn process_of(thread: i32) -> Option<Pid> {
    let status = fs::read_to_string(format!("/proc/{thread}/status")).ok()?;
    Pid::from_raw(status.split_once("Tgid:")?.1.split_whitespace().next()?.parse().ok()?)
}

fn child_of(process: Pid) -> Option<Pid> {
    let parent = format!("PPid:\t{}\n", process.as_raw_pid());
    fs::read_dir("/proc").unwrap().flatten().find_map(|entry| {
        let status = fs::read_to_string(entry.path().join("status")).ok()?;
        let id = entry.file_name().to_str()?.parse().ok()?;
        Pid::from_raw(id).filter(|_| status.contains(&parent))
    })
}
