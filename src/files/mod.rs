//! Files in and out: finding and splitting inputs, ordering and committing outputs.

mod commit;

pub use commit::{Destination, PartFile, Target, clean_up_on_signals};
