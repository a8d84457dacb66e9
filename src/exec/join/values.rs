//! Writes what a hash join keeps of one input's rows, in the form that a mapper gives its records' values.

use crate::Result;
use crate::batch::{Places, Subset};
use crate::exec::mapper::append_segments;
use crate::exec::rows::RowEncoder;
use crate::expr::Batch;
use crate::shuffle::Padded;

/// The segments of each row's value.
#[derive(Clone, Default)]
pub(super) struct ValueEncoder(Vec<RowEncoder>);

impl ValueEncoder {
    pub fn new(mut segments: Vec<RowEncoder>) -> Self {
        segments.retain(|segment| !segment.is_empty());
        Self(segments)
    }

    /// Computes what it needs for all live rows of `batch`. That may reject rows.
    #[inline(always)]
    pub fn prepare(&mut self, batch: &Batch<'_>) {
        self.0.iter_mut().for_each(|segment| segment.prepare(batch));
    }

    /// The values of a `batch` that it has been prepared for.
    #[inline(always)]
    pub fn of<'b, 'a>(&'b self, batch: &'b Batch<'a>) -> BatchValues<'b, 'a> {
        let in_place = if let [only] = &self.0[..] { only.in_place(batch) } else { None };
        BatchValues { segments: &self.0, batch, in_place }
    }
}

pub(super) struct BatchValues<'b, 'a> {
    segments: &'b [RowEncoder],
    batch: &'b Batch<'a>,
    in_place: Option<(&'b [u8], &'b Places, Subset)>,
}

impl<'b> BatchValues<'b, '_> {
    /// The rows whose values need not be put together.
    pub fn rows_in_place(&self) -> Subset {
        self.in_place.map_or(0, |own| own.2)
    }

    /// The value of the row `at`, if it need not be put together.
    #[inline(always)]
    pub fn in_place(&self, at: usize) -> Option<Padded<'b>> {
        let (bytes, places, _) = self.in_place.filter(|own| own.2 >> at & 1 == 1)?;
        Some(Padded::at(bytes, places.get(at)))
    }

    #[inline(always)]
    pub fn append(&self, at: usize, out: &mut Vec<u8>) -> Result<()> {
        let Some(value) = self.in_place(at) else {
            return append_segments(self.segments, self.batch, at, out);
        };
        value.append_to(out);
        Ok(())
    }
}
