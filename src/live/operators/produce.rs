//! The operator that writes rows of a step's one item, no faster than they are wanted.

use corosensei::CoroutineResult;
use timely::dataflow::Stream;
use timely::dataflow::channels::pact::Pipeline;
use timely::dataflow::operators::generic::builder_rc::OperatorBuilder;

use crate::Result;
use crate::dataflow::{Epoch, Graph, Pausable, RowStream};
use crate::files::Rows;

/// The chunks at which the work that `start` makes of the item pauses.
pub(super) fn produce<'scope, T: Clone + 'static>(
    graph: &Graph<'scope>,
    name: &str,
    item: Stream<'scope, Epoch, Vec<T>>,
    start: impl FnOnce(T) -> Result<Pausable<Rows, Result<()>>> + 'static,
) -> RowStream<'scope> {
    let mut operator = OperatorBuilder::new(name.into(), graph.scope);
    let mut input = operator.new_input(item, Pipeline);
    let (mut port, stream) = operator.new_output::<Rows>();
    let (rows, demand) = RowStream::paced(graph, &operator, stream);
    let (context, mut start, mut work) = (graph.context.clone(), Some(start), None);
    operator.build(move |mut capabilities| {
        move |_| {
            context.attempt(|| {
                let mut arrived = None;
                input.for_each(|_, items| arrived = items.pop());
                if let Some(item) = arrived {
                    work = Some(start.take().expect("a step has one item")(item)?);
                }
                match work.as_mut().filter(|_| demand.is_open()).map(|work| work.resume(())) {
                    Some(CoroutineResult::Yield(mut rows)) => {
                        port.activate().give(&capabilities[0], &mut rows);
                        demand.produced();
                    }
                    Some(CoroutineResult::Return(outcome)) => {
                        outcome?;
                        work = None;
                        capabilities.clear();
                    }
                    None => {}
                }
                Ok(())
            })
        }
    });
    rows
}
