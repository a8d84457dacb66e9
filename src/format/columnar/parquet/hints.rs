//! The Arrow schema that some writers leave in a footer. It knows durations and time zones, which Parquet's
//! own types do not.

use arrow_schema::{DataType, Schema};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::file::metadata::FileMetaData;

use crate::format::columnar::{guarded, ipc};

/// The Arrow type of each leaf. It is empty if the Arrow schema is absent, damaged or that of other columns.
pub(super) fn of(file: &FileMetaData) -> Vec<DataType> {
    let Some(schema) = arrow_schema(file) else { return Vec::new() };
    let (own, mut hints) = (file.schema_descr(), Vec::new());
    schema.fields().iter().for_each(|field| add_leaves(field.data_type(), &mut hints));
    let names = own.root_schema().get_fields().iter().map(|field| field.name());
    let has_same_names = names.eq(schema.fields().iter().map(|field| field.name()));
    if has_same_names && hints.len() == own.num_columns() { hints } else { Vec::new() }
}

fn arrow_schema(file: &FileMetaData) -> Option<Schema> {
    let pair = file.key_value_metadata()?.iter().rfind(|pair| pair.key == "ARROW:schema")?;
    let message = BASE64_STANDARD.decode(pair.value.as_ref()?).ok()?;
    let schema = ipc::parse_framed(&message).ok()?.header_as_schema()?;
    guarded(|| Ok(arrow_ipc::convert::fb_to_schema(schema))).ok()
}

fn add_leaves(data_type: &DataType, leaves: &mut Vec<DataType>) {
    match (data_type, ipc::children(data_type)) {
        (DataType::Dictionary(_, values), _) => add_leaves(values, leaves),
        (DataType::RunEndEncoded(_, values), _) => add_leaves(values.data_type(), leaves),
        (_, children) if children.is_empty() => leaves.push(data_type.clone()),
        (_, children) => children.iter().for_each(|child| add_leaves(child.data_type(), leaves)),
    }
}
