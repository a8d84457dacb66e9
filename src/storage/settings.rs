//! How this process reaches stores: its settings, its secrets and the size of its buffers.

use std::sync::{LazyLock, Mutex, OnceLock};

use rustix::process::{Resource, getrlimit};
use serde::{Deserialize, Serialize};

#[cfg(feature = "hdfs")]
use super::hdfs::HdfsSettings;
#[cfg(feature = "s3")]
use super::s3::S3Settings;
use crate::memory::TransferBuffers;

/// Where the credentials for S3 come from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum S3Auth {
    /// The `AWS_*` variables, or else the profile in `~/.aws`.
    #[default]
    Keys,
    /// The role of the machine or container, from its metadata service.
    Instance,
    /// Nowhere: requests are not signed, which only public buckets allow.
    None,
}

/// What the environment and the configuration files say about stores. It holds secrets, so it has no
/// `Debug`, and may cross only a private or encrypted link.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Settings {
    #[cfg(feature = "hdfs")]
    hdfs: HdfsSettings,
    #[cfg(feature = "s3")]
    s3: S3Settings,
}

static INSTALLED: OnceLock<Settings> = OnceLock::new();
static S3_AUTH: Mutex<S3Auth> = Mutex::new(S3Auth::Keys);
static BUFFERS: Mutex<TransferBuffers> = Mutex::new(TransferBuffers::LEAST);

impl Settings {
    /// Those that this process goes by. This reads a few small files, and makes no request. A fault in
    /// them is reported only when a store is used.
    pub fn of_this_process() -> Self {
        Self {
            #[cfg(feature = "hdfs")]
            hdfs: hdfs(),
            #[cfg(feature = "s3")]
            s3: s3(),
        }
    }

    /// Makes this process go by these in place of its own. Call it before any store is used.
    pub fn install(self) {
        _ = INSTALLED.set(self);
    }
}

#[cfg(feature = "hdfs")]
pub(super) fn hdfs() -> HdfsSettings {
    INSTALLED.get().map_or_else(HdfsSettings::read, |installed| installed.hdfs.clone())
}

#[cfg(feature = "s3")]
pub(super) fn s3() -> S3Settings {
    INSTALLED.get().map_or_else(S3Settings::read, |installed| installed.s3.clone())
}

/// The value of the environment variable `name`. An empty one counts as unset.
pub(super) fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Applies `--s3-auth` to this process. Every process that uses a store has to call this itself.
pub(crate) fn set_s3_auth(auth: S3Auth) {
    *S3_AUTH.lock().unwrap() = auth;
}

pub(super) fn s3_auth() -> S3Auth {
    *S3_AUTH.lock().unwrap()
}

/// Bounds what this process fetches ahead and has yet to upload.
pub(crate) fn set_buffers(buffers: TransferBuffers) {
    *BUFFERS.lock().unwrap() = buffers;
}

pub(crate) fn buffers() -> TransferBuffers {
    *BUFFERS.lock().unwrap()
}

/// How many requests of one kind are in flight. Each has a connection, with a descriptor and a buffer.
pub(super) fn parallel_requests() -> usize {
    static BY_DESCRIPTORS: LazyLock<u64> =
        LazyLock::new(|| getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX) / 8);
    (buffers().connections() as u64).min(*BY_DESCRIPTORS).max(2) as usize
}
