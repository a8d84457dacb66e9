//! The types that differential's `reduce` needs for its output when the keys are byte strings.

use std::rc::Rc;

use differential_dataflow::Data;
use differential_dataflow::operators::arrange::{Arranged, TraceAgent};
use differential_dataflow::trace::implementations::OffsetList;
use differential_dataflow::trace::implementations::containers::SliceContainer;
use differential_dataflow::trace::implementations::ord_neu::{OrdValBatch, OrdValBuilder};
use differential_dataflow::trace::implementations::spine_fueled::Spine;
use timely::container::PushInto;

use super::Arrangement;
use crate::dataflow::Epoch;

type ReducedLayout<V> = (SliceContainer<u8>, Vec<V>, Vec<Epoch>, Vec<isize>, OffsetList);

/// Differential's own trace, in memory, with keys of `&[u8]` and values of `V`.
pub type ReducedSpine<V> = Spine<Rc<OrdValBatch<ReducedLayout<V>>>>;

/// The builder of a [`ReducedSpine`]'s batches.
pub type ReducedBuilder<V> = OrdValBuilder<ReducedLayout<V>, Vec<((OwnedKey, V), Epoch, isize)>>;

/// An encoded key on its way into a [`ReducedBuilder`], which cannot take a plain vector.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct OwnedKey(pub Vec<u8>);

impl PushInto<OwnedKey> for SliceContainer<u8> {
    fn push_into(&mut self, key: OwnedKey) {
        self.push_into(&key.0);
    }
}

impl PartialEq<OwnedKey> for [u8] {
    fn eq(&self, key: &OwnedKey) -> bool {
        self == key.0
    }
}

/// Calls differential's `reduce_abelian` with the types above. `logic` gets a key and its values with
/// their counts, and pushes results with theirs. The result can be joined with any [`Arrangement`].
pub fn reduce<'scope, V: Data>(
    arrangement: Arrangement<'scope>,
    logic: impl FnMut(&[u8], &[(&[u8], isize)], &mut Vec<(V, isize)>) + 'static,
) -> Arranged<'scope, TraceAgent<ReducedSpine<V>>> {
    arrangement.reduce_abelian::<_, ReducedBuilder<V>, ReducedSpine<V>, SliceContainer<u8>, _>(
        "Reduce",
        logic,
        |updates, key, results| {
            let keyed = |(value, time, count)| ((OwnedKey(key.to_vec()), value), time, count);
            updates.clear();
            updates.extend(results.drain(..).map(keyed));
        },
    )
}
