//! Settles in which form the last stage writes the output's columns.

use super::lower::{Lowering, Position, Request};
use crate::Result;
use crate::expr::Expr;
use crate::plan::Plan;

impl Lowering<'_> {
    /// What the output wants of `plan`, whose `columns` it has.
    pub fn output_request(
        &self,
        _plan: &Plan,
        columns: &[Expr],
        position: Position,
    ) -> Result<Request> {
        Ok(Request { columns: columns.into(), dialect: self.output.dialect(), position })
    }
}
