//! What is known of a file besides its name and version. Most files of an input agree in all of it, so they
//! share one copy: the list of files counts against `--memory`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Weak};

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::files::input::layout::FileLayout;
use crate::files::input::sparse::{Empty, Sparse};

/// How many different descriptions are remembered for later files to share.
const MOST_REMEMBERED: usize = 512;

thread_local! {
    /// By the hash of their encoding.
    static REMEMBERED: RefCell<HashMap<u64, Weak<FileDescription>>> = RefCell::default();
}

#[derive(Clone, Serialize, Deserialize)]
pub(in crate::files::input) struct FileDescription {
    /// Its path, up to and with the last slash.
    pub(super) directory: Box<[u8]>,
    /// Whether only process 0 has it: a pipe, or standard input.
    pub is_local: bool,
    /// Whether it can be read from any offset.
    pub is_splittable: bool,
    /// Where the rows of such a file start, and whether each split of it must be transcoded.
    pub rows_start: u64,
    pub is_transcoded_by_split: bool,
    pub is_compressed: bool,
    pub layout: FileLayout,
    pub columns: Sparse<ColumnMapping>,
    /// Which of the input's headers it has, if that has several columns.
    pub header: Option<u32>,
    /// Whether lines at its top are no rows: comments, and titles or a `sep=` line.
    pub has_comments: bool,
    pub has_titles: bool,
}

/// How a file's columns differ from its input's.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(in crate::files::input) struct ColumnMapping {
    /// Where the columns of the input's first header are in this file, if they are elsewhere.
    pub reorder: Option<Box<[usize]>>,
    /// The input's columns that some of its typed files have in a narrower type.
    pub widened: Vec<usize>,
}

impl Empty for ColumnMapping {
    const EMPTY: &Self = &Self { reorder: None, widened: Vec::new() };
}

/// A description that other files may have too.
pub(super) struct SharedDescription(pub Arc<FileDescription>);

impl SharedDescription {
    /// Takes an earlier file's copy in place of its own, if they are equal. It must have no findings left.
    pub fn share(&mut self) {
        let encode = |description: &FileDescription| postcard::to_stdvec(description).ok();
        let Some(own) = encode(&self.0) else { return };
        REMEMBERED.with_borrow_mut(|remembered| {
            if remembered.len() == MOST_REMEMBERED {
                remembered.clear();
            }
            let slot = remembered.entry(rapidhash::v3::rapidhash_v3(&own)).or_default();
            match slot.upgrade().filter(|earlier| encode(earlier).as_ref() == Some(&own)) {
                Some(earlier) => self.0 = earlier,
                None => *slot = Arc::downgrade(&self.0),
            }
        });
    }

    /// Roughly one file's share of the memory that it takes.
    pub fn memory(&self) -> usize {
        let FileDescription { directory, columns, .. } = &*self.0;
        let columns =
            columns.reorder.as_deref().map_or(0, size_of_val) + size_of_val(&columns.widened[..]);
        let bytes = [size_of::<FileDescription>(), directory.len(), columns].map(allocated);
        bytes.iter().sum::<usize>() / Arc::strong_count(&self.0)
    }
}

/// What the allocator takes for a block of `len` bytes.
pub(super) fn allocated(len: usize) -> usize {
    if len == 0 { 0 } else { (len + size_of::<usize>()).next_multiple_of(16).max(32) }
}

impl Serialize for SharedDescription {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        FileDescription::serialize(&self.0, out)
    }
}

impl<'de> Deserialize<'de> for SharedDescription {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut own = Self(FileDescription::deserialize(from)?.into());
        own.share();
        Ok(own)
    }
}
