//! Random tables through every pair of formats, and with any workers and memory.

use fastrand::Rng;

use crate::support::{Scratch, assert_same, budgets, run_in_process, seeds};
use crate::table::Table;

const FORMATS: [&str; 6] = ["csv", "parquet", "arrow", "arrows", "jsonl", "jsonl.gz"];

#[test]
fn rows_survive_every_pair_of_formats() {
    for seed in seeds(2) {
        let (scratch, random) = (Scratch::new(), &mut Rng::with_seed(seed));
        let rows = [130, 1, 64][seed as usize % 3];
        let Table { csv, schema } = Table::random(random, rows);
        scratch.write("in.csv", &csv);
        let copy = |command: &str, from: &str, to: &str| {
            // Parquet and Arrow have their own types.
            let types = if from.contains("csv") || from.contains("json") {
                format!("--header --schema {schema}")
            } else {
                String::new()
            };
            let line = format!("{command} @{from} {types} -o @{to}");
            run_in_process(&scratch, &line, budgets(2)[1])
                .unwrap_or_else(|error| panic!("seed {seed}: {line}: {error}"));
        };
        for first in FORMATS {
            copy("cat", "in.csv", &format!("first.{first}"));
            for second in FORMATS {
                let command = if random.bool() { "cat" } else { "sort -k n:num" };
                copy(command, &format!("first.{first}"), &format!("second.{second}"));
                copy("cat", &format!("second.{second}"), "out.csv");
                assert_same(
                    &scratch.read("out.csv"),
                    csv.as_bytes(),
                    &format!("seed {seed}: {command}, {first} to {second}"),
                );
            }
        }
    }
}

#[test]
fn the_bytes_do_not_depend_on_workers_or_memory() {
    for seed in seeds(1) {
        let (scratch, table) = (Scratch::new(), Table::random(&mut Rng::with_seed(seed), 14_000));
        scratch.write("in.csv", &table.csv);
        let jobs = [
            ("cat @in.csv --header".into(), "guessed.parquet"),
            (format!("cat @in.csv --header --schema {}", table.schema), "typed.parquet"),
            ("sort @typed.parquet -k c0,n:desc --compress zstd".into(), "sorted.parquet"),
            ("join @typed.parquet @sorted.parquet -k n".into(), "joined.arrow"),
            ("cat @typed.parquet".into(), "lines.jsonl.gz"),
        ];
        for (job, name) in jobs {
            let written = |budget| {
                run_in_process(&scratch, &format!("{job} -o @{name}"), budget).expect(&job);
                scratch.read(name)
            };
            assert!(written(budgets(3)[2]) == written(budgets(1)[0]), "seed {seed}: {job}");
        }
        scratch.bykey("cat typed.parquet -o out.csv").ok();
        assert_same(&scratch.read("out.csv"), table.csv.as_bytes(), "several blocks");
    }
}

#[test]
fn parts_are_the_same_from_several_processes() {
    let (scratch, table) = (Scratch::new(), Table::random(&mut Rng::with_seed(7), 2000));
    scratch.write("in.csv", &table.csv);
    let job = "sort in.csv -k n:num --cuts 10,1500,9000 --output-format parquet";
    scratch.bykey(&format!("{job} -o one -w 1")).ok();
    scratch.bykey(&format!("{job} -o two -w 2 --processes 2")).ok();
    assert!(scratch.parts("one") == scratch.parts("two"));
    let part = |part| format!("one/part-r-0000{part}");
    assert_eq!([0, 1, 2, 3].map(|own| crate::rows(&scratch, &part(own)).len()), [10, 1490, 500, 0]);
    assert_eq!(crate::columns(&scratch, &part(3)), crate::columns(&scratch, &part(0)));
}
