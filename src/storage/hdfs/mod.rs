//! Hadoop's distributed file system, through its own protocols and without Java.

mod commit;
mod errors;
mod read;
mod settings;
mod write;

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use hdfs_native::{Client, ClientBuilder, HdfsError};

use self::commit::HdfsOutput;
use self::read::HdfsVersion;
pub(super) use self::settings::HdfsSettings;
use self::write::NewFile;
use super::local::if_found;
use super::remote::commit::{OutputPlace, Receipt, StagedOutput};
use super::remote::retry::{Fault, Retries};
use super::remote::runtime::{self, block_on};
use super::remote::{Entry, RangeSource, Request, Store, join, key_of};
use super::settings::parallel_requests;
use super::small_file::replace_by_rename;
use super::{FileKind, FileStatus, SmallFile, Storage, is_hidden};

const NAMENODE_PORT: u16 = 8020;

/// Defaults for requests that we can repeat ourselves. hdfs-native goes once round a few NameNodes.
const QUICK_FAILOVER: [(&str, &str); 3] = [
    ("dfs.client.failover.max.attempts", "4"),
    ("dfs.client.failover.sleep.base.millis", "10"),
    ("dfs.client.failover.sleep.max.millis", "100"),
];

/// Defaults for the requests in the middle of a file, which only hdfs-native can repeat. It waits about
/// half a minute for one of two NameNodes to become active.
const PATIENT_FAILOVER: [(&str, &str); 3] = [
    ("dfs.client.failover.max.attempts", "36"),
    ("dfs.client.failover.sleep.base.millis", "50"),
    ("dfs.client.failover.sleep.max.millis", "2000"),
];

const TIMEOUTS: [(&str, &str); 2] =
    [("ipc.client.connect.timeout", "5000"), ("ipc.client.rpc-timeout.ms", "30000")];

/// One NameNode's files, or those of a name service.
pub(super) struct Hdfs {
    /// `HOST:PORT`, or the name service.
    server: String,
    client: Client,
    /// The client that writes files.
    patient_client: Client,
    retries: Retries,
}

fn absolute(key: &str) -> String {
    format!("/{key}")
}

fn status(found: &hdfs_native::client::FileStatus) -> FileStatus {
    let milliseconds = found.modification_time as i64;
    FileStatus {
        kind: if found.isdir { FileKind::Directory } else { FileKind::File },
        len: found.length as u64,
        modified: [milliseconds / 1000, milliseconds % 1000 * 1_000_000],
        changed: milliseconds.saturating_mul(1_000_000),
        version: found.modification_time,
    }
}

impl Hdfs {
    /// The file system at `authority`, or Hadoop's default one if that is empty.
    pub fn new(authority: &str, settings: HdfsSettings) -> io::Result<Self> {
        let HdfsSettings { properties, user } = settings;
        let default =
            ["fs.defaultFS", "fs.default.name"].iter().find_map(|name| properties.get(*name));
        let default = default.and_then(|url| url.strip_prefix("hdfs://")?.split('/').next());
        let mut server = Some(authority)
            .filter(|named| !named.is_empty())
            .or(default)
            .ok_or_else(|| {
                io::Error::other(
                    "it names no NameNode, and fs.defaultFS is not set to one; write \
                 hdfs://HOST:PORT/PATH, or set HADOOP_CONF_DIR to the directory of core-site.xml",
                )
            })?
            .to_owned();
        let has_port = server.rsplit_once(':').is_some_and(|(_, port)| !port.ends_with(']'));
        if !has_port && !properties.contains_key(&format!("dfs.ha.namenodes.{server}")) {
            let only_namenode =
                properties.get(&format!("dfs.namenode.rpc-address.{server}")).cloned();
            server = only_namenode.unwrap_or(format!("{server}:{NAMENODE_PORT}"));
        }
        let authentication = properties.get("hadoop.security.authentication");
        // Under Kerberos the ticket names the user, and hdfs-native would take this one for a proxy user.
        let user = user.filter(|_| authentication.is_none_or(|method| method == "simple"));
        let connect = |failover: [(&str, &str); 3]| {
            // Of two values for one name, the later counts.
            let configured = properties.iter().map(|(name, value)| (&**name, &**value));
            let all = failover.into_iter().chain(TIMEOUTS).chain(configured);
            let builder =
                ClientBuilder::new().with_url(format!("hdfs://{server}")).with_config(all);
            let builder = user.iter().fold(builder, ClientBuilder::with_user);
            let client = builder.with_io_runtime(runtime::handle().clone()).build();
            client.map_err(|error| errors::fault(error, &server))
        };
        let (client, patient_client) = (connect(QUICK_FAILOVER)?, connect(PATIENT_FAILOVER)?);
        Ok(Self { server, client, patient_client, retries: Retries::new(None) })
    }

    fn fault(&self, error: HdfsError) -> Fault {
        errors::fault(error, &self.server)
    }

    /// Makes a request that may be repeated, with retries.
    async fn call<T, F>(&self, request: impl Fn() -> F) -> io::Result<T>
    where
        F: Future<Output = Result<T, HdfsError>>,
    {
        self.retries.run(|| request().map(|answer| answer.map_err(|error| self.fault(error)))).await
    }

    async fn exists(&self, key: &str) -> io::Result<bool> {
        Ok(if_found(self.stat(key).await)?.is_some())
    }

    async fn make_directory(&self, key: &str, with_parents: bool) -> io::Result<()> {
        let path = absolute(key);
        self.call(|| self.client.mkdirs(&path, 0o777, with_parents)).await
    }

    /// Removes the directory `key` if it is empty.
    async fn remove_empty(&self, key: &str) -> bool {
        self.client.delete(&absolute(key), false).await.is_ok()
    }

    async fn write_file(&self, key: &str, with_parents: bool, bytes: &[u8]) -> io::Result<()> {
        let mut file = NewFile::start(self, key, with_parents).await?;
        file.write(Bytes::copy_from_slice(bytes)).await?;
        file.close().await
    }

    /// Renames `from` to `to`, which with `overwrite` may be a file or an empty directory.
    async fn move_to(&self, from: &str, to: &str, overwrite: bool) -> io::Result<()> {
        let (source, destination) = (absolute(from), absolute(to));
        let modified = self.stat(from).await?.modified;
        match self.call(|| self.client.rename(&source, &destination, overwrite)).await {
            // A try whose answer was lost may have succeeded. A rename keeps the modification time.
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                let moved = if_found(self.stat(to).await)?;
                moved.filter(|moved| moved.modified == modified).map(drop).ok_or(cause)
            }
            outcome => outcome,
        }
    }

    /// All files below the directory `key` that `is_wanted` by name, as do the directories above them.
    async fn walk(&self, key: &str, is_wanted: impl Fn(&str) -> bool) -> io::Result<Vec<Entry>> {
        let (mut files, mut level) = (Vec::new(), vec![key.to_owned()]);
        while !level.is_empty() {
            let list = |dir: String| async move {
                Ok::<_, io::Error>((self.children(&dir, "").await?, dir))
            };
            let listings = stream::iter(level).map(list).buffer_unordered(parallel_requests());
            let listings: Vec<(Vec<Entry>, String)> = listings.boxed().try_collect().await?;
            level = Vec::new();
            for (entries, dir) in listings {
                for (name, status) in entries.into_iter().filter(|entry| is_wanted(&entry.0)) {
                    match status.kind {
                        FileKind::Directory => level.push(join(&dir, &name)),
                        _ => files.push((join(&dir, &name), status)),
                    }
                }
            }
        }
        Ok(files)
    }
}

impl Store for Hdfs {
    fn root(&self) -> String {
        format!("hdfs://{}", self.server)
    }

    fn stat<'a>(&'a self, key: &'a str) -> Request<'a, FileStatus> {
        let path = absolute(key);
        Box::pin(async move { Ok(status(&self.call(|| self.client.get_file_info(&path)).await?)) })
    }

    fn children<'a>(&'a self, key: &'a str, prefix: &'a str) -> Request<'a, Vec<Entry>> {
        Box::pin(async move {
            let path = absolute(key);
            let listed = self.call(|| self.client.list_status(&path, false)).await?;
            // A file lists itself.
            let entries = listed.iter().filter(|found| found.path != path).map(|found| {
                (found.path.rsplit('/').next().unwrap_or_default().to_owned(), status(found))
            });
            Ok(entries.filter(|entry| entry.0.starts_with(prefix)).collect())
        })
    }

    fn files_below<'a>(&'a self, key: &'a str) -> Request<'a, Vec<Entry>> {
        self.walk(key, |name| !is_hidden(Path::new(name))).boxed()
    }

    fn open(
        &'static self,
        key: String,
        head: u64,
    ) -> Request<'static, (Arc<dyn RangeSource>, Bytes)> {
        Box::pin(async move {
            let version = HdfsVersion::open(self, &key).await?;
            let head = version.fetch(0..head.min(version.size())).await?;
            Ok((Arc::new(version) as _, head))
        })
    }

    fn reopen(&'static self, key: String, size: u64, tag: String) -> Arc<dyn RangeSource> {
        Arc::new(HdfsVersion::new(self, &key, size, tag))
    }

    fn read_small(&self, key: &str) -> io::Result<SmallFile> {
        let path = absolute(key);
        // All of it comes from one list of blocks, and so from one version.
        let read = || async {
            let file = self.client.read(&path).await?;
            file.read_range(0, file.file_length()).await
        };
        block_on(self.call(read)).map(SmallFile::new)
    }

    fn replace_small(
        &self,
        (storage, path): (&dyn Storage, &Path),
        _: &str,
        expected: Option<&SmallFile>,
        bytes: &[u8],
    ) -> io::Result<SmallFile> {
        replace_by_rename(storage, path, (expected, bytes), |draft| {
            let draft = key_of(draft)?;
            block_on(async {
                let Err(cause) = self.write_file(&draft, true, bytes).await else { return Ok(()) };
                // A writer whose file has been removed is told so in several ways.
                self.stat(&draft).await.and(Err(cause))
            })
        })
    }

    fn remove_tree<'a>(&'a self, key: &'a str) -> Request<'a, ()> {
        let path = absolute(key);
        Box::pin(async move { self.call(|| self.client.delete(&path, true)).await.map(drop) })
    }

    fn can_rename(&self) -> bool {
        true
    }

    fn rename<'a>(&'a self, from: &'a str, to: &'a str) -> Request<'a, ()> {
        self.move_to(from, to, true).boxed()
    }

    fn create(&'static self, place: OutputPlace) -> Request<'static, Arc<dyn StagedOutput>> {
        Box::pin(async move { Ok(HdfsOutput::create(self, place).await? as _) })
    }

    fn attach(&'static self, place: OutputPlace, run: String) -> Arc<dyn StagedOutput> {
        Arc::new(HdfsOutput::new(self, place, run))
    }

    fn recover(
        &'static self,
        place: OutputPlace,
        receipt: Option<Receipt>,
    ) -> Request<'static, bool> {
        HdfsOutput::recover(self, place, receipt).boxed()
    }
}
