//! Man pages, made from the definitions of the flags.

use std::io::{self, Write};

use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

/// The page of `command`, with the examples that its help ends with.
pub(super) fn render(command: &clap::Command, page: &mut dyn Write) -> io::Result<()> {
    // `Man` would fill the examples' lines as one paragraph.
    Man::new(command.clone().after_help(None)).render(page)?;
    let examples = command.get_after_help().map(ToString::to_string).unwrap_or_default();
    let mut section = Roff::new();
    section.control("SH", ["EXAMPLES"]).control("nf", []);
    for line in examples.lines().skip(1) {
        section.text([roman(line.trim_start())]);
    }
    section.control("fi", []).to_writer(page)
}
