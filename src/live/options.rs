//! A live job's options, and the settings that its journal records.

use std::fmt;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use crate::format::codec::Codec;
use crate::format::{Delimiter, Format};
use crate::key::Column;
use crate::{Error, Job, Needs, ReadOptions, Result, WriteOptions};

/// Whether a job is live, and over which epochs. Each field is the flag of its name.
#[derive(Clone, Default)]
pub struct Follow {
    /// Keeps the result up to date, and writes each epoch's change to it.
    pub follow: bool,
    /// How many epochs count: one window for all inputs, or one for each. By default all do.
    pub window: Vec<WindowLength>,
    /// The last epoch: its name or, for a name such as `dt=20161126`, its value.
    pub until: Option<String>,
    /// Writes each epoch's whole result, in place of its change.
    pub snapshot: bool,
}

/// How many of an input's epochs count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WindowLength {
    /// Epochs add up.
    All,
    /// Only this many of the latest count.
    Last(NonZeroUsize),
}

impl FromStr for WindowLength {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.trim() {
            "all" => Ok(Self::All),
            count => count.parse().map(Self::Last).map_err(|_| "give a number from 1, or all"),
        }
    }
}

impl fmt::Display for WindowLength {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => out.write_str("all"),
            Self::Last(count) => count.fmt(out),
        }
    }
}

/// What a live job reads and writes.
pub struct LiveJob<'a> {
    /// Each directory of epochs, how it is read, and what the job needs of its rows.
    pub inputs: Vec<(PathBuf, &'a ReadOptions, Needs)>,
    /// The directory that gets a subdirectory for each epoch or, without `--follow`, the result's place.
    pub output: Option<&'a Path>,
    /// How outputs are written.
    pub write: &'a WriteOptions,
    /// The name and value of each setting that decides the result, except the first input's read
    /// options and `write`, which are added. An output directory refuses a job with other settings.
    pub settings: Vec<(&'static str, String)>,
}

/// A [`LiveJob`] whose inputs may be constant, and may have windows of their own.
pub(crate) struct LiveSpec<'a> {
    pub inputs: Vec<LiveInput>,
    /// The input flags, which are added to the `settings`.
    pub read: &'a ReadOptions,
    pub output: Option<&'a Path>,
    pub write: &'a WriteOptions,
    pub settings: Vec<(&'static str, String)>,
}

pub(crate) struct LiveInput {
    pub paths: Vec<PathBuf>,
    pub read: ReadOptions,
    pub needs: Needs,
    /// What stands in place of `--window`.
    pub window: Option<WindowLength>,
}

impl Follow {
    /// One window for each of `inputs`.
    pub(super) fn windows(&self, inputs: usize) -> Result<Vec<WindowLength>> {
        match self.window[..] {
            _ if inputs == 0 => Err(no_input()),
            [] => Ok(vec![WindowLength::All; inputs]),
            [window] => Ok(vec![window; inputs]),
            _ if self.window.len() == inputs => Ok(self.window.clone()),
            _ => Err(Error::Usage(format!(
                "--window has {} values, but the job has {inputs} input(s); give one value for \
                 all inputs, or one for each",
                self.window.len()
            ))),
        }
    }
}

impl<'a> LiveJob<'a> {
    /// The program `command`, which reads and writes as the options of `job` say. An `output` directory
    /// that another command wrote refuses it.
    pub fn new(
        job: &'a Job,
        command: &str,
        inputs: impl IntoIterator<Item = (PathBuf, Needs)>,
        output: &'a Path,
    ) -> Self {
        Self {
            inputs: inputs
                .into_iter()
                .map(|(dir, needs)| (dir, job.read_options(), needs))
                .collect(),
            output: Some(output),
            write: job.write_options(),
            settings: vec![("command", command.into())],
        }
    }

    pub(crate) fn spec(&self) -> Result<LiveSpec<'a>> {
        let input = |(path, read, needs): &(PathBuf, &ReadOptions, Needs)| LiveInput {
            paths: vec![path.clone()],
            read: ReadOptions::clone(read),
            needs: needs.clone(),
            window: None,
        };
        Ok(LiveSpec {
            inputs: self.inputs.iter().map(input).collect(),
            read: self.inputs.first().ok_or_else(no_input)?.1,
            output: self.output,
            write: self.write,
            settings: self.settings.clone(),
        })
    }
}

fn no_input() -> Error {
    Error::Usage("a live job needs an input".into())
}

impl LiveSpec<'_> {
    /// Its own settings and those of the shared flags. Flags that are not given are left out.
    pub(super) fn all_settings(&self, follow: &Follow) -> Result<Vec<(String, String)>> {
        let (windows, write) = (follow.windows(self.inputs.len())?, self.write);
        let windows: Vec<String> = windows.iter().map(WindowLength::to_string).collect();
        let written = [
            ("--parts", write.parts.unwrap_or(1).to_string()),
            (
                "--partition-by",
                Vec::from_iter(write.partition_by.iter().map(Column::to_string)).join(","),
            ),
            ("--output-format", given(write.output_format)),
            ("--output-delimiter", given(write.output_delimiter.map(char::from))),
            ("--compress", given(write.compress)),
            ("extension for format", given(self.output.and_then(Format::from_extension))),
            ("extension for codec", given(self.output.and_then(Codec::from_extension))),
            ("--crlf", switch(write.crlf)),
            ("--snapshot", switch(follow.snapshot)),
        ];
        let all = self.settings.iter().cloned().chain([("--window", windows.join(","))]);
        let all = all.chain(read_settings(self.read)).chain(written);
        let all = all.filter(|(_, value)| !value.is_empty());
        Ok(all.map(|(name, value)| (name.into(), value)).collect())
    }
}

/// The input flags as settings. One that is not given is empty.
pub(crate) fn read_settings(read: &ReadOptions) -> Vec<(&'static str, String)> {
    let time_format = read.notation.time_format.as_ref();
    vec![
        ("--format", given(read.format)),
        (
            "--delimiter",
            read.delimiter.map_or_else(String::new, |delimiter| match delimiter {
                Delimiter::Byte(separator) => given(Some(char::from(separator))),
                Delimiter::Blanks => "blank".into(),
            }),
        ),
        ("--header", switch(read.header)),
        ("--no-header", switch(read.no_header)),
        ("--comment", read.comment.clone().unwrap_or_default()),
        ("--footer", given(read.footer.filter(|&rows| rows > 0))),
        ("--escaped", switch(read.escaped)),
        ("--null", if read.nulls.is_empty() { String::new() } else { format!("{:?}", read.nulls) }),
        ("--encoding", given(read.encoding.map(|encoding| encoding.name()))),
        ("--decimal-comma", switch(read.notation.decimal_comma)),
        ("--thousands", switch(read.notation.thousands)),
        ("--time-format", time_format.map(ToString::to_string).unwrap_or_default()),
        ("--schema", given(read.hive.schema.as_ref())),
        ("--serde", given(read.hive.serde)),
    ]
}

fn given(value: Option<impl fmt::Debug>) -> String {
    value.map_or_else(String::new, |value| format!("{value:?}").to_lowercase())
}

fn switch(is_on: bool) -> String {
    given(is_on.then_some(true))
}

/// A setting's value that tells `texts` from others, and does not show them.
pub(crate) fn digest(texts: impl IntoIterator<Item = String>) -> String {
    let mut context = ring::digest::Context::new(&ring::digest::SHA256);
    for text in texts {
        context.update(&(text.len() as u64).to_le_bytes());
        context.update(text.as_bytes());
    }
    context.finish().as_ref()[..8].iter().map(|byte| format!("{byte:02x}")).collect()
}
