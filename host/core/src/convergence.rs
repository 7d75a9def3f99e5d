//! Times each change of a claim, from the pass that records it to the pass that finds it done.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use crate::model::{ClaimId, Config, LoadBalancerId, PlacementSpec, Records, Time};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Work {
    /// Until it has an address.
    Create,
    /// Until AWS holds the new configuration.
    Edit,
    /// Until it has the new address. The drain comes after.
    Move,
    /// Until its routes are gone.
    Remove,
}

impl Work {
    pub const ALL: [Self; 4] = [Self::Create, Self::Edit, Self::Move, Self::Remove];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Edit => "edit",
            Self::Move => "move",
            Self::Remove => "remove",
        }
    }

    fn of(spec: &PlacementSpec) -> Option<Self> {
        match (&spec.load_balancer, &spec.published) {
            (None, _) => (!spec.leaving.is_empty() && spec.ride.is_none()).then_some(Self::Remove),
            (Some(_), None) => Some(Self::Create),
            (Some(at), Some(published)) if at != published => Some(Self::Move),
            (Some(_), Some(_)) => spec.applying.is_some().then_some(Self::Edit),
        }
    }
}

/// It holds only the claims with work under way, and need not survive a restart.
#[derive(Debug, Default)]
pub struct Stopwatch(BTreeMap<ClaimId, UnderWay>);

#[derive(Debug)]
struct UnderWay {
    work: Work,
    since: Time,
    from: Option<LoadBalancerId>,
    aim: Option<Arc<Config>>,
}

impl Stopwatch {
    /// Gives the work that these records show to be done, and how long it took. What was rejected or withdrawn is not.
    pub fn note(&mut self, records: &Records, now: Time) -> Vec<(Work, Duration)> {
        let spec = |id: &ClaimId| records.placements.get(id).map(|placement| &placement.spec);
        let ended = self.0.extract_if(.., |id, was| spec(id).and_then(Work::of) != Some(was.work));
        let done = ended.filter(|(id, was)| was.is_done(spec(id))).map(|(_, was)| (was.work, now.since(was.since)));
        let done = done.collect();
        for (id, placement) in &records.placements {
            let Some(work) = Work::of(&placement.spec) else { continue };
            let begun = || UnderWay { work, since: now, from: placement.spec.published.clone(), aim: None };
            self.0.entry(id.clone()).or_insert_with(begun).aim.clone_from(&placement.spec.applying);
        }
        done
    }

    /// When the oldest work that is still under way began.
    pub fn oldest(&self) -> Option<Time> {
        self.0.values().map(|one| one.since).min()
    }
}

impl UnderWay {
    fn is_done(&self, spec: Option<&PlacementSpec>) -> bool {
        match (self.work, spec) {
            (Work::Remove, _) => spec.is_none_or(|spec| !spec.holds_routes()),
            (_, None) => false,
            (Work::Edit, Some(spec)) => spec.accepted == self.aim,
            (Work::Create | Work::Move, Some(spec)) => spec.published.is_some() && spec.published != self.from,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Placement;

    fn config(order: i32) -> Option<Arc<Config>> {
        Some(Arc::new(Config { order, ..Config::default() }))
    }

    /// Shows one claim's records at each second from 0, and gives the work done, with its seconds.
    fn timed(specs: &[&PlacementSpec]) -> Vec<(Work, u64)> {
        let (mut watch, mut done) = (Stopwatch::default(), Vec::new());
        for (second, spec) in (0..).zip(specs) {
            let placement = Arc::new(Placement { spec: (*spec).clone(), ..Placement::default() });
            let records =
                Records { placements: [("Ingress/a/b".into(), placement)].into_iter().collect(), ..Records::default() };
            done.extend(watch.note(&records, Time::from_seconds(second)));
        }
        assert_eq!(watch.oldest(), None);
        done.into_iter().map(|(work, took)| (work, took.as_secs())).collect()
    }

    fn served(at: &str, order: i32) -> PlacementSpec {
        let at = Some(LoadBalancerId::from(at));
        PlacementSpec { load_balancer: at.clone(), published: at, accepted: config(order), ..PlacementSpec::default() }
    }

    #[test]
    fn an_edit_that_is_taken_back_has_not_converged() {
        let (old, new) = (served("a", 1), served("a", 2));
        let editing = PlacementSpec { applying: config(2), ..old.clone() };
        assert_eq!(timed(&[&old, &editing, &editing, &new]), [(Work::Edit, 2)]);
        assert_eq!(timed(&[&old, &editing, &old]), []);
    }

    #[test]
    fn a_move_that_is_called_off_is_no_move() {
        let (old, new) = (served("a", 1), served("b", 1));
        let moving = PlacementSpec { load_balancer: new.load_balancer.clone(), ..old.clone() };
        assert_eq!(timed(&[&old, &moving, &moving, &moving, &new]), [(Work::Move, 3)]);
        assert_eq!(timed(&[&old, &moving, &old]), []);
    }
}
