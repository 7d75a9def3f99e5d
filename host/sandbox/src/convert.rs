//! Translates between the planner's types and those of the WIT.

use berth_core::model::{ClaimId, Pairs, Time};
use berth_core::policy as core;

use crate::bindings::berth::policy::types as wit;
use crate::lent;
use crate::limits::InputSize;

/// What a string costs besides its bytes: a pointer and a length.
const STRING_OVERHEAD: usize = 8;

/// Converts a call's input, and measures it on the way.
#[derive(Default)]
pub(crate) struct Input {
    pub size: InputSize,
}

impl Input {
    pub fn context(&mut self, context: &core::Context, settings: &str) -> wit::Context {
        wit::Context {
            cluster_id: self.text(&context.cluster_id),
            region: self.text(&context.region),
            now: context.now.seconds(),
            settings: self.text(settings),
            extra: Vec::new(),
        }
    }

    pub fn group_request<'a>(&mut self, request: &'a core::GroupRequest) -> lent::GroupRequest<'a> {
        lent::GroupRequest {
            claims: request.claims.iter().map(|claim| self.claim(claim)).collect(),
            namespaces: request.namespaces.iter().map(|namespace| self.namespace(namespace)).collect(),
            load_balancers: request.load_balancers.iter().map(|balancer| self.load_balancer(balancer)).collect(),
            quotas: wit::Quotas {
                per_load_balancer: cost(request.quotas.per_load_balancer),
                usable: cost(request.quotas.usable),
                load_balancers: request.quotas.load_balancers,
                extra: Vec::new(),
            },
            extra: Vec::new(),
        }
    }

    pub fn name_request(&mut self, request: &core::NameRequest) -> wit::NameRequest {
        let group = &request.group;
        wit::NameRequest {
            group: wit::Group {
                key: self.text(&group.key),
                members: self.texts(&group.members),
                overflow: self.text(&group.overflow),
                tags: self.raw_pairs(&group.tags),
                resource_prefix: self.optional(&group.resource_prefix),
                annotations: self.raw_pairs(&group.annotations),
                extra: self.raw_pairs(&group.extra),
            },
            certificates: self.texts(&request.certificates),
            load_balancer_type: self.text(request.load_balancer_type.as_str()),
            scheme: self.text(request.scheme.as_str()),
            shard: request.shard,
            attempt: request.attempt,
            max_length: request.max_length,
            extra: request.requested_name.iter().map(|name| (self.text("requested-name"), self.text(name))).collect(),
        }
    }

    pub fn retire_request(&mut self, request: &core::RetireRequest) -> wit::RetireRequest {
        wit::RetireRequest {
            load_balancer: self.load_balancer(&request.load_balancer),
            empty_since: request.empty_since.seconds(),
            former_members: self.ids(&request.former_members),
            extra: Vec::new(),
        }
    }

    fn claim<'a>(&mut self, claim: &'a core::ClaimView) -> lent::Claim<'a> {
        self.size.claims += 1;
        lent::Claim {
            id: self.lend(claim.id.as_str()),
            kind: self.lend(claim.id.kind()),
            namespace: self.lend(claim.id.namespace()),
            name: self.lend(claim.id.name()),
            class: claim.class.as_ref().map(|class| self.lend(class)),
            created: claim.created.seconds(),
            labels: self.lend_pairs(&claim.labels),
            annotations: self.lend_pairs(&claim.annotations),
            hosts: self.lend_all(&claim.hosts),
            named_certificates: self.lend_all(&claim.named_certificates),
            discovered_certificates: self.lend_all(&claim.discovered_certificates),
            load_balancer_type: self.lend(claim.load_balancer_type.as_str()),
            scheme: self.lend(claim.scheme.as_str()),
            ports: &claim.ports,
            requested_group: claim.requested_group.as_ref().map(|group| self.lend(group)),
            shares: claim.shares,
            compatibility: self.lend(&claim.compatibility),
            cost: cost(claim.cost),
            state: self.lend(if claim.unreadable { "unreadable" } else { "wanted" }),
            placement: claim.placement.as_ref().map(|placement| lent::Placement {
                load_balancer: self.lend(placement.load_balancer.as_str()),
                key: self.lend(placement.key.as_str()),
                note: self.lend(&placement.note),
                extra: &[],
            }),
            extra: &[],
        }
    }

    fn namespace(&mut self, namespace: &core::NamespaceView) -> wit::Namespace {
        wit::Namespace {
            name: self.text(&namespace.name),
            labels: self.pairs(&namespace.labels),
            annotations: self.pairs(&namespace.annotations),
            extra: Vec::new(),
        }
    }

    fn load_balancer(&mut self, balancer: &core::LoadBalancerView) -> wit::LoadBalancer {
        wit::LoadBalancer {
            id: self.text(balancer.id.as_str()),
            name: self.text(&balancer.name),
            key: self.text(balancer.key.as_str()),
            shard: balancer.shard,
            load_balancer_type: self.text(balancer.load_balancer_type.as_str()),
            scheme: self.text(balancer.scheme.as_str()),
            created: balancer.created.seconds(),
            members: self.ids(&balancer.members),
            tags: self.pairs(&balancer.tags),
            extra: Vec::new(),
        }
    }

    fn lend<'a>(&mut self, text: &'a str) -> &'a str {
        self.size.bytes += text.len() + STRING_OVERHEAD;
        text
    }

    fn lend_all<'a>(&mut self, texts: &'a [String]) -> &'a [String] {
        texts.iter().for_each(|text| _ = self.lend(text));
        texts
    }

    fn lend_pairs<'a>(&mut self, pairs: &'a Pairs) -> lent::Pairs<'a> {
        pairs.iter().for_each(|(key, value)| _ = (self.lend(key), self.lend(value)));
        pairs.entries()
    }

    fn text(&mut self, text: &str) -> String {
        self.lend(text).to_owned()
    }

    fn optional(&mut self, text: &Option<String>) -> Option<String> {
        text.as_ref().map(|text| self.text(text))
    }

    fn texts(&mut self, texts: &[String]) -> Vec<String> {
        self.lend_all(texts).to_vec()
    }

    fn ids(&mut self, ids: &[ClaimId]) -> Vec<String> {
        ids.iter().map(|id| self.text(id.as_str())).collect()
    }

    fn pairs(&mut self, pairs: &Pairs) -> wit::Pairs {
        self.lend_pairs(pairs).to_vec()
    }

    /// A policy gave these in any order, but input is promised to be sorted.
    fn raw_pairs(&mut self, pairs: &core::RawPairs) -> wit::Pairs {
        self.pairs(&Pairs::from_iter(pairs.iter().cloned()))
    }
}

fn cost(cost: core::Cost) -> wit::Cost {
    let core::Cost { rules, certificates, target_groups } = cost;
    wit::Cost { rules, certificates, target_groups, extra: Vec::new() }
}

impl From<wit::Grouping> for core::Grouping {
    fn from(wit::Grouping { groups, refusals, notes, ask_again_at, extra }: wit::Grouping) -> Self {
        Self {
            groups: groups.into_iter().map(Into::into).collect(),
            refusals: refusals.into_iter().map(Into::into).collect(),
            notes,
            ask_again_at: ask_again_at.map(Time::from_seconds),
            extra,
        }
    }
}

impl From<wit::Group> for core::RawGroup {
    fn from(wit::Group { key, members, overflow, tags, resource_prefix, annotations, extra }: wit::Group) -> Self {
        Self { key, members, overflow, tags, resource_prefix, annotations, extra }
    }
}

impl From<wit::Refusal> for core::RawRefusal {
    fn from(wit::Refusal { claim, verdict, reason, extra }: wit::Refusal) -> Self {
        Self { claim, verdict, reason, extra }
    }
}

impl From<wit::Retirement> for core::Retirement {
    fn from(wit::Retirement { verdict, reason, ask_again_at, extra }: wit::Retirement) -> Self {
        Self { verdict, reason, ask_again_at: ask_again_at.map(Time::from_seconds), extra }
    }
}
