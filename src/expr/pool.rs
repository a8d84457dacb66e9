//! Boxes for a batch's lanes that are used again. A batch takes and frees more of them than the allocator keeps
//! at hand.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::thread::LocalKey;

use crate::batch::{Lanes, Places};

/// As many as a batch with a few dozen columns has in use.
const MOST_SPARES: usize = 64;

type Spares<T> = RefCell<Vec<Box<T>>>;

/// A type whose boxes each thread keeps.
pub(crate) trait Poolable: Clone + 'static {
    const BLANK: Self;

    fn spares() -> &'static LocalKey<Spares<Self>>;
}

macro_rules! poolable {
    ($($name:ty: $blank:expr),*) => {$(
        impl Poolable for $name {
            const BLANK: Self = $blank;

            #[inline(always)]
            fn spares() -> &'static LocalKey<Spares<Self>> {
                thread_local!(static SPARES: Spares<$name> = const { RefCell::new(Vec::new()) });
                &SPARES
            }
        }
    )*};
}
poolable!(Places: Places::EMPTY, Lanes<i64>: [0; _]);

/// A box that goes back to its thread's spares. It is `None` only while it is dropped.
pub(crate) struct Pooled<T: Poolable>(Option<Box<T>>);

impl<T: Poolable> Pooled<T> {
    /// A box that is to be filled in place. It holds whatever its last user left there.
    #[inline(always)]
    pub fn spare() -> Self {
        Self(Some(T::spares().with_borrow_mut(Vec::pop).unwrap_or_else(|| Box::new(T::BLANK))))
    }
}

impl<T: Poolable> From<T> for Pooled<T> {
    #[inline(always)]
    fn from(value: T) -> Self {
        let mut own = Self::spare();
        *own = value;
        own
    }
}

impl<T: Poolable> Drop for Pooled<T> {
    #[inline]
    fn drop(&mut self) {
        // A thread that is ending may have dropped its spares already.
        let _ = T::spares().try_with(|spares| {
            let mut spares = spares.borrow_mut();
            if let Some(own) = self.0.take_if(|_| spares.len() < MOST_SPARES) {
                spares.push(own);
            }
        });
    }
}

impl<T: Poolable> Clone for Pooled<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        let mut own = Self::spare();
        T::clone_from(&mut own, self);
        own
    }
}

impl<T: Poolable> Deref for Pooled<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        self.0.as_ref().expect("it has not been dropped")
    }
}

impl<T: Poolable> DerefMut for Pooled<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        self.0.as_mut().expect("it has not been dropped")
    }
}
