//! Keys one side's rows, and spells the output's columns that come from it.
//!
//! A value is the side's segments, each but the last behind its length. Where right rows with no match
//! are written, a right value has the left segments too: nulls, and the key.

use super::super::columns::Projection;
use super::super::common::KeyColumns;
use super::{Plan, Side};
use crate::format::text::{Dialect, Row, Variant};
use crate::{BadRow, Emitter, Error, Input, Result};

/// Added to a side's tag for a row whose key matches nothing.
pub(super) const NULL_TAG: usize = 2;

const LENGTH: usize = size_of::<u32>();

pub(super) struct SideMapper {
    keys: KeyColumns,
    side: Side,
    segments: Vec<Projection>,
    /// The width that no row may pass, where no header checks that.
    width: Option<usize>,
    match_nulls: bool,
    keeps_unmatched: bool,
    /// Whether a value starts with its row's position.
    is_positioned: bool,
}

impl SideMapper {
    pub fn new(plan: &Plan, side: Side, input: &Input, dialect: Dialect) -> Self {
        let ([right_keys, left_keys], keeps_unmatched) =
            (&plan.keys, plan.how.keeps_unmatched(side));
        let right_key = |left: &usize| {
            left_keys.0.iter().position(|key| key == left).map(|nth| right_keys.0[nth])
        };
        let segments =
            plan.template.segments.iter().filter_map(|segment| match (side, segment.side) {
                _ if side == segment.side => {
                    Some(Projection::new(segment.columns.iter().copied().map(Some), dialect, true))
                }
                (Side::Right, _) if keeps_unmatched => {
                    Some(Projection::new(segment.columns.iter().map(right_key), dialect, true))
                }
                _ => None,
            });
        let is_written = side == Side::Left || plan.how.writes_right_cells();
        Self {
            keys: plan.keys[side as usize].clone(),
            side,
            segments: segments.collect(),
            width: input.width().filter(|_| is_written && input.header().is_none()),
            match_nulls: plan.match_nulls,
            keeps_unmatched,
            is_positioned: plan.keep_order && side == Side::Left,
        }
    }

    #[inline(always)]
    pub fn map(&self, row: &Row<'_>, out: &mut Emitter) -> Result<()> {
        if let Some(width) = self.width
            && row.is_wider_than(width)
            && !is_terminated(row, width)
        {
            return Err(Error::Row(BadRow { column: None, problem: too_wide(row.width(), width) }));
        }
        let mut record = out.record();
        if self.keys.add_nullable(row, &mut record)? && !self.match_nulls {
            if !self.keeps_unmatched {
                return Ok(());
            }
            record.tag(self.side as usize + NULL_TAG);
        }
        if let ([only], false) = (&self.segments[..], self.is_positioned)
            && let Some(cells) = only.borrow(row)
        {
            return record.value(cells);
        }
        record.value_with(
            #[inline(always)]
            |value| {
                if self.is_positioned {
                    value.extend_from_slice(&row.position().to_be_bytes());
                }
                let Some((last, others)) = self.segments.split_last() else { return Ok(()) };
                for segment in others {
                    let start = value.len();
                    value.extend_from_slice(&[0; LENGTH]);
                    segment.write(row, value)?;
                    let len = (value.len() - start - LENGTH) as u32;
                    value[start..start + LENGTH].copy_from_slice(&len.to_le_bytes());
                }
                last.write(row, value)
            },
        )
    }
}

/// Takes the next segment off a value.
#[inline(always)]
pub(super) fn next_segment<'v>(value: &mut &'v [u8], is_last: bool) -> &'v [u8] {
    if is_last {
        return value;
    }
    let (len, rest) = value.split_first_chunk::<LENGTH>().expect("the mapper wrote a length");
    let (segment, rest) = rest.split_at(u32::from_le_bytes(*len) as usize);
    *value = rest;
    segment
}

/// Whether all that follows the `width` cells of `row` is the separator that ends each of its file's rows.
#[inline(never)]
fn is_terminated(row: &Row<'_>, width: usize) -> bool {
    let dialect = row.dialect();
    dialect.variant.has(Variant::TERMINATED)
        && row.bytes().ends_with(&[dialect.separator])
        && !row.is_wider_than(width + 1)
}

#[cold]
fn too_wide(cells: usize, width: usize) -> String {
    format!(
        "the row has {cells} cells, but the input's first has {width}, so the joined columns would shift"
    )
}
