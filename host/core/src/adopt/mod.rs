//! Plans `berth adopt`: which load balancers can be taken over in place, and by which writes.
//!
//! [`origin`] tells who made one, [`members`] whom it serves and [`parts`] what belongs to it. A [`rehearsal`] shows
//! what the controller would then make of it, which [`compare`] and [`requests`] set against how it serves now.
//! [`sequence`] orders the writes, with those of [`backends`]. Each is planned only while it is still due, so
//! planning again resumes an adoption that was cut short.

mod backends;
mod compare;
mod members;
mod origin;
mod parts;
mod rehearsal;
mod report;
mod requests;
mod sequence;
mod step;
mod survey;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use origin::Origin;
pub use origin::{GATE_PREFIX, LEASE, POD_LABEL, WEBHOOK_DOMAIN, other_installation};
use parts::Parts;
pub use report::*;
pub use step::*;
pub use survey::*;

use crate::claims::{self, Claims};
use crate::fit;
use crate::model::{
    Arn, ClaimId, Known, LoadBalancer, LoadBalancerId, LoadBalancerRecord, LoadBalancerState, LoadBalancerType,
    ObjectName, Placement, PlacementSpec, Records, Snapshot, digest, setting, tags,
};
use crate::policy::Policy;

/// What the operator asks for.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Empty for all that another controller made for this cluster.
    pub arns: BTreeSet<Arn>,
    /// Those of the one load balancer that is named, where nothing else tells.
    pub members: BTreeSet<ClaimId>,
    pub accept_changes: bool,
}

pub struct Adoption {
    pub report: Report,
    /// None while anything is refused.
    pub steps: Vec<Step>,
}

/// One load balancer that is to be taken over.
struct Takeover<'a> {
    id: LoadBalancerId,
    origin: Origin,
    live: &'a LoadBalancer,
    members: BTreeSet<ClaimId>,
    parts: Parts<'a>,
    /// Those that are still to be written.
    records: Records,
    findings: Findings,
}

/// The load balancers to look at closely.
pub fn choose(snapshot: &Snapshot, listed: &[Listed], request: &Request) -> BTreeSet<Arn> {
    if !request.arns.is_empty() {
        return request.arns.clone();
    }
    let shown: BTreeSet<&String> = snapshot.cluster.heads().flat_map(|(_, head)| head.addresses).collect();
    let is_chosen = |live: &&LoadBalancer| {
        let origin = Origin::of(&snapshot.installation, &live.tags);
        match tags::is_ours(&snapshot.installation, &live.tags) {
            true => live.tags.contains_key(tags::ADOPTING),
            false if origin::stack(&live.tags).is_some() => shown.contains(&live.dns_name),
            false => origin.served(&snapshot.installation, &live.tags, shown.contains(&live.dns_name)),
        }
    };
    listed.iter().map(|it| &it.load_balancer).filter(is_chosen).map(|live| live.arn.clone()).collect()
}

/// The Secrets with OIDC clients that [`plan`] should find in the snapshot.
pub fn secrets(snapshot: &Snapshot) -> BTreeSet<ObjectName> {
    let mut names = BTreeSet::new();
    for (id, claim) in &claims::read(snapshot).all {
        let protections = claim.wanted().into_iter().flat_map(|config| config.protections());
        let named = protections.filter_map(|(_, protection)| protection?.secret_name());
        names.extend(named.map(|name| ObjectName::new(id.namespace(), name)));
    }
    names
}

pub fn plan(snapshot: &Snapshot, survey: &Survey, request: &Request, policy: &dyn Policy) -> Adoption {
    let snapshot = &with_imports(snapshot, survey);
    let claims = claims::read(snapshot);
    let (mut report, mut takeovers) = (Report::default(), Vec::new());
    for arn in choose(snapshot, &survey.load_balancers, request) {
        match survey.load_balancers.iter().find(|it| it.load_balancer.arn == arn) {
            None => report.refusals.push(format!("{arn} is no Application or Network Load Balancer of this region")),
            Some(listed) if is_adopted(snapshot, &listed.load_balancer) => {
                report.warnings.push(format!("{} is this installation's already", listed.load_balancer.name));
            }
            Some(listed) => takeovers.push(Takeover::new(snapshot, &claims, survey, listed, request)),
        }
    }
    members::refuse_shared(&mut takeovers);
    number_siblings(snapshot, &mut takeovers);
    report.warnings.extend(members::still_claimed(&takeovers));
    report.warnings.extend(members::left_out(snapshot, &claims, &takeovers));
    let controller = Origin::LoadBalancerController { cluster: String::new() };
    let crossed = takeovers.iter().any(|it| it.crosses_the_controller(snapshot, survey)).then_some(&controller);
    let origins: BTreeSet<&Origin> = takeovers.iter().map(|it| &it.origin).chain(crossed).collect();
    let running: BTreeSet<String> = origins.iter().flat_map(|it| it.signs_of_life(snapshot, &survey.rivals)).collect();
    report.refusals.extend(running);

    let end = rehearsal::rehearse(snapshot, &mut takeovers, policy);
    report.refusals.extend(end.policy_failure.clone());
    report.needs_approval.clone_from(&end.needs_approval);
    for takeover in takeovers.iter_mut().filter(|it| it.findings.refusals.is_empty() && end.policy_failure.is_none()) {
        compare::judge(takeover, &end);
    }
    let steps = sequence::steps(snapshot, survey, &mut takeovers, &end, &mut report);
    report.describe(&takeovers, &steps, request.accept_changes);
    Adoption { steps: if report.is_refused() { Vec::new() } else { steps }, report }
}

/// Another installation's load balancers keep their keys, and several may have one.
fn number_siblings(snapshot: &Snapshot, takeovers: &mut [Takeover]) {
    let stored = &snapshot.records.load_balancers;
    let mut taken: BTreeSet<_> = stored.values().map(|record| (record.spec.key.clone(), record.spec.shard)).collect();
    let written = takeovers.iter_mut().flat_map(|takeover| &mut takeover.records.load_balancers);
    for (_, record) in written.filter(|(id, _)| !stored.contains_key(*id)) {
        let spec = &mut Arc::make_mut(record).spec;
        spec.shard = (0..).find(|shard| taken.insert((spec.key.clone(), *shard))).unwrap_or_default();
    }
}

fn is_adopted(snapshot: &Snapshot, live: &LoadBalancer) -> bool {
    tags::is_ours(&snapshot.installation, &live.tags) && !live.tags.contains_key(tags::ADOPTING)
}

/// The record that still names it: one that was restored from a backup, or is left from before it was given away.
fn on_record(snapshot: &Snapshot, live: &LoadBalancer) -> Option<LoadBalancerId> {
    let (id, _) = snapshot.records.load_balancers.iter().find(|(_, it)| it.spec.arn.as_ref() == Some(&live.arn))?;
    let has_another = snapshot.inventory.holdings.get(id).is_some_and(|held| held.load_balancer.is_some());
    (!has_another).then(|| id.clone())
}

/// Claims are read as they will be once the other installation's imports are ours.
fn with_imports(snapshot: &Snapshot, survey: &Survey) -> Snapshot {
    let mut snapshot = snapshot.clone();
    if let Known::Known(imports) = &mut snapshot.inventory.imports {
        let imports = Arc::make_mut(imports);
        imports.extend(survey.imports.iter().cloned());
        imports.sort_by(|a, b| a.arn.cmp(&b.arn));
        imports.dedup_by(|a, b| a.arn == b.arn);
    }
    snapshot
}

impl<'a> Takeover<'a> {
    fn new(snapshot: &Snapshot, claims: &Claims, survey: &'a Survey, listed: &'a Listed, request: &Request) -> Self {
        let (installation, live) = (&snapshot.installation, &listed.load_balancer);
        let fresh =
            || format!("{}-{}", installation.controller_id, digest(&[&installation.id(), live.arn.as_str()], 10));
        let known = tags::owner(installation, &live.tags).or_else(|| on_record(snapshot, live));
        let mut takeover = Self {
            id: known.unwrap_or_else(|| fresh().into()),
            origin: Origin::of(installation, &live.tags),
            live,
            members: BTreeSet::new(),
            parts: Parts::default(),
            records: Records::default(),
            findings: Findings::default(),
        };
        takeover.findings.refusals.extend(obstacle(snapshot, listed));
        if takeover.findings.refusals.is_empty() {
            members::find(&mut takeover, snapshot, claims, survey, &request.members);
            takeover.parts = Parts::of(&takeover, snapshot, claims, survey);
            takeover.findings.refusals.extend(takeover.parts.obstacle());
        }
        if takeover.findings.refusals.is_empty() {
            let refusal = takeover.write_records(snapshot, claims).err();
            takeover.findings.refusals.extend(refusal);
        }
        takeover
    }

    /// Whether it takes a TargetGroupBinding or a finalizer from the AWS Load Balancer Controller, whoever made it.
    fn crosses_the_controller(&self, snapshot: &Snapshot, survey: &Survey) -> bool {
        let mut bound = survey.rivals.bindings.values().map(|binding| binding.target_group.target_group_name());
        let heads = self.members.iter().filter_map(|id| snapshot.cluster.head(id));
        let mut finalizers = heads.flat_map(|head| head.finalizers).filter(|_| self.origin == Origin::Unknown);
        bound.any(|name| self.parts.target_groups.keys().any(|own| own.as_str() == name))
            || finalizers.any(|name| self.origin.is_its_finalizer(&snapshot.installation, name))
    }

    /// A Placement gets no key, so until the policy leaves its claim here, not even an edit moves it without approval.
    fn write_records(&mut self, snapshot: &Snapshot, claims: &Claims) -> Result<(), String> {
        let live = self.live;
        let (spec, configs) = fit::adopted::seat(snapshot, claims, live, &self.members).map_err(|it| it.message)?;
        if live.load_balancer_type == LoadBalancerType::Network {
            match (live.security_groups.is_empty(), setting::has_security_groups(&spec.settings)) {
                (true, true) => return Err(security_groups_for_life("has none", "set it to true")),
                (false, false) => return Err(security_groups_for_life("has some", "remove it")),
                _ => {}
            }
        }
        let stored = &snapshot.records;
        let mut placements = BTreeMap::new();
        for (claim, config) in configs {
            if stored.placements.get(&claim).is_some_and(|placement| placement.spec.current().is_some()) {
                continue;
            }
            let spec = PlacementSpec {
                controller: spec.controller.clone(),
                claim: claim.clone(),
                class: claims.all[&claim].class.clone(),
                revision: claims.all[&claim].revision().to_owned(),
                load_balancer: Some(self.id.clone()),
                since: Some(claims.all[&claim].created()),
                accepted: Some(config),
                published: Some(self.id.clone()),
                ..PlacementSpec::default()
            };
            placements.insert(claim, Arc::new(Placement { spec, ..Placement::default() }));
        }
        self.records.placements = placements.into();
        let before = stored.load_balancers.get(&self.id).map(|record| &**record);
        let mut record = before.cloned().unwrap_or(LoadBalancerRecord { spec, ..LoadBalancerRecord::default() });
        record.spec.adopted_from = Some(self.origin.to_string());
        record.spec.adopted_target_groups.extend(self.parts.target_groups.keys().map(|name| (*name).clone()));
        if before != Some(&record) {
            self.records.load_balancers.insert(self.id.clone(), Arc::new(record));
        }
        Ok(())
    }
}

fn security_groups_for_life(has: &str, remedy: &str) -> String {
    let key = setting::NO_SECURITY_GROUPS;
    format!(
        "a Network Load Balancer has security groups for life, or none, and this one {has}; the annotation \
         service.beta.kubernetes.io/aws-load-balancer-{key} must agree, so {remedy}"
    )
}

/// What rules it out, whomever it serves.
fn obstacle(snapshot: &Snapshot, Listed { load_balancer: live, vpc_id }: &Listed) -> Option<String> {
    if let Some(stack) = origin::stack(&live.tags) {
        return Some(origin::owned_by_stack("it", stack));
    }
    if *vpc_id != snapshot.network.vpc_id {
        return Some(format!("it is in {vpc_id}, and this installation works in {}", snapshot.network.vpc_id));
    }
    if live.state != LoadBalancerState::Active {
        return Some("it is not active; wait until AWS has made it, or delete it if it has failed".to_owned());
    }
    let is_anothers = live.tags.contains_key(tags::ADOPTING) && !tags::is_ours(&snapshot.installation, &live.tags);
    is_anothers.then(|| "another installation has begun to adopt it; let that one finish first".to_owned())
}
