//! Switches a filter off for a while when it removes few records.

/// Each time, the filter stays off for more chunks than the time before.
#[derive(Default)]
pub(crate) struct Backoff {
    stages_to_skip: u32,
    failures: u32,
}

impl Backoff {
    pub fn is_resting(&mut self) -> bool {
        let resting = self.stages_to_skip > 0;
        self.stages_to_skip -= u32::from(resting);
        resting
    }

    pub fn judge(&mut self, paid: bool) {
        self.failures = if paid { 0 } else { (self.failures + 1).min(4) };
        self.stages_to_skip = (1 << (2 * self.failures)) - 1;
    }
}
