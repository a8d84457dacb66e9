//! Opens remote files side by side, for a caller that goes through them one after another.

use std::collections::VecDeque;
use std::path::Path;

use super::settings::parallel_requests;

/// Yields `files`, and has the storage [open](super::Storage::will_open) the next few meanwhile.
pub(crate) fn opening_ahead<T>(
    mut files: impl Iterator<Item = T>,
    path: impl Fn(&T) -> &Path,
) -> impl Iterator<Item = T> {
    let (count, mut ahead, mut _current) = (parallel_requests(), VecDeque::new(), None);
    std::iter::from_fn(move || {
        for file in files.by_ref().take(count - ahead.len()) {
            let storage = super::of(path(&file)).ok();
            ahead.push_back((storage.and_then(|storage| storage.will_open(path(&file))), file));
        }
        let (opening, file) = ahead.pop_front()?;
        _current = opening;
        Some(file)
    })
}
