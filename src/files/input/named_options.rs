//! Read options that are given by name and as text, as SQL's `read(...)` takes them.

use encoding_rs::Encoding;

use super::ReadOptions;
use crate::format::Format;
use crate::format::hadoop::Serde;

const FORMATS: [(&str, Format); 9] = [
    ("tsv", Format::Tsv),
    ("csv", Format::Csv),
    ("hive", Format::Hive),
    ("rcfile", Format::Rcfile),
    ("seqfile", Format::Seqfile),
    ("parquet", Format::Parquet),
    ("orc", Format::Orc),
    ("jsonl", Format::Jsonl),
    ("arrow", Format::Arrow),
];

impl ReadOptions {
    /// A reader holds this many rows back until it knows that they are not the last.
    pub(crate) const MOST_FOOTER_ROWS: usize = 1000;

    /// The input flags' names, with `_` for `-`.
    pub(crate) const NAMES: [&str; 15] = [
        "format",
        "delimiter",
        "header",
        "no_header",
        "comment",
        "footer",
        "escaped",
        "no_escapes",
        "null",
        "encoding",
        "decimal_comma",
        "thousands",
        "time_format",
        "schema",
        "serde",
    ];

    /// Gives the option `name` a `value`, or says what is wrong with that. A switch takes `true` or
    /// `false`, so that one table can opt out of it.
    pub(crate) fn set(&mut self, name: &str, value: &str) -> Result<(), String> {
        let switch = || choose(value, &[("true", true), ("false", false)]);
        match name {
            "format" => self.format = Some(choose(value, &FORMATS)?),
            "delimiter" => self.delimiter = Some(value.parse()?),
            "header" => (self.header, self.no_header) = (switch()?, !switch()?),
            "no_header" => (self.no_header, self.header) = (switch()?, !switch()?),
            "comment" if value.is_empty() => return Err("give a prefix, such as '#'".into()),
            "comment" => self.comment = Some(value.into()),
            "footer" => {
                let most = Self::MOST_FOOTER_ROWS;
                let rows = value.parse().ok().filter(|&rows| rows <= most);
                self.footer = Some(rows.ok_or(format!("give a number from 0 to {most}"))?);
            }
            "escaped" => (self.escaped, self.no_escapes) = (switch()?, !switch()?),
            "no_escapes" => {
                self.no_escapes = switch()?;
                self.escaped &= !self.no_escapes;
            }
            "null" => self.nulls.push(value.into()),
            "encoding" => self.encoding = Some(Self::parse_encoding(value)?),
            "decimal_comma" => {
                self.notation.decimal_comma = switch()?;
                self.notation.thousands &= !self.notation.decimal_comma;
            }
            "thousands" => {
                self.notation.thousands = switch()?;
                self.notation.decimal_comma &= !self.notation.thousands;
            }
            "time_format" => self.notation.time_format = Some(value.parse()?),
            "schema" => self.hive.schema = Some(value.parse()?),
            "serde" => {
                let serdes = [("text", Serde::Text), ("binary", Serde::Binary)];
                self.hive.serde = Some(choose(value, &serdes)?);
            }
            _ => return Err("there is no such option".into()),
        }
        Ok(())
    }

    pub(crate) fn parse_encoding(name: &str) -> Result<&'static Encoding, &'static str> {
        Encoding::for_label_no_replacement(name.as_bytes())
            .ok_or("use a name such as gbk, shift_jis or latin1")
    }
}

fn choose<T: Copy>(name: &str, choices: &[(&str, T)]) -> Result<T, String> {
    let chosen = choices.iter().find(|choice| choice.0 == name).map(|choice| choice.1);
    chosen.ok_or_else(|| {
        let names: Vec<_> = choices.iter().map(|choice| choice.0).collect();
        format!("give one of {}", names.join(", "))
    })
}
