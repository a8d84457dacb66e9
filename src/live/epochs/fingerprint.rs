//! Tells whether an input's epoch is still what was read.

use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use flate2::Crc;
use serde::{Deserialize, Serialize};

use crate::storage::{self, FileStatus};
use crate::{Abort, IoContext, Result};

/// What an epoch's files were when it ran.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Fingerprint {
    pub bytes: u64,
    /// CRC-32 of their names, sizes and modification times, and in HDFS and S3 their versions.
    stamps: u32,
    /// Their latest [`FileStatus::changed`]. Version 1 of the journal has none.
    ctime: Option<i64>,
}

/// The data files of an epoch or a constant table, in the order in which they are read.
pub(super) struct EpochFiles<'a> {
    roots: &'a [PathBuf],
    files: Vec<(PathBuf, FileStatus)>,
}

impl Fingerprint {
    pub fn of(roots: &[PathBuf]) -> Result<Self> {
        Ok(EpochFiles::of(roots)?.fingerprint())
    }

    /// Whether `roots` have the same names, sizes and modification times. A new hard link or owner changes
    /// only the `ctime`.
    pub fn still_describes(self, roots: &[PathBuf]) -> bool {
        Self::of(roots).is_ok_and(|now| (now.bytes, now.stamps) == (self.bytes, self.stamps))
    }
}

impl<'a> EpochFiles<'a> {
    pub fn of(roots: &'a [PathBuf]) -> Result<Self> {
        let mut files = Vec::new();
        for root in roots {
            files.extend(storage::of(root)?.list(root)?);
        }
        Ok(Self { roots, files })
    }

    pub fn len(&self) -> usize {
        self.files.len()
    }

    pub fn fingerprint(&self) -> Fingerprint {
        let (mut bytes, mut stamps) = (0, Crc::new());
        for file in &self.files {
            self.describe(file, &mut stamps);
            stamps.update(file.1.modified.map(i64::to_le_bytes).as_flattened());
            // S3's times are whole seconds. A local file's version changes when its tree is copied.
            if !storage::is_local(&file.0) {
                stamps.update(&file.1.version.to_le_bytes());
            }
            bytes += file.1.len;
        }
        let ctime = self.files.iter().map(|file| file.1.changed).max();
        Fingerprint { bytes, stamps: stamps.sum(), ctime }
    }

    /// CRC-32 of the files' names, sizes and bytes.
    pub fn checksum(&self) -> Result<u32> {
        let mut sum = Crc::new();
        for file in &self.files {
            self.describe(file, &mut sum);
            let cannot_read = || format!("read {}", file.0.display());
            let opened =
                storage::of(&file.0)?.open(&file.0, &Abort::default()).cannot(cannot_read)?;
            let mut reader = BufReader::with_capacity(128 << 10, opened.into_stream());
            while let bytes @ [_, ..] = reader.fill_buf().cannot(cannot_read)? {
                sum.update(bytes);
                let len = bytes.len();
                reader.consume(len);
            }
        }
        Ok(sum.sum())
    }

    /// Whether these are the files that `then` describes. Copies count too: they have other times and
    /// the same `checksum`.
    pub fn fits(&self, then: Fingerprint, checksum: Option<u32>) -> Result<bool> {
        let now = self.fingerprint();
        let is_untouched = then.ctime.is_none() || then.ctime == now.ctime;
        Ok(now.bytes == then.bytes
            && match checksum {
                _ if now.stamps == then.stamps && is_untouched => true,
                Some(checksum) => self.checksum()? == checksum,
                None => now.stamps == then.stamps,
            })
    }

    /// The newest files, if the epoch [`fits`](Self::fits) without them.
    pub fn added(&self, then: Fingerprint, checksum: Option<u32>) -> Result<Option<Vec<&Path>>> {
        let mut by_age: Vec<usize> = (0..self.len()).collect();
        by_age.sort_by_key(|&at| self.files[at].1.changed);
        let mut bytes = self.fingerprint().bytes;
        // Empty files leave several counts with the right size, and each try may read the whole epoch.
        let counts = (0..self.len()).rev().filter(|&count| {
            bytes -= self.files[by_age[count]].1.len;
            bytes == then.bytes
        });
        for count in counts.collect::<Vec<_>>().into_iter().rev().take(8) {
            let mut older = by_age[..count].to_vec();
            older.sort_unstable();
            let files = older.into_iter().map(|at| self.files[at].clone()).collect();
            if (Self { roots: self.roots, files }).fits(then, checksum)? {
                return Ok(Some(by_age[count..].iter().map(|&at| &*self.files[at].0).collect()));
            }
        }
        Ok(None)
    }

    /// The files that are known to have been written or renamed after `then`.
    pub fn touched(&self, then: Fingerprint) -> Vec<&Path> {
        let is_newer = |file: &FileStatus| then.ctime.is_some_and(|then| file.changed > then);
        self.files.iter().filter(|file| is_newer(&file.1)).map(|file| &*file.0).collect()
    }

    fn describe(&self, (path, status): &(PathBuf, FileStatus), sum: &mut Crc) {
        let below = self.roots.iter().find_map(|root| path.strip_prefix(root).ok());
        sum.update(below.unwrap_or(path).as_os_str().as_bytes());
        sum.update(&status.len.to_le_bytes());
    }
}
