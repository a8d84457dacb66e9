//! An epoch of one row passes few records from stage to stage, however many rows are held.

use crate::epochs::publish;
use crate::support::Scratch;

const HELD_ROWS: u64 = 3000;

/// The records that all exchanges have had, once `query` has run `until` an epoch.
fn records(scratch: &Scratch, query: &str, until: u32) -> u64 {
    scratch.write("query.sql", query);
    let _ = std::fs::remove_dir_all(scratch.path("out"));
    let flags = "--tables db --schema k:int,v:int --follow --stats stats.json -o out";
    scratch.bykey(&format!("sql -f query.sql {flags} --until {until}")).ok();
    let stats: serde_json::Value = serde_json::from_str(&scratch.text("stats.json")).unwrap();
    stats["workers"]
        .as_array()
        .unwrap()
        .iter()
        .map(|own| own["rows_arranged"].as_u64().unwrap())
        .sum()
}

#[test]
fn one_more_row_of_a_hot_key_is_cheap() {
    let scratch = Scratch::new();
    let rows = String::from_iter((0..HELD_ROWS).map(|value| format!("1\t{value}\n")));
    for (table, first, second) in [("many", &*rows, "1\t7\n"), ("few", "1\t1\n1\t2\n", "2\t2\n")] {
        publish(&scratch, &format!("db/{table}/1"), first);
        publish(&scratch, &format!("db/{table}/2"), second);
    }
    for query in [
        "select k, sum(m.v), min(m.v), count(distinct m.v) from many m left join few using (k) group by k",
        "select * from many where v not in (select v from few)",
        "select v, v in (select k from few where k = 1 or v = 2) from many",
        "select * from many m asof join many n match_condition (m.v >= n.v) on m.k = n.k",
        "select * from (select distinct v from many) order by v desc limit 5",
    ] {
        let [first, both] = [1, 2].map(|until| records(&scratch, query, until));
        assert!(first > HELD_ROWS && both - first < 50, "{query}: {first}, {both}");
    }
}
