//! Gives a target group the health check and the attributes that its users ask for.

use std::collections::BTreeSet;

use super::WantedTargetGroup;
use super::draft::Draft;
use super::site::Blame;
use crate::model::target_attribute::{self, TargetAttribute};
use crate::model::{Action, Change, Forward, HealthCheck, Pairs, Tagged, TargetGroup, TargetGroupName, tags};

/// The tags that say which settings a group has. One that does not apply is empty here, and absent in AWS.
fn marks(wanted: &WantedTargetGroup, live: Option<&TargetGroup>) -> [(&'static str, String); 2] {
    let is_ours =
        |one: &&TargetAttribute| wanted.attributes.contains_key(one.key) || live.is_some_and(|it| owns(it, one));
    let ours: Vec<_> =
        target_attribute::table(wanted.spec.protocol).iter().filter(is_ours).map(|one| one.short).collect();
    [(tags::SETTINGS, wanted.variant.clone()), (tags::ATTRIBUTES, ours.join(" "))]
}

/// For the call that creates it.
pub fn first_tags(wanted: &WantedTargetGroup) -> impl Iterator<Item = (String, String)> {
    marks(wanted, None).into_iter().filter(|(_, value)| !value.is_empty()).map(|(key, value)| (key.to_owned(), value))
}

fn owns(live: &TargetGroup, attribute: &TargetAttribute) -> bool {
    live.tags.get(tags::ATTRIBUTES).is_some_and(|all| all.split(' ').any(|short| short == attribute.short))
}

pub fn is_done(draft: &Draft, name: &TargetGroupName, wanted: &WantedTargetGroup) -> bool {
    draft.target_group(name).is_some_and(|live| has_health_check(live, wanted) && due(live, wanted).is_none())
}

/// An attribute is in the tag from before it is set until after it is reset, so no crash leaves one behind.
pub fn apply(draft: &mut Draft, blame: &Blame, name: &TargetGroupName, wanted: &WantedTargetGroup) {
    let Some(live) = draft.target_group(name) else { return };
    let (is_checked, attributes) = (has_health_check(live, wanted), due(live, wanted));
    if !mark(draft, blame, name, marks(wanted, Some(live))) {
        return;
    }
    if !is_checked {
        let set = Change::SetHealthCheck { name: name.clone(), health_check: wanted.spec.health_check.clone() };
        draft.push_for(blame.clone(), set, "its health check differs");
    }
    if let Some(attributes) = attributes {
        let is_loose = |it: &Forward| it.own.contains_key(name) && it.count() > 1 && it.stickiness_seconds.is_none();
        let by_cookie = wanted.spec.protocol.is_http() && target_attribute::is_sticky(&attributes);
        if by_cookie && draft.actions().filter_map(Action::forwarding).any(is_loose) {
            draft.sticky.insert(name.clone());
            return;
        }
        let set = Change::SetTargetGroupAttributes { name: name.clone(), attributes };
        if !draft.push_for(blame.clone(), set, "its attributes differ") {
            return;
        }
    }
    mark(draft, &Blame::new(), name, marks(wanted, None));
}

fn has_health_check(live: &TargetGroup, wanted: &WantedTargetGroup) -> bool {
    let (live, wanted) = (&live.spec.health_check, &wanted.spec.health_check);
    live == wanted || *live == HealthCheck { success_codes: String::new(), ..wanted.clone() }
}

/// If any differs, all go in one call, since AWS judges them together.
fn due(live: &TargetGroup, wanted: &WantedTargetGroup) -> Option<Pairs> {
    let owned = target_attribute::table(live.spec.protocol).iter().filter(|attribute| owns(live, attribute));
    let mut all: Pairs =
        owned.map(|attribute| (attribute.key.to_owned(), attribute.default_for(&live.spec).to_owned())).collect();
    all.extend(wanted.attributes.clone());
    all.iter().any(|(key, value)| live.attributes.get(key) != Some(value)).then_some(all)
}

/// False if a step has to wait.
fn mark(draft: &mut Draft, blame: &Blame, name: &TargetGroupName, marks: [(&str, String); 2]) -> bool {
    let Some(live) = draft.target_group(name) else { return false };
    let (mut tags, mut keys) = (Pairs::new(), BTreeSet::new());
    for (key, value) in marks.into_iter().filter(|(key, value)| live.tags.get(*key).map_or("", String::as_str) != value)
    {
        match value.is_empty() {
            true => drop(keys.insert(key.to_owned())),
            false => drop(tags.insert(key.to_owned(), value)),
        }
    }
    let (resource, reason) = (|| Tagged::TargetGroup(name.clone()), "they say which of its settings are Berth's");
    (tags.is_empty() || draft.push_for(blame.clone(), Change::AddTags { resource: resource(), tags }, reason))
        && (keys.is_empty() || draft.push_for(blame.clone(), Change::RemoveTags { resource: resource(), keys }, reason))
}
