//! Learns the names and types of the inputs' columns from the epochs that first show them.

use super::{Driver, share};
use crate::live::epochs::Arrival;
use crate::live::tables::{Columns, OpenTypes, StepTables};
use crate::{Input, Result};

impl Driver<'_> {
    /// The columns so far, with those that the `inputs` of a new epoch show.
    pub(super) fn columns_with(&self, inputs: &[Input]) -> Result<Columns> {
        let can_start_again = self.windows.last().is_none();
        let open_types = if can_start_again { OpenTypes::Guess } else { OpenTypes::Read };
        self.columns_of(inputs, open_types)
    }

    /// As [`columns_with`](Self::columns_with), for a plan that cannot do without the columns of an input
    /// that has had no rows, as `SELECT * ... UNION` cannot. They come from its later epochs, up to the first
    /// with rows. `None` if those that are ready show nothing more.
    pub(super) fn foresee_columns(
        &self,
        arrival: &Arrival,
        inputs: &[Input],
    ) -> Result<Option<Columns>> {
        let is_first = self.job.process.cluster.index() == 0;
        let has_rows =
            |input: &Input| share(self.job, is_first.then(|| !input.first_rows().is_empty()));
        let (mut inputs, mut has_found) = (inputs.to_vec(), false);
        for (at, input) in inputs.iter_mut().enumerate() {
            if !self.columns.types[at].is_empty() || has_rows(input)? {
                continue;
            }
            let later = is_first.then(|| self.sources[at].ready_after(&arrival.name));
            // The first header stays first, since later ones are aligned with it.
            let mut epochs = Vec::from_iter(arrival.is_in[at].then(|| arrival.name.clone()));
            for name in share(self.job, later.transpose()?)? {
                epochs.push(name);
                let longer = self.open_input(at, &epochs)?;
                if has_rows(&longer)? {
                    (*input, has_found) = (longer, true);
                    break;
                } else if longer.width().is_some() && input.width().is_none() {
                    (*input, has_found) = (longer, true);
                } else {
                    epochs.pop();
                }
            }
        }
        has_found.then(|| self.columns_of(&inputs, OpenTypes::Read)).transpose()
    }

    fn columns_of(&self, inputs: &[Input], open_types: OpenTypes) -> Result<Columns> {
        let tables = StepTables::new(inputs, &self.columns.types, open_types);
        self.fix_types.iter().try_for_each(|fix_types| fix_types(&tables))?;
        let schemas = inputs.iter().map(Input::input_schema).collect();
        Ok(Columns { schemas, types: tables.into_types() })
    }
}
