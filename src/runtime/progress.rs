//! The progress bar.

use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use indicatif::ProgressStyle;

use super::Process;

/// A job that ends sooner never draws.
const TICK: Duration = Duration::from_millis(200);

/// Draws on standard error until it is dropped, and then clears its line.
pub(crate) struct ProgressBar(Option<(Sender<()>, JoinHandle<()>)>);

impl ProgressBar {
    /// Shows the reading of `input_bytes` and then the writing. If rows go to the same terminal, it
    /// ends before they come.
    pub fn start(process: Arc<Process>, input_bytes: Option<u64>, shares_terminal: bool) -> Self {
        let (stop, stopped) = channel();
        let thread = std::thread::spawn(move || {
            let bar = indicatif::ProgressBar::no_length();
            while stopped.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                let (own, remote) = (process.advance(), process.cluster.remote_progress());
                let [read, arranged, reduced] = std::array::from_fn(|at| own[at] + remote[at]);
                if shares_terminal
                    && (reduced > 0
                        || arranged == 0
                        || Some(read) >= input_bytes.or(Some(u64::MAX)))
                {
                    bar.finish_and_clear();
                    continue;
                }
                let (template, done, all) = match input_bytes {
                    _ if reduced > 0 => {
                        ("writing {wide_bar} {percent:>3}% {elapsed}", reduced, arranged)
                    }
                    Some(all) => ("reading {wide_bar} {bytes}/{total_bytes} {elapsed}", read, all),
                    None => ("reading {spinner} {bytes} {elapsed}", read, read),
                };
                bar.set_style(
                    ProgressStyle::with_template(template).expect("the templates are valid"),
                );
                bar.update(|state| {
                    state.set_len(all);
                    state.set_pos(done);
                });
                bar.tick();
            }
            bar.finish_and_clear();
        });
        Self(Some((stop, thread)))
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
