//! Under `--follow`, a random query's changes add up to its batch result on each epoch's windows.
//!
//! `SEEDS=FROM..TO cargo test --test sql live` runs more of them.

use std::time::Duration;

use fastrand::Rng;

use crate::generator::{Case, Table};
use crate::random::{
    Rows, assert_rows, bound, by_value, for_each_case, has_free_order, parse, sorted, write_tables,
};
use crate::support::{Scratch, budgets, run_in_process};

/// A window may have too few values to show these types.
const TYPES: &str = "--header --schema id:bigint,a:bigint,b:bigint,d:decimal(12,2),s:string,z:string,\
    dt:date,ts:timestamp,w:decimal(38,0)";

const ALL: usize = usize::MAX;

/// A table of a live job.
struct LiveTable {
    name: &'static str,
    is_constant: bool,
    window: usize,
    /// The rows of each epoch that the table has.
    epochs: Vec<Option<Table>>,
}

impl LiveTable {
    /// Epochs whose rows are drawn from `table`. The first may be `table` itself.
    fn new(table: &Table, epochs: usize, starts_whole: bool, rng: &mut Rng) -> Self {
        let (name, rows, mut next_id) = (table.name, &table.rows, table.rows.len());
        let epoch = |epoch: usize| {
            if epoch == 0 && starts_whole {
                return Some(Table { name, rows: rows.clone() });
            }
            let count = if rows.is_empty() { 0 } else { rng.usize(..=rows.len() / 3 + 1) };
            let row = |_| {
                let mut row = rows[rng.usize(..rows.len())].clone();
                (row[0], next_id) = (Some(next_id.to_string()), next_id + 1);
                row
            };
            let rows = (0..count).map(row).collect();
            (epoch == epochs - 1 || rng.u8(..5) > 0).then_some(Table { name, rows })
        };
        Self { name, is_constant: false, window: ALL, epochs: (0..epochs).map(epoch).collect() }
    }

    /// Writes its files, and returns its path.
    fn write(&self, scratch: &Scratch) -> String {
        let dir = format!("live/{}", self.name);
        for (name, rows) in self.epochs.iter().enumerate() {
            let Some(rows) = rows else { continue };
            if self.is_constant {
                scratch.write(&format!("{dir}/part.csv"), rows.csv());
            } else {
                scratch.write(&format!("{dir}/{name}/part.csv"), rows.csv());
                scratch.write(&format!("{dir}/{name}/_SUCCESS"), "");
            }
        }
        scratch.path(&dir).display().to_string()
    }

    /// Its rows once `epoch` has run.
    fn held(&self, epoch: usize) -> Table {
        let past = Vec::from_iter(self.epochs.iter().take(epoch + 1).flatten());
        let held = &past[past.len().saturating_sub(self.window)..];
        Table { name: self.name, rows: held.iter().flat_map(|own| own.rows.clone()).collect() }
    }
}

#[test]
fn changes_add_up_to_the_batch_result() {
    for_each_case(80, |seed, case| {
        let (scratch, rng) = (Scratch::new(), &mut Rng::with_seed(seed));
        write_tables(&scratch, &case.tables);
        let (plan, _) = bound(&scratch, &case.sql);
        let files = Vec::from_iter(plan.scans().iter().map(|scan| scan.input.name()));
        let is_read = |name: &str| files.iter().any(|file| file.ends_with(&format!("/{name}.csv")));
        let Some(followed) = case.tables.iter().rfind(|table| is_read(table.name)) else {
            return false;
        };

        let (epochs, guesses_types, is_snapshot) = (rng.usize(2..=5), rng.bool(), rng.u8(..4) == 0);
        let (mut tables, mut views) = (Vec::new(), String::new());
        for table in &case.tables {
            let mut live = LiveTable::new(table, epochs, guesses_types, rng);
            if table.name != followed.name && rng.u8(..4) == 0 {
                live.is_constant = true;
                live.epochs = vec![Some(Table { name: table.name, rows: table.rows.clone() })];
            } else {
                live.window = [ALL, 1, 2, 3][rng.usize(..4)];
            }
            let path = live.write(&scratch);
            if live.window != ALL && is_read(table.name) {
                let rows = format!("select * from read('{path}', window => {})", live.window);
                views += &format!("create view {} as {rows};\n", table.name);
            }
            tables.push(live);
        }
        let flags = [
            if guesses_types { "" } else { TYPES },
            if is_snapshot { "--snapshot" } else { "" },
            if !is_snapshot && rng.u8(..4) == 0 { "--parts 3" } else { "" },
        ];
        scratch.write("live.sql", views + &case.sql);
        let job =
            format!("sql -f @live.sql --tables @live --follow -q -o @out {}", flags.join(" "));
        follow(&scratch, &job, epochs, seed % 10 == 0, rng);
        let is_open = case.depends_on_order && has_free_order(&plan);
        let expected = if is_open { first_snapshot } else { batch_result };
        compare(&scratch, case, &tables, is_snapshot, expected);
        true
    });
}

/// Runs the `job` through its `epochs`, with a restart at one of them. If it `is_killed`, it runs on
/// several processes, and is first stopped at random moments.
fn follow(scratch: &Scratch, job: &str, epochs: usize, is_killed: bool, rng: &mut Rng) {
    for until in [rng.usize(..epochs), epochs - 1] {
        let (job, workers) = (format!("{job} --until {until}"), rng.usize(1..=3));
        if !is_killed {
            run_in_process(scratch, &job, budgets(workers)[rng.usize(..5)]).unwrap();
            continue;
        }
        let job = job.replace('@', "");
        let program =
            |processes| scratch.bykey(&format!("{job} -w {workers} --processes {processes}"));
        let killed = program(rng.usize(1..=2)).start();
        std::thread::sleep(Duration::from_millis(rng.u64(..200)));
        drop(killed);
        program(rng.usize(2..=3)).ok();
    }
}

fn batch_result(query: &str, tables: &[Table]) -> Vec<u8> {
    let scratch = Scratch::new();
    write_tables(&scratch, tables);
    let job = format!("sql {query} --tables @tables {TYPES} -o @out.csv");
    run_in_process(&scratch, &job, budgets(1)[0]).unwrap();
    scratch.read("out.csv")
}

/// Stands in for the batch result where that depends on the order of a join's rows, which a batch job
/// chooses by the sizes of its inputs.
fn first_snapshot(query: &str, tables: &[Table]) -> Vec<u8> {
    let scratch = Scratch::new();
    for table in tables {
        scratch.write(&format!("tables/{}/1/part.csv", table.name), table.csv());
        scratch.write(&format!("tables/{}/1/_SUCCESS", table.name), "");
    }
    let job = format!("sql {query} --tables @tables {TYPES} --follow --snapshot --until 1 -o @out");
    run_in_process(&scratch, &job, budgets(1)[0]).unwrap();
    scratch.parts("out/1").concat()
}

/// Checks each epoch in `out` against the `expected` result on the windows of the `tables`.
fn compare(
    scratch: &Scratch,
    case: &Case,
    tables: &[LiveTable],
    is_snapshot: bool,
    expected: fn(&str, &[Table]) -> Vec<u8>,
) {
    let query = shlex::try_quote(&case.sql).unwrap();
    let (mut rows, mut has_run) = (Rows::new(), false);
    for epoch in 0..tables.iter().map(|table| table.epochs.len()).max().unwrap() {
        // An epoch that none of the query's tables has changes nothing.
        has_run = scratch.path(&format!("out/{epoch}")).exists();
        if !has_run {
            continue;
        }
        let parts = scratch.parts(&format!("out/{epoch}"));
        let written = parts.iter().flat_map(|part| parse(part).into_iter().skip(1));
        if is_snapshot {
            rows = by_value(case, written.collect());
        } else {
            apply(case, written.collect(), &mut rows);
        }
        let held = Vec::from_iter(tables.iter().map(|table| table.held(epoch)));
        let expected = by_value(case, parse(&expected(&query, &held)).split_off(1));
        if is_snapshot && case.is_sorted {
            assert_rows(&rows, &expected, &format!("the snapshot of epoch {epoch}"));
        } else {
            assert_rows(&sorted(rows.clone()), &sorted(expected), &format!("epoch {epoch}"));
        }
    }
    assert!(has_run, "the last epoch is missing");
}

/// Adds one epoch's `changes` to `rows`.
fn apply(case: &Case, mut changes: Rows, rows: &mut Rows) {
    let counts =
        Vec::from_iter(changes.iter_mut().map(|row| row.remove(0).parse::<i64>().unwrap()));
    let mut changes = Vec::from_iter(counts.into_iter().zip(by_value(case, changes)));
    changes.sort_by_key(|change| -change.0);
    for (count, row) in changes {
        assert_ne!(count, 0, "{row:?}");
        rows.extend((0..count).map(|_| row.clone()));
        for _ in count..0 {
            let at = rows.iter().position(|own| *own == row);
            rows.swap_remove(at.unwrap_or_else(|| panic!("{row:?} is removed, and was not there")));
        }
    }
}
