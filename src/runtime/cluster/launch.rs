//! The command that starts another process of the job, and how that process learns its role.
//!
//! A child's standard input is its *lifeline*. The launcher writes the child's role on it, so that
//! no secret is on a command line or in an environment, and then holds it open. However the
//! launcher ends, the child reads the end of the file, also through ssh.

use std::env;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::process::{self, Command};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::control::Control;
use super::hosts::Host;
use super::tls::JobKey;
use super::wire::{self, VERSION};
use crate::{Error, IoContext, Loss, Result};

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

impl Transport {
    /// What messages call each process.
    pub fn names(&self) -> Vec<String> {
        match self {
            Self::Local { count } => (0..*count).map(|index| format!("process {index}")).collect(),
            Self::Network { hosts, .. } => hosts
                .iter()
                .enumerate()
                .map(|(index, host)| format!("process {index} ({host})"))
                .collect(),
        }
    }
}

/// What a launched process is told.
#[derive(Serialize, Deserialize)]
pub(super) struct Invitation {
    pub index: usize,
    pub transport: Transport,
    pub is_retry: bool,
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
    let mut lifeline = File::from(io::stdin().as_fd().try_clone_to_owned().cannot(hear)?);
    rustix::stdio::dup2_stdin(File::open("/dev/null").cannot(hear)?).cannot(hear)?;
    Ok(Some((receive_from_same_version(&mut lifeline)?, lifeline)))
}

/// Reads the launcher's version, and then its message.
pub(super) fn receive_from_same_version<T: DeserializeOwned>(from: &mut impl Read) -> Result<T> {
    let version: String = wire::receive(from).cannot(hear)?;
    if version != VERSION {
        return Err(Error::Cluster(format!(
            "this host has version {VERSION}, not {version}; install the same version on every host"
        )));
    }
    wire::receive(from).cannot(hear)
}

fn hear() -> String {
    "hear from the process that launched this one".into()
}

/// Returns once the launcher has gone, or has told this process to end.
pub(super) fn await_dismissal(mut lifeline: &File) {
    _ = io::copy(&mut lifeline, &mut io::sink());
}

/// Ends this process soon after its launcher has gone, whatever its other threads are doing.
pub(super) fn end_with_launcher(lifeline: &File, control: &Arc<Control>) -> Result<()> {
    let lifeline = lifeline.try_clone().cannot(|| "watch the launcher".into())?;
    let control = Arc::clone(control);
    wire::spawn("lifeline".into(), move || {
        await_dismissal(&lifeline);
        // If process 0 still lives to hear this, it is the remote shell that has gone.
        let message = format!("{} lost the shell that launched it", control.name(control.index()));
        control.abort().fail(Error::Lost(Loss::of(control.index(), message)));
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
