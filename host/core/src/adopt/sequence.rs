//! The order of an adoption's writes.
//!
//! The first marks a load balancer with [`tags::ADOPTING`], which keeps a running controller off it. The write that
//! takes the mark away takes the old controller's tags too, so that until then they tell what else was its.

use std::collections::{BTreeMap, BTreeSet};

use super::backends::Backends;
use super::origin::{self, GATE_PREFIX, Origin};
use super::rehearsal::End;
use super::{AwsWrite, ClusterWrite, Report, Resource, Step, Survey, Takeover};
use crate::model::{Change, Lane, Pairs, Snapshot, TargetGroupName, TargetId, TargetState, tags};
use crate::plan::finalizer;
use crate::text::some;

const MOST_TAGS: usize = 50;
/// Those that the controller adds to a load balancer afterwards.
const LATER_TAGS: [&str; 3] = [tags::KEY, tags::APPLICATION.0, tags::CLUSTER_ID];
/// By these, target sync would take on another installation's target group.
const BACKEND_TAGS: [&str; 4] = [tags::BACKEND, tags::NODE_LABELS, tags::SETTINGS, tags::ATTRIBUTES];

pub(super) fn steps(
    snapshot: &Snapshot,
    survey: &Survey,
    takeovers: &mut [Takeover],
    end: &End,
    report: &mut Report,
) -> Vec<Step> {
    let mut takeovers: Vec<&mut Takeover> = takeovers.iter_mut().filter(|it| it.findings.refusals.is_empty()).collect();
    let backends = Backends::plan(snapshot, survey, &mut takeovers, end, report);
    let mut order = Order { snapshot, survey, steps: Vec::new(), former_tags: &mut report.former_tags };

    takeovers.iter_mut().for_each(|takeover| order.mark(takeover));
    // A controller that saw the record before the tags would take the load balancer for lost.
    order.steps.extend((!order.steps.is_empty()).then_some(Step::Wait));
    for Takeover { records, .. } in takeovers.iter().map(|it| &**it) {
        let whole = records.load_balancers.clone().into_iter();
        order.steps.extend(whole.map(|(id, record)| ClusterWrite::RecordLoadBalancer(id, record).into()));
        let placements = records.placements.clone().into_iter();
        order.steps.extend(placements.map(|(id, placement)| ClusterWrite::RecordPlacement(id, placement).into()));
    }
    // One that saw the grants before the records would find no use for them, and revoke them.
    order.steps.extend((!backends.make.is_empty()).then_some(Step::Wait));
    order.steps.extend(backends.make.into_iter().map(Step::from));
    for import in &survey.imports {
        let ownership = tags::ownership(&snapshot.installation, None);
        order.steps.push(AwsWrite::TagCertificate(import.arn.clone(), ownership).into());
    }
    for takeover in &mut takeovers {
        order.take_parts(takeover);
        order.take_records(takeover);
        order.take_objects(takeover);
    }
    // An earlier run may have made the grants only a moment ago.
    order.steps.extend((!backends.switch.is_empty()).then_some(Step::Wait));
    order.steps.extend(backends.switch.into_iter().map(Step::from));
    for Takeover { live, .. } in takeovers.iter().map(|it| &**it) {
        let mut gone = origin::controller_tags(&live.tags);
        order.remember(&Resource::Elb(live.arn.clone()), gone.clone());
        gone.insert(tags::ADOPTING.to_owned(), String::new());
        order.steps.push(AwsWrite::Untag(Resource::Elb(live.arn.clone()), gone.into_keys().collect()).into());
    }
    order.steps.extend(backends.tidy.into_iter().map(Step::from));
    let steps = order.steps;
    report.warnings.extend(unbound(survey, &takeovers));
    steps
}

/// Says which TargetGroupBindings are left without a controller.
fn unbound(survey: &Survey, takeovers: &[&mut Takeover]) -> Option<String> {
    let left = super::backends::other_bindings(survey, takeovers);
    let is_stopped = takeovers.iter().any(|it| matches!(it.origin, Origin::LoadBalancerController { .. }));
    (is_stopped && !left.is_empty()).then(|| {
        format!("only the AWS Load Balancer Controller keeps the targets of TargetGroupBinding {} current", some(left))
    })
}

struct Order<'a> {
    snapshot: &'a Snapshot,
    survey: &'a Survey,
    steps: Vec<Step>,
    former_tags: &'a mut BTreeMap<String, Pairs>,
}

impl Order<'_> {
    fn remember(&mut self, resource: &Resource, tags: Pairs) {
        if !tags.is_empty() {
            self.former_tags.entry(resource.to_string()).or_default().extend(tags);
        }
    }

    fn tag(&mut self, resource: &Resource, live: &Pairs, mut tags: Pairs) {
        tags.retain(|key, value| live.get(key) != Some(value));
        self.remember(resource, live.clone().into_iter().filter(|(key, _)| tags.contains_key(key)).collect());
        self.steps.extend((!tags.is_empty()).then(|| AwsWrite::Tag(resource.clone(), tags).into()));
    }

    fn untag(&mut self, resource: &Resource, tags: Pairs) {
        let keys: BTreeSet<String> = tags.keys().cloned().collect();
        self.steps.extend((!keys.is_empty()).then(|| AwsWrite::Untag(resource.clone(), keys).into()));
        self.remember(resource, tags);
    }

    /// Ours come before theirs go, so that a resource is never nobody's.
    fn retag(&mut self, resource: Resource, live: &Pairs, tags: Pairs) {
        self.tag(&resource, live, tags);
        self.untag(&resource, origin::controller_tags(live));
    }

    fn mark(&mut self, takeover: &mut Takeover) {
        let mut tags = tags::ownership(&self.snapshot.installation, Some(&takeover.id));
        tags.insert(tags::ADOPTED_FROM.to_owned(), takeover.origin.to_string());
        tags.insert(tags::ADOPTING.to_owned(), "true".to_owned());
        let live = takeover.live;
        let keys: BTreeSet<&str> = live.tags.keys().chain(tags.keys()).map(String::as_str).chain(LATER_TAGS).collect();
        if let excess @ 1.. = keys.iter().filter(|key| !key.starts_with("aws:")).count().saturating_sub(MOST_TAGS) {
            takeover.findings.refusals.push(format!("AWS allows it {MOST_TAGS} tags, so {excess} of its own must go"));
        }
        self.tag(&Resource::Elb(live.arn.clone()), &live.tags, tags);
    }

    fn take_parts(&mut self, takeover: &Takeover) {
        let installation = &self.snapshot.installation;
        let ownership = tags::ownership(installation, Some(&takeover.id));
        for group in takeover.parts.target_groups.values() {
            let (resource, live) = (Resource::Elb(group.live.arn.clone()), &group.live.tags);
            let mut tags = ownership.clone();
            match group.backend.as_ref().filter(|_| group.stays) {
                Some(backend) => drop(tags.insert(tags::BACKEND.to_owned(), backend.to_string())),
                None => {
                    let theirs = live.clone().into_iter().filter(|(key, _)| BACKEND_TAGS.contains(&key.as_str()));
                    self.untag(&resource, theirs.collect());
                }
            }
            self.retag(resource, live, tags);
        }
        for (arn, live) in &takeover.parts.routes {
            self.retag(Resource::Elb((*arn).clone()), live, ownership.clone());
        }
        let groups = self.snapshot.inventory.security_groups.get().into_iter().flat_map(|all| all.iter());
        for (id, group) in groups.filter(|(id, _)| takeover.parts.security_groups.contains(*id)) {
            self.retag(Resource::SecurityGroup(id.clone()), &group.tags, ownership.clone());
            let theirs: Vec<_> = group.rules.iter().filter(|it| !it.ours).map(|it| it.permission.clone()).collect();
            self.steps.extend((!theirs.is_empty()).then(|| AwsWrite::TakeRules(id.clone(), theirs).into()));
        }
    }

    /// The records in Route 53 by which another installation leads hosts to it.
    fn take_records(&mut self, takeover: &Takeover) {
        let Snapshot { installation, inventory, .. } = self.snapshot;
        let Some(other) = takeover.origin.installation(installation) else { return };
        for (id, zone) in &inventory.hosted_zones.zones {
            for edit in crate::dns::hand_over(zone, &other, installation, &takeover.live.dns_name) {
                let change = Change::ChangeRecords { zone: id.clone(), edits: vec![edit] };
                self.steps.push(AwsWrite::Own(Lane::Zone(id.clone()), change.into()).into());
            }
        }
    }

    fn take_objects(&mut self, takeover: &mut Takeover) {
        let installation = &self.snapshot.installation;
        for id in &takeover.members {
            let Some(head) = self.snapshot.cluster.head(id) else { continue };
            let theirs = head.finalizers.iter().filter(|name| takeover.origin.is_its_finalizer(installation, name));
            let theirs: BTreeSet<String> = theirs.cloned().collect();
            if !theirs.is_empty() || !head.finalizers.contains(&finalizer(&installation.controller_id)) {
                self.steps.push(ClusterWrite::SwapFinalizers(id.clone(), theirs).into());
            }
        }
        for (name, binding) in &self.survey.rivals.bindings {
            let group = TargetGroupName::from(binding.target_group.target_group_name());
            if !takeover.parts.target_groups.contains_key(&group) {
                continue;
            }
            let gate = format!("{GATE_PREFIX}{}", name.name);
            for (pod, address) in &binding.waiting {
                let mut targets = self.survey.targets.get(&group).into_iter().flatten();
                let id = address.map(TargetId::Address);
                // To open any other would let a rollout end the pods that serve, with nobody to register new ones.
                match targets.any(|(target, state)| Some(&target.id) == id.as_ref() && *state == TargetState::Healthy) {
                    true => self.steps.push(ClusterWrite::OpenGate(pod.clone(), gate.clone()).into()),
                    false => takeover.findings.notes.push(format!(
                        "Pod {pod} waits for the gate {gate}, which nobody will open; delete it once Berth runs"
                    )),
                }
            }
            self.steps.push(ClusterWrite::DeleteBinding(name.clone()).into());
        }
    }
}
