//! `a.b`: a field of a struct or of a JSON object, both of which are carried as JSON text.

use super::functions::json::{FIELD, FIELD_JSON};
use super::{DataType, Expr, ExprKind, Function, Value};
use crate::format::json::JsonPath;
use crate::format::typed::StoredType;
use crate::key::same_name;

/// How many fields an error lists.
const MOST_LISTED: usize = 30;

impl Expr {
    /// The field that `names` lead to in this `object`, which a message calls `name`. It also returns the
    /// field's own type as an object, if it may be one.
    pub(crate) fn field(
        self,
        (name, object): (&str, &StoredType),
        names: &[&str],
    ) -> Result<(Self, Option<StoredType>), String> {
        let (mut stored, mut rest, mut keys) = (object, names, Vec::new());
        // Where the fields are not known, any name is one, and is read as text.
        let mut is_known = true;
        while let [first, ..] = rest {
            let (key, len) = match stored {
                StoredType::Struct(fields) if let Some((at, len)) = find(fields, rest) => {
                    stored = &fields[at].1;
                    (&*fields[at].0, len)
                }
                StoredType::Map(_, value) => {
                    stored = value;
                    (*first, 1)
                }
                StoredType::Json => {
                    is_known = false;
                    (*first, 1)
                }
                _ => return Err(unknown(&[&[name], &keys[..]].concat().join("."), stored, first)),
            };
            keys.push(key);
            rest = &rest[len..];
        }
        let function = match (stored, DataType::of_stored(stored)) {
            _ if !is_known => "field_text",
            (
                StoredType::Json
                | StoredType::List(_)
                | StoredType::Map(..)
                | StoredType::Struct(_),
                _,
            ) => FIELD_JSON,
            (StoredType::JsonNumber, _) | (_, Some(DataType::Number)) => "field_number",
            (_, Some(DataType::Float)) => "field_double",
            (_, Some(DataType::Boolean)) => "field_boolean",
            (_, Some(DataType::Date)) => "field_date",
            (_, Some(DataType::Timestamp)) => "field_timestamp",
            _ => "field_text",
        };
        let path = Value::Text(JsonPath::spell(keys).into());
        let mut field = Self::call(Function::Named(function), vec![self, path.into()])?;
        // JSON text has dropped a decimal's last zeros.
        if let StoredType::Decimal { scale, .. } = *stored {
            let scale = Value::from(i64::from(scale)).into();
            field = Self::call(Function::Named("rescale"), vec![field, scale])?;
        }
        Ok((field, stored.as_object().cloned()))
    }

    /// The object and the path, if it reads a field.
    pub(crate) fn as_field(&self) -> Option<(&Self, &[u8])> {
        match &self.kind {
            ExprKind::Call(Function::Named(name), arguments) if name.starts_with(FIELD) => {
                Some((&arguments[0], arguments[1].as_text()?.strip_prefix(b"$")?))
            }
            _ => None,
        }
    }
}

/// Which of `fields` the first of `names` mean, and how many of those: a field's own name may have dots.
fn find(fields: &[(String, StoredType)], names: &[&str]) -> Option<(usize, usize)> {
    (1..=names.len()).rev().find_map(|len| {
        let name = names[..len].join(".");
        let alike = || fields.iter().position(|own| same_name(own.0.as_bytes(), name.as_bytes()));
        Some((fields.iter().position(|own| own.0 == name).or_else(alike)?, len))
    })
}

fn unknown(object: &str, stored: &StoredType, wanted: &str) -> String {
    let known = match stored {
        StoredType::Struct(fields) if !fields.is_empty() => {
            let names = fields.iter().take(MOST_LISTED).map(|field| &*field.0);
            let more = if fields.len() > MOST_LISTED { " and more" } else { "" };
            format!("its fields are {}{more}", Vec::from_iter(names).join(", "))
        }
        StoredType::Struct(_) | StoredType::Null => "it has none".into(),
        other => format!("its type is {other}"),
    };
    format!("there is no field {wanted:?} in {object}; {known}")
}
