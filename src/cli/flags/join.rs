//! The values of `--how`.

use crate::plan::How;

choices! {
    How {
        /// Write each pair of rows with equal keys
        Inner,
        /// Write the pairs, and the left rows that have no match
        Left,
        /// Write the pairs, and the right rows that have no match
        Right,
        /// Write the pairs, and the rows of either input that have no match
        Full,
        /// Write the left rows that have a match, as EXISTS does
        Semi,
        /// Write the left rows that have no match, as NOT EXISTS does
        Anti,
    }
}
