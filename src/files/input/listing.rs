//! Examines an input's files before any is read, and checks that they make one table.

mod examiner;

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use self::examiner::Examiner;
use super::file::{InputFile, display_name, is_hive_table};
use super::found::{FoundFile, FoundFiles, files_of};
use super::json_keys::JsonSamples;
use super::layout::{FileLayout, Preamble, SchemaDetector, SchemaUse};
use super::partitions::{Partitions, position};
use super::presumed_header::PresumedHeader;
use super::typed::{SchemaMerger, mixed};
use super::{Needs, ReadContext};
use crate::format::Format;
use crate::format::text::{Dialect, Line};
use crate::format::typed::StoredType;
use crate::{Error, Result, storage};

/// The format and columns of a table: those of its first file that has any.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct InputSchema {
    pub format: Format,
    pub dialect: Dialect,
    /// The file's header, or the names of `--schema`.
    pub names: Option<Line>,
    pub has_header: bool,
    pub width: usize,
    /// What messages call the file.
    pub file: String,
    /// The columns' types, if the files give them.
    #[serde(default)]
    pub types: Option<Vec<StoredType>>,
    /// The JSON columns that hold objects, with the types of their fields.
    #[serde(default)]
    pub objects: Vec<(String, StoredType)>,
    /// The columns that partition directories add. The other fields are of the files' own.
    #[serde(default)]
    pub partition_columns: Vec<String>,
}

impl InputSchema {
    /// The columns of typed files that have had only nulls, so that a later epoch may still give them a type.
    pub fn untyped(&self) -> Vec<usize> {
        let types = self.types.iter().flatten().enumerate();
        types.filter(|own| *own.1 == StoredType::Null).map(|own| own.0).collect()
    }
}

/// What process 0 found out about an input's files.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub(super) files: Vec<InputFile>,
    /// The partition of each of those.
    pub(super) file_partitions: Vec<u32>,
    pub(super) partitions: Partitions,
    /// Whether those are not all that a listing of the input shows: some were left unopened, or are archives.
    is_partial: bool,
    /// Which of the paths given only process 0 can open.
    local_paths: Vec<usize>,
    pub(super) input_schema: Option<InputSchema>,
    /// The different ways in which the files write their header.
    pub(super) headers: Vec<Vec<u8>>,
    /// The comments at the top of the files. A line that an earlier file has too is left out.
    pub(super) comments: Vec<u8>,
    /// If the paths are epochs: for each that has files, the index of its first file, and its name.
    pub(super) epochs: Vec<(usize, String)>,
    /// Whether no file was opened, so that the schema is only what the job presumes.
    pub(super) is_presumed: bool,
    /// What the user should know, such as that title lines were skipped.
    pub notes: Vec<String>,
}

/// One input of a job, before its files have been looked at.
pub(crate) struct InputRequest<'a> {
    pub paths: &'a [PathBuf],
    pub reading: &'a ReadContext,
    pub needs: &'a Needs,
    /// Whether each path is an epoch of a live job.
    pub are_epochs: bool,
    /// That of earlier epochs, whose table these files continue.
    pub input_schema: Option<InputSchema>,
}

/// Which of a partitioned input's files are examined. The others are not read.
pub(crate) enum Examining {
    All,
    Nothing,
    /// Those of the partitions that are marked or, if these are empty, one other that shows the columns.
    Partitions(Vec<bool>),
}

impl InputRequest<'_> {
    pub(super) fn detector<'a>(
        &'a self,
        file: &'a FoundFile,
        needs: &'a Needs,
        schema_use: SchemaUse,
    ) -> SchemaDetector<'a> {
        let root = &self.paths[file.found_by as usize];
        SchemaDetector {
            path: &file.path,
            table: if self.are_epochs { None } else { file.table() },
            entry: file.entry.as_deref(),
            reading: self.reading,
            needs,
            leads: false,
            is_in_epoch: self.are_epochs && file.path.parent() == Some(root),
            presumes_header: false,
            schema_use,
        }
    }

    /// Those of its `found` files that are to be examined.
    fn choose<'f>(&self, found: &'f FoundFiles, examining: &Examining) -> Vec<&'f FoundFile> {
        let marked = match examining {
            Examining::Nothing if found.is_partitioned() => return Vec::new(),
            Examining::Partitions(marked) if found.is_partitioned() => marked,
            _ => return found.files.iter().collect(),
        };
        let is_marked = |file: &&FoundFile| marked.get(file.partition as usize) == Some(&true);
        let mut files = Vec::from_iter(found.files.iter().filter(is_marked));
        if files.iter().all(|file| file.size == Some(0)) {
            let needs = Needs::default();
            let has_columns = |file: &&FoundFile| {
                let detector = self.detector(file, &needs, SchemaUse::default());
                let examined = InputFile::examine(SchemaDetector { leads: true, ..detector });
                examined.is_ok_and(|file| {
                    file.layout.width.is_some() || file.layout.findings.json_schema.is_some()
                })
            };
            files.extend(
                found.files.iter().rev().filter(|file| file.size > Some(0)).find(has_columns),
            );
        }
        files
    }
}

/// An input with the files that are to be examined, and what the job needs of those.
struct Chosen<'a> {
    input: &'a InputRequest<'a>,
    found: &'a FoundFiles,
    files: Vec<&'a FoundFile>,
    needs: Needs,
    schema_use: SchemaUse,
}

impl Chosen<'_> {
    fn detectors(&self) -> impl Iterator<Item = SchemaDetector<'_>> {
        self.files.iter().map(|file| self.input.detector(file, &self.needs, self.schema_use))
    }

    /// The first CSV file whose first row may be a header or data, if the result depends on that.
    fn open_question(&self) -> Option<String> {
        let filled = self.files.iter().filter(|file| file.size != Some(0)).count();
        let open = self.detectors().find(SchemaDetector::leaves_header_open)?;
        (filled > 1 || !self.needs.copies_text).then(|| display_name(open.path))
    }

    /// For each of the input's paths that has files, the index of its first file, and its name.
    fn first_files(&self) -> Vec<(usize, String)> {
        let (mut firsts, mut count) = (Vec::new(), 0);
        for files in self.files.chunk_by(|one, other| one.found_by == other.found_by) {
            let name = self.input.paths[files[0].found_by as usize].file_name();
            firsts.push((count, name.unwrap_or_default().to_string_lossy().into()));
            count += files.len();
        }
        firsts
    }
}

impl Listing {
    /// Examines the files that were `found` for all of a job's `inputs`, on up to so many `threads`.
    pub fn take(
        inputs: &[InputRequest<'_>],
        found: &[FoundFiles],
        examining: &[Examining],
        threads: usize,
    ) -> Result<Vec<Self>> {
        let all = || inputs.iter().zip(found);
        let files = all().zip(examining).map(|((input, found), own)| input.choose(found, own));
        let files = Vec::from_iter(files);
        let schemas: Vec<_> =
            inputs.iter().map(|input| &input.reading.options.hive.schema).collect();
        let is_shared = matches!(schemas[..], [Some(one), Some(other), ..] if one == other);
        let has_hive_table = is_shared
            && inputs.iter().zip(&files).any(|(input, files)| {
                let first = files.iter().find(|file| file.size > Some(0));
                first.is_some_and(|file| {
                    is_hive_table(&input.detector(file, input.needs, SchemaUse::default()))
                })
            });
        let schema_use = SchemaUse { is_shared, has_hive_table };
        let partitions = all().flat_map(|(input, found)| input.partition_names(found));
        let (partitions, mut chosen) = (Vec::from_iter(partitions.cloned()), Vec::new());
        for ((input, found), files) in all().zip(files) {
            let needs = input.needs_of_files(found, &files, &partitions, schema_use)?;
            chosen.push(Chosen { input, found, files, needs, schema_use });
        }
        let question = chosen.iter().find_map(Chosen::open_question);
        let mut presumed =
            question.map(|csv| PresumedHeader::new(csv, inputs[0].needs.writes_names));
        let mut listings = Vec::new();
        for (chosen, examining) in chosen.iter().zip(examining) {
            let mut listing = Self::of(chosen, presumed.as_mut(), threads)?;
            if matches!(examining, Examining::Nothing) && chosen.found.is_partitioned() {
                let schema = chosen.input.presumed_schema(chosen.found, &partitions);
                (listing.input_schema, listing.is_presumed) = (Some(schema), true);
            }
            listings.push(listing);
        }
        if let Some(presumed) = presumed.filter(|_| !listings.iter().any(|own| own.is_presumed)) {
            listings[0].notes.extend(presumed.confirm()?);
        }
        Ok(listings)
    }

    fn of(
        chosen: &Chosen<'_>,
        mut presumed: Option<&mut PresumedHeader>,
        threads: usize,
    ) -> Result<Self> {
        let Chosen { input, found, files, .. } = chosen;
        let mut listing = Self {
            files: Vec::with_capacity(files.len()),
            file_partitions: files.iter().map(|file| file.partition).collect(),
            partitions: found.partitions.clone(),
            is_partial: files.len() < found.files.len() || found.has_archives,
            input_schema: input.input_schema.clone(),
            epochs: if input.are_epochs { chosen.first_files() } else { Vec::new() },
            ..Self::default()
        };
        let presumes_header = presumed.is_some();
        // An earlier epoch may have answered the question.
        presumed.take_if(|_| {
            input.input_schema.as_ref().is_some_and(|input_schema| input_schema.has_header)
        });
        let (mut titles, mut comments) = (Titles::default(), HashSet::new());
        let untyped = input.input_schema.as_ref().map(InputSchema::untyped);
        let mut merger = SchemaMerger::new(untyped.as_deref());
        let mut json = JsonSamples::new(input.reading, chosen.schema_use.has_hive_table);
        let detectors = storage::opening_ahead(chosen.detectors(), |detector| {
            if detector.entry.is_some() { Path::new("") } else { detector.path }
        });
        let detectors = detectors.map(|detector| SchemaDetector { presumes_header, ..detector });
        let mut examiner = Examiner::new(detectors, files, threads);
        for found in files {
            input.reading.abort.check()?;
            let leads = listing.input_schema.is_none();
            let mut file = examiner.next(leads)?;
            presumed.iter_mut().try_for_each(|presumed| presumed.admit(&file))?;
            listing.local_paths.extend(file.is_local.then_some(found.found_by as usize));
            listing.notes.extend(space_note(&file).filter(|_| leads));
            if let Some(preamble) = file.layout.findings.preamble.take() {
                titles.add(&file, &preamble);
                listing.add_comments(&preamble.comments, &mut comments);
                file.has_comments = !preamble.comments.is_empty();
                file.has_titles = preamble.title_lines > 0 || preamble.declares_separator;
            }
            json.add(&mut file, listing.input_schema.as_mut(), untyped.as_deref());
            if !input.reading.is_verbatim {
                listing.add_header(&mut file);
            }
            listing.align(&mut file, &mut merger)?;
            file.shrink();
            listing.files.push(file);
        }
        merger.finish(&mut listing.files);
        listing.files.iter_mut().for_each(InputFile::shrink);
        listing.notes.extend(titles.note());
        match (&input.input_schema, &mut listing.input_schema) {
            (None, Some(schema)) => {
                listing.notes.extend(json.finish(schema, input.needs));
                found.partitions.add_columns(schema, &listing.files, input);
            }
            (Some(earlier), _) => listing.notes.extend(late_partition_note(chosen, earlier)),
            (None, None) => {}
        }
        Ok(listing)
    }

    /// Adds the lines of one file's `comments` that are not among those `seen` in earlier files.
    fn add_comments(&mut self, comments: &[u8], seen: &mut HashSet<u64>) {
        let lines = || comments.split_inclusive(|&byte| byte == b'\n');
        let hash = rapidhash::v3::rapidhash_v3;
        self.comments.extend(lines().filter(|line| !seen.contains(&hash(line))).flatten());
        seen.extend(lines().map(hash));
    }

    /// Notes how `file` writes a header of several columns, so that its reader can skip repeats of it.
    fn add_header(&mut self, file: &mut InputFile) {
        let header = file.layout.findings.names.as_ref().map(|names| names.row());
        let is_in_text = file.layout.has_header && file.layout.findings.types.is_none();
        let Some(header) = header.filter(|header| is_in_text && header.width() > 1) else {
            return;
        };
        let known = self.headers.iter().rposition(|known| known == header.bytes());
        let index = known.unwrap_or(self.headers.len());
        self.headers.extend(known.is_none().then(|| header.bytes().to_vec()));
        file.header = Some(index as u32);
    }

    /// Takes the input's schema from the first file that has a row or a header. Later files' names are
    /// checked against it, and their columns found. Typed files may add columns and widen types.
    fn align(&mut self, file: &mut InputFile, merger: &mut SchemaMerger<'_>) -> Result<()> {
        let types = file.layout.findings.types.take().map(Vec::from);
        let FileLayout { format, dialect, has_header, width, .. } = file.layout;
        let own = file.layout.findings.names.take().map(|names| *names);
        match (&mut self.input_schema, own) {
            (None, names) => {
                let width = names.as_ref().map(|names| names.row().width()).or(width);
                let file = file.name();
                self.input_schema = width.map(|width| InputSchema {
                    format,
                    dialect,
                    names,
                    has_header,
                    width,
                    file,
                    types,
                    objects: Vec::new(),
                    partition_columns: Vec::new(),
                });
            }
            (Some(schema), Some(names)) if types.is_some() => {
                merger.add(schema, file, (names, types.unwrap_or_default()))?
            }
            (Some(schema), own) if schema.types.is_some() && (own.is_some() || width.is_some()) => {
                return Err(mixed(&file.name(), &schema.file));
            }
            (Some(InputSchema { names: Some(names), file: first, .. }), Some(own)) => {
                let differs = |problem| Error::input(file.name(), format!("{problem} in {first}"));
                file.columns.reorder =
                    names.alignment(&own).map_err(differs)?.map(Vec::into_boxed_slice);
            }
            (Some(input_schema), own) => input_schema.names = input_schema.names.take().or(own),
        }
        Ok(())
    }

    /// Checks that this process sees the files of `paths` as process 0 did.
    ///
    /// A remote store is not asked. All hosts see the same one, and each read names the version that it expects.
    pub fn confirm(&self, paths: &[PathBuf]) -> Result<()> {
        let mut seen = Vec::new();
        let is_listed = |index: &usize| {
            !self.is_partial
                && !self.local_paths.contains(index)
                && storage::is_local(&paths[*index])
        };
        for (_, path) in paths.iter().enumerate().filter(|(index, _)| is_listed(index)) {
            seen.extend(files_of(path)?);
        }
        let differs = |path: &Path, how: String| {
            Err(Error::input(path.display(), format!("{how}; all hosts must see the same files")))
        };
        let mut seen: BTreeMap<PathBuf, Option<u64>> = seen.into_iter().collect();
        for file in self
            .files
            .iter()
            .filter(|file| !file.is_local && !file.is_remote() && file.member.is_none())
        {
            let path = &file.path();
            let size = match seen.get(path) {
                Some(size) => *size,
                None => storage::of(path)?.stat(path).ok().and_then(|status| status.size()),
            };
            match (size, file.size()) {
                (None, _) => return differs(path, "it is missing here".into()),
                (Some(here), Some(there)) if here != there => {
                    return differs(
                        path,
                        format!("it has {here} bytes here and {there} in process 0"),
                    );
                }
                _ => {}
            }
        }
        self.files.iter().for_each(|file| _ = seen.remove(&file.path()));
        match seen.keys().next() {
            Some(path) => differs(path, "process 0 does not see it".into()),
            None => Ok(()),
        }
    }
}

/// Tells of a partition that an `earlier` epoch lacked, if the job might have passed it on.
fn late_partition_note(chosen: &Chosen<'_>, earlier: &InputSchema) -> Option<String> {
    let own = earlier.names.as_ref().map_or(Vec::new(), Line::names);
    let is_late = |name: &&String| {
        position(&earlier.partition_columns, name).or(position(&own, name)).is_none()
    };
    let name = chosen.found.partitions.names.iter().find(is_late)?;
    (!chosen.needs.nothing_else).then(|| {
        format!(
            "{}: its directories {name}=... do not add a column, since a live job's columns are \
             those of its first epoch; to get that column, start the job again with a new output \
             directory",
            chosen.input.paths[0].display()
        )
    })
}

/// The files that have title lines, for one note about them all.
#[derive(Default)]
struct Titles {
    /// The first one's name and title lines.
    first: Option<(String, usize)>,
    files: usize,
}

impl Titles {
    fn add(&mut self, file: &InputFile, preamble: &Preamble) {
        if preamble.title_lines > 0 {
            self.first.get_or_insert_with(|| (file.name(), preamble.title_lines));
            self.files += 1;
        }
    }

    fn note(self) -> Option<String> {
        let (name, lines) = self.first?;
        let others = match self.files - 1 {
            0 => String::new(),
            count => format!(", and those of {count} more file(s)"),
        };
        Some(format!("{name}: skipped {lines} title line(s) above the header{others}"))
    }
}

/// Phrases and cells between spaces look alike, so this is no error.
fn space_note(file: &InputFile) -> Option<String> {
    let own = char::from(file.layout.dialect.separator);
    file.layout.may_be_spaced.then(|| {
        format!(
            "{}: its first rows hold spaces and no {own:?}, so whole lines are the keys; give -d \
             blank if spaces divide its cells, or -d {own:?} to silence this note",
            file.name()
        )
    })
}
