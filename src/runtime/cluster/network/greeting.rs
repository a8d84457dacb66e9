//! How one connection becomes a channel: both ends prove the key, say who they are, and compare jobs.

use std::io;
use std::net::TcpStream;
use std::sync::mpsc::Sender;
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use rustix::net::sockopt;
use serde::{Deserialize, Serialize};

use super::identity::Invocation;
use crate::Error;
use crate::runtime::cluster::control::Control;
use crate::runtime::cluster::hosts::Host;
use crate::runtime::cluster::tls::{self, Tls, TlsStream};
use crate::runtime::cluster::wire::{self, VERSION};

/// The pause between two tries to reach a peer grows from the one to the other.
const MIN_PAUSE: Duration = Duration::from_millis(2);
const MAX_PAUSE: Duration = Duration::from_millis(250);

/// The longest wait for one address to answer.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum ChannelPurpose {
    Control,
    Data,
}

/// What each end says after its version, once both have authenticated.
#[derive(Serialize, Deserialize)]
struct Hello {
    purpose: ChannelPurpose,
    count: usize,
    job: Invocation,
}

/// The first frame from each end. Its layout is the same in every version.
#[derive(Serialize, Deserialize)]
struct Introduction {
    version: String,
    process: usize,
    /// A [`Hello`], which only the same version can decode.
    hello: Vec<u8>,
}

/// Why a connection did not become a channel.
enum GreetingError {
    Io(io::Error),
    /// `process` holds the job's secret, but differs as `problem` says.
    Mismatch {
        process: usize,
        problem: String,
    },
}

impl From<io::Error> for GreetingError {
    fn from(cause: io::Error) -> Self {
        Self::Io(cause)
    }
}

pub enum Event {
    Dialled(usize, ChannelPurpose, TlsStream),
    Accepted(usize, ChannelPurpose, TlsStream),
    /// Why the last try to reach a process failed.
    Unreachable(usize, String),
    WrongSecret,
    Fatal(Error),
}

/// What the threads that dial and accept share. They stop when [`join`](super::join) lets go of it.
pub struct Joining {
    tls: Tls,
    job: Invocation,
    control: Arc<Control>,
    events: Sender<Event>,
}

/// Dials `peer` until both channels are open, or this process has stopped joining.
pub fn keep_dialling(joining: &Weak<Joining>, peer: usize, host: &Host) {
    let start = Instant::now();
    for purpose in [ChannelPurpose::Control, ChannelPurpose::Data] {
        loop {
            let Some(joining) = joining.upgrade() else { return };
            let event = match joining.dial(peer, host, purpose) {
                Ok(stream) => break joining.report(Event::Dialled(peer, purpose, stream)),
                Err(GreetingError::Io(cause)) if !tls::is_wrong_key(&cause) => {
                    Event::Unreachable(peer, cause.to_string())
                }
                Err(GreetingError::Io(_)) if peer != 0 => Event::WrongSecret,
                Err(GreetingError::Io(_)) => Event::Fatal(Error::Cluster(format!(
                    "{} has a different secret; give every process the same BYKEY_SECRET",
                    joining.control.name(peer)
                ))),
                Err(GreetingError::Mismatch { problem, .. }) => joining.mismatch(peer, problem),
            };
            joining.report(event);
            drop(joining);
            thread::sleep((start.elapsed() / 8).clamp(MIN_PAUSE, MAX_PAUSE));
        }
    }
}

impl Joining {
    pub fn new(tls: Tls, control: Arc<Control>, events: Sender<Event>) -> Self {
        Self { tls, job: Invocation::of_this_process(), control, events }
    }

    /// Returns once whoever dialled has proved that it holds the job's key.
    pub fn authenticate(&self, socket: TcpStream) -> io::Result<TlsStream> {
        self.tls.accept(self.configure(socket)?)
    }

    /// Reports what comes of a connection that has tried to [`authenticate`](Self::authenticate).
    pub fn welcome(&self, stream: io::Result<TlsStream>) {
        self.report(
            match stream.map_err(GreetingError::Io).and_then(|stream| self.answer(stream)) {
                Ok(event) => event,
                Err(GreetingError::Mismatch { process, problem }) => {
                    self.mismatch(process, problem)
                }
                Err(GreetingError::Io(cause)) if tls::is_wrong_key(&cause) => Event::WrongSecret,
                Err(GreetingError::Io(_)) => return,
            },
        );
    }

    fn dial(
        &self,
        peer: usize,
        host: &Host,
        purpose: ChannelPurpose,
    ) -> Result<TlsStream, GreetingError> {
        let mut socket = Err(io::ErrorKind::AddrNotAvailable.into());
        for address in host.resolve()? {
            socket = socket.or_else(|_| TcpStream::connect_timeout(&address, CONNECT_TIMEOUT));
        }
        let mut stream = self.tls.connect(self.configure(socket?)?)?;
        self.introduce(&mut stream, purpose)?;
        let (process, _) = self.compare(wire::receive(&mut stream)?)?;
        if process != peer {
            let problem = format!("has another hosts file: it takes itself for process {process}");
            return Err(GreetingError::Mismatch { process: peer, problem });
        }
        Ok(stream)
    }

    /// Hears out a connection that has authenticated. It is answered even if it is refused, so that
    /// both ends can name the difference.
    fn answer(&self, mut stream: TlsStream) -> Result<Event, GreetingError> {
        let verdict = self.compare(wire::receive(&mut stream)?);
        self.introduce(&mut stream, ChannelPurpose::Control)?;
        verdict.map(|(peer, purpose)| Event::Accepted(peer, purpose, stream))
    }

    fn configure(&self, socket: TcpStream) -> io::Result<TcpStream> {
        socket.set_nonblocking(false)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(self.control.timeout()))?;
        // Data channels carry no heartbeats, and a firewall may forget one that is idle. Buffer sizes
        // are left alone: setting them would turn off the system's tuning, which goes higher.
        sockopt::set_socket_keepalive(&socket, true)?;
        sockopt::set_tcp_keepidle(&socket, Duration::from_secs(30))?;
        sockopt::set_tcp_keepintvl(
            &socket,
            Duration::from_secs(self.control.timeout().as_secs().div_ceil(8)),
        )?;
        Ok(socket)
    }

    fn introduce(&self, stream: &mut TlsStream, purpose: ChannelPurpose) -> io::Result<()> {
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
    ) -> Result<(usize, ChannelPurpose), GreetingError> {
        let refuse = |problem| Err(GreetingError::Mismatch { process, problem });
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Abort;

    #[test]
    fn a_peer_that_differs_is_refused_by_name() {
        let names = vec!["process 0 (a:1)".into(), "process 1 (b:1)".into()];
        let control = Control::new(0, names, Duration::from_secs(1), &Abort::default());
        let tls = Tls::new(&tls::JobKey::fresh().unwrap()).unwrap();
        let joining = Joining::new(tls, control, std::sync::mpsc::channel().0);
        let verdict = |version: &str, count| {
            let hello = Hello { purpose: ChannelPurpose::Data, count, job: joining.job.clone() };
            let hello = wire::encode(&hello).unwrap();
            let Err(GreetingError::Mismatch { process, problem }) =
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
