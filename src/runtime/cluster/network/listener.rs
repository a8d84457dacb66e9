//! The port on which a process waits for its peers, and where strangers are kept from harming it.

use std::collections::VecDeque;
use std::io;
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::greeting::Joining;
use crate::runtime::cluster::hosts::Host;
use crate::runtime::cluster::launch::CLEAN_UP;
use crate::runtime::cluster::wire;
use crate::{Error, IoContext, Result};

/// How many connections may be waiting to authenticate. One more displaces the oldest, so silent
/// ones can neither use up this process's files nor keep a peer out.
const MAX_UNPROVEN: usize = 128;

/// A socket on this process's listed address, and on no other.
pub struct PeerListener {
    socket: TcpListener,
    unproven: Unproven,
}

impl PeerListener {
    /// In a retry it waits for the port, which a process of the last attempt may be about to give up.
    pub fn bind(hosts: &[Host], index: usize, is_retry: bool) -> Result<Self> {
        let own = &hosts[index];
        let addresses = own.resolve().cannot(|| format!("find the address of {}", own.name))?;
        if addresses.iter().any(|address| address.ip().to_canonical().is_unspecified()) {
            return Err(Error::Usage(format!(
                "{own} is not the address of a single host; list the address at which the other \
                 hosts reach this one"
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
        let (start, mut bound) = (Instant::now(), TcpListener::bind(&addresses[..]));
        while bound.as_ref().is_err_and(|cause| cause.kind() == io::ErrorKind::AddrInUse)
            && is_retry
            && start.elapsed() < CLEAN_UP
        {
            std::thread::sleep(super::TICK);
            bound = TcpListener::bind(&addresses[..]);
        }
        match bound {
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
                .and_then(|socket| socket.set_nonblocking(true).map(|()| socket))
                .map(|socket| Self { socket, unproven: Unproven::default() })
                .cannot(|| format!("listen on {own}")),
        }
    }

    /// Takes some of the connections that wait. One that cannot be accepted or served is dropped, and
    /// a peer will dial again.
    pub(super) fn admit_waiting(&mut self, joining: &Arc<Joining>) {
        for socket in self.socket.incoming().map_while(Result::ok).take(MAX_UNPROVEN / 8) {
            _ = self.unproven.admit(socket, joining);
        }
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
            let stream = joining.authenticate(socket);
            if handle.lock().unwrap().take().is_none() {
                return;
            }
            joining.welcome(stream);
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
