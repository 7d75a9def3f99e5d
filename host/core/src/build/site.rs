//! One load balancer's record, its members, and what they ask for.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::sync::Arc;

use super::names::Names;
use super::{Layout, WantedRule, access, tagging, wanted};
use crate::exposure;
use crate::model::{
    Action, Arn, ClaimId, Config, LoadBalancerId, LoadBalancerSpec, Matcher, Pairs, Placement, Snapshot,
    TargetGroupName, setting, tags,
};

/// Claims, each with the digest of the configuration that it is trying.
pub type Blame = BTreeMap<ClaimId, String>;

pub struct Site<'a> {
    pub snapshot: &'a Snapshot,
    pub id: &'a LoadBalancerId,
    pub spec: &'a LoadBalancerSpec,
    /// Residents, the oldest first, then departures, then HTTP-01 solvers.
    pub members: Vec<Member<'a>>,
    pub wanted: Layout,
    /// What the accepted configurations ask for, where that is something else.
    accepted: Option<Layout>,
    users: BTreeMap<TargetGroupName, Vec<ClaimId>>,
}

#[derive(Clone)]
pub struct Member<'a> {
    pub claim: &'a ClaimId,
    pub placement: &'a Arc<Placement>,
    /// Absent where it is to serve nothing here.
    pub config: Option<&'a Config>,
    pub accepted: Option<&'a Config>,
    applying: Option<&'a Config>,
    digest: OnceCell<String>,
}

impl Member<'_> {
    /// Absent unless it is trying a new configuration.
    fn blame(&self) -> Option<(ClaimId, String)> {
        let applying = self.applying?;
        Some((self.claim.clone(), self.digest.get_or_init(|| applying.digest()).clone()))
    }
}

/// In the order of [`Site::members`].
pub fn members(snapshot: &Snapshot) -> BTreeMap<&LoadBalancerId, Vec<Member<'_>>> {
    let mut placements: Vec<_> = snapshot.records.placements.iter().collect();
    placements.sort_by_cached_key(|(_, one)| (one.spec.since.is_none(), one.spec.since));
    let mut members: BTreeMap<&LoadBalancerId, Vec<Member>> = BTreeMap::new();
    for &(claim, placement) in &placements {
        let Some(id) = &placement.spec.load_balancer else { continue };
        let (accepted, applying) = (placement.spec.accepted.as_deref(), placement.spec.applying.as_deref());
        let resident =
            Member { claim, placement, config: applying.or(accepted), accepted, applying, digest: OnceCell::new() };
        members.entry(id).or_default().push(resident);
    }
    let guest = |claim, placement, config| Member {
        claim,
        placement,
        config,
        accepted: config,
        applying: None,
        digest: OnceCell::new(),
    };
    for &(claim, placement) in &placements {
        for old in &placement.spec.leaving {
            members.entry(&old.load_balancer).or_default().push(guest(claim, placement, old.serving.as_deref()));
        }
    }
    for &(claim, placement) in &placements {
        let Some(ride) = &placement.spec.ride else { continue };
        for id in &ride.load_balancers {
            members.entry(id).or_default().push(guest(claim, placement, Some(&*ride.config)));
        }
    }
    members
}

impl<'a> Site<'a> {
    pub fn new(
        snapshot: &'a Snapshot,
        id: &'a LoadBalancerId,
        spec: &'a LoadBalancerSpec,
        members: Vec<Member<'a>>,
    ) -> Self {
        let names = Names::new(snapshot, id, &spec.resource_prefix, &members);
        // The Services of a namespace that is not watched would look missing, and its routes would turn into 503s.
        let draw = |pick: fn(&Member<'a>) -> Option<&'a Config>| {
            let visible = members.iter().filter(|member| snapshot.options.watches(member.claim.namespace()));
            let configs: Vec<_> = visible.filter_map(|member| Some((member.claim, pick(member)?))).collect();
            wanted::layout(snapshot, id, spec, &names, &configs)
        };
        let mut wanted = draw(|member| member.config);
        for member in &members {
            wanted.members.entry(member.claim.clone()).or_default();
        }
        let accepted = members.iter().any(|member| member.applying.is_some()).then(|| draw(|member| member.accepted));
        let mut users: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (claim, standing) in &wanted.members {
            standing.target_groups.iter().for_each(|name| users.entry(name.clone()).or_default().push(claim.clone()));
        }
        Self { snapshot, id, spec, members, wanted, accepted, users }
    }

    /// What comes back if every configuration that is being tried is rejected.
    pub fn accepted(&self) -> &Layout {
        self.accepted.as_ref().unwrap_or(&self.wanted)
    }

    /// The claim whose accepted configuration has this rule.
    pub fn accepted_owner(&self, port: u16, matcher: &Matcher) -> Option<&ClaimId> {
        self.accepted().rule(port, matcher).map(|rule| &rule.claim)
    }

    pub fn accepted_default_owner(&self, port: u16) -> Option<&ClaimId> {
        self.accepted().listeners.get(&port)?.default_from.as_ref()
    }

    /// Whether the default action of this port stays with the claim that has it, or with the proxy.
    pub fn keeps_default(&self, port: u16) -> bool {
        let next = self.wanted.listeners.get(&port).and_then(|listener| listener.default_from.as_ref());
        let pair = self.accepted_default_owner(port).zip(next);
        pair.is_some_and(|(owner, next)| owner == next || self.configs().any(|config| config.proxied))
    }

    /// Whether this rule stays with the claim that has it. A guard goes with the default action.
    pub fn keeps_rule(&self, port: u16, rule: &WantedRule) -> bool {
        match rule.route {
            Some(_) => self.accepted_owner(port, &rule.matcher) == Some(&rule.claim),
            None => self.keeps_default(port),
        }
    }

    /// Whether the action redirects to a listener that was yet to be made, and opened, when this pass began.
    pub fn leads_nowhere_yet(&self, action: &Action) -> bool {
        let live = self.snapshot.load_balancer(self.id);
        let awaited = action.upgrades_to().filter(|port| self.wanted.listeners.contains_key(port));
        awaited.is_some_and(|port| live.is_none_or(|live| !live.listeners.contains_key(&port)))
    }

    /// Whether the claim states the sources that its accepted configuration has, and gives up no other bound on access.
    pub fn keeps_access(&self, claim: &ClaimId) -> bool {
        let ranges = |config: &'a Config| setting::SOURCES.map(|name| config.settings.get(name));
        let own = self.members.iter().filter(|member| member.claim == claim);
        own.filter_map(|member| member.accepted.zip(member.applying)).all(|(old, new)| {
            ranges(old) == ranges(new) && exposure::widens(self.snapshot, &old.settings, &new.settings).is_none()
        })
    }

    pub fn configs(&self) -> impl Iterator<Item = &'a Config> {
        self.members.iter().filter_map(|member| member.config)
    }

    pub fn is_empty(&self) -> bool {
        self.configs().next().is_none()
    }

    pub fn is_deleting(&self) -> bool {
        self.spec.deleting && self.is_empty()
    }

    /// Why it may serve routes that are wanted, though no configuration here shows them.
    pub fn unseen(&self) -> Option<String> {
        self.unwatched().map(|namespace| format!("namespace {namespace} is not watched; add it to --namespace"))
    }

    fn unwatched(&self) -> Option<&str> {
        let recorded = self.spec.namespaces.iter().map(String::as_str);
        let mut all = recorded.chain(self.members.iter().map(|member| member.claim.namespace()));
        all.find(|namespace| !self.snapshot.options.watches(namespace))
    }

    /// Whoever gives the groups of a proxied load balancer has admitted them to the nodes too. So has whoever names
    /// groups in an annotation, unless another says otherwise.
    pub fn needs_backend_group(&self) -> bool {
        if !setting::has_security_groups(&self.spec.settings) {
            return false;
        }
        if self.spec.settings.contains_key(setting::SECURITY_GROUPS) {
            return setting::manages_backend_rules(&self.spec.settings) && !self.is_empty();
        }
        let managed = access::managed_sources(self.snapshot, &self.spec.settings).is_some();
        self.configs().any(|config| managed || !config.proxied)
    }

    /// Whether an edit swaps one protection for another, so that neither order of the two steps is safe for the
    /// routes that it gives up.
    pub fn trades_protection(&self) -> bool {
        let network = &self.snapshot.network;
        let mut edits = self.members.iter().filter_map(|it| Some((&it.accepted?.settings, &it.applying?.settings)));
        edits.any(|(old, new)| {
            let swaps_groups = old.get(setting::SECURITY_GROUPS) != new.get(setting::SECURITY_GROUPS)
                && exposure::admits_more(network, old, new)
                && exposure::admits_more(network, new, old);
            swaps_groups || exposure::protects_less(old, new).and(exposure::protects_less(new, old)).is_some()
        })
    }

    /// Whether the load balancer has other security groups, another web ACL or another trust store than this member
    /// states. That happens when neighbours change one together, and AWS rejects the edit of one of them.
    pub fn has_left_behind(&self, claim: &ClaimId) -> bool {
        let settings = &self.spec.settings;
        let mut own = self.members.iter().filter(|it| it.claim == claim).filter_map(|it| Some(&it.config?.settings));
        own.any(|own| {
            let wanted = |port| self.wanted.listeners.get(&port)?.spec.tls.as_ref();
            let mut ports = setting::mutual_tls_ports(own);
            (own.contains_key(setting::SECURITY_GROUPS) && exposure::admits_more(&self.snapshot.network, own, settings))
                || setting::web_acl(own).is_some_and(|own| Some(own) != exposure::web_acl(settings, self.configs()))
                || ports.any(|(port, own)| wanted(port).is_some_and(|tls| tls.mutual.admits_more_than(&own)))
        })
    }

    /// The claims whose new configuration asks for something that their accepted one does not.
    pub fn blame(&self, asks: impl Fn(&ClaimId, &Config) -> bool) -> Blame {
        let newly = |member: &Member| {
            member.applying.filter(|config| asks(member.claim, config))?;
            let known = member.accepted.is_some_and(|config| asks(member.claim, config));
            if known { None } else { member.blame() }
        };
        self.members.iter().filter_map(newly).collect()
    }

    /// Blames one claim, if it is trying a new configuration.
    pub fn blame_claim(&self, claim: &ClaimId) -> Blame {
        self.blame_claims(|other| other == claim)
    }

    /// Blames each of these claims that is trying a new configuration.
    pub fn blame_claims(&self, is_one: impl Fn(&ClaimId) -> bool) -> Blame {
        let trying = self.members.iter().filter(|member| member.applying.is_some());
        trying.filter(|member| is_one(member.claim)).filter_map(Member::blame).collect()
    }

    /// The claims whose routes are to use this target group.
    pub fn users_of(&self, name: &TargetGroupName) -> &[ClaimId] {
        self.users.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn blame_certificate(&self, port: u16, certificate: &Arn) -> Blame {
        self.blame(|_, config| config.listens_on(port) && config.certificates().any(|own| own == certificate))
    }

    pub fn blame_setting(&self, name: &str) -> Blame {
        let value = self.spec.settings.get(name);
        self.blame(|_, config| value.is_some() && config.settings.get(name) == value)
    }

    /// The tags of a resource that all members share.
    pub fn tags<const N: usize>(&self, own: [(&str, &str); N]) -> Pairs {
        self.tags_over(tagging::shared(self), own)
    }

    /// Berth's own beat the policy's, and those beat the annotations'.
    pub fn tags_over<const N: usize>(&self, mut all: Pairs, own: [(&str, &str); N]) -> Pairs {
        all.extend(self.spec.tags.clone());
        all.extend(own.map(|(key, value)| (key.to_owned(), value.to_owned())));
        all.extend(tags::ownership(&self.snapshot.installation, Some(self.id)));
        all
    }
}
