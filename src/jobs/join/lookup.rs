//! `--keep-order` with a right input that fits in memory: left rows stream past it, and are not sorted.

use super::mapper::NULL_TAG;
use super::reducer::Assembler;
use super::{How, Side, Sides};
use crate::dataflow::Held;
use crate::shuffle::Matches;
use crate::{Job, Output, Result};

/// The right input's groups, unless they prove too large.
pub(super) fn hold_right(job: &Job, sides: &Sides) -> Result<Option<Held>> {
    let [right, left] = &sides.inputs;
    let Some(held) = Held::for_input(job, right, left) else { return Ok(None) };
    let (sides, filled) = (sides.clone(), held.clone());
    job.prelude(move |graph| {
        let keyed = sides.keyed(graph, Side::Right);
        graph.exchange([keyed], sides.plan.layout.clone()).arrange().hold(&filled);
        Ok(())
    })?;
    Ok(Some(held).filter(Held::is_whole))
}

pub(super) fn join(job: &Job, mut sides: Sides, rights: Held, output: Output) -> Result<()> {
    sides.plan.keep_order = false;
    job.dataflow(move |graph| {
        let (Sides { plan, dialect, .. }, keyed) = (&sides, sides.keyed(graph, Side::Left));
        let (how, assembler) = (plan.how, Assembler::new(plan, *dialect));
        let rows = keyed.look_up(
            (&rights, plan.layout.clone()),
            *dialect,
            #[inline(always)]
            move |left, rights, out| {
                let mut rights = if left.tag() < NULL_TAG { rights } else { Matches::default() };
                let (left, first) = (Some(left.value()), rights.next());
                first.inspect(|_| assembler.note_match());
                match (how, first) {
                    (How::Inner | How::Semi, None) | (How::Anti, Some(_)) => {}
                    (How::Semi, _) | (_, None) => assembler.write(left, None, out),
                    (_, Some(_)) => {
                        for right in first.into_iter().chain(rights) {
                            assembler.write(left, Some(right), out);
                        }
                    }
                }
            },
        );
        rows.sink(&output);
        Ok(())
    })?;
    Ok(())
}
