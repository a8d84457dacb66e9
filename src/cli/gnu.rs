//! Answers the flags of GNU sort and join, which people type from habit, with bykey's spelling.

use std::ffi::OsString;
use std::path::Path;

use clap::error::{ContextKind, ContextValue, ErrorKind};

use crate::{Error, Result};

/// Each command, the flags that it lacks, and what to do instead.
const ADVICE: &[(&str, &[&str], &str)] = &[
    (
        "sort",
        &["-n", "-g", "--numeric-sort", "--general-numeric-sort"],
        "write :num after a key, as in -k 2:num",
    ),
    ("sort", &["-r", "--reverse"], "write :desc after a key, as in -k 2:desc or -k 2:num:desc"),
    ("sort", &["-f", "--ignore-case"], "write :nocase after a key, as in -k 2:nocase"),
    (
        "sort",
        &["-h", "-V", "-M", "-R", "-b", "-i"],
        "a key's types are text, nocase, num and time; see --help",
    ),
    ("sort", &["-s", "--stable"], "every sort is stable, so leave it out"),
    ("sort", &["-S", "--buffer-size"], "write --memory SIZE, such as --memory 4G"),
    ("sort", &["-T", "--temporary-directory"], "write --temp-dir DIR"),
    ("sort", &["--parallel"], "write --workers N"),
    (
        "sort",
        &["-c", "-C", "--check"],
        "compare the file with its sorted rows: bykey sort FILE | cmp - FILE",
    ),
    ("sort", &["--merge"], "sorted files are sorted together like any others"),
    ("sort", &["-z", "--zero-terminated"], "rows end in LF, CRLF or CR"),
    (
        "join",
        &["-1", "-2", "-j"],
        "write -k for the left key, and --right-key if the right one differs",
    ),
    ("join", &["-a"], "write --how left, right or full"),
    ("join", &["-v"], "write --how anti"),
    ("join", &["-i", "--ignore-case"], "write :nocase after a key, as in -k 1:nocase"),
];

/// What to say instead of clap's `error`, if that is about a flag of GNU's in `command`.
pub(super) fn advice(command: &str, error: &clap::Error, words: &[OsString]) -> Option<String> {
    let flag = match (error.kind(), error.get(ContextKind::InvalidArg)) {
        (ErrorKind::UnknownArgument, Some(ContextValue::String(flag))) => flag.as_str(),
        // Help that stood in for a sort by size would pass for its result.
        (ErrorKind::DisplayHelp, _)
            if words.iter().all(|word| word != "--help") && (words.len() > 1 || is_piped()) =>
        {
            "-h"
        }
        _ => return None,
    };
    let (.., advice) =
        ADVICE.iter().find(|(own, flags, _)| *own == command && flags.contains(&flag))?;
    Some(format!("bykey {command} has no {flag} as GNU {command} does; {advice}"))
}

/// Whether rows are coming down a pipe, as in `du -h | bykey sort -h`.
fn is_piped() -> bool {
    use std::os::unix::fs::FileTypeExt;
    std::fs::metadata("/dev/stdin").is_ok_and(|metadata| metadata.file_type().is_fifo())
}

/// Refuses an `output` that is GNU join's list of fields.
pub(super) fn refuse_field_list(output: Option<&Path>) -> Result<()> {
    let is_field = |field: &str| {
        let column = field.strip_prefix("1.").or(field.strip_prefix("2."));
        field == "0" || column.is_some_and(|column| column.parse::<u32>().is_ok())
    };
    match output.and_then(Path::to_str) {
        Some(list) if list == "auto" || list.split([',', ' ']).all(is_field) => {
            Err(Error::Usage(format!(
                "-o names the output file; write --select for GNU join's -o, or -o ./{list} for a file of that name"
            )))
        }
        _ => Ok(()),
    }
}
