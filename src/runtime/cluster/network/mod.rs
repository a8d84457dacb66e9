//! Channels between hosts.
//!
//! Each process dials every other one twice, for control and for data. It only writes on what it
//! dialled and only reads on what it accepted, so no TLS session is shared between threads.
//!
//! Process 0 defines the job. A process that disagrees with it gives up at once; any other refusal
//! is tried again until the timeout, so that a stranger at a listed address cannot end the job.

mod greeting;
mod identity;
mod listener;

use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use self::greeting::{ChannelPurpose, Event, Joining, keep_dialling};
pub(super) use self::listener::PeerListener;
use super::children::Children;
use super::control::Control;
use super::hosts::Host;
use super::tls::{JobKey, Tls};
use super::wire::{self, Incoming, Outgoing, PeerChannel};
use crate::{Error, IoContext, Loss, Result};

/// How often a process that is joining looks for connections and for failed children.
const TICK: Duration = Duration::from_millis(2);

/// How far the channels to one peer have come.
#[derive(Default)]
struct JoinProgress {
    control_in: bool,
    control_out: bool,
    data_in: Option<Incoming>,
    data_out: Option<Box<dyn Outgoing>>,
    obstacle: Option<String>,
}

impl JoinProgress {
    fn is_complete(&self) -> bool {
        self.control_in && self.control_out && self.data_in.is_some() && self.data_out.is_some()
    }
}

/// Links this process to every other one, and returns its data channels.
pub(super) fn join(
    mut listener: PeerListener,
    hosts: &[Host],
    key: &JobKey,
    control: &Arc<Control>,
    children: &mut Children,
    is_retry: bool,
) -> Result<Vec<Option<PeerChannel>>> {
    let tls =
        Tls::new(key).map_err(|cause| Error::Cluster(format!("cannot set up TLS: {cause}")))?;
    let (events, news) = mpsc::channel();
    let joining = Arc::new(Joining::new(tls, Arc::clone(control), events));
    for peer in control.others() {
        let (joining, host) = (Arc::downgrade(&joining), hosts[peer].clone());
        wire::spawn(format!("dial-{peer}"), move || keep_dialling(&joining, peer, &host))?;
    }

    let start = Instant::now();
    let mut peers: Vec<JoinProgress> = hosts.iter().map(|_| JoinProgress::default()).collect();
    let mut saw_wrong_secret = false;
    while !control.others().all(|peer| peers[peer].is_complete()) {
        control.abort().check()?;
        children.check()?;
        if start.elapsed() > control.timeout() {
            return Err(never_joined(control, &peers, saw_wrong_secret, is_retry));
        }
        listener.admit_waiting(&joining);
        match news.recv_timeout(TICK) {
            Ok(Event::Dialled(peer, ChannelPurpose::Control, stream)) => {
                peers[peer].control_out = true;
                control.open_outgoing(peer, Box::new(stream))?;
            }
            Ok(Event::Dialled(peer, ChannelPurpose::Data, stream)) => {
                peers[peer].data_out = Some(Box::new(stream));
                peers[peer].obstacle = None;
            }
            Ok(Event::Accepted(peer, ChannelPurpose::Control, stream))
                if !peers[peer].control_in =>
            {
                peers[peer].control_in = true;
                control.open_incoming(peer, Box::new(stream))?;
            }
            Ok(Event::Accepted(peer, ChannelPurpose::Data, stream))
                if peers[peer].data_in.is_none() =>
            {
                stream.socket().set_read_timeout(None).cannot(|| "set up a connection".into())?;
                peers[peer].data_in = Some(Box::new(stream));
            }
            Ok(Event::Accepted(peer, ..)) => {
                return Err(Error::Cluster(format!("{} was started twice", control.name(peer))));
            }
            Ok(Event::Unreachable(peer, obstacle)) => peers[peer].obstacle = Some(obstacle),
            Ok(Event::WrongSecret) => saw_wrong_secret = true,
            Ok(Event::Fatal(error)) => return Err(error),
            Err(_) => {}
        }
    }
    Ok(peers
        .into_iter()
        .map(|peer| Some(PeerChannel { incoming: peer.data_in?, outgoing: peer.data_out? }))
        .collect())
}

fn never_joined(
    control: &Control,
    peers: &[JoinProgress],
    saw_wrong_secret: bool,
    is_retry: bool,
) -> Error {
    let missing: Vec<_> = control.others().filter(|&peer| !peers[peer].is_complete()).collect();
    let (&first, rest) = missing.split_first().expect("the wait ends when no peer is missing");
    let mut message =
        format!("{} did not join within {} s", control.name(first), control.timeout().as_secs());
    if let Some(obstacle) = &peers[first].obstacle {
        message += &format!(": {obstacle}");
    }
    let rest: Vec<_> = rest.iter().map(|&peer| control.name(peer)).collect();
    if !rest.is_empty() {
        message += &format!("; nor did {}", rest.join(", "));
    }
    if saw_wrong_secret {
        message += "; a process with another secret was turned away, so check BYKEY_SECRET";
    }
    message += " (--peer-timeout sets the wait)";
    // If none of several hosts has ever answered, a firewall is likelier than their loss.
    let is_set_up_wrongly = !is_retry && missing.len() > 1 && missing.len() + 1 == peers.len();
    match control.index() {
        0 if is_set_up_wrongly => Error::Cluster(message),
        _ => Error::Lost(Loss { processes: missing, message }),
    }
}
