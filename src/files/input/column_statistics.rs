//! What estimates can learn of one column of Parquet, ORC or Arrow files, without decoding the others.

use super::format::ColumnSummary;
use super::sample::sample_start;
use super::{Input, Origin};
use crate::files::Rows;
use crate::format::Format;
use crate::format::typed::ColumnArray;

/// How much is decoded of a column, and how many rows of that are kept.
const SAMPLE_BYTES: usize = 64 << 10;
const SAMPLE_ROWS: usize = 1000;

/// The files whose footers stand for all. They are spread from the first to the last.
const SUMMARIZED_FILES: usize = 3;

impl Input {
    /// Whether every process can read its footers, and its columns one by one.
    pub(crate) fn has_column_statistics(&self) -> bool {
        matches!(self.format(), Format::Parquet | Format::Orc | Format::Arrow)
            && self.0.files.iter().all(|file| file.is_splittable && !file.is_local)
    }

    /// The first values of `column` as text, with `None` for null. It has none if they cannot be read.
    pub(crate) fn first_values(&self, column: usize) -> Vec<Option<Vec<u8>>> {
        let mut values = Vec::new();
        let mut keep = |rows: &Rows, _| {
            if let Some(chunk) = &rows.columns {
                values.extend(printed(chunk.column(column), chunk.len.min(SAMPLE_ROWS)));
            }
        };
        if let Some(file) = self.0.files.iter().position(|file| file.layout.width.is_some()) {
            let origin = Origin::new(&self.columnar(vec![column], None), file);
            _ = sample_start(&origin, SAMPLE_BYTES, 0, &mut keep);
        }
        values
    }

    /// The least and the greatest values of `column` in each row group of a few files, as text, if all have those.
    pub(crate) fn extreme_values(&self, column: usize) -> Option<Vec<Vec<u8>>> {
        let mut values = Vec::new();
        for summary in self.summaries(column) {
            for bounds in summary?.bounds.iter().filter(|bounds| bounds.may_have_values) {
                values.extend(printed(bounds.range.as_ref()?, 2).flatten());
            }
        }
        Some(values)
    }

    /// Roughly the bytes of one value of `column`, if a footer tells.
    pub(crate) fn value_bytes(&self, column: usize) -> Option<usize> {
        self.summaries(column).next()?.map(|summary| summary.value_bytes)
    }

    fn summaries(&self, column: usize) -> impl Iterator<Item = Option<ColumnSummary>> {
        let count = self.0.files.len().min(SUMMARIZED_FILES);
        (0..count).map(move |nth| {
            let origin = Origin::new(self, nth * (self.0.files.len() - 1) / (count - 1).max(1));
            origin.file().format().summary(&origin, origin.file().place_of(column))
        })
    }
}

fn printed(array: &ColumnArray, len: usize) -> impl Iterator<Item = Option<Vec<u8>>> {
    (0..len).map(|row| {
        let mut text = Vec::new();
        array.is_valid(row).then(|| array.print(row, &mut text)).map(|()| text)
    })
}
