//! What tests wait for and assert of a running controller, and of a command that has ended.

use crate::{Berth, Output, eventually, loopback};

#[track_caller]
pub fn assert_mentions(said: impl AsRef<str>, parts: &[&str]) {
    let said = said.as_ref();
    for part in parts {
        assert!(said.contains(part), "{part:?} is missing from:\n{said}");
    }
}

#[track_caller]
pub fn assert_bad_input(output: &Output, parts: &[&str]) {
    assert_eq!((output.status, output.stdout.as_str()), (Some(2), ""), "{}", output.stderr);
    assert_mentions(&output.stderr, parts);
}

impl Berth {
    pub async fn expect_logged(&self, part: &str) {
        eventually(&format!("the log has {part:?}"), || async { self.log().contains(part) }).await;
    }

    /// The status that its HTTP port gives for a path, if it answers.
    pub async fn probe(&self, path: &str) -> Option<u16> {
        let client = loopback::client([]).build().expect("cannot make an HTTP client");
        Some(client.get(self.http_url() + path).send().await.ok()?.status().as_u16())
    }

    pub async fn expect_ready(&self) {
        eventually("the controller is ready", || async { self.probe("/readyz").await == Some(200) }).await;
    }
}
