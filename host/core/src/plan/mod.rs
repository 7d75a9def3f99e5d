//! One pass: from a snapshot to the records, writes and reports that follow from it.
//!
//! [`rebuild`] makes up for lost records. [`place`] records where claims are to be, as far as [`gate`] lets them move.
//! [`crate::build`] turns the records into steps. [`progress`] and [`retire`] record what has been achieved, and
//! [`status`] and [`overview`] say so.

mod ailments;
mod budget;
mod conditions;
pub(crate) mod dns;
mod early;
mod follow;
mod gate;
mod hazards;
mod overrides;
mod overview;
mod place;
mod progress;
mod reach;
mod rebuild;
mod resets;
mod retire;
mod rides;
mod seal;
mod sides;
mod status;
mod unattributed;

use std::collections::{BTreeMap, BTreeSet};

pub use conditions::Conditions;
pub use early::{allows_early_edits, unread_backends};
pub use status::finalizer;

use crate::build::{self, Build};
use crate::claims::{self, Claims, Problem, Readings};
use crate::memory::Memory;
use crate::model::{
    ClaimId, Event, Inventory, Lane, LoadBalancerId, Lookups, ObjectName, Records, Snapshot, Step, TargetGroupName,
    TargetMode, Time,
};
use crate::policy::{self, Asker, Context, GroupRequest, Memo, Policy};

#[derive(Debug)]
pub struct Plan {
    /// What the records are to be.
    pub records: Records,
    /// Its steps hold only once `records` is stored. Until then, build from what is.
    pub build: Build,
    pub objects: ObjectChanges,
    /// To be published once their claim's Placement is stored.
    pub events: Vec<Event>,
    /// When to plan again though nothing has changed.
    pub wake_at: Option<Time>,
    pub needs: Needs,
    /// Why the recorded placements stand in for the policy.
    pub policy_failure: Option<String>,
    /// Only for the claims of which there is something to say.
    pub remarks: BTreeMap<ClaimId, Remarks>,
    /// Each object that is not ours, and what would make it so.
    pub unclaimed: BTreeMap<ClaimId, String>,
    /// What is wrong with no one claim.
    pub troubles: Vec<String>,
    /// See [`Planner::comparing_names`].
    pub other_names: BTreeMap<LoadBalancerId, String>,
}

/// The writes to the claims' own objects.
#[derive(Debug, Default)]
pub struct ObjectChanges {
    /// Add the finalizer, before the Placement is stored.
    pub hold: BTreeSet<ClaimId>,
    /// Set or clear the address, after it is.
    pub addresses: BTreeMap<ClaimId, Option<String>>,
    /// Remove the finalizer, last.
    pub release: BTreeSet<ClaimId>,
}

/// What the next pass wants to know.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Needs {
    pub certificates: bool,
    pub certificates_for: BTreeSet<String>,
    pub auto_scaling_groups: bool,
    /// Those of others that claims forward to.
    pub existing_target_groups: BTreeSet<TargetGroupName>,
    pub health: BTreeSet<TargetGroupName>,
    pub dns: BTreeSet<String>,
    pub zones: BTreeSet<crate::model::ZoneRef>,
    pub lookups: Lookups,
    /// Those that hold OIDC clients.
    pub secrets: BTreeSet<ObjectName>,
    pub tls_secrets: BTreeSet<ObjectName>,
    /// The imported certificates on record.
    pub imports: BTreeSet<crate::model::Arn>,
}

impl Needs {
    /// What the flags alone call for.
    pub fn least(options: &crate::model::Options) -> Self {
        let (certificates, zones) = (options.import_tls_secrets, options.route53_zones.clone());
        Self { certificates, zones, auto_scaling_groups: options.target_mode == TargetMode::Nodes, ..Self::default() }
    }

    /// Whether the first read of something that claims depend on is still under way.
    pub fn are_unread(&self, inventory: &Inventory) -> bool {
        inventory.is_unread(self.certificates, self.auto_scaling_groups)
            || self.lookups.lists.iter().any(|kind| inventory.extras.is_unread(*kind))
            || self.zones.iter().any(|zone| inventory.hosted_zones.of(zone) == Err(crate::model::NOT_READ_YET))
    }
}

/// What a pass has to say of one claim.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Remarks {
    pub problem: Option<Problem>,
    pub warnings: Vec<String>,
    /// Why the policy's answer for it does not count.
    pub policy_fault: Option<String>,
    /// What it asks for is neither being served nor built.
    is_unseated: bool,
    /// A condition's reason and message, as is the next.
    moving: Option<(&'static str, String)>,
    dns: Option<(&'static str, String)>,
    exposed: bool,
    ailment: Option<String>,
    waiting: Option<String>,
    blocked: Option<String>,
    /// It is not built, and its load balancer has steps to take now.
    has_steps: bool,
}

impl Remarks {
    fn are_none(&self) -> bool {
        *self == Self::default()
    }
}

/// Plans pass after pass. What it keeps between them only saves work.
#[derive(Clone, Default)]
pub struct Planner {
    memo: Memo,
    memory: Memory,
    compare_names: bool,
}

/// The state of one pass. Its snapshot's records change from what is stored to what is to be.
struct Pass {
    snapshot: Snapshot,
    claims: Claims,
    compare_names: bool,
    remarks: BTreeMap<ClaimId, Remarks>,
    /// Why each empty load balancer stays.
    kept: BTreeMap<LoadBalancerId, (&'static str, String)>,
    /// What each load balancer keeps that no claim accounts for.
    unattributed: BTreeMap<LoadBalancerId, String>,
    /// The claims for which nothing is written, because it is unknown where they are.
    left_alone: BTreeSet<ClaimId>,
    troubles: Vec<String>,
    other_names: BTreeMap<LoadBalancerId, String>,
    watch_health: BTreeSet<TargetGroupName>,
    dns_questions: BTreeSet<String>,
    dns_verdicts: Option<BTreeMap<ClaimId, BTreeSet<crate::dns::Verdict>>>,
    wake_at: Vec<Time>,
}

impl Planner {
    /// One that also asks what the policy would call each load balancer that keeps another name.
    pub fn comparing_names() -> Self {
        Self { compare_names: true, ..Self::default() }
    }

    /// The steps that follow from the stored records alone. A Placement that is missing just now costs its claim
    /// nothing.
    pub fn steps_on_record(&mut self, mut snapshot: Snapshot) -> BTreeMap<Lane, Vec<Step>> {
        self.memory.review(&snapshot);
        let has_lost = rebuild::find_held(&mut snapshot).has_lost;
        unattributed::update(&mut snapshot, has_lost);
        build::build_again(&snapshot, &mut self.memory.finished).lanes
    }

    /// `policy` is the policy, or why none could be loaded.
    pub fn plan(&mut self, snapshot: &Snapshot, policy: Result<&dyn Policy, &str>) -> Plan {
        self.memory.review(snapshot);
        let mut pass = Pass::new(snapshot, self.compare_names, &mut self.memory.readings);
        let mut asker = policy.map(|policy| Asker::new(policy, context(snapshot), &mut self.memo));
        let decisions = match &mut asker {
            Ok(asker) => asker.group(policy::group_request(&pass.snapshot, &pass.claims, &asker.stamp().name)),
            Err(why) => Err(format!("no policy is loaded: {why}")),
        };
        let decisions = decisions.map(|decisions| pass.resolve_overrides(decisions));
        let mut asker = asker.ok();
        let failure = decisions.as_ref().err().map(String::as_str);
        pass.place(decisions.as_deref().map_err(String::as_str), asker.as_mut().filter(|_| failure.is_none()));
        pass.seal();
        pass.seat_solvers();
        pass.record_resets();

        let build = build::build_again(&pass.snapshot, &mut self.memory.finished);
        pass.dns_verdicts.clone_from(&build.dns.verdicts);
        pass.progress(&build);
        pass.report_on_the_found();
        pass.report_on_the_unattributed();
        pass.retire(&snapshot.records, &build, asker.as_mut().filter(|_| failure.is_none()));
        pass.note_exposure();
        pass.warn_of_hazards();
        let (mut objects, mut events) = pass.report_on_claims(&build);
        pass.report_on_load_balancers(&build);
        pass.report_on_installation(failure, &build);
        pass.drop_stand_ins(&snapshot.records, &mut objects, &mut events);

        pass.wake_at.extend(asker.into_iter().flat_map(|asker| asker.wake_at));
        pass.wake_at
            .extend(snapshot.live.setbacks.iter().chain(&snapshot.live.streaks).map(|setback| setback.retry_at));
        pass.watch_health.extend(build.watch_health.iter().cloned());
        pass.wake_at.extend(snapshot.live.leaves.values().flatten().flat_map(|leaf| [leaf.not_before, leaf.expires]));
        let imports = crate::imports::in_use(&pass.snapshot.records);
        let needs = Needs {
            secrets: pass.secrets(),
            auto_scaling_groups: uses_nodes(&pass.snapshot),
            tls_secrets: crate::imports::purposes(&pass.snapshot).into_keys().collect(),
            certificates: pass.claims.search.used || snapshot.options.import_tls_secrets || !imports.is_empty(),
            imports,
            certificates_for: pass.claims.search.missing,
            existing_target_groups: pass.claims.target_groups.into_keys().collect(),
            health: pass.watch_health,
            dns: pass.dns_questions,
            zones: snapshot.options.route53_zones.clone(),
            lookups: pass.claims.lookups,
        };
        Plan {
            records: pass.snapshot.records,
            build,
            objects,
            events,
            wake_at: pass.wake_at.into_iter().filter(|time| *time > snapshot.now).min(),
            needs,
            policy_failure: failure.map(str::to_owned),
            remarks: pass.remarks,
            unclaimed: pass.claims.unclaimed,
            troubles: pass.troubles,
            other_names: pass.other_names,
        }
    }
}

impl Pass {
    fn new(snapshot: &Snapshot, compare_names: bool, readings: &mut Readings) -> Self {
        let mut found = snapshot.clone();
        let held = rebuild::find_held(&mut found);
        let mut pass = Self {
            claims: claims::read_again(&found, readings),
            snapshot: found,
            compare_names,
            remarks: BTreeMap::new(),
            kept: BTreeMap::new(),
            unattributed: BTreeMap::new(),
            left_alone: BTreeSet::new(),
            troubles: snapshot.live.config_trouble.iter().cloned().chain(claims::strays(snapshot)).collect(),
            other_names: BTreeMap::new(),
            watch_health: BTreeSet::new(),
            dns_questions: BTreeSet::new(),
            dns_verdicts: None,
            wake_at: Vec::new(),
        };
        pass.rebuild(held);
        pass
    }
}

/// Whether anything is routed to the cluster's own proxy, or is left from when it was.
fn uses_nodes(snapshot: &Snapshot) -> bool {
    let mut configs = snapshot.records.placements.values().filter_map(|placement| placement.spec.latest());
    let mut target_groups = snapshot.inventory.holdings.values().flat_map(|holdings| holdings.target_groups.values());
    snapshot.options.target_mode == TargetMode::Nodes
        || configs.any(|config| config.proxied)
        || target_groups.any(|group| group.may_be_attached())
}

pub fn context(snapshot: &Snapshot) -> Context {
    let installation = &snapshot.installation;
    Context { cluster_id: installation.cluster_id.clone(), region: installation.region.clone(), now: snapshot.now }
}

/// What a policy of this name would be asked.
pub fn group_request(snapshot: &Snapshot, policy: &str) -> GroupRequest {
    let pass = Pass::new(snapshot, false, &mut Readings::default());
    policy::group_request(&pass.snapshot, &pass.claims, policy)
}
