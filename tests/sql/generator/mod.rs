//! Seeded tables and SQL text. `random.rs` checks them against the model, and `benches/run --check-sql`
//! against DuckDB.
//!
//! No query can fail, and unless a case [depends on order](Case::depends_on_order), SQL fixes its rows.

mod aggregates;
mod from;
mod scalars;
mod select;
mod subqueries;
mod tables;

use fastrand::Rng;

pub use tables::{COLUMNS, Table};

/// The types that the generator keeps apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Integer,
    Decimal,
    /// An integer that may not fit 64 bits.
    Wide,
    Text,
    Date,
    Timestamp,
    Boolean,
    /// The quotient of two integers: a float that all engines agree on, which may be infinite or NaN.
    Ratio,
    /// Engines round these differently, so they are only ever output.
    Float,
}

/// A query and its tables.
pub struct Case {
    pub tables: Vec<Table>,
    pub sql: String,
    /// The types of the output's columns.
    pub kinds: Vec<Kind>,
    /// Whether it ends with an `ORDER BY` of all its columns.
    pub is_sorted: bool,
    /// Whether its rows may depend on an order that SQL leaves open, as those of `LIMIT` alone do.
    pub depends_on_order: bool,
}

impl Case {
    pub fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        // Tables of several batches are joined less often, so that nested loops can keep up.
        let (most_rows, most_tables) = if rng.u8(..6) == 0 { (140, 1) } else { (10, 5) };
        let tables = Vec::from(["t", "u", "v"].map(|name| Table::new(name, most_rows, &mut rng)));
        let mut generator = Generator {
            spare_tables: rng.usize(1..=most_tables),
            depth: rng.usize(..3),
            depends_on_order: rng.u8(..5) == 0,
            tables: tables.iter().map(Table::sql).collect(),
            outer: Vec::new(),
            names: 0,
            ctes: Vec::new(),
            rng,
        };
        let query = generator.statement();
        let (sql, kinds, is_sorted) = (query.sql, query.kinds, query.is_sorted);
        Self { tables, sql, kinds, is_sorted, depends_on_order: generator.depends_on_order }
    }
}

/// An expression, such as a column.
#[derive(Clone)]
struct Term {
    sql: String,
    kind: Kind,
}

impl Term {
    fn new(sql: impl Into<String>, kind: Kind) -> Self {
        Self { sql: sql.into(), kind }
    }
}

/// What a clause can name.
#[derive(Clone, Default)]
struct Scope {
    terms: Vec<Term>,
    /// Rows that are equal in these expressions are equal in all.
    identity: Vec<String>,
}

/// A query whose columns are named `x0`, `x1` and so on.
#[derive(Clone)]
struct Query {
    sql: String,
    kinds: Vec<Kind>,
    is_sorted: bool,
}

struct Generator {
    rng: Rng,
    /// How many more tables the statement may read.
    spare_tables: usize,
    /// How deep expressions nest.
    depth: usize,
    depends_on_order: bool,
    /// The SQL for each file.
    tables: Vec<String>,
    /// What the queries around a subquery have.
    outer: Vec<Scope>,
    names: usize,
    /// The name and the column types of each `WITH` query so far.
    ctes: Vec<(String, Vec<Kind>)>,
}

impl Generator {
    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())].clone()
    }

    /// From `least` to `most` of what `make` makes.
    fn several<T>(
        &mut self,
        least: usize,
        most: usize,
        mut make: impl FnMut(&mut Self) -> T,
    ) -> Vec<T> {
        (0..self.rng.usize(least..=most)).map(|_| make(self)).collect()
    }

    /// What `make` makes, `percent` times in a hundred, and otherwise nothing.
    fn maybe(&mut self, percent: u8, make: impl FnOnce(&mut Self) -> String) -> String {
        if self.chance(percent) { make(self) } else { String::new() }
    }

    /// Whether to read one more table.
    fn spends_table(&mut self, percent: u8) -> bool {
        let spends = self.spare_tables > 0 && self.chance(percent);
        self.spare_tables -= usize::from(spends);
        spends
    }

    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }
}
