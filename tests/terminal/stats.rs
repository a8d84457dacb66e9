use serde_json::Value;

use crate::support::Scratch;

/// 60,000 orders of 1,000 users, of whom the 500 with even numbers are known, in 10 cities.
fn shop() -> Scratch {
    let scratch = Scratch::new();
    let orders = (0..60_000).map(|order| format!("{},{}\n", order % 1000, order / 1000));
    scratch.write("orders.csv", "buyer,amount\n".to_owned() + &orders.collect::<String>());
    let users = (0..500).map(|user| format!("{},c{}\n", 2 * user, user % 10));
    scratch.write("users.csv", "id,city\n".to_owned() + &users.collect::<String>());
    scratch
}

fn read_stats(scratch: &Scratch) -> Value {
    serde_json::from_slice(&scratch.read("stats")).unwrap()
}

fn operators(stats: &Value) -> &[Value] {
    stats["operators"].as_array().unwrap()
}

/// Each operator's first word, and its rows.
fn rows(stats: &Value) -> String {
    let line = |operator: &Value| {
        let word = operator["name"].as_str().unwrap().split([' ', ':']).next().unwrap();
        format!("{word} {}", operator["rows"])
    };
    Vec::from_iter(operators(stats).iter().map(line)).join(", ")
}

/// The operator `id` and those below it, as `--explain` prints a plan.
fn tree(stats: &Value, id: &Value, depth: usize) -> String {
    let operator = operators(stats).iter().find(|own| own["id"] == *id).unwrap();
    let inputs = operator["inputs"].as_array().unwrap().iter();
    let below: String = inputs.map(|input| tree(stats, input, depth + 1)).collect();
    format!("{}{}\n{below}", "  ".repeat(depth), operator["name"].as_str().unwrap())
}

#[test]
fn a_querys_operators_have_their_rows_however_it_runs() {
    let query = "select city, count(*) from 'orders.csv' join 'users.csv' on buyer = id \
                 where amount < 15 group by city having city <> 'c3' or count(*) = 0 order by 2, 1 desc";
    let scratch = shop();
    for flags in ["-w 1", "-w 3", "-w 2 --processes 2", "-w 2 --bad-rows bad"] {
        scratch.bykey(&format!("sql -o out.csv --stats stats {flags}")).arg(query).ok();
        let stats = read_stats(&scratch);
        assert_eq!(
            rows(&stats),
            "Write 9, Sort 9, Filter 9, Aggregate 10, Inner 7500, Filter 15000, Scan 60000, Scan 500",
            "{flags}"
        );
        let seconds = |at: usize| operators(&stats)[at]["seconds"].as_f64().unwrap();
        // The write, and the filter and the scan of the orders. Others give up an estimate of their time.
        assert!([0, 5, 6].iter().all(|&at| seconds(at) > 0.0), "{stats}");
        assert!((0..8).all(|at| seconds(at) >= 0.0), "{stats}");
        let totals = &stats["totals"];
        assert_eq!([&totals["rows_read"], &totals["rows_written"]], [60_500, 9], "{flags}");
        let peaks = stats["peak_memory"].as_array().unwrap().iter();
        assert_eq!(totals["peak_memory"], peaks.map(|peak| peak.as_u64().unwrap()).sum::<u64>());
    }
}

#[test]
fn operators_are_named_as_explain_names_them() {
    let scratch = shop();
    for (job, expected) in [
        ("cat orders.csv", "Write 60000, Scan 60000"),
        ("cat orders.csv --where amount=7", "Write 1000, Filter 1000, Scan 60000"),
        ("sort orders.csv -k buyer --unique", "Write 1000, Sort 1000, Scan 60000"),
        (
            "join orders.csv users.csv -k buyer --right-key id",
            "Write 30000, Inner 30000, Reduce 30000, Scan 60000, Scan 500, Scan 500",
        ),
        (
            "join orders.csv users.csv -k buyer --right-key id --keep-order",
            "Write 30000, Inner 30000, Scan 60000, Scan 500",
        ),
    ] {
        let job = format!("{job} -q -w 2 -o out.parquet --stats stats");
        scratch.bykey(&job).ok();
        let stats = read_stats(&scratch);
        assert_eq!(rows(&stats), expected, "{job}");
        assert_eq!(tree(&stats, &1.into(), 0), scratch.bykey(&format!("{job} --explain")).ok());
    }
}

#[test]
fn a_graph_program_has_the_operators_of_its_dataflow() {
    let scratch = Scratch::new();
    scratch.write("events", "a\t2016-11-26 10:00\na\t2016-11-26 10:01\nb\t2016-11-26 10:00\n");
    let sessions = |flags: &str| {
        scratch.program(env!("CARGO_BIN_EXE_sessions"), &format!("events out {flags}")).ok()
    };
    let explained = sessions("--explain");
    for flags in ["-w 2", "-w 1 --processes 2"] {
        sessions(&format!("--stats stats {flags}"));
        let stats = read_stats(&scratch);
        assert_eq!(operators(&stats).len(), explained.lines().count());
        for (operator, line) in operators(&stats).iter().zip(explained.lines()) {
            let start = format!("{}  {}", operator["id"], operator["name"].as_str().unwrap());
            assert!(line.trim_start().starts_with(&start), "{line} is not {start}");
            assert!(operator["seconds"].as_f64().unwrap() >= 0.0);
        }
        let rows = rows(&stats);
        assert!(rows.starts_with("Source 3, "), "{rows}");
        assert!(rows.ends_with("Key 3, Exchange 3, Reduce 2, Route 2, Sink 2"), "{rows}");
    }
}

#[test]
fn a_live_job_has_the_operators_of_its_last_epoch_and_the_totals_of_all() {
    let scratch = Scratch::new();
    scratch.write("days/1/part", "a\nb\nb\n");
    scratch.write("days/2/part", "b\nc\n");
    scratch.write("days/1/_SUCCESS", "");
    scratch.write("days/2/_SUCCESS", "");
    scratch.bykey("group days -k 1 --agg count --follow --until 2 -o out --stats stats").ok();
    let stats = read_stats(&scratch);
    assert_eq!(rows(&stats), "Keep 3, Aggregate 3, Scan 2");
    assert_eq!(stats["totals"]["rows_read"], 5);
}
