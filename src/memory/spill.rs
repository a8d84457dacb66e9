//! Where bytes go that do not fit in memory.

use std::fs::{File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use crate::{IoContext, Result};

/// The directory of `--temp-dir`.
#[derive(Clone)]
pub(crate) struct SpillDir(pub PathBuf);

impl SpillDir {
    /// A private file with no name, which ends with the job however that ends.
    pub fn create(&self) -> Result<File> {
        let file = self.on_disk(tempfile::tempfile_in(&self.0))?;
        // Some file systems have no modes, and there the lack of a name must do.
        let _ = file.set_permissions(Permissions::from_mode(0o600));
        Ok(file)
    }

    /// Names the directory in an error from it.
    pub fn on_disk<T>(&self, result: io::Result<T>) -> Result<T> {
        result.cannot(|| format!("spill to {} (--temp-dir names another place)", self.0.display()))
    }
}
