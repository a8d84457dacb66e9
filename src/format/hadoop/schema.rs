//! What an RCFile does not record: its columns' names and types, and its serde.

use std::fmt;
use std::str::FromStr;

const MOST_DECIMAL_DIGITS: u32 = 38;

/// What the files of a Hive table do not record.
#[derive(Clone, Debug, Default)]
pub struct HiveOptions {
    /// The columns' names and, optionally, their types.
    pub schema: Option<HiveSchema>,
    /// How an RCFile stores its cells. By default its first rows decide.
    pub serde: Option<Serde>,
}

/// How an RCFile stores its cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Serde {
    /// ColumnarSerDe
    Text,
    /// LazyBinaryColumnarSerDe; needs --schema
    Binary,
}

/// A table's columns, parsed from `name:type,name:type`. A column with no type is a string.
#[derive(Clone, PartialEq, Eq)]
pub struct HiveSchema {
    pub(super) fields: Vec<HiveColumn>,
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct HiveColumn {
    pub name: String,
    /// The type as the user wrote it, which is empty if they gave none.
    pub type_name: String,
    pub kind: HiveType,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HiveType {
    String,
    Varchar(u32),
    Char(u32),
    Boolean,
    TinyInt,
    SmallInt,
    Int,
    BigInt,
    Float,
    Double,
    Date,
    Timestamp,
    Decimal {
        precision: u32,
        scale: u32,
    },
    /// Nested and `binary` values, which we read only as text.
    Opaque,
}

impl HiveSchema {
    /// The type of the column `name`, if the user gave one.
    pub(crate) fn type_of(&self, name: &[u8]) -> Option<HiveType> {
        let column = self
            .fields
            .iter()
            .find(|column| crate::key::same_name(column.name.as_bytes(), name))?;
        column.is_typed().then_some(column.kind)
    }

    /// The value of `--schema` that makes the column `name` a string, quoted for a shell.
    pub(crate) fn declaration(name: &str) -> String {
        let tick = if name.contains([':', ',', '(', ')', '<', '>']) { "`" } else { "" };
        let field = format!("{tick}{name:.200}{tick}:string");
        shlex::try_quote(&field).map_or("NAME:string".into(), Into::into)
    }

    /// The columns' names in order.
    pub fn names(&self) -> Vec<String> {
        self.fields.iter().map(|field| field.name.clone()).collect()
    }
}

/// A live job's journal holds this text, so its names must not change.
impl fmt::Debug for HiveSchema {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_struct("Schema").field("fields", &self.fields).finish()
    }
}

impl fmt::Debug for HiveColumn {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { name, type_name, kind } = self;
        out.debug_struct("Field")
            .field("name", name)
            .field("type_name", type_name)
            .field("kind", kind)
            .finish()
    }
}

impl FromStr for HiveSchema {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (mut depth, mut is_quoted) = (0, false);
        let ends_field = |symbol: char| {
            is_quoted ^= symbol == '`';
            if is_quoted {
                return false;
            }
            depth +=
                i32::from(matches!(symbol, '(' | '<')) - i32::from(matches!(symbol, ')' | '>'));
            symbol == ',' && depth == 0
        };
        Ok(Self {
            fields: text.split(ends_field).map(HiveColumn::parse).collect::<Result<_, _>>()?,
        })
    }
}

impl HiveColumn {
    /// Whether the user gave its type.
    pub fn is_typed(&self) -> bool {
        !self.type_name.is_empty()
    }

    /// Takes `name type` too, as `CREATE TABLE` has it.
    fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let quoted = text.strip_prefix('`').and_then(|rest| rest.strip_suffix('`'));
        // A comma is left in only by a bracket that does not close.
        let bare = Some(text).filter(|text| !text.contains([':', ' ', ',', '`']));
        if let Some(name) = quoted.or(bare).filter(|name| !name.is_empty() && !name.contains('`')) {
            return Ok(Self {
                name: name.into(),
                type_name: String::new(),
                kind: HiveType::String,
            });
        }
        // A name in backticks may hold any of the signs that are looked for.
        let quoted_len =
            text.strip_prefix('`').and_then(|rest| rest.find('`')).map_or(0, |at| at + 2);
        let rest = &text[quoted_len..];
        let before_nesting = rest.split('<').next().unwrap_or(rest);
        let divide = before_nesting.find(':').or_else(|| rest.find(' '));
        let divide = divide.map(|at| quoted_len + at).filter(|&at| at > 0);
        let divide = divide
            .ok_or_else(|| format!("{text:?} is not NAME or NAME:TYPE, as in imei,n:bigint"))?;
        let (name, type_name) =
            (text[..divide].trim().trim_matches('`'), text[divide + 1..].trim());
        let kind = HiveType::parse(type_name).ok_or_else(|| {
            format!(
                "{type_name:?} is not one of Hive's types: string, varchar(N), char(N), boolean, \
                 tinyint, smallint, int, bigint, float, double, decimal(P,S), date, timestamp, \
                 binary, array<..>, map<..>, struct<..>. If it is part of the name, write '`{text}`'"
            )
        })?;
        Ok(Self { name: name.into(), type_name: type_name.into(), kind })
    }
}

impl HiveType {
    fn parse(text: &str) -> Option<Self> {
        let text = text.to_ascii_lowercase().replace(' ', "");
        if let Some((name, inner)) = text.split_once('<') {
            let nests = matches!(name, "array" | "map" | "struct" | "uniontype");
            return (nests && inner.ends_with('>')).then_some(Self::Opaque);
        }
        let (name, numbers): (_, Vec<u32>) = match text.split_once('(') {
            None => (&*text, Vec::new()),
            Some((name, rest)) => {
                let numbers = rest.strip_suffix(')')?.split(',').map(|number| number.parse().ok());
                (name, numbers.collect::<Option<_>>()?)
            }
        };
        let decimal = |precision, scale| {
            let valid = (1..=MOST_DECIMAL_DIGITS).contains(&precision) && scale <= precision;
            valid.then_some(Self::Decimal { precision, scale })
        };
        Some(match (name, &numbers[..]) {
            ("string", []) => Self::String,
            ("varchar", &[size @ 1..=65535]) => Self::Varchar(size),
            ("char", &[size @ 1..=255]) => Self::Char(size),
            ("boolean", []) => Self::Boolean,
            ("tinyint", []) => Self::TinyInt,
            ("smallint", []) => Self::SmallInt,
            ("int" | "integer", []) => Self::Int,
            ("bigint", []) => Self::BigInt,
            ("float", []) => Self::Float,
            ("double" | "doubleprecision", []) => Self::Double,
            ("date", []) => Self::Date,
            ("timestamp", []) => Self::Timestamp,
            ("decimal" | "numeric", []) => decimal(10, 0)?,
            ("decimal" | "numeric", &[precision]) => decimal(precision, 0)?,
            ("decimal" | "numeric", &[precision, scale]) => decimal(precision, scale)?,
            ("binary", []) => Self::Opaque,
            _ => return None,
        })
    }

    /// Whether both serdes store a value as its own bytes.
    pub fn is_textual(self) -> bool {
        matches!(self, Self::String | Self::Varchar(_) | Self::Char(_))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commas_inside_types_do_not_end_a_column() {
        let text = "a:DECIMAL(10, 2), `b` map<string,int>,c struct<x:int,y:int>, my d : int";
        let schema: HiveSchema = text.parse().unwrap();
        assert_eq!(schema.names(), ["a", "b", "c", "my d"]);
        let kinds: Vec<_> = schema.fields.iter().map(|field| field.kind).collect();
        let decimal = HiveType::Decimal { precision: 10, scale: 2 };
        assert_eq!(kinds, [decimal, HiveType::Opaque, HiveType::Opaque, HiveType::Int]);
    }

    #[test]
    fn a_column_without_a_type_is_a_string() {
        let schema: HiveSchema = "imei, n:int,`first name`,price(usd)".parse().unwrap();
        assert_eq!(schema.names(), ["imei", "n", "first name", "price(usd)"]);
        let kinds: Vec<_> = schema.fields.iter().map(|field| field.kind).collect();
        assert_eq!(kinds, [HiveType::String, HiveType::Int, HiveType::String, HiveType::String]);
    }

    /// A live job's journal holds this text, and refuses a restart whose text differs.
    #[test]
    fn the_debug_form_is_stable() {
        assert_eq!(
            format!("{:?}", "n:decimal(9,2)".parse::<HiveSchema>().unwrap()),
            "Schema { fields: [Field { name: \"n\", type_name: \"decimal(9,2)\", \
             kind: Decimal { precision: 9, scale: 2 } }] }"
        );
    }

    #[test]
    fn refuses_what_hive_would() {
        let types = ["a:", "a:text", "a strng", "a:decimal(39,0)", "a:decimal(2,3", "a:map<"];
        for text in ["", ":int", "a:int,", "a,,b", "a(,b", "``"].iter().chain(&types) {
            assert!(text.parse::<HiveSchema>().is_err(), "{text}");
        }
    }
}
