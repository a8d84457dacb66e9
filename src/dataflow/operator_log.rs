//! What timely's log tells of a worker's operators: their names, their inputs and how long they have run.

use std::cell::{Ref, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use timely::logging::{StartStop, TimelyEvent, TimelyEventBuilder};
use timely::worker::Worker;

/// An operator of a dataflow's outermost scope.
#[derive(Default)]
pub(super) struct LoggedOperator {
    /// Its number among all that its worker has made, in the order of their making.
    pub id: usize,
    pub name: String,
    /// The indices of the operators that it reads.
    pub inputs: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Logged {
    /// By dataflow, and by index within that.
    pub operators: BTreeMap<(usize, usize), LoggedOperator>,
    /// For each operator's `id`, when it was last scheduled and how long it has run in all.
    schedules: foldhash::HashMap<usize, (Duration, Duration)>,
}

impl Logged {
    pub fn seconds(&self, operator: &LoggedOperator) -> f64 {
        self.schedules.get(&operator.id).map_or(0.0, |(_, busy)| busy.as_secs_f64())
    }

    fn add(&mut self, time: Duration, event: &TimelyEvent) {
        match event {
            TimelyEvent::Operates(operator) if operator.addr.len() == 2 => {
                let own = self.operators.entry((operator.addr[0], operator.addr[1])).or_default();
                (own.id, own.name) = (operator.id, operator.name.clone());
            }
            TimelyEvent::Channels(channel) if channel.scope_addr.len() == 1 => {
                let target = self.operators.entry((channel.scope_addr[0], channel.target.0));
                target.or_default().inputs.push(channel.source.0);
            }
            TimelyEvent::Schedule(schedule) => {
                let (start, busy) = self.schedules.entry(schedule.id).or_default();
                match schedule.start_stop {
                    StartStop::Start => *start = time,
                    StartStop::Stop => *busy += time.saturating_sub(*start),
                }
            }
            _ => {}
        }
    }
}

/// Timely adds to it at the end of each step of the worker.
pub(super) struct OperatorLog(Rc<RefCell<Logged>>);

impl OperatorLog {
    /// Logs the dataflows that `worker` builds from now on, in place of any earlier log.
    pub fn start(worker: &Worker) -> Self {
        let logged = Rc::new(RefCell::new(Logged::default()));
        let own = Rc::clone(&logged);
        let mut registry = worker.log_register().expect("a worker with a clock has logs");
        registry.insert::<TimelyEventBuilder, _>("timely", move |_, events| {
            events.iter().flatten().for_each(|(time, event)| own.borrow_mut().add(*time, event));
        });
        Self(logged)
    }

    pub fn read(&self) -> Ref<'_, Logged> {
        self.0.borrow()
    }
}
