//! The types of a text's columns: those of `--schema`, or else guessed from its cells.
//!
//! A column has the narrowest type that holds all its cells. The guess comes from the first rows, so it can
//! only be too narrow, and a scan then meets a cell that shows this. Where that would come too late, or is
//! already known to happen, the guess is in doubt, and a query that uses the column reads it through first.
//!
//! In a live job, the first epoch that has a value in a column fixes its type for all later ones.

use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};

use super::relation::column_names;
use super::unread_dates::Sampled;
use crate::expr::DataType;
use crate::expr::read::{guess_type, keeps_type};
use crate::files::Rows;
use crate::format::text::Scan;
use crate::key::Notation;
use crate::live::{OpenTypes, StepTables};
use crate::{Input, Job, Result};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Certainty {
    Known,
    Guessed,
    Doubted,
}

/// The type of each column of an input.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ColumnTypes {
    types: Vec<(DataType, Certainty)>,
    /// For each column of text that has [unread dates](super::unread_dates), why it cannot be ordered.
    unread_dates: Vec<Option<String>>,
}

impl ColumnTypes {
    /// Those of `input`, which in a live job is one of the `step`'s.
    pub fn of(job: &Job, input: &Input, step: Option<&StepTables<'_>>) -> Result<Self> {
        let width = column_names(input).len();
        let Some(step) = step else { return Self::guess(job, input, width) };
        let fixed = step.types(input);
        let may_show_types = step.open_types != OpenTypes::Text && input.size() != Some(0);
        if may_show_types && fixed.is_empty() {
            let mut guessed = Self::guess(job, input, width)?;
            if step.open_types == OpenTypes::Read {
                (0..width).for_each(|column| guessed.doubt(column));
            }
            return Ok(guessed);
        }
        let column = |column: usize| match DataType::declared(input, column)
            .or(fixed.get(column).copied().flatten())
        {
            Some(own) => (own, Certainty::Known),
            None if may_show_types => (DataType::Null, Certainty::Doubted),
            None => (DataType::Null, Certainty::Known),
        };
        Ok(Self { types: (0..width).map(column).collect(), unread_dates: Vec::new() })
    }

    /// Gives them to `input` for all later steps.
    pub fn fix(&self, step: &StepTables<'_>, input: &Input) {
        let shown = |own: &(DataType, _)| Some(own.0).filter(|&own| own != DataType::Null);
        step.fix_types(input, self.types.iter().map(shown).collect());
    }

    /// Guesses those of the first `width` columns of `input`.
    fn guess(job: &Job, input: &Input, width: usize) -> Result<Self> {
        let cluster = &job.process.cluster;
        let own = (cluster.index() == 0).then(|| Self::sample(job, input, width)).transpose()?;
        Ok(cluster.all_gather(&own)?.swap_remove(0).expect("process 0 has sampled the input"))
    }

    fn sample(job: &Job, input: &Input, width: usize) -> Result<Self> {
        let known =
            |column| DataType::declared(input, column).or_else(|| partition_type(input, column));
        let declared = Vec::from_iter((0..width).map(known));
        let guessed = (0..width).filter(|&column| declared[column].is_none());
        let guessed = Some(Vec::from_iter(guessed)).filter(|_| input.stored_types().is_some());
        let (is_known, input) =
            (guessed.as_ref().is_some_and(Vec::is_empty), &input.with_columns(guessed));
        let mut types: Vec<_> =
            declared.iter().map(|own| own.map_or(DataType::Null, |_| DataType::Text)).collect();
        let mut dates = vec![Sampled::default(); width];
        let is_whole = is_known
            || input
                .sample_heads(&mut |rows| {
                    widen(&mut types, rows, input.notation());
                    Sampled::add(&mut dates, rows);
                })
                // The file may prove to be pruned.
                .or_else(|error| if job.is_probing() { Ok(true) } else { Err(error) })?;
        let can_read_again = !is_whole && input.size().is_some();
        // A spot may start inside a quoted cell, so what it shows is only a reason to doubt.
        let mut elsewhere = types.clone();
        if can_read_again {
            let arena = &job.process.arena;
            input.sample_spots(arena, &mut |rows| widen(&mut elsewhere, rows, input.notation()))?;
        }
        // Under `--bad-rows` a cell that shows a wrong guess would be set aside, although it is not bad.
        let doubts_all = job.doubts_type_guesses() || job.running.bad_rows.is_some();
        let column = |column: usize| match (declared[column], types[column]) {
            (Some(declared), _) => (declared, Certainty::Known),
            (_, own) if !can_read_again || own == DataType::Text => (own, Certainty::Known),
            (_, own) if doubts_all || own == DataType::Null || own != elsewhere[column] => {
                (own, Certainty::Doubted)
            }
            (_, own) => (own, Certainty::Guessed),
        };
        let problem = |column: usize| {
            let is_guessed_text = declared[column].is_none() && types[column] == DataType::Text;
            dates[column].problem().filter(|_| is_guessed_text)
        };
        Ok(Self {
            types: (0..width).map(column).collect(),
            unread_dates: (0..width).map(problem).collect(),
        })
    }

    /// Why `column` cannot be ordered, if it has unread dates.
    pub fn unread_dates(&self, column: usize) -> Option<&str> {
        self.unread_dates.get(column)?.as_deref()
    }

    /// The type of `column`. One with no value at all is text.
    pub fn get(&self, column: usize) -> DataType {
        self.types
            .get(column)
            .map(|own| own.0)
            .filter(|&own| own != DataType::Null)
            .unwrap_or(DataType::Text)
    }

    /// Puts the type of `column` in doubt, if it is a guess.
    pub fn doubt(&mut self, column: usize) {
        if let Some((_, certainty @ Certainty::Guessed)) = self.types.get_mut(column) {
            *certainty = Certainty::Doubted;
        }
    }

    /// Reads all of `input` for the types of the used columns that are in doubt. Returns whether any changed.
    pub fn settle(
        &mut self,
        job: &Job,
        input: &Input,
        is_used: impl Fn(usize) -> bool,
    ) -> Result<bool> {
        let is_wanted =
            |&column: &usize| self.types[column].1 == Certainty::Doubted && is_used(column);
        let columns: Vec<usize> = (0..self.types.len()).filter(is_wanted).collect();
        let Some(&last) = columns.last().filter(|_| !job.is_explaining()) else {
            return Ok(false);
        };
        let mut start = vec![DataType::Text; last + 1];
        columns.iter().for_each(|&column| start[column] = self.types[column].0);
        let (found, input) =
            (Arc::new(Mutex::new(start)), input.with_columns(Some(columns.clone())));
        let shared = Arc::clone(&found);
        job.prelude(move |graph| {
            let (shared, notation) = (Arc::clone(&shared), input.notation().clone());
            graph.source(&input).for_each_chunk("Find the columns' types", move |rows| {
                let mut types = shared.lock().unwrap().clone();
                widen(&mut types, rows, &notation);
                shared
                    .lock()
                    .unwrap()
                    .iter_mut()
                    .zip(types)
                    .for_each(|(all, own)| *all = wider(*all, own));
                Ok(())
            });
            Ok(())
        })?;
        let all = job.process.cluster.all_gather(&*found.lock().unwrap())?;
        let mut has_changed = false;
        for column in columns {
            let before = self.get(column);
            self.types[column] = (
                all.iter().map(|types| types[column]).fold(DataType::Null, wider),
                Certainty::Known,
            );
            has_changed |= self.get(column) != before;
        }
        Ok(has_changed)
    }
}

/// The type that holds the values of `column` in all partitions, pruned or not, if directories give those.
fn partition_type(input: &Input, column: usize) -> Option<DataType> {
    let values = (0..input.partition_count()).filter_map(|at| input.partition_value(at, column));
    let types = values.filter_map(|text| guess_type(text, input.notation()));
    let is_partition = input.partition_count() > 0 && input.partition_columns().contains(&column);
    is_partition.then(|| types.fold(DataType::Null, wider))
}

fn wider(a: DataType, b: DataType) -> DataType {
    DataType::common(a, b).unwrap_or(DataType::Text)
}

/// Widens the `types` of the first columns to hold the cells of `rows`. Malformed rows are left for the scan.
fn widen(types: &mut [DataType], rows: &Rows, notation: &Notation) {
    let mut scratch = Scan::default();
    let Ok(scan) = rows.scanned(&mut scratch) else { return };
    for row in rows.all(scan).filter(|row| !row.overhangs() || row.check_overhang().is_ok()) {
        for (own, cell) in types.iter_mut().zip(row.cells()) {
            if *own != DataType::Text
                && !cell.is_null()
                && !keeps_type(&cell.text(), *own, notation)
            {
                *own = guess_type(&cell.text(), notation)
                    .map_or(*own, |narrowest| wider(*own, narrowest));
            }
        }
    }
}
