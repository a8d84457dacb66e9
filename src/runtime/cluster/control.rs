//! The control lanes: heartbeats, gathered values, and the spread of a failure.

use std::collections::VecDeque;
use std::io::{self, BufReader};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::wire::{self, Incoming, Outgoing};
use crate::{Abort, Error, Result};

/// A quarter of the shortest timeout that the flags allow.
const HEARTBEAT: Duration = Duration::from_millis(250);

/// How long a failure's cause gets to arrive or to leave, before a mere symptom is reported.
const GRACE: Duration = Duration::from_secs(2);

type ReadProgress = Box<dyn Fn() -> [u64; 4] + Send + Sync>;

#[derive(Serialize, Deserialize)]
enum Message {
    Heartbeat([u64; 4]),
    Gathered(Vec<u8>),
    /// The sender has written its data lane to the end.
    DataEnded,
    /// The sender's last message after a failure.
    Failed(Failure),
    /// The sender's last message otherwise.
    Goodbye,
}

/// As much of an [`Error`] as crosses between processes.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Failure {
    Usage(String),
    OutputClosed,
    /// A message that already names the process at fault.
    Cluster(String),
    /// A message that needs its sender's name.
    Own(String),
}

impl Failure {
    fn of(error: &Error) -> Self {
        match error {
            Error::Usage(message) => Self::Usage(message.clone()),
            Error::OutputClosed => Self::OutputClosed,
            Error::Cluster(message) => Self::Cluster(message.clone()),
            other => Self::Own(other.to_string()),
        }
    }

    pub fn into_error(self) -> Error {
        match self {
            Self::Usage(message) => Error::Usage(message),
            Self::OutputClosed => Error::OutputClosed,
            Self::Cluster(message) | Self::Own(message) => Error::Cluster(message),
        }
    }
}

/// One process's end of all its control lanes.
pub(super) struct Control {
    index: usize,
    names: Vec<String>,
    timeout: Duration,
    abort: Abort,
    read_progress: Mutex<Option<ReadProgress>>,
    /// `abort` takes this lock when it fails, so never fail it while holding this.
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    /// By process. This process's own entry is not used.
    peers: Vec<Peer>,
    failure: Option<Failure>,
    /// Whether this process has queued its last message.
    left: bool,
    /// How many lanes have yet to write that message.
    writers: usize,
}

struct Peer {
    outbox: Sender<Arc<Message>>,
    /// Holds what is sent before the lane opens.
    unopened: Option<Receiver<Arc<Message>>>,
    gathered: VecDeque<Vec<u8>>,
    progress: [u64; 4],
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
            progress: [0; 4],
            data_ended: false,
            said_goodbye: false,
        }
    }

    fn send(&self, message: Arc<Message>) {
        // The queue closes when the lane breaks, and reporting that falls to the lane's reader.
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
            state: Mutex::new(State { peers, failure: None, left: false, writers: 0 }),
            changed: Condvar::new(),
        });
        let listener = Arc::downgrade(&control);
        abort.on_failure(move |error| {
            if let Some(control) = listener.upgrade() {
                control.update(|state| {
                    state.failure = Some(Failure::of(error));
                    control.send_last(state, Message::Failed(Failure::of(error)));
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

    /// Starts to send `peer` its messages, with heartbeats between them.
    pub fn open_outgoing(self: &Arc<Self>, peer: usize, mut lane: Box<dyn Outgoing>) -> Result<()> {
        let queue = self.update(|state| {
            state.writers += 1;
            state.peers[peer].unopened.take().expect("a lane opens once")
        });
        let control = Arc::clone(self);
        wire::spawn(format!("control-to-{peer}"), move || {
            // The reader reports a broken lane, after any error that the peer sent before it went.
            let _ = control.write_messages(&queue, &mut *lane);
            control.update(|state| state.writers -= 1);
        })
    }

    /// Starts to act on what `peer` sends. Reads from `lane` must time out after [`Self::timeout`].
    pub fn open_incoming(self: &Arc<Self>, peer: usize, lane: Incoming) -> Result<()> {
        let control = Arc::clone(self);
        wire::spawn(format!("control-from-{peer}"), move || {
            if let Err(cause) = control.read_messages(peer, lane) {
                control.fail(control.lost(peer, &cause));
            }
        })
    }

    fn write_messages(
        &self,
        queue: &Receiver<Arc<Message>>,
        lane: &mut dyn Outgoing,
    ) -> io::Result<()> {
        loop {
            let message = match queue.recv_timeout(HEARTBEAT) {
                Ok(message) => message,
                Err(RecvTimeoutError::Timeout) => {
                    let progress = self.read_progress.lock().unwrap().as_ref().map(|read| read());
                    Arc::new(Message::Heartbeat(progress.unwrap_or_default()))
                }
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            };
            wire::send(lane, &*message)?;
            if matches!(*message, Message::Failed(_) | Message::Goodbye) {
                return lane.close();
            }
        }
    }

    fn read_messages(&self, peer: usize, lane: Incoming) -> io::Result<()> {
        let mut lane = BufReader::new(lane);
        loop {
            match wire::receive(&mut lane)? {
                Message::Heartbeat(progress) => self.state().peers[peer].progress = progress,
                Message::Gathered(value) => {
                    self.update(|state| state.peers[peer].gathered.push_back(value))
                }
                Message::DataEnded => self.update(|state| state.peers[peer].data_ended = true),
                Message::Failed(failure) => {
                    self.fail(match failure {
                        Failure::Own(message) => {
                            Error::Cluster(format!("{}: {message}", self.name(peer)))
                        }
                        other => other.into_error(),
                    });
                    return Ok(());
                }
                Message::Goodbye => {
                    self.update(|state| state.peers[peer].said_goodbye = true);
                    return Ok(());
                }
            }
        }
    }

    /// The error for a lane to `peer` that broke with `cause`.
    pub fn lost(&self, peer: usize, cause: &io::Error) -> Error {
        use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
        let name = self.name(peer);
        Error::Cluster(if wire::timed_out(cause) {
            let seconds = self.timeout.as_secs();
            format!(
                "{name} has been silent for {seconds} s: it hangs or is cut off (--peer-timeout sets the wait)"
            )
        } else if matches!(cause.kind(), UnexpectedEof | ConnectionReset | BrokenPipe) {
            format!(
                "{name} ended before the job did: it may have been killed, or run out of memory"
            )
        } else {
            format!("lost the connection to {name}: {cause}")
        })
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
        self.send_to_all(&self.state(), Message::Gathered(own.clone()));
        let mut values = Vec::with_capacity(self.count());
        for peer in self.others() {
            let value = self.wait_for(peer, |peer| peer.gathered.pop_front())?;
            values.push(value);
        }
        values.insert(self.index, own);
        Ok(values)
    }

    pub fn announce_data_end(&self, peer: usize) {
        self.state().peers[peer].send(Arc::new(Message::DataEnded));
    }

    /// Succeeds if `peer` meant to end its data lane, which has just ended.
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
        self.update(|state| self.send_last(state, Message::Goodbye));
        // After a success, a peer may still need a large value that is queued before the goodbye.
        let patience = if self.abort.failed() { GRACE } else { self.timeout };
        let flushed =
            self.changed.wait_timeout_while(self.state(), patience, |state| state.writers > 0);
        flushed.unwrap().0.failure.clone()
    }

    fn send_last(&self, state: &mut State, message: Message) {
        if !std::mem::replace(&mut state.left, true) {
            self.send_to_all(state, message);
        }
    }

    fn send_to_all(&self, state: &State, message: Message) {
        let message = Arc::new(message);
        self.others().for_each(|peer| state.peers[peer].send(Arc::clone(&message)));
    }

    fn wait_briefly(&self, done: impl Fn(&State) -> bool) {
        drop(self.changed.wait_timeout_while(self.state(), GRACE, |state| !done(state)));
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state());
        self.changed.notify_all();
        result
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::UnixStream;
    use std::thread;

    use super::*;

    /// The controls of `count` processes, all in this one.
    fn linked(count: usize) -> Vec<Arc<Control>> {
        let names: Vec<_> = (0..count).map(|index| format!("process {index}")).collect();
        let new =
            |index| Control::new(index, names.clone(), Duration::from_secs(30), &Abort::default());
        let controls: Vec<_> = (0..count).map(new).collect();
        for from in &controls {
            for to in from.others() {
                let (outgoing, incoming) = UnixStream::pair().unwrap();
                from.open_outgoing(to, Box::new(outgoing)).unwrap();
                controls[to].open_incoming(from.index, Box::new(incoming)).unwrap();
            }
        }
        controls
    }

    /// The error that a process gets while it waits for the others.
    fn error_in(control: &Control) -> Error {
        assert!(matches!(control.all_gather(Vec::new()), Err(Error::Aborted)));
        control.abort.take().unwrap()
    }

    #[test]
    fn every_round_gathers_every_value_in_order() {
        let value = |round: usize, process: usize| vec![process as u8; (round % 3) << 19];
        thread::scope(|scope| {
            for control in linked(3) {
                scope.spawn(move || {
                    for round in 0..6 {
                        let all = control.all_gather(value(round, control.index)).unwrap();
                        assert!(all == [0, 1, 2].map(|process| value(round, process)));
                    }
                    assert!(control.leave().is_none());
                });
            }
        });
    }

    #[test]
    fn an_error_keeps_its_kind_or_names_its_process_once() {
        let spread = |error| {
            let controls = linked(3);
            controls[1].abort.fail(error);
            error_in(&controls[0])
        };
        assert!(
            matches!(spread(Error::Usage("bad flag".into())), Error::Usage(text) if text == "bad flag")
        );
        assert!(matches!(spread(Error::OutputClosed), Error::OutputClosed));
        let named = spread(Error::input("a.tsv, line 7", "no key"));
        assert!(
            matches!(named, Error::Cluster(text) if text == "process 1: a.tsv, line 7: no key")
        );
    }

    #[test]
    fn a_process_that_leaves_early_is_not_waited_for() {
        let controls = linked(2);
        controls[1].leave();
        assert_eq!(error_in(&controls[0]).to_string(), "process 1 left before the job was done");
    }

    #[test]
    fn heartbeats_carry_progress() {
        let controls = linked(3);
        controls[1].share_progress(Box::new(|| [1, 2, 3, 4]));
        controls[2].share_progress(Box::new(|| [10, 20, 30, 40]));
        let arrived = (0..200).any(|_| {
            thread::sleep(HEARTBEAT / 5);
            controls[0].remote_progress() == [11, 22, 33, 44]
        });
        assert!(arrived);
    }
}
