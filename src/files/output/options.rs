//! What users and jobs say about how to write.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use clap::builder::RangedU64ValueParser;

use super::encoding::{Encoding, Packing};
use crate::files::{Input, Target};
use crate::format::codec::Codec;
use crate::format::hadoop::{ContainerWriter, HiveOptions};
use crate::format::text::{Dialect, Line};
use crate::format::{Format, parse_separator};
use crate::{Error, Result};

/// Part names have five digits.
const MOST_PARTS: u64 = 100_000;

/// The flags that say how an output is written.
#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Output")]
pub struct WriteOptions {
    /// Make the output a directory of N files, part-r-00000 and so on, and _SUCCESS
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..=MOST_PARTS))]
    pub parts: Option<usize>,

    /// Replace an output directory that holds only an earlier result
    #[arg(long)]
    pub overwrite: bool,

    /// [default: by the output's extension, else the first input's]
    #[arg(long, value_enum, value_name = "FORMAT")]
    pub output_format: Option<Format>,

    /// The byte between the output's cells
    #[arg(long, value_name = "BYTE", value_parser = parse_separator)]
    pub output_delimiter: Option<u8>,

    /// [default: by the output's extension]
    #[arg(long, value_enum, value_name = "CODEC")]
    pub compress: Option<Codec>,

    /// End rows in CRLF
    #[arg(long)]
    pub crlf: bool,
}

/// What a job knows of its output's rows before it runs.
#[derive(Clone, Default)]
pub struct Shape {
    /// The input's format, which the output has unless the user says otherwise.
    like: Option<(Format, Dialect)>,
    header: Option<Line>,
    columns: Option<usize>,
    hive: HiveOptions,
    whole_lines: bool,
    pub(super) reducer: Option<String>,
}

impl Shape {
    /// Rows with the columns, header and format of `input`.
    pub fn of(input: &Input) -> Self {
        let (header, hive) = (input.header().cloned(), input.options().hive.clone());
        Self { header, columns: input.width(), hive, ..Self::formatted_as(input) }
    }

    /// Rows in the format of `input`, with other columns and so far no header.
    pub fn formatted_as(input: &Input) -> Self {
        Self { like: Some((input.format(), input.dialect())), ..Self::default() }
    }

    /// Starts each file with `header`, if there is one. Hadoop's containers never have one.
    #[must_use]
    pub fn header(self, header: Option<Line>) -> Self {
        Self {
            columns: header.as_ref().map(|header| header.row().width()).or(self.columns),
            header,
            ..self
        }
    }

    /// This shape behind one more column, which `prefix` adds to any header.
    pub(crate) fn with_first_column(&self, prefix: impl FnOnce(&Line) -> Line) -> Self {
        let (header, columns) =
            (self.header.as_ref().map(prefix), self.columns.map(|columns| columns + 1));
        Self { like: self.like, header, columns, ..Self::default() }
    }

    /// How many columns an RCFile has, also where it has no row.
    #[must_use]
    pub fn columns(self, columns: usize) -> Self {
        Self { columns: Some(columns), ..self }
    }

    /// Stores each row in a container as one cell that holds the tab-separated line, as MapReduce
    /// jobs do. Text is not affected.
    #[must_use]
    pub fn whole_lines(self) -> Self {
        Self { whole_lines: true, ..self }
    }

    /// Sends each part's rows, without a header, through the shell `command`; what that prints is the part.
    #[must_use]
    pub fn through(self, command: impl Into<String>) -> Self {
        Self { like: self.like, reducer: Some(command.into()), ..Self::default() }
    }
}

impl WriteOptions {
    /// Where the output goes. No `path`, or `-`, is standard output.
    pub(super) fn target(&self, path: Option<&Path>, encoding: &Encoding) -> Result<Target> {
        let Some(path) = path.filter(|path| *path != Path::new("-")) else {
            return match self.parts {
                Some(_) => Err(Error::Usage("parts need a directory; name one with -o".into())),
                None => Ok(Target::Stdout),
            };
        };
        let is_directory = path.as_os_str().as_bytes().ends_with(b"/") || path.is_dir();
        Ok(match self.parts.or(is_directory.then_some(1)) {
            Some(count) => {
                let extension = encoding.extension();
                Target::Parts { dir: path.to_owned(), count, extension, overwrite: self.overwrite }
            }
            None => Target::File(path.to_owned()),
        })
    }

    /// How the rows of `shape` are written to `path`.
    pub(super) fn encoding(&self, path: Option<&Path>, shape: &Shape) -> Result<Encoding> {
        let path = path.filter(|path| *path != Path::new("-"));
        let (own_format, own_dialect) = shape.like.unwrap_or((Format::Tsv, Dialect::TSV));
        let wants_text = shape.reducer.is_some()
            || path.is_none_or(|path| {
                path.starts_with("/dev") || path.extension().is_some_and(|end| end == "txt")
            });
        let named = self.output_format.or(path.and_then(Format::from_extension));
        let format = named.unwrap_or(if wants_text && own_format.container().is_some() {
            Format::Tsv
        } else {
            own_format
        });

        let keeps_separator =
            format == own_format && self.output_format.is_none() && named != Some(Format::Tsv);
        let mut dialect = if keeps_separator { own_dialect } else { format.dialect() };
        dialect.hive |= format == Format::Tsv && own_dialect.hive;
        let codec = self.compress.or(path.and_then(Codec::from_extension));
        let Some(kind) = format.container() else {
            dialect.separator = self.output_delimiter.unwrap_or(dialect.separator);
            let mut header = Vec::new();
            if let Some(line) = &shape.header {
                header = line.row().spelled(dialect, &mut Vec::new())?.to_vec();
                header.extend_from_slice(if self.crlf { b"\r\n" } else { b"\n" });
            }
            let is_csv = format == Format::Csv;
            return Ok(Encoding {
                dialect,
                crlf: self.crlf,
                header,
                codec,
                is_csv,
                container: None,
            });
        };

        let packing = match shape {
            Shape { whole_lines: true, .. } => Packing::Line,
            Shape { reducer: Some(_), .. } => Packing::Cells,
            _ => Packing::Ready,
        };
        if packing != Packing::Ready {
            dialect = Dialect { hive: true, ..Dialect::TSV };
        }
        let columns = if shape.whole_lines { Some(1) } else { shape.columns };
        let writer = ContainerWriter::new(kind, codec, &shape.hive).map_err(Error::Usage)?;
        let container = Some((writer, packing, columns));
        Ok(Encoding { dialect, crlf: false, header: Vec::new(), codec, is_csv: false, container })
    }
}
