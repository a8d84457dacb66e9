//! The run-length code for the sizes of a column's cells.

use crate::format::wire::{push_size, push_vint, take_vint};

/// What a column's lengths add up to.
#[derive(Clone, Copy, Default)]
pub(super) struct Summary {
    pub longest: usize,
    pub has_empty: bool,
}

/// Summarises `code`, if it is the lengths of `rows` cells with `bytes` bytes in all.
pub(super) fn check(mut code: &[u8], rows: usize, bytes: usize) -> Option<Summary> {
    if code.first().is_some_and(|&first| !matches!(first, 0..=0x7f | 0x88..=0x8f)) {
        return None;
    }
    let (mut cells, mut total, mut length) = (0u64, 0u64, 0);
    let (mut shortest, mut longest) = (u64::MAX, 0);
    while !code.is_empty() {
        let value = i32::try_from(take_vint(&mut code)?).ok()?;
        let count = if value < 0 { !value as u64 } else { 1 };
        length = if value < 0 { length } else { value as u64 };
        (cells, total) = (cells + count, total.checked_add(count * length)?);
        (shortest, longest) = (shortest.min(length), longest.max(length));
    }
    let summary = Summary { longest: longest as usize, has_empty: shortest == 0 };
    (cells == rows as u64 && total == bytes as u64).then_some(summary)
}

/// A place in lengths that passed [`check`].
#[derive(Clone, Copy, Default)]
pub(super) struct LengthCursor {
    /// Offset of the next vint.
    code: usize,
    /// Offset of the next cell.
    cell: usize,
    length: usize,
    /// How many more cells have `length`.
    repeats: usize,
}

impl LengthCursor {
    pub fn new(code: usize, cell: usize) -> Self {
        Self { code, cell, length: 0, repeats: 0 }
    }

    /// The offset and length of the next cell, which must exist. `bytes` holds the code.
    #[inline(always)]
    pub fn next(&mut self, bytes: &[u8]) -> (usize, usize) {
        while self.repeats == 0 {
            let mut code = &bytes[self.code..];
            let value = take_vint(&mut code).expect("the lengths were checked");
            self.code = bytes.len() - code.len();
            self.repeats = if value < 0 { !value as usize } else { 1 };
            self.length = if value < 0 { self.length } else { value as usize };
        }
        self.repeats -= 1;
        self.cell += self.length;
        (self.cell - self.length, self.length)
    }
}

#[derive(Clone, Default)]
pub(super) struct Encoder {
    code: Vec<u8>,
    length: Option<usize>,
    repeats: i64,
}

impl Encoder {
    #[inline(always)]
    pub fn push(&mut self, length: usize) {
        if self.length == Some(length) {
            self.repeats += 1;
        } else {
            self.end_run();
            push_size(length, &mut self.code);
            self.length = Some(length);
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.end_run();
        self.code
    }

    #[inline(always)]
    fn end_run(&mut self) {
        if self.repeats > 0 {
            push_vint(!std::mem::take(&mut self.repeats), &mut self.code);
        }
    }
}
