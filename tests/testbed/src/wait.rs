//! Waiting for something to become true.

use std::fmt::Debug;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout_at};

/// Only a failing test waits this long, so it can allow for a very busy machine.
pub(crate) const LIMIT: Duration = Duration::from_secs(180);
pub(crate) const PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(400);

/// What a check returns: a `bool`, an `Option`, or a `Result` whose error says what was seen instead.
pub trait Check {
    type Value;

    fn verdict(self) -> Result<Self::Value, String>;
}

impl Check for bool {
    type Value = ();

    fn verdict(self) -> Result<(), String> {
        self.then_some(()).ok_or_else(|| "false".into())
    }
}

impl<T> Check for Option<T> {
    type Value = T;

    fn verdict(self) -> Result<T, String> {
        self.ok_or_else(|| "None".into())
    }
}

impl<T, E: Debug> Check for Result<T, E> {
    type Value = T;

    fn verdict(self) -> Result<T, String> {
        self.map_err(|error| format!("{error:?}"))
    }
}

/// Repeats `check` until it passes, and returns its value. Panics with what it last saw if it never does.
pub async fn eventually<C: Check, F: Future<Output = C>>(description: &str, check: impl FnMut() -> F) -> C::Value {
    eventually_within(LIMIT, description, check).await.unwrap_or_else(|error| panic!("{error}"))
}

/// Waits until `read` gives `wanted`.
pub async fn eventually_is<T: Debug + PartialEq<W>, W: Debug>(read: impl AsyncFn() -> T, wanted: W) {
    eventually(&format!("it is {wanted:?}"), || async {
        let found = read().await;
        if found == wanted { Ok(()) } else { Err(found) }
    })
    .await;
}

/// Like [`eventually`], with a limit of your own and no panic.
pub async fn eventually_within<C: Check, F: Future<Output = C>>(
    limit: Duration,
    description: &str,
    mut check: impl FnMut() -> F,
) -> anyhow::Result<C::Value> {
    let deadline = Instant::now() + limit;
    let (mut seen, mut pause) = ("no answer".to_owned(), PAUSE / 5);
    while let Ok(outcome) = timeout_at(deadline, check()).await {
        match outcome.verdict() {
            Ok(value) => return Ok(value),
            Err(instead) => seen = instead,
        }
        if Instant::now() >= deadline {
            break;
        }
        sleep(pause).await;
        pause = LONGEST_PAUSE.min(pause * 3 / 2);
    }
    anyhow::bail!("waited {limit:?} in vain for: {description}\nlast seen: {seen}")
}
