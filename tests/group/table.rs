//! Random tables whose cells carry their values, so that a model need not parse them.

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use fastrand::Rng;

use crate::support::Scratch;

/// Each column's type. The first four have few values, and the others many.
pub const TYPES: [&str; 7] = ["text", "nocase", "num", "time", "num", "text", "time"];

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Text(String),
    Number(BigDecimal),
    Missing,
}

#[derive(Clone)]
pub struct Cell {
    /// As the file has it.
    pub spelling: String,
    pub value: Value,
    pub is_null: bool,
}

pub type Row = Vec<Cell>;

#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Format {
    Tsv,
    /// With a header.
    Csv,
    Hive,
}

impl Format {
    pub fn null(self) -> &'static str {
        if self == Self::Hive { "\\N" } else { "" }
    }

    pub fn line<'a>(self, cells: impl IntoIterator<Item = &'a String>) -> String {
        let separator = ["\t", ",", "\x01"][self as usize];
        let line = cells.into_iter().map(String::as_str).collect::<Vec<_>>().join(separator);
        if line.is_empty() && self == Self::Csv { "\"\"\n".into() } else { line + "\n" }
    }

    /// The header line of `names`, if the format has one.
    pub fn header(self, names: &[String]) -> String {
        if self == Self::Csv { self.line(names) } else { String::new() }
    }
}

pub fn name(column: usize) -> String {
    format!("c{}", column + 1)
}

pub struct Table {
    pub format: Format,
    pub rows: Vec<Row>,
}

impl Table {
    pub fn random(rng: &mut Rng) -> Self {
        let format = rng.choice([Format::Tsv, Format::Csv, Format::Hive]).unwrap();
        let (count, keys) =
            (rng.choice([1, 30, 400, 400]).unwrap(), rng.choice([1, 6, 90]).unwrap());
        let mut row = || -> Row {
            let values = |column| if column < 4 { keys } else { 200 };
            (0..TYPES.len())
                .map(|column| cell(TYPES[column], values(column), format, rng))
                .collect()
        };
        let rows = std::iter::repeat_with(&mut row).filter(|row| row.iter().any(|c| !c.is_null));
        Self { format, rows: rows.take(count).collect() }
    }

    /// Writes it as up to three files in the directory `in`, and returns the flags that read it.
    pub fn write(&self, scratch: &Scratch, rng: &mut Rng) -> &'static str {
        let header = self.format.header(&(0..TYPES.len()).map(name).collect::<Vec<_>>());
        for (index, rows) in
            self.rows.chunks(self.rows.len().div_ceil(rng.usize(1..=3))).enumerate()
        {
            let lines = rows.iter().map(|row| self.format.line(row.iter().map(|c| &c.spelling)));
            scratch.write(&format!("in/{index}"), header.clone() + &lines.collect::<String>());
        }
        ["--format tsv", "--format csv --header", "--format hive"][self.format as usize]
    }
}

fn cell(kind: &str, values: i64, format: Format, rng: &mut Rng) -> Cell {
    let n = rng.i64(0..values);
    let (text, value) = match kind {
        "num" | "time" if rng.u8(..8) == 0 => {
            (rng.choice(["", "\\N", "NULL", "NA"]).unwrap().into(), Value::Missing)
        }
        "num" => number(n - values / 3, rng),
        "time" => time(n * 1800, rng),
        "nocase" => {
            let text = format!("{}{n}", rng.choice(["éa", "ÉA", " éA", "e\u{301}a"]).unwrap());
            (text, Value::Text(format!("éa{n}")))
        }
        _ => {
            let text = match n % 13 {
                1 => String::new(),
                2 => "\\N".into(),
                3 => format!("a,\"{n}"),
                4 => format!("{}{n}", "long ".repeat(n as usize % 70)),
                5 => format!("\0{n}\0"),
                _ => format!("k{n}"),
            };
            (text.clone(), Value::Text(text))
        }
    };
    let is_null = value == Value::Missing || text == "\\N" || text == format.null();
    let quotes = format == Format::Csv && (text.contains([',', '"']) || rng.u8(..4) == 0);
    let spelling = if quotes { format!("\"{}\"", text.replace('"', "\"\"")) } else { text };
    Cell { spelling, value, is_null }
}

/// A quarter of `n`, or now and then a number past 128 bits, with any number of places.
fn number(n: i64, rng: &mut Rng) -> (String, Value) {
    let units = BigInt::from(25 * n) * BigInt::from(10).pow(if n % 31 == 30 { 40 } else { 0 });
    let shortest = BigDecimal::new(units, 2).normalized();
    let value = shortest.with_scale(shortest.fractional_digit_count().max(0) + rng.i64(0..3));
    let prefix = if n >= 0 { rng.choice(["", "", "+", "00"]).unwrap() } else { "" };
    (format!("{prefix}{}", value.to_plain_string()), Value::Number(value))
}

/// The time that is `seconds` into a day of 2016.
pub fn time(seconds: i64, rng: &mut Rng) -> (String, Value) {
    let (hours, pattern) =
        rng.choice([(0, "%F %T"), (0, "%FT%TZ"), (8, "%FT%T+08:00"), (0, "%F %T.000")]).unwrap();
    let local = jiff::Timestamp::from_second(1_480_118_400 + seconds + hours * 3600).unwrap();
    (local.strftime(pattern).to_string(), Value::Number(seconds.into()))
}
