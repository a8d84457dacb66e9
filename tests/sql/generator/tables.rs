//! Small tables full of nulls and duplicates.

use fastrand::Rng;

use super::Kind;

/// The columns of every table. `id` is unique and never null.
pub const COLUMNS: [(&str, Kind); 9] = [
    ("id", Kind::Integer),
    ("a", Kind::Integer),
    ("b", Kind::Integer),
    ("d", Kind::Decimal),
    ("s", Kind::Text),
    ("z", Kind::Text),
    ("dt", Kind::Date),
    ("ts", Kind::Timestamp),
    ("w", Kind::Wide),
];

/// The values of a kind. A table draws from the first few, or from all.
pub(super) fn values(kind: Kind) -> &'static [&'static str] {
    match kind {
        Kind::Integer => &["1", "2", "0", "3", "-1", "4", "10", "-7", "256", "1000"],
        Kind::Decimal | Kind::Float => {
            &["1.5", "2", "1.50", "-0.25", "1.0", "0.00", "2.5", "-2.50", "10.01", "999.99"]
        }
        Kind::Wide => &[
            "1",
            "9223372036854775807",
            "9223372036854775808",
            "-9223372036854775808",
            "123456789012345678901234",
            "-9223372036854775809",
            "9007199254740993",
        ],
        Kind::Text => &[
            "a",
            "",
            "ab",
            "é",
            "a,b",
            "B",
            "say \"hi\"",
            "日本",
            "a b ",
            "it's",
            "two\nlines",
            "50%_\\",
            "a text that is longer than the prefix of a key",
            "a text that is longer than the prefix of any key",
        ],
        Kind::Date => {
            &["2024-02-29", "2024-03-01", "2024-01-31", "2023-12-31", "1969-12-31", "2024-03-03"]
        }
        Kind::Timestamp => &[
            "2024-02-29 00:00:00",
            "2024-02-29 12:30:00",
            "2024-03-01 00:00:01",
            "1969-12-31 23:59:59.5",
            "2024-01-31 08:00:00",
        ],
        Kind::Ratio => &["(1 / 2)", "(0 / 0)", "(1 / 0)", "(2 / 1)"],
        Kind::Boolean => &["true", "false"],
    }
}

pub struct Table {
    pub name: &'static str,
    /// The text of each cell that is not null.
    pub rows: Vec<Vec<Option<String>>>,
}

impl Table {
    pub(super) fn new(name: &'static str, most_rows: usize, rng: &mut Rng) -> Self {
        let count = match rng.u8(..12) {
            0 => 0,
            1 => 1,
            _ => rng.usize(most_rows / 3..=most_rows),
        };
        Self::with_rows(name, count, rng)
    }

    pub fn with_rows(name: &'static str, count: usize, rng: &mut Rng) -> Self {
        let mut ids: Vec<_> = (0..count).collect();
        rng.shuffle(&mut ids);
        let mut rows: Vec<_> = ids.iter().map(|id| vec![Some(id.to_string())]).collect();
        for (_, kind) in &COLUMNS[1..] {
            let values = values(*kind);
            let variety = if rng.bool() { 4 } else { values.len() };
            let null_percent = if rng.u8(..40) == 0 { 100 } else { 20 * rng.u8(..3) };
            for row in &mut rows {
                let is_null = rng.u8(..100) < null_percent;
                row.push((!is_null).then(|| values[rng.usize(..variety)].into()));
            }
        }
        Self { name, rows }
    }

    /// How a query names it. A column with no value would be read as text, so it is cast.
    pub(super) fn sql(&self) -> String {
        let column = |(at, (name, kind)): (usize, (&str, Kind))| {
            let data_type = match kind {
                _ if self.rows.iter().any(|row| row[at].is_some()) => return name.into(),
                Kind::Text => return name.into(),
                Kind::Decimal => "DECIMAL(12, 2)",
                Kind::Wide => "HUGEINT",
                Kind::Date => "DATE",
                Kind::Timestamp => "TIMESTAMP",
                _ => "BIGINT",
            };
            format!("CAST({name} AS {data_type}) AS {name}")
        };
        let columns = Vec::from_iter(COLUMNS.into_iter().enumerate().map(column)).join(", ");
        match columns.contains("CAST") {
            true => format!("(SELECT {columns} FROM {})", self.name),
            false => self.name.into(),
        }
    }

    /// With a header. Both an empty cell and `""` are read as null.
    pub fn csv(&self) -> String {
        let spell = |cell: &Option<String>| match cell {
            Some(text) if text.is_empty() || text.contains([',', '"', '\n']) => {
                format!("\"{}\"", text.replace('"', "\"\""))
            }
            other => other.clone().unwrap_or_default(),
        };
        let rows = self.rows.iter().map(|row| Vec::from_iter(row.iter().map(spell)).join(","));
        let header = COLUMNS.map(|column| column.0).join(",");
        std::iter::once(header).chain(rows).map(|line| line + "\n").collect()
    }
}
