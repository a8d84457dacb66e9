//! Epochs that are named after calendar days.

use jiff::civil::Date;

use crate::{Error, Result};

/// The days from 1970 to the epoch `name`, which is written as `20161126`, `2016-11-26` or Hive's
/// `dt=20161126`.
///
/// ```
/// assert_eq!(bykey::live::day_number("dt=1970-02-01")?, 31);
/// # Ok::<(), bykey::Error>(())
/// ```
pub fn day_number(name: &str) -> Result<i32> {
    let refuse =
        |_| Error::custom(format!("{name:?} is no day; name the directories as in 20161126"));
    let date: Date = name.rsplit('=').next().unwrap_or(name).parse().map_err(refuse)?;
    Ok((date - Date::constant(1970, 1, 1)).get_days())
}
