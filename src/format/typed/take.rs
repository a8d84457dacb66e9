//! Picks rows out of arrays.

use super::{ArrayValues, ColumnArray, TextArray};
use crate::copy::PADDING;

fn take<T: Copy>(values: &[T], rows: &[u32]) -> Vec<T> {
    rows.iter().map(|&row| values[row as usize]).collect()
}

fn take_bits(words: &[u64], rows: &[u32]) -> Vec<u64> {
    let push = |word: u64, row: &u32| word << 1 | words[*row as usize / 64] >> (row % 64) & 1;
    rows.chunks(64).map(|rows| rows.iter().rev().fold(0, push)).collect()
}

impl ColumnArray {
    /// The values of `rows`, which may repeat.
    pub fn take(&self, rows: &[u32]) -> Self {
        use ArrayValues::*;
        let values = match &self.values {
            Nulls => return Self::default(),
            Booleans(truths) => Booleans(take_bits(truths, rows)),
            Numbers { units, scale } => Numbers { units: take(units, rows), scale: *scale },
            Floats(floats) => Floats(take(floats, rows)),
            Dates(days) => Dates(take(days, rows)),
            Timestamps { micros, is_zoned } => {
                Timestamps { micros: take(micros, rows), is_zoned: *is_zoned }
            }
            Texts(texts) => Texts(texts.take(rows)),
            Digits(digits) => Digits(digits.take(rows)),
        };
        Self { valid: self.valid.as_ref().map(|valid| take_bits(valid, rows)), values }
    }

    /// Its texts, if that is its form.
    pub fn texts(&self) -> Option<&TextArray> {
        match &self.values {
            ArrayValues::Texts(texts) | ArrayValues::Digits(texts) => Some(texts),
            _ => None,
        }
    }

    /// Lets go of a buffer of which it uses little.
    pub fn compact(&mut self) {
        if let ArrayValues::Texts(texts) | ArrayValues::Digits(texts) = &mut self.values
            && texts.expanded_len() < texts.bytes.len() / 2
        {
            *texts = TextArray::concat(std::slice::from_ref(texts));
        }
    }
}

impl TextArray {
    pub fn take(&self, rows: &[u32]) -> Self {
        let (starts, lens) = (take(&self.starts, rows), take(&self.lens, rows));
        Self { bytes: self.bytes.clone(), starts, lens }
    }

    /// The bytes of all its texts, each counted as often as it occurs.
    pub fn expanded_len(&self) -> usize {
        self.lens.iter().map(|&len| len as usize).sum()
    }

    /// The texts of all `parts`, in a new buffer that is no larger than theirs together.
    pub fn concat(parts: &[Self]) -> Self {
        let (mut bytes, mut starts, mut lens) = (Vec::new(), Vec::new(), Vec::new());
        for part in parts {
            let pieces = || part.starts.iter().zip(&part.lens);
            let first = pieces().map(|(&start, &len)| if len > 0 { start } else { u32::MAX }).min();
            let end = pieces().map(|(start, len)| start + len).max().unwrap_or(0);
            let (first, base) = (first.unwrap_or(0).min(end), bytes.len() as u32);
            let (span, expanded) = (first as usize..end as usize, part.expanded_len());
            // One copy is faster than many, and lets a dictionary's entries stay shared.
            if span.len() <= expanded + size_of::<u32>() * part.lens.len() {
                bytes.reserve(span.len() + PADDING);
                bytes.extend_from_slice(&part.bytes[span]);
                starts.extend(part.starts.iter().map(|start| start.saturating_sub(first) + base));
            } else {
                bytes.reserve(expanded + PADDING);
                for row in 0..part.lens.len() {
                    starts.push(bytes.len() as u32);
                    crate::copy::append(&mut bytes, part.get(row));
                }
            }
            lens.extend_from_slice(&part.lens);
        }
        bytes.extend_from_slice(&[0; PADDING]);
        Self { bytes: bytes.into(), starts, lens }
    }
}
