//! A result that is one regular file.

use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use super::part_file::Writeback;
use super::place::{self, if_found};
use super::staging::{self, Staging};
use super::system;

#[derive(Debug)]
pub struct StagedFile {
    pub file: File,
    path: PathBuf,
    replaces: bool,
    /// Holds the file where it cannot be unnamed.
    staging: Option<Staging>,
}

impl StagedFile {
    pub fn create(path: PathBuf) -> io::Result<Self> {
        let unnamed = system::unnamed_file(place::parent(&path));
        Self::create_from(path, unnamed)
    }

    pub fn create_from(path: PathBuf, unnamed: Option<File>) -> io::Result<Self> {
        let old = if_found(fs::metadata(&path))?;
        if let Some(old) = &old {
            system::check_writable(&path)?;
            if let Some(reason) = place::why_fixed(&path, old)? {
                return Err(io::Error::other(format!(
                    "it cannot be replaced in one step, because {reason}; write elsewhere, or \
                     redirect standard output to it"
                )));
            }
        }
        system::check_writable(place::parent(&path))?;
        let (file, staging) = match unnamed {
            Some(file) => {
                drop(Staging::claim_leftover(&staging::beside(&path))?);
                (file, None)
            }
            None => {
                let staging = Staging::claim(&staging::beside(&path))?;
                (staging.create(|new| File::create_new(new))?, Some(staging))
            }
        };
        Ok(Self { file, path, replaces: old.is_some(), staging })
    }

    pub fn writeback(&self) -> Writeback {
        if self.replaces || self.staging.is_some() { Writeback::Early } else { Writeback::Never }
    }

    pub fn publish(mut self) -> io::Result<()> {
        if self.staging.is_none() {
            match system::link(&self.file, &self.path) {
                Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {}
                linked => return linked,
            }
        }
        if let Some(old) = if_found(fs::metadata(&self.path))?.filter(Metadata::is_file) {
            place::inherit_access(&self.file, &self.path, &old)?;
        }
        // A new file that has a name is synced too: NFS reports a failed write no sooner.
        self.file.sync_all()?;
        let staging = match self.staging.take() {
            Some(staging) => staging,
            None => {
                let staging = Staging::claim(&staging::beside(&self.path))?;
                staging.create(|new| system::link(&self.file, new))?;
                staging
            }
        };
        fs::rename(&staging.new, &self.path)
    }
}
