//! The rate budget against AWS's buckets, on the simulated clock.

use std::time::Duration;

use berth_aws::{Account, AccountSettings, Aws, AwsSettings, ConnectError};
use berth_core::model::*;
use berth_simulator::Config;
use futures::future::{join_all, try_join_all};
use tokio::time::Instant;

use crate::fixture::*;
use crate::targets::{pod, web};

async fn throttling() -> Fixture {
    let f = Fixture::with(Config::like_aws(), AwsSettings::default()).await;
    f.build().await;
    pass(60).await;
    f
}

fn throttled(f: &Fixture) -> usize {
    f.simulator.calls().iter().filter(|call| call.error_code() == Some("Throttling")).count()
}

/// Makes one target group in each of so many lanes, side by side.
async fn create_groups(account: &Account, prefix: &str, count: usize) {
    let each = (0..count).map(|n| async move {
        let key = format!("{prefix}{n}");
        account.execute(&Lane::LoadBalancer(key.as_str().into()), &create_group(&key, TargetType::Ip)).await
    });
    try_join_all(each).await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn writes_go_as_fast_as_aws_allows_and_none_is_throttled() {
    let f = throttling().await;
    let start = Instant::now();
    create_groups(&f.account, "a", 110).await;
    let floor = Duration::from_secs((110 - 20) / 3);
    assert!(start.elapsed() < floor.mul_f64(1.1), "{:?}", start.elapsed());
    assert_eq!(throttled(&f), 0);
}

#[tokio::test(start_paused = true)]
async fn targets_do_not_wait_behind_writes_and_reads() {
    let f = throttling().await;
    let arn = web(&f);
    let pods = async {
        for n in 1..=30 {
            tokio::time::sleep(Duration::from_millis(250)).await;
            let start = Instant::now();
            f.account.register(&arn, &[pod(&format!("10.0.64.{n}"))]).await.unwrap();
            assert!(start.elapsed() < Duration::from_millis(100), "{:?}", start.elapsed());
        }
    };
    tokio::join!(pods, create_groups(&f.account, "a", 60), join_all((0..100).map(|_| f.account.targets(&arn))));
    assert_eq!(throttled(&f), 0);
}

#[tokio::test(start_paused = true)]
async fn an_edit_does_not_wait_behind_a_sweep() {
    let f = throttling().await;
    f.watch().await;
    f.simulator.configure(|config| config.delays.provisioning = Duration::ZERO);
    for n in 0..40 {
        let (name, lane) = (format!("more-{n}"), Lane::LoadBalancer(format!("more-{n}").into()));
        f.account.execute(&lane, &create_load_balancer(&f.network, &name, &[])).await.unwrap();
    }
    f.calls();
    while f.simulator.calls().iter().filter(|call| call.action == "DescribeListeners").count() < 15 {
        pass(1).await;
    }
    let start = Instant::now();
    f.run(&[create_rule(3), create_rule(4), create_rule(5)]).await;
    assert!(start.elapsed() < Duration::from_millis(200), "{:?}", start.elapsed());
    assert_eq!(throttled(&f), 0);
}

#[tokio::test(start_paused = true)]
async fn writes_get_through_when_another_user_draws_on_the_account() {
    let f = throttling().await;
    let aws = connect(&f.simulator, &AwsSettings::default()).await;
    let other = Account::new(aws, installation(), f.network.clone(), AccountSettings::default());
    tokio::join!(create_groups(&f.account, "a", 50), create_groups(&other, "b", 50));
    assert_ne!(throttled(&f), 0);
    assert_eq!(f.simulator.target_groups().len(), 101);
}

#[tokio::test(start_paused = true)]
async fn the_rate_falls_while_another_user_takes_a_share_and_rises_again_after() {
    let f = throttling().await;
    let rate = AwsSettings { calls_per_second: 5.0, ..AwsSettings::default() };
    let other = Account::new(connect(&f.simulator, &rate).await, installation(), f.network.clone(), Default::default());
    let start = Instant::now();
    let own = async {
        create_groups(&f.account, "a", 300).await;
        start.elapsed()
    };
    let (took, ()) = tokio::join!(own, create_groups(&other, "b", 300));
    // Half of AWS's three writes a second are left.
    assert!(throttled(&f) < 45 && took < Duration::from_secs(200), "{} in {took:?}", throttled(&f));

    pass(120).await;
    let start = Instant::now();
    create_groups(&f.account, "c", 110).await;
    assert!(start.elapsed() < Duration::from_secs((110 - 20) / 3).mul_f64(1.1), "{:?}", start.elapsed());
}

#[tokio::test(start_paused = true)]
async fn the_rate_can_be_capped_but_not_to_nonsense() {
    let rate = |calls_per_second| AwsSettings { calls_per_second, ..AwsSettings::default() };
    let f = Fixture::with(Config::instant(), rate(0.5)).await;
    let start = Instant::now();
    create_groups(&f.account, "a", 4).await;
    assert!(start.elapsed() >= Duration::from_secs(19), "{:?}", start.elapsed());

    let config = f.simulator.sdk_loader().load().await;
    for bad in [0.0, -1.0, f64::NAN, f64::INFINITY] {
        assert!(matches!(Aws::from_config(&config, &rate(bad)), Err(ConnectError::BadRate(_))));
    }
}
