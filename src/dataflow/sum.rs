//! The combiner and the reducer for values that are integers: Hadoop's `LongSumReducer`.

use super::Keyed;
use crate::{Error, Group, Result};

impl Keyed<'_> {
    /// [Combines](Self::combine) values that are `i64::to_le_bytes` by adding them, for [`Group::sum`].
    pub fn sum(self) -> Self {
        self.combine(|held, new| {
            let sum = integer(held)?.wrapping_add(integer(new)?);
            held.copy_from_slice(&sum.to_le_bytes());
            Ok(())
        })
    }
}

impl Group<'_, '_> {
    /// The sum of the values that are left, which are `i64::to_le_bytes`. It wraps as Java's `long`
    /// does, and so is the same in any order.
    #[inline]
    pub fn sum(&mut self) -> Result<i64> {
        let mut sum = 0_i64;
        while let Some(record) = self.next_record()? {
            sum = sum.wrapping_add(integer(record.value())?);
        }
        Ok(sum)
    }
}

#[inline(always)]
fn integer(value: &[u8]) -> Result<i64> {
    value.try_into().map(i64::from_le_bytes).map_err(|_| {
        Error::custom(format!("a value to sum has {} bytes, not the 8 of an i64", value.len()))
    })
}
