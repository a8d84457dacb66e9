//! An input's JSON keys as its columns: which of them a job needs, and reading the files through for them.

use std::sync::{Arc, OnceLock};
use std::task::Poll;

use super::file::InputFile;
use super::layout::FileLayout;
use super::{Input, InputSchema, Needs, ReadColumns, ReadContext, SourceReader};
use crate::Result;
use crate::format::Format;
use crate::format::hadoop::HiveSchema;
use crate::format::json::{JsonColumns, JsonSchema};
use crate::format::text::Line;
use crate::format::typed::StoredType;
use crate::memory::Turns;

/// What the readers of an input's JSON files share.
pub(super) struct JsonState {
    /// Whether the result has no column that the job does not name.
    names_all: bool,
    /// The names with a dot that the job has for columns.
    dotted: Vec<String>,
    columns: OnceLock<JsonColumns>,
}

impl JsonState {
    pub fn new(needs: &Needs) -> Self {
        let dotted = needs.names().into_iter().filter(|name| name.contains('.')).collect();
        Self { names_all: needs.nothing_else || needs.names_all, dotted, columns: OnceLock::new() }
    }
}

/// Adds up the samples of an input's JSON files, as they are listed.
pub(super) struct JsonSamples<'a> {
    schema: JsonSchema,
    declared: Option<&'a HiveSchema>,
    files: u64,
    /// Whether a file in another format has been listed.
    is_mixed: bool,
}

impl<'a> JsonSamples<'a> {
    /// `--schema` counts unless it is meant for a Hive table beside the input.
    pub fn new(reading: &'a ReadContext, has_hive_table: bool) -> Self {
        Self {
            schema: reading.json_schema.as_deref().cloned().unwrap_or_default(),
            declared: reading.options.hive.schema.as_ref().filter(|_| !has_hive_table),
            files: 0,
            is_mixed: false,
        }
    }

    /// If `file` is JSON, gives it the columns of all such files so far. Where those are all that the input
    /// has, its `schema` gets them too. If earlier epochs have fixed that, only its `untyped` columns change.
    pub fn add(
        &mut self,
        file: &mut InputFile,
        schema: Option<&mut InputSchema>,
        untyped: Option<&[usize]>,
    ) {
        let Some(sample) = file.layout.findings.json_schema.take() else {
            self.is_mixed |= file.layout.width.is_some();
            return;
        };
        self.schema.merge(*sample, self.files << 32);
        self.files += 1;
        let columns = self.schema.columns(self.declared);
        let FileLayout { has_header, mut width, mut findings, .. } =
            FileLayout::typed(Format::Jsonl, columns.clone(), 0);
        let (mut names, mut types) = (findings.names.take(), findings.types.take());
        match schema.filter(|schema| schema.types.is_some()) {
            Some(schema) if let Some(untyped) = untyped => {
                untyped.iter().for_each(|&column| self.give_type(schema, column, &columns));
                (names, types) =
                    (schema.names.clone().map(Box::new), schema.types.clone().map(Into::into));
            }
            Some(schema) if !self.is_mixed => {
                (schema.names, schema.types) =
                    (names.as_deref().cloned(), types.clone().map(Vec::from));
                schema.width = width.unwrap_or(0);
            }
            _ => {}
        }
        // An empty file has no say in what the input is.
        if file.size() == Some(0) && self.declared.is_none() {
            (width, names, types) = (None, None, None);
        }
        let layout = &mut file.layout;
        (layout.has_header, layout.width) = (has_header, width);
        (layout.findings.names, layout.findings.types) = (names, types);
    }

    /// Gives a `column` of `schema` the type that its key has among the `seen` columns.
    fn give_type(&self, schema: &mut InputSchema, column: usize, seen: &[(String, StoredType)]) {
        let (Some(names), Some(types)) = (&schema.names, &mut schema.types) else { return };
        let key = &names.names()[column];
        let is_own = |own: &(String, StoredType)| own.0.as_bytes() == key;
        if let Some((_, own)) = seen.iter().find(|own| is_own(own) && own.1 != StoredType::Null) {
            types[column] = own.clone();
            schema.objects.retain(|own| !is_own(own));
            schema.objects.extend(self.schema.objects().into_iter().filter(is_own));
        }
    }

    /// Gives the `schema` of the input the types of its objects, and returns any notes on the columns that the
    /// job `needs`.
    pub fn finish(self, schema: &mut InputSchema, needs: &Needs) -> Vec<String> {
        schema.objects = self.schema.objects();
        let (named, is_declared) = (needs.names(), |key: &str| {
            self.declared.is_some_and(|own| own.type_of(key.as_bytes()).is_some())
        });
        let mixed = self.schema.mixed_strings().into_iter().filter(|key| {
            !is_declared(key) && named.iter().any(|name| name.eq_ignore_ascii_case(key))
        });
        let note = |key| {
            format!(
                "{}: the key {key:?} holds both strings and other values, so it is read as JSON text, \
                 where strings keep their quotes; --schema {key}:string takes those off",
                schema.file
            )
        };
        mixed.map(note).collect()
    }
}

impl Input {
    pub(super) fn json_columns(&self) -> &JsonColumns {
        self.0.json.columns.get_or_init(|| {
            let names = self.own_names().map(Line::names).unwrap_or_default();
            let declared = self.options().hive.schema.as_ref();
            JsonColumns::new(&names, self.stored_types().unwrap_or_default(), declared)
        })
    }

    /// Whether the job would lose a JSON key that is not among the columns.
    pub(super) fn needs_every_key(&self) -> bool {
        !self.0.json.names_all && !self.1.as_ref().is_some_and(|scan| scan.keeps_lines)
    }

    /// The same scan, for a job that passes on each JSON line whole if `keeps_lines`.
    #[must_use]
    pub(crate) fn keeping_lines(mut self, keeps_lines: bool) -> Self {
        if let Some(scan) = &mut self.1 {
            Arc::make_mut(scan).keeps_lines = keeps_lines;
        }
        self
    }

    /// The type of `column`, if its values may have fields.
    pub(crate) fn object_type(&self, column: usize) -> Option<&StoredType> {
        let (schema, name) = (self.0.input_schema.as_ref()?, self.0.names.as_ref()?.get(column)?);
        let sampled = schema.objects.iter().find(|object| object.0.as_bytes() == name);
        sampled.map(|object| &object.1).or(schema.types.as_ref()?.get(column)?.as_object())
    }

    /// The names that the job was opened with which may be those of fields.
    pub(crate) fn dotted_names(&self) -> &[String] {
        &self.0.json.dotted
    }

    /// Whether its rows are lines of JSON: all its files are JSON Lines or empty, and no directory adds a column.
    pub(crate) fn is_all_json(&self) -> bool {
        let is_json = |file: &InputFile| file.layout.format == Format::Jsonl;
        self.partition_columns().is_empty()
            && self.0.files.iter().all(|file| is_json(file) || file.size() == Some(0))
    }

    /// Whether a job that keeps its rows whole can write them as their lines of JSON.
    pub(crate) fn has_json_lines(&self) -> bool {
        self.format() == Format::Jsonl && self.stored_types().is_some() && self.is_all_json()
    }

    /// Whether its columns come from only some of its JSON lines.
    pub(crate) fn has_sampled_keys(&self) -> bool {
        self.0.files.iter().any(|file| file.layout.is_sampled)
    }

    /// The same files, for a scan that takes only their JSON lines.
    pub(crate) fn json_lines(&self) -> Self {
        let scan = ReadColumns { is_columnar: true, keeps_lines: true, ..ReadColumns::default() };
        Self(Arc::clone(&self.0), Some(Arc::new(scan)))
    }
}

impl SourceReader {
    /// Reads its share of [`Input::json_lines`] for their keys. Faults are left for the real reading to report.
    pub(crate) fn json_schema(mut self, needs: &Needs, nulls: &[String]) -> Result<JsonSchema> {
        let mut schema = JsonSchema::new(needs.names());
        loop {
            let Poll::Ready(chunks) = self.next()? else {
                std::thread::sleep(Turns::PAUSE);
                continue;
            };
            if chunks.is_empty() {
                return Ok(schema);
            }
            for rows in chunks {
                let Some(chunk) = &rows.columns else { continue };
                let Some(lines) = &chunk.lines else { continue };
                let is_sound =
                    |row: &usize| chunk.faults.binary_search_by_key(row, |own| own.0).is_err();
                for row in (0..chunk.len).filter(is_sound) {
                    schema.add(lines.get(row), rows.span.from + row as u64, nulls);
                }
            }
        }
    }
}
