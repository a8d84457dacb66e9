//! timely's communication layer over the data channels.
//!
//! timely panics on any I/O error, so it is never shown one: a broken channel fails the job through
//! the abort signal, after which writes are dropped and reads never return.

use std::any::Any;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Mutex, mpsc};
use std::{mem, panic, thread};

use memmap2::MmapMut;
use timely::communication::allocator::ProcessBuilder;
use timely::communication::allocator::zero_copy::bytes_slab::BytesRefill;
use timely::communication::allocator::zero_copy::initialize::{
    CommsGuard, initialize_networking_from_sockets,
};
use timely::communication::allocator::zero_copy::stream::Stream;
use timely::communication::{AllocatorBuilder, Hooks};

use super::control::Control;
use super::tls;
use super::wire::{self, Incoming, Outgoing, PeerChannel};
use crate::{Abort, Error, IoContext, Result};

/// The size of timely's buffers, while no message is larger.
const SLAB_BYTES: usize = 1 << 20;

/// How many bytes of spent buffers a process keeps, to spare it the page faults of fresh ones.
const POOL_BYTES: usize = 4 * SLAB_BYTES;

/// What one worker's messages take on the way to or from one peer. The buffers that it fills and
/// that timely has yet to reclaim take half. The other half is for the send credit of the peer's worker,
/// all of which may wait here for its turn in an ordered output.
const BYTES_FOR_WORKER: usize = 6 * SLAB_BYTES;

pub(super) fn memory_reserve(peers: usize, workers: usize) -> usize {
    if peers == 0 {
        return 0;
    }
    POOL_BYTES + peers * (workers * BYTES_FOR_WORKER + 2 * SLAB_BYTES + 2 * tls::BATCH_BYTES)
}

pub(super) fn allocators(
    channels: Vec<Option<PeerChannel>>,
    workers: usize,
    control: &Arc<Control>,
) -> Result<(Vec<AllocatorBuilder>, Box<dyn Any + Send>)> {
    silence_knock_on_panics(control);
    let stream = |(peer, channel): (usize, Option<PeerChannel>)| {
        let PeerChannel { incoming, outgoing } = channel?;
        let (incoming, outgoing) = (Arc::new(incoming.into()), Arc::new(outgoing.into()));
        Some(DataStream { peer, incoming, outgoing, control: Arc::clone(control) })
    };
    let streams = channels.into_iter().enumerate().map(stream).collect();
    let hooks = Hooks { refill: pooled_refill(), ..Hooks::default() };
    let threads = ProcessBuilder::new_typed_vector(workers, hooks.refill.clone(), None);
    let (builders, guard) =
        initialize_networking_from_sockets(threads, streams, control.index(), workers, hooks)
            .cannot(|| "start the threads that exchange rows".into())?;
    let guard = Threads { guard: Some(guard), abort: control.abort().clone() };
    Ok((builders.into_iter().map(AllocatorBuilder::Tcp).collect(), Box::new(guard)))
}

/// timely's other threads panic in turn when a worker panics or never starts. That worker's error
/// is the one to report.
fn silence_knock_on_panics(control: &Arc<Control>) {
    let (control, earlier_hook) = (Arc::clone(control), panic::take_hook());
    panic::set_hook(Box::new(move |panic| {
        let thread = thread::current();
        let name = thread.name().unwrap_or_default();
        let message = panic.payload_as_str().unwrap_or_default();
        let carries_data = name.starts_with("timely:send-") || name.starts_with("timely:recv-");
        if carries_data || message.starts_with("MergeQueue poisoned") {
            let own = control.name(control.index());
            control.fail_unless_explained(Error::Cluster(format!(
                "{own} cannot exchange rows: {message}"
            )));
        } else {
            earlier_hook(panic);
        }
    }));
}

/// One data channel. Of its clones, timely reads from one and writes to another.
#[derive(Clone)]
struct DataStream {
    peer: usize,
    incoming: Arc<Mutex<Incoming>>,
    outgoing: Arc<Mutex<Box<dyn Outgoing>>>,
    control: Arc<Control>,
}

impl DataStream {
    fn send(&self, action: impl FnOnce(&mut dyn Outgoing) -> io::Result<()>) {
        if !self.control.abort().failed()
            && let Err(cause) = action(&mut **self.outgoing.lock().unwrap())
        {
            self.control.fail_unless_explained(self.control.lost(self.peer, &cause));
        }
    }
}

impl Read for DataStream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.incoming.lock().unwrap().read(buffer) {
                Ok(0) if self.control.confirm_data_end(self.peer).is_err() => break,
                Ok(length) => return Ok(length),
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => {
                    self.control.fail_unless_explained(self.control.lost(self.peer, &cause));
                    break;
                }
            }
        }
        loop {
            thread::park();
        }
    }
}

impl Write for DataStream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.send(|channel| channel.write_all(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Stream for DataStream {
    fn try_clone(&self) -> io::Result<Self> {
        Ok(self.clone())
    }

    /// timely only ever asks for blocking, which channels are.
    fn set_nonblocking(&self, _: bool) -> io::Result<()> {
        Ok(())
    }

    fn shutdown(&self, _: Shutdown) -> io::Result<()> {
        self.send(|channel| channel.close().map(|()| self.control.announce_data_end(self.peer)));
        Ok(())
    }
}

/// timely's sending and receiving threads. Dropping this waits for them, or for the job to fail.
struct Threads {
    guard: Option<CommsGuard>,
    abort: Abort,
}

impl Drop for Threads {
    fn drop(&mut self) {
        let (joined, wake) = mpsc::channel();
        let failed = joined.clone();
        self.abort.on_failure(move |_| _ = failed.send(()));
        // The guard's own drop would block, or panic, if the thread did not start.
        let guard = mem::ManuallyDrop::new(self.guard.take());
        // The name puts a failed join under `silence_knock_on_panics`.
        self.abort.ok(wire::spawn("timely:recv-join".into(), move || {
            drop(mem::ManuallyDrop::into_inner(guard));
            _ = joined.send(());
        }));
        _ = wake.recv();
    }
}

/// Buffers from one pool for the whole process, in place of timely's stash for each sender.
fn pooled_refill() -> BytesRefill {
    let pool = Pool::default();
    let logic = move |size| {
        let spent = pool.lock().unwrap().pop().filter(|bytes| bytes.len() == size);
        // The allocator would keep freed buffers of this size resident, in a heap for each thread.
        let bytes = Some(spent.unwrap_or_else(|| MmapMut::map_anon(size).expect("out of memory")));
        Box::new(Slab { bytes, pool: Arc::clone(&pool) }) as Box<dyn DerefMut<Target = [u8]> + Send>
    };
    BytesRefill { logic: Arc::new(logic), limit: Some(0) }
}

type Pool = Arc<Mutex<Vec<MmapMut>>>;

struct Slab {
    /// Present until the drop.
    bytes: Option<MmapMut>,
    pool: Pool,
}

impl Deref for Slab {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.bytes.as_deref().unwrap_or_default()
    }
}

impl DerefMut for Slab {
    fn deref_mut(&mut self) -> &mut [u8] {
        self.bytes.as_deref_mut().unwrap_or_default()
    }
}

impl Drop for Slab {
    fn drop(&mut self) {
        let mut pool = self.pool.lock().unwrap();
        if pool.iter().map(|bytes| bytes.len()).sum::<usize>() + self.len() <= POOL_BYTES {
            pool.extend(self.bytes.take());
        }
    }
}
