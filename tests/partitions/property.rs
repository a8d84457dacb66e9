//! Any job gives the same bytes on a partitioned table as on its rows in one flat file.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::support::{Scratch, assert_same, budgets, run_in_process, seeds};

const NULL: &str = "__HIVE_DEFAULT_PARTITION__";

/// Values of each partition column, as a directory and as a CSV spells them.
const DAYS: [(&str, &str); 5] =
    [("9", "9"), ("10", "10"), ("2.50", "2.50"), ("-1", "-1"), (NULL, "")];
const CITIES: [(&str, &str); 5] = [
    ("a b", "a b"),
    ("x%2Cy", "\"x,y\""),
    ("%22q%22", "\"\"\"q\"\"\""),
    ("..%2Fé", "../é"),
    (NULL, ""),
];

/// Writes the table `t`, and the same rows in the same order as `flat.csv`.
fn write_tables(scratch: &Scratch, random: &mut Rng) {
    let mut files = BTreeMap::new();
    for nth in 0..random.usize(3..9) {
        // The first file gives both columns a value, and so their order and types.
        let choices = if nth == 0 { 4 } else { 5 };
        let (day, city) = (DAYS[random.usize(..choices)], CITIES[random.usize(..choices)]);
        let mut path = vec![format!("day={}", day.0)];
        path.extend(random.bool().then(|| "more".into()));
        path.extend((city.0 != NULL || random.bool()).then(|| format!("city={}", city.0)));
        path.push(format!("{nth}.csv"));
        let count = [1, 2, 5, 700][random.usize(..4)];
        let note = ["", "plain", "\"two\nlines\""];
        let mut row =
            |_| format!("{},{},{}", random.u32(..9), random.i32(-50..50), note[random.usize(..3)]);
        files.insert(path, (Vec::from_iter((0..count).map(&mut row)), day.1, city.1));
    }
    let mut flat = "id,v,note,day,city\n".to_owned();
    for (path, (rows, day, city)) in files {
        scratch
            .write(&format!("t/{}", path.join("/")), format!("id,v,note\n{}\n", rows.join("\n")));
        flat.extend(rows.iter().map(|row| format!("{row},{day},{city}\n")));
    }
    scratch.write("flat.csv", flat);
}

fn condition(random: &mut Rng, table: &str, depth: usize) -> String {
    const LEAVES: [&str; 12] = [
        "#day = 9",
        "#day > 2.5",
        "#day in (10, -1)",
        "#day is null",
        "#day + 1 between 0 and 4",
        "coalesce(#day, 0) < 3",
        "#city = 'a b'",
        "#city like '%y'",
        "#city is not null",
        "length(#city) = #day - 6",
        "#v > 0",
        "#v < #day",
    ];
    let choice = if depth == 0 { 3 } else { random.usize(..5) };
    let mut inner = || condition(random, table, depth - 1);
    match choice {
        0 => format!("({} and {})", inner(), inner()),
        1 => format!("({} or {})", inner(), inner()),
        2 => format!("not ({})", inner()),
        _ => LEAVES[random.usize(..LEAVES.len())].replace('#', table),
    }
}

#[test]
fn jobs_agree_with_the_same_rows_in_one_file() {
    for seed in seeds(12) {
        let (scratch, mut random) = (Scratch::new(), Rng::with_seed(seed));
        write_tables(&scratch, &mut random);
        let [own, a, b] = ["", "a.", "b."].map(|table| condition(&mut random, table, 2));
        let how = ["inner", "left", "full"][random.usize(..3)];
        let sums = "select id, day, city, sum(v) as v from 'TABLE' group by id, day, city";
        let jobs = [
            format!("cat TABLE --header --where \"{own}\""),
            format!("sort TABLE -k city,v:num --where \"{own}\""),
            format!("group TABLE -k day:num --agg count,sum:v --where \"{own}\""),
            format!("sql \"select id, count(*) from 'TABLE' where {own} group by id\""),
            format!(
                "sql \"with s as ({sums}) select a.day, b.city, count(*) from s a {how} join s b \
                 on a.id = b.id and a.day = b.day and {b} where {a} group by 1, 2\""
            ),
        ];
        for job in jobs {
            let workers = random.usize(1..=3);
            let budget = budgets(workers)[random.usize(..5)];
            let [flat, partitioned] = ["flat.csv", "t"].map(|table| {
                let line = job.replace("TABLE", &scratch.path(table).display().to_string());
                let line = format!("{line} -q -w {workers} -o @out.csv");
                run_in_process(&scratch, &line, budget).expect(&line);
                scratch.read("out.csv")
            });
            assert_same(&partitioned, &flat, &format!("seed {seed}: {job}"));
        }
    }
}
