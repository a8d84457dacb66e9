//! Answers the flags that people type from habit, GNU's and those of other tools, with bykey's spelling.

use std::ffi::OsString;
use std::path::Path;

use clap::error::{ContextKind, ContextValue, ErrorKind};

use super::commands::AggregateSpec;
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
    (
        "sort",
        &["--merge"],
        "leave it out, since sorting the files together gives the same rows as merging them",
    ),
    (
        "sort",
        &["-z", "--zero-terminated"],
        "a row must end in LF, CRLF or CR, so convert the input with tr '\\0' '\\n'",
    ),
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
    (
        "sort join group diff cat",
        &["--filter", "--if", "--query"],
        "write --where with a SQL condition, as in --where 'amount > 5'",
    ),
    (
        "sort join group diff cat",
        &["--add", "--compute", "--derive", "--mutate", "--with-column"],
        "write --set, as in --set 'total=price * quantity'",
    ),
    ("sort join group diff cat", &["--head", "--top"], "write --limit N"),
    ("join group diff cat", &["-n"], "write --limit N for the first N rows"),
    (
        "sort join group cat",
        &["--columns", "--cols", "--fields"],
        "write --select, as in --select id,name",
    ),
    ("sort join group diff cat", &["--pretty", "--table"], "write --output-format table"),
    (
        "group",
        &["--having"],
        "--where filters the input's rows; filter the groups with a second job, as in \
         | bykey cat --where 'count > 1', or with HAVING in bykey sql",
    ),
    (
        "join group diff",
        &["--sort", "--sort-by"],
        "the result is in key order; give it another with a second job, as in \
         | bykey sort -k count:num:desc, or with ORDER BY in bykey sql",
    ),
    ("sort", &["--sort", "--sort-by", "--order-by"], "write -k, as in -k amount:num:desc"),
    (
        "cat",
        &["--sort", "--sort-by", "--order-by", "-k"],
        "use bykey sort, which takes cat's flags too",
    ),
    ("group", &["--group-by"], "write -k, as in -k region"),
    (
        "group",
        &["--count", "--sum", "--mean", "--avg", "--min", "--max"],
        "write --agg, as in --agg count,sum:amount",
    ),
    ("sort", &["--distinct"], "write --unique"),
    ("cat", &["--distinct", "--unique"], "use bykey sort --unique"),
    ("join", &["--as-of"], "write --asof, as in --asof ts:time"),
];

/// Other tools' names for the aggregates of `--agg`, and bykey's.
const AGGREGATES: &[(&[&str], &str)] = &[
    (&["avg", "average"], "mean"),
    (&["std", "stdev", "sd", "stddev_samp", "sstdev"], "stddev"),
    (&["nunique", "n_unique", "unique", "countunique", "count_distinct"], "distinct"),
    (&["percentile", "quantile", "perc"], "p95"),
    (&["n", "size", "len"], "count"),
    (&["total"], "sum"),
];

/// How to write `spec` for `--agg`, if it is another tool's aggregate or a call as in SQL.
pub(super) fn aggregate_advice(spec: &str) -> Option<String> {
    let (function, column) =
        spec.trim_end_matches(')').split_once([':', '(']).unwrap_or((spec, "COL"));
    let function = function.trim().to_ascii_lowercase();
    let own = AGGREGATES.iter().find(|(others, _)| others.contains(&&*function)).map(|own| own.1);
    let advice = match (own.unwrap_or(&function), column.trim().split_once(' ')) {
        ("count", Some((word, column))) if word.eq_ignore_ascii_case("distinct") => {
            format!("distinct:{column}")
        }
        ("count", _) if matches!(column, "*" | "" | "COL") => "count".into(),
        (function, _) => format!("{function}:{column}"),
    };
    // A name that is no aggregate here either gets the list of those that are.
    (own.is_some()
        || (spec.contains('(') && !advice.contains('(') && advice.parse::<AggregateSpec>().is_ok()))
    .then(|| format!("write {advice}"))
}

/// What to say instead of clap's `error`, if that is about another tool's flag in `command`, or a missing one.
pub(super) fn advice(command: &str, error: &clap::Error, words: &[OsString]) -> Option<String> {
    let flag = match (error.kind(), error.get(ContextKind::InvalidArg)) {
        (ErrorKind::UnknownArgument, Some(ContextValue::String(flag))) => flag.as_str(),
        // Help that stood in for a sort by size would pass for its result.
        (ErrorKind::DisplayHelp, _)
            if words.iter().all(|word| word != "--help") && (words.len() > 1 || is_piped()) =>
        {
            "-h"
        }
        (ErrorKind::InvalidSubcommand, _) => return other_command(command),
        (ErrorKind::MissingRequiredArgument, Some(ContextValue::Strings(missing)))
            if command == "group" =>
        {
            return missing_from_group(missing).map(Into::into);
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

/// What to type instead of `word`, if that is another tool's command or a query.
fn other_command(word: &str) -> Option<String> {
    let lower = word.to_lowercase();
    let instead = match lower.split_whitespace().collect::<Vec<_>>()[..] {
        ["select" | "with" | "from" | "describe", _, ..] => {
            return Some("a query needs the command sql before it: bykey sql QUERY".into());
        }
        ["head" | "view" | "show"] => "cat FILE --limit 10",
        ["describe" | "schema" | "headers" | "columns"] => "sql \"describe 'FILE'\"",
        ["count" | "wc"] => "group FILE --agg count",
        ["convert"] => "cat FILE -o OUTPUT.parquet",
        ["filter" | "where"] => "cat FILE --where 'amount > 5'",
        ["select" | "cut"] => "cat FILE --select id,name",
        ["uniq" | "dedup" | "distinct"] => "sort FILE --unique",
        ["query"] => "sql QUERY",
        _ => return None,
    };
    Some(format!("bykey has no command {word}; write bykey {instead}"))
}

/// What to say if a `group` lacks its reducer or its key. clap names what is `missing`.
fn missing_from_group(missing: &[String]) -> Option<&'static str> {
    let lacks = |flag: &str| missing.iter().any(|own| own.contains(flag));
    if lacks("--agg") {
        return Some(
            "bykey group needs to know what to write for each group; give one of these:
  --agg count,sum:COL   the group's key and its aggregates
  --first N             the group's first N rows
  --exec COMMAND        what a reducer command prints, as in Hadoop Streaming",
        );
    }
    lacks("--key").then_some("--first and --exec need a key to group by; give -k, as in -k region")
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
