//! Removing staging directories when a signal ends the process.

use std::ffi::c_int;
use std::io;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use super::staging::Footprint;

static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { watch: SignalWatch::Unwanted, live: Vec::new() });

/// This process's staging directories. A signal's clean-up waits for whoever holds it.
pub struct Registry {
    watch: SignalWatch,
    pub live: Vec<Footprint>,
}

#[derive(PartialEq)]
enum SignalWatch {
    Unwanted,
    Wanted,
    Started,
}

/// Makes SIGINT, SIGTERM and SIGHUP remove uncommitted output before they end the process.
///
/// A program calls this first. Those are watched only once an output needs a named staging
/// directory, and a signal that the process was told to ignore, as by `nohup`, stays ignored.
/// A write past `ulimit -f` becomes an error like any other.
pub fn clean_up_on_signals() {
    let mut registry = registry();
    if registry.watch == SignalWatch::Unwanted {
        registry.watch = SignalWatch::Wanted;
        // Children would inherit an ignored signal, but not a handler.
        let _ = signal_hook::flag::register(SIGXFSZ, Arc::new(AtomicBool::new(false)));
    }
}

pub fn registry() -> MutexGuard<'static, Registry> {
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Registry {
    /// Starts to watch for signals, if the program asked for that.
    pub fn watch(&mut self) -> io::Result<()> {
        if self.watch != SignalWatch::Wanted {
            return Ok(());
        }
        let mut signals = fatal_signals()?;
        std::thread::Builder::new().name("signals".into()).spawn(move || {
            for signal in signals.forever() {
                crate::abort::note_fatal_signal();
                // Held to the end, so that nothing is staged or published after this.
                let mut registry = registry();
                registry.live.drain(..).for_each(Footprint::remove);
                crate::storage::remote::discard_all();
                let _ = signal_hook::low_level::emulate_default_handler(signal);
            }
        })?;
        self.watch = SignalWatch::Started;
        Ok(())
    }
}

/// As [`Registry::watch`], for an output in a store.
pub fn watch_signals() -> io::Result<()> {
    registry().watch()
}

/// Leaves SIGINT, SIGTERM and SIGHUP to the caller, which stages nothing and ends the process itself.
pub fn take_over_signals() -> io::Result<Signals> {
    registry().watch = SignalWatch::Started;
    fatal_signals()
}

fn fatal_signals() -> io::Result<Signals> {
    Signals::new([SIGINT, SIGTERM, SIGHUP].into_iter().filter(|&signal| !is_ignored(signal)))
}

fn is_ignored(signal: c_int) -> bool {
    // SAFETY: zeros are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}
