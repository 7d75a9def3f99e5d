//! Paused time, and a date that follows it.

use std::cell::Cell;
use std::time::{Duration, SystemTime};

use berth_core::model::Time;
use tokio::runtime::{Builder, RngSeed};
use tokio::time::Instant;

/// The first of January 2030.
const FIRST_DAY: Duration = Duration::from_secs(1_893_456_000);
/// Time stands still while any task can run, so a loop that never rests would hang the test.
const MOST_LOOKS_AT_ONE_INSTANT: u32 = 50_000;

thread_local! {
    static START: Cell<Option<Instant>> = const { Cell::new(None) };
    static LOOKS: Cell<(Duration, u32)> = const { Cell::new((Duration::ZERO, 0)) };
}

/// Runs it on this thread, with every source of randomness seeded.
pub fn simulate<T>(seed: u64, run: impl Future<Output = T>) -> T {
    fastrand::seed(seed);
    let mut builder = Builder::new_current_thread();
    builder.enable_time().start_paused(true).rng_seed(RngSeed::from_bytes(&seed.to_le_bytes()));
    builder.build().expect("a runtime without I/O can always be built").block_on(async {
        START.set(Some(Instant::now()));
        LOOKS.take();
        run.await
    })
}

/// Since the simulation began.
pub fn now() -> Duration {
    START.get().map(|start| start.elapsed()).unwrap_or_default()
}

pub fn first_day() -> SystemTime {
    SystemTime::UNIX_EPOCH + FIRST_DAY
}

pub fn date() -> Time {
    let (now, (before, looks)) = (now(), LOOKS.get());
    LOOKS.set((now, if now == before { looks + 1 } else { 0 }));
    assert!(looks < MOST_LOOKS_AT_ONE_INSTANT || now != before, "a loop of the controller never rests");
    (first_day() + now).into()
}

pub const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub const fn minutes(count: u64) -> Duration {
    seconds(60 * count)
}
