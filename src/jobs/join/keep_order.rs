//! `--keep-order` where no [lookup](super::lookup) serves: joined rows start with their left row's place, and are sorted by it.

use crate::key::Field;
use crate::{Graph, KeyLayout, Output, Partition, RowStream, RowWriter};

/// A place is the part and the position, six bits to a byte.
const PART_DIGITS: usize = 3;
const PLACE: usize = PART_DIGITS + 11;

/// Digits have the top bit set, so that none is a quote or a line end.
fn digits<const N: usize>(number: u64) -> [u8; N] {
    std::array::from_fn(|at| 0x80 | (number >> (6 * (N - 1 - at)) & 0x3f) as u8)
}

/// Starts a row with the place of the left row at `position`.
#[inline(always)]
pub(super) fn write_place(position: &[u8], out: &mut RowWriter<'_>) {
    let (mut place, position) = ([0; PLACE], u64::from_be_bytes(position.try_into().unwrap()));
    place[..PART_DIGITS].copy_from_slice(&digits::<PART_DIGITS>(out.part() as u64));
    place[PART_DIGITS..].copy_from_slice(&digits::<{ PLACE - PART_DIGITS }>(position));
    out.spelled(&place);
}

/// Sorts `rows` by their places, within the parts that they are in, and takes the places off.
pub(super) fn restore<'scope>(
    graph: &Graph<'scope>,
    rows: RowStream<'scope>,
    output: &Output,
) -> RowStream<'scope> {
    let mut place = vec![0; PLACE];
    output.dialect().push_separator(&mut place);
    let keyed = rows
        .key(move |row, out| out.emit(&[row.bytes()[..PLACE].into()], &row.bytes()[place.len()..]));
    let cuts = (1..output.parts()).map(|part| digits::<PART_DIGITS>(part as u64).to_vec());
    let exchange = graph.exchange([keyed], KeyLayout::group_by([Field::TEXT]));
    exchange.partition(Partition::Cuts(cuts.collect()), output).arrange().values(output.dialect())
}
