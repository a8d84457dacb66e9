//! The message between workers: a page of records or a piece of output, unchanged, behind a small header.

use std::io::Write;

use timely::Accountable;
use timely::bytes::arc::Bytes;
use timely::communication::Push;
use timely::dataflow::channels::pact::DistributorPact;
use timely::dataflow::channels::pushers::exchange::Distributor;
use timely::dataflow::channels::{ContainerBytes, Message, Stamp};

use super::Epoch;
use crate::files::rows::Span;
use crate::{Error, Result};

/// Bytes on their way to one worker.
#[derive(Clone, Default)]
pub(super) struct ShuffleBlock {
    pub sender: usize,
    pub receiver: usize,
    pub epoch: Epoch,
    /// For a page, `part` is its mapper's number.
    pub span: Span,
    pub rows: u64,
    /// `None` if the header did not fit the message.
    pub bytes: Option<Bytes>,
}

/// abomonation is sound for fixed-width integers in aligned memory, so that is all it is given.
type BlockHeader = [u64; 9];

impl ShuffleBlock {
    pub fn take_bytes(&mut self) -> Result<Bytes> {
        self.bytes
            .take()
            .ok_or_else(|| Error::Cluster("another process sent a damaged message".into()))
    }

    fn payload(&self) -> &[u8] {
        self.bytes.as_deref().unwrap_or_default()
    }
}

impl Accountable for ShuffleBlock {
    fn record_count(&self) -> i64 {
        1
    }
}

impl ContainerBytes for ShuffleBlock {
    fn from_bytes(mut bytes: Bytes) -> Self {
        #[repr(align(8))]
        struct Aligned([u8; size_of::<BlockHeader>()]);
        let Some(mut copy) = bytes.first_chunk().copied().map(Aligned) else {
            return Self::default();
        };
        // SAFETY: the copy has the size and alignment of a `BlockHeader`, which has no pointers and for
        // which any bytes are valid.
        let Some((header, _)) = (unsafe { abomonation::decode::<BlockHeader>(&mut copy.0) }) else {
            return Self::default();
        };
        let [sender, receiver, epoch, part, from, to, flags, rows, len] = header.map(u64::from_le);
        bytes.extract_to(size_of::<BlockHeader>());
        let fits = len <= bytes.len() as u64 && (len as usize).next_multiple_of(8) == bytes.len();
        let span = Span {
            part: part as usize,
            from,
            to,
            opens_part: flags & 1 != 0,
            closes_part: flags & 2 != 0,
        };
        let bytes = fits.then(|| bytes.extract_to(len as usize));
        Self { sender: sender as usize, receiver: receiver as usize, epoch, span, rows, bytes }
    }

    fn length_in_bytes(&self) -> usize {
        size_of::<BlockHeader>() + self.payload().len().next_multiple_of(8)
    }

    fn into_bytes<W: Write>(&self, writer: &mut W) {
        let Self { sender, receiver, epoch, span, rows, .. } = *self;
        let (payload, flags) =
            (self.payload(), u64::from(span.opens_part) | u64::from(span.closes_part) << 1);
        let [sender, receiver, part, len] =
            [sender, receiver, span.part, payload.len()].map(|number| number as u64);
        let header: BlockHeader =
            [sender, receiver, epoch, part, span.from, span.to, flags, rows, len].map(u64::to_le);
        // SAFETY: a `BlockHeader` has no padding and no pointers.
        unsafe { abomonation::encode(&header, writer) }
            .and_then(|()| writer.write_all(payload))
            .and_then(|()| writer.write_all(&[0; 8][..payload.len().wrapping_neg() % 8]))
            .expect("timely has made room for `length_in_bytes`");
    }
}

/// The exchange pact: each block goes whole to the worker that the partitioner chose for it.
pub(super) fn to_receivers() -> DistributorPact<impl FnOnce(usize) -> ToReceiver> {
    DistributorPact(|_peers| ToReceiver)
}

pub(super) struct ToReceiver;

impl Distributor<ShuffleBlock> for ToReceiver {
    fn partition<T: Clone, P: Push<Message<T, ShuffleBlock>>>(
        &mut self,
        block: &mut ShuffleBlock,
        stamp: &Stamp<T>,
        pushers: &mut [P],
    ) {
        let pusher = &mut pushers[block.receiver];
        Message::push_at(block, stamp.clone(), pusher);
        // A channel between processes hands the block back, and it should not stay in memory.
        block.bytes = None;
    }

    fn flush<T: Clone, P: Push<Message<T, ShuffleBlock>>>(
        &mut self,
        _stamp: &Stamp<T>,
        _pushers: &mut [P],
    ) {
    }
}
