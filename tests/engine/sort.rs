//! `bykey sort` is a stable sort of rows held in a vector.

use crate::cells::{pick, text};
use crate::parts::{Parts, Written};
use crate::support::{Scratch, assert_same, budgets, run_in_process, seeds};
use crate::table::{Case, Row};

/// Applies `--unique` and `--limit` at random to `sorted`, and returns the flags.
fn thin<T>(case: &mut Case, sorted: &mut Vec<T>, same: fn(&mut T, &mut T) -> bool) -> String {
    let mut flags = String::new();
    if case.rng.u8(..4) == 0 {
        sorted.dedup_by(same);
        flags += " --unique";
    }
    if case.rng.u8(..4) == 0 {
        let limit = pick(&mut case.rng, &[0, 1, 7, 200, 100_000]);
        sorted.truncate(limit);
        flags += &format!(" --limit {limit}");
    }
    flags
}

#[test]
fn sorts_by_keys() {
    for seed in seeds(250) {
        let mut case = Case::new(seed);
        let table = case.table("a", 600);
        case.save("in", &table);
        let mut sorted: Vec<&Row> = table.rows.iter().collect();
        sorted.sort_by_cached_key(|row| row.rank());
        let mut flags = thin(&mut case, &mut sorted, |a, b| a.rank() == b.rank());
        let parts =
            if flags.contains("--limit") { Parts::OneFile } else { Parts::random(&mut case) };

        let selection = (case.rng.u8(..4) == 0).then(|| {
            // Only under a header does a ragged row have all its cells.
            let width = table.names.len() - usize::from(!case.has_header);
            let mut columns = vec![table.id_column];
            columns.extend((0..case.rng.usize(..3)).map(|_| case.rng.usize(..width)));
            case.rng.shuffle(&mut columns);
            let names: Vec<_> = columns.iter().map(|&at| case.refer(&table.names, at)).collect();
            flags += &format!(" --select {}", names.join(","));
            columns
        });
        let line = |row: &Row| match &selection {
            Some(columns) => case.line(columns.iter().map(|&at| row.cell(at))),
            None => case.line(row.cells.clone()),
        };
        let expected: Vec<Written> = sorted.iter().map(|&row| (row, line(row))).collect();
        let columns = selection.clone().unwrap_or((0..table.names.len()).collect());
        let header = case.header(columns.iter().map(|&at| table.names[at].clone()));
        let command = format!("sort @in -k {} {flags}", case.key_flag(&table));
        parts.check(seed, &case, &command, &header, &expected);
    }
}

#[test]
fn sorts_whole_lines() {
    for seed in seeds(100) {
        let mut case = Case::new(seed);
        let prefix = pick(&mut case.rng, &["", "a shared prefix\twith a tab in it "]);
        let count = pick(&mut case.rng, &[0, 1, 50, 1500]);
        let mut lines: Vec<_> = (0..count).map(|_| text(&mut case.rng, prefix, false)).collect();
        let ended = |lines: &[Vec<u8>]| -> Vec<_> {
            lines.iter().map(|line| [line, &b"\n"[..]].concat()).collect()
        };
        case.save_lines("in", b"", &ended(&lines));
        lines.sort();
        let line = format!("sort @in -o @out {}", thin(&mut case, &mut lines, |a, b| a == b));
        let context = format!("seed {seed}: {line}\n{:?}", case.budget);
        run_in_process(&case.scratch, &line, case.budget).expect(&context);
        assert_same(&case.scratch.read("out"), &ended(&lines).concat(), &context);
    }
}

#[test]
fn sampled_parts_are_balanced_however_the_input_is_ordered() {
    const ROWS: usize = 30_000;
    let ascending: Vec<String> = (0..ROWS).map(|number| format!("{number}\n")).collect();
    let mut shuffled = ascending.clone();
    fastrand::Rng::with_seed(1).shuffle(&mut shuffled);
    // Rows grow longer, so that a sample taken by bytes alone would lean to the end.
    let widening = (0..ROWS).map(|number| format!("{number}\t{:1$}\n", "", number / 100)).collect();
    for (nth, lines) in [ascending, shuffled, widening].iter().enumerate() {
        for (parts, way) in [(3, "<in"), (16, "in"), (7, "<(cat in)"), (5, "<(gzip -1 <in)")] {
            let scratch = Scratch::new();
            scratch.write("in", lines.concat());
            scratch.shell(&format!("$BYKEY sort -k 1:num --parts {parts} -o out {way}")).ok();
            let rows: Vec<_> =
                scratch.text_parts("out").iter().map(|part| part.lines().count()).collect();
            assert_eq!(rows.iter().sum::<usize>(), ROWS);
            assert!(rows.iter().all(|rows| rows * parts * 4 <= ROWS * 5), "{nth} {way}: {rows:?}");
        }
    }
}

#[test]
fn the_first_bad_cell_is_placed_wherever_splits_fall() {
    for seed in seeds(40) {
        let mut case = Case::new(seed);
        let mut lines = vec![b"name\t12\n".to_vec(); 900];
        let bad = case.rng.usize(..lines.len());
        lines[bad] = b"name\t12x\n".into();
        case.scratch.write("in", lines.concat());
        case.scratch.write("out", "old");
        let error = run_in_process(&case.scratch, "sort @in -k 2:num -o @out", case.budget);
        let error = error.unwrap_err().to_string();
        assert!(error.contains(&format!("in, line {}, column 2", bad + 1)), "{seed}: {error}");
        assert_eq!(case.scratch.text("out"), "old");
    }
}

#[test]
fn bad_rows_are_set_aside_in_input_order() {
    let scratch = Scratch::new();
    let row =
        |number: usize| format!("{}{number}\n", if number.is_multiple_of(7) { "x" } else { "" });
    scratch.write("in", (0..2000).rev().map(row).collect::<String>());
    for budget in (1..=4).flat_map(budgets) {
        run_in_process(&scratch, "sort @in -k 1:num -o @out --bad-rows @bad", budget).unwrap();
        let good: String = (0..2000).map(row).filter(|row| !row.starts_with('x')).collect();
        let bad: String = (0..2000).step_by(7).rev().map(row).collect();
        assert_same(&scratch.read("out"), good.as_bytes(), &format!("{budget:?}"));
        assert_same(&scratch.read("bad"), bad.as_bytes(), &format!("{budget:?}"));
    }
}

#[test]
fn integer_rows_sort_alike_whatever_interrupts_them() {
    for seed in seeds(40) {
        let mut rng = fastrand::Rng::with_seed(seed);
        let mut rows: Vec<(i64, String)> = Vec::new();
        for id in 0..rng.usize(..900) {
            let number = rng.i64(..) >> rng.u32(4..64);
            let (cell, rest) = match rng.u8(..100) {
                0 => (format!("{number}.0"), String::new()),
                1 => (format!("{number:+05}"), String::new()),
                2 => (number.to_string(), "x".repeat(5000)),
                _ => (number.to_string(), String::new()),
            };
            rows.push((number, format!("{id}{rest}\t{cell}\n")));
        }
        let scratch = Scratch::new();
        scratch.write("in", rows.iter().map(|row| &*row.1).collect::<String>());
        rows.sort_by_key(|row| std::cmp::Reverse(row.0));
        let budget = budgets(rng.usize(1..=4))[rng.usize(..5)];
        run_in_process(&scratch, "sort @in -k 2:num:desc -o @out", budget).unwrap();
        let expected: String = rows.into_iter().map(|row| row.1).collect();
        assert_same(&scratch.read("out"), expected.as_bytes(), &format!("seed {seed}"));
    }
}
