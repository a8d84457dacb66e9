//! The records of values that the reducer reads in order: to count the distinct ones, or to find quantiles.

use crate::Emitter;
use crate::batch::{BATCH, Subset, members, subset};
use crate::exec::keys::EncodedKeys;
use crate::key::{Codes, CompositeCodes};
use crate::shuffle::BatchKeys;

/// Which list of values a record is of, from 1, or 0 for states. It is big-endian in keys.
pub(super) type ListNumber = u16;

/// What follows each row's value in its key, and the rows where its code is all of that.
pub(super) type Trailers<'t> = (&'t Codes, Subset);

/// Emits the `values` of `rows` for the list `number`, under their groups' `keys`. `append` appends a row's
/// value and its trailer, where their codes do not suffice.
#[inline(always)]
pub(super) fn emit(
    rows: Subset,
    (keys, number, values): (&EncodedKeys, ListNumber, &EncodedKeys),
    trailers: Option<Trailers<'_>>,
    append: impl Fn(usize, &mut Vec<u8>),
    out: &mut Emitter,
) {
    let is_short = |at: usize| keys.codes.lens[at].max(values.codes.lens[at]) <= 8;
    let mut short = rows & subset(is_short) & trailers.map_or(Subset::MAX, |own| own.1);
    if short.count_ones() as usize > BATCH / 8 && out.takes_batches() {
        let numbers = Codes::repeated(&number.to_be_bytes());
        let fields = [&keys.codes, &numbers, &values.codes].into_iter();
        let (codes, fit) = CompositeCodes::of(fields.chain(trailers.map(|own| own.0)), 1);
        short &= fit;
        out.emit_batch(short, BatchKeys::Composite(&codes), None);
    } else {
        short = 0;
    }
    for at in members(rows & !short) {
        out.emit_with(
            #[inline(always)]
            |key| {
                let start = key.len();
                keys.append(at, key);
                let group_len = key.len() - start;
                key.extend_from_slice(&number.to_be_bytes());
                append(at, key);
                (group_len, key.len() - start)
            },
        );
    }
}
