//! What tells one live command from another.

use super::{Files, Partitioning};
use crate::Partition;

/// A command's `own` settings, and those of the flags that commands share.
pub(super) fn settings(
    own: impl IntoIterator<Item = (&'static str, String)>,
    files: &Files,
    partitioning: &Partitioning,
    partition: &Partition,
) -> Vec<(&'static str, String)> {
    let scheme = if partition.is_ordered() { "range" } else { "hash" };
    let shared = [
        ("--select", list(&files.select)),
        ("--partition", scheme.into()),
        ("--cuts", list(&partitioning.cuts)),
    ];
    own.into_iter().chain(shared).collect()
}

pub(super) fn list(values: impl IntoIterator<Item = impl ToString>) -> String {
    values.into_iter().map(|value| value.to_string()).collect::<Vec<_>>().join(",")
}
