//! Keys: their grammar, their types, and an encoding whose byte order is the wanted order.
//!
//! A key is its fields' encodings end to end. No encoding is a prefix of another of the same
//! [`Field`], so comparing keys as bytes compares them field by field.
//!
//! ```
//! use bykey::key::{Field, Notation};
//!
//! let key = |cell: &str| {
//!     let mut key = Vec::new();
//!     Field::NUM.encode(cell.as_bytes(), &Notation::default(), &mut key).unwrap();
//!     key
//! };
//! assert!(key("9") < key("10"));
//! assert_eq!(key("1e3"), key("1000.0"));
//! ```

mod calendar;
mod cell_words;
mod codes;
mod column;
mod dates;
mod decimal;
mod decimals;
mod field;
pub(crate) mod float;
mod gnu;
mod hadoop;
mod integer_lines;
mod integers;
mod limbs;
mod natural;
mod notation;
mod number;
mod numeral;
pub(crate) mod print;
mod spec;
#[cfg(test)]
mod tests;
mod text;
mod time;
mod unreadable;
mod words;

pub(crate) use codes::{Codes, CompositeCodes};
pub use column::{Column, ColumnNames, fold_name, same_name};
pub(crate) use dates::Dates;
pub use decimal::Decimal;
pub(crate) use decimals::Decimals;
pub use field::{Field, KeyType, Presence};
pub use hadoop::HadoopHash;
pub(crate) use integer_lines::{SHORT_INTEGERS, write_integer_lines};
pub(crate) use integers::Integers;
pub use notation::{Notation, TimeFormat};
pub(crate) use notation::{is_missing, parse_truth};
pub use spec::KeySpec;
pub(crate) use time::parse_time;
pub use unreadable::Unreadable;
pub(crate) use unreadable::{HEADER_ADVICE, quoted};
