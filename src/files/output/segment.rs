//! The pieces of a partitioned output, which say whose rows they hold.
//!
//! ```text
//! piece     segment │ LF │ segment │ LF ...
//! segment   whether it ends its file (a byte) │ two lengths (u32, u64) │ directory │ rows
//! ```

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::{Error, Result};

/// Some whole rows of one partition's file.
pub(crate) struct Segment<'a> {
    pub directory: &'a Path,
    pub rows: &'a [u8],
    pub is_last: bool,
}

impl<'a> Segment<'a> {
    /// Appends a segment whose rows are `pieces` end to end. The caller adds the LF.
    pub fn append(directory: &Path, pieces: &[&[u8]], is_last: bool, out: &mut Vec<u8>) {
        let directory = directory.as_os_str().as_bytes();
        let len: usize = pieces.iter().map(|piece| piece.len()).sum();
        out.push(is_last.into());
        out.extend_from_slice(&(directory.len() as u32).to_le_bytes());
        out.extend_from_slice(&(len as u64).to_le_bytes());
        out.reserve(directory.len() + len + 1);
        out.extend_from_slice(directory);
        pieces.iter().for_each(|piece| out.extend_from_slice(piece));
    }

    /// Takes the first segment off `piece`.
    pub(super) fn take(piece: &mut &'a [u8]) -> Result<Self> {
        let mut take = || {
            let is_last = *piece.split_off_first()? != 0;
            let directory = u32::from_le_bytes(piece.split_off(..4)?.try_into().ok()?);
            let rows = u64::from_le_bytes(piece.split_off(..8)?.try_into().ok()?);
            let directory = Path::new(OsStr::from_bytes(piece.split_off(..directory as usize)?));
            let rows = piece.split_off(..rows as usize)?;
            piece.split_off_first().map(|_| Self { directory, rows, is_last })
        };
        take().ok_or_else(|| Error::Cluster("another process sent a damaged message".into()))
    }
}
