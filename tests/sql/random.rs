//! Random queries give the model's rows, and the same bytes however they run.
//!
//! `SEEDS=FROM..TO cargo test --test sql random` runs more of them.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use bigdecimal::BigDecimal;
use bykey::expr::Expr;
use bykey::plan::{JoinOrder, Plan, TableScan, optimize};
use bykey::sql::{Catalog, bind};
use bykey::{Budget, Job, Running};

use crate::generator::{Case, Kind, Table};
use crate::model;
use crate::support::{Scratch, assert_same, budgets, run_in_process, seeds};

pub type Rows = Vec<Vec<String>>;

#[test]
fn queries_give_the_rows_of_the_model() {
    for_each_case(200, |seed, case| {
        let scratch = Scratch::new();
        write_tables(&scratch, &case.tables);
        let line =
            format!("sql {} --tables @tables -o @out.csv", shlex::try_quote(&case.sql).unwrap());
        let run = |budget: Budget, flags: &str| {
            run_in_process(&scratch, &format!("{line} {flags}"), budget).unwrap();
            scratch.read("out.csv")
        };
        let bytes = run(budgets(1)[0], "--workers 1");

        let (plan, columns) = bound(&scratch, &case.sql);
        let expected = optimized_rows(case, &plan, &columns);
        let actual = by_value(case, parse(&bytes).split_off(1));
        expected.iter().for_each(|expected| assert_rows(&actual, expected, "the engine"));

        let mut ways = Vec::new();
        for (workers, flags) in [(3, ""), (1, ""), (3, "--bad-rows @bad.csv")] {
            ways.extend(budgets(workers).map(|own| (own, format!("--workers {workers} {flags}"))));
        }
        // One case in sixteen runs in every way, and each of the others in one.
        for (_, (budget, flags)) in (1..).zip(ways).filter(|way| [0, way.0].contains(&(seed % 16)))
        {
            assert_same(&run(budget, &flags), &bytes, &format!("{flags} {budget:?}"));
        }
        if seed % 11 == 0 {
            let program = scratch.bykey("sql --tables tables --processes 2 -o out.csv --quiet");
            program.arg(&case.sql).ok();
            assert_same(&scratch.read("out.csv"), &bytes, "--processes 2");
        }
        expected.is_some()
    });
}

/// Some rules of the optimizer pay only on large files. The model runs their plans on the small tables.
#[test]
fn plans_for_large_tables_give_the_rows_of_the_model() {
    let scratch = Scratch::new();
    let table = |(name, rows)| Table::with_rows(name, rows, &mut fastrand::Rng::with_seed(1));
    write_tables(&scratch, &[("t", 150_000), ("u", 60_000), ("v", 20)].map(table));
    let (all, _) = bound(&scratch, "select 1 from t, u, v");
    for_each_case(500, |_, case| {
        let scratch = Scratch::new();
        write_tables(&scratch, &case.tables);
        let (mut plan, columns) = bound(&scratch, &case.sql);
        replace_scans(&mut plan, &all.scans());
        optimized_rows(case, &plan, &columns).is_some()
    });
}

/// Has `plan` read the files of the same names in `others`, which are then sampled only once.
fn replace_scans(plan: &mut Plan, others: &[&TableScan]) {
    let file = |scan: &TableScan| scan.input.name().rsplit('/').next().map(String::from);
    match plan {
        Plan::Scan(scan) => {
            let other = others.iter().find(|other| file(other) == file(scan)).unwrap();
            *scan = TableScan { relation: scan.relation, ..TableScan::clone(other) };
        }
        Plan::Shared(shared) => replace_scans(Arc::make_mut(&mut shared.input), others),
        _ => plan.inputs_mut().into_iter().for_each(|input| replace_scans(input, others)),
    }
}

/// Checks every case, and then names those that fail, with the shortest queries first. `check` says
/// whether it could compare the case, which it must for most.
pub fn for_each_case(count: u64, check: impl Fn(u64, &Case) -> bool) {
    let (mut failures, mut modelled) = (Vec::new(), 0);
    for seed in seeds(count) {
        let case = Case::new(seed);
        let checked = || modelled += usize::from(check(seed, &case));
        if let Err(panic) = catch_unwind(AssertUnwindSafe(checked)) {
            let problem = panic.downcast_ref::<String>().map_or("a panic", String::as_str);
            failures.push((case.sql.len(), format!("seed {seed}: {}\n{problem}\n", case.sql)));
        }
    }
    failures.sort();
    let shortest = Vec::from_iter(failures.iter().take(10).map(|failure| &*failure.1));
    assert!(failures.is_empty(), "{} cases fail:\n{}", failures.len(), shortest.join("\n"));
    println!("{modelled} of {} cases were compared", seeds(count).count());
    assert!(modelled >= seeds(count).count() * 8 / 10);
}

pub fn write_tables(scratch: &Scratch, tables: &[Table]) {
    for table in tables {
        scratch.write(&format!("tables/{}.csv", table.name), table.csv());
    }
}

/// The plan of a query before it is optimized, and the output's columns.
pub fn bound(scratch: &Scratch, query: &str) -> (Plan, Vec<Expr>) {
    let catalog = Catalog { directories: vec![scratch.path("tables")], ..Catalog::default() };
    let running = Running { workers: Some(1), ..Running::default() };
    let statement = Job::run(&running, |job| bind(job, query, &catalog)).unwrap();
    (statement.plan, statement.named_columns.iter().map(|column| column.output()).collect())
}

/// The model's rows for the optimized `plan`, once they are known to be those of `plan` itself.
fn optimized_rows(case: &Case, plan: &Plan, columns: &[Expr]) -> Option<Rows> {
    let evaluate = |plan: &Plan| {
        let texts =
            |row: &model::Row| columns.iter().map(|own| row.value(own).to_string()).collect();
        Some(by_value(case, model::rows(plan, &case.tables)?.iter().map(texts).collect()))
    };
    let (plain, optimized) = (evaluate(plan)?, evaluate(&optimize(plan.clone(), columns))?);
    if !has_free_order(plan) || (case.is_sorted && !case.depends_on_order) {
        assert_rows(&optimized, &plain, "the optimizer");
    } else if !case.depends_on_order {
        assert_rows(&sorted(optimized.clone()), &sorted(plain), "the optimizer");
    }
    Some(optimized)
}

/// Whether the optimizer may change the order of some rows of `plan`.
pub fn has_free_order(plan: &Plan) -> bool {
    let mut found = false;
    plan.visit(&mut |node| {
        found |= matches!(node, Plan::Join(join) if join.order == JoinOrder::Any);
    });
    found
}

pub fn sorted(mut rows: Rows) -> Rows {
    rows.sort();
    rows
}

/// Spells equal numbers alike. SQL does not say whether the least of `1.5` and `1.50` has a zero.
pub fn by_value(case: &Case, mut rows: Rows) -> Rows {
    for (cell, kind) in rows.iter_mut().flat_map(|row| row.iter_mut().zip(&case.kinds)) {
        if let (Kind::Integer | Kind::Decimal | Kind::Wide | Kind::Ratio, Ok(number)) =
            (kind, cell.parse::<BigDecimal>())
        {
            *cell = number.normalized().to_plain_string();
        }
    }
    rows
}

pub fn assert_rows(actual: &Rows, expected: &Rows, suspect: &str) {
    let lines = |rows: &Rows| {
        String::from_iter(rows.iter().map(|row| format!("{row:?}\n").replace('"', "'")))
    };
    assert_same(lines(actual).as_bytes(), lines(expected).as_bytes(), suspect);
}

/// The cells of some CSV.
pub fn parse(csv: &[u8]) -> Rows {
    let (mut rows, mut row, mut cell) = (Vec::new(), Vec::new(), String::new());
    let (mut is_quoted, mut previous) = (false, '\n');
    for next in str::from_utf8(csv).unwrap().chars() {
        match next {
            '"' => {
                cell.extend((!is_quoted && previous == '"').then_some('"'));
                is_quoted = !is_quoted;
            }
            ',' | '\n' if !is_quoted => {
                row.push(std::mem::take(&mut cell));
                rows.extend((next == '\n').then(|| std::mem::take(&mut row)));
            }
            _ => cell.push(next),
        }
        previous = next;
    }
    rows
}
