//! The control channels: heartbeats, gathered values, and the spread of a failure.

mod channels;
mod message;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};

pub(super) use self::channels::{HEARTBEAT, loss_of};
use self::message::ControlMessage;
pub(super) use self::message::Failure;
use crate::abort::has_fatal_signal;
use crate::storage::Scheme;
use crate::{Abort, Error, Loss, Result};

/// How long a failure's cause gets to arrive or to leave, before a mere symptom is reported.
const GRACE: Duration = Duration::from_secs(2);

type ReadProgress = Box<dyn Fn() -> [u64; 4] + Send + Sync>;

/// One process's end of all its control channels.
pub(super) struct Control {
    index: usize,
    names: Vec<String>,
    timeout: Duration,
    abort: Abort,
    read_progress: Mutex<Option<ReadProgress>>,
    /// `abort` takes this lock when it fails, so never fail it while holding this.
    state: Mutex<ControlState>,
    changed: Condvar,
}

struct ControlState {
    /// By process. This process's own entry is not used.
    peers: Vec<Peer>,
    failure: Option<Failure>,
    /// Whether this process has queued its last message.
    left: bool,
    /// How many channels have yet to write that message.
    writers: usize,
    /// Whether this process gives its settings for stores to a peer that asks.
    offers_settings: bool,
}

struct Peer {
    outbox: Sender<Arc<ControlMessage>>,
    /// Holds what is sent before the channel opens.
    unopened: Option<Receiver<Arc<ControlMessage>>>,
    gathered: VecDeque<Vec<u8>>,
    /// Its answer to this process's request for settings.
    settings: Option<Vec<u8>>,
    progress: [u64; 4],
    /// When its last message came.
    heard: Option<Instant>,
    data_ended: bool,
    said_goodbye: bool,
}

impl Peer {
    fn new() -> Self {
        let (outbox, queue) = mpsc::channel();
        Self {
            outbox,
            unopened: Some(queue),
            gathered: VecDeque::new(),
            settings: None,
            progress: [0; 4],
            heard: None,
            data_ended: false,
            said_goodbye: false,
        }
    }

    fn send(&self, message: Arc<ControlMessage>) {
        // The queue closes when the channel breaks, and reporting that falls to the channel's reader.
        let _ = self.outbox.send(message);
    }
}

impl Control {
    pub fn new(index: usize, names: Vec<String>, timeout: Duration, abort: &Abort) -> Arc<Self> {
        let peers = names.iter().map(|_| Peer::new()).collect();
        let control = Arc::new(Self {
            index,
            names,
            timeout,
            abort: abort.clone(),
            read_progress: Mutex::new(None),
            state: Mutex::new(ControlState {
                peers,
                failure: None,
                left: false,
                writers: 0,
                offers_settings: false,
            }),
            changed: Condvar::new(),
        });
        let listener = Arc::downgrade(&control);
        abort.on_failure(move |error| {
            if let Some(control) = listener.upgrade() {
                let failure = if has_fatal_signal() {
                    let message = format!("{} was ended by a signal", control.name(index));
                    Failure::Lost(Loss::of(index, message))
                } else {
                    Failure::of(error)
                };
                control.update(|state| {
                    state.failure = Some(failure.clone());
                    control.send_last(state, ControlMessage::Failed(failure));
                });
            }
        });
        control
    }

    pub fn index(&self) -> usize {
        self.index
    }

    pub fn count(&self) -> usize {
        self.names.len()
    }

    /// Every process but this one.
    pub fn others(&self) -> impl Iterator<Item = usize> {
        (0..self.count()).filter(|&process| process != self.index)
    }

    pub fn name(&self, process: usize) -> &str {
        &self.names[process]
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    pub fn abort(&self) -> &Abort {
        &self.abort
    }

    /// Fails the job, unless this process has already left it.
    fn fail(&self, error: Error) {
        if !self.state().left {
            self.abort.fail(error);
        }
    }

    /// Fails the job with `symptom`, unless the error behind it turns up soon.
    pub fn fail_unless_explained(&self, symptom: Error) {
        self.wait_briefly(|state| state.left);
        self.fail(symptom);
    }

    /// Every process's value, in order.
    pub fn all_gather(&self, own: Vec<u8>) -> Result<Vec<Vec<u8>>> {
        self.send_to_all(&self.state(), ControlMessage::Gathered(own.clone()));
        let mut values = Vec::with_capacity(self.count());
        for peer in self.others() {
            let value = self.wait_for(peer, |peer| peer.gathered.pop_front())?;
            values.push(value);
        }
        values.insert(self.index, own);
        Ok(values)
    }

    pub fn offer_settings(&self) {
        self.state().offers_settings = true;
    }

    /// Process 0's settings for one kind of store. One thread asks at a time.
    pub fn ask_for_settings(&self, scheme: Scheme) -> Result<Vec<u8>> {
        self.state().peers[0].send(Arc::new(ControlMessage::SettingsWanted(scheme)));
        self.wait_for(0, |peer| peer.settings.take())
    }

    pub fn announce_data_end(&self, peer: usize) {
        self.state().peers[peer].send(Arc::new(ControlMessage::DataEnded));
    }

    /// Succeeds if `peer` meant to end its data channel, which has just ended.
    pub fn confirm_data_end(&self, peer: usize) -> Result<()> {
        self.wait_for(peer, |peer| peer.data_ended.then_some(()))
    }

    /// Waits until `take` finds something from `peer`. A peer that is gone or silent fails the job.
    fn wait_for<T>(&self, peer: usize, take: impl Fn(&mut Peer) -> Option<T>) -> Result<T> {
        let mut state = self.state();
        loop {
            self.abort.check()?;
            if let Some(found) = take(&mut state.peers[peer]) {
                return Ok(found);
            }
            if state.peers[peer].said_goodbye {
                drop(state);
                self.fail(Error::Cluster(format!(
                    "{} left before the job was done",
                    self.name(peer)
                )));
                return Err(Error::Aborted);
            }
            state = self.changed.wait(state).unwrap();
        }
    }

    pub fn share_progress(&self, read: ReadProgress) {
        *self.read_progress.lock().unwrap() = Some(read);
    }

    pub fn remote_progress(&self) -> [u64; 4] {
        let state = self.state();
        std::array::from_fn(|at| state.peers.iter().map(|peer| peer.progress[at]).sum())
    }

    /// Sends every peer this process's last message, and returns the job's failure, if any.
    pub fn leave(&self) -> Option<Failure> {
        if self.abort.failed() {
            // The flag is raised a moment before the listeners run.
            self.wait_briefly(|state| state.failure.is_some());
        }
        self.update(|state| self.send_last(state, ControlMessage::Goodbye));
        // After a success, a peer may still need a large value that is queued before the goodbye.
        let patience = if self.abort.failed() { GRACE } else { self.timeout };
        let flushed =
            self.changed.wait_timeout_while(self.state(), patience, |state| state.writers > 0);
        flushed.unwrap().0.failure.clone()
    }

    fn send_last(&self, state: &mut ControlState, message: ControlMessage) {
        if !std::mem::replace(&mut state.left, true) {
            self.send_to_all(state, message);
        }
    }

    fn send_to_all(&self, state: &ControlState, message: ControlMessage) {
        let message = Arc::new(message);
        self.others().for_each(|peer| state.peers[peer].send(Arc::clone(&message)));
    }

    fn wait_briefly(&self, done: impl Fn(&ControlState) -> bool) {
        drop(self.changed.wait_timeout_while(self.state(), GRACE, |state| !done(state)));
    }

    fn state(&self) -> MutexGuard<'_, ControlState> {
        self.state.lock().unwrap()
    }

    fn update<T>(&self, change: impl FnOnce(&mut ControlState) -> T) -> T {
        let result = change(&mut self.state());
        self.changed.notify_all();
        result
    }
}
