//! The command that starts another process of the job, and how that process learns its role.
//!
//! A child's standard input is its *lifeline*. The launcher writes the child's role on it, so that
//! no secret is on a command line or in an environment, and then holds it open. However the
//! launcher ends, the child reads the end of the file, also through ssh.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::process::{self, Command};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::control::Control;
use super::hosts::Host;
use super::tls::JobKey;
use super::wire::{self, VERSION};
use crate::{Error, IoContext, Result};

/// Marks a launched process. It holds that process's own id, so it means nothing to any program
/// that inherits it, such as a reducer that is itself a job.
const LAUNCHED: &str = "BYKEY_LAUNCHED";

/// How long a process of a failed job gets to clean up before it is ended by force.
pub(super) const CLEAN_UP: Duration = Duration::from_secs(3);

/// How a job's processes reach each other.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Transport {
    Local { count: usize },
    Network { hosts: Vec<Host>, key: JobKey },
}

/// What a launched process is told.
#[derive(Serialize, Deserialize)]
pub(super) struct Invitation {
    pub index: usize,
    pub transport: Transport,
}

impl Invitation {
    pub fn send(&self, lifeline: &mut impl Write) -> io::Result<()> {
        wire::send(lifeline, &VERSION)?;
        wire::send(lifeline, self)
    }
}

/// In a launched process, takes the invitation and the lifeline, and leaves standard input empty.
pub(super) fn accept_invitation() -> Result<Option<(Invitation, File)>> {
    if env::var(LAUNCHED) != Ok(process::id().to_string()) {
        return Ok(None);
    }
    let action = || "hear from the process that launched this one".to_owned();
    let mut lifeline = File::from(io::stdin().as_fd().try_clone_to_owned().cannot(action)?);
    rustix::stdio::dup2_stdin(File::open("/dev/null").cannot(action)?).cannot(action)?;
    let version: String = wire::receive(&mut lifeline).cannot(action)?;
    if version != VERSION {
        return Err(Error::Cluster(format!(
            "this host has version {VERSION}, not {version}; install the same version on every host"
        )));
    }
    Ok(Some((wire::receive(&mut lifeline).cannot(action)?, lifeline)))
}

/// Ends this process soon after its launcher has gone, whatever its other threads are doing.
pub(super) fn end_with_launcher(lifeline: &File, control: &Arc<Control>) -> Result<()> {
    let mut lifeline = lifeline.try_clone().cannot(|| "watch the launcher".into())?;
    let control = Arc::clone(control);
    wire::spawn("lifeline".into(), move || {
        _ = io::copy(&mut lifeline, &mut io::sink());
        control.abort().fail(control.lost(0, &io::ErrorKind::UnexpectedEof.into()));
        thread::sleep(CLEAN_UP);
        process::exit(1);
    })
}

/// The words that run this program again in `directory`, marked as launched.
fn own_command(directory: OsString) -> Result<Vec<OsString>> {
    let script = format!(r#"cd "$1" && shift && export {LAUNCHED}=$$ && exec "$@""#);
    let program = env::current_exe().cannot(|| "find this program's file".into())?;
    let start =
        ["/bin/sh".into(), "-c".into(), script.into(), "sh".into(), directory, program.into()];
    Ok(start.into_iter().chain(env::args_os().skip(1)).collect())
}

pub(super) fn local_command() -> Result<Command> {
    let words = own_command(".".into())?;
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    Ok(command)
}

/// `shell` is called as ssh is: with a host, and one line for a shell there.
pub(super) fn remote_command(shell: &[String], host: &Host) -> Result<Command> {
    let directory = env::current_dir().cannot(|| "find the working directory".into())?;
    let words = own_command(directory.into())?;
    let line = shlex::bytes::try_join(words.iter().map(|word| word.as_encoded_bytes()))
        .expect("the system's arguments and paths hold no NUL");
    let mut command = Command::new(&shell[0]);
    command.args(&shell[1..]).arg(&host.name).arg(OsString::from_vec(line));
    Ok(command)
}
