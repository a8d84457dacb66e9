//! Every way in which a job fails.

use std::fmt::Display;
use std::io;

/// The result of anything that can fail a job.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job failed. Each variant prints as one whole message.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The flags or arguments cannot work. Programs exit with status 2.
    #[error("{0}")]
    Usage(String),
    /// The operating system refused something.
    #[error("cannot {action}: {cause}")]
    Io {
        /// What was tried, and on which path: `read a.tsv`.
        action: String,
        /// What the system answered.
        cause: io::Error,
    },
    /// An input does not hold what the job needs.
    #[error("{place}: {problem}")]
    Input {
        /// The file, and the line or byte where that is known: `a.tsv, line 7`.
        place: String,
        /// What is wrong there, and the way out.
        problem: String,
    },
    /// A mapper cannot use a row. The engine adds the row's place, or sets it aside under `--bad-rows`.
    #[error("{0}")]
    Row(BadRow),
    /// The output cannot take the result.
    #[error("{0}")]
    Output(String),
    /// A reducer process failed.
    #[error("{0}")]
    Reducer(String),
    /// Another process of the job failed, or could not be reached.
    #[error("{0}")]
    Cluster(String),
    /// A process of the job was killed, hangs or is cut off. The job may succeed if it runs again.
    #[error("{0}")]
    Lost(Loss),
    /// The graph's own code failed.
    #[error("{0}")]
    Custom(Box<dyn std::error::Error + Send + Sync>),
    /// The reader of the main output's pipe has gone. Programs end quietly.
    #[error("the output was closed")]
    OutputClosed,
    /// Work stopped because of an earlier error, which [`Abort`](crate::Abort) holds.
    #[error("the job was stopped")]
    Aborted,
}

impl Error {
    /// Fails the job with an error of the caller's.
    pub fn custom(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Custom(cause.into())
    }

    /// Rejects the row that is being mapped.
    #[cold]
    pub fn bad_row(problem: impl Display) -> Self {
        Self::Row(BadRow { column: None, problem: problem.to_string() })
    }

    pub(crate) fn input(place: impl Display, problem: impl Display) -> Self {
        Self::Input { place: place.to_string(), problem: problem.to_string() }
    }
}

/// What is wrong with one row.
#[derive(Debug, thiserror::Error)]
#[error("{problem}")]
pub struct BadRow {
    /// The column at fault, counted from 0.
    pub column: Option<usize>,
    /// The cause, with the cell's text.
    pub problem: String,
}

/// Which processes a job has lost, and how.
#[derive(Clone, Debug, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[error("{message}")]
pub struct Loss {
    /// Their numbers, from 0.
    pub processes: Vec<usize>,
    pub(crate) message: String,
}

impl Loss {
    pub(crate) fn of(process: usize, message: String) -> Self {
        Self { processes: vec![process], message }
    }
}

/// Turns an I/O error into an [`Error`] that says what was tried.
pub trait IoContext<T> {
    /// `action` completes the sentence "cannot ...".
    fn cannot(self, action: impl FnOnce() -> String) -> Result<T>;
}

impl<T, E: Into<io::Error>> IoContext<T> for Result<T, E> {
    fn cannot(self, action: impl FnOnce() -> String) -> Result<T> {
        self.map_err(|cause| Error::Io { action: action(), cause: cause.into() })
    }
}
