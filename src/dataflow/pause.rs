//! Work on a stack of its own, so that it is plain code and can still pause while the output catches up.

use corosensei::Coroutine;
use corosensei::stack::DefaultStack;

use crate::{IoContext, Result};

/// As much as a main thread has. Only what is used becomes resident.
const STACK: usize = 8 << 20;

/// `work`, yet to be started. It is given the function that pauses it and hands its resumer a value.
pub(crate) fn pausable<Yield: 'static, T: 'static>(
    work: impl FnOnce(&dyn Fn(Yield)) -> T + 'static,
) -> Result<Coroutine<(), Yield, T>> {
    let stack = DefaultStack::new(STACK).cannot(|| "make an operator's stack".into())?;
    Ok(Coroutine::with_stack(stack, move |yielder, ()| work(&|value| yielder.suspend(value))))
}
