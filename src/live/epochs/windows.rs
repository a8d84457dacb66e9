//! Which epochs each input's window holds.

use serde::{Deserialize, Serialize};

use crate::live::{WindowBounds, WindowLength};

/// An epoch's name, and which inputs have it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Arrival {
    pub name: String,
    pub is_in: Vec<bool>,
}

/// The epochs that have run.
pub(crate) struct Windows {
    lengths: Vec<WindowLength>,
    /// Each input's own epochs, in order.
    epochs: Vec<Vec<String>>,
}

impl Windows {
    pub fn new(lengths: &[WindowLength]) -> Self {
        Self { lengths: lengths.to_vec(), epochs: vec![Vec::new(); lengths.len()] }
    }

    pub fn admit(&mut self, arrival: &Arrival) {
        let inputs = self.epochs.iter_mut().zip(&arrival.is_in).filter(|(_, is_in)| **is_in);
        inputs.for_each(|(epochs, _)| epochs.push(arrival.name.clone()));
    }

    /// The last epoch of any input.
    pub fn last(&self) -> Option<&str> {
        self.epochs.iter().filter_map(|epochs| epochs.last()).max().map(String::as_str)
    }

    /// Each input's last epoch.
    pub fn lasts(&self) -> Vec<Option<&str>> {
        self.epochs.iter().map(|epochs| epochs.last().map(String::as_str)).collect()
    }

    /// The epochs in the window of `input`.
    pub fn held(&self, input: usize) -> &[String] {
        let epochs = &self.epochs[input];
        match self.lengths[input] {
            WindowLength::All => epochs,
            WindowLength::Last(count) => &epochs[epochs.len().saturating_sub(count.get())..],
        }
    }

    /// The epoch that the next one of `input` will push out of its window.
    pub fn next_to_leave(&self, input: usize) -> Option<&str> {
        let held = self.held(input);
        matches!(self.lengths[input], WindowLength::Last(count) if held.len() == count.get())
            .then(|| held[0].as_str())
    }

    /// The epochs that any window holds, each with the inputs whose windows do.
    pub fn all_held(&self) -> Vec<Arrival> {
        let inputs = 0..self.epochs.len();
        let mut names: Vec<&String> = inputs.clone().flat_map(|input| self.held(input)).collect();
        names.sort();
        names.dedup();
        let arrival = |name: &String| Arrival {
            name: name.clone(),
            is_in: inputs.clone().map(|at| self.held(at).binary_search(name).is_ok()).collect(),
        };
        names.into_iter().map(arrival).collect()
    }

    /// Whether the window of `input` lacks `name` only because that was not ready in time.
    pub fn has_missed(&self, input: usize, name: &str) -> bool {
        Some(name) <= self.last()
            && self.next_to_leave(input).is_none_or(|oldest| name >= oldest)
            && self.held(input).binary_search_by(|other| other.as_str().cmp(name)).is_err()
    }

    /// For each input, where its window stands in a step that reads the epoch `name`.
    pub fn bounds(&self, name: &str) -> Vec<WindowBounds> {
        let bounds = |(input, epochs): (usize, &Vec<String>)| WindowBounds {
            arriving: epochs.partition_point(|other| other.as_str() < name) as u64,
            oldest: (self.lengths[input] != WindowLength::All)
                .then(|| (epochs.len() - self.held(input).len()) as u64),
            first: None,
            is_constant: false,
        };
        self.epochs.iter().enumerate().map(bounds).collect()
    }
}
