//! Remembers a policy's answers as the host does. Unlike the host, it gives each group exactly one load balancer.

use std::collections::BTreeMap;

use super::builders::cost;
use super::{context, load_balancer, means, namespace};
use crate::{Claim, Context, GroupRequest, Grouping, LoadBalancer, Namespace, Policy, Quotas};

#[derive(Clone, Debug)]
pub struct Cluster {
    pub context: Context,
    pub claims: Vec<Claim>,
    pub namespaces: BTreeMap<String, Namespace>,
    pub load_balancers: BTreeMap<String, LoadBalancer>,
    pub quotas: Quotas,
}

impl Cluster {
    /// Each claim is younger than the one before it.
    pub fn new(claims: impl IntoIterator<Item = Claim>) -> Self {
        let quotas = Quotas {
            per_load_balancer: cost(100, 25, 100),
            usable: cost(95, 24, 95),
            load_balancers: 50,
            extra: Vec::new(),
        };
        let (namespaces, load_balancers) = Default::default();
        let mut cluster = Self { context: context(), claims: Vec::new(), namespaces, load_balancers, quotas };
        claims.into_iter().for_each(|claim| cluster.add(claim));
        cluster
    }

    pub fn with_namespace(mut self, namespace: Namespace) -> Self {
        self.namespaces.insert(namespace.name.clone(), namespace);
        self
    }

    /// Adds the youngest claim, or edits the one with its id, which keeps its age and placement.
    pub fn add(&mut self, claim: Claim) {
        self.namespaces.entry(claim.namespace.clone()).or_insert_with(|| namespace(&claim.namespace));
        let created = self.claims.iter().map(|other| other.created + 1).max().unwrap_or_default();
        match self.claims.iter_mut().find(|other| other.id == claim.id) {
            Some(old) => *old = Claim { created: old.created, placement: old.placement.take(), ..claim },
            None => self.claims.push(Claim { created, ..claim }),
        }
    }

    /// `claim` is an id, or `namespace/name` for an Ingress.
    pub fn remove(&mut self, claim: &str) {
        self.claims.retain(|other| !means(claim, &other.id));
    }

    pub fn request(&self) -> GroupRequest {
        let mut claims = self.claims.clone();
        claims.sort_by_key(|claim| (claim.created, claim.id.clone()));
        let members = |id: &str| {
            let placed =
                claims.iter().filter(|claim| claim.placement.as_ref().is_some_and(|at| at.load_balancer == id));
            placed.map(|claim| claim.id.clone()).collect()
        };
        let load_balancers =
            self.load_balancers.values().map(|old| LoadBalancer { members: members(&old.id), ..old.clone() }).collect();
        let namespaces = self.namespaces.values().cloned().collect();
        GroupRequest { claims, namespaces, load_balancers, quotas: self.quotas.clone(), extra: Vec::new() }
    }

    /// Asks the policy, and asserts that it answers for each claim exactly once. Changes nothing.
    #[track_caller]
    pub fn ask(&self, policy: &impl Policy) -> Grouping {
        self.ask_with(policy, &self.request())
    }

    /// Asks the policy, and places the claims as it says.
    #[track_caller]
    pub fn settle(&mut self, policy: &impl Policy) -> Grouping {
        let answer = self.ask(policy);
        for claim in &mut self.claims {
            if let Some(group) = answer.group_of(&claim.id) {
                let note = answer.notes.iter().find(|(id, _)| *id == claim.id).map_or("", |(_, note)| note);
                *claim = claim.clone().placed(&group.key, note);
                let balancer = LoadBalancer { tags: group.tags.clone(), ..load_balancer(&group.key) };
                self.load_balancers.insert(balancer.id.clone(), balancer);
            } else if answer.refusal_of(&claim.id).is_some_and(|refusal| refusal.verdict == "evict") {
                claim.placement = None;
            }
        }
        answer
    }

    /// Asserts that the order of the claims does not matter, that asking again moves nothing, and that no claim
    /// moves another by arriving last. It does so twice: as the claims are, and as if another policy had placed them.
    #[track_caller]
    pub fn assert_stable(&self, policy: &impl Policy) {
        let mut inherited = self.clone();
        for (index, claim) in inherited.claims.iter_mut().enumerate() {
            *claim = claim.clone().placed(&format!("another-policy/{}", index % 2), "");
        }
        for start in [self, &inherited] {
            let mut reversed = start.request();
            reversed.claims.reverse();
            let mut cluster = start.clone();
            let first = cluster.settle(policy);
            start.assert_unmoved(&first, &start.ask_with(policy, &reversed), "reversing the claims");
            cluster.assert_unmoved(&first, &cluster.ask(policy), "asking again");
            for newcomer in &start.claims {
                let mut before = start.clone();
                before.remove(&newcomer.id);
                let without = before.settle(policy);
                let mut after = before.clone();
                after.add(Claim { placement: None, ..newcomer.clone() });
                before.assert_unmoved(&without, &after.ask(policy), &format!("adding {}", newcomer.id));
            }
        }
    }

    #[track_caller]
    fn ask_with(&self, policy: &impl Policy, request: &GroupRequest) -> Grouping {
        let answer = policy.group(&self.context, request).expect("the policy should answer");
        let members = answer.groups.iter().flat_map(|group| &group.members);
        let mut answered: Vec<_> = members.chain(answer.refusals.iter().map(|refusal| &refusal.claim)).collect();
        let mut asked: Vec<_> = self.claims.iter().map(|claim| &claim.id).collect();
        answered.sort();
        asked.sort();
        assert_eq!(answered, asked, "each claim (right) must stand in one group or one refusal (left)");
        answer
    }

    #[track_caller]
    fn assert_unmoved(&self, before: &Grouping, after: &Grouping, cause: &str) {
        for Claim { id, .. } in &self.claims {
            assert_eq!(before.key_of(id), after.key_of(id), "{cause} moved {id}");
        }
    }
}
