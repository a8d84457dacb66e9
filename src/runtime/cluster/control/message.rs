//! What crosses a control channel.

use serde::{Deserialize, Serialize};

use crate::storage::Scheme;
use crate::{Error, Loss};

#[derive(Serialize, Deserialize)]
pub enum ControlMessage {
    Heartbeat([u64; 4]),
    Gathered(Vec<u8>),
    /// The sender is about to use this kind of store, and asks process 0 for its settings.
    SettingsWanted(Scheme),
    Settings(Vec<u8>),
    /// The sender has written its data channel to the end.
    DataEnded,
    /// The sender's last message after a failure.
    Failed(Failure),
    /// The sender's last message otherwise.
    Goodbye,
}

/// As much of an [`Error`] as crosses between processes.
#[derive(Clone, Serialize, Deserialize)]
pub enum Failure {
    Usage(String),
    OutputClosed,
    Lost(Loss),
    /// A message that already names the process at fault.
    Cluster(String),
    /// A message that needs its sender's name.
    Own(String),
}

impl Failure {
    pub(super) fn of(error: &Error) -> Self {
        match error {
            Error::Usage(message) => Self::Usage(message.clone()),
            Error::OutputClosed => Self::OutputClosed,
            Error::Cluster(message) => Self::Cluster(message.clone()),
            Error::Lost(loss) => Self::Lost(loss.clone()),
            other => Self::Own(other.to_string()),
        }
    }

    pub fn into_error(self) -> Error {
        match self {
            Self::Usage(message) => Error::Usage(message),
            Self::OutputClosed => Error::OutputClosed,
            Self::Lost(loss) => Error::Lost(loss),
            Self::Cluster(message) | Self::Own(message) => Error::Cluster(message),
        }
    }
}
