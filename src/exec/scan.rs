//! Lowers a scan: the source of a pipeline, and the slots of the columns that it reads.

use std::sync::Arc;

use super::lower::{Lowering, Needed, Position};
use super::operator::{Build, Explained, Operator};
use super::pipeline::PipelineBuilder;
use super::scan_filter::PushedFilter;
use crate::expr::{Attribute, DataType, Expr, SlotTable, TextRules};
use crate::plan::TableScan;
use crate::{Input, Result, RowStream};

impl Lowering<'_> {
    /// The `needed` columns of `scan`. The caller checks any `condition`, which lets the reader skip rows.
    pub fn scan(
        &self,
        scan: &TableScan,
        condition: Option<&Expr>,
        needed: &Needed,
        position: Position,
    ) -> Result<PipelineBuilder> {
        let is_typed = scan.input.stored_types().is_some();
        let is_whole = needed.iter().any(|attribute| attribute.index == Attribute::LINE);
        let indices = needed.iter().map(|attribute| attribute.index);
        let mut columns: Vec<_> =
            indices.filter(|&index| index != Attribute::LINE).map(|index| index as usize).collect();
        columns.dedup();
        let declared = declared(&scan.input, &columns);
        let conditions = condition.cloned().map(Expr::into_conjuncts).unwrap_or_default();
        let filter = is_typed.then(|| Arc::new(PushedFilter::new(scan, conditions)));
        let most_columns =
            scan.input.width().filter(|_| scan.refuses_wider_rows && scan.input.header().is_none());
        let explained = Explained::new(self.names.scan(scan, (!is_whole).then_some(&columns)), []);
        let input = match is_typed {
            // A row that is set aside is written whole: as its cells, unless it has a line.
            true if self.job.running.bad_rows.is_some() && !scan.input.is_all_json() => {
                scan.input.columnar((0..scan.input.width().unwrap_or(0)).collect(), None)
            }
            true => scan.input.columnar(columns, filter.clone().map(|filter| filter as _)),
            false => scan.input.with_columns((!is_whole).then_some(columns)),
        };
        let input = input.keeping_lines(is_typed && is_whole);
        let table = SlotTable {
            text: TextRules {
                pads: scan.pads,
                required_columns: scan.required_columns,
                most_columns,
            },
            declared,
            notation: input.notation().clone(),
            ..self.slot_table()
        };
        let source = Box::new(ScanOperator { input, feeds_output: position.is_last, explained });
        let needed = Vec::from_iter(needed.iter().copied());
        if is_typed {
            let mut pipeline = PipelineBuilder::of_columns(source, table, &needed);
            pipeline.scan_filter = filter;
            return Ok(pipeline);
        }
        PipelineBuilder::of_text(source, table, scan.relation, &needed)
    }
}

/// Those of `columns` whose types are no guess.
pub(super) fn declared(input: &Input, columns: &[usize]) -> Vec<usize> {
    columns.iter().copied().filter(|&column| DataType::declared(input, column).is_some()).collect()
}

/// Reads an input.
struct ScanOperator {
    input: Input,
    /// Whether its rows go to the output in their own order, so that each part gets a run of them.
    feeds_output: bool,
    explained: Explained,
}

impl Operator for ScanOperator {
    fn rows<'scope>(&self, build: &Build<'_, 'scope>) -> Result<RowStream<'scope>> {
        let Build { graph, output, .. } = build;
        Ok(if self.feeds_output {
            graph.source_for(&self.input, output)
        } else {
            graph.source(&self.input)
        })
    }

    fn first_rows<'scope>(&self, build: &Build<'_, 'scope>) -> Option<RowStream<'scope>> {
        Some(build.graph.serial_source(&self.input))
    }

    fn explain(&self) -> Explained {
        self.explained.clone()
    }
}
