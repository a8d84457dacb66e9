//! Writes a new HDFS file.

use std::io;
use std::pin::pin;
use std::time::Duration;

use bytes::Bytes;
use futures::future::{Either, select};
use hdfs_native::WriteOptions;
use hdfs_native::file::FileWriter;
use tokio::time::{sleep, timeout};

use super::{Hdfs, absolute};

const FIRST_PAUSE: Duration = Duration::from_millis(4);

/// The pauses between the first tries at closing a file are doubled up to this.
const LONGEST_PAUSE: Duration = Duration::from_millis(256);

pub(super) struct NewFile<'a> {
    hdfs: &'a Hdfs,
    path: String,
    writer: FileWriter,
    len: usize,
}

impl<'a> NewFile<'a> {
    /// Starts a file under a name that only the caller uses.
    pub async fn start(hdfs: &'a Hdfs, key: &str, with_parents: bool) -> io::Result<Self> {
        // It overwrites what a try whose answer was lost has made.
        let options = WriteOptions::default().overwrite(true).create_parent(with_parents);
        let path = absolute(key);
        let writer = hdfs.call(|| hdfs.patient_client.create(&path, &options)).await?;
        Ok(Self { hdfs, path, writer, len: 0 })
    }

    pub async fn write(&mut self, bytes: Bytes) -> io::Result<()> {
        self.len += self.writer.write_bytes(bytes).await.map_err(|error| self.hdfs.fault(error))?;
        Ok(())
    }

    /// A NameNode closes a file only once a DataNode has reported its last block, which usually comes a
    /// few milliseconds too late. hdfs-native then sleeps for half a second, so this asks again sooner.
    pub async fn close(&mut self) -> io::Result<()> {
        let Self { hdfs, path, writer, len } = self;
        // The length is whole once the DataNodes have all bytes and the NameNode has been asked to close.
        let has_whole_length = async || {
            let status = hdfs.call(|| hdfs.client.get_file_info(path)).await;
            status.is_ok_and(|status| status.length == *len)
        };
        let was_asked = async {
            let mut pause = FIRST_PAUSE;
            loop {
                sleep(pause).await;
                if has_whole_length().await {
                    return;
                }
                pause = (2 * pause).min(LONGEST_PAUSE);
            }
        };
        let mut closed = match select(pin!(writer.close()), pin!(was_asked)).await {
            Either::Left((closed, _)) => Some(closed),
            Either::Right(_) => None,
        };
        let mut pause = FIRST_PAUSE;
        while closed.is_none() && pause <= LONGEST_PAUSE {
            closed = timeout(pause, writer.close()).await.ok();
            pause *= 2;
        }
        let closed = match closed {
            Some(closed) => closed,
            None => writer.close().await,
        };
        let Err(error) = closed else { return Ok(()) };
        // A request whose answer was lost or not awaited may have closed it. This call tells.
        if has_whole_length().await && hdfs.call(|| hdfs.client.recover_lease(path)).await? {
            return Ok(());
        }
        Err(hdfs.fault(error).into())
    }
}
