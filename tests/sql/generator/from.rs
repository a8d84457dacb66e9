//! `FROM` clauses: tables, subqueries and joins.

use super::{COLUMNS, Generator, Kind, Scope, Term};

/// What follows `FROM`.
pub(super) struct Source {
    pub sql: String,
    pub scope: Scope,
    /// The conditions that its commas leave to `WHERE`.
    pub conditions: Vec<String>,
}

impl Scope {
    /// The columns of a query under `alias`.
    fn of_query(alias: &str, kinds: &[Kind]) -> Self {
        let term = |(index, kind): (usize, &Kind)| Term::new(format!("{alias}.x{index}"), *kind);
        let terms: Vec<_> = kinds.iter().enumerate().map(term).collect();
        Self { identity: terms.iter().map(|term| term.sql.clone()).collect(), terms }
    }

    fn extend(&mut self, other: Self) {
        self.terms.extend(other.terms);
        self.identity.extend(other.identity);
    }
}

impl Generator {
    pub(super) fn source(&mut self) -> Source {
        let (mut source, mut conditions) = (self.joined(), Vec::new());
        while self.spends_table(15) {
            let other = self.joined();
            if self.chance(90) {
                conditions.push(self.pairing(&source.1, &other.1));
            }
            source.0 += &format!(", {}", other.0);
            source.1.extend(other.1);
        }
        Source { sql: source.0, scope: source.1, conditions }
    }

    /// A file.
    pub(super) fn table(&mut self) -> (String, Scope) {
        let (table, alias) = (self.pick(&self.tables.clone()), self.name("r"));
        let column = |(name, kind)| Term::new(format!("{alias}.{name}"), kind);
        let mut terms = Vec::from(COLUMNS.map(column));
        terms.push(Term::new(format!("({alias}.a % 3 / ({alias}.b % 2))"), Kind::Ratio));
        (format!("{table} {alias}"), Scope { terms, identity: vec![format!("{alias}.id")] })
    }

    /// A file, a `WITH` query or a subquery.
    fn relation(&mut self) -> (String, Scope) {
        let (sql, kinds) = if !self.ctes.is_empty() && self.chance(65) {
            self.pick(&self.ctes.clone())
        } else if self.chance(22) {
            let query = self.query(None, false);
            (format!("({})", query.sql), query.kinds)
        } else {
            return self.table();
        };
        let alias = self.name("r");
        (format!("{sql} {alias}"), Scope::of_query(&alias, &kinds))
    }

    fn joined(&mut self) -> (String, Scope) {
        let (mut sql, mut scope) =
            if self.spends_table(8) { self.using() } else { self.relation() };
        while self.spends_table(45) {
            if self.chance(10) {
                sql += &self.as_of(&mut scope);
                continue;
            }
            let (right_sql, right) = self.relation();
            let how = self.pick(&[
                "INNER",
                "INNER",
                "INNER",
                "LEFT",
                "LEFT",
                "LEFT",
                "RIGHT",
                "FULL",
                "FULL",
                "CROSS",
                "LEFT SEMI",
                "LEFT ANTI",
            ]);
            sql += &format!(" {how} JOIN {right_sql}");
            if how != "CROSS" {
                sql += &format!(" ON {}", self.pairing(&scope, &right));
            }
            if !how.contains(' ') {
                scope.extend(right);
            }
        }
        (sql, scope)
    }

    /// A subquery that joins two files with `USING`, and has the merged column beside both of its sources.
    fn using(&mut self) -> (String, Scope) {
        let ((left_sql, left), (right_sql, right)) = (self.table(), self.table());
        let (how, key) = (self.pick(&["INNER", "LEFT", "RIGHT", "FULL"]), self.rng.usize(..7));
        let (name, kind) = COLUMNS[key];
        let (one, other, alias) = (self.pick(&left.terms), self.pick(&right.terms), self.name("r"));
        let sql = format!(
            "(SELECT {name} AS x0, {} AS x1, {} AS x2, {} AS x3 FROM {left_sql} {how} JOIN \
             {right_sql} USING ({name}{})) {alias}",
            one.sql,
            other.sql,
            right.terms[key].sql,
            self.maybe(20, |_| ", ts".into())
        );
        (sql, Scope::of_query(&alias, &[kind, one.kind, other.kind, kind]))
    }

    /// An as-of join to the rows of `left`, which gets its columns.
    fn as_of(&mut self, left: &mut Scope) -> String {
        let is_time = |term: &&Term| !matches!(term.kind, Kind::Text | Kind::Boolean);
        let times: Vec<_> = left.terms.iter().filter(is_time).cloned().collect();
        let keys: Vec<_> = left.terms.iter().filter(|term| term.kind != Kind::Boolean).collect();
        let (Some(time), Some(key)) = (self.rng.choice(times), self.rng.choice(keys)) else {
            return String::new();
        };
        let ((table, inner), alias) = (self.table(), self.name("r"));
        let [right_key, right_time] =
            [key.kind, time.kind].map(|kind| self.column(kind, &inner).unwrap());
        let value = self.pick(&inner.terms);
        // SQL does not say which of several rows at one time is matched.
        let rest = match self.depends_on_order {
            true => format!("{} AS x2 FROM {table}", value.sql),
            false => format!("max({}) AS x2 FROM {table} GROUP BY 1, 2", value.sql),
        };
        let sql = format!(
            " ASOF JOIN (SELECT {right_key} AS x0, {right_time} AS x1, {rest}) {alias} \
             MATCH_CONDITION ({} {} {alias}.x1) ON {} = {alias}.x0",
            time.sql,
            self.pick(&[">=", ">=", ">", "<=", "<"]),
            key.sql
        );
        let kinds = [key.kind, time.kind, value.kind];
        left.extend(Scope::of_query(&alias, &kinds));
        sql
    }
}
