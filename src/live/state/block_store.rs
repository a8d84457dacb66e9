//! Where one worker's blocks are kept. They go to the arena while that leaves room for an epoch's own
//! work, and after that to one file whose space is reused.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::rc::Rc;

use timely::bytes::arc::Bytes;

use crate::Result;
use crate::shuffle::Workspace;

/// The copies of the longest row that a live job makes beyond those in a worker's own buffers.
const ROWS_TO_COME: usize = 8;

/// One worker's blocks.
pub(crate) struct BlockStore {
    pub(super) workspace: Rc<Workspace>,
    /// The bytes of the blocks in memory.
    held: Cell<usize>,
    file: OnceCell<File>,
    file_len: Cell<u64>,
    /// The offsets of the file's unused slots, by their size.
    free: RefCell<BTreeMap<usize, Vec<u64>>>,
}

/// Where a block is. It must be given back to [`BlockStore::release`].
pub(super) enum BlockSlot {
    Memory(Bytes),
    Disk { offset: u64, len: usize },
}

impl BlockStore {
    pub fn new(workspace: &Rc<Workspace>) -> Rc<Self> {
        let (held, file, file_len, free) = Default::default();
        Rc::new(Self { workspace: Rc::clone(workspace), held, file, file_len, free })
    }

    /// Keeps `pieces`, end to end, and perhaps some arbitrary bytes after them.
    pub(super) fn put(&self, pieces: [&[u8]; 2]) -> Result<BlockSlot> {
        let Workspace { arena, budget, spilled, abort, .. } = &*self.workspace;
        abort.check()?;
        let len = pieces[0].len() + pieces[1].len();
        let slot = len.next_power_of_two();
        // Full blocks are rounded up to one size, so that a freed block leaves room for the next.
        let room = if len > slot - slot / 32 { slot } else { len };
        // Blocks never leave memory, so they leave room for long rows that a later epoch may bring.
        let share = arena.capacity() / budget.workers;
        let most = share.saturating_sub(ROWS_TO_COME * budget.row).clamp(share / 8, share / 8 * 5);
        if self.held.get() + room <= most && !arena.should_spill() {
            let bytes = arena.fill(room, |out| {
                let (first, second) = out[..len].split_at_mut(pieces[0].len());
                first.copy_from_slice(pieces[0]);
                second.copy_from_slice(pieces[1]);
            });
            if arena.holds(&bytes) {
                self.held.set(self.held.get() + room);
                return Ok(BlockSlot::Memory(bytes));
            }
        }
        if self.file.get().is_none() {
            let file = self.workspace.spill_file()?;
            self.file.get_or_init(|| file);
        }
        let reused = self.free.borrow_mut().get_mut(&slot).and_then(Vec::pop);
        let offset =
            reused.unwrap_or_else(|| self.file_len.replace(self.file_len.get() + slot as u64));
        let write = |bytes: &[u8], at: usize| {
            self.workspace.on_disk(self.file().write_all_at(bytes, offset + at as u64))
        };
        if len > budget.range {
            write(pieces[0], 0).and_then(|()| write(pieces[1], pieces[0].len()))?;
        } else {
            write(&pieces.concat(), 0)?;
        }
        spilled.set(spilled.get() + len as u64);
        Ok(BlockSlot::Disk { offset, len })
    }

    /// Makes `bytes` those of `slot`.
    #[inline]
    pub(super) fn get<'s>(&self, slot: &'s BlockSlot, bytes: &mut Cow<'s, [u8]>) -> Result<()> {
        match *slot {
            BlockSlot::Memory(ref block) => *bytes = Cow::Borrowed(block),
            BlockSlot::Disk { offset, len } => {
                if matches!(bytes, Cow::Borrowed(_)) {
                    *bytes = Cow::Owned(Vec::new());
                }
                let buffer = bytes.to_mut();
                buffer.resize(len, 0);
                buffer.shrink_to(2 * len);
                self.workspace.on_disk(self.file().read_exact_at(buffer, offset))?;
            }
        }
        Ok(())
    }

    /// Appends the bytes at `span` of `slot`.
    pub(super) fn append(
        &self,
        slot: &BlockSlot,
        span: Range<usize>,
        out: &mut Vec<u8>,
    ) -> Result<()> {
        match *slot {
            BlockSlot::Memory(ref block) => out.extend_from_slice(&block[span]),
            BlockSlot::Disk { offset, .. } => {
                let (start, offset) = (out.len(), offset + span.start as u64);
                out.resize(start + span.len(), 0);
                self.workspace.on_disk(self.file().read_exact_at(&mut out[start..], offset))?;
            }
        }
        Ok(())
    }

    pub(super) fn release(&self, slot: &BlockSlot) {
        match *slot {
            BlockSlot::Memory(ref block) => self.held.set(self.held.get() - block.len()),
            BlockSlot::Disk { offset, len } => {
                self.free.borrow_mut().entry(len.next_power_of_two()).or_default().push(offset)
            }
        }
    }

    fn file(&self) -> &File {
        self.file.get().expect("a spilled block has a file")
    }
}
