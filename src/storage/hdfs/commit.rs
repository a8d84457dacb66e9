//! All or nothing on HDFS: a result is written under a hidden name, and then renamed.
//!
//! ```text
//! .NAME.bykey/   beside the output
//!     RUN/       the claim, renewed by setting its modification time
//!         new    the result
//!         old    what the result is replacing, between the two renames of `--overwrite`
//! ```
//!
//! A run takes a claim over by renaming `RUN` to its own name. Every step of the old run names a path in
//! `RUN` and makes no parents, so all of them fail from then on.

use std::io;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::{FutureExt, StreamExt};

use super::write::NewFile;
use super::{Hdfs, absolute};
use crate::storage::FileKind;
use crate::storage::local::if_found;
use crate::storage::remote::commit::{OutputPlace, Receipt, SUCCESS, StagedOutput};
use crate::storage::remote::retry::jittered;
use crate::storage::remote::upload::{Blocks, Upload};
use crate::storage::remote::{Entry, Request, Store, claim, join};

const BLOCK: usize = 1 << 20;

pub(super) struct HdfsOutput {
    hdfs: &'static Hdfs,
    place: OutputPlace,
    run: String,
    /// `.NAME.bykey`.
    staging: String,
    /// Whether this process holds the claim, and is not only attached to it.
    is_owner: bool,
    /// The directories above the output that were missing, innermost first.
    made_parents: Vec<String>,
}

impl HdfsOutput {
    pub fn new(hdfs: &'static Hdfs, place: OutputPlace, run: String) -> Self {
        let staging = claim::beside(&place.key);
        Self { hdfs, place, run, staging, is_owner: false, made_parents: Vec::new() }
    }

    pub async fn create(hdfs: &'static Hdfs, place: OutputPlace) -> io::Result<Arc<Self>> {
        if place.key.is_empty() {
            return Err(io::Error::other("it is the root; name a file or a directory below it"));
        }
        let mut output = Self { is_owner: true, ..Self::new(hdfs, place, claim::new_run()) };
        let mut below = output.place.key.clone();
        while let Some((parent, _)) = below.rsplit_once('/')
            && !hdfs.exists(parent).await?
        {
            below = parent.to_owned();
            output.made_parents.push(below.clone());
        }
        output.acquire().await?;
        let output = Arc::new(output);
        claim::keep_renewing(&output, |output| output.renew().boxed());
        let prepare = async {
            output.replaceable().await?;
            if output.place.is_directory {
                hdfs.make_directory(&output.own("new"), false).await?;
                hdfs.write_file(&join(&output.own("new"), SUCCESS), false, b"").await?;
            }
            Ok(())
        };
        if let Err(cause) = prepare.await {
            _ = output.discard().await;
            return Err(cause);
        }
        Ok(output)
    }

    /// Undoes the commit of a lost process of this job, unless it was complete, and clears what it left.
    pub async fn recover(
        hdfs: &'static Hdfs,
        place: OutputPlace,
        receipt: Option<Receipt>,
    ) -> io::Result<bool> {
        let output = Self { is_owner: true, ..Self::new(hdfs, place, claim::new_run()) };
        for (run, _) in output.runs().await? {
            if claim::is_of_this_job(&run) && output.take_over(&run).await? {
                output.discard().await?;
            }
        }
        hdfs.remove_empty(&output.staging).await;
        let Some(receipt) = receipt else { return Ok(false) };
        Ok(if_found(output.evidence_at(&output.place.key).await)? == Some(receipt.evidence))
    }

    /// The key of `name` in this run's directory.
    fn own(&self, name: &str) -> String {
        join(&join(&self.staging, &self.run), name)
    }

    async fn runs(&self) -> io::Result<Vec<Entry>> {
        let mut runs = if_found(self.hdfs.children(&self.staging, "").await)?.unwrap_or_default();
        runs.retain(|run| claim::is_run(&run.0));
        Ok(runs)
    }

    async fn acquire(&self) -> io::Result<()> {
        const MOST_ROUNDS: u32 = 8;
        for round in 1..=MOST_ROUNDS {
            if let Some((run, status)) = self.runs().await?.pop() {
                let dir = join(&self.staging, &run);
                let look = || {
                    async { Ok(if_found(self.hdfs.stat(&dir).await)?.map(|now| now.modified)) }
                        .boxed()
                };
                if !(claim::has_died(&run, &status.modified, look).await?
                    && self.take_over(&run).await?)
                {
                    continue;
                }
                self.settle().await?;
            } else {
                self.hdfs.make_directory(&self.own(""), true).await?;
            }
            // Of two runs that start together, at least one sees the other here, and steps back.
            if self.runs().await?.iter().all(|run| run.0 == self.run) {
                return Ok(());
            }
            self.hdfs.remove_tree(&self.own("")).await?;
            tokio::time::sleep(jittered(round * Duration::from_millis(50))).await;
        }
        Err(claim::held())
    }

    /// Makes the directory of `run` this run's. Returns `false` if another run was quicker.
    async fn take_over(&self, run: &str) -> io::Result<bool> {
        Ok(if_found(self.hdfs.move_to(&join(&self.staging, run), &self.own(""), false).await)?
            .is_some())
    }

    async fn renew(&self) -> io::Result<()> {
        /// Tells the NameNode to leave the access time as it is.
        const UNCHANGED: u64 = u64::MAX;
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64;
        let dir = absolute(&self.own(""));
        let renewed = self.hdfs.call(|| self.hdfs.client.set_times(&dir, now, UNCHANGED)).await;
        if_found(renewed)?.ok_or_else(claim::lost)
    }

    /// Empties this run's directory. The old result comes back, unless a new one has taken its place.
    async fn settle(&self) -> io::Result<()> {
        let (hdfs, old) = (self.hdfs, self.own("old"));
        if hdfs.exists(&old).await? && !hdfs.exists(&self.place.key).await? {
            hdfs.move_to(&old, &self.place.key, false).await?;
        }
        hdfs.remove_tree(&self.own("new")).await?;
        hdfs.remove_tree(&old).await
    }

    /// The permissions of what the result will replace, or why that must be left alone.
    async fn replaceable(&self) -> io::Result<Option<u16>> {
        let (hdfs, key) = (self.hdfs, &self.place.key);
        let path = absolute(key);
        let Some(old) = if_found(hdfs.call(|| hdfs.client.get_file_info(&path)).await)? else {
            return Ok(None);
        };
        match (old.isdir, self.place.is_directory) {
            (true, false) => {
                Err(io::Error::other("it is a directory; name a file, or add --parts N"))
            }
            (false, true) => Err(io::Error::other("it is a file, and --parts writes a directory")),
            (false, false) => Ok(Some(old.permission)),
            (true, true) => {
                // A directory that is no partition is refused unread, since it may hold a whole warehouse.
                let mut names = Vec::new();
                for (name, status) in hdfs.children(key, "").await? {
                    if status.kind == FileKind::Directory && name.contains('=') {
                        let files = hdfs.walk(&join(key, &name), |_| true).await?;
                        names.extend(
                            files.into_iter().map(|file| file.0[key.len() + 1..].to_owned()),
                        );
                    } else {
                        names.push(if status.kind == FileKind::Directory {
                            name + "/"
                        } else {
                            name
                        });
                    }
                }
                self.place.check_replaceable(names.iter().map(String::as_str))?;
                Ok(Some(old.permission))
            }
        }
    }

    /// The modification time of the result at `key`, which a rename keeps.
    async fn evidence_at(&self, key: &str) -> io::Result<String> {
        let last = join(key, if self.place.is_directory { SUCCESS } else { "" });
        Ok(self.hdfs.stat(&last).await?.changed.to_string())
    }

    async fn write(&self, name: &str, blocks: &mut Blocks) -> io::Result<()> {
        let (hdfs, new) = (self.hdfs, self.own("new"));
        for (end, _) in name.match_indices('/') {
            hdfs.make_directory(&join(&new, &name[..end]), false).await?;
        }
        let mut file = NewFile::start(hdfs, &join(&new, name), false).await?;
        while let Some(block) = blocks.next().await.transpose()? {
            for piece in &block.pieces {
                file.write(piece.clone()).await?;
            }
            if block.is_last {
                file.close().await?;
            }
        }
        Ok(())
    }

    async fn replace_output(&self) -> io::Result<()> {
        let (hdfs, key, new) = (self.hdfs, &self.place.key, self.own("new"));
        if let Some(permission) = self.replaceable().await? {
            let path = absolute(&new);
            hdfs.call(|| hdfs.client.set_permission(&path, permission.into())).await?;
            // No rename replaces a directory that has files.
            if self.place.is_directory {
                hdfs.move_to(key, &self.own("old"), false).await?;
            }
        }
        hdfs.move_to(&new, key, !self.place.is_directory).await
    }

    /// `cause`, unless the real cause is that the claim has been taken over.
    async fn explained(&self, cause: io::Error) -> io::Error {
        match self.hdfs.exists(&self.own("")).await.is_ok_and(|exists| !exists) {
            true => claim::lost(),
            false => cause,
        }
    }
}

impl StagedOutput for HdfsOutput {
    fn run(&self) -> &str {
        &self.run
    }

    fn block_size(&self, _: usize) -> usize {
        BLOCK
    }

    fn upload<'a>(&'a self, name: String, blocks: &'a mut Blocks) -> Request<'a, Upload> {
        Box::pin(async move {
            match self.write(&name, blocks).await {
                Ok(()) => Ok(Upload { name, ..Upload::default() }),
                Err(cause) => Err(self.explained(cause).await),
            }
        })
    }

    fn evidence(&self) -> Request<'_, String> {
        Box::pin(async move { self.evidence_at(&self.own("new")).await })
    }

    fn publish<'a>(&'a self, _: &'a [Upload]) -> Request<'a, ()> {
        Box::pin(async move {
            if let Err(cause) = self.replace_output().await {
                return Err(self.explained(cause).await);
            }
            // The result stands. What cannot be cleared now is left to the next run.
            if self.hdfs.remove_tree(&self.own("")).await.is_ok() {
                self.hdfs.remove_empty(&self.staging).await;
            }
            Ok(())
        })
    }

    fn discard(&self) -> Request<'_, ()> {
        Box::pin(async move {
            if self.is_owner {
                self.settle().await?;
                self.hdfs.remove_tree(&self.own("")).await?;
                for dir in [&self.staging].into_iter().chain(&self.made_parents) {
                    self.hdfs.remove_empty(dir).await;
                }
            }
            Ok(())
        })
    }
}
