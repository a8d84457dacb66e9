//! Holds a job at one of its requests, so that a test can act at that very moment.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use crate::namenode::{self, Verdict};
use crate::proxy::{Action, Proxy, Request};
use crate::stores::Store;
use crate::support::Program;

#[derive(Clone, Default)]
pub struct Gate(Arc<(AtomicBool, OnceLock<()>)>);

#[track_caller]
pub fn eventually(what: &str, is_done: impl Fn() -> bool) {
    let started = Instant::now();
    while !is_done() {
        assert!(started.elapsed() < Duration::from_secs(100), "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

impl Gate {
    /// Holds the first caller until the gate is opened. Later ones pass.
    pub fn hold_first(&self) {
        if !self.0.0.swap(true, SeqCst) {
            self.0.1.wait();
        }
    }

    /// Holds every caller until the gate is opened.
    pub fn hold(&self) {
        self.0.0.store(true, SeqCst);
        self.0.1.wait();
    }

    #[track_caller]
    pub fn await_arrival(&self) {
        eventually("the job came to the gate", || self.is_reached());
    }

    pub fn is_reached(&self) -> bool {
        self.0.0.load(SeqCst)
    }

    pub fn open(&self) {
        _ = self.0.1.set(());
    }

    /// As [`Store::bykey`]. The job is held at the first request that the rule for its store picks.
    pub fn bykey(
        &self,
        store: &Store,
        arguments: &str,
        on_s3: fn(&Request) -> bool,
        on_hdfs: fn(&str, &str) -> bool,
    ) -> Program {
        let gate = self.clone();
        if store.is_s3() {
            let rule = move |request: &Request| {
                on_s3(request).then(|| gate.hold_first());
                Action::Pass
            };
            return Proxy::new(store, rule).bykey(store, arguments);
        }
        let rule = move |method: &str, call: &str| {
            on_hdfs(method, call).then(|| gate.hold_first());
            Verdict::Pass
        };
        namenode::bykey(store, &namenode::start(store, rule), arguments)
    }
}
