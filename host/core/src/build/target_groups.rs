//! Creates and deletes target groups, and attaches the proxy's to Auto Scaling groups.

use super::draft::Draft;
use super::site::{Blame, Site};
use super::{Layout, WantedTargetGroup, tagging, tuning};
use crate::model::{
    AddressType, Arn, AutoScalingGroup, Backend, Change, ClaimId, IpFamily, Pairs, TargetGroupName, tags,
};

pub fn tags_of(site: &Site, name: &TargetGroupName, wanted: &WantedTargetGroup) -> Pairs {
    let asked = tagging::of_target_group(site, name, &wanted.backend);
    let mut all = site.tags_over(asked, [(tags::BACKEND, &wanted.backend.to_string())]);
    all.extend((!wanted.node_labels.is_empty()).then(|| (tags::NODE_LABELS.to_owned(), wanted.node_labels.clone())));
    all
}

pub fn prepare(draft: &mut Draft, site: &Site) {
    for (name, wanted) in &site.wanted.target_groups {
        let WantedTargetGroup { spec, backend, .. } = wanted;
        let blame = blame(site, name);
        if draft.target_group(name).is_none() {
            let tags = tags_of(site, name, wanted).into_iter().chain(tuning::first_tags(wanted)).collect();
            let create = Change::CreateTargetGroup { name: name.clone(), spec: spec.clone(), tags };
            draft.push_for(blame.clone(), create, format!("requests go to {backend}"));
        }
        tuning::apply(draft, &blame, name, wanted);
        let lacks_ipv6 = draft.load_balancer().is_some_and(|live| live.address_type == AddressType::Ipv4);
        let is_fit = tuning::is_done(draft, name, wanted) && !(lacks_ipv6 && spec.ip_family == IpFamily::V6);
        if !is_fit && !draft.is_in_use(name) {
            draft.unready.insert(name.clone());
        }
        if *backend == Backend::Nodes {
            attach(draft, name);
        }
    }
}

fn uses(layout: &Layout, claim: &ClaimId, name: &TargetGroupName) -> bool {
    layout.members.get(claim).is_some_and(|standing| standing.target_groups.contains(name))
}

fn blame(site: &Site, name: &TargetGroupName) -> Blame {
    let is_same = site.accepted().target_groups.get(name) == site.wanted.target_groups.get(name);
    let users = site.users_of(name);
    site.blame_claims(|claim| users.contains(claim) && !(is_same && uses(site.accepted(), claim, name)))
}

/// Whether each target group of this claim has the settings that it asks for.
pub fn are_tuned(draft: &Draft, site: &Site, claim: &ClaimId) -> bool {
    let names = site.wanted.members.get(claim).into_iter().flat_map(|standing| &standing.target_groups);
    let mut own = names.filter_map(|name| site.wanted.target_groups.get_key_value(name));
    own.all(|(name, wanted)| tuning::is_done(draft, name, wanted))
}

/// The worker groups that should have this target group and lack it. Target sync registers the instances of those
/// that are full, or that would replace a node whose proxy is down.
pub fn unattached(draft: &Draft, name: &TargetGroupName) -> Vec<String> {
    let workers = draft.snapshot.worker_groups().unwrap_or_default();
    let lacking = |arn: &Arn, name: &String, group: &AutoScalingGroup| {
        let promised = draft.spent.attachments.get(name).copied().unwrap_or(0);
        workers.contains(name) && group.can_attach(promised) && !group.target_groups.contains(arn)
    };
    auto_scaling_groups(draft, name, lacking)
}

fn auto_scaling_groups(
    draft: &Draft,
    name: &TargetGroupName,
    keep: impl Fn(&Arn, &String, &AutoScalingGroup) -> bool,
) -> Vec<String> {
    let (Some(live), Ok(all)) = (draft.target_group(name), draft.inventory.auto_scaling_groups.get()) else {
        return Vec::new();
    };
    all.groups.iter().filter(|(name, group)| keep(&live.arn, name, group)).map(|(name, _)| name.clone()).collect()
}

fn attach(draft: &mut Draft, name: &TargetGroupName) {
    if let Err(reason) = draft.snapshot.worker_groups() {
        return draft.block(format!("the workers' Auto Scaling groups are unknown: {reason}"));
    }
    for group in unattached(draft, name) {
        let attach = Change::Attach { name: name.clone(), auto_scaling_group: group.clone() };
        if draft.push(attach, "its instances run the proxy") {
            *draft.spent.attachments.entry(group).or_default() += 1;
        }
    }
}

/// Detaches from each group that `unwanted` picks. False if one stays attached.
fn detach(
    draft: &mut Draft,
    name: &TargetGroupName,
    unwanted: impl Fn(&String, &AutoScalingGroup) -> bool,
    reason: &str,
) -> bool {
    let mut done = true;
    let picked =
        |arn: &Arn, name: &String, group: &AutoScalingGroup| group.target_groups.contains(arn) && unwanted(name, group);
    for auto_scaling_group in auto_scaling_groups(draft, name, picked) {
        done &= draft.push(Change::Detach { name: name.clone(), auto_scaling_group }, reason);
    }
    done
}

/// Takes the wanted target groups off the Auto Scaling groups that should not have them.
pub fn detach_strays(draft: &mut Draft, site: &Site) {
    for (name, _) in site.wanted.target_groups.iter().filter(|(_, wanted)| wanted.backend == Backend::Nodes) {
        let Ok(workers) = site.snapshot.worker_groups() else { return };
        let reason = "with ELB health checks, the group would replace nodes whose proxy is down";
        detach(draft, name, |_, group| group.elb_health_checks, reason);
        if unattached(draft, name).is_empty() {
            detach(draft, name, |group, _| !workers.contains(group), "the group holds no workers");
        }
    }
}

/// Detaches the target groups that nothing uses or wants, and returns those that can now be deleted.
pub fn release(draft: &mut Draft, site: Option<&Site>) -> Vec<TargetGroupName> {
    let needed = |name: &TargetGroupName| {
        site.is_some_and(|site| {
            site.wanted.target_groups.contains_key(name)
                || draft.failing.iter().any(|claim| uses(site.accepted(), claim, name))
        })
    };
    let unused = draft.target_groups().filter(|(name, _)| !needed(name) && !draft.is_in_use(name));
    let unused: Vec<_> = unused.map(|(name, live)| (name.clone(), live.may_be_attached())).collect();
    let mut released = Vec::new();
    for (name, may_be_attached) in unused {
        if let (true, Err(reason)) = (may_be_attached, draft.snapshot.inventory.auto_scaling_groups.get()) {
            draft.block(format!("target group {name} stays while the Auto Scaling groups are unknown: {reason}"));
        } else if detach(draft, &name, |_, _| true, "the target group is to be deleted") {
            released.push(name);
        }
    }
    released
}

pub fn delete(draft: &mut Draft, released: Vec<TargetGroupName>) {
    for name in released {
        draft.push(Change::DeleteTargetGroup { name }, "no route uses it");
    }
}
