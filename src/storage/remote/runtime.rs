//! The threads that talk to stores. They start when a job first names a store.

use std::io;
use std::pin::pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinHandle;

/// Each thread copies, checks and decrypts about a gigabyte a second.
const MOST_THREADS: usize = 8;

static RUNTIME: OnceLock<Runtime> = OnceLock::new();

/// Starts the threads, unless they run.
pub(super) fn start() -> io::Result<()> {
    if RUNTIME.get().is_none() {
        let threads = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
        let mut builder = Builder::new_multi_thread();
        builder.worker_threads(threads).max_blocking_threads(4).thread_name("storage");
        _ = RUNTIME.set(builder.enable_all().build()?);
    }
    Ok(())
}

pub fn handle() -> &'static Handle {
    RUNTIME.get().expect("a store is connected first").handle()
}

pub fn spawn<T: Send + 'static>(task: impl Future<Output = T> + Send + 'static) -> JoinHandle<T> {
    handle().spawn(task)
}

/// Waits for `future`. Tokio's own `block_on` would panic in a program that runs a job from async code.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    struct Unpark(Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let _inside = handle().enter();
    let waker = Waker::from(Arc::new(Unpark(thread::current())));
    let mut future = pin!(tokio::task::coop::unconstrained(future));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => thread::park(),
        }
    }
}
