//! Room for code that recurses as deeply as a query nests.

use corosensei::stack::DefaultStack;

use crate::{IoContext, Result};

/// Enough for the deepest plan that SQL allows, in a build with no optimization. Unused stack costs no memory.
const DEEP: usize = 32 << 20;

/// Runs `body` on this thread, on a large stack with `extra` bytes more.
pub(crate) fn with_deep_stack<T>(extra: usize, body: impl FnOnce() -> Result<T>) -> Result<T> {
    let stack = DefaultStack::new(DEEP + extra).cannot(|| "make a stack for the plan".into())?;
    corosensei::on_stack(stack, body)
}
