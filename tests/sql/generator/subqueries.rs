//! Subqueries in expressions, correlated or not.

use super::scalars::COMPARISONS;
use super::{Generator, Kind, Scope, Term};

impl Generator {
    /// A condition on the rows of `scope`. Its subqueries may name the terms of `outer`.
    pub(super) fn condition(&mut self, scope: &Scope, outer: &Scope) -> String {
        if !self.spends_table(50) {
            return self.scalar(Kind::Boolean, scope);
        }
        let test = self.subquery_test(scope, outer);
        match self.rng.u8(..10) {
            0 => format!("({test} OR {})", self.condition(scope, outer)),
            1 => format!("({test} AND {})", self.condition(scope, outer)),
            2 => format!("(NOT {test})"),
            _ => test,
        }
    }

    /// `EXISTS`, `IN`, or a comparison with a scalar subquery.
    pub(super) fn subquery_test(&mut self, scope: &Scope, outer: &Scope) -> String {
        let (not, term) = (self.pick(&["", "NOT "]), self.term(scope));
        match self.rng.u8(..10) {
            0 | 1 => format!("({not}EXISTS (SELECT 1 {}))", self.correlated(outer, 90).0),
            2 | 7 => format!("({} {not}IN ({}))", term.sql, self.any_query(term.kind, outer)),
            8 => format!("({not}EXISTS ({}))", self.any_query(term.kind, outer)),
            9 => {
                let (operator, quantifier) = (self.pick(&COMPARISONS), self.pick(&["ANY", "ALL"]));
                let query = self.any_query(term.kind, outer);
                format!("({} {operator} {quantifier} ({query}))", term.sql)
            }
            3 | 4 => {
                let (rest, inner) = self.correlated(outer, 60);
                let column = self.scalar(term.kind, &inner);
                format!("({} {not}IN (SELECT {column} {rest}))", term.sql)
            }
            _ => {
                let (operator, value) = (self.pick(&COMPARISONS), self.subquery(term.kind, outer));
                format!("({} {operator} {value})", term.sql)
            }
        }
    }

    /// A subquery with at most one row.
    pub(super) fn subquery(&mut self, kind: Kind, outer: &Scope) -> String {
        if self.chance(15)
            && let Some(key) = self.column(Kind::Integer, outer)
        {
            let (table, inner) = self.table();
            let value = self.scalar(kind, &inner);
            return format!("(SELECT {value} FROM {table} WHERE {} = {key})", inner.identity[0]);
        }
        let (rest, inner) = self.correlated(outer, 65);
        if self.chance(15) {
            let value = self.scalar(kind, &inner);
            return format!(
                "(SELECT {value} AS x0 {rest} ORDER BY x0{} LIMIT 1)",
                self.direction()
            );
        }
        let aggregate = Term::new(self.aggregate(kind, &inner), kind);
        let value = match kind {
            Kind::Float => aggregate.sql,
            _ if self.chance(25) => format!("coalesce({}, {})", aggregate.sql, self.literal(kind)),
            _ => aggregate.sql,
        };
        format!("(SELECT {value} {rest})")
    }

    /// `FROM` and `WHERE`, which `percent` times in a hundred names a term of `outer`.
    fn correlated(&mut self, outer: &Scope, percent: u8) -> (String, Scope) {
        let mut source = self.source();
        if !outer.terms.is_empty() && self.chance(percent) {
            source.conditions.push(self.pairing(outer, &source.scope));
        }
        (self.within(outer, |own| own.filtered(&source)), source.scope)
    }

    /// A query of one column, of which any `WHERE` may name a term of `outer`.
    fn any_query(&mut self, kind: Kind, outer: &Scope) -> String {
        self.within(outer, |own| own.query(Some(&[kind]), false).sql)
    }

    fn within(&mut self, outer: &Scope, make: impl FnOnce(&mut Self) -> String) -> String {
        self.outer.push(outer.clone());
        let sql = make(self);
        self.outer.pop();
        sql
    }
}
