//! Promise 1: what is left of the account without Berth's own resources and entries never changes.
//!
//! A resource that is made without its tag shows as a change too, as promise 7 wants.

use std::collections::BTreeSet;

use berth_simulator::{Call, RecordType, Snapshot, Tags};

use super::{Promise, Violation};

/// The UID of `kube-system`, which is the first object, and the controller id.
const INSTALLATION: &str = "00000000-0000-4000-8000-000000000000/berth";
const TAG: &str = "berth.dev/installation";
const MARKERS: [(&str, &str); 2] = [("_berth.", ""), ("_berth-wildcard.", "*.")];

pub fn is_ours(tags: &Tags) -> bool {
    tags.get(TAG).is_some_and(|id| id == INSTALLATION)
}

pub struct Ownership {
    /// After the last write.
    pub snapshot: Snapshot,
    foreign: Snapshot,
}

impl Ownership {
    /// The tag that someone else puts on Berth's load balancers.
    pub const FOREIGN_TAG: &str = "audited";

    pub fn new(snapshot: Snapshot) -> Self {
        Self { foreign: foreign_part(&snapshot), snapshot }
    }

    pub fn check(&mut self, call: &Call, snapshot: Snapshot) -> Result<(), Violation> {
        let before = std::mem::replace(self, Self::new(snapshot));
        let (old, new) = (&before.foreign, &self.foreign);
        let broken = |what: String| Err(Violation::new(Promise::OnlyWhatIsOurs, what));
        // No snapshot shows them, and none is Berth's: no claim here has a TLS Secret.
        if call.action.ends_with("Certificate") {
            return broken("someone else's certificate is written to".to_owned());
        }
        if old != new {
            return broken(format!("others' resources differ: {}", difference(old, new)));
        }
        let tagged = before.snapshot.load_balancers.iter().filter(|old| old.tags.contains_key(Self::FOREIGN_TAG));
        let mut survivors = tagged.filter_map(|old| self.snapshot.load_balancers.iter().find(|new| new.arn == old.arn));
        match survivors.find(|new| !new.tags.contains_key(Self::FOREIGN_TAG)) {
            Some(stripped) => broken(format!("{} has lost someone else's tag", stripped.name)),
            None => Ok(()),
        }
    }

    /// What the account still holds of Berth's, if anything.
    pub fn remains(&self) -> Option<String> {
        (self.snapshot != self.foreign).then(|| difference(&self.foreign, &self.snapshot))
    }
}

fn foreign_part(all: &Snapshot) -> Snapshot {
    let mut rest = all.clone();
    let mark = format!("{TAG}={INSTALLATION}");
    rest.load_balancers.retain(|one| !is_ours(&one.tags));
    rest.target_groups.retain(|one| !is_ours(&one.tags));
    rest.security_groups.retain(|one| !is_ours(&one.tags));
    let groups: BTreeSet<_> = rest.target_groups.iter().map(|group| &group.arn).collect();
    rest.targets.retain(|(group, ..)| groups.contains(group));
    for group in &mut rest.security_groups {
        group.rules.retain(|rule| rule.description.as_ref() != Some(&mark));
    }
    for group in &mut rest.auto_scaling_groups {
        group.target_groups.retain(|arn| groups.contains(arn));
    }
    for zone in &mut rest.hosted_zones {
        let markers = zone.records.iter().filter(|it| it.kind == RecordType::Txt && it.values.concat().contains(&mark));
        let host = |name: &str| MARKERS.iter().find_map(|(from, to)| Some(format!("{to}{}", name.strip_prefix(from)?)));
        let ours: BTreeSet<_> = markers.flat_map(|it| [Some(it.name.clone()), host(&it.name)]).flatten().collect();
        zone.records.retain(|record| !ours.contains(&record.name));
    }
    rest
}

fn difference(old: &Snapshot, new: &Snapshot) -> String {
    let (old, new) = (format!("{old:#?}"), format!("{new:#?}"));
    let diff = similar::TextDiff::from_lines(&old, &new);
    let changes = diff.iter_all_changes().filter(|change| change.tag() != similar::ChangeTag::Equal);
    changes.take(8).map(|change| format!("{}{} ", change.tag(), change.value().trim())).collect()
}
