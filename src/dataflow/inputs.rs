//! How a job opens its inputs, and what it tells the user about them.

use std::path::PathBuf;

use super::Job;
use super::pruning::Opening;
use crate::files::input::{
    Examining, InputRequest, InputSchema, Listing, ReadContext, Skipped, UnpackedFiles,
};
use crate::files::{Input, Needs, ReadOptions};
use crate::format::hadoop::Limits;
use crate::memory::SpillDir;
use crate::runtime::Process;
use crate::storage::{self, STDIN};
use crate::{Error, Result};

/// The least that a decoder may take, which is enough for `zstd -19` and `xz -6`.
const LEAST_DECODER_LIMIT: usize = 8 << 20;

/// The lists of files may always take this much, which the arena and a worker's buffers can spare.
const LEAST_LISTING_LIMIT: usize = 7 << 20;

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
        let mut opened = self.open_for_pass(&Vec::from_iter(requests))?.into_iter();
        Ok(std::array::from_fn(|_| opened.next().expect("each input was opened")))
    }

    /// As [`input`](Self::input), for rows that go on from others with `input_schema`. No path is no file.
    /// The flag is [`ReadContext::is_verbatim`].
    pub(crate) fn input_under(
        &self,
        paths: &[PathBuf],
        options: &ReadOptions,
        needs: &Needs,
        input_schema: Option<InputSchema>,
        is_verbatim: bool,
    ) -> Result<Input> {
        let reading = &ReadContext { is_verbatim, ..self.reading(options, needs) };
        Ok(self
            .open_all(&[InputRequest { paths, reading, needs, are_epochs: true, input_schema }])?
            .remove(0))
    }

    /// As [`input`](Self::input), for a job that prunes no partitions.
    pub(crate) fn whole_input(
        &self,
        paths: &[PathBuf],
        options: &ReadOptions,
        needs: &Needs,
    ) -> Result<Input> {
        let reading = &self.reading(options, needs);
        let request = InputRequest { paths, reading, needs, are_epochs: false, input_schema: None };
        Ok(self.open_all(&[request])?.remove(0))
    }

    fn reading(&self, options: &ReadOptions, needs: &Needs) -> ReadContext {
        let Process { budget, abort, temp_dir, .. } = &*self.process;
        let memory = (budget.arena / 2 / budget.workers).max(LEAST_DECODER_LIMIT);
        ReadContext {
            options: options.clone(),
            limits: Limits { row: budget.row / needs.copies.div_ceil(2).max(1), memory },
            abort: abort.clone(),
            unpacked: UnpackedFiles::new(SpillDir(temp_dir.clone())).into(),
            json_schema: None,
            is_verbatim: false,
        }
    }

    /// Opens `inputs` with all their files.
    pub(super) fn open_all(&self, inputs: &[InputRequest<'_>]) -> Result<Vec<Input>> {
        let mut opening = Opening::default();
        let all = Vec::from_iter(inputs.iter().map(|_| Examining::All));
        self.open_into(&mut opening, inputs, &all).map(|()| opening.inputs)
    }

    /// Has process 0 examine the files of `inputs`, which are those of `opening` from the `first` on. Returns
    /// each with its notes.
    fn list(
        &self,
        (opening, first): (&mut Opening, usize),
        inputs: &[InputRequest<'_>],
        examining: &[Examining],
    ) -> Result<Vec<(Input, Vec<String>)>> {
        let (cluster, mut own) = (&self.process.cluster, None);
        if cluster.index() == 0 {
            // A long list of files needs the room of the code that started the program.
            self.process.release_idle_memory();
            let listings = match opening.list(first, inputs, examining, self.process.budget.workers)
            {
                // All processes go on to the next pass together.
                Err(Error::Usage(problem)) if opening.is_deferred => Err(problem),
                listings => Ok(listings?),
            };
            own = Some((opening.is_deferred, listings));
        }
        let sent =
            if cluster.count() > 1 { cluster.all_gather(&own)?.swap_remove(0) } else { None };
        let (is_deferred, listings) = own.or(sent).expect("process 0 has listed the inputs");
        opening.is_deferred = is_deferred;
        let open = |(mut listing, input): (Listing, &InputRequest<'_>)| {
            if cluster.index() > 0 {
                listing.confirm(input.paths)?;
            }
            let notes = std::mem::take(&mut listing.notes);
            Ok((Input::new(listing, input.reading.clone(), input.needs), notes))
        };
        listings.map_err(Error::Usage)?.into_iter().zip(inputs).map(open).collect()
    }

    pub(super) fn open_into(
        &self,
        opening: &mut Opening,
        inputs: &[InputRequest<'_>],
        examining: &[Examining],
    ) -> Result<()> {
        let Process { cluster, budget, .. } = &*self.process;
        let (listed, mut opened) = (self.list((opening, 0), inputs, examining)?, Vec::new());
        let is_probe = opening.is_deferred && self.pruning.is_in_probing_pass();
        for (at, ((mut input, mut notes), request)) in listed.into_iter().zip(inputs).enumerate() {
            if !is_probe && let Some(keys) = self.all_json_keys(&input, request)? {
                let reading =
                    &ReadContext { json_schema: Some(keys.into()), ..request.reading.clone() };
                let input_schema = request.input_schema.clone();
                let again = InputRequest { reading, input_schema, ..*request };
                let examining =
                    if opening.is_deferred { &examining[at..=at] } else { &[Examining::All] };
                (input, notes) = self.list((opening, at), &[again], examining)?.remove(0);
            }
            notes.iter().filter(|_| !is_probe).for_each(|note| self.tell(note));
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
        opening.inputs = opened;
        let listing: usize = all.iter().map(Input::memory).sum();
        if listing > (budget.arena / 2).max(LEAST_LISTING_LIMIT) {
            let [listing, more] =
                [listing, listing * 5 / 2].map(|bytes| bytesize::ByteSize(bytes as u64));
            return Err(Error::Usage(format!(
                "the list of the inputs' files takes {listing}, which is too much of --memory; \
                 raise --memory by {more}"
            )));
        }
        Ok(())
    }

    /// Refuses a file of `--bad-rows` or `--stats` that would replace an input, whose rows would be lost.
    pub(super) fn check_side_files(&self) -> Result<()> {
        let files = [("--bad-rows", &self.running.bad_rows), ("--stats", &self.running.stats)];
        for (flag, path) in files.iter().filter_map(|(flag, path)| Some((flag, path.as_ref()?))) {
            let is_file = storage::of(path)?.stat(path).is_ok_and(|status| status.size().is_some());
            if is_file && self.inputs.borrow().iter().any(|input| input.reads_from(path)) {
                let path = path.display();
                return Err(Error::Usage(format!(
                    "{flag} would replace {path}, which is an input of this job; give it another path"
                )));
            }
        }
        Ok(())
    }

    /// Once `inputs` have been read, tells of the lines that were skipped, and refuses to lose them.
    pub(super) fn review_skipped(&self, inputs: &[Input]) -> Result<()> {
        let own: Vec<Skipped> = inputs.iter().map(Input::skipped).collect();
        let all = self.process.cluster.all_gather(&own)?;
        for (at, input) in inputs.iter().enumerate() {
            let skipped =
                all.iter().map(|process| process[at]).fold(Skipped::default(), Skipped::or);
            if skipped.headers {
                self.note(&format!("{}: skipped rows that repeat the header", input.name()));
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
        if self.process.cluster.index() > 0 || self.is_explaining() {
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
