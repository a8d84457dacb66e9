//! Keeps track of the lines of an input that are not passed on, so that no job writes over them.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Input;
use super::file::InputFile;
use super::zip::Member;
use crate::{Error, Result, storage};

/// What this process's readers have skipped among the rows.
#[derive(Default)]
pub(super) struct Skips {
    pub headers: AtomicBool,
    pub comments: AtomicBool,
}

/// What readers have skipped among the rows of an input.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Skipped {
    pub headers: bool,
    comments: bool,
}

impl Skipped {
    /// What either has skipped.
    pub fn or(self, other: Self) -> Self {
        Self { headers: self.headers || other.headers, comments: self.comments || other.comments }
    }
}

impl Input {
    /// What this process has skipped so far.
    pub(crate) fn skipped(&self) -> Skipped {
        let Skips { headers, comments } = &*self.0.skips;
        Skipped { headers: headers.load(Relaxed), comments: comments.load(Relaxed) }
    }

    /// Whether any of its files is `output`, or lies in that directory.
    pub(crate) fn reads_from(&self, output: &Path) -> bool {
        canonical(output)
            .is_some_and(|output| self.0.files.iter().any(|file| lies_in(file, &output)))
    }

    /// Refuses an `output` that replaces a file of this input, if that would lose lines of the file.
    pub(crate) fn check_replaceable(
        &self,
        output: &Path,
        keeps_comments: bool,
        skipped: Skipped,
    ) -> Result<()> {
        let lost = |file: &InputFile| {
            let kinds = [
                (file.has_titles, "the lines above its header"),
                (skipped.comments || (file.has_comments && !keeps_comments), "its comments"),
                (skipped.headers, "the repeats of its header"),
                (self.options().footer > Some(0), "its footer"),
            ];
            kinds.into_iter().find(|kind| kind.0 && file.format().has_lines()).map(|kind| kind.1)
        };
        let mut losing =
            self.0.files.iter().filter_map(|file| Some((file, lost(file)?))).peekable();
        let Some(output) = losing.peek().and_then(|_| canonical(output)) else {
            return Ok(());
        };
        losing.find(|(file, _)| lies_in(file, &output)).map_or(Ok(()), |(file, lost)| {
            Err(Error::Usage(format!(
                "{}: the output would replace this input and lose {lost}; write to another path",
                file.name()
            )))
        })
    }
}

fn canonical(path: &Path) -> Option<std::path::PathBuf> {
    storage::of(path).ok()?.canonical(path).ok()
}

fn lies_in(file: &InputFile, canonical_output: &Path) -> bool {
    let own = file.path();
    let path = file.member.as_ref().map_or(&*own, Member::archive_path);
    canonical(path).is_some_and(|path| path.starts_with(canonical_output))
}
