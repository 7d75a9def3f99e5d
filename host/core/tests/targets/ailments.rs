//! A target group with no healthy target is reported once that has lasted, and no longer than it does.

use berth_core::model::{TargetReport, TargetState};

use crate::world::{POLL, World};

/// Whether each ailment lasts.
fn ailments(world: &World) -> Vec<bool> {
    world.last.report.ailments.values().map(|ailment| ailment.lasts).collect()
}

fn found_unhealthy() -> World {
    let mut world = World::with_pods([1, 2]);
    world.settle();
    world.set_health("web", TargetState::Unhealthy);
    world.wait(240);
    assert_eq!(ailments(&world), [false]);
    world
}

#[test]
fn a_service_has_a_minute_to_get_a_ready_pod() {
    let mut world = World::with_pods([]);
    world.wait(59);
    assert_eq!(ailments(&world), [false]);
    world.wait(1);
    assert_eq!(ailments(&world), [true]);
    world.pod("web", 1);
    world.settle();
    assert_eq!(ailments(&world), [false; 0]);
}

#[test]
fn a_group_that_gets_no_requests_may_be_empty() {
    let mut world = World::with_pods([]);
    world.stop_using("web");
    world.wait(600);
    assert_eq!(ailments(&world), [false; 0]);
}

#[test]
fn one_bad_reading_is_not_reported() {
    let mut world = found_unhealthy();
    world.set_health("web", TargetState::Healthy);
    for _ in 0..60 {
        world.wait(1);
        assert!(!ailments(&world).contains(&true));
    }
    assert_eq!(ailments(&world), [false; 0]);
}

#[test]
fn a_second_bad_reading_is_and_further_ones_come_ever_more_seldom() {
    let mut world = found_unhealthy();
    assert_eq!(world.wait(60).len(), 1);
    assert_eq!(ailments(&world), [true]);
    assert_eq!([60, 119, 1].map(|seconds| world.wait(seconds).len()), [1, 0, 1]);
}

#[test]
fn a_new_pod_ends_it_only_by_turning_healthy() {
    let mut world = found_unhealthy();
    world.wait(60);
    world.pod("web", 3);
    world.settle();
    assert_eq!(ailments(&world), [true]);
    world.set_health("web", TargetState::Healthy);
    world.wait(60);
    assert_eq!(ailments(&world), [false; 0]);
}

#[test]
fn an_outage_of_every_backend_takes_few_reads_and_what_is_reported_is_read_first() {
    let mut world = World::new();
    let names = Vec::from_iter((0..100).map(|number| format!("web{number}")));
    names.iter().zip(100..).for_each(|(name, pod)| world.backend(name, 8080, [pod]));
    world.wait(10);
    names.iter().for_each(|name| world.set_health(name, TargetState::Unhealthy));
    world.restart();
    world.wait(2 * POLL + 59);
    assert_eq!(ailments(&world), [false; 100]);

    assert_eq!(world.wait(60).len(), 15, "one in four seconds, from a minute after the first read");
    assert_eq!(ailments(&world).iter().filter(|lasts| **lasts).count(), 15);
    names.iter().for_each(|name| world.set_health(name, TargetState::Healthy));
    world.wait(120);
    assert!(!ailments(&world).contains(&true));
}

#[test]
fn the_planner_is_woken_once_it_lasts_and_when_it_changes_or_ends() {
    let mut world = found_unhealthy();
    let (well, doubtful) = (TargetReport::default(), world.last.report.clone());
    world.wait(60);
    let sure = &world.last.report;
    assert!(!doubtful.is_news_after(&well) && !sure.is_news_after(sure));
    assert!(sure.is_news_after(&doubtful) && well.is_news_after(sure) && well.is_news_after(&doubtful));
    let mut reworded = doubtful.clone();
    reworded.ailments.values_mut().for_each(|ailment| ailment.message.push_str(", on another path"));
    assert!(reworded.is_news_after(&doubtful));
}
