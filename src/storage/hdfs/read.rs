//! Reads one version of an HDFS file. Its length and its modification time tell it from the others.

use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures::future;
use hdfs_native::HdfsError;
use hdfs_native::file::FileReader;

use super::{Hdfs, absolute};
use crate::storage::file::changed;
use crate::storage::local::if_found;
use crate::storage::remote::retry::Fault;
use crate::storage::remote::{RangeSource, Request};

pub(super) struct HdfsVersion {
    hdfs: &'static Hdfs,
    path: String,
    size: u64,
    /// In milliseconds from 1970.
    modified: String,
    /// Where its blocks are. A failed read forgets that, since they may have moved.
    blocks: Mutex<Option<Arc<FileReader>>>,
}

fn still_open() -> io::Error {
    io::Error::new(
        io::ErrorKind::ResourceBusy,
        "it is still being written; wait until its writer has closed it, or close it with `hdfs \
         debug recoverLease`",
    )
}

impl HdfsVersion {
    pub fn new(hdfs: &'static Hdfs, key: &str, size: u64, modified: String) -> Self {
        Self { hdfs, path: absolute(key), size, modified, blocks: Mutex::default() }
    }

    /// The version that `key` has now, unless a writer has it open.
    ///
    /// The length of such a file leaves out rows that have been flushed, and hdfs-native does not tell
    /// whether a file is open. But the NameNode counts its last block as full in the space that it takes,
    /// and leaves that block out of the length that it gives a reader.
    pub async fn open(hdfs: &'static Hdfs, key: &str) -> io::Result<Self> {
        let (client, path) = (&hdfs.client, absolute(key));
        let status = hdfs.call(|| client.get_file_info(&path)).await?;
        if status.isdir {
            return Err(io::ErrorKind::IsADirectory.into());
        }
        let (summary, blocks) =
            (hdfs.call(|| client.get_content_summary(&path)), hdfs.call(|| client.read(&path)));
        let (summary, blocks) = future::try_join(summary, blocks).await?;
        let (size, copies) = (status.length as u64, u64::from(status.replication.unwrap_or(1)));
        let with_open_block = (size + status.blocksize.unwrap_or(0)) * copies;
        let has_open_block =
            summary.space_consumed > 0 && (size == 0 || summary.space_consumed == with_open_block);
        if has_open_block || blocks.file_length() != status.length {
            return Err(still_open());
        }
        let version = Self::new(hdfs, key, size, status.modification_time.to_string());
        Ok(Self { blocks: Some(Arc::new(blocks)).into(), ..version })
    }

    async fn check_unchanged(&self) -> io::Result<()> {
        let now = if_found(self.hdfs.call(|| self.hdfs.client.get_file_info(&self.path)).await)?;
        let is_same = now.is_some_and(|now| {
            now.length as u64 == self.size && now.modification_time.to_string() == self.modified
        });
        if is_same { Ok(()) } else { Err(changed()) }
    }

    async fn read(&self, range: &Range<u64>) -> Result<Bytes, HdfsError> {
        let known = self.blocks.lock().unwrap().clone();
        let blocks = match known {
            Some(blocks) => blocks,
            None => Arc::new(self.hdfs.client.read(&self.path).await?),
        };
        let (offset, len) = (range.start as usize, (range.end - range.start) as usize);
        // hdfs-native panics at a read past the end, and may return fewer bytes without an error.
        let bytes = match blocks.file_length() < offset + len {
            true => Ok(Bytes::new()),
            false => blocks.read_range(offset, len).await,
        };
        let bytes = bytes.and_then(|bytes| {
            let short = || HdfsError::DataTransferError("some bytes are missing".into());
            Some(bytes).filter(|bytes| bytes.len() == len).ok_or_else(short)
        });
        *self.blocks.lock().unwrap() = bytes.is_ok().then_some(blocks);
        bytes
    }
}

impl RangeSource for HdfsVersion {
    fn size(&self) -> u64 {
        self.size
    }

    fn tag(&self) -> &str {
        &self.modified
    }

    fn fetch(&self, range: Range<u64>) -> Request<'_, Bytes> {
        Box::pin(async move {
            let try_once = || async {
                let bytes = self.read(&range).await;
                // If it is the same afterwards, these were its bytes. If not, that explains any failure.
                self.check_unchanged().await.map_err(Fault::Final)?;
                bytes.map_err(|error| self.hdfs.fault(error))
            };
            self.hdfs.retries.run(try_once).await
        })
    }
}
