//! What makes two processes part of the same job.

use std::env;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Flags that may differ by host, and take a value.
const PER_HOST_OPTIONS: [&str; 7] =
    ["--process", "--hosts", "--peer-timeout", "--memory", "-m", "--temp-dir", "--stats"];
/// Flags that may differ by host, and take none.
const PER_HOST_SWITCHES: [&str; 2] = ["--quiet", "-q"];

/// A program's name and the arguments that must be the same on every host.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Invocation(Vec<Vec<u8>>);

impl Invocation {
    pub fn of_this_process() -> Self {
        // A launcher starts the others by the file's own name, whatever link it was called through.
        let program = env::current_exe().unwrap_or_default();
        Self::new(program, env::args_os().skip(1))
    }

    fn new(program: PathBuf, arguments: impl Iterator<Item = OsString>) -> Self {
        let mut words = vec![program.file_name().unwrap_or_default().to_owned().into_vec()];
        let mut arguments = arguments.map(OsString::into_vec);
        while let Some(argument) = arguments.next() {
            let text = String::from_utf8_lossy(&argument);
            let with_value = |flag: &&str| {
                text.strip_prefix(flag).is_some_and(|rest| rest.starts_with('=') || flag.len() == 2)
            };
            if text == "--" {
                words.push(argument);
                words.extend(&mut arguments);
            } else if PER_HOST_OPTIONS.contains(&&*text) {
                arguments.next();
            } else if !PER_HOST_SWITCHES.contains(&&*text)
                && !PER_HOST_OPTIONS.iter().any(with_value)
            {
                words.push(argument);
            }
        }
        Self(words)
    }

    /// The first word in which `other` differs, behind its flag, for a message; `None` for the same job.
    pub fn difference(&self, other: &Self) -> Option<String> {
        let at =
            (0..self.0.len().max(other.0.len())).find(|&at| self.0.get(at) != other.0.get(at))?;
        let is_flag = |word: &Vec<u8>| word.starts_with(b"-") && word != b"--";
        let has_value = |it: &Self| it.0.get(at).is_some_and(|word| !word.starts_with(b"--"));
        let follows_flag = self.0[..at].last().is_some_and(is_flag);
        let from = at - usize::from(follows_flag && has_value(self) && has_value(other));
        let word = |identity: &Self| match identity.0.get(at) {
            Some(_) => format!("{:?}", String::from_utf8_lossy(&identity.0[from..=at].join(&b' '))),
            None => "nothing".to_owned(),
        };
        Some(format!("its command has {} in place of {}", word(other), word(self)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn identity(command: &str) -> Invocation {
        let mut words = command.split(' ').map(OsString::from);
        Invocation::new(words.next().unwrap().into(), words)
    }

    #[test]
    fn what_may_differ_by_host_is_left_out() {
        let plain = identity("bykey sort a -k 2");
        for command in [
            "/opt/bykey sort a --process 1 --hosts h -k 2 --quiet",
            "bykey sort -m 1G a --temp-dir /x -k 2 --stats s",
            "bykey sort -m1G a --memory=2G -k 2 --process=3 --peer-timeout 5",
        ] {
            assert_eq!(plain.difference(&identity(command)), None, "{command}");
        }
    }

    #[test]
    fn the_first_other_difference_is_named() {
        let difference = |a, b| identity(a).difference(&identity(b)).unwrap();
        assert_eq!(difference("p -k 2", "p -k 3"), r#"its command has "-k 3" in place of "-k 2""#);
        assert_eq!(difference("p a", "q a"), r#"its command has "q" in place of "p""#);
        assert_eq!(
            difference("p --match-nulls", "p"),
            r#"its command has nothing in place of "--match-nulls""#
        );
        assert_eq!(
            difference("p -- -ma", "p -- -mb"),
            r#"its command has "-mb" in place of "-ma""#
        );
    }
}
