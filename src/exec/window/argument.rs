//! What a window's mapper puts in each record's value.

use crate::Result;
use crate::exec::aggregate::SingleAggregate;
use crate::exec::keys::{EncodedKeys, KeyEncoder};
use crate::exec::mapper::SegmentEncoder;
use crate::exec::pipeline::PipelineBuilder;
use crate::exec::rows::{Encoding, RowEncoder};
use crate::expr::{Attribute, Batch, DataType, Expr, Values};
use crate::plan::{Aggregate, SortKey};

/// One segment of a value. Functions that need the same one share it.
#[derive(Clone, PartialEq)]
pub(super) enum WindowArgument {
    /// Neighbouring columns that are only carried, as they are written.
    Columns(Vec<Expr>),
    /// A value that another row may write.
    Value(Expr),
    /// The state of an aggregate of the row alone.
    State(Aggregate),
    /// Keys, whose bytes are in their order.
    Keys(Vec<SortKey>),
    /// Nothing where the key is null. Otherwise two row numbers as `u64`s, with 0 for none.
    Repeats(SortKey, [Attribute; 2]),
}

/// Writes a [`WindowArgument`].
#[derive(Clone)]
pub(super) enum ArgumentEncoder {
    Columns(RowEncoder),
    Value((usize, DataType), Encoding),
    State(SingleAggregate),
    /// The same with no position, since a row must be retracted with the bytes that it was added with.
    LiveState(SingleAggregate),
    Keys(Box<EncodedKeys>),
    Repeats(Box<EncodedKeys>, [usize; 2]),
}

impl ArgumentEncoder {
    pub fn new(
        argument: &WindowArgument,
        is_ordered: bool,
        encoding: &Encoding,
        pipeline: &mut PipelineBuilder,
    ) -> Result<Self> {
        let mut encoded = |keys: &[SortKey]| {
            KeyEncoder::new(keys, false, pipeline).map(EncodedKeys::new).map(Box::new)
        };
        Ok(match argument {
            WindowArgument::Columns(columns) => {
                Self::Columns(RowEncoder::new(columns, encoding, pipeline)?)
            }
            WindowArgument::Value(value) => {
                Self::Value((pipeline.slot(value)?, value.data_type), encoding.clone())
            }
            WindowArgument::State(aggregate) => {
                Self::State(SingleAggregate::new(aggregate, is_ordered, encoding, pipeline)?)
            }
            WindowArgument::Keys(keys) => Self::Keys(encoded(keys)?),
            WindowArgument::Repeats(key, [last, next]) => Self::Repeats(
                encoded(std::slice::from_ref(key))?,
                [pipeline.slot(&(*last).into())?, pipeline.slot(&(*next).into())?],
            ),
        })
    }
}

impl SegmentEncoder for ArgumentEncoder {
    fn prepare(&mut self, batch: &Batch<'_>) {
        match self {
            Self::Columns(columns) => columns.prepare(batch),
            Self::Value((slot, _), _) => _ = batch.vector(*slot),
            Self::State(aggregate) | Self::LiveState(aggregate) => aggregate.read(batch),
            Self::Keys(keys) | Self::Repeats(keys, _) => keys.read(batch),
        }
    }

    #[inline(always)]
    fn as_columns(&self) -> Option<&RowEncoder> {
        if let Self::Columns(columns) = self { Some(columns) } else { None }
    }

    #[inline(always)]
    fn append(&self, batch: &Batch<'_>, at: usize, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Columns(columns) => return columns.append(batch, at, out),
            Self::Value(slot, encoding) => encoding.carry_slot(batch, *slot, at, out),
            Self::State(aggregate) => aggregate.row_state(batch, at, out),
            Self::LiveState(aggregate) => {
                let start = out.len();
                aggregate.row_state(batch, at, out);
                aggregate.set_position(&mut out[start..], 0);
            }
            Self::Keys(keys) => keys.append(at, out),
            Self::Repeats(key, _) if key.first_is_valid >> at & 1 == 0 => {}
            Self::Repeats(_, slots) => {
                for vector in slots.map(|slot| batch.vector(slot)) {
                    let number = match (&vector.values, vector.valid >> at & 1) {
                        (Values::Numbers(numbers), 1) => numbers.units[at],
                        _ => 0,
                    };
                    out.extend_from_slice(&number.to_le_bytes());
                }
            }
        }
        Ok(())
    }
}
