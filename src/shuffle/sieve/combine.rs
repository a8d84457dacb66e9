//! Hadoop's combiner: folds the values of equal keys into one before the exchange.

use super::super::record::{Header, Padded, Record};
use super::super::stage::Stage;
use super::Sieve;
use super::table::{Entry, Partial, Policy, Table};
use crate::Result;

/// Holds one value for each key, until it is drained.
pub(crate) struct Combine<F> {
    table: Table,
    fold: Fold<F>,
    tag: usize,
    /// How far draining has come.
    drained: usize,
}

struct Fold<F>(F);

impl<F> Combine<F> {
    pub fn new(fold: F, tag: usize, bytes: usize) -> Self {
        Self { table: Table::new(bytes), fold: Fold(fold), tag, drained: 0 }
    }
}

impl<F: FnMut(&mut Partial<'_>, &[u8]) -> Result<()>> Policy for Fold<F> {
    const SELDOM_KEEPS: bool = true;

    #[inline(always)]
    fn key(record: Record<'_>) -> Padded<'_> {
        record.padded_key()
    }

    #[inline(always)]
    fn admit(&mut self, record: Record<'_>, value: &mut Vec<u8>) -> bool {
        record.padded_value().append_to(value);
        false
    }

    #[inline(always)]
    fn offer(record: Record<'_>) -> Padded<'_> {
        record.padded_value()
    }

    #[inline(always)]
    fn meet(&mut self, value: Padded<'_>, held: &mut Partial<'_>) -> Result<bool> {
        (self.0)(held, value.bytes()).map(|()| false)
    }
}

impl<F: FnMut(&mut Partial<'_>, &[u8]) -> Result<()>> Sieve for Combine<F> {
    fn sift(&mut self, stage: &mut Stage) -> Result<()> {
        self.table.sift(stage, &mut self.fold)
    }

    fn is_full(&self) -> bool {
        self.table.is_stale
    }

    fn drain(&mut self, stage: &mut Stage, most: usize) -> bool {
        let tag = self.tag;
        let push = |stage: &mut Stage, entry: Entry, body: &[u8]| {
            let start = stage.open();
            crate::copy::append(&mut stage.bytes, body);
            let (len, key_len, mark) = (body.len(), entry.key_len, entry.group_len);
            stage.close(start, Header { len, key_len, mark, shared: false, tag });
        };
        self.table.outgrown.drain(..).for_each(|(entry, body)| push(stage, entry, &body));
        while let Some((_, entry, body)) = self.table.next_entry(&mut self.drained) {
            push(stage, entry, body.bytes());
            if stage.weight() >= most {
                return true;
            }
        }
        self.table.clear();
        self.drained = 0;
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_may_grow_to_any_length() {
        let lengthen = |held: &mut Partial<'_>, new: &[u8]| {
            held.set(&[&held[..], new, &[0; 70_000]].concat());
            Ok(())
        };
        let (mut combine, mut stage) = (Combine::new(lengthen, 0, 1 << 20), Stage::default());
        [b"1", b"2", b"3"].iter().for_each(|value| stage.push(b"key", *value, 0));
        stage.pad();
        combine.sift(&mut stage).unwrap();
        assert!(!combine.drain(&mut stage, usize::MAX));
        stage.pad();
        let values: Vec<_> =
            stage.records.iter().map(|staged| staged.record(&stage.bytes).value()).collect();
        assert_eq!(values, [&b"3"[..], &[&b"12"[..], &[0; 70_000]].concat()]);
    }
}
