//! What HDFS and S3 share. Each is a [`Store`], which makes single requests. [`RemoteStorage`] builds
//! listings, read-ahead and uploads on those.

pub(super) mod claim;
pub(super) mod commit;
mod extent;
mod listing;
mod read;
pub(super) mod retry;
pub(super) mod runtime;
pub(super) mod upload;

use std::any::Any;
use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures::future::BoxFuture;
use tokio::task::JoinHandle;

pub(super) use self::commit::discard_all;
use self::commit::{OutputPlace, Receipt, RemoteCommitter, StagedOutput};
use self::read::OpenedFile;
pub(super) use self::read::RemoteVersion;
use self::runtime::block_on;
use super::url::{Scheme, Url};
use super::{
    FileKind, FileStatus, FileVersion, Opened, OutputCommitter, OutputRole, RandomAccess, S3Auth,
    SmallFile, Storage, Target, settings,
};
use crate::{Abort, IoContext, Result};

/// A request to a store, with its retries.
pub(super) type Request<'a, T> = BoxFuture<'a, io::Result<T>>;

/// One bucket, or one HDFS namespace. A *key* is a path in it, with no slash at either end.
pub(super) trait Store: Send + Sync {
    /// The one URL that all names of its root share.
    fn root(&self) -> String;

    fn stat<'a>(&'a self, key: &'a str) -> Request<'a, FileStatus>;

    /// The entries of the directory `key` whose names start with `prefix`, in any order.
    fn children<'a>(&'a self, key: &'a str, prefix: &'a str) -> Request<'a, Vec<Entry>>;

    /// The keys of all files below the directory `key`, in any order, without hidden ones.
    fn files_below<'a>(&'a self, key: &'a str) -> Request<'a, Vec<Entry>>;

    /// Fails if any of `keys` lies in a result that is only partly committed. A store that commits by a
    /// rename has no such results.
    fn check_committed_around<'a>(&'a self, _keys: Vec<&'a str>) -> Request<'a, ()> {
        Box::pin(async { Ok(()) })
    }

    /// Opens the version that `key` has now, and reads up to `head` bytes of its start.
    fn open(
        &'static self,
        key: String,
        head: u64,
    ) -> Request<'static, (Arc<dyn RangeSource>, Bytes)>;

    /// The version that [`open`](Self::open) found. This makes no request.
    fn reopen(&'static self, key: String, size: u64, tag: String) -> Arc<dyn RangeSource>;

    fn read_small(&self, key: &str) -> io::Result<SmallFile>;

    /// As [`Storage::replace_small`]. `storage` and `path` are this store and `key`, as callers see them.
    fn replace_small(
        &self,
        at: (&dyn Storage, &Path),
        key: &str,
        expected: Option<&SmallFile>,
        bytes: &[u8],
    ) -> io::Result<SmallFile>;

    fn remove_tree<'a>(&'a self, key: &'a str) -> Request<'a, ()>;

    fn can_rename(&self) -> bool;

    fn rename<'a>(&'a self, from: &'a str, to: &'a str) -> Request<'a, ()>;

    /// Claims `place` for a new run, and clears what a dead run left there.
    fn create(&'static self, place: OutputPlace) -> Request<'static, Arc<dyn StagedOutput>>;

    /// Writes parts for the `run` of another process. This makes no request.
    fn attach(&'static self, place: OutputPlace, run: String) -> Arc<dyn StagedOutput>;

    /// As [`Storage::recover`].
    fn recover(
        &'static self,
        place: OutputPlace,
        receipt: Option<Receipt>,
    ) -> Request<'static, bool>;
}

/// A name or a key, and what is there.
pub(super) type Entry = (String, FileStatus);

/// One version of a remote file.
pub(super) trait RangeSource: Send + Sync {
    fn size(&self) -> u64;

    /// What tells this version from the file's others, such as an ETag.
    fn tag(&self) -> &str;

    /// All bytes of `range`, or an error if the file no longer has this version.
    fn fetch(&self, range: Range<u64>) -> Request<'_, Bytes>;
}

/// A [`Store`] as a [`Storage`]. It lives as long as the process.
pub(super) struct RemoteStorage {
    store: &'static dyn Store,
    /// The files that are being [opened ahead](Storage::will_open).
    opening: Arc<Opening>,
}

type Opening = Mutex<HashMap<PathBuf, JoinHandle<io::Result<OpenedFile>>>>;

type Address = (Scheme, String, S3Auth);

static CONNECTED: Mutex<Vec<(Address, &'static RemoteStorage)>> = Mutex::new(Vec::new());

/// The storage of `url`. The first call for a store reads its settings, and makes no request.
pub(super) fn connect(url: &Url<'_>) -> io::Result<&'static dyn Storage> {
    let address = (url.scheme, url.authority.to_owned(), settings::s3_auth());
    let mut connected = CONNECTED.lock().unwrap();
    if let Some((_, storage)) = connected.iter().find(|known| known.0 == address) {
        return Ok(*storage);
    }
    runtime::start()?;
    let store: Box<dyn Store> = match url.scheme {
        #[cfg(feature = "hdfs")]
        Scheme::Hdfs => {
            Box::new(super::hdfs::Hdfs::new(url.authority, settings::of_store(url.scheme)?)?)
        }
        #[cfg(feature = "s3")]
        Scheme::S3 => Box::new(super::s3::Bucket::new(
            url.authority,
            &settings::of_store(url.scheme)?,
            address.2,
        )?),
        #[allow(unreachable_patterns, reason = "a build may lack one of the stores")]
        scheme => return Err(scheme.not_built()),
    };
    let storage = RemoteStorage { store: Box::leak(store), opening: Arc::default() };
    let storage = &*Box::leak(Box::new(storage));
    connected.push((address, storage));
    Ok(storage)
}

/// Whether this process has used any store.
pub(crate) fn is_in_use() -> bool {
    !CONNECTED.lock().unwrap().is_empty()
}

fn url_of(path: &Path) -> io::Result<Url<'_>> {
    Url::parse(path).ok().flatten().ok_or_else(|| io::Error::other("it is not in the same store"))
}

pub(super) fn key_of(path: &Path) -> io::Result<String> {
    url_of(path).map(|url| url.key())
}

/// The key of `name` in the directory `key`. Either may be empty.
pub(super) fn join(key: &str, name: &str) -> String {
    if key.is_empty() || name.is_empty() { format!("{key}{name}") } else { format!("{key}/{name}") }
}

pub(super) fn not_found() -> io::Error {
    io::Error::new(io::ErrorKind::NotFound, "no such file or directory")
}

/// Forgets a file that was opened ahead, unless it has been taken.
struct OpenedAhead(Arc<Opening>, PathBuf);

impl Drop for OpenedAhead {
    fn drop(&mut self) {
        self.0.lock().unwrap().remove(&self.1).inspect(JoinHandle::abort);
    }
}

impl Storage for RemoteStorage {
    fn list(&self, path: &Path) -> Result<Vec<(PathBuf, FileStatus)>> {
        let read = || format!("read {}", path.display());
        let url = url_of(path).cannot(read)?;
        let files = block_on(listing::list(self.store, &url.key())).cannot(read)?;
        Ok(files.into_iter().map(|(key, status)| (url.with_key(&key), status)).collect())
    }

    fn list_directory(&self, path: &Path) -> io::Result<Vec<(OsString, FileKind)>> {
        let entries = block_on(self.store.children(&key_of(path)?, ""))?;
        Ok(entries.into_iter().map(|(name, status)| (name.into(), status.kind)).collect())
    }

    fn stat(&self, path: &Path) -> io::Result<FileStatus> {
        block_on(self.store.stat(&key_of(path)?))
    }

    fn canonical(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(join(&self.store.root(), &key_of(path)?).into())
    }

    fn will_open(&self, path: &Path) -> Option<Box<dyn Any>> {
        let task = runtime::spawn(read::open(self.store, key_of(path).ok()?));
        self.opening.lock().unwrap().insert(path.into(), task);
        Some(Box::new(OpenedAhead(Arc::clone(&self.opening), path.into())))
    }

    fn open(&self, path: &Path, _: &Abort) -> io::Result<Opened> {
        let started = self.opening.lock().unwrap().remove(path);
        let opened = match started {
            Some(task) => block_on(task)??,
            None => block_on(read::open(self.store, key_of(path)?))?,
        };
        Ok(opened.into())
    }

    fn open_version(
        &self,
        path: &Path,
        version: &FileVersion,
    ) -> io::Result<Arc<dyn RandomAccess>> {
        Ok(read::open_version(self.store, key_of(path)?, version))
    }

    fn read_small(&self, path: &Path) -> io::Result<SmallFile> {
        self.store.read_small(&key_of(path)?)
    }

    fn replace_small(
        &self,
        path: &Path,
        expected: Option<&SmallFile>,
        bytes: &[u8],
    ) -> io::Result<SmallFile> {
        self.store.replace_small((self, path), &key_of(path)?, expected, bytes)
    }

    fn remove_tree(&self, path: &Path) -> io::Result<()> {
        block_on(self.store.remove_tree(&key_of(path)?))
    }

    fn can_rename(&self) -> bool {
        self.store.can_rename()
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        block_on(self.store.rename(&key_of(from)?, &key_of(to)?))
    }

    fn create(&self, target: &Target, _: OutputRole) -> Result<Box<dyn OutputCommitter>> {
        Ok(Box::new(RemoteCommitter::create(self.store, target, None)?))
    }

    fn attach(&self, target: &Target, staging: &Path) -> Result<Box<dyn OutputCommitter>> {
        let run = staging.to_string_lossy().into_owned();
        Ok(Box::new(RemoteCommitter::create(self.store, target, Some(run))?))
    }

    fn recover(&self, target: &Target, receipt: Option<&[u8]>) -> Result<bool> {
        let recover = || {
            let receipt =
                receipt.map(postcard::from_bytes).transpose().map_err(io::Error::other)?;
            block_on(self.store.recover(OutputPlace::of(target)?, receipt))
        };
        recover().cannot(|| format!("write {}", target.name()))
    }
}
