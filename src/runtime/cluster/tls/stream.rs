//! Reading and writing a TLS connection.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use rustls::Connection;

use crate::runtime::cluster::wire::Outgoing;

/// How much is encrypted for, or read by, one system call.
pub const BATCH_BYTES: usize = 128 << 10;

/// An authenticated connection. Unlike rustls's own stream it reads and writes many records a
/// system call, and a write reports its own error.
pub struct TlsStream {
    pub(super) session: Connection,
    socket: BufReader<TcpStream>,
}

impl TlsStream {
    pub(super) fn shake_hands(mut session: Connection, mut socket: TcpStream) -> io::Result<Self> {
        while session.is_handshaking() {
            session.complete_io(&mut socket)?;
        }
        session.set_buffer_limit(Some(BATCH_BYTES));
        Ok(Self { session, socket: BufReader::with_capacity(BATCH_BYTES, socket) })
    }

    pub fn socket(&self) -> &TcpStream {
        self.socket.get_ref()
    }
}

impl Read for TlsStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match self.session.reader().read(&mut buffer[filled..]) {
                Ok(0) => break,
                Ok(length) => filled += length,
                Err(cause) if cause.kind() != io::ErrorKind::WouldBlock => return Err(cause),
                Err(_) if filled > 0 && self.socket.buffer().is_empty() => break,
                Err(_) => {
                    self.socket.fill_buf()?;
                    self.session.read_tls(&mut self.socket)?;
                    self.session.process_new_packets().map_err(io::Error::other)?;
                }
            }
        }
        Ok(filled)
    }
}

impl Write for TlsStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = self.session.writer().write(bytes)?;
        self.flush()?;
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        while self.session.wants_write() {
            match self.session.write_tls(self.socket.get_mut()) {
                Err(cause) if cause.kind() != io::ErrorKind::Interrupted => return Err(cause),
                _ => {}
            }
        }
        Ok(())
    }
}

impl Outgoing for TlsStream {
    fn close(&mut self) -> io::Result<()> {
        self.session.send_close_notify();
        self.flush()
    }
}
