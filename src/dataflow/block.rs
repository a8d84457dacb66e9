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

/// Added to a mapper's number for its pages of a hot key's copied records. They have the same spans as its
/// other pages, and a spill must not join the two kinds.
pub(super) const COPIES: usize = 1 << 30;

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
    /// Other pages for the same receiver, which travel in this one's message.
    pub further: Vec<Self>,
}

/// abomonation is sound for fixed-width integers in aligned memory, so that is all it is given.
type BlockHeader = [u64; 9];

impl ShuffleBlock {
    pub fn take_bytes(&mut self) -> Result<Bytes> {
        self.bytes
            .take()
            .ok_or_else(|| Error::Cluster("another process sent a damaged message".into()))
    }

    /// What it takes of its sender's credit. Empty pages count too, so that they are bounded.
    pub fn weight(&self) -> usize {
        self.all().map(|block| size_of::<Self>() + block.payload().len()).sum()
    }

    fn all(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.further)
    }

    pub fn payload(&self) -> &[u8] {
        self.bytes.as_deref().unwrap_or_default()
    }

    /// Takes the first block off a message.
    fn decode(bytes: &mut Bytes) -> Option<Self> {
        #[repr(align(8))]
        struct Aligned([u8; size_of::<BlockHeader>()]);
        let mut copy = Aligned(*bytes.first_chunk()?);
        // SAFETY: the copy has the size and alignment of a `BlockHeader`, which has no pointers and for
        // which any bytes are valid.
        let (header, _) = unsafe { abomonation::decode::<BlockHeader>(&mut copy.0) }?;
        let [sender, receiver, epoch, part, from, to, flags, rows, len] = header.map(u64::from_le);
        bytes.extract_to(size_of::<BlockHeader>());
        let padded = len.checked_next_multiple_of(8).filter(|&len| len <= bytes.len() as u64)?;
        let span = Span {
            part: part as usize,
            from,
            to,
            opens_part: flags & 1 != 0,
            closes_part: flags & 2 != 0,
        };
        let bytes = Some(bytes.extract_to(padded as usize).extract_to(len as usize));
        let (sender, receiver) = (sender as usize, receiver as usize);
        Some(Self { sender, receiver, epoch, span, rows, bytes, further: Vec::new() })
    }

    fn encode(&self, writer: &mut impl Write) {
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

impl Accountable for ShuffleBlock {
    fn record_count(&self) -> i64 {
        1
    }
}

impl ContainerBytes for ShuffleBlock {
    fn from_bytes(mut bytes: Bytes) -> Self {
        let mut decode = || {
            let mut first = Self::decode(&mut bytes)?;
            while !bytes.is_empty() {
                first.further.push(Self::decode(&mut bytes)?);
            }
            Some(first)
        };
        decode().unwrap_or_default()
    }

    fn length_in_bytes(&self) -> usize {
        let len = |own: &Self| size_of::<BlockHeader>() + own.payload().len().next_multiple_of(8);
        self.all().map(len).sum()
    }

    fn into_bytes<W: Write>(&self, writer: &mut W) {
        self.all().for_each(|block| block.encode(writer));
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
        *block = ShuffleBlock::default();
    }

    fn flush<T: Clone, P: Push<Message<T, ShuffleBlock>>>(
        &mut self,
        _stamp: &Stamp<T>,
        _pushers: &mut [P],
    ) {
    }
}
