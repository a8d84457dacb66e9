//! What users say about how to write, and the place and encoding that follow from it.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use super::encoding::{FileEncoding, LINES};
use super::format::{ContainerOutput, Packing, TableOutput, TypedOutput};
use super::{PartitionBy, Shape};
use crate::format::Format;
use crate::format::codec::Codec;
use crate::format::hadoop::{ContainerKind, ContainerWriter};
use crate::format::text::{Dialect, Variant};
use crate::key::Column;
use crate::storage::{self, FileKind, Target};
use crate::{Error, Result};

/// How an output is written. Each field is the flag of its name.
#[derive(Clone, Default)]
pub struct WriteOptions {
    /// Makes the output a directory of this many parts, with `_SUCCESS`.
    pub parts: Option<usize>,
    /// Makes the output a directory with a subdirectory `NAME=VALUE` for each value of these columns of the
    /// result. The files leave the columns out.
    pub partition_by: Vec<Column>,
    /// Allows an earlier result in the output directory to be replaced.
    pub overwrite: bool,
    /// The format, in place of the extension's or the first input's.
    pub output_format: Option<Format>,
    /// The byte between cells.
    pub output_delimiter: Option<u8>,
    /// The codec, in place of the extension's.
    pub compress: Option<Codec>,
    /// Rows end in CRLF.
    pub crlf: bool,
}

impl WriteOptions {
    /// Where the output goes. No `path`, or `-`, is standard output.
    pub(super) fn target(&self, path: Option<&Path>, encoding: &FileEncoding) -> Result<Target> {
        let Some(path) = path.filter(|path| *path != Path::new("-")) else {
            return match self.parts {
                _ if !self.partition_by.is_empty() => Err(Error::Usage(
                    "--partition-by needs a directory as the output (-o DIR), not standard output"
                        .into(),
                )),
                Some(_) => Err(Error::Usage(
                    "an output in several parts needs a directory (-o DIR), not standard output"
                        .into(),
                )),
                None => Ok(Target::Stdout),
            };
        };
        let is_directory = path.as_os_str().as_bytes().ends_with(b"/")
            || storage::of(path)?.stat(path).is_ok_and(|status| status.kind == FileKind::Directory);
        let count = match self.parts.or(is_directory.then_some(1)) {
            _ if !self.partition_by.is_empty() => None,
            None => return Ok(Target::File(path.to_owned())),
            count => count,
        };
        let extension = encoding.extension();
        Ok(Target::Parts { dir: path.to_owned(), count, extension, overwrite: self.overwrite })
    }

    /// The columns of `shape` that name the output's directories, if any do.
    pub(super) fn partition_by(&self, shape: &Shape) -> Result<Option<Arc<PartitionBy>>> {
        let problem = if self.partition_by.is_empty() {
            return Ok(None);
        } else if self.parts.is_some_and(|parts| parts > 1) {
            "--partition-by writes one file in each directory; leave out --parts and --cuts"
        } else if shape.reducer.is_some() {
            "--partition-by cannot divide the text that --exec prints; write that first, and then \
             partition it with `bykey cat`"
        } else {
            return Ok(Some(Arc::new(PartitionBy::new(&self.partition_by, shape))));
        };
        Err(Error::Usage(problem.into()))
    }

    /// How the rows of `shape` are written to `path`.
    pub(super) fn encoding(
        &self,
        path: Option<&Path>,
        shape: &Shape,
        partition_by: Option<&Arc<PartitionBy>>,
    ) -> Result<FileEncoding> {
        let path = shape.named.as_deref().or(path).filter(|path| *path != Path::new("-"));
        let codec = self.compress.or(path.and_then(Codec::from_extension));
        let format = self.format(path, shape);
        if shape.reducer.is_some() {
            self.check_for_reducer(path)?;
        } else if self.output_format.is_none() {
            refuse_foreign_name(path)?;
            // A live directory goes on under the name that it has.
            if format != Format::Jsonl && shape.named.is_none() {
                refuse_json_name(path)?;
            }
        }
        let narrowed = partition_by.map(|own| own.shape_of_files()).transpose()?;
        let files = narrowed.as_ref().unwrap_or(shape);
        let mut encoding = match format {
            Format::Tsv | Format::Csv | Format::Hive => self.text(format, path, codec, files)?,
            Format::Table => self.table(codec, files)?,
            Format::Rcfile => self.container(ContainerKind::RcFile, codec, files)?,
            Format::Seqfile => self.container(ContainerKind::SequenceFile, codec, files)?,
            // A reducer prints its own lines.
            Format::Jsonl if shape.reducer.is_some() => {
                self.text(Format::Tsv, path, codec, shape)?
            }
            Format::Parquet | Format::Orc | Format::Jsonl | Format::Arrow => {
                self.typed(format, path, codec, shape, partition_by)?
            }
        };
        if shape.reducer.is_some() {
            encoding.dialect = match shape.like {
                Some((format, own)) if format.is_text() => own,
                Some(_) if shape.escaped => LINES.escaped(),
                Some(_) => LINES,
                None => Dialect::TSV,
            };
        }
        Ok(encoding)
    }

    /// Whether the output at `path` starts with the comments of `shape`.
    pub(super) fn keeps_comments(&self, path: Option<&Path>, shape: &Shape) -> bool {
        !shape.comments.is_empty()
            && shape.like.is_some_and(|(own, _)| own == self.format(path, shape))
    }

    /// Whether an output to `path` is one text, with no parts.
    pub(crate) fn is_one_text(&self, path: Option<&Path>) -> bool {
        let format = self.output_format.or(path.and_then(Format::from_extension));
        self.parts.is_none_or(|parts| parts == 1)
            && self.partition_by.is_empty()
            && format.is_none_or(Format::is_text)
    }

    /// Whether an output to `path` is told to be in a format that names its columns.
    pub(crate) fn writes_names(&self, path: Option<&Path>) -> bool {
        self.output_format.or(path.and_then(Format::from_extension)).is_some_and(Format::is_typed)
    }

    /// Refuses the flags that shape text, since a reducer prints its own.
    fn check_for_reducer(&self, path: Option<&Path>) -> Result<()> {
        // Under a container's name, a text format does say something: not to pack the lines.
        let is_idle = self.output_format.is_some_and(Format::is_text)
            && path.and_then(Format::from_extension).is_none_or(Format::is_text)
            || self.output_format == Some(Format::Table);
        let flags = [
            (self.crlf, "--crlf"),
            (self.output_delimiter.is_some(), "--output-delimiter"),
            (is_idle, "--output-format"),
        ];
        let Some((_, flag)) = flags.iter().find(|flag| flag.0) else { return Ok(()) };
        Err(Error::Usage(format!(
            "{flag} cannot change the text that a reducer prints; leave it out, and convert the \
             result with `bykey cat`"
        )))
    }

    fn format(&self, path: Option<&Path>, shape: &Shape) -> Format {
        let own = shape.like.map_or(Format::Tsv, |(format, _)| format);
        let wants_text = shape.reducer.is_some() || path.is_none_or(is_for_text);
        let default = match own {
            Format::Jsonl if shape.reducer.is_none() => own,
            _ if wants_text && !own.is_text() => Format::Tsv,
            Format::Orc => Format::Parquet,
            _ => own,
        };
        self.output_format.or(path.and_then(Format::from_extension)).unwrap_or(default)
    }

    /// Text in the input's own format keeps the input's separator, unless the user has named another.
    fn dialect(&self, format: Format, path: Option<&Path>, shape: &Shape) -> Dialect {
        let (own_format, own) = shape.like.unwrap_or((Format::Tsv, Dialect::TSV));
        let says_tabs = path.and_then(Format::from_extension) == Some(Format::Tsv);
        let keeps_own = format == own_format
            && self.output_format.is_none()
            && (own.separator == b'\t' || !says_tabs);
        let mut dialect = if keeps_own { own } else { format.dialect() };
        if let Some(separator) = self.output_delimiter {
            let spacing = Variant::SPACED | Variant::BLANKS | Variant::TERMINATED;
            dialect = Dialect { separator, ..dialect.without(spacing) };
        }
        dialect.hive |= format == Format::Tsv && own.hive;
        // Quotes hold any cell, so text that becomes CSV needs no escapes.
        if shape.escaped && !dialect.quoted { dialect.escaped() } else { dialect }
    }

    fn text(
        &self,
        format: Format,
        path: Option<&Path>,
        codec: Option<Codec>,
        shape: &Shape,
    ) -> Result<FileEncoding> {
        let dialect = self.dialect(format, path, shape);
        let (mut header, end) = (Vec::new(), if self.crlf { &b"\r\n"[..] } else { b"\n" });
        if self.keeps_comments(path, shape) {
            for comment in shape.comments.split_inclusive(|&byte| byte == b'\n') {
                header.extend([&comment[..comment.len() - 1], end].concat());
            }
        }
        if let Some(line) = &shape.header {
            let start = header.len();
            header.extend_from_slice(line.row().spelled(dialect, &mut Vec::new())?);
            dialect.keep_row_visible(start, &mut header);
            header.extend_from_slice(end);
        }
        Ok(FileEncoding {
            dialect,
            crlf: self.crlf,
            header,
            copies_lines: false,
            format: codec.map(|codec| Box::new(codec) as _),
        })
    }

    fn typed(
        &self,
        format: Format,
        path: Option<&Path>,
        codec: Option<Codec>,
        shape: &Shape,
        partition_by: Option<&Arc<PartitionBy>>,
    ) -> Result<FileEncoding> {
        let name = format!("{format:?}").to_lowercase();
        self.refuse_text_flags(&name)?;
        if format == Format::Jsonl && shape.copies_lines && partition_by.is_none() {
            let format = codec.map(|codec| Box::new(codec) as _);
            return Ok(FileEncoding { copies_lines: true, format, ..FileEncoding::default() });
        }
        let typed = TypedOutput::new(format, codec, path, shape, partition_by.cloned())?;
        if shape.reducer.is_some() {
            return Err(Error::Usage(format!(
                "a reducer prints text with no names or types, which {name} needs; write text, and \
                 convert the result with `bykey cat --schema`"
            )));
        }
        Ok(FileEncoding {
            dialect: typed.dialect(),
            format: Some(Box::new(typed)),
            ..FileEncoding::default()
        })
    }

    fn refuse_text_flags(&self, format: &dyn std::fmt::Display) -> Result<()> {
        if self.crlf || self.output_delimiter.is_some() {
            return Err(Error::Usage(format!(
                "--crlf and --output-delimiter are for text, and the output's format is {format}; \
                 give --output-format tsv"
            )));
        }
        Ok(())
    }

    fn table(&self, codec: Option<Codec>, shape: &Shape) -> Result<FileEncoding> {
        if self.crlf || self.output_delimiter.is_some() || codec.is_some() {
            return Err(Error::Usage(
                "--output-format table is for a terminal, and takes no --crlf, --output-delimiter \
                 or compression; give --output-format csv or tsv"
                    .into(),
            ));
        }
        let text = self.text(Format::Table, None, None, shape)?;
        let format = TableOutput { has_header: shape.header.is_some() };
        Ok(FileEncoding { format: Some(Box::new(format)), ..text })
    }

    fn container(
        &self,
        kind: ContainerKind,
        codec: Option<Codec>,
        shape: &Shape,
    ) -> Result<FileEncoding> {
        self.refuse_text_flags(&kind)?;
        let (packing, dialect, columns) = match shape {
            Shape { whole_lines: true, .. } => (Packing::Line, LINES, Some(1)),
            Shape { reducer: Some(_), .. } => (Packing::Cells, LINES, shape.columns),
            _ => (Packing::Ready, Dialect::CONTAINER, shape.columns),
        };
        let writer = ContainerWriter::new(kind, codec, &shape.hive).map_err(Error::Usage)?;
        let format = ContainerOutput { writer, codec, packing, dialect, columns };
        Ok(FileEncoding { dialect, format: Some(Box::new(format)), ..FileEncoding::default() })
    }
}

/// Whether `path` is a name for standard output or a terminal, or says that it is text.
fn is_for_text(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/tty", "/dev/fd", "/dev/pts"]
        .iter()
        .any(|name| path.starts_with(name))
        || Codec::strip_extension(path)
            .extension()
            .is_some_and(|end| end.eq_ignore_ascii_case("txt"))
}

/// Refuses `.json`, which may mean an array, for rows that are not JSON.
fn refuse_json_name(path: Option<&Path>) -> Result<()> {
    let is_json = |path: &Path| {
        Codec::strip_extension(path).extension().is_some_and(|end| end.eq_ignore_ascii_case("json"))
    };
    if path.is_some_and(is_json) {
        return Err(Error::Usage(
            "bykey writes JSON as one object on each line; name the output .jsonl, or give --output-format"
                .into(),
        ));
    }
    Ok(())
}

/// Refuses to put text under the name of a format that bykey does not write.
fn refuse_foreign_name(path: Option<&Path>) -> Result<()> {
    const FOREIGN: [&str; 4] = ["avro", "xlsx", "xls", "zip"];
    let extension = path.and_then(Path::extension).unwrap_or_default();
    match FOREIGN.iter().find(|foreign| extension.eq_ignore_ascii_case(foreign)) {
        Some(foreign) => Err(Error::Usage(format!(
            "bykey does not write .{foreign} files; name the output .csv, .tsv or .parquet, or give --output-format"
        ))),
        None => Ok(()),
    }
}
