//! Turns hdfs-native's errors into one line without a Java trace, and tells which may pass.

use std::io::{self, ErrorKind};

use hdfs_native::HdfsError;

use crate::storage::remote::not_found;
use crate::storage::remote::retry::Fault;

/// Exceptions that end when a NameNode has started, or has taken over from another.
const PASSING: [&str; 4] =
    ["NotReplicatedYetException", "RetriableException", "SafeModeException", "StandbyException"];

fn first_line(text: &str) -> String {
    format!("{:.300}", text.lines().next().unwrap_or_default().trim().trim_end_matches('.'))
}

/// `server` is what messages call the NameNode or its name service.
pub(super) fn fault(error: HdfsError, server: &str) -> Fault {
    let with = |kind, problem: String| Fault::Final(io::Error::new(kind, problem));
    match error {
        HdfsError::FileNotFound(_) => not_found().into(),
        HdfsError::AlreadyExists(text) => with(ErrorKind::AlreadyExists, first_line(&text)),
        // The NameNode's check of permissions is what meets a file in the middle of a path.
        HdfsError::PermissionDenied(text) if text.contains("(is not a directory)") => {
            with(ErrorKind::NotADirectory, first_line(&text))
        }
        HdfsError::PermissionDenied(text) => with(
            ErrorKind::PermissionDenied,
            format!("{}; HADOOP_USER_NAME or a Kerberos ticket sets the user", first_line(&text)),
        ),
        HdfsError::IOError(cause) => {
            Fault::Silence(io::Error::other(format!("no answer from {server}: {cause}")))
        }
        // Its text goes on with every detail of every DataNode.
        HdfsError::DataTransferError(text) => {
            let problem = first_line(text.split(['[', '{']).next().unwrap_or_default());
            let problem = format!("a DataNode failed: {}", problem.trim_end_matches(':'));
            Fault::Passing(io::Error::other(problem))
        }
        HdfsError::RPCError(class, text) | HdfsError::FatalRPCError(class, text) => {
            let class = class.rsplit('.').next().unwrap_or_default();
            let problem = format!("the NameNode answered {class}: {}", first_line(&text));
            match class {
                "ParentNotDirectoryException" => with(ErrorKind::NotADirectory, problem),
                _ if PASSING.contains(&class) => Fault::Passing(io::Error::other(problem)),
                _ => with(ErrorKind::Other, problem),
            }
        }
        HdfsError::GSSAPIError(..) | HdfsError::SASLError(_) | HdfsError::NoSASLMechanism => with(
            ErrorKind::PermissionDenied,
            format!("{}; check the Kerberos ticket with klist", first_line(&error.to_string())),
        ),
        other => with(ErrorKind::Other, first_line(&other.to_string())),
    }
}

impl From<Fault> for io::Error {
    fn from(fault: Fault) -> Self {
        let (Fault::Silence(cause) | Fault::Passing(cause) | Fault::Final(cause)) = fault;
        cause
    }
}
