//! JSON Lines: one object on each line.

mod columns;
mod decoder;
mod path;
mod schema;
mod syntax;

pub(crate) use columns::{FROM_SAMPLE, JsonColumns};
pub(crate) use decoder::{Projection, decode};
pub(crate) use path::{JsonPath, items, text_of};
pub(crate) use schema::JsonSchema;
pub(crate) use syntax::{
    content, is_document, is_object, is_value, members, value_end, write_string,
};
