//! Examines an input's files before any is read, and checks that they make one table.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::file::{InputFile, display_name, is_hive_table};
use super::json_keys::JsonSamples;
use super::layout::{FileLayout, Preamble, SchemaDetector, SchemaUse};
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
}

/// What process 0 found out about an input's files.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub(super) files: Vec<InputFile>,
    /// Which of the paths given only process 0 can open.
    local_paths: Vec<usize>,
    pub(super) input_schema: Option<InputSchema>,
    /// The different ways in which the files write their header.
    pub(super) headers: Vec<Vec<u8>>,
    /// The comments at the top of the files. A line that an earlier file has too is left out.
    pub(super) comments: Vec<u8>,
    /// If the paths are epochs: for each that has files, the index of its first file, and its name.
    pub(super) epochs: Vec<(usize, String)>,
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

/// The files of each of an input's paths, with their sizes.
type PathFiles = Vec<Vec<(PathBuf, Option<u64>)>>;

impl InputRequest<'_> {
    /// A detector for each file of `listing`, with the index of its path.
    fn detectors<'a>(
        &'a self,
        listing: &'a PathFiles,
        schema_use: SchemaUse,
    ) -> impl Iterator<Item = (usize, SchemaDetector<'a>)> {
        let files = listing
            .iter()
            .enumerate()
            .flat_map(|(at, files)| files.iter().map(move |file| (at, &file.0)));
        files.map(move |(index, path)| {
            let is_in_epoch = self.are_epochs && path.parent() == Some(&self.paths[index]);
            let Self { reading, needs, .. } = *self;
            (
                index,
                SchemaDetector {
                    path,
                    reading,
                    needs,
                    leads: false,
                    is_in_epoch,
                    presumes_header: false,
                    schema_use,
                },
            )
        })
    }

    /// The first CSV file of `listing` whose first row may be a header or data, if the result depends on that.
    fn open_question(&self, listing: &PathFiles, schema_use: SchemaUse) -> Option<String> {
        let filled = listing.iter().flatten().filter(|file| file.1 != Some(0)).count();
        let mut detectors = self.detectors(listing, schema_use).map(|(_, detector)| detector);
        let open = detectors.find(SchemaDetector::leaves_header_open)?;
        (filled > 1 || !self.needs.copies_text).then(|| display_name(open.path))
    }
}

impl Listing {
    /// Finds and examines the files of all of a job's `inputs`.
    pub fn take(inputs: &[InputRequest<'_>]) -> Result<Vec<Self>> {
        // A missing file should be reported before any pipe is waited for.
        let list =
            |input: &InputRequest<'_>| input.paths.iter().map(|path| files_of(path)).collect();
        let found: Vec<PathFiles> = inputs.iter().map(list).collect::<Result<_>>()?;
        let all = || inputs.iter().zip(&found);
        let schemas: Vec<_> =
            inputs.iter().map(|input| &input.reading.options.hive.schema).collect();
        let is_shared = matches!(schemas[..], [Some(one), Some(other), ..] if one == other);
        let has_hive_table = is_shared
            && all().any(|(input, files)| {
                let first = files.iter().flatten().find(|file| file.1 > Some(0));
                first.is_some_and(|(path, _)| is_hive_table(path, input.reading))
            });
        let schema_use = SchemaUse { is_shared, has_hive_table };
        let question = all().find_map(|(input, files)| input.open_question(files, schema_use));
        let mut presumed =
            question.map(|csv| PresumedHeader::new(csv, inputs[0].needs.writes_names));
        let examine = |(input, files)| Self::of(input, files, schema_use, presumed.as_mut());
        let mut listings: Vec<Self> = all().map(examine).collect::<Result<_>>()?;
        if let Some(presumed) = presumed {
            listings[0].notes.extend(presumed.confirm()?);
        }
        Ok(listings)
    }

    fn of(
        input: &InputRequest<'_>,
        files: &PathFiles,
        schema_use: SchemaUse,
        mut presumed: Option<&mut PresumedHeader>,
    ) -> Result<Self> {
        let mut listing = Self { input_schema: input.input_schema.clone(), ..Self::default() };
        listing.files.reserve_exact(files.iter().map(Vec::len).sum());
        if input.are_epochs {
            listing.epochs = first_files(input.paths, files);
        }
        let presumes_header = presumed.is_some();
        // An earlier epoch may have answered the question.
        presumed.take_if(|_| {
            input.input_schema.as_ref().is_some_and(|input_schema| input_schema.has_header)
        });
        let (mut titles, mut comments) = (Titles::default(), HashSet::new());
        let mut merger = SchemaMerger::default();
        let mut json = JsonSamples::new(input.reading, schema_use.has_hive_table);
        for (index, detector) in
            storage::opening_ahead(input.detectors(files, schema_use), |file| file.1.path)
        {
            input.reading.abort.check()?;
            let leads = listing.input_schema.is_none();
            let mut file =
                InputFile::examine(SchemaDetector { leads, presumes_header, ..detector })?;
            presumed.iter_mut().try_for_each(|presumed| presumed.admit(&file))?;
            listing.local_paths.extend(file.is_local.then_some(index));
            listing.notes.extend(space_note(&file).filter(|_| leads));
            if let Some(preamble) = file.layout.preamble.take() {
                titles.add(&file, &preamble);
                listing.add_comments(&preamble.comments, &mut comments);
                file.has_comments = !preamble.comments.is_empty();
                file.has_titles = preamble.title_lines > 0 || preamble.declares_separator;
            }
            json.add(&mut file, listing.input_schema.as_mut(), input.input_schema.is_none());
            listing.add_header(&mut file);
            listing.align(&mut file, &mut merger, input.input_schema.is_none())?;
            listing.files.push(file);
        }
        listing.notes.extend(titles.note());
        if let (Some(schema), None) = (&mut listing.input_schema, &input.input_schema) {
            listing.notes.extend(json.finish(schema, input.needs));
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
        let header = file.layout.names.as_ref().map(|names| names.row());
        let is_in_text = file.layout.has_header && file.layout.types.is_none();
        let Some(header) = header.filter(|header| is_in_text && header.width() > 1) else {
            return;
        };
        let known = self.headers.iter().rposition(|known| known == header.bytes());
        file.header = Some(known.unwrap_or(self.headers.len()) as u32);
        self.headers.extend(known.is_none().then(|| header.bytes().to_vec()));
    }

    /// Takes the input's schema from the first file that has a row or a header. Later files' names are
    /// checked against it, and their columns found. Typed files may add columns and widen types, if the schema
    /// `may_change`.
    fn align(
        &mut self,
        file: &mut InputFile,
        merger: &mut SchemaMerger,
        may_change: bool,
    ) -> Result<()> {
        let types = file.layout.types.take().map(Vec::from);
        let FileLayout { format, dialect, has_header, width, .. } = file.layout;
        let own = file.layout.names.take().map(|names| *names);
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
                });
            }
            (Some(schema), Some(names)) if types.is_some() => {
                merger.add(schema, file, (names, types.unwrap_or_default()), may_change)?
            }
            (Some(schema), own) if schema.types.is_some() && (own.is_some() || width.is_some()) => {
                return Err(mixed(&file.name(), &schema.file));
            }
            (Some(InputSchema { names: Some(names), file: first, .. }), Some(own)) => {
                let differs = |problem| Error::input(file.name(), format!("{problem} in {first}"));
                file.reorder = names.alignment(&own).map_err(differs)?.map(Vec::into_boxed_slice);
            }
            (Some(input_schema), own) => input_schema.names = input_schema.names.take().or(own),
        }
        Ok(())
    }

    /// Checks that this process sees the files of `paths` as process 0 did.
    pub fn confirm(&self, paths: &[PathBuf]) -> Result<()> {
        let mut seen = Vec::new();
        for (_, path) in
            paths.iter().enumerate().filter(|(index, _)| !self.local_paths.contains(index))
        {
            seen.extend(files_of(path)?);
        }
        let differs = |path: &Path, how: String| {
            Err(Error::input(path.display(), format!("{how}; all hosts must see the same files")))
        };
        let seen: BTreeMap<PathBuf, Option<u64>> = seen.into_iter().collect();
        for file in self.files.iter().filter(|file| !file.is_local) {
            let size = match seen.get(file.path()) {
                Some(size) => *size,
                None => storage::of(file.path())?
                    .stat(file.path())
                    .ok()
                    .and_then(|status| status.size()),
            };
            match (size, file.size()) {
                (None, _) => return differs(file.path(), "it is missing here".into()),
                (Some(here), Some(there)) if here != there => {
                    return differs(
                        file.path(),
                        format!("it has {here} bytes here and {there} in process 0"),
                    );
                }
                _ => {}
            }
        }
        let known: BTreeSet<&Path> = self.files.iter().map(InputFile::path).collect();
        match seen.keys().find(|path| !known.contains(path.as_path())) {
            Some(path) => differs(path, "process 0 does not see it".into()),
            None => Ok(()),
        }
    }
}

/// For each of `paths` that has files in `listing`, the index of its first file, and its name.
fn first_files(paths: &[PathBuf], listing: &PathFiles) -> Vec<(usize, String)> {
    let (mut firsts, mut count) = (Vec::new(), 0);
    for (path, files) in paths.iter().zip(listing).filter(|(_, files)| !files.is_empty()) {
        firsts.push((count, path.file_name().unwrap_or_default().to_string_lossy().into()));
        count += files.len();
    }
    firsts
}

/// The files that `path` means, with their sizes.
fn files_of(path: &Path) -> Result<Vec<(PathBuf, Option<u64>)>> {
    let listed = storage::of(path)?.list(path)?.into_iter();
    let mut files: Vec<_> = listed.map(|(path, status)| (path, status.size())).collect();
    files.shrink_to_fit();
    Ok(files)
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
            "{}: its first rows hold spaces and no {own:?}, so whole lines are the keys; give -d blank \
             if spaces divide its cells, or -d {own:?} to say that they do not",
            file.name()
        )
    })
}
