//! The flags that make a job live.

use crate::live::{Follow, WindowLength};

flags! {
    #[command(next_help_heading = "Live")]
    Follow {
        /// Keep the result up to date: each epoch, a new subdirectory of an input, gets its change written to -o
        #[arg(long)]
        follow: bool,

        /// Keep an input's last N epochs: one for all inputs, or one for each, as in all,7 [default: all]
        #[arg(long, value_name = "N", value_delimiter = ',', requires = "follow")]
        window: Vec<WindowLength>,

        /// Stop after this epoch: its name or, for a name such as dt=20161126, its value
        #[arg(long, value_name = "EPOCH", requires = "follow")]
        until: Option<String>,

        /// Write each epoch's whole result, in place of its change
        #[arg(long, requires = "follow")]
        snapshot: bool,
    }
}
