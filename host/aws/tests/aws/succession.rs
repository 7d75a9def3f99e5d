//! Writes behind a fence, and the inventory of a replica that takes over.

use std::collections::BTreeSet;
use std::time::Duration;

use berth_aws::{Account, AccountSettings, AwsSettings};
use berth_core::model::*;
use berth_fence::Fence;
use berth_simulator::Fault;
use futures::future::join_all;
use tokio::time::{Instant, sleep, timeout};

use crate::fixture::*;

/// With AWS's own rate limits.
async fn replica(f: &Fixture, fence: &Fence) -> Account {
    let aws = connect(&f.simulator, &AwsSettings::default()).await.behind(fence.clone());
    Account::new(aws, installation(), f.network.clone(), AccountSettings::default())
}

fn open_for(duration: Duration) -> Fence {
    let fence = Fence::default();
    fence.open_until(Instant::now() + duration);
    fence
}

async fn standby(f: &Fixture) -> Account {
    let account = replica(f, &Fence::default()).await;
    account.stand_by();
    timeout(SWEEP / 2, account.watch()).await.unwrap_err();
    account
}

fn take_over(account: &Account) {
    account.take_over();
    let account = account.clone();
    tokio::spawn(async move { account.watch().await });
}

async fn until_read(account: &Account) {
    while account.inventory().is_unread(false, false) {
        sleep(Duration::from_millis(10)).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_that_waits_for_the_rate_budget_is_not_sent_after_the_term() {
    let (f, term) = (Fixture::new().await, Duration::from_secs(2));
    let account = replica(&f, &open_for(term)).await;
    let create = async |number: u32| {
        let key = format!("g{number}");
        account.execute(&Lane::LoadBalancer(key.as_str().into()), &create_group(&key, TargetType::Ip)).await
    };
    let failures: Vec<_> = join_all((0..60).map(create)).await.into_iter().filter_map(Result::err).collect();

    let writes = f.simulator.writes();
    assert!(writes.len() > 19 && writes.iter().all(|call| call.time <= writes[0].time + term), "{writes:?}");
    assert_eq!(failures.len(), 60 - writes.len());
    assert!(failures.iter().all(|failure| failure.code == "NotLeading" && !failure.rejected));
    account.read_all().await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_throttled_write_is_not_repeated_after_the_term() {
    let f = Fixture::new().await;
    let fence = open_for(SWEEP);
    let account = replica(&f, &fence).await;
    f.simulator.inject(Fault::error("CreateTargetGroup", "Throttling").times(1));
    f.simulator.observe(move |_, _| fence.open_until(Instant::now() + Duration::from_millis(50)));
    let failure = account.execute(&lane(), &create_group("web", TargetType::Ip)).await.unwrap_err();
    assert_eq!((&*failure.code, f.simulator.writes().len()), ("NotLeading", 1));
}

#[tokio::test(start_paused = true)]
async fn a_takeover_finds_what_the_last_leader_made_and_attached_to_nothing() {
    let f = Fixture::serving().await;
    let account = standby(&f).await;
    let tag = Change::AddTags { resource: Tagged::Rule(80, 1), tags: pairs(&[("team", "shop")]) };
    f.run(&[create_group("unused", TargetType::Ip), create_rule(3), tag]).await;
    let another = create_load_balancer(&f.network, "back", &[]);
    f.account.execute(&Lane::LoadBalancer("back".into()), &another).await.unwrap();
    f.account.read_all().await.unwrap();

    take_over(&account);
    until_read(&account).await;
    assert_eq!(account.inventory().holdings, f.account.inventory().holdings);
}

#[tokio::test(start_paused = true)]
async fn a_standby_reads_what_the_leader_is_changing_but_not_at_once() {
    let f = Fixture::serving().await;
    let account = standby(&f).await;
    watch(&account).await;
    f.run(&[create_rule(3)]).await;
    f.calls();
    for _ in 0..20 {
        account.follow_leader([&id()]);
        pass(1).await;
    }
    assert_eq!(f.calls(), [""; 0]);
    pass(20).await;
    assert_eq!(account.inventory().holdings, f.account.inventory().holdings);
}

/// The time is what the rate budget takes, since the simulator answers at once.
#[tokio::test(start_paused = true)]
async fn of_a_thousand_routes_those_of_one_load_balancer_are_read_within_a_second() {
    let f = Fixture::new().await;
    let ids: Vec<LoadBalancerId> = (0..10).map(|number| format!("lb-{number}").into()).collect();
    for id in &ids {
        let listener = Change::CreateListener { port: 80, spec: http(not_found()), tags: Pairs::new() };
        let routes = (1..=100).flat_map(|priority| {
            let key = format!("{id}-{priority}");
            let (matcher, action) = (matcher(&[], &[&format!("/{priority}")]), Action::forward(&group(&key)));
            let rule = Change::CreateRule { port: 80, priority, matcher, action, tags: Pairs::new() };
            [create_group(&key, TargetType::Ip), rule]
        });
        for change in [create_load_balancer(&f.network, id.as_str(), &[]), listener].into_iter().chain(routes) {
            f.account.execute(&Lane::LoadBalancer(id.clone()), &change).await.unwrap();
        }
    }
    let account = standby(&f).await;
    let touched = &ids[7];
    f.account
        .execute(&Lane::LoadBalancer(touched.clone()), &Change::DeleteRule { port: 80, priority: 5 })
        .await
        .unwrap();

    let began = Instant::now();
    take_over(&account);
    until_read(&account).await;
    account.verify(&BTreeSet::from([touched.clone()]));
    until_read(&account).await;
    assert!(began.elapsed() < Duration::from_secs(1), "{:?}", began.elapsed());
    let inventory = account.inventory();
    assert_eq!(inventory.holdings[touched].load_balancer.as_ref().unwrap().listeners[&80].rules.len(), 99);
    assert_eq!(inventory.inherited.len(), 9);
    assert!(!inventory.holds_everything());

    pass(SWEEP.as_secs()).await;
    assert!(account.inventory().holds_everything());
}
