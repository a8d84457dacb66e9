//! `--explain`: builds the graph without running it, and prints what timely says was built.

use std::fmt::Write;
use std::sync::Arc;
use std::time::Instant;

use timely::communication::Allocator;
use timely::worker::Worker;

use super::Graph;
use super::graph::{ProcessContext, WorkerContext};
use super::operator_log::{LoggedOperator, OperatorLog};
use super::worker_pool::WorkerState;
use crate::Result;
use crate::runtime::{Explain, Process};

pub(super) fn describe(
    form: Explain,
    process: &Arc<Process>,
    process_context: Arc<ProcessContext>,
    build: impl FnOnce(&Graph<'_>) -> Result<()>,
) -> Result<String> {
    let mut worker = Worker::new(
        Default::default(),
        Allocator::Thread(Default::default()),
        Some(Instant::now()),
    );
    let state = WorkerState::new(process);
    let context = WorkerContext::new(Arc::clone(process), process_context, state, &worker);
    let log = OperatorLog::start(&worker);
    worker.dataflow(|scope| Graph::build(scope, context, build));
    worker.log_register().expect("a worker with a clock has logs").flush();
    process.abort.check()?;

    let mut text = String::new();
    for (&(dataflow, index), LoggedOperator { name, inputs, .. }) in &log.read().operators {
        // A standing dataflow's operators are 1.1, 1.2 and so on.
        let label = |index: &usize| match (dataflow, form) {
            (0, _) => index.to_string(),
            (_, Explain::Text) => format!("{dataflow}.{index}"),
            (_, Explain::Dot) => format!("\"{dataflow}.{index}\""),
        };
        let (index, inputs) = (label(&index), inputs.iter().map(label).collect::<Vec<_>>());
        let _ = match form {
            Explain::Text if inputs.is_empty() => writeln!(text, "{index:>2}  {name}"),
            Explain::Text => writeln!(text, "{index:>2}  {name}  <- {}", inputs.join(", ")),
            Explain::Dot => write!(text, "{}", dot_node(index, name, inputs)),
        };
    }
    Ok(if form == Explain::Dot {
        format!("digraph bykey {{\n  node [shape=box];\n{text}}}\n")
    } else {
        text
    })
}

/// A node of a Graphviz graph, and its edges.
pub(crate) fn dot_node<T: std::fmt::Display>(node: T, label: &str, inputs: Vec<T>) -> String {
    let label = label.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;");
    let edges: String = inputs.iter().map(|input| format!(" {input} -> {node};")).collect();
    format!("  {node} [label=\"{label}\"];{edges}\n")
}
