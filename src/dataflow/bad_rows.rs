//! The account of the rows that `--bad-rows` sets aside: how many, why, and whether any row was good.
//!
//! It is kept for each mapper, and mappers are numbered in the order in which a graph adds them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::Increment;
use crate::files::input::RowLocation;
use crate::files::{Output, Rows};
use crate::format::text::Row;
use crate::runtime::Cluster;
use crate::{BadRow, Error, Result};

/// How many of a mapper's bad rows are reported with their reasons.
const EXAMPLES: usize = 3;

/// A chunk's position and a row's offset in it. However a job runs, these order rows alike.
type RowPosition = (u64, usize);

/// What the workers of one process set aside while they run one graph.
pub(super) struct BadRows {
    pub output: Output,
    mappers: Mutex<BTreeMap<usize, Account<Example>>>,
}

/// The rows that one mapper was given.
#[derive(Serialize, Deserialize)]
pub(super) struct Account<T> {
    rows: u64,
    rejected: u64,
    first: BTreeMap<RowPosition, T>,
}

impl<T> Default for Account<T> {
    fn default() -> Self {
        Self { rows: 0, rejected: 0, first: BTreeMap::new() }
    }
}

impl<T> Account<T> {
    fn keep(&mut self, position: RowPosition, example: T) {
        self.first.insert(position, example);
        if self.first.len() > EXAMPLES {
            self.first.pop_last();
        }
    }

    /// No row from this position on is among the first.
    fn bound(&self) -> RowPosition {
        self.first.keys().nth(EXAMPLES - 1).copied().unwrap_or((u64::MAX, usize::MAX))
    }

    fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.rejected += other.rejected;
        other.first.into_iter().for_each(|(position, example)| self.keep(position, example));
    }

    fn map<U>(&self, convert: impl Fn(&RowPosition, &T) -> U) -> Account<U> {
        let first = self.first.iter().map(|(at, example)| (*at, convert(at, example))).collect();
        Account { rows: self.rows, rejected: self.rejected, first }
    }
}

struct Example {
    /// Absent for a row that the graph itself has made.
    mark: Option<RowLocation>,
    why: BadRow,
}

/// An example as a message, with its row's file and line.
#[derive(Serialize, Deserialize)]
struct Reason {
    input: Option<String>,
    text: String,
}

impl Example {
    fn reason(&self) -> Reason {
        let (column, problem) = (self.why.column, without_own_flag(&self.why.problem));
        let placed = self.mark.as_ref().map(|mark| mark.error(column, problem).to_string());
        Reason {
            input: self.mark.as_ref().map(RowLocation::input),
            text: placed.unwrap_or_else(|| problem.to_owned()),
        }
    }
}

/// `problem` without a last clause that advises `--bad-rows`, where the user has given that or it cannot help.
pub(crate) fn without_own_flag(problem: &str) -> &str {
    let advice = problem.rfind([',', ';']).filter(|&at| problem[at..].contains("--bad-rows"));
    &problem[..advice.unwrap_or(problem.len())]
}

/// The bad rows of one chunk. They join the mapper's account at the chunk's end, so a row takes no lock.
pub(super) struct ChunkAccount<'a> {
    bad_rows: &'a BadRows,
    mapper: usize,
    account: Account<Example>,
    bound: RowPosition,
}

impl ChunkAccount<'_> {
    pub fn reject(&mut self, rows: &Rows, row: &Row<'_>, why: BadRow) {
        self.account.rejected += 1;
        let position = (rows.span.from, (row.position() - rows.span.from) as usize);
        if position < self.bound {
            self.account.keep(position, Example { mark: rows.mark(row), why });
            self.bound = self.bound.min(self.account.bound());
        }
    }

    /// Records a chunk of `rows` rows, and returns how many were rejected.
    pub fn close(self, rows: u64) -> u64 {
        let (mut mappers, rejected) =
            (self.bad_rows.mappers.lock().unwrap(), self.account.rejected);
        mappers.entry(self.mapper).or_default().add(Account { rows, ..self.account });
        rejected
    }
}

impl BadRows {
    pub fn new(output: Output) -> Self {
        Self { output, mappers: Mutex::default() }
    }

    pub fn entry(&self, mapper: usize) -> ChunkAccount<'_> {
        let bound = self.mappers.lock().unwrap().entry(mapper).or_default().bound();
        ChunkAccount { bad_rows: self, mapper, account: Account::default(), bound }
    }

    /// The accounts of all processes. Finding a line's number reads its file up to there, so the
    /// processes first agree on the rows to report.
    fn gather(&self, cluster: &Cluster) -> Result<BTreeMap<usize, Account<Option<Reason>>>> {
        let own = std::mem::take(&mut *self.mappers.lock().unwrap());
        let bare = own.iter().map(|(&mapper, account)| (mapper, account.map(|_, _| ())));
        let first = sum(cluster, bare.collect())?;
        let worded = own.iter().map(|(&mapper, account)| {
            let is_first = |at: &RowPosition| first[&mapper].first.contains_key(at);
            (mapper, account.map(|at, example| is_first(at).then(|| example.reason())))
        });
        sum(cluster, worded.collect())
    }
}

fn sum<T: Serialize + serde::de::DeserializeOwned>(
    cluster: &Cluster,
    own: BTreeMap<usize, Account<T>>,
) -> Result<BTreeMap<usize, Account<T>>> {
    let mut all = BTreeMap::<_, Account<T>>::new();
    for (mapper, account) in cluster.all_gather(&own)?.into_iter().flatten() {
        all.entry(mapper).or_default().add(account);
    }
    Ok(all)
}

/// Checks after each of a job's graphs that every mapper has had a good row.
///
/// Increments read one input between them. Once that has had a good row, an increment that has none
/// is only reported, as those rows would be in a single dataflow.
#[derive(Default)]
pub(super) struct Audit(BTreeMap<usize, MapperVerdict>);

enum MapperVerdict {
    Usable,
    AllBad { rows: u64, first: Reason },
}

impl Audit {
    /// Fails if a mapper has rejected all of its rows. Otherwise returns the report, if there is one,
    /// on the rows that are in the file `path`.
    pub fn review(
        &mut self,
        bad_rows: &BadRows,
        cluster: &Cluster,
        increment: Option<Increment>,
        path: &Path,
    ) -> Result<Option<String>> {
        if increment.is_none() {
            self.0.clear();
        }
        let is_repeat = increment.is_some_and(|increment| increment.is_repeat);
        let (mut rejected, mut reasons) = (0, String::new());
        for (mapper, account) in bad_rows.gather(cluster)? {
            rejected += account.rejected;
            reasons.extend(account.first.values().flatten().map(|it| format!("\n  {}", it.text)));
            // The rows of a repeat have passed this review before.
            if account.rows > account.rejected || (is_repeat && account.rows > 0) {
                self.0.insert(mapper, MapperVerdict::Usable);
            } else if let Some(first) = account.first.into_values().flatten().next()
                && let MapperVerdict::AllBad { rows, .. } =
                    self.0.entry(mapper).or_insert(MapperVerdict::AllBad { rows: 0, first })
            {
                *rows += account.rejected;
            }
        }
        if !is_repeat {
            self.0.values().try_for_each(MapperVerdict::check)?;
        }
        let report = || format!("{rejected} bad row(s) are in {}{reasons}", path.display());
        Ok((rejected > 0 && !is_repeat).then(report))
    }
}

impl MapperVerdict {
    fn check(&self) -> Result<()> {
        let Self::AllBad { rows, first } = self else { return Ok(()) };
        Err(Error::input(
            first.input.as_deref().unwrap_or("the rows that the graph passes to a mapper"),
            format!(
                "every row is bad ({rows} in all), and --bad-rows needs at least one good row; \
                 check the columns and their types. The first is {}",
                first.text
            ),
        ))
    }
}
