//! Expressions over one row.

use super::Kind::{self, Boolean, Date, Decimal, Float, Integer, Ratio, Text, Timestamp, Wide};
use super::{Generator, Scope, Term, tables};

pub(super) const COMPARISONS: [&str; 6] = ["=", "<>", "<", "<=", ">", ">="];

/// Forms of each kind. `{i}` stands for an integer expression, and so on: see [`Generator::fill`].
fn forms(kind: Kind) -> &'static [&'static str] {
    match kind {
        Integer => &[
            "({i} + {I})",
            "({i} - {I})",
            "({i} * 2)",
            "({i} % 3)",
            "({i} // 2)",
            "(- {i})",
            "abs({i})",
            "length({s})",
            "strpos({s}, 'b')",
            "extract(year FROM {t})",
            "extract(day FROM {m})",
            "month({t})",
            "({t} - {T})",
            "date_diff('month', {t}, {T})",
            "CAST({d} AS BIGINT)",
            "CAST({b} AS INTEGER)",
            "TRY_CAST(left({s}, 1) || '1' AS BIGINT)",
        ],
        Decimal => &[
            "({d} + {D})",
            "({d} - {I})",
            "({d} * {I})",
            "({i} * 0.5)",
            "round({d}, 1)",
            "floor({d})",
            "abs({d})",
            "CAST({d} AS DECIMAL(18, 1))",
            "coalesce({d}, {I})",
        ],
        Wide => &["({w} + {I})", "({w} - {W})", "coalesce({w}, {I})"],
        Text => &[
            "({s} || {S})",
            "concat({s}, '-', {i})",
            "upper({s})",
            "lower({s})",
            "trim({s})",
            "substring({s}, 2, 3)",
            "left({s}, 1)",
            "replace({s}, 'a', ',')",
            "split_part({s}, ' ', 1)",
            "regexp_replace({s}, '[a-b]+', '\"')",
            "CAST({i} AS VARCHAR)",
            "CAST({t} AS VARCHAR)",
            "strftime({m}, '%Y/%m')",
        ],
        Date => &["({t} + 1)", "({t} - 30)", "CAST({m} AS DATE)", "last_day({t})"],
        Timestamp => &[
            "({t} + INTERVAL 1 MONTH)",
            "({m} - INTERVAL '12' HOUR)",
            "({t} + INTERVAL '1 day')",
            "date_trunc('month', {m})",
            "CAST({t} AS TIMESTAMP)",
        ],
        Boolean => &[
            "({b} AND {b})",
            "({b} OR {b})",
            "({b} OR {b})",
            "(NOT {b})",
            "({b} IS NOT TRUE)",
            "({s} LIKE 'a%')",
            "({s} NOT LIKE '_')",
            "({s} ILIKE '%b%')",
            "regexp_matches({s}, '^.?b')",
            "({d} >= {I})",
            "({m} < {T})",
        ],
        Ratio => &["({i} / {I})"],
        Float => &["({d} / 3)", "({i} / 4)", "({i} / nullif({d}, 0))", "sqrt(abs({d}))"],
    }
}

impl Generator {
    /// The kind of one of the terms in `scope`.
    pub(super) fn kind_in(&mut self, scope: &Scope) -> Kind {
        self.pick(&scope.terms).kind
    }

    pub(super) fn literal(&mut self, kind: Kind) -> String {
        let value = self.pick(tables::values(kind));
        match kind {
            Text => format!("'{}'", value.replace('\'', "''")),
            Date => format!("DATE '{value}'"),
            Timestamp => format!("TIMESTAMP '{value}'"),
            Wide => format!("CAST('{value}' AS HUGEINT)"),
            _ => value.into(),
        }
    }

    /// A term of `scope`, if it has one of this kind.
    pub(super) fn column(&mut self, kind: Kind, scope: &Scope) -> Option<String> {
        let terms: Vec<_> = scope.terms.iter().filter(|term| term.kind == kind).collect();
        (!terms.is_empty()).then(|| self.pick(&terms).sql.clone())
    }

    /// An expression of any kind in `scope`. It is never a bare constant.
    pub(super) fn term(&mut self, scope: &Scope) -> Term {
        let kind = self.kind_in(scope);
        Term::new(self.scalar(kind, scope), kind)
    }

    pub(super) fn scalar(&mut self, kind: Kind, scope: &Scope) -> String {
        self.nested(kind, scope, self.depth)
    }

    fn nested(&mut self, kind: Kind, scope: &Scope, depth: usize) -> String {
        if kind == Float {
            let form = self.pick(forms(kind));
            return self.fill(form, scope, 0);
        }
        if depth == 0 || self.chance(55) {
            return match self.column(kind, scope) {
                Some(column) if kind != Boolean || self.chance(50) => column,
                _ if kind == Boolean => self.comparison(scope, depth),
                _ => self.literal(kind),
            };
        }
        let depth = depth - 1;
        if self.chance(65) {
            let form = self.pick(forms(kind));
            return self.fill(form, scope, depth);
        }
        let (one, other) = (self.nested(kind, scope, depth), self.operand(kind, scope, depth));
        match self.rng.u8(..7) {
            0 | 1 => format!("coalesce({one}, {other})"),
            2 => format!("nullif({one}, {other})"),
            3 => format!("{}({one}, {other})", self.pick(&["least", "greatest"])),
            4 => format!("CASE WHEN {} THEN {one} END", self.nested(Boolean, scope, depth)),
            5 => self.fill("CASE {i} WHEN 1 THEN ", scope, 0) + &format!("{one} ELSE {other} END"),
            _ => {
                let condition = self.nested(Boolean, scope, depth);
                format!("CASE WHEN {condition} THEN {one} ELSE {other} END")
            }
        }
    }

    /// An expression or a constant.
    fn operand(&mut self, kind: Kind, scope: &Scope, depth: usize) -> String {
        if self.chance(50) { self.literal(kind) } else { self.nested(kind, scope, depth) }
    }

    fn comparison(&mut self, scope: &Scope, depth: usize) -> String {
        let (kind, depth) = (self.kind_in(scope), depth.saturating_sub(1));
        let one = match kind {
            Boolean => self.column(kind, scope).expect("the kind is in scope"),
            _ => self.nested(kind, scope, depth),
        };
        let (other, not) = (self.operand(kind, scope, depth), self.pick(&["", "NOT "]));
        match self.rng.u8(..10) {
            0 | 1 => format!("({one} IS {not}NULL)"),
            2 => format!("({one} IS {not}DISTINCT FROM {other})"),
            3 => format!("({one} {not}BETWEEN {other} AND {})", self.literal(kind)),
            4 => {
                let null = self.maybe(25, |_| ", NULL".into());
                format!("({one} {not}IN ({other}, {}{null}))", self.literal(kind))
            }
            _ => format!("({one} {} {other})", self.pick(&COMPARISONS)),
        }
    }

    /// Puts an expression for each letter in braces. A capital letter may also become a constant.
    pub(super) fn fill(&mut self, form: &str, scope: &Scope, depth: usize) -> String {
        let mut pieces = form.split('{');
        let mut sql = String::from(pieces.next().unwrap());
        for piece in pieces {
            let letter = piece.as_bytes()[0];
            let kind = match letter.to_ascii_lowercase() {
                b'i' => Integer,
                b'd' => Decimal,
                b'w' => Wide,
                b's' => Text,
                b't' => Date,
                b'm' => Timestamp,
                b'b' => Boolean,
                _ => panic!("{form} has an unknown letter"),
            };
            sql += &match letter.is_ascii_uppercase() {
                true => self.operand(kind, scope, depth),
                false => self.nested(kind, scope, depth),
            };
            sql += &piece[2..];
        }
        sql
    }

    /// A comparison of an expression over `left` with one over `right`.
    pub(super) fn link(&mut self, left: &Scope, operator: &str, right: &Scope) -> String {
        let is_shared = |term: &&Term| right.terms.iter().any(|own| own.kind == term.kind);
        let kinds: Vec<_> = left.terms.iter().filter(is_shared).map(|term| term.kind).collect();
        let (one, other) = match self.rng.u8(..16) {
            0 => (Integer, Decimal),
            1 => (Timestamp, Date),
            _ => self.rng.choice(kinds).map_or((Integer, Integer), |kind| (kind, kind)),
        };
        let depth = usize::from(self.chance(30));
        let (one, other) = (self.nested(one, left, depth), self.nested(other, right, depth));
        match self.chance(50) {
            true => format!("({one} {operator} {other})"),
            false => format!("({other} {operator} {one})"),
        }
    }

    /// A condition on a pair of rows: usually equal keys, and often more.
    pub(super) fn pairing(&mut self, left: &Scope, right: &Scope) -> String {
        let mut parts = vec![match self.rng.u8(..12) {
            0 => self.link(left, "<", right),
            1 => self.link(left, "IS NOT DISTINCT FROM", right),
            2 => format!("({} OR {})", self.link(left, "=", right), self.link(left, "=", right)),
            _ => self.link(left, "=", right),
        }];
        while self.chance(30) {
            parts.push(match self.rng.u8(..7) {
                0 => self.link(left, "=", right),
                1 => self.link(left, "IS NOT DISTINCT FROM", right),
                2 => self.scalar(Boolean, left),
                3 => self.scalar(Boolean, right),
                4 => format!("({} OR {})", self.scalar(Boolean, left), self.scalar(Boolean, right)),
                _ => {
                    let operator = self.pick(&COMPARISONS);
                    self.link(left, operator, right)
                }
            });
        }
        parts.join(" AND ")
    }
}
