//! The messages for files that cannot be read.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::{io, sync};

use super::{Fault, MOST_DEPTH, Result};
use crate::format::Format;

thread_local! {
    static IS_GUARDED: Cell<bool> = const { Cell::new(false) };
}

/// Runs `decode`, and takes a panic for damage. The libraries panic on some damaged files.
pub(crate) fn guarded<T>(decode: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: sync::Once = sync::Once::new();
    HOOK.call_once(|| {
        let earlier_hook = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if !IS_GUARDED.get() {
                earlier_hook(panic);
            }
        }));
    });
    let was_guarded = IS_GUARDED.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    IS_GUARDED.set(was_guarded);
    outcome.unwrap_or_else(|_| Err(Fault::corrupt("its parts contradict each other")))
}

/// The error for a `fault` in a file of `format`. `place` is empty, or starts with a space.
pub(crate) fn describe(fault: Fault, format: Format, place: &str) -> io::Error {
    let file = match format {
        Format::Parquet => "the Parquet file",
        Format::Orc => "the ORC file",
        _ => "the Arrow file",
    };
    let message = match fault {
        Fault::Io(error) => return error,
        Fault::Cut => format!(
            "{file} is cut short (truncated){place}, or still being written; copy or write it again"
        ),
        Fault::Corrupt(cause) => {
            format!("{file} is corrupt{place}: {cause}; copy or write it again")
        }
        Fault::Refused(cause) => format!("{file} cannot be read{place}: {cause}"),
        Fault::Memory => format!(
            "{file} needs more memory{place} than a reader may take; unless it is corrupt, raise \
             --memory or lower --workers"
        ),
    };
    io::Error::new(io::ErrorKind::InvalidData, message)
}

/// Fails with `damage` unless `holds`.
#[inline(always)]
pub(super) fn require(holds: bool, damage: &str) -> Result<()> {
    if holds { Ok(()) } else { Err(Fault::corrupt(damage)) }
}

/// Refuses a schema that has a field at this `depth`, if that is too deep.
pub(super) fn check_depth(depth: usize) -> Result<()> {
    if depth <= MOST_DEPTH {
        return Ok(());
    }
    Err(Fault::Refused(format!(
        "its types are nested more than {MOST_DEPTH} deep; write it again with flatter columns"
    )))
}

#[cfg(any(feature = "parquet", feature = "orc"))]
pub(super) fn encrypted() -> Fault {
    Fault::Refused("it is encrypted; have a program that holds its keys write a plain copy".into())
}
