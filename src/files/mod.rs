//! Files in and out: finding and splitting inputs, ordering and committing outputs.

mod commit;
pub(crate) mod input;
pub(crate) mod output;
mod pipe;
pub(crate) mod rows;
mod url;

pub use commit::{Destination, PartFile, Target, clean_up_on_signals};
pub(crate) use commit::{check_stdout, if_found, print, sync_names};
pub use input::{Input, Needs, ReadOptions, RightTable};
pub use output::{Output, Shape, WriteOptions};
pub use rows::Rows;
pub(crate) use url::refuse_url;
