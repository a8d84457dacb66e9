//! Amazon S3, and the stores that have its interface.

mod commit;
mod connect;
mod errors;
mod multipart;
mod requests;
mod settings;

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::ops::{ControlFlow, Range};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::{FutureExt, StreamExt, TryStreamExt, future, stream};
use object_store::aws::{AmazonS3, AwsCredential};
use object_store::client::HttpClient;
use object_store::path::Path as ObjectPath;
use object_store::{Attributes, GetOptions, ObjectMeta, ObjectStore, PutMode, UpdateVersion};

use self::commit::{CLAIM, S3Output, is_committing};
use self::requests::{Depth, Object};
pub(super) use self::settings::S3Settings;
use super::file::changed;
use super::layout::{PART_PREFIX, is_partition};
use super::local::if_found;
use super::remote::commit::{OutputPlace, Receipt, SUCCESS, StagedOutput};
use super::remote::retry::{Fault, Retries};
use super::remote::runtime::block_on;
use super::remote::{Entry, RangeSource, Request, Store, join, not_found};
use super::settings::parallel_requests;
use super::small_file::conflict;
use super::{FileKind, FileStatus, SmallFile, Storage, is_hidden};

/// A download or a listing that is silent for this long is tried again.
const LONGEST_SILENCE: Duration = Duration::from_secs(15);

/// Ends the name of the empty object by which some tools mark a directory.
const FOLDER_MARK: &str = "_$folder$";

pub(super) struct Bucket {
    name: String,
    region: String,
    /// What a key follows in a request's URL.
    url: String,
    objects: AmazonS3,
    http: HttpClient,
    is_signed: bool,
    requester_pays: bool,
    /// What no message may show.
    secrets: Vec<String>,
    retries: Retries,
}

/// An answer to a `GET` or a `HEAD`.
struct Download {
    meta: ObjectMeta,
    attributes: Attributes,
    bytes: Bytes,
}

fn object_path(key: &str) -> io::Result<ObjectPath> {
    ObjectPath::parse(key).map_err(|_| {
        io::Error::other(format!(
            "the key {key:?} has a control character, or an empty, `.` or `..` name; rename it"
        ))
    })
}

/// What the keys below the directory `key` start with.
fn prefix_of(key: &str) -> String {
    if key.is_empty() { String::new() } else { format!("{key}/") }
}

async fn within_silence_limit<T>(request: impl Future<Output = T>) -> Result<T, Fault> {
    let silent = format!("the store sent nothing for {} s", LONGEST_SILENCE.as_secs());
    let answer = tokio::time::timeout(LONGEST_SILENCE, request).await;
    answer.map_err(|_| Fault::Silence(io::Error::other(silent)))
}

/// Runs `request` for all `items`, side by side.
async fn for_each<T, F>(items: Vec<T>, request: impl FnMut(T) -> F) -> io::Result<()>
where
    F: Future<Output = io::Result<()>>,
{
    stream::iter(items).map(Ok).try_for_each_concurrent(parallel_requests(), request).await
}

fn file_status(len: u64, modified: i64, etag: &str) -> FileStatus {
    FileStatus {
        kind: FileKind::File,
        len,
        modified: [modified, 0],
        changed: modified.saturating_mul(1_000_000_000),
        version: rapidhash::v3::rapidhash_v3(etag.trim_matches('"').as_bytes()),
    }
}

/// Drops from `objects` the empty ones that only stand for a directory.
fn drop_markers(objects: &mut Vec<Object>) {
    let parents = objects
        .iter()
        .flat_map(|object| object.key.match_indices('/').map(|(at, _)| &object.key[..at]));
    let parents: HashSet<String> =
        HashSet::<&str>::from_iter(parents).into_iter().map(Into::into).collect();
    objects.retain(|object| {
        object.size > 0 || !(object.key.ends_with(FOLDER_MARK) || parents.contains(&object.key))
    });
}

/// Fails if `objects` hold some parts of a result whose commit has not ended.
fn check_committed(objects: &[Object]) -> io::Result<()> {
    let claimed = objects.iter().filter_map(|object| object.key.strip_suffix(CLAIM));
    for dir in claimed.filter(|dir| dir.is_empty() || dir.ends_with('/')) {
        let mut names = objects.iter().filter_map(|object| object.key.strip_prefix(dir));
        if !names.clone().any(|name| name == SUCCESS)
            && names.any(|name| name.contains(PART_PREFIX))
        {
            return Err(partly_committed(dir));
        }
    }
    Ok(())
}

fn partly_committed(dir: &str) -> io::Error {
    io::Error::new(
        ErrorKind::ResourceBusy,
        format!(
            "{dir:?} has only some parts of a result, because a job is committing it or died while it \
             did; wait for that job, or run it again"
        ),
    )
}

/// The directories of whose result `key` could be a part or a partition, innermost first.
fn results_around(key: &str) -> impl Iterator<Item = &str> {
    fn parent(key: &str) -> Option<&str> {
        let (dir, name) = key.rsplit_once('/').unwrap_or(("", key));
        (name.starts_with(PART_PREFIX) || is_partition(name.as_ref())).then_some(dir)
    }
    std::iter::successors(parent(key), |dir| parent(dir))
}

impl Bucket {
    /// The keys that sign a request, unless requests are not signed.
    async fn keys(&self) -> Result<Option<Arc<AwsCredential>>, Fault> {
        let keys = self.objects.credentials().get_credential().await;
        Ok(Some(keys.map_err(|error| self.role_fault(error))?).filter(|_| self.is_signed))
    }

    /// Makes one of object_store's requests, with retries.
    async fn call<T, F>(&self, request: impl Fn() -> F) -> io::Result<T>
    where
        F: Future<Output = object_store::Result<T>>,
    {
        let try_once = || async {
            // A failure to get keys would otherwise look like the bucket's.
            self.keys().await?;
            request().await.map_err(|error| self.fault(error))
        };
        self.retries.run(try_once).await
    }

    async fn get(&self, key: &str, options: GetOptions) -> io::Result<Download> {
        let path = object_path(key)?;
        let try_once = || async {
            self.keys().await?;
            let answer =
                within_silence_limit(self.objects.get_opts(&path, options.clone())).await?;
            let answer = answer.map_err(|error| self.fault(error))?;
            let (meta, attributes) = (answer.meta.clone(), answer.attributes.clone());
            let len =
                if options.head { 0 } else { (answer.range.end - answer.range.start) as usize };
            let (mut body, mut bytes) = (answer.into_stream(), Vec::with_capacity(len));
            while let Some(piece) = within_silence_limit(body.next()).await? {
                bytes.extend_from_slice(&piece.map_err(|error| self.fault(error))?);
            }
            if bytes.len() != len {
                return Err(Fault::Passing(io::Error::other("the store's answer was cut short")));
            }
            Ok(Download { meta, attributes, bytes: bytes.into() })
        };
        self.retries.run(try_once).await
    }

    async fn head(&self, key: &str) -> io::Result<Download> {
        self.get(key, GetOptions { head: true, ..GetOptions::default() }).await
    }

    async fn read(&self, key: &str) -> io::Result<SmallFile> {
        let Download { meta, bytes, .. } = self.get(key, GetOptions::default()).await?;
        Ok(SmallFile { bytes: bytes.into(), etag: meta.e_tag })
    }

    async fn put(&self, key: &str, bytes: &[u8], mode: PutMode) -> io::Result<SmallFile> {
        let path = object_path(key)?;
        let put = || self.objects.put_opts(&path, bytes.to_vec().into(), mode.clone().into());
        Ok(SmallFile { bytes: bytes.into(), etag: self.call(put).await?.e_tag })
    }

    async fn replace(
        &self,
        key: &str,
        expected: Option<&SmallFile>,
        bytes: &[u8],
    ) -> io::Result<SmallFile> {
        let mode = expected.map_or(PutMode::Create, |expected| {
            PutMode::Update(UpdateVersion { e_tag: expected.etag.clone(), version: None })
        });
        match self.put(key, bytes, mode).await {
            // A try whose answer was lost may have succeeded.
            Err(cause)
                if matches!(cause.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) =>
            {
                if_found(self.read(key).await)?
                    .filter(|now| now.bytes == bytes)
                    .ok_or_else(conflict)
            }
            outcome => outcome,
        }
    }

    async fn has_keys_below(&self, key: &str) -> io::Result<bool> {
        let mut is_found = key.is_empty();
        let note = |page: Vec<Object>| {
            is_found |= !page.is_empty();
            if is_found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        self.list_pages(&prefix_of(key), Depth::FirstKeys, note).await?;
        Ok(is_found)
    }
}

impl Store for Bucket {
    fn root(&self) -> String {
        format!("s3://{}", self.name)
    }

    fn stat<'a>(&'a self, key: &'a str) -> Request<'a, FileStatus> {
        Box::pin(async move {
            let head =
                async { if key.is_empty() { Err(not_found()) } else { self.head(key).await } };
            let (object, is_directory) = future::join(head, self.has_keys_below(key)).await;
            let object = object.map(|Download { meta, .. }| {
                file_status(
                    meta.size,
                    meta.last_modified.timestamp(),
                    &meta.e_tag.unwrap_or_default(),
                )
            });
            match (object, is_directory) {
                // Reading one object takes no right to list the bucket.
                (Ok(status), _) if status.len > 0 => Ok(status),
                (_, Ok(true)) => Ok(FileStatus::DIRECTORY),
                // The answer to a listing has a reason, and that to a HEAD has none.
                (Err(_), Err(cause)) => Err(cause),
                (object, _) => object,
            }
        })
    }

    fn children<'a>(&'a self, key: &'a str, prefix: &'a str) -> Request<'a, Vec<Entry>> {
        Box::pin(async move {
            let dir = prefix_of(key);
            let mut objects = self.list(&format!("{dir}{prefix}"), Depth::OneLevel).await?;
            drop_markers(&mut objects);
            let entry = |Object { key, size, modified, etag }: Object| {
                let name = &key[dir.len()..];
                match name.strip_suffix('/') {
                    Some(name) => (name.to_owned(), FileStatus::DIRECTORY),
                    None => (name.to_owned(), file_status(size, modified, &etag)),
                }
            };
            Ok(objects.into_iter().map(entry).filter(|entry| !entry.0.is_empty()).collect())
        })
    }

    fn files_below<'a>(&'a self, key: &'a str) -> Request<'a, Vec<Entry>> {
        Box::pin(async move {
            let dir = prefix_of(key);
            let mut objects = self.list(&dir, Depth::All).await?;
            check_committed(&objects)?;
            drop_markers(&mut objects);
            objects.retain(|object| {
                let mut names = object.key[dir.len()..].split('/');
                !object.key.ends_with('/')
                    && !names.any(|name| {
                        name.is_empty() && object.size == 0 || is_hidden(Path::new(name))
                    })
            });
            let entry = |Object { key, size, modified, etag }: Object| {
                object_path(&key).map(|_| (key, file_status(size, modified, &etag)))
            };
            objects.into_iter().map(entry).collect()
        })
    }

    fn check_committed_around<'a>(&'a self, keys: Vec<&'a str>) -> Request<'a, ()> {
        let dirs: HashSet<&str> = keys.into_iter().flat_map(results_around).collect();
        let check = move |dir: &'a str| async move {
            let (claim, marker) = (join(dir, CLAIM), join(dir, SUCCESS));
            let claim = match self.read(&claim).await {
                // Without the right to list the bucket, an absent object is refused too.
                Err(cause) if cause.kind() == ErrorKind::PermissionDenied => None,
                outcome => if_found(outcome)?,
            };
            if claim.as_ref().is_some_and(is_committing)
                && if_found(self.head(&marker).await)?.is_none()
            {
                return Err(partly_committed(&prefix_of(dir)));
            }
            Ok(())
        };
        for_each(Vec::from_iter(dirs), check).boxed()
    }

    fn open(
        &'static self,
        key: String,
        head: u64,
    ) -> Request<'static, (Arc<dyn RangeSource>, Bytes)> {
        Box::pin(async move {
            let options = GetOptions { range: Some((0..head).into()), ..GetOptions::default() };
            let Download { meta, bytes, .. } = match self.get(&key, options).await {
                // An empty object has no range, and stores refuse one in different ways.
                Err(cause) if cause.kind() == ErrorKind::Other => {
                    self.head(&key).await.ok().filter(|found| found.meta.size == 0).ok_or(cause)?
                }
                outcome => outcome?,
            };
            let no_etag = || {
                io::Error::other(
                    "the store gives no ETag, so bykey could not tell if the file changed while \
                     it was being read",
                )
            };
            Ok((self.reopen(key, meta.size, meta.e_tag.ok_or_else(no_etag)?), bytes))
        })
    }

    fn reopen(&'static self, key: String, size: u64, etag: String) -> Arc<dyn RangeSource> {
        Arc::new(ObjectVersion { bucket: self, key, size, etag })
    }

    fn read_small(&self, key: &str) -> io::Result<SmallFile> {
        block_on(self.read(key))
    }

    fn replace_small(
        &self,
        _: (&dyn Storage, &Path),
        key: &str,
        expected: Option<&SmallFile>,
        bytes: &[u8],
    ) -> io::Result<SmallFile> {
        block_on(self.replace(key, expected, bytes))
    }

    fn remove_tree<'a>(&'a self, key: &'a str) -> Request<'a, ()> {
        Box::pin(async move {
            let objects = self.list(&prefix_of(key), Depth::All).await?;
            // No reader may take what is left meanwhile for a whole result.
            let (markers, rest) =
                objects.into_iter().partition(|object| object.key.ends_with(SUCCESS));
            for objects in [markers, rest] {
                let delete = |object: Object| async move { self.delete(&object.key, None).await };
                for_each(objects, delete).await?;
            }
            if key.is_empty() { Ok(()) } else { self.delete(key, None).await }
        })
    }

    fn can_rename(&self) -> bool {
        false
    }

    fn rename<'a>(&'a self, _: &'a str, _: &'a str) -> Request<'a, ()> {
        future::err(io::Error::new(ErrorKind::Unsupported, "S3 has no rename")).boxed()
    }

    fn create(&'static self, place: OutputPlace) -> Request<'static, Arc<dyn StagedOutput>> {
        Box::pin(async move { Ok(S3Output::create(self, place).await? as _) })
    }

    fn attach(&'static self, place: OutputPlace, run: String) -> Arc<dyn StagedOutput> {
        Arc::new(S3Output::new(self, place, run))
    }

    fn recover(
        &'static self,
        place: OutputPlace,
        receipt: Option<Receipt>,
    ) -> Request<'static, bool> {
        S3Output::recover(self, place, receipt).boxed()
    }
}

struct ObjectVersion {
    bucket: &'static Bucket,
    key: String,
    size: u64,
    etag: String,
}

impl RangeSource for ObjectVersion {
    fn size(&self) -> u64 {
        self.size
    }

    fn tag(&self) -> &str {
        &self.etag
    }

    fn fetch(&self, range: Range<u64>) -> Request<'_, Bytes> {
        let (range, if_match) = (Some(range.into()), Some(self.etag.clone()));
        Box::pin(async move {
            let options = GetOptions { range, if_match, ..GetOptions::default() };
            match self.bucket.get(&self.key, options).await {
                // Not every store heeds `If-Match`.
                Ok(Download { meta, bytes, .. })
                    if meta.size == self.size && meta.e_tag.as_ref() == Some(&self.etag) =>
                {
                    Ok(bytes)
                }
                Err(cause)
                    if !matches!(cause.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound) =>
                {
                    Err(cause)
                }
                _ => Err(changed()),
            }
        })
    }
}
