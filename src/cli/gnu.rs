//! GNU sort's flags, which are refused with bykey's spelling instead of as unknown.

use crate::{Error, Result};

/// The flags that people type from habit.
#[derive(Clone, Default, clap::Args)]
pub(super) struct GnuHabits {
    #[arg(short = 'n', long, short_aliases = ['g'], hide = true)]
    numeric_sort: bool,
    #[arg(short = 'r', long, hide = true)]
    reverse: bool,
    #[arg(short = 'f', long, hide = true)]
    ignore_case: bool,
    /// Every sort is stable, so this one means what it does there.
    #[arg(short = 's', long, hide = true)]
    stable: bool,
    #[arg(short = 'S', long, hide = true)]
    buffer_size: Option<String>,
    #[arg(short = 'T', long, hide = true)]
    temporary_directory: Option<String>,
    #[arg(long, hide = true)]
    parallel: Option<String>,
}

impl GnuHabits {
    pub fn refuse(&self) -> Result<()> {
        let kind = if self.numeric_sort {
            ":num"
        } else if self.ignore_case {
            ":nocase"
        } else {
            ""
        };
        let advice = match self {
            _ if !kind.is_empty() || self.reverse => {
                let direction = if self.reverse { ":desc" } else { "" };
                format!(
                    "each key has its own type and direction: write -k 1{kind}{direction} for the first column"
                )
            }
            Self { buffer_size: Some(size), .. } => format!("write --memory {size} for -S"),
            Self { temporary_directory: Some(dir), .. } => format!("write --temp-dir {dir} for -T"),
            Self { parallel: Some(count), .. } => format!("write --workers {count} for --parallel"),
            _ => return Ok(()),
        };
        Err(Error::Usage(advice))
    }
}
