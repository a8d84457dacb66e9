//! Keeps two results of one process from taking each other's place.

use std::path::PathBuf;
use std::sync::Mutex;

use crate::Result;
use crate::storage::layout;

static CLAIMED: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A path that no other result may have, lie within or contain, until this is dropped.
#[derive(Debug)]
pub struct Claim(PathBuf);

impl Claim {
    /// `path` is absolute and has no links; `name` is how the user wrote it.
    pub fn new(path: PathBuf, name: &str) -> Result<Self> {
        let mut claimed = CLAIMED.lock().unwrap();
        layout::check_apart(&path, claimed.iter(), name)?;
        claimed.push(path.clone());
        Ok(Self(path))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        CLAIMED.lock().unwrap().retain(|other| *other != self.0);
    }
}
