//! Tells whether an input's epoch is still what was read.

use std::fs::{File, Metadata};
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use flate2::Crc;
use serde::{Deserialize, Serialize};

use crate::files::input::list::list;
use crate::{IoContext, Result};

/// What an epoch's files were when it ran.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    pub bytes: u64,
    /// CRC-32 of their names, sizes and modification times.
    stamps: u32,
}

impl Fingerprint {
    pub fn of(epoch: &Path) -> Result<Self> {
        let (mut bytes, mut stamps) = (0, Crc::new());
        for file in list(epoch)? {
            describe(epoch, &file, &mut stamps);
            stamps
                .update([file.1.mtime(), file.1.mtime_nsec()].map(i64::to_le_bytes).as_flattened());
            bytes += file.1.len();
        }
        Ok(Self { bytes, stamps: stamps.sum() })
    }

    /// Whether `epoch` has this fingerprint or, as a copy does, only other times and the same `contents`.
    pub fn fits(self, epoch: &Path, contents: Option<u32>) -> Result<bool> {
        let now = Self::of(epoch)?;
        Ok(now == self || (now.bytes == self.bytes && Some(checksum(epoch)?) == contents))
    }
}

/// CRC-32 of the names, sizes and bytes of the files in `epoch`.
pub(super) fn checksum(epoch: &Path) -> Result<u32> {
    let mut sum = Crc::new();
    for file in list(epoch)? {
        describe(epoch, &file, &mut sum);
        let cannot_read = || format!("read {}", file.0.display());
        let mut reader =
            BufReader::with_capacity(128 << 10, File::open(&file.0).cannot(cannot_read)?);
        while let bytes @ [_, ..] = reader.fill_buf().cannot(cannot_read)? {
            sum.update(bytes);
            let len = bytes.len();
            reader.consume(len);
        }
    }
    Ok(sum.sum())
}

fn describe(epoch: &Path, (path, metadata): &(PathBuf, Metadata), sum: &mut Crc) {
    sum.update(path.strip_prefix(epoch).unwrap_or(path).as_os_str().as_bytes());
    sum.update(&metadata.len().to_le_bytes());
}
