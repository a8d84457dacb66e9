//! Functions that are other spellings of an expression. Most of them are Hive's.

use super::expressions::{integer, is_null, not};
use crate::expr::{DataType, Expr, Function};

/// Their names.
pub(super) const SYNONYMS: [&str; 9] = [
    "date",
    "date_sub",
    "datediff",
    "from_unixtime",
    "isnotnull",
    "isnull",
    "nvl",
    "to_date",
    "unix_timestamp",
];

/// The expression that a call of one of the [`SYNONYMS`] stands for.
pub(super) fn expand(name: &str, arguments: Vec<Expr>) -> Result<Expr, String> {
    let call = |name, arguments| Expr::call(Function::Named(name), arguments);
    let date = |time: &Expr| time.clone().cast(DataType::Date);
    match (name, &arguments[..]) {
        ("date" | "to_date", [time]) => date(time),
        ("date_sub", [time, days]) if days.data_type == DataType::Number => {
            call("-", vec![date(time)?, days.clone()])
        }
        ("date_sub", [_, _]) => call("-", arguments),
        ("datediff", [end, start]) => call("-", vec![date(end)?, date(start)?]),
        ("datediff", _) => call("date_diff", arguments),
        ("from_unixtime", [_]) => call("to_timestamp", arguments),
        ("isnull", [value]) => Ok(is_null(value.clone())),
        ("isnotnull", [value]) => Ok(not(is_null(value.clone()))),
        ("nvl", _) => Expr::call(Function::Coalesce, arguments),
        ("unix_timestamp", [time]) => {
            let micros = call("epoch_us", vec![time.clone().cast(DataType::Timestamp)?])?;
            call("//", vec![micros, integer(1_000_000)])
        }
        ("date_sub", _) => Err("date_sub takes a time, and a number of days or an interval; to \
            count the periods between two times, use date_diff"
            .into()),
        ("isnull" | "isnotnull", _) => {
            Err(format!("{name} takes one value; to replace a null, use coalesce"))
        }
        _ => Err(format!(
            "{name} takes one value; for a pattern use strptime or strftime, as in \
             strptime(day, '%Y%m%d')"
        )),
    }
}
