//! The progress bar.
//!
//! A dataflow's first stage reads its inputs, and each reducer that starts is one more stage.

use std::collections::BTreeMap;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use indicatif::{HumanBytes, ProgressStyle};

use super::Process;

/// A job that ends sooner never draws.
const TICK: Duration = Duration::from_millis(200);

/// What operators tell the bar of their process. Without a bar it holds nothing.
#[derive(Default)]
pub(crate) struct Progress(Mutex<Option<(Stages, indicatif::ProgressBar)>>);

impl Progress {
    /// Says that a source `operator` reads so many `bytes`. A pipe's are not known.
    pub fn add_input(&self, operator: usize, bytes: Option<u64>) {
        if let Some((stages, _)) = &mut *self.0.lock().unwrap() {
            stages.inputs.insert(operator, bytes);
        }
    }

    pub fn add_reducer(&self, operator: usize) {
        if let Some((stages, _)) = &mut *self.0.lock().unwrap() {
            stages.reducers.entry(operator).or_default();
        }
    }

    /// Says that a reducer `operator` starts on its `activity`, such as "sorting".
    pub fn start_reducer(&self, operator: usize, activity: &'static str) {
        if let Some((stages, bar)) = &mut *self.0.lock().unwrap() {
            if stages.reducers.insert(operator, true) == Some(false) {
                stages.activity = activity;
            }
            if stages.is_hidden() {
                bar.finish_and_clear();
            }
        }
    }
}

/// The part that a dataflow plays in its job.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum DataflowRole {
    /// It prepares for a later one, whose stages are not yet known.
    Prelude,
    #[default]
    Main,
    /// It writes its rows to the bar's own terminal.
    MainToTerminal,
}

/// A dataflow's stages. Every worker reports the same operators, so they are kept by their numbers.
#[derive(Default)]
struct Stages {
    role: DataflowRole,
    inputs: BTreeMap<usize, Option<u64>>,
    /// Whether each has started.
    reducers: BTreeMap<usize, bool>,
    /// What the latest reducer does.
    activity: &'static str,
}

/// How many bytes all processes have dealt with since the dataflow began.
#[derive(Clone, Copy, Default)]
struct Advance {
    elapsed: Duration,
    read: u64,
    /// All that the reducers which have started are to get through.
    to_reduce: u64,
    reduced: u64,
}

/// What the bar says.
#[derive(Debug, PartialEq)]
struct Line {
    stage: String,
    /// The bytes that are done and all bytes, where both are known.
    share: Option<(u64, u64)>,
    pace: String,
}

impl Stages {
    fn started(&self) -> usize {
        self.reducers.values().filter(|&&has_started| has_started).count()
    }

    /// The last stage writes the rows, and the bar must not get among those.
    fn is_hidden(&self) -> bool {
        self.role == DataflowRole::MainToTerminal && self.started() == self.reducers.len()
    }

    /// The line for `now`, in a stage that began at `start`.
    fn line(&self, start: Advance, now: Advance) -> Line {
        let input_bytes: Option<u64> = self.inputs.values().copied().sum();
        let (number, count) = (self.started() + 1, self.reducers.len() + 1);
        let has_reduced_all = number == count && count > 1;
        // For a measured activity: the bytes at the stage's start, now and at its end.
        let (activity, bytes) = if now.reduced < now.to_reduce {
            let [done, all] =
                [now.reduced, now.to_reduce].map(|own| own.saturating_sub(start.reduced));
            (self.activity, Some((0, done, Some(all))))
        } else if !has_reduced_all && input_bytes.is_none_or(|all| now.read < all) {
            ("reading", Some((start.read, now.read, input_bytes)))
        } else {
            (if number < count { "shuffling" } else { "finishing" }, None)
        };
        let stage = match self.role {
            DataflowRole::Prelude => format!("preparing: {activity}"),
            _ => format!("stage {number} of {count}: {activity}"),
        };
        let Some((first, done, all)) = bytes else {
            return Line { stage, share: None, pace: String::new() };
        };
        let seconds = (now.elapsed - start.elapsed).max(TICK).as_secs_f64();
        let rate = done.saturating_sub(first) as f64 / seconds;
        let rest = match all {
            Some(_) if rate == 0.0 => String::new(),
            Some(all) => format!(", {} left", length_of_time((all - done) as f64 / rate)),
            None => format!(", {} so far", HumanBytes(done)),
        };
        let pace = format!("{}/s{rest}", HumanBytes(rate as u64));
        Line { stage, share: all.map(|all| (done, all)), pace }
    }
}

fn length_of_time(seconds: f64) -> String {
    match seconds.ceil() as u64 {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// Draws on standard error until it is dropped, and then clears its line.
pub(crate) struct ProgressBar(Option<(Sender<()>, JoinHandle<()>)>);

impl ProgressBar {
    /// Shows the progress of the dataflow that `process` builds next.
    pub fn start(process: Arc<Process>, role: DataflowRole) -> Self {
        let stages = Stages { role, ..Stages::default() };
        *process.stages.0.lock().unwrap() = Some((stages, indicatif::ProgressBar::no_length()));
        let (began, before, (stop, stopped)) = (Instant::now(), job_bytes(&process), channel());
        let thread = std::thread::spawn(move || {
            let (mut stage, mut start, mut last) = (0, Advance::default(), Advance::default());
            while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                let bytes = job_bytes(&process);
                let [read, to_reduce, reduced] =
                    std::array::from_fn(|at| bytes[at].saturating_sub(before[at]));
                let now = Advance { elapsed: began.elapsed(), read, to_reduce, reduced };
                let shown = process.stages.0.lock().unwrap();
                if let Some((stages, bar)) = shown.as_ref().filter(|own| !own.0.is_hidden()) {
                    if stages.started() != stage {
                        (stage, start) = (stages.started(), last);
                    }
                    draw(bar, stages.line(start, now));
                }
                last = now;
            }
            if let Some((_, bar)) = process.stages.0.lock().unwrap().take() {
                bar.finish_and_clear();
            }
        });
        Self(Some((stop, thread)))
    }
}

/// The sums of [`Process::advance`] over all processes.
fn job_bytes(process: &Process) -> [u64; 3] {
    let (own, remote) = (process.advance(), process.cluster.remote_progress());
    std::array::from_fn(|at| own[at] + remote[at])
}

fn draw(bar: &indicatif::ProgressBar, Line { stage, share, pace }: Line) {
    let middle = if share.is_some() { "{wide_bar} {percent:>3}%" } else { "{spinner}" };
    let style = ProgressStyle::with_template(&format!("{stage} {middle} {pace}"));
    bar.set_style(style.expect("a stage and a pace hold no braces"));
    let (done, all) = share.unwrap_or_default();
    bar.update(|state| {
        state.set_len(all);
        state.set_pos(done);
    });
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: u64 = 1 << 20;

    fn at(seconds: u64, mibs: [u64; 3]) -> Advance {
        let [read, to_reduce, reduced] = mibs.map(|mibs| mibs * MIB);
        Advance { elapsed: Duration::from_secs(seconds), read, to_reduce, reduced }
    }

    fn stages(input_mibs: Option<u64>, reducers: &[bool]) -> Stages {
        Stages {
            role: DataflowRole::Main,
            inputs: [(0, input_mibs.map(|mibs| mibs * MIB))].into(),
            reducers: reducers.iter().copied().enumerate().collect(),
            activity: "sorting",
        }
    }

    fn text(stages: &Stages, start: Advance, now: Advance) -> String {
        let Line { stage, share, pace } = stages.line(start, now);
        let percent = share.map(|(done, all)| format!(" {}%", 100 * done / all));
        format!("{stage}{} {pace}", percent.unwrap_or_default())
    }

    #[test]
    fn each_stage_has_its_own_rate_and_time_left() {
        let start = Advance::default();
        let reading = stages(Some(1000), &[false, false]);
        assert_eq!(
            text(&reading, start, at(10, [100, 0, 0])),
            "stage 1 of 3: reading 10% 10.00 MiB/s, 1m 30s left"
        );
        assert_eq!(text(&reading, start, at(1, [0; 3])), "stage 1 of 3: reading 0% 0 B/s");
        assert_eq!(text(&reading, start, at(99, [1000, 0, 0])), "stage 1 of 3: shuffling ");

        let (last, start) = (stages(Some(1000), &[true, true]), at(200, [1000, 800, 800]));
        assert_eq!(
            text(&last, start, at(202, [1000, 1200, 900])),
            "stage 3 of 3: sorting 25% 50.00 MiB/s, 6s left"
        );
        assert_eq!(text(&last, start, at(209, [999, 1200, 1200])), "stage 3 of 3: finishing ");
    }

    #[test]
    fn a_pipe_has_a_rate_and_no_end() {
        assert_eq!(
            text(&stages(None, &[]), Advance::default(), at(4, [10, 0, 0])),
            "stage 1 of 1: reading 2.50 MiB/s, 10.00 MiB so far"
        );
    }

    #[test]
    fn the_bar_leaves_a_terminal_to_the_last_stage() {
        let is_hidden = |reducers: &[bool]| {
            Stages { role: DataflowRole::MainToTerminal, ..stages(None, reducers) }.is_hidden()
        };
        assert_eq!([&[][..], &[true, false], &[true, true]].map(is_hidden), [true, false, true]);
    }
}
