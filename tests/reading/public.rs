//! Other tools' own tests, whose commands are put into ours.

use std::collections::BTreeMap;

use crate::support::Scratch;
use crate::{index, script, table};

/// A row's filled cells, by their columns' names.
type Record = BTreeMap<String, String>;

struct Case<'a> {
    scratch: &'a Scratch,
    upstream: Vec<&'a str>,
    inputs: Vec<String>,
    expected: String,
}

#[test]
fn other_tools_tests_pass() {
    let Some((entries, scratch)) = index("public/index.json") else { return };
    for entry in &entries {
        let path = |name: &serde_json::Value| format!("shared/{}", name.as_str().unwrap());
        let case = Case {
            scratch: &scratch,
            upstream: entry["upstream"].as_str().unwrap_or("csv").split_whitespace().collect(),
            inputs: entry["inputs"].as_array().unwrap().iter().map(path).collect(),
            expected: scratch.text(&path(&entry["expected"])),
        };
        eprintln!("{entry}");
        match case.upstream[0] {
            "csv" => case.csv(),
            "tsv-join" => case.tsv_join(),
            "tsv-uniq" => case.tsv_uniq(),
            "tsv-summarize" => case.tsv_summarize(),
            "mlr" if case.has("sort") => case.miller_sort(),
            "mlr" => case.miller_join(),
            other => panic!("{other} is not known"),
        }
    }
}

#[test]
fn csv_with_any_line_ends_survives_a_container() {
    let Some((_, scratch)) = index("public/index.json") else { return };
    for name in scratch.list("shared/tsv-utils/csv2tsv") {
        let cat = format!("bykey cat shared/tsv-utils/csv2tsv/{name}");
        let direct = script(&scratch, &cat).ok();
        let through =
            format!("{cat} --no-header --output-format seqfile | bykey cat --output-format csv");
        assert_eq!(table::parse(&script(&scratch, &through).ok()), table::parse(&direct), "{name}");
    }
}

impl Case<'_> {
    fn has(&self, word: &str) -> bool {
        self.upstream.contains(&word)
    }

    fn value(&self, flag: &str) -> Option<&str> {
        self.upstream.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1])
    }

    fn run(&self, job: &str, flags: &str) -> String {
        self.scratch.bykey(&format!("{job} {} {flags}", self.inputs.join(" "))).ok()
    }

    fn csv(&self) {
        // Another separator makes it spell each cell anew.
        let respell =
            "--header --output-delimiter '|' | bykey cat --format csv --output-format csv";
        let text = script(self.scratch, &format!("bykey cat {} {respell}", self.inputs[0])).ok();
        let rows = table::parse(&text);
        let record = |row: &Vec<String>| rows[0].iter().cloned().zip(row.clone()).collect();
        let records: Vec<Record> = rows[1..].iter().map(record).collect();
        assert_eq!(records, serde_json::from_str::<Vec<Record>>(&self.expected).unwrap());
    }

    fn tsv_join(&self) {
        let filter_key = self.value("-k").or(self.value("--key-fields")).unwrap();
        let (key, how) =
            (self.value("-d").unwrap_or(filter_key), ["semi", "anti"][usize::from(self.has("-e"))]);
        let (filter, data) = (&self.inputs[0], &self.inputs[1]);
        let flags = format!("--header --match-nulls --keep-order --how {how}");
        let line = format!("join {data} {filter} -k {key} --right-key {filter_key} {flags}");
        assert_eq!(self.scratch.bykey(&line).ok(), self.expected);
    }

    fn tsv_uniq(&self) {
        let key = self.value("-f").unwrap();
        for (job, flags) in [("sort", "--unique"), ("group", "--first 1")] {
            let ours = self.run(job, &format!("--header -k {key} {flags}"));
            assert_eq!(ours.lines().next(), self.expected.lines().next());
            assert_eq!(sorted(ours.lines()), sorted(self.expected.lines()));
        }
    }

    fn tsv_summarize(&self) {
        let key = self.value("--group-by").unwrap();
        let ours = self.run(
            "group",
            &format!("--header -k {key} --agg count,min:3,min:4,min:5,max:3,max:4,max:5"),
        );
        let by_value = |cell: &str| cell.parse::<f64>().map_or(cell.into(), |n| n.to_string());
        let row = |line: &str| line.split('\t').map(by_value).collect::<Vec<_>>();
        assert_eq!(
            sorted(ours.lines().skip(1).map(row)),
            sorted(self.expected.lines().skip(1).map(row))
        );
    }

    fn miller_sort(&self) {
        let flags =
            &self.upstream[self.upstream.iter().position(|&word| word == "sort").unwrap() + 1..];
        let mut keys = String::new();
        for pair in flags.chunks(2) {
            let kind = if pair[0].contains('n') { "num" } else { "text" };
            let order = if pair[0].contains('r') { ":desc" } else { "" };
            keys.extend(pair[1].split(',').map(|name| format!(" -k {name}:{kind}{order}")));
        }
        let order =
            |text: &str| records(text).into_iter().map(|row| row["i"].clone()).collect::<Vec<_>>();
        assert_eq!(order(&self.run("sort", &keys)), order(&self.expected));
    }

    fn miller_join(&self) {
        let name = self.value("-j").unwrap();
        let [left, right] = ["-l", "-r"].map(|flag| self.value(flag).unwrap_or(name));
        let how = match (self.has("--ul"), self.has("--ur")) {
            (false, false) => "inner",
            (true, false) => "left",
            (false, true) => "right",
            (true, true) => "full",
        };
        let format = if self.has("--csv") { "--format csv" } else { "" };
        let mut ours = records(
            &self.run("join", &format!("-k {left} --right-key {right} --how {how} {format}")),
        );
        // Miller names the key anew, and can leave out the pairs.
        for row in &mut ours {
            let key = row.remove(left).unwrap();
            row.insert(name.into(), key);
        }
        ours.retain(|row| !self.has("--np") || row.len() < 3);
        assert_eq!(sorted(ours), sorted(records(&self.expected)));
    }
}

fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    items.sort();
    items
}

/// The rows of tables with headers, which blank lines divide.
fn records(text: &str) -> Vec<Record> {
    let cells = |line: &str| -> Vec<String> {
        if line.contains([',', '\t']) {
            line.split([',', '\t']).map(Into::into).collect()
        } else {
            line.split_whitespace().map(Into::into).collect()
        }
    };
    let table = |table: &str| -> Vec<Record> {
        let names = cells(table.lines().next().unwrap());
        let named = |line| names.iter().cloned().zip(cells(line));
        let record = |line| named(line).filter(|(_, cell)| !cell.is_empty()).collect();
        table.lines().skip(1).map(record).collect()
    };
    text.split("\n\n").flat_map(table).collect()
}
