//! A range of a remote file that is in memory, or on its way there.

use std::io;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, OnceLock};

use bytes::Bytes;
use futures::FutureExt;
use futures::future::{Either, select};
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore};
use tokio::task::AbortHandle;

use super::{RangeSource, runtime};
use crate::storage::settings::{buffers, parallel_requests};

/// What all buffers, or all requests, of one kind may take together.
pub(super) struct Pool(Mutex<Option<(usize, Arc<Semaphore>)>>);

/// Bytes of a [`Pool`], until this is dropped.
pub(super) type Reservation = OwnedSemaphorePermit;

impl Pool {
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// The bytes that are free, of `size` in all. A later job of the process may have another size.
    fn free(&self, size: usize) -> Arc<Semaphore> {
        let mut pool = self.0.lock().unwrap();
        pool.take_if(|pool| pool.0 != size);
        Arc::clone(&pool.get_or_insert_with(|| (size, Arc::new(Semaphore::new(size)))).1)
    }

    /// Waits its turn for `bytes` of the pool's `size`. A larger buffer takes the whole pool.
    pub async fn reserve(&self, bytes: usize, size: usize) -> Reservation {
        let reservation = self.free(size).acquire_many_owned(bytes.min(size) as u32).await;
        reservation.expect("a pool is never closed")
    }

    pub fn try_reserve(&self, bytes: usize, size: usize) -> Option<Reservation> {
        self.free(size).try_acquire_many_owned(bytes as u32).ok()
    }
}

/// Dropping it frees its bytes, or cancels their fetch.
pub(super) struct Extent {
    pub range: Range<u64>,
    fetch: Arc<Fetch>,
    task: Option<AbortHandle>,
}

#[derive(Default)]
struct Fetch {
    /// Notified when a reader waits for it.
    demand: Notify,
    outcome: OnceLock<(io::Result<Bytes>, Option<Reservation>)>,
}

impl Extent {
    /// `bytes` that have been fetched from `offset` already.
    pub fn ready(offset: u64, bytes: Bytes) -> Arc<Self> {
        let range = offset..offset + bytes.len() as u64;
        let fetch = Fetch { outcome: (Ok(bytes), None).into(), ..Fetch::default() };
        Arc::new(Self { range, fetch: fetch.into(), task: None })
    }

    /// Fetches `range` once there is room for it, or as soon as a reader waits for it.
    pub fn fetch(source: Arc<dyn RangeSource>, range: Range<u64>) -> Arc<Self> {
        static READ_AHEAD: Pool = Pool::new();
        static FETCHES: Pool = Pool::new();
        let (fetch, wanted) = (Arc::<Fetch>::default(), range.clone());
        let shared = Arc::clone(&fetch);
        let task = runtime::spawn(async move {
            let room = async {
                let len = (wanted.end - wanted.start) as usize;
                let memory = READ_AHEAD.reserve(len, buffers().read_ahead).await;
                (memory, FETCHES.reserve(1, parallel_requests()).await)
            };
            let (memory, _slot) =
                match select(Box::pin(room), Box::pin(shared.demand.notified())).await {
                    Either::Left((room, _)) => Some(room).unzip(),
                    Either::Right(_) => (None, None),
                };
            let bytes = AssertUnwindSafe(source.fetch(wanted)).catch_unwind().await;
            let bytes = bytes.unwrap_or_else(|_| Err(io::Error::other("its client panicked")));
            _ = shared.outcome.set((bytes, memory));
        });
        Arc::new(Self { range, fetch, task: Some(task.abort_handle()) })
    }

    pub fn is_ready(&self) -> bool {
        self.fetch.outcome.get().is_some()
    }

    /// Waits for its bytes.
    pub fn bytes(&self) -> io::Result<&[u8]> {
        if !self.is_ready() {
            self.fetch.demand.notify_one();
        }
        let outcome = self.fetch.outcome.wait().0.as_deref();
        outcome.map_err(|cause| io::Error::new(cause.kind(), cause.to_string()))
    }
}

impl Drop for Extent {
    fn drop(&mut self) {
        self.task.as_ref().inspect(|task| task.abort());
    }
}
