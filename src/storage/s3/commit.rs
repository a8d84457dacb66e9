//! All or nothing on S3, which has no rename.
//!
//! ```text
//! DIR/.bykey or .FILE.bykey   the claim: an object that is only ever replaced on condition
//! DIR/part-r-00000 ...        pending uploads, until every process has finished
//! DIR/_SUCCESS                removed first and completed last
//! ```
//!
//! A run that takes a claim over aborts all pending uploads. The commit is made of completions, and of
//! deletions on condition of an ETag, so a run that wakes after that can change nothing.

use std::collections::HashSet;
use std::io::{self, ErrorKind};
use std::ops::ControlFlow;
use std::sync::Arc;

use bytes::Bytes;
use futures::{FutureExt, future};
use object_store::PutMode;
use tokio::sync::{Mutex, OnceCell};

use super::multipart::{PendingUploads, block_size};
use super::requests::{Depth, Object};
use super::{Bucket, FOLDER_MARK, for_each, prefix_of};
use crate::storage::local::if_found;
use crate::storage::remote::commit::{OutputPlace, Receipt, SUCCESS, StagedOutput};
use crate::storage::remote::upload::{Blocks, Upload};
use crate::storage::remote::{Request, claim, join, runtime};
use crate::storage::{SmallFile, random};

/// The name of the claim in an output directory.
pub(super) const CLAIM: &str = ".bykey";

/// Stands in a claim from the first step of a commit. Parts without `_SUCCESS` are then that run's.
const COMMITTING: &str = "committing";

pub(super) struct S3Output {
    bucket: &'static Bucket,
    place: OutputPlace,
    uploads: PendingUploads,
    /// The claim as this run last wrote it, while it has one.
    claim: Mutex<Option<SmallFile>>,
    /// The id of a single file's upload.
    only_upload: OnceCell<String>,
    /// The new `_SUCCESS`, pending.
    marker: OnceCell<Upload>,
    /// A `_SUCCESS` that no other run has, pending. It replaces the old one just before that is removed:
    /// all empty objects have the same ETag, so a late deletion of one would hit a later run's too.
    unique_marker: OnceCell<Upload>,
}

/// The run that has written a claim, and whether it has begun to commit.
fn holder(claim: &SmallFile) -> (&str, bool) {
    let text = str::from_utf8(&claim.bytes).unwrap_or_default();
    (text.split(' ').next().unwrap_or_default(), text.contains(COMMITTING))
}

pub(super) fn is_committing(claim: &SmallFile) -> bool {
    holder(claim).1
}

fn has_marker(files: &[Object]) -> bool {
    files.iter().any(|file| file.key == SUCCESS)
}

impl S3Output {
    pub fn new(bucket: &'static Bucket, place: OutputPlace, run: String) -> Self {
        let (uploads, (claim, only_upload, marker, unique_marker)) =
            (PendingUploads::new(bucket, run), Default::default());
        Self { bucket, place, uploads, claim, only_upload, marker, unique_marker }
    }

    pub async fn create(bucket: &'static Bucket, place: OutputPlace) -> io::Result<Arc<Self>> {
        let output = Arc::new(Self::new(bucket, place, claim::new_run()));
        // A directory that may not be replaced gets no claim either.
        let (mut old, has_claim) = output.list().await?;
        if !has_claim {
            output.check(&old)?;
        }
        let has_taken_over = output.acquire().await?;
        claim::keep_renewing(&output, |output| output.renew(None).boxed());
        if has_taken_over || has_claim {
            old = output.settle().await?;
            if let Err(refusal) = output.check(&old) {
                return output.release().await.and(Err(refusal));
            }
        }
        let (early, has_old) = (Arc::clone(&output), has_marker(&old));
        // These round trips pass while the job runs. Whoever needs their result asks again after a failure.
        runtime::spawn(async move {
            match early.place.is_directory {
                true => early.markers(has_old).await.map(drop),
                false => early.start_upload("").await.map(drop),
            }
        });
        Ok(output)
    }

    /// Completes the commit of a lost process of this job, or else clears what it left.
    pub async fn recover(
        bucket: &'static Bucket,
        place: OutputPlace,
        receipt: Option<Receipt>,
    ) -> io::Result<bool> {
        let run = receipt.as_ref().map_or_else(claim::new_run, |receipt| receipt.evidence.clone());
        let output = Arc::new(Self::new(bucket, place, run));
        let left = if_found(bucket.read(&output.claim_key()).await)?;
        let Some(left) = left.filter(|left| claim::is_of_this_job(holder(left).0)) else {
            return Ok(receipt.is_some() && output.is_published().await?);
        };
        let has_begun = holder(&left).1;
        output.write_claim(&mut *output.claim.lock().await, Some(&left), has_begun).await?;
        claim::keep_renewing(&output, |output| output.renew(None).boxed());
        match receipt {
            Some(receipt) if !output.is_published().await? => {
                let published = output.commit(&receipt.files, has_begun).await;
                _ = output.discard().await;
                published.map(|()| true)
            }
            receipt => {
                output.settle().await?;
                output.release().await.map(|()| receipt.is_some())
            }
        }
    }

    fn key_of(&self, name: &str) -> String {
        join(&self.place.key, name)
    }

    fn claim_key(&self) -> String {
        if self.place.is_directory { self.key_of(CLAIM) } else { claim::beside(&self.place.key) }
    }

    async fn is_published(&self) -> io::Result<bool> {
        let is_directory = self.place.is_directory;
        let last = self.key_of(if is_directory { SUCCESS } else { "" });
        Ok(self.uploads.own_object(&last).await?.is_some_and(|(_, len)| len == 0 || !is_directory))
    }

    /// The files in an output directory, by their names there, and whether it has a claim. The listing
    /// ends early at a file that no result has, since the directory may be a whole bucket.
    async fn list(&self) -> io::Result<(Vec<Object>, bool)> {
        let (prefix, mut files, mut has_claim) = (prefix_of(&self.place.key), Vec::new(), false);
        let keep = |page: Vec<Object>| {
            let mut flow = ControlFlow::Continue(());
            for mut file in page {
                file.key.drain(..prefix.len());
                let name = &file.key;
                let is_marker =
                    name.is_empty() || name.ends_with('/') || name.ends_with(FOLDER_MARK);
                has_claim |= name == CLAIM;
                if name != CLAIM && !(is_marker && file.size == 0) {
                    flow =
                        if self.place.is_of_result(name) { flow } else { ControlFlow::Break(()) };
                    files.push(file);
                }
            }
            flow
        };
        if self.place.is_directory {
            let key = &self.place.key;
            let namesake =
                async { if key.is_empty() { None } else { self.bucket.head(key).await.ok() } };
            let (listed, namesake) =
                future::join(self.bucket.list_pages(&prefix, Depth::All, keep), namesake).await;
            listed?;
            if namesake.is_some_and(|file| file.meta.size > 0) {
                return Err(io::Error::other("it is a file, and --parts writes a directory"));
            }
        }
        files.sort_unstable_by(|a, b| a.key.cmp(&b.key));
        Ok((files, has_claim))
    }

    fn check(&self, files: &[Object]) -> io::Result<()> {
        self.place.check_replaceable(files.iter().map(|file| &*file.key))
    }

    /// Replaces the claim `expected` by a new one of this run, which `own` then holds.
    async fn write_claim(
        &self,
        own: &mut Option<SmallFile>,
        expected: Option<&SmallFile>,
        is_committing: bool,
    ) -> io::Result<()> {
        let state = if is_committing { COMMITTING } else { "writing" };
        let text = format!("{} {state} {:016x}\n", self.uploads.run, random());
        *own = Some(self.bucket.replace(&self.claim_key(), expected, text.as_bytes()).await?);
        Ok(())
    }

    /// Makes the claim, and returns whether it was a dead run's.
    async fn acquire(&self) -> io::Result<bool> {
        let (key, mut own, mut left) = (self.claim_key(), self.claim.lock().await, None);
        let look = || async { if_found(self.bucket.read(&key).await) }.boxed();
        const MOST_ROUNDS: usize = 4;
        for _ in 0..MOST_ROUNDS {
            let has_begun = left.as_ref().is_some_and(|left| holder(left).1);
            match self.write_claim(&mut own, left.as_ref(), has_begun).await {
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => left = look().await?,
                written => return written.map(|()| left.is_some()),
            }
            if let Some(seen) = &left {
                if !claim::is_run(holder(seen).0) {
                    return Err(io::Error::other(format!("{key} is in the way; remove it")));
                }
                if !claim::has_died(holder(seen).0, seen, look).await? {
                    left = None;
                }
            }
        }
        Err(claim::held())
    }

    /// Proves that the claim is still this run's, and with `is_committing` changes what it says.
    async fn renew(&self, is_committing: Option<bool>) -> io::Result<()> {
        let mut own = self.claim.lock().await;
        loop {
            let last = own.clone().ok_or_else(claim::lost)?;
            let is_committing = is_committing.unwrap_or(holder(&last).1);
            match self.write_claim(&mut own, Some(&last), is_committing).await {
                // A renewal that was given up or cancelled may have succeeded.
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
                    let now = if_found(self.bucket.read(&self.claim_key()).await)?;
                    *own = now.filter(|now| *now != last && holder(now).0 == self.uploads.run);
                }
                written => return written,
            }
        }
    }

    async fn release(&self) -> io::Result<()> {
        let Some(own) = self.claim.lock().await.take() else { return Ok(()) };
        self.bucket.delete(&self.claim_key(), own.etag.as_deref()).await
    }

    /// Aborts the pending uploads of all processes and runs to the output, but for those that are `kept`.
    async fn sweep(&self, kept: &[&Upload]) -> io::Result<()> {
        let kept: HashSet<&str> = kept.iter().map(|upload| &*upload.id).collect();
        let OutputPlace { key, is_directory, .. } = &self.place;
        let prefix = if *is_directory { prefix_of(key) } else { key.clone() };
        let mut found = self.bucket.pending_uploads(&prefix).await?;
        found.retain(|(key, id)| {
            let name = key.strip_prefix(&prefix).filter(|_| !kept.contains(&**id));
            name.is_some_and(|name| {
                if *is_directory { self.place.is_of_result(name) } else { name.is_empty() }
            })
        });
        if !found.is_empty() {
            // They were listed while the claim was ours, so none is a later run's.
            self.renew(None).await?;
            self.uploads.abort(found).await?;
        }
        Ok(())
    }

    /// Clears what a dead run left, and returns the files that are there then.
    async fn settle(&self) -> io::Result<Vec<Object>> {
        self.sweep(&[]).await?;
        let mut files = self.list().await?.0;
        if self.claim.lock().await.as_ref().is_some_and(|own| holder(own).1) {
            self.renew(None).await?;
            if !has_marker(&files) {
                self.delete(
                    files.extract_if(.., |file| self.place.is_of_result(&file.key)).collect(),
                )
                .await?;
            } else if files.iter().any(|file| file.key == SUCCESS && file.size > 0) {
                self.restore_marker().await?;
            }
            self.renew(Some(false)).await?;
        }
        Ok(files)
    }

    async fn restore_marker(&self) -> io::Result<()> {
        self.bucket.put(&self.key_of(SUCCESS), b"", PutMode::Overwrite).await.map(drop)
    }

    /// Removes `files` of the directory, unless they have changed since they were listed.
    async fn delete(&self, files: Vec<Object>) -> io::Result<()> {
        let delete = |file: Object| async move {
            self.bucket.delete(&self.key_of(&file.key), Some(&file.etag)).await
        };
        for_each(files, delete).await
    }

    /// Starts the upload of the file `name`, and returns its id.
    async fn start_upload(&self, name: &str) -> io::Result<String> {
        let key = self.key_of(name);
        let start = || self.uploads.start(&key);
        if name.is_empty() {
            self.only_upload.get_or_try_init(start).await.cloned()
        } else {
            start().await
        }
    }

    /// The pending `_SUCCESS` of a directory, and the unique one if it `has_old` to remove.
    async fn markers(&self, has_old: bool) -> io::Result<(Option<&Upload>, Option<&Upload>)> {
        let key = self.key_of(SUCCESS);
        let upload = |bytes: Bytes| self.uploads.upload_small(&key, SUCCESS, bytes);
        let empty =
            self.place.is_directory.then(|| self.marker.get_or_try_init(|| upload(Bytes::new())));
        let unique = || upload(claim::new_run().into());
        let unique = has_old.then(|| self.unique_marker.get_or_try_init(unique));
        let both =
            future::join(future::OptionFuture::from(empty), future::OptionFuture::from(unique));
        let (empty, unique) = both.await;
        Ok((empty.transpose()?, unique.transpose()?))
    }

    async fn complete(&self, upload: &Upload) -> io::Result<String> {
        self.uploads.complete(&self.key_of(&upload.name), upload).await
    }

    /// Publishes `files`. If it `has_begun`, a lost process has done some of that.
    async fn commit(&self, files: &[Upload], has_begun: bool) -> io::Result<()> {
        let old = self.list().await?.0;
        if !has_begun {
            self.check(&old)?;
        }
        // Every upload has started before the claim is renewed, so a takeover after that aborts them all.
        let (marker, unique_marker) = self.markers(has_marker(&old)).await?;
        // A start whose answer was lost has left an upload that nobody knows of.
        let known = Vec::from_iter(files.iter().chain(marker).chain(unique_marker));
        future::join(self.renew(Some(true)), self.sweep(&known)).await.0?;
        let steps = async {
            if let Some(unique) = unique_marker {
                let etag = self.complete(unique).await?;
                self.bucket.delete(&self.key_of(SUCCESS), Some(&etag)).await?;
            }
            let complete = |at: usize| async move { self.complete(&files[at]).await.map(drop) };
            for_each((0..files.len()).collect(), complete).await?;
            let kept: HashSet<&str> =
                files.iter().map(|file| &*file.name).chain([SUCCESS]).collect();
            let mut stale = old.clone();
            stale.retain(|file| self.place.is_of_result(&file.key) && !kept.contains(&*file.key));
            self.delete(stale).await?;
            future::OptionFuture::from(marker.map(|marker| self.complete(marker))).await.transpose()
        };
        let Err(cause) = steps.await else { return Ok(()) };
        let cause = self.explained(cause).await;
        let is_lost = self.claim.lock().await.is_none();
        if is_lost || !self.place.is_directory || self.undo(old, has_begun).await.unwrap_or(false) {
            return Err(cause);
        }
        // The claim stays, and tells readers and the next run that the parts are no result.
        self.claim.lock().await.take();
        Err(io::Error::other(format!("{cause}; its commit was interrupted, so run the job again")))
    }

    /// `cause`, unless the real cause is that the claim has been taken over.
    async fn explained(&self, cause: io::Error) -> io::Error {
        let now = if_found(self.bucket.read(&self.claim_key()).await);
        if now.is_ok_and(|now| now.is_none_or(|now| holder(&now).0 != self.uploads.run)) {
            self.claim.lock().await.take();
            return claim::lost();
        }
        cause
    }

    /// After a commit has failed, tries to make the directory hold `old` again. Returns whether it does.
    async fn undo(&self, mut old: Vec<Object>, was_mixed: bool) -> io::Result<bool> {
        _ = self.uploads.abort_own().await;
        _ = self.sweep(&[]).await;
        let mut now = self.list().await?.0;
        self.renew(None).await?;
        let had_marker = has_marker(&old);
        if old.is_empty() {
            now.retain(|file| self.place.is_of_result(&file.key));
            let (marker, parts) = now.into_iter().partition(|file| file.key == SUCCESS);
            self.delete(marker).await?;
            return self.delete(parts).await.map(|()| true);
        }
        for files in [&mut old, &mut now] {
            files.retain(|file| file.key != SUCCESS);
        }
        if was_mixed && !had_marker || now != old {
            return Ok(false);
        }
        self.restore_marker().await.map(|()| true)
    }
}

impl StagedOutput for S3Output {
    fn run(&self) -> &str {
        &self.uploads.run
    }

    fn block_size(&self, block: usize) -> usize {
        block_size(block)
    }

    fn upload<'a>(&'a self, name: String, blocks: &'a mut Blocks) -> Request<'a, Upload> {
        Box::pin(async move {
            let upload = async {
                let id = self.start_upload(&name).await?;
                let blocks = self.uploads.put_all(&self.key_of(&name), &id, blocks).await?;
                Ok(Upload { name, id, blocks })
            };
            match upload.await {
                Err(cause) => Err(self.explained(cause).await),
                uploaded => uploaded,
            }
        })
    }

    fn evidence(&self) -> Request<'_, String> {
        future::ok(self.uploads.run.clone()).boxed()
    }

    fn publish<'a>(&'a self, files: &'a [Upload]) -> Request<'a, ()> {
        Box::pin(async move {
            self.commit(files, false).await?;
            // The result stands. What cannot be cleared now is left to the next run.
            _ = self.uploads.abort_own().await;
            _ = self.release().await;
            Ok(())
        })
    }

    fn discard(&self) -> Request<'_, ()> {
        Box::pin(async move {
            let aborted = self.uploads.abort_own().await;
            if self.claim.lock().await.is_none() {
                return aborted;
            }
            // Other processes have uploads too.
            let swept = self.sweep(&[]).await;
            self.release().await.and(swept)
        })
    }
}
