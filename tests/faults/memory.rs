//! Peak resident memory.
