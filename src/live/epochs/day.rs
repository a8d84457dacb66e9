//! Epochs that are named after calendar days.

use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::dataflow::pairs::{ToValue, ValueType};
use crate::{Dialect, Error, Result};

/// A calendar day. A mapper can emit it as a value, which takes four bytes.
///
/// ```
/// use bykey::live::Day;
///
/// assert_eq!(Day::parse("dt=2016-12-02")?.since(Day::parse("20161126")?), 6);
/// # Ok::<(), bykey::Error>(())
/// ```
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct Day(i32);

impl Day {
    /// A day before all that an epoch can be named after.
    pub const MIN: Self = Self(i32::MIN / 2);
    /// A day after all that an epoch can be named after.
    pub const MAX: Self = Self(i32::MAX / 2);

    /// The day of the epoch `name`, which is written as `20161126`, `2016-11-26` or Hive's `dt=20161126`.
    pub fn parse(name: &str) -> Result<Self> {
        let refuse = |_| {
            Error::custom(format!("{name:?} is not a date; name the directories as in 20161126"))
        };
        let date: Date = name.rsplit('=').next().unwrap_or(name).parse().map_err(refuse)?;
        Ok(Self((date - Date::constant(1970, 1, 1)).get_days()))
    }

    /// How many days it is after `other`. The count is negative if it is before.
    #[inline(always)]
    pub fn since(self, other: Self) -> i32 {
        self.0 - other.0
    }
}

impl ToValue for Day {
    type Type = Self;

    #[inline(always)]
    fn append(&self, _: Dialect, out: &mut Vec<u8>) -> Result<()> {
        out.extend_from_slice(&self.0.to_le_bytes());
        Ok(())
    }
}

impl ValueType for Day {
    type Item<'a> = Self;
    const SIZE: Option<usize> = Some(size_of::<i32>());

    #[inline(always)]
    fn read(bytes: &[u8], _: Dialect) -> Self {
        Self(i32::from_le_bytes(
            bytes.try_into().expect("a value is read as the type that wrote it"),
        ))
    }
}
