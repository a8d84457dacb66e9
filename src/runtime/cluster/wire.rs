//! Channels between processes, and the frames in which everything but rows crosses them.

use std::io::{self, Read, Write};
use std::thread;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, IoContext, Result};

/// Processes of different versions never work together. It is the first frame that a peer sends,
/// so that any two versions can at least name each other.
pub(super) const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(super) type Incoming = Box<dyn Read + Send>;

/// The sending half of a channel.
pub(super) trait Outgoing: Write + Send {
    /// Lets the other end read to the end of the stream.
    fn close(&mut self) -> io::Result<()>;
}

/// A stream each way to one peer. The two share no lock, so neither holds up the other.
pub(super) struct PeerChannel {
    pub incoming: Incoming,
    pub outgoing: Box<dyn Outgoing>,
}

pub(super) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|cause| {
        Error::Cluster(format!("cannot encode a message to the other processes: {cause}"))
    })
}

/// Writes `value` behind its length.
pub(super) fn send(to: &mut (impl Write + ?Sized), value: &impl Serialize) -> io::Result<()> {
    let mut frame = postcard::to_extend(value, vec![0; 8]).map_err(io::Error::other)?;
    let length = frame.len() as u64 - 8;
    frame[..8].copy_from_slice(&length.to_le_bytes());
    to.write_all(&frame)
}

/// Reads one frame, and no byte past it. Memory grows with what arrives, not with what is announced.
pub(super) fn receive<T: DeserializeOwned>(from: &mut impl Read) -> io::Result<T> {
    let mut length = [0; 8];
    from.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    let mut body = Vec::new();
    if (from.take(length).read_to_end(&mut body)? as u64) < length {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    postcard::from_bytes(&body).map_err(|cause| io::Error::new(io::ErrorKind::InvalidData, cause))
}

/// Whether a socket's timeout caused `error`.
pub(super) fn timed_out(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut)
}

/// Starts a thread that serves a channel. It may block on a peer for ever, so nothing joins it.
pub(super) fn spawn(name: String, work: impl FnOnce() + Send + 'static) -> Result<()> {
    thread::Builder::new().name(name).spawn(work).map(drop).cannot(|| "start a thread".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_frame_is_read_whole_or_not_at_all() {
        let mut bytes = Vec::new();
        send(&mut bytes, &("first", 7u64)).unwrap();
        for cut in 0..bytes.len() {
            let error = receive::<(String, u64)>(&mut &bytes[..cut]).unwrap_err();
            assert_eq!(error.kind(), io::ErrorKind::UnexpectedEof);
        }
        bytes.extend(b"rest");
        let mut stream = &bytes[..];
        assert_eq!(receive::<(String, u64)>(&mut stream).unwrap(), ("first".to_owned(), 7));
        assert_eq!(stream, b"rest");
    }
}
