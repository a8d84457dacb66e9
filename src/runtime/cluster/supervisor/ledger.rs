//! What the supervisor knows of a job's outputs, from the reports of all its attempts.

use std::io::{self, Write};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Counters, Report};
use crate::Result;
use crate::storage::Target;

/// What earlier attempts have published.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct History {
    /// The dataflows whose outputs are all committed, in the order in which they ran.
    pub committed: Vec<Dataflow>,
    /// The outputs of the next dataflow that were published before its commit was cut short.
    pub published: Vec<Target>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Dataflow {
    pub outputs: Vec<Target>,
    pub counters: Counters,
}

/// The commit of one dataflow's outputs.
#[derive(Serialize, Deserialize)]
pub(super) struct Commit {
    /// Each output and its committer's receipt, in the order of their commits.
    pub receipts: Vec<(Target, Vec<u8>)>,
    /// `None` in a live job, whose journal keeps its history.
    pub counters: Option<Counters>,
    /// What the user is told afterwards.
    pub message: Option<String>,
}

#[derive(Default)]
pub(super) struct Ledger {
    pub history: History,
    /// The first step that keeps the job from running again.
    pub irreversible: Option<String>,
    /// The outputs that the current attempt may have staged.
    staged: Vec<Target>,
    committing: Option<Commit>,
}

impl Ledger {
    pub fn enter(&mut self, report: Report) {
        match report {
            Report::Creating(target) if !self.staged.contains(&target) => self.staged.push(target),
            Report::Irreversible(step) => _ = self.irreversible.get_or_insert(step),
            Report::Committing(commit) => self.committing = Some(commit),
            Report::Committed => {
                self.staged.clear();
                self.committing.take().into_iter().for_each(|commit| self.record(commit));
            }
            _ => {}
        }
    }

    pub fn has_committed(&self) -> bool {
        !self.history.committed.is_empty()
    }

    /// Once process 0 has been lost or given up: finds out how far its commit came, and clears the rest.
    pub fn settle(&mut self) -> Result<()> {
        if let Some(commit) = self.committing.take() {
            let mut published = Vec::new();
            for (target, receipt) in &commit.receipts {
                self.staged.retain(|staged| staged != target);
                if !recover(target, Some(receipt))? {
                    break;
                }
                published.push(target.clone());
            }
            if published.len() == commit.receipts.len() {
                commit.message.iter().for_each(|message| _ = writeln!(io::stderr(), "{message}"));
                self.record(commit);
            } else if commit.counters.is_some() {
                self.history.published.extend(published);
            }
        }
        self.staged.drain(..).try_for_each(|target| recover(&target, None).map(drop))
    }

    fn record(&mut self, Commit { receipts, counters, .. }: Commit) {
        let Some(counters) = counters else { return };
        let outputs = receipts.into_iter().map(|(target, _)| target).collect();
        self.history.committed.push(Dataflow { outputs, counters });
        self.history.published.clear();
    }
}

/// A store may get the last requests of a process after it has ended, and then refuses the first try.
fn recover(target: &Target, receipt: Option<&[u8]>) -> Result<bool> {
    const PAUSE: Duration = Duration::from_millis(500);
    let storage = target.storage()?;
    storage.recover(target, receipt).or_else(|_| {
        std::thread::sleep(PAUSE);
        storage.recover(target, receipt)
    })
}
