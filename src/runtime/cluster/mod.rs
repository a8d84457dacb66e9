//! The processes of a job: how they start, find each other, talk and fail together.
//!
//! Every process runs the same program with the same arguments, and has two channels to each other one:
//!
//! ```text
//!              control: heartbeats, gathered values, errors, goodbye     (control/)
//!  process i ◄═════════════════════════════════════════════════════► process j
//!              data: timely's own messages                               (data.rs)
//! ```
//!
//! The channels are socket pairs on one machine (`local.rs`) and TLS between hosts (`network/`).
//! A program whose processes have failed by a loss starts them again (`supervisor/`).

mod children;
mod control;
mod data;
mod hosts;
mod launch;
mod local;
mod network;
mod options;
mod spawn;
mod supervisor;
mod tls;
mod wire;

use std::any::Any;
use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde::de::DeserializeOwned;
use timely::communication::{AllocatorBuilder, Config};

use self::children::Children;
use self::control::{Control, Failure};
use self::launch::{Invitation, Transport};
use self::network::PeerListener;
pub use self::options::ClusterOptions;
use self::options::{Role, StartedBy};
pub(crate) use self::supervisor::{AfterCommit, Attempt, Counters};
use self::wire::PeerChannel;
use crate::{Abort, Error, Result};

/// This process's place among the processes of its job.
pub struct Cluster {
    index: usize,
    names: Vec<String>,
    launched: bool,
    /// Absent in a job of one process.
    peers: Option<Peers>,
}

struct Peers {
    control: Arc<Control>,
    /// The data channel to each other process, until timely takes them.
    data: Mutex<Vec<Option<PeerChannel>>>,
    children: Mutex<Children>,
}

impl Cluster {
    /// Launches or joins the job's other processes, and returns once this one is linked to all.
    ///
    /// From then on a failure of `abort` in any process fails it in every one. A job of one
    /// process starts no thread and opens no socket.
    pub fn start(options: &ClusterOptions, abort: &Abort) -> Result<Self> {
        let role = options.role()?;
        let launched = matches!(role.origin, StartedBy::Launched(_));
        let mut cluster =
            Self { index: role.index, names: role.transport.names(), launched, peers: None };
        if cluster.count() == 1 {
            return Ok(cluster);
        }
        let control = Control::new(role.index, cluster.names.clone(), options.timeout(), abort);
        let mut children = Children::default();
        // No process runs ahead, to fail while another is still linking and cannot hear why. A
        // launched one that is linked has started, whatever follows, and leaves errors to process 0.
        let all_linked = |data| match control.all_gather(Vec::new()) {
            Err(error) if !launched => Err(error),
            _ => Ok(data),
        };
        match link(options, role, &control, &mut children).and_then(all_linked) {
            Ok(data) => {
                children.pass_on_messages();
                cluster.peers =
                    Some(Peers { control, data: data.into(), children: children.into() });
                Ok(cluster)
            }
            Err(error) => {
                abort.fail(error);
                let failure = control.leave();
                children.reap(None, lost_by(&failure));
                if let (StartedBy::Launched(lifeline), Some(Failure::Lost(_))) =
                    (&role.origin, &failure)
                {
                    // The launcher would blame a process that ends, and not the one that was lost.
                    launch::await_dismissal(lifeline);
                    return Err(Error::Aborted);
                }
                Err(failure.map_or(Error::Aborted, Failure::into_error))
            }
        }
    }

    /// This process's number, from 0. Process 0 owns standard input and output.
    pub fn index(&self) -> usize {
        self.index
    }

    /// How many processes the job has.
    pub fn count(&self) -> usize {
        self.names.len()
    }

    /// Whether this process should print the job's error. A launched one leaves that to process 0.
    pub fn reports_errors(&self) -> bool {
        !self.launched
    }

    /// Every process's `value`, by process, or [`Error::Aborted`] as soon as the job fails.
    ///
    /// All processes must make the same calls in the same order, from one thread at a time. The
    /// encoding does not describe itself, so `T` cannot use serde's `flatten`, `untagged` or
    /// `skip_serializing_if`.
    pub fn all_gather<T: Serialize + DeserializeOwned>(&self, value: &T) -> Result<Vec<T>> {
        let own = wire::encode(value)?;
        let all = match &self.peers {
            Some(peers) => peers.control.all_gather(own)?,
            None => vec![own],
        };
        let decode = |(bytes, name): (&Vec<u8>, &String)| {
            postcard::from_bytes(bytes).map_err(|cause| {
                Error::Cluster(format!("{name} is out of step with the job: {cause}"))
            })
        };
        all.iter().zip(&self.names).map(decode).collect()
    }

    /// The first two arguments of [`timely::execute::execute_from`], for `workers` threads.
    ///
    /// Call it once, with the same number in every process. Dropping the second value waits until
    /// all workers of all processes have ended, or the job has failed.
    pub fn allocators(
        &self,
        workers: usize,
    ) -> Result<(Vec<AllocatorBuilder>, Box<dyn Any + Send>)> {
        let Some(peers) = &self.peers else {
            let config = if workers == 1 { Config::Thread } else { Config::Process(workers) };
            return config.try_build().map_err(Error::Cluster);
        };
        let channels = std::mem::take(&mut *peers.data.lock().unwrap());
        assert!(!channels.is_empty(), "a cluster gives out its allocators once");
        data::allocators(channels, workers, &peers.control)
    }

    /// The resident bytes that the links to all other processes take, with the messages in flight.
    pub fn memory_reserve(&self, workers: usize) -> usize {
        data::memory_reserve(self.count() - 1, workers)
    }

    /// Has the other processes ask process 0 for a store's settings and keys, when they first use that
    /// store. Every process calls this, and then [gathers](Self::all_gather) before it uses any store.
    pub(crate) fn share_storage_settings(&self) {
        let Some(control) = self.peers.as_ref().map(|peers| Arc::clone(&peers.control)) else {
            return;
        };
        if self.index == 0 {
            return control.offer_settings();
        }
        crate::storage::take_settings_from(move |scheme| {
            control.ask_for_settings(scheme).map_err(std::io::Error::other)
        });
    }

    /// Sends what `read` returns to the other processes with every heartbeat.
    pub fn share_progress(&self, read: impl Fn() -> [u64; 4] + Send + Sync + 'static) {
        if let Some(peers) = &self.peers {
            peers.control.share_progress(Box::new(read));
        }
    }

    /// The sum of what the other processes last shared.
    pub fn remote_progress(&self) -> [u64; 4] {
        self.peers.as_ref().map_or([0; 4], |peers| peers.control.remote_progress())
    }

    /// Ends the job: delivers its error or says goodbye, and waits for the processes that this
    /// one launched. Call it last, on success or failure; dropping the cluster does the same.
    pub fn finish(&self) {
        if let Some(Peers { control, children, .. }) = &self.peers {
            let failure = control.leave();
            let patience = failure.is_none().then(|| control.timeout());
            children.lock().unwrap().reap(patience, lost_by(&failure));
        }
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.finish();
    }
}

fn lost_by(failure: &Option<Failure>) -> &[usize] {
    match failure {
        Some(Failure::Lost(loss)) => &loss.processes,
        _ => &[],
    }
}

/// Starts the other processes if that falls to this one, and opens the channels to them all.
fn link(
    options: &ClusterOptions,
    role: &Role,
    control: &Arc<Control>,
    children: &mut Children,
) -> Result<Vec<Option<PeerChannel>>> {
    let invitation =
        |index| Invitation { index, transport: role.transport.clone(), is_retry: role.is_retry };
    let others = 1..control.count();
    match (&role.transport, &role.origin) {
        (Transport::Local { .. }, StartedBy::Launched(lifeline)) => {
            let channels = local::receive_channels(lifeline, control)?;
            launch::end_with_launcher(lifeline, control)?;
            Ok(channels)
        }
        (Transport::Local { .. }, _) => {
            for index in others {
                children.start(
                    control.name(index),
                    launch::local_command()?,
                    &invitation(index),
                    control.timeout(),
                )?;
            }
            local::distribute_channels(children, control)
        }
        (Transport::Network { hosts, key }, origin) => {
            let listener = PeerListener::bind(hosts, role.index, role.is_retry)?;
            match origin {
                StartedBy::Launcher => {
                    for index in others {
                        let command =
                            launch::remote_command(&options.remote_shell()?, &hosts[index])?;
                        children.start(
                            control.name(index),
                            command,
                            &invitation(index),
                            control.timeout(),
                        )?;
                    }
                }
                StartedBy::Launched(lifeline) => launch::end_with_launcher(lifeline, control)?,
                StartedBy::Scheduler => {}
            }
            network::join(listener, hosts, key, control, children, role.is_retry)
        }
    }
}
