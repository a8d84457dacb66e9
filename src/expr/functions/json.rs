//! Values inside JSON text: `json_extract_string`, and the functions that [`Expr::field`] calls.

use super::{Arguments, Computed, Overload, Prepared, define, with_constant_options};
use crate::batch::{Places, Subset, members};
use crate::expr::DataType::{self, Boolean, Date, Float, Number, Text, Timestamp};
use crate::expr::kernels::Kernel;
use crate::expr::{Expr, Texts, Value, Values, Vector, read};
use crate::format::json::{self, FROM_SAMPLE, JsonPath};
use crate::key::{Notation, quoted};

/// Starts the name of each function that reads a field. Queries write `a.b` for them.
pub const FIELD: &str = "field_";

/// Gives a field's JSON text, in which a string keeps its quotes.
pub const FIELD_JSON: &str = "field_json";

macro_rules! field {
    ($name:expr, $result:expr, $form:expr) => {
        define($name, &[Text, Text], $result, |a| {
            field(a.text(0), &JsonPath::parse(a.text(1))?, $form)
        })
        .prepared(|arguments| prepare(arguments, $form))
    };
}

pub const OVERLOADS: &[Overload] = &[
    define("json_extract_string", &[Text, Text], Text, |a| {
        extract(a, &JsonPath::parse(a.text(1))?)
    })
    .fallible()
    .prepared(|arguments| {
        with_constant_options(arguments, |constants| {
            let path = JsonPath::parse(constants.text(1))?;
            Ok(Some(Kernel::row(move |a| extract(a, &path))))
        })
    }),
    field!(FIELD_JSON, Text, None),
    field!("field_text", Text, Some(Text)),
    field!("field_number", Number, Some(Number)).fallible(),
    field!("field_double", Float, Some(Float)).fallible(),
    field!("field_boolean", Boolean, Some(Boolean)).fallible(),
    field!("field_date", Date, Some(Date)).fallible(),
    field!("field_timestamp", Timestamp, Some(Timestamp)).fallible(),
];

fn extract(arguments: Arguments<'_>, path: &JsonPath) -> Computed {
    let text = arguments.text(0);
    if !json::is_value(text) {
        return Err(format!("{} is not JSON", quoted(text)));
    }
    field(text, path, Some(Text))
}

/// The value at `path` in `json` as `data_type`, or with none as JSON text.
fn field(json: &[u8], path: &JsonPath, data_type: Option<DataType>) -> Computed {
    let Some(value) = path.find(json).map(|span| &json[span]) else { return Ok(Value::Null) };
    let Some(data_type) = data_type else { return Ok(Value::Text(value.into())) };
    let fits = match data_type {
        Number => matches!(value, [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..]),
        Boolean => matches!(value[0], b't' | b'f'),
        _ => true,
    };
    let text = json::text_of(value)?;
    let typed = read::text_as(&text, data_type, &Notation::default());
    typed.ok().filter(|_| fits).ok_or_else(|| {
        format!(
            "a field holds {}, which is not a {data_type} like its earlier values, and \
             {FROM_SAMPLE}. Read it as text with json_extract_string",
            quoted(value)
        )
    })
}

fn prepare(arguments: &[Expr], data_type: Option<DataType>) -> Prepared {
    with_constant_options(arguments, |constants| {
        let path = JsonPath::parse(constants.text(1))?;
        Ok(Some(Kernel::nullable(move |json, rows| {
            fields(json.as_texts()?, rows, &path, data_type)
        })))
    })
}

/// As [`field`] for `rows`, if their values all have the usual form.
fn fields<'a>(
    json: &Texts<'a>,
    rows: Subset,
    path: &JsonPath,
    data_type: Option<DataType>,
) -> Option<Vector<'a>> {
    let mut places = crate::expr::Pooled::from(Places::EMPTY);
    let [mut valid, mut strings, mut escaped]: [Subset; 3] = [0; 3];
    for at in members(rows) {
        let (text, start) = (json.get(at), json.places.get(at).0 as usize);
        let Some(mut span) = path.find(text) else { continue };
        if text[span.start] == b'"' && data_type.is_some() {
            strings |= 1 << at;
            match text[span.clone()].contains(&b'\\') {
                true => escaped |= 1 << at,
                false => span = span.start + 1..span.end - 1,
            }
        }
        valid |= 1 << at;
        places.set(at, start + span.start..start + span.end);
    }
    let mut texts = Texts { bytes: json.bytes.clone(), places };
    if escaped != 0 {
        let mut is_sound = true;
        texts = Texts::build(valid, |at, out| match escaped >> at & 1 {
            0 => out.extend_from_slice(texts.get(at)),
            _ => is_sound &= json::text_of(texts.get(at)).map(|text| out.extend(text)).is_ok(),
        });
        is_sound.then_some(())?;
    }
    let (vector, is_whole) = match data_type {
        None | Some(Text) => return Some(Vector { valid, values: Values::Texts(texts) }),
        Some(Number | Boolean) if strings != 0 => return None,
        Some(Boolean) => {
            let is = |word: &[u8]| crate::batch::select(valid, |at| texts.get(at) == word);
            let (truths, falsehoods) = (is(b"true"), is(b"false"));
            (Vector::booleans(valid, truths), truths | falsehoods == valid)
        }
        Some(data_type) => {
            let plain = read::plain_values(&texts, valid, data_type, &Notation::default());
            let mut is_whole = true;
            let vector = plain.completed(valid, |at| {
                let value = field(json.get(at), path, Some(data_type));
                is_whole &= value.is_ok();
                value.unwrap_or(Value::Null)
            });
            (vector, is_whole)
        }
    };
    is_whole.then_some(vector)
}
