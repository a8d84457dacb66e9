//! Runs a graph on text, for its tests.

use std::collections::BTreeMap;
use std::fs;

use crate::{Graph, Input, IoContext, Job, Output, Result, Running, Shape, WriteOptions};

/// Runs a graph on `N` tab-separated texts and returns its output, as MRUnit does for Hadoop. It is
/// a real job, in a temporary directory.
///
/// ```
/// let copy = bykey::Trial::on(["a\t1\n"]).run(|graph, [input], output| {
///     graph.source(input).sink(output);
/// });
/// assert_eq!(copy.unwrap().parts, ["a\t1\n"]);
/// ```
#[must_use]
pub struct Trial<'a, const N: usize> {
    inputs: [&'a str; N],
    parts: usize,
    running: Running,
}

/// What came of a [`Trial`].
#[derive(Debug)]
pub struct TrialOutput {
    /// The text of each part.
    pub parts: Vec<String>,
    /// The sums of the graph's [counters](Graph::counter).
    pub counters: BTreeMap<String, u64>,
}

impl<'a, const N: usize> Trial<'a, N> {
    /// With one part, and the default workers and memory. Errors call the inputs `input-0` and so on.
    pub fn on(inputs: [&'a str; N]) -> Self {
        Self { inputs, parts: 1, running: Running { quiet: true, ..Running::default() } }
    }

    /// Gives the output `parts` parts.
    pub fn parts(self, parts: usize) -> Self {
        Self { parts, ..self }
    }

    /// Sets the workers and the memory. A trial has one process, whatever `running` says.
    pub fn running(self, running: Running) -> Self {
        Self { running: Running { cluster: Default::default(), ..running }, ..self }
    }

    /// Has each worker `build` the graph from the inputs to the output, and runs it.
    pub fn run(
        self,
        build: impl Fn(&Graph<'_>, &[Input; N], &Output) + Send + Sync + 'static,
    ) -> Result<TrialOutput> {
        let directory = tempfile::tempdir().cannot(|| "make a trial's directory".into())?;
        let result = directory.path().join("output");
        let counters = Job::run(&self.running, |job| {
            let inputs = self.inputs.iter().enumerate().map(|(index, text)| {
                let path = directory.path().join(format!("input-{index}"));
                fs::write(&path, text).cannot(|| format!("write {}", path.display()))?;
                job.input(&[path], &Default::default(), &Default::default())
            });
            let inputs = inputs.collect::<Result<Vec<_>>>()?;
            let inputs = std::array::from_fn(|index| inputs[index].clone());
            let options = WriteOptions { parts: Some(self.parts), ..WriteOptions::default() };
            let output = job.output(Some(&result), &options, &Shape::default())?;
            job.dataflow(move |graph| {
                build(graph, &inputs, &output);
                Ok(())
            })
        })?;
        let parts = (0..self.parts).map(|part| {
            let path = result.join(format!("part-r-{part:05}"));
            fs::read_to_string(&path).cannot(|| format!("read {}", path.display()))
        });
        Ok(TrialOutput { parts: parts.collect::<Result<_>>()?, counters })
    }
}
