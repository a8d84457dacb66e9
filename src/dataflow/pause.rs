//! Work on a stack of its own, so that it is plain code and can still pause while the output catches up.

use std::cell::RefCell;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult};

use crate::{IoContext, Result};

/// As much as a main thread has. Only what is used becomes resident.
const STACK: usize = 8 << 20;

/// As many as a live job's step of a dozen stages has.
const MOST_SPARE_STACKS: usize = 64;

thread_local! {
    /// The stacks of work that has ended. Each epoch of a live job would otherwise map and fault in its own.
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// Work that can pause. An operator runs it to its end, unless the job fails.
pub(crate) struct Pausable<Yield, T>(Option<Coroutine<(), Yield, T>>);

impl<Yield, T> Pausable<Yield, T> {
    /// Runs the work until it pauses or ends.
    pub fn resume(&mut self, (): ()) -> CoroutineResult<Yield, T> {
        self.0.as_mut().expect("only `drop` takes the coroutine").resume(())
    }
}

impl<Yield, T> Drop for Pausable<Yield, T> {
    /// Dropping paused work unwinds its stack. A program that cannot unwind would abort before it
    /// reported the job's error, so there the stack is leaked.
    fn drop(&mut self) {
        let cannot_unwind = cfg!(panic = "abort");
        std::mem::forget(self.0.take_if(|work| cannot_unwind && work.started() && !work.done()));
        if let Some(work) = self.0.take_if(|work| work.done()) {
            let stack = work.into_stack();
            let _ = SPARE_STACKS.try_with(|spare| {
                let mut spare = spare.borrow_mut();
                if spare.len() < MOST_SPARE_STACKS {
                    spare.push(stack);
                }
            });
        }
    }
}

/// `work`, yet to be started. It is given the function that pauses it and hands its resumer a value.
pub(crate) fn pausable<Yield: 'static, T: 'static>(
    work: impl FnOnce(&dyn Fn(Yield)) -> T + 'static,
) -> Result<Pausable<Yield, T>> {
    let stack = SPARE_STACKS.with_borrow_mut(Vec::pop).map_or_else(|| DefaultStack::new(STACK), Ok);
    let stack = stack.cannot(|| "make an operator's stack".into())?;
    // A coroutine copies its closure to its stack, and refuses a large one.
    let work = Box::new(work);
    let work =
        Coroutine::with_stack(stack, move |yielder, ()| work(&|value| yielder.suspend(value)));
    Ok(Pausable(Some(work)))
}
