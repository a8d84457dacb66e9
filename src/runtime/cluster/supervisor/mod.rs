//! Outliving a lost process: the launcher runs the job again, in *attempts*.
//!
//! ```text
//!              orders ─►              lifelines
//!  supervisor ═══════════ process 0 ─────────────► processes 1, 2, ...
//!              ◄─ reports
//! ```
//!
//! The process that the user started only supervises. It starts process 0 on its own machine, and that
//! one launches the others. Only process 0 holds locks and commits outputs. The supervisor kills it and
//! waits for its end before the next attempt, so no earlier attempt can commit. The other processes know
//! only their own attempt's staging path, which is gone by then.

mod attempt;
mod ledger;
mod watch;

use std::io::{self, Write};

use serde::{Deserialize, Serialize};
use signal_hook::low_level::emulate_default_handler;

pub(crate) use self::attempt::{Attempt, Counters};
use self::ledger::{History, Ledger};
use self::watch::{Ending, Watcher};
use super::launch::Transport;
use super::options::StartedBy;
use super::tls::JobKey;
use crate::storage::local::check_stdout;
use crate::storage::{Target, attempt::job_id};
use crate::{Error, Loss, Result, Running};

/// How much of a program is left once a dataflow has committed its outputs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AfterCommit {
    /// Nothing: a command has one result.
    Nothing,
    /// The rest of a graph program's own code, perhaps with more dataflows.
    OwnCode,
}

/// What process 0 is told when it starts.
#[derive(Serialize, Deserialize)]
struct Orders {
    job_id: u64,
    transport: Transport,
    is_retry: bool,
    history: History,
}

/// What process 0 tells its supervisor. It announces each step before it takes it.
#[derive(Serialize, Deserialize)]
enum Report {
    Heartbeat,
    /// It is about to stage this output.
    Creating(Target),
    /// It is about to do what no later attempt could do again. The words follow "it".
    Irreversible(String),
    Committing(ledger::Commit),
    Committed,
    /// The attempt has lost another process.
    Lost(Loss),
    Succeeded,
}

impl Running {
    /// Runs `job`, which is all that this program does. A launcher of several processes does not call
    /// it, but has new processes of this program do so, until one attempt loses none.
    pub(crate) fn supervise(
        &self,
        after_commit: AfterCommit,
        job: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        if self.explain.is_some() {
            return job();
        }
        if let Some((attempt, role)) = Attempt::accept()? {
            _ = self.cluster.role.set(role);
            return attempt.conclude(job().and_then(|()| check_stdout()));
        }
        let role = self.cluster.role()?;
        if !matches!(role.origin, StartedBy::Launcher) || role.transport.names().len() == 1 {
            return job();
        }
        // It clears what a lost process 0 has left in a store.
        crate::storage::set_s3_auth(self.s3_auth);
        let note = |note: String| {
            if !self.quiet {
                _ = writeln!(io::stderr(), "note: {note}");
            }
        };
        let (mut transport, retries) = (role.transport.clone(), self.cluster.retries());
        let (mut watcher, mut ledger) = (Watcher::new(self.cluster.timeout())?, Ledger::default());
        for retry in 1.. {
            let orders = Orders {
                job_id: job_id(),
                transport: transport.clone(),
                is_retry: retry > 1,
                history: ledger.history.clone(),
            };
            let ending = watcher.run(&orders, &mut ledger)?;
            let settled = if ending.is_orderly() { Ok(()) } else { ledger.settle() };
            if let Some(signal) = watcher.signal() {
                _ = emulate_default_handler(signal);
            }
            let loss = match ending {
                // Process 0 has printed any error, and has run the rest of the program's `main`.
                Ending::Exited(status) => std::process::exit(status),
                Ending::Lost(loss) => loss,
            };
            let give_up = |reason: String| Err(Error::Cluster(format!("{loss}; {reason}")));
            if let Err(error) = settled {
                return give_up(error.to_string());
            }
            if after_commit == AfterCommit::Nothing && ledger.has_committed() {
                note(format!("{loss}; the result is whole, and has been committed"));
                break;
            }
            if let Some(step) = &ledger.irreversible {
                return give_up(format!("the job cannot run again, because it {step}"));
            }
            if retry > retries {
                return give_up(format!("the job has no retry left (--retries is {retries})"));
            }
            let without = leave_out(&mut transport, &loss.processes)?;
            note(format!("{loss}; running the job again{without} (retry {retry} of {retries})"));
        }
        Ok(())
    }
}

/// Takes the hosts of the `lost` processes out of `transport`, and returns the words that say so.
fn leave_out(transport: &mut Transport, lost: &[usize]) -> Result<String> {
    let Transport::Network { hosts, key } = transport else { return Ok(String::new()) };
    // A process that wakes up must not be let into a later attempt.
    *key = JobKey::fresh()?;
    // This machine stays. A process that misses process 0 is no judge of the others.
    if lost.contains(&0) {
        return Ok(String::new());
    }
    let names: Vec<_> = lost.iter().map(|&process| hosts[process].to_string()).collect();
    hosts.retain(|host| !names.contains(&host.to_string()));
    Ok(format!(" without {}", names.join(", ")))
}
