//! Passes a policy's log lines on, bounded and made harmless.

const MAX_TEXT_BYTES: usize = 1024;

/// Shortens text from a policy, and escapes what could forge a log line or steer a terminal.
pub(crate) fn tame(text: &str) -> String {
    let mut tamed = String::new();
    for character in text.chars() {
        if tamed.len() >= MAX_TEXT_BYTES {
            return tamed + "...";
        }
        match character {
            '"' | '\'' | '\\' => tamed.push(character),
            _ => tamed.extend(character.escape_debug()),
        }
    }
    tamed
}

/// The lines of one call.
pub(crate) struct Log {
    limit: usize,
    lines: Vec<(String, String)>,
    dropped: usize,
    /// The last line, if it is an error. A guest's runtime says there why it is about to trap.
    pub last_words: Option<String>,
}

impl Log {
    pub fn new(limit: usize) -> Self {
        Self { limit, lines: Vec::new(), dropped: 0, last_words: None }
    }

    pub fn push(&mut self, level: &str, message: &str) {
        self.last_words = (level == "error").then(|| tame(message));
        if self.lines.len() < self.limit {
            self.lines.push((tame(level), tame(message)));
        } else {
            self.dropped += 1;
        }
    }

    pub fn emit(&self, policy: &str) {
        for (level, line) in &self.lines {
            match level.as_str() {
                "debug" => tracing::debug!(target: "berth::policy", policy, "{line}"),
                "warn" => tracing::warn!(target: "berth::policy", policy, "{line}"),
                "error" => tracing::error!(target: "berth::policy", policy, "{line}"),
                _ => tracing::info!(target: "berth::policy", policy, "{line}"),
            }
        }
        if self.dropped > 0 {
            tracing::warn!(target: "berth::policy", policy, "dropped {} more lines from one call", self.dropped);
        }
    }
}
