//! The flags that make a job live.

use crate::live::{Follow, WindowLength};

flags! {
    #[command(next_help_heading = "Live")]
    Follow {
        /// Keep running, and update the result as new data arrives.
        ///
        /// Each subdirectory of an input, such as one day's, is an epoch. For each epoch, the rows
        /// that it adds to the result or removes from it are written to a subdirectory of -o.
        #[arg(long)]
        follow: bool,

        /// Use only the last N epochs of an input. Give one N for all inputs, or one for each, as
        /// in all,7. The default is all
        #[arg(long, value_name = "N", value_delimiter = ',', requires = "follow")]
        #[arg(hide_short_help = true)]
        window: Vec<WindowLength>,

        /// Stop after this epoch. Give its directory's name, or for a name such as dt=20161126 only
        /// the value
        #[arg(long, value_name = "EPOCH", requires = "follow", hide_short_help = true)]
        until: Option<String>,

        /// Write the whole result for each epoch, and not only the rows that have changed
        #[arg(long, requires = "follow", hide_short_help = true)]
        snapshot: bool,
    }
}
