//! Whole queries: `WITH`, `SELECT`, set operations, `ORDER BY` and `LIMIT`.

use super::aggregates::clause;
use super::from::Source;
use super::{Generator, Kind, Query, Scope, Term};

impl Generator {
    pub(super) fn statement(&mut self) -> Query {
        let mut definitions = Vec::new();
        while self.spends_table(20) {
            // Each use multiplies the rows again, so a definition reads few tables.
            let kept = self.spare_tables.saturating_sub(1);
            self.spare_tables -= kept;
            let (name, query) = (self.name("c"), self.query(None, false));
            self.spare_tables += kept;
            definitions.push(format!("{name} AS ({}) ", query.sql));
            self.ctes.push((name, query.kinds));
        }
        let query = self.query(None, true);
        Query { sql: clause("WITH ", &definitions) + &query.sql, ..query }
    }

    /// A query with columns of the `wanted` kinds, or of any.
    pub(super) fn query(&mut self, wanted: Option<&[Kind]>, is_outermost: bool) -> Query {
        let is_compound = self.spends_table(15);
        let (mut sql, kinds) = self.select(wanted, is_outermost && !is_compound);
        let mut goes_on = is_compound;
        while goes_on {
            let operator = self.pick(&["UNION", "UNION", "INTERSECT", "EXCEPT"]);
            let (all, other) = (self.pick(&["", " ALL"]), self.select(Some(&kinds), false).0);
            sql += &format!(" {operator}{all} {other}");
            goes_on = self.spends_table(25);
        }
        let is_limited = self.chance(20);
        let mut order: Vec<_> = (0..kinds.len()).collect();
        self.rng.shuffle(&mut order);
        order.sort_by_key(|&index| kinds[index] == Kind::Float);
        if self.depends_on_order {
            order.truncate(self.rng.usize(..3));
        } else if !is_limited && !self.chance(if is_outermost { 40 } else { 5 }) {
            order.clear();
        }
        let key = |&index: &usize| {
            let name = if self.chance(80) { format!("x{index}") } else { (index + 1).to_string() };
            name + &self.direction()
        };
        sql += &clause(" ORDER BY ", &Vec::from_iter(order.iter().map(key)));
        if is_limited {
            sql += &self.maybe(90, |own| format!(" LIMIT {}", own.pick(&[0, 1, 2, 3, 5, 8, 70])));
            sql += &self.maybe(35, |own| format!(" OFFSET {}", own.pick(&[0, 1, 2, 5])));
        }
        Query { sql, is_sorted: order.len() == kinds.len(), kinds }
    }

    /// `FROM` and `WHERE`.
    pub(super) fn filtered(&mut self, source: &Source) -> String {
        let mut conditions = source.conditions.clone();
        while self.chance(if conditions.is_empty() { 45 } else { 20 }) {
            conditions.push(self.condition(&source.scope, &source.scope));
        }
        for outer in self.outer.clone() {
            if !outer.terms.is_empty() && self.chance(40) {
                conditions.push(self.pairing(&outer, &source.scope));
            }
        }
        let filter = if conditions.is_empty() { "" } else { " WHERE " };
        format!("FROM {}{filter}{}", source.sql, conditions.join(" AND "))
    }

    fn select(&mut self, wanted: Option<&[Kind]>, may_have_floats: bool) -> (String, Vec<Kind>) {
        let source = self.source();
        let mut rest = self.filtered(&source);
        let is_distinct = self.chance(12);
        let has_floats = may_have_floats && !is_distinct;
        // `outer` is what subqueries may name, and `columns` are sure to be selected.
        let (mut scope, mut outer, mut columns) = (source.scope.clone(), source.scope, Vec::new());
        if self.chance(35) {
            let rows = scope;
            let keys = self.several(0, 2, |own| own.term(&rows));
            let identity: Vec<_> = keys.iter().map(|key| key.sql.clone()).collect();
            rest += &clause(" GROUP BY ", &identity);
            outer.terms.retain(|term| identity.contains(&term.sql) && term.kind != Kind::Ratio);
            let aggregate = |own: &mut Self, kind| Term::new(own.aggregate(kind, &rows), kind);
            columns = self.several(1, 3, |own| {
                let kind = own.kind_in(&rows);
                aggregate(own, kind)
            });
            columns.extend(keys);
            scope = Scope { terms: columns.clone(), identity };
            if has_floats && self.chance(40) {
                columns.push(aggregate(self, Kind::Float));
            }
            rest += &self.maybe(25, |own| format!(" HAVING {}", own.condition(&scope, &outer)));
        }
        if self.chance(18) {
            let windows = self.windows(&scope, has_floats);
            let exact = windows.iter().filter(|term| term.kind != Kind::Float).cloned();
            let exact = Scope { terms: exact.collect(), identity: Vec::new() };
            if !exact.terms.is_empty() && self.chance(25) {
                rest += &format!(" QUALIFY ({} IS NOT NULL)", exact.terms[0].sql);
                rest += &format!(
                    " {} {}",
                    self.pick(&["AND", "OR"]),
                    self.scalar(Kind::Boolean, &exact)
                );
            }
            columns.extend(windows);
            scope.terms.extend(exact.terms);
        }
        match wanted {
            Some(kinds) => {
                let column = |&kind: &Kind| Term::new(self.scalar(kind, &scope), kind);
                columns = kinds.iter().map(column).collect();
            }
            None => {
                let (least, most) = if columns.is_empty() { (1, 4) } else { (0, 1) };
                let column = |own: &mut Self| own.output_column(&scope, &outer, has_floats);
                columns.extend(self.several(least, most, column));
                self.rng.shuffle(&mut columns);
            }
        }
        let named = columns.iter().enumerate().map(|(at, term)| format!("{} AS x{at}", term.sql));
        let opening = if is_distinct { "SELECT DISTINCT " } else { "SELECT " };
        let mut sql = format!("{} {rest}", clause(opening, &Vec::from_iter(named)));
        if self.chance(4) {
            let alias = self.name("r");
            sql = format!("SELECT * EXCLUDE (y) FROM (SELECT 1 AS y, * FROM ({sql}) {alias})");
        }
        (sql, columns.iter().map(|column| column.kind).collect())
    }

    fn output_column(&mut self, scope: &Scope, outer: &Scope, has_floats: bool) -> Term {
        let kind = if has_floats && self.chance(5) { Kind::Float } else { self.kind_in(scope) };
        if self.spends_table(10) {
            Term::new(self.subquery(kind, outer), kind)
        } else if self.spends_table(8) {
            Term::new(self.subquery_test(scope, outer), Kind::Boolean)
        } else if self.chance(8) {
            Term::new(self.scalar(Kind::Boolean, scope), Kind::Boolean)
        } else {
            Term::new(self.scalar(kind, scope), kind)
        }
    }
}
