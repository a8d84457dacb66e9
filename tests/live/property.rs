//! Each epoch's change is what `diff` makes of the batch job's results on the windows before and after.

use fastrand::Rng;

use crate::epochs::{Counts, apply, count, publish, result, written};
use crate::support::{Scratch, assert_same, budgets, run_in_process, seeds};

/// A random job, and its inputs.
struct Case {
    scratch: Scratch,
    command: &'static str,
    /// The flags that decide the result, and of those the key of its first column and the parts.
    flags: String,
    key: &'static str,
    parts: &'static str,
    /// For each input, its window and its epochs' names and rows.
    inputs: Vec<(usize, Vec<(String, String)>)>,
}

const ALL: usize = usize::MAX;

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Rows of three cells with repeats, ties, nulls, a frequent key and several spellings of a key.
fn rows(random: &mut Rng, key: &str, keys: usize) -> String {
    let long = "long/".repeat(15);
    let prefix = if key.contains("num") { "" } else { pick(random, &["", "k", &long]) };
    let count = pick(random, &[1, 3, 20, 20, 150]);
    let row = |_| {
        let key = match random.usize(..20) {
            0 => pick(random, &["", "\\N"]).into(),
            1 => format!("{prefix}0{}", random.usize(..keys)),
            2..5 => format!("{prefix}1"),
            _ => format!("{prefix}{}", random.usize(..keys)),
        };
        let number = pick(random, &["1", "01", "2", "2.0", "3.25", "-4", ""]);
        format!("{key}\t{number}\t{}\n", pick(random, &["a", "b", "c", "dddddddddddddddddddd"]))
    };
    (0..count).map(row).collect()
}

impl Case {
    fn new(random: &mut Rng, command: &'static str, flags: &str) -> Self {
        let key = pick(random, &["1", "1", "1:num", "1:desc", "1:num:desc"]);
        let (scratch, keys, epochs) =
            (Scratch::new(), pick(random, &[3, 30, 300]), random.usize(2..9));
        let mut inputs = Vec::new();
        for input in 0..if command == "join" { 2 } else { 1 } {
            let mut own = Vec::new();
            for epoch in 0..=epochs {
                if epoch == epochs || random.usize(..5) > 0 {
                    let rows = if random.usize(..12) == 0 && own.is_empty() {
                        String::new()
                    } else {
                        rows(random, key, keys)
                    };
                    publish(&scratch, &format!("in{input}/{epoch:02}"), &rows);
                    own.push((format!("{epoch:02}"), rows));
                }
            }
            inputs.push((pick(random, &[ALL, ALL, 1, 2, 3]), own));
        }
        let parts = pick(random, &["--parts 1", "--parts 1", "--parts 3"]);
        Self { scratch, command, flags: format!("-k {key} {flags} {parts}"), key, parts, inputs }
    }

    fn epochs(&self) -> Vec<&str> {
        let all = self.inputs.iter().flat_map(|input| &input.1);
        let names: std::collections::BTreeSet<&str> = all.map(|epoch| &*epoch.0).collect();
        names.into_iter().collect()
    }

    /// `at` starts each path.
    fn live(&self, until: &str, at: &str) -> String {
        let inputs: Vec<_> = (0..self.inputs.len()).map(|input| format!("{at}in{input}")).collect();
        let window =
            |input: &(usize, _)| if input.0 == ALL { "all".into() } else { input.0.to_string() };
        let windows: Vec<String> = self.inputs.iter().map(window).collect();
        let Self { command, flags, .. } = self;
        let (inputs, windows) = (inputs.join(" "), windows.join(","));
        format!("{command} {inputs} {flags} --follow --window {windows} --until {until} -o {at}out")
    }

    fn check(&self, context: &str) {
        let Self { scratch, command, flags, key, parts, .. } = self;
        let context = format!("{context}: {}", self.live("", ""));
        assert_eq!(written(scratch, "out"), self.epochs(), "{context}");
        let run = |line: &str| run_in_process(scratch, line, budgets(1)[0]).unwrap();
        let mut sum = Counts::new();
        scratch.write("old", "");
        for name in self.epochs() {
            let mut paths = String::new();
            for (input, (window, epochs)) in self.inputs.iter().enumerate() {
                let past = &epochs[..epochs.partition_point(|epoch| &*epoch.0 <= name)];
                let held = &past[past.len().saturating_sub(*window)..];
                scratch.write(&format!("w{input}"), held.iter().map(|e| &*e.1).collect::<String>());
                paths += &format!(" @w{input}");
            }
            run(&format!("{command}{paths} {flags} -o @batch{name}"));
            let (batch, epoch) = (result(scratch, &format!("batch{name}")), format!("out/{name}"));
            apply(&mut sum, &result(scratch, &epoch));
            assert_eq!(sum, count(&batch), "{context} at {name}");

            scratch.write("new", &batch);
            run(&format!(
                "diff @old @new -k {key} --format tsv --partition hash {parts} -o @diff{name}"
            ));
            let expected = scratch.parts(&format!("diff{name}"));
            for (actual, expected) in scratch.parts(&epoch).iter().zip(expected) {
                assert_same(actual, &expected, &format!("{context} at {name}"));
            }
            scratch.write("old", &batch);
        }
    }
}

const JOINS: [&str; 8] = [
    "--how inner",
    "--how left",
    "--how right",
    "--how full",
    "--how semi",
    "--how anti",
    "--how full --match-nulls",
    "--how anti --match-nulls",
];

const GROUPS: [&str; 7] = [
    "--first 1",
    "--first 2 --order-by 2:num:desc",
    "--first 40 --order-by 3 --select 1,2",
    "--agg count,sum:2,mean:2",
    "--agg first:2,last:2,min:2,max:2,max:3:text",
    "--agg first:3,last:3,distinct:2:num,distinct:3 --order-by 2:num",
    "--agg distinct:2",
];

/// Runs in-process on any budget, and stops and starts again at a random epoch.
fn check_in_process(command: &'static str, kinds: &[&str], count: u64) {
    for seed in seeds(count) {
        let random = &mut Rng::with_seed(seed);
        let case = Case::new(random, command, kinds[seed as usize % kinds.len()]);
        let epochs = case.epochs();
        for until in [pick(random, &epochs), epochs[epochs.len() - 1]] {
            let workers = random.usize(1..=3);
            let budget = pick(random, &budgets(workers));
            run_in_process(&case.scratch, &case.live(until, "@"), budget).unwrap();
        }
        case.check(&format!("seed {seed}"));
    }
}

#[test]
fn joins_change_as_the_batch_job_does() {
    check_in_process("join", &JOINS, 48);
}

#[test]
fn groups_change_as_the_batch_job_does() {
    check_in_process("group", &GROUPS, 42);
}

#[test]
fn several_processes_change_as_the_batch_job_does() {
    let kinds = JOINS.map(|flags| ("join", flags)).into_iter().chain(GROUPS.map(|f| ("group", f)));
    for (seed, (command, flags)) in (1000..).zip(kinds) {
        let random = &mut Rng::with_seed(seed);
        let case = Case::new(random, command, flags);
        let epochs = case.epochs();
        for until in [pick(random, &epochs), epochs[epochs.len() - 1]] {
            let running = pick(random, &["--processes 2 -w 2", "--processes 3 -w 1"]);
            case.scratch.bykey(&format!("{} {running}", case.live(until, ""))).ok();
        }
        case.check(&format!("seed {seed}"));
    }
}
