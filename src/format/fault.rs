//! What goes wrong in a compressed stream or a container, and the message for it.

use std::fmt::Display;
use std::io;

/// Why a stream cannot be read.
#[derive(Debug)]
pub enum Fault {
    /// It ends too early.
    Cut,
    /// Its bytes break the format, as described.
    Corrupt(String),
    /// It may be sound, but cannot be read as asked. The text gives the cause and the way out.
    Refused(String),
    /// It needs more memory than was granted.
    Memory,
    /// The reader under it failed.
    Io(io::Error),
}

impl Fault {
    pub fn corrupt(cause: impl Display) -> Self {
        Self::Corrupt(cause.to_string())
    }

    /// The error for a fault in `what` that was noticed at `offset`.
    pub fn at(self, what: impl Display, offset: u64) -> io::Error {
        let message = match self {
            Self::Io(error) => return error,
            Self::Cut => format!(
                "the {what} is cut short (truncated) at byte {offset}; copy or write the file again"
            ),
            Self::Corrupt(cause) => format!(
                "the {what} is corrupt at byte {offset}: {cause}; copy or write the file again"
            ),
            Self::Refused(cause) => format!("the {what} cannot be read at byte {offset}: {cause}"),
            Self::Memory => format!(
                "the {what} needs more memory at byte {offset} than a reader may take; \
                 unless the file is corrupt, raise --memory or lower --workers"
            ),
        };
        io::Error::new(io::ErrorKind::InvalidData, message)
    }
}

impl From<io::Error> for Fault {
    fn from(error: io::Error) -> Self {
        if error.kind() == io::ErrorKind::UnexpectedEof { Self::Cut } else { Self::Io(error) }
    }
}
