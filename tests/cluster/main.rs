//! Jobs of several real processes, on socket pairs and on loopback TLS.
#![cfg(target_os = "linux")]

mod failures;
mod joining;
mod results;
mod site;
#[path = "../support/mod.rs"]
mod support;
