//! What a forecast found. This is the JSON of `berth plan`: a field can be added, and none can be renamed or dropped.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::build::{Layout, WantedListener};
use crate::model::{
    Action, Arn, ClaimId, GroupKey, Lane, LoadBalancerId, LoadBalancerType, Pairs, Preview, Protocol, Scheme, Snapshot,
    Transforms, WaitingPlan, condition,
};
use crate::plan::Plan;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    /// Those that exist at the end, by name.
    pub load_balancers: Vec<LoadBalancerReport>,
    /// Berth's own that exist at the end, by host.
    pub dns_records: Vec<super::RecordReport>,
    pub imports: Vec<super::ImportReport>,
    pub refused: Vec<Refusal>,
    pub steps: Vec<StepReport>,
    pub moves: Vec<MoveReport>,
    /// The names of the load balancers that go.
    pub deleted: Vec<String>,
    pub load_balancers_before: usize,
    pub load_balancers_after: usize,
    /// The first plan that would wait for `berth policy approve`.
    pub needs_approval: Option<Approval>,
    pub warnings: Vec<Remark>,
    pub unclaimed: Vec<Remark>,
    pub assumptions: Vec<String>,
    pub policy_error: Option<String>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LoadBalancerReport {
    pub name: String,
    pub group: GroupKey,
    #[serde(rename = "type")]
    pub load_balancer_type: LoadBalancerType,
    pub scheme: Scheme,
    pub members: Vec<ClaimId>,
    /// The name of its ManagedLoadBalancer.
    pub id: LoadBalancerId,
    pub new: bool,
    /// Absent for a new one.
    pub dns_name: Option<String>,
    /// What the policy would call it today, where it keeps another name.
    pub policy_name: Option<String>,
    /// Why it stays, where it has no members.
    pub kept_because: Option<String>,
    pub tags: Pairs,
    pub listeners: Vec<ListenerReport>,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ListenerReport {
    pub port: u16,
    pub protocol: Protocol,
    /// The default first.
    pub certificates: Vec<Arn>,
    /// In the order in which they are matched.
    pub rules: Vec<RuleReport>,
    pub default: String,
}

#[derive(Debug, Serialize)]
pub struct RuleReport {
    pub hosts: Vec<String>,
    pub paths: Vec<String>,
    /// Its other conditions, in words.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<String>,
    pub claim: ClaimId,
    /// `namespace/service:port`, `nodes`, a fixed status, or any other action in words.
    pub to: String,
}

#[derive(Debug, Serialize)]
pub struct Refusal {
    pub claim: ClaimId,
    pub reason: String,
    /// The reason of its Accepted condition.
    pub code: &'static str,
    /// It passes without anyone's edit.
    pub waiting: bool,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StepReport {
    /// Absent for what all load balancers share, and for records.
    pub load_balancer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zone: Option<crate::model::ZoneId>,
    pub call: String,
    pub change: String,
    pub reason: String,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MoveReport {
    pub claim: ClaimId,
    pub from: String,
    /// Absent for an eviction.
    pub to: Option<String>,
    pub hosts: Vec<String>,
    pub old_dns_name: Option<String>,
    /// Absent where the load balancer is yet to be made.
    pub new_dns_name: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Approval {
    /// Only where the plan is waiting already. The controller gives out ids, so a forecast has none to approve.
    pub id: Option<String>,
    pub reason: String,
    pub count: u32,
    /// The first 100, a line each.
    pub changes: Vec<String>,
}

impl Approval {
    fn of(start: &Snapshot, WaitingPlan { id, reason, count, changes }: WaitingPlan) -> Self {
        let is_waiting = start.records.ledger.waiting_plan.as_ref().is_some_and(|waiting| waiting.id == id);
        Self { id: is_waiting.then_some(id), reason, count, changes }
    }
}

#[derive(Debug, Serialize)]
pub struct Remark {
    pub claim: Option<ClaimId>,
    pub reason: String,
}

impl Remark {
    pub fn general(reason: &str) -> Self {
        Self { claim: None, reason: reason.to_owned() }
    }
}

impl Report {
    pub(super) fn note_pass(&mut self, start: &Snapshot, plan: &Plan) {
        for (lane, steps) in &plan.build.lanes {
            let load_balancer = match lane {
                Lane::Shared | Lane::Zone(_) | Lane::Certificate(_) => None,
                Lane::LoadBalancer(id) => {
                    Some(plan.records.load_balancers.get(id).map_or(id.to_string(), |one| one.spec.name.clone()))
                }
            };
            self.steps.extend(steps.iter().map(|step| {
                StepReport {
                    load_balancer: load_balancer.clone(),
                    zone: if let Lane::Zone(zone) = lane { Some(zone.clone()) } else { None },
                    call: serde_json::to_value(&step.change)
                        .ok()
                        .and_then(|json| Some(json["call"].as_str()?.to_owned()))
                        .unwrap_or_default(),
                    change: step.change.to_string(),
                    reason: step.reason.clone(),
                }
            }));
        }
        let waiting = || Some(Approval::of(start, plan.records.ledger.waiting_plan.clone()?));
        self.needs_approval = self.needs_approval.take().or_else(waiting);
        self.policy_error = self.policy_error.take().or_else(|| plan.policy_failure.clone());
    }

    pub(super) fn conclude(&mut self, start: &Snapshot, end: &Snapshot, plan: &Plan) {
        let existed = |id: &LoadBalancerId| start.load_balancer(id);
        let dns_name = |id: &LoadBalancerId| existed(id).map(|existing| existing.dns_name.clone());
        let mut members: BTreeMap<_, Vec<ClaimId>> = BTreeMap::new();
        for (id, placement) in end.records.placements.iter().filter(|(_, one)| one.spec.current().is_some()) {
            members.entry(placement.spec.load_balancer.as_ref()).or_default().push(id.clone());
        }
        for (id, record) in &end.records.load_balancers {
            let (spec, layout) = (&record.spec, plan.build.layouts.get(id));
            let kept = record.status.conditions.iter().find(|one| one.kind == condition::KEPT);
            let listeners = layout
                .iter()
                .flat_map(|layout| layout.listeners.iter().map(|(port, one)| listener(layout, *port, one)));
            self.load_balancers.push(LoadBalancerReport {
                name: spec.name.clone(),
                group: spec.key.clone(),
                load_balancer_type: spec.load_balancer_type,
                scheme: spec.scheme,
                members: members.remove(&Some(id)).unwrap_or_default(),
                id: id.clone(),
                new: existed(id).is_none(),
                dns_name: dns_name(id),
                policy_name: plan.other_names.get(id).filter(|_| existed(id).is_some()).cloned(),
                kept_because: kept.map(|condition| condition.message.clone()),
                tags: spec.tags.clone(),
                listeners: listeners.collect(),
            });
            let blocked = layout.and_then(|layout| layout.blocked.as_ref());
            self.warnings.extend(blocked.map(|why| Remark::general(&format!("{}: {why}", spec.name))));
        }
        self.load_balancers.sort_by(|a, b| a.name.cmp(&b.name));
        let before = || start.records.load_balancers.iter().filter(|(id, _)| existed(id).is_some());
        self.deleted = before()
            .filter(|(id, _)| !end.records.load_balancers.contains_key(*id))
            .map(|(_, one)| one.spec.name.clone())
            .collect();
        (self.load_balancers_before, self.load_balancers_after) = (before().count(), self.load_balancers.len());

        for (id, placement) in &start.records.placements {
            let Some((from, after)) = placement.spec.published.as_ref().zip(end.records.placements.get(id)) else {
                continue;
            };
            let to = after.spec.load_balancer.as_ref();
            let name =
                |snapshot: &Snapshot, at| snapshot.records.load_balancers.get(at).map(|one| one.spec.name.clone());
            self.moves.extend((to != Some(from)).then(|| MoveReport {
                claim: id.clone(),
                from: name(start, from).unwrap_or_else(|| from.to_string()),
                to: to.and_then(|to| name(end, to)),
                hosts: placement.spec.latest().map(|config| config.hosts.clone()).unwrap_or_default(),
                old_dns_name: dns_name(from),
                new_dns_name: to.and_then(dns_name),
            }));
        }
        self.note_remarks(plan);
        self.note_records(end, &plan.build.dns);
    }

    fn note_remarks(&mut self, plan: &Plan) {
        let about = |id: &ClaimId, reason: &String| Remark { claim: Some(id.clone()), reason: reason.clone() };
        for (id, remarks) in &plan.remarks {
            let refusal = remarks.problem.as_ref();
            self.refused.extend(refusal.map(|one| Refusal {
                claim: id.clone(),
                reason: one.message.clone(),
                code: one.reason,
                waiting: one.is_wait(),
            }));
            self.warnings.extend(remarks.warnings.iter().map(|warning| about(id, warning)));
        }
        self.warnings.extend(plan.troubles.iter().map(|trouble| Remark::general(trouble)));
        self.unclaimed = plan.unclaimed.iter().map(|(id, why)| about(id, why)).collect();
    }

    /// The short form, for the status of a shadow policy.
    pub fn preview(&self) -> Preview {
        let created = || self.load_balancers.iter().filter(|one| one.new);
        let creates =
            created().map(|one| format!("create {} for {}", one.name, crate::text::count(one.members.len(), "claim")));
        let moves = self.moves.iter().map(|one| match &one.to {
            Some(to) => format!("move {} from {} to {to}", one.claim, one.from),
            None => format!("evict {} from {}", one.claim, one.from),
        });
        let deletes = self.deleted.iter().map(|name| format!("delete {name}"));
        let refusals = self.refused.iter().map(|one| format!("refuse {}: {}", one.claim, one.reason));
        let narrow = |number: usize| u32::try_from(number).unwrap_or(u32::MAX);
        Preview {
            load_balancers_before: narrow(self.load_balancers_before),
            load_balancers_after: narrow(self.load_balancers_after),
            creates: narrow(created().count()),
            moves: narrow(self.moves.len()),
            deletes: narrow(self.deleted.len()),
            refusals: narrow(self.refused.len()),
            needs_approval: self.needs_approval.is_some(),
            changes: creates.chain(deletes).chain(moves).chain(refusals).take(100).collect(),
        }
    }
}

fn listener(layout: &Layout, port: u16, wanted: &WantedListener) -> ListenerReport {
    let default = wanted.spec.tls.iter().map(|tls| &tls.default_certificate);
    let rules = wanted.rules.iter().map(|rule| RuleReport {
        hosts: rule.matcher.hosts.iter().cloned().collect(),
        paths: rule.matcher.paths.iter().cloned().collect(),
        conditions: rule.matcher.conditions.iter().map(ToString::to_string).collect(),
        claim: rule.claim.clone(),
        to: destination(layout, &rule.action),
    });
    ListenerReport {
        port,
        protocol: wanted.spec.protocol,
        certificates: default.chain(&wanted.certificates).cloned().collect(),
        rules: rules.collect(),
        default: destination(layout, &wanted.spec.default_action),
    }
}

/// The backends that an action leads to, or the status that it answers with.
pub fn destination(layout: &Layout, action: &Action) -> String {
    let forward = match action {
        Action::Forward(forward) => forward,
        Action::Respond(response) => return response.status.to_string(),
        Action::Redirect(redirect) => return redirect.to_string(),
        Action::Gated(gate, last) => return format!("{}, after {gate}", destination(layout, last)),
        Action::Other => return action.to_string(),
    };
    let shares = forward.shares().map(|(name, weight)| {
        let backend = layout.target_groups.get(name).map(|group| group.backend.to_string());
        let backend = backend.unwrap_or_else(|| format!("target group {name}"));
        if forward.count() == 1 { backend } else { format!("{backend} (weight {weight})") }
    });
    let mut parts: Vec<String> = shares.collect();
    parts.sort();
    parts.extend(forward.stickiness());
    parts.extend((forward.transforms != Transforms::default()).then(|| forward.transforms.to_string()));
    parts.join(", ")
}
