//! The two threads that serve each control channel.

use std::io::{self, BufReader};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::Control;
use super::message::{ControlMessage, Failure};
use crate::runtime::cluster::wire::{self, Incoming, Outgoing};
use crate::{Error, Loss, Result, storage};

/// A quarter of the shortest timeout that the flags allow.
pub const HEARTBEAT: Duration = Duration::from_millis(250);

impl Control {
    /// Starts to send `peer` its messages, with heartbeats between them.
    pub fn open_outgoing(
        self: &Arc<Self>,
        peer: usize,
        mut channel: Box<dyn Outgoing>,
    ) -> Result<()> {
        let queue = self.update(|state| {
            state.writers += 1;
            state.peers[peer].unopened.take().expect("a channel opens once")
        });
        let control = Arc::clone(self);
        wire::spawn(format!("control-to-{peer}"), move || {
            // The reader reports a broken channel, after any error that the peer sent before it went.
            let _ = control.write_messages(&queue, &mut *channel);
            control.update(|state| state.writers -= 1);
        })
    }

    /// Starts to act on what `peer` sends. Reads from `channel` must time out after [`Self::timeout`].
    pub fn open_incoming(self: &Arc<Self>, peer: usize, channel: Incoming) -> Result<()> {
        let control = Arc::clone(self);
        wire::spawn(format!("control-from-{peer}"), move || {
            if let Err(cause) = control.read_messages(peer, channel) {
                control.fail(control.lost(peer, &cause));
            }
        })
    }

    fn write_messages(
        &self,
        queue: &Receiver<Arc<ControlMessage>>,
        channel: &mut dyn Outgoing,
    ) -> io::Result<()> {
        loop {
            let message = match queue.recv_timeout(HEARTBEAT) {
                Ok(message) => message,
                Err(RecvTimeoutError::Timeout) => {
                    let progress = self.read_progress.lock().unwrap().as_ref().map(|read| read());
                    Arc::new(ControlMessage::Heartbeat(progress.unwrap_or_default()))
                }
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            };
            wire::send(channel, &*message)?;
            if matches!(*message, ControlMessage::Failed(_) | ControlMessage::Goodbye) {
                return channel.close();
            }
        }
    }

    fn read_messages(&self, peer: usize, channel: Incoming) -> io::Result<()> {
        let mut channel = BufReader::new(channel);
        loop {
            let message = wire::receive(&mut channel)?;
            self.state().peers[peer].heard = Some(Instant::now());
            match message {
                ControlMessage::Heartbeat(progress) => self.state().peers[peer].progress = progress,
                ControlMessage::Gathered(value) => {
                    self.update(|state| state.peers[peer].gathered.push_back(value))
                }
                ControlMessage::SettingsWanted(scheme) => {
                    let is_offered = self.state().offers_settings;
                    let settings =
                        if is_offered { storage::encoded_settings(scheme) } else { Vec::new() };
                    self.state().peers[peer].send(Arc::new(ControlMessage::Settings(settings)));
                }
                ControlMessage::Settings(settings) => {
                    self.update(|state| state.peers[peer].settings = Some(settings))
                }
                ControlMessage::DataEnded => {
                    self.update(|state| state.peers[peer].data_ended = true)
                }
                ControlMessage::Failed(failure) => {
                    self.fail(match failure {
                        Failure::Own(message) => {
                            Error::Cluster(format!("{}: {message}", self.name(peer)))
                        }
                        other => other.into_error(),
                    });
                    return Ok(());
                }
                ControlMessage::Goodbye => {
                    self.update(|state| state.peers[peer].said_goodbye = true);
                    return Ok(());
                }
            }
        }
    }

    /// The error for a channel to `peer` that broke with `cause`.
    pub fn lost(&self, peer: usize, cause: &io::Error) -> Error {
        let mut loss = Loss::of(peer, loss_of(self.name(peer), cause, self.timeout));
        if wire::timed_out(cause) {
            // Hosts that are cut off together are lost together, and cost one retry.
            let (state, limit) = (self.state(), self.timeout.saturating_sub(2 * HEARTBEAT));
            let is_silent = |&other: &usize| {
                other != peer && state.peers[other].heard.is_some_and(|at| at.elapsed() > limit)
            };
            loss.processes.extend(self.others().filter(is_silent));
        }
        Error::Lost(loss)
    }
}

/// What the user is told when the channel to the process `name` has broken with `cause`.
pub fn loss_of(name: &str, cause: &io::Error, timeout: Duration) -> String {
    use io::ErrorKind::{BrokenPipe, ConnectionReset, UnexpectedEof};
    if wire::timed_out(cause) {
        let seconds = timeout.as_secs();
        format!(
            "{name} has been silent for {seconds} s: it hangs or is cut off (--peer-timeout sets the wait)"
        )
    } else if matches!(cause.kind(), UnexpectedEof | ConnectionReset | BrokenPipe) {
        format!("{name} ended before the job did: it may have been killed, or run out of memory")
    } else {
        format!("lost the connection to {name}: {cause}")
    }
}
