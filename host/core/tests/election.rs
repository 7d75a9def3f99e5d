//! When a replica takes, renews and gives up the Lease.

use std::time::Duration;

use berth_core::election::{Candidate, Move, Sighting, Timing};

fn at(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

fn candidate() -> Candidate {
    Candidate::new("us".into(), Timing { duration: at(15), renew_deadline: at(10), renew_interval: at(2) })
}

fn lease(holder: &str, version: u32) -> Sighting {
    let holder = Some(holder.to_owned()).filter(|holder| !holder.is_empty());
    Sighting { holder, duration: Some(at(30)), version: version.to_string() }
}

#[test]
fn a_lease_that_is_absent_released_or_ours_is_taken_at_once() {
    assert_eq!(candidate().see(None, at(0)), Move::Hold);
    for holder in ["", "us"] {
        let mut standby = candidate();
        assert_eq!(standby.see(Some(&lease("them", 1)), at(0)), Move::Wait(at(4)));
        assert_eq!(standby.see(Some(&lease(holder, 2)), at(1)), Move::Hold);
    }
}

#[test]
fn a_standby_waits_the_holders_duration_from_when_it_last_saw_a_change() {
    let mut standby = candidate();
    assert_eq!(standby.see(Some(&lease("them", 1)), at(100)), Move::Wait(at(104)));
    assert_eq!(standby.see(Some(&lease("them", 2)), at(200)), Move::Wait(at(204)));
    assert_eq!(standby.see(Some(&lease("them", 2)), at(229)), Move::Wait(at(230)));
    assert_eq!(standby.see(Some(&lease("them", 2)), at(230)), Move::Hold);
}

#[test]
fn a_standby_waits_as_long_after_the_lease_is_deleted() {
    let mut standby = candidate();
    standby.see(Some(&lease("them", 1)), at(0));
    assert_eq!(standby.see(None, at(20)), Move::Wait(at(24)));
    assert_eq!(standby.see(None, at(49)), Move::Wait(at(50)));
    assert_eq!(standby.see(None, at(50)), Move::Hold);
}

#[test]
fn after_an_outage_the_leader_gets_the_first_try() {
    let mut standby = candidate();
    standby.see(Some(&lease("them", 1)), at(0));
    standby.failed(at(100));
    assert_eq!(standby.see(Some(&lease("them", 1)), at(101)), Move::Wait(at(104)));
    assert_eq!(standby.see(Some(&lease("them", 1)), at(104)), Move::Hold);
}

#[test]
fn a_leader_renews_however_late_unless_another_may_have_led() {
    let mut leader = candidate();
    assert_eq!(leader.held(at(5)), at(15));
    assert_eq!(leader.see(Some(&lease("us", 1)), at(6)), Move::Wait(at(7)));
    assert_eq!(leader.see(Some(&lease("us", 1)), at(1000)), Move::Hold);
    assert_eq!(leader.see(None, at(14)), Move::Hold);
    assert_eq!(leader.see(None, at(15)), Move::GiveUp);
    for holder in ["them", ""] {
        assert_eq!(leader.see(Some(&lease(holder, 2)), at(6)), Move::GiveUp);
    }
}
