//! Multipart uploads, which readers do not see until they are completed, and which an abort ends for good.

use std::io::{self, ErrorKind};
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use object_store::multipart::{MultipartStore, PartId};
use object_store::{Attribute, Attributes, PutMultipartOptions, PutPayload};
use tokio::sync::RwLock;

use super::{Bucket, for_each, object_path};
use crate::storage::local::if_found;
use crate::storage::remote::runtime;
use crate::storage::remote::upload::{Blocks, Upload};
use crate::storage::settings::parallel_requests;

/// The least that S3 takes for any block but the last.
const FIRST_BLOCKS: usize = 5 << 20;

/// An upload has at most 10,000 blocks. Doubling them this often reaches S3's largest object.
const BLOCKS_OF_ONE_SIZE: usize = 1000;

/// The metadata that names the run which wrote an object.
const RUN: Attribute = Attribute::Metadata(std::borrow::Cow::Borrowed("bykey-run"));

pub(super) fn block_size(block: usize) -> usize {
    FIRST_BLOCKS << (block / BLOCKS_OF_ONE_SIZE).min(9)
}

/// The uploads that one process makes for a run.
pub(super) struct PendingUploads {
    bucket: &'static Bucket,
    pub run: String,
    /// Whether no more may start. A start holds it for reading, so that an abort waits for it.
    is_closed: Arc<RwLock<bool>>,
    /// The key and the id of each that has not been completed.
    started: Arc<Mutex<Vec<(String, String)>>>,
}

impl PendingUploads {
    pub fn new(bucket: &'static Bucket, run: String) -> Self {
        Self { bucket, run, is_closed: Arc::default(), started: Arc::default() }
    }

    /// Starts an upload to `key`, and returns its id.
    pub async fn start(&self, key: &str) -> io::Result<String> {
        let (bucket, started, path) = (self.bucket, Arc::clone(&self.started), object_path(key)?);
        let attributes = Attributes::from_iter([(RUN, self.run.clone())]);
        let options = PutMultipartOptions { attributes, ..PutMultipartOptions::default() };
        let is_closed = Arc::clone(&self.is_closed).read_owned().await;
        // It is a task of its own, because an upload whose start was cancelled could not be aborted.
        let start = async move {
            if *is_closed {
                return Err(io::Error::other("the result was discarded"));
            }
            let id = bucket
                .call(|| bucket.objects.create_multipart_opts(&path, options.clone()))
                .await?;
            started.lock().unwrap().push((path.into(), id.clone()));
            drop(is_closed);
            Ok(id)
        };
        runtime::spawn(start).await?
    }

    async fn put(
        &self,
        (key, id): (&str, &String),
        at: usize,
        block: PutPayload,
    ) -> io::Result<String> {
        let (bucket, path) = (self.bucket, object_path(key)?);
        let put = bucket.call(|| bucket.objects.put_part(&path, id, at, block.clone())).await;
        Ok(if_found(put)?.ok_or_else(aborted)?.content_id)
    }

    /// Sends `blocks` side by side to the upload `id` of `key`, and returns their ETags.
    pub async fn put_all(
        &self,
        key: &str,
        id: &String,
        blocks: &mut Blocks,
    ) -> io::Result<Vec<String>> {
        let puts = blocks.enumerate().map(|(at, block)| async move {
            let block = block?;
            if at > 0 && block.is_last && block.pieces.is_empty() {
                return Ok(None);
            }
            let etag = self.put((key, id), at, block.pieces.iter().cloned().collect()).await?;
            drop(block);
            io::Result::Ok(Some((at, etag)))
        });
        let mut etags: Vec<_> =
            puts.buffer_unordered(parallel_requests()).boxed().try_collect().await?;
        etags.sort_unstable();
        Ok(etags.into_iter().flatten().map(|(_, etag)| etag).collect())
    }

    /// Uploads a few `bytes` to `key`, as the file `name`.
    pub async fn upload_small(&self, key: &str, name: &str, bytes: Bytes) -> io::Result<Upload> {
        let id = self.start(key).await?;
        let blocks = vec![self.put((key, &id), 0, bytes.into()).await?];
        Ok(Upload { name: name.into(), id, blocks })
    }

    /// Makes `upload` the object at `key`, and returns its ETag. It may be called again.
    pub async fn complete(&self, key: &str, upload: &Upload) -> io::Result<String> {
        let (bucket, path) = (self.bucket, object_path(key)?);
        let blocks =
            || upload.blocks.iter().map(|etag| PartId { content_id: etag.clone() }).collect();
        let complete = || bucket.objects.complete_multipart(&path, &upload.id, blocks());
        let etag = match if_found(bucket.call(complete).await)? {
            Some(completed) => completed.e_tag.unwrap_or_default(),
            // A try whose answer was lost may have succeeded.
            None => self.own_object(key).await?.ok_or_else(aborted)?.0,
        };
        self.started.lock().unwrap().retain(|started| started.1 != upload.id);
        Ok(etag)
    }

    /// The ETag and the size of the object at `key`, if this run wrote it.
    pub async fn own_object(&self, key: &str) -> io::Result<Option<(String, u64)>> {
        let found = if_found(self.bucket.head(key).await)?;
        let own =
            found.filter(|found| found.attributes.get(&RUN).is_some_and(|run| **run == *self.run));
        Ok(own.map(|own| (own.meta.e_tag.unwrap_or_default(), own.meta.size)))
    }

    /// Aborts those that this process has started, and lets it start no more.
    pub async fn abort_own(&self) -> io::Result<()> {
        *self.is_closed.write().await = true;
        let started = std::mem::take(&mut *self.started.lock().unwrap());
        self.abort(started).await
    }

    /// Aborts `uploads`, given by key and id.
    pub async fn abort(&self, uploads: Vec<(String, String)>) -> io::Result<()> {
        let bucket = self.bucket;
        let abort = |(key, id): (String, String)| async move {
            let path = object_path(&key)?;
            if_found(bucket.call(|| bucket.objects.abort_multipart(&path, &id)).await).map(drop)
        };
        for_each(uploads, abort).await
    }
}

fn aborted() -> io::Error {
    let problem = "its upload was aborted, by another run that took the output over or by a rule of \
                   the bucket";
    io::Error::new(ErrorKind::ResourceBusy, problem)
}
