//! Times what the planner waits for before it can begin, so that a long wait is never a silent one.

use std::collections::BTreeMap;
use std::time::Duration;

use tokio::time::Instant;

const PATIENCE: Duration = Duration::from_secs(10);

/// When each wait began, and whether it has been logged.
#[derive(Default)]
pub struct Waits(BTreeMap<&'static str, (Instant, bool)>);

impl Waits {
    /// Whether this wait has lasted long. Its message is then logged, once.
    pub fn is_long(&mut self, message: &'static str) -> bool {
        let (since, logged) = self.0.entry(message).or_insert_with(|| (Instant::now(), false));
        if !*logged && since.elapsed() >= PATIENCE {
            tracing::info!("{message}");
            *logged = true;
        }
        *logged
    }

    pub fn end(&mut self) {
        self.0.clear();
    }
}
