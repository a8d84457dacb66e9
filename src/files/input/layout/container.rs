//! The layout of an RCFile or a SequenceFile.

use std::io;

use super::{Examiner, Layout};
use crate::Result;
use crate::files::input::bytes::{Reader, peek};
use crate::files::input::decode::buffered;
use crate::files::input::stream::unpack_lines;
use crate::format::Format;
use crate::format::hadoop::{Container, ContainerKind, Outline};
use crate::format::text::{Dialect, Scan, sniff};

/// How much text is looked at.
const HEAD: usize = 4 << 10;

/// A guess at a cell's length, for sampling.
const CELL_BYTES: usize = 12;

impl Examiner<'_> {
    /// The layout of the container in `reader`. Only one that it `opens` has its rows looked at.
    pub fn container(
        &self,
        reader: &mut Reader,
        opens: bool,
    ) -> Result<(Layout, Option<Container>)> {
        let (options, fail) = (&self.reading.options, |cause| self.error(cause));
        let outline =
            peek(reader, |input| Outline::read(&mut io::BufReader::new(input))).map_err(fail)?;
        let mut layout = self.outlined(outline)?;
        if !opens {
            return Ok((layout, None));
        }
        let open =
            |input| Container::open(&mut buffered(input), &options.hive, self.reading.limits);
        let container = peek(reader, open).map_err(fail)?;
        if outline.columns.is_none_or(|columns| columns == 1) {
            let mut head = Vec::new();
            let fill =
                |input| container.rows(buffered(input), 0..u64::MAX, None).fill(&mut head, HEAD);
            peek(reader, fill).map_err(fail)?;
            layout.width = self.first_width(&head, &layout)?;
        }
        Ok((layout, Some(container)))
    }

    fn outlined(&self, outline: Outline) -> Result<Layout> {
        let format = match outline.kind {
            ContainerKind::RcFile => Format::Rcfile,
            ContainerKind::SequenceFile => Format::Seqfile,
        };
        let dialect = match self.reading.options.delimiter {
            Some(separator) if outline.columns == Some(1) => Dialect { separator, ..Dialect::HIVE },
            _ => Dialect::CONTAINER,
        };
        let names = self.schema_names();
        if names.is_none() && !self.needs.named().is_empty() {
            return Err(self.usage("the file does not name its columns; name them with --schema"));
        }
        // Writers of no rows often do not know the table's width.
        let width = outline.columns.filter(|_| !outline.is_empty);
        let row_bytes = CELL_BYTES * width.unwrap_or(2);
        Ok(Layout { names, width, row_bytes, ..Layout::bare(format, dialect) })
    }

    /// The width of the first row of `head`, unless a job would take whole lines for keys.
    fn first_width(&self, head: &[u8], layout: &Layout) -> Result<Option<usize>> {
        let lines = layout.holds_lines().then(|| unpack_lines(head));
        let mut scan = Scan::default();
        let rows = sniff::first_rows(
            lines.as_ref().map_or(head, |lines| lines),
            layout.dialect,
            &mut scan,
        );
        let is_untold =
            layout.format == Format::Rcfile && layout.names.is_none() && lines.is_none();
        let hold_tabs = rows.iter().all(|row| row.bytes().contains(&b'\t'));
        if self.needs.matches_keys && is_untold && hold_tabs && !rows.is_empty() {
            return Err(self.usage(
                "its one column holds whole tab-separated lines; give -d '\\t' to read their \
                 cells, or --schema 'line:string' if a whole line is meant",
            ));
        }
        Ok(rows.first().map(|row| row.width()))
    }
}
