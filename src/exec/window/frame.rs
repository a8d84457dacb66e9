//! Finds the rows of the current row's frame.

use std::ops::Range;

use super::partition::{PartitionRows, RowReader};
use crate::Result;

/// Follows one end of a frame through a partition.
#[derive(Clone)]
pub(super) enum FrameEdge {
    First,
    PastLast,
    /// The row that is this many after the current one.
    Offset(i64),
    FirstPeer,
    /// The row after the current one's last peer.
    PastPeers {
        cursor: usize,
        at: u64,
    },
    /// The first row whose `keys` are after the current row's `bound`, or equal to it for a start.
    Value {
        keys: RowReader,
        bound: RowReader,
        is_start: bool,
        may_move_back: bool,
        at: u64,
        /// The last row's bound.
        held: Vec<u8>,
    },
}

impl FrameEdge {
    /// The index of the row where it is. That may be past the partition's end.
    #[inline(always)]
    fn find(&mut self, rows: &mut PartitionRows<'_, '_, '_>) -> Result<u64> {
        Ok(match self {
            Self::First => 0,
            Self::PastLast => u64::MAX,
            Self::Offset(offset) => rows.index().saturating_add_signed(*offset),
            Self::FirstPeer => rows.first_peer(),
            Self::PastPeers { cursor, at } => {
                if *at <= rows.index() {
                    *at = rows.index() + 1;
                    while rows.has(*at)? && !rows.is_first_peer(*cursor, *at)? {
                        *at += 1;
                    }
                }
                *at
            }
            Self::Value { keys, bound, is_start, may_move_back, at, held } => {
                let bound = rows.argument(*bound, rows.index())?;
                let mut step = u64::from(*may_move_back && bound < held.as_slice());
                held.clear();
                crate::copy::append(held, bound);
                let is_passed =
                    |key: &[u8]| if *is_start { key < &held[..] } else { key <= &held[..] };
                while step > 0 && *at > 0 && !is_passed(rows.argument(*keys, *at - 1)?) {
                    (*at, step) = (at.saturating_sub(step), 2 * step);
                }
                while rows.has(*at)? && is_passed(rows.argument(*keys, *at)?) {
                    *at += 1;
                }
                *at
            }
        })
    }

    fn reset(&mut self) {
        if let Self::PastPeers { at, .. } | Self::Value { at, .. } = self {
            *at = 0;
        }
    }
}

/// Whether an end of the frame `to` is before that of `from`. What is known of `from` is then of no use.
#[inline(always)]
pub(super) fn moves_back(from: &Range<u64>, to: &Range<u64>) -> bool {
    to.start < from.start || to.end < from.end
}

/// Both ends of a frame.
#[derive(Clone)]
pub(super) struct FrameEdges {
    pub start: FrameEdge,
    pub end: FrameEdge,
}

impl FrameEdges {
    /// The indexes of the frame's rows.
    #[inline(always)]
    pub fn find(&mut self, rows: &mut PartitionRows<'_, '_, '_>) -> Result<Range<u64>> {
        let (start, end) = (self.start.find(rows)?, self.end.find(rows)?);
        let end = rows.count_up_to(end)?;
        Ok(start.min(end)..end)
    }

    pub fn reset(&mut self) {
        self.start.reset();
        self.end.reset();
    }
}
