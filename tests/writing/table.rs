//! Random tables of every type that `--schema` has.

use fastrand::Rng;

const TYPES: [&str; 13] = [
    "boolean",
    "tinyint",
    "smallint",
    "int",
    "bigint",
    "float",
    "double",
    "decimal(7,2)",
    "decimal(18,6)",
    "decimal(38,10)",
    "date",
    "timestamp",
    "string",
];

/// A table as CSV, whose cells are spelled as bykey prints their values. Its first column, `n`, counts the rows.
pub struct Table {
    pub csv: String,
    /// The value of `--schema`.
    pub schema: String,
}

impl Table {
    /// It has no empty string, which CSV reads as null.
    pub fn random(random: &mut Rng, rows: usize) -> Self {
        let mut types = TYPES.to_vec();
        types.extend(["string"; 2]);
        random.shuffle(&mut types);
        types.truncate(random.usize(6..=types.len()));
        // Each column has its own share of nulls, and takes its values from a few seeds or from any.
        let habits = Vec::from_iter(types.iter().map(|_| {
            (
                *random.choice(&[0, 0, 5, 60, 100]).unwrap(),
                *random.choice(&[1, 3, 500, u64::MAX]).unwrap(),
            )
        }));
        let mut csv =
            (0..types.len()).fold("n".to_owned(), |names, at| format!("{names},c{at}")) + "\n";
        for row in 0..rows {
            csv += &row.to_string();
            for (kind, &(nulls, seeds)) in types.iter().zip(&habits) {
                csv.push(',');
                if random.u8(..100) >= nulls {
                    csv += &cell(kind, &mut Rng::with_seed(random.u64(..seeds)));
                }
            }
            csv.push('\n');
        }
        let typed = types.iter().enumerate().map(|(at, kind)| format!(",c{at}:{kind}"));
        Self { csv, schema: format!("'n:bigint{}'", String::from_iter(typed)) }
    }
}

fn cell(kind: &str, random: &mut Rng) -> String {
    let integer =
        |random: &mut Rng, bits: u32| (random.i64(..) >> random.u32(64 - bits..64)).to_string();
    let decimal = |random: &mut Rng, precision: u32, scale: u32| {
        let digits = random.u32(1..=precision);
        let (units, one) = (random.u128(1..10_u128.pow(digits)), 10_u128.pow(scale));
        let sign = if random.bool() { "-" } else { "" };
        format!("{sign}{}.{:0places$}", units / one, units % one, places = scale as usize)
    };
    let date = |random: &mut Rng| {
        format!("{:04}-{:02}-{:02}", random.u32(1..9999), random.u8(1..=12), random.u8(1..=28))
    };
    match kind {
        "boolean" => random.bool().to_string(),
        "tinyint" => integer(random, 8),
        "smallint" => integer(random, 16),
        "int" => integer(random, 32),
        "bigint" => integer(random, 64),
        "float" => format!("{:?}", (random.f32() + 0.01) * 1000.0),
        "double" => format!("{:?}", (random.f64() + 0.01) * -1e6),
        "decimal(7,2)" => decimal(random, 7, 2),
        "decimal(18,6)" => decimal(random, 18, 6),
        "decimal(38,10)" => decimal(random, 38, 10),
        "date" => date(random),
        "timestamp" => {
            let fraction = random.choice(["", "", ".5", ".000001"]).unwrap();
            format!("{} {:02}:{:02}:07{fraction}", date(random), random.u8(..24), random.u8(..60))
        }
        _ => {
            let pieces =
                ["a", "007", "é", "日本", " ", ",", "\"", "\n", "\t", "\\", "\u{1}", "{}", "NA"];
            let len = *random.choice(&[1, 2, 7, 90]).unwrap();
            let text = String::from_iter((0..len).map(|_| random.choice(pieces).unwrap())) + "z";
            if text.contains([',', '"', '\n']) {
                format!("\"{}\"", text.replace('"', "\"\""))
            } else {
                text
            }
        }
    }
}
