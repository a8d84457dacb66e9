//! Jobs of several real processes, on socket pairs and on loopback TLS.
#![cfg(target_os = "linux")]

mod at_calls;
mod failures;
#[path = "../faults/intercept.rs"]
#[allow(dead_code, reason = "these tests choose their own calls")]
mod intercept;
mod joining;
mod losses;
mod results;
mod site;
#[path = "../support/mod.rs"]
mod support;
mod victims;
