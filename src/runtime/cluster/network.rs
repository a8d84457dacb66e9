//! Lanes between hosts.
//!
//! Each process dials every other one twice, for control and for data. It only writes on what it
//! dialled and only reads on what it accepted, so no TLS session is shared between threads.
//!
//! Process 0 defines the job. A process that disagrees with it gives up at once; any other refusal
//! is tried again until the timeout, so that a stranger at a listed address cannot end the job.

use std::collections::VecDeque;
use std::io;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Mutex, Weak};
use std::thread;
use std::time::{Duration, Instant};

use rustix::net::sockopt;
use serde::{Deserialize, Serialize};

use super::control::Control;
use super::hosts::Host;
use super::identity::Identity;
use super::launch::Children;
use super::tls::{self, JobKey, Tls, TlsStream};
use super::wire::{self, Incoming, Lane, Outgoing, VERSION};
use crate::{Error, IoContext, Result};

/// How many connections may be waiting to authenticate. One more displaces the oldest, so silent
/// ones can neither use up this process's files nor keep a peer out.
const MAX_UNPROVEN: usize = 128;

/// How often a process that is joining looks for connections and for failed children.
const TICK: Duration = Duration::from_millis(2);

/// The longest pause between two tries to reach a peer.
const MAX_PAUSE: Duration = Duration::from_millis(250);

/// The longest wait for one address to answer.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A socket on this process's listed address, and on no other.
pub(super) struct Listener(TcpListener);

impl Listener {
    pub fn bind(hosts: &[Host], index: usize) -> Result<Self> {
        let own = &hosts[index];
        let addresses = own.resolve().cannot(|| format!("find the address of {}", own.name))?;
        if addresses.iter().any(|address| address.ip().to_canonical().is_unspecified()) {
            return Err(Error::Usage(format!(
                "{own} is no host's address; list the one that the others reach"
            )));
        }
        let loopback =
            |addresses: &[SocketAddr]| addresses.iter().all(|address| address.ip().is_loopback());
        // Debian gives a machine's own name the address 127.0.1.1.
        if loopback(&addresses)
            && let Some(far) =
                hosts.iter().find(|host| host.resolve().is_ok_and(|found| !loopback(&found)))
        {
            return Err(Error::Usage(format!(
                "{own} is a loopback address on its own host, which {} cannot reach; \
                 list the host's network address instead",
                far.name
            )));
        }
        match TcpListener::bind(&addresses[..]) {
            Err(cause) if cause.kind() == io::ErrorKind::AddrNotAvailable => {
                Err(Error::Usage(format!(
                    "process {index} runs on a machine that does not have its listed address, {own}; {}",
                    if index == 0 {
                        "list that machine first"
                    } else {
                        "check the order of the hosts"
                    }
                )))
            }
            bound => bound
                .and_then(|listener| listener.set_nonblocking(true).map(|()| Self(listener)))
                .cannot(|| format!("listen on {own}")),
        }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Purpose {
    Control,
    Data,
}

/// What each end says after its version, once both have authenticated.
#[derive(Serialize, Deserialize)]
struct Hello {
    purpose: Purpose,
    count: usize,
    job: Identity,
}

/// The first frame from each end. Its layout is the same in every version.
#[derive(Serialize, Deserialize)]
struct Introduction {
    version: String,
    process: usize,
    /// A [`Hello`], which only the same version can decode.
    hello: Vec<u8>,
}

/// Why a connection did not become a lane.
enum Refusal {
    Io(io::Error),
    /// `process` holds the job's secret, but differs as `problem` says.
    Mismatch {
        process: usize,
        problem: String,
    },
}

impl From<io::Error> for Refusal {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}

enum Event {
    Dialled(usize, Purpose, TlsStream),
    Accepted(usize, Purpose, TlsStream),
    /// Why the last try to reach a process failed.
    Unreachable(usize, String),
    WrongSecret,
    Fatal(Error),
}

/// What the threads that dial and accept share. They stop when [`join`] lets go of it.
struct Joining {
    tls: Tls,
    job: Identity,
    control: Arc<Control>,
    events: Sender<Event>,
}

/// How far the lanes to one peer have come.
#[derive(Default)]
struct Progress {
    control_in: bool,
    control_out: bool,
    data_in: Option<Incoming>,
    data_out: Option<Box<dyn Outgoing>>,
    obstacle: Option<String>,
}

impl Progress {
    fn is_complete(&self) -> bool {
        self.control_in && self.control_out && self.data_in.is_some() && self.data_out.is_some()
    }
}

/// Links this process to every other one, and returns its data lanes.
pub(super) fn join(
    listener: Listener,
    hosts: &[Host],
    key: &JobKey,
    control: &Arc<Control>,
    children: &mut Children,
) -> Result<Vec<Option<Lane>>> {
    let tls =
        Tls::new(key).map_err(|cause| Error::Cluster(format!("cannot set up TLS: {cause}")))?;
    let (events, news) = mpsc::channel();
    let joining = Arc::new(Joining {
        tls,
        job: Identity::of_this_process(),
        control: Arc::clone(control),
        events,
    });
    for peer in control.others() {
        let (joining, host) = (Arc::downgrade(&joining), hosts[peer].clone());
        wire::spawn(format!("dial-{peer}"), move || keep_dialling(&joining, peer, &host))?;
    }

    let start = Instant::now();
    let mut unproven = Unproven::default();
    let mut peers: Vec<Progress> = hosts.iter().map(|_| Progress::default()).collect();
    let mut saw_wrong_secret = false;
    while !control.others().all(|peer| peers[peer].is_complete()) {
        control.abort().check()?;
        children.check()?;
        if start.elapsed() > control.timeout() {
            return Err(never_joined(control, &peers, saw_wrong_secret));
        }
        // A connection that cannot be accepted or served is dropped, and a peer will dial again.
        for socket in listener.0.incoming().map_while(Result::ok).take(MAX_UNPROVEN / 8) {
            _ = unproven.admit(socket, &joining);
        }
        match news.recv_timeout(TICK) {
            Ok(Event::Dialled(peer, Purpose::Control, stream)) => {
                peers[peer].control_out = true;
                control.open_outgoing(peer, Box::new(stream))?;
            }
            Ok(Event::Dialled(peer, Purpose::Data, stream)) => {
                peers[peer].data_out = Some(Box::new(stream));
                peers[peer].obstacle = None;
            }
            Ok(Event::Accepted(peer, Purpose::Control, stream)) if !peers[peer].control_in => {
                peers[peer].control_in = true;
                control.open_incoming(peer, Box::new(stream))?;
            }
            Ok(Event::Accepted(peer, Purpose::Data, stream)) if peers[peer].data_in.is_none() => {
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
        .map(|peer| Some(Lane { incoming: peer.data_in?, outgoing: peer.data_out? }))
        .collect())
}

fn never_joined(control: &Control, peers: &[Progress], saw_wrong_secret: bool) -> Error {
    let mut missing = control.others().filter(|&peer| !peers[peer].is_complete());
    let first = missing.next().expect("the wait ends when no peer is missing");
    let mut message =
        format!("{} did not join within {} s", control.name(first), control.timeout().as_secs());
    if let Some(obstacle) = &peers[first].obstacle {
        message += &format!(": {obstacle}");
    }
    let rest: Vec<_> = missing.map(|peer| control.name(peer)).collect();
    if !rest.is_empty() {
        message += &format!("; nor did {}", rest.join(", "));
    }
    if saw_wrong_secret {
        message += "; a process with another secret was turned away, so check BYKEY_SECRET";
    }
    Error::Cluster(message + " (--peer-timeout sets the wait)")
}

/// Dials `peer` until both lanes are open, or this process has stopped joining.
fn keep_dialling(joining: &Weak<Joining>, peer: usize, host: &Host) {
    let start = Instant::now();
    for purpose in [Purpose::Control, Purpose::Data] {
        loop {
            let Some(joining) = joining.upgrade() else { return };
            let event = match joining.dial(peer, host, purpose) {
                Ok(stream) => break joining.report(Event::Dialled(peer, purpose, stream)),
                Err(Refusal::Io(cause)) if !tls::is_wrong_key(&cause) => {
                    Event::Unreachable(peer, cause.to_string())
                }
                Err(Refusal::Io(_)) if peer != 0 => Event::WrongSecret,
                Err(Refusal::Io(_)) => Event::Fatal(Error::Cluster(format!(
                    "{} has another secret; give every process the same BYKEY_SECRET",
                    joining.control.name(peer)
                ))),
                Err(Refusal::Mismatch { problem, .. }) => joining.mismatch(peer, problem),
            };
            joining.report(event);
            drop(joining);
            thread::sleep((start.elapsed() / 8).clamp(TICK, MAX_PAUSE));
        }
    }
}

impl Joining {
    fn dial(&self, peer: usize, host: &Host, purpose: Purpose) -> Result<TlsStream, Refusal> {
        let mut socket = Err(io::ErrorKind::AddrNotAvailable.into());
        for address in host.resolve()? {
            socket = socket.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
        }
        let mut stream = self.tls.connect(self.configure(socket?)?)?;
        self.introduce(&mut stream, purpose)?;
        let (process, _) = self.compare(wire::receive(&mut stream)?)?;
        if process != peer {
            let problem = format!("has another hosts file: it takes itself for process {process}");
            return Err(Refusal::Mismatch { process: peer, problem });
        }
        Ok(stream)
    }

    /// Hears out a connection that has authenticated. It is answered even if it is refused, so that
    /// both ends can name the difference.
    fn answer(&self, mut stream: TlsStream) -> Result<Event, Refusal> {
        let verdict = self.compare(wire::receive(&mut stream)?);
        self.introduce(&mut stream, Purpose::Control)?;
        verdict.map(|(peer, purpose)| Event::Accepted(peer, purpose, stream))
    }

    fn configure(&self, socket: TcpStream) -> io::Result<TcpStream> {
        socket.set_nonblocking(false)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(self.control.timeout()))?;
        // Data lanes carry no heartbeats, and a firewall may forget one that is idle. Buffer sizes
        // are left alone: setting them would turn off the system's tuning, which goes higher.
        sockopt::set_socket_keepalive(&socket, true)?;
        sockopt::set_tcp_keepidle(&socket, Duration::from_secs(30))?;
        sockopt::set_tcp_keepintvl(
            &socket,
            Duration::from_secs(self.control.timeout().as_secs().div_ceil(8)),
        )?;
        Ok(socket)
    }

    fn introduce(&self, stream: &mut TlsStream, purpose: Purpose) -> io::Result<()> {
        let hello = Hello { purpose, count: self.control.count(), job: self.job.clone() };
        let hello = wire::encode(&hello).map_err(io::Error::other)?;
        wire::send(
            stream,
            &Introduction { version: VERSION.into(), process: self.control.index(), hello },
        )
    }

    /// Who the other end is and what it wants, if it belongs to this job.
    fn compare(
        &self,
        Introduction { version, process, hello }: Introduction,
    ) -> Result<(usize, Purpose), Refusal> {
        let refuse = |problem| Err(Refusal::Mismatch { process, problem });
        if version != VERSION {
            return refuse(format!(
                "runs version {version}, not {VERSION}; install the same one on every host"
            ));
        }
        let Hello { purpose, count, job } =
            postcard::from_bytes(&hello).map_err(io::Error::other)?;
        if count != self.control.count() {
            return refuse(format!(
                "has another hosts file, of {count} hosts and not {}",
                self.control.count()
            ));
        }
        if let Some(difference) = self.job.difference(&job) {
            return refuse(format!("runs another job: {difference}"));
        }
        if !self.control.others().any(|peer| peer == process) {
            return refuse("was started twice, or two lines of the hosts file lead to it".into());
        }
        Ok((process, purpose))
    }

    fn mismatch(&self, process: usize, problem: String) -> Event {
        let control = &self.control;
        if process >= control.count() {
            // Whatever it is, this job does not need it.
            Event::Unreachable(control.index(), problem)
        } else if process == 0 || control.index() == 0 {
            Event::Fatal(Error::Cluster(format!("{} {problem}", control.name(process))))
        } else {
            Event::Unreachable(process, format!("it {problem}"))
        }
    }

    fn report(&self, event: Event) {
        // Nobody listens once this process has joined or given up.
        _ = self.events.send(event);
    }
}

/// The connections that have yet to authenticate, oldest first. Dropping this closes them.
#[derive(Default)]
struct Unproven(VecDeque<Arc<Mutex<Option<TcpStream>>>>);

impl Unproven {
    /// Lets `socket` try to authenticate, on a thread of its own.
    fn admit(&mut self, socket: TcpStream, joining: &Arc<Joining>) -> Result<()> {
        self.0.retain(|handle| handle.lock().unwrap().is_some());
        self.close_all_but(MAX_UNPROVEN - 1);
        let handle =
            Arc::new(Mutex::new(Some(socket.try_clone().cannot(|| "accept a connection".into())?)));
        self.0.push_back(Arc::clone(&handle));
        let joining = Arc::clone(joining);
        wire::spawn("accept".into(), move || {
            let stream = joining.configure(socket).and_then(|socket| joining.tls.accept(socket));
            if handle.lock().unwrap().take().is_none() {
                return;
            }
            joining.report(
                match stream.map_err(Refusal::Io).and_then(|stream| joining.answer(stream)) {
                    Ok(event) => event,
                    Err(Refusal::Mismatch { process, problem }) => {
                        joining.mismatch(process, problem)
                    }
                    Err(Refusal::Io(cause)) if tls::is_wrong_key(&cause) => Event::WrongSecret,
                    Err(Refusal::Io(_)) => return,
                },
            );
        })
    }

    fn close_all_but(&mut self, newest: usize) {
        for handle in self.0.drain(..self.0.len().saturating_sub(newest)) {
            if let Some(socket) = handle.lock().unwrap().take() {
                _ = socket.shutdown(Shutdown::Both);
            }
        }
    }
}

impl Drop for Unproven {
    fn drop(&mut self) {
        self.close_all_but(0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Abort;

    #[test]
    fn a_peer_that_differs_is_refused_by_name() {
        let names = vec!["process 0 (a:1)".into(), "process 1 (b:1)".into()];
        let joining = Joining {
            tls: Tls::new(&JobKey::fresh().unwrap()).unwrap(),
            job: Identity::of_this_process(),
            control: Control::new(0, names, Duration::from_secs(1), &Abort::default()),
            events: mpsc::channel().0,
        };
        let verdict = |version: &str, count| {
            let hello = Hello { purpose: Purpose::Data, count, job: joining.job.clone() };
            let hello = wire::encode(&hello).unwrap();
            let Err(Refusal::Mismatch { process, problem }) =
                joining.compare(Introduction { version: version.into(), process: 1, hello })
            else {
                return None;
            };
            let Event::Fatal(error) = joining.mismatch(process, problem) else { return None };
            Some(error.to_string())
        };
        assert_eq!(verdict(VERSION, 2), None);
        assert!(
            verdict("0.0.0", 2).unwrap().starts_with("process 1 (b:1) runs version 0.0.0, not ")
        );
        assert!(verdict(VERSION, 3).unwrap().starts_with("process 1 (b:1) has another hosts file"));
    }
}
