//! The combiner and the reducer for values that are integers: Hadoop's `LongSumReducer`.

use super::Keyed;
use crate::{Error, Group, Result};

impl Keyed<'_> {
    /// [Combines](Self::combine) values that are `i64::to_le_bytes` by adding them, for [`Group::sum`].
    ///
    /// A partial sum that does not fit an `i64` becomes `i128::to_le_bytes`. Later values may bring it
    /// back, and whether the job fails must not depend on the order in which they are added.
    pub fn sum(self) -> Self {
        self.combine(|held, new| {
            let sum = partial_sum(held)?.saturating_add(partial_sum(new)?);
            match i64::try_from(sum) {
                Ok(sum) => held.set(&sum.to_le_bytes()),
                Err(_) => held.set(&sum.to_le_bytes()),
            }
            Ok(())
        })
    }
}

impl Group<'_, '_> {
    /// The sum of the remaining values, which are `i64::to_le_bytes`. A sum that does not fit an `i64`
    /// is an error.
    #[inline]
    pub fn sum(&mut self) -> Result<i64> {
        let mut sum = 0_i128;
        while let Some(record) = self.next_record()? {
            sum = sum.saturating_add(partial_sum(record.value())?);
        }
        narrow(sum)
    }
}

/// A mapper's value, or one that the combiner has made.
#[inline(always)]
pub(super) fn partial_sum(value: &[u8]) -> Result<i128> {
    match value.try_into() {
        Ok(bytes) => Ok(i64::from_le_bytes(bytes).into()),
        Err(_) => wide_sum(value),
    }
}

#[cold]
fn wide_sum(value: &[u8]) -> Result<i128> {
    value.try_into().map(i128::from_le_bytes).map_err(|_| {
        Error::custom(format!("a value to sum has {} bytes, not the 8 of an i64", value.len()))
    })
}

#[inline(always)]
pub(super) fn narrow(sum: i128) -> Result<i64> {
    i64::try_from(sum).map_err(|_| {
        Error::custom(format!(
            "a group's sum is {sum}, which does not fit an i64; add the values up as i128 in the reducer"
        ))
    })
}
