//! Reads a JSON input through for its keys, where a sample of them will not do.

use std::sync::Arc;

use super::Job;
use crate::files::input::{InputRequest, SourceReader, SplitQueue};
use crate::files::{Input, Needs};
use crate::format::json::{FROM_SAMPLE, JsonSchema};
use crate::format::typed::StoredType;
use crate::key::Column;
use crate::{Error, Result};

/// An input of this much text is read through in any case, since that takes no time to speak of.
const SMALL_INPUT: u64 = 4 << 20;

impl Job {
    /// All the keys of the `input` that was opened for `request`, if the job should not go by a sample.
    pub(super) fn all_json_keys(
        &self,
        input: &Input,
        request: &InputRequest<'_>,
    ) -> Result<Option<JsonSchema>> {
        let is_settled = request.input_schema.as_ref().is_some_and(|own| own.untyped().is_empty());
        if !input.has_sampled_keys() || input.size().is_none() || is_settled {
            return Ok(None);
        }
        // A live job keeps its first columns. Under `--bad-rows` a line with a new key would be set aside.
        let is_needed = self.doubts_type_guesses()
            || request.are_epochs
            || self.running.bad_rows.is_some()
            || input.text_size(0) <= SMALL_INPUT
            || request.needs.columns.iter().any(|column| is_unseen(input, column));
        is_needed.then(|| self.read_json_keys(input, request.needs)).transpose()
    }

    fn read_json_keys(&self, input: &Input, needs: &Needs) -> Result<JsonSchema> {
        let process = &*self.process;
        let (cluster, memory) = (&process.cluster, (process.budget, process.arena.clone()));
        let share = (cluster.index(), cluster.count());
        let queue = Arc::new(SplitQueue::new(input.json_lines(), memory, 1, share, Arc::default()));
        let own: Option<Vec<JsonSchema>> = std::thread::scope(|scope| {
            let read = |worker| {
                let reader = SourceReader::new(Arc::clone(&queue), worker);
                scope.spawn(move || {
                    process.abort.ok(reader.json_schema(needs, &input.options().nulls))
                })
            };
            let workers: Vec<_> = (0..process.budget.workers).map(read).collect();
            workers.into_iter().map(|worker| worker.join().expect("a worker panicked")).collect()
        });
        let merged = |schemas: Vec<JsonSchema>| {
            let mut all = JsonSchema::new(needs.names());
            schemas.into_iter().for_each(|schema| all.merge(schema, 0));
            all
        };
        Ok(merged(cluster.all_gather(&merged(own.ok_or(Error::Aborted)?))?))
    }

    /// `error`, with a way out if it may be about a key that the sample of a JSON input lacks.
    pub(super) fn with_json_advice(&self, error: Error) -> Error {
        let is_sampled = self.inputs.borrow().iter().any(Input::has_sampled_keys);
        let Error::Usage(problem) = &error else { return error };
        let lacks = |what: &str| is_sampled && problem.contains(&format!("there is no {what} "));
        let advice = if lacks("field") {
            "read it with json_extract_string"
        } else if lacks("column") || lacks("table") {
            "declare it as in --schema KEY:string"
        } else {
            return error;
        };
        Error::Usage(format!(
            "{problem}\nIf that key appears only in later lines, {advice}, since {FROM_SAMPLE}"
        ))
    }
}

/// Whether the sample of `input` has no value of `column`, or of the object that it is a field of.
fn is_unseen(input: &Input, column: &Column) -> bool {
    let has_values = |column: &Column| {
        let Ok(at) = input.column(column) else { return false };
        let stored = input.stored_types().and_then(|types| types.get(at));
        stored.is_some_and(|stored| *stored != StoredType::Null)
            || input.partition_columns().contains(&at)
    };
    let name = column.to_string();
    let mut objects = name.match_indices('.').map(|(at, _)| Column::Name(name[..at].into()));
    !has_values(column) && !objects.any(|object| has_values(&object))
}
