//! How a job opens its inputs, and what it tells the user about them.

use std::path::PathBuf;

use super::Job;
use crate::files::input::{InputRequest, InputSchema, Listing, ReadContext, Skipped};
use crate::files::{Input, Needs, ReadOptions};
use crate::format::hadoop::Limits;
use crate::runtime::Process;
use crate::storage::STDIN;
use crate::{Error, Result};

/// The least that a decoder may take, which is enough for `zstd -19` and `xz -6`.
const LEAST_DECODER_LIMIT: usize = 8 << 20;

/// The lists of files may always take this much, which a worker's buffers can spare.
const LEAST_LISTING_LIMIT: usize = 12 << 20;

impl Job {
    /// Finds the files of `paths` (files, directories, globs or pipes; none is standard input) and
    /// settles how to read them.
    pub fn input(&self, paths: &[PathBuf], options: &ReadOptions, needs: &Needs) -> Result<Input> {
        self.inputs([(paths, options, needs)]).map(|[input]| input)
    }

    /// As [`input`](Self::input), for several inputs. Their files together may show that they have headers.
    pub fn inputs<const N: usize>(
        &self,
        inputs: [(&[PathBuf], &ReadOptions, &Needs); N],
    ) -> Result<[Input; N]> {
        let (stdin, readings) =
            ([PathBuf::from(STDIN)], inputs.map(|input| self.reading(input.1, input.2)));
        let requests = inputs.iter().zip(&readings).map(|(&(paths, _, needs), reading)| {
            let paths = if paths.is_empty() { &stdin } else { paths };
            InputRequest { paths, reading, needs, are_epochs: false, input_schema: None }
        });
        let mut opened = self.open_all(&Vec::from_iter(requests))?.into_iter();
        Ok(std::array::from_fn(|_| opened.next().expect("each input was opened")))
    }

    /// As [`input`](Self::input), for rows that go on from others with `input_schema`. No path is no file.
    pub(crate) fn input_under(
        &self,
        paths: &[PathBuf],
        options: &ReadOptions,
        needs: &Needs,
        input_schema: Option<InputSchema>,
    ) -> Result<Input> {
        let reading = &self.reading(options, needs);
        Ok(self
            .open_all(&[InputRequest { paths, reading, needs, are_epochs: true, input_schema }])?
            .remove(0))
    }

    fn reading(&self, options: &ReadOptions, needs: &Needs) -> ReadContext {
        let Process { budget, abort, .. } = &*self.process;
        let memory = (budget.arena / 2 / budget.workers).max(LEAST_DECODER_LIMIT);
        ReadContext {
            options: options.clone(),
            limits: Limits { row: budget.row / needs.copies.div_ceil(2).max(1), memory },
            abort: abort.clone(),
            json_schema: None,
        }
    }

    /// Lists the `inputs`, and returns each with its notes.
    fn list_all(&self, inputs: &[InputRequest<'_>]) -> Result<Vec<(Input, Vec<String>)>> {
        let cluster = &self.process.cluster;
        let own = (cluster.index() == 0).then(|| Listing::take(inputs)).transpose()?;
        let sent =
            if cluster.count() > 1 { cluster.all_gather(&own)?.swap_remove(0) } else { None };
        let listings = own.or(sent).expect("process 0 has listed the inputs");
        let open = |(mut listing, input): (Listing, &InputRequest<'_>)| {
            if cluster.index() > 0 {
                listing.confirm(input.paths)?;
            }
            let notes = std::mem::take(&mut listing.notes);
            Ok((Input::new(listing, input.reading.clone(), input.needs), notes))
        };
        listings.into_iter().zip(inputs).map(open).collect()
    }

    fn open_all(&self, inputs: &[InputRequest<'_>]) -> Result<Vec<Input>> {
        let Process { cluster, budget, .. } = &*self.process;
        let mut opened = Vec::new();
        for ((mut input, mut notes), request) in self.list_all(inputs)?.into_iter().zip(inputs) {
            if let Some(keys) = self.all_json_keys(&input, request)? {
                let reading =
                    &ReadContext { json_schema: Some(keys.into()), ..request.reading.clone() };
                let again = InputRequest { reading, input_schema: None, ..*request };
                (input, notes) = self.list_all(&[again])?.remove(0);
            }
            notes.iter().for_each(|note| self.note(note));
            opened.push(input);
        }
        // A pipe's first rows can be looked at only before it is read.
        for pipe in opened.iter().filter(|input| cluster.index() == 0 && input.size().is_none()) {
            pipe.first_rows();
        }
        if opened.iter().any(|input| input.size().is_none()) {
            self.restart.is_impossible.set(true);
        }
        let mut all = self.inputs.borrow_mut();
        all.extend(opened.iter().cloned());
        let listing: usize = all.iter().map(Input::memory).sum();
        if listing > (budget.arena / 2).max(LEAST_LISTING_LIMIT) {
            let [listing, more] =
                [listing, listing * 5 / 2].map(|bytes| bytesize::ByteSize(bytes as u64));
            return Err(Error::Usage(format!(
                "the list of the inputs' files takes {listing}, which is too much of --memory; raise that by {more}"
            )));
        }
        Ok(opened)
    }

    /// Once `inputs` have been read, tells of the lines that were skipped, and refuses to lose them.
    pub(super) fn review_skipped(&self, inputs: &[Input]) -> Result<()> {
        let own: Vec<Skipped> = inputs.iter().map(Input::skipped).collect();
        let all = self.process.cluster.all_gather(&own)?;
        for (at, input) in inputs.iter().enumerate() {
            let skipped =
                all.iter().map(|process| process[at]).fold(Skipped::default(), Skipped::or);
            if skipped.headers {
                self.note(&format!(
                    "{}: skipped the header where it stands again among the rows",
                    input.name()
                ));
            }
            self.outputs
                .borrow()
                .iter()
                .try_for_each(|output| output.check_replacing(input, skipped))?;
        }
        Ok(())
    }

    /// Tells the user that no key of the two `inputs` matched, with an example of each. An input's key
    /// is in its `columns`, counted from 0.
    pub fn note_no_match(&self, inputs: [(&Input, &[usize]); 2]) {
        if self.process.cluster.index() > 0 || self.running.explain.is_some() {
            return;
        }
        let example = |(input, columns): (&Input, &[usize])| {
            let cells = input.first_rows().iter().find_map(|line| {
                let cells = columns
                    .iter()
                    .map(|&column| line.row().get(column).filter(|cell| !cell.is_null()));
                cells
                    .map(|cell| Some(crate::key::quoted(&cell?.text())))
                    .collect::<Option<Vec<_>>>()
            });
            Some(format!("{} in {}", cells?.join(", "), input.name()))
        };
        if let [Some(left), Some(right)] = inputs.map(example) {
            self.note(&format!(
                "no key matched; keys look like {left} and {right}. Check the key's columns, and its type: \
                 :num matches 7 with 007, and :nocase ignores case and outer spaces"
            ));
        }
    }
}
