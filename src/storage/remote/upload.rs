//! Cuts a part into blocks, and uploads them in the background within a bound on memory.

use std::io;
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use futures::stream::{self, BoxStream, StreamExt};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::task::JoinHandle;

use super::commit::StagedOutput;
use super::extent::{Pool, Reservation};
use super::runtime::{block_on, spawn};
use crate::storage::PartFile;
use crate::storage::settings::{buffers, parallel_requests};
use crate::{Error, IoContext, Result};

static UPLOADS: Pool = Pool::new();

/// Some bytes of a part. They count against the bound until this is dropped.
pub struct Block {
    pub pieces: Vec<Bytes>,
    pub is_last: bool,
    _memory: Reservation,
}

/// A part's blocks in order, up to the last. An error takes its place if the part is dropped unfinished.
pub type Blocks = BoxStream<'static, io::Result<Block>>;

/// A file that is whole in the store, and that readers cannot see yet.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Upload {
    /// Its path in the output directory. That of a single output file is empty.
    pub name: String,
    /// What S3 calls the upload, and each of its blocks.
    pub id: String,
    pub blocks: Vec<String>,
}

/// The uploads of one output in this process.
#[derive(Default)]
pub(super) struct Uploads {
    tasks: Mutex<Vec<JoinHandle<Option<Upload>>>>,
    /// The first file that failed, and why.
    failure: OnceLock<(String, String)>,
}

impl Uploads {
    /// Opens the file `name` of `output`. Messages call it `url`.
    pub fn open(
        self: &Arc<Self>,
        output: Arc<dyn StagedOutput>,
        name: String,
        url: String,
    ) -> Box<dyn PartFile> {
        let (sender, receiver) = unbounded_channel::<Block>();
        let blocks = stream::unfold(Some(receiver), |receiver| async move {
            let mut receiver = receiver?;
            let block = receiver.recv().await.ok_or_else(unfinished);
            let has_more = block.as_ref().is_ok_and(|block| !block.is_last);
            Some((block, has_more.then_some(receiver)))
        });
        let (uploads, own_output) = (Arc::clone(self), Arc::clone(&output));
        let task = spawn(async move {
            let mut blocks = blocks.boxed();
            // A part makes no request before its first block, so the bound on blocks bounds the requests.
            let mut blocks = stream::iter(blocks.next().await).chain(blocks).boxed();
            let uploaded = own_output.upload(name, &mut blocks).await;
            // The blocks are dropped after the failure is noted, so a writer that misses them finds it.
            uploaded.map_err(|cause| uploads.failure.set((url, cause.to_string()))).ok()
        });
        self.tasks.lock().unwrap().push(task);
        let uploads = Arc::clone(self);
        Box::new(RemotePart { uploads, output, sender, pieces: Vec::new(), len: 0, blocks: 0 })
    }

    fn check(&self) -> Result<()> {
        let Some((url, cause)) = self.failure.get() else { return Ok(()) };
        Err(io::Error::other(cause.clone())).cannot(|| format!("write {url}"))
    }

    /// Waits for the files that have been opened since the last call. All must have been finished.
    pub fn wait(&self) -> Result<Vec<Upload>> {
        let mut uploads = Vec::new();
        // Each task stays listed while it is waited for, so that a signal can cancel it.
        let mut next = || {
            block_on(std::future::poll_fn(|context| {
                let mut tasks = self.tasks.lock().unwrap();
                let Some(task) = tasks.last_mut() else { return None.into() };
                std::pin::Pin::new(task).poll(context).map(|ended| tasks.pop().map(|_| ended))
            }))
        };
        for ended in std::iter::from_fn(&mut next) {
            self.check()?;
            uploads.push(ended.ok().flatten().ok_or(Error::Aborted)?);
        }
        Ok(uploads)
    }

    pub fn cancel(&self) {
        let tasks = self.tasks.lock().unwrap();
        tasks.iter().for_each(JoinHandle::abort);
    }
}

pub(super) fn unfinished() -> io::Error {
    io::Error::other("the job ended before every part was finished")
}

struct RemotePart {
    uploads: Arc<Uploads>,
    output: Arc<dyn StagedOutput>,
    sender: UnboundedSender<Block>,
    /// Less than a block, of `len` bytes in all.
    pieces: Vec<Bytes>,
    len: usize,
    blocks: usize,
}

impl RemotePart {
    /// Hands over the pieces as a block, once there is room for it.
    fn send(&mut self, is_last: bool) -> Result<()> {
        // A small block counts as more, which bounds the requests in flight too.
        let bound = buffers().upload;
        let weight = std::mem::take(&mut self.len).max(bound / parallel_requests());
        let _memory = block_on(UPLOADS.reserve(weight, bound));
        let block = Block { pieces: std::mem::take(&mut self.pieces), is_last, _memory };
        self.blocks += 1;
        let sent = self.sender.send(block);
        self.uploads.check()?;
        sent.map_err(|_| Error::Aborted)
    }
}

impl PartFile for RemotePart {
    fn write_all(&mut self, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            // Some stores want all blocks but the last to have exactly the same size.
            let room = self.output.block_size(self.blocks) - self.len;
            let (piece, rest) = bytes.split_at(room.min(bytes.len()));
            self.pieces.push(Bytes::copy_from_slice(piece));
            (self.len, bytes) = (self.len + piece.len(), rest);
            if piece.len() == room {
                self.send(false)?;
            }
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<()> {
        self.send(true)
    }
}
