//! Reads the statistics of row groups and pages, and trusts only those whose order is known.

use std::ops::Range;

use parquet::basic::ColumnOrder;
use parquet::file::metadata::{ColumnChunkMetaData, FileMetaData};

use super::hybrid::Selection;
use super::plain::{self, Physical, Plain};
use super::schema::Leaf;
use super::thrift::Value;
use crate::format::columnar::errors::require;
use crate::format::columnar::{Result, Source, values};
use crate::format::typed::{Bounds, StoredType, TextArray};

/// The statistics of one flat column in a row group.
pub(super) struct ColumnStatistics<'a> {
    pub file: &'a FileMetaData,
    pub chunk: &'a ColumnChunkMetaData,
    /// The leaf, and its number.
    pub leaf: (&'a Leaf, usize),
    pub rows: u64,
}

impl ColumnStatistics<'_> {
    pub fn bounds(&self) -> Bounds {
        let Some(own) = self.chunk.statistics() else { return Bounds::UNKNOWN };
        let range = own.min_bytes_opt().zip(own.max_bytes_opt());
        let range = range.filter(|_| self.is_ordered(own.is_min_max_deprecated()));
        self.of(range, own.max_is_exact(), own.null_count_opt(), self.rows)
    }

    /// The rows and bounds of each page, if the file has a page index.
    pub fn page_bounds(&self, source: &Source) -> Result<Vec<(Range<u64>, Bounds)>> {
        let range = |offset: Option<i64>, len: Option<i32>| {
            source.range(offset?.try_into().ok()?, len?.try_into().ok()?).ok()
        };
        let (Some(column_index), Some(offset_index)) = (
            range(self.chunk.column_index_offset(), self.chunk.column_index_length()),
            range(self.chunk.offset_index_offset(), self.chunk.offset_index_length()),
        ) else {
            return Ok(Vec::new());
        };
        source.will_read([column_index.clone(), offset_index.clone()].into_iter());
        let mut firsts = first_rows(&source.read(offset_index)?)?;
        let (mut only_nulls, mut least, mut most, mut nulls) =
            <(Vec<_>, Vec<_>, Vec<_>, Vec<_>)>::default();
        let column_index = source.read(column_index)?;
        Value::root(&mut &column_index[..]).fields(|number, field| {
            match number {
                1 => only_nulls = field.list(|page| page.boolean())?,
                2 => least = field.list(|page| page.binary())?,
                3 => most = field.list(|page| page.binary())?,
                5 => nulls = field.list(|page| page.integer())?,
                _ => field.skip()?,
            }
            Ok(())
        })?;
        let pages = firsts.len();
        firsts.push(self.rows);
        let is_sound = [only_nulls.len(), least.len(), most.len()] == [pages; 3];
        require(is_sound && firsts.is_sorted(), "its page index contradicts itself")?;
        let page = |page: usize| {
            let rows = firsts[page]..firsts[page + 1];
            // Writers that keep no statistics mark pages as null too, so only the count is trusted.
            let has_range = !only_nulls[page] && self.is_ordered(false);
            let range = has_range.then(|| (least[page], most[page]));
            let nulls = nulls.get(page).and_then(|&nulls| nulls.try_into().ok());
            (rows.clone(), self.of(range, false, nulls, rows.end - rows.start))
        };
        Ok((0..pages).map(page).collect())
    }

    /// Whether the least and greatest value were chosen in the order of the column's type. The
    /// deprecated fields were chosen by signed comparison, even of bytes.
    fn is_ordered(&self, is_deprecated: bool) -> bool {
        let (leaf, index) = self.leaf;
        let order = self.file.column_orders().and_then(|orders| orders.get(index));
        let is_unsigned = matches!(leaf.stored, StoredType::Integer { is_signed: false, .. });
        // Arrow before version 4 compared decimals wrongly.
        let is_old_arrow = self.file.created_by().is_some_and(|by| by.starts_with("parquet-cpp "));
        match leaf.physical {
            _ if order == Some(&ColumnOrder::UNKNOWN) => false,
            Physical::Bit | Physical::Int32 | Physical::Int64 | Physical::Float32
                if !is_unsigned =>
            {
                true
            }
            _ if is_old_arrow && matches!(leaf.stored, StoredType::Decimal { .. }) => false,
            _ if matches!(leaf.stored, StoredType::Timestamp { .. }) => false,
            _ => !is_deprecated && matches!(order, Some(ColumnOrder::TYPE_DEFINED_ORDER(_))),
        }
    }

    fn of(
        &self,
        range: Option<(&[u8], &[u8])>,
        is_exact: bool,
        nulls: Option<u64>,
        rows: u64,
    ) -> Bounds {
        let Leaf { physical, ref stored, most_definition, .. } = *self.leaf.0;
        let decode = |(least, most): (&[u8], &[u8])| {
            if physical.width().is_some_and(|width| [least.len(), most.len()] != [width; 2]) {
                return None;
            }
            let raw = TextArray::build(2, |row, out| out.extend_from_slice([least, most][row]));
            if physical.borrows() {
                return plain::from_bytes(raw, stored).ok();
            }
            let mut lanes = Vec::new();
            for bytes in [0..least.len(), least.len()..least.len() + most.len()] {
                Plain::new(physical, bytes)
                    .decode(&raw.bytes, Selection::all(1), &mut lanes)
                    .ok()?;
            }
            Some(values::integers(lanes, stored))
        };
        Bounds {
            range: range.and_then(decode).and_then(|own| values::range(own, stored, is_exact)),
            may_have_nulls: most_definition > 0 && nulls != Some(0),
            may_have_values: nulls != Some(rows) || range.is_some(),
        }
    }
}

/// The first row of each page in an offset index.
fn first_rows(mut offset_index: &[u8]) -> Result<Vec<u64>> {
    let mut firsts = Vec::new();
    let mut add = |location: Value<'_, '_>| {
        location.fields(|number, field| match number {
            3 => field.size().map(|row| firsts.push(row)),
            _ => field.skip(),
        })
    };
    Value::root(&mut offset_index).fields(|number, field| match number {
        1 => field.list(&mut add).map(drop),
        _ => field.skip(),
    })?;
    Ok(firsts)
}
