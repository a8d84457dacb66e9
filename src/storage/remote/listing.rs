//! From a key that a user gives to the files that it means: a file, a directory's files, or a glob's.

use std::io::{self, ErrorKind};
use std::path::Path;

use futures::{StreamExt, TryStreamExt, stream};
use glob::{MatchOptions, Pattern};

use super::{Entry, Store, join};
use crate::storage::local::if_found;
use crate::storage::settings::parallel_requests;
use crate::storage::{FileKind, FileStatus, is_hidden};

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// The keys of the files that `key` means, in the order in which local files would be listed.
pub(super) async fn list(store: &dyn Store, key: &str) -> io::Result<Vec<Entry>> {
    let roots = match store.stat(key).await {
        Ok(status) => vec![(key.to_owned(), status)],
        Err(cause) if cause.kind() == ErrorKind::NotFound && key.contains(WILDCARDS) => {
            expand(store, key).await?
        }
        Err(cause) => return Err(cause),
    };
    store.check_committed_around(roots.iter().map(|root| &*root.0).collect()).await?;
    let files_of = async |root: Entry| match root.1.kind {
        FileKind::Directory => store.files_below(&root.0).await,
        _ => Ok(vec![root]),
    };
    let mut files = for_all(roots, files_of).await?;
    files.sort_unstable_by(|a, b| a.0.split('/').cmp(b.0.split('/')));
    files.dedup_by(|a, b| a.0 == b.0);
    Ok(files)
}

/// What `pattern` matches. It lists one level at a time, so it reads no directory that cannot match.
async fn expand(store: &dyn Store, pattern: &str) -> io::Result<Vec<Entry>> {
    let no_match = || io::Error::new(ErrorKind::NotFound, "no file matches");
    let mut found = vec![(String::new(), FileStatus::DIRECTORY)];
    let mut names = pattern.split('/').peekable();
    while let Some(name) = names.next() {
        found.retain(|entry| entry.1.kind == FileKind::Directory);
        let is_last = names.peek().is_none();
        if !is_last && !name.contains(WILDCARDS) {
            found.iter_mut().for_each(|entry| entry.0 = join(&entry.0, name));
            continue;
        }
        let wanted = Pattern::new(if name == "**" { "*" } else { name }).map_err(|_| no_match())?;
        let matches_in = async |dir: Entry| matching(store, &dir.0, &wanted).await;
        if name != "**" || is_last {
            found = for_all(found, matches_in).await?;
            continue;
        }
        let mut level = found.clone();
        while !level.is_empty() {
            level = for_all(level, &matches_in).await?;
            level.retain(|entry| entry.1.kind == FileKind::Directory);
            found.extend(level.iter().cloned());
        }
    }
    if found.is_empty() { Err(no_match()) } else { Ok(found) }
}

/// The entries of `dir` that are `wanted`. Hidden ones match only a pattern that starts as they do.
async fn matching(store: &dyn Store, dir: &str, wanted: &Pattern) -> io::Result<Vec<Entry>> {
    let prefix = wanted.as_str().split(WILDCARDS).next().unwrap_or_default();
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let is_match = |name: &str| {
        wanted.matches_with(name, options) && (!prefix.is_empty() || !is_hidden(Path::new(name)))
    };
    let entries = if_found(store.children(dir, prefix).await)?.into_iter().flatten();
    let matches = entries.filter(|entry| is_match(&entry.0));
    Ok(matches.map(|(name, status)| (join(dir, &name), status)).collect())
}

/// All that `list` gives for each of `entries`, asked for side by side.
async fn for_all(
    entries: Vec<Entry>,
    list: impl AsyncFn(Entry) -> io::Result<Vec<Entry>>,
) -> io::Result<Vec<Entry>> {
    let listings = stream::iter(entries).map(|entry| list(entry));
    listings.buffer_unordered(parallel_requests()).try_concat().await
}
