//! Channels between the processes of one machine.
//!
//! They are socket pairs, which have no name by which anyone else could reach them. The launcher
//! makes them all, and hands each child its ends over the lifeline, in the order of its peers.

use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use rustix::io::{FdFlags, fcntl_setfd, retry_on_intr};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg, sockopt,
};

use super::children::Children;
use super::control::Control;
use super::wire::{Outgoing, PeerChannel};
use crate::{IoContext, Result};

/// Lets a sender hand over several messages before its receiver has to be scheduled.
const SOCKET_BUFFER_BYTES: usize = 2 << 20;

/// One process's sockets to one peer: control, then data.
type Ends = [UnixStream; 2];

impl Outgoing for UnixStream {
    fn close(&mut self) -> io::Result<()> {
        self.shutdown(Shutdown::Write)
    }
}

/// In the launcher: links every two processes, and returns its own data channels.
pub(super) fn distribute_channels(
    children: &mut Children,
    control: &Arc<Control>,
) -> Result<Vec<Option<PeerChannel>>> {
    let mut own = Vec::new();
    for low in 0..control.count() {
        for high in low + 1..control.count() {
            let pair = || UnixStream::pair().cannot(|| "make sockets for the processes".into());
            let ((low_control, high_control), (low_data, high_data)) = (pair()?, pair()?);
            for (process, ends) in
                [(low, [low_control, low_data]), (high, [high_control, high_data])]
            {
                if process == 0 {
                    own.push(ends);
                } else if let Err(cause) =
                    hand_over(children.lifeline(process), &ends, control.timeout())
                {
                    return Err(children
                        .await_failure()
                        .unwrap_or_else(|| control.lost(process, &cause)));
                }
            }
        }
    }
    open(own, control)
}

/// In a launched process: takes its sockets, and returns its data channels.
pub(super) fn receive_channels(
    lifeline: &File,
    control: &Arc<Control>,
) -> Result<Vec<Option<PeerChannel>>> {
    let ends: io::Result<_> = control.others().map(|_| take_over(lifeline)).collect();
    open(ends.cannot(|| "receive sockets from the launcher".into())?, control)
}

/// Waits for a receipt, because the system limits the descriptors that are in flight.
fn hand_over(mut lifeline: &UnixStream, ends: &Ends, timeout: Duration) -> io::Result<()> {
    let descriptors = ends.each_ref().map(AsFd::as_fd);
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    attached.push(SendAncillaryMessage::ScmRights(&descriptors));
    retry_on_intr(|| sendmsg(lifeline, &[IoSlice::new(&[0])], &mut attached, SendFlags::empty()))?;
    lifeline.set_read_timeout(Some(timeout))?;
    lifeline.read_exact(&mut [0])
}

fn take_over(mut lifeline: &File) -> io::Result<Ends> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    retry_on_intr(|| {
        recvmsg(lifeline, &mut [IoSliceMut::new(&mut [0])], &mut attached, RecvFlags::empty())
    })?;
    let ends: Vec<_> = match attached.drain().next() {
        Some(RecvAncillaryMessage::ScmRights(descriptors)) => {
            descriptors.map(UnixStream::from).collect()
        }
        _ => Vec::new(),
    };
    // A reducer that inherited a socket would hide this process's death from its peers.
    ends.iter().try_for_each(|end| fcntl_setfd(end, FdFlags::CLOEXEC))?;
    let ends = ends.try_into().map_err(|_| io::ErrorKind::UnexpectedEof)?;
    lifeline.write_all(&[0])?;
    Ok(ends)
}

fn open(ends: Vec<Ends>, control: &Arc<Control>) -> Result<Vec<Option<PeerChannel>>> {
    let action = || "set up the sockets between the processes".to_owned();
    let channel = |socket: UnixStream| -> Result<PeerChannel> {
        Ok(PeerChannel {
            incoming: Box::new(socket.try_clone().cannot(action)?),
            outgoing: Box::new(socket),
        })
    };
    let mut channels = Vec::new();
    for (peer, [control_socket, data_socket]) in control.others().zip(ends) {
        control_socket.set_read_timeout(Some(control.timeout())).cannot(action)?;
        sockopt::set_socket_send_buffer_size(&data_socket, SOCKET_BUFFER_BYTES).cannot(action)?;
        let PeerChannel { incoming, outgoing } = channel(control_socket)?;
        control.open_outgoing(peer, outgoing)?;
        control.open_incoming(peer, incoming)?;
        channels.push(Some(channel(data_socket)?));
    }
    channels.insert(control.index(), None);
    Ok(channels)
}
