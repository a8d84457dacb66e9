//! Answers the flags that people type from habit, GNU's and those of other tools, with bykey's spelling.

use std::ffi::OsString;
use std::path::Path;

use clap::error::{ContextKind, ContextValue, ErrorKind};

use crate::{Error, Result};

/// Commands, flags that they lack, and what to do instead.
type Advice = (&'static str, &'static [&'static str], &'static str);

/// The flags of GNU's commands of the same names.
const GNU: &[Advice] = &[
    (
        "sort",
        &["-n", "-g", "--numeric-sort", "--general-numeric-sort"],
        "write :num after a key, as in -k 2:num",
    ),
    ("sort", &["-r", "--reverse"], "write :desc after a key, as in -k 2:desc or -k 2:num:desc"),
    ("sort", &["-f", "--ignore-case"], "write :nocase after a key, as in -k 2:nocase"),
    ("sort", &["-V", "--version-sort"], "write :natural after a key, as in -k 2:natural"),
    (
        "sort",
        &["-h", "-M", "-R", "-b", "-i"],
        "a key's types are text, nocase, natural, num and time; see --help",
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

/// The flags of tools for tables and data frames.
const OTHERS: &[Advice] = &[
    ("sort join group diff", &["--by", "--on"], "write -k, as in -k id or -k 2:num"),
    ("sort group", &["--desc", "--descending"], "write :desc after a key, as in -k 2:num:desc"),
    ("sort join group diff cat", &["-H", "--headers"], "write --header or --no-header"),
    ("sort join group diff cat", &["--sep", "--separator"], "write -d, as in -d ';'"),
];

/// What to say instead of clap's `error`, if that is about another tool's flag in `command`.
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
    let find = |table: &'static [Advice]| {
        let applies = |commands: &str| commands.split(' ').any(|own| own == command);
        table.iter().find(|(commands, flags, _)| applies(commands) && flags.contains(&flag))
    };
    match find(GNU) {
        Some((.., advice)) => {
            Some(format!("bykey {command} has no {flag} as GNU {command} does; {advice}"))
        }
        None => find(OTHERS).map(|(.., advice)| format!("bykey {command} has no {flag}; {advice}")),
    }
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
