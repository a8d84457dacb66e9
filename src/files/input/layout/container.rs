//! The layout of an RCFile or a SequenceFile.

use std::io;

use super::{FileLayout, SchemaDetector};
use crate::Result;
use crate::files::input::bytes::peek;
use crate::files::input::decode::buffered;
use crate::files::input::format::unpack_lines;
use crate::format::Format;
use crate::format::hadoop::{Container, ContainerKind, Outline};
use crate::format::text::{Dialect, Scan, sniff};
use crate::storage::ByteStream;

/// How much text is looked at.
const HEAD: usize = 4 << 10;

/// A guess at a cell's length, for sampling.
const CELL_BYTES: usize = 12;

impl SchemaDetector<'_> {
    /// The layout of the container in `reader`. Only one that it `opens` has its rows looked at.
    pub fn container(
        &self,
        reader: &mut ByteStream,
        opens: bool,
    ) -> Result<(FileLayout, Option<Container>)> {
        let (options, fail) = (&self.reading.options, |cause| self.error(cause));
        let outline =
            peek(reader, |input| Outline::read(&mut io::BufReader::new(input))).map_err(fail)?;
        // Only its rows tell whether a SequenceFile has the one column that -d divides.
        let may_hold_lines = outline.columns.is_none() && options.delimiter.is_some();
        if !opens && !may_hold_lines {
            return Ok((self.outlined(outline, outline.columns == Some(1))?, None));
        }
        let open =
            |input| Container::open(&mut buffered(input), &options.hive, self.reading.limits);
        let container = peek(reader, open).map_err(fail)?;
        let mut layout = self.outlined(outline, container.has_one_column())?;
        if outline.columns.is_none_or(|columns| columns == 1) {
            let mut head = Vec::new();
            let fill =
                |input| container.rows(buffered(input), 0..u64::MAX, None).fill(&mut head, HEAD);
            peek(reader, fill).map_err(fail)?;
            layout.width = self.first_width(&head, &layout, container.has_one_column())?;
        }
        Ok((layout, Some(container)))
    }

    fn outlined(&self, outline: Outline, has_one_column: bool) -> Result<FileLayout> {
        let format = match outline.kind {
            ContainerKind::RcFile => Format::Rcfile,
            ContainerKind::SequenceFile => Format::Seqfile,
        };
        let dialect = match self.reading.options.delimiter {
            Some(delimiter) if has_one_column => delimiter.dividing(Dialect::HIVE),
            _ => Dialect::CONTAINER,
        };
        let names = self.schema_names();
        if names.is_none() && !self.needs.named().is_empty() {
            return Err(self.usage("the file does not name its columns; name them with --schema"));
        }
        // Writers of no rows often do not know the table's width.
        let width = outline.columns.filter(|_| !outline.is_empty);
        let width = width.map(|width| width.max(self.schema_columns().unwrap_or(0)));
        let row_bytes = CELL_BYTES * width.unwrap_or(2);
        let usual_width = outline.columns.unwrap_or(0) as u32;
        let mut layout =
            FileLayout { width, usual_width, row_bytes, ..FileLayout::bare(format, dialect) };
        layout.findings.names = names;
        Ok(layout)
    }

    /// The width of the first row of `head`, unless a job would take whole lines for one of their cells.
    fn first_width(
        &self,
        head: &[u8],
        layout: &FileLayout,
        has_one_column: bool,
    ) -> Result<Option<usize>> {
        let lines = layout.holds_lines().then(|| unpack_lines(head));
        let mut scan = Scan::default();
        let rows = sniff::first_rows(
            lines.as_ref().map_or(head, |lines| lines),
            layout.dialect,
            &mut scan,
        );
        let expects_cells =
            self.schema_columns().map_or(self.needs.matches_keys, |width| width > 1);
        let hold_tabs =
            rows.iter().all(|row| row.get(0).is_some_and(|cell| cell.raw().contains(&b'\t')));
        if has_one_column && lines.is_none() && expects_cells && hold_tabs && !rows.is_empty() {
            return Err(self.usage(
                "its one column holds whole tab-separated lines; give -d '\\t' to read their \
                 cells, or --schema line if a whole line is meant",
            ));
        }
        Ok(rows.first().map(|row| row.width()))
    }
}
