//! `join --follow`: the batch job's mappers and reducer, over an arrangement that lives across epochs.

use super::super::follow::{list, settings};
use super::mapper::{NULL_TAG, SideMapper};
use super::reducer::Joiner;
use super::{How, Join, Side};
use crate::key::Field;
use crate::live::{LiveJob, Pass, PresentTags, Sign, Status};
use crate::{Error, Job, Partition, Result};

const RIGHT: u64 = 1 << Side::Right as usize;
const LEFT: u64 = 1 << Side::Left as usize;
const BOTH: u64 = RIGHT | LEFT;

impl Join {
    pub(super) fn run_live(
        &self,
        job: &Job,
        fields: &[Field],
        partition: &Partition,
    ) -> Result<()> {
        if self.keep_order {
            return Err(Error::Usage(
                "--follow writes changes by key; leave out --keep-order".into(),
            ));
        }
        let (table, right_read) = (&self.right_table, self.right_table.options(&self.files.read));
        let own = [
            ("command", "join".into()),
            ("--key", list(&self.keys)),
            ("--right-key", list(self.keys_of(Side::Right))),
            ("--how", format!("{:?}", self.how).to_lowercase()),
            ("--match-nulls", list(self.match_nulls.then_some(true))),
            ("--right-schema", list(table.right_schema.iter().map(|schema| format!("{schema:?}")))),
            ("--right-serde", list(table.right_serde.map(|serde| format!("{serde:?}")))),
        ];
        let live = LiveJob {
            inputs: vec![
                (self.left.clone(), &self.files.read, self.needs(Side::Left)),
                (self.right.clone(), &right_read, self.needs(Side::Right)),
            ],
            output: self.files.output.as_deref(),
            write: &self.files.write,
            settings: settings(own, &self.files, &self.partitioning, partition),
        };
        self.follow.run(job, &live, |step| {
            let (left, right) = (step.inputs[0].clone(), step.inputs[1].clone());
            let plan = self.plan(fields.to_vec(), &left, &right)?;
            let output = step.output(&plan.template.shape(&left))?;
            let (windows, partition) = ([step.windows[1], step.windows[0]], partition.clone());
            step.dataflow(move |graph| {
                let sides = [(Side::Right, &right), (Side::Left, &left)].map(|(side, input)| {
                    let mapper = SideMapper::new(&plan, side, input, output.dialect());
                    graph.source(input).key(
                        #[inline(always)]
                        move |row, out| mapper.map(row, out),
                    )
                });
                let (mut joiner, how) = (Joiner::new(&plan, graph, output.dialect()), plan.how);
                graph
                    .exchange(sides, plan.layout.clone())
                    .keep(&windows)?
                    .reduce(output.dialect(), move |group, out| joiner.reduce(group, out))
                    .in_passes(move |presence, sign| how.passes(presence, sign))
                    .sink(partition.clone(), &output)
            })
        })
    }
}

impl How {
    /// Leaves out the pairs and the unmatched rows that stay, so that a frequent key costs what its
    /// change does, and not its whole product.
    #[inline]
    fn passes(self, presence: PresentTags, sign: Sign) -> [Pass; 2] {
        let (staying, changing) =
            (presence[Status::Stays as usize], presence[sign.status() as usize]);
        let ever = presence.into_iter().fold(0, |all, tags| all | tags) & BOTH;
        // Null keys match nothing, so each such row stands alone.
        let nulls = BOTH << NULL_TAG;
        let pass = |staying, changing| Pass { staying, changing };
        if staying & BOTH == BOTH {
            let lefts = if changing & LEFT == 0 { pass(0, nulls) } else { pass(RIGHT, u64::MAX) };
            let has_pairs = changing & RIGHT != 0 && self.writes_right_cells();
            return [lefts, if has_pairs { pass(LEFT, RIGHT) } else { Pass::default() }];
        }
        let only = match ever {
            BOTH => pass(BOTH, u64::MAX),
            LEFT if self.keeps_unmatched(Side::Left) => pass(0, u64::MAX),
            RIGHT if self.keeps_unmatched(Side::Right) => pass(0, u64::MAX),
            _ => pass(0, nulls),
        };
        [only, Pass::default()]
    }
}
