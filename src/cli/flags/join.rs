//! The values of `--how`.

use crate::plan::How;

choices! {
    How {
        /// Each pair of rows with equal keys
        Inner,
        /// Pairs, and left rows with no match
        Left,
        /// Pairs, and right rows with no match
        Right,
        /// Pairs, and all rows with no match
        Full,
        /// Left rows with a match
        Semi,
        /// Left rows with no match
        Anti,
    }
}
