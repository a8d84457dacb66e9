//! Hash joins and reductions against a plain model, on keys that take each kind of table.

use std::collections::HashMap;

use bykey::Budget;
use fastrand::Rng;

use crate::support::{Scratch, assert_same, budgets, run_in_process, seeds};

/// One field of a key: how it is spelled, and what it is equal to unless it is null.
type Field = (String, Option<String>);

/// Makes the field of a rank.
type Spelling = fn(i64, &mut Rng) -> Field;

fn plain(value: impl ToString) -> Field {
    (value.to_string(), Some(value.to_string()))
}

const NUMBERS: [Spelling; 6] = [
    |rank, _| plain(rank - 5),
    |rank, _| plain(rank.wrapping_mul(0x1234_5678_9abc_def1)),
    |rank, _| {
        plain([i64::MIN, i64::MAX, 1 << 31, -(1 << 31), 1 << 20][rank as usize % 5] ^ (rank / 5))
    },
    |rank, random| (format!("{rank}{}", ["", ".0", ".00"][random.usize(..3)]), plain(rank).1),
    |rank, _| plain(format!("{}{}", rank / 2, ["", ".5"][rank as usize % 2])),
    |rank, _| plain(if rank % 7 == 3 { format!("{rank}{:022}", 0) } else { rank.to_string() }),
];

const TEXTS: [Spelling; 5] = [
    |rank, _| plain(rank),
    |rank, _| plain(format!("{:01$}", rank / 18, rank as usize % 18 + 1)),
    |rank, _| plain(format!("{}{}", ["", "-", "0", "+"][rank as usize % 4], rank / 4)),
    |rank, _| plain(format!("id{rank}")),
    |rank, _| plain(format!("{}{rank}", "x".repeat(rank as usize % 40))),
];

/// Rows of some key fields and a small number. A row's id is its place.
struct Table(Vec<(Vec<Field>, u8)>);

impl Table {
    fn new(rows: usize, ranks: i64, spellings: &[Spelling], random: &mut Rng) -> Self {
        let is_unique = rows as i64 <= ranks && random.bool();
        let has_nulls = random.bool();
        let row = |id: usize| {
            let rank = if is_unique { id as i64 * 7919 % ranks } else { random.i64(0..ranks) };
            let field = |(nth, spelling): (usize, &Spelling)| match random.u8(..20) {
                0 if has_nulls => (String::new(), None),
                _ => spelling(rank >> nth, random),
            };
            (spellings.iter().enumerate().map(field).collect(), random.u8(..4))
        };
        Self((0..rows).map(row).collect())
    }

    fn write(&self, scratch: &Scratch, name: &str, fields: usize) {
        let mut text = String::from_iter((0..fields).map(|nth| format!("k{nth},"))) + "id,v\n";
        for (id, (key, value)) in self.0.iter().enumerate() {
            key.iter().for_each(|field| text.extend([&field.0, ","]));
            text += &format!("{id},{value}\n");
        }
        scratch.write(name, text);
    }

    /// For each of its rows, the ids of the `other` rows with its key. Null is equal to null in a `lenient` field.
    fn matches(&self, other: &Self, lenient: &[bool]) -> Vec<Vec<usize>> {
        let key = |fields: &[Field]| {
            let can_match = fields.iter().zip(lenient).all(|(own, &is)| is || own.1.is_some());
            can_match.then(|| Vec::from_iter(fields.iter().map(|field| field.1.clone())))
        };
        let mut ids = HashMap::<_, Vec<usize>>::new();
        for (id, row) in other.0.iter().enumerate() {
            key(&row.0).into_iter().for_each(|key| ids.entry(key).or_default().push(id));
        }
        let of = |fields| ids.get(&key(fields)?).cloned();
        self.0.iter().map(|row| of(&row.0).unwrap_or_default()).collect()
    }
}

/// Writes the tables `l` and `r`, whose keys have these `spellings`.
fn tables(
    [lefts, rights]: [usize; 2],
    ranks: i64,
    spellings: &[Spelling],
    random: &mut Rng,
) -> (Scratch, [Table; 2]) {
    let scratch = Scratch::new();
    let tables = [("l.csv", lefts), ("r.csv", rights)].map(|(name, rows)| {
        let table = Table::new(rows, ranks, spellings, random);
        table.write(&scratch, name, spellings.len());
        table
    });
    (scratch, tables)
}

/// Checks `join --keep-order` on one key, whose rows come in the order of both inputs.
fn check_command(rows: [usize; 2], ranks: i64, budgets: &[Budget], random: &mut Rng) {
    let (kind, spellings) = if random.bool() { (":num", &NUMBERS[..]) } else { ("", &TEXTS[..]) };
    let spelling = spellings[random.usize(..spellings.len())];
    let (scratch, [mut left, right]) = tables(rows, ranks, &[spelling], random);
    // To the command, an empty text is a key like any other.
    left.0.retain(|row| row.0[0].1.is_some() || !kind.is_empty());
    left.write(&scratch, "l.csv", 1);
    let (how, mut expected) = (["inner", "left", "semi", "anti"][random.usize(..4)], String::new());
    for (id, ids) in left.matches(&right, &[false]).iter().enumerate() {
        let row = format!("{},{id},{}", left.0[id].0[0].0, left.0[id].1);
        match (how, ids.is_empty()) {
            ("semi", false) | ("anti", true) => expected += &format!("{row}\n"),
            ("left", true) => expected += &format!("{row},,\n"),
            ("inner" | "left", _) => {
                expected.extend(ids.iter().map(|&id| format!("{row},{id},{}\n", right.0[id].1)))
            }
            _ => {}
        }
    }
    let line =
        format!("join @l.csv @r.csv --header -k 1{kind} --how {how} --keep-order -q -o @out.csv");
    for &budget in budgets {
        let context = format!("{line}\n{budget:?}\nseed {}", random.get_seed());
        run_in_process(&scratch, &line, budget).expect(&context);
        let text = scratch.text("out.csv");
        assert_same(text.split_once('\n').unwrap().1.as_bytes(), expected.as_bytes(), &context);
    }
}

/// Checks a query of some `form` with up to three keys, and returns the operators that it ran with.
fn check_query(
    form: usize,
    (rows, ranks): ([usize; 2], i64),
    budgets: &[Budget],
    random: &mut Rng,
) -> String {
    let spelling = |_| if random.u8(..5) == 0 { TEXTS[3] } else { NUMBERS[random.usize(..4)] };
    let mut spellings = Vec::from_iter((0..3).map(spelling));
    spellings.truncate(random.usize(1..=3));
    let lenient = Vec::from_iter(spellings.iter().map(|_| rows[1] < 5000 && random.u8(..5) == 0));
    let (scratch, [left, right]) = tables(rows, ranks, &spellings, random);
    let equal = |(nth, &is_lenient): (usize, &bool)| {
        format!("l.k{nth} {} r.k{nth}", if is_lenient { "is not distinct from" } else { "=" })
    };
    let on = Vec::from_iter(lenient.iter().enumerate().map(equal)).join(" and ");
    let exists = format!("exists (select 1 from r where {on} and r.v > l.v)");
    let query = match form {
        0 => format!("select l.id a, r.id b from l join r on {on} where l.v < 3"),
        1 => format!("select l.id a, r.id b from l left join r on {on} where l.v < 3"),
        2 => format!("select id a, v b from l where v < 3 and exists (select 1 from r where {on})"),
        3 => format!("select id a, v b from l where v < 3 and {exists}"),
        4 => format!("select id a, v b from l where v < 3 and not {exists}"),
        _ => format!("select id a, v b from l where v < 3 and (v = 0 or {exists})"),
    };
    let mut expected = String::new();
    for (id, ids) in left.matches(&right, &lenient).iter().enumerate() {
        let value = left.0[id].1;
        let exists = ids.iter().any(|&id| right.0[id].1 > value);
        match form {
            _ if value == 3 => {}
            1 if ids.is_empty() => expected += &format!("{id},\n"),
            0 | 1 => expected.extend(ids.iter().map(|other| format!("{id},{other}\n"))),
            _ if [!ids.is_empty(), exists, !exists, exists || value == 0][form - 2] => {
                expected += &format!("{id},{value}\n")
            }
            _ => {}
        }
    }
    // An aggregation lets the join give its rows in any order.
    let query = match random.bool() {
        true => format!("select a, b from ({query}) group by a, b having count(*) = 1"),
        false => query,
    };
    let line = format!("sql '{query} order by 1, 2' --tables @. -q -o @out.csv --stats @stats");
    let mut operators = String::new();
    for &budget in budgets {
        let context = format!("{line}\n{budget:?}\nseed {}", random.get_seed());
        run_in_process(&scratch, &line, budget).expect(&context);
        let text = scratch.text("out.csv");
        assert_same(text.split_once('\n').unwrap().1.as_bytes(), expected.as_bytes(), &context);
        operators += &scratch.text("stats");
    }
    operators
}

/// A roomy budget, one of small chunks, and one in which a table of a few hundred rows may not fit.
fn small_budgets(random: &mut Rng) -> [Budget; 3] {
    let [roomy, chunked, tight, ..] = budgets(random.usize(1..4));
    [roomy, chunked, Budget { arena: random.usize(16_000..120_000), ..tight }]
}

#[test]
fn commands_agree_with_the_model() {
    for mut random in seeds(40).map(Rng::with_seed) {
        let (rows, ranks) = ([random.usize(1..500), random.usize(1..500)], random.i64(20..700));
        check_command(rows, ranks, &small_budgets(&mut random), &mut random);
    }
}

#[test]
fn queries_agree_with_the_model() {
    let mut hashed = [0; 6];
    for seed in seeds(42) {
        let (mut random, form) = (Rng::with_seed(seed), seed as usize % 6);
        let (rows, ranks) = ([random.usize(200..900), random.usize(40..200)], random.i64(20..300));
        let operators = check_query(form, (rows, ranks), &small_budgets(&mut random), &mut random);
        hashed[form] += operators.matches("; hash:").count();
    }
    assert!(!hashed.contains(&0), "{hashed:?}");
}

#[test]
fn a_table_that_several_threads_index_keeps_the_order_of_its_rows() {
    for mut random in seeds(3).map(Rng::with_seed) {
        let budget = Budget { chunk: 50_000, ..budgets(3)[0] };
        check_command([70_000, 110_000], 90_000, &[budget], &mut random);
    }
}

#[test]
fn the_keys_of_a_small_input_reduce_a_large_one() {
    for seed in seeds(5) {
        let (mut random, form) = (Rng::with_seed(seed), 1 + seed as usize % 5);
        let operators = check_query(form, ([300, 70_000], 30_000), &budgets(2)[..1], &mut random);
        assert!(operators.contains("Reduce by"), "seed {seed}\n{operators}");
    }
}

#[test]
fn a_merge_join_sorts_only_the_rows_that_a_small_input_matches() {
    let scratch = Scratch::new();
    scratch.write("l", String::from_iter((0..80_000).map(|id| format!("{:06}\t{id}\n", id ^ 5))));
    scratch.write("r", "000012\ta\n12\tb\n000003\tc\n000012\td\n");
    let joined = scratch.bykey("join l r -k 1 --stats stats").ok();
    assert_eq!(joined, "000003\t6\tc\n000012\t9\ta\n000012\t9\td\n");
    assert!(scratch.text("stats").contains("Reduce by"));
    // Parts are cut alike whether or not the job can hold a table.
    scratch.bykey("join l r -k 1 --parts 3 -o held").ok();
    scratch.bykey("join l r -k 1 --parts 3 -o merged --bad-rows bad").ok();
    assert_eq!(scratch.parts("held"), scratch.parts("merged"));
}

#[test]
fn a_key_with_half_the_rows_is_joined_on_all_workers() {
    let scratch = Scratch::new();
    let key = |id: usize| if id.is_multiple_of(2) { 7 } else { id % 1000 };
    scratch.write("l", String::from_iter((0..40_000).map(|id| format!("{}\t{id}\n", key(id)))));
    scratch.write("r", String::from_iter((0..2000).map(|id| format!("{}\t{id}\n", id % 1000))));
    let line = "join @l @r -k 1 --keep-order -o @out --stats @stats";
    run_in_process(&scratch, line, Budget { workers: 16, chunk: 4000, ..budgets(4)[0] }).unwrap();
    let pair = |id, right| format!("{}\t{id}\t{}\n", key(id), key(id) + right);
    let expected = String::from_iter((0..40_000).flat_map(|id| [pair(id, 0), pair(id, 1000)]));
    assert_same(&scratch.read("out"), expected.as_bytes(), line);
    // No row goes to its key's worker, so each is joined by whichever has time to read it.
    let stats: serde_json::Value = serde_json::from_slice(&scratch.read("stats")).unwrap();
    assert_eq!(stats["totals"]["bytes_exchanged"], 0);
}
