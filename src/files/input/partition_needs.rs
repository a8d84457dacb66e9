//! What a job needs of the files themselves, where some of the columns that it names are partitions.
//!
//! A column's name usually shows that the files have a header. A partition's name does not.

use super::file::InputFile;
use super::found::{FoundFile, FoundFiles};
use super::layout::{SchemaDetector, SchemaUse};
use super::partitions::position;
use super::presumed_header::PresumedHeader;
use super::{InputRequest, InputSchema, Needs};
use crate::Result;
use crate::format::Format;
use crate::format::text::Line;
use crate::key::Column;

/// How many files show whether there is a header. All others must then have the same.
const TELLING_FILES: usize = 4;

/// Whether `name` is one of the `partitions`, or what a join calls its right input's.
fn is_partition(name: &str, partitions: &[String]) -> bool {
    position(partitions, name)
        .or_else(|| position(partitions, name.strip_suffix("_right")?))
        .is_some()
}

impl InputRequest<'_> {
    /// The names of the partition directories that may be its columns.
    pub(super) fn partition_names<'a>(&'a self, found: &'a FoundFiles) -> &'a [String] {
        self.input_schema.as_ref().map_or(&found.partitions.names, |own| &own.partition_columns)
    }

    /// What it needs of `files`, which are some of those `found`. The job's inputs have `any` as partitions.
    pub(super) fn needs_of_files(
        &self,
        found: &FoundFiles,
        files: &[&FoundFile],
        any: &[String],
        schema_use: SchemaUse,
    ) -> Result<Needs> {
        let (mut needs, options) = (self.needs.clone(), &self.reading.options);
        let own = self.partition_names(found);
        let is_own = |column: &Column| own.iter().any(|name| column.matches(name.as_bytes()));
        needs.columns.retain(|column| !is_own(column));
        needs.header |= needs.other_names.iter().any(|name| !is_partition(name, any));
        let names_partitions =
            needs.columns.len() < self.needs.columns.len() || !needs.other_names.is_empty();
        if !names_partitions || needs.header || !needs.named().is_empty() {
            return Ok(needs);
        }
        needs.matches_keys &= !needs.columns.is_empty();
        needs.header = match &self.input_schema {
            // A schema stands in for a header that is asked for.
            _ if options.hive.schema.is_some() => true,
            _ if options.header || options.no_header => options.header,
            Some(earlier) => earlier.has_header,
            None => self.begins_with_header((found, files), &needs, any, schema_use)?,
        };
        Ok(needs)
    }

    /// Whether the first rows of `files` are a header: they hold a partition's name, or are all the same names.
    fn begins_with_header(
        &self,
        (found, files): (&FoundFiles, &[&FoundFile]),
        needs: &Needs,
        partitions: &[String],
        schema_use: SchemaUse,
    ) -> Result<bool> {
        let has_bytes = |file: &&FoundFile| file.size > Some(0);
        // Any fault in a file that is read is met again when that is examined in earnest.
        let examine = |file: &FoundFile| {
            let detector = self.detector(file, needs, schema_use);
            let file = InputFile::examine(SchemaDetector { presumes_header: true, ..detector });
            file.ok().filter(|file| matches!(file.layout.format, Format::Tsv | Format::Csv))
        };
        let mut files = files.iter().copied().filter(has_bytes).take(TELLING_FILES).peekable();
        let Some(first) = files.next().and_then(examine) else { return Ok(false) };
        let cells = first.layout.findings.names.as_ref().map_or(Vec::new(), |names| names.names());
        if cells.iter().any(|cell| position(partitions, cell).is_some()) {
            return Ok(true);
        }
        let mut presumed = PresumedHeader::new(first.name(), false);
        if presumed.admit(&first).is_err() {
            return Ok(false);
        }
        if files.peek().is_some() {
            return Ok(
                files.all(|file| examine(file).is_some_and(|file| presumed.admit(&file).is_ok()))
            );
        }
        // One file cannot tell, so a file of the same shape in a pruned partition has to.
        let others = found.files.iter().filter(has_bytes).filter(|file| file.path != first.path());
        let mut others = others.take(TELLING_FILES).filter_map(examine);
        match others.find(|other| other.layout.width == first.layout.width) {
            Some(other) => Ok(presumed.admit(&other).is_ok()),
            // That question is asked of CSV in any case.
            None if first.layout.format == Format::Csv => Ok(false),
            None => presumed.confirm().map(|_| false),
        }
    }

    /// A stand-in for the schema of files that have not been opened: every column that the job names, but for
    /// the partitions of `any` input.
    pub(super) fn presumed_schema(&self, found: &FoundFiles, any: &[String]) -> InputSchema {
        let columns = &self.needs.columns;
        let index = |column: &Column| if let Column::Index(at) = column { at + 1 } else { 1 };
        let mut names =
            vec![String::new(); columns.iter().map(index).max().unwrap_or(1).min(1 << 16)];
        for name in self.needs.names() {
            if !is_partition(&name, any) && position(&names, &name).is_none() {
                names.push(name);
            }
        }
        InputSchema {
            format: Format::Tsv,
            dialect: Format::Tsv.dialect(),
            has_header: true,
            width: names.len(),
            names: Some(Line::of_cells(names)),
            file: self.paths[0].display().to_string(),
            types: None,
            objects: Vec::new(),
            partition_columns: found.partitions.names.clone(),
        }
    }
}
