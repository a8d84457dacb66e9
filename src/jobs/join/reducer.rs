//! Joins one key's rows: it holds the right ones, and streams the left ones past them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::mapper::{NULL_TAG, next_segment};
use super::{How, Plan, Side, keep_order};
use crate::format::text::Dialect;
use crate::{Graph, Group, Result, RowWriter, Spool};

const RIGHT: usize = Side::Right as usize;
const LEFT: usize = Side::Left as usize;
const NULL_RIGHT: usize = RIGHT + NULL_TAG;

pub(super) struct Joiner {
    how: How,
    rights: Spool,
    null_rights: Spool,
    assembler: Assembler,
}

impl Joiner {
    pub fn new(plan: &Plan, graph: &Graph<'_>, dialect: Dialect) -> Self {
        Self {
            how: plan.how,
            rights: graph.spool(),
            null_rights: graph.spool(),
            assembler: Assembler::new(plan, dialect),
        }
    }

    #[inline(always)]
    pub fn reduce(&mut self, group: &mut Group<'_, '_>, out: &mut RowWriter<'_>) -> Result<()> {
        let Self { how, rights, null_rights, assembler } = self;
        let (mut has_right, mut has_left) = (false, false);
        while let Some(record) = group.next_record()? {
            match record.tag() {
                RIGHT => {
                    has_right = true;
                    if how.writes_right_cells() {
                        rights.push(record.value())?;
                    }
                }
                NULL_RIGHT => null_rights.push(record.value())?,
                LEFT if has_right => {
                    has_left = true;
                    assembler.note_match();
                    match how {
                        How::Anti => {}
                        How::Semi => assembler.write(Some(record.value()), None, out),
                        _ => rights.for_each(
                            #[inline(always)]
                            |right| {
                                assembler.write(Some(record.value()), Some(right), out);
                                Ok(())
                            },
                        )?,
                    }
                }
                _ if how.keeps_unmatched(Side::Left) => {
                    assembler.write(Some(record.value()), None, out)
                }
                _ => {}
            }
        }
        if how.keeps_unmatched(Side::Right) {
            for unmatched in [&*rights, &*null_rights].into_iter().skip(usize::from(has_left)) {
                unmatched.for_each(|right| {
                    assembler.write(None, Some(right), out);
                    Ok(())
                })?;
            }
            null_rights.clear();
        }
        rights.clear();
        Ok(())
    }
}

/// Puts a row together from its sides' segments.
pub(super) struct Assembler {
    slots: Vec<Slot>,
    /// Whether right values have the left segments too.
    right_has_all: bool,
    is_positioned: bool,
    has_matched: Arc<AtomicBool>,
}

struct Slot {
    side: Side,
    /// Whether it is the last in a left value, and in a right one.
    ends_left: bool,
    ends_right: bool,
    /// What stands in for a right segment where there is no right row.
    nulls: Vec<u8>,
}

impl Assembler {
    pub fn new(plan: &Plan, dialect: Dialect) -> Self {
        let (segments, right_has_all) =
            (&plan.template.segments, plan.how.keeps_unmatched(Side::Right));
        let mut separator = Vec::new();
        dialect.push_separator(&mut separator);
        let last_of = |side: Side| segments.iter().rposition(|segment| segment.side == side);
        let slots = segments.iter().enumerate().map(|(at, segment)| Slot {
            side: segment.side,
            ends_left: last_of(Side::Left) == Some(at),
            ends_right: if right_has_all {
                at + 1 == segments.len()
            } else {
                last_of(Side::Right) == Some(at)
            },
            nulls: vec![dialect.null(); segment.columns.len()].join(&separator[..]),
        });
        Self {
            slots: slots.collect(),
            right_has_all,
            is_positioned: plan.keep_order,
            has_matched: Arc::clone(&plan.has_matched),
        }
    }

    #[inline(always)]
    pub fn note_match(&self) {
        // Workers share the flag, so only the first match writes it.
        if !self.has_matched.load(Relaxed) {
            self.has_matched.store(true, Relaxed);
        }
    }

    #[inline(always)]
    pub fn write(
        &self,
        mut left: Option<&[u8]>,
        mut right: Option<&[u8]>,
        out: &mut RowWriter<'_>,
    ) {
        if self.is_positioned
            && let Some(position) =
                left.as_mut().and_then(|left| left.split_off(..size_of::<u64>()))
        {
            keep_order::write_place(position, out);
        }
        for slot in &self.slots {
            let in_right = slot.side == Side::Right || self.right_has_all;
            let of_right = right
                .as_mut()
                .filter(|_| in_right)
                .map(|right| next_segment(right, slot.ends_right));
            out.spelled(match &mut left {
                Some(left) if slot.side == Side::Left => next_segment(left, slot.ends_left),
                _ => of_right.unwrap_or(&slot.nulls),
            });
        }
        out.end_row();
    }
}
