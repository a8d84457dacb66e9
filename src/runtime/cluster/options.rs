//! The options that spread a job over processes, and the role that they give this one.

use std::env;
use std::fs::File;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::hosts;
use super::launch::{self, Invitation, Transport};
use super::tls::JobKey;
use crate::storage::refuse_url;
use crate::{Error, Result};

const DEFAULT_TIMEOUT_SECONDS: u64 = 30;
const DEFAULT_RETRIES: usize = 2;

/// How a job is spread over processes and hosts. The default is one process.
#[derive(Clone, Default)]
pub struct ClusterOptions {
    /// How many processes to start on this machine.
    pub processes: Option<usize>,
    /// A file with a `host:port` line for each process. The first line is this machine.
    pub hosts: Option<PathBuf>,
    /// Makes this only that process of `hosts`, counted from 0. `BYKEY_SECRET` holds the job's secret.
    pub process: Option<usize>,
    /// The command that starts the processes of `hosts`. The default is `ssh`.
    pub remote_shell: Option<String>,
    /// Seconds after which a process that is absent or silent is given up. The default is 30.
    pub peer_timeout: Option<u64>,
    /// How often a [program](crate::cli::program) runs the job again after losing a process. The default is 2.
    pub retries: Option<usize>,
    /// Worked out once, because the hosts file and the launcher's invitation may be pipes.
    pub(crate) role: Arc<OnceLock<Role>>,
}

/// Which process of which job this is.
pub(crate) struct Role {
    pub(super) index: usize,
    pub(super) transport: Transport,
    pub(super) origin: StartedBy,
    /// Whether an earlier attempt at the job has lost a process.
    pub(super) is_retry: bool,
}

/// Who started this process.
pub(super) enum StartedBy {
    /// The user or a supervisor did, and it starts the others.
    Launcher,
    /// The launcher did, and holds the other end of this file for as long as it lives.
    Launched(File),
    /// Something else starts every process.
    Scheduler,
}

impl ClusterOptions {
    /// How many of the job's processes share this machine.
    pub(crate) fn processes_here(&self) -> Result<usize> {
        let role = self.role()?;
        Ok(match &role.transport {
            Transport::Local { count } => *count,
            Transport::Network { hosts, .. } => {
                hosts.iter().filter(|host| host.shares_machine_with(&hosts[role.index])).count()
            }
        })
    }

    pub(super) fn timeout(&self) -> Duration {
        Duration::from_secs(self.peer_timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS))
    }

    pub(super) fn retries(&self) -> usize {
        self.retries.unwrap_or(DEFAULT_RETRIES)
    }

    /// The remote shell's program and arguments.
    pub(super) fn remote_shell(&self) -> Result<Vec<String>> {
        let command = self.remote_shell.as_deref().unwrap_or("ssh");
        shlex::split(command).filter(|words| !words.is_empty()).ok_or_else(|| {
            Error::Usage(format!(
                "--remote-shell {command:?} is not a command; give one like 'ssh -p 2222'"
            ))
        })
    }

    pub(super) fn role(&self) -> Result<&Role> {
        if let Some(role) = self.role.get() {
            return Ok(role);
        }
        let role = self.find_role()?;
        Ok(self.role.get_or_init(|| role))
    }

    fn find_role(&self) -> Result<Role> {
        if let Some((Invitation { index, transport, is_retry }, lifeline)) =
            launch::accept_invitation()?
        {
            let origin = StartedBy::Launched(lifeline);
            return Ok(Role { index, transport, origin, is_retry });
        }
        let Some(path) = &self.hosts else {
            let transport = Transport::Local { count: self.processes.unwrap_or(1).max(1) };
            return Ok(Role { index: 0, transport, origin: StartedBy::Launcher, is_retry: false });
        };
        refuse_url(path)?;
        let hosts = hosts::read(path)?;
        let (index, key, origin) = match self.process {
            None => (0, JobKey::fresh()?, StartedBy::Launcher),
            Some(index) if index < hosts.len() => {
                let secret = env::var_os("BYKEY_SECRET").unwrap_or_default();
                (index, JobKey::from_secret(secret.as_encoded_bytes())?, StartedBy::Scheduler)
            }
            Some(index) => {
                let (path, last) = (path.display(), hosts.len() - 1);
                return Err(Error::Usage(format!(
                    "there is no --process {index}: {path} lists processes 0 to {last}"
                )));
            }
        };
        Ok(Role { index, transport: Transport::Network { hosts, key }, origin, is_retry: false })
    }
}
