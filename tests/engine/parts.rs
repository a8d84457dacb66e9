//! The ways to write a result, and what each must hold.

use crate::cells::{Kind, Rank, pick};
use crate::support::{assert_same, run_in_process};
use crate::table::{Case, Row};

/// A row of the result, and the input row whose key it has.
pub type Written<'a> = (&'a Row, Vec<u8>);

pub enum Parts {
    OneFile,
    Sampled(usize),
    Cuts(Vec<(Rank, String)>),
    Hash(usize),
}

impl Parts {
    pub fn random(case: &mut Case) -> Self {
        let count = pick(&mut case.rng, &[1, 2, 3, 7, 20]);
        match case.rng.u8(..6) {
            0 => Self::Sampled(count),
            1 => Self::Hash(count),
            2 if case.key.len() == 1 => {
                let cells = (0..count).map(|_| pick(&mut case.rng, &case.key[0].pool));
                let mut cuts: Vec<_> = cells
                    .filter(|cell| !cell.is_null())
                    .filter_map(|cell| Some((cell.rank, String::from_utf8(cell.text).ok()?)))
                    .filter(|(_, text)| !text.contains(['\0', ',', '\t']))
                    .collect();
                cuts.sort();
                cuts.dedup_by(|a, b| a.0 == b.0);
                if cuts.is_empty() { Self::OneFile } else { Self::Cuts(cuts) }
            }
            _ => Self::OneFile,
        }
    }

    /// Whether the manual says which part each row is in.
    pub fn is_fixed(&self, case: &Case) -> bool {
        match self {
            Self::OneFile | Self::Cuts(_) => true,
            Self::Sampled(_) => false,
            Self::Hash(_) => case.key.iter().all(|column| column.kind == Kind::Text),
        }
    }

    fn count_and_flags(&self) -> (usize, String) {
        match self {
            Self::OneFile => (1, String::new()),
            Self::Sampled(count) => (*count, format!("--parts {count} --partition range")),
            Self::Hash(count) => (*count, format!("--parts {count} --partition hash")),
            Self::Cuts(cuts) => {
                let texts: Vec<_> = cuts.iter().map(|cut| &cut.1[..]).collect();
                (cuts.len() + 1, format!("--cuts='{}'", texts.join(",")))
            }
        }
    }

    /// Runs `command`, and checks that it writes `expected`.
    pub fn check(
        &self,
        seed: u64,
        case: &Case,
        command: &str,
        header: &[u8],
        expected: &[Written],
    ) {
        let (count, flags) = self.count_and_flags();
        let line = format!("{command} {} {flags} -o @out", case.format_flags());
        let context = format!("seed {seed}: {line}\n{:?}", case.budget);
        let outcome = run_in_process(&case.scratch, &line, case.budget);
        outcome.unwrap_or_else(|error| panic!("{context}\n{error}"));
        let files = match self {
            Self::OneFile => vec![case.scratch.read("out")],
            _ => case.scratch.parts("out"),
        };
        assert_eq!(files.len(), count, "{context}");

        let mut model = vec![header.to_vec(); count];
        let mut last_part = 0;
        for group in expected.chunk_by(|a, b| a.0.rank() == b.0.rank()) {
            let (row, first_line) = &group[0];
            // Where the job may choose, a group belongs where its first row is.
            let follows = |&part: &usize| {
                files[part]
                    .get(model[part].len()..)
                    .is_some_and(|rest| rest.starts_with(first_line))
            };
            last_part = match self {
                Self::OneFile => 0,
                Self::Cuts(cuts) => cuts.partition_point(|cut| cut.0 <= row.key[0].rank),
                Self::Hash(_) if self.is_fixed(case) => {
                    let cells: Vec<_> = row.key.iter().map(|cell| &cell.text[..]).collect();
                    hadoop_part(&cells.join(&b'\t'), count)
                }
                Self::Hash(_) => (0..count).find(follows).unwrap_or(0),
                Self::Sampled(_) => (last_part..count).find(follows).unwrap_or(last_part),
            };
            model[last_part].extend(group.iter().flat_map(|written| &written.1));
        }
        for (part, (file, model)) in files.iter().zip(&model).enumerate() {
            assert_same(file, model, &format!("{context}\npart {part}"));
        }
    }
}

/// `(Text.hashCode() & Integer.MAX_VALUE) % parts`.
pub fn hadoop_part(key: &[u8], parts: usize) -> usize {
    let hash = key
        .iter()
        .fold(1i32, |hash, &byte| hash.wrapping_mul(31).wrapping_add((byte as i8).into()));
    (hash & i32::MAX) as usize % parts
}
