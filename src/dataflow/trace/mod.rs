//! Arrangements that differential dataflow's own operators read: `join_core`, `reduce_core`,
//! `as_collection` and the others.
//!
//! Those operators ask two things that bykey's reducers do not. Every arrangement must have a key on the
//! same worker, so these records are partitioned by a fixed hash. And a cursor must seek, so a worker's
//! records are sorted once, into a [`TraceBatch`].
//!
//! ```
//! use bykey::{KeyLayout, Trial, key::Field};
//!
//! let result = Trial::on(["1\tann\n2\tbob\n", "2\tpen\n3\tink\n"]).run(|graph, inputs, output| {
//!     let [users, orders] = inputs.each_ref().map(|input| {
//!         let rows = graph.source(input).key(|row, out| out.emit(&[row.cell(0)?], &row.cell(1)?.text()));
//!         graph.exchange([rows], KeyLayout::group_by([Field::NUM])).into_differential()
//!     });
//!     let joined = users.join_core(orders, |_, user, item| Some([user.to_vec(), item.to_vec()]));
//!     graph.rows_of_collection(joined, output.dialect(), |cells, out| out.row(cells)).sink(output);
//! });
//! assert_eq!(result.unwrap().parts, ["bob\tpen\n"]);
//! ```

mod arrange;
mod batch;
mod cursor;
mod reduce;

use differential_dataflow::operators::arrange::{Arranged, TraceAgent};
use differential_dataflow::trace::implementations::spine_fueled::Spine;

pub use batch::TraceBatch;
pub use cursor::TraceCursor;
pub use reduce::{OwnedKey, ReducedBuilder, ReducedSpine, reduce};

/// Differential dataflow's `Arranged`, over bykey's records. A clone reads the same records.
///
/// A key is a `&[u8]`: the encoded fields of the layout's `group_by`, which a [`KeyLayout`](crate::KeyLayout)
/// of those fields alone reads. Keys of two arrangements match only if their fields have the same types.
///
/// A value is the `&[u8]` that a mapper emitted. As everywhere in differential, a key's values are a
/// multiset in byte order. So `order_by` fields, tags and input order do not show.
pub type Arrangement<'scope> = Arranged<'scope, TraceAgent<Spine<TraceBatch>>>;
