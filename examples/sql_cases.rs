//! Prints the SQL tests' random cases for the seeds `FROM TO`, one JSON object a line.
//! `benches/run --check-sql` runs them in bykey and in DuckDB.

#[path = "../tests/sql/generator/mod.rs"]
mod generator;

use generator::{COLUMNS, Case};
use serde_json::{Map, json};

fn main() {
    let seeds: Result<Vec<u64>, _> = std::env::args().skip(1).map(|word| word.parse()).collect();
    let Ok(&[from, to]) = seeds.as_deref() else { panic!("usage: sql_cases FROM TO") };
    for seed in from..to {
        let Case { tables, sql, kinds, is_sorted, depends_on_order } = Case::new(seed);
        let tables = tables.iter().map(|table| (table.name.into(), table.csv().into()));
        let case = json!({
            "seed": seed,
            "tables": Map::from_iter(tables),
            "columns": COLUMNS.map(|(name, kind)| [name.into(), format!("{kind:?}")]),
            "sql": sql,
            "kinds": Vec::from_iter(kinds.iter().map(|kind| format!("{kind:?}"))),
            "is_sorted": is_sorted,
            "depends_on_order": depends_on_order,
        });
        println!("{case}");
    }
}
