//! However a file is cut among workers and processes, it has the same rows and lines.

use bykey::Budget;
use fastrand::Rng;

use crate::script;
use crate::support::{Scratch, assert_same, budgets, run_in_process, seeds};
use crate::table::Table;

fn tiny(chunk: usize, workers: usize) -> Budget {
    Budget { chunk, ..budgets(workers)[1] }
}

/// Saves `text` as a plain and a compressed file, and returns their names.
fn save(scratch: &Scratch, text: &str) -> [&'static str; 2] {
    let mut packed = Vec::new();
    bykey::format::codec::Codec::Gzip.compress(text.as_bytes(), &mut packed).unwrap();
    scratch.write("in.csv", text);
    scratch.write("in.csv.gz", packed);
    ["@in.csv", "@in.csv.gz"]
}

#[test]
fn quoted_rows_survive_every_chunk_size() {
    let scratch = Scratch::new();
    for seed in seeds(130) {
        let mut random = Rng::with_seed(seed);
        let (rows, budget) =
            (random.usize(..40), tiny(1 + seed as usize % 130, random.usize(1..=4)));
        let table = Table::random(&mut random, rows);
        let end = ["\n", "\r\n", "\r"][random.usize(..3)];
        let text = table.text(end);
        for input in
            save(&scratch, if random.bool() { &text } else { &text[..text.len() - end.len()] })
        {
            for (job, expected) in [("cat --header", &table), ("sort -k key", &table.sorted())] {
                let line = format!("{job} {input} -o @out.csv");
                let context = format!("seed {seed}: {line}");
                run_in_process(&scratch, &line, budget).expect(&context);
                assert_same(&scratch.read("out.csv"), expected.text("\n").as_bytes(), &context);
            }
        }
    }
}

#[test]
fn processes_and_pipes_read_the_same_rows() {
    let (scratch, table) = (Scratch::new(), Table::random(&mut Rng::with_seed(1), 110_000));
    save(&scratch, &table.text("\r\n"));
    assert!(scratch.read("in.csv").len() > 2 << 20, "several splits");
    let (text, sorted) = (table.text("\n"), table.sorted().text("\n"));
    let lines = [
        ("bykey cat in.csv --header --processes 3 -w 2", &text),
        ("bykey sort in.csv -k key --processes 2 -w 1", &sorted),
        ("bykey sort in.csv.gz -k key --processes 2 -w 1", &sorted),
        ("cat in.csv | bykey sort --format csv -k key -w 3", &sorted),
        ("bykey cat --format csv --header --processes 2 < in.csv", &text),
    ];
    for (line, expected) in lines {
        assert_same(&script(&scratch, line).run().ok_bytes(), expected.as_bytes(), line);
    }
}

#[test]
fn padding_aligned_rows_keeps_their_order() {
    let scratch = Scratch::new();
    scratch.write("first.csv", "a,b,c,d,e,f,g,h,i,n,key\n");
    let rows: String = (0..300).map(|n| format!("k,{n}\n")).collect();
    for input in save(&scratch, &format!("key,n,a,b,c,d,e,f,g,h,i\n{rows}")) {
        let line = format!("sort @first.csv {input} -k key --select key,n -o @out.csv");
        run_in_process(&scratch, &line, tiny(50, 3)).unwrap();
        assert_eq!(scratch.text("out.csv"), format!("key,n\n{rows}"));
    }
}

#[test]
fn errors_name_the_line_on_which_the_row_begins() {
    let scratch = Scratch::new();
    let long = format!("a,1,\"{}\"", "long\n".repeat(300));
    let faults = [
        ("a,none,b", "not a number"),
        ("a,1,b,c", "past the header"),
        ("\"a\nb\"c,1,d", "not closed"),
        (&long, "longer than"),
        ("a,1,\"open\nto the end", "never closed"),
    ];
    for seed in seeds(100) {
        let mut random = Rng::with_seed(seed);
        let (mut table, at) = (Table::random(&mut random, 40), random.usize(..40));
        let (row, words) = faults[seed as usize % faults.len()];
        table.rows[at].1 = row.into();
        if words == "never closed" {
            table.rows.truncate(at + 1);
        }
        let budget = Budget { row: 1000, ..tiny(random.usize(1..200), random.usize(1..=4)) };
        for input in save(&scratch, &table.text(["\n", "\r\n"][random.usize(..2)])) {
            let line = format!("sort {input} -k n:num -o @out");
            let error = run_in_process(&scratch, &line, budget).unwrap_err().to_string();
            let place = error.split([':', ',']).nth(1).unwrap();
            assert_eq!(place, format!(" line {}", table.line_of(at)), "seed {seed}: {error}");
            assert!(error.contains(words), "seed {seed}: {error}");
        }
    }
}

#[test]
fn a_row_past_the_limit_is_refused_at_its_line() {
    let scratch = Scratch::new();
    scratch.write("in", format!("a\nb\n{}\nc\n", "x".repeat(9 << 20)));
    for line in ["bykey sort in -m 64M -w 2", "bykey sort -m 64M -w 2 < <(cat in)"] {
        script(&scratch, line).fails(1, &["line 3", "--memory"]);
    }
}
