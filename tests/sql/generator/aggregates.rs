//! Aggregates, windows and their orders.

use super::Kind::{self, Boolean, Date, Decimal, Float, Integer, Text, Timestamp, Wide};
use super::{Generator, Scope, Term};

impl Generator {
    pub(super) fn direction(&mut self) -> String {
        let order = self.pick(&["", "", " ASC", " DESC", " DESC"]);
        format!("{order}{}", self.pick(&["", "", "", "", " NULLS FIRST", " NULLS LAST"]))
    }

    fn sort_keys(&mut self, least: usize, scope: &Scope) -> Vec<String> {
        self.several(least, 2, |own| own.term(scope).sql + &own.direction())
    }

    /// `ORDER BY` with no ties between different rows, unless the case may depend on their order.
    fn total_order(&mut self, scope: &Scope) -> String {
        let mut keys = self.sort_keys(0, scope);
        if !self.depends_on_order {
            keys.extend(scope.identity.iter().cloned());
        }
        clause(" ORDER BY ", &keys)
    }

    fn filter(&mut self, scope: &Scope) -> String {
        self.maybe(20, |own| format!(" FILTER (WHERE {})", own.scalar(Boolean, scope)))
    }

    /// An aggregate of the rows of `scope`.
    pub(super) fn aggregate(&mut self, kind: Kind, scope: &Scope) -> String {
        let value = self.scalar(kind, scope);
        let call = match kind {
            Text if self.chance(10) => {
                format!("string_agg(DISTINCT {value}, '|' ORDER BY {value})")
            }
            Text if self.chance(35) => {
                format!("string_agg({value}, '|'{})", self.total_order(scope))
            }
            _ if kind != Float && self.chance(15) => {
                format!("{}({value}{})", self.pick(&["first", "last"]), self.total_order(scope))
            }
            _ => self.unordered_aggregate(kind, scope, ""),
        };
        call + &self.filter(scope)
    }

    /// One whose value does not depend on the order of the rows, over a group or in a window of this `order`.
    fn unordered_aggregate(&mut self, kind: Kind, scope: &Scope, order: &str) -> String {
        // bykey refuses `DISTINCT` sums where a frame's start moves, and quantiles where either end does.
        let starts_fixed = order.is_empty() || order.contains("BETWEEN UNBOUNDED");
        let (name, argument) = match kind {
            Integer if self.chance(25) => return "count(*)".into(),
            Integer if self.chance(40) => ("count", self.kind_in(scope)),
            Integer | Decimal | Wide if self.chance(60) => ("sum", kind),
            Float if self.chance(50) => ("avg", self.pick(&[Integer, Decimal])),
            // DuckDB cuts the quantiles of decimals to the places of their column.
            Float => {
                let forms = [
                    "median({i})",
                    "quantile_cont({i}, 0.3)",
                    "stddev({d})",
                    "variance({i})",
                    "corr({i}, {d})",
                ];
                let form = self.pick(&forms[if order.is_empty() { 0 } else { 2 }..]);
                return self.fill(form, scope, 0);
            }
            _ => (self.pick(&["min", "max"]), kind),
        };
        let percent = if starts_fixed || name != "sum" && name != "avg" { 25 } else { 0 };
        let distinct = self.maybe(percent, |_| "DISTINCT ".into());
        format!("{name}({distinct}{})", self.scalar(argument, scope))
    }

    /// Calls of window functions over the rows of `scope`.
    pub(super) fn windows(&mut self, scope: &Scope, has_floats: bool) -> Vec<Term> {
        // Two windows could number equal rows in different ways, so those that count rows share one.
        let counted = self.partition(scope) + &self.total_order(scope);
        self.several(1, 3, |own| {
            let kind = if has_floats && own.chance(20) { Float } else { own.kind_in(scope) };
            match own.chance(50) {
                true => own.window_of_rows(kind, scope, &counted),
                false => own.window_of_peers(kind, scope),
            }
        })
    }

    fn partition(&mut self, scope: &Scope) -> String {
        clause("PARTITION BY ", &self.several(0, 2, |own| own.term(scope).sql))
    }

    fn window_of_rows(&mut self, kind: Kind, scope: &Scope, window: &str) -> Term {
        let value = self.scalar(kind, scope);
        let frame = self.maybe(85, |own| own.frame("ROWS", &["0", "1", "2", "70"]));
        let call = match self.rng.u8(if kind == Float { 6 } else { 0 }..9) {
            0 => return Term::new(format!("row_number() OVER ({window})"), Integer),
            1 => {
                return Term::new(format!("ntile({}) OVER ({window})", self.rng.u8(1..6)), Integer);
            }
            2 | 3 => {
                let rest = self.maybe(60, |own| {
                    let default = own.maybe(50, |own| format!(", {}", own.scalar(kind, scope)));
                    // DuckDB rounds a default to the places of the value.
                    format!(", {}{}", own.rng.u8(..4), if kind == Decimal { "" } else { &default })
                });
                let name = self.pick(&["lag", "lead"]);
                return Term::new(format!("{name}({value}{rest}) OVER ({window})"), kind);
            }
            4 | 5 => format!("{}({value})", self.pick(&["first_value", "last_value"])),
            _ if kind == Text && self.chance(50) => format!("string_agg({value}, '|')"),
            _ => {
                self.unordered_aggregate(kind, scope, &format!("{window}{frame}"))
                    + &self.filter(scope)
            }
        };
        Term::new(format!("{call} OVER ({window}{frame})"), kind)
    }

    fn window_of_peers(&mut self, kind: Kind, scope: &Scope) -> Term {
        let (partition, key) = (self.partition(scope), self.term(scope));
        if self.chance(30) {
            let order = clause(" ORDER BY ", &self.sort_keys(1, scope));
            let name = self.pick(&["rank", "dense_rank"]);
            return Term::new(format!("{name}() OVER ({partition}{order})"), Integer);
        }
        let distances: &[&str] = match key.kind {
            Integer | Decimal => &["0", "1", "3"],
            Date | Timestamp => &["INTERVAL 1 DAY", "INTERVAL 30 DAY"],
            _ => &[],
        };
        let order = self.maybe(70, |own| {
            let direction = own.direction();
            let frame = own.maybe(60, |own| own.frame("RANGE", distances));
            format!(" ORDER BY {}{direction}{frame}", key.sql)
        });
        let call = self.unordered_aggregate(kind, scope, &order) + &self.filter(scope);
        Term::new(format!("{call} OVER ({partition}{order})"), kind)
    }

    fn frame(&mut self, unit: &str, distances: &[&str]) -> String {
        let sides = ["PRECEDING", "PRECEDING", "CURRENT ROW", "FOLLOWING", "FOLLOWING"];
        let start = self.rng.usize(..4);
        let [start, end] = [start, self.rng.usize(start.max(1)..5)].map(|place| match place {
            0 | 4 => format!("UNBOUNDED {}", sides[place]),
            1 | 3 if !distances.is_empty() => format!("{} {}", self.pick(distances), sides[place]),
            _ => sides[2].into(),
        });
        format!(" {unit} BETWEEN {start} AND {end}")
    }
}

/// `opening` and a list, or nothing if the list is empty.
pub(super) fn clause(opening: &str, items: &[String]) -> String {
    if items.is_empty() { String::new() } else { format!("{opening}{}", items.join(", ")) }
}
