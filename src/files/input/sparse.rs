//! Keeps what few files need out of the list of all files, which counts against `--memory`.

use std::ops::{Deref, DerefMut};

use serde::{Deserialize, Serialize};

/// A `T` that takes one word until it is changed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Sparse<T>(Option<Box<T>>);

/// A type whose default is a constant.
pub(super) trait Empty: Default + 'static {
    const EMPTY: &Self;
}

impl<T: Empty> Deref for Sparse<T> {
    type Target = T;

    fn deref(&self) -> &T {
        self.0.as_deref().unwrap_or(T::EMPTY)
    }
}

impl<T: Empty> DerefMut for Sparse<T> {
    fn deref_mut(&mut self) -> &mut T {
        self.0.get_or_insert_default()
    }
}
