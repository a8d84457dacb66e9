//! Key cells of every type, each with the value that the manual gives it.

use std::cmp::Reverse;

use bigdecimal::BigDecimal;
use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Text,
    Nocase,
    Num,
    Time,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Value {
    Bytes(Vec<u8>),
    MinusInfinity,
    Number(BigDecimal),
    Infinity,
    Second(i64),
}

/// A value's place in its column's order.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rank {
    Up(Value),
    Down(Reverse<Value>),
    Missing,
}

#[derive(Clone, Debug)]
pub struct KeyCell {
    pub text: Vec<u8>,
    pub rank: Rank,
}

impl KeyCell {
    pub fn is_null(&self) -> bool {
        self.rank == Rank::Missing || matches!(&self.text[..], b"" | b"\\N")
    }
}

/// One column of a key, and the cells that it draws from.
pub struct KeyColumn {
    pub kind: Kind,
    descending: bool,
    pub pool: Vec<KeyCell>,
}

impl KeyColumn {
    /// With `quoted`, text cells may hold what only CSV can.
    pub fn random(rng: &mut Rng, quoted: bool) -> Self {
        let kinds = [Kind::Text, Kind::Text, Kind::Num, Kind::Num, Kind::Nocase, Kind::Time];
        let (kind, descending) = (pick(rng, &kinds), rng.u8(..3) == 0);
        let prefix = pick(rng, &["", "", "https://example.org/a/long/shared/prefix/"]);
        let count = pick(rng, &[1, 3, 20, 300]);
        let cell = |_| {
            let (text, value) = match kind {
                Kind::Num | Kind::Time if rng.u8(..12) == 0 => {
                    (pick(rng, &["", "\\N", "NULL", "NA", "NaN"]).into(), None)
                }
                Kind::Text => {
                    let text = text(rng, prefix, quoted);
                    (text.clone(), Some(Value::Bytes(text)))
                }
                Kind::Nocase => spelled(nocase(rng)),
                Kind::Num => spelled(number(rng)),
                Kind::Time => spelled(time(rng)),
            };
            let rank = match value {
                None => Rank::Missing,
                Some(value) if descending => Rank::Down(Reverse(value)),
                Some(value) => Rank::Up(value),
            };
            KeyCell { text, rank }
        };
        Self { kind, descending, pool: (0..count).map(cell).collect() }
    }

    /// What follows the column's name in `-k`.
    pub fn suffix(&self) -> String {
        let direction = if self.descending { ":desc" } else { "" };
        format!(":{:?}{direction}", self.kind).to_lowercase()
    }
}

pub fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn spelled((text, value): (String, Value)) -> (Vec<u8>, Option<Value>) {
    (text.into(), Some(value))
}

/// Few pieces, so that texts are often prefixes of one another.
pub fn text(rng: &mut Rng, prefix: &str, quoted: bool) -> Vec<u8> {
    let plain: [&[u8]; 9] =
        [b"a", b"a", b"b", b"\0", b"\xff", b" ", b"0", b"abcdefgh", "é".as_bytes()];
    let special: [&[u8]; 4] = [b",", b"\"", b"\n", b"\t"];
    let mut text = prefix.as_bytes().to_vec();
    match rng.u8(..30) {
        0 => return Vec::new(),
        1 => return b"\\N".into(),
        2 => text.resize(rng.usize(100..700), b'a'),
        _ => {}
    }
    for _ in 0..rng.usize(1..6) {
        text.extend(if quoted && rng.u8(..6) == 0 {
            pick(rng, &special)
        } else {
            pick(rng, &plain)
        });
    }
    text
}

fn nocase(rng: &mut Rng) -> (String, Value) {
    let pieces = [("a", "a"), ("A", "a"), ("B", "b"), ("ß", "ss"), ("SS", "ss"), ("Σ", "σ")];
    let (text, folded): (String, String) = (0..rng.usize(1..4)).map(|_| pick(rng, &pieces)).unzip();
    (
        format!("{}{text}{}", pick(rng, &["", " "]), pick(rng, &["", " "])),
        Value::Bytes(folded.into()),
    )
}

fn number(rng: &mut Rng) -> (String, Value) {
    let digits = |rng: &mut Rng, most| (0..rng.usize(1..=most)).map(|_| rng.digit(10)).collect();
    let magnitude: String = match rng.u8(..20) {
        0 => return ("inf".into(), Value::Infinity),
        1 => return ("-inf".into(), Value::MinusInfinity),
        2..6 => pick(rng, &["0", "0.0", "1", "01", "1.0", "1000", "1e3", "0.1E4", "1.50"]).into(),
        6..8 => digits(rng, 40),
        8..10 => format!("{}{}", "9".repeat(39), rng.digit(10)),
        10..13 => format!("{}.{}", digits(rng, 3), digits(rng, 25)),
        13 => format!("{}e{}", digits(rng, 3), rng.i32(-400..400)),
        _ => digits(rng, 19),
    };
    let text = format!("{}{magnitude}", pick(rng, &["", "", "-", "-", "+"]));
    let value = Value::Number(text.parse().unwrap());
    (if rng.u8(..10) == 0 { format!(" {text} ") } else { text }, value)
}

fn time(rng: &mut Rng) -> (String, Value) {
    let second = pick(rng, &[-86_400, 1_480_118_400]) + rng.i64(..=40).rem_euclid(40) * 21_600;
    let show = |shift: i64, format: &str| {
        jiff::Timestamp::from_second(second + shift).unwrap().strftime(format).to_string()
    };
    let text = match rng.u8(..4) {
        0 if second % 86_400 == 0 => show(0, pick(rng, &["%Y-%m-%d", "%Y/%m/%d", "%Y%m%d"])),
        1 => show(8 * 3600, "%Y-%m-%dT%H:%M:%S+08:00"),
        2 => show(0, "%Y-%m-%d %H:%M:%S"),
        _ => show(0, "%Y-%m-%dT%H:%M:%SZ"),
    };
    (text, Value::Second(second))
}
