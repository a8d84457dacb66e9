//! `bykey sql`.

mod generator;
mod model;
mod plans;
mod random;
mod regressions;
#[path = "../support/mod.rs"]
mod support;
