//! How this process reaches stores: its settings, its secrets and the size of its buffers.

use std::io;
use std::path::Path;
use std::sync::{LazyLock, Mutex};

use rustix::process::{Resource, getrlimit};
use serde::de::DeserializeOwned;

#[cfg(feature = "hdfs")]
use super::hdfs::HdfsSettings;
#[cfg(feature = "s3")]
use super::s3::S3Settings;
use super::url::Scheme;
use crate::memory::TransferBuffers;
use crate::{Error, Result};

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

/// Asks process 0 for its [settings](encoded_settings) for one kind of store.
type SettingsSource = Box<dyn Fn(Scheme) -> io::Result<Vec<u8>> + Send>;

static SOURCE: Mutex<Option<SettingsSource>> = Mutex::new(None);
static S3_AUTH: Mutex<S3Auth> = Mutex::new(S3Auth::Keys);
static BUFFERS: Mutex<TransferBuffers> = Mutex::new(TransferBuffers::LEAST);
static MEMORY_REFUSAL: Mutex<Option<String>> = Mutex::new(None);

/// Makes this process go by the settings that `source` gives, in place of its own. `source` is called
/// only when a store is first used.
pub(crate) fn take_settings_from(source: impl Fn(Scheme) -> io::Result<Vec<u8>> + Send + 'static) {
    *SOURCE.lock().unwrap() = Some(Box::new(source));
}

/// This process's own settings for one kind of store. They hold secrets, so they may cross only a private
/// or encrypted link. This reads a few small files, and makes no request.
pub(crate) fn encoded_settings(scheme: Scheme) -> Vec<u8> {
    match scheme {
        #[cfg(feature = "hdfs")]
        Scheme::Hdfs => postcard::to_stdvec(&HdfsSettings::read()).unwrap_or_default(),
        #[cfg(feature = "s3")]
        Scheme::S3 => postcard::to_stdvec(&S3Settings::read(s3_auth())).unwrap_or_default(),
        #[allow(unreachable_patterns, reason = "a build may lack one of the stores")]
        _ => Vec::new(),
    }
}

/// The settings that this process goes by for one kind of store.
pub(super) fn of_store<T: DeserializeOwned>(scheme: Scheme) -> io::Result<T> {
    let encoded = match &*SOURCE.lock().unwrap() {
        Some(source) => source(scheme)?,
        None => encoded_settings(scheme),
    };
    postcard::from_bytes(&encoded).map_err(io::Error::other)
}

/// The value of the environment variable `name`. An empty one counts as unset.
pub(super) fn variable(name: &str) -> Option<String> {
    Some(std::env::var_os(name)?.to_string_lossy().into_owned()).filter(|value| !value.is_empty())
}

/// Applies `--s3-auth` to this process. Every process that uses a store has to call this itself.
pub(crate) fn set_s3_auth(auth: S3Auth) {
    *S3_AUTH.lock().unwrap() = auth;
}

pub(super) fn s3_auth() -> S3Auth {
    *S3_AUTH.lock().unwrap()
}

/// Bounds what this process fetches ahead and has yet to upload. A `refusal` says that its memory has no
/// room for that, and makes any use of a store an error.
pub(crate) fn set_buffers(buffers: TransferBuffers, refusal: Option<String>) {
    *BUFFERS.lock().unwrap() = buffers;
    *MEMORY_REFUSAL.lock().unwrap() = refusal;
}

/// Fails if this process has too little memory to use the store of `url`.
pub(super) fn check_memory(url: &Path) -> Result<()> {
    MEMORY_REFUSAL.lock().unwrap().as_ref().map_or(Ok(()), |refusal| {
        Err(Error::Usage(format!(
            "{} needs extra memory for transfer buffers, so {refusal}",
            url.display()
        )))
    })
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
