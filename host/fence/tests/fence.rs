//! The fence, under paused time.

use std::time::Duration;

use berth_fence::{Fence, Stopped};
use tokio::time::{Instant, sleep};

const SECOND: Duration = Duration::from_secs(1);

fn open_for(seconds: u32) -> Fence {
    let fence = Fence::default();
    fence.open_until(Instant::now() + SECOND * seconds);
    fence
}

async fn forbidden() {
    panic!("the write was made");
}

#[tokio::test(start_paused = true)]
async fn a_write_starts_only_within_a_term() {
    assert_eq!(Fence::default().pass(forbidden()).await, Err(Stopped::Unsent));
    let fence = open_for(10);
    assert_eq!(fence.pass(async { 1 }).await, Ok(1));
    sleep(SECOND * 10).await;
    assert_eq!(fence.pass(forbidden()).await, Err(Stopped::Unsent));
    fence.open_until(Instant::now() + SECOND);
    assert_eq!(fence.pass(async { 2 }).await, Ok(2));
    fence.shut();
    assert_eq!(fence.pass(forbidden()).await, Err(Stopped::Unsent));
}

#[tokio::test(start_paused = true)]
async fn a_write_goes_no_further_once_the_term_is_over() {
    let (fence, began) = (open_for(10), Instant::now());
    let slow_to_connect = async {
        sleep(SECOND * 10).await;
        forbidden().await;
    };
    assert_eq!(fence.pass(slow_to_connect).await, Err(Stopped::Abandoned));
    assert_eq!(began.elapsed(), SECOND * 10);
}

#[tokio::test(start_paused = true)]
async fn a_renewal_lets_a_slow_write_end() {
    let fence = open_for(10);
    let renew = async {
        sleep(SECOND * 9).await;
        fence.open_until(Instant::now() + SECOND * 10);
    };
    assert_eq!(tokio::join!(fence.pass(sleep(SECOND * 15)), renew).0, Ok(()));
}

#[tokio::test(start_paused = true)]
async fn a_drain_waits_for_the_writes_under_way_and_lets_none_start() {
    let (fence, began) = (open_for(10), Instant::now());
    let drain = async {
        sleep(SECOND).await;
        (fence.drain().await, began.elapsed())
    };
    let late = async {
        sleep(SECOND * 2).await;
        fence.pass(forbidden()).await
    };
    let outcomes = tokio::join!(fence.pass(sleep(SECOND * 3)), drain, late);
    assert_eq!(outcomes, (Ok(()), (true, SECOND * 3), Err(Stopped::Unsent)));
}

#[tokio::test(start_paused = true)]
async fn a_drain_fails_if_a_write_outlasts_the_term() {
    let fence = open_for(10);
    let drain = async {
        sleep(SECOND).await;
        fence.drain().await
    };
    assert_eq!(tokio::join!(fence.pass(sleep(SECOND * 30)), drain), (Err(Stopped::Abandoned), false));
}
