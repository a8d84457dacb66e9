//! Joins on `value BETWEEN low AND high` against a comparison of all pairs.

use bykey::Budget;
use fastrand::Rng;

use crate::support::{Scratch, assert_same, budgets, run_in_process, seeds};

/// Spells a rank, so that greater ranks are greater values.
type Spelling = fn(i64) -> String;

/// What follows a column's name in a schema, and its values.
const TYPES: [(&str, Spelling); 7] = [
    (":bigint", |rank| (rank - 20).to_string()),
    (":bigint", |rank| (rank * (1 << 27)).to_string()),
    (":bigint", |rank| (rank + (1 << 62)).to_string()),
    ("", |rank| {
        format!("{}{}", rank / 4, ["", ".25", ".50", ".7500000000000000000001"][rank as usize % 4])
    }),
    (":double", |rank| ((rank - 20) as f64 / 7.0).to_string()),
    (":timestamp", |rank| format!("{}-03-01 00:00:00.{:06}", 1960 + rank / 3, rank % 3)),
    (":string", |rank| format!("a shared prefix {:03}{}", rank / 3, "x".repeat(rank as usize % 3))),
];

/// A value or a low end, a high end, and a small number.
type Row = (Option<i64>, Option<i64>, u8);

fn write(scratch: &Scratch, name: &str, rows: &[Row], spell: Spelling) {
    let cell = |rank: Option<i64>| rank.map(spell).unwrap_or_default();
    let line = |(id, &(a, b, v)): (usize, &Row)| format!("{id},{},{},{v}\n", cell(a), cell(b));
    scratch.write(name, String::from_iter(rows.iter().enumerate().map(line)));
}

#[test]
fn ranges_agree_with_all_pairs_in_any_memory() {
    let mut looked_up = [0; 5];
    for seed in seeds(70) {
        let (mut random, scratch) = (Rng::with_seed(seed), Scratch::new());
        let (form, (data_type, spell)) = (seed as usize % 5, TYPES[seed as usize % 7]);
        let (counts, widest) =
            ([random.usize(1..400), random.usize(1..60)], [0, 3, 60][random.usize(..3)]);
        let mut row = |is_range: bool, id: i64| {
            // Ranges that do not overlap give each value one match at most.
            let low = if is_range && widest == 0 { 4 * id + 1 } else { random.i64(1..150) };
            let high = low + random.i64(-1..=widest.max(3));
            let [low, high] = [low, high].map(|rank| Some(rank).filter(|_| random.u8(..15) > 0));
            (low, high, random.u8(..4))
        };
        let [values, ranges] = [0, 1]
            .map(|side| Vec::from_iter((0..counts[side] as i64).map(|id| row(side == 1, id))));
        write(&scratch, "l.csv", &values, spell);
        write(&scratch, "r.csv", &ranges, spell);

        let (has_low, has_high, has_rest) = (random.bool(), random.bool(), random.u8(..3) == 0);
        let equal = |is_inclusive| if is_inclusive { "=" } else { "" };
        let rest = if has_rest { " and l.v <> r.v" } else { "" };
        let on = format!("l.a >{} r.a and r.b >{} l.a{rest}", equal(has_low), equal(has_high));
        let exists = format!("exists (select 1 from r where {on})");
        let query = match form {
            0 => format!("select l.id x, r.id y from l join r on {on}"),
            1 => format!("select l.id x, r.id y from r, l where {on}"),
            2 => format!("select l.id x, r.id y from l left join r on {on}"),
            3 => format!("select id x, v y from l where {exists}"),
            _ => format!("select id x, v y from l where v = 0 or not {exists}"),
        };
        let mut expected = String::new();
        for (id, &(value, _, v)) in values.iter().enumerate() {
            let is_match = |&(low, high, own): &Row| {
                value.zip(low.zip(high)).is_some_and(|(value, (low, high))| {
                    (low + i64::from(!has_low)..=high - i64::from(!has_high)).contains(&value)
                }) && !(has_rest && own == v)
            };
            let ids = Vec::from_iter((0..ranges.len()).filter(|&id| is_match(&ranges[id])));
            match form {
                2 if ids.is_empty() => expected += &format!("{id},\n"),
                0..=2 => expected.extend(ids.iter().map(|other| format!("{id},{other}\n"))),
                _ if [!ids.is_empty(), ids.is_empty() || v == 0][form - 3] => {
                    expected += &format!("{id},{v}\n")
                }
                _ => {}
            }
        }
        let schema = format!("id:bigint,a{data_type},b{data_type},v:bigint");
        let line =
            format!("sql '{query}' --tables @. --schema {schema} -q -o @out.csv --stats @stats");
        let [roomy, chunked, tight, ..] = budgets(random.usize(1..4));
        for budget in [roomy, chunked, Budget { arena: random.usize(1000..60_000), ..tight }] {
            let context = format!("{line}\n{budget:?}\nseed {seed}");
            run_in_process(&scratch, &line, budget).expect(&context);
            assert_same(&scratch.read("out.csv"), expected.as_bytes(), &context);
            looked_up[form] += scratch.text("stats").matches("; ranges:").count();
        }
    }
    assert!(!looked_up.contains(&0), "{looked_up:?}");
}

#[test]
fn an_end_past_the_calendar_fails_neither_way_of_joining() {
    let scratch = Scratch::new();
    scratch.write("e.csv", "id,day\n1,2020-03-01\n2,2021-01-01\n3,9999-12-31\n");
    scratch
        .write("d.csv", "v,since,until\nold,2020-01-01,2020-12-31\nopen,2030-01-01,9999-12-31\n");
    for (end, more) in [("< until + 1", ""), ("<= until + interval 1 day", "2,old\n")] {
        for (flags, strategy) in [("", "; ranges:"), ("--bad-rows @bad", "; merge:")] {
            let query = format!("select id, v from e join d on day >= since and day {end}");
            let line = format!("sql '{query}' --tables @. -q -o @out.csv --stats @stats {flags}");
            run_in_process(&scratch, &line, budgets(2)[0]).unwrap();
            assert_eq!(scratch.text("out.csv"), format!("id,v\n1,old\n{more}3,open\n"), "{line}");
            assert!(scratch.text("stats").contains(strategy), "{line}");
        }
    }
}
