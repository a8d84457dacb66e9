//! Finds an input's partition directories, `NAME=VALUE`, and the columns that they add to its files' own.

use std::collections::HashMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path};

use serde::{Deserialize, Serialize};

use super::file::InputFile;
use super::{InputRequest, InputSchema};
use crate::format::partition_name;
use crate::format::text::{Line, NULL};
use crate::key::same_name;
use crate::{Error, Result};

/// A value for each of the names. One that is null or missing has no directory, or Hive's default one.
type PartitionValues = Vec<Option<Vec<u8>>>;

/// All partitions of an input, whether or not they are read. An input that has no such directories has one.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Partitions {
    /// In the order in which they first occur.
    pub names: Vec<String>,
    pub values: Vec<PartitionValues>,
    /// How many files they hold together.
    pub files: usize,
}

pub(super) fn position(names: &[impl AsRef<[u8]>], name: impl AsRef<[u8]>) -> Option<usize> {
    names.iter().position(|own| same_name(own.as_ref(), name.as_ref()))
}

impl Partitions {
    /// The value of one of the names in `partition`, unless that is null.
    pub fn value(&self, partition: usize, name: usize) -> Option<&[u8]> {
        self.values[partition].get(name)?.as_deref()
    }

    pub fn memory(&self) -> usize {
        let value =
            |value: &Option<Vec<u8>>| size_of_val(value) + value.as_ref().map_or(0, Vec::len);
        self.values.iter().flatten().map(value).sum()
    }

    /// Gives `schema`, which is that of `files`, a column for each name that they lack.
    pub fn add_columns(
        &self,
        schema: &mut InputSchema,
        files: &[InputFile],
        input: &InputRequest<'_>,
    ) {
        if self.names.is_empty() {
            return;
        }
        let mut own = schema.names.as_ref().map_or(Vec::new(), Line::names);
        if !schema.has_header {
            let widest = files.iter().map(|file| file.layout.stored_width()).max().unwrap_or(0);
            if let Some(declared) = &input.reading.options.hive.schema {
                own = declared.names().into_iter().map(Vec::from).collect();
            }
            // A schema may list the partition columns last, as Hive's DESCRIBE does.
            while own.len() > widest.max(1)
                && own.pop_if(|name| position(&self.names, name).is_some()).is_some()
            {}
            match &mut schema.names {
                Some(names) => (*names, schema.width) = (Line::of_cells(&own), own.len()),
                None => schema.width = widest.max(own.len()),
            }
        }
        let added = self.names.iter().filter(|name| position(&own, name).is_none());
        schema.partition_columns = added.cloned().collect();
    }
}

/// Tells the partition of one file after another.
pub(super) struct PartitionFinder<'a> {
    input: &'a InputRequest<'a>,
    /// The names that the job may mean columns by.
    mentioned: Vec<String>,
    partitions: Partitions,
    known: HashMap<PartitionValues, u32>,
}

impl<'a> PartitionFinder<'a> {
    pub fn new(input: &'a InputRequest<'a>) -> Self {
        Self {
            input,
            mentioned: input.needs.names(),
            partitions: Partitions::default(),
            known: HashMap::new(),
        }
    }

    /// The partition of the file at `path`, which the input's path `root` means.
    pub fn add(&mut self, root: &Path, path: &Path) -> Result<u32> {
        let parse = |name: &std::ffi::OsStr| partition_name::parse(name.as_bytes());
        let epoch = root.file_name().filter(|_| self.input.are_epochs).and_then(parse);
        let epoch = epoch.filter(|(name, _)| position(&self.mentioned, name).is_some());
        let below = directories_below(root, path).filter_map(|name| parse(name.as_os_str()));
        let mut values: Vec<Option<Option<Vec<u8>>>> = Vec::new();
        let all = epoch.into_iter().chain(below).filter(|_| !self.input.reading.is_verbatim);
        for (name, value) in all {
            let (name, names) = (String::from_utf8_lossy(&name), &mut self.partitions.names);
            let at = position(names, &*name).unwrap_or_else(|| {
                names.push(name.to_string());
                names.len() - 1
            });
            let nulls = &self.input.reading.options.nulls;
            let is_null =
                |text: &Vec<u8>| text == NULL || nulls.iter().any(|own| own.as_bytes() == text);
            let value = value.filter(|text| !is_null(text));
            values.resize(values.len().max(at + 1), None);
            if *values[at].get_or_insert_with(|| value.clone()) != value {
                let problem = format!(
                    "two of its directories give the column {name:?} different values; rename one, \
                     or name the outer directory as the input"
                );
                return Err(Error::input(path.display(), problem));
            }
        }
        self.partitions.files += 1;
        let (values, all) = (values.into_iter().map(Option::flatten), &mut self.partitions.values);
        Ok(*self.known.entry(values.collect()).or_insert_with_key(|values| {
            all.push(values.clone());
            all.len() as u32 - 1
        }))
    }

    pub fn finish(self) -> Partitions {
        self.partitions
    }
}

/// The directories of `path` that `root` does not spell out: those below it, or from a glob's first wildcard on.
fn directories_below<'p>(root: &'p Path, path: &'p Path) -> impl Iterator<Item = Component<'p>> {
    let components = |path: &'p Path| path.components().filter(|own| *own != Component::CurDir);
    let mut spelled = components(root);
    components(path.parent().unwrap_or(path)).skip_while(move |own| spelled.next() == Some(*own))
}
