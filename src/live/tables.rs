//! The tables that a plan is bound to in one step, and the types that their columns have been given.

use std::cell::RefCell;

use serde::{Deserialize, Serialize};

use crate::Input;
use crate::expr::DataType;
use crate::files::input::InputSchema;

/// The type of each column of an input. A column has none until an epoch has shown a value in it.
pub(crate) type FixedTypes = Vec<Option<DataType>>;

/// What the epochs so far have shown of the columns of each input.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Columns {
    pub schemas: Vec<Option<InputSchema>>,
    pub types: Vec<FixedTypes>,
}

impl Columns {
    pub fn unknown(inputs: usize) -> Self {
        Self { schemas: vec![None; inputs], types: vec![Vec::new(); inputs] }
    }

    /// Whether it has the names of more inputs than the `earlier` have, or the stored types of more columns.
    pub fn has_new_schema(&self, earlier: &Self) -> bool {
        let unknown = |own: &Option<InputSchema>| own.as_ref().map(InputSchema::untyped);
        !self.schemas.iter().map(unknown).eq(earlier.schemas.iter().map(unknown))
    }

    /// Whether a plan over these columns may differ from one over the `earlier`. A column without a
    /// type is read as text.
    pub fn changes_plan(&self, earlier: &Self) -> bool {
        let typed = |columns: &Self| {
            let types = columns.types.iter().flatten().flatten();
            types.filter(|&&own| own != DataType::Text).count()
        };
        self.has_new_schema(earlier) || typed(self) > typed(earlier)
    }
}

/// How a plan gets the type of a column that has none yet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum OpenTypes {
    /// It is text.
    Text,
    /// It is guessed from a sample of the epoch, since the job can still start again.
    Guess,
    /// The epoch is read through for it.
    Read,
}

/// A step's inputs, for the code that plans the step.
pub(crate) struct StepTables<'a> {
    pub inputs: &'a [Input],
    pub open_types: OpenTypes,
    types: RefCell<Vec<FixedTypes>>,
}

impl<'a> StepTables<'a> {
    pub fn new(inputs: &'a [Input], types: &[FixedTypes], open_types: OpenTypes) -> Self {
        Self { inputs, open_types, types: types.to_vec().into() }
    }

    /// The types that `input` has so far.
    pub fn types(&self, input: &Input) -> FixedTypes {
        self.types.borrow()[self.position(input)].clone()
    }

    /// Gives `input` these `types` from this epoch on.
    pub fn fix_types(&self, input: &Input, mut types: FixedTypes) {
        while types.pop_if(|last| last.is_none()).is_some() {}
        self.types.borrow_mut()[self.position(input)] = types;
    }

    pub(super) fn into_types(self) -> Vec<FixedTypes> {
        self.types.into_inner()
    }

    fn position(&self, input: &Input) -> usize {
        self.inputs.iter().position(|own| own.is_same(input)).expect("it is an input of the step")
    }
}
