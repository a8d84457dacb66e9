//! A file's path after its last slash.

use serde::{Deserialize, Serialize};

use super::description::allocated;

/// The longest name that fits in the three words which a longer one takes too.
const SHORT: usize = 22;

/// The usual name takes no block of the heap, which would be twice its size.
#[derive(Serialize, Deserialize)]
pub(super) enum FileName {
    Short(u8, [u8; SHORT]),
    Long(Box<[u8]>),
}

impl From<&[u8]> for FileName {
    fn from(name: &[u8]) -> Self {
        let mut bytes = [0; SHORT];
        let Some(room) = bytes.get_mut(..name.len()) else { return Self::Long(name.into()) };
        room.copy_from_slice(name);
        Self::Short(name.len() as u8, bytes)
    }
}

impl FileName {
    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Short(len, bytes) => &bytes[..usize::from(*len)],
            Self::Long(bytes) => bytes,
        }
    }

    /// What it takes of the heap.
    pub fn memory(&self) -> usize {
        if let Self::Long(bytes) = self { allocated(bytes.len()) } else { 0 }
    }
}
